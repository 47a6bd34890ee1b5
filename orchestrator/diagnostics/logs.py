"""Reads logs of any size in bounded memory."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.testing.cases import OutputBuffer, shorten

_CHUNK = 1 << 20
_OVERLAP = 1 << 13


def condense(path: Path, start: int = 0, end: int | None = None) -> str:
    """A range of a log, cut to its head, its tail and the surroundings of the messages between them."""
    buffer, decoder = OutputBuffer(), codecs.getincrementaldecoder("utf-8")("replace")
    with path.open("rb") as stream:
        stream.seek(start)
        while chunk := stream.read(_CHUNK if end is None else max(0, min(_CHUNK, end - stream.tell()))):
            buffer.add(decoder.decode(chunk))
    return shorten(buffer.take())


def search(path: Path, pattern: re.Pattern[bytes]) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Each match of up to 8 KiB, with its offset in the file."""
    with path.open("rb") as stream:
        position = 0
        while True:
            stream.seek(position)
            if not (chunk := stream.read(_CHUNK + _OVERLAP)):
                return
            yield from (
                (position + found.start(), found) for found in pattern.finditer(chunk) if found.start() < _CHUNK
            )
            position += _CHUNK
