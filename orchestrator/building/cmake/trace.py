"""Runs CMake with its trace on, to list the commands that a configure really runs."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.cmake import downloads
from orchestrator.building.cmake.arguments import LENIENT, SCRIPT, cell_script, cmake_arguments, cmake_program
from orchestrator.building.cmake.ndebug_lines import Call
from orchestrator.building.cmake.presets import preset_variables
from orchestrator.building.workspace import CellWorkspace
from orchestrator.project import Project
from orchestrator.sources.files import read_text
from orchestrator.store.cache import Inputs
from orchestrator.store.stamps import stamp


def tracing(log: Path) -> list[str]:
    """Returns the arguments with which CMake logs its calls."""
    # A trace turns on more warnings about policies, which a preset may have made errors.
    return ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={log}", *LENIENT]


def _run_traced(project: Project, workspace: CellWorkspace, env: dict[str, str], names: list[str], log: Path) -> bool:
    """Configures a scratch tree, and logs the calls in the files of these names. Returns whether that succeeded."""
    build, cell = owned.empty(workspace.scratch / "traced"), workspace.cell
    script = cell_script(cell, None, preset_variables(project, cell)) + downloads.script(project.out)
    (build / SCRIPT).write_text(script, encoding="utf-8")
    argv = [cmake_program(project), *cmake_arguments(project, cell, build)]
    argv += [*tracing(log), *(f"--trace-source={name}" for name in names)]
    with workspace.pool.slots():
        step = process.run(
            argv, cwd=build, env=env, log=workspace.logs / "trace.log", timeout=workspace.timeouts.configure
        )
    owned.remove(build)
    return step.ok and log.exists()


def calls(project: Project, workspace: CellWorkspace, env: dict[str, str], traced: Iterable[Path]) -> list[Call]:
    """Lists the calls in those files that may set flags or the build type, from one more configure.

    They only give a finding its line, so the list is empty if that configure fails.
    """
    names, log = sorted({path.name for path in traced}), workspace.scratch / "trace.json"

    def compute(inputs: Inputs) -> list[Call]:
        if not _run_traced(project, workspace, env, names, log):
            inputs.has_gap = True
            return []
        lines = (line for line in read_text(log).split("\n") if line.startswith("{"))  # JSON needs CMake 3.17
        entries = (json.loads(line) for line in lines if "_FLAGS" in line or "BUILD_TYPE" in line)
        return [Call(entry["cmd"].lower(), entry["args"], Path(entry["file"]), entry["line"]) for entry in entries]

    # The script is written once for each new tree, and a tree is reused only if it would configure alike.
    key = ["cmake trace", workspace.build, stamp(workspace.build / SCRIPT), names]
    return project.out.store.get(key, list[Call], compute)
