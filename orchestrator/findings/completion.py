"""Completes drafts into findings: id, severity, `when`, flags and commands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from orchestrator.digests import digest
from orchestrator.findings.drafts import Draft, nested
from orchestrator.findings.reproduce import Commands, Invocation
from orchestrator.findings.when import explain
from orchestrator.kinds import KINDS, kind_named
from orchestrator.results.model import CellResult, Settings
from orchestrator.results.outputs import distinct_outputs
from orchestrator.results.report import Finding, Flags

# The cause of all test failures that have no site.
SITELESS = digest(["tests", ()], 12)


def cause_of(kind: str, key: Sequence[str]) -> str:
    """The `cause` that an audit's finding with this key has, or would have."""
    return digest([kind, key], 12)


def id_of(kind: str, key: Sequence[str], variant: str = "", when: Sequence[Settings] = (), twins: int = 0) -> str:
    """With no key, a finding is its symptom under its settings. Tests may join or leave."""
    name: list[object] = [kind, key, variant, () if key else when]
    return digest([*name, *("twin" for _ in range(twins))], 8)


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
    drafts: Sequence[Draft],
    results: Sequence[CellResult],
    severities: Mapping[str, str],
    invocation: Invocation,
    cells: int,
) -> list[Finding]:
    """`results` are those that are there, and `cells` counts the missing ones too."""
    by_id = {result.id: result for result in results}
    commands = Commands(results, invocation)
    outers_of: dict[str, set[str]] = defaultdict(set)
    for outer, tests in (entry for result in results for entry in result.inner.items()):
        for test in tests:
            outers_of[test].add(outer)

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
        outputs = distinct_outputs(draft.outputs)
        printers = draft.printers or sum(output.times for output in draft.outputs if output.text)
        findings[finding_id] = Finding(
            id=finding_id,
            kind=draft.kind,
            severity=severity,
            title=draft.title,
            location=draft.location,
            tests=sorted(set().union(*draft.affected.values())),
            failing=list(draft.affected),
            passing=draft.passing,
            everywhere=len(draft.affected) == cells,
            when=when,
            also_fits=contrast.explanations[1:],
            flags=contrast.flags,
            reproduce=commands.reproduce(draft, when, is_twin=twins > 0),
            cause=_cause(draft, twins),
            affected={cell: sorted(set(tests)) for cell, tests in draft.affected.items() if tests},
            outers=sorted(
                {outer for tests in draft.affected.values() for test in tests for outer in outers_of.get(test, ())}
            ),
            needs_company=draft.needs_company,
            parts=nested(draft.parts),
            excerpt=draft.excerpt,
            output=outputs[0].text if outputs else "",
            outputs=outputs,
            outputs_left_out=max(0, printers - sum(output.times for output in outputs)),
            logs=[invocation.logs[cell] for cell in draft.affected if outputs and cell in invocation.logs],
            details=draft.details,
            tables=draft.tables,
            remedy=draft.remedy,
            next_steps=commands.next_steps(draft, finding_id),
        )
    return list(findings.values())
