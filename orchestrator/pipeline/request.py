"""What a command asks of its cells, and how a cell gets its folder to itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from orchestrator import owned, process
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results.model import CellResult
from orchestrator.sources.changed_lines import ChangedLines
from orchestrator.sources.snapshot import Snapshot


class Progress(Protocol):
    """What is told how far each cell is."""

    def enter(self, cell: str, phase: str, log: Path | None = None) -> None: ...

    def finish(self, result: CellResult) -> None: ...


@dataclass(frozen=True)
class Request:
    """What a command asks of all its cells."""

    project: Project
    pool: JobPool
    progress: Progress
    before: Snapshot
    """The sources as the command found them."""
    tests: str | None = None
    needs_match: bool = False
    """Stop before the audits if `tests` matches nothing. A nox session cannot, as it may match in another session."""
    measuring: Cell | None = None
    """The cell in which reach is measured. A nox session may be told of one that another session runs."""
    changes: ChangedLines | None = None
    """What `run --since` asks about."""


@contextmanager
def occupy(request: Request, cell: Cell) -> Iterator[Path]:
    """Locks a cell's folder, and gives it with an empty scratch folder."""
    out = request.project.out
    folder = out.cell(cell.id)

    def waiting(pid: str) -> None:
        request.progress.enter(cell.id, f"waiting for process {pid}")

    with out.lock(f"cell-{folder.name}", waiting):
        busy = owned.claim(out.claim_cell(cell.id) / "scratch") / "busy"
        if busy.exists():  # a run was killed here, and its compilers or tests may live on
            process.end_owned(str(folder))
            process.end_owned(f"{folder}/tests")
        owned.empty(busy.parent)
        busy.touch()
        with request.project.secrets.masking_logs(folder):
            yield folder
        owned.remove(busy)
