"""Records what builds and tests wrote among a project's sources, for all cells and runs of one output folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.digests import digest
from orchestrator.results.out import Out
from orchestrator.sources.files import read_text
from orchestrator.sources.listing import Listing

Original = Literal["absent", "in git", "same", "lost"]
"""What a file was before: not there, as in the commit, the same as now (or ignored by git), or none of these."""


class Change(BaseModel, defer_build=True):
    """A file that was added, written or removed."""

    stamp: str | None
    """As it was left. Once that differs, the file is the user's."""
    original: Original


class Suspects(BaseModel, defer_build=True):
    """The files that changed while one cell worked in place, by the cell's doing or by somebody else's."""

    files: dict[str, Change]
    tests: str | None = None
    """The `--tests` expression of that run."""


class Writes(BaseModel, defer_build=True):
    """Files by their real, absolute paths."""

    files: dict[str, Change] = Field({})
    """Those that cells are known to have written."""
    by_builds: bool = False
    by_tests: bool = False
    suspects: dict[str, Suspects] = Field({})
    """By cell id."""
    by_others: set[str] = Field(set())
    """Files that git ignores, and that another program was shown to change."""
    made_outside: dict[str, str] = Field({})
    """The objects and binaries that lie outside `root` and outside their cell's folder, each with that cell's id."""

    @property
    def needs_copies(self) -> bool:
        return self.by_builds or self.by_tests

    @property
    def suspected(self) -> dict[str, Change]:
        return {path: change for each in self.suspects.values() for path, change in each.files.items()}

    def add(self, changes: dict[str, Change]) -> None:
        """Records files as written by a cell. A later cell may have mistaken the first one's files for originals."""
        for path, change in changes.items():
            earlier = self.files.get(path)
            original = earlier.original if earlier and earlier.original in ("absent", "in git") else change.original
            self.files[path] = Change(stamp=change.stamp, original=original)
        for cell, each in list(self.suspects.items()):
            each.files = {path: change for path, change in each.files.items() if path not in changes}
            if not each.files:
                del self.suspects[cell]


def untouched(changes: dict[str, Change], listing: Listing) -> dict[str, Change]:
    """Selects the changes whose files nobody has touched since."""
    return {path: change for path, change in changes.items() if listing.files.get(path) == change.stamp}


def _file(out: Out, root: Path) -> Path:
    # Not among the caches: once it is lost, a cell's files look like the user's.
    return out.path / "locks" / f"writes-{digest(str(root))}.json"


def load_writes(out: Out, root: Path) -> Writes:
    try:
        return Writes.model_validate_json(read_text(_file(out, root)))
    except ValidationError:
        return Writes()


@contextmanager
def updating_writes(out: Out, root: Path) -> Iterator[Writes]:
    """Yields the record under a lock, and saves it afterwards."""
    with out.lock("writes"):
        writes = load_writes(out, root)
        yield writes
        owned.write_atomically(_file(out, root), writes.model_dump_json())
