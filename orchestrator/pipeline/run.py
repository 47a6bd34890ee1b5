"""Configures, builds, tests and audits one cell. `buildparity run` and the nox sessions both come through here."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Protocol

from orchestrator import audits, process
from orchestrator.audits.context import AuditContext
from orchestrator.audits.ndebug import audit as ndebug
from orchestrator.building import ccache, tree_record
from orchestrator.building.cmake.build import build
from orchestrator.building.cmake.configure import Configured, configure
from orchestrator.building.cmake.nested import nested_gaps, nested_units
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.isolation import Isolation
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import FAILING, CellResult, CellStatus, Compiled
from orchestrator.sources.snapshot import Snapshot
from orchestrator.testing.suites import Suites
from orchestrator.toolchain import commands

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
    before: Snapshot
    tests: str | None = None


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@contextmanager
def occupy(request: Request, cell: Cell, foreign_build: Path | None = None) -> Iterator[CellWorkspace]:
    """Has a cell's folder to itself."""
    out = request.project.out
    workspace = CellWorkspace(
        request.project, cell, out.cell(cell.id), request.pool, request.before.files, foreign_build
    )
    with out.lock(
        f"cell-{workspace.folder.name}", lambda pid: request.progress.enter(cell.id, f"waiting for process {pid}")
    ):
        busy = files.claim(workspace.scratch) / _BUSY
        if busy.exists():  # a run was killed here, and its compilers or tests may live on
            process.end_owned(str(workspace.folder))
            process.end_owned(f"{workspace.folder}/tests")
        files.empty(workspace.scratch)
        busy.touch()
        yield workspace
        busy.unlink()


def real_flags(workspace: CellWorkspace, units: Sequence[commands.CompileCommand]) -> list[str]:
    options = dict.fromkeys(option for unit in units for option in unit.options)
    return [workspace.locator.portable(" ".join(option)) for option in options if not commands.is_search_path(option)]


def how_compiled(units: Sequence[commands.CompileCommand], facts: dict[str, object]) -> Compiled:
    levels = Counter(commands.optimization(unit.flags) for unit in units)
    files, live = ndebug.counts(facts["ndebug"]) if "ndebug" in facts else (len(units), None)
    return Compiled(optimization=levels.most_common(1)[0][0] if levels else "", files=files, asserts_live=live)


def unconfigured(cell: Cell, configured: Configured) -> CellResult:
    return CellResult(
        id=cell.id,
        settings=cell.settings,
        status="missing" if configured.gaps else "configure-failed",
        failures=configured.failures,
        gaps=configured.gaps,
        problems=[gap.reason for gap in configured.gaps],
    )


class _CellRun:
    """The stages of one cell."""

    def __init__(self, request: Request, workspace: CellWorkspace, isolation: Isolation) -> None:
        self._request, self._workspace, self._isolation = request, workspace, isolation
        self.seconds = 0.0
        """Without the time that it only waited for other cells."""

    @contextmanager
    def _stage(self, name: str, log: Path | None = None) -> Iterator[None]:
        self._request.progress.enter(self._workspace.cell.id, name, log)
        started = time.monotonic()
        yield
        self.seconds += time.monotonic() - started

    def work(self, fresh: bool = False) -> CellResult:
        workspace, cell = self._workspace, self._workspace.cell
        with self._stage("configuring"):
            configured = configure(workspace, fresh)
        self._isolation.check_writes()
        if not configured.ok:
            return unconfigured(cell, configured)

        suites = Suites(workspace, CMakeTree(workspace.build), self._request.tests)
        targets = suites.targets()
        with ccache.turn(workspace), self._stage("building", workspace.logs / "build.log"):
            built = build(workspace, targets)
        self._isolation.check_writes()
        if built.gaps:
            problems = [gap.reason for gap in built.gaps]
            return CellResult(id=cell.id, settings=cell.settings, status="missing", gaps=built.gaps, problems=problems)
        if built.leaves_old_files and configured.reused:
            tree_record.put_away(workspace.build)
            return self.work(fresh=True)

        with ExitStack() as stack:
            if cell.suites:
                stack.enter_context(self._isolation.testing())
                stack.enter_context(self._stage("testing"))
            tested = suites.run(built, workspace.project.spec.reruns)

        with self._stage("auditing"):
            tree, nested = CMakeTree(workspace.build), nested_units(workspace)
            units = [*tree.units_for(targets), *nested]
            facts, gaps = audits.collect(
                AuditContext(workspace, tree, units, built.ok, None, tested.programs, configured)
            )

        status: CellStatus = "failed" if FAILING.intersection(tested.tests.values()) else "passed"
        return CellResult(
            id=cell.id,
            settings=cell.settings,
            status="missing" if tested.problems else status if built.ok else "build-failed",
            compiled=how_compiled(units, facts).model_copy(
                update={"compilations": built.compilations, "shared": built.shared}
            ),
            flags=real_flags(workspace, units),
            tests=tested.tests,
            suites=tested.suites,
            groups=tested.groups,
            stand_ins=tested.stand_ins,
            failures=tested.failures,
            blocked=built.blocked,
            audits=facts,
            gaps=[*nested_gaps(workspace, nested), *tested.gaps, *gaps],
            notes=[*configured.notes, *tested.notes, *ccache.hints(workspace)],
            problems=tested.problems,
        )


def run_cell(request: Request, cell: Cell) -> CellResult:
    project, before = request.project, request.before
    with occupy(request, cell) as workspace:
        isolation = Isolation(workspace, before)
        run = _CellRun(request, workspace, isolation)
        result = isolation.run(run.work)
        result = result.model_copy(
            update={
                "definition": project.definition(cell),
                "source": before.state.model_copy(update={"written": isolation.written}),
                "gaps": [*result.gaps, *isolation.gaps],
                "narrowed": request.tests,
                "finished": now(),
                "seconds": round(run.seconds, 3),
            }
        )
        project.out.save(result)
    request.progress.finish(result)
    return result


def run_cells(request: Request, cells: Sequence[Cell]) -> list[CellResult]:
    # One more than the budget, so that a cell which waits for its turn leaves no core idle.
    results = process.in_threads(
        lambda cell: run_cell(request, cell), ccache.longest_queue_first(cells), request.pool.size + 1
    )
    by_id = {result.id: result for result in results}
    return [by_id[cell.id] for cell in cells]
