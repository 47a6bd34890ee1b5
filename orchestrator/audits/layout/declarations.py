"""The declarations of C and C++ text, without what cannot shape a type. When in doubt, text is kept."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from orchestrator.audits.layout.macro_reach import mentions, without_directives
from orchestrator.toolchain.source_text import without_comments, without_raw_strings

_STEPS_FROM_A_NAME = 3
_LINE_MARKER = re.compile(r'^# \d+ "((?:\\.|[^"\\])*)".*', re.MULTILINE)
_STRUCTURE = re.compile(r"[{}(;]|\b(?:public|protected|private)\s*:(?!:)|^[ \t]*#.*", re.MULTILINE)
_PAIRS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}
_DECORATION = re.compile(
    r"\b(?:__attribute__|__declspec|alignas|_Alignas|decltype|_*typeof_*|noexcept|throw|_*asm_*)\s*@|\[\[.*?\]\]"
)
_AFTER_PARAMETERS = r"@(?:\s|&|\b(?:const|volatile|noexcept|override|final|try)\b)*(?:->[^=]*)?"
_FUNCTION = re.compile(_AFTER_PARAMETERS + r"$")
# A return type, a name and one list of parameters: neither a constructor nor a pointer to a function.
_PLAIN_FUNCTION = re.compile(r"(?:[\w\s*&]|::)*[\w*&][\s*&]+\w+(?:::\w+)*\s*" + _AFTER_PARAMETERS)
_SHAPES_TYPES = re.compile(r"\b(?:virtual|typedef|using|explicit|constexpr|consteval|sizeof)\b|^const [\w ]+@")
_NO_STORAGE = re.compile(r"(?:static_assert|_Static_assert|friend|extern)\b")
_COMPILE_TIME = re.compile(r"\b(?:constexpr|consteval)\b|\bauto\b(?!.*->)")
_NAMESPACE = re.compile(r'(?:inline )?namespace\b|extern "')
_RECORD = re.compile(
    r"\b(?:class|struct|union|enum)\s+(?:\w+(?:\s+|\s*::\s*))*?(\w+)\s*(?:final\s*)?(?::[^:{][^{]*)?\{"
)
_OTHER_NAME = re.compile(r"(\w+)\s*(?:[=@{;,\[])")


def text_by_file(preprocessed: str) -> dict[str, str]:
    pieces = defaultdict(list)
    parts = _LINE_MARKER.split(without_raw_strings(preprocessed))
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        pieces[name].append(text)
    return {_unescaped(name): "".join(texts) for name, texts in pieces.items()}


def _unescaped(name: str) -> str:
    """clang writes each byte beyond ASCII as an octal escape."""
    return name.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def _after_group(text: str, start: int) -> int:
    depth = 0
    for bracket in _PAIRS[text[start]].finditer(text, start):
        depth += 1 if bracket[0] == text[start] else -1
        if not depth:
            return bracket.end()
    return start + 1


def _collapse(pattern: str, replacement: str, text: str) -> str:
    count = 1
    while count:
        text, count = re.subn(pattern, replacement, text)
    return text


def _outline(text: str) -> str:
    """With `@` for each pair of parentheses, and without attributes and template arguments."""
    text = _DECORATION.sub(" ", _collapse(r"\([^()]*\)", "@", " ".join(text.split())))
    return " ".join(_collapse(r"<[^<>{};]*(?<!-)>", " ", text).split())


def _is_irrelevant(outline: str) -> bool:
    plain = _PLAIN_FUNCTION.fullmatch(outline) and not _SHAPES_TYPES.search(outline)
    return bool(plain or _NO_STORAGE.match(outline))


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text that is kept, in pieces, each with whether it ends a declaration at namespace level."""
    start = position = depth = 0
    while found := _STRUCTURE.search(text, position):
        mark, position = found[0], found.end()
        if mark == "(":
            position = _after_group(text, found.start())
            continue
        head = text[start : found.start()]
        outline = _outline(head)
        if mark.lstrip().startswith("#"):
            yield head + (mark if "pack" in mark else ""), not (depth or outline)
        elif mark == "}":
            yield (head + mark, False) if depth else (head, True)
            depth = max(depth - 1, 0)
        elif mark != "{":
            yield "" if _is_irrelevant(outline) else head + mark, not depth
        elif _FUNCTION.search(outline) or (not outline and text[start - 1 : start] == "}"):
            position = _after_group(text, found.start())
            if _COMPILE_TIME.search(outline):
                yield text[start:position], not depth
            else:
                yield "" if _is_irrelevant(outline) else head + ";", not depth
        elif not depth and _NAMESPACE.match(outline):
            yield head, True
        else:
            yield head + mark, False
            depth += 1
        start = position
    yield text[start:], True


