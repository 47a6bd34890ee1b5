"""What the declarations in a unit's preprocessed text say of functions, pointers to functions and virtual functions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from orchestrator.sources.lexing import closing
from orchestrator.toolchain.demangling import demangle, demangled

_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\[\[.*?\]\]|\balignas\s*\([^()]*\)")
_PURE = re.compile(r"(?:\(\(|,|gnu::)\s*(?:__)?(?:pure|const)(?:__)?\s*[,)\]]")
_CLASS = re.compile(rf"\b(?:class|struct)\s((?:{_ATTRIBUTE.pattern}|[^;{{}}()])*)\{{")
_NUMBER = re.compile(r"(?:\s*\b(?:const|bool|w?char\w*|short|int|long|signed|unsigned|float|double)\b)+\s*")
_ENDS_IN_A_TYPE = re.compile(r"(?:\w[\s*&]*|[^-]>[\s*&]*|\)\)\s*|\]\]\s*)\(?\s*\Z")
_IS_A_USE = re.compile(r"(?:\b(?:return|else|if|while|sizeof)|[=&]&?\s|[=(,])\s*\(?\s*\Z")
_DEEPEST_TYPEDEF = 8
_LONGEST_HEAD = 400


class Declaration(NamedTuple):
    """One function's declaration."""

    name: str
    parameters: tuple[str, ...]
    """Their types, with the names of typedefs resolved."""
    returns_nothing: bool = False
    is_const: bool = False
    is_pure: bool = False
    owner: str = ""


class Class(NamedTuple):
    """The head of a class."""

    name: str
    bases: frozenset[str]


def _without_brackets(text: str, pair: str = "<>") -> str:
    pattern = re.compile(f"[{pair[0]}][^{pair}]*[{pair[1]}]")
    while (shorter := pattern.sub("", text)) != text:
        text = shorter
    return text


def _split(parameters: str) -> list[str]:
    """Splits a list of parameters, and drops their attributes, template arguments and default values."""
    text = _without_brackets(_ATTRIBUTE.sub("", parameters))
    text = _without_brackets(re.sub(r"\(\s*[\w:]*[*&]", " (*)FUNCTION (", text), "()")
    pieces = (piece.partition("=")[0].strip() for piece in text.split(","))
    return [piece for piece in pieces if piece not in ("", "void")]


def is_writable(kind: str) -> bool:
    """Tells whether a parameter of this type points or refers to something that is not const."""
    *levels, _ = re.split(r"\*|&&?|\[[^]]*\]", kind)
    return bool(levels) and not re.search(r"FUNCTION|\bconst\b|va_list", levels[-1])


def is_one_value(kind: str) -> bool:
    """Tells whether a parameter surely is one argument of the call. clang may pass a class as none, or as two."""
    return bool(re.search(r"[*&\[]|FUNCTION", kind) or _NUMBER.match(kind))


def classes_in(code: str) -> Iterator[Class]:
    for found in _CLASS.finditer(code):
        head = _without_brackets(_ATTRIBUTE.sub("", found[1])).rpartition(">")[2].replace("::", " ")
        own, _, bases = head.partition(":")
        if words := [word for word in re.findall(r"\w+", own) if word != "final"]:
            yield Class(words[-1], frozenset(re.findall(r"(\w+)\s*(?:,|$)", bases)))


