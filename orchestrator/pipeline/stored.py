"""Finds stored cell results, and keeps those that belong to the present sources and matrix."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import CellResult
from orchestrator.sources.snapshot import Snapshot, differing


def _result_files(path: Path, name: str) -> Iterator[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        if files.MARKER in names:  # a build tree, whose tests may write a result.json of their own
            folders.clear()
        elif name in names:
            yield Path(folder, name)


def _outdated(result: CellResult, definition: str, now: Snapshot, written: set[str], narrowed: str | None) -> str:
    if result.source.commit != now.state.commit:
        return f"its result is from commit {(result.source.commit or 'unknown')[:12]}"
    if changed := differing(result.source, now) - written:
        return f"{min(changed)} has changed since its result was made"
    if result.definition != definition:
        return "its result was made with another matrix, or other -D options"
    return "its result is of other tests" if result.narrowed != narrowed else ""


def stored_results(
    project: Project, cells: Sequence[Cell], paths: Sequence[Path] = (), narrowed: str | None = None
) -> tuple[list[CellResult], list[str]]:
    """One result a cell, with the status `missing` where none is usable; and notes on damaged files."""
    name = project.out.result_file("", narrowed is not None).name
    own = [path for cell in cells if (path := project.out.cell(cell.id) / name).exists()]
    found: dict[str, list[CellResult]] = {}
    notes = []
    for file in [file for path in paths for file in _result_files(path, name)] if paths else own:
        try:
            result = files.read_record(file, CellResult)
        except files.DamagedRecordError as error:
            notes.append(f"Skipped {error}")
        else:
            found.setdefault(result.id, []).append(result)

    now = project.snapshot()
    written = {name for results in found.values() for result in results for name in result.source.written}
    chosen = []
    for cell in cells:
        newest_first = sorted(found.get(cell.id, []), key=lambda result: result.finished, reverse=True)
        reasons = [_outdated(result, project.definition(cell), now, written, narrowed) for result in newest_first]
        if "" in reasons:
            chosen.append(newest_first[reasons.index("")])
        else:
            problem = reasons[0] if reasons else "it has no result"
            chosen.append(CellResult(id=cell.id, settings=cell.settings, status="missing", problems=[problem]))
    return chosen, notes
