"""The folder in which all bisecting happens, apart from the user's checkout and the cells' trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator import process
from orchestrator.building.workspace import CellWorkspace
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.out import Out, folder_name


@dataclass(frozen=True)
class BisectDir:
    folder: Path
    pool: JobPool
    say: Callable[[str], None]

    def workspace(self, project: Project, cell: Cell, sources: Sequence[str]) -> CellWorkspace:
        workspace = CellWorkspace(project, cell, self.folder / "cells" / folder_name(cell.id), self.pool, sources)
        files.claim(workspace.scratch)
        workspace.logs.mkdir(exist_ok=True)
        return workspace

    def step(self, what: str, result: object, left: int = 0) -> None:
        self.say(f"{what}: {result}" + (f" (about {left} more)" if left > 0 else ""))


@contextmanager
def occupied(out: Out, pool: JobPool, say: Callable[[str], None]) -> Iterator[BisectDir]:
    """It starts empty, so that nothing of an earlier or a killed bisection can sway this one."""
    out.prepare()
    with out.lock("bisect", lambda pid: say(f"waiting for process {pid}")):
        folder = files.claim(out.path / "bisect")
        for workspace in folder.glob("cells/*"):
            process.end_owned(str(workspace))
            process.end_owned(f"{workspace}/tests")
        (files.empty(folder) / ".gitignore").write_text("*\n", encoding="ascii")
        yield BisectDir(folder, pool, say)
