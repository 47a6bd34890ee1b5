"""Completes drafts into findings: id, severity, `when`, flags and commands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from orchestrator.digests import digest
from orchestrator.findings.drafts import Draft, nested
from orchestrator.findings.reproduce import Commands, Invocation
from orchestrator.findings.when import explain
from orchestrator.kinds import KINDS, Severity, kind_named
from orchestrator.results.model import CellResult, Settings
from orchestrator.results.outputs import distinct_outputs
from orchestrator.results.report import Finding, Flags

# The cause of all test failures that have no site.
SITELESS = digest(["tests", ()], 12)


def cause_of(kind: str, key: Sequence[str]) -> str:
    """Returns the `cause` that an audit's finding with this key has, or would have."""
    return digest([kind, key], 12)


def id_of(kind: str, key: Sequence[str], variant: str = "", when: Sequence[Settings] = (), twins: int = 0) -> str:
    """Returns a finding's id. With no key, it hashes the symptom and `when`, so that tests may join or leave."""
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
    """Lists the compile flags that all of `these` cells have, and none of `those`."""
    # A cell that stopped early has no flags to compare with.
    if not all(cell.flags or cell.compiled.files for cell in those):
        return []
    common = set(these[0].flags).intersection(*(cell.flags for cell in these))
    common = common.difference(*(cell.flags for cell in those))
    return [flag for flag in these[0].flags if flag in common]


def _line(draft: Draft) -> int:
    return (draft.location.line or 0) if draft.location else 0


def _cause(draft: Draft, twins: int) -> str:
    """Returns a draft's `cause`. Steady test failures share theirs, as their kind depends on the cells compared."""
    is_steady_failure = kind_named(draft.kind).origin == "tests" and draft.kind != "flaky"
    name: list[object] = ["tests" if is_steady_failure else draft.kind, draft.key]
    if draft.key:
        name += ["twin" for _ in range(twins)]
    return digest(name, 12)


class _Completer:
    """Turns drafts into findings, with what all drafts of a run share."""

    def __init__(self, results: Sequence[CellResult], invocation: Invocation, cells: int) -> None:
        self._by_id = {result.id: result for result in results}
        self._commands, self._logs, self._cells = Commands(results, invocation), invocation.logs, cells
        self._contrasts: dict[tuple[tuple[str, ...], ...], _Contrast] = {}
        self._ids: set[str] = set()
        self._outers_by_test: dict[str, set[str]] = defaultdict(set)
        for outer, tests in (entry for result in results for entry in result.inner.items()):
            for test in tests:
                self._outers_by_test[test].add(outer)

    def _contrast_of(self, draft: Draft) -> _Contrast:
        """Returns what tells a draft's cells apart. It is cached, as many drafts have the same cells."""
        if draft.when is not None:
            return _Contrast([draft.when], Flags())
        if not draft.passing:
            return _Contrast([], Flags())
        sides = tuple(draft.affected), tuple(draft.passing)
        if sides not in self._contrasts:
            failing, passing = ([self._by_id[cell] for cell in side] for side in sides)
            self._contrasts[sides] = _contrast(failing, passing)
        return self._contrasts[sides]

    def _new_id(self, draft: Draft, when: Sequence[Settings]) -> tuple[str, int]:
        """Returns an unused id, and how many earlier drafts would have had the same one."""
        twins = 0
        while (finding_id := id_of(draft.kind, draft.key, draft.variant, when, twins)) in self._ids:
            twins += 1
        self._ids.add(finding_id)
        return finding_id, twins

    def finding(self, draft: Draft, severity: Severity) -> Finding:
        """Returns the finding for a draft."""
        contrast = self._contrast_of(draft)
        when = next(iter(contrast.explanations), [])
        finding_id, twins = self._new_id(draft, when)
        tests = sorted(set().union(*draft.affected.values()))
        outputs = distinct_outputs(draft.outputs)
        printers = draft.printers or sum(output.times for output in draft.outputs if output.text)
        return Finding(
            id=finding_id,
            kind=draft.kind,
            severity=severity,
            title=draft.title,
            location=draft.location,
            tests=tests,
            failing=list(draft.affected),
            passing=draft.passing,
            everywhere=len(draft.affected) == self._cells,
            when=when,
            also_fits=contrast.explanations[1:],
            flags=contrast.flags,
            reproduce=self._commands.reproduce(draft, when, is_twin=twins > 0),
            cause=_cause(draft, twins),
            affected={cell: sorted(set(names)) for cell, names in draft.affected.items() if names},
            outers=sorted({outer for test in tests for outer in self._outers_by_test.get(test, ())}),
            only_tests=draft.only_tests,
            needs_company=draft.needs_company,
            parts=nested(draft.parts),
            excerpt=draft.excerpt,
            output=outputs[0].text if outputs else "",
            outputs=outputs,
            outputs_left_out=max(0, printers - sum(output.times for output in outputs)),
            logs=[self._logs[cell] for cell in draft.affected if outputs and cell in self._logs],
            details=draft.details,
            tables=draft.tables,
            remedy=draft.remedy,
            next_steps=self._commands.next_steps(draft, finding_id),
        )


def complete(
    drafts: Sequence[Draft],
    results: Sequence[CellResult],
    severities: Mapping[str, str],
    invocation: Invocation,
    cells: int,
) -> list[Finding]:
    """Returns a finding for each draft whose kind is not off. `cells` also counts those that have no result."""
    completer, findings = _Completer(results, invocation, cells), []
    for draft in sorted(drafts, key=_line):
        severity = severities.get(draft.kind) or draft.severity or KINDS[draft.kind].severity
        if severity != "off":
            findings.append(completer.finding(draft, cast(Severity, severity)))
    return findings
