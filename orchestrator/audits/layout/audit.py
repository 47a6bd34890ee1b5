"""`layout`: types in headers whose layout follows NDEBUG. Each cell compiles both sides, so one cell is enough."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.comparison import Sides
from orchestrator.audits.layout.drafts import type_drafts, type_gaps
from orchestrator.audits.layout.probe import BothSides, Switch
from orchestrator.audits.layout.scan import LayoutFacts, LayoutScan
from orchestrator.audits.view import CellView, Collected
from orchestrator.findings.drafts import Judgement
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult
from orchestrator.toolchain.commands import Option, with_asserts
from orchestrator.toolchain.unit import Unit

_REMEDY = (
    "Each client chooses its own NDEBUG, and then disagrees with the library about this type. Keep the members in "
    "both cases, or put them behind a configure-time switch that is recorded in a generated header "
    "(`#cmakedefine01 MYLIB_ABI_CHECKS`), and name that switch under `abi_checks`."
)
_IF_PRIVATE = " If no client sees this header, list those that clients do see under `audits.public_headers`."


def _options(unit: Unit, asserts: str) -> list[Option]:
    kept = [option for option in unit.options if with_asserts(option, "on")]
    return kept + [(flag,) for flag in with_asserts([], asserts)]


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    sides = BothSides(Headers(view), Switch("NDEBUG", ["NDEBUG"], _options))
    return Collected(LayoutScan(sides, "layout").run().model_dump(mode="json"), view.unscanned("layout"))


def differing_types(facts: Any) -> list[str]:
    """Returns the types that follow NDEBUG in one cell, public or not.

    Objects from the two sides must not be mixed then.
    """
    return LayoutFacts.model_validate(facts).names()


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    found = {cell: LayoutFacts.model_validate(entry) for cell, entry in facts.items()}
    drafts = type_drafts("layout", found, "changes its layout with NDEBUG", Sides("with asserts", "with NDEBUG"))
    if spec.audits.public_headers is None:
        worded = [replace(draft, severity="warning", remedy=_REMEDY + _IF_PRIVATE) for draft in drafts]
    else:
        worded = [replace(draft, remedy=_REMEDY) for draft in drafts]
    return Judgement(worded, gaps=type_gaps("layout", found, results))
