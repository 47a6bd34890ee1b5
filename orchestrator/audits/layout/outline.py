"""What the text of a header seems to declare, and what builds on what. It only chooses what to compile or look up."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from orchestrator.audits.layout.declarations import Statement, statements
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.results.model import MutableRecord
from orchestrator.sources.file import WORD, SourceFile
from orchestrator.sources.files import read_text
from orchestrator.sources.functions import CALLED
from orchestrator.sources.lexing import closing, without_comments

_STEPS_FROM_A_NAME = 4
_BY_VALUE = re.compile(r"\b([^\W\d]\w*)\b(?!\s*(?:const\s*)?[*&]|\s*::)")
_ALIAS = re.compile(r"\busing (\w+) ?=|\btypedef\b.*?(\w+) ?(?:@|\[.*)?$")
_FUNCTION_POINTER = re.compile(r"\(\s*\*\s*(\w+)\s*\)")
_VARIABLE = re.compile(r"\b(?:extern|static)\b[^@=]*?(\w+) ?(?:\[[^=]*)?$")
_RUNS_UNNAMED = re.compile(r"\b(?:virtual|override|final|operator|friend)\b")
_HOLDS_NOTHING = re.compile(r"\b(?:friend|using|typedef|static|static_assert|operator)\b|\b(?:class|struct) \w+$")
_MACRO_NAME = re.compile(r"[A-Z\d_]+")

Signature = tuple[str, int]
"""A function's name, and the number of its parameters."""


class Entity(NamedTuple):
    """A function, or a variable that is defined elsewhere."""

    name: str
    statement: Statement

    @property
    def result(self) -> str:
        """The text that has its type, or that of its result."""
        text = self.statement.text
        return text.partition(self.name)[0] + text.rpartition(")")[2].partition("->")[2]


def entity(statement: Statement) -> Entity | None:
    """Returns the function or the outside variable that a statement declares. Operators have no name."""
    plain = statement.plain
    if statement.end in ("{", "}") or re.search(r"\b(?:typedef|using|static_assert|operator)\b", plain):
        return None
    if _FUNCTION_POINTER.match(statement.text, max(statement.text.find("("), 0)):
        return None
    names = re.findall(r"(\w+) ?@", plain.partition("=")[0]) or _VARIABLE.findall(plain)
    name = next((name for name in names if not _MACRO_NAME.fullmatch(name)), names[-1] if names else "")
    return Entity(name, statement) if name else None


class Body(NamedTuple):
    """A function that a header defines."""

    name: str
    code: str
    """With its head, which has the initializers and the default arguments."""
    is_private: bool
    """Only code that names it can run it, and no client may."""


def bodies(found: Iterable[Statement]) -> Iterator[Body]:
    scopes: list[tuple[Statement, bool]] = []
    for statement in found:
        if statement.end == "{":
            scopes.append((statement, bool(statement.record and re.search(r"\bclass\b", statement.plain))))
        elif statement.end == "}":
            del scopes[-1:]
        elif statement.end.endswith(":") and scopes:
            scopes[-1] = scopes[-1][0], statement.end.startswith("private")
        elif statement.has_body:
            name = declared.name if (declared := entity(statement)) else ""
            runs_unnamed = not name or _RUNS_UNNAMED.search(statement.plain) or any(name == s.record for s, _ in scopes)
            yield Body(
                name=name,
                code=statement.text.replace(name, "", 1) + statement.end,
                is_private=bool(scopes and scopes[-1][1] and not runs_unnamed),
            )


class _Holding(NamedTuple):
    """A class, an alias or a macro, with the words of one part of it."""

    name: str
    by_value: set[str]
    words: set[str]


class Outline(NamedTuple):
    """The declarations of one header, in all branches of its conditions."""

    statements: list[Statement]
    entities: list[Entity]
    holdings: list[_Holding]


