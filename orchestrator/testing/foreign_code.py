"""Notices tests that load another build's copy of a library or Python module that their cell builds."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from orchestrator import owned
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.logs import search
from orchestrator.testing import loader_log
from orchestrator.testing.loader_log import Load
from orchestrator.testing.runners.base import Env, Runner
from orchestrator.text import some

_BUILD_ID = re.compile(rb"\x04\0\0\0[\x08-\x20]\0\0\0\x03\0\0\0GNU\0(.{8})", re.DOTALL)
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_REMEDY = (
    "Remove or uninstall that file, or take its folder out of PYTHONPATH and LD_LIBRARY_PATH, "
    "and have the suite's `env` lead to the one in {build}."
)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _build_id(library: Path) -> bytes | None:
    with library.open("rb") as stream:
        found = _BUILD_ID.search(stream.read(4096))
    return found[1] if found else None


def _is_copy(one: Path, other: Path) -> bool:
    """Installing and stripping change a library's bytes, but not its build id."""
    try:
        return filecmp.cmp(one, other, shallow=False) or _build_id(one) == _build_id(other) is not None
    except OSError:  # The tests made it themselves, and have removed it.
        return True


def _is_python_module(library: Path) -> bool:
    return any(search(library, re.compile(re.escape(f"PyInit_{_stem(library)}\0".encode(errors="replace")))))


class Libraries:
    """The shared libraries and modules that a cell has built."""

    def __init__(self, workspace: CellWorkspace, tree: BuildTree) -> None:
        self._workspace = workspace
        self._artifacts = {tree.build / name: target.kind for target in tree.targets for name in target.artifacts}
        shared = (path for path, kind in self._artifacts.items() if kind in ("SHARED_LIBRARY", "MODULE_LIBRARY"))
        self._own = [path for path in shared if path.is_file()]

    @cached_property
    def _python_modules(self) -> list[Path]:
        # Few modules are SHARED targets with a library's name, and those may be too large to search.
        likely = (p for p in self._own if self._artifacts[p] == "MODULE_LIBRARY" or not p.name.startswith("lib"))
        return list(filter(_is_python_module, likely))

    @contextmanager
    def watched(self, runner: Runner, env: Env) -> Iterator[Env]:
        """The environment for a suite's tests. Afterwards the suite has a gap for each foreign file they loaded."""
        run = runner.run
        if not self._own or "LD_DEBUG" in env or not self._has_reason_to_look(runner):
            yield env
            return
        folder = run.new_log().with_suffix(".loads")
        folder.mkdir()
        try:
            yield {**env, **loader_log.variables(folder)}
            loads = loader_log.read_loads(folder)
        finally:
            with suppress(OSError):  # a daemon of the tests may still be writing
                owned.remove(folder)
        self._add_gaps(runner, loads)

    def _add_gaps(self, runner: Runner, loads: set[Load]) -> None:
        stems, folders = set(map(_stem, self._own)), runner.start_folders()
        foreign, unplaced = set(), set()
        for load in (load for load in loads if _stem(Path(load.library)) in stems):
            places = {folder / load.library for folder in folders if (folder / load.library).exists()}
            if not (places or load.library.startswith("/")):
                unplaced.add(load.library)
            elif all(self._is_foreign(load._replace(library=str(place))) for place in places):
                foreign |= places
        for library in sorted(foreign):
            shown = self._workspace.locator.portable(os.path.normpath(library))
            runner.run.add_gap(f"the tests loaded {shown}, which is not this cell's build of it", _REMEDY)
        if unplaced:
            reason = (
                f"the tests loaded {some(sorted(unplaced), 3)} from an unknown folder, so it may be another build's"
            )
            runner.run.add_gap(reason, "Have them load it by its absolute path.", blocks=False)

    def _has_reason_to_look(self, runner: Runner) -> bool:
        """Looking costs a file for each process, and most programs find their libraries by RUNPATH alone."""
        if runner.may_search_for_libraries() or self._python_modules:
            return True
        folders = [Path(folder) for folder in runner.run.env.get("LD_LIBRARY_PATH", "").split(":") if folder]
        stems = set(map(_stem, self._own))
        others = (path for folder in folders if not self._is_in_cell(folder) for path in folder.glob("*.so*"))
        return any(_stem(path) in stems for path in others)

    def _is_in_cell(self, path: Path) -> bool:
        return any(
            path.resolve().is_relative_to(home.resolve()) for home in (self._workspace.folder, self._workspace.build)
        )

    def _is_in_project(self, path: Path) -> bool:
        is_below_root = path.resolve().is_relative_to(self._workspace.root.resolve())
        return is_below_root and _PACKAGE_FOLDERS.isdisjoint(path.parts)

    def _is_foreign(self, load: Load) -> bool:
        library = Path(load.library)
        namesakes = [own for own in self._own if _stem(own) == _stem(library)]
        if not namesakes or self._is_in_cell(library) or any(_is_copy(own, library) for own in namesakes):
            return False
        in_project = self._is_in_project(library)
        if "lib-dynload" in library.parts:
            return False
        if modules := [own for own in namesakes if own in self._python_modules]:
            return load.opened and (in_project or self._is_in_own_package(library, modules))
        return any((own.parent / library.name).exists() for own in namesakes) and self._is_for_a_test(load, in_project)

    def _is_for_a_test(self, load: Load, in_project: bool) -> bool:
        """Whether a test asked for it. A system tool may well load the system's copy of a library of the project."""
        by = Path(load.by)
        if load.opened and (in_project or by.name.startswith(("_ctypes", "_cffi"))):
            return True
        if by.is_absolute():
            return by in self._artifacts or self._is_in_cell(by)
        return "/" in load.by and any(by.name == artifact.name for artifact in self._artifacts)

    def _is_in_own_package(self, module: Path, own_modules: list[Path]) -> bool:
        """Many packages have a `_core` or a `_C`, so the name of a module is not enough."""
        package = module.parent
        if package.name in _PACKAGE_FOLDERS or any(own.parent.name == package.name for own in own_modules):
            return True
        if any(f"/{package.name}/" in f"/{file}" for file in self._workspace.files if file.endswith((".py", ".pyi"))):
            return True
        return _PACKAGE_FOLDERS.isdisjoint(package.parts) and not (package / "__init__.py").exists()
