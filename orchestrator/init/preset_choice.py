"""Tries a project's presets, takes those that work here, and adds what tells asserts from optimization."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.building.cmake.presets import TOOLCHAIN
from orchestrator.building.environment import find_program
from orchestrator.init import package_managers
from orchestrator.init.proposal import Entry
from orchestrator.init.remedy import Remedy
from orchestrator.init.trials import Trial, Trials
from orchestrator.matrix.cells import DERIVED
from orchestrator.matrix.config import BUILT_IN_TYPES, name_for
from orchestrator.matrix.presets import Preset, Presets
from orchestrator.text import clipped, some

MOST_CELLS = 8
_MOST_TRIALS = 24
# Configuring does not try these programs, and every compilation would fail without them.
_RUNS_WITH_COMPILER = re.compile(
    r"CMAKE_(C|CXX|CUDA)_(CLANG_TIDY|CPPCHECK|CPPLINT|INCLUDE_WHAT_YOU_USE|(COMPILER|LINKER)_LAUNCHER)"
)
_ASKS_NOTHING = re.compile(
    r"add_(?!subdirectory)\w+|(target|set)_\w+|install|export|configure_file|if|elseif|list|math"
)
BUILT_IN = {name.lower(): name for name in BUILT_IN_TYPES if name != "RelWithAsserts"}

BuildType = dict[str, Any]
"""An entry of `build_types`."""


def name_of(entry: BuildType) -> str:
    return str(entry.get("name") or name_for(entry["preset"]))


def with_base(preset: str, base: str) -> BuildType:
    return {"name": f"{name_for(preset)[:48]}-{base}", "preset": preset, "base": base}


def _renamed(entry: BuildType, name: str, asserts: str) -> BuildType:
    return {"name": name, **{key: value for key, value in entry.items() if key != "name"}, "asserts": asserts}


def needs_conan(preset: Preset) -> bool:
    return preset.variables.get(TOOLCHAIN, "").endswith(package_managers.CONAN_TOOLCHAIN)


def _missing_programs(trial: Trial) -> dict[str, str]:
    """Returns the linters and launchers that are not installed, by the variables that name them."""
    named = {name: value for name, value in trial.tree.variables.items() if _RUNS_WITH_COMPILER.fullmatch(name)}
    programs = {name: value.partition(";")[0] for name, value in named.items() if value}
    return {name: program for name, program in programs.items() if not find_program(program, trial.workspace.env)}


def _is_projects_fault(trial: Trial) -> bool:
    """Tells whether a trial failed at a command that asks nothing of the machine, such as `add_library`."""
    if not trial.error or re.search("NOTFOUND|IMPORTED|not found", trial.error):
        return False
    return bool(_ASKS_NOTHING.fullmatch(trial.failed_command) or re.search("Parse error|Unknown CMake", trial.error))


def _settings(trial: Trial) -> tuple[str, ...]:
    return tuple(trial.workspace.cell.settings[name] for name in DERIVED)


@dataclass
class Choice:
    """The search among the presets of one project."""

    trials: Trials
    presets: Presets
    manager: Remedy = field(default_factory=Remedy)
    """The settings of a package manager, which all cells get."""
    taken: dict[str, Trial] = field(default_factory=dict)
    left_out: list[Entry] = field(default_factory=list)
    broken: list[Entry] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)
    _tried: dict[str, Trial] = field(default_factory=dict)

    def _why_not(self, trial: Trial) -> str:
        if trial.error:
            return f"It does not configure here: {clipped(trial.error, 300)}"
        if not trial.tree.units and any(other.tree.units for other in self.taken.values()):
            return "It compiles nothing."
        if missing := sorted(set(_missing_programs(trial).values())):
            return f"It needs {some(missing, 3)}, which is not on PATH."
        for name, other in self.taken.items():
            if self._substance(other) == self._substance(trial):
                but = ", unless `conan install` is given other arguments for it" if self.manager.keys else ""
                return f"It builds and tests the same as {name}{but}."
        return ""

    def _substance(self, trial: Trial) -> object:
        """Returns all that a preset's cell builds and tests with."""
        preset = self.presets.configure[trial.workspace.cell.preset]
        tests = [[each.environment, each.get("filter")] for each in self.presets.of(preset, "test")]
        return trial.stages.configured.generated, preset.environment, tests

    def _stated(self, entry: BuildType, trial: Trial) -> BuildType:
        """Returns the entry with what only configuring has shown, so that `list` and `when` know it too."""
        expected, real = trial.project.cells[0], trial.workspace.cell
        if expected.base_type != real.base_type and real.base_type.lower() in BUILT_IN:
            entry = entry | {"base": BUILT_IN[real.base_type.lower()]}
            expected = self.trials.cell_of(entry | {"name": name_of(entry)})
        return entry | {name: real.settings[name] for name in DERIVED if real.settings[name] != expected.settings[name]}

    def consider(self, entry: BuildType, is_added: bool = False) -> bool:
        """Tries an entry, and takes it or leaves it out. Returns whether it took it."""
        name, types = name_of(entry), self.trials.build_types
        if name.lower() in map(str.lower, self.taken):
            return False
        preset, types[name] = self.presets.configure[entry["preset"]], entry
        if TOOLCHAIN in self.manager.cmake and TOOLCHAIN in preset.variables and not needs_conan(preset):
            reason = "Its toolchain file would give way to the package manager's."
            self.left_out.append(Entry(entry, reason, verified=False))
            return False
        trial = self._tried[name] = self.manager.first(self.trials, name)
        if _is_projects_fault(trial) and not is_added:
            self.broken.append(
                Entry(entry, f"It does not configure, which `run` will report: {clipped(trial.error, 300)}")
            )
            return False
        if reason := self._why_not(trial):
            if trial.error or not is_added:
                self.left_out.append(Entry(entry, reason, verified=False))
            return False
        types[name], self.taken[name] = self._stated(entry, trial), trial
        self.trials.remember(name, trial)
        return True

    def consider_all(self, entries: Sequence[BuildType]) -> None:
        for number, entry in enumerate(entries):
            if len(self.taken) < MOST_CELLS and number < _MOST_TRIALS:
                self.consider(entry)
            else:
                self.left_out.append(Entry(entry, "It was not tried, as there are so many.", verified=False))
        self._take_release_without_linter()

    def _take_release_without_linter(self) -> None:
        """Takes the team's own release where only a linter or a launcher kept it out, as those change no code."""
        if any(_settings(trial)[0] == "off" for trial in self.taken.values()):
            return
        for left in self.left_out:
            trial = self._tried.get(name_of(left.value))
            if trial and not trial.error and _settings(trial)[0] == "off" and (missing := _missing_programs(trial)):
                self.left_out.remove(left)
                self.remarks[name_of(left.value)] = (
                    f"Without {some(sorted(set(missing.values())), 3)}, which is not on PATH."
                )
                self.consider(left.value | {"cmake": dict.fromkeys(missing, "")})
                return

    def best(self, asserts: str, optimized: str) -> str | None:
        """Returns the plainest of the taken types with these settings: a native one, with tests, without sanitizers."""

        def rank(name: str) -> tuple[bool, ...]:
            trial = self.taken[name]
            is_instrumented = any(re.search(r" (-fsanitize=|--coverage)", unit.command) for unit in trial.tree.units)
            return not trial.can_test, bool(trial.why_tests_cannot_start), is_instrumented

        fitting = (name for name, trial in self.taken.items() if _settings(trial) == (asserts, optimized))
        return min(fitting, key=rank, default=None)

    def _first(self, *sides: tuple[str, str]) -> str | None:
        """Returns the best type of the first side that has one. One that can test comes before all others."""
        found = list(filter(None, (self.best(*side) for side in sides)))
        return min(found, key=lambda name: not self.taken[name].can_test, default=None)

    def _unused_name(self, name: str) -> str:
        used = {name_for(preset).lower() for preset in self.presets.configure}
        return next(
            each for each in (f"{name}{number or ''}" for number in itertools.count()) if each.lower() not in used
        )

    def _add(self, entry: BuildType, remark: str) -> bool:
        self.remarks[name_of(entry)] = remark
        return self.consider(entry, is_added=True) and _settings(self.taken[name_of(entry)])[0] == "off"

    def _release(self) -> str | None:
        """Returns the type with NDEBUG to compare with. It adds one if there is none, or none that has the tests."""
        release, model = self._first(("off", "on"), ("off", "off")), self._first(("on", "off"), ("on", "on"))
        if not model or (release and self.taken[release].can_test >= self.taken[model].can_test):
            return release
        remark = (
            f"No preset {'with NDEBUG has tests that can run' if release else 'has NDEBUG'}, so this adds a release."
        )
        added = with_base(self.trials.build_types[model]["preset"], "Release")
        if self._add(added, remark):
            return name_of(added)
        # The project keeps NDEBUG out of its release.
        model = self._first(("on", "on"), ("on", "off")) or model
        added = _renamed(self.trials.build_types[model], self._unused_name(f"{model[:54]}-ndebug"), asserts="off")
        return name_of(added) if self._add(added, remark) else release

    def complete(self) -> tuple[str, str]:
        """Adds what tells asserts from optimization. Returns the names of a release and of its twin with asserts."""
        if not (release := self._release()):
            return next(iter(self.taken)), next(iter(self.taken))
        name = self._unused_name(f"{release[:54]}-asserts")
        plain = self.taken[release].code_but_for_ndebug
        for other, trial in self.taken.items():
            if plain and _settings(trial)[0] == "on" and trial.code_but_for_ndebug == plain:
                return release, other
        self.trials.build_types[name] = _renamed(self.trials.build_types[release], name, asserts="on")
        self.remarks[name] = f"{release} without NDEBUG. It tells what asserts change from what optimization does."
        return release, name
