"""What the history keeps of one run.

A record has an outline, which is all that old runs are read for, and the detail that the next runs build on.
"""

from __future__ import annotations

from collections import defaultdict

from orchestrator.history import trend
from orchestrator.results.model import FORMAT, Gap, Outcome, Record
from orchestrator.results.report import CellSummary, Finding, Flags, Report

# Passed tests are not stored. This entry stands for them, and tells a healthy cell from one where no test ran.
_OTHER_TESTS = ""


class _Tests(Record):
    outcome: Outcome
    cells: list[str]
    names: list[str]


class Outline(Record):
    """The part of a record that says which run it is, and which cells had findings."""

    format: int
    run: str
    """The same for a run and its reruns."""
    content: str = ""
    """A digest of what else must be the same before a rerun may replace this record."""
    github_run: int | None = None
    outline: Report
    """No tests, and one finding for each set of failing cells."""


class Detail(Outline):
    """A whole record."""

    findings: list[Finding]
    unverified: list[Finding]
    not_passed: list[_Tests]
    cells_with_passes: list[str]


def condense(report: Report, run: str, content: str, github_run: int | None) -> Detail:
    """Returns the record of a report. The other arguments are the fields that identify the run."""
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
        gaps=[_without_remedy(gap) for gap in report.gaps],
        history=[trend.tally(report)],
    )
    return Detail(
        format=FORMAT,
        run=run,
        content=content,
        github_run=github_run,
        outline=outline,
        findings=[_slim(finding) for finding in report.findings],
        unverified=[_slim(finding) for finding in report.unverified],
        not_passed=_not_passed(report),
        cells_with_passes=[cell.id for cell in report.cells if "passed" in cell.tests.values()],
    )


def _without_remedy(gap: Gap) -> Gap:
    slim = gap.model_copy()
    slim.remedy = ""
    return slim


def _slim(finding: Finding) -> Finding:
    """Returns the finding without the bulky fields that no later run reads."""
    slim = finding.model_copy()
    slim.excerpt = None
    slim.output = ""
    slim.outputs, slim.outputs_left_out, slim.logs = [], 0, []
    slim.details = []
    slim.tables = []
    slim.flags = Flags()
    slim.also_fits = []
    slim.remedy = ""
    slim.fix = None
    slim.next_steps = []
    return slim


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


def expand(record: Detail) -> Report:
    groups = [*record.not_passed, _Tests(outcome="passed", cells=record.cells_with_passes, names=[_OTHER_TESTS])]
    # Cells with the same outcomes share one map: a large suite skips thousands of tests in each of them.
    shared: dict[tuple[int, ...], dict[str, Outcome]] = {}
    report = record.outline.model_copy()
    report.findings = record.findings
    report.unverified = record.unverified
    report.cells = [cell.model_copy() for cell in record.outline.cells]
    for cell in report.cells:
        own = tuple(index for index, group in enumerate(groups) if cell.id in group.cells)
        if own not in shared:
            shared[own] = {name: groups[index].outcome for index in own for name in groups[index].names}
        cell.tests = shared[own]
    return report
