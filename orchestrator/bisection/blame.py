"""Runs bisections within a time budget, and writes what they find into bisect.json, the reports and the history."""

from __future__ import annotations

import json
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from orchestrator import process
from orchestrator.bisection.commits.search import CommitSearch
from orchestrator.bisection.folder import BisectDir
from orchestrator.bisection.objects.search import FileSearch
from orchestrator.bisection.result import FILE_NAME, BisectResult, as_data
from orchestrator.bisection.target import BisectTarget, last_report
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.history import records, trend
from orchestrator.kinds import kind_named
from orchestrator.pipeline.conclude import write_reports
from orchestrator.project import Project
from orchestrator.results.report import Report

_OUT_OF_TIME = "the time budget is used up."


@dataclass(frozen=True)
class Commits:
    """The two ends of a search, as git references. By default the bad one is the report's commit."""

    good: str
    bad: str | None = None


def with_past(report: Report, folder: Path) -> Report:
    """Returns the report compared with the history, unless it was already made with --history."""
    return report if report.history else trend.mark(report, records.load(folder, report)[0])


def last_good(report: Report, finding_id: str) -> str | None:
    return next((each.last_good.commit for each in report.findings if each.id == finding_id and each.last_good), None)


def _bisect(workdir: BisectDir, target: BisectTarget, commits: Commits | None, seconds: float | None) -> BisectResult:
    result = BisectResult(target.finding.id)
    try:
        if seconds is not None and seconds <= 0:
            raise TimeoutError
        with nullcontext() if seconds is None else process.time_limit(seconds):
            if commits:
                CommitSearch(workdir, target, result, commits.good, commits.bad).run()
            else:
                FileSearch(workdir, target, result).run()
    except NoVerdictError as reason:
        result.undecided = str(reason)
    except TimeoutError:
        if result.file:
            result.notes.append(f"It was narrowed no further, as {_OUT_OF_TIME}")
        elif not result.commit:
            result.undecided = _OUT_OF_TIME
    return result


def _write(project: Project, results: BisectResult | list[BisectResult]) -> None:
    masked = project.secrets.in_data(as_data(results))
    project.out.write(FILE_NAME, json.dumps(masked, indent=2) + "\n")


def _record(project: Project, bisected: Report, result: BisectResult, folder: Path | None) -> None:
    """Names the commit that was found in the reports and the history."""
    # Another run may have replaced the report in the meantime.
    if not result.commit or (report := last_report(project)).date != bisected.date:
        return
    for finding in report.findings:
        if finding.id == result.finding:
            finding.introduced_by = result.commit
    write_reports(report, project.out)
    if folder and report.history and report.narrowed is None:
        with records.locked(folder):
            records.save(folder, report)


def bisect_one(
    workdir: BisectDir, target: BisectTarget, commits: Commits | None, seconds: float | None, folder: Path | None
) -> BisectResult:
    """Bisects one finding: among the `commits` or, without them, among the files."""
    target.project.out.remove(FILE_NAME)
    result = _bisect(workdir, target, commits, seconds)
    _write(target.project, result)
    _record(target.project, target.report, result, folder)
    return result


def bisect_new(
    workdir: BisectDir, project: Project, report: Report, seconds: float | None, folder: Path
) -> list[BisectResult]:
    """Bisects each new error of a report. It records each culprit at once, so that a job which is cut off keeps it."""
    started, marked = time.monotonic(), with_past(report, folder)
    results: list[BisectResult] = []
    _write(project, results)
    for finding in marked.findings:
        is_due = finding.status == "new" and finding.severity == "error" and not finding.known
        is_due = is_due and not finding.introduced_by and any(cell.id in finding.failing for cell in project.cells)
        if not (is_due and (good := last_good(marked, finding.id))):
            continue
        left = None if seconds is None else seconds - (time.monotonic() - started)
        try:
            if not kind_named(finding.kind).can_bisect:
                raise UserError(f"findings of kind `{finding.kind}` cannot be bisected.")
            results.append(_bisect(workdir, BisectTarget(project, marked, finding), Commits(good), left))
        except UserError as reason:
            results.append(BisectResult(finding.id, undecided=str(reason)))
        _write(project, results)
        _record(project, report, results[-1], folder)
    return results
