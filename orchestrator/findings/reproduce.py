"""The commands that a finding offers: one that shows it again under the same id, and those that narrow it down."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.findings.drafts import Draft
from orchestrator.findings.when import explain
from orchestrator.kinds import kind_named
from orchestrator.results.model import CellResult, Settings

_MOST_TESTS = 8
LAST_GOOD_PLACEHOLDER = "LAST_GOOD_COMMIT"
"""Stands in a command until the history can name the commit."""
SOURCE_PLACEHOLDER, CELL_PLACEHOLDER = "PROJECT_FOLDER", "FAILING_CELL"
"""These stand in a command after `diff`, which may know no project."""


@dataclass(frozen=True)
class Invocation:
    """How the results came about, so that a finding can say how to see it again."""

    command: str = "run"
    arguments: tuple[str, ...] = ()
    has_git: bool = False
    logs: Mapping[str, str] = field(default_factory=dict)
    """For each cell, where the whole output of its tests is."""
    runnable: tuple[str, ...] | None = None
    """For `diff` in a project that has all its cells: the options with which `run` loads that project."""

    def line(self, command: str, *more: str) -> str:
        return shlex.join(["buildparity", command, *self.arguments, *more])


def exact_pattern(tests: Sequence[str]) -> str:
    names = [re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", test).replace("\n", r"\n") for test in tests]
    return f"^{names[0]}$" if len(names) == 1 else f"^({'|'.join(names)})$"


def cell_options(cells: Sequence[str]) -> list[str]:
    return [word for cell in cells for word in ("--cell", cell)]


class Commands:
    """Words the commands for the drafts of one comparison."""

    def __init__(self, results: Sequence[CellResult], invocation: Invocation) -> None:
        self._invocation = invocation
        self._settings = {result.id: result.settings for result in results}
        self._stand_ins = {name for result in results for name in result.stand_ins}
        self._outers = {name for result in results for name in result.inner}

    def _explaining(self, chosen: list[str], draft: Draft, when: list[Settings]) -> list[str]:
        """Adds enough cells to the chosen ones to give the same `when`, which is part of an id that has no site."""

        def holds(selectors: list[Settings], cell: str) -> bool:
            return any(selector.items() <= self._settings[cell].items() for selector in selectors)

        cells = list(dict.fromkeys([*chosen, *draft.passing[:1]]))
        while rest := [cell for cell in [*draft.affected, *draft.passing] if cell not in cells]:
            failing = [self._settings[cell] for cell in self._settings if cell in cells and cell in draft.affected]
            passing = [self._settings[cell] for cell in self._settings if cell in cells and cell in draft.passing]
            if (found := next(iter(explain(failing, passing)), [])) == when:
                break
            cells.append(next((cell for cell in rest if holds(found, cell) != (cell in draft.affected)), rest[0]))
        return cells

    def _cells(self, draft: Draft, when: list[Settings]) -> list[str]:
        kind = kind_named(draft.kind)
        cells = list(dict.fromkeys(draft.telling_cells or list(draft.affected)[:1]))
        unaffected = [*draft.passing, *(cell for cell in self._settings if cell not in draft.affected)]
        if not draft.key and when:
            return self._explaining(cells, draft, when)
        if kind.origin == "audit" and kind.needs_both_sides:
            return [*draft.affected, *draft.passing[:1]]
        if draft.kind == "fails-everywhere":
            return list(dict.fromkeys([*cells, *self._settings]))[: max(2, len(cells))]
        # Without a cell that passes, two that fail would make it `fails-everywhere`.
        if kind.origin == "tests":
            return [*cells, *unaffected[:1]] if len(cells) > 1 else cells
        return [*cells, *(draft.passing or list(draft.affected)[1:])[:1]] if kind.audit else cells

    def _tests(self, draft: Draft, cells: Sequence[str]) -> list[str]:
        firsts = [draft.affected[cell][0] for cell in cells if draft.affected.get(cell)]
        tests = list(dict.fromkeys([*draft.telling_tests, *firsts, *draft.affected.get(cells[0], [])]))
        if kind_named(draft.kind).origin != "tests" or not tests or not self._stand_ins.isdisjoint(tests):
            return []
        if draft.needs_company:
            return self._outer_test_options(tests)
        return ["--tests", exact_pattern(sorted(tests[: max(_MOST_TESTS, len(cells))]))]

    def _outer_test_options(self, tests: Sequence[str]) -> list[str]:
        """Returns options that select the outermost tests around these, or none if the whole suite must run."""
        outers = {min((name for name in self._outers if test.startswith(f"{name}/")), default="") for test in tests}
        return [] if "" in outers else ["--tests", exact_pattern(sorted(outers)[:_MOST_TESTS])]

    def reproduce(self, draft: Draft, when: list[Settings], is_twin: bool) -> str:
        """Returns the command that shows a finding again.

        A twin needs the whole run, as its id counts the findings before it that have the same name.
        """
        invocation = self._invocation
        if invocation.command == "check" or (invocation.command == "diff" and invocation.runnable is None):
            return invocation.line(invocation.command)
        cells = list(self._settings) if is_twin else self._cells(draft, when)
        options = invocation.arguments if invocation.runnable is None else invocation.runnable
        tests = [] if is_twin else self._tests(draft, cells)
        return shlex.join(["buildparity", "run", *options, *cell_options(cells), *tests])

    def next_steps(self, draft: Draft, finding_id: str) -> list[str]:
        invocation, kind = self._invocation, kind_named(draft.kind)
        if invocation.command == "diff" and invocation.runnable is None:
            cell = next(iter(draft.affected))
            named = cell if "build_type" in self._settings[cell] else CELL_PLACEHOLDER
            options = ["--source", SOURCE_PLACEHOLDER, "--cell", named, *self._tests(draft, [cell])]
            return [shlex.join(["buildparity", "run", *options])]
        if invocation.command in ("check", "diff"):
            return []
        steps = []
        if kind.suggest_bisect_files and draft.passing:
            steps.append(invocation.line("bisect", finding_id, "--files"))
        if kind.suggest_bisect_commits and invocation.has_git:
            steps.append(invocation.line("bisect", finding_id, "--good", LAST_GOOD_PLACEHOLDER))
        return steps
