"""Caches the listing of the sources during a run. While nothing changes, a listing costs one `lstat` per file."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources.listing import SETTLED_NS, Listing, scan


@dataclass
class _Latest:
    """The last listing of some folders."""

    listing: Listing
    change_times: dict[str, int]
    checked_ns: int
    """When the last scan or check began, on the monotonic clock."""

    def _is_listed(self, path: str) -> bool:
        return path in self.listing.files or path in self.listing.folders or path in self.listing.skipped

    def is_current(self) -> bool:
        """Returns whether no change time has moved. Any change to a file or to a folder's entries moves one."""
        # A link that leads out of the listed folders may pass through others, of which nothing is known here.
        if any(os.path.realpath(link) != target for target, link in self.listing.links.items()):
            return False
        if any(Path(target).exists() != self._is_listed(target) for target in self.listing.links):
            return False
        try:
            return all(os.lstat(path).st_ctime_ns == then for path, then in self.change_times.items())
        except OSError:
            return False


_latest: dict[object, _Latest] = {}
# Threads that make system calls side by side mostly fight for the interpreter.
_lock = threading.Lock()


def list_files(tops: Sequence[Path], skipped: Collection[Path] = ()) -> Listing:
    """Lists the files as they are now. Callers share the listing, so none may change it."""
    key, asked_ns = (tuple(tops), frozenset(skipped)), time.monotonic_ns()
    with _lock:
        latest, started_ns = _latest.pop(key, None), time.monotonic_ns()
        if latest and latest.checked_ns <= asked_ns:
            latest.checked_ns = started_ns
            latest = latest if latest.is_current() else None
        if not latest:
            settled_before = time.time_ns() - SETTLED_NS
            listing, change_times = scan(tops, skipped)
            if max(change_times.values(), default=settled_before) >= settled_before:
                return listing
            latest = _Latest(listing, change_times, started_ns)
        _latest[key] = latest
        return latest.listing
