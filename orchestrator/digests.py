"""Short digests that are the same on every machine."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path


def digest(value: object, length: int = 16) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=str).encode()
    return hashlib.sha256(data).hexdigest()[:length]


@cache
def package_digest() -> str:
    """Hashes buildparity's own files. Caches are keyed on this, as the version stays the same across commits."""
    paths = sorted(path for path in Path(__file__).parent.rglob("*.*") if path.parent.name != "__pycache__")
    return digest(b"\0".join(path.read_bytes() for path in paths))


def digest_of_texts(texts: Iterable[str]) -> str:
    """Hashes very many texts without a NUL, and never joins them as a whole."""
    state, rest = hashlib.sha256(), iter(texts)
    while some := list(islice(rest, 2000)):
        state.update("\0".join([*some, ""]).encode(errors="surrogatepass"))
    return state.hexdigest()
