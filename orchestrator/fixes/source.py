"""A file that is to be edited. Unlike a `SourceFile`, it gives back every byte that no edit touches."""

from __future__ import annotations

import codecs
import re
from bisect import bisect
from collections.abc import Iterable
from functools import cached_property

from orchestrator.digests import digest
from orchestrator.results.fixes import Edit
from orchestrator.sources.lexing import without_comments

DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?P<keyword>\w*)(?:\\\r?\n|[^\r\n])*", re.MULTILINE)
_BRACKET = re.compile(r"[][(){}]")
_OPENING = {")": "(", "]": "[", "}": "{"}
_WORD = re.compile(r"\w+")


class NoFixError(Exception):
    """A finding has no mechanical fix. The text completes "no fix, because ..."."""


def _decoded(data: bytes) -> tuple[str, str]:
    """Returns a text and its encoding. Latin-1 stands for all others than UTF-8, as it keeps any byte."""
    try:
        return data.decode("utf-8"), "utf-8"
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"


class Source:
    """The text of one file, its brackets and its tokens. All offsets are those of `text`."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data, self.content = name, data, digest(data)
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self.text, self._encoding = _decoded(data.removeprefix(self._mark))
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def with_directives(self) -> str:
        """The text with its comments and the insides of its literals blanked."""
        return without_comments(self.text, strings=False)

    @cached_property
    def code(self) -> str:
        """The same without its directives."""
        return DIRECTIVE.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]), self.with_directives)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self.with_directives))

    def line_of(self, offset: int) -> int:
        return bisect(self._starts, offset)

    def line_span(self, line: int) -> range:
        """Returns the offsets of a line, without its ending. It is empty for a line that the file lacks."""
        if not 0 < line <= len(self._starts):
            return range(0)
        start = self._starts[line - 1]
        end = self._starts[line] if line < len(self._starts) else len(self.text)
        return range(start, start + len(self.text[start:end].rstrip("\r\n")))

    def line_around(self, offset: int) -> range:
        return self.line_span(self.line_of(offset))

    def indentation(self, offset: int) -> str:
        span = self.line_around(offset)
        line = self.text[span.start : span.stop]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def newline(self, offset: int) -> str:
        """Returns the ending of the line at an offset or, if that has none, of the line before."""
        end = self.text.find("\n", offset)
        end = end if end >= 0 else self.text.rfind("\n")
        return "\r\n" if end > 0 and self.text[end - 1] == "\r" else "\n"

    @cached_property
    def partners(self) -> dict[int, int]:
        """For each bracket, the other of its pair. Each branch of an `#if` starts with the same ones open."""
        events = [(found.start(), found[0]) for found in _BRACKET.finditer(self.code)]
        events += [(found.start(), found["keyword"]) for found in DIRECTIVE.finditer(self.with_directives)]
        partners: dict[int, int] = {}
        opened: list[int] = []
        at_conditions: list[list[int]] = []
        for offset, event in sorted(events):
            if event.startswith("if"):
                at_conditions.append(list(opened))
            elif event.startswith("el") and at_conditions:
                opened = list(at_conditions[-1])
            elif event == "endif" and at_conditions:
                at_conditions.pop()
            elif event in _OPENING.values():
                opened.append(offset)
            elif opened and self.code[opened[-1]] == _OPENING.get(event):
                partners[offset], partners[opened[-1]] = opened[-1], offset
                opened.pop()
        return partners

    def around(self, offset: int) -> list[int]:
        """Lists the opening brackets around an offset, the innermost first."""
        return sorted((start for start, end in self.partners.items() if start < offset <= end), reverse=True)

    def token_before(self, offset: int) -> tuple[int, str]:
        """Returns the word or sign before an offset, with its start. It is empty at the start of the file."""
        end = offset
        while end and self.code[end - 1].isspace():
            end -= 1
        start = end
        while start and _WORD.match(self.code[start - 1]):
            start -= 1
        start = max(0, min(start, end - 1))
        return start, self.code[start:end]

    def token_after(self, offset: int) -> tuple[int, str]:
        """Returns the word or sign at or after an offset, with its start. It is empty at the end of the file."""
        found = re.compile(r"\w+|\S").search(self.code, offset)
        return (found.start(), found[0]) if found else (len(self.code), "")

    def trimmed(self, start: int, end: int) -> slice:
        """Returns a span without the space and the comments at its ends."""
        code = self.code[start:end]
        return slice(end - len(code.lstrip()), max(start + len(code.rstrip()), end - len(code.lstrip())))

    def has_directive(self, start: int, end: int) -> bool:
        return self.code[start:end] != self.with_directives[start:end]

    def conditions_at(self, offset: int) -> list[int]:
        """Lists the branches of `#if` that hold an offset, each by the start of its directive."""
        branches: list[int] = []
        for found in DIRECTIVE.finditer(self.with_directives, 0, offset):
            if found["keyword"].startswith(("el", "endif")):
                del branches[-1:]
            if found["keyword"].startswith(("if", "el")):
                branches.append(found.start())
        return branches

    def edit(self, start: int, end: int, text: str, rank: int = 0) -> Edit:
        first, last = self.line_of(start), self.line_of(end)
        columns = start - self._starts[first - 1] + 1, end - self._starts[last - 1] + 1
        return Edit(line=first, column=columns[0], end_line=last, end_column=columns[1], text=text, rank=rank)

    def insertion(self, offset: int, text: str, rank: int = 0) -> Edit:
        return self.edit(offset, offset, text, rank)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Returns the file with these edits. It raises `NoFixError` if two of them overlap."""
        pieces, position = [], 0
        for edit in sorted(set(edits), key=lambda edit: edit.order):
            start = self._starts[edit.line - 1] + edit.column - 1
            if start < position:
                raise NoFixError("another fix changes the same text")
            pieces += [self.text[position:start], edit.text]
            position = self._starts[edit.end_line - 1] + edit.end_column - 1
        return self._mark + "".join([*pieces, self.text[position:]]).encode(self._encoding, "replace")
