"""What happens to a failed test before it counts: reruns, and a backtrace if its site is unknown. Both are bounded."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results.model import Failure, Gap, Outcome
from orchestrator.testing.failures import read_failures
from orchestrator.testing.preload import Debugger, DebuggerError
from orchestrator.testing.runners.base import Env, Ran, Runner

# Counted in failures that proved steady, so a flaky test never uses up the budget.
STEADY_A_CAUSE = 20
STEADY_A_CELL = 100
STEADY_TIMEOUTS = 2
BACKTRACES_A_CELL = 30
_DIED_BEHIND_A_WRAPPER = re.compile(r"Aborted|Segmentation fault|Subprocess aborted|Illegal instruction|Bus error")


@dataclass
class Suspect:
    name: str
    ran: Ran
    failures: list[Failure]
    runner: Runner
    env: Env
    passed_again: bool = False
    ran_again: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.passed_again:
            return "flaky"
        return "failed" if self.ran.outcome in ("passed", "skipped") else self.ran.outcome

    @property
    def cause(self) -> object:
        return self.ran.outcome, self.failures[0].location

    def run_again(self, env: Env) -> None:
        self.runner.run_alone([self.ran.name], env)


def _in_turns(suspects: Sequence[Suspect]) -> Iterator[Suspect]:
    """One of each cause and program, then a second of each, so that a budget reaches as many as it can."""
    groups = defaultdict(list)
    for suspect in suspects:
        groups[suspect.cause, suspect.ran.group].append(suspect)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups.values())))


def _may_be_flaky(suspect: Suspect) -> bool:
    # A sanitizer's report stands even if it comes only now and then.
    return not (suspect.ran.stands_in or suspect.outcome == "flaky" or suspect.failures[0].kind == "sanitizer")


class Followup:
    def __init__(self, workspace: CellWorkspace, tree: BuildTree, reruns: int) -> None:
        self._workspace, self._tree, self._reruns = workspace, tree, reruns
        self._steady: Counter[object] = Counter()
        self._backtraces = 0
        self.gaps: list[Gap] = []

    def _add_gap(self, suspects: Sequence[Suspect], reason: str, remedy: str) -> None:
        """These tests have their findings already, so the gap does not block."""
        if suspects:
            tests = [suspect.name for suspect in suspects]
            self.gaps.append(Gap(check="tests", blocks=False, reason=reason, remedy=remedy, tests=tests))

    def _run_once_more(self, suspects: Sequence[Suspect]) -> None:
        for (runner, env), alike in itertools.groupby(suspects, lambda suspect: (suspect.runner, suspect.env)):
            by_name = {suspect.ran.name: suspect for suspect in alike}
            for ran in runner.run_alone(list(by_name), env):
                if ran.doubt or ran.killed or not (suspect := by_name.get(ran.name)):
                    continue
                suspect.ran_again = True
                if ran.outcome != "passed":
                    continue
                if reports := read_failures(suspect.name, ran.outcome, ran.output, self._workspace.locator):
                    suspect.failures = reports
                else:
                    suspect.passed_again = True

    def rerun(self, suspects: Sequence[Suspect]) -> None:
        """In waves, as starting a runner with thousands of tests costs more than most tests do."""
        waiting = [suspect for suspect in _in_turns(suspects) if self._reruns and _may_be_flaky(suspect)]
        while waiting:
            wave, waiting = self._within_budget(waiting)
            if not wave:
                reason = "some failed tests were not run again to see if they are flaky, as many like them are not"
                self._add_gap(waiting, reason, "Select them with --tests.")
                return
            for _ in range(self._reruns):
                self._run_once_more(list(filter(_may_be_flaky, wave)))
            unanswered = [suspect for suspect in wave if not suspect.ran_again]
            self._add_gap(unanswered, "some failed tests gave no result when run again, so they may be flaky", "")
            self._steady.subtract(suspect.cause for suspect in wave if suspect.passed_again)

    def _within_budget(self, suspects: Sequence[Suspect]) -> tuple[list[Suspect], list[Suspect]]:
        """Those that may run now, which count as steady until they pass, and the rest."""
        wave: list[Suspect] = []
        rest = []
        room = STEADY_A_CELL - self._steady.total()
        for suspect in suspects:
            limit = STEADY_TIMEOUTS if suspect.outcome == "timeout" else STEADY_A_CAUSE
            if len(wave) < room and self._steady[suspect.cause] < limit:
                self._steady[suspect.cause] += 1
                wave.append(suspect)
            else:
                rest.append(suspect)
        return wave, rest

    @cached_property
    def _debugger(self) -> Debugger:
        return Debugger(self._workspace.scratch / "gdb", self._tree.units[0].compiler, self._workspace.env)

    def find_sites(self, suspects: Sequence[Suspect]) -> None:
        wanting = list(filter(_lacks_site, suspects))
        if not wanting or not any(re.search(r" -g(?!0|no-)", unit.command) for unit in self._tree.units):
            return
        waiting = list(_in_turns(wanting))
        try:
            while waiting and self._backtraces < BACKTRACES_A_CELL:
                self._backtraces += 1
                self._find_site(waiting[0])
                del waiting[0]
        except DebuggerError as error:
            remedy = "With gdb, crashes and library assertions name the project's own line."
            self._add_gap(waiting, f"some crashes got no backtrace, as {error}", remedy)
        else:
            reason = f"some crashes got no backtrace, as a cell takes at most {BACKTRACES_A_CELL}"
            self._add_gap(waiting, reason, "Select them with --tests.")

    def _find_site(self, suspect: Suspect) -> None:
        place = self._workspace.locator.first_own(self._debugger.backtrace(suspect.env, suspect.run_again))
        if place:
            failure = suspect.failures[0]
            printed = [f"The message names {failure.location}"] if failure.location else []
            found = {"location": place.location, "excerpt": place.excerpt, "details": failure.details + printed}
            suspect.failures = [failure.model_copy(update=found | {"exact": True, "silent": failure.kind == "test"})]


def _lacks_site(suspect: Suspect) -> bool:
    failure = suspect.failures[0]
    if failure.exact or failure.kind == "sanitizer" or suspect.outcome not in ("crashed", "failed"):
        return False
    died = suspect.outcome == "crashed" or _DIED_BEHIND_A_WRAPPER.search(suspect.ran.output[-2000:])
    return bool(died or failure.kind == "assertion")
