"""The reach build: one cell once more, with probes, after all cells have their outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from orchestrator.audits.asserts import reach
from orchestrator.audits.asserts.reach_build import Measured, measure, probed_cell
from orchestrator.audits.asserts.reach_record import ReachRecord
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.occupancy import Request, occupy
from orchestrator.results.model import CellResult
from orchestrator.stages import Stage, stages_for


def _reason_to_skip(request: Request, context: AuditContext, result: CellResult) -> str:
    if request.tests is not None:
        return "--tests left out tests that may reach the changed asserts"
    if not any(result.suites.values()):
        return f"no test ran in {context.workspace.cell.id}, where reach is measured"
    return ""


def _measured(request: Request, cell: Cell, context: AuditContext, result: CellResult) -> Measured:
    label, project = f"{cell.id}+reach", request.project
    with occupy(request, replace(cell, id=label)) as folder:
        isolation = Isolation(project, request.before, folder / "build")
        record = ReachRecord(folder / "scratch" / "reached", project.out.cache("reach"))

        @contextmanager
        def around(stage: Stage) -> Iterator[None]:
            request.progress.enter(label, stage, folder / "logs" / "build.log" if stage == "building" else None)
            yield
            isolation.check_writes()

        @contextmanager
        def testing() -> Iterator[None]:
            with isolation.testing():
                request.progress.enter(label, "testing")
                yield

        def work() -> Measured:
            try:
                probed = probed_cell(context, cell, record, folder / "build")
                stages = stages_for(project, probed, folder, request.pool, request.before.files, around)
                return measure(context, stages, record, result.tests, testing)
            except NotCheckedError as failure:
                return Measured(doubt=failure)

        measured = isolation.run(work)
    result.source.written = sorted({*result.source.written, *isolation.written})
    if gap := next((gap for gap in isolation.gaps if gap.blocks), None):
        return Measured(doubt=NotCheckedError(gap.reason, gap.remedy))
    return measured


def add_reach(request: Request, cell: Cell, context: AuditContext, result: CellResult) -> None:
    """Measures reach in a cell, and adds that to its stored result. The context is that of the cell's own audits."""
    if request.tests is not None and not request.changes:
        return
    measured = Measured()
    if reach.live_asserts(context):
        reason = _reason_to_skip(request, context, result)
        measured = Measured(doubt=NotCheckedError(reason, "")) if reason else _measured(request, cell, context, result)
    result.audits = result.audits | {reach.KIND: reach.facts_of(context, measured, request.changes)}
    result.gaps = [*result.gaps, *reach.gaps_of(context, measured)]
    request.project.out.save(result)
