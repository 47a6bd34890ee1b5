"""Installs a Meson tree into a folder of ours, so that a client project can be built against it."""

from __future__ import annotations

from pathlib import Path

from orchestrator import process
from orchestrator.building.builder import Installed
from orchestrator.building.failures import machine_gap, unlocated_failure
from orchestrator.building.meson.arguments import meson_program
from orchestrator.building.meson.tree import MesonTree
from orchestrator.building.staged import relocate_package_files
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import read_meson_output
from orchestrator.diagnostics.messages import clean
from orchestrator.sources.files import read_text
from orchestrator.toolchain.breakdowns import breakdown, tool_error


def install(workspace: CellWorkspace, stage: Path) -> Installed:
    """Installs the cell below `stage`."""
    program, log = meson_program(workspace.env), workspace.logs / "consumer-install.log"
    argv = [program, "install", "--no-rebuild", "--destdir", str(stage)]
    with workspace.pool.slots():
        step = process.run(argv, cwd=workspace.build, env=workspace.env, log=log, timeout=workspace.timeouts.build)
    output = clean(read_text(log))
    if error := breakdown(program, process.Step(step.exit_code, step.timed_out, err=output)):
        return Installed(gap=machine_gap("installing", error))
    if not step.ok and (read_meson_output(output) or "FAILED: install script" in output):
        return Installed(failure=unlocated_failure(workspace, "configure", "`meson install` failed", output))
    if step.ok and any(path.is_file() for path in stage.rglob("*")):
        relocate_package_files(stage)
        return Installed({"CMAKE_PREFIX_PATH": f"{stage}{MesonTree(workspace.build).variables['prefix']}"})
    if step.ok and "Nothing to install" in output:
        return Installed(failure=unlocated_failure(workspace, "configure", "the project installs nothing", ""))
    return Installed(gap=machine_gap("installing", tool_error("`meson install`", "gave no whole answer")))
