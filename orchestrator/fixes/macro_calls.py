"""Learns from the real preprocessor what becomes of some macro calls, and which language a file is compiled as."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from orchestrator.audits.asserts.behavior import behavior_of, probe
from orchestrator.audits.asserts.expansion import tokens
from orchestrator.fixes.source import Source
from orchestrator.fixes.statements import Statement
from orchestrator.results.base import Record
from orchestrator.results.fixes import Edit
from orchestrator.sources.lexing import without_comments

_VERSIONS = re.compile(r"buildparity_file_(\w+)\s+(\w+)\s+(\w+)")
_CALL = re.compile(r"buildparity_call_(\w+)\b(.*?)buildparity_end_\1\b", re.DOTALL)
_NEW_NAME = re.compile(r"(?:\b|_)(?:ok|result)(?:_\d+)?\b")
_PLAIN_DECLARATION = re.compile(
    r"(?:(?:bool|_Bool|int) \w+)?|\w.*[\w*&)>] \w+ = [( ]*(?:argument|\d\w*|true|false|\" *\")[) ]*"
)
_C89 = 198900
_TESTS_ITS_OPERAND = ("if", "while", "bool", "_Bool")


class Expanded(Record):
    """One file as one compilation has it."""

    is_cxx: bool
    version: int
    """Its `__cplusplus` or `__STDC_VERSION__`."""
    calls: dict[int, str] = {}
    """By the offset of each marked call that the preprocessor keeps, its expansion."""
    names: list[str] = []
    """The words and macros of the whole compilation that look like the variables of a fix."""


def marks(source: Source, statements: Sequence[Statement]) -> list[Edit]:
    """Returns the edits that put words of ours around these calls and their arguments, and at the end of the file."""
    edits = [
        source.insertion(len(source.text), f"\n\nbuildparity_file_{source.content} __cplusplus __STDC_VERSION__\n", 1)
    ]
    for each in statements:
        edits.append(source.insertion(each.start, f"buildparity_call_{source.content}_{each.start} "))
        edits.append(source.insertion(each.call_end, f" buildparity_end_{source.content}_{each.start} "))
        for span in each.arguments:
            if re.search(r"\b[A-Za-z_]", source.code[span]):
                edits.append(source.insertion(span.start, f" buildparity_open_{span.start} "))
                edits.append(source.insertion(span.stop, f" buildparity_close_{span.start} "))
    return edits


def _new_names(text: str) -> Iterator[str]:
    for found in _NEW_NAME.finditer(text):
        yield re.split(r"\W", text[max(0, found.start() - 100) : found.end()])[-1]


def read_marks(source: Source, preprocessed: str) -> Expanded | None:
    """Reads the preprocessor's output. It returns None if that does not have the marked file."""
    code = re.sub(r"(?m)^#.*", "", preprocessed)
    versions = next((found for found in _VERSIONS.finditer(code) if found[1] == source.content), None)
    if not versions:
        return None
    is_cxx = versions[2][0].isdigit()
    number = re.match(r"\d+", versions[2] if is_cxx else versions[3])
    calls = {}
    for found in _CALL.finditer(code):
        content, _, offset = found[1].partition("_")
        if content == source.content:
            calls[int(offset)] = " ".join(without_comments(found[2], strings=False).split())
    names = sorted(set(_new_names(preprocessed)))
    return Expanded(is_cxx=is_cxx, version=int(number[0]) if number else _C89, calls=calls, names=names)


class Argument(NamedTuple):
    """An argument that a macro evaluates whenever it runs."""

    span: slice
    code: str
    """With its own macros expanded."""
    is_only_tested: bool
    """The macro asks only whether it is true."""
    is_enclosed: bool
    """No operator of the macro can take a part of it for an operand."""
    is_repeated: bool
    """The check itself evaluates it again."""
    sequence: int
    """It is evaluated after the arguments that have a lower number."""


