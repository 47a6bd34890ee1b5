"""The place where one cell is worked on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.environment import environment, preset_environment
from orchestrator.diagnostics.locator import Locator
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.process import OWNER_VARIABLE
from orchestrator.project import Project


@dataclass(frozen=True)
class CellWorkspace:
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
    def configure_env(self) -> dict[str, str]:
        """Without the preset's variables, which CMake adds itself."""
        # This also reaches a ccache that the project or PATH brings in.
        namespace = {}
        if generation := self.project.out.generation:
            namespace = {"CCACHE_NAMESPACE": generation, "SCCACHE_C_CUSTOM_CACHE_BUSTER": generation}
        return environment(self.cell) | namespace | {OWNER_VARIABLE: str(self.folder)}

    @cached_property
    def env(self) -> dict[str, str]:
        project = self.project
        if not project.spec.preset or self.foreign_build:
            return self.configure_env
        plain = tuple(environment(self.cell).items())
        preset = preset_environment(cmake_program(project), project.source, project.spec.preset, plain)
        return self.configure_env | preset | self.cell.env

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.project.root, self.project.source, self.build, self.files)
