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
from orchestrator.kinds import KINDS, kind_named
from orchestrator.results.model import CellResult, Finding, Flags, Settings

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
    origin = kind_named(draft.kind).origin
    cell, tests = next(iter(draft.affected.items()))
    arguments = ["--cell", cell]
    if origin == "tests" and tests and stand_ins.isdisjoint(tests):
        arguments += ["--tests", exact_pattern(tests[:_TESTS_TO_REPRODUCE])]
    # The other kinds may show only in a comparison, which takes a second cell.
    if origin not in ("build", "tests") and (others := draft.passing or list(draft.affected)[1:]):
        arguments += ["--cell", others[0]]
    return invocation.line("run", *arguments)


def _next_steps(draft: Draft, finding_id: str, invocation: Invocation) -> list[str]:
    if invocation.command in ("check", "diff"):
        return []
    kind = kind_named(draft.kind)
    steps = []
    if kind.suggest_bisect_files and draft.passing:
        steps.append(invocation.line("bisect", finding_id, "--files"))
    if kind.suggest_bisect_commits and invocation.has_git:
        steps.append(invocation.line("bisect", finding_id, "--good", LAST_GOOD_PLACEHOLDER))
    return steps


def _order(finding: Finding) -> tuple[object, ...]:
    kinds = list(KINDS)
    place = (finding.location.file, finding.location.line or 0) if finding.location else ("~", 0)
    rank = kinds.index(finding.kind) if finding.kind in KINDS else len(kinds)
    return ("error", "warning", "note").index(finding.severity), finding.known, rank, place, finding.title, finding.id


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=_order)


@dataclass(frozen=True)
class _Contrast:
    """What tells the failing cells from the passing ones."""

    explanations: list[list[Settings]]
    flags: Flags


def _contrast(failing: Sequence[CellResult], passing: Sequence[CellResult]) -> _Contrast:
    return _Contrast(
        explanations=explain([cell.settings for cell in failing], [cell.settings for cell in passing]),
        flags=Flags(failing=_flags_only_in(failing, passing), passing=_flags_only_in(passing, failing)),
    )


def _flags_only_in(these: Sequence[CellResult], those: Sequence[CellResult]) -> list[str]:
    # A cell that stopped early has no flags to compare with.
    if not all(cell.flags or cell.compiled.files for cell in those):
        return []
    common = set(these[0].flags).intersection(*(cell.flags for cell in these))
    common = common.difference(*(cell.flags for cell in those))
    return [flag for flag in these[0].flags if flag in common]


def _line(draft: Draft) -> int:
    return (draft.location.line or 0) if draft.location else 0


def _cause(draft: Draft, twins: int) -> str:
    """The steady failures of tests share their causes, as their kind depends on which cells are compared."""
    is_steady_failure = kind_named(draft.kind).origin == "tests" and draft.kind != "flaky"
    name: list[object] = ["tests" if is_steady_failure else draft.kind, draft.key]
    if draft.key:
        name += ["twin" for _ in range(twins)]
    return digest(name, 12)


def complete(
    drafts: Sequence[Draft], results: Sequence[CellResult], severities: Mapping[str, str], invocation: Invocation
) -> list[Finding]:
    by_id = {result.id: result for result in results}
    stand_ins = {name for result in results for name in result.stand_ins}

    @cache
    def contrast_of(failing: tuple[str, ...], passing: tuple[str, ...]) -> _Contrast:
        if not passing:
            return _Contrast([], Flags())
        return _contrast([by_id[cell] for cell in failing], [by_id[cell] for cell in passing])

    findings: dict[str, Finding] = {}
    for draft in sorted(drafts, key=_line):
        severity = severities.get(draft.kind) or draft.severity or KINDS[draft.kind].severity
        if severity == "off":
            continue
        if draft.when is None:
            contrast = contrast_of(tuple(draft.affected), tuple(draft.passing))
        else:
            contrast = _Contrast([draft.when], Flags())
        when = next(iter(contrast.explanations), [])
        twins = 0
        while (finding_id := id_of(draft.kind, draft.key, draft.variant, when, twins)) in findings:
            twins += 1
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
            also_fits=contrast.explanations[1:],
            flags=contrast.flags,
            reproduce=_reproduce(draft, invocation, stand_ins),
            cause=_cause(draft, twins),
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
