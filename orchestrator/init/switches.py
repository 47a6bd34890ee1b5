"""Finds the settings that make a project configure, register its tests, and switch its assertions and ABI checks."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from orchestrator import process
from orchestrator.building.cmake.presets import preset_names
from orchestrator.errors import UserError
from orchestrator.init import names
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trial, Trials
from orchestrator.sources.files import read_text
from orchestrator.text import clipped, some

_MOST_TRIALS = 4  # for one switch: a large project takes a minute to configure


def _presets(trials: Trials) -> list[str]:
    workspace = trials.adopted.workspace
    if not (workspace.source / "CMakePresets.json").exists():
        return []
    try:
        found = preset_names(trials.adopted.project, workspace.cell)
    except UserError:  # CMake cannot read the file, and configures without it
        return []
    return sorted(found, key=lambda name: not re.search(r"default|\bci\b|dev|test|linux", name, re.IGNORECASE))


def _older_cmake(trials: Trials) -> str | None:
    workspace = trials.adopted.workspace
    for folder in workspace.env.get("PATH", "").split(":"):
        for program in filter(None, (shutil.which(name, path=folder) for name in ("cmake", "cmake3"))):
            if process.capture([program, "--version"], cwd=workspace.build, env=workspace.env).out.startswith(
                "cmake version 3"
            ):
                return str(Path(program).absolute())
    return None


def _drop_parts(trials: Trials, proposal: Proposal) -> None:
    """Turns off the parts that need something which is not installed."""
    failed, dropped = trials.adopted, {}
    for _ in range(2 * _MOST_TRIALS):
        if not failed.error or not (parts := names.optional_parts(failed.switches)):
            break
        dropped[parts[0]] = failed.error
        failed = trials.attempt({name: names.value_for(name, False) for name in dropped})
    if failed.error:
        return
    for name in list(dropped)[:-1]:
        fewer = trials.attempt({other: names.value_for(other, False) for other in dropped if other != name})
        if not fewer.error:
            failed = fewer
            del dropped[name]
    trials.adopt(failed)
    for name, error in dropped.items():
        remark = f"This part does not configure: {clipped(error, 300)}"
        proposal.cmake[name] = Entry(names.value_for(name, False), remark)


def make_it_configure(trials: Trials, proposal: Proposal) -> None:
    if trials.adopted.error and (program := _older_cmake(trials)):
        trial = trials.attempt(cmake_program=program)
        if not trial.error or ("cmake_program" in trials.adopted.error and "cmake_program" not in trial.error):
            trials.adopt(trial)
            proposal.keys["cmake_program"] = Entry(program, "The project does not configure with CMake 4.")
    if presets := _presets(trials):
        proposal.keys["preset"] = Entry(presets[0], f"The project's presets: {some(presets, 12)}.", verified=False)
    for preset in presets[:_MOST_TRIALS]:
        if trials.adopted.error and not trials.objection(trial := trials.attempt(preset=preset)):
            trials.adopt(trial)
            proposal.keys["preset"] = Entry(preset, "The project does not configure without a preset.")
    if trials.adopted.error:
        _drop_parts(trials, proposal)
    proposal.error = trials.adopted.error


def _suites(trial: Trial) -> int:
    return sum(trial.tests.values()) + len(trial.lit_folders) + trial.registers_tests_later


def _test_switches(trial: Trial, has_tests: bool) -> list[str]:
    """The switches that are worth a trial. Once there are tests, only a declared main switch is."""
    found = names.test_switches(trial.switches, trial.trace.conditions - trial.tree.variables.keys())
    if has_tests:
        return [name for name in found if name in trial.switches and names.is_main_test_switch(name)]
    return found


def turn_tests_on(trials: Trials, proposal: Proposal) -> None:
    tried = set(proposal.cmake)
    # Switches that add nothing alone. They may be the first of two, as BUILD_TESTING often is.
    pending: dict[str, str] = {}
    latest = trials.adopted
    for _ in range(_MOST_TRIALS):
        candidates = _test_switches(latest, has_tests=_suites(trials.adopted) > 0)
        if not (name := next((name for name in candidates if name not in tried), None)):
            break
        tried.add(name)
        own = {name: names.value_for(name, True)}
        trial = trials.attempt(pending | own)
        if objection := trials.objection(trial):
            proposal.cmake[name] = Entry(own[name], f"This may turn tests on, but it {objection}", verified=False)
        elif _suites(trial) <= _suites(trials.adopted):
            pending, latest = pending | own, trial
        else:
            alone = trials.attempt(own)
            if not trials.objection(alone) and _suites(alone) >= _suites(trial):
                trial, pending = alone, {}
            trials.adopt(latest := trial)
            proposal.cmake |= {key: Entry(value, "Turns tests on.") for key, value in (pending | own).items()}
            pending = {}
    for name in names.test_switches(trials.adopted.switches, ())[:8]:
        remark = (
            "This adds no test that ctest or lit knows." if name in tried else "This may add tests. It was not tried."
        )
        proposal.cmake.setdefault(name, Entry(names.value_for(name, True), remark, verified=False))


def _doubt(trials: Trials, name: str, on: str, off: str) -> str:
    """Why a switch cannot be relied on, if there is a reason."""
    sides = [trials.attempt({name: value}) for value in (on, off)]
    for value, side in zip((on, off), sides, strict=True):
        if objection := trials.objection(side):
            return f"With {name}={value}, the project {objection}"
    return f"{name} changes no compile command or generated header." if sides[0].code == sides[1].code else ""


def find_assertions_option(trials: Trials, proposal: Proposal) -> None:
    for name in names.assertion_switches(trials.adopted.switches)[:2]:
        on, off = names.value_for(name, True), names.value_for(name, False)
        doubt = _doubt(trials, name, on, off)
        remark = doubt or f"{name} switches the project's assertions, so it follows each cell's `asserts`."
        proposal.overrides += [
            Entry({"when": {"asserts": "on"}, "cmake": {name: on}}, remark, not doubt),
            Entry({"when": {"asserts": "off"}, "cmake": {name: off}}, "", not doubt),
        ]


def find_abi_option(trials: Trials, proposal: Proposal) -> None:
    adopted = trials.adopted
    for name in names.abi_switches(adopted.options)[:2]:
        entry = {"option": name}
        if name not in adopted.switches or not names.is_active(name, True):
            forced = (
                any("FORCE_OFF" in read_text(path) for path in adopted.tree.inputs) and name not in adopted.switches
            )
            values = ("FORCE_ON", "FORCE_OFF") if forced else (names.value_for(name, side) for side in (True, False))
            entry |= zip(("on", "off"), values, strict=True)
        doubt = _doubt(trials, name, entry.get("on", "ON"), entry.get("off", "OFF"))
        remark = doubt or "Each build type is built with the project's ABI checks on and off."
        proposal.keys["abi_checks"] = Entry(entry, remark, not doubt)
        if not doubt:
            return
