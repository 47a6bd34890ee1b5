"""What the functions of libraries do, for those whose code is not seen or would mislead. The facts are in tables/."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from orchestrator.audits.side_effects.constants import ANY, Results
from orchestrator.audits.side_effects.effects import (
    CONSTANT,
    FORWARD,
    NEW,
    POINTEE,
    UNKNOWN,
    WORLD,
    Change,
    Place,
    Places,
    Step,
    Summary,
    Write,
    parameter,
)
from orchestrator.audits.side_effects.library_tables import Arguments, rows_of
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import ANY_FIELD, SLOT, Site

NOTHING = Summary()
UNSEEN = Summary(returned=frozenset({UNKNOWN}), is_partial=True)

_WRITES: dict[str, tuple[Change, str]] = {
    **dict.fromkeys(("fills", "writes", "copies", "creates"), ("other", "writes")),
    "changes": ("other", "changes"),
    "uses": ("handle", "changes"),
    "prints": ("output", "changes"),
    "frees": ("handle", "frees"),
    "locks": ("lock", "locks"),
    "tries": ("lock", "locks"),
    "attempts": ("lock", "locks"),
    "unlocks": ("unlock", "unlocks"),
}
"""For each effect that writes, the kind of its change, and the word for it in a witness."""
_RESULTS: dict[str, Results] = {"tries": frozenset({0}), "attempts": frozenset({1})}
"""What a function returns if it has made its change."""
_PLACE = re.compile(r"(\d+|last|result)(\+)?(?:\.([a-z]+)(\[\]|\*)?)?")
# Each finds the plain name in one that a compiler or a header has marked. A name may have several marks.
_MARKS = [
    re.compile(pattern)
    for pattern in (
        r"__builtin_(.+)",
        r"llvm\.(\w+)(?:\..*)?",
        r"__(?:isoc\d+|xpg|posix|sysv|nldbl)_(.+)",
        r"__(.+)_chk",
        r"__(.+?)(?:_time64|64|ieee128)",
        r"(cu.+)_pt(?:ds|sz)",
        r"(cu.+)_v\d",
        r"(hip.+?)(?:_spt|R\d{4})",
    )
]


def _places(text: str, count: int) -> list[Place]:
    """Reads a place of the tables, for a call with so many arguments."""
    found = _PLACE.fullmatch(text)
    if not found:
        return [NEW if text == "new" else UNKNOWN]
    first = int(found[1]) if found[1].isdigit() else {"last": count - 1, "result": SLOT}[found[1]]
    # A witness leaves out the fields that are named as the library's own are.
    path = [f"_M_{found[3]}"] if found[3] else []
    if found[4]:
        path.append(FORWARD if found[4] == "[]" else POINTEE)
    return [parameter(number, *path) for number in range(first, count if found[2] else first + 1)]


def _write(place: Place, change: Change, verb: str) -> Write:
    return Write(frozenset({place}), change, chain=(Step(Site(), text=verb),))


def _flows(verb: str, sources: Sequence[Place], target: Place) -> Iterator[tuple[Place, Places]]:
    """Yields the pointers that an effect leaves in its target."""
    if verb == "stores":
        yield target if target.path else target.then(ANY_FIELD), frozenset(sources)
    elif verb == "copies":
        yield target.then(ANY_FIELD), frozenset(each.then(ANY_FIELD).then(POINTEE) for each in sources)
    elif verb in ("writes", "creates"):
        yield target.then(ANY_FIELD), frozenset({UNKNOWN if verb == "writes" else NEW})


@cache
def _summary(effects: tuple[str, ...], are_zero: tuple[bool, ...]) -> Summary:
    """Sums up the effects of a row. `are_zero` tells for each argument whether it is the constant 0."""
    writes = [_write(WORLD, "other", "")] if "acts" in effects else []
    flows: list[tuple[Place, Places]] = []
    returned: set[Place] = set()
    count = len(are_zero)
    nulls = {str(number) for number in range(count) if are_zero[number]}
    for verb, *operands in (effect.split() for effect in effects if " " in effect):
        if verb == "returns":
            returned.update(_places(operands[0], count))
            continue
        for target in _places(operands[-1], count):
            if target.key in nulls and verb != "uses":  # 0 is a file descriptor too
                continue
            flows += _flows(verb, _places(operands[0], count), target)
            if verb in _WRITES:
                writes.append(_write(target, *_WRITES[verb])._replace(results=_RESULTS.get(verb, ANY)))
    return Summary(tuple(writes), tuple(flows), frozenset(returned or {CONSTANT}), "unknown" in effects)


@cache
def _plainer(symbol: str) -> Sequence[str]:
    """Returns a function's name as the tables would have it, and then with ever fewer marks."""
    name = demangled(symbol)
    if name.name != symbol:
        return [str(name) if name.scopes else f"::{name}"]
    names = [symbol]
    for mark in _MARKS:
        if found := mark.fullmatch(names[-1]):
            names.append(found[1])
    return names


def _twins(name: str) -> list[str]:
    """Returns what CUDA's runtime and driver would call a function of HIP."""
    return [start + name.removeprefix("hip") for start in ("cuda", "cu")] if re.match("hip[A-Z]", name) else []


@cache
def _listed_name(symbol: str) -> str:
    """Returns the name under which the tables have a function, or "" if they do not have it."""
    names = _plainer(symbol)
    return next(filter(rows_of, [*names, *_twins(names[-1])]), "")


def _from_tables(symbol: str, arguments: Arguments) -> Summary | None:
    for row in rows_of(_listed_name(symbol)):
        if all(condition.holds(symbol, arguments) for condition in row.conditions):
            return _summary(row.effects, tuple(each == 0 for each in arguments))
    return None


def override(symbol: str, arguments: Arguments) -> Summary | None:
    """Sums up a function of the C++ library that is judged by its name, even where its code is at hand."""
    if demangled(symbol).is_standard:
        return _from_tables(symbol, arguments)
    if symbol.startswith(("_Znw", "_Zna")):  # `new`, which may be handed its place
        return _summary(("returns 1" if symbol.endswith("Pv") else "returns new",), (False, False))
    if symbol.startswith(("_Zdl", "_Zda")):
        return NOTHING if symbol.endswith("PvS_") else _summary(("frees 0",), (False,))
    return None


def without_code(symbol: str, arguments: Arguments) -> Summary | None:
    """Sums up a function that the unit only declares. It returns None if that is not known to be a library's."""
    name = demangled(symbol)
    if not name.is_standard:
        return _from_tables(symbol, arguments)
    return Summary(returned=frozenset({UNKNOWN})) if name.is_const else UNSEEN


def source_name(symbol: str) -> str:
    """Returns what the source calls a function. The C library's headers and the compilers rename some."""
    names = [name for name in _plainer(symbol) if rows_of(_listed_name(name))]
    return names[-1].removeprefix("::") if names else str(demangled(symbol))
