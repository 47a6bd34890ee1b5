"""Configures a cell, unless its tree is shown to equal a new one."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator import process
from orchestrator.building import ccache, dependencies, ninja, reuse, tree_record
from orchestrator.building.builder import Configured
from orchestrator.building.cmake import downloads, llvm
from orchestrator.building.cmake.arguments import SCRIPT, cell_script, cmake_arguments, cmake_program
from orchestrator.building.cmake.checks.server import sharing_checks
from orchestrator.building.cmake.presets import generated_by_prepare, preset_variables
from orchestrator.building.cmake.tree import FOR_ANY_PROJECT, CMakeTree, request_facts, unused_variables
from orchestrator.building.environment import ignored_notes
from orchestrator.building.failures import disk_is_full, located_failure, machine_gap, silent_failure, unlocated_failure
from orchestrator.building.prepare import prepare
from orchestrator.building.toolchain_flags import toolchain_flags
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import read_configure_output
from orchestrator.diagnostics.messages import clean
from orchestrator.digests import digest, digest_of_texts
from orchestrator.errors import NotCheckedError
from orchestrator.matrix.cells import variable_name
from orchestrator.process import Step
from orchestrator.project import Project
from orchestrator.results.model import Failure
from orchestrator.sources.files import read_text
from orchestrator.toolchain.breakdowns import full_disk, machine_error, tool_error
from orchestrator.toolchain.compiler import program_identity

_DROPPED_POLICY = re.compile("may not be set to OLD|The LOCATION property may not be read")
_OLDEST_POLICIES = (3, 5)


def _configuration(workspace: CellWorkspace, output: str) -> tree_record.Configuration:
    tree = CMakeTree(workspace.build)
    code = "\n".join(read_text(path) for path in tree.inputs if path.suffix in (".txt", ".cmake"))
    minimums = re.findall(r"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+(?:[\d.]+\.\.\.)?(\d+)\.(\d+)", code)
    users = set(map(variable_name, workspace.cell.cmake))
    return tree_record.Configuration(
        unused=[name for name in unused_variables(output) if name in users and not FOR_ANY_PROJECT.match(name)],
        too_old=any((int(major), int(minor)) < _OLDEST_POLICIES for major, minor in minimums),
        generated=_hash_generated(workspace.build),
    )


def _hash_without(folder: str, path: Path) -> str:
    """Hashes a file without the folder's path in it. That is empty for a link to what is yet to be built."""
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
        return digest_of_texts(line.replace(folder, "") for line in lines)
    return ""


def _hash_generated(build: Path) -> str:
    """Hashes the files that configuring wrote, so that two trees can be compared."""
    digests = {}
    for folder, folders, names in os.walk(build):
        folders[:] = [name for name in folders if name not in ("CMakeFiles", "_deps") and name[0] != "."]
        for path in (Path(folder, name) for name in names if name not in ("CMakeCache.txt", SCRIPT) and name[0] != "."):
            digests[str(path.relative_to(build))] = _hash_without(str(build), path)
    return digest(digests)


def _configure_advice(output: str) -> list[str]:
    advice = []
    if _DROPPED_POLICY.search(" ".join(output.split())):
        advice.append("CMake 4 has dropped a policy that the project may need. Name a CMake 3 in `cmake_program`.")
    if "bad $-escape" in output:
        advice.append("A custom command has syntax that only make knows, such as `$(MAKE)`, and cells use Ninja.")
        advice.append("Write `${CMAKE_COMMAND} --build` or `make` there, or build with commands under `builder`.")
    # feature_summary() lists them in a status message, and then fails without a name.
    summary = output.partition("REQUIRED packages have not been found:")[2].partition("CMake Error")[0]
    if packages := re.findall(r"^ \* ([^\s,]+)", summary.partition("\n-- ")[0], re.MULTILINE):
        advice.append(f"Required packages that were not found: {', '.join(packages)}.")
    return advice


def _configure_failures(workspace: CellWorkspace, output: str, step: Step) -> list[Failure]:
    output = clean(output)
    if step.timed_out:
        limit = workspace.timeouts.configure
        return [unlocated_failure(workspace, "configure", f"configuring took longer than {limit:g} s", output)]
    messages = read_configure_output(output)
    # After an error with a line, those without one are mostly its echoes.
    messages = [message for message in messages if message.file] or messages[:1]
    failures = [located_failure(workspace, "configure", message, output) for message in messages]
    for failure in failures:
        failure.details = _configure_advice(output)
    return failures or [unlocated_failure(workspace, "configure", f"CMake exited with status {step.exit_code}", output)]


