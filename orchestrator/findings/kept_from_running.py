"""The gap for tests that did not run because of a failure which does not fail the run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from orchestrator.results.model import FAILING, CellResult, Gap
from orchestrator.results.report import Finding
from orchestrator.text import some

_REMEDY = "Mend that failure, or take what fails out of the build or the suite, so that the rest can run."


def _blocked_tests(result: CellResult) -> set[str]:
    """Returns the tests that a failure in other code kept from running."""
    causes = (failure for failure in result.failures if failure.own_tests is not None or failure.fixture)
    own = {test for failure in result.failures for test in failure.own_tests or ()}
    blocked = {test for failure in causes for test in failure.tests if test not in own}
    return {test for test in blocked if result.tests.get(test) in ("not-built", "not-run")}


def _cut_short(result: CellResult, reported: set[str]) -> list[str]:
    """Lists the outer tests that stopped early, where no failure in them is reported."""
    stopped = (outer for outer, outcome in result.unnamed.items() if outcome == "not-run")
    unreported = (outer for outer in stopped if reported.isdisjoint([outer, *result.inner.get(outer, ())]))
    return [
        outer
        for outer in unreported
        if any(result.tests.get(test) in (*FAILING, "flaky") for test in [outer, *result.inner.get(outer, ())])
    ]


def blocked_test_gaps(findings: Sequence[Finding], results: Sequence[CellResult]) -> Iterator[Gap]:
    """Yields gaps for the tests that accepted failures kept from running. The findings must have `known` set."""
    reported: dict[str, set[str]] = defaultdict(set)
    unlinked: dict[str, set[str]] = defaultdict(set)
    for finding in findings:
        for cell, test in finding.pairs():
            if finding.prevents_pass:
                reported[cell].add(test)
            elif finding.kind == "link":
                unlinked[cell].add(test)
    has_tests = any(result.suites for result in results)
    for result in results:
        cells = [result.id]
        if result.status == "configure-failed" and has_tests and result.id not in reported:
            reason = "an accepted failure to configure keeps all tests from running"
            yield Gap(check="tests", cells=cells, reason=reason, remedy="Mend it, or exclude the cell.")
        unloaded = {test for test in unlinked[result.id] if result.tests.get(test) == "failed"}
        if blocked := sorted((_blocked_tests(result) | unloaded) - reported[result.id]):
            reason = f"an accepted failure keeps {some(blocked, 3)} from running"
            yield Gap(check="tests", cells=cells, reason=reason, remedy=_REMEDY, tests=blocked)
        if stopped := _cut_short(result, reported[result.id]):
            reason = f"{some(stopped, 3)} stopped at an accepted failure, so later tests may not have run"
            yield Gap(check="tests", cells=cells, reason=reason, remedy=_REMEDY)
