"""Turns stored fixes into the new text of their files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import UserError
from orchestrator.fixes.candidates import read_source
from orchestrator.fixes.source import NoFixError
from orchestrator.results.fixes import Fix


class Change(NamedTuple):
    """One file before and after its fixes."""

    path: Path
    old: bytes
    new: bytes
    fixes: int


def _change(root: Path, name: str, fixes: Sequence[Fix]) -> Change | None:
    try:
        source = read_source(root, name)
    except NoFixError:
        return None
    if any(fix.content != source.content for fix in fixes):
        return None
    try:
        new = source.edited(edit for fix in fixes for edit in fix.edits)
    except (NoFixError, IndexError):
        raise UserError(f"the report is damaged: its edits do not fit {name}. Run buildparity again.") from None
    return Change(root.resolve() / source.name, source.data, new, len(fixes))


def changes_for(root: Path, fixes: Sequence[Fix]) -> tuple[list[Change], list[str]]:
    """Returns the changes, and the names of the files that are no longer as the report saw them."""
    names = sorted({fix.file for fix in fixes})
    changes = {name: _change(root, name, [fix for fix in fixes if fix.file == name]) for name in names}
    return [change for change in changes.values() if change], [name for name in names if not changes[name]]
