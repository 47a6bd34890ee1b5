"""Reads compilers' errors, and chooses the fix for those of one line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from orchestrator.fixes import no_return, unused
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import NoFixError
from orchestrator.results.report import Finding

KINDS = ("compile", "compiler-warning")
"""The kinds of finding that have these fixes."""
_MESSAGE = re.compile(r"^(.*?):(\d+):\d+: (error|warning|note): (.*)", re.MULTILINE)


def has_usual_fix(message: str) -> bool:
    return bool(unused.WARNING.search(message) or no_return.WARNING.search(message))


def errors_by_line(outputs: Iterable[str], file: str, with_notes: bool = False) -> dict[int, list[str]]:
    """Returns the errors in a file. `with_notes` also gives each error to the lines that its notes name."""
    name = PurePosixPath(file).name
    errors: dict[int, list[str]] = {}
    for output in outputs:
        error = ""
        for place, line, level, text in _MESSAGE.findall(output):
            error = {"error": text, "warning": "", "note": error if with_notes else ""}[level]
            if error and PurePosixPath(place).name == name:
                errors.setdefault(int(line), []).append(error)
    return errors


def messages_of(finding: Finding, file: str, line: int) -> list[str]:
    """Lists what the compilers said of a finding's line."""
    texts = [each.text for each in finding.outputs]
    if finding.kind == "compiler-warning":
        texts = [text.replace(": warning: ", ": error: ") for text in texts]
    return [finding.title, *errors_by_line(texts, file).get(line, ())]


def propose(subject: Subject, messages: Sequence[str], line: int, moves: Sequence[Proposal]) -> Proposal:
    """Mends the errors of a line. `moves` are the file's fixes of side effects."""
    proposals = []
    if of_names := list(filter(unused.WARNING.search, messages)):
        proposals.append(unused.propose(subject, of_names, line, moves))
    if any(map(no_return.WARNING.search, messages)):
        proposals.append(no_return.propose(subject, line))
    if not proposals:
        raise NoFixError("the error has no usual fix")
    return Proposal(proposals[0].summary, [edit for each in proposals for edit in each.edits])
