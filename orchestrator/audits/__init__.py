"""Audits find what no test can show. Each collects facts in a cell, and later judges the facts of all cells."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

from pydantic import ValidationError

from orchestrator import memory
from orchestrator.audits.asserts import audit as asserts
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.inputs import inputs_digest
from orchestrator.audits.reach import audit as reach
from orchestrator.building.kept import Kept
from orchestrator.errors import UserError
from orchestrator.findings.drafts import Judgement
from orchestrator.kinds import KINDS
from orchestrator.matrix.config import Spec
from orchestrator.results.asserts import AssertRow, Effect, Line
from orchestrator.results.model import CellResult, Gap

_MANY_UNITS = 150


class Audit(Protocol):
    """The functions of an audit's module.

    It may also have `gaps(context)`, which gives a cell's gaps beside its facts, such as `context.unscanned(kind)`.
    If it has `is_whole(context)`, which says that every tool answered, such facts stand until the cell's inputs change.
    """

    def collect(self, context: AuditContext) -> Any:
        """JSON-safe facts without this machine's paths, or None if the audit does not apply to the cell."""

    def judge(self, facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
        """Pure. `facts` is by cell id, has only the cells that gave some, and is never empty."""


# By the kind of finding that each raises. The table of kinds names their modules.
AUDITS = {name: cast(Audit, import_module(f"{__name__}.{kind.audit}")) for name, kind in KINDS.items() if kind.audit}
WITHOUT_BUILD = [name for name in AUDITS if KINDS[name].in_check] + [asserts.NAME]
# The list of asserts raises no finding, but is collected and judged like the rest.
AUDITS[asserts.NAME] = asserts


@dataclass
class Collected:
    """What the audits learned in one cell."""

    facts: dict[str, Any] = field(default_factory=dict)
    """By the kind of each audit that applies."""
    gaps: list[Gap] = field(default_factory=list)


def collect(context: AuditContext, names: Collection[str]) -> Collected:
    collected = Collected()
    with memory.one_at_a_time(len(context.workspace.files)):
        for name in names:
            if context.spec.severity.get(name) == "off":
                continue
            found, gaps = _collect_or_reuse(context, name)
            collected.gaps += gaps
            if found is not None:
                collected.facts[name] = found
        context.forget()
        _free_caches(context, 0)
    return collected


def _free_caches(context: AuditContext, computed_before: int) -> None:
    """An audit's caches refer to their owners, and would outlive it."""
    if len(context.units) > _MANY_UNITS and context.tools.computed > computed_before:
        memory.collect_garbage()


def _collect_or_reuse(context: AuditContext, name: str) -> tuple[Any, list[Gap]]:
    is_whole = getattr(AUDITS[name], "is_whole", None)
    if not (is_whole and (key := context.once(inputs_digest))):
        return _collect(context, name)
    kept = Kept(context.workspace.build, f"audit-{name}", key)
    if (found := kept.load()) is not None:
        return found, []
    found, gaps = _collect(context, name)
    if not gaps and is_whole(context):
        kept.save(found)
    return found, gaps


def _collect(context: AuditContext, name: str) -> tuple[Any, list[Gap]]:
    audit, found, gaps = AUDITS[name], None, []
    computed = context.tools.computed
    try:
        found = audit.collect(context)
    except NotCheckedError as reason:
        gaps.append(reason.gap(name))
    if hasattr(audit, "gaps"):
        gaps += audit.gaps(context)
    _free_caches(context, computed)
    return found, gaps


def judge(results: Sequence[CellResult], spec: Spec) -> Judgement:
    whole = Judgement()
    for name, audit in AUDITS.items():
        if facts := {result.id: result.audits[name] for result in results if name in result.audits}:
            try:
                part = audit.judge(facts, results, spec)
            except ValidationError as error:
                raise UserError(f"a stored result has damaged `{name}` facts: {error.errors()[0]['msg']}") from None
            whole.extend(part)
    reached = reach.reached_in(results)
    whole.asserts = [_completed(row, reached, whole.effects) for row in whole.asserts]
    return whole


def _completed(row: AssertRow, reached: Mapping[Line, bool], effects: Mapping[Line, Effect]) -> AssertRow:
    """The row with what other audits concluded about its line."""
    if (row.file, row.line) not in reached and (row.file, row.line) not in effects:
        return row
    return AssertRow(
        file=row.file,
        line=row.line,
        expression=row.expression,
        live=row.live,
        reached=reached.get((row.file, row.line)),
        effect=effects.get((row.file, row.line), "unknown"),
    )
