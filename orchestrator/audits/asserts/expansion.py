"""Expands macros in a piece of text, with whichever definitions the caller chooses."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from orchestrator.sources.file import Definition
from orchestrator.sources.lexing import without_comments

Lookup = Callable[[str], Definition | None]
"""Gives the definition that a macro has at the place of the call."""

_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|##|::|->|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^!=<>]=|\S"""
)
_MOST_TOKENS = 20_000


class TooLongError(Exception):
    """An expansion is past its limit, as those of a preprocessor library are."""


class Token(NamedTuple):
    """One token, with the macros that made it and so cannot expand it again."""

    text: str
    hidden: frozenset[str] = frozenset()
    is_spaced: bool = True


Arguments = list[list[Token]]
Replace = Callable[[str, Arguments], str]
"""Gives the final text for a call of a macro that is not to be expanded."""


@lru_cache(maxsize=4096)
def tokens(text: str) -> Sequence[Token]:
    code = without_comments(text).replace("\\\n", " ")
    found = _TOKEN.finditer(code)
    return [Token(each[0], is_spaced=code[each.start() - 1 : each.start()].isspace()) for each in found]


def spelled(found: Iterable[Token]) -> str:
    """Returns the tokens with a space where their source had one."""
    return "".join(f" {each.text}" if each.is_spaced else each.text for each in found).strip()


def _take_arguments(rest: list[Token]) -> Arguments:
    """Takes the arguments of a call from the end of a reversed text."""
    arguments: Arguments = [[]]
    depth = 0
    rest.pop()
    while rest and (rest[-1].text != ")" or depth):
        token = rest.pop()
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if token.text == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    del rest[-1:]
    return arguments


def _by_parameter(definition: Definition, arguments: Arguments) -> dict[str, list[Token]]:
    names = definition.parameters or []
    values = {name: arguments[number] if number < len(arguments) else [] for number, name in enumerate(names)}
    for further in arguments[len(names) :] if names else []:
        values[names[-1]] = [*values[names[-1]], Token(",", is_spaced=False), *further]
    return values


def _pasted(left: list[Token], right: list[Token]) -> list[Token]:
    if left and left[-1].text == ",":  # GNU's `, ## __VA_ARGS__`
        return [*left, *right] if right else left[:-1]
    if not (left and right):
        return [*left, *right]
    return [*left[:-1], Token(left[-1].text + right[0].text, is_spaced=left[-1].is_spaced), *right[1:]]


class Expander:
    """A preprocessor without directives. It leaves the calls of the macros in `kept` to `replace`."""

    def __init__(self, lookup: Lookup, kept: Collection[str] = (), replace: Replace = lambda name, _: name) -> None:
        self._lookup, self._kept, self._replace = lookup, kept, replace
        self._budget = _MOST_TOKENS

    def expand(self, text: Sequence[Token]) -> list[Token]:
        """Returns the whole expansion, or raises `TooLongError`."""
        done: list[Token] = []
        rest = list(reversed(text))
        while rest:
            token = rest.pop()
            name, is_called = token.text, bool(rest) and rest[-1].text == "("
            if name in token.hidden or not name.isidentifier():
                done.append(token)
            elif name in self._kept and is_called:
                done += [each._replace(hidden=frozenset([each.text])) for each in self._replaced(name, rest)]
            elif (definition := self._lookup(name)) and (is_called or definition.parameters is None):
                arguments = [] if definition.parameters is None else _take_arguments(rest)
                body = self._substituted(tokens(definition.body), _by_parameter(definition, arguments))
                rest += reversed(self._hiding(body, token))
            else:
                done.append(token)
        return done

    def _replaced(self, name: str, rest: list[Token]) -> Sequence[Token]:
        return tokens(self._replace(name, _take_arguments(rest)))

    def _hiding(self, body: list[Token], macro: Token) -> list[Token]:
        self._budget -= len(body) + 1
        if self._budget < 0:
            raise TooLongError
        hidden = macro.hidden | {macro.text}
        return [Token(each.text, each.hidden | hidden if each.hidden else hidden, each.is_spaced) for each in body]

    def _substituted(self, body: Sequence[Token], values: dict[str, list[Token]]) -> list[Token]:
        done: list[Token] = []
        piece: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        texts = ["", *(each.text for each in body), ""]
        for before, token, after in zip(texts, body, texts[2:], strict=False):
            if token.text in ("#", "##"):
                continue
            if token.text not in values:
                value = [token]
            elif before == "#":
                value = [Token('"' + re.sub(r'["\\]', "", spelled(values[token.text])) + '"')]
            elif "##" in (before, after):
                value = values[token.text]
            else:
                if token.text not in expanded:
                    expanded[token.text] = self.expand(values[token.text])
                value = expanded[token.text]
            if value and value[0].is_spaced != token.is_spaced:
                value = [value[0]._replace(is_spaced=token.is_spaced), *value[1:]]
            if before == "##":
                piece = _pasted(piece, value)
            else:
                done += piece
                piece = value
        return done + piece
