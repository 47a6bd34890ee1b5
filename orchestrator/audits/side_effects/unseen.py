"""Sums up a function whose code cannot be seen, by what its declaration says and what it is handed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from orchestrator.audits.side_effects.declarations import Declaration, is_one_value, is_writable
from orchestrator.audits.side_effects.effects import UNKNOWN, WORLD, Change, Step, Summary, Write, parameter
from orchestrator.toolchain.ir.code import ANY_FIELD, SLOT, Site

UNSEEN_VERB = "cannot be followed"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUESTION = re.compile(
    r"(?:is|has|get|check|valid|verif|compar|equal|contain|exist|match|assert|sanity|consisten)\w*|\w*(?:cmp|len)"
    r"|are|can|should|size|count|length|empty|ok|eq|less|hash|find|lookup|search|peek|type|typeof|kind|name|status"
    r"|held|locked|owns?|owned|num|same|pred|test|top|front|back|begin|end|at|cast|to|as|in|of|version|error"
)
_ACTION = re.compile(
    r"set|add|insert|remove|erase|push|pop|put|read|write|init|reset|clear|create|free|close|open|next"
)
_OPERATOR_THAT_ASKS = re.compile(r"operator(?:[=!<>]=|<=>|[<>*!+&|/%-]|->|\[\]| .*)")


def only_asks(name: str) -> bool:
    """Tells whether a function is named like a question, such as `is_open` or `lua_gettop`."""
    words = [word.lower() for word in _WORD.findall(name)]
    if any(map(_ACTION.fullmatch, words)) and {"is", "has", "can"}.isdisjoint(words):
        return False
    return any(map(_QUESTION.fullmatch, words)) or bool(_OPERATOR_THAT_ASKS.fullmatch(name))


def _change(name: str) -> Change:
    """Returns the change that a name suggests, so that a pair of calls may undo each other."""
    words = {word.lower() for word in _WORD.findall(name)}
    suggested: dict[Change, set[str]] = {
        "unlock": {"unlock"},
        "lock": {"lock", "trylock"},
        "down": {"unref", "deref", "decref", "release"},
        "up": {"ref", "incref", "retain"},
    }
    return next((change for change, names in suggested.items() if names & words), "other")


def writable_arguments(declaration: Declaration, count: int, has_this: bool) -> Iterator[int]:
    """Yields the numbers of the arguments that a function may write through."""
    if has_this and not declaration.is_const:
        yield 0
    kinds = [each for each in declaration.parameters if each != "..."]
    extra = 0 if "..." in declaration.parameters else count - has_this - len(kinds)
    leading, trailing = (len(list(takewhile(is_one_value, each))) for each in (kinds, kinds[::-1]))
    for number, kind in enumerate(kinds):
        if is_writable(kind) and (number < leading or not extra):
            yield has_this + number
        elif is_writable(kind) and number >= len(kinds) - trailing:
            yield has_this + number + extra


def from_declaration(declaration: Declaration, count: int, has_this: bool = False) -> Summary:
    """Sums up a call with so many arguments. Only a `pure` or `const` attribute proves that it changes nothing."""
    numbers = [] if declaration.is_pure else list(writable_arguments(declaration, count, has_this))
    flows = tuple((parameter(number, ANY_FIELD), frozenset({UNKNOWN})) for number in (SLOT, *numbers))
    changes = {parameter(number): _change(declaration.name) for number in numbers}
    if only_asks(declaration.name) and not (declaration.returns_nothing and not declaration.is_const):
        changes = {parameter(number): "result" for number in numbers if number}
    elif declaration.returns_nothing and not (changes or declaration.is_pure):
        changes = {WORLD: _change(declaration.name)}  # it can only be called for what it does
    chain = (Step(Site(), text=UNSEEN_VERB),)
    writes = tuple(
        Write(frozenset({place}), change, chain=chain, is_possible=True) for place, change in changes.items()
    )
    return Summary(writes, flows, frozenset({UNKNOWN}), is_partial=not declaration.is_pure)
