"""Installs a CMake tree into a folder of ours, so that a client project can be built against it."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator import process
from orchestrator.building.builder import Installed
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.failures import machine_gap, unlocated_failure
from orchestrator.building.staged import relocate_package_files
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean
from orchestrator.matrix.cells import variable_name
from orchestrator.sources.files import read_text
from orchestrator.toolchain.breakdowns import breakdown, tool_error

# The library's own options mean nothing to a client, but the toolchain and the places of dependencies do.
_FOR_CLIENT = re.compile(r"CMAKE_(?!INSTALL_|PROJECT_|BUILD_TYPE|\w+_OUTPUT_DIRECTORY)\w+|\w+_(ROOT|DIR)")
_FROM_CACHE = re.compile(r"CMAKE_((C|CXX|CUDA|HIP)_COMPILER|TOOLCHAIN_FILE|PREFIX_PATH)")
_FLAGS = re.compile(r"CMAKE_(C|CXX|CUDA|HIP|(EXE|SHARED|MODULE)_LINKER)_(FLAGS(_\w+)?|STANDARD)")


def install(workspace: CellWorkspace, program: str, stage: Path) -> Installed:
    """Installs the cell below `stage`."""
    log = workspace.logs / "consumer-install.log"
    # DESTDIR keeps absolute destinations inside the stage too, which --prefix would not.
    env = workspace.env | {"DESTDIR": str(stage)}
    with workspace.pool.slots():
        argv = [program, "--install", str(workspace.build)]
        step = process.run(argv, cwd=workspace.build, env=env, log=log, timeout=workspace.timeouts.build)
    output = clean(read_text(log))
    if error := breakdown(program, process.Step(step.exit_code, step.timed_out, err=output)):
        return Installed(gap=machine_gap("installing", error))
    if not step.ok and "CMake Error" in output:
        return Installed(failure=unlocated_failure(workspace, "configure", "`cmake --install` failed", output))
    if step.ok and any(path.is_file() for path in stage.rglob("*")):
        relocate_package_files(stage)
        return Installed(_client_variables(workspace, stage))
    if step.ok and "Install configuration" in output and "-- Installing: " not in output:
        return Installed(failure=unlocated_failure(workspace, "configure", "the project has no install() rules", ""))
    return Installed(gap=machine_gap("installing", tool_error("`cmake --install`", "gave no whole answer")))


def _client_variables(workspace: CellWorkspace, stage: Path) -> dict[str, str]:
    cache = CMakeTree(workspace.build).variables
    given = {variable_name(key): value for key, value in workspace.cell.cmake.items()}
    variables = {name: value for name, value in given.items() if _FOR_CLIENT.fullmatch(name)}
    variables |= {name: value for name, value in cache.items() if _FROM_CACHE.fullmatch(name) and "/" in value}
    if workspace.cell.preset:
        flags = {name: value for name, value in cache.items() if _FLAGS.fullmatch(name) and value}
        variables |= {name: re.sub(r"-[DU] ?NDEBUG\b\S*", "", value) for name, value in flags.items()}
    prefix = f"{stage}{cache.get('CMAKE_STAGING_PREFIX') or cache.get('CMAKE_INSTALL_PREFIX', '')}"
    if "CMAKE_TOOLCHAIN_FILE" in variables:  # which may confine the search to its sysroot, and to this folder
        variables["CMAKE_STAGING_PREFIX"] = prefix
    variables["CMAKE_PREFIX_PATH"] = ";".join(filter(None, [prefix, variables.get("CMAKE_PREFIX_PATH")]))
    return variables
