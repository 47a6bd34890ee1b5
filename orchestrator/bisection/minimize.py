"""Finds the few items that matter among many, with a number of trials that grows as their logarithm."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def halvings(count: int) -> int:
    """Returns how many trials single out one of `count` items."""
    return max(count - 1, 0).bit_length()


def smallest(items: Sequence[T], fails: Callable[[frozenset[T], int], bool]) -> list[T]:
    """Returns a set that fails, and does not without any one of its items.

    All items together must fail, and the empty set must pass. `fails` also gets an estimate of the trials that are
    left. It is never called twice with one set.
    """
    left = 0

    @cache
    def ask(chosen: frozenset[T]) -> bool:
        return bool(chosen) and fails(chosen, left)

    needed: frozenset[T] = frozenset()
    rest = list(items)
    while rest and not ask(needed):
        # The shortest run of items that fails with those already found ends in a further one that is needed.
        passing, failing = 0, len(rest)
        while failing - passing > 1:
            left = halvings(failing - passing)
            middle = (passing + failing) // 2
            if ask(needed.union(rest[:middle])):
                failing = middle
            else:
                passing = middle
        needed |= {rest[failing - 1]}
        rest, left = rest[: failing - 1], 0
    # Where one item undoes another, the search may have kept one too many.
    while spare := [item for item in items if item in needed and ask(needed - {item})]:
        needed -= {spare[0]}
    return [item for item in items if item in needed]
