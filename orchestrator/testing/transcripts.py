"""The whole output of one test, which may be too large to hold in memory."""

from __future__ import annotations

import io
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from orchestrator.diagnostics.logs import OutputBuffer, shorten
from orchestrator.diagnostics.messages import plain

_CHUNK = 1 << 20
_LONGEST_LINE = 1 << 16


@dataclass(frozen=True)
class Transcript:
    """A range of a file, or of bytes that are in memory already."""

    source: Path | bytes
    start: int = 0
    end: int = sys.maxsize

    def _open(self) -> BinaryIO:
        stream = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        stream.seek(self.start)
        return stream

    def markers(self, wanted: Collection[bytes]) -> set[bytes]:
        """Those of the markers that it holds. A marker that starts with a line feed also fits the first line."""
        found: set[bytes] = set()
        overlap, before = max(map(len, wanted)), b"\n"
        with self._open() as stream:
            while chunk := stream.read(max(0, min(_CHUNK, self.end - stream.tell()))):
                text = before + chunk
                found.update(marker for marker in wanted if marker in text)
                before = text[-overlap:]
        return found

    def lines(self) -> Iterator[str]:
        """Its lines with their line feeds, and without terminal escapes."""
        with self._open() as stream:
            left = self.end - self.start
            while line := stream.readline(min(_LONGEST_LINE, left)):
                left -= len(line)
                yield plain(line.decode("utf-8-sig", errors="replace"))

    def condensed(self) -> str:
        """Its head, its tail and the surroundings of the messages between them."""
        buffer = OutputBuffer()
        for line in self.lines():
            buffer.add(line)
        return shorten(buffer.take())
