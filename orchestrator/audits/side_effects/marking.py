"""Preprocesses a unit so that the compiler's own line information tells each assert's code from all other code.

Tokens of ours go around each assert as it is expanded, and then become line markers that name a file of its own.
The code itself stays as it is, so this also holds in `constexpr` functions and in macros that define whole functions.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.audits.asserts.marking import marking_flags, with_marking
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import argument_spans
from orchestrator.sources.file import DEFINITION, Definition
from orchestrator.sources.lexing import without_comments
from orchestrator.toolchain import commands
from orchestrator.toolchain.ir.code import marked_file
from orchestrator.toolchain.preprocessed import (
    LINE_MARKER,
    SPACE,
    unescaped,
    without_line_markers,
)
from orchestrator.toolchain.unit import Unit

_ASSERT, _CONDITION, _END = "buildparity_assert __LINE__", "buildparity_condition", "buildparity_end"
_LIVE = f"{_ASSERT} {_CONDITION} ((__VA_ARGS__) ? (void)0 : __builtin_abort()) {_END} {_END}"
_ARGUMENT = re.compile(rf"(?<={_CONDITION})(?:(?!buildparity_).)*(?={_END})", re.DOTALL)
_CALLS_OR_WRITES = re.compile(r"[\w>)\]]\s*[(\[]|\+\+|--|(?<![=!<>])=(?!=)|<<|>>")
_STATEMENT = re.compile(r";|^\s*[\w:<>]+[*&]*\s[\s*&]*\w+\s*[=({]")
_NO_WORK = "({ char buildparity = 0; })"
"""An operand that gcc does not fold away, and that a constant expression may have."""
_EVENT = re.compile(rf"{LINE_MARKER}|buildparity_(?:assert{SPACE}(?P<at>\d+)|(?P<word>condition|end)\b)")


class Line(NamedTuple):
    """A line of a file, which has the name that reports give it."""

    file: str
    line: int

    def is_in(self, file: str, lines: range) -> bool:
        return self.file == file and self.line in lines


@dataclass
class Marked:
    """A unit's preprocessed text, in which no file has a path of this machine."""

    text: str = ""
    asserts: list[Line] = field(default_factory=list)
    """By the number of each mark: a line of the macro call."""
    conditions: list[str] = field(default_factory=list)
    """Likewise, the code of what it checks."""
    files: set[str] = field(default_factory=set)
    """The project's files that it read."""


def _marked_definition(found: re.Match[str], roots: Mapping[str, AssertMacro]) -> str:
    macro = roots.get(found["name"])
    if not (macro and macro.checks_itself) or "buildparity_" in found["body"]:
        return found[0]
    definition = macro.as_function(Definition.of(found)._replace(body=without_comments(found["body"])))
    names = macro.checked(definition.parameters or [])
    if len(names) > 1:  # marks around several arguments would come apart in an inner macro
        names = [name for name in names if name != "__VA_ARGS__"]

    def marked(use: re.Match[str]) -> str:
        return f"{_CONDITION} {use[0]} {_END}" if use[0] in names else use[0]

    # Strings, and the parameters that are pasted, quoted or called, stay as they are.
    skipped = r'"(?:\\.|[^"\\])*"|#+\s*\w+|\w+(?=\s*(?:##|\())\s*(?:##\s*\w+\s*)*'
    body = re.sub(rf"{skipped}|\w+", marked, definition.body)
    if _CONDITION not in body:
        return found[0]
    return f"#define {found['name']}({found['parameters'] or macro.parameter_list}) {_ASSERT} {body} {_END}"


def _behind_a_comma(found: re.Match[str]) -> str:
    """Shields an argument. Otherwise gcc gives its outermost call the place of a `!!`, a cast or a call around it."""
    code = without_comments(without_line_markers(found[0]), strings=False)
    is_one_value = argument_spans(f"({code})", 0) == [slice(1, len(code) + 1)] and code.count("(") == code.count(")")
    is_due = is_one_value and _CALLS_OR_WRITES.search(code) and not _STATEMENT.search(code)
    return f" ({_NO_WORK}, ({found[0]})) " if is_due else found[0]


