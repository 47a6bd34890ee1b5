"""Hashes the files that git has no index of, with a cache, as reading a large tree would take minutes."""

from __future__ import annotations

import os
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.results.out import Out
from orchestrator.sources.listing import LINK, SETTLED_NS, Listing
from orchestrator.store.cache import Inputs, Store
from orchestrator.store.stamps import GONE, changed_since

MANY_FILES = 500
"""Fewer files are simply read. More are cached in batches of up to about this size."""

Hasher = Callable[[Path], str | None]


def _hash_each(root: Path, names: Collection[str], hasher: Hasher) -> dict[str, str]:
    return {name: value for name in names if (value := hasher(root / name))}


def _hash_batch(store: Store, root: Path, stamps: dict[str, str], hasher: Hasher) -> dict[str, str]:
    def compute(inputs: Inputs) -> dict[str, str]:
        hashes = _hash_each(root, stamps, hasher)
        inputs.has_gap = GONE in hashes.values()
        return hashes

    files = digest(os.fsencode("\0".join([*stamps, *stamps.values()])), 32)
    return store.get(["hashes", hasher.__name__, root, files], dict[str, str], compute)


def hash_files(root: Path, listing: Listing, names: Collection[str], hasher: Hasher, out: Out | None) -> dict[str, str]:
    """Returns the hashes of listed files by name, without those for which `hasher` gives None.

    A file is read again only if its stamp has changed, or that of another file in its batch.
    """
    names = sorted(names)
    # A command that only reads must not make the output folder.
    if not (out and len(names) >= MANY_FILES and (out.path / "cache").is_dir()):
        return _hash_each(root, names, hasher)
    # Its name chooses a file's batch, and their number is a power of two, so a new file seldom moves the others.
    count = 1 << (len(names) // MANY_FILES).bit_length()
    batches: dict[int, dict[str, str]] = defaultdict(dict)
    uncached, settled_before, prefix = [], time.time_ns() - SETTLED_NS, f"{root}/"
    for name in names:
        stamp = listing.files.get(prefix + name, LINK)
        if stamp.startswith(LINK) or changed_since(stamp, settled_before):
            uncached.append(name)
        else:
            batches[zlib.crc32(os.fsencode(name)) % count][name] = stamp
    hashes = _hash_each(root, uncached, hasher)
    for stamps in batches.values():
        hashes |= _hash_batch(out.store, root, stamps, hasher)
    return {name: hashes[name] for name in names if name in hashes}
