"""Judges a single cell, for its nox session."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Iterator

from orchestrator import audits
from orchestrator.digests import digest
from orchestrator.findings.compare import compare, lacks_tests
from orchestrator.findings.drafts import Judgement
from orchestrator.findings.one_cell import Alone
from orchestrator.findings.reproduce import Invocation
from orchestrator.project import Project
from orchestrator.results.model import CellResult
from orchestrator.results.report import Report
from orchestrator.sources.files import read_text

_CODE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".py")


def line_anchors(text: str) -> Iterator[str]:
    """Yields the anchor that an excerpt would have, for each line that is not blank."""
    seen: Counter[tuple[str, ...]] = Counter()
    for line in text.split("\n"):
        if words := tuple(line.split()):
            yield digest(["".join(words), seen[words]])
            seen[words] += 1


def _sites(project: Project) -> Iterator[tuple[str, ...]]:
    """Yields the file name and anchor of every line of code in the project."""
    for name in project.snapshot().files:
        if name.lower().endswith(_CODE):
            yield from ((name, anchor) for anchor in line_anchors(read_text(project.root / name)))


def judge_alone(project: Project, result: CellResult, baseline: Report | None) -> Report:
    """Returns a report of the cell's own failures, gaps and problems. The audits' findings are left to `parity`."""
    spec, today = project.spec, datetime.date.today()
    audited = Judgement(gaps=audits.judge([result], spec).gaps)
    report = compare([result], audited, spec, Invocation("run", project.options), today, baseline, whole_matrix=False)
    others = [cell.settings for cell in project.cells if cell.id != result.id]
    report.findings = Alone(result, report, others, spec, today, baseline, lambda: _sites(project)).findings()
    # The other problems of a comparison, such as a suite that ran nowhere, take all cells to tell.
    if result.narrowed is not None or not lacks_tests(result):
        report.problems = []
    return report
