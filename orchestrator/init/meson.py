"""Proposes the matrix of a Meson project: the options that make it configure and turn its tests on, and its audits."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from orchestrator.building.meson import introspection
from orchestrator.building.meson.options import subprojects_folder, without_comments
from orchestrator.init import assert_macros, names, switches
from orchestrator.init.assert_hints import Hints
from orchestrator.init.assert_switches import turn_asserts_on
from orchestrator.init.installed import headers_below, public_headers
from orchestrator.init.meson_trials import MesonTrial, MesonTrials
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.sources.files import read_text
from orchestrator.text import clipped, count

_MOST_PARTS = 8
_MOST_SUSPECTS = 4  # for one error
_MOST_TEST_SWITCHES = 4
_OPTION = re.compile(r"get_option\s*\(\s*'([^']+)'")
_STATEMENT = re.compile(r"(?:[^()\n]|\((?:[^()]|\([^()]*\))*\))*")


def _options_before(source: Path, file: Path, line: int) -> Iterator[str]:
    """Yields the options that the code reads on its way to the statement at this line, nearest first."""
    lines = without_comments(read_text(file)).splitlines(keepends=True)
    statement = _STATEMENT.match("".join(lines[line - 1 :]))
    yield from reversed(_OPTION.findall("".join(lines[: line - 1]) + (statement[0] if statement else "")))
    for folder in (folder for folder in file.parent.parents if folder.is_relative_to(source)):
        code = without_comments(read_text(folder / file.name))
        if call := re.search(rf"\bsubdir\s*\(\s*'{re.escape(os.path.relpath(file.parent, folder))}/?'", code):
            yield from _options_before(source, folder / file.name, code.count("\n", 0, call.start()) + 1)
            return


def _suspects(trials: MesonTrials, trial: MesonTrial) -> list[str]:
    """Lists the active options that may have led to a trial's error, likeliest first."""
    place = trial.stages.configured.failures[0].location
    found = re.findall(r"-D([\w-]+)=", trial.error)
    if place and place.line:
        found += _options_before(trial.project.source, trial.project.root / place.file, place.line)

    def is_active(name: str) -> bool:
        off = trials.value_for(name, False)
        return off in trials.declared[name].choices and trial.values[name] != off

    own = (name for name in dict.fromkeys(found) if name in trials.declared and name not in trials.given)
    error = trial.error.lower()
    ranked = sorted(filter(is_active, own), key=lambda name: re.split("[-_]", name.lower())[-1] not in error)
    return ranked[:_MOST_SUSPECTS]


def _parts_to_turn_off(trials: MesonTrials) -> dict[str, Entry]:
    """Turns off one part for each error. Empty if the project does not configure that way either."""
    parts: dict[str, Entry] = {}
    trial = trials.adopted
    while trial.error and len(parts) < _MOST_PARTS:
        for name in _suspects(trials, trial):
            entry = Entry(trials.value_for(name, False), f"This part does not configure: {clipped(trial.error, 300)}")
            without = trials.attempt(_values(parts | {name: entry}))
            if not without.error or without.gets_further_than(trial):
                parts[name], trial = entry, without
                break
        else:
            return {}
    return {} if trials.why_rejected(trial) else parts


def _values(entries: dict[str, Entry]) -> dict[str, str]:
    return {name: entry.value for name, entry in entries.items()}


def _make_it_configure(trials: MesonTrials, proposal: Proposal) -> None:
    parts = _parts_to_turn_off(trials)
    # A later part may hold an earlier one.
    for name in list(parts)[:-1]:
        others = {other: entry for other, entry in parts.items() if other != name}
        if not trials.why_rejected(trials.attempt(_values(others))):
            parts = others
    trials.adopt(_values(parts))
    proposal.options |= parts
    proposal.error = trials.adopted.error


def _guarding_tests(trials: MesonTrials) -> list[str]:
    """Lists the inactive options, of any name, that the code reads on its way to a `test()`, nearest first."""
    adopted, found = trials.adopted, list[str]()
    source = adopted.project.source
    files = (Path(path) for path in adopted.project.list_files().files if path.endswith("/meson.build"))
    for file in sorted(path for path in files if not path.is_relative_to(subprojects_folder(source))):
        code = without_comments(read_text(file))
        if call := re.search(r"(?m)^[ \t]*test\s*\(", code):
            found += _options_before(source, file, code.count("\n", 0, call.start()) + 1)
    idle = (name for name in dict.fromkeys(found) if name in adopted.switches)
    return [name for name in idle if not names.is_active(name, adopted.switches[name])]


