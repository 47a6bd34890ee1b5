"""Proposes the fixes of some files, and keeps those with which every compilation of them succeeds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from orchestrator.errors import NotCheckedError
from orchestrator.fixes import lost_work, macro_calls, no_return, patches, unused, value_types
from orchestrator.fixes.candidates import line_of, require_same_text
from orchestrator.fixes.companions import Companions
from orchestrator.fixes.compilations import Compilation, OpenCell, compilations_of, hints_in
from orchestrator.fixes.overlay import Overlay
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.fixes.statements import Statement, statements_on
from orchestrator.fixes.workshop import Rejection, Workshop
from orchestrator.results.asserts import AssertRow
from orchestrator.results.fixes import Fix
from orchestrator.results.report import Finding
from orchestrator.sources.functions import find_functions

_RELIES = "its work relies on that of the assert in line {}, which cannot be moved"


@dataclass
class _File:
    """One file on its way. Each finding, by its id, ends up either among `proposals` or among `skipped`."""

    source: Source
    findings: Sequence[Finding]
    compilations: Sequence[Compilation] = ()
    proposals: dict[str, Proposal] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    lines: dict[str, list[int]] = field(default_factory=dict)
    """For a side effect: its own line, and those of the asserts that are no findings and move with it."""
    relies_on: dict[str, list[int]] = field(default_factory=dict)
    """For a side effect: the lines of the others without whose fixes it gets none."""

    def open(self, kind: str | None = None) -> list[Finding]:
        return [each for each in self.findings if each.id not in self.skipped and kind in (None, each.kind)]

    def skip(self, findings: Sequence[Finding], reason: str) -> None:
        for finding in findings:
            self.skipped[finding.id] = reason
            self.proposals.pop(finding.id, None)
        for line in (line_of(each) for each in findings if each.kind == "side-effect"):
            self.skip([each for each in self.open() if line in self.relies_on.get(each.id, ())], _RELIES.format(line))

    @contextmanager
    def skipping(self, findings: Sequence[Finding]) -> Iterator[None]:
        """Skips these findings if the block finds that they have no fix, or cannot tell."""
        try:
            yield
        except (NoFixError, NotCheckedError) as error:
            self.skip(findings, str(error))

    def add(self, finding: Finding, proposal: Proposal) -> None:
        """Adds a proposal, or raises if it overlaps with another."""
        self.source.edited(edit for each in [*self.proposals.values(), proposal] for edit in each.edits)
        self.proposals[finding.id] = proposal

    @property
    def edited(self) -> bytes:
        return self.source.edited(edit for each in self.proposals.values() for edit in each.edits)


def _hints(file: _File) -> set[str]:
    """Returns the names of the functions that have the findings, and of the files that failed to compile."""
    lines = set(map(line_of, file.findings))
    functions = find_functions(file.source.name, file.source.code)
    outputs = [output.text for finding in file.findings for output in finding.outputs]
    return {function.name for function in functions if not lines.isdisjoint(function.lines)} | hints_in(outputs)


def _subject(file: _File, workshop: Workshop, rows: Mapping[int, AssertRow]) -> Subject:
    """Finds the asserts that must move, and asks the compilers about them."""
    source = file.source
    companions = Companions(source, rows, any(each.unit.language != "c" for each in file.compilations))
    statements: dict[int, list[Statement]] = {}
    for finding in file.open("side-effect"):
        others = companions.of(line_of(finding))
        file.relies_on[finding.id] = [line for line in others if rows[line].effect == "changes-state"]
        file.lines[finding.id] = [line_of(finding), *(line for line in others if rows[line].effect != "changes-state")]
    for finding in file.open("side-effect"):
        with file.skipping([finding]):
            statements |= {line: statements_on(source, line) for line in file.lines[finding.id]}
    marked = source.edited(macro_calls.marks(source, [each for found in statements.values() for each in found]))
    seen = workshop.expanded(source, marked, file.compilations)
    asserts = {line: row.expression for line, row in rows.items()}
    return Subject(source, asserts, seen, [flag for each in file.compilations for flag in each.unit.flags])


def _plans(file: _File, subject: Subject) -> dict[int, list[lost_work.Move]]:
    """Returns the moves of each line that a fix needs."""
    plans = {}
    for finding in file.open("side-effect"):
        own, *others = file.lines[finding.id]
        with file.skipping([finding]):
            plans[own] = lost_work.plan(subject, own)
            for line in others:
                try:
                    plans[line] = lost_work.plan(subject, line)
                except NoFixError:
                    raise NoFixError(_RELIES.format(line)) from None
    return {line: plans[line] for finding in file.open("side-effect") for line in file.lines[finding.id]}


def _propose_moves(file: _File, workshop: Workshop, subject: Subject) -> None:
    plans = _plans(file, subject)
    moves = [move for plan in plans.values() for move in plan]
    typed = [(move.statement, [each.span for each in move.values if not each.is_truth]) for move in moves]
    types: Mapping[int, str] = {}
    if not subject.language.has_auto and (typed := [each for each in typed if each[1]]):
        types = workshop.types(file.source, file.source.edited(value_types.questions(typed)), file.compilations)
    names = lost_work.Names(subject)
    for move in sorted(moves, key=lambda move: move.statement.start):
        names.give(move)
    for finding in sorted(file.findings, key=line_of):
        if finding in file.open("side-effect"):
            with file.skipping([finding]):
                needed = [move for line in file.lines[finding.id] for move in plans[line]]
                file.add(finding, lost_work.propose(subject, needed, names, types))


def _propose(file: _File, workshop: Workshop, cells: Sequence[OpenCell], rows: Mapping[int, AssertRow]) -> None:
    here = {cell.view.workspace.cell.id for cell in cells}
    for finding in file.findings:
        with file.skipping([finding]):
            require_same_text(file.source, finding)
            # `check` names the other side of a cell `Release+asserts`.
            if finding.kind == "compile" and here.isdisjoint(
                cell.rpartition("+")[0] or cell for cell in finding.failing
            ):
                raise NoFixError("none of the cells that have the error has its build tree here")
    if not file.open():
        return
    file.compilations = compilations_of(cells, file.source, _hints(file))
    subject = _subject(file, workshop, rows)
    _propose_moves(file, workshop, subject)
    moves = list(file.proposals.values())
    for finding in file.open("compile"):
        with file.skipping([finding]):
            if unused.WARNING.search(finding.title):
                file.add(finding, unused.propose(subject, finding, line_of(finding), moves))
            else:
                file.add(finding, no_return.propose(subject, line_of(finding)))


def _new_lines(file: _File, proposal: Proposal) -> set[int]:
    """Returns the lines that a proposal's edits have once all proposals are made."""
    edits = {edit for each in file.proposals.values() for edit in each.edits}

    def moved(line: int) -> int:
        return line + sum(edit.text.count("\n") - (edit.end_line - edit.line) for edit in edits if edit.line < line)

    return {line for edit in proposal.edits for line in range(moved(edit.line), moved(edit.end_line + 1))}


