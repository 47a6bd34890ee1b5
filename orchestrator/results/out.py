"""The layout of the `--out` folder."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import owned
from orchestrator.digests import digest
from orchestrator.results import files, recovery
from orchestrator.results.model import CellResult
from orchestrator.store.cache import Store
from orchestrator.store.locks import is_locked, locked

DEFAULT_NAME = ".buildparity"
_LONGEST_NAME = 250  # of 255, as the name of a cell's lock starts with `cell-`
_SUBFOLDERS = ("cells", "cache", "locks")
_IGNORE_ALL = "*\n"
# How the reports of every release start.
_SIGNATURES = {
    "report.json": files.RECORD_SIGNATURE,
    "bisect.json": files.RECORD_SIGNATURE,
    "report.md": re.compile(r"## (✅|❔|❌) .*\s+\*\*[A-Z ]+:".encode()),
    "report.html": re.compile(rb"(?s)<!doctype html>.*default-src 'none'; img-src data:; style-src 'unsafe-inline'"),
    "junit.xml": re.compile(rb'<\?xml .*\s+<testsuites [^>]*name="buildparity"'),
    "report.sarif": re.compile(rb'(?s)\{.*"driver":\s*\{\s*"name":\s*"buildparity"'),
}


def _is_free_or_ours(folder: Path) -> bool:
    """Tells whether a subfolder is absent, is empty, or was prepared by any release."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    names = [entry.name for entry in folder.iterdir()]
    if ".gitignore" in names:
        return _IGNORE_ALL.startswith((folder / ".gitignore").read_text(encoding="utf-8", errors="replace"))
    return not names


def _ignored(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORE_ALL, encoding="ascii")
    return folder


def folder_name(cell_id: str) -> str:
    """Returns a cell's id, cut short where it is too long for a file's name."""
    return cell_id if len(cell_id) <= _LONGEST_NAME else f"{cell_id[: _LONGEST_NAME - 9]}-{digest(cell_id, 8)}"


@dataclass(frozen=True)
class Out:
    """The output folder, with the cells' trees and results, the caches and the locks."""

    path: Path

    def prepare(self) -> None:
        """Creates the folder, ignored by git. In a folder with other files, only our own subfolders are ignored.

        It refuses a folder in which a name that buildparity writes to is taken by a file of the user's.
        """
        for name, signature in _SIGNATURES.items():
            owned.require(self.path / name, signature)
        if not _is_free_or_ours(self.path / "locks"):
            raise owned.NotOursError(self.path / "locks")
        self.path.mkdir(parents=True, exist_ok=True)
        subfolders = [self.path / name for name in _SUBFOLDERS if _is_free_or_ours(self.path / name)]
        if set(subfolders).issuperset(self.path.iterdir()):
            _ignored(self.path)
        for folder in subfolders:
            _ignored(folder)
        owned.claim(self.path / "locks", adopt=True)
        self._recover()

    def _recover(self) -> None:
        if recovery.hidden(self.path):
            with self.lock("recovery"):
                recovery.recover(self.path)

    def write(self, name: str, text: str) -> None:
        """Writes one of the reports."""
        owned.write_atomically(self.path / name, text, _SIGNATURES[name])

    def remove(self, name: str) -> None:
        """Removes one of the reports."""
        owned.remove(self.path / name, _SIGNATURES[name])

    @property
    def fix_record(self) -> Path:
        """What `fix` needs of the last report. It stays when report.json is moved away, as to make a baseline."""
        return self.path / "locks" / "fixes.json"

    def cell(self, cell_id: str) -> Path:
        return self.path / "cells" / folder_name(cell_id)

    def claim_cell(self, cell_id: str) -> Path:
        """Marks a cell's folder as ours, unless a name that a cell writes to is taken there."""
        folder = self.cell(cell_id)
        for narrowed in (False, True):
            owned.require(self.result_file(cell_id, narrowed), files.RECORD_SIGNATURE)
        # Earlier releases did not mark it.
        if not _is_free_or_ours(folder.parent):
            owned.require(folder / "logs")
        return _ignored(owned.claim(folder, adopt=True))

    def result_file(self, cell_id: str, narrowed: bool = False) -> Path:
        return self.cell(cell_id) / ("narrowed.json" if narrowed else "result.json")

    def save(self, result: CellResult) -> None:
        owned.write_atomically(self.result_file(result.id, result.narrowed is not None), result.model_dump_json())

    def cache(self, name: str) -> Path:
        return owned.claim(self.path / "cache" / name)

    def lock(
        self, name: str, waiting: Callable[[str], None] | None = None, shared: bool = False
    ) -> AbstractContextManager[None]:
        return locked(self.path / "locks" / name, waiting, shared)

    def lock_cell(self, folder: Path, waiting: Callable[[str], None] | None = None) -> AbstractContextManager[None]:
        return locked(self._cell_lock(folder), waiting)

    def is_cell_locked(self, folder: Path) -> bool:
        return is_locked(self._cell_lock(folder))

    def _cell_lock(self, folder: Path) -> Path:
        return self.path / "locks" / f"cell-{folder.name}"

    @cached_property
    def generation(self) -> str:
        """Part of the key of all that is cached, in the compiler cache too."""
        file = self.cache("generation") / "name"
        return file.read_text(encoding="ascii") if file.exists() else ""

    def invalidate_caches(self) -> None:
        """Makes this and later runs ignore all that was cached so far. Call it before any work."""
        owned.write_atomically(self.cache("generation") / "name", uuid.uuid4().hex)

    @cached_property
    def store(self) -> Store:
        """The cache of answers."""
        return Store(self.cache("answers"), self.generation)

    def clean(self, caches: bool, waiting: Callable[[str], None]) -> int:
        """Removes the build trees, and returns how many there were. Results, logs and reports stay."""
        self._recover()
        removed = 0
        for cell in sorted(filter(Path.is_dir, self.path.glob("cells/*"))):
            if trees := list(filter(owned.is_marked, cell.iterdir())):
                with self.lock_cell(cell, waiting):
                    for tree in trees:
                        owned.remove(tree)
                removed += cell / "build" in trees
        if owned.is_marked(self.path / "bisect"):
            with self.lock("bisect", waiting):
                owned.remove(self.path / "bisect")
            removed += 1
        for cache in filter(owned.is_marked, self.path.glob("cache/*")) if caches else ():
            owned.remove(cache)
        return removed
