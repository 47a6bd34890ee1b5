"""Finds the project's functions that a virtual call, or a call through a pointer, can lead to.

It goes by the text, and other programs can add targets of their own. So what it finds can show that a call changes
state, and never that it does not.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from orchestrator.audits.side_effects.declarations import Declaration, Declarations, classes_in, is_one_value
from orchestrator.audits.side_effects.effects import Pointer, Virtual
from orchestrator.audits.side_effects.units import Units
from orchestrator.graphs import reachable
from orchestrator.sources.file import source_file
from orchestrator.sources.functions import CALLED
from orchestrator.sources.lexing import closing
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Site
from orchestrator.toolchain.unit import Unit

DELETE = Declaration("delete", (), returns_nothing=True)
_FUNCTION = r"\s*(?:\([\w\s*]+\)\s*)?&?\s*(?:\w*::)*([A-Za-z_]\w*)\s*"
"""A function as a value, perhaps with a cast."""
_UNITS_KEPT = 6


class Target(NamedTuple):
    """A function that a unit seems to have. Nothing is compiled to find it."""

    unit: Unit
    name: str
    owners: frozenset[str] = frozenset()
    """The classes that it may be a member of."""


def _fits(declaration: Declaration, count: int) -> bool:
    """Tells whether a member function can be called with so many arguments, its object included."""
    if "..." in declaration.parameters:
        return count >= len(declaration.parameters)
    classes = sum(not is_one_value(each) for each in declaration.parameters)
    return 0 <= count - 1 - len(declaration.parameters) <= classes


def _items(code: str, opening: int) -> list[str]:
    """Splits what stands between a pair of braces at its commas, or at its semicolons."""
    items, depth, start = [], 0, opening + 1
    for found in re.compile(r"[(){}\[\],;]").finditer(code, start, closing(code, opening)):
        depth += (found[0] in "({[") - (found[0] in ")}]")
        if depth < 0 or (depth == 0 and found[0] in ",;"):
            items.append(code[start : found.start()])
            start = found.end()
    return items


def _initializers(code: str, structure: str) -> Iterator[list[str]]:
    """Yields the values that each variable of a structure starts with, also in an array."""
    for found in re.finditer(rf"\b{structure}\s+(?:const\s+)?\w+\s*(\[[^]]*\]\s*)?=?\s*\{{", code):
        items = _items(code, found.end() - 1)
        yield from [_items(each, each.index("{")) for each in items if "{" in each] if found[1] else [items]


class Targets:
    """The declarations and the targets of one cell's indirect calls."""

    def __init__(self, units: Units) -> None:
        self._units = units
        self.declarations = lru_cache(_UNITS_KEPT)(lambda unit: Declarations(units.source(unit)))
        self._classes = cache(lambda path: list(classes_in(source_file(path).code)))
        self._lines = lru_cache(_UNITS_KEPT)(lambda path: source_file(path).code.split("\n"))
        self._family = cache(self._find_family)
        self._assigned = cache(self._find_assigned)
        self.symbols = cache(self._find_symbols)

    def _own_files(self, word: str) -> list[str]:
        return [path for path in self._units.functions.files_with(word) if self._units.sources.name(path).own]

    def _statement(self, site: Site) -> Iterator[str]:
        """Yields a line, and then the earlier lines of its statement. gcc places a call where its arguments end."""
        lines = self._lines(self._units.sources.path(site.file))[: site.line] if site.line else []
        yield from lines[-1:]
        yield from takewhile(lambda line: not line.rstrip().endswith((";", "{", "}")), reversed(lines[:-1]))

    def virtual(self, unit: Unit, call: Virtual, count: int) -> list[Declaration]:
        """Returns the virtual functions that a call may name, without those that override another."""
        declarations = self.declarations(unit)
        found: list[Declaration] = []
        line = ""
        for line in self._statement(call.site):
            names = dict.fromkeys(CALLED.findall(line))
            if found := [each for name in names for each in declarations.virtuals(name) if _fits(each, count)]:
                break
        found = [each for each in found if each.name not in call.direct] or found
        if count == 1 and re.search(r"\bdelete\b", line):
            return [*found, DELETE]
        return [
            each
            for each in found
            if not any(
                other.name == each.name and each.owner in self._family(other.owner) - {other.owner} for other in found
            )
        ]

    def pointer(self, unit: Unit, call: Pointer) -> list[Declaration]:
        """Returns the declarations of the pointers that have the name of a call's pointer."""
        declarations = self.declarations(unit)
        if call.name.isidentifier() and (found := declarations.pointers(call.name)):
            return found
        # clang does not name the fields of a global variable, but the source does.
        for line in self._statement(call.site):
            named = [declarations.pointers(each) for each in dict.fromkeys(re.findall(r"(\w+)\s*\)?\s*\(", line))]
            if any(named):
                return max(named) if sum(map(bool, named)) == 1 else []
        return []

    def _find_family(self, base: str) -> frozenset[str]:
        """Names a class, and the project's classes that derive from it."""

        def derived(name: str) -> list[str]:
            return [each.name for path in self._own_files(name) for each in self._classes(path) if name in each.bases]

        return frozenset(reachable([base], derived))

    def overriders(self, unit: Unit, virtual: Declaration) -> list[Target]:
        """Returns where a virtual function and its overriders may be, the caller's own unit first."""
        family, units = self._family(virtual.owner), [unit]
        for function in self._units.functions.named(virtual.name):
            owners = {function.owner} if function.owner else {each.name for each in self._classes(function.path)}
            if not family.isdisjoint(owners):
                units += self._units.compiling(function.path)[:1]
        return [Target(each, virtual.name, family) for each in dict.fromkeys(units)]

    def _by_position(self, field: str) -> Iterator[tuple[str, str]]:
        """Yields the file and the name of each function that an initializer without designators gives to a field."""
        for code in (source_file(path).code for path in self._own_files(field)):
            for found in re.finditer(r"\bstruct\b\s*(\w*)\s*\{", code):
                members = _items(code, found.end() - 1)
                numbers = [n for n, each in enumerate(members) if re.search(rf"\b{field}\s*(?:\)\s*\(|$)", each)]
                if not numbers or "#" in "".join(members):
                    continue
                alias = re.compile(r"\s*(\w*)").match(code, closing(code, found.end() - 1))
                for structure in filter(None, {found[1], alias[1] if alias else ""}):
                    yield from self._values_at(structure, numbers[0])

    def _values_at(self, structure: str, number: int) -> Iterator[tuple[str, str]]:
        for path in self._own_files(structure):
            for items in _initializers(source_file(path).code, structure):
                value = re.fullmatch(_FUNCTION, "".join(items[number : number + 1]))
                if value and not re.search(r"[#=]", "".join(items[:number])):
                    yield path, value[1]

    def _find_assigned(self, name: str) -> list[tuple[str, str]]:
        pattern = re.compile(rf"\b{name}\s*(?:\)\s*\([^()]*\)\s*)?={_FUNCTION}[;,}}]")
        found = [(path, value) for path in self._own_files(name) for value in pattern.findall(source_file(path).code)]
        return sorted({each for each in (*found, *self._by_position(name)) if each[1] not in ("NULL", "nullptr", name)})

    def assigned(self, unit: Unit, name: str) -> list[Target]:
        """Returns the functions that the project puts into a variable or a field, those of the caller's unit first."""
        found = [Target([*self._units.compiling(path), unit][0], value) for path, value in self._assigned(name)]
        return sorted(dict.fromkeys(found), key=lambda target: target.unit != unit)

    def _find_symbols(self, target: Target, count: int) -> list[str]:
        """Compiles a target's unit, and returns the symbols of the functions that it stands for."""
        dump, found = self._units.dump(target.unit), []
        for symbol in dump.texts:
            if f"{len(target.name)}{target.name}" in symbol and not symbol.startswith("_ZT"):
                name, function = demangled(symbol), dump.function(symbol)
                fits = function and sum(number >= 0 for number in function.parameters.values()) == count
                if fits and name.name == target.name and (not target.owners or name.owner in target.owners):
                    found.append(symbol)
        is_plain = not (found or target.owners) and self.declarations(target.unit).function(target.name)
        return [target.name] if is_plain else found