def _with_own_macros(unit: Unit, roots: Mapping[str, AssertMacro]) -> str:
    """Preprocesses in two steps, so that the definitions of the project's own assert macros can be marked."""
    is_clang = unit.compiler.family == "clang"
    mode = "-frewrite-includes" if is_clang else "-fdirectives-only"
    text = DEFINITION.sub(lambda found: _marked_definition(found, roots), unit.text("-E", mode))
    with unit.tools.temporary(unit.file.suffix) as source:
        source.write_text(text, encoding="utf-8")
        again = [] if is_clang else ["-fpreprocessed", mode]
        expanded = unit.for_text(source).text("-E", *again, "-x", str(unit.language))
    return "\n" + (expanded if is_clang else _ARGUMENT.sub(_behind_a_comma, expanded))


@lru_cache(maxsize=4096)
def _quoted(file: str) -> str:
    return file if file.startswith("<") else quote(file, safe="", errors="replace")


class _Rewriter:
    """Turns our tokens into line markers."""

    def __init__(self, sources: SourceAsserts, unit: Unit, scratch: str) -> None:
        self._sources, self._unit, self._scratch = sources, unit, scratch
        self._names: dict[str, str] = {}
        self._marked = Marked()
        self._file, self._line = "", 0
        self._open: list[tuple[int, bool]] = []
        """The marks around the current token, each with whether that is within its condition."""

    def _name(self, spelling: str) -> str:
        if spelling not in self._names:
            path = commands.without_dots(str(self._unit.directory / unescaped(spelling)))
            name, own = self._sources.name(path)
            if spelling.startswith("<") or spelling.endswith("/") or path.startswith(self._scratch):
                name, own = (spelling if spelling.startswith("<") else "<other>"), False
            self._names[spelling] = name
            if own:
                self._marked.files.add(name)
        return self._names[spelling]

    def _marker(self, flags: str = "") -> str:
        file = _quoted(self._file)
        return f'\n# {self._line} "{marked_file(file, *self._open[-1]) if self._open else file}"{flags}'

    def _token(self, event: re.Match[str]) -> str:
        if event["at"]:
            self._open.append((len(self._marked.asserts), False))
            self._marked.asserts.append(Line(self._file, int(event["at"])))
            self._marked.conditions.append("")
        elif event["word"] == "condition" and self._open:
            self._open.append((self._open[-1][0], True))
        elif self._open:
            self._open.pop()
        return self._marker() + "\n"

    def rewrite(self, text: str) -> Marked:
        pieces, position = [], 0
        for event in _EVENT.finditer(text):
            if not event["line"] and _is_in_string(text, event.start()):
                continue
            code = text[position : event.start()]
            self._line += code.count("\n")
            for mark in {mark for mark, in_condition in self._open if in_condition}:
                self._marked.conditions[mark] += code
            if event["line"]:
                self._file, self._line = self._name(event[2]), int(event["line"])
                pieces += [code, self._marker(event["flags"])]
                self._line -= 1
            else:
                pieces += [code, self._token(event)]
            position = event.end()
        self._marked.text = "".join([*pieces, text[position:]]).lstrip("\n")
        return self._marked


def _is_in_string(text: str, offset: int) -> bool:
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return '"' in before and not without_comments(f'{before}x"', strings=False).endswith('x"')


def marked(sources: SourceAsserts, unit: Unit) -> Marked:
    """Returns the unit's text with its asserts marked."""
    scratch = unit.tools.scratch
    unit = with_marking(unit, marking_flags(scratch, _LIVE))
    plain = unit.preprocess()
    has_own_macros = any(sources.name(path).name in sources.definers for path in plain.paths.values())
    text = _with_own_macros(unit, sources.roots) if has_own_macros else plain.text
    return _Rewriter(sources, unit, str(scratch)).rewrite(text)
