"""Chooses the units to compile, and judges the asserts of a cell in them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from orchestrator.audits.asserts.index import Assert
from orchestrator.audits.context import AuditContext
from orchestrator.audits.side_effects.functions import CALLED
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.side_effects.regions import Host, Region
from orchestrator.audits.side_effects.release import Release
from orchestrator.audits.side_effects.tokens import Tokens
from orchestrator.audits.side_effects.units import Units
from orchestrator.audits.side_effects.verdicts import Judge, Verdict, strongest, witness
from orchestrator.results.asserts import Effect
from orchestrator.results.model import Record
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.demangling import LAMBDA, demangled
from orchestrator.toolchain.ir.code import Function

_MOST_TRIES = 2
"""In how many more units an assert of a header is looked for, once those with asserts of their own are compiled."""
_MOST_CALLERS = 4
"""Through how many functions of headers such a unit may reach the assert."""
_MOST_INSTANCES = 12
_MARK = re.compile(r"buildparity-condition-(\d+)-")


class Witness(Record):
    """How an assert changes state."""

    text: str
    is_lost: bool
    """NDEBUG removes the assert, and nothing else does its work."""
    unit: str
    """The object file in whose compilation this was seen."""


def _is_part_of_an_assert(function: Function) -> bool:
    """Whether it is a lambda that is written inside one."""
    return demangled(function.name) == LAMBDA and len(function.marks) == 1 and None not in function.marks


class Survey:
    """The effects of the asserts that some units have when asserts are on."""

    def __init__(self, context: AuditContext, asserts: Mapping[CompileCommand, Sequence[Assert]]) -> None:
        self._context, self._asserts = context, asserts
        self.units = Units(context)
        self._release = Release(context, self.units)
        self._judge = Judge(self.units, self._release)
        self.effects: dict[Line, Effect] = {}
        self.witnesses: dict[Line, Witness] = {}
        self._rows = {Line(each.file, each.line): each for found in asserts.values() for each in found}
        self._files = {row.file for row in self._rows}
        self._harmless: set[Line] = set()
        self._instances: dict[Line, set[str]] = {}
        self._visited: set[CompileCommand] = set()

    def _suspects(self) -> dict[Line, list[CompileCommand]]:
        """The asserts that their tokens do not clear, each with the units that have it."""
        sources = self.units.sources
        tokens = Tokens(sources.all_definitions, self.units.functions, lambda path: sources.name(path).own)
        cleared: dict[tuple[Assert, bool], bool] = {}
        suspects: dict[Line, list[CompileCommand]] = {}
        indexed = set()
        for unit, found in self._asserts.items():
            is_cxx = unit.language == "c++"
            for each in found:
                if (each, is_cxx) not in cleared:
                    cleared[each, is_cxx] = each.is_marker or tokens.is_harmless(each.expression, is_cxx)
                if not cleared[each, is_cxx]:
                    suspects.setdefault(Line(each.file, each.line), []).append(unit)
                elif is_cxx and "[" in each.expression:  # it may be a map's, which only the compiler can tell
                    indexed.add(Line(each.file, each.line))
        self._harmless = self._rows.keys() - suspects.keys() - indexed
        return suspects

    def _regions(self, unit: CompileCommand) -> Iterator[tuple[Line, Region]]:
        dump = self.units.dump(unit)
        rows = {}
        for mark, place in enumerate(dump.asserts):
            use = self.units.sources.at(*place) if place.file in self._files else None
            row = Line(place.file, use.line) if use else place
            if row in self._rows and row not in self._harmless:
                rows[mark] = row
        for symbol, text in dump.texts.items():
            marks = [mark for mark in sorted(set(map(int, _MARK.findall(text)))) if mark in rows]
            function = dump.function(symbol) if marks else None
            if function and not _is_part_of_an_assert(function):
                host = Host(function)
                yield from ((rows[mark], host.region(mark)) for mark in marks if self._is_due(rows[mark]))

    def _is_due(self, row: Line) -> bool:
        seen = self._instances.setdefault(row, set())
        return not (row in self.witnesses and self.witnesses[row].is_lost) and len(seen) < _MOST_INSTANCES

    def _witness(self, unit: CompileCommand, row: Line, region: Region, verdict: Verdict) -> Witness:
        lines = range(row.line, self._rows[row].last_line + 1)
        condition = self.units.dump(unit).conditions[region.mark]
        is_kept = self._release.keeps_asserts(unit, row.file, lines) or self._release.does_the_same(
            unit, region.host.function.name, row.file, lines, verdict.chain[0], condition
        )
        return Witness(text=witness(verdict.chain), is_lost=not is_kept, unit=unit.output)

    def _visit(self, units: Sequence[CompileCommand]) -> None:
        for unit in units:
            self._visited.add(unit)
            for row, region in self._regions(unit):
                self._instances[row].add(region.host.function.name)
                verdict = self._judge.verdict(unit, region)
                self.effects[row] = strongest([self.effects.get(row, "none"), verdict.effect])
                if verdict.chain:
                    self.witnesses[row] = self._witness(unit, row, region, verdict)

    def _users(self, row: Line, units: Sequence[CompileCommand]) -> Iterator[CompileCommand]:
        """The units that seem to call a header's function, without which a compiler makes no code of it."""
        functions, path = self.units.functions, self.units.sources.path(row.file)
        names = functions.around(path, row.line)
        # A class is named where its operators, constructors and destructors are used, and the header is named for it.
        if not all(name.isidentifier() for name in names) or not names:
            names = {name.removeprefix("~") for name in names} | {Path(path).stem}
        headers = self.units.sources.read.difference(str(unit.file) for unit in self._context.units)
        seen: set[str] = set()
        for _ in range(_MOST_CALLERS):
            files = {file for name in names for file in functions.files_with(name)}
            yield from (unit for unit in units if str(unit.file) in files)
            seen |= names
            names = functions.callers(names, headers) - seen

    def _look_further(self, row: Line, units: Sequence[CompileCommand]) -> None:
        """For an assert of a header that no compiled unit has code for."""
        untried = (unit for unit in chain(self._users(row, units), units[:1]) if unit not in self._visited)
        for unit in islice(untried, _MOST_TRIES):
            self._visit([unit])
            if row in self.effects:
                return

    def _likely_needed(
        self, suspects: Mapping[Line, Sequence[CompileCommand]], first: Sequence[CompileCommand]
    ) -> Iterator[CompileCommand]:
        """The units that would otherwise be compiled one by one, each when its turn came."""
        for row, units in suspects.items():
            yield from filter(None, map(self.units.sole_definer, CALLED.findall(self._rows[row].expression)))
            if len(units) > 1 and set(first).isdisjoint(self._users(row, units)):
                yield from islice(self._users(row, units), 1)

    def run(self) -> None:
        suspects = self._suspects()
        name = self.units.sources.name
        own = (
            next((unit for unit in units if len(units) == 1 or name(str(unit.file)).name == row.file), None)
            for row, units in suspects.items()
        )
        first = list(dict.fromkeys(filter(None, own)))
        self.units.prepare([*first, *self._likely_needed(suspects, first)])
        self._visit(first)
        for row, units in suspects.items():
            if row not in self.effects:
                self._look_further(row, units)
        self.effects |= dict.fromkeys(self._harmless, "none")
