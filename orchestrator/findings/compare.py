"""Compares cell results and reaches a verdict."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence

from orchestrator.findings.completion import Invocation, complete, worst_first
from orchestrator.findings.drafts import Judgement
from orchestrator.findings.from_builds import build_drafts
from orchestrator.findings.from_tests import absent_drafts, failure_drafts
from orchestrator.findings.gaps import accept_gaps, accepted_cells, gather
from orchestrator.findings.known import accept
from orchestrator.findings.unlisted_tests import fill_in
from orchestrator.matrix.config import Known, Spec
from orchestrator.results.model import CellResult, CellSummary, Finding, Gap, Report, Verdict


def _cells(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if names[6:] else "")


def lacks_tests(result: CellResult) -> bool:
    """Tests were due and none ran, and no build finding explains it."""
    return result.status in ("passed", "failed") and bool(result.suites) and not any(result.suites.values())


def _problems(results: Sequence[CellResult]) -> Iterator[str]:
    reasons: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for problem in result.problems or ["it has no result"] * (result.status == "missing"):
            reasons[problem].append(result.id)
    yield from (f"{_cells(cells)}: {problem}" for problem, cells in reasons.items())
    present = [result for result in results if result.status != "missing"]
    if present and all(result.status == "configure-failed" for result in present):
        yield "No cell could be configured"
    # In the other cells a build finding explains what did not run.
    healthy = [result for result in present if result.status in ("passed", "failed") and result.suites]
    idle = [result.id for result in present if lacks_tests(result)]
    if healthy and healthy[0].narrowed is not None:
        if len(idle) == len(present):
            yield f"No test ran that matches '{healthy[0].narrowed}'"
    elif idle:
        advice = "Turn the project's tests on under `cmake`, or write `tests: []` to build only"
        yield f"{_cells(idle)}: tests were due, and none ran. {advice}"
    else:
        for suite in dict.fromkeys(suite for result in healthy for suite in result.suites):
            if not any(result.suites.get(suite) for result in present):
                yield f"The suite `{suite}` ran no test in any cell"


def _notes(results: Sequence[CellResult]) -> Iterator[str]:
    cells: dict[str, list[str]] = defaultdict(list)
    for result in results:
        gaps = set(map(str, result.gaps))
        for note in dict.fromkeys(result.notes):
            if note not in gaps:
                cells[note].append(result.id)
    configured = sum(result.status != "configure-failed" for result in results)
    return (note if len(names) >= configured else f"{_cells(names)}: {note}" for note, names in cells.items())


def _entry(entry: Known) -> str:
    return f"The `known` entry '{entry.reason}'"


def fails(findings: Sequence[Finding]) -> bool:
    return any(finding.severity == "error" and not finding.known for finding in findings)


def _verdict(problems: Sequence[str], findings: Sequence[Finding], gaps: Sequence[Gap]) -> Verdict:
    if problems:
        return "incomplete"
    if fails(findings):
        return "fail"
    return "incomplete" if any(gap.prevents_pass for gap in gaps) else "pass"


def compare(
    results: Sequence[CellResult],
    audited: Judgement,
    spec: Spec,
    invocation: Invocation,
    today: datetime.date,
    baseline: Report | None = None,
    whole_matrix: bool = True,
) -> Report:
    """Only the `whole_matrix` can show that a `known` entry is no longer needed."""
    results = fill_in(results)
    present = [result for result in results if result.status != "missing"]
    drafts = [*build_drafts(present), *failure_drafts(present), *absent_drafts(present), *audited.drafts]
    settings = {result.id: result.settings for result in results}
    findings = complete(drafts, present, spec.severity, invocation)
    findings, expired, idle = accept(findings, spec.known, baseline, settings, today)
    problems = list(_problems(results))
    gaps = accept_gaps(gather(results, audited.gaps, spec), spec.known, results, today)
    idle = [entry for entry in idle if not any(accepted_cells(entry, gap, settings) for gap in gaps)]
    notes = list(_notes(present))
    notes += [f"{_entry(entry)} expired on {entry.until}, and covers nothing." for entry in expired]
    notes += [f"{_entry(entry)} matches nothing." for entry in idle if whole_matrix and not problems]
    verdict = _verdict(problems, findings, gaps)
    # Readers from before there were gaps look for them here.
    notes += map(str, gaps)
    if verdict == "incomplete" and not problems:
        problems = [str(gap) for gap in gaps if gap.prevents_pass]
    shared = CellSummary.model_fields.keys() & CellResult.model_fields.keys()
    summaries = [
        # Not validated again: with 100,000 tests a cell, the copies would cost more than the comparison.
        CellSummary.model_construct(**{name: getattr(result, name) for name in shared})
        for result in results
    ]
    return Report(
        verdict=verdict,
        command=invocation.command,
        cells=summaries,
        findings=worst_first(findings),
        macros=audited.macros,
        gaps=gaps,
        notes=notes,
        problems=problems,
    )
