"""Bounds the work of the analysis. It counts steps and not seconds, so that every machine gives the same answer."""

from __future__ import annotations

MOST_STEPS = 2_000_000
"""What one assert may take, which is a few seconds."""
STEPS_PER_ASSERT = 100_000
"""What each further assert adds, so that many hard ones cannot each take the most."""


class OverBudgetError(Exception):
    """The steps are used up, so the answer is `unknown`."""


class Budget:
    """The steps that are left."""

    def __init__(self) -> None:
        self._left, self._reserve = MOST_STEPS, 0

    def start_assert(self) -> None:
        self._left = min(max(self._left, 0) + STEPS_PER_ASSERT, MOST_STEPS)
        self._reserve = self._left // 3

    @property
    def is_low(self) -> bool:
        """Whether the rest is needed to finish the functions that have been begun."""
        return self._left < self._reserve

    def spend(self, steps: int) -> None:
        """Takes some steps, and raises `OverBudgetError` if there were too few."""
        self._left -= steps
        if self._left < 0:
            raise OverBudgetError
