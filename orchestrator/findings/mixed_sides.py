"""Ties failing tests to the types about which the project and a prebuilt library may disagree."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.findings.drafts import Draft
from orchestrator.kinds import kind_named

_MOST_NAMED = 3


def _could_explain(note: Draft, failure: Draft) -> bool:
    """Tells whether each failing cell may mix the sides. A cell that does not shows that the fault is elsewhere."""
    on_one_side: dict[str, set[str]] = {}
    for cell, tests in failure.affected.items():
        mix = note.mixes.get(cell)
        if not mix or (tests and mix.other_tests.issuperset(tests)):
            return False
        if len(mix.sides) == 1:
            on_one_side.setdefault(mix.library, set()).update(mix.sides)
    # Of two cells with one library and different sides, one agrees with it.
    return all(len(sides) == 1 for sides in on_one_side.values())


def _pointers(failure: Draft, notes: Sequence[Draft]) -> list[str]:
    mixes = [note.mixes[next(iter(failure.affected))] for note in notes if _could_explain(note, failure)]
    lines = [f"A prebuilt library could explain it: {mix.text}" for mix in mixes[:_MOST_NAMED]]
    if (rest := len(mixes) - _MOST_NAMED) > 0:
        lines.append(f"So could {rest} more of the `layout` notes.")
    return lines


def point_to_prebuilt_types(drafts: Sequence[Draft]) -> None:
    """Adds to the details of the drafts about failing tests and differing output."""
    notes = [draft for draft in drafts if draft.mixes]
    for draft in drafts:
        if draft.affected and (kind_named(draft.kind).origin == "tests" or draft.kind == "output"):
            draft.details = [*_pointers(draft, notes), *draft.details]
