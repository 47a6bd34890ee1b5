"""What the trials of all builders have in common. A trial configures a project as a cell would, and may build it."""

from __future__ import annotations

import itertools
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from orchestrator import git
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.errors import NoVerdictError
from orchestrator.init import shortcuts
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.config import Overlay
from orchestrator.pipeline.source_writes import record_build_writes
from orchestrator.project import Project
from orchestrator.sources.files import CODE, read_text, suffix
from orchestrator.stages import Plan, Stages, stages_for
from orchestrator.text import clipped


def _error(stages: Stages) -> str:
    """Returns why the project did not configure, or an empty string."""
    if gaps := stages.configured.gaps:
        raise NoVerdictError(f"{gaps[0].reason}. {gaps[0].remedy}")
    if stages.configured.ok:
        return ""
    first = stages.configured.failures[0]
    place = f"{first.location.file}:{first.location.line}: " if first.location and first.location.line else ""
    error = " ".join(" ".join([place, first.message, *first.details]).split())
    return error or "configuring failed"


def words_of(overlay: Overlay | Cell) -> list[str]:
    """Lists what an overlay or a cell sets, for a line of progress."""
    variables = map("=".join, (overlay.cmake | overlay.options | overlay.env).items())
    commands = [*overlay.configure_args, *overlay.after_configure, *overlay.build_args]
    defines = (f"-D{define}" for define in overlay.defines)
    return [*variables, *commands, *defines, *overlay.flags]


def described(cell: Cell) -> str:
    return " ".join([cell.id, *words_of(cell)])


@dataclass(frozen=True)
class BaseTrial(ABC):
    """One configure of the project, with some settings."""

    stages: Stages
    error: str
    """Empty if it configured."""

    @property
    def workspace(self) -> CellWorkspace:
        return self.stages.workspace

    @property
    def project(self) -> Project:
        return self.stages.builder.project

    @cached_property
    def tree(self) -> BuildTree:
        return self.stages.tree

    @cached_property
    @abstractmethod
    def switches(self) -> dict[str, bool]:
        """Returns the project's options that are either on or off."""

    @property
    @abstractmethod
    def downloads(self) -> set[str]:
        """Returns what the project fetched, or would have."""

    @cached_property
    def sources(self) -> list[Path]:
        """Lists the project's source files, without the other projects of a larger repository."""
        project = self.project
        top = project.folder if project.source.is_relative_to(project.folder) else project.source
        paths = (f"{project.root}/{name}" for name in self.workspace.files)
        return [Path(path) for path in paths if path.startswith(f"{top}/")]

    def portable(self, text: str) -> str:
        """Returns the text with `{build}` and `{source}` in place of this trial's folders."""
        project = self.project
        text = text.replace(str(self.workspace.build), "{build}")
        text = re.sub(rf"{re.escape(str(project.source))}(?![\w.-])", "{source}", text)
        return text.replace(f"{project.root}/", f"{{source}}/{os.path.relpath(project.root, project.source)}/")

    @cached_property
    def code(self) -> str:
        """Hashes all that decides what is compiled."""
        workspace = self.workspace
        generated = (path for path in sorted(self.tree.generated_files()) if "CMakeFiles" not in path.parts)
        commands = [entry.command for entry in self.tree.units]
        written = sorted(path for path in self.tree.written_among_sources if suffix(path) in CODE)
        text = json.dumps([commands, *map(read_text, generated), *map(read_text, written)], ensure_ascii=False)
        return digest(text.replace(str(workspace.build), "").replace(str(workspace.root), ""))

    def gets_further_than(self, before: BaseTrial) -> bool:
        """Returns whether it fails at another place. The wording alone changes with the build system's version."""
        failures, earlier = self.stages.configured.failures, before.stages.configured.failures
        return bool(failures) and failures[0].location != earlier[0].location


T = TypeVar("T", bound=BaseTrial)


class BaseTrials(ABC, Generic[T]):
    """The trials of one `init`. Each starts from the settings adopted so far, in a tree of its own."""

    section: ClassVar[str]
    """The key of an overlay that holds this build system's variables."""
    type_with_asserts = "RelWithAsserts"
    """The build type in which the switches of asserts are tried."""
    debug_type = "Debug"
    builds_every_trial: ClassVar[bool] = False
    adopted: T

    def __init__(
        self, project: Project, folder: Path, variables: Mapping[str, str], announce: Callable[[str], None]
    ) -> None:
        self.project, self._announce = project, announce
        self.given = set(map(variable_name, variables))
        """The variables that the user has set."""
        self._before = project.snapshot() if git.head(project.root) else None
        self._sources = self._before.files if self._before else shortcuts.source_files(project)
        self._pool = JobPool()
        self._folders = (folder / f"trial-{number}" for number in itertools.count(1))
        self._done: dict[str, T] = {}

    def _configured(
        self, project: Project, cell: Cell, prepare: Callable[[Stages], None] = lambda _: None
    ) -> tuple[Stages, str]:
        """Configures a cell, and again in a copy if that wrote among the sources. Returns its error too."""
        while True:
            stages = stages_for(project, cell, next(self._folders), self._pool, self._sources)
            prepare(stages)
            stages.run(Plan("configure"))
            if stages.copy or not record_build_writes(project, stages.workspace.build, self._before):
                return stages, _error(stages)

    def build(self, trial: T, plan: Plan) -> None:
        """Takes a trial further than configuring."""
        self._announce(f"a build of {described(trial.project.cells[0])}")
        trial.stages.run(plan)
        if not trial.stages.copy:
            record_build_writes(trial.project, trial.workspace.build, self._before)

    @abstractmethod
    def attempt(self, variables: Mapping[str, str] | None = None, build_type: str = "", **keys: Any) -> T:
        """Configures the project with these variables, and further keys of the matrix. The default is a release.

        Nothing is downloaded, unless the project does so unasked.
        """

    @abstractmethod
    def value_for(self, name: str, wanted: bool) -> str:
        """Returns the value that turns a switch's feature on or off."""

    def of_cell(self, cell: Cell) -> T:
        values = {key: getattr(cell, key) for key in Overlay.model_fields if key != self.section}
        if cell.from_preset and cell.from_preset.asserts == "off":  # the build type adds it again
            values["defines"] = tuple(define for define in cell.defines if define != "NDEBUG")
        keys = {key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value}
        return self.attempt(getattr(cell, self.section), cell.settings["build_type"], **keys)

    def why_rejected(self, trial: T) -> str:
        """Returns why a trial's settings cannot be adopted, or an empty string."""
        if downloads := trial.downloads - self.adopted.downloads:
            return f"downloads {clipped(min(downloads), 200)}"
        return trial.error and f"does not configure: {clipped(trial.error, 300)}"

    def why_unreliable(self, name: str, on: str, off: str) -> str:
        """Returns why a switch cannot be relied on, or an empty string."""
        sides = [self.attempt({name: value}) for value in (on, off)]
        for value, side in zip((on, off), sides, strict=True):
            if reason := self.why_rejected(side):
                return f"With {name}={value}, the project {reason}"
        return f"{name} changes no compile command or generated header." if sides[0].code == sides[1].code else ""
