"""Finds the settings that register a project's tests, and that switch its assertions and ABI checks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from orchestrator.init import names, package_managers
from orchestrator.init.base_trials import BaseTrials, T
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.remedies import older_cmake
from orchestrator.init.trials import Trial, Trials
from orchestrator.sources.files import read_text

ABI_REMARK = "Each build type is built with the project's ABI checks on and off."
_MOST_TRIALS = 4  # for one switch: a large project takes a minute to configure
_IF_WITH_TESTS = re.compile(
    r"(?ims)^\s*if\s*\(([^()]*)\)(?=(?:(?!^\s*(?:endif|else)\b).){0,2000}?"
    r"^\s*(?:enable_testing|add_test|add_subdirectory\s*\([^()]*test))"
)


class _Amount(NamedTuple):
    """How much a trial has to test with. A `check` target counts only where the rest is equal."""

    registered: int
    has_check_target: bool


def _tests(trial: Trial) -> _Amount:
    lit_suites = len(trial.lit_folders) or bool(trial.custom_targets.running_lit)
    registered = trial.test_count + lit_suites + trial.registers_tests_later
    return _Amount(registered, not registered and bool(trial.custom_targets.named_like_check))


def _guarding_tests(trial: Trial) -> list[str]:
    """Lists the inactive switches, of any name, whose `if` holds tests."""
    files = (path for path in trial.tree.inputs if path.suffix in (".txt", ".cmake") and not trial.is_dependencys(path))
    conditions = " ".join(condition for path in files for condition in _IF_WITH_TESTS.findall(read_text(path)))
    words = list(dict.fromkeys(re.findall(r"\w+", conditions)))
    undeclared = {name: False for name in words if name not in trial.tree.variables}
    return [*(name for name in words if trial.switches.get(name) is False), *names.developer_switches(undeclared)]


def _test_switches(trials: Trials, latest: Trial) -> list[str]:
    """Lists the switches that are worth a trial. Once there are tests, only a declared main switch is."""
    found = names.test_switches(latest.switches, latest.trace.conditions - latest.tree.variables.keys())
    found = [name for name in found if not latest.is_dependencys_option(name)]
    if not _tests(trials.adopted).registered:
        others = [*names.developer_switches(latest.switches), *_guarding_tests(latest)]
        others = [name for name in others if not latest.is_dependencys_option(name)]
        return [*filter(names.is_main_test_switch, found), *others, *found]
    if trials.is_large and trials.adopted.lit_folders:
        return []  # lit suites build what they need, whatever the switches say
    main = (name for name in found if name in latest.switches and names.is_main_test_switch(name))
    return [name for name in main if not latest.is_option_of_content(name)]


def _attempt_with_either_cmake(trials: Trials, variables: Mapping[str, str]) -> Trial:
    """Runs a trial, and retries with an older CMake, as the tests are often a project's oldest CMake code."""
    trial = trials.attempt(variables)
    if trial.error and not trial.project.spec.cmake_program and (program := older_cmake(trial)):
        older = trials.attempt(variables, cmake_program=program)
        return trial if older.error else older
    return trial


def _adopt_tests(trials: Trials, trial: Trial, variables: Mapping[str, str], proposal: Proposal) -> None:
    if program := trial.project.spec.cmake_program:
        proposal.keys.setdefault("cmake_program", Entry(program, "The tests do not configure with CMake 4."))
    proposal.cmake |= {name: Entry(value, "Turns tests on.") for name, value in variables.items()}
    trials.adopt(trial)


def _adopts_with_package_manager(trials: Trials, variables: Mapping[str, str], proposal: Proposal) -> bool:
    """Adopts the first tests of a project that needs its package manager for them alone."""
    if _tests(trials.adopted).registered or package_managers.is_used(trials.adopted):
        return False
    for manager in package_managers.available(trials):
        trial = manager.first(trials, trials.release_type, variables)
        if not trial.error and _tests(trial).registered:
            manager.add_to(proposal)
            _adopt_tests(trials, trial, variables, proposal)
            return True
    return False


