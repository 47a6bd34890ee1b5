"""Chooses the units to compile, and judges the asserts of a cell in them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from orchestrator.audits.asserts.index import Assert
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.side_effects.regions import Host, Region
from orchestrator.audits.side_effects.release import Release
from orchestrator.audits.side_effects.release_builds import ReleaseBuild
from orchestrator.audits.side_effects.units import Units
from orchestrator.audits.side_effects.verdicts import Judge, Verdict, strongest, witness
from orchestrator.audits.view import CellView
from orchestrator.results.asserts import Effect
from orchestrator.results.model import Record
from orchestrator.sources.functions import CALLED
from orchestrator.toolchain.demangling import LAMBDA, demangled
from orchestrator.toolchain.ir.code import Function
from orchestrator.toolchain.unit import Unit

_MOST_TRIES = 2
"""In how many more units an assert of a header is looked for, once those with asserts of their own are compiled."""
_MOST_CHOICES = 8
_MOST_CALLERS = 4
"""Through how many functions of headers such a unit may reach the assert."""
_MOST_INSTANCES = 12
_MARK = re.compile(r"buildparity-(?:condition|assert)-(\d+)-")


class Witness(Record):
    """How an assert changes state."""

    text: str
    is_lost: bool
    """The release build drops the assert, and nothing else does its work."""
    unit: str
    """The object file in whose compilation this was seen."""
    is_possible: bool = False
    """It ends at code that may well change state, but is not known to."""


def _is_part_of_an_assert(function: Function) -> bool:
    """Tells whether a function is a lambda that is written inside an assert."""
    return demangled(function.name) == LAMBDA and len(function.marks) == 1 and None not in function.marks


class Survey:
    """The effects of the asserts that some units have when asserts are on."""

    def __init__(
        self, view: CellView, units: Units, asserts: Mapping[Unit, Sequence[Assert]], release: ReleaseBuild
    ) -> None:
        self._view, self._asserts = view, asserts
        self.units = units
        self._release = Release(units, release)
        self._judge = Judge(self.units, self._release)
        self.effects: dict[Line, Effect] = {}
        self.witnesses: dict[Line, Witness] = {}
        self._rows = {Line(each.file, each.line): each for found in asserts.values() for each in found}
        self._files = {row.file for row in self._rows}
        self._harmless: set[Line] = set()
        self._instances: dict[Line, set[str]] = {}
        self._visited: set[Unit] = set()
        self._headers = units.sources.read.difference(str(unit.file) for unit in view.units)

    def _suspects(self) -> dict[Line, list[Unit]]:
        """Returns the asserts that their tokens do not clear, each with the units that have it."""
        suspects: dict[Line, list[Unit]] = {}
        for unit, found in self._asserts.items():
            for each in found:
                if not (each.is_marker or each.only_reads):
                    suspects.setdefault(Line(each.file, each.line), []).append(unit)
        self._harmless = self._rows.keys() - suspects.keys()
        return suspects

    def _regions(self, unit: Unit) -> Iterator[tuple[Line, Region]]:
        dump, conditions = self.units.dump(unit), self.units.compiled(unit).conditions
        rows = {}
        for mark, place in enumerate(self.units.compiled(unit).asserts):
            use = self.units.sources.at(*place) if place.file in self._files else None
            row = Line(place.file, use.line) if use else place
            if row in self._rows and row not in self._harmless:
                rows[mark] = row
        for symbol, text in dump.texts.items():
            marks = [mark for mark in sorted(set(map(int, _MARK.findall(text)))) if mark in rows]
            function = dump.function(symbol) if marks else None
            if function and not _is_part_of_an_assert(function):
                host = Host(function)
                yield from (
                    (rows[mark], host.region(mark, conditions[mark])) for mark in marks if self._is_due(rows[mark])
                )

    def _is_due(self, row: Line) -> bool:
        seen = self._instances.setdefault(row, set())
        if self.effects.get(row) == "changes-state" and self.witnesses[row].is_lost:
            return False
        if len(seen) >= _MOST_INSTANCES:
            self.effects[row] = strongest([self.effects[row], "unknown"])
        return len(seen) < _MOST_INSTANCES

    def _witness(self, unit: Unit, row: Line, region: Region, verdict: Verdict) -> Witness:
        lines = range(row.line, self._rows[row].last_line + 1)
        condition = self.units.compiled(unit).conditions[region.mark]
        # Another macro may keep its condition in the text, as in `false && (condition)`.
        is_plain = self._rows[row].root == "assert" and not self.units.sources.roots["assert"].checks_itself
        is_kept = (is_plain and self._release.keeps_asserts(unit, row.file, lines)) or self._release.does_the_same(
            unit, region.host.function.name, row.file, lines, verdict.chain[0], condition
        )
        is_possible = verdict.effect != "changes-state"
        return Witness(text=witness(verdict), is_lost=not is_kept, unit=unit.output, is_possible=is_possible)

    def _visit(self, units: Sequence[Unit]) -> None:
        for unit in units:
            self._visited.add(unit)
            for row, region in self._regions(unit):
                self._instances[row].add(region.host.function.name)
                verdict = self._judge.verdict(unit, region)
                self.effects[row] = strongest([self.effects.get(row, "none"), verdict.effect])
                if verdict.chain and verdict.effect == self.effects[row]:
                    self.witnesses[row] = self._witness(unit, row, region, verdict)

    def _users(self, row: Line, units: Sequence[Unit]) -> Iterator[Unit]:
        """Yields the units that seem to call a header's function, without which a compiler makes no code of it."""
        functions, path = self.units.functions, self.units.sources.path(row.file)
        names = functions.around(path, row.line)
        # A class is named where its operators, constructors and destructors are used, and the header is named for it.
        if not all(name.isidentifier() for name in names) or not names:
            names = {name.removeprefix("~") for name in names} | {Path(path).stem}
        seen: set[str] = set()
        for _ in range(_MOST_CALLERS):
            files = {file for name in names for file in functions.files_with(name)}
            yield from (unit for unit in units if str(unit.file) in files)
            seen |= names
            names = functions.callers(names, self._headers) - seen

    def _next_units(self, suspects: Mapping[Line, Sequence[Unit]]) -> list[Unit]:
        """Chooses few units that, together, are worth a try for each assert that no visited unit has code for."""
        wanted: dict[Unit, set[Line]] = {}
        for row, units in suspects.items():
            if row not in self.effects:
                untried = (unit for unit in self._users(row, units) if unit not in self._visited)
                fallback = [] if self._visited.intersection(units) else units[:1]
                for unit in list(islice(untried, _MOST_CHOICES)) or fallback:
                    wanted.setdefault(unit, set()).add(row)
        chosen = []
        while wanted:
            best = max(wanted, key=lambda unit: len(wanted[unit]))
            chosen.append(best)
            wanted = {unit: rest for unit, rows in wanted.items() if (rest := rows - wanted[best])}
        return chosen

    def _with_other_sides(self, chosen: Sequence[Unit], suspects: Mapping[Line, Sequence[Unit]]) -> list[Unit]:
        """Adds a pass for the other side of each CUDA or HIP file, as an assert may call other code there."""
        wholes = {unit.whole for unit in chosen if unit.whole}
        found = dict.fromkeys(chosen)
        for units in suspects.values() if wholes else ():
            passes = [unit for unit in reversed(units) if unit.whole in wholes and unit.gpu_pass]
            firsts = {(unit.whole, bool(unit.gpu_pass and unit.gpu_pass.device)): unit for unit in passes}
            found |= dict.fromkeys(unit for unit in firsts.values() if unit not in self._visited)
        return list(found)

    def run(self) -> None:
        suspects = self._suspects()
        name = self.units.sources.name
        own = (
            next((unit for unit in units if len(units) == 1 or name(str(unit.file)).name == row.file), None)
            for row, units in suspects.items()
        )
        first = self._with_other_sides(list(filter(None, own)), suspects)
        callees = (name for row in suspects for name in CALLED.findall(self._rows[row].expression))
        # These would otherwise be compiled one by one, each when a call led there.
        self.units.prepare([*first, *filter(None, map(self.units.sole_definer, dict.fromkeys(callees)))])
        self._visit(first)
        for _ in range(_MOST_TRIES):
            further = self._with_other_sides(self._next_units(suspects), suspects)
            self.units.prepare(further)
            self._visit(further)
        self.effects |= dict.fromkeys(self._harmless, "none")
