"""Reads the asserts of one unit from the preprocessor's output."""

from __future__ import annotations

import os
import re
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orchestrator.audits.asserts import own_macros
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import DEFINITION, Definition, definition_of, one_line

# What `assert` expands to in the pass. The condition stays, as it may hold further asserts.
LIVE = "buildparity_mark(1, __LINE__, #__VA_ARGS__) (__VA_ARGS__)"
DROPPED = "buildparity_mark(0, __LINE__, #__VA_ARGS__)"

# gcc puts line markers between the tokens of a system header's macro.
GAP = r'\s*(?:# \d+ "[^\n]*\s*)*'
LITERAL = r'"([^"\\\n]*(?:\\.[^"\\\n]*)*)"'
_MARK = re.compile(rf"buildparity_mark{GAP}\({GAP}([01]){GAP},{GAP}(\d+){GAP},{GAP}{LITERAL}")
_LINE_MARKER = re.compile(rf"\n# (\d+) {LITERAL}[^\n]*")
_MACRO_EVENT = re.compile(r"\n#(?:define|undef) (\w+)")


class Mark(NamedTuple):
    """One assert as the preprocessor met it."""

    file: str
    """Its name in reports."""
    line: int
    """Any line of the outermost macro call."""
    expression: str
    live: bool


def unescaped(literal: str) -> str:
    """The text of a string literal that a compiler wrote."""

    def character(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8) & 0xFF]) if found[1] else found[2]

    return re.sub(rb"\\(?:([0-7]{3})|(.))", character, literal.encode()).decode(errors="replace")


class Preprocessed:
    """The output of one unit's preprocessing."""

    def __init__(self, output: str, directory: Path, sources: SourceAsserts) -> None:
        self.text, self._sources = f"\n{output}", sources
        self._markers = list(_LINE_MARKER.finditer(self.text))
        self._starts = [marker.start() for marker in self._markers]
        spellings = {marker[2] for marker in self._markers}
        self._paths = {each: os.path.normpath(directory / unescaped(each)) for each in spellings}

    @property
    def paths(self) -> set[str]:
        """The files that it read. `#line` adds some that it did not."""
        return {path for spelling, path in self._paths.items() if not spelling.startswith("<") and spelling[-1:] != "/"}

    def own_file_at(self, offset: int) -> str | None:
        """The project's file that the text at this offset comes from."""
        marker = self._markers[bisect(self._starts, offset) - 1]
        name, own = self._sources.name(self._paths[marker[2]])
        return name if own and not marker[2].startswith("<") else None

    def marks(self) -> Iterator[Mark]:
        """The uses of the C library's `assert` in the project's files."""
        for found in _MARK.finditer(self.text):
            if file := self.own_file_at(found.start()):
                yield Mark(file, int(found[2]), one_line(unescaped(found[3])), found[1] == "1")

    @cached_property
    def _macro_events(self) -> dict[str, list[int]]:
        """Where each macro is defined or undefined. It takes `-dD`."""
        events: dict[str, list[int]] = {}
        for found in _MACRO_EVENT.finditer(self.text):
            events.setdefault(found[1], []).append(found.start() + 1)
        return events

    def _lookup_at(self, offset: int) -> own_macros.Lookup:
        def lookup(name: str) -> Definition | None:
            events = self._macro_events.get(name, [])
            count = bisect(events, offset)
            found = DEFINITION.match(self.text, events[count - 1]) if count else None
            return definition_of(found) if found else None

        return lookup

    def _lines_with_code(self) -> dict[str, dict[int, int]]:
        """For the files that use an assert macro: the offset of each line that gave any output."""
        lines: dict[str, dict[int, int]] = {}
        for marker, end in zip(self._markers, [*self._starts[1:], len(self.text)], strict=True):
            file = self.own_file_at(marker.start())
            if file is None or file not in self._sources.uses:
                continue
            offset = marker.end() + 1
            for number, line in enumerate(self.text[offset:end].split("\n"), int(marker[1])):
                if line.strip() and not line.startswith("#"):
                    lines.setdefault(file, {}).setdefault(number, offset)
                offset += len(line) + 1
        return lines

    def own_marks(self) -> Iterator[Mark]:
        """The uses of the assert macros that the project defines by itself. It takes `-dD`."""
        for file, offsets in self._lines_with_code().items():
            for use in self._sources.uses[file]:
                if use.line in offsets:
                    lookup = self._lookup_at(offsets[use.line])
                    for check in own_macros.checks_in(use.call, lookup, self._sources.roots):
                        yield Mark(file, use.line, check.expression, check.live)
