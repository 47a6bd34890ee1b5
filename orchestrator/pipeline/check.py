"""`buildparity check`: compile parity and the audits that need no build."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator import audits, process
from orchestrator.audits.compile_parity import CompileOutcome, changed_by_ndebug, compile_parity
from orchestrator.audits.module_interfaces import compile_interfaces
from orchestrator.audits.view import BuildView, view_of
from orchestrator.building.builder import ExistingTree
from orchestrator.building.claims import unmet_claims
from orchestrator.building.ignored_files import hiding_gaps
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.cell_results import Pieces, Remarks, audit, build_result
from orchestrator.pipeline.changes import Changed, reached_by
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.request import Request, lock_cell
from orchestrator.results.model import CellResult, Gap
from orchestrator.stages import Plan, Stage, Stages, stages_for
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.moc import fitting_moc
from orchestrator.toolchain.unit import Unit


def _compile_and_audit(view: BuildView, kinds: Sequence[str], is_built: bool = False) -> Pieces:
    """Compiles the units that NDEBUG can change, and runs the audits. It skips a built tree's up-to-date objects."""
    parity = CompileOutcome()
    if any(unit.modules.interface for unit in view.units):
        interfaces = compile_interfaces(view)
        view, parity = replace(view, units=interfaces.units), interfaces.outcome
    units = [unit for unit in changed_by_ndebug(view) if not unit.modules.interface]
    if is_built:
        units = [unit for unit in units if unit.modules.imports or not unit.recorded]
    parity += compile_parity(view, units)
    if view.changed is not None and not view.units:
        kinds = [kind for kind in kinds if kind != "ndebug"]
    cell = view.workspace.cell
    return Pieces(cell.id, cell.settings, parity=parity, audited=audit(view, kinds))


def _finish(request: Request, pieces: Pieces, started: float) -> Pieces:
    """Shows that a cell is done, and returns its pieces with the time that it took."""
    seconds = time.monotonic() - started
    request.progress.finish(pieces.id, pieces.status, seconds)
    return replace(pieces, seconds=seconds)


def _with_asserts(units: Sequence[Unit], asserts: str) -> list[Unit]:
    """Returns the units with asserts turned `on` or `off`."""
    # A target that alone has -UNDEBUG is never compiled without asserts.
    is_per_target = not all("-UNDEBUG" in unit.flags for unit in units)
    flipped = []
    for unit in units:
        keeps_asserts = is_per_target and "-UNDEBUG" in unit.flags
        flags = unit.flags if keeps_asserts else commands.with_asserts(unit.flags, asserts)
        flipped.append(unit.variant(fitting_moc(unit, flags)))
    return flipped


def _check_other_side(request: Request, view: BuildView) -> Pieces:
    """Checks the cell again with NDEBUG flipped, as an extra cell."""
    started, cell = time.monotonic(), view.workspace.cell
    if cell.settings["asserts"] == "on":
        other = replace(cell, id=f"{cell.id}+NDEBUG", settings=cell.settings | {"asserts": "off"})
    else:
        other = replace(cell, id=f"{cell.id}+asserts", settings=cell.settings | {"asserts": "on"})
    request.progress.enter(other.id, "compiling")
    units = _with_asserts(view.units, other.settings["asserts"])
    view = replace(view, workspace=replace(view.workspace, cell=other), units=units)
    return _finish(request, _compile_and_audit(view, ["macro-policy"]), started)


