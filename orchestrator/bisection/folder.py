"""The folder in which all bisecting happens, apart from the user's checkout and the cells' trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator import owned, process
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results.out import Out, folder_name
from orchestrator.stages import Stages, stages_for


@dataclass(frozen=True)
class BisectDir:
    """The folder of one bisection, with its job budget and its way to report progress."""

    folder: Path
    pool: JobPool
    say: Callable[[str], None]

    def stages(self, project: Project, cell: Cell, sources: Sequence[str]) -> Stages:
        folder = self.folder / "cells" / folder_name(cell.id)
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        return stages_for(project, cell, folder, self.pool, sources)

    def step(self, what: str, result: object, left: int = 0) -> None:
        self.say(f"{what}: {result}" + (f" (about {left} more)" if left > 0 else ""))


@contextmanager
def lock_bisect_dir(out: Out, pool: JobPool, say: Callable[[str], None]) -> Iterator[BisectDir]:
    """Locks and empties the folder for bisecting, so that nothing of an earlier bisection affects this one."""
    out.prepare()
    with out.lock("bisect", lambda pid: say(f"waiting for process {pid}")):
        folder = owned.claim(out.path / "bisect")
        for cell in folder.glob("cells/*"):
            process.end_owned(str(cell))
            process.end_owned(f"{cell}/tests")
        (owned.empty(folder) / ".gitignore").write_text("*\n", encoding="ascii")
        yield BisectDir(folder, pool, say)
