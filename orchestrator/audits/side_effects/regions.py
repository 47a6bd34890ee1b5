"""Cuts an assert out of its function, and tells how the rest of the function uses its variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from orchestrator.graphs import reachable
from orchestrator.sources.functions import CALLED
from orchestrator.toolchain.demangling import LAMBDA, Name, demangled
from orchestrator.toolchain.ir.code import (
    Block,
    Call,
    Compute,
    Function,
    Load,
    Member,
    Operand,
    Position,
    Site,
    Statement,
    Store,
    Variable,
    operands_of,
)

_ENTRY = "assert"
_FILLS = ("llvm.memset", "llvm.memcpy", "memset", "__builtin_memset", "llvm.lifetime", "llvm.dbg")


class Mention(NamedTuple):
    """A use of a variable outside all asserts."""

    position: Position
    site: Site
    kind: Literal["use", "alias"]
    """With `alias` its address is kept, so that later code can read it without naming it."""


def _callee(statement: Statement) -> Name:
    callee = statement.callee if isinstance(statement, Call) else None
    return demangled(callee.key if isinstance(callee, Variable) else "")


def _marks(block: Block) -> list[int | None]:
    """Returns the assert of each statement. One without a place belongs to that of its neighbor."""
    sites = [statement.site for statement in block.statements]
    current = next((site.mark for site in [*sites, block.site] if site.line), None)
    marks = []
    for site in sites:
        current = site.mark if site.line else current
        marks.append(current)
    return marks


def _claim_for_condition(blocks: Mapping[str, Block], condition: str) -> None:
    """Counts as the condition's what its text shows to be so.

    gcc gives the place of the macro's code to the store of a `++`, and to a call whose result initializes an object.
    A macro may also have its condition in a lambda.
    """
    callees, has_write = set(CALLED.findall(condition)), "++" in condition or "--" in condition
    is_elsewhere = not any(each.site.in_condition for block in blocks.values() for each in block.statements)

    def is_written_there(each: Statement) -> bool:
        if isinstance(each, Call) and isinstance(each.callee, Variable):
            if demangled(each.callee.key) == LAMBDA:
                return is_elsewhere
            name = demangled(each.callee.key).name
            return name in callees or (name in ("operator++", "operator--") and has_write)
        return has_write and isinstance(each, Store)

    for block in blocks.values():
        block.statements = [
            replace(each, site=each.site._replace(in_condition=True)) if is_written_there(each) else each
            for each in block.statements
        ]


def _drop_handlers(blocks: Mapping[str, Block]) -> None:
    """Takes out the calls that an assert macro makes by itself, but for those that end an object of the condition."""
    statements = [each for block in blocks.values() for each in block.statements]
    used = {operand for each in statements if each.site.in_condition for operand in operands_of(each)}
    objects = {each for each in used if isinstance(each, Variable) and each.scope == "local"}

    def is_handler(each: Statement) -> bool:
        is_macros = bool(each.site.line) and not each.site.in_condition
        return is_macros and isinstance(each, Call) and objects.isdisjoint(each.arguments)

    for block in blocks.values():
        block.statements = [each for each in block.statements if not is_handler(each)]


class Host:
    """A function that has asserts."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._marks = {label: _marks(block) for label, block in function.blocks.items()}
        # Parameters are stored before any code that has a place.
        for offset, statement in enumerate(function.blocks[function.entry.block].statements):
            if statement.site.line:
                break
            self._marks[function.entry.block][offset] = None

    def mark_at(self, position: Position) -> int | None:
        return self._marks[position.block][position.offset]

    @cached_property
    def _users(self) -> dict[Operand, list[tuple[Position, Statement]]]:
        users: dict[Operand, list[tuple[Position, Statement]]] = {}
        for position, statement in self.function.statements():
            for operand in set(operands_of(statement)):
                users.setdefault(operand, []).append((position, statement))
        return users

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {each.key: each for each in self._users if isinstance(each, Variable)}

    def is_parameter(self, variable: Variable) -> bool:
        stores = (each for _, each in self._users.get(variable, []) if isinstance(each, Store))
        return any(each.value in self.function.parameters or not each.site.line for each in stores)

    def mentions(self, address: Operand) -> Iterator[Mention]:
        """Yields the uses of a variable outside all asserts.

        Making a variable, giving it a value and ending it are no uses of it.
        """
        for position, statement in self._users.get(address, []):
            if self.mark_at(position) is not None:
                continue
            if isinstance(statement, Member | Compute):
                yield from self.mentions(statement.result) if statement.result != address else ()
            elif isinstance(statement, Store):
                if statement.value == address:
                    yield Mention(position, statement.site, "alias")
            elif isinstance(statement, Load) or not _only_makes_or_ends(statement, address):
                yield Mention(position, statement.site, "use")

    @cached_property
    def without_asserts(self) -> Function:
        blocks = {
            label: replace(block, statements=[each for each in block.statements if each.site.mark is None])
            for label, block in self.function.blocks.items()
        }
        return replace(self.function, blocks=blocks)

    def has_own_destructor(self, variable: Variable) -> bool:
        """Tells whether code that is not the standard library's gets to read a variable at its end."""
        callees = (_callee(statement) for _, statement in self._users.get(variable, []))
        return any(name.is_destructor and not name.is_standard for name in callees)

    def region(self, mark: int, condition: str) -> Region:
        """Returns the code of one assert. `condition` is the text of what it checks."""
        labels = [label for label, marks in self._marks.items() if mark in marks]
        labels += [label for label, block in self.function.blocks.items() if block.site.mark == mark]
        blocks: dict[str, Block] = {_ENTRY: Block()}
        for label in sorted(
            reachable(labels, lambda each: self._block(each, mark).successors), key=self._order.__getitem__
        ):
            blocks[label] = self._block(label, mark)
        _claim_for_condition(blocks, condition)
        _drop_handlers(blocks)
        entered = {each for block in blocks.values() for each in block.successors}
        blocks[_ENTRY].successors = [label for label in blocks if label in labels and label not in entered] or labels[
            :1
        ]
        function = Function("", self.function.parameters, blocks, self.function.references)
        blocks[_ENTRY].statements = self._earlier_definitions(function)
        outer = self._shared_variables(function, mark)
        later = reachable(labels, lambda label: self.function.blocks[label].successors)
        return Region(self, mark, Function("", function.parameters, blocks, function.references), outer, later)

    def _shared_variables(self, region: Function, mark: int) -> set[Variable]:
        """Returns the variables that an assert shares with the rest of the function."""
        operands = {each for _, statement in region.statements() for each in operands_of(statement)}
        return {
            variable
            for variable in operands
            if isinstance(variable, Variable)
            and any(self.mark_at(position) != mark for position, _ in self._users[variable])
            and (variable.name or self._is_set_outside(variable, mark))
        }

    def _is_set_outside(self, variable: Variable, mark: int) -> bool:
        """Tells whether a variable without a name is no temporary of the assert, but such as the function's result."""
        outside = (each for position, each in self._users[variable] if self.mark_at(position) != mark)
        return any(not _callee(each).is_destructor and each.site.line for each in outside) or self.is_parameter(
            variable
        )

    @cached_property
    def _order(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.function.blocks)}

    def _block(self, label: str, mark: int) -> Block:
        """Returns a block with only the assert's statements. The block returns where the code leaves the assert."""
        block, marks = self.function.blocks[label], self._marks[label]
        statements = [each for each, owner in zip(block.statements, marks, strict=True) if owner == mark]
        sites = [site for site in (*(each.site for each in block.statements), block.site) if site.line]
        if sites and sites[-1].mark != mark:
            # gcc gives the jump of an `if` around the assert, or of its end, the place of that.
            is_jump_only = bool(marks) and marks[-1] == mark and bool(block.successors)
            if not is_jump_only:
                return Block(statements, returns=True)
        return replace(block, statements=statements, value=None)

    def _earlier_definitions(self, region: Function) -> list[Statement]:
        """Returns the statements outside the assert that set a register for it, such as `this`."""

        def inputs(register: Operand) -> list[Operand]:
            is_outside = isinstance(register, str) and register not in region.definitions
            definitions = self.function.definitions.get(str(register), []) if is_outside else []
            if len(definitions) != 1 or isinstance(definitions[0], Call):
                return []
            found[str(register)] = definitions[0]
            return list(operands_of(definitions[0]))

        found: dict[str, Statement] = {}
        reachable([each for _, statement in region.statements() for each in operands_of(statement)], inputs)
        return [found[register] for register in sorted(found)]


