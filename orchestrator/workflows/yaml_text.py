"""Writes the user's values into a workflow, as text or as the user's own workflow code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence

# GitHub wants a boolean or a number under these keys.
_LITERALS = {"continue-on-error": r"true|false", "timeout-minutes": r"[1-9][0-9]*"}


def quoted(value: str) -> str:
    """A YAML string on one line. GitHub evaluates the expressions in it."""
    escaped = (
        character if character.isprintable() else f"\\U{ord(character):08x}"
        for character in json.dumps(value, ensure_ascii=False)
    )
    return "".join(escaped)


def text(value: str, *waived: str) -> str:
    """The rest of a line on which GitHub evaluates expressions, such that it gets `value` back as it is."""
    escaped = value.replace("${{", "${{ '$' }}{{")
    if escaped != value:
        waived = (*waived, "obfuscation")
    return quoted(escaped) + _waiver(waived)


def _waiver(audits: Sequence[str]) -> str:
    """In the file itself, so that the user's repository needs no configuration for zizmor."""
    return f" # zizmor: ignore[{','.join(audits)}]" if audits else ""


def pin_waiver(action: str) -> str:
    """Only GitHub's own actions are excused from being pinned to a commit."""
    needs_one = action.startswith("actions/") and not re.search(r"@[0-9a-f]{40}$", action)
    return _waiver(["unpinned-uses"] if needs_one else [])


def _step_lines(step: Mapping[str, str | Mapping[str, str]]) -> Iterator[str]:
    for key, value in step.items():
        if not isinstance(value, str):
            yield from [f"{key}:"] if value else []
            yield from (f"  {quoted(name)}: {quoted(entry)}" for name, entry in value.items())
        elif key in _LITERALS and re.fullmatch(_LITERALS[key], value.lower()):
            yield f"{key}: {value.lower()}"
        else:
            yield f"{key}: {quoted(value)}{pin_waiver(value) if key == 'uses' else ''}"


def users_step(step: Mapping[str, str | Mapping[str, str]]) -> str:
    """An entry of `ci.steps`, as an item of a list that starts in the first column."""
    return "- " + "\n  ".join(_step_lines(step))