def _find_other_switch(trials: MesonTrials, proposal: Proposal) -> None:
    """Looks for the tests behind an option whose name does not speak of them."""
    candidates = dict.fromkeys([*names.developer_switches(trials.adopted.switches), *_guarding_tests(trials)])
    for name in [name for name in candidates if name not in proposal.options][:_MOST_TEST_SWITCHES]:
        option = {name: trials.value_for(name, True)}
        if reason := trials.why_rejected(trials.attempt(option)):
            proposal.options[name] = Entry(option[name], f"This may turn tests on, but it {reason}", verified=False)
        elif trials.attempt(option).tests:
            proposal.options[name] = Entry(option[name], "Turns tests on.")
            trials.adopt(option)
            return


def _turn_tests_on(trials: MesonTrials, proposal: Proposal) -> None:
    found = [name for name in names.test_switches(trials.adopted.switches, ()) if name not in proposal.options]
    for position, name in enumerate(found):
        option = {name: trials.value_for(name, True)}
        if trials.adopted.tests and trials.adopted.values[name] == "auto":
            continue
        if position >= _MOST_TEST_SWITCHES or (trials.adopted.tests and not names.is_main_test_switch(name)):
            entry = Entry(option[name], "This may add tests. It was not tried.", verified=False)
        elif reason := trials.why_rejected(trials.attempt(option)):
            entry = Entry(option[name], f"This may turn tests on, but it {reason}", verified=False)
        elif trials.attempt(option).tests <= trials.adopted.tests:
            entry = Entry(option[name], "This adds no test that Meson knows.", verified=False)
        else:
            entry = Entry(option[name], "Turns tests on.")
            trials.adopt(option)
        proposal.options[name] = entry
    if not trials.adopted.tests:
        _find_other_switch(trials, proposal)


def _review_given(trials: MesonTrials, proposal: Proposal) -> None:
    for name in trials.given.intersection(trials.adopted.stages.configured.unused, proposal.options):
        entry = proposal.options[name]
        proposal.options[name] = Entry(entry.value, f"{entry.remark} The project has no such option.")


def _find_abi_option(trials: MesonTrials, proposal: Proposal) -> None:
    for name in names.abi_switches(trials.adopted.switches.keys() - trials.given)[:1]:
        on, off = trials.value_for(name, True), trials.value_for(name, False)
        reason = trials.why_unreliable(name, on, off)
        remark = reason or switches.ABI_REMARK
        proposal.keys["abi_checks"] = Entry({"option": name, "on": on, "off": off}, remark, not reason)


def _suites(trials: MesonTrials, cells: Sequence[Cell]) -> list[Entry]:
    """Lists the suites, each limited to the build types that have tests.

    One that is due without any leaves no verdict.
    """
    ends = [trials.of_cell(cell) for cell in (cells[0], cells[-1])]
    if any(map(trials.why_rejected, ends)) or bool(ends[0].tests) == bool(ends[1].tests):
        number = trials.adopted.tests
        return [Entry({"runner": "meson"}, f"Meson registers {count(number, 'test')}.")] if number else []
    having = [cell.id for cell in cells if trials.of_cell(cell).tests]
    return [Entry({"runner": "meson", "when": {"build_type": having}}, "The other build types have no tests.")]


def _installed_headers(trial: MesonTrial) -> set[Path]:
    """Returns the headers that the project installs, without those of subprojects."""
    others = subprojects_folder(trial.project.source)
    folders = (others, trial.workspace.build / others.relative_to(trial.project.source))
    places = introspection.installed(trial.workspace.build)
    paths = (path for path, place in places.items() if "share" not in place.parts)
    return {header for path in paths if not any(map(path.is_relative_to, folders)) for header in headers_below(path)}


def inspect_meson(project: Project, proposal: Proposal, folder: Path, announce: Callable[[str], None]) -> None:
    proposal.keys["builder"] = Entry("meson", "Each cell is a Meson tree, with its own `buildtype` and `b_ndebug`.")
    proposal.options, proposal.cmake = proposal.cmake, {}
    for name in proposal.options.keys() & {"buildtype", "b_ndebug"}:
        remark = "Each cell has its own, from `build_types`."
        proposal.options[name] = Entry(proposal.options[name].value, remark, verified=False)
    given = {name: entry.value for name, entry in proposal.options.items() if entry.verified}
    trials = MesonTrials(project, folder, given, announce)
    _make_it_configure(trials, proposal)
    if proposal.error:
        return
    _turn_tests_on(trials, proposal)
    _review_given(trials, proposal)
    switches.find_assertions_option(trials, proposal)
    _find_abi_option(trials, proposal)
    hints = Hints(project)
    turn_asserts_on(trials, proposal, hints)
    cells, trial = proposal.cells(), trials.adopted
    proposal.suites = _suites(trials, cells)
    proposal.compilations = len(trial.tree.units)
    proposal.public_headers = public_headers(_installed_headers(trial), trial, trials.of_cell(cells[-1]))
    if wanted := assert_macros.candidates(project, hints):
        assert_macros.propose(wanted, list(map(trials.of_cell, cells)), proposal)
