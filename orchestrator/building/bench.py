"""The place where one cell is worked on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.building.environment import environment
from orchestrator.core.cells import Cell
from orchestrator.jobs import JobPool
from orchestrator.process import OWNER_VARIABLE
from orchestrator.project import Project
from orchestrator.tools.locator import Locator


@dataclass(frozen=True)
class Bench:
    project: Project
    cell: Cell
    folder: Path
    """Holds `build/`, `logs/` and `scratch/`."""
    pool: JobPool
    files: Sequence[str] = ()
    """The project's source files, relative to its root."""
    foreign_build: Path | None = None
    """A tree of the user's to read in place of our own. Nothing in it may change."""
    manifest: str = "build.ninja"
    """What ninja reads. Any other must have the same graph."""

    @property
    def build(self) -> Path:
        return self.foreign_build or self.folder / "build"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @cached_property
    def env(self) -> dict[str, str]:
        return environment(self.cell) | {OWNER_VARIABLE: str(self.folder)}

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.project.root, self.project.source, self.build, self.files)
