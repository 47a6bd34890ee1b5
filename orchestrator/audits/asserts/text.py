"""Asserts as the source text has them, compiled or not: the macros that end in one, and their uses."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.sources.file import WORD, Definition, SourceFile
from orchestrator.sources.lexing import closing, without_comments

T = TypeVar("T")

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\r?\n|[^\n])*", re.MULTILINE)
_OPENING = re.compile(r"(?:\s|\\\n)*\(")
_NO_CALL = re.compile(r"(?:\.|->|\bvoid\s+)\Z")
_STRING = r'(?:(?:u8|[uUL])?"(?:\\.|[^"\\])*"\s*)+'
# `@` stands for a string.
_MAY_NEVER_HOLD = re.compile(r'0|false|FALSE|NULL|nullptr|![\s(]*(?:1|true|TRUE|\w*")|bool')
_NEVER = re.compile(r"0[uUlL]*|false|FALSE|NULL|nullptr|!(?:1|true|TRUE|@)|@==(?:0|NULL|nullptr)|(?:0|NULL)==@")
_CONSTANT = re.compile(r"(?:\W|\b\d\w*)+")
_LONGEST_EXPRESSION = 300


class Wrapper(NamedTuple):
    """A macro whose expansion holds an assert."""

    root: str
    """The assert macro that it is or leads to."""
    takes_arguments: bool
    conditions: tuple[int, ...] | None
    """Which arguments are the condition, or empty for all. None if it brings its own, as a `POP(stack)` does."""
    is_foreign: bool = False
    """It is another project's and has an assert among other code, so the assert is not this project's."""

    @property
    def forwards(self) -> bool:
        return self.conditions is not None

    def checked(self, arguments: Sequence[T]) -> list[T]:
        """Returns the conditions among the arguments of a call."""
        return [each for at, each in enumerate(arguments) if not self.conditions or at in self.conditions]


def as_wrappers(roots: Mapping[str, AssertMacro]) -> dict[str, Wrapper]:
    return {name: Wrapper(name, True, () if macro.takes_any else macro.conditions) for name, macro in roots.items()}


class Use(NamedTuple):
    """One call of an assert macro."""

    line: int
    last_line: int
    macro: str
    call: str
    """Its whole text."""
    expression: str
    """The condition. Empty if the macro brings its own."""
    is_foreign: bool = False
    root: str = "assert"
    arguments: str = ""
    """The condition with all other arguments that are no plain message. It names the assert in a finding's id."""
    block: tuple[int, int] = (0, 0)
    """The lines of the directives before and after it. A compiler takes all the code between them, or none."""


def definitions(file: SourceFile) -> list[Definition]:
    """Returns the macros of a file without its plain constants, which are many and lead to no assert."""
    return [each for each in file.macros if each.parameters is not None or not _CONSTANT.fullmatch(each.body)]


def argument_spans(code: str, opening: int) -> list[slice]:
    """Returns where the arguments of a call lie, as the preprocessor splits them.

    The code has no comments and strings.
    """
    spans, start, depth = [], opening + 1, 0
    for found in re.compile(r"[(),]").finditer(code, opening):
        depth += {"(": 1, ")": -1, ",": 0}[found[0]]
        if depth == 0 or (depth == 1 and found[0] == ","):
            spans.append(slice(start, found.start()))
            start = found.end()
        if depth == 0:
            break
    return spans


def conditions_in(body: str, callee: str, inner: Wrapper) -> Iterator[str]:
    """Yields what a macro's body gives to an assert macro as its condition."""
    for call in re.finditer(rf"\b{callee}\s*\(", body):
        yield from (body[span] for span in inner.checked(argument_spans(body, call.end() - 1)))


def _passed_on(definition: Definition, conditions: Iterable[str]) -> tuple[int, ...] | None:
    """Returns which parameters are the callee's condition, as `x` is in `assert((x) && "why")`."""
    operands = (operand for each in conditions for operand in each.split("&&"))
    # Such as `likely(x)` or `static_cast<bool>(x)`.
    bare = {re.sub(r"(?i)\w*likely|static_cast|<bool>|\bbool\b|[\s()]|!!", "", operand) for operand in operands}
    names = definition.parameters or []
    if definition.is_variadic and names[-1] in bare:
        return ()
    return tuple(position for position, name in enumerate(names) if name in bare) or None


def _is_only_a_call(body: str, callee: str) -> bool:
    call = re.match(rf"(?:do ?\{{ ?)?{callee} ?\(", body)
    return bool(call and re.fullmatch(r"[ ;]*(?:\} ?while ?\(\w+\))?", body[closing(body, call.end() - 1) :]))


def _as_wrapper(definition: Definition, callee: str, inner: Wrapper, is_own: bool) -> Wrapper:
    if definition.parameters is None and definition.body == callee:
        return inner
    passed = _passed_on(definition, conditions_in(definition.body, callee, inner)) if inner.forwards else None
    # A library's `DCHECK_EQ(a, b)` is nothing but an assert, so it is that of whoever writes it.
    is_assert = passed is not None or (bool(definition.parameters) and _is_only_a_call(definition.body, callee))
    is_foreign = inner.is_foreign or not (is_own or is_assert)
    return Wrapper(inner.root, definition.parameters is not None, passed, is_foreign)


