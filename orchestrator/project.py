"""A loaded matrix, with its paths resolved and its cells expanded."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from glob import iglob
from itertools import chain
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.errors import UserError, nearest
from orchestrator.matrix.builders import Commands
from orchestrator.matrix.cells import DERIVED, Cell
from orchestrator.matrix.config import Overlay, Spec, Suite
from orchestrator.matrix.expand import as_release, members
from orchestrator.results.model import CellResult
from orchestrator.results.out import Out
from orchestrator.results.secrets import Secrets
from orchestrator.sources import snapshot
from orchestrator.sources.listing import Listing
from orchestrator.sources.relisting import list_files
from orchestrator.sources.snapshot import Snapshot
from orchestrator.sources.writes import Writes, load_writes


@dataclass(frozen=True)
class Project:
    """A loaded matrix, and where its project lies."""

    spec: Spec
    file: Path
    """The matrix file. It need not exist."""
    source: Path
    root: Path
    out: Out
    cells: list[Cell]
    builder: str = "cmake"
    build_file: str = "CMakeLists.txt"
    """The builder's file in `source`."""
    options: tuple[str, ...] = ()
    """The command-line options that load this project again."""
    variables: dict[str, str] = field(default_factory=dict)
    """The `-D` options."""
    fresh: bool = False
    """The command has `--fresh`."""
    original: Project | None = None
    """The user's project, if this is its matrix over a copy or a checkout of ours."""

    @property
    def folder(self) -> Path:
        """The folder at which the matrix's relative paths start."""
        return self.file.parent

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.spec.ci.env, os.environ)

    def program(self, name: str) -> str:
        """Resolves a program that the matrix names. One without a slash is left for PATH."""
        if "/" not in name:
            return name
        # A copy lacks a program that git ignores, such as .venv/bin/python.
        path = self.folder / name
        return self.original.program(name) if self.original and not path.exists() else str(path)

    def moved(self, top: Path, to: Path) -> Project:
        """Returns the same matrix, with what lies below `top` taken from another folder."""

        def inside(path: Path, otherwise: Path) -> Path:
            return to / path.relative_to(top) if path.is_relative_to(top) else otherwise

        file, source, root = inside(self.file, self.file), inside(self.source, to), inside(self.root, to)
        return replace(self, file=file, source=source, root=root, original=self)

    def save(self, result: CellResult) -> None:
        self.out.save(self.secrets.in_result(result))

    def list_files(self) -> Listing:
        """Lists the source files, except the matrix, which each cell's definition stands for."""
        caches = (Path(os.environ[name]) for name in ("CCACHE_DIR", "SCCACHE_DIR") if os.environ.get(name))
        return list_files([self.root, self.source], [self.file, *caches])

    def writes(self) -> Writes:
        return load_writes(self.out, self.root)

    def kept_paths(self) -> list[str]:
        """Lists the absolute paths that `keep` names."""
        globbed = (iglob(entry, root_dir=self.folder, recursive=True) for entry in self.spec.keep)  # noqa: PTH207
        return [os.path.normpath(self.folder / name) for name in chain(self.spec.keep, *globbed)]

    def snapshot(self) -> Snapshot:
        return snapshot.take(self.root, self.source / self.build_file, self.list_files(), self.out)

    def sets(self) -> dict[str, set[str]]:
        """Returns the ids of each set's cells."""
        return {name: {cell.id for cell in members(entry, self.cells)} for name, entry in self.spec.sets.items()}

    def release_cell(self, cell: Cell) -> Cell:
        """Returns the cell without asserts that is most like another. If the matrix has none, that is a Release."""
        if released := [each for each in self.cells if each.settings["asserts"] == "off"]:
            return max(released, key=lambda each: len(each.settings.items() & cell.settings.items()))
        return as_release(self.spec, self.cells[0].settings | cell.settings, Overlay(cmake=self.variables))

    def select(self, globs: Sequence[str] = (), set_name: str | None = None) -> list[Cell]:
        """Returns the cells of a set that match these globs. Raises `UserError` if one matches none."""
        cells = self.cells
        if set_name is not None:
            if set_name not in self.spec.sets:
                raise UserError(f"unknown set '{set_name}'. {nearest(set_name, self.spec.sets)}")
            cells = members(self.spec.sets[set_name], cells)
        chosen: set[str] = set()
        for glob in globs:
            found = {cell.id for cell in cells if fnmatchcase(cell.id.lower(), glob.lower())}
            if not found:
                raise UserError(f"no cell matches '{glob}'. {nearest(glob, (cell.id for cell in cells))}")
            chosen |= found
        return [cell for cell in cells if not globs or cell.id in chosen]

    def definition(self, cell: Cell) -> str:
        """Hashes what decides a cell's result. The hash is the same on every machine.

        Defaults are left out, so that a key which a later release adds does not outdate stored results.
        """
        return self._digest(cell, {"preset", "prepare", "keep", "targets", "timeouts", "reruns", "audits"}, cell.suites)

    def build_definition(self, cell: Cell) -> str:
        """Hashes the cell's definition without what is tested and audited there."""
        return self._digest(cell, {"preset", "prepare", "keep", "targets"}, ())

    def _digest(self, cell: Cell, keys: set[str], suites: Sequence[Suite]) -> str:
        shared = self.spec.model_dump(mode="json", include=keys, exclude_defaults=True)
        if isinstance(self.spec.builder, Commands):
            shared["builder"] = self.spec.builder.model_dump(exclude_defaults=True)
        elif self.builder != "cmake":
            shared["builder"] = self.builder
        if self.builder == "pip":
            shared["pip"] = self.spec.pip.model_dump(exclude_defaults=True)
        tests = [suite.model_dump(exclude_defaults=True, exclude={"when"}) for suite in suites]
        overlay = [cell.cmake, cell.defines, cell.flags, cell.link_flags, cell.env]
        if cell.options:
            overlay.append(cell.options)
        if any(commands := [cell.configure_args, cell.after_configure, cell.build_args]):
            overlay += commands
        if cell.from_preset:  # What the preset decides may differ between machines.
            axes = {name: value for name, value in cell.settings.items() if name not in DERIVED}
            return digest([shared, tests, overlay, axes, cell.preset, asdict(cell.from_preset), cell.compilers])
        return digest([shared, tests, overlay, cell.settings, cell.base_type, cell.strips_ndebug, cell.compilers])
