"""The folders, environment and job budget with which one cell is built, tested and audited."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.diagnostics.locator import Locator
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Timeouts


@dataclass(frozen=True)
class CellWorkspace:
    """Where one cell is worked on. Its builder makes it."""

    cell: Cell
    root: Path
    source: Path
    matrix_folder: Path
    """Where the matrix's relative paths start."""
    files: Sequence[str]
    """The project's source files, relative to its root."""
    folder: Path
    """Holds `logs/` and `scratch/`, and the build tree unless that is the user's own."""
    build: Path
    env: dict[str, str]
    pool: JobPool
    timeouts: Timeouts
    program: Callable[[str], str]
    """Resolves a program as the matrix names it."""

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.root, self.source, self.build, self.files)
