"""The folders, environment and job budget with which one cell is built, tested and audited."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from orchestrator.diagnostics.locator import Locator
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Timeouts


@dataclass(frozen=True)
class Originals:
    """The user's folders, for a cell that is built in a copy of them."""

    root: Path
    source: Path


@dataclass(frozen=True)
class CTestPreset:
    """A test preset, as ctest's command line and environment."""

    name: str = ""
    env: dict[str, str] = field(default_factory=dict)
    selections: Sequence[Sequence[str]] = ()
    """The options that choose the tests. A test runs if any of them takes it."""
    options: Sequence[str] = ()
    for_programs: Sequence[str] = ()
    """More arguments for each test's program."""
    others: Sequence[str] = ()
    """The cell's other test presets, which do not run."""


@dataclass(frozen=True)
class CellWorkspace:
    """The folders and settings of one cell. Its builder makes it."""

    cell: Cell
    root: Path
    """Where the cell's compilers read the project. With `originals`, that is the build tree."""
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
    originals: Originals | None = None
    for_tests: Callable[[dict[str, str]], dict[str, str]] = dict
    """Gives a suite's environment what the builder adds to it."""
    suites_build: bool = False
    """A suite may build what it runs, as `make check` does, so its `{source}` must lead into the copy."""
    test_preset: CTestPreset = CTestPreset()

    @property
    def work(self) -> Path:
        """The folder that `{build}` stands for."""
        return self.source if self.originals else self.build

    def shell_line(self, command: str | Sequence[str]) -> str:
        """Returns a command of the matrix as the shell gets it, with its placeholders filled in and quoted."""
        if isinstance(command, str):
            return self.fill(command, shlex.quote)
        return shlex.join(map(self.fill, command))

    def fill(self, text: str, quote: Callable[[str], str] = str) -> str:
        """Returns the text with its placeholders filled in."""
        return self.cell.fill(text, (self.originals or self).source, self.work, quote)

    def in_copy(self, path: Path) -> Path:
        """Returns the path at which the cell has, or would have, one of the user's files or folders."""
        if not self.originals or path.is_relative_to(self.folder) or not path.is_relative_to(self.originals.root):
            return path
        return self.root / path.relative_to(self.originals.root)

    def as_compiled(self, path: str) -> str:
        """Returns the path by which the cell reads a user's file. That is the original if its copy lacks it."""
        if not self.originals:
            return path
        copy = self.in_copy(Path(os.path.normpath(path)))
        return str(copy) if copy.is_relative_to(self.root) and copy.exists() else path

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @cached_property
    def locator(self) -> Locator:
        if self.originals:
            return Locator(self.originals.root, self.source, self.build, self.files, is_copy=True)
        return Locator(self.root, self.source, self.build, self.files)
