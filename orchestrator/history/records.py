"""The record of earlier runs: one file a run, named by its time.

Each file has an outline, which is all that old runs are read for, and the detail that the next runs build on.
"""

from __future__ import annotations

import fcntl
import gc
import hashlib
import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.errors import UserError
from orchestrator.git import git
from orchestrator.history import trend
from orchestrator.results.files import DamagedRecordError, read_record, write_atomically
from orchestrator.results.model import FORMAT, CellSummary, Finding, Outcome, Record, Report

RUNS_IN_DETAIL = 30
# Passed tests are not stored. This entry stands for them, and tells a healthy cell from one where no test ran.
_OTHER_TESTS = ""
_STAMP_LENGTH = len("20260101T000000.000000")
_BULKY = {"excerpt", "output", "details", "tables", "flags", "also_fits", "remedy", "next_steps"}


class _Tests(Record):
    outcome: Outcome
    cells: list[str]
    names: list[str]


class _Outline(Record):
    format: int
    run: str
    """The same for a run and its reruns."""
    content: str = ""
    """A digest of what else must be the same before a rerun may replace this record."""
    github_run: int | None = None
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


@dataclass(frozen=True)
class _Entry:
    path: Path
    record: _Outline


@dataclass(frozen=True)
class _Place:
    """Where a run belongs among the records."""

    before: Sequence[_Entry]
    after: Sequence[_Entry] = ()
    replaces: _Entry | None = None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes runs take turns, so that each builds on the one before. It leaves no file in the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise UserError(f"cannot write the history in {folder}: {error.strerror}") from error
    try:
        # Some network file systems cannot lock a folder. Each run still gets a file of its own there.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


@_collector_paused()
def add(folder: Path, report: Report, baseline: Report | None = None, checkout: Path | None = None) -> Report:
    """Marks a report against the runs before it, and records it unless it is narrowed."""
    entries, notes = _entries(folder)
    place = _place(entries, report, checkout)
    earlier = _reports(place.before, notes)
    if baseline and not earlier:
        earlier = [baseline]
    report = trend.mark(report.model_copy(update={"notes": report.notes + notes}), earlier)
    if place.after:
        note = "The history has newer runs. This one is compared with those before them, and marks nothing as fixed."
        report = report.model_copy(update={"fixed": [], "notes": [*report.notes, note]})
    if report.narrowed is None:
        _write(folder, report, place)
    return report


@_collector_paused()
def load(folder: Path, report: Report) -> tuple[list[Report], list[str]]:
    """The runs before `report`, oldest first, and a note on each damaged record. Old runs come as outlines."""
    entries, notes = _entries(folder)
    return _reports(_place(entries, report).before, notes), notes


def latest(folder: Path) -> Report | None:
    """The newest run that can be read, without excerpts, output and passed tests. It can be saved again."""
    for path in _newest_first(folder):
        try:
            return _expand(read_record(path, _Detail))
        except DamagedRecordError:
            continue
    return None


@_collector_paused()
def save(folder: Path, report: Report) -> None:
    """Adds a marked report, or amends its record."""
    _write(folder, report, _place(_entries(folder)[0], report))


def _entries(folder: Path) -> tuple[list[_Entry], list[str]]:
    """The records, oldest first, and a note on each damaged one."""
    entries, notes = [], []
    for path in reversed(_newest_first(folder)):
        try:
            entries.append(_Entry(path, read_record(path, _Outline)))
        except DamagedRecordError as error:
            notes.append(f"Skipped a damaged history record: {error}")
    return entries, notes


def _reports(entries: Sequence[_Entry], notes: list[str]) -> list[Report]:
    """Adds a note for each record whose detail is damaged."""
    reports: list[Report] = []
    for entry in reversed(entries):
        try:
            in_detail = len(reports) < RUNS_IN_DETAIL
            reports.append(_expand(read_record(entry.path, _Detail)) if in_detail else entry.record.outline)
        except DamagedRecordError as error:
            notes.append(f"Skipped a damaged history record: {error}")
    return reports[::-1]


