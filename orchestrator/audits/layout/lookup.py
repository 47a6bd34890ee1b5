"""Which class or namespace has each function of some preprocessed text, and which of them a name in its code means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orchestrator.audits.layout.declarations import Statement, statements
from orchestrator.audits.layout.outline import entity, signatures_in
from orchestrator.sources.file import WORD
from orchestrator.sources.lexing import without_comments

_NAMESPACE = re.compile(r"\bnamespace\b.*?(\w+)$")
_FOR_INSIDE = re.compile(r"(?:^|_)(?:details?|internal|impl|private)(?:_|$)")

Function = tuple[str, str, int]
"""Its owner, which is the innermost class or namespace, its name, and the number of its parameters."""


class Code(NamedTuple):
    """The head and the body of one function."""

    scopes: tuple[str, ...]
    """The classes and namespaces around it, the innermost last."""
    name: str
    text: str
    is_template: bool


def is_for_inside(names: Iterable[str]) -> bool:
    """Tells whether one of these namespaces or folders says that clients are to keep out."""
    return any(map(_FOR_INSIDE.search, names))


def _scope_name(head: Statement) -> str:
    return found[1] if (found := _NAMESPACE.search(head.plain)) else head.record


def _placed(text: str) -> Iterator[tuple[Statement, list[Statement], bool]]:
    """Yields each statement with the heads of its scopes, and with whether it is private."""
    heads: list[Statement] = []
    private: list[bool] = []
    for statement in statements(without_comments(text, strings=False)):
        yield statement, list(heads), any(private)
        if statement.end == "{":
            heads.append(statement)
            private.append(bool(statement.record and re.search(r"\bclass\b", statement.plain)))
        elif statement.end == "}":
            del heads[-1:], private[-1:]
        elif statement.end.endswith(":") and private:
            private[-1] = statement.end.startswith("private")


class Lookup:
    """The functions and outside variables of some texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.code: list[Code] = []
        self.bodies: Counter[Function] = Counter()
        self.callable: set[Function] = set()
        """The functions that are declared without a body, and that a client may call."""
        self._owners: dict[str, set[str]] = {}
        self._bases: dict[str, list[str]] = {}
        for text in texts:
            for statement, heads, is_private in _placed(text):
                self._add(statement, heads, is_private)

    def _add(self, statement: Statement, heads: list[Statement], is_private: bool) -> None:
        if statement.record:
            self._bases[statement.record] = WORD.findall("".join(re.split(r"(?<!:):(?!:)", statement.plain)[1:]))
        name = found.name if (found := entity(statement)) else ""
        if not (name or statement.has_body):
            return
        is_friend = re.search(r"\bfriend\b", statement.plain)
        scopes = tuple(filter(None, (_scope_name(head) for head in heads if not (is_friend and head.record))))
        scopes += tuple(re.findall(rf"(\w+) ?:: ?~?{name} ?@", statement.plain)[:1])
        owner = scopes[-1] if scopes else ""
        self._owners.setdefault(name, set()).add(owner)
        functions = [(owner, *signature) for signature in signatures_in(statement.text, [name])]
        if statement.has_body:
            is_template = any(re.search(r"\btemplate\b", each.plain) for each in [statement, *heads])
            self.code.append(Code(scopes, name, statement.text.replace(name, "", 1) + statement.end, is_template))
            self.bodies.update(functions)
        elif not (is_private or is_for_inside(scopes)):
            self.callable.update(functions)

    def owner_of(self, name: str, scopes: Iterable[str]) -> str | None:
        """Returns the owner of what a name means inside these scopes, or None if that is not known."""
        owners, pending = self._owners.get(name, set()), ["", *scopes]
        seen = set()
        while pending:
            if (scope := pending.pop()) in owners:
                return scope
            if scope not in seen:
                seen.add(scope)
                pending += self._bases.get(scope, [])
        return next(iter(owners)) if len(owners) == 1 else None
