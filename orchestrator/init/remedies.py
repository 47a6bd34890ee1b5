"""Finds the settings without which a project does not configure. It tries each alone, and then several together."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator import process
from orchestrator.building.cmake.presets import preset_names
from orchestrator.errors import UserError
from orchestrator.init import names
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trial, Trials
from orchestrator.text import clipped, some

_MOST_PRESETS = 4
_MOST_PARTS = 8
_LLVM_PACKAGES = ("LLVM", "MLIR", "Clang", "LLD")


@dataclass(frozen=True)
class _Remedy:
    """Some entries of the matrix that are tried together."""

    keys: dict[str, Entry] = field(default_factory=dict)
    cmake: dict[str, Entry] = field(default_factory=dict)

    def attempt(self, trials: Trials) -> Trial:
        variables = {name: entry.value for name, entry in self.cmake.items()}
        return trials.attempt(variables, **{key: entry.value for key, entry in self.keys.items()})

    def with_key(self, key: str, entry: Entry) -> _Remedy:
        return replace(self, keys=self.keys | {key: entry})

    def with_variable(self, name: str, entry: Entry) -> _Remedy:
        return replace(self, cmake=self.cmake | {name: entry})

    def without_variable(self, name: str) -> _Remedy:
        return replace(self, cmake={other: entry for other, entry in self.cmake.items() if other != name})


def older_cmake(trial: Trial) -> str | None:
    """Returns a CMake 3 on PATH."""
    workspace = trial.workspace
    for folder in workspace.env.get("PATH", "").split(":"):
        for program in filter(None, (shutil.which(name, path=folder) for name in ("cmake", "cmake3"))):
            step = process.capture([program, "--version"], cwd=workspace.build, env=workspace.env)
            if step.out.startswith("cmake version 3"):
                return str(Path(program).absolute())
    return None


def _presets(trial: Trial) -> list[str]:
    if not (trial.workspace.source / "CMakePresets.json").exists():
        return []
    try:
        found = preset_names(trial.project, trial.workspace.cell)
    except UserError:  # CMake cannot read the file, and configures without it
        return []
    return sorted(found, key=lambda name: not re.search(r"default|\bci\b|dev|test|linux", name, re.IGNORECASE))


def _installed_llvms(trial: Trial) -> Iterator[_Remedy]:
    """Distributions keep each LLVM in a folder that CMake does not search. The newest comes first."""
    missing = [name for name in _LLVM_PACKAGES if trial.tree.variables.get(f"{name}_DIR", "").endswith("-NOTFOUND")]
    for package in missing[:1]:
        folders = [*Path("/usr/lib").glob(f"llvm*/lib*/cmake/{package.lower()}")]
        folders.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", str(folder))], reverse=True)
        for folder in folders:
            if (folder / f"{package}Config.cmake").exists():
                remark = f"CMake does not find {package} by itself. To use another, name its folder here."
                yield _Remedy(cmake={f"{package}_DIR": Entry(str(folder), remark)})


def _starts(trials: Trials, presets: list[str]) -> list[_Remedy]:
    """Lists the remedies to start from: none, a preset or an installed LLVM, with either CMake.

    Fewest changes first.
    """
    others = list(_installed_llvms(trials.adopted))
    for preset in presets[:_MOST_PRESETS]:
        others.append(_Remedy(keys={"preset": Entry(preset, "The project does not configure without a preset.")}))
    if program := older_cmake(trials.adopted):
        entry = Entry(program, "The project does not configure with CMake 4.")
        older = [remedy.with_key("cmake_program", entry) for remedy in [_Remedy(), *others]]
        return [_Remedy(), older[0], *others, *older[1:]]
    return [_Remedy(), *others]


def _with_parts_off(trials: Trials, start: _Remedy) -> _Remedy | None:
    """Turns off optional parts until the project configures, and then keeps off only those that have to be."""
    remedy, dropped = start, list[str]()
    while (trial := remedy.attempt(trials)).error:
        parts = [name for name in names.optional_parts(trial.switches) if name not in [*trials.given, *dropped]]
        if not parts or len(dropped) == _MOST_PARTS:
            return None
        remark = f"This part does not configure: {clipped(trial.error, 300)}"
        remedy = remedy.with_variable(parts[0], Entry(names.value_for(parts[0], False), remark))
        dropped.append(parts[0])
    for name in dropped[:-1]:
        if not remedy.without_variable(name).attempt(trials).error:
            remedy = remedy.without_variable(name)
    return remedy


def _find_remedy(trials: Trials, starts: list[_Remedy]) -> _Remedy | None:
    for start in starts:
        if not trials.why_rejected(start.attempt(trials)):
            return start
    for start in starts:
        if "preset" in start.keys and not start.attempt(trials).gets_further_than(trials.adopted):
            continue
        remedy = _with_parts_off(trials, start)
        if remedy and not trials.why_rejected(remedy.attempt(trials)):
            return remedy
    return None


def make_it_configure(trials: Trials, proposal: Proposal) -> None:
    presets = _presets(trials.adopted)
    if presets:
        proposal.keys["preset"] = Entry(presets[0], f"The project's presets: {some(presets, 12)}.", verified=False)
    if not trials.adopted.error:
        return
    starts = _starts(trials, presets)
    if remedy := _find_remedy(trials, starts):
        trials.adopt(remedy.attempt(trials))
        proposal.keys |= remedy.keys
        proposal.cmake |= remedy.cmake
        return
    proposal.error = trials.adopted.error
    # A remedy that gets further may be half of the answer.
    for start in starts:
        trial = start.attempt(trials)
        if trial.gets_further_than(trials.adopted) and len(start.keys) + len(start.cmake) == 1:
            remark = f"With this, the error is another: {clipped(trial.error, 300)}"
            proposal.keys |= {key: Entry(entry.value, remark, verified=False) for key, entry in start.keys.items()}
            for name, entry in start.cmake.items():
                proposal.cmake.setdefault(name, Entry(entry.value, remark, verified=False))
