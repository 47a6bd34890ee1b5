"""Tells whether a file changed: quickly by its stamp, or exactly by the hash of its content."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from orchestrator.digests import digest

GONE = "gone"
"""The hash of a file that cannot be read."""


def stamp_of(status: os.stat_result) -> str:
    """Returns a text that changes whenever the file does. It ends in the change time, which nobody can set back."""
    return f"{status.st_mode:o} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp(path: Path | str) -> str | None:
    """Returns the stamp of a file or a folder, or None if there is none. It follows symbolic links."""
    try:
        return stamp_of(os.stat(path))  # noqa: PTH116 - called for every header
    except OSError:
        return None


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
