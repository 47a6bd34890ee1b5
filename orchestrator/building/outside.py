"""The state of the files and folders beyond the sources that a build depends on, such as headers and libraries."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel, Field

from orchestrator.sources.listing import is_text
from orchestrator.store.stamps import stamp_of

ABSENT = "absent"
_PRESENT = "present"
_CLOCK_TICK_NS = 20_000_000
_MOST_FOLDERS = 30_000


def state(path: str, listed: bool = False) -> str:
    """A text that changes with the file. That of a folder changes with its entries only if it is `listed`."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every header
    except OSError:
        return ABSENT
    if stat.S_ISDIR(status.st_mode) and not listed:
        return "folder"
    return f"{status.st_ino} {stamp_of(status)}"


def changed_after(found: str, time_ns: int) -> bool:
    """Whether a state is of a file that may have changed since that time."""
    changed = found.rpartition(" ")[2]
    return changed.isdigit() and int(changed) > time_ns - _CLOCK_TICK_NS


def _subfolders(folder: str, real: str) -> Iterator[tuple[str, str]]:
    """Each with its real path."""
    for entry in os.scandir(folder):
        if entry.is_dir() and entry.name != ".git":
            yield entry.path, os.path.realpath(entry) if entry.is_symlink() else f"{real.rstrip('/')}/{entry.name}"


class Outside(BaseModel, defer_build=True):
    """Paths with their states. One that was looked for in vain is among them."""

    paths: dict[str, str] = Field({})
    listed: dict[str, str] = Field({})
    """The folders whose entries count."""

    def add(self, paths: Iterable[str], since_ns: int, listed: bool = False) -> None:
        """Records paths that were used after `since_ns`. One that changed meanwhile gets a state that never holds."""
        states = self.listed if listed else self.paths
        for path in paths:
            if states.get(path, _PRESENT) == _PRESENT and is_text(path):
                found = state(path, listed)
                states[path] = "" if changed_after(found, since_ns) else found

    def add_probed(self, paths: Iterable[str], since_ns: int) -> None:
        """As `add`, for paths of which only their presence counts."""
        new = [path for path in paths if path not in self.paths]
        self.add(new, since_ns)
        self.paths |= {path: _PRESENT for path in new if self.paths.get(path, "") not in ("", ABSENT)}

    def add_folders_below(self, tops: Iterable[str], since_ns: int, skips: Callable[[str], bool]) -> None:
        """Records whole folder trees, so that a new file anywhere in them is noticed."""
        queue, seen = [(top, os.path.realpath(top)) for top in tops if top not in self.listed], set()
        while queue:
            folder, real = queue.pop()
            if skips(real):
                continue
            self.add([folder], since_ns, listed=True)
            if len(self.listed) > _MOST_FOLDERS:
                self.listed = {folder: ""}
                return
            if real not in seen and os.access(f"{folder}/", os.R_OK):
                seen.add(real)
                queue += _subfolders(folder, real)

    def still_hold(self) -> bool:
        for path, then in self.paths.items():
            if (now := state(path)) != then and (then != _PRESENT or now == ABSENT):
                return False
        return all(state(path, listed=True) == then for path, then in self.listed.items())
