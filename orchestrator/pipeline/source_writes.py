"""Records what cells write among the user's sources, and finds out who changed a file where that is not known."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import owned
from orchestrator.building import dependencies
from orchestrator.building.cell_copy import CellCopy
from orchestrator.building.registry import BUILDERS
from orchestrator.jobs import JobPool
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results.model import Gap
from orchestrator.sources.listing import Listing, is_within
from orchestrator.sources.snapshot import Snapshot
from orchestrator.sources.writes import Change, Original, Suspects, updating_writes
from orchestrator.stages import Plan, Stages
from orchestrator.store.stamps import without_change_time
from orchestrator.text import some


@dataclass(frozen=True)
class SourceDiff:
    """The changes among the sources since a listing. With a `snapshot` of that time, contents are compared too."""

    project: Project
    earlier: Listing
    snapshot: Snapshot | None = None

    @cached_property
    def listing(self) -> Listing:
        return self.project.list_files()

    @cached_property
    def touched(self) -> set[str]:
        """Returns the files that were added or removed, or whose stamp has changed."""
        return self.earlier.changes(self.listing)

    @cached_property
    def _now(self) -> Snapshot:
        return self.project.snapshot()

    def name(self, path: str) -> str:
        """Returns the name by which reports call a file."""
        return self.listing.name(path, self.project.root)

    def names(self, paths: Iterable[str]) -> list[str]:
        return sorted(map(self.name, paths))

    def is_source(self, path: str) -> bool:
        """Returns whether a checkout has or had the file, or a build may use it although git ignores it."""
        name, states = self.name(path), filter(None, [self._now, self.snapshot])
        return any(name in each.names or name in each.state.data for each in states) or is_within(
            path, self._keep_paths
        )

    @cached_property
    def _keep_paths(self) -> list[str]:
        return self.project.kept_paths()

    def differs(self, path: str) -> bool:
        """Returns whether a touched file's content has changed. It is true where that is not known."""
        if not self.snapshot:
            return True
        name, states = self.name(path), (self.snapshot.state, self._now.state)
        if self.snapshot.state.commit != self._now.state.commit:
            return True
        then, now = (state.files.get(name) or state.data.get(name) for state in states)
        if then or now or name in self.snapshot.tracked:
            return then != now
        # A log or a report has no hash. A new one is no source, as cells have not seen it.
        return path in self.earlier.files

    def was_written(self, path: str) -> bool:
        """Returns whether a file was written, even if it has its old content again, as after `git stash pop`."""
        then, now = self.earlier.files.get(path), self.listing.files.get(path)
        return then is not None and without_change_time(then) != without_change_time(now or "")

    def _original(self, path: str) -> Original:
        """Returns where the earlier content of a changed file can still be found."""
        if path not in self.earlier.files:
            return "absent"
        if not (self.is_source(path) and self.differs(path)):
            return "same"
        name, then = self.name(path), self.snapshot
        return "in git" if then and name in then.tracked and name not in then.state.files else "lost"

    def changes(self, paths: Iterable[str]) -> dict[str, Change]:
        """Returns a record of the change to each of these files."""
        return {path: Change(stamp=self.listing.files.get(path), original=self._original(path)) for path in paths}


def record_build_writes(project: Project, build: Path, before: Snapshot | None) -> bool:
    """Records what the build in a tree has written among the project's sources. Returns whether it wrote there."""
    record = dependencies.record_accesses(build)
    tops = (f"{project.root}/", f"{project.source}/", *(before.listing.links if before else ()))
    ours = f"{project.out.path}/cells/", f"{project.out.path}/cache/"
    if not (record and any(path.startswith(tops) and not path.startswith(ours) for path in record.written)):
        return False
    difference = SourceDiff(project, before.listing if before else record.sources, before)
    changes = difference.changes(path for path in difference.touched if is_within(path, record.written))
    with updating_writes(project.out, project.root) as writes:
        writes.by_builds = True
        writes.add(changes)
    return True


