"""The functions that the text of some files seems to define. It tells which files are worth compiling."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from orchestrator.audits.code_text import identifiers, read_code
from orchestrator.sources.lexing import without_comments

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


class Written(NamedTuple):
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
    """For each opening bracket, the offset after the one that closes it."""
    ends: dict[int, int] = {}
    for pair in ("()", "{}"):
        opened: list[int] = []
        for bracket in re.finditer(f"[{pair}]", code):
            if bracket[0] == pair[0]:
                opened.append(bracket.start())
            elif opened:
                ends[opened.pop()] = bracket.end()
    return ends


def definitions_in(path: str, text: str) -> Iterator[Written]:
    """It may take other code for a definition, which only costs time. A named lambda counts, without its body."""
    code = without_comments(text, strings=False)
    ends = _closings(code)
    line, counted = 1, 0
    for found in _NAMED.finditer(code):
        start = found.start()
        head = None if found[2] in _KEYWORDS else _HEAD.match(code, ends.get(found.end() - 1, len(code)))
        if head and not _NO_DEFINITION.search(code, max(0, start - 80), start):
            end = ends.get(head.end() - 1, len(code)) if head[0].endswith("{") else head.end()
            line, counted = line + code.count("\n", counted, start), start
            lines = range(line, line + code.count("\n", start, end) + 1)
            yield Written(
                path, found[1] or "", re.sub(r"\s+(?!bool)", "", found[2]), lines, head[0], code[head.end() : end - 1]
            )
    yield from (Written(path, "", name, range(0), "", "") for name in _LAMBDA.findall(code))


class SourceFunctions:
    """Finds definitions by name. A file is taken apart only if it has that name."""

    def __init__(self, paths: Callable[[], Iterable[str]]) -> None:
        """`paths` is called at the first question, which most projects never ask."""
        self._paths = paths
        self.in_file = cache(lambda path: list(definitions_in(path, read_code(path))))

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path in sorted(self._paths()):
            for word in identifiers(path):
                files.setdefault(word, []).append(path)
        return files

    def files_with(self, word: str) -> list[str]:
        return self._files.get(word, [])

    def named(self, name: str) -> Iterator[Written]:
        for path in self.files_with(re.sub(r"^~|(?<=^operator)\W.*", "", name)):
            yield from (each for each in self.in_file(path) if each.name == name)

    def around(self, path: str, line: int) -> set[str]:
        """The names of the functions that hold a line."""
        return {each.name for each in self.in_file(path) if line in each.lines}

    def callers(self, names: set[str], paths: Iterable[str]) -> set[str]:
        """The names of the functions in these files that call one of those."""
        having = {path for name in names for path in self.files_with(name)}.intersection(paths)
        written = (each for path in having for each in self.in_file(path))
        return {each.name for each in written if not names.isdisjoint(CALLED.findall(each.head + each.body))}
