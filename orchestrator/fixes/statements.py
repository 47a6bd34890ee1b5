"""Finds the statement of an assert, and puts other statements next to it in the file's own layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.audits.asserts.text import argument_spans
from orchestrator.fixes.source import DIRECTIVE, NoFixError, Source
from orchestrator.results.fixes import Edit

Position = Literal["block", "label", "body", "unknown"]
"""A statement stands in a block, after a label, as a body without braces, or after a directive that hides which."""

# The ranks of insertions at one place, from the end of one statement to the start of the next.
_AFTER, _CLOSE, _OUTSIDE, _OPEN, _INSIDE, ATTRIBUTE = range(6)
_KEYWORDS = {"if", "for", "while", "switch", "return", "sizeof", "else", "do", "case", "throw", "co_return"}
_LABELS = re.compile(r"(?:\s*(?:case\b(?:[^:?]|::)*|\w+\s*):)+\s*")
_LABEL = re.compile(r"[;{}]\s*(?:case\b|\w+\s*:(?!:))")
_ONLY_COMMENTS = re.compile(r"\s*(?:/\*(?:(?!\*/).)*\*/\s*)*(?://.*(?<!\\))?")
IN_EXPRESSION = "the assert is part of an expression, or of another macro's arguments"


@dataclass(frozen=True)
class Statement:
    """A statement that is one call, such as that of an assert macro. A message may be streamed into it."""

    source: Source
    name: str
    start: int
    arguments: Sequence[slice]
    call_end: int
    end: int
    """After its semicolon."""
    position: Position
    block: int
    """The brace that opens the block around it."""

    @property
    def line(self) -> int:
        return self.source.line_of(self.start)

    @property
    def can_be_jumped_over(self) -> bool:
        """Tells whether a label follows in its block. A jump to that would pass a variable that is declared here."""
        rest = self.source.code[self.end - 1 : self.source.partners[self.block]]
        if head_of(self.source, self.block) == "switch":
            return bool(_LABEL.search(rest))
        return any(not re.search(r"\b(?:case|default)\b", label) for label in _LABEL.findall(rest))

    @property
    def _is_alone(self) -> bool:
        """Tells whether it has its lines to itself, apart from a comment behind it."""
        source = self.source
        before = source.text[source.line_around(self.start).start : self.start]
        after = source.text[self.end : source.line_around(self.end).stop]
        return not before.strip() and bool(_ONLY_COMMENTS.fullmatch(after))

    def _break(self, indentation: str) -> str:
        return self.source.newline(self.start) + indentation if self._is_alone else " "

    @property
    def _step(self) -> str:
        """One level of indentation."""
        own, outer = self.source.indentation(self.start), self.source.indentation(self.block)
        return "\t" if "\t" in own else " " * (2 if len(own) - len(outer) == 2 else 4)

    def _body_braces(self) -> list[Edit]:
        """Returns the braces for a body that is on a line of its own."""
        source, newline = self.source, self.source.newline(self.start)
        head, token = source.token_before(self.start)
        outer = source.indentation(source.partners[head] if token == ")" else head)
        end = source.line_around(self.end).stop
        closing = source.insertion(end, f"{newline}{outer}}}", _CLOSE)
        if _has_braces_on_own_lines(source):
            return [source.insertion(source.line_around(self.start).start, f"{outer}{{{newline}", _OPEN), closing]
        following, word = source.token_after(self.end)
        if word == ("while" if token == "do" else "else") and source.text[end:following].isspace():
            closing = source.insertion(following, "} ", _CLOSE)
        return [source.insertion(head + len(token), " {", _OPEN), closing]

    def _braces(self, wants_block: bool) -> tuple[list[Edit], str]:
        """Returns the braces that further statements need, and the indentation of those."""
        source, indentation = self.source, self.source.indentation(self.start)
        if self.position == "body" and self._is_alone:
            return self._body_braces(), indentation
        if not wants_block and self.position in ("block", "label"):
            return [], indentation
        end, inner = source.line_around(self.end).stop if self._is_alone else self.end, indentation + self._step
        opening = source.insertion(self.start, "{" + self._break(inner), _OPEN)
        return [opening, source.insertion(end, self._break(indentation) + "}", _CLOSE)], inner

    def preceded_by(self, statements: Sequence[str], wants_block: bool = False) -> list[Edit]:
        """Returns the edits that put statements before it. With `wants_block`, all get a block of their own."""
        braces, indentation = self._braces(wants_block)
        text = "".join(statement + self._break(indentation) for statement in statements)
        return [*braces, self.source.insertion(self.start, text, _INSIDE if braces else _OUTSIDE)]

    def followed_by(self, statement: str) -> list[Edit]:
        braces, indentation = self._braces(wants_block=False)
        end = self.source.line_around(self.end).stop if self._is_alone else self.end
        return [*braces, self.source.insertion(end, self._break(indentation) + statement, _AFTER)]


def _has_braces_on_own_lines(source: Source) -> bool:
    alone = re.findall(r"(?m)^[ \t]+\{[ \t\r]*$", source.code)
    return len(alone) > len(re.findall(r"(?m)^[ \t]+.*\)[ \t]*\{[ \t\r]*$", source.code))


def head_of(source: Source, brace: int) -> str:
    """Returns the word that a block belongs to, such as `switch` or `else`."""
    start, token = source.token_before(brace)
    return source.token_before(source.partners.get(start, 0))[1] if token == ")" else token


def statement_start(source: Source, offset: int) -> int:
    """Returns the offset after the last semicolon or brace before an offset."""
    return max(source.code.rfind(sign, 0, offset) for sign in ";{}") + 1


def function_around(source: Source, offset: int) -> int | None:
    """Returns the brace of the outermost block around an offset that is no namespace's and no class's."""
    for brace in reversed(source.around(offset)):
        head = source.code[statement_start(source, brace) : brace]
        if source.code[brace] == "{" and ("(" in head or not re.search(r"\b(?:namespace|class|struct|extern)\b", head)):
            return brace
    return None


def _is_hidden_by_directives(source: Source, block: int, start: int) -> bool:
    """Tells whether some branch of an `#if` may make a statement a body, or a `#pragma` may apply to it."""
    previous = source.token_before(start)[0]
    if not source.has_directive(previous, start):
        return False
    for found in DIRECTIVE.finditer(source.with_directives, block, start):
        is_pragma = found["keyword"] == "pragma" and found.start() > previous
        if is_pragma or source.token_before(found.start())[1] not in (";", "{", "}"):
            return True
    return False


def _position(source: Source, start: int) -> Position | None:
    """Returns how a statement stands that starts here, or None if none can."""
    previous, token = source.token_before(start)
    position: Position | None = None
    if token in (";", "{", "}"):
        position = "block"
    elif token in ("else", "do"):
        position = "body"
    elif token == ":":
        labels = source.code[statement_start(source, start) : start]
        is_label = "?" not in labels and not labels.rstrip().endswith("::")
        position = ("label" if _LABELS.fullmatch(labels) else "unknown") if is_label else None
    elif token == ")":
        # A word before the parentheses may be a macro for a loop. With none, they are a cast.
        head = source.token_before(source.partners.get(previous, 0))[1]
        is_head = head.isidentifier() and head not in ("return", "else", "do")
        position = "body" if is_head else None
    return position


def statement_end(source: Source, offset: int) -> int | None:
    """Returns the offset after the semicolon that ends the statement at an offset."""
    while found := re.compile(r"[][(){};]").search(source.code, offset):
        if found[0] == ";":
            return found.end()
        if found[0] in ")]}" or found.start() not in source.partners:
            break
        offset = source.partners[found.start()] + 1
    return None


def _statement(source: Source, name: str, start: int, opening: int) -> Statement | None:
    brackets, position = source.around(start), _position(source, start)
    if not (position and brackets and source.code[brackets[0]] == "{" and opening in source.partners):
        return None
    if _is_hidden_by_directives(source, brackets[0], start):
        position = "unknown"
    call_end = source.partners[opening] + 1
    end = statement_end(source, call_end)
    if not end or not source.code[call_end:end].lstrip().startswith((";", "<<")):
        return None
    if source.has_directive(start, end):
        raise NoFixError("the assert has a directive of the preprocessor inside it")
    arguments = [source.trimmed(span.start, span.stop) for span in argument_spans(source.code, opening)]
    return Statement(source, name, start, arguments, call_end, end, position, brackets[0])


def calls_on(source: Source, line: int) -> Iterator[tuple[str, Statement | None]]:
    """Yields the name of each call that starts on a line, with its statement if it is a whole one."""
    span = source.line_span(line)
    for word in re.compile(r"[A-Za-z_]\w*").finditer(source.code, span.start, span.stop):
        opening, token = source.token_after(word.end())
        if token == "(" and word[0] not in _KEYWORDS:
            yield word[0], _statement(source, word[0], word.start(), opening)


def statements_on(source: Source, line: int) -> list[Statement]:
    """Lists the statements that start on a line and are one call."""
    return [statement for _, statement in calls_on(source, line) if statement]
