"""One C or C++ file, as far as its text tells without a compiler. That gives hints, and chooses what to compile."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.sources.files import read_text
from orchestrator.sources.functions import FunctionText, find_functions
from orchestrator.sources.lexing import line_at, logical_lines, spliced, without_comments, without_tables
from orchestrator.store.stamps import stamp

WORD = re.compile(r"[^\W\d]\w*")
DEFINITION = re.compile(
    r"^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)(?:\((?P<parameters>[^)]*)\))?(?P<body>(?:\\\r?\n|[^\n])*)", re.MULTILINE
)
"""A `#define` in place, for code that rewrites one or reads it from a compiler's output."""
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(.*)", re.MULTILINE)
_MACRO = re.compile(r"[ \t]+(?P<name>\w+)(?:\((?P<parameters>[^)]*)\))?(?P<body>.*)")
_SETS_MACRO = re.compile(r"^[ \t]*#[ \t]*(define|undef|pragma[ \t]+pop_macro)\W+(\w+).*", re.MULTILINE)
_HAS_INCLUDE = re.compile(r'__has_include\w*\s*\(\s*["<]([^">\n]+)[">]')
_HEADER_NAME = re.compile(r'[ \t]*["<]([^">]+)[">]')


class Directive(NamedTuple):
    """One line for the preprocessor, and the code that follows it. Neither has comments."""

    keyword: str
    """Empty for the start of the file."""
    argument: str
    code: str
    """Up to the next directive."""

    @property
    def header(self) -> str | None:
        """The name in an `#include`, unless a macro gives it."""
        found = _HEADER_NAME.match(self.argument) if self.keyword.startswith("include") else None
        return found[1] if found else None

    def __str__(self) -> str:
        return f"#{self.keyword}{self.argument}"


class Definition(NamedTuple):
    """One `#define`."""

    name: str
    parameters: list[str] | None
    """None for a macro without parentheses. `...` is given as `__VA_ARGS__`, and `rest...` as `rest`."""
    body: str
    is_variadic: bool = False

    @classmethod
    def of(cls, found: re.Match[str]) -> Definition:
        """Reads a match of `DEFINITION`."""
        body = " ".join(spliced(found["body"]).split())
        if found["parameters"] is None:
            return cls(found["name"], None, body)
        names = [name.strip(" \t\\\n") for name in found["parameters"].split(",")]
        parameters = [name.rstrip(". ") or "__VA_ARGS__" for name in names if name]
        return cls(found["name"], parameters, body, "..." in found["parameters"])


class MacroLine(NamedTuple):
    """A line that defines a macro, undefines it or restores it."""

    keyword: str
    name: str
    line: int
    text: str


class SourceFile:
    """The text of one file, with each view of it made once. Get that of a file on disk from `source_file`."""

    def __init__(self, text: str, path: str = "") -> None:
        self.path = path
        self.text = without_tables(text)
        """Without long tables of literals, as test data can run to megabytes. Every line keeps its number."""

    @cached_property
    def code(self) -> str:
        """The text with its comments and the insides of its literals blanked. Every offset stays the same."""
        return without_comments(self.text, strings=False)

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """The words of the text, also those in comments. It is a quick test of whether to look closer."""
        return frozenset(map(sys.intern, set(WORD.findall(spliced(self.text)))))

    @cached_property
    def directives(self) -> list[Directive]:
        """All of them, in whichever branch of an `#if` they stand."""
        start, *parts = _DIRECTIVE.split(logical_lines(self.text))
        return [Directive("", "", start), *map(Directive, parts[::3], parts[1::3], parts[2::3])]

    @property
    def code_outside_directives(self) -> str:
        return "".join(directive.code for directive in self.directives)

    @cached_property
    def included_names(self) -> list[str]:
        return [name for directive in self.directives if (name := directive.header)]

    @cached_property
    def optional_names(self) -> list[str]:
        """The headers that it asks about with `__has_include`."""
        return _HAS_INCLUDE.findall(self.text) if "__has_include" in self.text else []

    @cached_property
    def macros(self) -> list[Definition]:
        """The definitions, with the insides of their literals blanked."""
        arguments = (directive.argument for directive in self.directives if directive.keyword == "define")
        blanked = (without_comments(text, strings=False) if '"' in text or "'" in text else text for text in arguments)
        return [Definition.of(found) for found in map(_MACRO.match, blanked) if found]

    @cached_property
    def functions(self) -> list[FunctionText]:
        return list(find_functions(self.path, self.code))

    def sets_macro(self, names: Collection[str]) -> bool:
        """Tells whether a directive defines, undefines or restores one of these macros."""
        if self.identifiers.isdisjoint(names):
            return False
        return any(found[2] in names for each in self.directives if (found := _SETS_MACRO.match(str(each))))

    def macro_lines(self, names: Collection[str]) -> Iterator[MacroLine]:
        """Yields the lines that do so, to show them. It misses one that a comment or a backslash splits."""
        text = without_comments(self.text)
        for found in _SETS_MACRO.finditer(text):
            if found[2] in names:
                yield MacroLine(found[1], found[2], line_at(text, found.start()), found[0].strip())


def source_file(path: Path | str) -> SourceFile:
    """Returns a file as it is now, shared with all other callers. Its text is empty if it cannot be read."""
    return _source_file(str(path), stamp(path))


@lru_cache(maxsize=512)
def _source_file(path: str, _stamp: str | None) -> SourceFile:
    return SourceFile(read_text(path), path)
