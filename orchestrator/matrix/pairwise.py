"""A few cells that together hold every pair of axis values that any cell holds."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from orchestrator.matrix.cells import DERIVED, Cell


def _pairs(cell: Cell) -> set[tuple[tuple[str, str], ...]]:
    values = [item for item in cell.settings.items() if item[0] not in DERIVED]
    return set(itertools.combinations_with_replacement(values, 2))


def _asserts_twins(cells: Sequence[Cell]) -> list[Cell]:
    """Two cells that differ in asserts alone; at best also with one CMake build type."""
    for same_type in (True, False):
        seen: dict[object, Cell] = {}
        for cell in cells:
            rest = tuple(item for item in cell.settings.items() if item[0] not in ("build_type", "asserts"))
            twin = seen.setdefault((rest, same_type and cell.base_type), cell)
            if twin.settings["asserts"] != cell.settings["asserts"]:
                return [twin, cell]
    return []


def pairwise(cells: Sequence[Cell]) -> list[Cell]:
    """Greedy over the real cells, so pairs that `exclude` rules out are never sought."""
    holds = {cell.id: _pairs(cell) for cell in cells}
    chosen = {cell.id for cell in _asserts_twins(cells)}
    wanted = set().union(*holds.values()).difference(*(holds[name] for name in chosen))
    while wanted:
        best = max(holds, key=lambda name: len(holds[name] & wanted))
        chosen.add(best)
        wanted -= holds[best]
    return [cell for cell in cells if cell.id in chosen]