def _holdings(found: Iterable[Statement]) -> Iterator[_Holding]:
    scopes: list[tuple[Statement, list[str]]] = []
    unnamed: list[str] = []

    def holding(name: str, texts: Iterable[str]) -> _Holding:
        text = " ".join(texts)
        return _Holding(name, set(_BY_VALUE.findall(text)), set(WORD.findall(text)))

    for statement in found:
        if statement.end == "{":
            scopes.append((statement, [statement.text]))
        elif statement.end == "}" and scopes:
            head, texts = scopes.pop()
            if head.record:
                yield holding(head.record, texts)
            unnamed = texts if "typedef" in head.plain else []
        elif unnamed:
            yield from (holding(name, unnamed) for name in WORD.findall(statement.plain))
            unnamed = []
        elif (alias := _ALIAS.search(statement.plain)) and not (scopes and scopes[-1][0].record):
            words = set(WORD.findall(statement.text))
            yield _Holding(next(iter(_FUNCTION_POINTER.findall(statement.text)), alias[1] or alias[2]), words, words)
        elif scopes and not (statement.has_body or _HOLDS_NOTHING.search(statement.plain) or entity(statement)):
            scopes[-1][1].append(statement.text)


@lru_cache(maxsize=256)
def outline(text: str) -> Outline:
    file = SourceFile(text)
    found = list(statements(without_comments(file.code_outside_directives, strings=False)))
    macros = (_Holding(each.name, words := set(WORD.findall(each.body)), words) for each in file.macros)
    return Outline(found, list(filter(None, map(entity, found))), [*_holdings(found), *macros])


class Relatives(MutableRecord):
    """What builds on some types."""

    types: set[str] = set()
    """The types themselves, the classes that hold one, and the aliases and macros that name one."""
    pointing: set[str] = set()
    """The classes with a pointer or a reference to one of those."""
    givers: set[str] = set()
    """The functions that return one of the `types`, and the variables that are one."""
    takers: set[str] = set()
    """The functions whose declarations name one of the `types`."""
    indirect_takers: set[str] = set()
    """Those whose declarations name one of the `pointing` classes."""


def relatives(paths: Iterable[str], names: Collection[str]) -> Relatives:
    """Follows the names of types through these headers, for a few steps."""
    texts = [read_text(path) for path in paths]

    def outlines(words: Collection[str]) -> list[Outline]:
        return [outline(text) for text in texts if words and mentions(text, words)]

    found, fresh = Relatives(types=set(names)), set(names)
    for _ in range(_STEPS_FROM_A_NAME):
        holdings = [holding for each in outlines(fresh) for holding in each.holdings if holding.words & fresh]
        found.pointing |= {holding.name for holding in holdings}
        fresh = {holding.name for holding in holdings if holding.by_value & fresh} - found.types
        found.types |= fresh
    found.pointing -= found.types
    for each in (each for header in outlines(found.types | found.pointing) for each in header.entities):
        words = set(WORD.findall(each.statement.text))
        if words & found.pointing:
            found.indirect_takers.add(each.name)
        if words & found.types:
            found.takers.add(each.name)
            if mentions(each.result, found.types):
                found.givers.add(each.name)
    return found


def arity(parameters: str) -> int:
    """Counts the entries of a list that is given without its parentheses."""
    count = 1
    while count:
        parameters, count = re.subn(r"\([^()]*\)|<[^<>]*>|\{[^{}]*\}", "", parameters)
    return 0 if parameters.strip() in ("", "void") else parameters.count(",") + 1


def signatures_in(code: str, names: Collection[str] | None = None) -> set[Signature]:
    calls = (call for call in CALLED.finditer(code) if names is None or call[1] in names)
    return {(call[1], arity(code[call.end() : closing(code, call.end() - 1) - 1])) for call in calls}


def only_in(header: str, others: Iterable[str]) -> set[Signature]:
    """Returns the functions that one preprocessed text declares, and that none of the others declares or calls."""
    declared = filter(None, map(entity, statements(without_comments(header, strings=False))))
    found = {signature for each in declared for signature in signatures_in(each.statement.text, [each.name])}
    for text in sorted(others, key=lambda text: abs(len(text) - len(header))):
        if found and mentions(text, names := {name for name, _ in found}):
            found -= signatures_in(without_comments(text, strings=False), names)
    return found
