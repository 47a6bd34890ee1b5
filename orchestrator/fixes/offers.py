"""Proposes the fixes of some files, and returns those that are verified."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from orchestrator.fixes import compile_errors, lost_work, macro_calls, patches, value_types
from orchestrator.fixes.candidates import line_of, require_same_text
from orchestrator.fixes.companions import Companions
from orchestrator.fixes.compilations import OpenCell, compilations_of, hints_in
from orchestrator.fixes.file_fixes import RELIES, FileFixes
from orchestrator.fixes.overlay import Overlay
from orchestrator.fixes.proposal import Subject
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.fixes.statements import Statement, statements_on
from orchestrator.fixes.verifying import verify
from orchestrator.fixes.workshop import Workshop
from orchestrator.results.asserts import AssertRow
from orchestrator.results.fixes import Fix
from orchestrator.results.report import Finding
from orchestrator.sources.functions import find_functions


def _hints(file: FileFixes) -> set[str]:
    """Returns the names of the functions that have the findings, and of the files that failed to compile."""
    lines = set(map(line_of, file.findings))
    functions = find_functions(file.source.name, file.source.code)
    outputs = [output.text for finding in file.findings for output in finding.outputs]
    return {function.name for function in functions if not lines.isdisjoint(function.lines)} | hints_in(outputs)


def _subject(file: FileFixes, workshop: Workshop, rows: Mapping[int, AssertRow]) -> Subject:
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


def _plans(file: FileFixes, subject: Subject) -> dict[int, list[lost_work.Move]]:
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
                    raise NoFixError(RELIES.format(line)) from None
    return {line: plans[line] for finding in file.open("side-effect") for line in file.lines[finding.id]}


def _propose_moves(file: FileFixes, workshop: Workshop, subject: Subject) -> None:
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


def _propose(file: FileFixes, workshop: Workshop, cells: Sequence[OpenCell], rows: Mapping[int, AssertRow]) -> None:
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
    file.subject = subject = _subject(file, workshop, rows)
    _propose_moves(file, workshop, subject)
    moves = list(file.proposals.values())
    for finding in file.open(*compile_errors.KINDS):
        with file.skipping([finding]):
            messages = compile_errors.messages_of(finding, file.source.name, line_of(finding))
            file.add(finding, compile_errors.propose(subject, messages, line_of(finding), moves))


def _fix(file: FileFixes, finding: Finding) -> Fix:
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
    files = [FileFixes(source, findings) for source, findings in work]
    for file in files:
        names = {finding.location.file for finding in file.findings if finding.location}
        with file.skipping(file.findings):
            _propose(file, workshop, cells, {row.line: row for row in asserts if row.file in names})
    verify(files, workshop)
    return {finding.id: _fix(file, finding) for file in files for finding in file.findings}
