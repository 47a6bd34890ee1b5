"""From the outcomes of a cell's stages and audits to its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from orchestrator import audits
from orchestrator.audits import ndebug
from orchestrator.audits.view import BuildView
from orchestrator.matrix.cells import Cell
from orchestrator.results.model import FAILING, CellResult, CellStatus, Compiled, Gap
from orchestrator.stages import Stages
from orchestrator.toolchain import commands


def _missing(cell: Cell, gaps: list[Gap]) -> CellResult:
    problems = [gap.reason for gap in gaps]
    return CellResult(id=cell.id, settings=cell.settings, status="missing", gaps=gaps, problems=problems)


def unmatched(cell: Cell, pattern: str | None) -> CellResult:
    problem = f"no test matches '{pattern}'"
    return CellResult(id=cell.id, settings=cell.settings, status="missing", problems=[problem])


def stopped_early(stages: Stages) -> CellResult | None:
    """The result of a cell that did not configure, or that the machine kept from building."""
    cell = stages.workspace.cell
    if gaps := stages.configured.gaps or stages.built.gaps:
        return _missing(cell, gaps)
    if failures := stages.configured.failures:
        return CellResult(id=cell.id, settings=cell.settings, status="configure-failed", failures=failures)
    return None


def status(stages: Stages) -> CellStatus:
    if stages.tested.problems:
        return "missing"
    if not stages.built.ok or any(failure.in_build for failure in stages.tested.failures):
        return "build-failed"
    return "failed" if FAILING.intersection(stages.tested.tests.values()) else "passed"


def audited(context: BuildView, kinds: Sequence[str]) -> CellResult:
    """A passing result with the facts of these audits, and with how the cell was compiled."""
    workspace, units = context.workspace, context.units
    collected = audits.collect(context, kinds)
    levels = Counter(commands.optimization(unit.flags) for unit in units)
    compiled = Compiled(optimization=max(levels, key=levels.__getitem__, default=""), files=len(units))
    if "ndebug" in collected.facts:
        liveness = ndebug.Facts.model_validate(collected.facts["ndebug"])
        compiled.files, compiled.asserts_live = liveness.files, liveness.live
    options = dict.fromkeys(option for unit in units for option in unit.options if not commands.is_search_path(option))
    return CellResult(
        id=workspace.cell.id,
        settings=workspace.cell.settings,
        status="passed",
        compiled=compiled,
        flags=[workspace.locator.portable(" ".join(option)) for option in options],
        audits=collected.facts,
        gaps=[*context.configured.limits, *collected.gaps],
        notes=list(context.configured.notes),
    )
