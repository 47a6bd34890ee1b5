"""Follows constants through a function, to tell which of its code can run and what it then returns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from orchestrator.toolchain.ir.code import (
    Block,
    Call,
    Compute,
    Function,
    Load,
    Operand,
    Position,
    Statement,
    Store,
    Text,
    Variable,
)

Constant = int | Variable | Text
"""A number, or the address of a function or a global variable."""
Known = dict[str | Variable, Constant]
"""The registers and plain local variables whose values are known."""
Results = frozenset[int | None]
"""The values that a function may return. None stands for any that is not known, and for none at all."""

ANY: Results = frozenset({None})

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "xor")},
    "and": operator.and_,
    "or": operator.or_,
}
_PASSES_ITS_ARGUMENT = ("__builtin_expect", "llvm.expect")


def constant(operand: Operand, known: Known) -> Constant | None:
    if isinstance(operand, str):
        return known.get(operand)
    return None if isinstance(operand, Variable) and operand.scope == "local" else operand


def folded(operation: str, values: list[Constant | None]) -> Constant | None:
    if operation in ("copy", "pointer"):
        return values[0]
    numbers = [value for value in values if isinstance(value, int)]
    if len(numbers) < len(values):
        return None
    if operation == "not" and numbers[0] in (0, 1):
        return 1 - numbers[0]
    return int(_OPERATIONS[operation](*numbers)) if operation in _OPERATIONS and len(numbers) == 2 else None


def passes_on_its_argument(call: Call) -> bool:
    return isinstance(call.callee, Variable) and call.callee.key.startswith(_PASSES_ITS_ARGUMENT)


def _step(function: Function, statement: Statement, known: Known) -> None:
    target: str | Variable
    value: Constant | None = None
    if isinstance(statement, Store):
        address = statement.address
        if not isinstance(address, Variable) or address.scope != "local" or address in function.address_taken:
            return
        target, value = address, constant(statement.value, known)
    else:
        target = statement.result
        if isinstance(statement, Compute):
            value = folded(statement.operation, [constant(each, known) for each in statement.operands])
        elif isinstance(statement, Load) and isinstance(statement.address, Variable):
            value = known.get(statement.address)
        elif isinstance(statement, Call) and passes_on_its_argument(statement):
            value = constant(statement.arguments[0], known)
    if value is None:
        known.pop(target, None)
    else:
        known[target] = value


def taken(block: Block, condition: Constant | None) -> list[str]:
    """Returns the blocks that can follow, if the condition has this value."""
    if isinstance(condition, int) and block.successors:
        return [block.cases.get(condition, block.successors[0])]
    return block.successors


@dataclass
class Flow:
    """What can happen from some statement on."""

    entered: dict[str, Known] = field(default_factory=dict)
    """The blocks that can be entered, with what is then known."""
    results: Results = frozenset()
    """Empty if the function cannot return."""


def _through(function: Function, start: Position, known: Known) -> Known:
    after = dict(known)
    for statement in function.blocks[start.block].statements[start.offset :]:
        _step(function, statement, after)
    return after


def flow(function: Function, start: Position, known: Known) -> Flow:
    entered: dict[str, Known] = {start.block: known} if start.offset == 0 else {}
    results: set[int | None] = set()
    due = {start: known}
    while due:
        position = next(iter(due))
        block, after = function.blocks[position.block], _through(function, position, due.pop(position))
        if block.returns:
            value = constant(block.value, after)
            results.add(value if isinstance(value, int) else None)
        for label in taken(block, constant(block.condition, after)):
            earlier = entered.get(label)
            common = (
                after if earlier is None else {key: value for key, value in earlier.items() if after.get(key) == value}
            )
            if earlier is None or len(common) < len(earlier):
                entered[label] = due[Position(label, 0)] = common
    return Flow(entered, frozenset(results))


def known_before(function: Function, whole: Flow) -> Mapping[Position, Known]:
    """Returns what is known before each statement that can run, in the order of the code."""
    found = {}
    for label, block in function.blocks.items():
        if label in whole.entered:
            known = dict(whole.entered[label])
            for offset, statement in enumerate(block.statements):
                found[Position(label, offset)] = dict(known) if isinstance(statement, Call | Store | Compute) else known
                _step(function, statement, known)
    return found
