"""What a function does to memory, stated so that it holds for every caller."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from orchestrator.audits.side_effects.constants import ANY, Results
from orchestrator.toolchain.ir.code import ANY_FIELD, Site

POINTEE = "*"
"""The step from a pointer to what it points to."""
FORWARD, BACK = "+", "-"
"""The step to another element, or from a number to one that is made from it."""
VARARGS = "+"
"""Follows the number of a parameter, to stand for the list of the arguments from there on."""
_NO_FIELDS = (POINTEE, FORWARD, BACK, ANY_FIELD)
ATOMIC_FIELDS = {"_M_i", "_M_base", "__a_", "__a_value"}
"""Those in which the C++ libraries keep the value of an atomic number."""
_DEEPEST = 4
_LONGEST = 16

Root = Literal["parameter", "global", "static", "outer", "own", "heap", "world", "constant", "unknown"]


class Place(NamedTuple):
    """Some memory, by the way that leads to it. A value is given as the place that it would point to.

    The way starts where a `parameter` points, at a `global` or a function's `static` variable, at an `outer` variable
    of the function around an assert, or at the function's `own` variables or `heap` memory. The `world` is all that
    lies outside the program.
    """

    root: Root
    key: str = ""
    path: tuple[str, ...] = ()
    """Names of fields, and the steps above."""

    @property
    def is_own(self) -> bool:
        return self.root in ("own", "heap")

    @property
    def fields(self) -> list[str]:
        return [step for step in self.path if step not in _NO_FIELDS]

    @property
    def field(self) -> str | None:
        """The field that holds it, by which the function's own objects keep their contents apart."""
        last = next((step for step in reversed(self.path) if step not in (FORWARD, BACK)), POINTEE)
        return None if last in _NO_FIELDS else last

    @lru_cache(maxsize=1 << 13)  # noqa: B019 - a place is a small value
    def then(self, step: str) -> Place:
        """Goes one step further.

        Paths stay short: one that runs in a circle stops at some element of the first round.
        """
        path = self.path
        if self.root in ("constant", "unknown", "world"):
            return self
        if self.is_own:
            return self if step in (FORWARD, BACK) else Place(self.root, self.key, (step,))
        if step in (FORWARD, BACK) and path[-1:] in ((FORWARD,), (BACK,)):
            path = path[:-1]
        elif step == POINTEE and path.count(POINTEE) >= _DEEPEST:
            path, step = path[: len(path) - path[::-1].index(POINTEE)], FORWARD
        elif step == POINTEE and self.field and (self.field, POINTEE) in pairwise(path):
            path, step = path[: list(pairwise(path)).index((self.field, POINTEE)) + 2], FORWARD
        elif len(path) >= _LONGEST and step != POINTEE:
            return self
        return Place(self.root, self.key, (*path, step))

    def contains(self, other: Place) -> bool:
        """Tells whether the way to the other leads through this one."""
        return self[:2] == other[:2] and other.path[: len(self.path)] == self.path


CONSTANT = Place("constant")
UNKNOWN = Place("unknown")
WORLD = Place("world")
NEW = Place("heap")
"""In a summary, all the memory that the function allocates."""

Places = frozenset[Place]


def parameter(number: int, *path: str) -> Place:
    return Place("parameter", str(number), path)


Change = Literal["other", "up", "down", "set", "clear", "restore", "lock", "unlock", "handle", "output", "result"]
"""How a write changes its place. A `handle` is a file, or memory that is freed. `output` is text for a stream. A
`result` is written only where the caller hands over the address of a variable or a field.
"""


class Step(NamedTuple):
    """One link of a witness: a call, or the write at its end."""

    site: Site
    callee: str = ""
    """The symbol. Empty for a write."""
    text: str = ""
    """What is written, as the function names it, or what a library's function does."""


class Write(NamedTuple):
    """A change to one of some places, all of which outlive the function."""

    targets: Places
    change: Change = "other"
    values: Places = frozenset()
    """What is written, where that may turn out to be an earlier value."""
    results: Results = ANY
    """What the function can return after it."""
    after: frozenset[str] = frozenset()
    """The counters that were lowered on the way to it, as before a reference count frees its object."""
    is_doubtful: bool = False
    """It may well change no state, as when it fills a cache."""
    chain: tuple[Step, ...] = ()
    is_possible: bool = False
    """It is not known to happen, as its code or the origin of its pointer cannot be seen."""
    amount: int | None = None
    """By how much it goes up or down."""

    @property
    def is_certain(self) -> bool:
        return not (self.is_possible or self.is_doubtful)


@dataclass(frozen=True)
class Summary:
    """All that a caller must know of a function."""

    writes: tuple[Write, ...] = ()
    flows: tuple[tuple[Place, Places], ...] = ()
    """Each place with the values that are stored there."""
    returned: Places = frozenset({CONSTANT})
    is_partial: bool = False
    """It may do more, through code that could not be seen."""


class Pointer(NamedTuple):
    """The callee of a call through a variable or a field."""

    site: Site
    name: str = ""
    """Empty where the code does not say it."""
    is_parameter: bool = False


class Virtual(NamedTuple):
    """The callee of a virtual call, which the code does not name."""

    site: Site
    direct: frozenset[str]
    """The names of the functions that the same line calls directly."""


Callee = str | Pointer | Virtual


def through(symbol: str, writes: Iterable[Write]) -> tuple[Write, ...]:
    """Returns a function's writes for an indirect call, whose caller does not know the first step of their way."""
    return tuple(each._replace(chain=(Step(Site(), symbol), *each.chain)) for each in writes)


@lru_cache(maxsize=1 << 13)
def counter(place: Place) -> str:
    """Returns a name that the raising and the lowering of one counter share, also where their ways to it differ."""
    if (place.field or "").startswith(("_M_", "__")) and place.field not in ATOMIC_FIELDS:
        return " ".join(place.fields)  # the end of a container is no count of references
    return next((name for name in reversed(place.fields) if not name.startswith("_")), f"{place.root} {place.key}")


def spelled(name: str, path: tuple[str, ...]) -> str:
    """Spells a path from a variable as C would, up to the first of a library's own fields."""
    text, is_pointer = name, False
    for step in path:
        if step.startswith(("_M_", "__")):
            break
        if step == POINTEE:
            text, is_pointer = f"(*{text})" if is_pointer else text, True
        elif step in (FORWARD, BACK):
            text, is_pointer = f"{text}[...]", False
        elif step != ANY_FIELD:
            text, is_pointer = f"{text}{'->' if is_pointer else '.'}{step}", False
    return (f"*{text}" if is_pointer else text).removeprefix("this->")
