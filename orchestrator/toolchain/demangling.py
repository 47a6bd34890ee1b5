"""Gives C++ symbols their source names, with the demangler of the C++ runtime library, which c++filt uses too."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from orchestrator.errors import NotCheckedError

_DECORATION = re.compile(r"\[abi:\w+\]|\(anonymous namespace\)::")
_QUALIFIERS = re.compile(r"(?: const| volatile| restrict| &&?)*$")
_TOKEN = re.compile(r"(?<!\w)operator\b|::|[<({\[\]})>]")
_OPERATOR = re.compile(r"operator(?: [^<]+|<=>|<<?=?|[^\w\s<]+)?")
_INLINE_NAMESPACE = re.compile(r"__cxx\d+|__\d|__ndk1|__fs|_V2|__debug|__v1|(?:THRUST|CUB)_\d\w+")
_CLOSURE = re.compile(r"(?:\{lambda\(.*#\d+\}|\$_\d+)::operator\(\)(?:<.*>)?$")
_ABBREVIATION = re.compile(r"^std::(string|[io]stream|iostream)::")
_LIBRARIES = ("std", "__gnu_cxx", "__gnu_debug", "__cxxabiv1", "thrust", "cub", "cooperative_groups")
# CUDA's and HIP's headers define these, in assembly or through the compiler's own functions.
_OF_GPU = re.compile(
    r"__(?:sync(?:threads|warp)|threadfence|shfl|activemask|(?:all|any|ballot|uni|match_any|reduce_\w+)_sync)\w*"
    r"|__(?:ld(?:g|ca|cg|cs|cv|lu)|st(?:wb|cg|cs|wt)|(?:half|bfloat16)2\w+|\w+2(?:half|bfloat16)\w*|his(?:nan|inf))"
)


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
        """Whether it belongs to the C++ library, or to those that come with a GPU's compiler."""
        if not self.scopes:
            return self.name.startswith("__") and bool(_OF_GPU.fullmatch(self.name))
        return self.scopes[0] in _LIBRARIES or self.scopes[:2] == ("cuda", "std")

    @property
    def is_constructor(self) -> bool:
        return self.name == self.owner

    @property
    def is_destructor(self) -> bool:
        return self.name.startswith("~")

    def __str__(self) -> str:
        return "::".join([*self.scopes, self.name])


LAMBDA = Name((), "a lambda")


@cache
def _runtime() -> ctypes.CDLL:
    try:
        runtime = ctypes.CDLL("libstdc++.so.6")
    except OSError as error:
        raise NotCheckedError(f"C++ symbols cannot be demangled: {error}", "Install libstdc++.") from None
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    runtime.free.argtypes = [ctypes.c_void_p]
    return runtime


def demangle(symbol: str) -> str:
    """Returns a symbol as a linker prints it. One that is not mangled, or that cannot be read, stays as it is."""
    if not symbol.startswith("_Z") or not (text := _runtime().__cxa_demangle(symbol.encode(), None, None, None)):
        return symbol
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        _runtime().free(text)


def _starts(symbol: str) -> Iterator[str]:
    """Yields the starts of a symbol that may be its name without its types, the shortest first.

    The runtime refuses a long symbol, and one whose types use a newer compiler's encoding. The name is all we need.
    """
    is_nested = symbol.startswith("_ZN")
    yield from (symbol[:end] for end in range(4, len(symbol) + 1) if not is_nested or symbol[end - 1] == "E")
    # Then without the function's own template arguments.
    yield from (symbol[:end] + "E" for end in reversed(range(len(symbol))) if symbol[end] == "I")


def _parts(text: str) -> list[str]:
    """Splits a qualified name at `::`, and drops all that is in brackets."""
    parts, depth, position = [""], 0, 0
    for token in _TOKEN.finditer(text):
        if depth == 0:
            parts[-1] += text[position : token.start()]
            if token[0] == "::":
                parts.append("")
            elif operator := _OPERATOR.match(text, token.start()):
                return [*parts[:-1], operator[0]]
        depth += (token[0] in "<({[") - (token[0] in ">)}]")
        position = token.end()
    return [*parts[:-1], parts[-1] + text[position:]]


@lru_cache(maxsize=65536)
def demangled(symbol: str) -> Name:
    """Returns the name of a symbol. One that is not mangled, or that cannot be read, is its own name."""
    starts = _starts(symbol) if symbol.startswith("_Z") else ()
    text = next((found for start in starts if (found := demangle(start)) != start), None)
    if text is None:
        return Name((), symbol)
    text = _ABBREVIATION.sub(r"std::basic_\1::", _DECORATION.sub("", text))
    plain = _QUALIFIERS.sub("", text)
    if symbol.startswith("_ZZ"):  # it is declared inside a function
        return LAMBDA if _CLOSURE.search(plain) else Name((), _parts(plain.rpartition("::")[2])[-1])
    *scopes, name = (part for part in _parts(plain) if not _INLINE_NAMESPACE.fullmatch(part))
    return Name(tuple(scopes), name, "const" in text.removeprefix(plain))


def spellings(symbol: str) -> list[str]:
    """Lists the symbols under which a function's code may stand. A constructor or destructor is often an alias."""
    return [
        symbol,
        *(f"{symbol[: at.start()]}2{symbol[at.end() :]}" for at in re.finditer(r"(?<=[CD])1(?=[EIB])", symbol)),
    ]
