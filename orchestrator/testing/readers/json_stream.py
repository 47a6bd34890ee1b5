"""Reads a list in a JSON file one item at a time, so that memory follows the largest item and not the file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

CHUNK = 1 << 20
_SPACE = re.compile(r"[ \t\n\r]*")
_AFTER_A_VALUE = frozenset(" \t\n\r,:]}")
_DECODER = json.JSONDecoder()


class NoSuchListError(Exception):
    """The file is JSON, but no object with a list of that name."""


class _Window:
    """The part of a text that has been read and not yet taken."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._text, self._at = stream, "", 0

    def _read_more(self) -> bool:
        # It doubles, as a long value is decoded from its start each time.
        more = self._stream.read(max(CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is not white space. Empty at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            raise ValueError(f"unexpected {repr(found) if found else 'end'}")
        self._at += len(found)
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise ValueError(error.msg.removesuffix(" at").removesuffix(" starting")) from None
                continue
            # A number may go on in the next chunk.
            if self._text[end : end + 1] in _AFTER_A_VALUE or not self._read_more():
                self._at = end
                return value

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object, for the caller to take it."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take(",", closing) == ",":
            yield


def items_of(stream: TextIO, name: str) -> Iterator[Any]:
    """The items of the list `name` in a file's top object. It raises ValueError where the file stops being JSON."""
    window, has_list = _Window(stream), False
    for _ in window.members("{", "}"):
        key = window.value()
        window.take(":")
        if key == name and window.peek() == "[":
            has_list = True
            yield from (window.value() for _ in window.members("[", "]"))
        else:
            window.value()
    window.take("")
    if not has_list:
        raise NoSuchListError
