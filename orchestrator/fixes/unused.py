"""The fix for a variable that only an assert reads: `[[maybe_unused]]`, or a cast to `void` in older languages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from orchestrator.fixes.companions import assert_span
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.fixes.statements import ATTRIBUTE, statement_end, statement_start, statements_on
from orchestrator.results.fixes import Edit

WARNING = re.compile(
    r"unused-(?:but-set-|const-)?(?:variable|parameter)|unused-(?:function|lambda-capture|private-field)"
    r"|unneeded-internal-declaration"
)
_QUOTED = re.compile("['\u2018]([^'\u2019]+)['\u2019]")
_BINDING = re.compile(r"\bauto\b[\s&]*\[([\w\s,]+)\]")
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)")
_SPECIFIERS = re.compile(r"(?!template\b|case\b|default\b|else\b)[A-Za-z_](?:\w|::|[\s*&]|<[\w\s:,*&<>]*>)*")


def _names(source: Source, messages: Sequence[str], line: int) -> list[str]:
    span = source.line_span(line)
    names: list[str] = []
    for message in messages:
        quoted = _QUOTED.search(message)
        binding = _BINDING.search(source.code, span.start, span.stop)
        if binding and (not quoted or quoted[1].startswith("[")):
            names += re.findall(r"\w+", binding[1])
        elif quoted:
            # gcc gives a function with its type and its parameters.
            names += re.findall(r"\w+", quoted[1].partition("(")[0])[-1:]
    return list(dict.fromkeys(names))


def _readers(subject: Subject, name: str, declared: int) -> Iterator[int]:
    """Yields each place after a declaration where an assert has its name."""
    source = subject.source
    for line in sorted(subject.asserts):
        span = assert_span(source, line)
        end = max(span.stop, statement_end(source, span.stop) or 0) if span.stop else 0  # a message may be streamed
        uses = re.compile(rf"(?<![\w.])(?<!->){name}\b").finditer(source.code, max(span.start, declared + 1), end)
        yield from (use.start() for use in uses)


def _attribute(source: Source, name: str, declared: int) -> Edit:
    """Puts the attribute before the declaration. Where that declares more, or is not plain, it goes after the name."""
    start = statement_start(source, declared)
    brackets = source.around(declared)
    if brackets and source.code[brackets[0]] == "[":  # a structured binding
        declared, brackets = brackets[0], brackets[1:]
    if brackets and source.code[brackets[0]] == "(":
        start = max(start, brackets[0] + 1)
        earlier = source.code[start:declared]
        while _INNERMOST.search(earlier):
            earlier = _INNERMOST.sub(lambda found: " " * len(found[0]), earlier)
        start += earlier.rfind(",") + 1
    specifiers = source.trimmed(start, declared)
    if _SPECIFIERS.fullmatch(source.code[specifiers]) and not source.has_directive(specifiers.start, declared):
        return source.insertion(specifiers.start, "[[maybe_unused]] ", ATTRIBUTE)
    return source.insertion(declared + len(name), " [[maybe_unused]]")


def _cast_after_declaration(source: Source, name: str, declared: int) -> Edit:
    bracket = next(iter(source.around(declared)), None)
    end = None
    if bracket is not None and source.code[bracket] == "{":
        end = statement_end(source, declared)
    elif bracket is not None and (body := source.token_after(source.partners[bracket] + 1))[1] == "{":
        end = body[0] + 1
    if not end:
        raise NoFixError(f"there is no statement next to which `(void){name};` could stand")
    following = source.token_after(end)[0]
    line_end = source.line_around(end).stop
    if following < line_end or "/*" in source.text[end:line_end]:
        return source.insertion(end, f" (void){name};")
    indentation = source.indentation(following if source.code[end - 1] == "{" else declared)
    return source.insertion(line_end, f"{source.newline(end)}{indentation}(void){name};")


def _cast(subject: Subject, name: str, declared: int, readers: Sequence[int]) -> list[Edit]:
    """Puts the cast before the first assert that every build with the declaration has, or else after that."""
    source = subject.source
    for line in sorted(subject.asserts):
        for statement in statements_on(source, line):
            reads = any(statement.start < reader < statement.end for reader in readers)
            if reads and source.conditions_at(statement.start) == source.conditions_at(declared):
                return statement.preceded_by([f"(void){name};"])
    return [_cast_after_declaration(source, name, declared)]


def _mended(subject: Subject, is_capture: bool, name: str, declared: int, others: Sequence[Proposal]) -> list[Edit]:
    source = subject.source
    scope = next((each for each in source.around(declared) if source.code[each] == "{"), None)
    end = len(source.code) if scope is None else source.partners[scope]
    readers = [reader for reader in _readers(subject, name, declared) if reader < end]
    if not readers:
        return []
    if other := next((each for each in others if any(at.start <= readers[0] < at.stop for at in each.moved)), None):
        return list(other.edits)
    if subject.language.has_maybe_unused and not is_capture:
        return [_attribute(source, name, declared)]
    return _cast(subject, name, declared, readers)


def propose(subject: Subject, messages: Sequence[str], line: int, others: Sequence[Proposal]) -> Proposal:
    """`others` are the file's fixes of side effects. One that takes the name out of its assert mends this too."""
    source, span = subject.source, subject.source.line_span(line)
    is_capture = any("lambda-capture" in message for message in messages)
    edits: list[Edit] = []
    for name in _names(source, messages, line):
        if declaration := re.compile(rf"\b{name}\b(?!\s*(?:\w|::|[*&<]))").search(source.code, span.start, span.stop):
            edits += _mended(subject, is_capture, name, declaration.start(), others)
    if not edits:
        raise NoFixError("no assert of the file reads what is unused")
    return Proposal("Keep the compiler from calling it unused", edits)
