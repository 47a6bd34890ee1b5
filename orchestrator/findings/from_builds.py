"""Findings for what did not configure, compile or link: one for each error site, over all cells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestrator.findings.drafts import Draft
from orchestrator.findings.sites import site, site_key, title
from orchestrator.results.model import CellResult, Failure


def _got_there(result: CellResult, blocked: set[str], kind: str, outputs: set[str]) -> bool:
    """Whether a cell attempted the step, so that its lack of the error means something."""
    if result.status == "configure-failed":
        return False
    stopped = any(failure.in_build and not failure.outputs for failure in result.failures)
    return kind == "configure" or not (stopped or (outputs and outputs <= blocked))


def build_drafts(results: Sequence[CellResult]) -> Iterator[Draft]:
    sites: dict[object, list[tuple[str, Failure]]] = {}
    for result in results:
        for failure in result.failures:
            if failure.in_build:
                sites.setdefault((failure.kind, site(failure)), []).append((result.id, failure))
    blocked = {result.id: set(result.blocked) for result in results}
    for sightings in sites.values():
        best = max((failure for _, failure in sightings), key=lambda failure: (failure.exact, bool(failure.location)))
        outputs = {output for _, failure in sightings for output in failure.outputs}
        affected: dict[str, list[str]] = {}
        for cell, failure in sightings:
            affected.setdefault(cell, []).extend(failure.tests)
        others = (result for result in results if result.id not in affected)
        yield Draft(
            kind=best.kind,
            key=("build", *site_key(best)),
            title=title(best),
            affected=affected,
            passing=[result.id for result in others if _got_there(result, blocked[result.id], best.kind, outputs)],
            location=best.location,
            excerpt=best.excerpt,
            output=best.output,
            details=best.details,
        )
