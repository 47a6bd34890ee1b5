"""The errors that users are meant to see. A failed build or test is data, never one of these."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input or a missing tool."""

    exit_code = 2


class NoVerdictError(UserError):
    """The input was fine, but the question could not be answered."""

    exit_code = 3


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or else lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:200], by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}." if names else "There are none."