def _check_cell(
    request: Request, cell: Cell, folder: Path, isolation: Isolation, changed: Changed, both_sides: bool
) -> tuple[Stages, list[Pieces]]:
    """Configures a cell, builds its generated headers, and checks one or both sides of NDEBUG."""

    @contextmanager
    def around(stage: Stage) -> Iterator[None]:
        request.progress.enter(cell.id, "compiling" if stage == "building" else stage)
        yield
        isolation.check_writes()

    started = time.monotonic()
    stages = stages_for(request.project, cell, folder, request.pool, request.before.files, around)
    stages.run(Plan("headers"))
    pieces = Pieces(cell.id, stages.workspace.cell.settings, stages.configured, stages.built)
    if pieces.stopped_early:
        return stages, [pieces]
    units = [unit for unit in stages.units if unit.output not in stages.built.unbuilt and not stages.built.stopped]
    view = reached_by(changed, view_of(stages, units))
    checked = _compile_and_audit(view, audits.WITHOUT_BUILD)
    build_gaps = [*stages.nested.gaps, *unmet_claims(stages.workspace, stages.units)]
    remarks = Remarks(
        gaps=hiding_gaps(stages.builder.project, stages.workspace, view.includes, view.tree, units),
        problems=[] if stages.tree.units else ["it compiles no C or C++ file"],
    )
    pieces = replace(pieces, build_gaps=build_gaps, parity=checked.parity, audited=checked.audited, remarks=remarks)
    own_side = _finish(request, pieces, started)
    return stages, [own_side, _check_other_side(request, view)] if both_sides else [own_side]


def check_cells(request: Request, cells: Sequence[Cell], changed: Changed) -> list[CellResult]:
    """Checks the cells in parallel. If all are on one side of NDEBUG, each is also checked on the other."""
    one_sided = len({cell.settings["asserts"] for cell in cells}) == 1

    def check(cell: Cell) -> list[CellResult]:
        with lock_cell(request, cell) as folder:
            isolation = Isolation(request, cell, folder, tests=False)
            stages, sides = isolation.run(lambda: _check_cell(request, cell, folder, isolation, changed, one_sided))
            sources = isolation.source_use(stages)
        return [build_result(replace(pieces, sources=sources)) for pieces in sides]

    found = process.in_threads(check, cells, request.pool.size + 1)
    return [result for results in found for result in results]


def _majority(holds: Sequence[bool]) -> str:
    """Returns `on` if more than half of the values are true, and otherwise `off`."""
    return "on" if 2 * sum(holds) > len(holds) else "off"


def _outdated_tree(stages: Stages) -> list[Gap]:
    """Returns a gap if the user's tree may lack files or flags, as it is older than its build files."""
    if not (names := sorted(stages.workspace.locator.name(path).name for path in stages.builder.newer_build_files())):
        return []
    return [Gap(check="build", reason=f"the tree is older than {some(names, 3)}", remedy="Build it again.")]


def check_tree(request: Request, existing: ExistingTree, changed: Changed) -> list[CellResult]:
    """Checks a tree that the user has built, on both sides of NDEBUG."""
    project, build_type = request.project, existing.build_type
    name = build_type if build_type.replace("_", "").isalnum() else "Custom"
    cell = Cell(name, {"build_type": name}, build_type, env=project.spec.env)
    with lock_cell(request, cell) as folder:
        started = time.monotonic()
        stages = stages_for(project, cell, folder, request.pool, request.before.files, existing=existing)
        units = stages.builder.existing_units()
        if not units:
            raise UserError(f"{existing.build} compiles no C or C++ file.")
        cell.settings["asserts"] = _majority([not commands.defines_ndebug(unit.flags) for unit in units])
        cell.settings["optimized"] = _majority([commands.optimization(unit.flags) != "-O0" for unit in units])
        request.progress.enter(cell.id, "auditing")
        view = reached_by(changed, view_of(stages, units))

        def own_side() -> Pieces:
            pieces = _compile_and_audit(view, audits.WITHOUT_BUILD, is_built=True)
            gaps = [*stages.builder.nested(built=False).gaps, *_outdated_tree(stages)]
            return _finish(request, replace(pieces, build_gaps=gaps), started)

        sides: list[Callable[[], Pieces]] = [own_side, partial(_check_other_side, request, view)]
        # For macros and for modules, the two sides write the same scratch files.
        is_serial = project.spec.audits.macros or any(unit.modules.is_used for unit in view.units)
        return process.in_threads(lambda side: build_result(side()), sides, 1 if is_serial else 2)
