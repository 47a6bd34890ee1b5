"""The layouts of types on the two sides of a switch: which types change, and which merely hold one that does."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from pydantic import Field

from orchestrator.graphs import reachable
from orchestrator.results.model import Record, Table
from orchestrator.toolchain.layouts import BASE, Layout, Layouts

_LONGEST_TYPE = 60
Origin = Literal["header", "source", "foreign"]
"""Where a type is defined: in a header of the project, in one of its compiled files, or elsewhere."""


class Change(Record):
    """A type whose layout differs between the two sides."""

    on: Layout
    off: Layout
    holders: dict[str, str] = Field({})
    """The types in the project's headers that change because they hold this one, each with its file."""


def family(name: str) -> str:
    """Returns a name without template arguments."""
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


def _is_argument(name: str, of: str) -> bool:
    return name in of and bool(re.search(rf"[<, ]{re.escape(name)}\s*(?:const\s*)?[,>\[]", of))


class Comparison:
    """Compares all types of one translation unit on the two sides."""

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
                if _is_argument(other, name) and name not in reachable(self._held[other], self._held.__getitem__)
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
        """Tells whether a type is to be reported.

        A dependency's type cannot be fixed here, so the project's type that holds it takes the blame.
        """

        def foreign_parts(holder: str) -> list[str]:
            parts = self._held[holder] - self._arguments[name]
            return [part for part in parts if self._origin_of(part) == "foreign"]

        return any(map(self._changes_itself, reachable([name], foreign_parts)))

    def _parts(self, name: str) -> set[str]:
        return self._held[name] | self._arguments[name]

    def changes(self) -> list[Change]:
        """Returns the types in the project's headers that are the cause of a difference."""
        in_headers = sorted(name for name in self._changed if self._origin_of(name) == "header")
        parts = {name: reachable(self._parts(name), self._parts) for name in in_headers}
        return [
            Change(
                on=self._on[name],
                off=self._off[name],
                holders={holder: self._on[holder].file for holder in in_headers if name in parts[holder]},
            )
            for name in filter(self._is_cause, in_headers)
        ]

    def renamed(self) -> list[str]:
        """Returns the types that change their name along with their layout, as through an inline namespace."""

        def alone(here: Layouts, there: Layouts) -> dict[tuple[str, str], str]:
            own = (layout for name, layout in here.items() if name not in there)
            return {(entry.file, short_name(entry.name)): entry.name for entry in own}

        on, off = alone(self._on, self._off), alone(self._off, self._on)
        pairs = ((on[place], off[place]) for place in on.keys() & off.keys() if self._origin(place[0]) == "header")
        return sorted(one for one, other in pairs if self._shape_on(one) != self._shape_off(other))


class Sides(NamedTuple):
    """What reports call the two sides of a switch."""

    on: str
    off: str


class _Entry(NamedTuple):
    """One row of a layout's table, on one side."""

    what: str
    where: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.what}" if self.where else self.what


class MemberDifferences(NamedTuple):
    """The labels of the rows in which two layouts differ."""

    only_on: list[str]
    only_off: list[str]
    altered: list[str]


def _amount(number: int, unit: str) -> str:
    return f"{number} {unit}" if number == 1 else f"{number} {unit}s"


def _brief(name: str) -> str:
    """Shortens a long type, as compilers spell out every default template argument."""
    return name if len(name) <= _LONGEST_TYPE else re.sub(r"<.*>", "<...>", name)


def _entries_as_written(layout: Layout) -> dict[str, _Entry]:
    entries = {}
    for position, member in enumerate(layout.members, 1):
        label = f"base {member.type}" if member.name == BASE else member.name
        entries[label] = _Entry(_brief(member.type), f"member {position}")
    return entries | _virtual_entries(layout)


def _virtual_entries(layout: Layout) -> dict[str, _Entry]:
    numbered = enumerate(layout.virtuals, 1)
    return {f"virtual {signature}": _Entry("virtual function", f"number {number}") for number, signature in numbered}


def _entries(layout: Layout) -> dict[str, _Entry]:
    """Returns the rows of a layout's table, by their labels."""
    if not layout.measured:
        return _entries_as_written(layout)
    entries = {"(size)": _Entry(_amount(layout.size, "byte"))}
    if layout.alignment:
        entries["(alignment)"] = _Entry(_amount(layout.alignment, "byte"))
    for member in layout.members:
        size = _amount(member.size, "byte") if member.width is None else _amount(member.width, "bit")
        place = "virtual" if member.offset is None else f"at {member.offset // 8}"
        if member.width is not None and member.offset is not None:
            place += f", bit {member.offset % 8}"
        if member.name == BASE:
            entries[f"base {member.type}"] = _Entry(size, place)
        else:
            entries[member.name] = _Entry(f"{_brief(member.type)}, {size}", place)
    return entries | _virtual_entries(layout)


def differences(change: Change) -> MemberDifferences:
    on, off = _entries(change.on), _entries(change.off)
    return MemberDifferences(
        only_on=[label for label in on if label not in off],
        only_off=[label for label in off if label not in on],
        altered=[label for label in on if label in off and on[label] != off[label] and label != "(size)"],
    )


def side_by_side(change: Change, headings: Sides) -> Table:
    on, off = _entries(change.on), _entries(change.off)
    labels, position = list(on), 0
    for label in off:
        if label not in on:
            labels.insert(position, label)
        position = labels.index(label) + 1
    absent = _Entry("-")
    rows = [[label, str(on.get(label, absent)), str(off.get(label, absent))] for label in labels]
    marked = [index for index, row in enumerate(rows) if row[1] != row[2]]
    return Table(title=change.on.name, columns=["member", *headings], rows=rows, marked=marked)


def members_at_fault(change: Change) -> list[str]:
    """Returns the members that cause a change.

    Members that are only pushed along are the effect, so they count only where nothing else explains it.
    """
    on, off, absent = _entries(change.on), _entries(change.off), _Entry("-")
    labels = [label for label in on | off if label != "(size)" and on.get(label) != off.get(label)]
    return [label for label in labels if on.get(label, absent).what != off.get(label, absent).what] or labels
