"""Gaps: what a run should have checked and did not. They are gathered from the cells, weighed and accepted here."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.kinds import kind_named
from orchestrator.matrix.config import Known, Spec
from orchestrator.matrix.selectors import selects
from orchestrator.results.model import CellResult, Finding, Gap, Settings

_FROM_TESTS = frozenset({"assertion", "sanitizer", "test", "timeout", "fails-everywhere", "flaky", "absent"})
_FROM_THE_BUILD = frozenset({"configure", "compile", "link"})


def gather(results: Sequence[CellResult], from_audits: Iterable[Gap], spec: Spec) -> list[Gap]:
    """The gaps of all cells, one for each reason, with the blocking ones first."""
    found = [gap.model_copy(update={"cells": [result.id]}) for result in results for gap in result.gaps]
    every_cell = [result.id for result in results if result.status != "missing"]
    found += [gap if gap.cells else gap.model_copy(update={"cells": every_cell}) for gap in from_audits]
    merged: dict[tuple[str, str, bool], Gap] = {}
    for gap in found:
        if spec.severity.get(gap.check) == "off":
            continue
        blocks = gap.blocks and _could_hide_an_error(gap.check, spec)
        key = gap.check, gap.reason, blocks
        merged[key] = _joined(merged[key], gap) if key in merged else gap.model_copy(update={"blocks": blocks})
    return sorted(merged.values(), key=lambda gap: not gap.blocks)


def _could_hide_an_error(check: str, spec: Spec) -> bool:
    if check in spec.severity:
        return spec.severity[check] == "error"
    if check == "layout":
        return spec.audits.public_headers is not None
    return kind_named(check).severity == "error"


def _joined(one: Gap, other: Gap) -> Gap:
    limited = one.is_limited and other.is_limited
    return one.model_copy(
        update={
            "cells": list(dict.fromkeys([*one.cells, *other.cells])),
            "files": sorted({*one.files, *other.files}) if limited else [],
            "tests": sorted({*one.tests, *other.tests}) if limited else [],
            "causes": sorted({*one.causes, *other.causes}) if limited else [],
            "parts": sorted({*one.parts, *other.parts}) if one.parts and other.parts else [],
        }
    )


def accepted_cells(entry: Known, gap: Gap, settings: Mapping[str, Settings]) -> set[str]:
    """The cells of a gap that a `known` entry accepts."""
    if entry.gap != gap.check:
        return set()
    return {cell for cell in gap.cells if entry.when is None or selects(entry.when, settings.get(cell, {}))}


def accept_gaps(
    gaps: Sequence[Gap], entries: Sequence[Known], results: Sequence[CellResult], today: datetime.date
) -> list[Gap]:
    """The gaps with `known` set. A gap is known where entries accept all its cells, and none of them is missing."""
    settings = {result.id: result.settings for result in results}
    missing = {result.id for result in results if result.status == "missing"}
    valid = [entry for entry in entries if not entry.until or entry.until >= today]
    marked = []
    for gap in gaps:
        fitting = [entry for entry in valid if accepted_cells(entry, gap, settings)]
        accepted = {cell for entry in fitting for cell in accepted_cells(entry, gap, settings)}
        if not missing.isdisjoint(gap.cells):
            marked.append(gap)
        elif fitting and accepted == set(gap.cells):
            marked.append(gap.model_copy(update={"known": True, "reasons": [entry.reason for entry in fitting]}))
        elif gap.blocks:
            remedy = f"{gap.remedy or 'Run again.'} To accept the gap, add {{gap: {gap.check}}} under `known`."
            marked.append(gap.model_copy(update={"remedy": remedy}))
        else:
            marked.append(gap)
    return marked


def _hides_kind(gap: Gap, kind: str) -> bool:
    if gap.check == "tests":
        return kind in _FROM_TESTS
    if gap.check == "build":
        # Once the gap is accepted, a build that succeeds and a test that passes speak for themselves.
        return gap.prevents_pass or kind not in _FROM_TESTS | _FROM_THE_BUILD
    return gap.check == kind


def covers(gap: Gap, finding: Finding, cell: str, test: str = "", part: str = "") -> bool:
    """Whether a gap could hide a finding, or one part of it, in one cell, so that its absence there shows nothing."""
    if cell not in gap.cells or not _hides_kind(gap, finding.kind):
        return False
    if part and gap.parts and part not in gap.parts:
        return False
    if not gap.is_limited:
        return True
    in_file = finding.location is not None and finding.location.file in gap.files
    return in_file or part in gap.files or test in gap.tests or finding.cause in gap.causes