def _blamed(file: _File, rejection: Rejection) -> dict[str, str]:
    """Returns the fixes of side effects whose lines an error or its notes name, each with the error."""
    name = re.escape(PurePosixPath(file.source.name).name)
    messages: dict[int, str] = {}
    error = ""
    for output in (failure.output for failure in rejection.failures):
        for place, line, level, text in re.findall(r"(?m)^(.*?):(\d+):\d+: (error|warning|note): (.*)", output):
            error = {"error": text, "warning": ""}.get(level, error)
            if error and re.search(rf"(?:^|/){name}\Z", place):
                messages.setdefault(int(line), error)
    found = ((each.id, _new_lines(file, file.proposals[each.id])) for each in file.open("side-effect"))
    return {finding: messages[line] for finding, lines in found for line in messages if line in lines}


def _give_up_some(file: _File, side: str, rejection: Rejection) -> None:
    """Skips the fixes that the compiler objects to. If it names none, the file has none that can be verified."""
    blamed = _blamed(file, rejection)
    # The fix for an unused variable may be that of a side effect.
    lost = {edit: error for finding, error in blamed.items() for edit in file.proposals[finding].edits}
    for finding in file.open("compile"):
        if shared := [edit for edit in file.proposals[finding.id].edits if edit in lost]:
            blamed[finding.id] = lost[shared[0]]
    for finding in file.open():
        if not blamed or finding.id in blamed:
            error = blamed.get(finding.id, rejection.reason)
            file.skip([finding], f"the edited file does not compile in {side}: {error}")


def _first_rejection(file: _File, answers: Sequence[Rejection | None]) -> tuple[str, Rejection] | None:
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


def _verify(files: Sequence[_File], workshop: Workshop) -> None:
    """Compiles all proposals together, as a file may need the fix of a header, until those that are left succeed."""
    while files := [file for file in files if file.proposals]:
        texts = {file.source.name: file.edited for file in files}
        answers = iter(workshop.rejections(texts, [each for file in files for each in file.compilations]))
        first = [(file, _first_rejection(file, [next(answers) for _ in file.compilations])) for file in files]
        rejected = [(file, *found) for file, found in first if found]
        if not rejected:
            return
        # An error in one file's fix also stops the files that include it, so those get another try.
        at_fault = [(file, side, rejection) for file, side, rejection in rejected if _blamed(file, rejection)]
        for file, side, rejection in at_fault or rejected:
            _give_up_some(file, side, rejection)


def _fix(file: _File, finding: Finding) -> Fix:
    source = file.source
    if finding.id in file.skipped:
        return Fix(file=source.name, content=source.content, skipped=file.skipped[finding.id])
    proposal = file.proposals[finding.id]
    edits = sorted(set(proposal.edits), key=lambda edit: edit.order)
    preview = b"".join(patches.hunks(source.data, source.edited(edits), context=1)).decode(errors="replace")
    return Fix(file=source.name, content=source.content, summary=proposal.summary, edits=edits, preview=preview)


def find_fixes(
    work: Sequence[tuple[Source, Sequence[Finding]]], cells: Sequence[OpenCell], asserts: Sequence[AssertRow]
) -> dict[str, Fix]:
    """Returns, by the id of each of these files' findings, its verified fix or the reason why it has none."""
    tools = cells[0].view.tools
    workshop = Workshop(Overlay(tools.scratch / "fixes", tools), tools.pool.size)
    files = [_File(source, findings) for source, findings in work]
    for file in files:
        names = {finding.location.file for finding in file.findings if finding.location}
        with file.skipping(file.findings):
            _propose(file, workshop, cells, {row.line: row for row in asserts if row.file in names})
    _verify(files, workshop)
    return {finding.id: _fix(file, finding) for file in files for finding in file.findings}
