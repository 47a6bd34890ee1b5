"""Configures a cell, unless its tree is shown to equal a new one."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import process
from orchestrator.building import ccache, tree_record
from orchestrator.building.cmake import ninja
from orchestrator.building.cmake import tree as cmake
from orchestrator.building.cmake.arguments import SCRIPT, cell_script, cmake_arguments, cmake_program, toolchain_flags
from orchestrator.building.environment import ignored_variables, variable_digests
from orchestrator.building.failures import configure_failures, disk_is_full, machine_gap, machine_trouble
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean, read_configure_output
from orchestrator.digests import digest
from orchestrator.matrix.cells import variable_name
from orchestrator.results import files
from orchestrator.results.model import Failure, Gap
from orchestrator.sources.files import read_text
from orchestrator.toolchain import commands

_OLDEST_POLICIES = (3, 5)


@dataclass(frozen=True)
class Configured:
    """The outcome of configuring a cell."""

    failures: list[Failure] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    """The user's variables that CMake ignored."""
    generated: str = ""
    """A digest of the commands, tests and files that CMake wrote."""
    notes: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """The machine failed, so the cell has no result."""
    reused: bool = False

    @property
    def ok(self) -> bool:
        return not (self.failures or self.gaps)


def _configuration(workspace: CellWorkspace, output: str) -> tree_record.Configuration:
    tree = cmake.CMakeTree(workspace.build)
    code = "\n".join(read_text(path) for path in tree.inputs if path.suffix in (".txt", ".cmake"))
    minimums = re.findall(r"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+(?:[\d.]+\.\.\.)?(\d+)\.(\d+)", code)
    users = set(map(variable_name, workspace.cell.cmake))
    return tree_record.Configuration(
        unused=[name for name in cmake.unused_variables(output) if name in users],
        too_old=any((int(major), int(minor)) < _OLDEST_POLICIES for major, minor in minimums),
        generated=_generated(workspace.build),
    )


def _generated(build: Path) -> str:
    digests = {}
    for folder, folders, names in os.walk(build):
        folders[:] = [name for name in folders if name not in ("CMakeFiles", "_deps") and name[0] != "."]
        for path in (Path(folder, name) for name in names if name not in ("CMakeCache.txt", SCRIPT) and name[0] != "."):
            digests[str(path.relative_to(build))] = digest(read_text(path).replace(str(build), ""))
    return digest(digests)


def _run_cmake(workspace: CellWorkspace, argv: list[str], script: str) -> process.Step:
    cmake.request_facts(workspace.build)
    (workspace.build / SCRIPT).write_text(script, encoding="utf-8")
    env = dict(tree_record.watching(workspace, workspace.configure_env))
    if flags := toolchain_flags(workspace.cell):
        env |= {name: f"{env.get(name, '')} {shlex.join(flags)}" for name in ("CFLAGS", "CXXFLAGS")}
    with workspace.pool.slots():
        timeout = workspace.project.spec.timeouts.configure
        return process.run(argv, cwd=workspace.build, env=env, log=workspace.logs / "configure.log", timeout=timeout)


def _configured(workspace: CellWorkspace, configuration: tree_record.Configuration, reused: bool) -> Configured:
    notes = []
    if configuration.too_old and not workspace.project.spec.cmake_program:
        notes.append("The project asks for a CMake older than 3.5, so it ran with CMAKE_POLICY_VERSION_MINIMUM=3.5.")
    if ignored := ignored_variables(workspace.cell):
        notes.append(f"Ignored from the environment: {', '.join(ignored)}. To use them, set them under `env`.")
    return Configured(unused=configuration.unused, generated=configuration.generated, notes=notes, reused=reused)


def _failed(workspace: CellWorkspace, output: str, step: process.Step) -> Configured | None:
    if disk_is_full(workspace):
        return Configured(gaps=[machine_gap("configuring", "the disk is full")])
    if step.ok:
        is_whole = (workspace.build / "build.ninja").exists() and cmake.CMakeTree(workspace.build).reply("codemodel")
        return None if is_whole else Configured(gaps=[machine_gap("configuring", "CMake wrote no build files")])
    if trouble := machine_trouble(output, step):
        return Configured(gaps=[machine_gap("configuring", trouble)])
    if not step.timed_out and not read_configure_output(clean(output)):
        trouble = f"CMake ended with status {step.exit_code} and did not say why"
        return Configured(gaps=[machine_gap("configuring", trouble)])
    return Configured(failures=configure_failures(workspace, output, step))


def configure(workspace: CellWorkspace, fresh: bool = False) -> Configured:
    project, cell, env = workspace.project, workspace.cell, workspace.configure_env
    argv = [cmake_program(project), *cmake_arguments(project, cell, workspace.build)]
    script = cell_script(cell, ccache.launcher(workspace))
    programs = [commands.identity(name, env) for name in (argv[0], ninja.program())]
    # A program that is no longer built must not stay behind.
    targets = [project.spec.targets, [suite.targets for suite in cell.suites]]
    recipe = digest([argv, script, programs, targets, cell.env, project.out.generation])
    files.claim(workspace.build)
    sources = project.list_files()
    if not fresh and (configuration := tree_record.take_over(workspace.build, recipe, env, sources)):
        return _configured(workspace, configuration, reused=True)

    tree_record.distrust(workspace.build)  # in case emptying it is cut short
    files.empty(workspace.build)
    tree_record.save(workspace.build, tree_record.TreeRecord(recipe=recipe, env=variable_digests(env), sources=sources))
    step = _run_cmake(workspace, argv, script)
    tree_record.note_accesses(workspace.build, configuring=True)
    output = read_text(workspace.logs / "configure.log")
    if failed := _failed(workspace, output, step):
        return failed
    configuration = _configuration(workspace, output)
    tree_record.note_configuration(workspace.build, configuration, env)
    return _configured(workspace, configuration, reused=False)