def wrappers(
    known: Mapping[str, Wrapper], own: Iterable[Definition], foreign: Iterable[Definition] = ()
) -> dict[str, Wrapper]:
    """Returns the known macros, and all that one of the definitions leads to them."""
    users: dict[str, list[tuple[Definition, bool]]] = {}
    for group, is_own in ((own, True), (foreign, False)):
        for definition in group:
            for word in set(WORD.findall(definition.body)).difference(definition.parameters or []):
                users.setdefault(word, []).append((definition, is_own))
    found, due = dict(known), sorted(known)
    while due:
        callee = due.pop()
        for definition, is_own in users.get(callee, []):
            if found[callee].takes_arguments and not re.search(rf"\b{callee}\s*(\(|$)", definition.body):
                continue
            wrapper = _as_wrapper(definition, callee, found[callee], is_own)
            earlier = found.get(definition.name)
            if not earlier or (wrapper.forwards and not earlier.forwards):
                found[definition.name] = wrapper
                due.append(definition.name)
    return found


def one_line(text: str) -> str:
    line = re.sub(r"\s*\\?\n\s*", " ", text).strip()
    return line if len(line) <= _LONGEST_EXPRESSION else line[: _LONGEST_EXPRESSION - 3] + "..."


def condition(arguments: Iterable[str]) -> str:
    """Returns a call's arguments without those that are only a message."""
    stripped = [argument.strip() for argument in arguments]
    return one_line(", ".join([each for each in stripped if not re.fullmatch(_STRING, each)] or stripped))


def is_marker(expression: str) -> bool:
    """Tells whether a condition can never hold, as in `assert(0 && "why")`. It marks code that is not meant to run."""
    if not _MAY_NEVER_HOLD.search(expression):
        return False
    bare = re.sub(r"static_cast<bool>|\(bool\)|[\s()]", "", re.sub(_STRING, "@", expression)).replace("!!", "")
    if "||" in bare or "?" in bare:
        return False
    # Parentheses are gone, so only a plain message may stand beside the constant.
    operands = re.split("&&|,", bare)
    never = [each for each in operands if _NEVER.fullmatch(each)]
    starts_false = bool(re.match(r"[\s(]*(?:0|false|FALSE)[\s)]*&&", expression))
    return starts_false or (bool(never) and all(each in never or each == "@" for each in operands))


def _own_table(file: SourceFile, macros: Mapping[str, Wrapper], roots: Collection[str]) -> dict[str, Wrapper]:
    """Returns the macros as one source file has them: its own definition of a name counts, and no header's."""
    local = definitions(file)
    shadowed = {definition.name for definition in local}.difference(roots)
    return wrappers({name: each for name, each in macros.items() if name not in shadowed}, local)


def _directive_lines(code: str) -> list[int]:
    """Returns the first line of each directive, between a line before the text and one after it."""
    lines, counted = [0], 0
    for found in _DIRECTIVE.finditer(code):
        lines.append(max(lines[-1], 1) + code.count("\n", counted, found.start()))
        counted = found.start()
    return [*lines, code.count("\n") + 2]


def uses(file: SourceFile, macros: Mapping[str, Wrapper], roots: Collection[str], is_header: bool) -> Iterator[Use]:
    """Yields the calls of those macros outside directives, in whichever branch of an `#if` they stand.

    `roots` are the macros that stay asserts if this file defines them.
    """
    if file.identifiers.isdisjoint(macros):
        return
    table = macros if is_header else _own_table(file, macros, roots)
    if not (names := file.identifiers.intersection(table)):
        return
    code = _DIRECTIVE.sub(lambda found: re.sub(".", " ", found[0]), file.code)
    shown = without_comments(file.text)
    line, counted, directives = 1, 0, _directive_lines(file.code)
    for found in re.finditer(rf"\b(?:{'|'.join(sorted(names))})\b", code):
        wrapper, start, end, expression = table[found[0]], found.start(), found.end(), ""
        arguments: list[str] = []
        if wrapper.takes_arguments:
            opening = _OPENING.match(code, end)
            if not opening or _NO_CALL.search(code, max(start - 8, 0), start):
                continue
            end = closing(code, opening.end() - 1)
            if found[0] == "assert":
                expression = one_line(shown[opening.end() : end - 1])
            elif wrapper.forwards:
                arguments = [shown[span] for span in argument_spans(code, opening.end() - 1)]
                expression = condition(wrapper.checked(arguments))
        line, counted = line + code.count("\n", counted, start), start
        last_line = line + code.count("\n", start, end)
        after = bisect(directives, line)
        block = directives[after - 1], directives[after]
        call = found[0], shown[start:end], expression
        yield Use(line, last_line, *call, wrapper.is_foreign, wrapper.root, condition(arguments), block)
