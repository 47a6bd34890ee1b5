"""Findings for tests that fail or are absent: one for each cause, with all the tests that it stops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.findings.drafts import Draft, Part
from orchestrator.findings.sites import site, site_key, title
from orchestrator.results.model import FAILING, CellResult, Failure, Outcome

_KINDS = ("sanitizer", "assertion", "timeout", "test")  # where they compete, the first wins
_VERBS: dict[Outcome, tuple[str, str]] = {
    "timeout": ("times out", "time out"),
    "crashed": ("crashes", "crash"),
    "failed": ("fails", "fail"),
    "not-run": ("did not run", "did not run"),
    "flaky": ("passes or fails by chance", "pass or fail by chance"),
}


class Sighting(NamedTuple):
    test: str
    cell: str
    outcome: Outcome
    failure: Failure


def _weight(sighting: Sighting) -> tuple[bool, int, bool]:
    """The least is the one that says most."""
    failure = sighting.failure
    return not failure.exact, _KINDS.index(failure.kind) if failure.kind in _KINDS else len(_KINDS), not failure.message


def _by_site(sightings: list[Sighting], everywhere: bool) -> dict[object, list[Sighting]]:
    """One test's failures by the sites that it stops at. Symptoms without a site of their own join the best one."""

    def stops(failure: Failure) -> bool:
        # A test that fails in every cell is split only by faults that announce themselves.
        announced = failure.kind in ("assertion", "sanitizer")
        return failure.exact and (announced or not everywhere)

    firm = [sighting for sighting in sightings if stops(sighting.failure)]
    if not firm and (best := min(sightings, key=_weight)).failure.exact:
        firm = [best]
    firm = firm or [sighting for sighting in sightings if site(sighting.failure)]
    sites: dict[object, list[Sighting]] = {site(sighting.failure): [] for sighting in sorted(firm, key=_weight)}
    fallback = next(iter(sites), None)
    for sighting in sightings:
        own = site(sighting.failure)
        sites.setdefault(own if own in sites else fallback, []).append(sighting)
    return sites


def _worst(sightings: Sequence[Sighting]) -> Outcome:
    outcomes = {sighting.outcome for sighting in sightings}
    return next((outcome for outcome in _VERBS if outcome in outcomes), "failed")


def _groups(results: Sequence[CellResult]) -> dict[tuple[str, object], list[Sighting]]:
    by_test: dict[str, list[Sighting]] = defaultdict(list)
    for result in results:
        for failure in result.failures:
            for test in () if failure.in_build else failure.tests:
                by_test[test].append(Sighting(test, result.id, result.tests.get(test, "failed"), failure))
    groups: dict[tuple[str, object], list[Sighting]] = defaultdict(list)
    for test, sightings in by_test.items():
        steady = [seen for seen in sightings if seen.outcome != "flaky" or seen.failure.kind == "sanitizer"]
        if not steady:
            best = min(sightings, key=_weight).failure
            groups["flaky", site(best) if best.exact else test] += sightings
            continue
        everywhere = len(results) > 1 and all(result.tests.get(test) in FAILING for result in results)
        for place, part in _by_site(steady, everywhere).items():
            apart = everywhere and all(seen.failure.kind != "sanitizer" for seen in part)
            # Tests that did not run go with those that kept them from it.
            outcome = _worst(part) if _worst(part) != "not-run" else _cause_outcome(part, by_test)
            symptom = outcome, tuple(seen.cell for seen in part)
            groups["fails-everywhere" if apart else "", place or symptom] += part
    return groups


def _cause_outcome(part: Sequence[Sighting], by_test: dict[str, list[Sighting]]) -> Outcome:
    fixture = part[0].failure.fixture
    return _worst(by_test[fixture]) if fixture in by_test else "not-run"


def _passes(result: CellResult, tests: set[str], stand_ins: set[str]) -> bool:
    if any(result.tests.get(test) == "passed" for test in tests):
        return True
    # What stands in for a suite that broke in one cell is not listed where the suite is whole.
    return result.status != "configure-failed" and any(test not in result.tests for test in tests & stand_ins)


def _draft(kind: str, sightings: list[Sighting], results: Sequence[CellResult], stand_ins: set[str]) -> Draft:
    best = min(sightings, key=_weight).failure
    affected: dict[str, list[str]] = defaultdict(list)
    for sighting in sightings:
        affected[sighting.cell].append(sighting.test)
    tests, outcome = {sighting.test for sighting in sightings}, _worst(sightings)
    subject = (
        f"{sightings[0].test} {_VERBS[outcome][0]}" if len(tests) == 1 else f"{len(tests)} tests {_VERBS[outcome][1]}"
    )
    has_site = site(best) is not None
    if best.kind in ("assertion", "sanitizer") and kind != "flaky":
        heading = title(best)
    else:
        heading = f"{subject}: {title(best)}" if best.message and (has_site or len(tests) == 1) else subject
    elsewhere = (seen.failure for seen in sightings if seen.failure.exact and seen.failure.location != best.location)
    details = [line for sighting in sightings for line in sighting.failure.details]
    details += [f"In other cells it stops at {failure.location}" for failure in elsewhere]
    own_kind = next((name for name in _KINDS if any(seen.failure.kind == name for seen in sightings)), "test")
    return Draft(
        kind=kind or own_kind,
        key=site_key(best) if has_site else (),
        variant="" if has_site else sightings[0].test if kind == "flaky" else outcome,
        # Where a test has no site of its own, its outcome is all that tells one fault from another.
        parts=[Part(seen.cell, seen.outcome, seen.test) for seen in sightings if site(seen.failure) is None],
        title=heading,
        affected={result.id: affected[result.id] for result in results if result.id in affected},
        passing=[result.id for result in results if result.id not in affected and _passes(result, tests, stand_ins)],
        location=best.location,
        excerpt=best.excerpt,
        when=[] if kind == "flaky" else None,
        output=best.output,
        details=list(dict.fromkeys(details))[:20],
    )


def failure_drafts(results: Sequence[CellResult]) -> Iterator[Draft]:
    stand_ins = {name for result in results for name in result.stand_ins}
    for (kind, _), sightings in _groups(results).items():
        yield _draft(kind, sightings, results, stand_ins)


def absent_drafts(results: Sequence[CellResult]) -> Iterator[Draft]:
    listed = [result for result in results if result.status != "configure-failed"]
    everything = set().union(*(result.tests for result in listed)).difference(*(result.stand_ins for result in listed))
    suite_of = {
        test: group.partition("/")[0] for result in listed for group, tests in result.groups.items() for test in tests
    }
    lacking: dict[str, list[str]] = defaultdict(list)
    for result in listed:
        skipped = [test for test, outcome in result.tests.items() if outcome == "skipped" and test in everything]
        # A suite that the matrix gives to some cells only is meant to be absent from the rest.
        unlisted = [
            test for test in everything - result.tests.keys() if test not in suite_of or suite_of[test] in result.suites
        ]
        for test in skipped + (unlisted if not result.stand_ins else []):
            lacking[test].append(result.id)
    groups: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
    for test, cells in sorted(lacking.items()):
        if having := tuple(result.id for result in listed if result.tests.get(test, "skipped") != "skipped"):
            groups[tuple(cells), having].append(test)
    for (without, having), tests in groups.items():
        subject = f"{tests[0]} is" if len(tests) == 1 else f"{len(tests)} tests are"
        heading = f"{subject} skipped or not registered in some cells"
        yield Draft("absent", (), heading, dict.fromkeys(without, tests), list(having))
