"""Finds the site of a crash or a library's assertion by running the test again under a debugger."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.locator import Place
from orchestrator.diagnostics.messages import clean
from orchestrator.diagnostics.stacks import Frame, read_llvm_stack, site_in
from orchestrator.errors import NotCheckedError
from orchestrator.results.model import Gap
from orchestrator.testing.emulation import Emulation
from orchestrator.testing.failures import moved_to
from orchestrator.testing.guest_debugger import GuestDebugger, OutOfReachError
from orchestrator.testing.preload import Debugger
from orchestrator.testing.reruns import MAX_RERUN_TIMEOUTS, FailedTest, follow_up_gaps, in_turns
from orchestrator.toolchain.compiler import compiler_of

MAX_BACKTRACES_PER_CELL = 30
_SECONDS_FOR_A_STACK = 20
_DIED_BEHIND_A_WRAPPER = re.compile(r"Aborted|Segmentation fault|Subprocess aborted|Illegal instruction|Bus error")


def _lacks_site(test: FailedTest) -> bool:
    failure = test.failures[0]
    if failure.exact or failure.kind == "sanitizer" or test.outcome not in ("crashed", "failed"):
        return False
    died = test.outcome == "crashed" or _DIED_BEHIND_A_WRAPPER.search(test.result.output[-2000:])
    return bool(died or failure.kind == "assertion")


def _calls_up_to_site(test: FailedTest) -> tuple[Frame, ...]:
    """The printed calls inside the one at the site. They tell apart two casts that LLVM puts on one line."""
    stack, site = read_llvm_stack(clean(test.result.output)), test.failures[0].location
    return tuple(takewhile(lambda frame: frame.line != site.line, stack.frames)) if stack and site else ()


class Backtraces:
    """Takes the backtraces of one cell's failed tests, within a budget."""

    def __init__(self, workspace: CellWorkspace, tree: BuildTree, emulation: Emulation) -> None:
        self._workspace, self._tree, self._emulation = workspace, tree, emulation
        self._taken = 0
        self.gaps: list[Gap] = []

    @cached_property
    def _debugger(self) -> Debugger | GuestDebugger:
        workspace, tree = self._workspace, self._tree
        if not (unit := self._emulation.foreign_unit):
            return Debugger(workspace.scratch / "gdb", tree.units[0].program, workspace.env)
        linked = (tree.build / target.artifacts[0] for target in tree.targets if target.is_linked)
        return GuestDebugger(compiler_of(unit, workspace.env), linked, workspace.env, workspace.timeouts.test + 60)

    def find_sites(self, tests: Sequence[FailedTest]) -> None:
        lacking = list(filter(_lacks_site, tests))
        approximate = [test for test in tests if test.failures[0].approximate and test.outcome != "flaky"]
        if (lacking or approximate) and any(re.search(r" -g(?!0|no-)", unit.command) for unit in self._tree.units):
            self._find_missing(lacking)
            # These have a site already, so they leave no gap.
            with suppress(NotCheckedError):
                self._correct(approximate)
        hung = [test for test in tests if test.outcome == "timeout"]
        if hung and self._emulation.foreign_unit:
            with suppress(NotCheckedError):
                self._locate_hangs(hung)

    def _locate_hangs(self, tests: Sequence[FailedTest]) -> None:
        """Says where emulated tests hang. gdb cannot attach to one that is running, so they run again for a while."""
        debugger = self._debugger
        assert isinstance(debugger, GuestDebugger)
        for test in tests[:MAX_RERUN_TIMEOUTS]:
            watch, seconds = test.suite.run.watch, test.brief_limit
            with watch.capped(seconds + _SECONDS_FOR_A_STACK):
                found = debugger.calls_after(seconds, test.env, test.run_again)
            said = (watch.described(f"In another run, after {seconds:.3g} s, {test.name}", calls) for calls in found)
            watch.stacks[test.suite.run.full_name(test.result.name)] = list(filter(None, said))

    def _find_missing(self, tests: Sequence[FailedTest]) -> None:
        waiting = list(in_turns(tests))
        try:
            while waiting and self._taken < MAX_BACKTRACES_PER_CELL:
                self._find_site(waiting[0])
                del waiting[0]
        except NotCheckedError as error:
            self._add_gap(waiting, error)
        else:
            reason = f"some crashes got no backtrace, as a cell takes at most {MAX_BACKTRACES_PER_CELL}"
            self.gaps += follow_up_gaps(waiting, reason, "Select them with --tests.")

    def _find_site(self, test: FailedTest) -> None:
        try:
            if place := self._site_of(test):
                test.failures = [moved_to(place, test.failures[0])]
        except OutOfReachError as error:
            self._add_gap([test], error)

    def _add_gap(self, tests: Sequence[FailedTest], error: NotCheckedError) -> None:
        self.gaps += follow_up_gaps(tests, f"some crashes got no backtrace, as {error}", error.remedy)

    def _correct(self, tests: Sequence[FailedTest]) -> None:
        """Checks the sites from LLVM's stack dumps, with one backtrace for all tests that crashed alike."""
        groups = defaultdict(list)
        for test in tests:
            failure = test.failures[0]
            groups[failure.location, failure.message, _calls_up_to_site(test)].append(test)
        for group in groups.values():
            if self._taken < MAX_BACKTRACES_PER_CELL and (place := self._site_of(group[0])):
                for test in group:
                    test.failures = [moved_to(place, test.failures[0])]

    def _site_of(self, test: FailedTest) -> Place | None:
        self._taken += 1
        output = clean(test.result.output)
        # A wrapper that passes its child's signal on has no lines of its own.
        places = (
            site_in(stack, output, self._workspace.locator) for stack in self._debugger.stacks(test.env, test.run_again)
        )
        return next(filter(None, places), None)
