"""The text of source files without their tables, as test data can run to megabytes that several audits would search."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from orchestrator.sources.files import read_text, size_of
from orchestrator.sources.lexing import without_tables
from orchestrator.store.stamps import stamp

_LARGE = 1 << 18


def read_code(path: Path | str) -> str:
    """Every line keeps its number. Empty if the file cannot be read."""
    return _large_code(str(path), stamp(path)) if size_of(path) > _LARGE else without_tables(read_text(path))


@lru_cache(maxsize=8)
def _large_code(path: str, _stamp: object) -> str:
    return without_tables(read_text(path))


def identifiers(path: Path | str) -> frozenset[str]:
    """The words of a file's code that do not start with a digit."""
    return _identifiers(str(path), stamp(path))


@lru_cache(maxsize=64)
def _identifiers(path: str, _stamp: object) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]\w*", read_code(path)))
