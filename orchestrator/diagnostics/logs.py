"""Reads logs of any size in bounded memory."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.diagnostics.patterns import SANITIZER_SHAPES, TEST_SHAPES

_HEAD, _TAIL, _WINDOW = 8_000, 32_000, 6_000
_BUFFER = 1 << 21
_SANITIZER_WINDOWS = 20
_CUT = "\n[...]\n"
_MARKERS = {shape.marker for shape in TEST_SHAPES}
_SANITIZER_MARKERS = {shape.marker for shape in SANITIZER_SHAPES}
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


def shorten(text: str) -> str:
    """Long text cut to its head, its tail and the surroundings of the messages in between."""
    if len(text) <= _HEAD + _TAIL:
        return text
    spans = [(max(at - _WINDOW, 0), at + _WINDOW) for at in _marker_positions(text)]
    pieces, kept_until = [text[:_HEAD]], _HEAD
    for start, end in sorted([*spans, (len(text) - _TAIL, len(text))]):
        if end > kept_until:
            pieces += [_CUT, text[start:end]] if start > kept_until else [text[kept_until:end]]
            kept_until = end
    return "".join(pieces)


def _marker_positions(text: str) -> Iterator[int]:
    for marker in _MARKERS:
        if (first := text.find(marker)) >= 0:
            yield from (first, text.rfind(marker))
    for marker in _SANITIZER_MARKERS:
        at = -_WINDOW
        for _ in range(_SANITIZER_WINDOWS):
            if (at := text.find(marker, max(at + _WINDOW // 2, 0))) < 0:
                break
            yield at


class OutputBuffer:
    """Collects a test's output piece by piece, in bounded memory."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._added = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._added += len(piece)
        if self._added > _BUFFER:
            self._pieces = [shorten(self.take())]

    def take(self) -> str:
        """The text so far. Leaves the buffer empty."""
        text = "".join(self._pieces)
        self._pieces, self._added = [], 0
        return text
