"""The fix for a function that ends in `assert(0)`: stop there in a release build too."""

from __future__ import annotations

import re

from orchestrator.audits.asserts.text import is_marker
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import DIRECTIVE, NoFixError, Source
from orchestrator.fixes.statements import Statement, head_of, statement_end, statements_on
from orchestrator.results.fixes import Edit

WARNING = re.compile(r"return-type|invalid-noreturn|noreturn.? function does return")
_FREESTANDING = ("-ffreestanding", "-nostdlib")


def _after_branch(source: Source, position: int) -> int | None:
    """Returns the end of what follows an `else`, up to any next `else`."""
    offset, token = source.token_after(position)
    if token == "if" and (opening := source.code.find("(", offset)) in source.partners:
        return _after_branch(source, source.partners[opening] + 1)
    return source.partners.get(offset, len(source.code)) + 1 if token == "{" else statement_end(source, offset)


def _ends_function(statement: Statement, end: int) -> bool:
    """Tells whether control goes from a statement straight to the function's closing brace."""
    source, position = statement.source, statement.end
    while True:
        offset, token = source.token_after(position)
        if offset >= end:
            return True
        if token in ("}", ";"):
            position = offset + 1
        elif token == "else" and (after := _after_branch(source, offset + len(token))):
            position = after
        elif token == "break":
            switch = next((each for each in source.around(offset) if head_of(source, each) == "switch"), None)
            if switch is None:
                return False
            position = source.partners[switch] + 1
        else:
            return False


def _markers(subject: Subject, line: int) -> list[Statement]:
    """Lists the asserts that can never hold, and that end the function which ends on this line."""
    source, span = subject.source, subject.source.line_span(line)
    end = source.code.rfind("}", span.start, span.stop)
    lines = range(source.line_of(source.partners[end]), line + 1) if end in source.partners else ()
    marked = [number for number in lines if is_marker(subject.asserts.get(number, ""))]
    statements = (each for number in marked for each in statements_on(source, number))
    never = (each for each in statements if any(is_marker(source.text[span]) for span in each.arguments))
    return [each for each in never if _ends_function(each, end)]


def _includes_before(source: Source, offset: int) -> list[re.Match[str]]:
    """Lists the includes that every build has if it has the code at an offset, and that are in no namespace."""
    branches = source.conditions_at(offset)
    return [
        found
        for found in DIRECTIVE.finditer(source.with_directives, 0, offset)
        if found["keyword"] == "include"
        and set(source.conditions_at(found.start())) <= set(branches)
        and not source.around(found.start())
    ]


def _include(source: Source, header: str, includes: list[re.Match[str]]) -> Edit:
    """Adds a header after that of `assert`, or else after the last one."""
    if not includes:
        raise NoFixError(f"the file has no `#include` next to which <{header}> could stand")
    last = next((found for found in includes if re.search(r"<(?:assert\.h|cassert)>", found[0])), includes[-1])
    return source.insertion(last.end(), f"{source.newline(last.end())}#include <{header}>")


def propose(subject: Subject, line: int) -> Proposal:
    source, markers = subject.source, _markers(subject, line)
    if not markers:
        raise NoFixError("the function does not end in an assert that can never hold")
    if any(flag in _FREESTANDING for flag in subject.flags):
        raise NoFixError("the file is built without the C library, which has `abort`")
    includes = _includes_before(source, markers[0].start)
    included = {name for found in includes for name in re.findall(r"<(.*)>", found[0])}
    uses_std = subject.language.is_cxx and ("cstdlib" in included or "stdlib.h" not in included)
    header = "cstdlib" if uses_std else "stdlib.h"
    call = "std::abort();" if uses_std else "::abort();" if subject.language.is_cxx else "abort();"
    edits = [edit for marker in markers for edit in marker.followed_by(call)]
    if header not in included:
        edits.append(_include(source, header, includes))
    return Proposal("Call `abort` after the assert", edits)
