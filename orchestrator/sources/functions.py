"""Finds the functions that C or C++ text seems to define. That only tells which files are worth compiling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

CALLED = re.compile(r"\b([A-Za-z_]\w*)\s*(?:<[\w\s:,*&]*>\s*)?\(")
_NAMED = re.compile(
    r"(?<![\w~])(?:(\w+)(?:<[\w\s,]*>)?::)?(operator\b\s*(?:\(\)|bool|[^\w\s(]+)|~?[A-Za-z_]\w*)"
    r"\s*(?:\)\s*|<[\w\s:,*&]*>\s*)?\("
)
_LAMBDA = re.compile(r"\b(\w+)\s*=\s*\[")
# After the parameters: qualifiers, a constructor's initializers or declarations in the old style, and then the body.
_HEAD = re.compile(r"[\w\s&]*(?:\([^;{}]*\)[\w\s&]*)?(?:->[^;{]*|:[^;{]*)?\{|\s*(?:\w[^;{}()]*;\s*)+\{|\s*=\s*default")
_NO_DEFINITION = re.compile(r"(?:[=(,.!|?+]|->|\b(?:return|else))\s*(?:\w+::)*\Z")
_KEYWORDS = {"if", "for", "while", "switch", "catch", "constexpr", "sizeof", "decltype", "noexcept", "defined"}


class FunctionText(NamedTuple):
    """One definition of a function."""

    path: str
    owner: str
    """The class or namespace, where the definition names it."""
    name: str
    lines: range
    head: str
    """What stands between its parameters and its body."""
    body: str
    """Without comments, the insides of strings, and the outer braces."""


def _closings(code: str) -> dict[int, int]:
    """Maps each opening bracket to the offset after the one that closes it."""
    ends: dict[int, int] = {}
    for pair in ("()", "{}"):
        opened: list[int] = []
        for bracket in re.finditer(f"[{pair}]", code):
            if bracket[0] == pair[0]:
                opened.append(bracket.start())
            elif opened:
                ends[opened.pop()] = bracket.end()
    return ends


def find_functions(path: str, code: str) -> Iterator[FunctionText]:
    """Yields the definitions in code without comments and strings. A named lambda counts, without its body.

    It may take other code for a definition, which only costs time.
    """
    ends = _closings(code)
    line, counted = 1, 0
    for found in _NAMED.finditer(code):
        start = found.start()
        head = None if found[2] in _KEYWORDS else _HEAD.match(code, ends.get(found.end() - 1, len(code)))
        if head and not _NO_DEFINITION.search(code, max(0, start - 80), start):
            end = ends.get(head.end() - 1, len(code)) if head[0].endswith("{") else head.end()
            line, counted = line + code.count("\n", counted, start), start
            lines = range(line, line + code.count("\n", start, end) + 1)
            yield FunctionText(
                path, found[1] or "", re.sub(r"\s+(?!bool)", "", found[2]), lines, head[0], code[head.end() : end - 1]
            )
    yield from (FunctionText(path, "", name, range(0), "", "") for name in _LAMBDA.findall(code))
