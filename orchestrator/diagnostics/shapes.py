"""Finds messages in a tool's output by their shapes.

Reading must take linear time. So a shape is tried once a line, where its marker first occurs, and a pattern has at most
one open-ended repeat that can run over the text that ends it. Patterns that span lines look at a bounded number.
"""

# ruff: noqa: RUF001

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

Frames = tuple[tuple[str, int], ...]

_TRIES_A_LINE = 8
MAX_FRAMES = 100
MAX_TEXT = 2000
_MAX_PATH = 4096
# One private-use character for each, so that offsets stay the same.
_MASK = {ord(character): 0xF0000 + ord(character) for character in ":()[],'\" "}
_UNMASK = {masked: original for original, masked in _MASK.items()}
_QUOTED = r"(?:[>E] | {2})(?!.*Abort message: )[^\"'\n]*[\"']"
LIBRARY_FILE = r"^/usr/(?:include|lib)|[\\/](?:lib(?:64)?/python[\d.]+t?|site-packages|c\+\+)[\\/]|\\Lib\\|^<"
Kind = Literal["assertion", "sanitizer", "check", "crash", "compile", "link"]


class Shape(NamedTuple):
    """The form of one tool's message: a literal marker, and patterns for the text around it.

    The patterns are compiled on first use. Their groups `file` and `line` give the place.
    """

    kind: Kind
    marker: str
    """A literal that every such message holds."""
    after: str
    """Must match where the marker ends."""
    before: str = ""
    """Must match between the start of the line and the marker. The last match counts."""
    text: str = "{text}"
    """The message's text, made of the groups."""
    lines_before: int = 0
    """How many earlier lines `before` sees as well."""
    fallback: bool = False
    """It reports the effect of a failure, so any other message says more."""
    title: str = ""
    """What to call the failure, in front of the text."""


LINE = r"(?P<line>\d{1,9})"
FILE = r"(?P<file>(?:[A-Za-z]:(?=[\\/]))?[^:\n]+?)"
TEXT = r"(?P<text>.*)"
# FILE:LINE:, FILE:LINE:COLUMN: or FILE(LINE):. Starting only after a colon keeps the search linear.
# The end keeps out the place in a function's name, as in clang's `(lambda at a.cc:2:9)::operator()`.
PLACE = rf"(?<![^:\n]) ?{FILE}[ \xa0]?[:(]{LINE}(?:[:,]\d{{1,9}})?\)?[ \xa0]?[:：](?![\d:])"
AT = rf"{PLACE} ?\Z"


@dataclass(frozen=True)
class Message:
    """One diagnostic that a test or a tool printed."""

    kind: Kind
    text: str
    """The expression or the diagnostic. Empty where the message has neither."""
    file: str | None
    """As printed. For a crash it is only a hint."""
    line: int | None
    frames: Frames
    """The report's first stack, or the places that led a compiler or CMake here. Innermost first."""
    offset: int
    """Where the message starts in the cleaned text."""
    symbol: str = ""
    title: str = ""


class Match(NamedTuple):
    """A message, and the shape that it has."""

    shape: Shape
    message: Message


@cache
def regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


def with_folders_masked(read: Callable[[str], list[Message]], text: str, folders: Iterable[str]) -> list[Message]:
    """Reads the text with the punctuation in those folders' names hidden, as the patterns take it to end a path."""
    masked = text
    for folder in sorted(folders, key=len, reverse=True):
        masked = masked.replace(folder, folder.translate(_MASK))
    if masked == text:
        return read(text)
    return [
        replace(
            message,
            text=message.text.translate(_UNMASK),
            file=message.file and message.file.translate(_UNMASK),
            frames=tuple((file.translate(_UNMASK), line) for file, line in message.frames),
        )
        for message in read(masked)
    ]


def find_matches(shapes: Iterable[Shape], text: str) -> Iterator[Match]:
    for shape in shapes:
        at = text.find(shape.marker)
        while at >= 0:
            line_end = text.find("\n", at)
            if line_end < 0:
                line_end = len(text)
            # The marker may first turn up in a path, as `error` does in `src/error.c`.
            for _ in range(_TRIES_A_LINE):
                if message := _read(shape, text, at):
                    yield Match(shape, message)
                if message or (at := text.find(shape.marker, at + 1, line_end)) < 0:
                    break
            at = text.find(shape.marker, line_end + 1)


def _read(shape: Shape, text: str, at: int) -> Message | None:
    start = line_start = text.rfind("\n", 0, at) + 1
    groups: dict[str, str] = {}
    lead_end = at
    if shape.before:
        for _ in range(shape.lines_before):
            start = text.rfind("\n", 0, max(start - 1, 0)) + 1
        before = None
        for before in regex(shape.before).finditer(text[start:at]):  # noqa: B007
            pass
        if not before:
            return None
        groups = before.groupdict("")
        if groups.get("file"):
            lead_end = start + before.end("file")
        start = text.rfind("\n", 0, start + before.start()) + 1 if shape.lines_before else start
    if not (after := regex(shape.after).match(text, at + len(shape.marker))):
        return None
    # Source code and failed comparisons quote messages that were never printed.
    if shape.kind not in ("check", "link") and regex(_QUOTED).match(text, line_start, max(lead_end, line_start)):
        return None
    groups |= after.groupdict("")
    file, line = _file(groups.get("file", "")), int(groups.get("line") or 0)
    summary = regex(r" ?\n *").sub(" ", shape.text.format_map(groups)[:MAX_TEXT]).strip()
    known_line = line if file and line else None
    return Message(shape.kind, summary, file, known_line, (), start, groups.get("symbol", ""), shape.title)


def _file(printed: str) -> str | None:
    """The path alone. A message that starts with one is glued to whatever unfinished line came before."""
    path = regex(r"^(?:.*\] |.* (?=/)|.*\.\.\.(?: |(?=[\w/]))|[.FEsx]+(?=/usr/)|[\s']+)").sub("", printed[-_MAX_PATH:])
    return None if path in ("", "unknown location") else path
