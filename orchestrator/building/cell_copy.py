"""A cell's own copy of a project that writes among its sources. It lies beside the cell's build tree."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from orchestrator import owned
from orchestrator.building import inventory, source_copy
from orchestrator.building.registry import BUILDERS
from orchestrator.building.source_copy import Contents
from orchestrator.building.tree_record import FOLDER
from orchestrator.project import Project
from orchestrator.sources.files import read_text
from orchestrator.sources.listing import is_within
from orchestrator.sources.writes import Change

_LEVELS_ABOVE = 2
"""How far a path such as `../../common` may climb from a copy."""
_FROM_SOURCE = re.compile(r'\{source\}/([^\s"\\:;,*?]+)')


def _named_paths(project: Project) -> Iterator[str]:
    """Yields the paths in the sources that the matrix names, where git ignores all that is there."""
    spec, audits = project.spec, project.spec.audits
    texts = [spec.model_dump_json(), *project.variables.values()]
    paths = [project.source / name for text in texts for name in _FROM_SOURCE.findall(text)]
    relative = [*(audits.public_headers or []), audits.consumer, *(macro.header for macro in audits.macros)]
    relative += [word for line in spec.pip.requires for word in line.split()[1:]]
    named = {os.path.normpath(path) for path in [*paths, *(project.folder / name for name in relative if name)]}
    names = [f"{project.root}/{name}" for name in project.snapshot().names] if named else []
    yield from (path for path in named if not any(f"{name}/".startswith(f"{path}/") for name in names))


class CellCopy:
    """The copy in one cell's folder. `project` is the matrix over it."""

    def __init__(self, original: Project, folder: Path, written: dict[str, Change]) -> None:
        """Makes the copy, or updates the one that is there. `written` has the files to leave out or restore."""
        self._original, self._home = original, folder / "source"
        common = Path(os.path.commonpath([original.root, original.source, original.folder]))
        self.top = [common, *common.parents][: _LEVELS_ABOVE + 1][-1]
        self.project = original.moved(self.top, self._home)
        # A subproject that a cell has downloaded is as good as one of the user's, who may go on to edit it.
        local = list(map(str, BUILDERS[original.builder].local_files(original)))
        written = {
            path: each for path, each in written.items() if each.original != "absent" or not is_within(path, local)
        }
        kept = [*original.kept_paths(), *_named_paths(original), *local]
        self._contents = source_copy.contents(original, kept, written)
        self.is_new = False
        """Nothing has been built from it."""
        if not self._copy_edits():
            self.recreate()

    @property
    def _record(self) -> Path:
        return self._home / FOLDER / "contents.json"

    def place(self, path: str) -> Path:
        """Returns the path of one of the user's files in the copy."""
        return self._home / Path(path).relative_to(self.top)

    def _copy_edits(self) -> bool:
        """Copies the edited files. Returns False if more has changed than the content of files."""
        try:
            old, new = Contents.model_validate_json(read_text(self._record)), self._contents
        except ValidationError:
            return False
        if (old.files.keys(), old.folders, old.repositories) != (new.files.keys(), new.folders, new.repositories):
            return False
        if not (inventory.exists(self._home) and inventory.remove_leftovers(self._home)):
            return False
        for path, stamp in new.files.items() - old.files.items():
            owned.remove(self.place(path))
            source_copy.copy_file(Path(path), stamp, self._original.root, self.place(path))
        owned.write_atomically(self._record, new.model_dump_json())
        return True

    def recreate(self) -> None:
        """Makes the copy again, which undoes all that the cell has written in it."""
        if self.is_new:
            return
        owned.remove(self._record)  # in case this is cut short
        source_copy.fill(self._contents, self._original.root, self.top, owned.empty(self._home))
        self._link_neighbors()
        owned.write_atomically(self._record, self._contents.model_dump_json())
        self.is_new = True

    def _link_neighbors(self) -> None:
        """Links the folders around the root, so that a path such as `../common` works as in the checkout."""
        original = self._original
        copied = [str(original.root), str(original.source)]
        ways = {folder for path in (original.root, original.source, original.file) for folder in path.parents}
        above = sorted(
            folder for folder in ways if folder.is_relative_to(self.top) and not is_within(str(folder), copied)
        )
        for folder in [*map(str, above), *copied]:
            self.place(folder).mkdir(parents=True, exist_ok=True)
        for entry in (entry for folder in above if os.access(folder, os.R_OK) for entry in folder.iterdir()):
            # Hidden files may hold credentials, and some archivers follow links.
            if not (entry.name.startswith(".") or os.path.lexists(self.place(str(entry)))):
                self.place(str(entry)).symlink_to(entry)

    def save_inventory(self) -> None:
        """Records the copy as its build left it, so that what tests add can be removed."""
        self.is_new = False
        inventory.save(self._home)
