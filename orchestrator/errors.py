"""The errors that end a command, and the two ways in which a question to a tool can fail."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input or a missing tool."""

    exit_code = 2


class NoVerdictError(UserError):
    """The input was fine, but the question could not be answered."""

    exit_code = 3


class NotCheckedError(Exception):
    """A question got no answer, which becomes a gap. The text completes "not checked, because ..."."""

    def __init__(self, reason: str, remedy: str, *, blocks: bool = True) -> None:
        """The remedy must fit the cause. Leave it empty where the user can do nothing."""
        super().__init__(reason)
        self.remedy, self.blocks = remedy, blocks

    def within(self, prefix: str) -> NotCheckedError:
        """Returns the same error, with words before its reason that say where it happened."""
        return NotCheckedError(f"{prefix}{self}", self.remedy, blocks=self.blocks)


class CompileError(Exception):
    """A compiler rejected the project's code. The text is its first error."""

    def __init__(self, first_error: str, output: str) -> None:
        super().__init__(first_error)
        self.output = output
        """All that the compiler said."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or else lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:200], by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}." if names else "There are none."
