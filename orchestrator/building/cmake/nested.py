"""Finds the project's own files in builds within a build, such as those of ExternalProject."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.building import tree_record
from orchestrator.building.builder import Nested
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results.model import Gap
from orchestrator.sources.files import read_text, suffix
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

_CODE = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu")
_PASS_THE_CELL_ON = (
    "Pass the cell on with CMAKE_ARGS -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} "
    "-DCMAKE_PROJECT_INCLUDE=${CMAKE_PROJECT_INCLUDE}."
)


def _is_own(workspace: CellWorkspace, path: Path) -> bool:
    return not path.is_relative_to(workspace.build) and workspace.locator.name(path).own


def _names(workspace: CellWorkspace, paths: Iterable[Path]) -> str:
    return some(sorted({workspace.locator.name(path).name for path in paths}), 3)


def _units(workspace: CellWorkspace) -> list[CompileCommand]:
    """Lists the compilations of the CMake trees that the build has made."""
    record = tree_record.load(workspace.build)
    if record and not record.unseen and not record.compiled.intersection(record.sources.files):
        return []
    tops = [workspace.build, *map(Path, record.written if record else ())]
    databases = sorted(path for top in tops for path in top.rglob("compile_commands.json"))
    trees = [CMakeTree(path.parent) for path in databases if path.parent != workspace.build]
    return [
        replace(unit, output=os.path.relpath(tree.build / unit.output, workspace.build))
        for tree in trees
        for unit in tree.units
        if tree.variables and _is_own(workspace, unit.file) and (tree.build / unit.output).exists()
    ]


def _gaps(workspace: CellWorkspace, nested: Sequence[CompileCommand]) -> list[Gap]:
    """Returns gaps for the compilations that no audit sees, and for those that did not get the cell's asserts."""
    gaps = []
    record = tree_record.load(workspace.build)
    seen = {os.path.realpath(unit.file) for unit in nested}
    compiled = (
        [Path(path) for path in (record.compiled & record.sources.files.keys()) - seen if suffix(path) in _CODE]
        if record
        else []
    )
    if unseen := [path for path in compiled if _is_own(workspace, path)]:
        reason = f"a nested build or a custom command compiles {_names(workspace, unseen)}, with flags of its own"
        gaps.append(Gap(check="build", reason=reason, remedy="Compile them in a CMake target."))
    without_asserts = [unit.file for unit in nested if commands.defines_ndebug(unit.flags)]
    if without_asserts and workspace.cell.settings["asserts"] == "on":
        reason = f"a nested build compiles {_names(workspace, without_asserts)} with NDEBUG"
        gaps.append(Gap(check="build", reason=reason, remedy=_PASS_THE_CELL_ON))
    return gaps


def built_projects(workspace: CellWorkspace) -> Nested:
    """Returns the compilations and the gaps of the nested builds that have run."""
    units = _units(workspace)
    return Nested(units, _gaps(workspace, units))


def unbuilt_projects(workspace: CellWorkspace) -> Nested:
    """Returns a gap for the project's own external projects, as `check` builds none."""
    tree = CMakeTree(workspace.build)
    steps = [name for name in tree.needed_for(["all"]) if name.endswith("-source_dirinfo.txt")]
    texts = (read_text(tree.build / name) for name in steps)
    folders = [Path(folder) for text in texts for folder in re.findall(r"^source_dir=(.+)", text, re.MULTILINE)]
    if not (own := [folder for folder in folders if _is_own(workspace, folder)]):
        return Nested()
    reason = f"the external project in {_names(workspace, own)} has compile commands only once it is built"
    return Nested(
        gaps=[Gap(check="build", reason=reason, remedy="Use `buildparity run`, or check that folder by itself.")]
    )
