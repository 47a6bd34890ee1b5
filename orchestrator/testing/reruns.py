"""Runs failed tests again, to tell the flaky from the failing."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.diagnostics.locator import Locator
from orchestrator.results.model import Failure, Gap, Outcome
from orchestrator.testing.failures import read_failures
from orchestrator.testing.inner import InnerTests
from orchestrator.testing.runners.base import Env, TestResult

# Counted in failures that proved steady, so a flaky test never uses up the budget.
MAX_RERUNS_PER_CAUSE = 20
MAX_RERUNS_PER_CELL = 100
MAX_RERUN_TIMEOUTS = 2
SHARE_OF_THE_LIMIT = 0.1
"""How much of its time limit a test that ran out of it gets a second time."""


@dataclass(eq=False)
class FailedTest:
    """A test that failed on its first run, and what is needed to run it again."""

    name: str
    result: TestResult
    failures: list[Failure]
    suite: InnerTests
    env: Env
    passed_alone: bool = False
    failed_alone: bool = False
    passed_in_company: bool = False
    """The outer test that holds it ran again, and there it passed too."""

    @property
    def stopped_at_assertion(self) -> bool:
        return self.failures[0].kind == "assertion"

    @property
    def is_flaky(self) -> bool:
        """Whether it is flaky. A pass alone does not refute an assertion, or a failure that may need earlier tests."""
        if self.passed_alone and self.failed_alone:
            return True
        return (
            self.passed_alone and not self.stopped_at_assertion and (self.passed_in_company or not self.result.outers)
        )

    @property
    def needs_company(self) -> bool:
        return self.passed_alone and not self.is_flaky

    @property
    def outcome(self) -> Outcome:
        if self.is_flaky:
            return "flaky"
        return "failed" if self.result.outcome in ("passed", "skipped") else self.result.outcome

    @property
    def cause(self) -> object:
        return self.result.outcome, self.failures[0].location

    @property
    def has_own_site(self) -> bool:
        """Whether it stopped at an assertion of the project's. One steady failure there confirms the finding."""
        return self.stopped_at_assertion and self.failures[0].exact

    @property
    def brief_limit(self) -> float:
        """The seconds that it gets a second time, after it ran out of its limit."""
        limit = self.result.limit or self.suite.run.timeout
        return max(limit * SHARE_OF_THE_LIMIT, min(2, limit / 2))

    def run_again(self, env: Env) -> None:
        """Runs it for a debugger. That may end it with any status, so the run is no evidence about other tests."""
        unnamed = dict(self.suite.unnamed)
        run = self.suite.run_in_company if self.needs_company and self.result.outers else self.suite.run_alone
        run([self.result.name], env)
        self.suite.unnamed.clear()
        self.suite.unnamed.update(unnamed)


def in_turns(tests: Sequence[FailedTest]) -> Iterator[FailedTest]:
    """Yields one test of each cause and program, then a second of each, so that a budget covers the most."""
    groups = defaultdict(list)
    for test in tests:
        groups[test.cause, test.result.group].append(test)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups.values())))


def _may_be_flaky(test: FailedTest) -> bool:
    result = test.result
    # The report of a sanitizer or a device stands even if it comes only now and then.
    if test.is_flaky or test.failures[0].kind == "sanitizer" or result.outcome in ("passed", "skipped"):
        return False
    # The limit was for the whole program, which would run out of it again.
    if result.outcome == "timeout" and result.outers:
        return False
    return not result.is_placeholder or result.is_remainder


def _needs_another_run(test: FailedTest) -> bool:
    return _may_be_flaky(test) and (test.stopped_at_assertion or not test.passed_alone)


def follow_up_gaps(tests: Sequence[FailedTest], reason: str, remedy: str = "") -> list[Gap]:
    """Returns the gap for failed tests that were not followed up. It does not block, as they have findings."""
    if not tests:
        return []
    return [Gap(check="tests", blocks=False, reason=reason, remedy=remedy, tests=[test.name for test in tests])]


class Reruns:
    """Runs one cell's failed tests again, within a budget."""

    def __init__(self, locator: Locator, times: int) -> None:
        self._locator, self._times = locator, times
        self._steady: Counter[object] = Counter()
        self.gaps: list[Gap] = []

    def _read(self, test: FailedTest, result: TestResult) -> bool | None:
        """Returns whether a test passed this time. None if the result does not tell."""
        if result.gap_reason or result.killed:
            return None
        if result.outcome != "passed":
            return False
        if reports := read_failures(test.name, result.outcome, result.output, self._locator):
            test.failures = reports
        return not reports

    def _answers(self, tests: Sequence[FailedTest], in_company: bool = False) -> Iterator[tuple[FailedTest, bool]]:
        """Runs the tests once more. Gives each that has a result, and whether it passed."""
        for (suite, env), alike in itertools.groupby(tests, lambda test: (test.suite, test.env)):
            by_name = {test.result.name: test for test in alike}
            run = suite.run_in_company if in_company else suite.run_alone
            for result in run(list(by_name), env):
                if (test := by_name.get(result.name)) and (passed := self._read(test, result)) is not None:
                    yield test, passed

    def _run_alone(self, tests: Sequence[FailedTest]) -> None:
        for test, passed in self._answers(tests):
            test.passed_alone |= passed
            test.failed_alone |= not passed

    def _run_briefly(self, test: FailedTest) -> None:
        """Reruns a test that hung, with a fraction of its limit. If it hung by chance, it ends quickly now."""
        with test.suite.run.watch.capped(test.brief_limit):
            self._run_alone([test])

    def _run_wave(self, wave: Sequence[FailedTest]) -> None:
        others = [test for test in wave if test.outcome != "timeout"]
        for test in wave:
            if test not in others:
                self._run_briefly(test)
        for _ in range(self._times):
            self._run_alone(list(filter(_needs_another_run, others)))
        doubtful = [test for test in others if test.needs_company and not test.stopped_at_assertion]
        for test, passed in self._answers(doubtful, in_company=True):
            test.passed_in_company = passed
        unanswered = [test for test in others if not (test.passed_alone or test.failed_alone)]
        self.gaps += follow_up_gaps(unanswered, "some failed tests gave no result when run again, so they may be flaky")

    def rerun(self, tests: Sequence[FailedTest]) -> None:
        """Reruns them in waves, as starting a runner with thousands of tests costs more than most tests do."""
        waiting = [test for test in in_turns(tests) if self._times and _may_be_flaky(test)]
        while wave := self._within_budget(waiting):
            waiting = [test for test in waiting if test not in wave]
            self._run_wave(wave)
            self._steady.subtract(test.cause for test in wave if test.is_flaky)
        reason = "some failed tests were not run again to see if they are flaky, as many similar ones fail steadily"
        left = [test for test in waiting if not (test.has_own_site and self._steady[test.cause])]
        self.gaps += follow_up_gaps(left, reason, "Select them with --tests.")

    def _within_budget(self, tests: Sequence[FailedTest]) -> list[FailedTest]:
        """Returns the tests that may run now. They count as steady until they pass."""
        wave: list[FailedTest] = []
        room = MAX_RERUNS_PER_CELL - self._steady.total()
        for test in tests:
            limit = (
                MAX_RERUN_TIMEOUTS if test.outcome == "timeout" else 1 if test.has_own_site else MAX_RERUNS_PER_CAUSE
            )
            if len(wave) < room and self._steady[test.cause] < limit:
                self._steady[test.cause] += 1
                wave.append(test)
        return wave
