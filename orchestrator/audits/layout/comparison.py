"""The layouts of types on the two sides of a switch: which types change, and which merely hold one that does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Literal

from pydantic import Field

from orchestrator.results.model import Record, Table

BASE = "(base)"
_LONGEST_TYPE = 60
Origin = Literal["header", "source", "foreign"]
"""Where a type is defined: in a header of the project, in one of its compiled files, or elsewhere."""


class Member(Record):
    name: str
    type: str
    """As the source spells it."""
    form: str
    """What of the type matters in memory. All pointers have one form, and so have all classes."""
    holds: str = ""
    """The class or enum that it holds by value."""
    offset: int | None
    """In bits. None for a virtual base."""
    size: int
    """In bytes."""
    width: int | None = None
    """Of a bit-field."""


class Layout(Record):
    name: str
    file: str
    line: int | None
    size: int
    alignment: int | None = None
    """Where the source sets it."""
    members: list[Member] = Field([])
    virtuals: list[str] = Field([])
    """Those that the class adds to its bases', in order."""


class Change(Record):
    on: Layout
    off: Layout
    holders: dict[str, str] = Field({})
    """The types in the project's headers that change because they hold this one, each with its file."""


Layouts = Mapping[str, Layout]


def family(name: str) -> str:
    """A name without template arguments."""
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name


def short_name(name: str) -> str:
    return family(name).rpartition("::")[2]


def _shapes(layouts: Layouts) -> Callable[[str], int]:
    """Gives equal numbers for types that are alike in memory, whatever they are called."""

    @cache
    def shape(name: str) -> int:
        if not (layout := layouts.get(name)):
            return 0
        members = ((part.name, part.form, part.offset, part.width, shape(part.holds)) for part in layout.members)
        return hash((layout.size, layout.alignment, *members, *layout.virtuals))

    return shape


def _reachable(start: str, edges: Callable[[str], Iterable[str]]) -> set[str]:
    found, queue = set(), list(edges(start))
    while queue:
        if (name := queue.pop()) not in found:
            found.add(name)
            queue += edges(name)
    return found


def _is_argument(name: str, of: str) -> bool:
    return name in of and bool(re.search(rf"[<, ]{re.escape(name)}\s*(?:const\s*)?[,>\[]", of))


class Comparison:
    def __init__(self, on: Layouts, off: Layouts, origin: Callable[[str], Origin]) -> None:
        self._on, self._off, self._origin = on, off, origin
        self._shape_on, self._shape_off = _shapes(on), _shapes(off)
        self._changed = {name for name in on.keys() & off.keys() if self._shape_on(name) != self._shape_off(name)}
        self._held = {name: self._holds(on[name]) & self._holds(off[name]) for name in self._changed}
        # Storage such as `char bytes[sizeof(T)]` holds a T as well.
        self._arguments = {
            name: {
                other
                for other in self._changed
                if _is_argument(other, name) and name not in _reachable(other, self._held.__getitem__)
            }
            for name in self._changed
        }

    def _holds(self, layout: Layout) -> set[str]:
        return {member.holds for member in layout.members} & self._changed

    def _origin_of(self, name: str) -> Origin:
        return self._origin(self._on[name].file)

    def _changes_itself(self, name: str) -> bool:
        on, off = self._on[name], self._off[name]
        if on.virtuals != off.virtuals or [part.name for part in on.members] != [part.name for part in off.members]:
            return True
        if self._arguments[name]:
            return False
        return not self._held[name] or any(
            (one.form, one.width) != (other.form, other.width)
            or (one.holds != other.holds and self._shape_on(one.holds) != self._shape_off(other.holds))
            for one, other in zip(on.members, off.members, strict=True)
        )

    def _is_cause(self, name: str) -> bool:
        """A dependency's type cannot be fixed here, so the project's type that holds it takes the blame."""

        def foreign_parts(holder: str) -> list[str]:
            parts = self._held[holder] - self._arguments[name]
            return [part for part in parts if self._origin_of(part) == "foreign"]

        return any(map(self._changes_itself, [name, *_reachable(name, foreign_parts)]))

    def changes(self) -> list[Change]:
        """The types in the project's headers that are the cause of a difference."""
        ours = sorted(name for name in self._changed if self._origin_of(name) == "header")
        parts = {name: _reachable(name, lambda holder: self._held[holder] | self._arguments[holder]) for name in ours}
        return [
            Change(
                on=self._on[name],
                off=self._off[name],
                holders={holder: self._on[holder].file for holder in ours if name in parts[holder]},
            )
            for name in filter(self._is_cause, ours)
        ]

    def renamed(self) -> list[str]:
        """The types that change their name along with their layout, as through an inline namespace."""

        def alone(here: Layouts, there: Layouts) -> dict[tuple[str, str], str]:
            own = (layout for name, layout in here.items() if name not in there)
            return {(entry.file, short_name(entry.name)): entry.name for entry in own}

        on, off = alone(self._on, self._off), alone(self._off, self._on)
        pairs = ((on[place], off[place]) for place in on.keys() & off.keys() if self._origin(place[0]) == "header")
        return sorted(one for one, other in pairs if self._shape_on(one) != self._shape_off(other))


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"


def _brief(name: str) -> str:
    """Compilers spell out every default template argument."""
    return name if len(name) <= _LONGEST_TYPE else re.sub(r"<.*>", "<...>", name)


def _entries(layout: Layout) -> dict[str, tuple[str, str]]:
    """By the label of a row: what it is, and where."""
    entries = {"(size)": (_bytes(layout.size), "")}
    if layout.alignment:
        entries["(alignment)"] = _bytes(layout.alignment), ""
    for member in layout.members:
        size = _bytes(member.size) if member.width is None else f"{member.width} bit{'s' * (member.width != 1)}"
        place = "virtual" if member.offset is None else f"at {member.offset // 8}"
        if member.width is not None and member.offset is not None:
            place += f", bit {member.offset % 8}"
        if member.name == BASE:
            entries[f"base {member.type}"] = size, place
        else:
            entries[member.name] = f"{_brief(member.type)}, {size}", place
    for position, signature in enumerate(layout.virtuals, 1):
        entries[f"virtual {signature}"] = "virtual function", f"number {position}"
    return entries


def differences(change: Change) -> tuple[list[str], list[str], list[str]]:
    """The parts that only the on side has, those that only the off side has, and those that change or move."""
    on, off = _entries(change.on), _entries(change.off)
    altered = [label for label in on if label in off and on[label] != off[label] and label != "(size)"]
    return [label for label in on if label not in off], [label for label in off if label not in on], altered


def side_by_side(change: Change, headings: tuple[str, str]) -> Table:
    on, off = _entries(change.on), _entries(change.off)
    labels, position = list(on), 0
    for label in off:
        if label not in on:
            labels.insert(position, label)
        position = labels.index(label) + 1
    rows = [
        [label, *(": ".join(filter(None, reversed(side.get(label, ("-", ""))))) for side in (on, off))]
        for label in labels
    ]
    retyped = [index for index, label in enumerate(labels) if on.get(label, [""])[0] != off.get(label, [""])[0]]
    moved = [index for index, row in enumerate(rows) if row[1] != row[2]]
    # Members that are only pushed along are the effect, so they are marked only where nothing else explains it.
    marked = retyped if any(retyped) else moved
    return Table(title=change.on.name, columns=["member", *headings], rows=rows, marked=marked)
