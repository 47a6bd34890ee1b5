"""Reads the tables of library functions. tables/README.md describes their format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.audits.side_effects.constants import Constant
from orchestrator.toolchain.demangling import demangle, demangled
from orchestrator.toolchain.ir.code import Text

FOLDER = Path(__file__).parent / "tables"

_COMMENT = re.compile(r"^ *#.*\n", re.MULTILINE)
_ROW = re.compile(r"(\S.*?):(\s.*)", re.DOTALL)
_CHOICE = re.compile(r"\{([^{}]*)\}")
_PLACE = r"(?:\d+\+?|last|result)(?:\.[a-z]+(?:\[\]|\*)?)?"
_EFFECT = re.compile(
    rf"nothing|acts|unknown|returns (?:new|unknown|{_PLACE})|copies {_PLACE} to {_PLACE}|stores {_PLACE} in {_PLACE}"
    rf"|(?:fills|writes|creates|changes|uses|prints|frees|locks|unlocks|tries|attempts) {_PLACE}"
)
_ON_ARGUMENT = re.compile(r"(\d+) (is|has|lacks) (\S+)")

Arguments = Sequence[Constant | None]


class Condition(NamedTuple):
    """What a call must be like for a row to hold."""

    test: str
    """`is`, `has`, `lacks`, `given`, `const` or `takes`."""
    argument: int = 0
    numbers: tuple[int, ...] = ()
    texts: tuple[str, ...] = ()

    def holds(self, symbol: str, arguments: Arguments) -> bool:
        if self.test == "const":
            return demangled(symbol).is_const
        if self.test == "takes":
            return self.texts[0] in demangle(symbol).partition("(")[2]
        if self.argument >= len(arguments):
            return False
        return self.test == "given" or self._fits(arguments[self.argument])

    def _fits(self, value: Constant | None) -> bool:
        if isinstance(value, Text):
            return any(fnmatchcase(value.value, shape) for shape in self.texts)
        if not isinstance(value, int):
            return False
        if self.test == "is":
            # An unsigned number with its top bit set may have been read as a negative one.
            return value in self.numbers or value + 2**32 in self.numbers
        has_one = any(value & bits for bits in self.numbers)
        return has_one if self.test == "has" else not has_one


class Row(NamedTuple):
    """What some functions do, where the conditions hold."""

    effects: tuple[str, ...]
    conditions: tuple[Condition, ...]
    names: tuple[str, ...]


class Table(NamedTuple):
    """One library's file."""

    rows: list[Row]
    constants: dict[str, int]


def _expanded(name: str) -> Iterator[str]:
    """Yields the names that one with braces stands for."""
    choice = _CHOICE.search(name)
    if not choice:
        yield name
        return
    for part in choice[1].split(","):
        yield from _expanded(name[: choice.start()] + part + name[choice.end() :])


def _condition(text: str, constants: Mapping[str, int]) -> Condition:
    if text == "const":
        return Condition("const")
    if text.startswith("takes "):
        return Condition("takes", texts=(text.removeprefix("takes "),))
    found = _ON_ARGUMENT.fullmatch(text)
    if not found:
        raise ValueError(f"`{text}` is no condition")
    if found[3] == "given":
        return Condition("given", int(found[1]))
    values = found[3].split("|")
    texts = tuple(each.strip('"') for each in values if each.startswith('"'))
    numbers = tuple(constants[each] if each in constants else int(each, 0) for each in values if each[0] != '"')
    return Condition(found[2], int(found[1]), numbers, texts)


def _row(head: str, names: Iterable[str], constants: Mapping[str, int]) -> Row:
    effects, _, conditions = head.partition(" if ")
    for effect in effects.split(", "):
        if not _EFFECT.fullmatch(effect):
            raise ValueError(f"`{effect}` is no effect")
    return Row(
        tuple(effects.split(", ")),
        tuple(_condition(each, constants) for each in conditions.split(" and ") if each),
        tuple(name for each in names for name in _expanded(each)),
    )


def parse(text: str) -> Table:
    """Reads one table. It raises ValueError for a row that does not follow the format."""
    table = Table([], {})
    for entry in filter(None, re.split(r"\n+(?=\S)", _COMMENT.sub("", text))):
        found = _ROW.fullmatch(entry)
        if not found:
            raise ValueError(f"`{entry}` is no row")
        if found[1] == "constants":
            pairs = (each.split("=") for each in found[2].split())
            table.constants.update((name, int(number, 0)) for name, number in pairs)
        else:
            table.rows.append(_row(found[1], found[2].split(), table.constants))
    return table


class _Index:
    """The rows of all tables, by name."""

    def __init__(self) -> None:
        paths = sorted(FOLDER.glob("*.txt"))
        self._rows = [row for path in paths for row in parse(path.read_text(encoding="utf-8")).rows]
        self._by_name: dict[str, list[int]] = {}
        self._shapes: list[tuple[str, str, int]] = []
        for number, row in enumerate(self._rows):
            for name in row.names:
                if "*" in name:
                    self._shapes.append((name.partition("*")[0], name.replace("[", "[[]"), number))
                else:
                    self._by_name.setdefault(name, []).append(number)

    def rows(self, name: str) -> list[Row]:
        shaped = (
            number for start, shape, number in self._shapes if name.startswith(start) and fnmatchcase(name, shape)
        )
        return [self._rows[number] for number in sorted({*self._by_name.get(name, ()), *shaped})]


_index = cache(_Index)


@cache
def rows_of(name: str) -> Sequence[Row]:
    """Returns the rows that have a name, in their order."""
    return _index().rows(name)
