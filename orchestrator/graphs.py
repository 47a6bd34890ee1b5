"""Walks over graphs, such as those of build steps, includes and types."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], neighbors: Callable[[T], Iterable[T]]) -> set[T]:
    """The starting nodes, and all that any path leads to from them."""
    found: set[T] = set()
    queue = list(starts)
    while queue:
        node = queue.pop()
        if node not in found:
            found.add(node)
            queue += neighbors(node)
    return found