def _is_only_tested(words: Sequence[str], index: int) -> bool:
    before, after = ["", "", *words[:index]], [*words[index + 1 :], ""]
    while before[-1] == "(" and after[0] == ")":
        if before[-2] in _TESTS_ITS_OPERAND or before[-4:-1] == ["<", "bool", ">"]:
            return True
        if before[-2].isidentifier() and before[-2] not in ("else", "do"):
            return False
        before, after = before[:-1], after[1:]
    if before[-1] == "!" or before[-3:] in (["(", "bool", ")"], ["(", "_Bool", ")"]):
        return after[0] not in (".", "->", "[", "(")
    if before[-1] in ("||", "&&"):
        return after[0] in (")", ",", "?", "||", "&&", "")
    return after[0] in ("?", "||", "&&") and before[-1] in ("(", ",", ";", "{", "=", "")


def _with_probes(statement: Statement, expansion: str, span: slice) -> list[str]:
    """Returns an expansion's words, with one probe for each place of an argument and plain words for the others."""
    numbers = count()
    expansion = _argument_pattern(span).sub(lambda _: probe(next(numbers)), expansion)
    for other in statement.arguments:
        expansion = _argument_pattern(other).sub("argument", expansion)
    return [token.text for token in tokens(expansion)]


def _argument_pattern(span: slice) -> re.Pattern[str]:
    return re.compile(rf"\bbuildparity_open_{span.start}\b(.*?)\bbuildparity_close_{span.start}\b")


def _prepares(before: Sequence[str]) -> bool:
    """Tells whether a macro does something before an argument, such as take a lock, reset `errno` or open a `try`."""
    statements = (each.rpartition("{")[2].strip() for each in " ".join(before).split(";")[:-1])
    return "try" in before or not all(map(_PLAIN_DECLARATION.fullmatch, statements))


def _argument(statement: Statement, expansion: str, span: slice) -> Argument | None:
    places = _argument_pattern(span).findall(expansion)
    words = _with_probes(statement, expansion, span)
    behavior = behavior_of(words)
    first = min(behavior.evaluated, default=None)
    if first is None or first in behavior.gated:
        return None
    index = words.index(probe(first))
    if _prepares(words[:index]):
        return None
    return Argument(
        span=span,
        code=places[first].strip(),
        is_only_tested=_is_only_tested(words, index),
        is_enclosed=index > 0 and words[index - 1] in "(," and words[index + 1 : index + 2] in ([")"], [","]),
        is_repeated=len(behavior.tested) > 1,
        sequence=sum(word in (";", "=") for word in words[:index]),
    )


def evaluated_arguments(statement: Statement, expansion: str) -> list[Argument]:
    """Lists the arguments that an expansion always evaluates, in its order."""
    found = filter(None, (_argument(statement, expansion, span) for span in statement.arguments))
    return sorted(found, key=lambda argument: argument.sequence)


def is_macro(statement: Statement, expansion: str) -> bool:
    return not re.match(rf"{statement.name} ?\(", expansion)


class Language(NamedTuple):
    """What all compilations of a file accept."""

    is_cxx: bool
    has_auto: bool
    has_maybe_unused: bool
    declares_anywhere: bool
    """A declaration may follow a statement."""

    @classmethod
    def of(cls, seen: Sequence[Expanded], flags: Sequence[str]) -> Language:
        wants_c89 = any(
            re.fullmatch(r"-W(error=)?(declaration-after-statement|c90-c99-compat)", each) for each in flags
        )
        return cls(
            is_cxx=all(each.is_cxx for each in seen),
            has_auto=all(each.is_cxx and each.version >= 201103 for each in seen),
            has_maybe_unused=all(each.version >= 201703 if each.is_cxx else each.version > 201710 for each in seen),
            declares_anywhere=all(each.is_cxx or (each.version >= 199901 and not wants_c89) for each in seen),
        )
