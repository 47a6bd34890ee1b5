"""Which findings are accepted. It goes by pairs of cell and test, so a new failure never hides in an old one."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from orchestrator.config import Known
from orchestrator.core.selectors import selects
from orchestrator.model import Finding, Report, Settings

Pairs = set[tuple[str, str]]


def _like(name: str, glob: str) -> bool:
    # Names of parametrized tests hold brackets, which a glob reads as a class.
    return name == glob or fnmatchcase(name, glob) or fnmatchcase(name, glob.replace("[", "[[]"))


def covered_by(entry: Known, finding: Finding, settings: Mapping[str, Settings]) -> Pairs:
    if entry.gap or (entry.id and entry.id.lower() != finding.id) or (entry.kind and entry.kind != finding.kind):
        return set()
    if entry.file and not (finding.location and _like(finding.location.file, entry.file.removeprefix("./"))):
        return set()
    cells = {cell for cell in finding.failing if entry.when is None or selects(entry.when, settings.get(cell, {}))}
    return {
        (cell, test)
        for cell, test in finding.pairs()
        if cell in cells and (entry.test is None or (test and _like(test, entry.test)))
    }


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
    before: dict[str, Pairs] = defaultdict(set)
    for old in [*baseline.findings, *baseline.unverified] if baseline else ():
        before[old.cause or old.id] |= old.pairs()

    marked = []
    for finding in findings:
        pairs, reasons = finding.pairs(), []
        covered = pairs & (before[finding.cause] | before[finding.id])
        if covered:
            reasons.append("in the baseline")
        for index, entry in valid.items():
            if more := covered_by(entry, finding, settings):
                covered |= more
                reasons.append(entry.reason)
                idle.pop(index, None)
        if covered == pairs and covered:
            finding = finding.model_copy(update={"known": True, "reasons": list(dict.fromkeys(reasons))})
        elif covered:
            news = [f"{test} in {cell}" if test else cell for cell, test in sorted(pairs - covered)]
            detail = f"Partly known. New: {', '.join(news[:5])}{f' and {len(news) - 5} more' if news[5:] else ''}"
            finding = finding.model_copy(update={"details": [detail, *finding.details]})
        marked.append(finding)
    return marked, expired, list(idle.values())