def _run_cmake(project: Project, workspace: CellWorkspace, argv: list[str], env: Mapping[str, str]) -> process.Step:
    request_facts(workspace.build)
    env = dict(dependencies.logged_environment(workspace, project.out, env))
    if flags := toolchain_flags(workspace.cell):
        env |= {name: f"{env.get(name, '')} {shlex.join(flags)}" for name in ("CFLAGS", "CXXFLAGS")}
    log = workspace.logs / "configure.log"
    with workspace.pool.slots(), sharing_checks(project, workspace, env) as sharing:
        return process.run(argv, cwd=workspace.build, env=sharing, log=log, timeout=workspace.timeouts.configure)


def _configured(
    project: Project, workspace: CellWorkspace, configuration: tree_record.Configuration, reused: bool
) -> Configured:
    cell, notes = workspace.cell, []
    if configuration.too_old and not project.spec.cmake_program:
        notes.append("The project asks for a CMake older than 3.5, so it ran with CMAKE_POLICY_VERSION_MINIMUM=3.5.")
    notes += ignored_notes(cell)
    limits = llvm.abi_limits(CMakeTree(workspace.build), cell, project.spec.abi_checks)
    limits += downloads.unconfirmed(workspace.build)
    return Configured(
        unused=configuration.unused, generated=configuration.generated, notes=notes, limits=limits, reused=reused
    )


def _machine_error(workspace: CellWorkspace, output: str, step: process.Step) -> NotCheckedError | None:
    """Returns why configuring failed, if the machine is to blame."""
    if disk_is_full(workspace):
        return full_disk()
    if step.ok:
        is_complete = (workspace.build / "build.ninja").exists() and CMakeTree(workspace.build).reply("codemodel")
        return None if is_complete else tool_error("CMake", "wrote no build files")
    if error := machine_error(output, step):
        return error
    if step.timed_out or read_configure_output(clean(output)):
        return None
    return silent_failure("CMake", step.exit_code)


class Setup:
    """The configure step of one cell."""

    def __init__(
        self, project: Project, workspace: CellWorkspace, env: Mapping[str, str], extra_arguments: Sequence[str]
    ) -> None:
        self._project, self._workspace, self._env = project, workspace, env
        cell = workspace.cell
        self._argv = [cmake_program(project), *cmake_arguments(project, cell, workspace.build), *extra_arguments]
        self._script = cell_script(cell, ccache.launcher(workspace.env), preset_variables(project, cell))
        programs = [program_identity(name, env) for name in (self._argv[0], ninja.program())]
        # A program that is no longer built must not stay behind.
        targets = [project.spec.targets, [suite.targets for suite in cell.suites]]
        self._recipe = reuse.recipe_hash(project, self._argv, self._script, programs, targets, cell.env)

    def reuse(self) -> Configured | None:
        project, workspace = self._project, self._workspace
        configuration = reuse.reuse_tree(CMakeTree(workspace.build), self._recipe, workspace.env, project.list_files())
        if not (configuration and downloads.are_unchanged(project.out, workspace)):
            return None
        return _configured(project, workspace, configuration, reused=True)

    def run(self) -> Configured:
        project, workspace = self._project, self._workspace
        reuse.start_new_tree(project, workspace, self._recipe, workspace.env)
        if stopped := prepare(project, workspace):
            return stopped
        (workspace.build / SCRIPT).write_text(self._script + downloads.script(project.out), encoding="utf-8")
        generated = generated_by_prepare(workspace.cell, workspace.build)
        argv = [*self._argv, *(f"-D{name}={value}" for name, value in generated.variables.items())]
        step = _run_cmake(project, workspace, argv, {**self._env, **generated.env})
        output = downloads.without_logins(read_text(workspace.logs / "configure.log"))
        if error := _machine_error(workspace, output, step):
            return Configured(gaps=[machine_gap("configuring", error)])
        if not step.ok:
            return Configured(failures=_configure_failures(workspace, output, step))
        configuration = _configuration(workspace, output)
        reuse.record_configuration(CMakeTree(workspace.build), configuration, workspace.env)
        return _configured(project, workspace, configuration, reused=False)
