"""Which findings are accepted. It goes by pairs of cell and test, so a new failure never hides in an old one."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from orchestrator.findings.completion import SITELESS
from orchestrator.matrix.config import Known
from orchestrator.matrix.selectors import selects
from orchestrator.results.model import Finding, Report, Settings, Severity

Pairs = set[tuple[str, str]]

_WEIGHTS: dict[Severity, int] = {"note": 0, "warning": 1, "error": 2}


def is_like(name: str, glob: str) -> bool:
    # Names of parametrized tests hold brackets, which a glob reads as a class.
    return name == glob or fnmatchcase(name, glob) or fnmatchcase(name, glob.replace("[", "[[]"))


def covered_by(entry: Known, finding: Finding, settings: Mapping[str, Settings]) -> Pairs:
    if entry.gap or (entry.id and entry.id.lower() != finding.id) or (entry.kind and entry.kind != finding.kind):
        return set()
    if entry.file and not (finding.location and is_like(finding.location.file, entry.file.removeprefix("./"))):
        return set()
    cells = {cell for cell in finding.failing if entry.when is None or selects(entry.when, settings.get(cell, {}))}
    return {
        (cell, test)
        for cell, test in finding.pairs()
        if cell in cells and (entry.test is None or (test and is_like(test, entry.test)))
    }


class Baseline:
    """What an earlier report held: which pairs, in which parts, at which severity."""

    def __init__(self, report: Report | None) -> None:
        self._held: dict[tuple[str, str], list[Finding]] = defaultdict(list)
        for old in [*report.findings, *report.unverified] if report else []:
            for pair in old.pairs():
                self._held[pair].append(old)

    def _alike(self, finding: Finding, cell: str, test: str) -> list[Finding]:
        alike = []
        for old in self._held.get((cell, test), []):
            same_cause = (old.cause or old.id) in (finding.cause, finding.id)
            # The old finding had its site from a cell that may not have run now.
            borrowed_site = finding.cause == SITELESS and bool(test and old.parts_of(cell, test))
            if (same_cause or borrowed_site) and _WEIGHTS[old.severity] >= _WEIGHTS[finding.severity]:
                alike.append(old)
        return alike

    def new_parts(self, finding: Finding, cell: str, test: str) -> set[str]:
        """The parts that a pair has gained. An old finding with no recorded parts holds them all."""
        held = [old.parts_of(cell, test) for old in self._alike(finding, cell, test)]
        return finding.parts_of(cell, test).difference(*held) if held and all(held) else set()

    def holds(self, finding: Finding) -> Pairs:
        """The pairs that the baseline has in some form."""
        return {pair for pair in finding.pairs() if self._alike(finding, *pair)}

    def covers(self, finding: Finding) -> Pairs:
        return {pair for pair in self.holds(finding) if not self.new_parts(finding, *pair)}


def _news(finding: Finding, pairs: Pairs, before: Baseline) -> str:
    news = []
    for cell, test in sorted(pairs):
        where = f"{test} in {cell}" if test else cell
        news += [f"{where} ({part})" for part in sorted(before.new_parts(finding, cell, test))] or [where]
    return ", ".join(news[:5]) + (f" and {len(news) - 5} more" if news[5:] else "")


def accept(
    findings: Sequence[Finding],
    entries: Sequence[Known],
    baseline: Report | None,
    settings: Mapping[str, Settings],
    today: datetime.date,
) -> tuple[list[Finding], list[Known], list[Known]]:
    """The findings with `known` set; the entries that have expired; and those that match nothing."""
    expired = [entry for entry in entries if entry.until and entry.until < today]
    idle = dict(enumerate(entry for entry in entries if entry not in expired))
    valid = dict(idle)
    before = Baseline(baseline)

    marked = []
    for finding in findings:
        pairs, reasons = finding.pairs(), []
        covered = before.covers(finding)
        if covered:
            reasons.append("in the baseline")
        for index, entry in valid.items():
            if more := covered_by(entry, finding, settings):
                covered |= more
                reasons.append(entry.reason)
                idle.pop(index, None)
        if covered == pairs and covered:
            finding = finding.model_copy(update={"known": True, "reasons": list(dict.fromkeys(reasons))})
        elif covered or before.holds(finding):
            detail = f"Partly known. New: {_news(finding, pairs - covered, before)}"
            finding = finding.model_copy(update={"details": [detail, *finding.details]})
        marked.append(finding)
    return marked, expired, list(idle.values())
