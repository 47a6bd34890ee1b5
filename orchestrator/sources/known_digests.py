"""Digests from earlier runs, for the files that git has no index of. Reading a large tree would take minutes."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.digests import digest, package_digest
from orchestrator.results.out import Out
from orchestrator.sources.files import read_text
from orchestrator.sources.listing import LINK, SETTLED_NS, Listing
from orchestrator.store.stamps import GONE

MANY_FILES = 500
BATCH = 50
"""So many neighbors are read again together. An entry for each file would take more memory than all else in a run."""


class _Stored(BaseModel, defer_build=True):
    generation: str = ""
    batches: dict[str, list[str | None]] = Field({})
    """The digests of some files, by a digest of their names and stamps."""


def _load(file: Path, generation: str) -> dict[str, list[str | None]]:
    try:
        stored = _Stored.model_validate_json(read_text(file))
    except ValidationError:
        return {}
    return stored.batches if stored.generation == generation else {}


def _batches(names: Collection[str]) -> Iterator[list[str]]:
    """Each lies within one folder, so that a new file leaves the batches of the others as they were."""
    for _, neighbors in groupby(sorted(names), lambda name: name.rpartition("/")[0]):
        while batch := list(islice(neighbors, BATCH)):
            yield batch


def _is_lasting(stamp: str, settled_before: int) -> bool:
    return not stamp.startswith(LINK) and int(stamp.rpartition(" ")[2]) < settled_before


@dataclass(frozen=True)
class KnownDigests:
    """Takes the digests of listed files, and reads only those near a file whose stamp is new."""

    root: Path
    listing: Listing
    out: Out | None

    def of(self, kind: str, names: Collection[str], compute: Callable[[Path], str | None]) -> dict[str, str]:
        """By name. A file for which `compute` gives None is left out. Each `kind` has a store of its own."""
        # A command that only reads must not make the output folder.
        if not (self.out and len(names) >= MANY_FILES and (self.out.path / "cache").is_dir()):
            return {name: value for name in sorted(names) if (value := compute(self.root / name))}
        file = self.out.cache("digests") / f"{kind}.json"
        generation = package_digest() + self.out.generation
        known, settled_before = _load(file, generation), time.time_ns() - SETTLED_NS
        digests: dict[str, str] = {}
        kept, prefix = {}, f"{self.root}/"
        for batch in _batches(names):
            stamps = [self.listing.files.get(prefix + name, LINK) for name in batch]
            key = digest(os.fsencode("\0".join([*batch, *stamps])), 32)
            if len(values := known.get(key, [])) == len(batch):
                kept[key] = values
            else:
                values = [compute(self.root / name) for name in batch]
                if GONE not in values and all(_is_lasting(stamp, settled_before) for stamp in stamps):
                    kept[key] = values
            digests.update((name, value) for name, value in zip(batch, values, strict=True) if value)
        if kept != known:
            owned.write_atomically(file, _Stored(generation=generation, batches=kept).model_dump_json())
        return digests
