"""How types lie in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

BASE = "(base)"


# These two are no `Record`s, which are slower to make. One unit may have 50,000 of them.
@dataclass(frozen=True, slots=True, kw_only=True)
class Member:
    """A data member or a base class."""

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """How one class, union or enum lies in memory."""

    name: str
    file: str
    line: int | None
    size: int
    alignment: int | None = None
    """Where the source sets it."""
    members: list[Member] = field(default_factory=list)
    virtuals: list[str] = field(default_factory=list)
    """Those that the class adds to its bases', in order."""
    measured: bool = True
    """False for a template that was only read, which has no sizes or offsets."""


Layouts = Mapping[str, Layout]
