"""Words the findings about types that change with a switch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.audits.layout.comparison import Change, Sides, differences, members_at_fault, side_by_side
from orchestrator.audits.layout.prebuilt import PrebuiltType
from orchestrator.audits.layout.scan import ChangedType, LayoutFacts
from orchestrator.findings.drafts import Draft, Mix, Part
from orchestrator.results.model import CellResult, Gap
from orchestrator.text import some

_MOST_LISTED = 200
SIDE_NAMES = Sides("with asserts", "with NDEBUG")
_PREBUILT_REMEDY = (
    "Link each cell with a library that was built on its side of NDEBUG, or compile the files that use this type as "
    "the library was compiled."
)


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


def _size(change: Change, sides: Sides) -> str:
    if not change.on.measured:
        return "No instance of this template showed the change, so its members were compared as they are written."
    if change.on.size == change.off.size:
        return f"Its size is {change.on.size} bytes both ways, so comparing sizes would not show this."
    return f"Its size is {change.on.size} bytes {sides.on}, and {change.off.size} {sides.off}."


def _details(entries: Sequence[ChangedType], sides: Sides) -> Iterator[str]:
    members = differences(entries[0].change)
    yield _size(entries[0].change, sides)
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


def _side_name(side: str) -> str:
    return SIDE_NAMES.on if side == "on" else SIDE_NAMES.off


def _about_library(entry: PrebuiltType) -> str:
    library = entry.library
    if not library:
        return "It is not known which library holds its code, nor how that was built."
    if library.side:
        return f"{library.name} was built {_side_name(library.side)}: {library.evidence}."
    return f"It is not known how {library.name} was built{f', but {library.evidence}' if library.evidence else ''}."


def _prebuilt_details(by_cell: Mapping[str, PrebuiltType]) -> Iterator[str]:
    first = next(iter(by_cell.values()))
    yield f"It is defined at {first.defined_at}. The project needs the library's `{first.symbol}`."
    yield _size(first.change, SIDE_NAMES)
    cells: dict[str, list[str]] = {}
    for cell, entry in by_cell.items():
        cells.setdefault(_about_library(entry), []).append(cell)
    yield from (text if len(cells) == 1 else f"{some(names, _MOST_LISTED)}: {text}" for text, names in cells.items())
    if mixed := [cell for cell, entry in by_cell.items() if entry.is_mixed]:
        yield f"The two sides are mixed in {some(mixed, _MOST_LISTED)}."


def _mix(entry: PrebuiltType) -> Mix:
    sides = " and ".join(map(_side_name, entry.used_on)) or "where the project sets NDEBUG itself"
    text = (
        f"{entry.name}, at {entry.defined_at}, changes its layout with NDEBUG, and {entry.location} uses it {sides}. "
        f"{_about_library(entry)}"
    )
    library = entry.library.identity if entry.library else ""
    return Mix(text, library, frozenset(entry.used_on), frozenset(entry.other_tests))


def prebuilt_drafts(facts: Mapping[str, Sequence[PrebuiltType]]) -> Iterator[Draft]:
    """Yields a note for each type that the project shares with a prebuilt library."""
    seen: dict[str, dict[str, PrebuiltType]] = {}
    for cell, entries in facts.items():
        for entry in entries:
            seen.setdefault(entry.name, {})[cell] = entry
    for name, by_cell in sorted(seen.items()):
        first = next(iter(by_cell.values()))
        yield Draft(
            kind="layout",
            key=("prebuilt", name),
            title=f"{name}, of a prebuilt library ({first.defined_at.file}), changes its layout with NDEBUG",
            affected={cell: [] for cell in by_cell},
            passing=[],
            severity="note",
            location=first.location,
            excerpt=first.excerpt,
            details=list(_prebuilt_details(by_cell)),
            tables=[side_by_side(first.change, SIDE_NAMES)],
            remedy=_PREBUILT_REMEDY,
            mixes={cell: _mix(entry) for cell, entry in by_cell.items() if not entry.is_matched},
        )
