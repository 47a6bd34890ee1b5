"""Runs the matrix's `prepare` command in a new tree, before that is configured."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator import process
from orchestrator.building import dependencies
from orchestrator.building.builder import Configured
from orchestrator.building.environment import require_program
from orchestrator.building.failures import machine_gap, unlocated_failure
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import clean
from orchestrator.matrix.builders import first_program
from orchestrator.project import Project
from orchestrator.toolchain.breakdowns import machine_error

_ERROR = re.compile(r"(?im)^\W*(?:error|fatal)\b\W*(.+)")


def check_program(project: Project, env: Mapping[str, str]) -> None:
    """Raises `UserError` if the command starts with a program that is not installed."""
    if program := first_program(project.spec.prepare or ""):
        require_program(program, env, "The program of `prepare`,")


def _last_words(output: str) -> str:
    lines = _ERROR.findall(output) or output.strip().splitlines()
    return f": {lines[-1].strip()[:300]}" if lines else ""


def prepare(project: Project, workspace: CellWorkspace) -> Configured | None:
    """Runs the command, if there is one. Returns the outcome of configuring if that cannot go on."""
    if not (command := project.spec.prepare):
        return None
    line = workspace.shell_line(command)
    # With the access log, the tree is reused only for as long as all that the command read stays the same.
    env = dependencies.logged_environment(workspace, project.out, workspace.env)
    log, limit = workspace.logs / "prepare.log", workspace.timeouts.build
    # The shell must stay, as the access log takes the children of a session's leader for ninja's compilers.
    argv = ["sh", "-c", f"{line}\nexit $?"]
    # One at a time, as a package manager's cache may not bear two writers.
    with project.out.lock("prepare"), workspace.pool.slots():
        step = process.run(argv, cwd=workspace.in_copy(workspace.matrix_folder), env=env, log=log, timeout=limit)
    if step.ok:
        dependencies.record_own_state(workspace.build)
        return None
    output = clean(condense(log))
    if error := machine_error(output, step):
        return Configured(gaps=[machine_gap("`prepare`", error)])
    how = f"took longer than {limit:g} s" if step.timed_out else f"failed{_last_words(output)}"
    return Configured(failures=[unlocated_failure(workspace, "configure", f"`prepare` {how}", output)])
