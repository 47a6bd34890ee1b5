"""Chooses the compilations that try the fixes of a file: some from each cell, and always both sides of NDEBUG."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from orchestrator.audits.view import CellView
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.sources.files import read_text
from orchestrator.toolchain import commands
from orchestrator.toolchain.moc import fitting_moc
from orchestrator.toolchain.unit import Unit

_MOST_INCLUDERS = 2
"""For each language in each cell."""
_MOST_SCANS = 8
"""Once a header has an includer: how many more units are preprocessed to see whether they have it."""


class OpenCell(NamedTuple):
    """A cell whose tree an earlier step has left."""

    view: CellView
    """It has all units of the tree."""
    usual: Collection[str]
    """The outputs of the units that a plain build compiles."""


class Compilation(NamedTuple):
    """A unit that reads a file with findings."""

    view: CellView
    unit: Unit
    side: str
    """Such as `Release`, or `Release with asserts on` where NDEBUG was flipped."""


def _includers(units: Sequence[Unit], path: str, hints: Collection[str]) -> Iterator[Unit]:
    """Yields a few units that include a file, first those whose name or text has the most of the hints."""
    name = path.rpartition("/")[2]

    def reads(unit: Unit) -> bool:
        own = (each for each in unit.includes if not each.startswith(unit.system_folders))
        return path in unit.includes or path in map(os.path.realpath, own)

    def fitness(unit: Unit) -> int:
        text = f"{unit.file.name} {read_text(unit.file)}"
        return sum(hint in text for hint in [name, *hints])

    found: Counter[str | None] = Counter()
    scans = 0
    for unit in sorted((unit for unit in units if not unit.recorded or reads(unit)), key=fitness, reverse=True):
        if found[unit.language] >= _MOST_INCLUDERS:
            continue
        scans += bool(found and not unit.recorded)
        if (unit.recorded or scans <= _MOST_SCANS) and reads(unit):
            found[unit.language] += 1
            yield unit


def _units(cell: OpenCell, source: Source, hints: Collection[str]) -> list[Unit]:
    view = cell.view
    path = (view.workspace.root / source.name).resolve()
    if not path.is_file():
        return []
    if path.read_bytes() != source.data:
        raise NoFixError(f"the cell {view.workspace.cell.id} was built from another text of the file")
    own = [unit for unit in view.units if unit.file.suffix == path.suffix and unit.file.resolve() == path]
    if own:
        return [unit for unit in own if unit.output in cell.usual] or own
    usual = [unit for unit in view.units if unit.output in cell.usual]
    others = [unit for unit in view.units if unit.output not in cell.usual]
    return list(_includers(usual, str(path), hints)) or list(_includers(others, str(path), hints))


def _flipped(each: Compilation, asserts: str) -> Compilation:
    unit = each.unit.variant(fitting_moc(each.unit, commands.with_asserts(each.unit.flags, asserts)))
    return Compilation(each.view, unit, f"{each.side} with asserts {asserts}")


def compilations_of(cells: Sequence[OpenCell], source: Source, hints: Collection[str]) -> list[Compilation]:
    """`hints` are words that point to the units that use the code in question, should the file be a header."""
    found = [
        Compilation(cell.view, unit, cell.view.workspace.cell.id)
        for cell in cells
        for unit in _units(cell, source, hints)
    ]
    if not found:
        raise NoFixError("no build tree here has a compilation of the file")
    sides = {each.view.workspace.cell.settings["asserts"] for each in found}
    return [*found, *(_flipped(each, side) for side in {"on", "off"} - sides for each in found)]


def hints_in(outputs: Sequence[str]) -> set[str]:
    """Returns the names of the files that compilers' messages mention."""
    return {name for output in outputs for name in re.findall(r"([\w.+-]+\.\w+):\d+", output)}
