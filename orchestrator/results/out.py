"""The layout of the `--out` folder."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import __version__
from orchestrator.digests import digest
from orchestrator.results import files
from orchestrator.results.model import CellResult

DEFAULT_NAME = ".buildparity"
_LONGEST_NAME = 250  # of 255, as the name of a cell's lock starts with `cell-`


def folder_name(cell_id: str) -> str:
    """A cell's id, cut short where it is too long for a file's name."""
    return cell_id if len(cell_id) <= _LONGEST_NAME else f"{cell_id[: _LONGEST_NAME - 9]}-{digest(cell_id, 8)}"


@dataclass(frozen=True)
class Out:
    """The output folder, with the cells' trees and results, the caches and the locks."""

    path: Path

    def prepare(self) -> None:
        """Creates the folder, ignored by git. In a folder with other files, only our own subfolders are ignored."""
        self.path.mkdir(parents=True, exist_ok=True)
        ours = {"cells", "cache", "locks", ".gitignore"}
        ignored = [self.path / name for name in ("cells", "cache", "locks")]
        if all(entry.name in ours for entry in self.path.iterdir()):
            ignored.insert(0, self.path)
        for folder in ignored:
            folder.mkdir(exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n", encoding="ascii")

    def cell(self, cell_id: str) -> Path:
        return self.path / "cells" / folder_name(cell_id)

    def result_file(self, cell_id: str, narrowed: bool = False) -> Path:
        return self.cell(cell_id) / ("narrowed.json" if narrowed else "result.json")

    def save(self, result: CellResult) -> None:
        files.write_atomically(self.result_file(result.id, result.narrowed is not None), result.model_dump_json())

    def cache(self, name: str) -> Path:
        return files.claim(self.path / "cache" / name)

    def lock(
        self, name: str, waiting: Callable[[str], None] | None = None, shared: bool = False
    ) -> AbstractContextManager[None]:
        return files.locked(self.path / "locks" / name, waiting, shared)

    @cached_property
    def generation(self) -> str:
        """Part of the key of all that is cached, in the compiler cache too."""
        file = self.cache("generation") / "name"
        return file.read_text(encoding="ascii") if file.exists() else ""

    def distrust_caches(self) -> None:
        """Makes this and later runs pass over all that was cached so far. Call it before any work."""
        files.write_atomically(self.cache("generation") / "name", uuid.uuid4().hex)

    @cached_property
    def _answers(self) -> Path:
        return self.cache("audits")

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """The JSON value for `key`, computed once across cells, processes and runs. Hold no job slot around it."""
        name = digest([__version__, self.generation, key], 24)
        path = self._answers / f"{name}.json"
        if not path.exists():
            with self.lock(f"audit-{name}"):
                if not path.exists():
                    files.write_atomically(path, json.dumps(compute()))
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            path.unlink()
            return compute()

    def clean(self, caches: bool, waiting: Callable[[str], None]) -> int:
        """Removes the build trees, and returns how many there were. Results, logs and reports stay."""
        removed = 0
        for cell in sorted(filter(Path.is_dir, self.path.glob("cells/*"))):
            if trees := [tree for tree in cell.iterdir() if files.is_ours(tree)]:
                with self.lock(f"cell-{cell.name}", waiting):
                    removed += sum(files.remove(tree) and tree.name == "build" for tree in trees)
        if files.is_ours(self.path / "bisect"):
            with self.lock("bisect", waiting):
                removed += files.remove(self.path / "bisect")
        if caches:
            for cache in self.path.glob("cache/*"):
                files.remove(cache)
        return removed
