"""The builder for Make, Autotools and any other build that the matrix gives as commands."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from orchestrator.building.builder import Built, Configured, Installed
from orchestrator.building.environment import environment, require_program
from orchestrator.building.failures import machine_gap
from orchestrator.building.staged import prefixes, relocate_package_files
from orchestrator.building.workspace import CellWorkspace
from orchestrator.building.wrapped import blame, provenance
from orchestrator.building.wrapped.blame import CommandRun
from orchestrator.building.wrapped.builder import WrappedBuilder
from orchestrator.building.wrapped.calls import Call
from orchestrator.building.wrapped.record import load_record
from orchestrator.building.wrapped.tree import RecordedTree
from orchestrator.errors import NotCheckedError, UserError
from orchestrator.matrix.builders import Commands, first_program
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results.model import Failure
from orchestrator.toolchain.compiler import program_identity

TOP_FILES = ("configure.ac", "configure.in", "configure", "GNUmakefile", "makefile", "Makefile")
_ARGUMENTS = re.compile(r"(?<!\$)\{(?:configure|build)_args\}")


def _commands(project: Project) -> Commands:
    assert isinstance(project.spec.builder, Commands), "the loader chose this builder"
    return project.spec.builder


def _of_cell(project: Project, cell: Cell, step: str) -> str | list[str]:
    """Returns the command of a step with the cell's arguments, which go at its end unless it names their place."""
    command: str | list[str] = getattr(_commands(project), step) or ""
    own = f"{{{step}_args}}"
    has_arguments = bool(command) and step != "install" and bool(cell.with_arguments([own]))
    if isinstance(command, list):
        return cell.with_arguments([*command, own] if has_arguments and own not in command else command)
    if has_arguments and own not in _ARGUMENTS.findall(command):
        command = f"{command.rstrip()} {own}"
    return _ARGUMENTS.sub(lambda place: shlex.join(cell.with_arguments([place[0]])), command)


def _shell_line(project: Project, workspace: CellWorkspace, step: str) -> str:
    """Returns the command of a step as the shell gets it, or an empty string if the matrix has none."""
    return workspace.shell_line(_of_cell(project, workspace.cell, step))


def _programs(project: Project) -> list[str]:
    """Lists the programs that the commands start with, where they are ones to look for on PATH."""
    commands = filter(None, [_commands(project).configure, _commands(project).build])
    return list(filter(None, map(first_program, commands)))


class CommandsBuilder(WrappedBuilder):
    """Runs the matrix's commands in the cell's copy of the sources."""

    build_file = "Makefile"
    retries_serially = True
    suites_build = True

    @classmethod
    def top_file(cls, source: Path) -> str:
        """Commands need no particular file."""
        return next((name for name in TOP_FILES if (source / name).is_file()), cls.build_file)

    @classmethod
    def check_tools(cls, project: Project, cell: Cell) -> None:
        for program in _programs(project):
            if program != "cmake":  # buildparity brings one
                require_program(program, environment(cell), "The builder's program")
        if project.spec.audits.consumer and not _commands(project).install:
            raise UserError(
                "`audits.consumer` needs a command that installs, as in `builder: {install: make install}`."
            )

    @classmethod
    def arguments(cls, project: Project, cell: Cell) -> list[str]:
        commands = [_of_cell(project, cell, "configure"), *cell.after_configure, _of_cell(project, cell, "build")]
        return [" && ".join(each if isinstance(each, str) else " ".join(each) for each in commands if each)]

    def _tool_identity(self) -> object:
        return [program_identity(program, self.workspace.env) for program in _programs(self.project)]

    def _for_tests(self, env: dict[str, str]) -> dict[str, str]:
        # `make check` often compiles its programs itself.
        return self._wrapper.wrapped_environment(env) | provenance.reporting_variables(self.workspace)

    def _run_configure(self) -> Configured:
        workspace = self.workspace
        later = (workspace.fill(line, shlex.quote) for line in workspace.cell.after_configure)
        if not (lines := list(filter(None, [_shell_line(self.project, workspace, "configure"), *later]))):
            return Configured()
        # Each has a shell of its own, so that a `cd` or a comment ends with it.
        line = " && ".join(f"( {each}\n)" for each in lines) if lines[1:] else lines[0]
        ran = self._run("configuring", line, workspace.env, "configure.log", workspace.timeouts.configure)
        if error := blame.command_error(workspace, ran, []):
            return Configured(gaps=[machine_gap("configuring", error)])
        return Configured() if ran.step.ok else self._not_configured(ran)

    def _run_build(self, serial: bool) -> CommandRun:
        workspace = self.workspace
        # With `k`, make goes on after an error, so that one run shows them all.
        flags = "k" if serial else f"k{workspace.pool.env['MAKEFLAGS']}"
        line = _shell_line(self.project, workspace, "build")
        return self._run("the build", line, {"MAKEFLAGS": flags} | workspace.env, "build.log", workspace.timeouts.build)

    def _calls_of_tests(self, tree: RecordedTree) -> list[Call]:
        record = load_record(self.workspace.build)
        return [call for call in tree.calls if record and call.record.name not in record.calls]

    def failures_ignored_by_tests(self) -> list[Failure]:
        tree = self.tree()
        failed = blame.ignored_failures(self.workspace, self._calls_of_tests(tree), "")
        return blame.call_failures(self.workspace, tree, failed)

    def built_by_tests(self) -> Built:
        tree = self.tree()
        failed = blame.failed_calls(self._calls_of_tests(tree), None)
        if error := blame.machine_error_of_calls(failed):
            return Built(gaps=[machine_gap("building the tests", error)])
        return Built(blame.call_failures(self.workspace, tree, failed))

    def install(self, folder: Path) -> Installed:
        workspace = self.workspace
        line = _shell_line(self.project, workspace, "install")
        assert line, "check_tools asks for it"
        env = workspace.env | {"DESTDIR": str(folder)}
        ran = self._run("installing", line, env, "consumer-install.log", workspace.timeouts.build)
        if not ran.step.ok:
            outcome = blame.blame(workspace, self.tree(), ran, [], "configure")
            return Installed(failure=next(iter(outcome.failures), None), gap=next(iter(outcome.gaps), None))
        if not any(path.is_file() for path in folder.rglob("*")):
            error = NotCheckedError("the command put no file below $DESTDIR", "Have `builder.install` honor DESTDIR.")
            return Installed(gap=machine_gap("installing", error))
        relocate_package_files(folder)
        return Installed({"CMAKE_PREFIX_PATH": prefixes(folder)})
