"""Finds the site of a crash or a library's assertion by running the test again under a debugger."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results.model import Gap
from orchestrator.testing.preload import Debugger, DebuggerError
from orchestrator.testing.reruns import FailedTest, follow_up_gaps, in_turns

MAX_BACKTRACES_PER_CELL = 30
_DIED_BEHIND_A_WRAPPER = re.compile(r"Aborted|Segmentation fault|Subprocess aborted|Illegal instruction|Bus error")


def _lacks_site(test: FailedTest) -> bool:
    failure = test.failures[0]
    if failure.exact or failure.kind == "sanitizer" or test.outcome not in ("crashed", "failed"):
        return False
    died = test.outcome == "crashed" or _DIED_BEHIND_A_WRAPPER.search(test.result.output[-2000:])
    return bool(died or failure.kind == "assertion")


class Backtraces:
    """Takes the backtraces of one cell's failed tests, within a budget."""

    def __init__(self, workspace: CellWorkspace, tree: BuildTree) -> None:
        self._workspace, self._tree = workspace, tree
        self._taken = 0
        self.gaps: list[Gap] = []

    @cached_property
    def _debugger(self) -> Debugger:
        return Debugger(self._workspace.scratch / "gdb", self._tree.units[0].compiler, self._workspace.env)

    def find_sites(self, tests: Sequence[FailedTest]) -> None:
        wanting = list(filter(_lacks_site, tests))
        if not wanting or not any(re.search(r" -g(?!0|no-)", unit.command) for unit in self._tree.units):
            return
        waiting = list(in_turns(wanting))
        try:
            while waiting and self._taken < MAX_BACKTRACES_PER_CELL:
                self._taken += 1
                self._find_site(waiting[0])
                del waiting[0]
        except DebuggerError as error:
            remedy = "With gdb, crashes and library assertions name the project's own line."
            self.gaps += follow_up_gaps(waiting, f"some crashes got no backtrace, as {error}", remedy)
        else:
            reason = f"some crashes got no backtrace, as a cell takes at most {MAX_BACKTRACES_PER_CELL}"
            self.gaps += follow_up_gaps(waiting, reason, "Select them with --tests.")

    def _find_site(self, test: FailedTest) -> None:
        place = self._workspace.locator.first_own(self._debugger.backtrace(test.env, test.run_again))
        if not place:
            return
        failure = test.failures[0].model_copy()
        if failure.location:
            failure.details = [*failure.details, f"The message names {failure.location}"]
        failure.location, failure.excerpt = place.location, place.excerpt
        failure.exact, failure.silent = True, failure.kind == "test"
        test.failures = [failure]
