"""Runs failed tests again, to tell the flaky from the failing."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.diagnostics.locator import Locator
from orchestrator.results.model import Failure, Gap, Outcome
from orchestrator.testing.failures import read_failures
from orchestrator.testing.runners.base import Env, Runner, TestResult

# Counted in failures that proved steady, so a flaky test never uses up the budget.
MAX_RERUNS_PER_CAUSE = 20
MAX_RERUNS_PER_CELL = 100
MAX_RERUN_TIMEOUTS = 2


@dataclass(eq=False)
class FailedTest:
    """A test that failed on its first run, and what is needed to run it again."""

    name: str
    result: TestResult
    failures: list[Failure]
    runner: Runner
    env: Env
    passed_again: bool = False
    ran_again: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.passed_again:
            return "flaky"
        return "failed" if self.result.outcome in ("passed", "skipped") else self.result.outcome

    @property
    def cause(self) -> object:
        return self.result.outcome, self.failures[0].location

    def run_again(self, env: Env) -> None:
        self.runner.run_alone([self.result.name], env)


def in_turns(tests: Sequence[FailedTest]) -> Iterator[FailedTest]:
    """One of each cause and program, then a second of each, so that a budget reaches as many as it can."""
    groups = defaultdict(list)
    for test in tests:
        groups[test.cause, test.result.group].append(test)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups.values())))


def _may_be_flaky(test: FailedTest) -> bool:
    # A sanitizer's report stands even if it comes only now and then.
    return not (test.result.is_placeholder or test.outcome == "flaky" or test.failures[0].kind == "sanitizer")


def follow_up_gaps(tests: Sequence[FailedTest], reason: str, remedy: str = "") -> list[Gap]:
    """The gap for failed tests that were not followed up. They have their findings already, so it does not block."""
    if not tests:
        return []
    return [Gap(check="tests", blocks=False, reason=reason, remedy=remedy, tests=[test.name for test in tests])]


class Reruns:
    """Runs one cell's failed tests again, within a budget."""

    def __init__(self, locator: Locator, times: int) -> None:
        self._locator, self._times = locator, times
        self._steady: Counter[object] = Counter()
        self.gaps: list[Gap] = []

    def _run_once_more(self, tests: Sequence[FailedTest]) -> None:
        for (runner, env), alike in itertools.groupby(tests, lambda test: (test.runner, test.env)):
            by_name = {test.result.name: test for test in alike}
            for result in runner.run_alone(list(by_name), env):
                if result.gap_reason or result.killed or not (test := by_name.get(result.name)):
                    continue
                test.ran_again = True
                if result.outcome != "passed":
                    continue
                if reports := read_failures(test.name, result.outcome, result.output, self._locator):
                    test.failures = reports
                else:
                    test.passed_again = True

    def rerun(self, tests: Sequence[FailedTest]) -> None:
        """Reruns them in waves, as starting a runner with thousands of tests costs more than most tests do."""
        waiting = [test for test in in_turns(tests) if self._times and _may_be_flaky(test)]
        while waiting:
            wave = self._within_budget(waiting)
            waiting = [test for test in waiting if test not in wave]
            if not wave:
                reason = (
                    "some failed tests were not run again to see if they are flaky, as many similar ones fail steadily"
                )
                self.gaps += follow_up_gaps(waiting, reason, "Select them with --tests.")
                return
            for _ in range(self._times):
                self._run_once_more(list(filter(_may_be_flaky, wave)))
            unanswered = [test for test in wave if not test.ran_again]
            self.gaps += follow_up_gaps(
                unanswered, "some failed tests gave no result when run again, so they may be flaky"
            )
            self._steady.subtract(test.cause for test in wave if test.passed_again)

    def _within_budget(self, tests: Sequence[FailedTest]) -> list[FailedTest]:
        """Those that may run now. They count as steady until they pass."""
        wave: list[FailedTest] = []
        room = MAX_RERUNS_PER_CELL - self._steady.total()
        for test in tests:
            limit = MAX_RERUN_TIMEOUTS if test.outcome == "timeout" else MAX_RERUNS_PER_CAUSE
            if len(wave) < room and self._steady[test.cause] < limit:
                self._steady[test.cause] += 1
                wave.append(test)
        return wave
