"""Reads the asserts of one unit from the preprocessor's output."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from orchestrator.audits.asserts import conditions
from orchestrator.audits.asserts.expansion import Lookup
from orchestrator.audits.asserts.own_macros import OwnMacros
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import one_line
from orchestrator.sources.file import DEFINITION, Definition
from orchestrator.toolchain.preprocessed import (
    SPACE,
    STRING,
    Preprocessed,
    unescaped,
    without_line_markers,
)

# What `assert` expands to in the pass. The condition stays, as it may hold further asserts.
_END = "buildparity_end"
LIVE = f"buildparity_mark(1, __LINE__, #__VA_ARGS__) (__VA_ARGS__) {_END}"
DROPPED = "buildparity_mark(0, __LINE__, #__VA_ARGS__)"
_MARK = re.compile(rf"buildparity_mark{SPACE}\({SPACE}([01]){SPACE},{SPACE}(\d+){SPACE},{SPACE}{STRING}{SPACE}\)")
_CONSTANT = re.compile(rf"const(?:expr)? (?:\w+ )*(\w+) ?={SPACE}(true|false|\d+){SPACE};")
_MACRO_EVENT = re.compile(r"\n#(?:define|undef) (\w+)")


class Mark(NamedTuple):
    """One assert as the preprocessor met it."""

    file: str
    """Its name in reports."""
    line: int
    """Any line of the outermost macro call."""
    expression: str
    live: bool
    only_reads: bool = False
    """Its condition has no call and no write."""


class MarkReader:
    """Finds the project's asserts in one unit's preprocessed text."""

    def __init__(self, output: Preprocessed, sources: SourceAsserts, is_cxx: bool) -> None:
        self._is_cxx = is_cxx
        self._output, self.text, self._sources = output, output.text, sources

    def _own_name(self, path: str | None) -> str | None:
        name, own = self._sources.name(path) if path else ("", False)
        return name if own else None

    def own_file_at(self, offset: int) -> str | None:
        """Returns the project's file that the text at this offset comes from."""
        return self._own_name(self._output.path_at(offset))

    @cached_property
    def _writing_operators(self) -> frozenset[str]:
        if not self._is_cxx:
            return frozenset()
        own = (text for path, text in self._output.text_by_path().items() if self._own_name(path))
        return frozenset[str]().union(*(conditions.writing_operators(text) for text in own if "operator" in text))

    def _only_reads(self, condition: str) -> bool:
        return conditions.only_reads(condition, self._is_cxx, self._writing_operators)

    def marks(self) -> Iterator[Mark]:
        """Yields the uses of the C library's `assert` in the project's files."""
        for found in _MARK.finditer(self.text):
            if file := self.own_file_at(found.start()):
                is_live = found[1] == "1"
                condition = self.text[found.end() : self.text.find(_END, found.end())] if is_live else ""
                only_reads = is_live and self._only_reads(without_line_markers(condition))
                yield Mark(file, int(found[2]), one_line(unescaped(found[3])), is_live, only_reads)

    @cached_property
    def _macro_events(self) -> dict[str, list[int]]:
        """Where each macro is defined or undefined. It takes `-dD`."""
        events: dict[str, list[int]] = {}
        for found in _MACRO_EVENT.finditer(self.text):
            events.setdefault(found[1], []).append(found.start() + 1)
        return events

    def _lookup_at(self, offset: int) -> Lookup:
        def lookup(name: str) -> Definition | None:
            events = self._macro_events.get(name, [])
            count = bisect(events, offset)
            found = DEFINITION.match(self.text, events[count - 1]) if count else None
            if found and (mark := re.match(r"\s*buildparity_mark\(([01])", found["body"])):
                return Definition.of(found)._replace(body="assert(__VA_ARGS__)" if mark[1] == "1" else "0")
            return Definition.of(found) if found else None

        return lookup

    @cached_property
    def _constants(self) -> dict[str, Definition]:
        """The variables that have one constant value wherever they are defined, such as a `kIsDebug`."""
        values: dict[str, set[str]] = {}
        for name, value in _CONSTANT.findall(self.text):
            values.setdefault(name, set()).add(value)
        return {name: Definition(name, None, min(found)) for name, found in values.items() if len(found) == 1}

    def _constant(self, name: str) -> Definition | None:
        return self._constants.get(name)

    def _lines_with_code(self) -> dict[str, dict[int, int]]:
        """Returns the offset of each line that gave any output, for the files that use an assert macro."""
        lines: dict[str, dict[int, int]] = {}
        for section in self._output.sections:
            file = self._own_name(self._output.paths.get(section.file))
            if file is None or file not in self._sources.uses:
                continue
            offset = section.start
            for number, line in enumerate(self.text[offset : section.end].split("\n"), section.line):
                if line.strip() and not line.startswith("#"):
                    lines.setdefault(file, {}).setdefault(number, offset)
                offset += len(line) + 1
        return lines

    def own_marks(self) -> Iterator[Mark]:
        """Yields the uses of the assert macros that do not end in the C library's. It takes `-dD`."""
        for file, offsets in self._lines_with_code().items():
            lines = sorted(offsets)
            for (before, after), uses in groupby(self._sources.uses[file], key=lambda use: use.block):
                first = bisect(lines, before)
                if first < len(lines) and lines[first] < after:
                    macros = OwnMacros(
                        self._lookup_at(offsets[lines[first]]), self._constant, self._sources.roots, self._only_reads
                    )
                    yield from (Mark(file, use.line, *check) for use in uses for check in macros.checks_in(use.call))
