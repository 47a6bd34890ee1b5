"""Configures, builds, tests and audits cells. `buildparity run` and the nox sessions both come through here."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator import audits, process
from orchestrator.audits.context import AuditContext
from orchestrator.building import ccache
from orchestrator.building.claims import unmet_claims
from orchestrator.building.ignored_files import hiding_gaps
from orchestrator.building.reuse import unreusable_notes
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline import cell_results
from orchestrator.pipeline.conclude import now
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.reach import add_reach, plan_reach
from orchestrator.pipeline.request import Request, occupy
from orchestrator.pipeline.source_writes import shared_output_gaps
from orchestrator.results.model import CellResult
from orchestrator.stages import Plan, Stage, Stages, stages_for
from orchestrator.text import for_log, one_line


class _CellRun:
    """One cell among others: its turns, its progress and its time."""

    def __init__(self, request: Request, cell: Cell, folder: Path) -> None:
        self._request, self._cell, self._folder = request, cell, folder
        self.isolation = Isolation(request, cell, folder)
        self.seconds = 0.0
        """Without the time that it only waited for other cells."""
        self.is_unmatched = False
        self.context: AuditContext | None = None
        self.stages: Stages | None = None

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        log = self._folder / "logs" / "build.log" if phase == "building" else None
        self._request.progress.enter(self._cell.id, phase, log)
        started = time.monotonic()
        yield
        self.seconds += time.monotonic() - started

    @contextmanager
    def _around(self, stage: Stage) -> Iterator[None]:
        with ExitStack() as held:
            if stage == "building":
                held.enter_context(ccache.turn(self._request.project.out, self._cell))
            if stage == "testing":
                held.enter_context(self.isolation.testing(self.stages))
            with self._timed(stage):
                yield
        self.isolation.check_writes()

    def work(self) -> CellResult:
        request = self._request
        project, sources = request.project, request.before.files
        self.stages = stages = stages_for(project, self._cell, self._folder, request.pool, sources, self._around)
        stages.say = lambda news: request.progress.enter(
            self._cell.id, f"testing, and {for_log(one_line(project.secrets.in_excerpt(news)))}"
        )
        stages.run(Plan("test", request.tests))
        if early := cell_results.stopped_early(stages):
            return early
        self.is_unmatched = request.needs_match and stages.built.ok and stages.tested.pattern_matched_nothing
        if self.is_unmatched:
            return cell_results.unmatched(self._cell, request.tests)
        with self._timed("auditing"):
            self.context = AuditContext.of(stages, built=stages.built.ok)
            result = cell_results.audited(self.context, list(audits.AUDITS))
        _add_build_and_tests(result, stages)
        result.gaps += hiding_gaps(
            stages.builder.project, stages.workspace, self.context.includes, stages.tree, stages.units
        )
        result.gaps += shared_output_gaps(project, stages)
        result.notes += [*ccache.hints(self._cell, project.cells), *unreusable_notes(stages.workspace.build)]
        return result


def _add_build_and_tests(result: CellResult, stages: Stages) -> None:
    built, tested = stages.built, stages.tested
    result.status = cell_results.status(stages)
    result.compiled.compilations, result.compiled.shared = built.compilations, built.shared
    result.blocked = built.blocked
    result.tests, result.suites = tested.tests, tested.suites
    result.groups, result.stand_ins = tested.groups, tested.stand_ins
    result.inner, result.unnamed, result.produced = tested.inner, tested.unnamed, tested.produced
    result.failures, result.problems = tested.failures, tested.problems
    result.notes += tested.notes
    result.gaps = [*stages.nested.gaps, *unmet_claims(stages.workspace, stages.units), *tested.gaps, *result.gaps]


class _Finished(NamedTuple):
    result: CellResult
    is_unmatched: bool
    """The cell stopped before its audits, because `--tests` matches none of its tests."""
    context: AuditContext | None
    """That of its audits, where reach is to be measured."""


def _run_cell(request: Request, cell: Cell) -> _Finished:
    with occupy(request, cell) as folder:
        run = _CellRun(request, cell, folder)
        result = run.isolation.run(run.work)
        run.isolation.finish(result, run.stages)
        result.definition = request.project.definition(cell)
        result.narrowed, result.finished, result.seconds = request.tests, now(), round(run.seconds, 3)
        measures = cell == request.measuring and run.context and plan_reach(request, run.context, result)
        request.project.save(result)
    if run.is_unmatched:
        request.progress.enter(cell.id, "no test matches")
    else:
        request.progress.finish(result)
    return _Finished(result, run.is_unmatched, run.context if measures else None)


def _run_each(request: Request, cells: Sequence[Cell]) -> dict[str, _Finished]:
    # One more than the budget, so that a cell which waits for its turn leaves no core idle.
    finished = process.in_threads(
        lambda cell: _run_cell(request, cell), ccache.longest_queue_first(cells), request.pool.size + 1
    )
    return {each.result.id: each for each in finished}


def run_cells(request: Request, cells: Sequence[Cell]) -> list[CellResult]:
    finished = _run_each(request, cells)
    unmatched = [cell for cell in cells if finished[cell.id].is_unmatched]
    if 0 < len(unmatched) < len(cells):
        # The expression is no typo: its tests exist in some cells only.
        finished |= _run_each(replace(request, needs_match=False), unmatched)
    for each in finished.values():
        if each.context and request.measuring:
            add_reach(request, request.measuring, each.context, each.result)
    return [request.project.secrets.in_result(finished[cell.id].result) for cell in cells]
