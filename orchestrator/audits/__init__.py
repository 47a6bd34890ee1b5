"""Audits find what no test can show. Each collects facts in a cell, and later judges the facts of all cells."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from pydantic import ValidationError

from orchestrator.audits import consumer, inert, vacuous
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.layout import abi_guard
from orchestrator.audits.layout import audit as layout
from orchestrator.audits.macros import audit as macros
from orchestrator.audits.ndebug import audit as ndebug
from orchestrator.errors import UserError
from orchestrator.findings.drafts import Judgement
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Gap

__all__ = ["abi_guard", "consumer", "inert", "layout", "macros", "ndebug", "vacuous"]


class Audit(Protocol):
    def collect(self, context: AuditContext) -> Any:
        """JSON-safe facts without this machine's paths, or None if the audit does not apply to the cell."""

    def judge(self, facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
        """Pure. `facts` is by cell id, has only the cells that gave some, and is never empty."""


# By the kind of finding that each raises.
AUDITS: dict[str, Audit] = {
    "ndebug": ndebug,
    "vacuous-test": vacuous,
    "inert-setting": inert,
    "layout": layout,
    "abi-guard": abi_guard,
    "consumer": consumer,
    "macro-policy": macros,
}
WITHOUT_BUILD = ("ndebug", "layout", "macro-policy")


def collect(context: AuditContext, names: Collection[str] = AUDITS) -> tuple[dict[str, Any], list[Gap]]:
    """The facts by audit, and a gap for each audit that could not run."""
    spec = context.workspace.project.spec
    # These go by what each unit reads, and would pass over a unit for which that is not known.
    reads_headers = {"layout": True, "abi-guard": bool(spec.abi_checks), "macro-policy": bool(spec.audits.macros)}
    facts, gaps = {}, []
    for name in names:
        if spec.severity.get(name) == "off":
            continue
        try:
            if (found := AUDITS[name].collect(context)) is not None:
                facts[name] = found
        except NotCheckedError as reason:
            gaps.append(reason.gap(name))
        if reads_headers.get(name):
            gaps += context.unscanned(name)
    return facts, gaps


def judge(results: Sequence[CellResult], spec: Spec) -> Judgement:
    whole = Judgement()
    for name, audit in AUDITS.items():
        if facts := {result.id: result.audits[name] for result in results if name in result.audits}:
            try:
                part = audit.judge(facts, results, spec)
            except ValidationError as error:
                raise UserError(f"a stored result has damaged `{name}` facts: {error.errors()[0]['msg']}") from None
            whole.drafts += part.drafts
            whole.macros += part.macros
            whole.gaps += part.gaps
    return whole
