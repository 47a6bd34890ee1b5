"""Completes drafts into findings: id, severity, `when`, flags and commands."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from orchestrator.digests import digest
from orchestrator.findings.drafts import Draft, nested
from orchestrator.findings.when import explain
from orchestrator.kinds import KINDS
from orchestrator.results.model import CellResult, Finding, Flags, Settings

_FROM_TESTS = ("assertion", "sanitizer", "test", "timeout", "fails-everywhere", "flaky")
_ONE_CELL_SHOWS = (*_FROM_TESTS, "configure", "compile", "link")
_TESTS_TO_REPRODUCE = 8
# Stands in a suggested command until the history can name the commit.
LAST_GOOD_PLACEHOLDER = "LAST_GOOD_COMMIT"
# The cause of all test failures that have no site.
SITELESS = digest(["tests", ()], 12)


@dataclass(frozen=True)
class Invocation:
    """How the results came about, so that a finding can say how to see it again."""

    command: str = "run"
    arguments: tuple[str, ...] = ()
    has_git: bool = False

    def line(self, command: str, *more: str) -> str:
        return shlex.join(["buildparity", command, *self.arguments, *more])


def cause_of(kind: str, key: Sequence[str]) -> str:
    """The `cause` that an audit's finding with this key has, or would have."""
    return digest([kind, key], 12)


def id_of(kind: str, key: Sequence[str], variant: str = "", when: Sequence[Settings] = (), twins: int = 0) -> str:
    """With no key, a finding is its symptom under its settings. Tests may join or leave."""
    name: list[object] = [kind, key, variant, () if key else when]
    return digest([*name, *("twin" for _ in range(twins))], 8)


def exact_pattern(tests: Sequence[str]) -> str:
    names = [re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", test).replace("\n", r"\n") for test in tests]
    return f"^{names[0]}$" if len(names) == 1 else f"^({'|'.join(names)})$"


def _reproduce(draft: Draft, invocation: Invocation, stand_ins: set[str]) -> str:
    if invocation.command in ("check", "diff"):
        return invocation.line(invocation.command)
    cell, tests = next(iter(draft.affected.items()))
    if draft.kind in _ONE_CELL_SHOWS:
        narrow = draft.kind in _FROM_TESTS and tests and stand_ins.isdisjoint(tests)
        return invocation.line(
            "run", "--cell", cell, *["--tests", exact_pattern(tests[:_TESTS_TO_REPRODUCE])] * bool(narrow)
        )
    cells = [*draft.affected][:1] + draft.passing[:1] if draft.passing else [*draft.affected][:2]
    return invocation.line("run", *(word for name in cells for word in ("--cell", name)))


def _next_steps(draft: Draft, finding_id: str, invocation: Invocation) -> list[str]:
    if invocation.command in ("check", "diff"):
        return []
    steps = []
    # An assertion or a sanitizer has already named the line.
    if draft.kind in ("test", "timeout") and draft.passing:
        steps.append(invocation.line("bisect", finding_id, "--files"))
    if invocation.has_git and draft.kind in (*_ONE_CELL_SHOWS, "layout") and draft.kind != "flaky":
        steps.append(invocation.line("bisect", finding_id, "--good", LAST_GOOD_PLACEHOLDER))
    return steps


def _order(finding: Finding) -> tuple[object, ...]:
    kinds = list(KINDS)
    place = (finding.location.file, finding.location.line or 0) if finding.location else ("~", 0)
    rank = kinds.index(finding.kind) if finding.kind in KINDS else len(kinds)
    return ("error", "warning", "note").index(finding.severity), finding.known, rank, place, finding.title, finding.id


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=_order)


def complete(
    drafts: Sequence[Draft], results: Sequence[CellResult], severities: Mapping[str, str], invocation: Invocation
) -> list[Finding]:
    by_id = {result.id: result for result in results}
    stand_ins = {name for result in results for name in result.stand_ins}

    @cache
    def compare(failing: tuple[str, ...], passing: tuple[str, ...]) -> tuple[list[list[Settings]], Flags]:
        def only(these: tuple[str, ...], those: tuple[str, ...]) -> list[str]:
            common = set(by_id[these[0]].flags).intersection(*(by_id[cell].flags for cell in these))
            common = common.difference(*(by_id[cell].flags for cell in those))
            return [flag for flag in by_id[these[0]].flags if flag in common]

        if not passing:
            return [], Flags()
        explanations = explain([by_id[cell].settings for cell in failing], [by_id[cell].settings for cell in passing])
        return explanations, Flags(failing=only(failing, passing), passing=only(passing, failing))

    findings: dict[str, Finding] = {}
    for draft in sorted(drafts, key=lambda draft: (draft.location and draft.location.line) or 0):
        severity = severities.get(draft.kind) or draft.severity or KINDS[draft.kind].severity
        if severity == "off":
            continue
        explanations, flags = compare(tuple(draft.affected), tuple(draft.passing) if draft.when is None else ())
        when = draft.when if draft.when is not None else next(iter(explanations), [])
        family = "tests" if draft.kind in _FROM_TESTS and draft.kind != "flaky" else draft.kind
        cause, twins = [family, draft.key], 0
        while (finding_id := id_of(draft.kind, draft.key, draft.variant, when, twins)) in findings:
            twins += 1
            if draft.key:
                cause.append("twin")
        findings[finding_id] = Finding(
            id=finding_id,
            kind=draft.kind,
            severity=severity,
            title=draft.title,
            location=draft.location,
            tests=sorted(set().union(*draft.affected.values())),
            failing=list(draft.affected),
            passing=draft.passing,
            when=when,
            also_fits=explanations[1:],
            flags=flags,
            reproduce=_reproduce(draft, invocation, stand_ins),
            cause=digest(cause, 12),
            affected={cell: sorted(set(tests)) for cell, tests in draft.affected.items() if tests},
            parts=nested(draft.parts),
            excerpt=draft.excerpt,
            output=draft.output,
            details=draft.details,
            tables=draft.tables,
            remedy=draft.remedy,
            next_steps=_next_steps(draft, finding_id, invocation),
        )
    return list(findings.values())
