"""Which headers a macro can reach, judged by their text. It errs towards too many: the compiler has the last word."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from orchestrator.sources.lexing import included_names, logical_lines, spliced

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(.*)", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w*")
_FEW_NAMES = 24


def without_directives(text: str) -> str:
    return _DIRECTIVE.sub("", logical_lines(text))


def mentions(text: str, names: Collection[str]) -> bool:
    """Whether one of the names is a word of the text."""
    if len(names) > _FEW_NAMES:
        return not set(_WORD.findall(text)).isdisjoint(names)
    return any(name in text and re.search(rf"\b{re.escape(name)}\b", text) for name in names)


def macros_that_differ(one: str, other: str) -> set[str]:
    """The macros that two versions of a header define in different ways."""

    def definitions(text: str) -> set[str]:
        directives = _DIRECTIVE.findall(logical_lines(text))
        return {f"{word} {rest}" for word, rest in directives if word in ("define", "undef")}

    return {name for line in definitions(one) ^ definitions(other) for name in _WORD.findall(line)[1:2]}


@dataclass
class _Reach:
    """What depends on some macros in one file: its code, other macros, and what it includes."""

    code: bool = False
    macros: set[str] = field(default_factory=set)
    includes: list[str] = field(default_factory=list)

    def add_directive(self, keyword: str, rest: str) -> None:
        words = _WORD.findall(rest)
        if keyword in ("define", "undef"):
            self.macros.update(words[:1])
        elif keyword.startswith("include"):
            named = included_names(f"#include {rest}")
            self.includes += named
            self.code |= not named
        elif keyword == "pragma":
            self.code |= "pack" in words


def _reach(text: str, names: set[str], whole: bool) -> _Reach:
    """What depends on `names` in one file. With `whole`, so does the fact that it is read at all."""
    reach, branches = _Reach(), [whole]
    first, *parts = _DIRECTIVE.split(logical_lines(text))
    for word, rest, code in [("", "", first), *zip(parts[::3], parts[1::3], parts[2::3], strict=True)]:
        depends = branches[-1] or not names.isdisjoint(_WORD.findall(rest))
        if word.startswith("if"):
            branches.append(depends)
        elif word.startswith("elif"):
            branches[-1] = depends
        elif word == "endif" and len(branches) > 1:
            branches.pop()
        elif depends:
            reach.add_directive(word, rest)
        if not reach.code and code.strip():
            reach.code = branches[-1] or not names.isdisjoint(_WORD.findall(code))
    return reach


def dependents(texts: Mapping[str, str], seeds: Iterable[str], resolve: Callable[[str], Iterable[str]]) -> set[str]:
    """The files whose code can change with the seeds, or with a macro derived from them. `assert` is not one.

    `resolve` gives the files that an #include may name, as far as they are worth following.
    """
    names, fresh = set(seeds), set(seeds)
    found: set[str] = set()
    optional: set[str] = set()
    newly_optional: set[str] = set()
    while fresh or newly_optional:
        due = newly_optional | {path for path in texts if fresh and mentions(spliced(texts[path]), fresh)}
        fresh, newly_optional = set(), set()
        for path in due:
            reach = _reach(texts.get(path, ""), names, path in optional)
            included = {file for name in reach.includes for file in resolve(name)}
            if reach.code or included:
                found.add(path)
            fresh |= reach.macros - names - {"assert"}
            newly_optional |= included - optional
        names |= fresh
        optional |= newly_optional
    return found
