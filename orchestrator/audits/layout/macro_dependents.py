"""Finds the headers whose text a macro can affect. It errs towards too many: the compiler has the last word."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from orchestrator.sources.file import WORD, Directive, SourceFile

_FEW_NAMES = 24


def mentions(text: str, names: Collection[str]) -> bool:
    """Tells whether one of the names is a word of the text."""
    if len(names) > _FEW_NAMES:
        return not set(WORD.findall(text)).isdisjoint(names)
    return any(name in text and re.search(rf"\b{re.escape(name)}\b", text) for name in names)


def macros_that_differ(one: SourceFile, other: SourceFile) -> set[str]:
    """Returns the macros that two versions of a header define in different ways."""

    def definitions(file: SourceFile) -> set[str]:
        return {str(each) for each in file.directives if each.keyword in ("define", "undef")}

    return {name for line in definitions(one) ^ definitions(other) for name in WORD.findall(line)[1:2]}


class _Line(NamedTuple):
    """A directive, with the words of its argument."""

    directive: Directive
    words: list[str]


@dataclass
class _Affected:
    """What depends on some macros in one file: its code, other macros, and what it includes."""

    code: bool = False
    macros: set[str] = field(default_factory=set)
    includes: list[str] = field(default_factory=list)

    def add(self, line: _Line) -> None:
        keyword = line.directive.keyword
        if keyword in ("define", "undef"):
            self.macros.update(line.words[:1])
        elif header := line.directive.header:
            self.includes.append(header)
        else:
            self.code |= keyword.startswith("include") or (keyword == "pragma" and "pack" in line.words)


def _affected(lines: Iterable[_Line], names: set[str], whole: bool, has_code: bool) -> _Affected:
    """Returns what depends on `names` in one file. With `whole`, so does the fact that it is read at all."""
    found, branches = _Affected(has_code), [whole]
    for line in lines:
        keyword, code = line.directive.keyword, line.directive.code
        depends = branches[-1] or not names.isdisjoint(line.words)
        if keyword.startswith("if"):
            branches.append(depends)
        elif keyword.startswith("elif"):
            branches[-1] = depends
        elif keyword == "endif" and len(branches) > 1:
            branches.pop()
        elif depends:
            found.add(line)
        if not found.code and code.strip():
            found.code = branches[-1] or not names.isdisjoint(WORD.findall(code))
    return found


def dependents(
    files: Mapping[str, SourceFile], seeds: Iterable[str], resolve: Callable[[str], Iterable[str]]
) -> set[str]:
    """Returns the files whose code can change with the seeds, or with a macro derived from them, except `assert`.

    `resolve` gives the files that an #include may name, as far as they are worth following.
    """

    @cache
    def lines(path: str) -> list[_Line]:
        return [_Line(each, WORD.findall(each.argument)) for each in files[path].directives] if path in files else []

    names, fresh = set(seeds), set(seeds)
    found: set[str] = set()
    optional: set[str] = set()
    newly_optional: set[str] = set()
    while fresh or newly_optional:
        due = newly_optional | {path for path, file in files.items() if not file.identifiers.isdisjoint(fresh)}
        fresh, newly_optional = set(), set()
        for path in due:
            affected = _affected(lines(path), names, path in optional, path in found)
            included = {file for name in affected.includes for file in resolve(name)}
            if affected.code or included:
                found.add(path)
            fresh |= affected.macros - names - {"assert"}
            names |= fresh
            newly_optional |= included - optional
        optional |= newly_optional
    return found