def shared_output_gaps(project: Project, stages: Stages) -> list[Gap]:
    """Returns a gap if the cell makes or links a file that another cell makes too, outside every copy."""
    workspace, tree = stages.workspace, stages.tree
    own = [str(folder) for folder in (workspace.folder, workspace.root, workspace.source)]

    def outside(names: Iterable[str]) -> set[str]:
        paths = (os.path.realpath(tree.build / name) for name in names)
        return {path for path in paths if not is_within(path, own) and Path(path).is_file()}

    made = outside(
        [*(unit.output for unit in stages.units), *(name for each in tree.targets for name in each.artifacts)]
    )
    if not (used := made | outside(tree.linked_files)):
        return []
    others = {cell.id for cell in project.cells} - {workspace.cell.id}
    with updating_writes(project.out, project.root) as writes:
        shared = {path for path in used if writes.made_outside.get(path) in others}
        writes.made_outside |= dict.fromkeys(made - shared, workspace.cell.id)
    if not shared:
        return []
    names = sorted(os.path.relpath(path, project.root) for path in shared)
    reason = f"another cell builds {some(names, 3)} in the same place, outside `root`"
    return [Gap(check="build", reason=reason, remedy="Set `root` to a folder that holds it, or build it in {build}.")]


def add_suspects(project: Project, cell: str, changes: dict[str, Change], tests: str | None) -> None:
    """Records changed files that this cell may have written, apart from those whose writer is known."""
    with updating_writes(project.out, project.root) as writes:
        if new := {path: each for path, each in changes.items() if path not in writes.files.keys() | writes.by_others}:
            earlier = writes.suspects[cell].files if cell in writes.suspects else {}
            writes.suspects[cell] = Suspects(files=new | earlier, tests=tests)


def _suspects_written_in(copy: CellCopy, stages: Stages, suspects: Suspects) -> set[str]:
    """Runs a cell in a copy, and returns the suspects that it writes there."""
    start = copy.project.list_files()
    stages.run(Plan("build"))
    if stages.configured.ok and not stages.built.gaps:
        with copy.project.out.lock("tests"):
            stages.test(suspects.tests, follow_up=False)
    written = start.changes(copy.project.list_files())
    places = {path: str(copy.place(path)) for path in suspects.files if Path(path).is_relative_to(copy.top)}
    # A test may name a new file or folder at random. Then it adds another one in the same place.
    expected = {start.entry_of(place) for place in places.values()}
    added = {start.entry_of(path) or path for path in written - start.files.keys()} - expected
    with_random_names = {entry.rpartition("/")[0] for entry in added}

    def is_random(place: str) -> bool:
        return place not in start.files and (start.entry_of(place) or place).rpartition("/")[0] in with_random_names

    return {path for path, place in places.items() if place in written or is_random(place)}


def run_trial(
    project: Project, cell_id: str, cell: Cell, folder: Path, pool: JobPool, files: Collection[str]
) -> list[Gap]:
    """Reruns a cell in a private copy, and records which of its suspects it writes. Returns a gap if unclear."""
    writes = project.writes()
    suspects = writes.suspects[cell_id]
    copy = CellCopy(project, owned.empty(folder), writes.suspected | writes.files)
    stages = Stages(BUILDERS[project.builder](copy.project, cell, folder, pool, list(files)), copy=copy)
    own = _suspects_written_in(copy, stages, suspects)
    difference = SourceDiff(project, project.list_files())
    others = suspects.files.keys() - own
    obstacles = [gap.reason for gap in [*stages.configured.gaps, *stages.built.gaps]] + stages.missing_from_copy
    with updating_writes(project.out, project.root) as writes:
        del writes.suspects[cell_id]
        writes.by_tests |= bool(own)
        writes.add({path: suspects.files[path] for path in own})
        writes.by_others |= set() if obstacles else {path for path in others if not difference.is_source(path)}
    owned.remove(folder)
    if not (others and obstacles):
        return []
    reason = f"{some(difference.names(others), 3)} changed while {cell_id} worked, and a copy cannot show by whom"
    return [Gap(check="build", reason=reason, remedy=obstacles[0])]
