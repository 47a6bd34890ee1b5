"""The stored list of a project's asserts, and its totals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from orchestrator.results.base import Record

Effect = Literal["changes-state", "none", "unknown"]
Line = tuple[str, int]
"""The file and line of a row."""


class AssertRow(Record):
    """The asserts of one source line."""

    file: str
    line: int
    """Where the macro's name stands."""
    expression: str
    macro: str = "assert"
    """The assert macro that it is or leads to."""
    live: list[str] = []
    """The cells that compile it with its check on."""
    reached: bool | None = None
    """Whether a test evaluated it. None where that was not measured, or is not meant to happen."""
    effect: Effect = "unknown"


class AssertCounts(Record):
    """The totals of a list of asserts."""

    total: int
    live: int
    reached: int | None = None
    """None where reach was not measured."""
    unreached: int = 0
    change_state: int = 0

    @classmethod
    def of(cls, rows: Sequence[AssertRow]) -> AssertCounts:
        measured = [row.reached for row in rows if row.reached is not None]
        return cls(
            total=len(rows),
            live=sum(bool(row.live) for row in rows),
            reached=sum(measured) if measured else None,
            unreached=measured.count(False),
            change_state=sum(row.effect == "changes-state" for row in rows),
        )
