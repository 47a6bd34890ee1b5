"""Keeps cells apart where the project writes among its own sources, and notices edits during a run.

Cells work in place until one is known to write there. From then on, each works in a copy of its own. The access log
shows what a build writes. Any other changed file is a suspect until a trial, which is a rerun of the cell in a copy,
shows whether the cell wrote it. Nothing in the user's checkout is ever moved or restored.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from orchestrator import owned, process
from orchestrator.building import tree_record
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.cell_results import Remarks, SourceUse
from orchestrator.pipeline.request import Request
from orchestrator.pipeline.source_writes import SourceDiff, add_suspects, record_build_writes, run_trial
from orchestrator.project import Project
from orchestrator.results.model import Gap, SourceState
from orchestrator.sources.files import modified_at, read_text
from orchestrator.sources.listing import Listing, changed_ns
from orchestrator.sources.writes import Change, untouched
from orchestrator.stages import Stages
from orchestrator.store.locks import is_locked
from orchestrator.text import some

T = TypeVar("T")

_USE_THE_BUILD_TREE = "Have the project write below its build folder."
_MARKER = "in-place"
"""A marker file in a cell's folder while it works in place. It is empty until tests may have written among the sources.

After an interruption, it holds the time of that and the state of the sources before the run.
"""
_MAX_RESTARTS_FOR_SUSPECTS = 3


class _RestartError(Exception):
    """Restarts a cell, because another cell's files may be among the sources."""


def _lock_name(folder: Path) -> str:
    return f"use-{folder.name}"


def _changed_by_tests(project: Project, earlier: Listing, marker: str) -> dict[str, Change]:
    """Returns the changes that interrupted tests may have made."""
    until, _, state = marker.partition(" ")
    if state:
        then = replace(project.snapshot(), state=SourceState.model_validate_json(state))
        difference = SourceDiff(project, earlier, then)
        return difference.changes(path for path in difference.touched if 0 < changed_ns(path) <= int(until))
    # The end of a killed run is not recorded. An edit is most likely the user's, so only new files are suspects.
    difference = SourceDiff(project, earlier)
    return difference.changes(difference.listing.files.keys() - earlier.files.keys())


def _record_unfinished_cells(project: Project) -> None:
    """Records what cells wrote in place before their run was killed or interrupted."""
    for marker in project.out.path.glob(f"cells/*/{_MARKER}"):
        folder = marker.parent
        if is_locked(project.out.path / "locks" / _lock_name(folder)) or not marker.exists():
            continue
        process.end_owned(f"{folder}/tests")
        record_build_writes(project, folder / "build", None)
        if (record := tree_record.load(folder / "build")) and (text := read_text(marker)):
            add_suspects(project, folder.name, _changed_by_tests(project, record.sources, text), None)
        owned.remove(marker)


