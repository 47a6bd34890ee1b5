"""From cell results to the reports on disk."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator import __version__, audits
from orchestrator.config import Spec
from orchestrator.core import trend
from orchestrator.core.compare import compare
from orchestrator.core.findings import Invocation
from orchestrator.errors import UserError
from orchestrator.model import CellResult, Report
from orchestrator.pipeline.cell import now
from orchestrator.project import Project
from orchestrator.reports import FORMATS
from orchestrator.store import files, history
from orchestrator.store.out import Out


@dataclass(frozen=True)
class Past:
    """What a run is compared with: `--baseline` and `--history`."""

    baseline: Report | None = None
    history: Path | None = None

    @classmethod
    def open(cls, baseline: Path | None, folder: Path | None) -> Past:
        """Call it before the work, so that a bad file costs no build."""
        if folder and folder.exists():
            if not folder.is_dir():
                raise UserError(f"--history needs a folder, and {folder} is a file.")
            history.latest(folder)
        return cls(files.read_record(baseline, Report) if baseline else None, folder)


def judge(
    results: Sequence[CellResult], spec: Spec, invocation: Invocation, past: Past, whole_matrix: bool = False
) -> Report:
    audited = audits.judge([result for result in results if result.status != "missing"], spec)
    report = compare(results, audited, spec, invocation, datetime.date.today(), past.baseline, whole_matrix)
    commit = next((result.source.commit for result in results if result.source.commit), None)
    narrowed = next((result.narrowed for result in results if result.narrowed is not None), None)
    return report.model_copy(update={"version": __version__, "date": now(), "commit": commit, "narrowed": narrowed})


def judge_project(project: Project, results: Sequence[CellResult], command: str, past: Past) -> Report:
    invocation = Invocation(command, project.options, any(result.source.commit for result in results))
    whole = len(results) == len(project.cells) and all(result.narrowed is None for result in results)
    report = judge(results, project.spec, invocation, past, whole)
    return report.model_copy(update=project.report_fields)


def write_reports(report: Report, out: Out) -> None:
    with out.lock("reports"):
        for name, render in FORMATS.items():
            files.write_atomically(out.path / name, render(report))


def publish(report: Report, out: Out, past: Past) -> Report:
    """Sets the report against the past, and writes it."""
    if past.history:
        earlier, notes = history.load(past.history, report)
        earlier = earlier or ([past.baseline] if past.baseline else [])
        report = trend.mark(report.model_copy(update={"notes": report.notes + notes}), earlier)
        if report.narrowed is None:
            history.save(past.history, report)
    elif past.baseline:
        report = trend.mark(report, [past.baseline])
    write_reports(report, out)
    return report
