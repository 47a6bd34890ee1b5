"""Source files: how to tell them by name, and how to read them."""

from __future__ import annotations

import os
from pathlib import Path

HEADERS = frozenset({".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def"})
COMPILED = frozenset({".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".ixx", ".cu", ".hip", ".m", ".mm", ".s", ".asm"})
CODE = HEADERS | COMPILED
_SCRIPTS = frozenset({".cmake", ".in", ".py", ".sh", ".test", ".expected", ".td", ".ll", ".mlir", ".proto", ".cfg"})
_SOURCES = CODE | _SCRIPTS


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_source(name: str) -> bool:
    """Tells whether a file is code or a script, as opposed to data."""
    return suffix(name) in _SOURCES or name.endswith(("CMakeLists.txt", "CMakePresets.json", "CMakeUserPresets.json"))


def modified_at(path: Path | str) -> int:
    """Returns a file's modification time in nanoseconds, or 0 if there is no such file."""
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116 - called for every header
    except OSError:
        return 0


def size_of(path: Path | str) -> int:
    """Returns a file's size, or 0 if there is no such file."""
    try:
        return os.stat(path).st_size  # noqa: PTH116 - called for every header
    except OSError:
        return 0


def read_text(path: Path | str) -> str:
    """Returns a file's text, which is empty if the file cannot be read."""
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
