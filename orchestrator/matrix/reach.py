"""Which cell's configuration the reach of asserts is measured in."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec


def measuring_cell(spec: Spec, cells: Sequence[Cell]) -> Cell | None:
    """The one of these cells that is likely to have the most asserts and tests. None where reach is off.

    It follows from the matrix alone, so that sessions on different machines agree on it.
    """

    def fitness(cell: Cell) -> tuple[bool, int, bool, bool, bool]:
        settings = cell.settings
        return (
            settings["asserts"] == "on",
            len(cell.suites),
            not cell.sanitizer,
            settings.get("abi_checks") == "on",
            settings.get("optimized") == "off",
        )

    return max(cells, key=fitness, default=None) if spec.audits.reach == "on" else None
