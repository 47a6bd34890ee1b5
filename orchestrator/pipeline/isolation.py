"""Keeps cells apart where the project writes among its own sources.

Cells work side by side until a build is seen to write there. From then on they work one at a time, and each takes its
files with it when it is done. Files that one cell's tests leave there are hidden from the tests of the next.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from orchestrator.building import tree_record
from orchestrator.building.tree import BuildTree
from orchestrator.project import Project
from orchestrator.results.model import Gap
from orchestrator.sources.files import is_source
from orchestrator.sources.listing import Listing, is_within
from orchestrator.sources.snapshot import Snapshot
from orchestrator.sources.writes import Writes, load_writes, updating_writes
from orchestrator.text import some

T = TypeVar("T")

_USE_THE_BUILD_TREE = "Have the project write below its build folder, or run each cell in a checkout of its own."


class _StartOverError(Exception):
    """Another cell may have overwritten this one's files."""


class Isolation:
    """One cell's use of the source tree."""

    def __init__(self, project: Project, before: Snapshot, build: Path) -> None:
        self._project, self._build = project, build
        self.before = before
        """The sources as the command found them."""
        self._alone = False
        self._changed_by_tests: set[str] = set()
        self._left_for_tests: set[str] = set()
        self.gaps: list[Gap] = []
        self.written: list[str] = []
        """The files that builds and tests have written, relative to the root."""

    def run(self, work: Callable[[], T]) -> T:
        """Calls `work`, and once more if other cells may have disturbed it."""
        try:
            return self._attempt(work)
        except _StartOverError:
            return self._attempt(work)

    def _attempt(self, work: Callable[[], T]) -> T:
        out = self._project.out
        self._alone = load_writes(out).by_builds is not None
        with out.lock("sources", shared=not self._alone):
            if not self._alone and load_writes(out).by_builds is not None:
                raise _StartOverError
            if self._alone:
                self._forget_passing_files()
            try:
                result = work()
                self.check_writes()
            finally:
                try:
                    self._note_writes()
                finally:
                    tree_record.put_away(self._build)  # also after an interrupt
            differing = self._differing()
        if any(map(is_source, differing - self._explained(load_writes(out)))):
            # A cell that is still at work may have written them.
            with out.lock("sources"):
                pass
        self._check_company()
        self._weigh(differing, load_writes(out))
        return result

    def _forget_passing_files(self) -> None:
        """A nox session may have looked at the sources while another cell's files were among them."""
        listed = self.before.listing
        added = load_writes(self._project.out).added
        if gone := {
            path for path in added if path in listed.files or path in listed.folders if not os.path.lexists(path)
        }:
            self.before = self.before.without(gone, self._project.root)

    def _check_company(self) -> None:
        if not self._alone and load_writes(self._project.out).by_builds is not None:
            tree_record.distrust(self._build)
            raise _StartOverError

    def _note_writes(self) -> None:
        record = tree_record.note_accesses(self._build)
        if not (record and record.written):
            return
        with updating_writes(self._project.out) as writes:
            if not self._alone:
                tree_record.count_as_added(self._build, record, writes.added)
            writes.added.update(record.created)
            writes.by_builds = record.written.difference(record.created).union(writes.by_builds or ())
            if not self._alone:
                writes.by_builds = {path for path in writes.by_builds if not is_within(path, writes.added)}

    def check_writes(self) -> None:
        """Call it after each stage, as going on may be in vain."""
        self._note_writes()
        self._check_company()

    @contextmanager
    def testing(self) -> Iterator[None]:
        """Holds the turn to test, and learns what the tests write."""
        out, overlap = self._project.out, self._project.spec.overlap_tests
        with nullcontext() if overlap else out.lock("tests"):
            hidden = [] if overlap else _hide_leftovers(self._project)
            # Without the access log, only this listing can tell the build's files from those of the tests.
            record = tree_record.load(self._build)
            start = self._project.list_files(with_leftovers=True, or_recent=bool(record and record.watched))
            try:
                yield
            finally:
                end = self._project.list_files(with_leftovers=True)
                _restore_leftovers(self._project, hidden)
                self._note_tests(start, end, hidden)

    def _note_tests(self, start: Listing, end: Listing, hidden: list[str]) -> None:
        earlier, listed = load_writes(self._project.out), self.before.listing
        changed_earlier = listed.changes(start) & earlier.by_tests & listed.files.keys()
        self._left_for_tests = changed_earlier - earlier.leftovers.keys()
        self._changed_by_tests = start.changes(end)
        if not (self._changed_by_tests or hidden):
            return
        added = end.files.keys() - start.files.keys()
        # Code that appears or changes is more likely the user's than a test's.
        data = {path for path in self._changed_by_tests if not is_source(path)}
        now = self._project.list_files(with_leftovers=True).files
        with updating_writes(self._project.out) as writes:
            writes.by_tests |= added | data
            writes.leftovers |= dict.fromkeys(added & data, "")
            writes.leftovers = {path: now[path] for path in writes.leftovers if path in now}

    def _name(self, path: str) -> str:
        return self.before.listing.name(path, self._project.root)

    def _names(self, paths: Iterable[str]) -> set[str]:
        return set(map(self._name, paths))

    def _differing(self) -> set[str]:
        """The files whose content is not as it was when the run began."""
        touched = self.before.listing.changes(self._project.list_files())
        if not touched:
            return set()
        then, now = self.before.state, self._project.snapshot().state
        differing = {name for name, _ in (then.files | then.data).items() ^ (now.files | now.data).items()}
        return differing & self._names(touched)

    def _explained(self, writes: Writes) -> set[str]:
        return self._names([*(writes.by_builds or ()), *writes.by_tests])

    def _weigh(self, differing: set[str], writes: Writes) -> None:
        by_builds = self._names(writes.by_builds or ())
        self.written = sorted(self._names(self._changed_by_tests & writes.by_tests) | by_builds)
        self.gaps = list(self._test_data_gaps(differing))
        if edited := sorted(filter(is_source, differing - self._explained(writes))):
            reason = f"{some(edited, 3)} changed during the run"
            remedy = f"Run again. If it is no edit of yours: {_USE_THE_BUILD_TREE}"
            self.gaps.append(Gap(check="build", reason=reason, remedy=remedy))

    def _test_data_gaps(self, differing: set[str]) -> Iterator[Gap]:
        inherited = self._names(self._left_for_tests) & differing
        # A file that these tests write as well is most likely an output.
        rewritten = inherited & self._names(self._changed_by_tests)
        for names, blocks in ((inherited - rewritten, True), (rewritten, False)):
            if names:
                reason = f"the tests of another cell had changed {some(sorted(names), 3)}"
                yield Gap(check="tests", blocks=blocks, reason=reason, remedy=_USE_THE_BUILD_TREE)

    def overwritten_code(self, tree: BuildTree) -> Iterator[Gap]:
        """The gaps of a cell that has built with what another build left among the sources."""
        record = tree_record.load(self._build)
        if not (record and self._alone):
            return
        overwritten = self._differing() & self._names(load_writes(self._project.out).by_builds or ())
        if trees := sorted(self._names(record.written & record.sources.skipped)):
            reason = f"all cells build in {some(trees, 3)}, which holds an earlier build"
            yield Gap(check="build", reason=reason, remedy="Remove that folder.")
        # A build that looked at a file and left it alone would have written the same.
        if foreign := overwritten - self._names([*record.written, *record.read]):
            compiled = self._names(set().union(*tree.recorded_includes.values()))
            if names := sorted(foreign & compiled):
                reason = f"the build of another cell had changed {some(names, 3)}"
                yield Gap(check="build", reason=reason, remedy=_USE_THE_BUILD_TREE)


def _hiding_place(project: Project, path: str) -> Path:
    return project.out.cache("hidden") / path.lstrip("/")


def _hide_leftovers(project: Project) -> list[str]:
    """Moves away what earlier tests left. A file that was touched since, or given to git, is the user's."""
    leftovers = load_writes(project.out).leftovers
    if not leftovers:
        return []
    _restore_leftovers(project, leftovers)  # those of a run that was killed
    present = project.list_files(with_leftovers=True)
    tracked = project.snapshot().tracked
    kept = {
        path: stamp
        for path, stamp in leftovers.items()
        if present.files.get(path) == stamp and present.name(path, project.root) not in tracked
    }
    with updating_writes(project.out) as writes:
        writes.leftovers = kept
    for path in kept:
        _hiding_place(project, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, _hiding_place(project, path))
    return list(kept)


def _restore_leftovers(project: Project, paths: Iterable[str]) -> None:
    """Puts back those that were not written again."""
    for path in paths:
        hidden = _hiding_place(project, path)
        if os.path.lexists(hidden) and not os.path.lexists(path) and Path(path).parent.is_dir():
            shutil.move(hidden, path)
        hidden.unlink(missing_ok=True)
