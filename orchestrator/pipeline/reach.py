"""The reach build: one cell once more, with probes, after all cells have their outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.reach import audit as reach
from orchestrator.audits.reach.build import Measured, measure, probed_cell
from orchestrator.audits.reach.record import ReachRecord
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.reach import SMALL_BUILD
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.request import Request, occupy
from orchestrator.results.model import CellResult
from orchestrator.stages import Stage, stages_for

_QUICK_CELL_SECONDS = 600


def _too_costly(context: AuditContext, result: CellResult) -> str:
    """Why a build is not small."""
    if len(context.units) > SMALL_BUILD:
        return f"has {len(context.units):,} compilations, and the limit for a second build is {SMALL_BUILD}"
    if result.seconds > _QUICK_CELL_SECONDS:
        return f"took more than {_QUICK_CELL_SECONDS // 60} minutes, which is the limit for a second build"
    return ""


def _reason_to_skip(request: Request, context: AuditContext, result: CellResult) -> str:
    if request.tests is not None:
        return "--tests left out tests that may reach the changed asserts"
    if not any(result.suites.values()):
        return f"no test ran in {context.workspace.cell.id}, where reach is measured"
    return ""


def _measured(request: Request, cell: Cell, context: AuditContext, result: CellResult) -> Measured:
    # No `+` in the name, as build scripts put their folder into regular expressions.
    label, project = f"{cell.id}-reach", request.project
    with occupy(request, replace(cell, id=label)) as folder:
        isolation = Isolation(request, cell, folder)
        record = ReachRecord(folder / "scratch" / "reached", project.out.cache("reach"))

        @contextmanager
        def around(stage: Stage) -> Iterator[None]:
            with isolation.testing(None) if stage == "testing" else nullcontext():
                request.progress.enter(label, stage, folder / "logs" / "build.log" if stage == "building" else None)
                yield
            isolation.check_writes()

        def work() -> Measured:
            try:
                probed = probed_cell(context, cell, record, folder / "build")
                stages = stages_for(project, probed, folder, request.pool, request.before.files, around)
                return measure(context, stages, record, result.tests)
            except NotCheckedError as failure:
                return Measured(doubt=failure)

        measured = isolation.run(work)
        own = CellResult(id=label, settings=cell.settings, status="passed")
        isolation.finish(own, None)
    result.source.written = sorted({*result.source.written, *own.source.written})
    if gap := next((gap for gap in own.gaps if gap.blocks), None):
        return Measured(doubt=NotCheckedError(gap.reason, gap.remedy))
    return measured


def plan_reach(request: Request, context: AuditContext, result: CellResult) -> bool:
    """Whether `add_reach` is due in the measuring cell. Its result then says so, in case the run ends before that."""
    if request.tests is not None and not request.changes:
        return False
    if context.spec.audits.reach != "on":
        if not (reach.live_asserts(context) and any(result.suites.values())):
            return False
        if reason := _too_costly(context, result):
            remedy = "`audits: {reach: on}` measures it all the same, and `off` ends this note."
            result.notes = [*result.notes, f"The reach of asserts was not measured: the cell {reason}. {remedy}"]
            return False
    result.audits = result.audits | {reach.KIND: reach.DUE}
    return True


def add_reach(request: Request, cell: Cell, context: AuditContext, result: CellResult) -> None:
    """Measures reach in a cell, and adds that to its stored result. The context is that of the cell's own audits."""
    measured = Measured()
    if reach.live_asserts(context):
        reason = _reason_to_skip(request, context, result)
        measured = Measured(doubt=NotCheckedError(reason, "")) if reason else _measured(request, cell, context, result)
    result.audits = result.audits | {reach.KIND: reach.facts_of(context, measured, request.changes)}
    result.gaps = [*result.gaps, *reach.gaps_of(context, measured)]
    request.project.save(result)
