"""Compiles the proposed fixes, and gives up those with which a compilation fails."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from orchestrator.fixes import compile_errors
from orchestrator.fixes.file_fixes import FileFixes
from orchestrator.fixes.source import NoFixError
from orchestrator.fixes.workshop import Rejection, Workshop


def _edited_line(file: FileFixes, line: int) -> int:
    """Returns where a line starts once all proposals are made."""
    edits = {edit for each in file.proposals.values() for edit in each.edits if edit.line < line}
    return line + sum(edit.text.count("\n") - (edit.end_line - edit.line) for edit in edits)


def _errors(file: FileFixes, rejection: Rejection, with_notes: bool) -> dict[int, list[str]]:
    """Returns the errors in the edited file, by the lines that it has without the edits."""
    lines = range(1, file.source.line_of(len(file.source.text)) + 1)
    outputs = (failure.output for failure in rejection.failures)
    errors: dict[int, list[str]] = {}
    for line, messages in compile_errors.errors_by_line(outputs, file.source.name, with_notes).items():
        errors.setdefault(bisect(lines, line, key=partial(_edited_line, file)), []).extend(messages)
    return errors


def _mend_hidden_errors(file: FileFixes, rejection: Rejection) -> bool:
    """Adds to a fix the edits for errors that others had hidden, and tells whether there were any.

    clang, for one, looks for unused functions only in a file that has no error.
    """
    finding = (file.open(*compile_errors.KINDS) or file.open())[0]
    before = file.edited
    for line, messages in _errors(file, rejection, with_notes=False).items():
        with suppress(NoFixError):
            if file.subject:
                hidden = compile_errors.propose(file.subject, messages, line, list(file.proposals.values()))
                proposal = file.proposals[finding.id]
                file.add(finding, proposal._replace(edits=[*proposal.edits, *hidden.edits]))
    return file.edited != before


def _blamed(file: FileFixes, rejection: Rejection) -> dict[str, str]:
    """Returns the fixes of side effects whose lines an error or its notes name, each with the error."""
    errors = _errors(file, rejection, with_notes=True)
    return {
        finding.id: errors[line][0]
        for finding in file.open("side-effect")
        for edit in file.proposals[finding.id].edits
        for line in range(edit.line, edit.end_line + 1)
        if line in errors
    }


def _give_up_some(file: FileFixes, side: str, rejection: Rejection) -> None:
    """Skips the fixes that the compiler objects to. If it names none, the file has none that can be verified."""
    blamed = _blamed(file, rejection)
    # The fix for an unused variable may be that of a side effect.
    lost = {edit: error for finding, error in blamed.items() for edit in file.proposals[finding].edits}
    for finding in file.open(*compile_errors.KINDS):
        if shared := [edit for edit in file.proposals[finding.id].edits if edit in lost]:
            blamed[finding.id] = lost[shared[0]]
    for finding in file.open():
        if not blamed or finding.id in blamed:
            error = blamed.get(finding.id, rejection.reason)
            file.skip([finding], f"the edited file does not compile in {side}: {error}")


def _first_rejection(file: FileFixes, answers: Sequence[Rejection | None]) -> tuple[str, Rejection] | None:
    """Returns a side that rejects a file, and why. A header needs only one includer there without errors of its own."""
    pairs = list(zip(file.compilations, answers, strict=True))
    passed = {each.side for each, rejection in pairs if not rejection}
    for each, rejection in pairs:
        if rejection:
            includer = each.view.workspace.locator.name(each.unit.file.resolve()).name
            places = {failure.location.file if failure.location else "" for failure in rejection.failures}
            if not (each.side in passed and places == {includer} and includer != file.source.name):
                return each.side, rejection
    return None


def _rejected(files: Sequence[FileFixes], workshop: Workshop) -> list[tuple[FileFixes, str, Rejection]]:
    """Compiles the edited files, and returns each that a side rejects."""
    texts = {file.source.name: file.edited for file in files}
    answers = iter(workshop.rejections(texts, [each for file in files for each in file.compilations]))
    first = [(file, _first_rejection(file, [next(answers) for _ in file.compilations])) for file in files]
    return [(file, *found) for file, found in first if found]


def verify(files: Sequence[FileFixes], workshop: Workshop) -> None:
    """Compiles all proposals together, as a file may need the fix of a header, until those that are left succeed."""
    while files := [file for file in files if file.proposals]:
        if not (rejected := _rejected(files, workshop)):
            return
        if [file for file, _, rejection in rejected if _mend_hidden_errors(file, rejection)]:
            continue
        # An error in one file's fix also stops the files that include it, so those get another try.
        at_fault = [(file, side, rejection) for file, side, rejection in rejected if _blamed(file, rejection)]
        for file, side, rejection in at_fault or rejected:
            _give_up_some(file, side, rejection)
