"""Lists all files below the project's folders, of whatever type, and whether or not git knows them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from orchestrator import owned, process
from orchestrator.digests import digest
from orchestrator.store.stamps import stamp_of

# No checkout holds these: the files of version control, editors and Python's tools, and history records.
_INCIDENTAL = re.compile(
    r"\.(git|hg|svn|jj|nox|tox|cache|s?ccache|idea|vscode|hypothesis|wraplock|DS_Store|nfs\w+)|__pycache__"
    r"|\..*\.sw[a-p]|.*~|\.#.*|#.*#|\d{8}T\d{6}\.\d{6}Z-[0-9a-f-]+\.json",
    re.DOTALL,
)
_MARKS = frozenset({"CMakeCache.txt", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", owned.MARKER})
_IN_OUTPUT_FOLDER = re.compile(
    r"cells|cache|locks|recovered|bisect(\.json)?|report\.\w+|junit\.xml|\.gitignore|\..*\.partial"
)
LINK = "-> "
SETTLED_NS = 2_000_000_000
"""A file that changed less long ago may change again and keep its stamp, as some file systems have coarse clocks."""


class Listing(BaseModel, defer_build=True):
    """Files by their real, absolute paths."""

    files: dict[str, str] = Field({})
    """Each with a stamp that changes whenever the file does. A symbolic link's is `LINK` and its target."""
    folders: set[str] = Field(set())
    skipped: set[str] = Field(set())
    """Build trees, virtual environments and the like, which were not looked into."""
    links: dict[str, str] = Field({})
    """For each file or folder that a link leads out to, that link."""

    @cached_property
    def hash(self) -> str:
        """Changes whenever a listed file or folder does."""
        # The others, such as the file that this run's output goes to, say nothing about the sources.
        skipped = sorted(path for path in self.skipped if path.rpartition("/")[0] in self.folders)
        parts = (self.files, self.files.values(), sorted(self.folders), skipped, self.links, self.links.values())
        return digest([digest(os.fsencode("\0".join(texts)), 32) for texts in parts], 32)

    def changes(self, later: Listing) -> set[str]:
        """Returns the files that were added, removed or touched."""
        if later is self or later.files == self.files:
            return set()
        return {path for path, _ in self.files.items() ^ later.files.items()}

    def without(self, entries: Collection[str]) -> Listing:
        """Returns the listing as it would be without these files and folders."""
        files = {path: stamp for path, stamp in self.files.items() if not is_within(path, entries)}
        folders = {path for path in self.folders if not is_within(path, entries)}
        return Listing(files=files, folders=folders, skipped=self.skipped, links=self.links)

    def entry_of(self, path: str) -> str | None:
        """Returns the file itself or, below a folder that was not listed, that folder. None outside the listing."""
        while path not in self.files and (parent := path.rpartition("/")[0]) not in self.folders:
            if not parent:
                return None
            path = parent
        return None if _INCIDENTAL.fullmatch(path.rpartition("/")[2]) else path

    def name(self, path: str, root: Path) -> str:
        """Returns a file's path from the root, which may lead through a link."""
        if path.startswith(f"{root}/"):
            return path.removeprefix(f"{root}/")
        for target, link in self.links.items():
            if path == target or path.startswith(f"{target}/"):
                return self.name(link, root) + path.removeprefix(target)
        return os.path.relpath(path, root)


def is_within(path: str, entries: Collection[str]) -> bool:
    """Returns whether a path is one of these files and folders, or lies in one."""
    while path and path not in entries:
        path = path.rpartition("/")[0]
    return bool(path)


def changed_ns(path: str) -> int:
    """Returns the change time of a file or a link, or 0 if it is gone."""
    with suppress(OSError):
        return os.lstat(path).st_ctime_ns
    return 0


class Scan(NamedTuple):
    """A listing, and the change time of each file and folder that decided it."""

    listing: Listing
    change_times: dict[str, int]


def scan(tops: Iterable[Path], skipped: Collection[Path] = ()) -> Scan:
    """Lists the files below these folders, and those that links lead out to."""
    listing, change_times = found = Scan(Listing(), {})
    # Our own log grows while we run, as in `buildparity run | tee run.log`.
    listing.skipped = {*map(str, skipped), *process.files_being_written()}
    starts = list(map(str, tops))
    queue = list(starts)
    links: list[str] = []
    while queue or links:
        if not queue:
            queue += _follow(links.pop(), found, starts)
            continue
        folder = queue.pop()
        for entry in _entries(folder, found, is_top=folder in starts):
            try:
                if entry.is_symlink():
                    listing.files[entry.path] = LINK + str(Path(entry.path).readlink())
                    links.append(entry.path)
                elif entry.is_dir():
                    queue.append(entry.path)
                elif entry.is_file():
                    status = entry.stat()
                    listing.files[entry.path], change_times[entry.path] = stamp_of(status), status.st_ctime_ns
            except FileNotFoundError:  # it was removed meanwhile
                continue
    return found


def _entries(folder: str, found: Scan, is_top: bool) -> list[os.DirEntry[str]]:
    listing = found.listing
    if folder in listing.folders:
        return []
    try:
        found.change_times[folder] = os.lstat(folder).st_ctime_ns
        entries = list(os.scandir(folder))
    except (FileNotFoundError, PermissionError):  # no build could read it either
        listing.skipped.add(folder)
        return []
    names = {entry.name for entry in entries}
    if not is_top and not _MARKS.isdisjoint(names):
        del found.change_times[folder]
        listing.skipped.add(folder)
        return []
    listing.folders.add(folder)
    if "CMakeCache.txt" in names:  # the user has configured a build among the sources
        listing.skipped.update(f"{folder}/{name}" for name in ("CMakeCache.txt", "CMakeFiles"))
    if {"cells", "cache", "locks"} <= names:
        listing.skipped.update(entry.path for entry in entries if _IN_OUTPUT_FOLDER.fullmatch(entry.name))
    # A name that is not UTF-8 cannot be stored.
    left_out = {*filter(_INCIDENTAL.fullmatch, names), *filterfalse(is_text, filterfalse(str.isascii, names))}
    return [entry for entry in entries if entry.name not in left_out and entry.path not in listing.skipped]


def is_text(name: str) -> bool:
    """Returns whether a file's name is valid UTF-8."""
    return name.isascii() or not re.search("[\udc80-\udcff]", name)


def _follow(link: str, found: Scan, tops: Collection[str]) -> list[str]:
    """Adds what a link leads out to. Returns the folder, if one is left to list."""
    listing, target = found.listing, Path(os.path.realpath(link))
    is_above = any(Path(top).is_relative_to(target) for top in tops)
    is_skipped = any(target.is_relative_to(other) for other in listing.skipped) or owned.is_ours(target)
    if is_above or is_skipped or listing.entry_of(str(target)) or not is_text(str(target)):
        return []
    listing.links[str(target)] = link
    if target.is_file():
        status = target.stat()
        listing.files[str(target)], found.change_times[str(target)] = stamp_of(status), status.st_ctime_ns
    return [str(target)] if target.is_dir() else []
