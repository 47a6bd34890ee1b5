"""Answers that are kept in a build tree of ours, and so go when the tree does."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orchestrator.building.tree_record import FOLDER
from orchestrator.digests import digest, package_digest
from orchestrator.owned import write_atomically


class Kept:
    """One JSON value, other than None, that holds for as long as `key` stays the same."""

    def __init__(self, build: Path, name: str, key: object) -> None:
        self._file, self._key = build / FOLDER / f"kept-{name}.json", digest([package_digest(), key], 32)

    def load(self) -> Any:
        """None if it was kept under another key, or is lost."""
        try:
            key, value = json.loads(self._file.read_bytes())
        except (OSError, ValueError, TypeError):
            return None
        return value if key == self._key else None

    def save(self, value: object) -> None:
        if self._file.parent.is_dir():  # a tree of the user's is never written to
            write_atomically(self._file, json.dumps([self._key, value]))

    def get(self, compute: Callable[[], Any]) -> Any:
        if (value := self.load()) is None:
            self.save(value := compute())
        return value
