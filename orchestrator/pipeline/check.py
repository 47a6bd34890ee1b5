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
from orchestrator.audits.context import AuditContext
from orchestrator.audits.module_interfaces import compile_interfaces
from orchestrator.building.builder import ExistingTree
from orchestrator.building.claims import unmet_claims
from orchestrator.building.ignored_files import hiding_gaps
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline import cell_results
from orchestrator.pipeline.changes import Changed, reached_by
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.request import Request, occupy
from orchestrator.results.model import CellResult
from orchestrator.stages import Plan, Stage, Stages, stages_for
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand


def _checked(context: AuditContext, kinds: Sequence[str], is_built: bool = False) -> CellResult:
    """Compiles the units that NDEBUG can change, and runs those audits. Current objects of a built tree count."""
    parity = CompileOutcome()
    if any(unit.modules.interface for unit in context.units):
        interfaces = compile_interfaces(context)
        context, parity = replace(context, units=interfaces.units), interfaces.outcome
    units = [unit for unit in changed_by_ndebug(context) if not unit.modules.interface]
    if is_built:
        units = [unit for unit in units if unit.modules.imports or unit.output not in context.up_to_date]
    parity += compile_parity(context, units)
    if context.changed is not None and not context.units:
        kinds = [kind for kind in kinds if kind != "ndebug"]
    result = cell_results.audited(context, kinds)
    result.failures, result.gaps = parity.failures, [*parity.gaps, *result.gaps]
    if parity.failures:
        result.status = "build-failed"
    return result


def _finish(request: Request, result: CellResult, started: float) -> CellResult:
    result.seconds = round(time.monotonic() - started, 3)
    request.progress.finish(result)
    return result


def _flipped(units: Sequence[CompileCommand], asserts: str) -> list[CompileCommand]:
    # A target that alone has -UNDEBUG is never compiled without asserts.
    is_per_target = not all("-UNDEBUG" in unit.flags for unit in units)
    flipped = []
    for unit in units:
        keeps_asserts = is_per_target and "-UNDEBUG" in unit.flags
        flags = unit.flags if keeps_asserts else commands.with_asserts(unit.flags, asserts)
        flipped.append(unit.with_flags(flags))
    return flipped


def _other_side(request: Request, context: AuditContext) -> CellResult:
    """The result of a cell like this one, but for NDEBUG."""
    started, cell = time.monotonic(), context.workspace.cell
    if cell.settings["asserts"] == "on":
        other = replace(cell, id=f"{cell.id}+NDEBUG", settings=cell.settings | {"asserts": "off"})
    else:
        other = replace(cell, id=f"{cell.id}+asserts", settings=cell.settings | {"asserts": "on"})
    request.progress.enter(other.id, "compiling")
    units = _flipped(context.units, other.settings["asserts"])
    context = replace(context, workspace=replace(context.workspace, cell=other), units=units, own_includes=False)
    return _finish(request, _checked(context, ["macro-policy"]), started)


def _add_build(result: CellResult, stages: Stages) -> None:
    """Adds what came of building the generated headers."""
    built = stages.built
    result.failures, result.blocked = [*built.failures, *result.failures], built.blocked
    result.gaps = [*stages.nested.gaps, *unmet_claims(stages.workspace, stages.units), *result.gaps]
    if built.failures:
        result.status = "build-failed"
    if not stages.tree.units:
        result.problems = ["it compiles no C or C++ file"]


def _check_in(
    request: Request, cell: Cell, folder: Path, isolation: Isolation, changed: Changed, both_sides: bool
) -> tuple[Stages, list[CellResult]]:
    @contextmanager
    def around(stage: Stage) -> Iterator[None]:
        request.progress.enter(cell.id, "compiling" if stage == "building" else stage)
        yield
        isolation.check_writes()

    started = time.monotonic()
    stages = stages_for(request.project, cell, folder, request.pool, request.before.files, around)
    stages.run(Plan("headers"))
    if early := cell_results.stopped_early(stages):
        return stages, [early]
    units = [unit for unit in stages.units if unit.output not in stages.built.unbuilt and not stages.built.stopped]
    context = reached_by(changed, AuditContext.of(stages, units))
    result = _checked(context, audits.WITHOUT_BUILD)
    _add_build(result, stages)
    result.gaps += hiding_gaps(stages.builder.project, stages.workspace, context.includes, context.tree, units)
    _finish(request, result, started)
    return stages, [result, _other_side(request, context)] if both_sides else [result]


def check_cells(request: Request, cells: Sequence[Cell], changed: Changed) -> list[CellResult]:
    one_sided = len({cell.settings["asserts"] for cell in cells}) == 1

    def check(cell: Cell) -> list[CellResult]:
        with occupy(request, cell) as folder:
            isolation = Isolation(request, cell, folder, tests=False)
            stages, results = isolation.run(lambda: _check_in(request, cell, folder, isolation, changed, one_sided))
            for result in results:
                isolation.finish(result, stages)
        return results

    found = process.in_threads(check, cells, request.pool.size + 1)
    return [result for results in found for result in results]


def _on_in_most(holds: Sequence[bool]) -> str:
    return "on" if 2 * sum(holds) > len(holds) else "off"


def check_tree(request: Request, existing: ExistingTree, changed: Changed) -> list[CellResult]:
    """Checks a tree of the user's. It has already compiled its own side, wherever its objects are up to date."""
    project, build_type = request.project, existing.build_type
    name = build_type if build_type.replace("_", "").isalnum() else "Custom"
    cell = Cell(name, {"build_type": name}, build_type, env=project.spec.env)
    with occupy(request, cell) as folder:
        started = time.monotonic()
        stages = stages_for(project, cell, folder, request.pool, request.before.files, existing=existing)
        units = stages.builder.existing_units()
        if not units:
            raise UserError(f"{existing.build} compiles no C or C++ file.")
        cell.settings["asserts"] = _on_in_most([not commands.defines_ndebug(unit.flags) for unit in units])
        cell.settings["optimized"] = _on_in_most([commands.optimization(unit.flags) != "-O0" for unit in units])
        request.progress.enter(cell.id, "auditing")
        context = reached_by(changed, AuditContext.of(stages, units))

        def own_side() -> CellResult:
            result = _checked(context, audits.WITHOUT_BUILD, is_built=True)
            result.gaps += stages.builder.nested(built=False).gaps
            return _finish(request, result, started)

        sides: list[Callable[[], CellResult]] = [own_side, partial(_other_side, request, context)]
        # For macros and for modules, the two sides write the same scratch files.
        takes_turns = project.spec.audits.macros or any(unit.modules.is_used for unit in context.units)
        return process.in_threads(lambda side: side(), sides, 1 if takes_turns else 2)
