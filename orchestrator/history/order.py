"""Where a run belongs among the records, and which record it replaces if it is a rerun."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.git import git
from orchestrator.history.record_format import Outline
from orchestrator.results.report import Report


@dataclass(frozen=True)
class Entry:
    """One file of the history."""

    path: Path
    record: Outline


@dataclass(frozen=True)
class Place:
    """Where a run belongs among the records."""

    before: Sequence[Entry]
    after: Sequence[Entry] = ()
    replaces: Entry | None = None


def is_amended_by(record: Outline, report: Report) -> bool:
    stored = record.outline
    return (stored.date, stored.commit, stored.inputs) == (report.date, report.commit, report.inputs)


def place_of(entries: Sequence[Entry], report: Report, checkout: Path | None = None) -> Place:
    for index, entry in enumerate(entries):
        if is_amended_by(entry.record, report):
            return Place(entries[:index], entries[index + 1 :], entry)
    end = _first_newer(entries, report, checkout)
    # Outside GitHub, a run that has been followed by another is history, and repeating it is a new run.
    start = 0 if github_run_id() else max(end - 1, 0)
    run, contents = run_key(report), {content_digest(report)}
    if _is_github_rerun():
        contents.add("")  # a record from before they had one
    for index in range(start, end):
        if entries[index].record.run == run and entries[index].record.content in contents:
            return Place(entries[:index], entries[index + 1 :], entries[index])
    return Place(entries[:end], entries[end:])


def _first_newer(entries: Sequence[Entry], report: Report, checkout: Path | None) -> int:
    """Returns the index of the first record that belongs after this run, or else the number of records."""
    records = [entry.record for entry in entries]
    if (run := github_run_id()) and _is_github_rerun():
        for index, record in enumerate(records):
            if record.github_run and record.github_run > run:
                return index
    return _first_newer_commit([record.outline.commit for record in records], report.commit, checkout)


def _first_newer_commit(commits: Sequence[str | None], own: str | None, checkout: Path | None) -> int:
    newest = commits[-1] if commits else None
    if not own or newest is None or newest == own:
        return len(commits)
    if own in commits:
        return len(commits) - commits[::-1].index(own)
    # Where git does not know both commits, as in a shallow clone, time gives the order.
    descendants = _descendants(checkout, own, newest)
    return next((index for index, commit in enumerate(commits) if commit in descendants), len(commits))


def _descendants(checkout: Path | None, commit: str, newest: str) -> set[str]:
    """Returns the commits that lead from `commit` to `newest`, as far as git knows them."""
    if not (checkout and checkout.is_dir() and shutil.which("git")):
        return set()
    between = git(checkout, "rev-list", "--ancestry-path", "--end-of-options", f"{commit}..{newest}")
    return set(between.out.split()) if between.ok else set()


def run_key(report: Report) -> str:
    # A run that sees less must not replace one that saw more.
    scope = (report.command if report.command in ("check", "diff") else "", report.narrowed, report.commit)
    if run_id := os.environ.get("GITHUB_RUN_ID"):
        identity = [run_id]
    elif report.commit:
        identity = [report.date[:10], *sorted(cell.id for cell in report.cells)]
    else:
        identity = [report.date]
    return hashlib.sha256(repr((scope, identity)).encode()).hexdigest()[:12]


def github_run_id() -> int | None:
    """Returns the id of the GitHub run, if any. Later runs have higher ids, and a rerun keeps its id."""
    run_id = os.environ.get("GITHUB_RUN_ID", "")
    return int(run_id) if run_id.isdecimal() else None


def _is_github_rerun() -> bool:
    return bool(github_run_id()) and os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1"


def content_digest(report: Report) -> str:
    asked = [report.inputs, sorted(cell.id for cell in report.cells)]
    if github_run_id():
        return digest(asked)
    # Nobody asked for the earlier run to be redone, so it goes only if this one says the same.
    found = sorted((finding.id, sorted(finding.pairs())) for finding in report.findings)
    return digest([asked, report.verdict, found, sorted(map(str, report.gaps))])
