"""Tells whether a file changed: quickly by its stamp, or exactly by the hash of its content."""

from __future__ import annotations

import os
import stat
from functools import lru_cache
from pathlib import Path

from orchestrator.digests import digest

GONE = "gone"
"""The hash of a file that cannot be read."""
CLOCK_TICK_NS = 20_000_000
"""The kernel stamps files from a coarse clock, which lags by less than this."""


def stamp_of(status: os.stat_result) -> str:
    """Returns a text that changes whenever the file does. It ends in the change time, which nobody can set back."""
    return f"{status.st_mode:o} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp(path: Path | str) -> str | None:
    """Returns the stamp of a file or a folder, or None if there is none. It follows symbolic links."""
    try:
        return stamp_of(os.stat(path))  # noqa: PTH116 - called for every header
    except OSError:
        return None


def dependency_stamp(path: str, listed: bool = False) -> str | None:
    """Returns the stamp of a path that a tool used. A folder's changes with its entries only if it was `listed`.

    It starts with the inode, as a link may be redirected to a file that was installed in the same tick of the clock.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every header
    except OSError:
        return None
    return "folder" if stat.S_ISDIR(status.st_mode) and not listed else f"{status.st_ino} {stamp_of(status)}"


def changed_since(stamp: str | None, time_ns: int) -> bool:
    """Returns whether a stamp is of a file that may have changed at or after that time."""
    changed = (stamp or "").rpartition(" ")[2]
    return changed.isdigit() and int(changed) > time_ns - CLOCK_TICK_NS


def without_change_time(stamp: str) -> str:
    """Returns the part of a stamp that a new hard link to the file leaves as it is."""
    return stamp.rpartition(" ")[0]


def content_hash(path: Path | str) -> str:
    """Hashes a file's content. A process reads the file again only after its stamp has changed."""
    current = stamp(path)
    return _content_hash(str(path), current) if current else GONE


@lru_cache(maxsize=1 << 14)
def _content_hash(path: str, _stamp: str) -> str:
    try:
        return digest(Path(path).read_bytes(), 12)
    except OSError:
        return GONE
