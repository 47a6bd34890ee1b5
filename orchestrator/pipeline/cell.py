"""Configures, builds, tests and audits one cell. `buildparity run` and the nox sessions both come through here."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Protocol

from orchestrator import audits, process
from orchestrator.audits import ndebug
from orchestrator.audits.subject import Subject
from orchestrator.building import sharing
from orchestrator.building.bench import Bench
from orchestrator.building.build import build
from orchestrator.building.configure import Configured, configure
from orchestrator.core.cells import Cell
from orchestrator.jobs import JobPool
from orchestrator.model import FAILING, CellResult, CellStatus, Compiled
from orchestrator.pipeline.testing import Suites
from orchestrator.project import Project
from orchestrator.store import files
from orchestrator.tools import compiler, sources
from orchestrator.tools.cmake import Tree

_BUSY = "busy"


class Progress(Protocol):
    def enter(self, cell: str, phase: str, log: Path | None = None) -> None: ...

    def finish(self, result: CellResult) -> None: ...


@dataclass(frozen=True)
class Request:
    """What a command asks of all its cells."""

    project: Project
    pool: JobPool
    progress: Progress
    before: sources.Snapshot
    fresh: bool = False
    tests: str | None = None


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


def take_snapshot(project: Project) -> sources.Snapshot:
    # The matrix is no part of the state: what matters of it is in each cell's definition.
    skipped, source = {project.out.path, project.file}, project.source
    own = sources.snapshot(project.root, source if source.is_relative_to(project.root) else project.root, skipped)
    if source.is_relative_to(project.root):
        return own
    return own.with_other(sources.snapshot(source, source, skipped), os.path.relpath(source, project.root))


@contextmanager
def occupy(request: Request, cell: Cell, foreign_build: Path | None = None) -> Iterator[Bench]:
    """Has a cell's folder to itself."""
    out = request.project.out
    bench = Bench(request.project, cell, out.cell(cell.id), request.pool, request.before.files, foreign_build)
    with out.lock(f"cell-{cell.id}", lambda pid: request.progress.enter(cell.id, f"waiting for process {pid}")):
        busy = files.claim(bench.scratch) / _BUSY
        if busy.exists():  # a run was killed here, and its compilers or tests may live on
            process.end_owned(str(bench.folder))
            process.end_owned(f"{bench.folder}/tests")
        files.empty(bench.scratch)
        busy.touch()
        yield bench
        busy.unlink()


def real_flags(bench: Bench, units: Sequence[compiler.Unit]) -> list[str]:
    options = dict.fromkeys(option for unit in units for option in unit.options)
    return [bench.locator.portable(" ".join(option)) for option in options if not compiler.is_search_path(option)]


def how_compiled(units: Sequence[compiler.Unit], facts: dict[str, object]) -> Compiled:
    levels = Counter(compiler.optimization(unit.flags) for unit in units)
    files, live = ndebug.counts(facts["ndebug"]) if "ndebug" in facts else (len(units), None)
    return Compiled(optimization=levels.most_common(1)[0][0] if levels else "", files=files, asserts_live=live)


def unconfigured(cell: Cell, configured: Configured) -> CellResult:
    return CellResult(
        id=cell.id,
        settings=cell.settings,
        status="missing" if configured.problems else "configure-failed",
        failures=configured.failures,
        problems=configured.problems,
    )


def _work(request: Request, bench: Bench) -> tuple[CellResult, float]:
    """The result, and the time that the cell only waited for others."""
    cell, spec, progress = bench.cell, request.project.spec, request.progress
    progress.enter(cell.id, "configuring")
    configured = configure(bench, request.fresh)
    if not configured.ok:
        return unconfigured(cell, configured), 0

    tree = Tree(bench.build)
    suites = Suites(bench, tree, request.tests)
    targets, queued = suites.targets(), time.monotonic()
    with sharing.turn(bench):
        waited = time.monotonic() - queued
        progress.enter(cell.id, "building", bench.logs / "build.log")
        built = build(bench, targets)
    if built.problems:
        return CellResult(id=cell.id, settings=cell.settings, status="missing", problems=built.problems), waited

    queued = time.monotonic()
    with request.project.out.lock("tests") if cell.suites and not spec.overlap_tests else nullcontext():
        waited += time.monotonic() - queued
        if cell.suites:
            progress.enter(cell.id, "testing")
        tested = suites.run(built, spec.reruns)

    progress.enter(cell.id, "auditing")
    tree = Tree(bench.build)
    units = tree.units_for(targets)
    facts, gaps = audits.collect(Subject(bench, tree, units, built.ok, None, tested.programs, configured))

    status: CellStatus = "failed" if FAILING.intersection(tested.tests.values()) else "passed"
    result = CellResult(
        id=cell.id,
        settings=cell.settings,
        status="missing" if tested.problems else status if built.ok else "build-failed",
        compiled=how_compiled(units, facts).model_copy(
            update={"compilations": built.compilations, "shared": built.shared}
        ),
        flags=real_flags(bench, units),
        tests=tested.tests,
        suites=tested.suites,
        groups=tested.groups,
        stand_ins=tested.stand_ins,
        failures=tested.failures,
        blocked=built.blocked,
        audits=facts,
        gaps=[*tested.gaps, *gaps],
        notes=[*configured.notes, *tested.notes, *sharing.hints(bench)],
        problems=tested.problems,
    )
    return result, waited


def run_cell(request: Request, cell: Cell) -> CellResult:
    project, before = request.project, request.before
    with occupy(request, cell) as bench:
        started = time.monotonic()
        result, waited = _work(request, bench)
        begun, configured = (
            (sources.stamp(path) or (0, 0))[0] for path in (bench.scratch / _BUSY, bench.logs / "configure.log")
        )
        written = sources.written(project.root, before, take_snapshot(project), (begun, configured))
        result = result.model_copy(
            update={
                "definition": project.definition(cell),
                "source": before.state.model_copy(update={"written": written}),
                "narrowed": request.tests,
                "finished": now(),
                "seconds": round(time.monotonic() - started - waited, 3),
            }
        )
        project.out.save(result)
    request.progress.finish(result)
    return result


def run_cells(request: Request, cells: Sequence[Cell]) -> list[CellResult]:
    # One more than the budget, so that a cell which waits for its turn leaves no core idle.
    results = process.in_threads(
        lambda cell: run_cell(request, cell), sharing.longest_queue_first(cells), request.pool.size + 1
    )
    by_id = {result.id: result for result in results}
    return [by_id[cell.id] for cell in cells]
