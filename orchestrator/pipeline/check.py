"""`buildparity check`: compile parity and the audits that need no build."""

from __future__ import annotations

import json
import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from orchestrator import audits, git, process
from orchestrator.audits.context import AuditContext
from orchestrator.building import tree_record
from orchestrator.building.cmake import ninja
from orchestrator.building.cmake.build import Built, build
from orchestrator.building.cmake.configure import configure
from orchestrator.building.cmake.nested import unbuilt_project_gaps
from orchestrator.building.cmake.tree import CMakeTree, read_units
from orchestrator.building.workspace import CellWorkspace
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.compile_check import Parity, changed_by_ndebug, compile_parity
from orchestrator.pipeline.isolation import Isolation
from orchestrator.pipeline.run import Request, how_compiled, occupy, real_flags, unconfigured
from orchestrator.project import Project
from orchestrator.results.model import CellResult
from orchestrator.testing.suites import Suites
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

Changed = frozenset[str] | None
_CMAKE_CODE = ("CMakeLists.txt", ".cmake", ".in", "Presets.json")


def changed_since(project: Project, files: Sequence[str], ref: str) -> Changed:
    """The files that differ from where this branch left `ref`. None if the change may reach every file."""
    root = project.root
    if not git.head(root):
        raise UserError(f"--since needs git, and {root} is not a checkout with a commit.")
    base = git.git(root, "merge-base", "--end-of-options", ref, "HEAD")
    if not (base.ok and git.is_commit(base.out)):
        raise UserError(f"--since: HEAD shares no known commit with '{ref}'. In a shallow clone, fetch more history.")
    names = git.paths(root, "diff", "--name-only", "--no-renames", "--relative", base.out.strip())
    if not names and not git.git(root, "diff", "--quiet", "--relative", base.out.strip()).ok:
        raise git.GitError(f"git does not say which files have changed since '{ref}'")
    untracked = set(git.paths(root, "ls-files", "--others", "--exclude-standard")).intersection(files)
    paths = [root / name for name in [*names, *untracked]]
    # A folder is a submodule.
    if any(path.name.endswith(_CMAKE_CODE) or path.is_dir() or path == project.file for path in paths):
        return None
    return frozenset(map(str, paths))


def _reached(context: AuditContext, changed: Changed) -> AuditContext:
    record = tree_record.load(context.workspace.build)
    configured_from = [*map(str, context.tree.inputs), *(record.read if record else ())]
    if changed is None or not changed.isdisjoint(configured_from):
        return context
    generated = context.tree.graph.made_from(changed)
    changed |= {os.path.normpath(context.workspace.build / name) for name in generated}
    real = {path: os.path.realpath(path) for path in set().union(*context.includes.values())}
    touched = {path for path, target in real.items() if path in changed or target in changed}
    units = [
        unit for unit in context.units if not (reads := context.includes[unit.output]) or touched.intersection(reads)
    ]
    return replace(context, units=units, changed=changed)


def _result(context: AuditContext, parity: Parity, names: Sequence[str], started: float) -> CellResult:
    cell = context.workspace.cell
    facts, gaps = audits.collect(context, names if context.units else [name for name in names if name != "ndebug"])
    return CellResult(
        id=cell.id,
        settings=cell.settings,
        status="build-failed" if parity.failures else "passed",
        seconds=round(time.monotonic() - started, 3),
        compiled=how_compiled(context.units, facts),
        flags=real_flags(context.workspace, context.units),
        failures=parity.failures,
        audits=facts,
        gaps=[*parity.gaps, *gaps],
        notes=context.configured.notes,
    )


def _other_side(request: Request, context: AuditContext) -> CellResult:
    """A cell like the context's, but for NDEBUG."""
    started, cell = time.monotonic(), context.workspace.cell
    asserts = "off" if cell.settings["asserts"] == "on" else "on"
    name = f"{cell.id}+{'asserts' if asserts == 'on' else 'NDEBUG'}"
    request.progress.enter(name, "compiling")
    # A target that alone has -UNDEBUG is never compiled without asserts.
    insisting = [unit for unit in context.units if "-UNDEBUG" in unit.flags]
    kept = {unit.output for unit in insisting} if len(insisting) < len(context.units) else set()

    def flipped(unit: CompileCommand) -> CompileCommand:
        flags = unit.flags if unit.output in kept else commands.with_asserts(unit.flags, asserts)
        return replace(unit, command=shlex.join([unit.compiler, *flags, "-c", str(unit.file)]))

    workspace = replace(context.workspace, cell=replace(cell, id=name, settings=cell.settings | {"asserts": asserts}))
    other = replace(context, workspace=workspace, units=list(map(flipped, context.units)), own_includes=False)
    result = _result(other, compile_parity(other, changed_by_ndebug(other)), ["macro-policy"], started)
    request.progress.finish(result)
    return result


