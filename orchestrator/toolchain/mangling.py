"""Reads the scopes and the name from a C++ symbol, as the Itanium ABI encodes them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

_NUMBER = re.compile(r"\d+")
_ABBREVIATIONS = {
    "St": ("std",),
    "Sa": ("std", "allocator"),
    "Sb": ("std", "basic_string"),
    "Ss": ("std", "basic_string"),
    "Si": ("std", "basic_istream"),
    "So": ("std", "basic_ostream"),
    "Sd": ("std", "basic_iostream"),
}
_OPERATORS = dict(
    pair.split(":")
    for pair in re.findall(
        r"\S+",
        """nw:_new na:_new[] dl:_delete da:_delete[] ps:+ ng:- ad:& de:* co:~ pl:+ mi:- ml:* dv:/ rm:% an:& or:| eo:^
        aS:= pL:+= mI:-= mL:*= dV:/= rM:%= aN:&= oR:|= eO:^= ls:<< rs:>> lS:<<= rS:>>= eq:== ne:!= lt:< gt:> le:<=
        ge:>= ss:<=> nt:! aa:&& oo:|| pp:++ mm:-- cm:, pm:->* pt:-> cl:() ix:[] cv:_bool""",
    )
)
_INLINE_NAMESPACE = re.compile(r"__cxx\d+|__\d|__ndk1|__fs|_V2|__debug|_GLOBAL__N.*")
_LIBRARIES = ("std", "__gnu_cxx", "__gnu_debug", "__cxxabiv1")
# Inside template arguments: what holds a number that is no length, what opens a bracket, and any other letter.
_ARGUMENT_TOKEN = re.compile(
    r"L[a-z]n?[0-9a-f]*E|[ST][0-9A-Z]*_|S[a-z]|A\d*_|Ut\d*_|f[pL]\d*_|(?P<opens>[INXJLF]|D[tT]|Ul)|D.|(?P<length>\d+)|."
)
_LOCAL_LAMBDA = re.compile(r"(?:Ul.*E\d*_|\$_\d+)cl[EI]")
_LOCAL_NAME = re.compile(r"E(\d+)([A-Za-z_]\w*?)(?:B\d+\w+?)?(?:_\d|__\d+_)?\Z")


class Name(NamedTuple):
    """What a symbol is called in the source, without template arguments."""

    scopes: tuple[str, ...]
    name: str
    is_const: bool = False
    """It is a const member function."""

    @property
    def owner(self) -> str:
        """The innermost class or namespace."""
        return self.scopes[-1] if self.scopes else ""

    @property
    def is_standard(self) -> bool:
        return bool(self.scopes) and self.scopes[0] in _LIBRARIES

    @property
    def is_constructor(self) -> bool:
        return self.name == self.owner

    @property
    def is_destructor(self) -> bool:
        return self.name.startswith("~")

    def __str__(self) -> str:
        return "::".join([*self.scopes, self.name])


LAMBDA = Name((), "a lambda")


def _after_arguments(symbol: str, position: int) -> int:
    depth = 0
    while found := _ARGUMENT_TOKEN.match(symbol, position):
        position = found.end()
        if found["length"] and symbol[position : position + 1] != "E":
            position += int(found["length"])
        elif found["opens"]:
            depth += 1
        elif found[0] == "E":
            depth -= 1
        if depth == 0:
            break
    return position


def _component(symbol: str, position: int, parts: list[str]) -> int | None:
    """Adds the part of a name that starts here, and gives its end."""
    pair = symbol[position : position + 2]
    if length := _NUMBER.match(symbol, position + (pair[:1] in "BL")):
        end = length.end() + int(length[0])
        if pair[0] != "B":
            parts.append(symbol[length.end() : end])
        return end
    if pair[:1] == "I":
        return _after_arguments(symbol, position)
    if pair in _ABBREVIATIONS:
        parts += _ABBREVIATIONS[pair]
    elif pair in _OPERATORS:
        parts.append(f"operator{_OPERATORS[pair].replace('_', ' ')}")
    elif parts and re.fullmatch(r"[CD]\d", pair):
        parts.append(parts[-1] if pair[0] == "C" else f"~{parts[-1]}")
    else:
        return None
    return position + 2


def _local(symbol: str) -> Name:
    """For what is declared inside a function."""
    if _LOCAL_LAMBDA.search(symbol):
        return LAMBDA
    for start in reversed(range(len(symbol))):
        if (found := _LOCAL_NAME.match(symbol, start)) and int(found[1]) == len(found[2]):
            return Name((), found[2])
    return Name((), "a local function")


@lru_cache(maxsize=65536)
def demangled(symbol: str) -> Name:
    """A symbol that is not mangled, or that cannot be read, is its own name."""
    if symbol.startswith("_ZZ"):
        return _local(symbol)
    start = re.match(r"_Z(?:N(?P<qualifiers>[rVK]*)[RO]?)?", symbol)
    if not start:
        return Name((), symbol)
    parts: list[str] = []
    position: int | None = start.end()
    while position is not None and position < len(symbol):
        position = _component(symbol, position, parts)
        is_whole = start["qualifiers"] is None and parts != ["std"]
        if is_whole or parts[-1:] == ["operator bool"]:
            break
    parts = [part for part in parts if not _INLINE_NAMESPACE.fullmatch(part)]
    return Name(tuple(parts[:-1]), parts[-1], "K" in (start["qualifiers"] or "")) if parts else Name((), symbol)


def spellings(symbol: str) -> list[str]:
    """The symbols under which a function's code may stand. A constructor or destructor is often an alias."""
    return [
        symbol,
        *(f"{symbol[: at.start()]}2{symbol[at.end() :]}" for at in re.finditer(r"(?<=[CD])1(?=[EIB])", symbol)),
    ]
