"""Configures, builds, tests and audits cells. `buildparity run` and the nox sessions both come through here."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator import audits, process
from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.view import view_of
from orchestrator.building import ccache
from orchestrator.building.claims import unmet_claims
from orchestrator.building.ignored_files import hiding_gaps
from orchestrator.building.reuse import unreusable_notes
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.cell_results import Pieces, Remarks, audit, build_result
from orchestrator.pipeline.conclude import now
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.reach import plan_reach, with_reach
from orchestrator.pipeline.request import Request, lock_cell
from orchestrator.pipeline.source_writes import shared_output_gaps
from orchestrator.results.model import CellResult
from orchestrator.stages import Plan, Stage, Stages, stages_for
from orchestrator.text import for_log, one_line


class _Outcome(NamedTuple):
    """What running one cell gave."""

    pieces: Pieces
    asserts: AssertIndex | None = None
    """The index of its asserts. Once the cell has finished, it is kept only if the reach build is due."""
    is_unmatched: bool = False
    """The cell stopped before its audits, because `--tests` matches none of its tests."""


class _CellRun:
    """Runs one cell's steps, with the locks, the progress lines and the timing of each."""

    def __init__(self, request: Request, cell: Cell, folder: Path) -> None:
        self._request, self._cell, self._folder = request, cell, folder
        self._isolation = Isolation(request, cell, folder)
        self._seconds = 0.0
        """Leaves out the time spent waiting for other cells."""
        self._stages: Stages | None = None

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        """Shows a phase as progress, and adds its duration to the cell's time."""
        log = self._folder / "logs" / "build.log" if phase == "building" else None
        self._request.progress.enter(self._cell.id, phase, log)
        started = time.monotonic()
        yield
        self._seconds += time.monotonic() - started

    @contextmanager
    def _around(self, stage: Stage) -> Iterator[None]:
        """Holds the locks that a stage needs, and afterwards checks what it wrote among the sources."""
        with ExitStack() as held:
            if stage == "building":
                held.enter_context(ccache.build_lock(self._request.project.out, self._cell))
            if stage == "testing":
                held.enter_context(self._isolation.testing(self._stages))
            with self._timed(stage):
                yield
        self._isolation.check_writes()

    def _attempt(self) -> _Outcome:
        """Configures, builds, tests and audits the cell once."""
        request, cell = self._request, self._cell
        project, sources = request.project, request.before.files
        self._stages = stages = stages_for(project, cell, self._folder, request.pool, sources, self._around)
        stages.on_slow_test = lambda news: request.progress.enter(
            cell.id, f"testing, and {for_log(one_line(project.secrets.in_excerpt(news)))}"
        )
        stages.run(Plan("test", request.tests))
        pieces = Pieces(cell.id, stages.workspace.cell.settings, stages.configured, stages.built)
        if pieces.stopped_early:
            return _Outcome(pieces)
        if request.needs_match and stages.built.ok and stages.tested.pattern_matched_nothing:
            remarks = Remarks(problems=[f"no test matches '{request.tests}'"])
            return _Outcome(replace(pieces, remarks=remarks), is_unmatched=True)
        with self._timed("auditing"):
            view = replace(view_of(stages, built=stages.built.ok), changed_lines=request.changes)
            asserts = AssertIndex(view)
            audited = audit(view, list(audits.AUDITS), asserts)
        build_gaps = [*stages.nested.gaps, *unmet_claims(stages.workspace, stages.units)]
        hidden = hiding_gaps(stages.builder.project, stages.workspace, view.includes, stages.tree, stages.units)
        remarks = Remarks(
            gaps=[*hidden, *shared_output_gaps(project, stages)],
            notes=[*ccache.hints(cell, project.cells), *unreusable_notes(stages.workspace.build)],
        )
        pieces = replace(pieces, build_gaps=build_gaps, tested=stages.tested, audited=audited, remarks=remarks)
        return _Outcome(pieces, asserts)

    def run(self) -> _Outcome:
        """Runs the cell until no other cell has disturbed it, and decides whether to measure reach in it."""
        request = self._request
        pieces, asserts, is_unmatched = self._isolation.run(self._attempt)
        sources = self._isolation.source_use(self._stages)
        reach = Remarks()
        if asserts and self._cell == request.measuring:
            reach = plan_reach(request, asserts, pieces.tested, self._seconds)
        pieces = replace(
            pieces,
            sources=sources,
            reach=reach,
            definition=request.project.definition(self._cell),
            narrowed=request.tests,
            finished=now(),
            seconds=self._seconds,
        )
        return _Outcome(pieces, asserts if reach.audits else None, is_unmatched)


class _Saved(NamedTuple):
    """A cell's saved result, and what it was built from."""

    result: CellResult
    outcome: _Outcome


def _save(request: Request, outcome: _Outcome) -> _Saved:
    result = build_result(outcome.pieces)
    request.project.save(result)
    return _Saved(result, outcome)


def _run_cell(request: Request, cell: Cell) -> _Saved:
    with lock_cell(request, cell) as folder:
        saved = _save(request, _CellRun(request, cell, folder).run())
    if saved.outcome.is_unmatched:
        request.progress.enter(cell.id, "no test matches")
    else:
        request.progress.finish(cell.id, saved.result.status, saved.result.seconds)
    return saved


def _run_each(request: Request, cells: Sequence[Cell]) -> dict[str, _Saved]:
    """Runs the cells in parallel, and returns their results by id."""
    # One more than the budget, so that a cell which waits for a lock leaves no core idle.
    saved = process.in_threads(
        lambda cell: _run_cell(request, cell), ccache.longest_queue_first(cells), request.pool.size + 1
    )
    return {each.result.id: each for each in saved}


def run_cells(request: Request, cells: Sequence[Cell]) -> list[CellResult]:
    """Runs the cells and then the reach build, saves each result, and returns them with secrets masked."""
    saved = _run_each(request, cells)
    unmatched = [cell for cell in cells if saved[cell.id].outcome.is_unmatched]
    if 0 < len(unmatched) < len(cells):
        # The expression is no typo: its tests exist in some cells only.
        saved |= _run_each(replace(request, needs_match=False), unmatched)
    for cell in cells:
        outcome = saved[cell.id].outcome
        if outcome.asserts:
            saved[cell.id] = _save(request, _Outcome(with_reach(request, cell, outcome.asserts, outcome.pieces)))
    return [request.project.secrets.in_result(saved[cell.id].result) for cell in cells]
