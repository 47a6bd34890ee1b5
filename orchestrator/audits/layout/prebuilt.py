"""Finds the types that follow NDEBUG, and that the project's own code shares with a prebuilt library.

Each step costs more than the one before, and most projects leave at the first: the project's text must name such a
type, its object must need a symbol for it that the cell does not define, and only then is the type measured.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from orchestrator.audits.headers import LANGUAGES
from orchestrator.audits.layout.comparison import Change, family, short_name
from orchestrator.audits.layout.declarations import Difference
from orchestrator.audits.layout.libraries import Libraries, Library, Side
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.audits.layout.outline import Relatives, outline, relatives
from orchestrator.audits.layout.probe import BothSides, Probe
from orchestrator.building.tree import Target
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.results.model import Excerpt, Gap, Location, Record
from orchestrator.sources.file import WORD, source_file
from orchestrator.sources.files import read_text
from orchestrator.sources.lexing import line_at
from orchestrator.text import some
from orchestrator.toolchain.commands import defines_ndebug, search_folders
from orchestrator.toolchain.demangling import demangle, demangled
from orchestrator.toolchain.modules import is_module_unit
from orchestrator.toolchain.unit import Unit

MOST_COMPILED = 6
_MOST_SYMBOLS = 8
_MOST_NAMED = 3
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*include.*", re.MULTILINE)


class PrebuiltType(Record):
    """A type that follows NDEBUG, and that both the project and a prebuilt library have code for."""

    name: str
    change: Change
    defined_at: Location
    """Its header is named as an `#include` would name it."""
    location: Location
    """Where the project uses it."""
    excerpt: Excerpt | None
    symbol: str
    """One of the library's that has to do with it, and that the project needs."""
    library: Library | None
    """None where no link names it, as for a plug-in, whose host has the code."""
    used_on: list[Side]
    """The values of `asserts` in the units that use it. Empty where that is not known."""
    other_tests: list[str] = Field([])
    """The tests whose programs have none of those units."""

    @property
    def is_matched(self) -> bool:
        """Whether the library is ruled out as the cause of a failure."""
        return bool(self.library and self.library.is_certain and self.used_on == [self.library.side])

    @property
    def is_mixed(self) -> bool:
        return bool(self.library and self.library.side and self.used_on not in ([], [self.library.side]))


class _Use(NamedTuple):
    """A unit whose own code names some types, and whose object needs symbols for them."""

    unit: Unit
    words: set[str]
    symbols: list[str]