def _only_makes_or_ends(call: Call, address: Operand) -> bool:
    if not isinstance(call.callee, Variable) or address in call.arguments[1:]:
        return False
    name = demangled(call.callee.key)
    if name.owner in ("basic_ofstream", "basic_fstream", "thread"):  # what these are given to do outlives them
        return False
    is_filled = call.callee.key.startswith(_FILLS) or address not in call.arguments
    return is_filled or name.is_constructor or name.is_destructor


@dataclass(frozen=True)
class Region:
    """One assert, as a function of its own that returns if the assert holds."""

    host: Host
    mark: int
    function: Function
    outer: set[Variable]
    """The variables that it shares with the rest of its host."""
    later: set[str]
    """The host's blocks that can run after its start."""

    @property
    def has_condition(self) -> bool:
        """Whether the code of what it checks is here. A macro may hand that to another function, in a lambda."""
        blocks = self.function.blocks.values()
        return any(each.site.in_condition for block in blocks for each in (block, *block.statements))

    def comes_before(self, position: Position) -> bool:
        """Tells whether a statement of the host can run after the assert."""
        blocks = self.host.function.blocks
        if position.block not in self.later:
            return False
        rest = range(position.offset, len(blocks[position.block].statements))
        if all(self.host.mark_at(Position(position.block, offset)) != self.mark for offset in rest):
            return True
        return position.block in reachable(blocks[position.block].successors, lambda label: blocks[label].successors)
