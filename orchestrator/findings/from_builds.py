"""Findings for what did not configure, compile or link: one for each cause, over all cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from orchestrator.findings.drafts import Draft, Part
from orchestrator.findings.sites import site, site_key, title
from orchestrator.results.model import CellResult, Failure
from orchestrator.text import some

_SYMBOLS_NAMED = 20


class CellFailure(NamedTuple):
    """A failure, and the cell that had it."""

    cell: str
    failure: Failure


def _attempted_step(result: CellResult, blocked: set[str], kind: str, outputs: set[str]) -> bool:
    """Returns whether a cell attempted the step, so that its lack of the error means something."""
    if result.status == "configure-failed":
        return False
    stopped = any(failure.in_build and not failure.outputs for failure in result.failures)
    return kind == "configure" or not (stopped or (outputs and outputs <= blocked))


def _by_cause(sightings: Iterable[CellFailure]) -> list[list[CellFailure]]:
    """Groups by site, and then the undefined symbols of one family. A group starts with the site that names it."""
    sites: dict[object, list[CellFailure]] = {}
    for sighting in sightings:
        sites.setdefault((sighting.failure.kind, site(sighting.failure)), []).append(sighting)
    causes: list[list[CellFailure]] = []
    families: dict[str, list[list[CellFailure]]] = {}
    for seen in sorted(sites.values(), key=lambda seen: (-len(_cells(seen)), seen[0].failure.symbol)):
        family = max(sighting.failure.family for sighting in seen)
        relatives = families.setdefault(family, []) if family else []
        # The optimizer drops some references. But a symbol that is missing in other cells has another cause.
        cause = next((cause for cause in relatives if _cells(seen) <= _cells(cause)), None)
        if cause is None:
            causes.append(seen)
            relatives.append(seen)
        else:
            cause.extend(seen)
    return causes


def _cells(sightings: Iterable[CellFailure]) -> set[str]:
    return {sighting.cell for sighting in sightings}


def _draft(sightings: Sequence[CellFailure]) -> Draft:
    """Returns the draft for failures with one cause, without its passing cells."""
    failures = [sighting.failure for sighting in sightings]
    first = (failure for failure in failures if failure.symbol == failures[0].symbol)
    best = max(first, key=lambda failure: (failure.exact, bool(failure.location)))
    placed = max([best, *failures], key=lambda failure: (failure.exact, bool(failure.location)))
    affected: dict[str, list[str]] = {}
    parts = []
    for cell, failure in sightings:
        affected.setdefault(cell, []).extend(failure.tests)
        if failure.symbol:
            parts += [Part(cell, failure.symbol, test) for test in failure.tests or [""]]
    details = list(placed.details)
    if others := sorted({failure.symbol for failure in failures} - {best.symbol}):
        details.append(f"Also undefined: {some(others, _SYMBOLS_NAMED, '; ')}")
    telling_first = sorted(sightings, key=lambda sighting: sighting.failure is not best)
    return Draft(
        kind=best.kind,
        key=("build", *site_key(best)),
        title=title(best),
        affected=affected,
        passing=[],
        location=placed.location,
        excerpt=placed.excerpt,
        parts=_on_pairs(parts, affected),
        outputs=[output for cell, failure in telling_first for output in failure.printed(cell)],
        telling_cells=[telling_first[0].cell],
        details=details,
    )


def _on_pairs(parts: Iterable[Part], affected: Mapping[str, Sequence[str]]) -> list[Part]:
    """Gives each symbol that blocks no test to its cell's blocked tests, as a baseline sees only the parts of pairs."""
    moved = []
    for part in parts:
        if part.test or not affected[part.cell]:
            moved.append(part)
        else:
            moved += [Part(part.cell, part.name, test) for test in set(affected[part.cell])]
    return moved


def drafts_of(sightings: Iterable[CellFailure], results: Sequence[CellResult]) -> Iterator[Draft]:
    """Yields one draft for each cause. Its passing cells are among `results`."""
    blocked = {result.id: set(result.blocked) for result in results}
    for cause in _by_cause(sightings):
        draft = _draft(cause)
        outputs = {output for sighting in cause for output in sighting.failure.outputs}
        others = (result for result in results if result.id not in draft.affected)
        draft.passing = [
            result.id for result in others if _attempted_step(result, blocked[result.id], draft.kind, outputs)
        ]
        yield draft


def build_drafts(results: Sequence[CellResult]) -> Iterator[Draft]:
    failures = (CellFailure(result.id, failure) for result in results for failure in result.failures)
    return drafts_of((sighting for sighting in failures if sighting.failure.in_build), results)
