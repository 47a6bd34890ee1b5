"""What a build tree was made from, and what its build read and wrote among the sources."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator.building import access_log
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest, digest_of_texts
from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.sources.files import content_digest, read_text
from orchestrator.sources.listing import Listing, file_stamp, is_text

FOLDER = ".buildparity-tree"
"""Holds all that buildparity keeps in a build tree."""
_GIT_HEAD = re.compile(r"/\.git/(.*/)?(HEAD|packed-refs|refs/.*)$")


class Configuration(BaseModel, defer_build=True):
    """What a successful configure said."""

    unused: list[str]
    too_old: bool
    generated: str


class TreeRecord(BaseModel, defer_build=True):
    """All that a build tree was made from. It never leaves the tree."""

    recipe: str
    env: dict[str, str]
    """A digest of each variable."""
    sources: Listing = Field(default_factory=Listing, exclude=True)
    """As they were before the last run read them."""
    sources_file: str = "sources.json"
    """Where `save` has put them. They are large, and change less often than the rest."""
    watched: bool = False
    """The access log works, so the next three are whole."""
    read: dict[str, str] = Field({})
    """The source files that anything but a compile step read, each with a digest where its content is known."""
    written: set[str] = Field(set())
    """The files, and the new folders, that were written among the sources."""
    is_put_away: bool = False
    """What the build added is in the tree now, so a file of that name among the sources is somebody else's."""
    compiled: set[str] = Field(set())
    """The source files that were compiled by other means than a compile step."""
    inputs: set[str] = Field(set())
    """The files that configuring is known to depend on, wherever they are."""
    outside: dict[str, str] = Field({})
    """The stamps of those that are not among the sources."""
    compilers: dict[str, str] = Field({})
    configuration: Configuration | None = None

    @property
    def sources_stamp(self) -> str:
        """It changes when any file of `sources` does."""
        return self.sources_file.partition(".")[0]

    @property
    def created(self) -> list[str]:
        """What the build added to the sources. Empty if it also took a file away, as that may have been a renaming."""
        if any(path in self.sources.files and not os.path.lexists(path) for path in self.written):
            return []
        added = self.written.difference(self.sources.files) - self.sources.skipped
        # Files that git checked out, as for a submodule, belong with the repository beside them.
        return sorted(path for path in added if not _is_submodule(Path(path).parent, self.sources))


def _is_submodule(folder: Path, sources: Listing) -> bool:
    return (folder / ".git").exists() and not any(path.startswith(f"{folder}/") for path in sources.files)


class _ListingFiles:
    """Reads and writes listings as files that are named for their content. It keeps the last few at hand."""

    def __init__(self) -> None:
        self._recent: deque[tuple[str, Listing]] = deque(maxlen=3)

    def read(self, file: Path) -> Listing:
        for name, listing in list(self._recent):
            if name == file.name and file.exists():
                return listing
        listing = Listing.model_validate_json(read_text(file))
        self._recent.append((file.name, listing))
        return listing

    def name(self, listing: Listing) -> str:
        """A file of this name then need not be read."""
        for name, known in list(self._recent):
            if known is listing:
                return name
        # The others, such as the file that this run's output goes to, say nothing about the sources.
        skipped = sorted(path for path in listing.skipped if path.rpartition("/")[0] in listing.folders)
        stamps = digest([digest_of_texts(listing.files), digest_of_texts(listing.files.values()), listing.links], 32)
        name = f"sources-{stamps}.{digest([digest_of_texts(sorted(listing.folders)), skipped])}.json"
        self._recent.append((name, listing))
        return name

    def write(self, folder: Path, listing: Listing) -> str:
        name = self.name(listing)
        if not (folder / name).exists():
            files.write_atomically(folder / name, _json_pieces(listing))
        return name


def _json_pieces(listing: Listing) -> Iterator[str]:
    """In pieces, as the whole of a large tree's would be in memory three times."""
    yield listing.model_dump_json(exclude={"files"}).removesuffix("}") + ',"files":{'
    entries, separator = iter(listing.files.items()), ""
    while some := dict(islice(entries, 2000)):
        yield separator + json.dumps(some)[1:-1]
        separator = ","
    yield "}}"


_listings = _ListingFiles()


