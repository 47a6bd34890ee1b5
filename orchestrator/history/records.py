"""The history folder: one file per run, named by its time."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.history import trend
from orchestrator.history.order import Entry, Place, content_digest, github_run_id, is_amended_by, place_of, run_key
from orchestrator.history.record_format import Detail, Outline, condense, expand
from orchestrator.owned import write_atomically
from orchestrator.results.files import RECORD_SIGNATURE, DamagedRecordError, read_record
from orchestrator.results.report import Report

RUNS_IN_DETAIL = 30
_TIMESTAMP_LENGTH = len("20260101T000000.000000")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks the history folder, so that each run builds on the one before. It leaves no file there."""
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


def add(folder: Path, report: Report, baseline: Report | None = None, checkout: Path | None = None) -> Report:
    """Marks a report against the runs before it, and records it unless it is narrowed."""
    entries, notes = _entries(folder)
    place = place_of(entries, report, checkout)
    earlier = _reports(place.before, notes)
    if baseline and not earlier:
        earlier = [baseline]
    report = trend.mark(report, earlier)
    report.notes = [*report.notes, *notes]
    if place.after:
        note = "The history has newer runs. This one is compared with those before them, and marks nothing as fixed."
        report.fixed = []
        report.notes = [*report.notes, note]
    if report.narrowed is None:
        _write(folder, report, place)
    return report


def load(folder: Path, report: Report) -> tuple[list[Report], list[str]]:
    """Returns the runs before `report`, oldest first, and a note on each damaged record. Old runs come as outlines."""
    entries, notes = _entries(folder)
    return _reports(place_of(entries, report).before, notes), notes


def latest(folder: Path) -> Report | None:
    """Returns the newest readable run, without excerpts, output and passed tests. It can be saved again."""
    for path in _newest_first(folder):
        try:
            return expand(read_record(path, Detail))
        except DamagedRecordError:
            continue
    return None


def save(folder: Path, report: Report) -> None:
    """Adds a marked report, or amends its record."""
    _write(folder, report, place_of(_entries(folder)[0], report))


def _entries(folder: Path) -> tuple[list[Entry], list[str]]:
    """Returns the records, oldest first, and a note on each damaged one."""
    entries, notes = [], []
    for path in reversed(_newest_first(folder)):
        try:
            entries.append(Entry(path, read_record(path, Outline)))
        except DamagedRecordError as error:
            notes.append(f"Skipped a damaged history record: {error}")
    return entries, notes


def _reports(entries: Sequence[Entry], notes: list[str]) -> list[Report]:
    """Reads the entries' reports, the newest in full, and adds a note for each whose detail is damaged."""
    reports: list[Report] = []
    for entry in reversed(entries):
        try:
            in_detail = len(reports) < RUNS_IN_DETAIL
            reports.append(expand(read_record(entry.path, Detail)) if in_detail else entry.record.outline)
        except DamagedRecordError as error:
            notes.append(f"Skipped a damaged history record: {error}")
    return reports[::-1]


def _write(folder: Path, report: Report, place: Place) -> None:
    """Writes a report's record at its place in the history."""
    old = place.replaces
    if old and is_amended_by(old.record, report):
        # An amended record stays the run that it was, whoever saves it.
        record = condense(report, old.record.run, old.record.content, old.record.github_run)
    else:
        record = condense(report, run_key(report), content_digest(report), github_run_id())
    if old:
        target = old.path
    else:
        name = f"{_timestamp(report)}-{record.run}"
        if place.after:
            # A hyphen sorts before the Z that ends the next record's time.
            name = f"{place.after[0].path.name[:_TIMESTAMP_LENGTH]}-{name}"
        target, copies = folder / f"{name}.json", 1
        while target.exists():
            copies += 1
            target = folder / f"{name}-{copies}.json"
    text = json.dumps(record.model_dump(exclude_defaults=True), separators=(",", ":"))
    try:
        write_atomically(target, f"{text}\n", RECORD_SIGNATURE)
    except OSError as error:
        raise UserError(f"cannot write the history in {folder}: {error.strerror}") from error


def _newest_first(folder: Path) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"the history must be a folder, but {folder} is a file")
    return sorted(folder.glob("[!.]*.json"), key=lambda path: path.name, reverse=True)


def _timestamp(report: Report) -> str:
    """Returns the time as digits of a fixed width, so that names sort by it, even without microseconds."""
    digits = re.sub(r"\D", "", report.date.partition("+")[0]).ljust(20, "0")
    return f"{digits[:8]}T{digits[8:14]}.{digits[14:20]}Z"
