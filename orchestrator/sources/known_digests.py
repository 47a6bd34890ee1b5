"""Digests from earlier runs, for the files that git has no index of. Reading a large tree would take minutes."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.sources.files import GONE, read_text
from orchestrator.sources.listing import LINK, SETTLED_NS, Listing

MANY_FILES = 500


class _Stored(BaseModel, defer_build=True):
    generation: str = ""
    digests: dict[str, str] = Field({})
    """For each file, its stamp and then its digest."""


def _load(file: Path, generation: str) -> dict[str, str]:
    try:
        stored = _Stored.model_validate_json(read_text(file))
    except ValidationError:
        return {}
    return stored.digests if stored.generation == generation else {}


@dataclass(frozen=True)
class KnownDigests:
    """Takes the digests of listed files, and reads only those whose stamp is new."""

    root: Path
    listing: Listing
    out: Out | None

    def of(self, kind: str, names: Collection[str], compute: Callable[[Path], str | None]) -> dict[str, str]:
        """By name. A file for which `compute` gives None is left out. Each `kind` has a store of its own."""
        # A command that only reads must not make the output folder.
        if not (self.out and len(names) >= MANY_FILES and (self.out.path / "cache").is_dir()):
            return {name: value for name in sorted(names) if (value := compute(self.root / name))}
        file = self.out.cache("digests") / f"{kind}.json"
        known, settled_before = _load(file, self.out.generation), time.time_ns() - SETTLED_NS
        digests, kept, prefix = {}, {}, f"{self.root}/"
        for name in sorted(names):
            stamp = self.listing.files.get(prefix + name, LINK)
            then, _, value = (entry := known.get(name, "")).rpartition("=")
            if then == stamp:
                digests[name], kept[name] = value, entry
            elif computed := compute(self.root / name):
                digests[name] = computed
                if computed != GONE and not stamp.startswith(LINK) and int(stamp.rpartition(" ")[2]) < settled_before:
                    kept[name] = f"{stamp}={computed}"
        if kept != known:
            files.write_atomically(file, _Stored(generation=self.out.generation, digests=kept).model_dump_json())
        return digests
