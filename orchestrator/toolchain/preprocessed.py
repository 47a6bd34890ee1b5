"""The output of a preprocessor, with the file and the line that each part of it comes from."""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from orchestrator.sources.lexing import without_raw_strings
from orchestrator.toolchain.commands import without_dots

STRING = r'"([^"\\\n]*(?:\\.[^"\\\n]*)*)"'
"""A string literal, with its text as a group."""
LINE_MARKER = rf"\n# (?P<line>\d+) {STRING}(?P<flags>[^\n]*)"
SPACE = r'\s*(?:# \d+ "[^\n]*\s*)*'
"""What may stand between two tokens. gcc puts line markers between those of a system header's macro."""


def unescaped(literal: str) -> str:
    """Returns the text of a string literal that a compiler wrote. clang writes each byte beyond ASCII in octal."""

    def character(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8) & 0xFF]) if found[1] else found[2]

    return re.sub(rb"\\(?:([0-7]{3})|(.))", character, literal.encode()).decode(errors="replace")


def without_line_markers(text: str) -> str:
    return re.sub(LINE_MARKER, "", text)


def _may_quote_a_marker(text: str) -> bool:
    """Tells whether a line of a raw string could pass for a marker. It is much quicker than reading all tokens."""
    openings = re.finditer(r'R"(?=([^\s()\\]{0,16})\()', text)
    return any(text.find("\n# ", each.end(), text.find(f'){each[1]}"', each.end())) >= 0 for each in openings)


class Section(NamedTuple):
    """The text between two line markers."""

    file: str
    """As the marker spells it."""
    line: int
    start: int
    end: int


class Preprocessed:
    """The output of one run of the preprocessor."""

    def __init__(self, output: str, directory: Path) -> None:
        self.text = f"\n{output}"
        code = without_raw_strings(self.text) if _may_quote_a_marker(self.text) else self.text
        markers = list(re.finditer(LINE_MARKER, code))
        ends = [*(marker.start() + 1 for marker in markers[1:]), len(self.text)]
        self.sections = [
            Section(marker[2], int(marker["line"]), marker.end() + 1, end)
            for marker, end in zip(markers, ends, strict=False)
        ]
        self._starts = [section.start for section in self.sections]
        names = {section.file for section in self.sections}
        self.paths = {
            name: without_dots(str(directory / unescaped(name)))
            for name in names
            if not (name.startswith("<") or name.endswith("/"))
        }
        """The absolute path for each spelling of a file. `#line` adds some that were not read."""

    def path_at(self, offset: int) -> str | None:
        """Returns the file that the text at this offset comes from."""
        return self.paths.get(self.sections[bisect(self._starts, offset) - 1].file)

    def text_by_path(self) -> dict[str, str]:
        """Returns all the text that comes from each file."""
        pieces = defaultdict(list)
        for section in self.sections:
            if section.file in self.paths:
                pieces[self.paths[section.file]].append(self.text[section.start : section.end])
        return {path: "".join(texts) for path, texts in pieces.items()}