def declarations(text: str) -> list[str]:
    """Those at namespace level, each on one line. Function bodies and non-virtual functions are left out."""
    found, pending = [], []
    for piece, ends in _pieces(without_comments(text, strings=False)):
        pending.append(piece)
        if ends:
            found.append(" ".join(re.findall(r"\w+|::|->|\[\[|\]\]|\S", " ".join(pending))))
            pending = []
    return [declaration for declaration in found if declaration.strip("; ")]


def declared_names(declaration: str) -> set[str]:
    """The types, aliases and constants that a declaration may introduce."""
    outline = _outline(declaration)
    record = _RECORD.search(outline[: outline.find("{") + 1])
    outside = _collapse(r"\{[^{}]*\}", " ", outline).partition("=")[0] + ";"
    if re.match(r"(?:typedef )?enum\b.*\{", outline):
        return set(re.findall(r"(\w+) ?[=,};]", outline)) | set(record.groups() if record else ())
    if record and not outline.startswith("typedef"):
        return {record[1]}
    if pointer := re.match(r"typedef [^{(]*\( \* (\w+)", declaration):
        return {pointer[1]}
    return set(_OTHER_NAME.findall(outside)) | set(record.groups() if record else ())


def _is_record(declaration: str) -> bool:
    return bool(re.match(r"(?:template |typedef )*(?:class|struct|union)\b[^@=]*\{", _outline(declaration)))


@dataclass
class Difference:
    """How two preprocessed versions of one translation unit differ."""

    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """What both versions declare, but not in the same way."""
    records: set[str] = field(default_factory=set)
    """Those of the names that are plain classes, so that one compilation tells all about them."""
    templates: set[str] = field(default_factory=set)
    """Those of the names that are class templates."""


def difference(one: Mapping[str, str], other: Mapping[str, str]) -> Difference:
    """Takes two results of `text_by_file`."""
    found = Difference()
    declared: tuple[set[str], set[str]] = set(), set()
    for file in one.keys() | other.keys():
        texts = one.get(file, ""), other.get(file, "")
        if texts[0] == texts[1]:
            continue
        sides = [declarations(text) for text in texts]
        if sides[0] != sides[1]:
            found.files.add(file)
        for names, side, opposite in zip(declared, sides, map(set, reversed(sides)), strict=True):
            for declaration in side:
                names.update(introduced := declared_names(declaration))
                if declaration not in opposite:
                    found.names |= introduced
                    if _is_record(declaration):
                        (found.templates if "template <" in declaration else found.records).update(introduced)
    found.names &= declared[0] & declared[1]
    found.templates &= found.names
    found.records &= found.names - found.templates
    return found


def users(texts: Mapping[str, str], names: Collection[str]) -> tuple[set[str], set[str], bool]:
    """Follows names through the declarations that use them, for a few steps.

    Returns the files that it passed, all the names, and whether a template was among those declarations.
    """
    parsed = cache(lambda file: declarations(without_directives(texts[file])))
    files, found, fresh, generic = set(), set(names), set(names), False
    for _ in range(_STEPS_FROM_A_NAME):
        naming = (file for file, text in texts.items() if mentions(text, fresh))
        using = [(file, entry) for file in naming for entry in parsed(file) if mentions(entry, fresh)]
        files |= {file for file, _ in using}
        generic |= any("template <" in entry for _, entry in using)
        fresh = {name for _, entry in using for name in declared_names(entry)} - found
        found |= fresh
    return files, found, generic
