"""Reads a list in a JSON file with ijson, so that memory follows the largest item and not the file."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import ijson  # type: ignore[import-untyped]

from orchestrator.errors import UserError
from orchestrator.testing.cases import open_results

_CHUNK = 1 << 20  # ijson scans a long string from its start again with each chunk
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_PART_OF_AN_ESCAPE = frozenset("\\u0123456789abcdefABCDEF")
_SURROGATE = re.compile(r"\\(?:(\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|u[dD][89a-fA-F]\w\w)")


class _ValidUtf8:
    """A text as bytes, with `?` for each lone surrogate. lit writes those for file names, and ijson refuses them."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        parts = [self._text.read(size)]
        while parts[-1][-1:] in _PART_OF_AN_ESCAPE:
            parts.append(self._text.read(61))
        chunk = "".join(parts)
        if "\\ud" in chunk or "\\uD" in chunk:
            chunk = _SURROGATE.sub(lambda found: found[0] if found[1] else "?", chunk)
        return chunk.encode()


def _items(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    """Yields the items of a list that has just started. `ijson.items` needs quadratic memory for deep nesting."""
    builder, depth = ijson.ObjectBuilder(), 0
    for event, value in events:
        depth += _NESTING.get(event, 0)
        if depth < 0:
            return
        builder.event(event, value)
        if not depth:
            yield builder.value
            builder = ijson.ObjectBuilder()


def read_list(path: Path, key: str, writer: str) -> Iterator[Any]:
    """Yields the items of the list under a key of the top object. `writer` names the expected format in errors."""
    depth, has_list = 0, False
    with open_results(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        events = ijson.basic_parse(_ValidUtf8(text), buf_size=_CHUNK)
        try:
            previous = None
            for event in events:
                if depth == 1 and previous == ("map_key", key) and event[0] == "start_array":
                    has_list = True
                    yield from _items(events)
                else:
                    depth += _NESTING.get(event[0], 0)
                previous = event
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"{path} is truncated or is not valid JSON: {cause.rstrip('.')}.") from error
    if not has_list:
        raise UserError(f"{path} is JSON, but not what `{writer}` writes: it has no list of `{key}`.")