def turn_tests_on(trials: Trials, proposal: Proposal) -> None:
    settled = trials.given | proposal.cmake.keys()
    tried: set[str] = set()
    # Switches that add nothing alone. They may be the first of two, as BUILD_TESTING often is.
    pending: dict[str, str] = {}
    latest = trials.adopted
    for _ in range(_MOST_TRIALS):
        if not (name := next((name for name in _test_switches(trials, latest) if name not in tried | settled), None)):
            break
        tried.add(name)
        own = {name: names.value_for(name, True)}
        trial = _attempt_with_either_cmake(trials, pending | own)
        if trial.error and _adopts_with_package_manager(trials, pending | own, proposal):
            pending, latest = {}, trials.adopted
        elif reason := trials.why_rejected(trial):
            proposal.cmake[name] = Entry(own[name], f"This may turn tests on, but it {reason}", verified=False)
        elif reason := trial.why_tests_cannot_start:
            proposal.cmake[name] = Entry(own[name], f"This turns tests on, but {reason}.", verified=False)
        elif _tests(trial) <= _tests(trials.adopted):
            pending, latest = pending | own, trial
        else:
            alone = _attempt_with_either_cmake(trials, own)
            if not trials.why_rejected(alone) and _tests(alone) >= _tests(trial):
                trial, pending = alone, {}
            _adopt_tests(trials, trial, pending | own, proposal)
            pending, latest = {}, trial
    _turn_off_tests_of_dependencies(trials, proposal)
    _mention_other_switches(trials, tried, proposal)


def _turn_off_tests_of_dependencies(trials: Trials, proposal: Proposal) -> None:
    adopted = trials.adopted
    active = filter(adopted.is_dependencys_option, names.optional_parts(adopted.switches))
    for name in [name for name in active if names.is_main_test_switch(name) and name not in trials.given][
        :_MOST_TRIALS
    ]:
        if not trials.adopted.tests_of_dependencies:
            return
        trial = trials.attempt({name: names.value_for(name, False)})
        has_fewer = (
            not trials.why_rejected(trial) and trial.tests_of_dependencies < trials.adopted.tests_of_dependencies
        )
        if has_fewer and _tests(trial) >= _tests(trials.adopted):
            proposal.cmake[name] = Entry(names.value_for(name, False), "These are a dependency's own tests.")
            trials.adopt(trial)


def _mention_other_switches(trials: Trials, tried: set[str], proposal: Proposal) -> None:
    for name in names.test_switches(trials.adopted.switches, ())[:8]:
        remark = "This may add tests. It was not tried."
        if name in tried:
            remark = "This adds no test that ctest or lit knows."
        if name not in trials.given and not trials.adopted.is_dependencys_option(name):
            proposal.cmake.setdefault(name, Entry(names.value_for(name, True), remark, verified=False))


def find_assertions_option(trials: BaseTrials[T], proposal: Proposal) -> None:
    for name in names.assertion_switches(trials.adopted.switches)[:2]:
        on, off = trials.value_for(name, True), trials.value_for(name, False)
        reason = trials.why_unreliable(name, on, off)
        remark = reason or f"{name} switches the project's assertions, so it follows each cell's `asserts`."
        proposal.overrides.append(Entry({"when": {"asserts": "on"}, trials.section: {name: on}}, remark, not reason))
        if not proposal.presets:  # a team's release stays as the team ships it
            proposal.overrides.append(Entry({"when": {"asserts": "off"}, trials.section: {name: off}}, "", not reason))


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
        if name in trials.given:
            reason = f"{name} is set under `cmake`. To build with both values, name it here instead."
        else:
            # In Debug, these trials also show which generated headers that build type has.
            reason = trials.why_unreliable(
                name, entry.get("on", "ON"), entry.get("off", "OFF"), core_type=trials.debug_type
            )
        remark = reason or ABI_REMARK
        proposal.keys["abi_checks"] = Entry(entry, remark, not reason)
        if not reason:
            return
