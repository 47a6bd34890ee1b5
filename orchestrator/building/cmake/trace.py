"""CMake's trace: the commands that one configure really ran."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.cmake.arguments import SCRIPT, cell_script, cmake_arguments, cmake_program
from orchestrator.building.cmake.ndebug_lines import Call
from orchestrator.building.cmake.presets import preset_variables
from orchestrator.building.kept import Kept
from orchestrator.building.workspace import CellWorkspace
from orchestrator.project import Project
from orchestrator.sources.files import read_text


def calls(project: Project, workspace: CellWorkspace, env: dict[str, str], traced: Iterable[Path]) -> list[Call]:
    """The calls in those files, from one more configure. The tree keeps them. Empty if that configure fails."""
    kept = Kept(workspace.build, "trace", None)
    if (entries := kept.load()) is None:
        build, trace = owned.empty(workspace.scratch / "traced"), workspace.scratch / "trace.json"
        (build / SCRIPT).write_text(
            cell_script(workspace.cell, None, preset_variables(project, workspace.cell)), encoding="utf-8"
        )
        argv = [cmake_program(project), *cmake_arguments(project, workspace.cell, build)]
        argv += ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace}"]
        argv += [f"--trace-source={name}" for name in sorted({path.name for path in traced})]
        with workspace.pool.slots():
            step = process.run(
                argv, cwd=build, env=env, log=workspace.logs / "trace.log", timeout=workspace.timeouts.configure
            )
        owned.remove(build)
        if not (step.ok and trace.exists()):
            return []
        lines = [line for line in read_text(trace).split("\n") if line.startswith("{")]  # JSON needs CMake 3.17
        entries = [json.loads(line) for line in lines if "_FLAGS" in line or "BUILD_TYPE" in line]
        kept.save(entries)
    return [Call(entry["cmd"].lower(), entry["args"], Path(entry["file"]), entry["line"]) for entry in entries]
