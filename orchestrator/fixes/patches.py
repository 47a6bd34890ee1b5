"""Writes the difference between two texts of a file as a patch that `git apply` takes."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def _lines(data: bytes) -> list[bytes]:
    """Splits at line feeds alone, as git does."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def hunks(old: bytes, new: bytes, context: int = 3) -> Iterator[bytes]:
    lines = difflib.diff_bytes(difflib.unified_diff, _lines(old), _lines(new), n=context)
    for line in list(lines)[2:]:
        yield line if line.endswith(b"\n") else line + _NO_NEWLINE


def _quoted(name: str) -> bytes:
    plain = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], plain)
    return plain if escaped == plain else b'"' + escaped + b'"'


def patch(name: str, old: bytes, new: bytes) -> bytes:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    end = b"\t\n" if " " in name else b"\n"
    head = [b"diff --git %s %s\n" % (before, after), b"--- " + before + end, b"+++ " + after + end]
    return b"".join([*head, *hunks(old, new)])
