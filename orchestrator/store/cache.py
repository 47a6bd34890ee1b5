"""The store: a cache of answers on disk, which cells, processes and runs share.

Each key has a folder with a few entries. An entry holds an answer, and the hash or stamp of each file it read.
"""

from __future__ import annotations

import copy
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from orchestrator import owned
from orchestrator.digests import digest, package_digest
from orchestrator.store.locks import locked
from orchestrator.store.stamps import CLOCK_TICK_NS, changed_since, content_hash, dependency_stamp, stamp

T = TypeVar("T")
_States = tuple[dict[str, str | None], dict[str, str | None], dict[str, str | None]]
"""An entry's hashes, stamps and listings, each by the file's name."""

MAX_BYTES = 1 << 30
"""Past this size, the keys that were used least recently are evicted."""
_ENTRIES_PER_KEY = 16
"""Cells whose generated headers differ need an entry each."""
_CHECKS_PER_FILL = 16
_READ_STATE: tuple[Callable[[str], str | None], ...] = (
    content_hash,
    dependency_stamp,
    partial(dependency_stamp, listed=True),
)
_bytes_until_check: dict[Path, int] = {}
"""For each store, how much this process may write before it measures the store again."""


class Inputs:
    """Records the files that an answer reads while it is computed. Threads may share it."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.stamps: dict[str, str | None] = {}
        """The `dependency_stamp` of each path that is not hashed."""
        self.listings: dict[str, str | None] = {}
        """The same for the folders whose entries were listed."""
        self.has_gap = False
        """Set this if part of the answer is missing. It is then returned, but not stored."""

    def add(self, paths: Iterable[str | Path]) -> None:
        """Records files that were read, or that were looked for and must stay absent."""
        self.paths.update([str(path) for path in paths])

    def add_stamps(self, paths: Iterable[str | Path]) -> None:
        """Records files by their stamps, where hashing would cost too much. Call it before reading them."""
        self.stamps.update({path: dependency_stamp(path) for path in map(str, paths)})


class Store:
    """Computes each answer once, and again after a file that it read has changed."""

    def __init__(
        self, folder: Path, generation: str = "", folders: Mapping[str, Path] | None = None, max_bytes: int = MAX_BYTES
    ) -> None:
        """`generation` is part of every key. `folders` is as for `relative_to`."""
        self._folder, self._generation, self._max_bytes = folder, generation, max_bytes
        # The deepest comes first, as a build tree may lie in the project's root.
        self._folders = sorted(
            ((f"{name}/", f"{path}/") for name, path in (folders or {}).items()), key=lambda pair: -len(pair[1])
        )
        self._current: Callable[[int, str], str | None] = lambda kind, name: _READ_STATE[kind](self._path(name))

    def relative_to(self, folders: Mapping[str, Path]) -> Store:
        """Returns a view that records the files below these folders by the folders' names, such as `{build}`.

        Two cells can then share an answer, as each checks it against its own files.
        """
        return Store(self._folder, self._generation, folders, self._max_bytes)

    def for_settled_files(self) -> Store:
        """Returns a view that checks each file only once, for work during which nothing of ours changes its inputs."""
        view = copy.copy(self)
        view._current = cache(view._current)
        return view

    def get(self, key: object, kind: type[T], compute: Callable[[Inputs], T]) -> T:
        """Returns the stored answer for a key, or else computes and stores it. If `compute` raises, nothing is stored.

        The key is any JSON value, and holds all that decides the answer besides files. `kind` is the answer's type.
        Other callers with this key wait meanwhile, so do not hold a job slot.
        """
        folder = self._folder / digest([package_digest(), self._generation, key], 32)
        adapter = _adapter(cast(Any, kind))
        found = self._load(folder, adapter)
        if not found:
            with locked(folder / "lock"):
                found = self._load(folder, adapter) or [self._compute(folder, adapter, compute)]
        return cast(T, found[0])

    def _load(self, folder: Path, adapter: TypeAdapter[Any]) -> list[Any]:
        """Returns a list with the valid answer, or an empty one. A damaged or evicted entry is skipped."""
        for entry in folder.glob("*.json"):
            with suppress(FileNotFoundError, ValueError), entry.open("rb") as stream:
                if self._is_unchanged(_adapter(_States).validate_python(json.loads(stream.readline()))):
                    answer = adapter.validate_json(stream.read())
                    os.utime(entry)
                    return [answer]
        return []

    def _is_unchanged(self, states: _States) -> bool:
        return all(
            self._current(kind, name) == then for kind, files in enumerate(states) for name, then in files.items()
        )

    def _compute(self, folder: Path, adapter: TypeAdapter[Any], compute: Callable[[Inputs], T]) -> T:
        inputs, started_ns = Inputs(), time.time_ns()
        answer = compute(inputs)
        if inputs.has_gap:
            return answer
        hashes = {path: content_hash(path) for path in inputs.paths}
        # A file that was saved meanwhile may not have the text which was read. If it was removed, its folder shows it.
        stamps = [stamp(path) or stamp(path.rpartition("/")[0]) for path in hashes]
        if _any_changed([*stamps, *inputs.stamps.values(), *inputs.listings.values()], started_ns):
            return answer
        states = [
            {self._name(path): state for path, state in files.items()}
            for files in (hashes, inputs.stamps, inputs.listings)
        ]
        # Another process may evict the key, and an answer may name a file whose name is not UTF-8.
        with suppress(FileNotFoundError, ValueError):
            lines = [json.dumps(states), "\n", adapter.dump_json(answer).decode()]
            owned.write_atomically(folder / f"{digest(states)}.json", lines)
            self._evict(folder, sum(map(len, lines)))
        return answer

    def _name(self, path: str) -> str:
        for name, folder in self._folders:
            if path.startswith(folder):
                return name + path.removeprefix(folder)
        return path

    def _path(self, name: str) -> str:
        for prefix, folder in self._folders:
            if name.startswith(prefix):
                return folder + name.removeprefix(prefix)
        return name

    def _evict(self, folder: Path, written: int) -> None:
        """Removes a key's oldest entries and, at the first write and then now and again, the oldest keys."""
        for entry in sorted(folder.glob("*.json"), key=lambda entry: -entry.stat().st_mtime_ns)[_ENTRIES_PER_KEY:]:
            owned.remove(entry)
        _bytes_until_check[self._folder] = left = _bytes_until_check.get(self._folder, 0) - written
        if left < 0:
            _bytes_until_check[self._folder] = self._max_bytes // _CHECKS_PER_FILL
            _evict_oldest_keys(self._folder, self._max_bytes)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _any_changed(stamps: Iterable[str | None], started_ns: int) -> bool:
    """Returns whether a file changed between that time and now. A time in the future comes from another clock."""
    future_ns = time.time_ns() + CLOCK_TICK_NS
    return any(changed_since(each, started_ns) and not changed_since(each, future_ns) for each in stamps)


def _evict_oldest_keys(store: Path, max_bytes: int) -> None:
    keys = []
    for folder in filter(Path.is_dir, store.iterdir()):
        with suppress(FileNotFoundError):
            statuses = [path.stat() for path in (folder, *folder.iterdir())]
            keys.append((max(each.st_mtime_ns for each in statuses), sum(each.st_size for each in statuses), folder))
    total = 0
    for _, size, folder in sorted(keys, reverse=True):
        total += size
        if total > max_bytes:
            with suppress(OSError):  # another process is writing there, or evicting too
                owned.remove(folder)
