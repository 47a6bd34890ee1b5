"""Finds stored cell results, and selects those that match the current sources and matrix."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator import git, owned
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.cell_results import Pieces, Remarks, build_result
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import CellResult
from orchestrator.sources.snapshot import Snapshot, differing


def _result_files(path: Path, name: str) -> Iterator[Path]:
    """Yields the files of this name below a path, and skips build trees."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        # A build tree, whose tests may write a result.json of their own.
        if owned.MARKER in names and Path(folder).absolute().parent.name != "cells":
            folders.clear()
        elif name in names:
            yield Path(folder, name)


def _source_mismatch(result: CellResult, commit: str | None, now: Snapshot | None, written: set[str]) -> str:
    """Returns why a result does not match the current sources, or an empty string."""
    if result.source.commit != commit:
        return f"its result is from commit {(result.source.commit or 'unknown')[:12]}"
    changed = differing(result.source, now) - written if now else None
    return f"{min(changed)} has changed since its result was made" if changed else ""


def _matrix_mismatch(result: CellResult, definition: str, narrowed: str | None) -> str:
    """Returns why a result does not match the cell's definition or `--tests`, or an empty string."""
    if result.definition != definition:
        return "its result was made with another matrix, or other -D options"
    return "its result is of other tests" if result.narrowed != narrowed else ""


@dataclass(frozen=True)
class Stored:
    """Cell results that were read from files."""

    results: list[CellResult]
    notes: list[str]
    """One for each damaged file."""


def _read(paths: Sequence[Path]) -> Stored:
    """Reads result files, and skips each damaged one with a note."""
    stored = Stored([], [])
    for path in paths:
        try:
            stored.results.append(files.read_record(path, CellResult))
        except files.DamagedRecordError as error:
            stored.notes.append(f"Skipped {error}")
    return stored


def stored_results(
    project: Project,
    cells: Sequence[Cell],
    paths: Sequence[Path] = (),
    narrowed: str | None = None,
    any_checkout: bool = False,
) -> Stored:
    """Returns one result for each cell, with the status `missing` where none is usable.

    With `any_checkout`, a result's sources count as the current ones if they are of the same commit.
    """
    name = project.out.result_file("", narrowed is not None).name
    if paths:
        found = _read([file for path in paths for file in _result_files(path, name)])
    else:
        found = _read([path for cell in cells if (path := project.out.cell(cell.id) / name).exists()])
    commit = git.head(project.root) or git.head(project.source) if any_checkout else None
    now = None if commit else project.snapshot()
    commit = now.state.commit if now else commit
    written = {name for result in found.results for name in result.source.written}
    newest_first: dict[str, list[CellResult]] = defaultdict(list)
    for result in sorted(found.results, key=lambda result: result.finished, reverse=True):
        newest_first[result.id].append(result)

    def choose(cell: Cell) -> CellResult:
        reasons = []
        for result in newest_first[cell.id]:
            reason = _source_mismatch(result, commit, now, written)
            if not (reason := reason or _matrix_mismatch(result, project.definition(cell), narrowed)):
                return result
            reasons.append(reason)
        problems = reasons[:1] or ["it has no result"]
        return build_result(Pieces(cell.id, cell.settings, remarks=Remarks(problems=problems)))

    return Stored(list(map(choose, cells)), found.notes)