def _is_amended_by(record: _Outline, report: Report) -> bool:
    stored = record.outline
    return (stored.date, stored.commit, stored.inputs) == (report.date, report.commit, report.inputs)


def _place(entries: Sequence[_Entry], report: Report, checkout: Path | None = None) -> _Place:
    for index, entry in enumerate(entries):
        if _is_amended_by(entry.record, report):
            return _Place(entries[:index], entries[index + 1 :], entry)
    end = _first_newer(entries, report, checkout)
    # Outside GitHub, a run that has been followed by another is history, and repeating it is a new run.
    start = 0 if _github_run() else max(end - 1, 0)
    run, contents = _run_key(report), {_content(report)}
    if _is_github_rerun():
        contents.add("")  # a record from before they had one
    for index in range(start, end):
        if entries[index].record.run == run and entries[index].record.content in contents:
            return _Place(entries[:index], entries[index + 1 :], entries[index])
    return _Place(entries[:end], entries[end:])


def _first_newer(entries: Sequence[_Entry], report: Report, checkout: Path | None) -> int:
    """The index of the first record that belongs after this run, or else the number of records."""
    records = [entry.record for entry in entries]
    if (run := _github_run()) and _is_github_rerun():
        for index, record in enumerate(records):
            if record.github_run and record.github_run > run:
                return index
    commits = [record.outline.commit for record in records]
    if not report.commit or not commits or commits[-1] in (None, report.commit):
        return len(records)
    if report.commit in commits:
        return len(commits) - commits[::-1].index(report.commit)
    # Where git does not know both commits, as in a shallow clone, time gives the order.
    if checkout and checkout.is_dir() and shutil.which("git"):
        between = git(checkout, "rev-list", "--ancestry-path", "--end-of-options", f"{report.commit}..{commits[-1]}")
        descendants = set(between.out.split()) if between.ok else set()
        return next((index for index, commit in enumerate(commits) if commit in descendants), len(records))
    return len(records)


def _write(folder: Path, report: Report, place: _Place) -> None:
    record, old = _condense(report), place.replaces
    if old and _is_amended_by(old.record, report):
        # An amended record stays the run that it was, whoever saves it.
        record = record.model_copy(update=old.record.model_dump(include={"run", "content", "github_run"}))
    if old:
        target = old.path
    else:
        name = f"{_stamp(report)}-{record.run}"
        if place.after:
            # A hyphen sorts before the Z that ends the next record's time.
            name = f"{place.after[0].path.name[:_STAMP_LENGTH]}-{name}"
        target, copies = folder / f"{name}.json", 1
        while target.exists():
            copies += 1
            target = folder / f"{name}-{copies}.json"
    text = json.dumps(record.model_dump(exclude_defaults=True), separators=(",", ":"))
    try:
        write_atomically(target, f"{text}\n")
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


def _github_run() -> int | None:
    """GitHub gives later runs higher ids, and a rerun keeps its id."""
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    return int(run_id) if run_id.isdecimal() else None


def _is_github_rerun() -> bool:
    return bool(_github_run()) and os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1"


def _content(report: Report) -> str:
    asked = [report.inputs, sorted(cell.id for cell in report.cells)]
    if _github_run():
        return digest(asked)
    # Nobody asked for the earlier run to be redone, so it goes only if this one says the same.
    found = sorted((finding.id, sorted(finding.pairs())) for finding in report.findings)
    return digest([asked, report.verdict, found, sorted(map(str, report.gaps))])


def _condense(report: Report) -> _Detail:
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
        inputs=report.inputs,
        cells=[
            CellSummary(
                id=cell.id, settings=cell.settings, status=cell.status, seconds=round(cell.seconds, 2), scope=cell.scope
            )
            for cell in report.cells
        ],
        findings=list(patterns.values()),
        gaps=[gap.model_copy(update={"remedy": ""}) for gap in report.gaps],
        history=[trend.tally(report)],
    )
    return _Detail(
        format=FORMAT,
        run=_run_key(report),
        content=_content(report),
        github_run=_github_run(),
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
