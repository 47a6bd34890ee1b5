"""Asserts as the source text has them, compiled or not: the macros that end in one, and their uses."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from orchestrator.sources.file import WORD, Definition, SourceFile
from orchestrator.sources.lexing import closing, without_comments

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\r?\n|[^\n])*", re.MULTILINE)
_OPENING = re.compile(r"(?:\s|\\\n)*\(")
_NO_CALL = re.compile(r"(?:\.|->|\bvoid\s+)\Z")
_STRING = r'(?:(?:u8|[uUL])?"(?:\\.|[^"\\])*"\s*)+'
# `@` stands for a string.
_MAY_NEVER_HOLD = re.compile(r'0|false|FALSE|NULL|nullptr|![\s(]*(?:1|true|TRUE|\w*")|bool')
_NEVER = re.compile(r"0[uUlL]*|false|FALSE|NULL|nullptr|!(?:1|true|TRUE|@)|@==(?:0|NULL|nullptr)|(?:0|NULL)==@")
_LONGEST_EXPRESSION = 300


class Wrapper(NamedTuple):
    """A macro whose expansion holds an assert."""

    takes_arguments: bool
    forwards: bool
    """One of its arguments is the condition. The others, such as a `POP(stack)`, bring a condition of their own."""
    is_foreign: bool = False
    """It is another project's and has a condition of its own, so the assert is not this project's."""


ROOT = Wrapper(takes_arguments=True, forwards=True)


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


def definitions(file: SourceFile) -> list[Definition]:
    """Returns the macros of a file that name anything, and so could lead to an assert."""
    return [each for each in file.macros if each.name == "assert" or re.search(r"\b[A-Za-z_]", each.body)]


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


def _passes_on_a_parameter(definition: Definition, callee: str) -> bool:
    """Tells whether a parameter is the callee's condition, as in `assert((x) && "why")`."""
    for call in re.finditer(rf"\b{callee}\s*\(", definition.body):
        for span in argument_spans(definition.body, call.end() - 1):
            for operand in definition.body[span].split("&&"):
                # Such as `likely(x)` or `static_cast<bool>(x)`.
                bare = re.sub(r"(?i)\w*likely|static_cast|<bool>|\bbool\b|[\s()]|!!", "", operand)
                if bare in (definition.parameters or []):
                    return True
    return False


def _as_wrapper(definition: Definition, callee: str, inner: Wrapper, is_own: bool) -> Wrapper:
    if definition.parameters is None and definition.body == callee:
        return inner
    forwards = inner.forwards and _passes_on_a_parameter(definition, callee)
    is_foreign = not forwards and (inner.is_foreign or not is_own)
    return Wrapper(definition.parameters is not None, forwards, is_foreign)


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
    starts_false = bool(re.match(r"[\s(]*(?:0|false|FALSE)[\s)]*(?:&&|,)", expression))
    return starts_false or (bool(never) and all(each in never or each == "@" for each in operands))


def _own_table(file: SourceFile, macros: Mapping[str, Wrapper], roots: Collection[str]) -> dict[str, Wrapper]:
    """Returns the macros as one source file has them: its own definition of a name counts, and no header's."""
    local = definitions(file)
    shadowed = {definition.name for definition in local}.difference(roots)
    return wrappers({name: each for name, each in macros.items() if name not in shadowed}, local)


def uses(file: SourceFile, macros: Mapping[str, Wrapper], roots: Collection[str], is_header: bool) -> Iterator[Use]:
    """Yields the calls of those macros outside directives, in whichever branch of an `#if` they stand."""
    if file.identifiers.isdisjoint(macros):
        return
    table = macros if is_header else _own_table(file, macros, roots)
    if not (names := file.identifiers.intersection(table)):
        return
    code = _DIRECTIVE.sub(lambda found: re.sub(".", " ", found[0]), file.code)
    shown = without_comments(file.text)
    line, counted = 1, 0
    for found in re.finditer(rf"\b(?:{'|'.join(sorted(names))})\b", code):
        wrapper, start, end, expression = table[found[0]], found.start(), found.end(), ""
        if wrapper.takes_arguments:
            opening = _OPENING.match(code, end)
            if not opening or _NO_CALL.search(code, max(start - 8, 0), start):
                continue
            end = closing(code, opening.end() - 1)
            if found[0] == "assert":
                expression = one_line(shown[opening.end() : end - 1])
            elif wrapper.forwards:
                expression = condition(shown[span] for span in argument_spans(code, opening.end() - 1))
        line, counted = line + code.count("\n", counted, start), start
        last_line = line + code.count("\n", start, end)
        yield Use(line, last_line, found[0], shown[start:end], expression, wrapper.is_foreign)
