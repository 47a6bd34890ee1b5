"""The form into which both compilers' intermediate code is read: functions of blocks, with few kinds of statement."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from orchestrator.graphs import reachable

SLOT = -1
"""The number of the hidden parameter that points to where a returned object goes."""
ANY_FIELD = "?"
"""The name of a field that the code does not name."""

_MARKED = re.compile(r"buildparity-(assert|condition)-(\d+)-(.*)", re.DOTALL)


class Site(NamedTuple):
    """Where a statement stands in the source."""

    file: str = ""
    line: int = 0
    mark: int | None = None
    """The number of the assert that it belongs to."""
    in_condition: bool = False
    """It is part of what that assert checks, and not of the macro around it."""


def marked_file(file: str, mark: int, in_condition: bool) -> str:
    """Returns the name under which the compiler is shown an assert's code."""
    return f"buildparity-{'condition' if in_condition else 'assert'}-{mark}-{file}"


@lru_cache(maxsize=4096)
def site_of(file: str, line: int) -> Site:
    if found := _MARKED.search(file):
        return Site(unquote(found[3]), line, int(found[2]), found[1] == "condition")
    return Site(unquote(file), line)


class Variable(NamedTuple):
    """As an operand, the address of a variable or a function."""

    key: str
    """Unique in the function. For all but a local it is the symbol."""
    name: str
    """As the source has it. Empty for a temporary."""
    scope: Literal["local", "static", "global"]
    """`static` is a function's own static variable."""


class Text(NamedTuple):
    """A string literal."""

    value: str


Operand = str | int | Variable | Text | None
"""A register by its name, a constant, or None for a value that points to nothing."""


@dataclass(slots=True)
class Compute:
    """Sets a register from other values."""

    site: Site
    result: str
    operation: str
    """`copy`, `either`, `add`, `sub`, `and`, `or`, `xor`, `not`, a comparison such as `lt`, or `other`.

    `pointer` makes one from a number. `varargs` points to the arguments from the given number on. `unknown` stands for
    an operand that the reader does not understand.
    """
    operands: tuple[Operand, ...]


@dataclass(slots=True)
class Member:
    """Sets a register to the address of a field."""

    site: Site
    result: str
    base: Operand
    name: str


@dataclass(slots=True)
class Load:
    """Reads memory into a register."""

    site: Site
    result: str
    address: Operand
    whole: bool = False
    """It reads a whole structure."""


@dataclass(slots=True)
class Store:
    """Writes memory."""

    site: Site
    address: Operand
    value: Operand
    whole: bool = False


@dataclass(slots=True)
class Call:
    """A call, direct if the callee is a `Variable`. With none, it is code that the reader does not understand."""

    site: Site
    result: str
    callee: Operand
    arguments: tuple[Operand, ...]
    slot: Operand = None
    is_virtual: bool = False


Statement = Compute | Member | Load | Store | Call


def operands_of(statement: Statement) -> tuple[Operand, ...]:
    if isinstance(statement, Compute):
        return statement.operands
    if isinstance(statement, Member):
        return (statement.base,)
    if isinstance(statement, Load):
        return (statement.address,)
    if isinstance(statement, Store):
        return (statement.address, statement.value)
    return (*statement.arguments, statement.slot, statement.callee)


def atomic_update(site: Site, result: str, operation: str, address: Operand, value: Operand) -> list[Statement]:
    """Returns an atomic read, change and write, as plain statements. `result` gets the old value."""
    if operation in ("xchg", "exchange"):
        return [Load(site, result, address), Store(site, address, value)]
    changed = f"{result}.new"
    known = operation if operation in ("add", "sub", "and", "or", "xor") else "other"
    return [Load(site, result, address), Compute(site, changed, known, (result, value)), Store(site, address, changed)]


def start_of_varargs(site: Site, result: str, cursor: Operand, parameters: Mapping[str, int]) -> list[Statement]:
    """Returns `va_start` as plain statements."""
    first = max(parameters.values(), default=-1) + 1
    return [Compute(site, result, "varargs", (first,)), Store(site, cursor, result, whole=True)]


@dataclass(slots=True)
class Block:
    """Statements that run in a row. One that has no successor and does not return ends the program or throws."""

    statements: list[Statement] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)
    """Without the paths of exceptions. With a condition, the first is taken where no case fits."""
    condition: Operand = None
    cases: dict[int, str] = field(default_factory=dict)
    returns: bool = False
    value: Operand = None
    """What it returns."""
    site: Site = field(default_factory=Site)
    """Of its last jump."""


class Position(NamedTuple):
    """A statement's place in its function."""

    block: str
    offset: int


@dataclass
class Function:
    """One function's code."""

    name: str
    """Its symbol."""
    parameters: dict[str, int]
    """The number of the parameter that each of these registers holds."""
    blocks: dict[str, Block]
    """By label. The first is the entry."""
    references: set[str] = field(default_factory=set)
    """The names of the parameters that are C++ references."""

    @property
    def entry(self) -> Position:
        return Position(next(iter(self.blocks)), 0)

    def statements(self) -> Iterator[tuple[Position, Statement]]:
        for label, block in self.blocks.items():
            for offset, statement in enumerate(block.statements):
                yield Position(label, offset), statement

    @cached_property
    def definitions(self) -> dict[str, list[Statement]]:
        """The statements that set each register."""
        found: dict[str, list[Statement]] = {}
        for block in self.blocks.values():
            for statement in block.statements:
                if not isinstance(statement, Store):
                    found.setdefault(statement.result, []).append(statement)
        return found

    @cached_property
    def address_taken(self) -> set[Variable]:
        """The variables that are used in any other way than by a plain read or write."""
        found: set[Operand] = set()
        for block in self.blocks.values():
            for statement in block.statements:
                if isinstance(statement, Store):
                    found.add(statement.value)
                elif not isinstance(statement, Load):
                    found.update(operands_of(statement))
        return {operand for operand in found if isinstance(operand, Variable)}

    @cached_property
    def returning(self) -> set[str]:
        """The blocks from which it can return."""
        before: dict[str, list[str]] = {}
        for label, block in self.blocks.items():
            for successor in block.successors:
                before.setdefault(successor, []).append(label)
        ends = [label for label, block in self.blocks.items() if block.returns]
        return reachable(ends, lambda label: before.get(label, []))

    @cached_property
    def marks(self) -> set[int | None]:
        """The asserts that it has code of, and None if it has other code."""
        sites = [statement.site for _, statement in self.statements()] + [each.site for each in self.blocks.values()]
        return {site.mark for site in sites if site.line}
