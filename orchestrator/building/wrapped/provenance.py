"""Checks the outcome of a wrapped build: the project's code in every binary came from a recorded call."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.building import tree_record
from orchestrator.building.source_copy import LONG_AGO
from orchestrator.building.workspace import CellWorkspace
from orchestrator.building.wrapped.calls import Call
from orchestrator.building.wrapped.record import BuildRecord
from orchestrator.project import Project
from orchestrator.results.files import plain_path
from orchestrator.sources.files import CODE, COMPILED, read_text, size_of, suffix
from orchestrator.sources.listing import is_within
from orchestrator.toolchain.objects import Origin, is_binary, is_linked, machine_of, origins

_COMPILED_WITH_FLAGS = COMPILED - {".s", ".asm"}
_REPORT = "direct-calls"
_BY_GCC = re.compile(r"^\S[^:\n]*\.o: +(?:\\\n +)?(\S+)", re.MULTILINE)
_BY_CLANG = re.compile(r'^(?!.*"-fcuda-is-device").*"-emit-obj".*"-main-file-name" "([^"]+)"', re.MULTILINE)


def reporting_variables(workspace: CellWorkspace) -> dict[str, str]:
    """Returns the variables with which gcc and clang log what they compile past the wrapper."""
    report = f"{plain_path(workspace.scratch)}/{_REPORT}"
    return {"DEPENDENCIES_OUTPUT": report, "CC_PRINT_OPTIONS": "1", "CC_PRINT_OPTIONS_FILE": report}


def _seen_compiling(workspace: CellWorkspace, calls: Sequence[Call]) -> set[str]:
    """Returns the names of the sources that a compiler was seen to read as its input, outside the wrapper."""
    record, report = tree_record.load(workspace.build), read_text(workspace.scratch / _REPORT)
    recorded = {str(source.resolve()) for call in calls for source in call.sources}
    in_build = (
        path for path in (record.compiled - recorded if record else ()) if workspace.locator.name(Path(path)).own
    )
    return {Path(path).name for path in [*in_build, *_BY_GCC.findall(report), *_BY_CLANG.findall(report)]}


class _Binaries:
    """Sorts a cell's binaries by who made them."""

    def __init__(self, project: Project, workspace: CellWorkspace, calls: Sequence[Call]) -> None:
        self._project, self._workspace = project, workspace
        self._links = [call for call in calls if call.links and not call.status]
        self._outputs = {call.output for call in calls if not call.status}

    def _original(self, path: Path) -> Path | None:
        """Returns the user's file, if this is one or is an untouched copy of one."""
        root, build = self._project.root, self._workspace.build
        if not path.is_relative_to(build):
            return path if path.is_relative_to(root) and not path.is_relative_to(self._project.out.path) else None
        original = root / path.relative_to(build)
        is_copy = path.exists() and path.stat().st_mtime == LONG_AGO and size_of(original) == size_of(path)
        return original if is_copy else None

    def prebuilt_by_user(self) -> Iterator[Path]:
        """Yields the binaries that the cell links, and that were there before it without being a dependency."""
        linked = {path.resolve() for call in self._links for path in [*call.inputs, *call.libraries]}
        prebuilt = [original for path in linked if is_binary(path) and (original := self._original(path))]
        tracked, kept = self._project.snapshot().tracked if prebuilt else (), self._project.kept_paths()
        for path in prebuilt:
            if os.path.relpath(path, self._project.root) not in tracked and not is_within(str(path), kept):
                yield path

    def unrecorded_files(self) -> Iterator[Path]:
        """Yields the files that the cell made without a recorded call, such as archives and installed copies."""
        for folder, folders, names in os.walk(self._workspace.build):
            folders[:] = [name for name in folders if name not in (".git", "meson-private")]
            for path in (Path(folder, name) for name in names if suffix(name) not in CODE):
                if path not in self._outputs and path.is_file() and not path.is_symlink() and not self._original(path):
                    yield path

    def linked_in(self) -> set[Origin]:
        """Returns the origins in the outputs of recorded links, with the C start files and static dependencies."""
        return set().union(*(origins(call.output) for call in self._links))

    def origins_named(self, names: set[str]) -> set[Origin]:
        """Returns the origins of these names in the files that no recorded call made or linked in."""
        candidates = {path: origins(path) for path in self.unrecorded_files()} if names else {}
        named = {path: {origin for origin in each if origin.name in names} for path, each in candidates.items()}
        linked_in = self.linked_in() if any(is_linked(path) for path, each in named.items() if each) else set()
        return set().union(*(each - linked_in if is_linked(path) else each for path, each in named.items() if each))

    def machines(self) -> set[int | None]:
        return {machine_of(path) for path in [Path(sys.executable), *self._outputs]}


def unrecorded_sources(
    project: Project, workspace: CellWorkspace, calls: Sequence[Call], built: BuildRecord
) -> list[str]:
    """Lists the project's sources whose code is in the cell although no recorded call compiled it."""
    own = [name for name in workspace.files if suffix(name) in _COMPILED_WITH_FLAGS]
    recorded = {source.name for call in calls if not call.status for source in call.sources}
    binaries = _Binaries(project, workspace, calls)
    found = {origin for path in binaries.prebuilt_by_user() for origin in origins(path)}
    found |= binaries.origins_named({Path(name).name for name in own} - recorded - {*built.compiled_by_configure})
    machines = binaries.machines() if found else set()
    names = {origin.name for origin in found if origin.machine in machines} | _seen_compiling(workspace, calls)
    return [name for name in own if Path(name).name in names]