class _Search:
    """One search of a cell."""

    def __init__(self, sides: BothSides, differences: Sequence[Difference]) -> None:
        self._sides, self._headers, self._view = sides, sides.headers, sides.view
        self._files = {self._headers.path(name) for each in differences for name in each.files}
        self._names = {name for each in differences for name in each.names}
        self._words_of, self._needed = cache(self._read_words), cache(self._read_needed)
        self._defined_by = cache(self._read_defined)
        self._is_prebuilt = cache(lambda symbol: bool(self._libraries.defining([symbol])))
        self._compiled = 0
        self.unmeasured: dict[str, str] = {}
        """For the names of types that may be used, why they were not measured."""

    @cached_property
    def _readers(self) -> list[Unit]:
        """The units that read a header which differs, the cheapest first."""
        units = (unit for unit, read in self._headers.read_by.items() if read & self._files)
        return sorted(units, key=Unit.cost)

    @cached_property
    def _libraries(self) -> Libraries:
        return Libraries(self._view, self._readers[0])

    @cached_property
    def _declaring(self) -> set[str]:
        """The headers that may build on what differs. The standard library's do not."""
        read = set().union(*(self._headers.read_by[unit] for unit in self._readers)) & self._headers.included
        return {path for path in read if not self._headers.is_standard(path)} | self._files

    def _relatives(self, names: Collection[str]) -> Relatives:
        paths = self._declaring
        return self._view.tools.about_files(
            ["relatives of", sorted(names)], paths, Relatives, lambda: relatives(sorted(paths), names)
        )

    def _own_files(self, unit: Unit) -> list[str]:
        """Lists the project's files that a unit reads, its source first. A dependency's unit has none."""
        source = self._headers.real(str(unit.file))
        if self._headers.origin(source) == "foreign" or unit.language not in LANGUAGES:
            return []
        read = self._headers.read_by[unit] - self._files - {source}
        return [source, *sorted(path for path in read if self._headers.origin(path) != "foreign")]

    @staticmethod
    def _code(path: str) -> str:
        return _DIRECTIVE.sub("", source_file(path).code)

    def _read_words(self, path: str) -> frozenset[str]:
        return frozenset(WORD.findall(self._code(path)))

    def _object(self, unit: Unit) -> Path | None:
        """Returns the object that the build made of a unit, if that is known to be up to date."""
        path = self._view.workspace.build / unit.output
        return path if (self._view.built or unit.recorded) and path.is_file() else None

    def _read_needed(self, unit: Unit) -> set[str]:
        if made := self._object(unit):
            return unit.symbols_in([made]).needed
        self._compiled += 1
        if self._compiled > MOST_COMPILED:
            self.unmeasured |= dict.fromkeys(self._names, "too many files that are not built may use it")
            return set()
        try:
            return unit.cached("needed", set[str], lambda each: each.passes[0].symbols("-O0", "-g0").needed)
        except CompileError:
            return set()  # a build finding says so

    def _read_defined(self, outputs: frozenset[str] | None) -> set[str]:
        """Returns what these objects, or else all, define for the types. Code for a type must read its header."""
        units = (unit for unit in self._readers if outputs is None or unit.output in outputs)
        objects = list(filter(None, map(self._object, units)))
        return self._readers[0].defined_in(objects) if objects else set()

    @cached_property
    def _links(self) -> dict[Target, frozenset[str]]:
        """The objects that go into each program and each shared library."""
        tree = self._view.tree
        linked = (target for target in tree.targets if target.is_linked)
        return {target: frozenset(unit.output for unit in tree.units_for(target.artifacts[:1])) for target in linked}

    def _taking_from_outside(self, unit: Unit, symbols: Collection[str]) -> list[Target]:
        """Lists the links that have the unit, and no object that defines all of the symbols."""
        having = ((target, outputs) for target, outputs in self._links.items() if unit.output in outputs)
        return [target for target, outputs in having if not self._defined_by(outputs).issuperset(symbols)]

    def _outside(self, unit: Unit, symbols: Sequence[str]) -> list[str]:
        """Returns those of a unit's symbols that the cell's own code does not give it."""
        if not symbols:
            return []
        own = self._defined_by(None)
        if outside := [each for each in symbols if each not in own]:
            return outside
        # One program may link a fake of the library, and another the real one.
        twice = filter(self._is_prebuilt, symbols[:_MOST_SYMBOLS])
        return [each for each in twice if self._taking_from_outside(unit, [each])]

    def _uses(self, related: Relatives, types: Collection[str], beside: Collection[str]) -> Iterator[_Use]:
        """Yields the uses of `types`, as symbols spell them. `beside` has the functions of their own header."""
        names = related.types | related.givers
        for unit in self._readers:
            if not (words := {word for path in self._own_files(unit) for word in self._words_of(path) & names}):
                continue
            symbols = sorted(self._needed(unit))
            about = [each for each in symbols if _is_about(each, types, related.takers, words & related.givers)]
            if words & related.types:
                # The library may get at it through a pointer, even one to `void`.
                about += sorted(related.indirect_takers.union(beside).intersection(symbols))
                about += [each for each in symbols if related.pointing and demangled(each).owner in related.pointing]
            if outside := self._outside(unit, list(dict.fromkeys(about))):
                yield _Use(unit, words, outside)

    def _functions_in(self, paths: Collection[str]) -> set[str]:
        foreign = (path for path in paths if self._headers.origin(path) == "foreign")
        return {each.name for path in foreign for each in outline(read_text(path)).entities}

    def _probes(self, unit: Unit) -> Iterator[Probe]:
        """Yields the unit, and then each header alone, as the unit may set NDEBUG or compile on one side only."""
        source = source_file(unit.file)
        if not (source.sets_macro(["NDEBUG"]) or is_module_unit(source.text)):
            yield Probe(unit)
        yield from (Probe(unit, path) for path in sorted(self._files & self._headers.read_by[unit])[:MOST_COMPILED])

    def _measure(self, use: _Use) -> Iterator[tuple[Change, Probe]]:
        for probe in self._probes(use.unit):
            try:
                yield from ((change, probe) for change in self._sides.measure_all(probe))
            except CompileError as error:
                if probe.header:
                    self.unmeasured |= dict.fromkeys(use.words, f"it could not be compiled both ways: {error}")
            else:
                if not probe.header:
                    return

    def _changes(self, uses: Sequence[_Use]) -> dict[str, tuple[Change, Probe]]:
        """Measures units until each word has been seen in one."""
        changes: dict[str, tuple[Change, Probe]] = {}
        left = {word for use in uses for word in use.words}
        for _ in range(MOST_COMPILED):
            if not left:
                break
            use = max(uses, key=lambda use: len(use.words & left))
            left -= use.words
            for change, probe in self._measure(use):
                known, first = changes.setdefault(family(change.on.name), (change, probe))
                holders = known.holders | change.holders
                changes[family(change.on.name)] = Change(on=known.on, off=known.off, holders=holders), first
        self.unmeasured |= dict.fromkeys(left, "too many files use such types")
        return changes

    def _place_of(self, use: _Use, related: Relatives) -> tuple[str, int | None]:
        words = "|".join(use.words & related.types or use.words)
        for path in self._own_files(use.unit):
            if found := re.search(rf"\b(?:{words})\b", code := self._code(path)):
                return path, line_at(code, found.start())
        return str(use.unit.file), None

    def _as_included(self, path: str, unit: Unit) -> str:
        """Returns a name for a header that is the same on every machine."""
        named = [*search_folders(unit), *unit.system_folders]
        folders = {f"{form(folder)}/" for folder in named for form in (os.path.normpath, os.path.realpath)}
        return min(
            (path.removeprefix(each) for each in folders if path.startswith(each)), default=Path(path).name, key=len
        )

    def _other_tests(self, uses: Sequence[_Use]) -> list[str]:
        holders = [target for use in uses for target in self._taking_from_outside(use.unit, use.symbols)]
        # Any program may load a library.
        if not holders or any(target.kind != "EXECUTABLE" for target in holders):
            return []
        artifacts = {artifact for target in holders for artifact in target.artifacts}
        return sorted(test for test, used in self._view.programs.items() if used and artifacts.isdisjoint(used))

    def _sides_of(self, units: Sequence[Unit]) -> list[Side]:
        """Lists the sides on which the units read the header. It is empty if one of their files sets NDEBUG."""
        if any(source_file(path).sets_macro(["NDEBUG"]) for unit in units for path in self._own_files(unit)):
            return []
        return sorted({"off" if defines_ndebug(unit.flags) else "on" for unit in units})

    def _shared(self, name: str, change: Change, probe: Probe) -> PrebuiltType | None:
        """Returns the type, if the project uses it and its code is in a prebuilt library."""
        header = self._headers.path(change.on.file)
        related = self._relatives([short_name(name)])
        types = {name, *(family(holder) for holder in change.holders if not holder.startswith("std::"))}
        uses = self._uses(related, types, self._functions_in([header]))
        if not (reading := [use for use in uses if header in self._headers.read_by[use.unit]]):
            return None
        symbols = list(dict.fromkeys(symbol for use in reading for symbol in use.symbols))
        symbols.sort(key=lambda symbol: demangled(symbol).owner != short_name(name))
        found = self._libraries.defining(symbols[:_MOST_SYMBOLS])
        # Without a library, only a whole build shows that the cell does not have the code.
        if not (found or (self._view.built and self._headers.origin(header) == "foreign")):
            return None
        library = None
        if found:
            library = self._libraries.describe(*found, change, self._sides.one_sided_functions(probe, change.on.file))
        place = self._view.workspace.locator.place(*self._place_of(reading[0], related))
        defined_at = Location(file=self._as_included(header, reading[0].unit), line=change.on.line)
        on, off = (replace(layout, file=defined_at.file) for layout in (change.on, change.off))
        return PrebuiltType(
            name=name,
            change=Change(on=on, off=off),
            defined_at=defined_at,
            location=place.location,
            excerpt=place.excerpt,
            symbol=demangle(found[1] if found else symbols[0]),
            library=library,
            used_on=self._sides_of([use.unit for use in reading]),
            other_tests=self._other_tests(reading),
        )

    def run(self) -> Iterator[PrebuiltType]:
        if not (self._names and self._readers):
            return
        is_foreign = any(self._headers.origin(path) == "foreign" for path in self._files)
        if not ((is_foreign and self._view.built) or self._libraries.paths):
            return
        related = self._relatives(self._names)
        uses = list(self._uses(related, related.types, self._functions_in(self._files)))
        for name, (change, probe) in sorted(self._changes(uses).items()):
            if shared := self._shared(name, change, probe):
                yield shared


