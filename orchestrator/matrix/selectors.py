"""Selectors: which cells a part of the matrix speaks of."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from orchestrator.errors import UserError, nearest
from orchestrator.matrix.fields import SWITCH_WORDS, Selector
from orchestrator.results.model import Settings

KeyPath = tuple[str | int, ...]


class MatrixError(UserError):
    """A mistake at a place in the matrix file. The loader turns the place into a line."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


def fold(value: str) -> str:
    return SWITCH_WORDS.get(value.lower(), value.lower())


def selects(selectors: Sequence[Selector], settings: Settings) -> bool:
    return any(
        all(key in settings and fold(settings[key]) in map(fold, values) for key, values in selector.items())
        for selector in selectors
    )


def check_selectors(selectors: Sequence[Selector], valid: Mapping[str, Collection[str]], path: KeyPath) -> None:
    """Refuses a name that nothing has, as that selector would silently select nothing."""
    for index, selector in enumerate(selectors):
        for key, values in selector.items():
            if key not in valid:
                raise MatrixError((*path, index, key), f"unknown setting '{key}'. {nearest(key, valid)}")
            for position, value in enumerate(values):
                if fold(value) not in map(fold, valid[key]):
                    message = f"`{key}` has no value '{value}'. {nearest(value, valid[key])}"
                    raise MatrixError((*path, index, key, position), message)