class Declarations:
    """The declarations that one unit sees. Nothing is parsed but what is asked for."""

    def __init__(self, preprocessed: str) -> None:
        self._text = re.sub(r"\n#.*", "", preprocessed)
        self.function = cache(self._function)
        self.pointers = cache(self._pointers)
        self.virtuals = cache(self._virtuals)

    def _mentions(self, name: str, rest: str) -> Iterator[tuple[str, re.Match[str]]]:
        """Yields each mention of a name that the rest follows, with the text of its statement before it."""
        for found in re.finditer(f"{re.escape(name)}{rest}", self._text):
            before = re.split(r"[;{}]", self._text[max(found.start() - _LONGEST_HEAD, 0) : found.start()])[-1]
            if not re.match(r"\w", before[-1:]):
                yield before, found

    @cached_property
    def _typedefs(self) -> dict[str, str]:
        """The text of each typedef, with `@` for its name where that matters."""
        found = {
            name: re.sub(r"\(\s*\*\s*\)", "(*@)", kind)
            for name, kind in re.findall(r"using (\w+)\s*=([^;{}]*);", self._text)
        }
        for start in re.finditer(r"typedef\b([^;{]*)([;{])", self._text):
            text = start[1]
            if start[2] == "{":
                end = closing(self._text, start.end() - 1)
                text = f"struct _ {self._text[end : self._text.find(';', end)]}"
            text = _without_brackets(_ATTRIBUTE.sub("", text))
            if named := re.search(r"(\w+)\s*\)?\s*\((?!\s*\*)", text):  # a function, or a pointer to one
                found[named[1]] = f"{text[: named.start()]}@{text[named.end(1) :]}"
            elif named := re.fullmatch(r"(.*?)((?:[\s*]*\b\w+\s*(?:\[[^]]*\]\s*)*(?:,|$))+)", text, re.DOTALL):
                for stars, name, size in re.findall(r"([\s*]*)(\w+)\s*(\[?)", named[2]):
                    found.setdefault(name, f"{named[1]}{stars}{'*' if size else ''} @")
        return found

    def _resolved(self, kind: str) -> str:
        """Returns a parameter's type, with the pointers that typedefs hide."""
        for _ in range(_DEEPEST_TYPEDEF):
            if is_one_value(kind):
                break
            name = next((word for word in re.findall(r"\w+", kind) if word in self._typedefs), None)
            if not name or re.search(r"\b(?:struct|union|enum)\b", kind):
                break
            kind = "FUNCTION" if "(" in self._typedefs[name] else self._typedefs[name].replace("@", "")
        return kind

    def _declared(self, name: str, before: str, text: str, opening: int) -> Declaration:
        """Reads a declaration, given the text before its name and where its parameters open."""
        end = closing(text, opening)
        after = re.split(r"[;{]", text[end : end + _LONGEST_HEAD])[0]
        return Declaration(
            name,
            tuple(map(self._resolved, _split(text[opening + 1 : end - 1]))),
            returns_nothing=bool(re.search(r"\bvoid\s*(?:\(\s*\*?\s*(?:const\s*)?)?\Z", _ATTRIBUTE.sub("", before))),
            is_const=bool(re.match(r"\s*const\b", after)),
            is_pure=any(_PURE.search(each[0]) for each in _ATTRIBUTE.finditer(before + after)),
        )

    def _named(self, name: str) -> list[Declaration]:
        return [
            self._declared(name, before, self._text, found.end() - 1)
            for before, found in self._mentions(name, r"\s*\)?\s*\(")
            if _ENDS_IN_A_TYPE.search(before[-40:])
            and not _IS_A_USE.search(before[-40:].removesuffix("("))
            and not re.search(r"\(\s*\*\s*\Z", before[-40:])
        ]

    def _function(self, symbol: str) -> Declaration | None:
        name = demangled(symbol)
        if name.name == symbol:
            found = self._named(symbol)
            return found[0]._replace(is_pure=any(each.is_pure for each in found)) if found else None
        # The symbol has the parameters. The rest holds if all functions of this name agree.
        signature = re.search(r"\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)[\w &]*$", demangle(symbol))
        found = self._named(name.name) if name.name.isidentifier() and not name.is_standard else []
        return (
            Declaration(
                name.name,
                tuple(_split(signature[1])) if signature else (),
                returns_nothing=bool(found) and all(each.returns_nothing for each in found),
                is_const=name.is_const,
                is_pure=bool(found) and all(each.is_pure for each in found),
                owner=name.owner,
            )
            if signature
            else None
        )

    def _of_typedef(self, name: str, kind: str) -> Declaration | None:
        for _ in range(_DEEPEST_TYPEDEF):
            text = self._typedefs.get(kind, "")
            if found := re.search(r"@\s*\)?\s*\(", text):
                return self._declared(name, text[: found.start()], text, found.end() - 1)
            kind = ["", *re.findall(r"\w+", text)][-1]
        return None

    def _pointers(self, name: str) -> list[Declaration]:
        """Returns the declarations of all variables, fields and parameters of this name that point to a function."""
        declared = []
        for before, found in self._mentions(name, r"\s*(?:\[[^]]*\]\s*)?(\)\s*\(|[;,)=])"):
            if found[1].endswith("(") and re.search(r"\w[\s*]*\(\s*\*\s*(?:const\s+)?\Z", before[-80:]):
                if not _IS_A_USE.search(before.rpartition("(")[0][-40:]):
                    declared.append(self._declared(name, before, self._text, found.end() - 1))
            elif typed := re.search(r"(\w+)[\s*]+(?:(?:const|volatile)\s+)?\Z", before[-80:]):
                declared += filter(None, [self._of_typedef(name, typed[1])])
        return declared

    def _class_around(self, offset: int) -> str:
        depth, opening, end = 0, self._text.rfind("{", 0, offset), offset
        while opening >= 0 and (depth := depth + self._text.count("}", opening, end)):
            depth, end, opening = depth - 1, opening, self._text.rfind("{", 0, opening)
        heads = list(classes_in(self._text[max(opening - _LONGEST_HEAD, 0) : opening + 1]))
        return heads[-1].name if heads else ""

    def is_namespace(self, name: str) -> bool:
        return bool(re.search(rf"namespace (?:\w+::)*{re.escape(name)}\b", self._text))

    def _virtuals(self, name: str) -> list[Declaration]:
        """Returns the functions of this name that are declared with `virtual`."""
        declared = []
        for before, found in self._mentions(name, r"\s*\("):
            if re.search(r"\bvirtual\b[^(]*\Z", _ATTRIBUTE.sub("", before)):
                owner = self._class_around(found.start())
                declared.append(self._declared(name, before, self._text, found.end() - 1)._replace(owner=owner))
        return declared
