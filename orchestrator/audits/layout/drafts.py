"""Words the findings about types that change with a switch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.audits.layout.comparison import Sides, differences, members_at_fault, side_by_side
from orchestrator.audits.layout.scan import ChangedType, LayoutFacts
from orchestrator.findings.drafts import Draft, Part
from orchestrator.results.model import CellResult, Gap
from orchestrator.text import some

_MOST_LISTED = 200


def type_gaps(kind: str, facts: Mapping[str, LayoutFacts], results: Sequence[CellResult]) -> list[Gap]:
    """Returns the gaps of all cells, without those about a header whose compile error is already a finding."""
    failures = (failure for result in results for failure in result.failures if failure.kind == "compile")
    broken = {failure.location.file for failure in failures if failure.location}
    gaps = []
    for cell, found in facts.items():
        gaps += [Gap(check=kind, cells=[cell], reason=reason, blocks=False) for reason in found.gaps]
        for gap in found.unchecked:
            if not (gap.files and broken.issuperset(gap.files)):
                in_cell = gap.model_copy()
                in_cell.cells = [cell]
                gaps.append(in_cell)
    return gaps


def _was_seen(file: str, found: LayoutFacts) -> bool:
    return not found.gaps and all(gap.files and file not in gap.files for gap in found.unchecked)


def _details(entries: Sequence[ChangedType], sides: Sides) -> Iterator[str]:
    change = entries[0].change
    members = differences(change)
    if not change.on.measured:
        yield "No instance of this template showed the change, so its members were compared as they are written."
    elif change.on.size == change.off.size:
        yield f"Its size is {change.on.size} bytes both ways, so comparing sizes would not show this."
    else:
        yield f"Its size is {change.on.size} bytes {sides.on}, and {change.off.size} {sides.off}."
    lists = {
        f"Only {sides.on}": members.only_on,
        f"Only {sides.off}": members.only_off,
        "Moved or changed": members.altered,
        "Instances": sorted({name for entry in entries for name in entry.instances if name != entry.name}),
        "Types that contain it, and change with it": sorted({name for one in entries for name in one.change.holders}),
    }
    yield from (f"{heading}: {some(names, _MOST_LISTED)}" for heading, names in lists.items() if names)


def type_drafts(kind: str, facts: Mapping[str, LayoutFacts], title: str, sides: Sides) -> Iterator[Draft]:
    """Yields one draft for each public type.

    `title` follows its name, and `sides` says what on and off mean. A cell that sees the change fails, whichever side
    it is on. So a baseline holds for any part of the matrix.
    """
    seen: dict[tuple[str, str], dict[str, ChangedType]] = {}
    for cell, found in facts.items():
        for entry in found.types:
            if entry.public_in:
                seen.setdefault((entry.name, entry.location.file), {})[cell] = entry
    for key, by_cell in sorted(seen.items()):
        entries = list(by_cell.values())
        yield Draft(
            kind=kind,
            key=key,
            title=f"{entries[0].name} {title}",
            affected={cell: [] for cell in by_cell},
            passing=[cell for cell, found in facts.items() if cell not in by_cell and _was_seen(key[1], found)],
            parts=[Part(cell, name) for cell, entry in by_cell.items() for name in members_at_fault(entry.change)],
            location=entries[0].location,
            excerpt=entries[0].excerpt,
            details=list(_details(entries, sides)),
            tables=[side_by_side(entries[0].change, sides)],
        )
