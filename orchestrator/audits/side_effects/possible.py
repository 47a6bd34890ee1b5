"""`possible-side-effect`: an assert that hands something writable to code that cannot be seen."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.findings.drafts import Draft
from orchestrator.kinds import KINDS

KIND = "possible-side-effect"


def as_possible(certain: Draft, expression: str, is_changed: bool) -> Draft:
    """Takes the draft that the assert would have as a side effect, and makes it say no more than is known."""
    return replace(
        certain,
        kind=KIND,
        title=f"The assert `{expression}` may change state, and a release build removes it",
        severity="warning" if is_changed else None,
        remedy=KINDS[KIND].fix,
    )
