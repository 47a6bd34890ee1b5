"""Records what a build tree was made from, and what its build read, looked for and wrote."""

from __future__ import annotations

from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.building.outside import Outside
from orchestrator.sources.files import read_text
from orchestrator.sources.listing import Listing

FOLDER = ".buildparity-tree"
"""Holds all that buildparity keeps in a build tree."""


class Configuration(BaseModel, defer_build=True):
    """The outcome of a successful configure."""

    unused: list[str]
    too_old: bool
    generated: str


class TreeRecord(BaseModel, defer_build=True):
    """All that a build tree was made from. It never leaves the tree."""

    recipe: str
    env: dict[str, str]
    """The hash of each variable."""
    sources: Listing = Field(default_factory=Listing, exclude=True)
    """As they were before the last run read them."""
    sources_file: str = ""
    """Where `save` has put them. They are large, and change less often than the rest."""
    began_ns: int
    """When that run began to use the tree."""
    own_folders: list[str]
    """Those of buildparity, on whose files a tree does not depend."""
    unseen: str = ""
    """A program that the access log could not follow, if one ran. The fields below may then lack some files."""
    read: dict[str, str | None] = Field({})
    """The source files that anything but a compile step read, each with its hash if its content is known."""
    looked_at: set[str] = Field(set())
    """The source files whose size or time was asked for."""
    written: dict[str, str | None] = Field({})
    """The files, and the new folders, that were written among the sources, each with its stamp afterwards."""
    compiled: set[str] = Field(set())
    """The files that were compiled by other means than a compile step."""
    inputs: set[str] = Field(set())
    """The files that configuring is known to depend on, wherever they are."""
    outside: Outside = Field(default_factory=Outside)
    compilers: dict[str, str] = Field({})
    """The identity of each."""
    step_outputs: dict[str, set[str]] = Field({})
    """The files of the tree that each of ninja's steps wrote, declared or not."""
    step_inputs: dict[str, dict[str, str | None]] = Field({})
    """The files of the tree that each step read, ran or loaded, with their stamps after that build."""
    has_edits: bool = False
    """The tree was reused after an edit."""
    has_stale_files: bool = False
    """A step ran again after an edit, and left alone a file that it wrote before."""
    configuration: Configuration | None = None


_listings: WeakValueDictionary[str, Listing] = WeakValueDictionary()
"""The listings that are in memory, by the name of their file."""


def register_listing(sources: Listing) -> str:
    """Lets the records that have these same sources use them, and not parse a copy. Returns their file's name."""
    name = f"sources-{sources.hash}.json"
    _listings[name] = sources
    return name


def load(build: Path) -> TreeRecord | None:
    """Returns a tree's record, or None if it is missing or damaged."""
    try:
        record = TreeRecord.model_validate_json(read_text(build / FOLDER / "record.json"))
        file = build / FOLDER / record.sources_file
        record.sources = _listings.get(file.name) or Listing.model_validate_json(read_text(file))
    except ValidationError:
        return None
    return record


def save(build: Path, record: TreeRecord) -> None:
    """Writes a tree's record, and its listing if that has changed."""
    record.sources_file = register_listing(record.sources)
    if not (build / FOLDER / record.sources_file).exists():
        owned.write_atomically(build / FOLDER / record.sources_file, record.sources.model_dump_json())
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
