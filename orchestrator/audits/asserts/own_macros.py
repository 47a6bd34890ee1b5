"""Whether an assert macro that the project defines by itself checks, judged by what a call of it expands to."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from orchestrator.audits.asserts.text import argument_spans, condition
from orchestrator.sources.file import Definition
from orchestrator.sources.lexing import closing, without_comments

Lookup = Callable[[str], Definition | None]
"""Gives the definition that a macro has at the place of the call."""

_CONDITION = "buildparity_condition"
_WORD = re.compile(r"\b[A-Za-z_]\w*")
_OPENING = re.compile(r"\s*\(")
_UNEVALUATED = re.compile(r"\b(?:sizeof|decltype|noexcept|_*typeof_*|_*(?:builtin_)?assume_*)[\s!]*\(")
_SKIPS_THE_REST = re.compile(
    r"(?<![};])(?:while|if)\(+(?:0|false)\)+(?!\{?;?\}?else)|\b(?:1|true)\)*(?:\|\||\?)|\b(?:0|false)\)*&&"
)
_ACTS = re.compile(
    r"\b(?!(?:if|while|for|switch|void|bool|__builtin_expect|__builtin_unreachable|unreachable)\b)"
    rf"(?!{_CONDITION})[A-Za-z_]\w*\s*\(|\b(?:throw|return|goto|asm|__asm__|volatile)\b"
)
_MOST_EXPANSIONS = 2000


class Check(NamedTuple):
    """One assert in the expansion of a call."""

    expression: str
    live: bool


def checks(expansion: str) -> bool:
    """Tells whether code evaluates the condition and can act on it, rather than drop, ignore or assume it."""
    code = without_comments(expansion, strings=False)
    while found := _UNEVALUATED.search(code):
        code = code[: found.start()] + code[closing(code, found.end() - 1) :]
    before, found_condition, _ = code.partition(_CONDITION)
    is_skipped = _SKIPS_THE_REST.search(re.sub(r"(?<=\W)\s+|\s+(?=\W)", "", before).replace("do{", ""))
    return bool(found_condition and not is_skipped and _ACTS.search(code))


def _substituted(definition: Definition, arguments: list[str]) -> str:
    names = definition.parameters or []
    values = dict(zip(names, arguments, strict=False))
    if names:
        values[names[-1]] = ",".join(arguments[len(names) - 1 :])

    def value(found: re.Match[str]) -> str:
        if found["word"] not in names:
            return found[0]
        return '""' if found["hash"] else values.get(found["word"], "").strip()

    body = re.sub(r'"(?:\\.|[^"\\])*"|(?P<hash>(?<!#)#\s*)?(?P<word>\b[A-Za-z_]\w*)', value, definition.body)
    return re.sub(r"\s*##\s*", "", body)


class _Expander:
    """Enough of a preprocessor to follow one call to the assert macros in it."""

    def __init__(self, lookup: Lookup, roots: Collection[str]) -> None:
        self._lookup, self._roots = lookup, roots
        self._budget = _MOST_EXPANSIONS
        self.found: list[Check] = []

    def expand(self, text: str, hidden: frozenset[str] = frozenset()) -> str:
        code = without_comments(text, strings=False)
        pieces, position = [], 0
        for word in _WORD.finditer(code):
            definition = self._resolved(word[0], hidden)
            if word.start() < position or not definition or self._budget <= 0:
                continue
            end, arguments = word.end(), []
            if definition.parameters is not None:
                if not (opening := _OPENING.match(code, end)):
                    continue
                end = closing(code, opening.end() - 1)
                arguments = [text[span] for span in argument_spans(code, opening.end() - 1)]
            pieces += [text[position : word.start()], self._call(word[0], definition, arguments, hidden)]
            position = end
        return "".join([*pieces, text[position:]])

    def _resolved(self, name: str, hidden: frozenset[str]) -> Definition | None:
        """Returns the definition of a name, past any that only give another macro's name."""
        definition = None if name in hidden else self._lookup(name)
        if definition and definition.parameters is None and _WORD.fullmatch(definition.body):
            return self._resolved(definition.body, hidden | {name}) or definition
        return definition

    def _call(self, name: str, definition: Definition, arguments: list[str], hidden: frozenset[str]) -> str:
        self._budget -= 1
        is_root = (name in self._roots or definition.name in self._roots) and hidden.isdisjoint(self._roots)
        hidden |= {name, definition.name}
        if not is_root:
            return self.expand(_substituted(definition, arguments), hidden)
        expansion = self.expand(_substituted(definition, [_CONDITION for _ in arguments]), hidden)
        self.found.append(Check(condition(arguments), checks(expansion)))
        return expansion


def checks_in(call: str, lookup: Lookup, roots: Collection[str]) -> list[Check]:
    """Returns the calls of the `roots` that a macro call leads to."""
    expander = _Expander(lookup, roots)
    expander.expand(call)
    return expander.found
