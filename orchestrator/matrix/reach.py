"""Whether the reach of asserts is measured, and in which cell's configuration."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec

SMALL_BUILD = 300
"""The most compilations that `init` and the nightly will pay for twice, unasked."""


def is_left_open(spec: Spec) -> bool:
    """Whether the matrix says nothing of reach."""
    return "reach" not in spec.audits.model_fields_set


def measuring_cell(spec: Spec, cells: Sequence[Cell], if_small: bool = False) -> Cell | None:
    """The one of these cells that is likely to have the most asserts and tests. None where reach is not wanted.

    It follows from the matrix alone, so that sessions on different machines agree on it.
    """

    def fitness(cell: Cell) -> tuple[bool, int, bool, bool, bool, int]:
        settings = cell.settings
        return (
            settings["asserts"] == "on",
            len(cell.suites),
            not cell.sanitizer,
            settings.get("abi_checks") == "on",
            settings.get("optimized") == "off",
            # A preset may hide a sanitizer, and `init` puts the plainest one for debugging last.
            cells.index(cell) if cell.from_preset else -1,
        )

    is_wanted = spec.audits.reach == "on" or (if_small and is_left_open(spec))
    return max(cells, key=fitness, default=None) if is_wanted else None