def offer(sources: Listing) -> None:
    """Lets the records that have these very sources share them, and not read a copy."""
    _listings.name(sources)


def load(build: Path) -> TreeRecord | None:
    try:
        record = TreeRecord.model_validate_json(read_text(build / FOLDER / "record.json"))
        record.sources = _listings.read(build / FOLDER / record.sources_file)
    except ValidationError:
        return None
    return record


def save(build: Path, record: TreeRecord) -> None:
    record.sources_file = _listings.write(build / FOLDER, record.sources)
    files.write_atomically(build / FOLDER / "record.json", record.model_dump_json())
    for file in (build / FOLDER).glob("sources-*.json"):
        if file.name != record.sources_file:
            file.unlink(missing_ok=True)


def distrust(build: Path) -> None:
    """Makes the next configure start a new tree."""
    if record := load(build):
        record.configuration = None
        save(build, record)


def log_file(build: Path) -> Path:
    return build / FOLDER / "access.log"


def watching(workspace: CellWorkspace, out: Out, env: Mapping[str, str]) -> Mapping[str, str]:
    """The environment for a command whose use of files goes into the tree's record."""
    cell = workspace.cell
    settings = " ".join([*cell.flags, *cell.cmake.values(), *cell.env.values(), env.get("CC", "")])
    library = access_log.library(out, env, settings)
    return access_log.logging_to(log_file(workspace.build), library, env) if library else env


def fingerprint(path: str) -> str:
    """A digest of a file's content, and whether it may be run."""
    return f"{os.access(path, os.X_OK)} {content_digest(path)}"


def current_stamp(path: str) -> str:
    try:
        return file_stamp(Path(path).stat())
    except OSError:
        return "gone"


def note_accesses(build: Path, configuring: bool = False) -> TreeRecord | None:
    """Moves what the access log holds into the tree's record."""
    record, log = load(build), log_file(build)
    if not record or not log.exists():
        return record
    accesses, sources = access_log.read(log), record.sources
    for entry in filter(None, map(sources.entry_of, filter(is_text, accesses.written))):
        if entry not in sources.skipped or Path(entry, "CMakeCache.txt").exists():
            record.written.add(entry)
    for path in accesses.read & sources.files.keys():
        is_as_listed = current_stamp(path) == sources.files[path]
        record.read[path] = fingerprint(path) if is_as_listed else ""
    for path in accesses.written & sources.files.keys():
        record.read[path] = fingerprint(path)
    if configuring:
        record.watched = bool(record.read)
        record.outside |= {path: current_stamp(path) for path in accesses.read if _GIT_HEAD.search(path)}
    else:
        record.compiled |= accesses.compiled & sources.files.keys()
    save(build, record)
    log.unlink()
    return record


def count_as_added(build: Path, record: TreeRecord, entries: Collection[str]) -> None:
    """Corrects a record that took another cell's files for sources, as it was made while they were there."""
    record.sources = record.sources.without(entries)
    record.written = {record.sources.entry_of(path) or path for path in record.written}
    save(build, record)


def _shelf(build: Path, path: str) -> Path:
    return build / FOLDER / "written" / path.lstrip("/")


def put_away(build: Path) -> TreeRecord | None:
    """Moves what a build added to the sources into its own tree, so that no other cell finds it."""
    record = note_accesses(build)
    if not (record and record.written) or record.is_put_away:
        return record
    created = record.created
    for path in filter(os.path.lexists, created):
        _shelf(build, path).parent.mkdir(parents=True, exist_ok=True)
        files.remove_entry(_shelf(build, path))
        with suppress(FileNotFoundError):  # another cell that had added it too was quicker
            shutil.move(path, _shelf(build, path))
    # The rest were temporary files.
    record.written -= {path for path in created if not os.path.lexists(_shelf(build, path))}
    record.is_put_away = True
    save(build, record)
    return record


def bring_back(build: Path, record: TreeRecord) -> bool:
    """Undoes `put_away`. False if it cannot."""
    created = record.created
    if not all(os.path.lexists(_shelf(build, path)) and not os.path.lexists(path) for path in created):
        return False
    for path in created:
        shutil.move(_shelf(build, path), path)
    record.is_put_away = False
    save(build, record)
    return True
