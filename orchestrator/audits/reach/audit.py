"""`unreached-assert`: what a reach build has shown, for the list of asserts and for the lines of a change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orchestrator.audits.asserts import audit as listed
from orchestrator.audits.asserts.index import Assert, AssertIndex
from orchestrator.audits.reach.build import Measured
from orchestrator.audits.view import CellView, Collected
from orchestrator.findings.drafts import Draft, Judgement, Part
from orchestrator.matrix.config import Spec
from orchestrator.results.asserts import Line
from orchestrator.results.model import CellResult, Excerpt, Gap, Location, Record
from orchestrator.sources.changed_lines import ChangedLines
from orchestrator.text import count, some

KIND = "unreached-assert"
DUE = {"is_due": True}
"""The facts of the measuring cell, until it has measured."""
_NAMED = 3


class ChangedAssert(Record):
    """An assert on a changed line."""

    file: str
    line: int
    expression: str
    excerpt: Excerpt | None = None


class Facts(Record):
    """What one cell knows of reach. In all but the measuring cell, that is nothing."""

    is_due: bool = False
    is_measuring: bool = False
    reached: dict[str, list[int]] = {}
    unreached: dict[str, list[int]] = {}
    since: str | None = None
    changed: list[ChangedAssert] = []
    """Those of `unreached` that have changed since then."""


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    """Notes that reach is wanted. The pipeline measures it in one cell, once all have their results."""
    return Collected({} if view.spec.audits.reach == "on" else None)


def live_asserts(index: AssertIndex) -> dict[Line, Assert]:
    """Returns the asserts of a cell that tests are meant to reach, one for each line."""
    found = dict.fromkeys(each for asserts in index.listing.found.values() for each in asserts)
    return {(each.file, each.line): each for each in reversed(found) if each.live and not each.is_marker}


def _by_file(lines: Iterable[Line]) -> dict[str, list[int]]:
    files: dict[str, list[int]] = {}
    for file, line in sorted(lines):
        files.setdefault(file, []).append(line)
    return files


def _lines(files: Mapping[str, list[int]]) -> set[Line]:
    return {(file, line) for file, lines in files.items() for line in lines}


def _places(lines: Iterable[Line]) -> str:
    return some([f"{file}:{line}" for file, line in sorted(lines)], _NAMED)


def facts_of(index: AssertIndex, measured: Measured, changes: ChangedLines | None) -> dict[str, Any]:
    """Returns the facts of the measuring cell."""
    live = live_asserts(index)
    unreached = measured.unreached.intersection(live)
    changed = []
    for each in (live[line] for line in sorted(unreached)):
        if changes and changes.touch(each.file, each.line, each.last_line):
            path = index.sources.path(each.file)
            excerpt = index.view.workspace.locator.place(path, each.line).excerpt
            changed.append(ChangedAssert(file=each.file, line=each.line, expression=each.expression, excerpt=excerpt))
    facts = Facts(
        is_measuring=True,
        reached=_by_file(measured.reached.intersection(live)),
        unreached=_by_file(unreached),
        since=changes.since if changes else None,
        changed=changed,
    )
    return facts.model_dump(mode="json", exclude_defaults=True)


def gaps_of(index: AssertIndex, measured: Measured) -> list[Gap]:
    """Returns the gaps of the measuring cell."""
    if measured.error:
        return [Gap.of(KIND, measured.error)]
    lacking = live_asserts(index).keys() - measured.reached - measured.unreached
    gaps = []
    if confused := lacking & measured.confused:
        reason = f"{count(len(confused), 'assert')} cannot be told apart, as `__FILE__` and `__LINE__` are the same"
        gaps.append(_limit(reason, confused, "Give the compiler each file's path from one folder."))
    if bare := lacking - confused:
        remedy = "Device code, nested builds that drop the cell's flags and mixed compilers cannot be measured."
        gaps.append(_limit(f"no probe could be put into {count(len(bare), 'assert')}", bare, remedy))
    return gaps


def _limit(reason: str, lines: set[Line], remedy: str) -> Gap:
    files = sorted({file for file, _ in lines})
    return Gap(check=KIND, reason=f"{reason}: {_places(lines)}", remedy=remedy, files=files, blocks=False)


def _facts_in(results: Sequence[CellResult]) -> list[Facts]:
    return [Facts.model_validate(result.audits[KIND]) for result in results if KIND in result.audits]


def since_of(results: Sequence[CellResult]) -> str | None:
    """Returns the `--since` with which reach was measured."""
    return next((found.since for found in _facts_in(results) if found.since), None)


def reached_in(results: Sequence[CellResult]) -> dict[Line, bool]:
    """Tells for each assert that was measured whether a test of any measuring cell evaluated it."""
    facts = _facts_in(results)
    unreached = {line: False for found in facts for line in _lines(found.unreached)}
    return unreached | {line: True for found in facts for line in _lines(found.reached)}


def _live_lines(result: CellResult) -> set[Line]:
    files = listed.Facts.model_validate(result.audits[listed.NAME]).files if listed.NAME in result.audits else {}
    return {(file, line) for file, entry in files.items() for line in set(entry.live).difference(entry.markers)}


def _unmeasured(measuring: Sequence[str], results: Sequence[CellResult]) -> list[Gap]:
    """Returns the gap for asserts that no measuring cell has."""
    live = {result.id: _live_lines(result) for result in results}
    lacking = set().union(*live.values()).difference(*(live[cell] for cell in measuring))
    cells = [cell for cell, lines in live.items() if lines & lacking]
    if not cells:
        return []
    if measuring:
        reason = f"reach was measured in {some(measuring, _NAMED)}, which lacks {_places(lacking)}"
    else:
        reason = "the cell that measures reach is not among these, or stopped before its tests"
    remedy = f"To measure it in another cell, run that alone: --cell {cells[0]}."
    files = sorted({file for file, _ in lacking}) if measuring else []
    return [Gap(check=KIND, cells=cells, reason=reason, remedy=remedy, files=files, blocks=False)]


def _draft(changed: ChangedAssert, cell: str) -> Draft:
    return Draft(
        kind=KIND,
        key=(changed.file, changed.expression),
        title=f"No test evaluates this changed assert: {changed.expression}",
        affected={cell: []},
        passing=[],
        parts=[Part(cell, changed.expression)],
        location=Location(file=changed.file, line=changed.line),
        excerpt=changed.excerpt,
        remedy="Add a test that gets here. Until one does, no cell can show that the assert holds.",
    )


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = {cell: Facts.model_validate(data) for cell, data in facts.items()}
    measuring = {cell: found for cell, found in cells.items() if found.is_measuring}
    reached = reached_in(results)
    drafts: dict[Line, Draft] = {}
    for cell, found in measuring.items():
        for changed in found.changed:
            if not reached.get((changed.file, changed.line)):
                drafts.setdefault((changed.file, changed.line), _draft(changed, cell))
    if due := [cell for cell, found in cells.items() if found.is_due]:
        unfinished = Gap(check=KIND, cells=due, reason="the run ended before reach was measured", remedy="Run again.")
        return Judgement(list(drafts.values()), gaps=[unfinished])
    is_narrowed = any(result.narrowed is not None for result in results)
    gaps = [] if is_narrowed else _unmeasured(list(measuring), results)
    return Judgement(list(drafts.values()), gaps=gaps)