def _is_about(symbol: str, types: Collection[str], c_functions: Collection[str], givers: Collection[str]) -> bool:
    """Tells whether a symbol is a member of one of the types, takes one or gives one."""
    if not symbol.startswith("_Z"):
        return symbol in c_functions
    text = f"{demangle(symbol)} {family(demangle(symbol))}"
    return any(name in text and mentions(text, [name]) for name in types) or demangled(symbol).name in givers


def prebuilt_types(sides: BothSides, differences: Sequence[Difference]) -> tuple[list[PrebuiltType], list[Gap]]:
    """Returns the types and the gaps. None of those blocks, as all that it can hide is a note."""
    search, gaps = _Search(sides, differences), []
    found: list[PrebuiltType] = []
    try:
        found += search.run()
    except (NotCheckedError, CompileError) as error:
        gaps.append((f"the types of prebuilt libraries could not be measured: {error}", getattr(error, "remedy", "")))
    for why in dict.fromkeys(search.unmeasured.values()):
        names = some(sorted(name for name, each in search.unmeasured.items() if each == why), _MOST_NAMED)
        gaps.append((f"{names} may be of a prebuilt library and follow NDEBUG, and {why}", ""))
    return found, [Gap(check="layout", reason=reason, remedy=remedy, blocks=False) for reason, remedy in gaps]
