"""The fix for a side effect: do the work before the assert, keep its result in a variable, and check that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from orchestrator.audits.asserts.conditions import only_reads
from orchestrator.fixes import expressions
from orchestrator.fixes.macro_calls import Argument, evaluated_arguments, is_macro
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import NoFixError
from orchestrator.fixes.statements import IN_EXPRESSION, Statement, calls_on, function_around
from orchestrator.results.fixes import Edit
from orchestrator.sources.lexing import without_comments

_IN_MACRO = "the work is in the macro's definition, or the macro does not always evaluate that argument first"


class Value(NamedTuple):
    """An expression that moves into a variable."""

    span: slice
    is_truth: bool
    """The variable need only say whether it is true."""


class Move(NamedTuple):
    """What one assert gives up."""

    statement: Statement
    values: Sequence[Value]


def _expansions(subject: Subject, statement: Statement) -> list[str]:
    return [each.calls[statement.start] for each in subject.seen if statement.start in each.calls]


def _asserts_on(subject: Subject, line: int) -> list[Statement]:
    calls = list(calls_on(subject.source, line))
    statements = [each for _, each in calls if each]
    macros = [each for each in statements if any(is_macro(each, text) for text in _expansions(subject, each))]
    names = {"assert", *(each.name for each in macros)}
    if not macros or any(name in names and not statement for name, statement in calls):
        raise NoFixError(IN_EXPRESSION)
    if len({each.name for each in macros}) > 1:
        raise NoFixError("the line has calls of several macros")
    return macros


def _evaluated(subject: Subject, statement: Statement) -> list[Argument]:
    """Returns the arguments that the assert evaluates where it is on."""
    expansions = _expansions(subject, statement)
    sides = [evaluated_arguments(statement, text) for text in expansions]
    fullest = max(sides, key=len)
    if not fullest:
        raise NoFixError(_IN_MACRO)
    if min(map(len, sides)) < len(fullest):
        return fullest
    if len(expansions) < len(subject.seen):
        raise NoFixError("a release build drops the code around the assert too, as with `#ifndef NDEBUG`")
    raise NoFixError("no cell of this run turns the assert off, so that side cannot be compiled")


def _moving(subject: Subject, arguments: Sequence[Argument], expression: str) -> list[Argument]:
    """Returns the arguments with work, and those that are read before these."""

    def works(argument: Argument) -> bool:
        is_condition = subject.source.text[argument.span].split() == expression.split()
        return is_condition or not only_reads(argument.code, any(each.is_cxx for each in subject.seen))

    last = max((each.sequence for each in arguments if works(each)), default=-1)
    return [each for each in arguments if works(each) or each.sequence < last]


def _value(subject: Subject, argument: Argument) -> Value:
    span, code = argument.span, subject.source.code[argument.span]
    if argument.is_repeated:
        raise NoFixError("the macro evaluates its argument more than once")
    if not (argument.is_enclosed or expressions.is_operand(code)):
        raise NoFixError("the macro does not put its argument in parentheses")
    if argument.is_only_tested:
        return Value(subject.source.trimmed(span.start, span.start + expressions.length_without_message(code)), True)
    if expressions.is_truth_value(code):
        return Value(span, True)
    # As in `take().c_str()`.
    if subject.language.is_cxx and len(expressions.callees(code)) > 1:
        raise NoFixError("the value may point into a temporary, which would be gone before the assert")
    return Value(span, False)


def plan(subject: Subject, line: int) -> list[Move]:
    """Returns what must move out of the asserts of a line, so that no work is left in them."""
    expression, moves = subject.asserts.get(line, ""), []
    left = expressions.actions(without_comments(expression, strings=False))
    for statement in _asserts_on(subject, line):
        arguments = _evaluated(subject, statement)
        if moving := _moving(subject, arguments, expression):
            moves.append(Move(statement, [_value(subject, each) for each in moving]))
        for each in arguments:
            left -= expressions.actions(f"{subject.source.code[each.span]} {each.code}") | {statement.name}
    if not moves or not all(map(expressions.COMPARES.fullmatch, left)):
        raise NoFixError(_IN_MACRO)
    return moves


class Names:
    """Gives the new variables of one file names that nothing else has in their function."""

    def __init__(self, subject: Subject) -> None:
        self._source = subject.source
        self._taken = self._source.words.union(*(each.names for each in subject.seen))
        self._given: set[tuple[int | None, str]] = set()
        self._names: dict[int, str] = {}

    def _candidates(self, value: Value) -> Iterator[str]:
        callee = next(iter(expressions.callees(self._source.code[value.span])), "")
        words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Za-z][a-z\d]*", callee)
        name = "_".join([*words, "ok" if value.is_truth else "result"]).lower()
        yield name
        yield from (f"{name}_{number}" for number in count(2))

    def give(self, move: Move) -> None:
        function = function_around(self._source, move.statement.start)
        for value in move.values:
            free = (name for name in self._candidates(value) if name not in self._taken)
            name = self._names[value.span.start] = next(name for name in free if (function, name) not in self._given)
            self._given.add((function, name))

    def of(self, value: Value) -> str:
        return self._names[value.span.start]


def _declaration(subject: Subject, value: Value, name: str, types: Mapping[int, str]) -> str:
    text, code, language = subject.source.text[value.span], subject.source.code[value.span], subject.language
    if not value.is_truth:
        kind = "auto &&" if language.has_auto else types.get(value.span.start)
        if not kind:
            raise NoFixError("the value has a type that is not simple to name")
        return f"{kind}{'' if kind.endswith(('*', '&')) else ' '}{name} = {text};"
    if expressions.is_truth_value(code):
        return f"{'const bool' if language.is_cxx else 'int'} {name} = {text};"
    if language.is_cxx:
        return f"const bool {name} = static_cast<bool>({text});"
    return f"int {name} = {text if expressions.is_operand(code) else f'({text})'} != 0;"


def _edits(subject: Subject, move: Move, names: Names, types: Mapping[int, str]) -> list[Edit]:
    statement, language = move.statement, subject.language
    variables = [(value, names.of(value)) for value in move.values]
    before = [_declaration(subject, value, name, types) for value, name in variables]
    if language.has_maybe_unused:
        before = [f"[[maybe_unused]] {declaration}" for declaration in before]
    else:
        before += [f"(void){name};" for _, name in variables]
    # An object, such as a lock, must not live longer than it did.
    has_object = language.is_cxx and not all(value.is_truth for value in move.values)
    is_misplaced = statement.position == "label" or statement.can_be_jumped_over or not language.declares_anywhere
    uses = [subject.source.edit(value.span.start, value.span.stop, name) for value, name in variables]
    return [*statement.preceded_by(before, has_object or is_misplaced), *uses]


def propose(subject: Subject, moves: Sequence[Move], names: Names, types: Mapping[int, str]) -> Proposal:
    """`types` has those of the values that are no truth values, where the language lacks `auto`."""
    edits = [edit for move in moves for edit in _edits(subject, move, names, types)]
    return Proposal("Do the work before the assert", edits, [value.span for move in moves for value in move.values])
