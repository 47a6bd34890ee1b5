"""Folds many sites with one diagnostic into a block, such as a hundred parameters that only asserts use."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from orchestrator.reports.wording import is_difference
from orchestrator.results.model import Finding

FEWEST_SITES = 3

_WARNING_FLAG = re.compile(r"\[-W(?:error=|error,-W)?([\w+=-]+)\]")
# glibc puts a whole expression between ` and ', and different expressions are different diagnostics.
_QUOTED_NAME = re.compile(r"\u2018[^\u2019]*\u2019|(?<!\w)'[^']*'|\"[^\"]*\"|`[\w:~]+['`]")


@dataclass(frozen=True)
class Block:
    lead: Finding
    """The finding itself, or one that speaks for all the sites."""
    sites: Sequence[Finding] = ()
    """Empty unless the block is folded."""

    @property
    def findings(self) -> Sequence[Finding]:
        return self.sites or [self.lead]


def sections(findings: Sequence[Finding]) -> list[tuple[str, list[Block]]]:
    """The differences, then apart from them what fails everywhere, under their headings."""
    parts = {
        "Findings": [finding for finding in findings if is_difference(finding)],
        "Failing in every cell, so not a difference": [finding for finding in findings if not is_difference(finding)],
    }
    return [(heading, fold(part)) for heading, part in parts.items() if part]


def fold(findings: Sequence[Finding]) -> list[Block]:
    """Keeps the order: a folded block stands where its first site stood."""
    keys = [_likeness(finding) or index for index, finding in enumerate(findings)]
    groups: dict[Hashable, list[Finding]] = {}
    for key, finding in zip(keys, findings, strict=True):
        groups.setdefault(key, []).append(finding)
    blocks = []
    for key, finding in zip(keys, findings, strict=True):
        if len(groups[key]) < FEWEST_SITES:
            blocks.append(Block(finding))
        elif finding is groups[key][0]:
            blocks.append(Block(_lead(groups[key]), groups[key]))
    return blocks


def _likeness(finding: Finding) -> Hashable:
    if finding.location is None or finding.tables:
        return None
    state = (finding.severity, finding.known, finding.status)
    return finding.kind, _diagnostic(finding.title), repr(finding.when), state


def _diagnostic(title: str) -> str:
    flag = _WARNING_FLAG.search(title)
    return f"-W{flag[1]}" if flag and flag[1] != "error" else _QUOTED_NAME.sub("'...'", title)


def _lead(sites: list[Finding]) -> Finding:
    first = sites[0]
    titles = {site.title for site in sites}
    shapes = {_QUOTED_NAME.sub("'...'", title) for title in titles}
    title = first.title if len(titles) == 1 else shapes.pop() if len(shapes) == 1 else _diagnostic(first.title)
    # What is true of one site only must not pass for true of all.
    unshared = {
        name: Finding.model_fields[name].default
        for name in ("also_fits", "flags", "details", "first_seen", "last_good", "introduced_by")
        if any(getattr(site, name) != getattr(first, name) for site in sites)
    }
    joined = {name: _joined(getattr(site, name) for site in sites) for name in ("tests", "failing", "reasons")}
    return first.model_copy(update={"title": title, "location": None, "excerpt": None, **unshared, **joined})


def _joined(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))
