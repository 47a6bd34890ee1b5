"""Merges the cells' gaps, and decides which of them block, which are accepted, and which findings they could hide."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.findings.known import in_force
from orchestrator.kinds import kind_named
from orchestrator.matrix.config import Known, Spec
from orchestrator.matrix.selectors import selects
from orchestrator.results.model import CellResult, Gap, Settings
from orchestrator.results.report import Finding
from orchestrator.text import count


def gather(results: Sequence[CellResult], from_audits: Iterable[Gap], spec: Spec) -> list[Gap]:
    """Merges the gaps of all cells into one for each reason, with the blocking ones first."""
    found = [_in_cells(gap, [result.id]) for result in results for gap in result.gaps]
    every_cell = [result.id for result in results if result.status != "missing"]
    found += [_in_cells(gap, gap.cells or every_cell) for gap in from_audits]
    merged: dict[tuple[str, str, bool], Gap] = {}
    for gap in found:
        if spec.severity.get(gap.check) == "off":
            continue
        gap.blocks = gap.blocks and _could_hide_an_error(gap.check, spec)
        key = gap.check, gap.reason, gap.blocks
        merged[key] = _joined(merged[key], gap) if key in merged else gap
    return sorted(merged.values(), key=lambda gap: not gap.blocks)


def _in_cells(gap: Gap, cells: list[str]) -> Gap:
    """Returns a copy of the gap for these cells."""
    placed = gap.model_copy()
    placed.cells = cells
    return placed


def _could_hide_an_error(check: str, spec: Spec) -> bool:
    if check in spec.severity:
        return spec.severity[check] == "error"
    if check == "layout":
        return spec.audits.public_headers is not None
    return kind_named(check).severity == "error"


def _joined(one: Gap, other: Gap) -> Gap:
    """Merges two gaps that have the same reason."""
    limited = one.is_limited and other.is_limited
    both = _in_cells(one, list(dict.fromkeys([*one.cells, *other.cells])))
    both.files = sorted({*one.files, *other.files}) if limited else []
    both.tests = sorted({*one.tests, *other.tests}) if limited else []
    both.causes = sorted({*one.causes, *other.causes}) if limited else []
    both.parts = sorted({*one.parts, *other.parts}) if one.parts and other.parts else []
    return both


def accepted_cells(entry: Known, gap: Gap, settings: Mapping[str, Settings]) -> set[str]:
    """Returns the cells of a gap that a `known` entry accepts."""
    if entry.gap != gap.check:
        return set()
    return {cell for cell in gap.cells if entry.when is None or selects(entry.when, settings.get(cell, {}))}


def accept_gaps(
    gaps: Sequence[Gap], entries: Sequence[Known], results: Sequence[CellResult], today: datetime.date
) -> list[Gap]:
    """Returns the gaps with `known` set where entries accept all of a gap's cells, and none of those is missing."""
    settings = {result.id: result.settings for result in results}
    missing = {result.id for result in results if result.status == "missing"}
    valid = in_force(entries, today)
    return [_accepted(gap, valid, settings) if missing.isdisjoint(gap.cells) else gap for gap in gaps]


def _accepted(gap: Gap, entries: Sequence[Known], settings: Mapping[str, Settings]) -> Gap:
    """Returns a copy of the gap that is marked as known, or else has advice on how to accept it."""
    fitting = [entry for entry in entries if accepted_cells(entry, gap, settings)]
    accepted = {cell for entry in fitting for cell in accepted_cells(entry, gap, settings)}
    marked = gap.model_copy()
    if fitting and accepted == set(gap.cells):
        marked.known = True
        marked.reasons = [entry.reason for entry in fitting]
    elif gap.blocks:
        marked.remedy = f"{gap.remedy or 'Run again.'} To accept the gap, add {{gap: {gap.check}}} under `known`."
    return marked


def blocking_gaps_problem(gaps: Sequence[Gap]) -> str:
    """Returns the reason for having no verdict, where only gaps stand in the way of a pass."""
    return f"{count(sum(gap.prevents_pass for gap in gaps), 'gap')} could hide an error."


def _hides_kind(gap: Gap, kind: str) -> bool:
    """Returns whether a gap could hide findings of this kind."""
    if gap.check == "tests":
        return kind_named(kind).origin in ("tests", "comparison")
    if gap.check == "build":
        # Once the gap is accepted, a build that succeeds and a test that passes speak for themselves.
        return gap.prevents_pass or kind_named(kind).origin == "audit"
    return gap.check in (kind, kind_named(kind).comes_with)


def covers(gap: Gap, finding: Finding, cell: str, test: str = "", part: str = "") -> bool:
    """Returns whether a gap could hide a finding, or one part of it, in one cell."""
    if cell not in gap.cells or not _hides_kind(gap, finding.kind):
        return False
    if part and gap.parts and part not in gap.parts:
        return False
    if not gap.is_limited:
        return True
    in_file = finding.location is not None and finding.location.file in gap.files
    return in_file or part in gap.files or test in gap.tests or finding.cause in gap.causes