def generate_headers(workspace: CellWorkspace, tree: CMakeTree, units: Sequence[CompileCommand]) -> Built:
    graph = tree.graph
    first = {name for unit in units for name in graph.maker[unit.output].inputs if name in graph.maker}
    needed = graph.needed_for(first)
    generators = any(graph.maker[name].rule == "CUSTOM_COMMAND" for name in needed if name in graph.maker)
    return build(workspace, sorted(first)) if generators else Built()


def _check_sides(request: Request, workspace: CellWorkspace, changed: Changed, both_sides: bool) -> list[CellResult]:
    cell, started = workspace.cell, time.monotonic()
    request.progress.enter(cell.id, "configuring")
    configured = configure(workspace)
    if not configured.ok:
        return [unconfigured(cell, configured)]
    request.progress.enter(cell.id, "compiling")
    tree = CMakeTree(workspace.build)
    units = tree.units_for(Suites(workspace, tree).targets())
    built = generate_headers(workspace, tree, units)
    units = [unit for unit in units if unit.output not in built.unbuilt and not built.stopped]
    context = _reached(AuditContext(workspace, tree, units, configured=configured), changed)
    parity = compile_parity(context, changed_by_ndebug(context))
    parity = Parity(built.failures + parity.failures, parity.gaps)
    problems = [gap.reason for gap in built.gaps]
    if not tree.units:
        problems.append("it compiles no C or C++ file")
    result = _result(context, parity, audits.WITHOUT_BUILD, started)
    gaps = [*built.gaps, *unbuilt_project_gaps(workspace, tree), *result.gaps]
    result = result.model_copy(update={"problems": problems, "blocked": built.blocked, "gaps": gaps})
    return [result, _other_side(request, context)] if both_sides else [result]


def _check_cell(request: Request, cell: Cell, changed: Changed, both_sides: bool) -> list[CellResult]:
    with occupy(request, cell) as workspace:
        isolation = Isolation(workspace, request.before)
        results = isolation.run(lambda: _check_sides(request, workspace, changed, both_sides))
    request.progress.finish(results[0])
    return [result.model_copy(update={"gaps": [*result.gaps, *isolation.gaps]}) for result in results]


def check_cells(request: Request, cells: Sequence[Cell], changed: Changed) -> list[CellResult]:
    one_sided = len({cell.settings["asserts"] for cell in cells}) == 1
    found = process.in_threads(
        lambda cell: _check_cell(request, cell, changed, one_sided), cells, request.pool.size + 1
    )
    return [result for results in found for result in results]


def _foreign_units(tree: CMakeTree) -> list[CompileCommand]:
    if tree.units:
        return tree.units
    if not (tree.build / "build.ninja").exists():
        raise UserError(
            f"{tree.build} has no compile_commands.json. Configure it with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
        )
    step = process.capture([ninja.program(), "-t", "compdb"], cwd=tree.build, env=os.environ)
    if not (step.ok and step.out.rstrip().endswith("\n]")):
        raise NoVerdictError(f"ninja did not list the commands of {tree.build}: {step.err.strip()[:300]}")
    entries = [entry for entry in json.loads(step.out) if " -c " in entry["command"]]
    return [unit for unit in read_units(tree.build, entries) if unit.language]


def check_tree(request: Request, tree: CMakeTree, changed: Changed) -> list[CellResult]:
    """The tree has already compiled its own side, wherever its objects are up to date."""
    units = _foreign_units(tree)
    wanted = tree.graph.needed_for(["all"])
    units = [
        unit for unit in units if not tree.graph.edges or unit.output in wanted or (tree.build / unit.output).exists()
    ]
    if not units:
        raise UserError(f"{tree.build} compiles no C or C++ file.")

    def most(holds: Sequence[bool]) -> str:
        return "on" if 2 * sum(holds) > len(holds) else "off"

    build_type = tree.cache.get("CMAKE_BUILD_TYPE") or "None"
    name = build_type if build_type.replace("_", "").isalnum() else "Custom"
    settings = {
        "build_type": name,
        "asserts": most([not commands.defines_ndebug(unit.flags) for unit in units]),
        "optimized": most([commands.optimization(unit.flags) != "-O0" for unit in units]),
    }
    cell = Cell(name, settings, build_type, env=request.project.spec.env)
    with occupy(request, cell, tree.build) as workspace:
        started = time.monotonic()
        request.progress.enter(cell.id, "auditing")
        context = _reached(AuditContext(workspace, tree, units), changed)
        stale = [unit for unit in changed_by_ndebug(context) if unit.output not in context.up_to_date]
        result = _result(context, compile_parity(context, stale), audits.WITHOUT_BUILD, started)
        result = result.model_copy(update={"gaps": [*unbuilt_project_gaps(workspace, tree), *result.gaps]})
        request.progress.finish(result)
        return [result, _other_side(request, context)]
