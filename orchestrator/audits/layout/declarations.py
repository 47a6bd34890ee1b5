"""The declarations of C and C++ text, without what cannot shape a type. When in doubt, text is kept."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.results.model import MutableRecord
from orchestrator.sources.file import SourceFile
from orchestrator.sources.lexing import without_comments

_STEPS_FROM_A_NAME = 3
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


def _simplified(text: str) -> str:
    """Returns the text with `@` for each pair of parentheses, and without attributes and template arguments."""
    text = _DECORATION.sub(" ", _collapse(r"\([^()]*\)", "@", " ".join(text.split())))
    return " ".join(_collapse(r"<[^<>{};]*(?<!-)>", " ", text).split())


def _is_irrelevant(simplified: str) -> bool:
    plain = _PLAIN_FUNCTION.fullmatch(simplified) and not _SHAPES_TYPES.search(simplified)
    return bool(plain or _NO_STORAGE.match(simplified))


class _Piece(NamedTuple):
    """A stretch of text that is kept."""

    text: str
    is_last: bool
    """It ends a declaration at namespace level."""
    nesting: int = 0
    """1 if it opens a namespace or an `extern "C"` block, and -1 if it closes one."""


def _kept_of_function(head: str, body: str) -> str:
    simplified = _simplified(head)
    if _COMPILE_TIME.search(simplified):
        return head + body
    return "" if _is_irrelevant(simplified) else head + ";"


def _split(code: str) -> Iterator[tuple[str, str, str, bool]]:
    """Yields each head, its simplified form, what ends it, and whether that is the whole body of a function."""
    start = position = 0
    while found := _STRUCTURE.search(code, position):
        mark, position = found[0], found.end()
        if mark == "(":
            position = _after_group(code, found.start())
            continue
        head = code[start : found.start()]
        simplified = _simplified(head)
        is_body = mark == "{" and bool(
            _FUNCTION.search(simplified) or (not simplified and code[start - 1 : start] == "}")
        )
        if is_body:
            position = _after_group(code, found.start())
        yield head, simplified, code[found.start() : position], is_body
        start = position


def _pieces(text: str) -> Iterator[_Piece]:
    consumed = depth = 0
    for head, simplified, mark, is_body in _split(text):
        consumed += len(head) + len(mark)
        if is_body:
            yield _Piece(_kept_of_function(head, mark), not depth)
        elif mark.lstrip().startswith("#"):
            yield _Piece(head + (mark if "pack" in mark else ""), not (depth or simplified))
        elif mark == "}":
            yield _Piece(head + mark, False) if depth else _Piece(head, True, nesting=-1)
            depth = max(depth - 1, 0)
        elif mark != "{":
            yield _Piece("" if _is_irrelevant(simplified) else head + mark, not depth)
        elif not depth and _NAMESPACE.match(simplified):
            yield _Piece(head, True, nesting=1)
        else:
            yield _Piece(head + mark, False)
            depth += 1
    yield _Piece(text[consumed:], True)


class Statement(NamedTuple):
    """A declaration at any depth, the head of a scope, or the end of one."""

    text: str
    plain: str
    """With `@` for each pair of parentheses, and without attributes and template arguments."""
    end: str
    """`;`, `{`, `}`, a label such as `private:`, or the whole body of a function."""

    @property
    def has_body(self) -> bool:
        return self.end[0] == "{" and len(self.end) > 1

    @property
    def record(self) -> str:
        """The name of the class that it opens, if any."""
        found = _RECORD.search(self.plain + "{") if self.end == "{" else None
        return found[1] if found else ""


def statements(code: str) -> Iterator[Statement]:
    """Splits code that has no comments. It does not enter functions."""
    for head, plain, end, is_body in _split(code):
        if is_body or "#" not in end:
            yield Statement(head, plain, end)


class Declaration(NamedTuple):
    """A declaration at namespace level."""

    scope: str
    """Such as `outer::inner::`."""
    text: str
    """On one line, with a space between any two tokens."""


def _scope_of(head: str) -> str:
    if not (namespace := re.search(r"\bnamespace\b ?([\w: ]*)", _simplified(head))):
        return ""
    return (re.sub(r"\binline\b| ", "", namespace[1]) or "(anonymous namespace)") + "::"


@lru_cache(maxsize=512)
def scoped_declarations(text: str) -> list[Declaration]:
    """Returns the declarations at namespace level, without function bodies and non-virtual functions.

    The answer is cached, as most probes read the same headers.
    """
    found, pending = [], []
    scopes: list[str] = []
    for piece in _pieces(without_comments(text, strings=False)):
        pending.append(piece.text)
        if piece.is_last:
            tokens = re.findall(r"\w+|::|->|\[\[|\]\]|\S", " ".join(pending))
            found.append(Declaration("".join(scopes), " ".join(tokens)))
            pending = []
        if piece.nesting > 0:
            scopes.append(_scope_of(piece.text))
        elif piece.nesting < 0:
            del scopes[-1:]
    return [declaration for declaration in found if declaration.text.strip("; ")]


def declarations(text: str) -> list[str]:
    return [declaration.text for declaration in scoped_declarations(text)]


def declared_names(declaration: str) -> set[str]:
    """Returns the types, aliases and constants that a declaration may introduce."""
    simplified = _simplified(declaration)
    record = _RECORD.search(simplified[: simplified.find("{") + 1])
    outside = _collapse(r"\{[^{}]*\}", " ", simplified).partition("=")[0] + ";"
    if re.match(r"(?:typedef )?enum\b.*\{", simplified):
        return set(re.findall(r"(\w+) ?[=,};]", simplified)) | set(record.groups() if record else ())
    if record and not simplified.startswith("typedef"):
        return {record[1]}
    if pointer := re.match(r"typedef [^{(]*\( \* (\w+)", declaration):
        return {pointer[1]}
    return set(_OTHER_NAME.findall(outside)) | set(record.groups() if record else ())


def _is_record(declaration: str) -> bool:
    return bool(re.match(r"(?:template |typedef )*(?:class|struct|union)\b[^@=]*\{", _simplified(declaration)))


class Difference(MutableRecord):
    """How two preprocessed versions of one translation unit differ."""

    files: set[str] = set()
    names: set[str] = set()
    """What both versions declare, but not in the same way."""
    records: set[str] = set()
    """Those of the names that are plain classes, so that one compilation tells all about them."""
    templates: set[str] = set()
    """Those of the names that are class templates."""


def _names_in(entries: Iterable[str]) -> set[str]:
    return {name for entry in entries for name in declared_names(entry)}


def difference(one: Mapping[str, str], other: Mapping[str, str]) -> Difference:
    """Compares the preprocessed text of each file on two sides."""
    files, unmatched = set(), set()
    names_in_one, names_in_other = set(), set()
    for file in one.keys() | other.keys():
        if one.get(file, "") != other.get(file, ""):
            in_one, in_other = declarations(one.get(file, "")), declarations(other.get(file, ""))
            if in_one != in_other:
                files.add(file)
            unmatched |= set(in_one) ^ set(in_other)
            names_in_one |= _names_in(in_one)
            names_in_other |= _names_in(in_other)
    names = _names_in(unmatched) & names_in_one & names_in_other
    records = list(filter(_is_record, unmatched))
    templates = _names_in(record for record in records if "template <" in record) & names
    return Difference(files=files, names=names, records=_names_in(records) & names - templates, templates=templates)


class Users(MutableRecord):
    """The declarations that build on some names."""

    files: set[str] = set()
    names: set[str] = set()
    """The names themselves, and all that those declarations introduce."""
    has_template: bool = False


def users(files: Mapping[str, SourceFile], names: Collection[str]) -> Users:
    """Follows names through the declarations that use them, for a few steps."""
    parsed = cache(lambda file: declarations(files[file].code_outside_directives))
    found, fresh = Users(names=set(names)), set(names)
    for _ in range(_STEPS_FROM_A_NAME):
        if not fresh:
            break
        naming = (name for name, file in files.items() if not file.identifiers.isdisjoint(fresh))
        using = [(file, entry) for file in naming for entry in parsed(file) if mentions(entry, fresh)]
        found.files |= {file for file, _ in using}
        found.has_template |= any("template <" in entry for _, entry in using)
        fresh = _names_in(entry for _, entry in using) - found.names
        found.names |= fresh
    return found
