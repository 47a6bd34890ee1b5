"""The record of earlier runs: one file a run, named by its time.

Each file has an outline, which is all that old runs are read for, and the detail that the next runs build on.
"""

from __future__ import annotations

import gc
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.core import trend
from orchestrator.errors import UserError
from orchestrator.model import FORMAT, CellSummary, Finding, Outcome, Record, Report
from orchestrator.store.files import DamagedRecordError, read_record, write_atomically

RUNS_IN_DETAIL = 30
# Passed tests are not stored. This entry stands for them, and tells a healthy cell from one where no test ran.
_OTHER_TESTS = ""
_BULKY = {"excerpt", "output", "details", "tables", "flags", "also_fits", "remedy", "next_steps"}


class _Tests(Record):
    outcome: Outcome
    cells: list[str]
    names: list[str]


class _Outline(Record):
    format: int
    run: str
    """The same for a run and its reruns."""
    outline: Report
    """No tests, and one finding for each set of failing cells."""


class _Detail(_Outline):
    findings: list[Finding]
    unverified: list[Finding]
    not_passed: list[_Tests]
    cells_with_passes: list[str]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, yet looking for some took half of the time on a large history."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def load(folder: Path, report: Report) -> tuple[list[Report], list[str]]:
    """The runs before `report`, oldest first, and a note on each damaged record. Old runs come as outlines."""
    run = _run_key(report)
    reports: list[Report] = []
    notes: list[str] = []
    for path in _newest_first(folder):
        try:
            record = read_record(path, _Detail if len(reports) < RUNS_IN_DETAIL else _Outline)
        except DamagedRecordError as error:
            notes.append(f"Skipped a damaged history record: {error}")
            continue
        if record.run != run:
            reports.append(_expand(record) if isinstance(record, _Detail) else record.outline)
    return reports[::-1], notes[::-1]


def latest(folder: Path) -> Report | None:
    """The newest run that can be read, without excerpts, output and passed tests. It can be saved again."""
    for path in _newest_first(folder):
        try:
            return _expand(read_record(path, _Detail))
        except DamagedRecordError:
            continue
    return None


def save(folder: Path, report: Report) -> None:
    """Adds a marked report, in place of any record of the same run."""
    run = _run_key(report)
    stamp = _stamp(report)
    replaced = []
    for path in _newest_first(folder):
        if path.name.startswith(f"{stamp}-") or f"-{run}" in path.name:
            try:
                record = read_record(path, _Detail)
            except DamagedRecordError:
                continue
            if record.outline.date == report.date and record.outline.commit == report.commit:
                # An amended record stays the run that it was, whoever saves it.
                run = record.run
                replaced.append(path)
            elif record.run == run:
                replaced.append(path)

    target, copies = folder / f"{stamp}-{run}.json", 1
    while target.exists() and target not in replaced:
        copies += 1
        target = folder / f"{stamp}-{run}-{copies}.json"
    text = json.dumps(_condense(report, run).model_dump(exclude_defaults=True), separators=(",", ":"))
    try:
        write_atomically(target, f"{text}\n")
        for path in set(replaced) - {target}:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write the history in {folder}: {error.strerror}") from error


def _newest_first(folder: Path) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"the history must be a folder, but {folder} is a file")
    return sorted(folder.glob("[!.]*.json"), key=lambda path: path.name, reverse=True)


def _stamp(report: Report) -> str:
    """The time as digits of a fixed width, so that names sort by it, also where the microseconds are left out."""
    digits = re.sub(r"\D", "", report.date.partition("+")[0]).ljust(20, "0")
    return f"{digits[:8]}T{digits[8:14]}.{digits[14:20]}Z"


def _run_key(report: Report) -> str:
    # A run that sees less must not replace one that saw more.
    scope = (report.command if report.command in ("check", "diff") else "", report.narrowed, report.commit)
    if run_id := os.environ.get("GITHUB_RUN_ID"):
        identity = [run_id]
    elif report.commit:
        identity = [report.date[:10], *sorted(cell.id for cell in report.cells)]
    else:
        identity = [report.date]
    return hashlib.sha256(repr((scope, identity)).encode()).hexdigest()[:12]


def _condense(report: Report, run: str) -> _Detail:
    patterns = {
        tuple(each.failing): Finding(id=each.id, kind=each.kind, severity=each.severity, title="", failing=each.failing)
        for each in report.findings
        if each.severity != "note"
    }
    outline = Report(
        verdict=report.verdict,
        version=report.version,
        command=report.command,
        project=report.project,
        date=report.date,
        commit=report.commit,
        narrowed=report.narrowed,
        cells=[
            CellSummary(id=cell.id, settings=cell.settings, status=cell.status, seconds=round(cell.seconds, 2))
            for cell in report.cells
        ],
        findings=list(patterns.values()),
        history=[trend.tally(report)],
    )
    return _Detail(
        format=FORMAT,
        run=run,
        outline=outline,
        findings=[_slim(finding) for finding in report.findings],
        unverified=[_slim(finding) for finding in report.unverified],
        not_passed=_not_passed(report),
        cells_with_passes=[cell.id for cell in report.cells if "passed" in cell.tests.values()],
    )


def _slim(finding: Finding) -> Finding:
    return finding.model_copy(update={name: Finding.model_fields[name].default for name in _BULKY})


def _not_passed(report: Report) -> list[_Tests]:
    """Names each test once for all the cells that share its outcome."""
    cells: dict[tuple[str, Outcome], list[str]] = defaultdict(list)
    for cell in report.cells:
        for entry in cell.tests.items():
            if entry[1] != "passed":
                cells[entry].append(cell.id)
    names: dict[tuple[Outcome, tuple[str, ...]], list[str]] = defaultdict(list)
    for (name, outcome), ids in cells.items():
        names[outcome, tuple(ids)].append(name)
    return [_Tests(outcome=outcome, cells=list(ids), names=group) for (outcome, ids), group in names.items()]


def _expand(record: _Detail) -> Report:
    groups = [*record.not_passed, _Tests(outcome="passed", cells=record.cells_with_passes, names=[_OTHER_TESTS])]
    # Cells with the same outcomes share one map: a large suite skips thousands of tests in each of them.
    shared: dict[tuple[int, ...], dict[str, Outcome]] = {}
    cells = []
    for cell in record.outline.cells:
        own = tuple(index for index, group in enumerate(groups) if cell.id in group.cells)
        if own not in shared:
            shared[own] = {name: groups[index].outcome for index in own for name in groups[index].names}
        cells.append(cell.model_copy(update={"tests": shared[own]}))
    return record.outline.model_copy(
        update={"cells": cells, "findings": record.findings, "unverified": record.unverified}
    )