class Isolation:
    """Decides whether one cell works in place or in a copy, and records what changes among the sources meanwhile."""

    def __init__(self, request: Request, cell: Cell, folder: Path, tests: bool = True) -> None:
        """Takes `tests=False` for a command that runs no tests, and so no trial either."""
        self._request, self._project, self._before = request, request.project, request.before
        self._cell, self._folder, self._runs_trials = cell, folder, tests
        self._in_place = self._has_tested = False
        self._restarts = 0
        self._gaps: list[Gap] = []

    def _difference(self) -> SourceDiff:
        return SourceDiff(self._project, self._before.listing, self._before)

    def _edits(self, difference: SourceDiff) -> set[str]:
        """Returns the sources that something other than a cell has changed since the run began."""
        if not difference.touched:
            return set()
        writes = self._project.writes()
        others = difference.touched - untouched(writes.suspected | writes.files, difference.listing).keys()
        sources = filter(difference.is_source, others)
        return {path for path in sources if difference.was_written(path) or difference.differs(path)}

    def run(self, work: Callable[[], T]) -> T:
        """Calls `work` and returns its answer. It calls it again if other cells may have disturbed it."""
        _record_unfinished_cells(self._project)
        while True:
            writes = self._project.writes()
            if writes.needs_copies or writes.suspects:
                self._resolve_suspects(all_suspects=True)
            self._in_place, self._has_tested = not self._project.writes().needs_copies, False
            try:
                with self._working_in_place() if self._in_place else nullcontext():
                    result = work()
                if self._in_place and self._difference().touched - self._project.writes().by_others:
                    self._resolve_suspects(all_suspects=self._project.spec.overlap_tests)
                self._restart_if_disturbed()
            except _RestartError:
                self._restarts += 1
            else:
                return result

    @contextmanager
    def _working_in_place(self) -> Iterator[None]:
        """Holds the shared lock on the sources, and a marker that lets the next run notice an interruption."""
        out, marker = self._project.out, self._folder / _MARKER
        with out.lock("sources", shared=True), out.lock(_lock_name(self._folder)):
            self._restart_if_disturbed()
            marker.write_text("", encoding="ascii")
            try:
                yield
            except _RestartError:
                owned.remove(marker)
                raise
            except BaseException:
                if read_text(marker):
                    owned.write_atomically(marker, f"{time.time_ns()} {self._before.state.model_dump_json()}")
                raise
            owned.remove(marker)

    def _resolve_suspects(self, all_suspects: bool) -> None:
        """Waits until no cell works in place, and runs the trials that are due.

        A file that git ignores gets a trial only with `all_suspects`, as who changed it matters only to the next cell
        that wants to work in place.
        """
        project, request = self._project, self._request
        with project.out.lock("sources"):
            while self._runs_trials and (suspects := project.writes().suspects):
                difference = self._difference()
                due = [
                    name for name in suspects if all_suspects or any(map(difference.is_source, suspects[name].files))
                ]
                # After an edit this run has no verdict anyway.
                if not due or self._edits(difference):
                    return
                request.progress.enter(self._cell.id, "finding out who changed the sources")
                cell = next((cell for cell in project.cells if cell.id == due[0]), self._cell)
                trial = self._folder / "scratch" / "trial"
                self._gaps += run_trial(project, due[0], cell, trial, request.pool, self._before.files)

    def _restart_if_disturbed(self) -> None:
        """Raises `_RestartError` if this cell may see, or may have seen, another cell's files."""
        if not self._in_place:
            return
        writes = self._project.writes()
        if writes.by_builds or (writes.by_tests and (self._project.spec.overlap_tests or not self._has_tested)):
            raise _RestartError
        may_restart = self._runs_trials and not self._has_tested and self._restarts < _MAX_RESTARTS_FOR_SUSPECTS
        if writes.suspects and may_restart and not self._edits(self._difference()):
            raise _RestartError

    def check_writes(self) -> None:
        """Records what the build wrote among the sources, and may restart the cell. Call it after each stage."""
        if self._in_place and not self._has_tested:
            record_build_writes(self._project, self._folder / "build", self._before)
            record = tree_record.load(self._folder / "build")
            if record and record.unseen and self._runs_trials and not self._restarts:
                self._record_suspects(self._before.listing, set())
        self._restart_if_disturbed()

    def _record_suspects(self, since: Listing, inputs: set[str]) -> None:
        """Records the changes since a listing as suspects. A change to one of the build's `inputs` is an edit."""
        difference = self._difference()
        if changed := since.changes(difference.listing) - inputs:
            add_suspects(self._project, self._cell.id, difference.changes(changed), self._request.tests)

    @contextmanager
    def testing(self, stages: Stages | None) -> Iterator[None]:
        """Holds the lock for running tests, and records what changes among the sources meanwhile."""
        with nullcontext() if self._project.spec.overlap_tests else self._project.out.lock("tests"):
            if not self._in_place:
                yield
                return
            self._restart_if_disturbed()
            start = self._project.list_files()
            (self._folder / _MARKER).write_text("testing", encoding="ascii")
            yield
            self._has_tested = True
            if start.changes(self._project.list_files()):
                self._record_suspects(start, stages.inputs() if stages else set())
            (self._folder / _MARKER).write_text("", encoding="ascii")

    def source_use(self, stages: Stages | None) -> SourceUse:
        """Returns the state of the sources after `run`, with gaps and notes on what changed among them."""
        difference, writes = self._difference(), self._project.writes()
        written = untouched(writes.files, difference.listing)
        suspected = untouched(writes.suspected, difference.listing)
        state = self._before.state.model_copy()
        state.written = difference.names(written | suspected)
        gaps, notes = list(self._gaps), []
        if edited := difference.names(self._edits(difference)):
            reason = f"{some(edited, 3)} changed during the run"
            remedy = "Run again. If a program of yours writes it, have git ignore it."
            gaps.append(Gap(check="build", reason=reason, remedy=remedy))
        if writes.needs_copies:
            what = some(difference.names(written), 5) or "files"
            notes.append(f"The project writes {what} among its sources, so each cell works in a copy of its own.")
        elif suspected:
            notes.append(f"{some(difference.names(suspected), 5)} changed while tests ran.")
        if stages and (copy := stages.copy):
            lost = [path for path, change in written.items() if change.original == "lost"]
            # A cell that writes the file too would not have kept the original either.
            inherited = [path for path in lost if modified_at(path) == modified_at(copy.place(path))]
            gaps += _lost_gaps(difference, inherited)
        return SourceUse(state, Remarks(gaps=gaps, notes=notes))


def _lost_gaps(difference: SourceDiff, paths: list[str]) -> Iterator[Gap]:
    """Yields gaps for the files that a cell overwrote or removed, and that git cannot restore."""
    for what, blocks in (("overwritten", True), ("removed", False)):
        if names := difference.names(path for path in paths if (path in difference.listing.files) == blocks):
            reason = f"a cell has {what} {some(names, 3)}, and git does not have what was there before"
            remedy = f"Put back or remove what it left. {_USE_THE_BUILD_TREE}"
            yield Gap(check="build", blocks=blocks, reason=reason, remedy=remedy)
