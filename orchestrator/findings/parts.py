"""The names of a finding's parts, and how they follow from a report that did not record them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import get_args

from orchestrator.findings.completion import SITELESS, cause_of
from orchestrator.findings.drafts import Part, nested
from orchestrator.results.model import Behavior
from orchestrator.results.report import CellSummary, Finding, Report

_SYMBOL_IN_TITLE = re.compile(r"(?:undefined reference to `|undefined symbol: )(.*?)'?")


def macro_part(settings: Mapping[str, str], behavior: Behavior) -> str:
    """Returns the name of one part of a macro's finding. `settings` has the backend and the switches."""
    switches = sorted(name for name, value in settings.items() if name != "backend" and value == "on")
    return f"{' '.join([settings.get('backend', ''), *switches])}: {behavior}"


def possible_macro_parts(settings: Mapping[str, str]) -> list[str]:
    return [macro_part(settings, behavior) for behavior in get_args(Behavior) if behavior != "unknown"]


def _macro_parts(finding: Finding, cell: CellSummary, report: Report, verified: bool) -> Iterable[Part]:
    # A row's backend takes the place of an axis with that name.
    own = {key: value for key, value in cell.settings.items() if key != "backend"}
    for row in report.macros:
        if own.items() <= row.settings.items() and cause_of("macro-policy", (row.name,)) == finding.cause:
            settings = {key: value for key, value in row.settings.items() if key not in own}
            if row.behavior != "unknown":
                yield Part(cell.id, macro_part(settings, row.behavior))
            elif not verified:
                yield from (Part(cell.id, name) for name in possible_macro_parts(settings))


def _symbol_of(finding: Finding) -> str | None:
    """Returns the undefined symbol that gives a finding its id, unless the title cuts it short."""
    title = _SYMBOL_IN_TITLE.fullmatch(finding.title)
    return title[1] if title and cause_of("link", ("build", title[1])) == finding.cause else None


def _link_parts(finding: Finding, cell: CellSummary, report: Report) -> Iterable[Part]:
    """Yields a part for each undefined symbol in a report that stored each symbol as a finding of its own."""
    for other in [*report.findings, *report.unverified]:
        symbol = _symbol_of(other)
        if symbol and cell.id in other.failing:
            yield from (Part(cell.id, symbol, test) for test in finding.affected.get(cell.id) or [""])


def _with_parts(finding: Finding, report: Report, verified: bool) -> Finding:
    if finding.parts:
        return finding
    parts: list[Part] = []
    for cell in report.cells:
        if cell.id in finding.failing and finding.kind == "macro-policy":
            parts += _macro_parts(finding, cell, report, verified)
        elif cell.id in finding.failing and _symbol_of(finding):
            parts += _link_parts(finding, cell, report)
        elif verified and finding.cause == SITELESS:
            tests = [test for test in finding.affected.get(cell.id, []) if test in cell.tests]
            parts += [Part(cell.id, cell.tests[test], test) for test in tests]
    completed = finding.model_copy()
    completed.parts = nested(parts)
    return completed


def as_baseline(report: Report) -> Report:
    """Returns the report with all the parts that it can tell, and without what its matrix no longer looked for."""
    looked_for = [finding for finding in report.unverified if not finding.runs_out_of_scope]
    baseline = report.model_copy()
    baseline.findings = [_with_parts(finding, report, verified=True) for finding in report.findings]
    baseline.unverified = [_with_parts(finding, report, verified=False) for finding in looked_for]
    return baseline
