"""What a build tree was made from, and what its build read, looked for and wrote."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.building.outside import Outside
from orchestrator.digests import digest, digest_of_texts
from orchestrator.sources.files import read_text
from orchestrator.sources.listing import Listing
from orchestrator.store.stamps import content_hash, stamp_of

FOLDER = ".buildparity-tree"
"""Holds all that buildparity keeps in a build tree."""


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
    began_ns: int
    """When that run began to use the tree."""
    own_folders: list[str]
    """Those of buildparity, on whose files a tree does not depend."""
    unseen: str = ""
    """A program that the access log could not follow, if one ran. The fields below may then lack some files."""
    read: dict[str, str] = Field({})
    """The source files that anything but a compile step read, each with a digest where its content is known."""
    looked_at: set[str] = Field(set())
    """The source files whose size or time was asked for."""
    written: dict[str, str] = Field({})
    """The files, and the new folders, that were written among the sources, each with its stamp afterwards."""
    compiled: set[str] = Field(set())
    """The files that were compiled by other means than a compile step."""
    inputs: set[str] = Field(set())
    """The files that configuring is known to depend on, wherever they are."""
    outside: Outside = Field(default_factory=Outside)
    compilers: dict[str, str] = Field({})
    """The fingerprint of each."""
    step_outputs: dict[str, set[str]] = Field({})
    """The files of the tree that each of ninja's steps wrote, declared or not."""
    step_inputs: dict[str, dict[str, str]] = Field({})
    """The files of the tree that each step read, ran or loaded, with their stamps after that build."""
    has_edits: bool = False
    """The tree was reused after an edit."""
    has_old_files: bool = False
    """A step ran again after an edit, and left alone a file that it wrote before."""
    configuration: Configuration | None = None

    @property
    def sources_stamp(self) -> str:
        """It changes when any file of `sources` does."""
        return self.sources_file.partition(".")[0]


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
            owned.write_atomically(folder / name, _json_pieces(listing))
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
    owned.write_atomically(build / FOLDER / "record.json", record.model_dump_json())
    for file in (build / FOLDER).glob("sources-*.json"):
        if file.name != record.sources_file:
            owned.remove(file)


def invalidate(build: Path) -> None:
    """Makes the next configure start a new tree."""
    if record := load(build):
        record.recipe = ""
        save(build, record)


def log_file(build: Path) -> Path:
    return build / FOLDER / "access.log"


def content_state(path: str) -> str:
    """A digest of a file's content, and whether it may be run."""
    return f"{os.access(path, os.X_OK)} {content_hash(path)}"


def current_stamp(path: str) -> str:
    try:
        return stamp_of(Path(path).stat())
    except OSError:
        return "gone"
