"""Runs bisections within a time budget, and writes what they find into bisect.json, the reports and the history."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from orchestrator import process
from orchestrator.bisection.commits.search import CommitSearch
from orchestrator.bisection.folder import BisectDir
from orchestrator.bisection.objects.search import FileSearch
from orchestrator.bisection.result import FILE_NAME, BisectResult, as_json
from orchestrator.bisection.target import KINDS, BisectTarget, last_report
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.history import records as history
from orchestrator.history import trend
from orchestrator.pipeline.conclude import write_reports
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import Report

_OUT_OF_TIME = "the time budget is used up."


@dataclass(frozen=True)
class Commits:
    good: str
    bad: str | None = None


def with_past(report: Report, folder: Path) -> Report:
    """A report that was made without --history does not know yet what is new."""
    return report if report.history else trend.mark(report, history.load(folder, report)[0])


def last_good(report: Report, finding_id: str) -> str | None:
    return next((each.last_good.commit for each in report.findings if each.id == finding_id and each.last_good), None)


def _answer(
    workshop: BisectDir, question: BisectTarget, commits: Commits | None, seconds: float | None
) -> BisectResult:
    answer = BisectResult(question.finding.id)
    try:
        if seconds is not None and seconds <= 0:
            raise TimeoutError
        with nullcontext() if seconds is None else process.time_limit(seconds):
            if commits:
                CommitSearch(workshop, question, answer, commits.good, commits.bad).run()
            else:
                FileSearch(workshop, question, answer).run()
    except NoVerdictError as reason:
        answer.undecided = str(reason)
    except TimeoutError:
        if answer.file:
            answer.notes.append(f"It was narrowed no further, as {_OUT_OF_TIME}")
        elif not answer.commit:
            answer.undecided = _OUT_OF_TIME
    return answer


def _record(project: Project, bisected: Report, answers: Sequence[BisectResult], folder: Path | None) -> None:
    blamed = {answer.finding: {"introduced_by": answer.commit} for answer in answers if answer.commit}
    # Another run may have replaced the report in the meantime.
    if not blamed or (report := last_report(project)).date != bisected.date:
        return
    findings = [finding.model_copy(update=blamed.get(finding.id, {})) for finding in report.findings]
    report = report.model_copy(update={"findings": findings})
    write_reports(report, project.out)
    if folder and report.history and report.narrowed is None:
        with history.locked(folder):
            history.save(folder, report)


def bisect_one(
    workshop: BisectDir, question: BisectTarget, commits: Commits | None, seconds: float | None, folder: Path | None
) -> BisectResult:
    """Without `commits`, it looks for files."""
    path = question.project.out.path / FILE_NAME
    path.unlink(missing_ok=True)
    answer = _answer(workshop, question, commits, seconds)
    files.write_atomically(path, as_json(answer))
    _record(question.project, question.report, [answer], folder)
    return answer


def bisect_new(
    workshop: BisectDir, project: Project, report: Report, seconds: float | None, folder: Path
) -> list[BisectResult]:
    """What is found is recorded at once, so that a job which is cut off keeps it."""
    started, marked = time.monotonic(), with_past(report, folder)
    answers: list[BisectResult] = []
    files.write_atomically(project.out.path / FILE_NAME, as_json(answers))
    for finding in marked.findings:
        is_due = finding.status == "new" and finding.severity == "error" and not finding.known
        if not (is_due and (good := last_good(marked, finding.id))):
            continue
        left = None if seconds is None else seconds - (time.monotonic() - started)
        try:
            if finding.kind not in KINDS:
                raise UserError(f"findings of kind `{finding.kind}` cannot be bisected.")
            answers.append(_answer(workshop, BisectTarget(project, marked, finding), Commits(good), left))
        except UserError as reason:
            answers.append(BisectResult(finding.id, undecided=str(reason)))
        files.write_atomically(project.out.path / FILE_NAME, as_json(answers))
        _record(project, report, answers[-1:], folder)
    return answers
