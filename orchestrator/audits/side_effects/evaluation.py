"""Works out where one function's pointers can point.

The order of statements is ignored, which can only add places to a pointer.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property

from orchestrator.audits.side_effects import constants
from orchestrator.audits.side_effects.budget import Budget
from orchestrator.audits.side_effects.constants import Constant, Known, Results
from orchestrator.audits.side_effects.effects import (
    BACK,
    CONSTANT,
    FORWARD,
    NEW,
    POINTEE,
    UNKNOWN,
    VARARGS,
    Callee,
    Place,
    Places,
    Pointer,
    Summary,
    Virtual,
    Write,
    parameter,
    through,
)
from orchestrator.audits.side_effects.library import NOTHING, UNSEEN
from orchestrator.graphs import reachable
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import (
    ANY_FIELD,
    SLOT,
    Call,
    Compute,
    Function,
    Load,
    Member,
    Operand,
    Position,
    Statement,
    Store,
    Variable,
)

Callees = Callable[[Callee, Sequence[Constant | None]], Summary]
"""Gives the summary of a function for a call with these constant arguments."""

_MOST_PLACES = 24
_MOST_FLOWS = 32
_MOST_ROUNDS = 12
_MOST_BLOCKS = 120
"""In a longer function, it takes too long to follow the constants from each write."""
_NO_PLACE = frozenset({CONSTANT})
_MARKS = range(-0x10000, 0x10)
"""The numbers that a pointer holds as a mark, such as `SIG_IGN` and `MAP_FAILED`."""
_LEAVES = re.compile(r"\w*longjmp\w*|(?:__builtin_|_|quick_|pthread_|thrd_)?[eE]xit")
NOT_YET = Summary(returned=frozenset())


def _any_of(summaries: Mapping[str, Summary]) -> Summary:
    """Sums up a call that goes to one of these functions."""
    if any(each is UNSEEN for each in summaries.values()):
        return UNSEEN
    return Summary(
        tuple(write for symbol, each in summaries.items() for write in through(symbol, each.writes)),
        tuple(flow for each in summaries.values() for flow in each.flows),
        frozenset().union(*(each.returned for each in summaries.values())),
        any(each.is_partial for each in summaries.values()),
    )


class Evaluation:
    """One function, for one set of constant arguments."""

    def __init__(
        self,
        function: Function,
        arguments: Sequence[Constant | None],
        callees: Callees,
        budget: Budget,
        outer: Collection[Variable] = (),
    ) -> None:
        """Follows the function's pointers until nothing changes.

        `outer` has the local variables that outlive the code, which is then an assert within a function.
        """
        self.function, self._outer, self._budget = function, outer, budget
        self.names: dict[tuple[str, str], str] = {}
        """What the source calls each root."""
        self._registers: dict[str, set[Place]] = {}
        self._contents: dict[Place, dict[str | None, set[Place]]] = {}
        self._escaped: dict[Place, set[Place]] = {}
        self._published: set[Place] = set()
        self._changed = False
        self._results: dict[tuple[Position, int | None], Results] = {}
        known: Known = {}
        for register, number in function.parameters.items():
            self._registers[register] = {parameter(number)}
            if 0 <= number < len(arguments) and (value := arguments[number]) is not None:
                known[register] = value
        self._size = sum(len(block.statements) + 1 for block in function.blocks.values())
        budget.spend(self._size)
        self.whole = constants.flow(function, function.entry, known)
        self.known = constants.known_before(function, self.whole)
        self.is_partial = not self.whole.results or self._has_other_ends()
        self.statements = [(at, each) for at, each in function.statements() if self._counts(at, each)]
        calls = [(at, each) for at, each in self.statements if isinstance(each, Call)]
        self.summaries = {at: self._summary(at, each, callees) for at, each in calls}
        self._settle()
        # Where an indirect call leads is known only now.
        if indirect := [
            (at, each) for at, each in calls if self.summaries[at] is NOT_YET and not self.symbol(at, each)
        ]:
            before = [set(self.values(each.callee)) for _, each in indirect]
            self.summaries |= {at: self._indirect(at, each, callees) for at, each in indirect}
            self._settle()
            self.is_partial |= before != [set(self.values(each.callee)) for _, each in indirect]

    def _has_other_ends(self) -> bool:
        """Tells whether the program may go on, or end well, by a way that is not followed."""
        for position, statement in self.function.statements():
            if isinstance(statement, Call) and isinstance(statement.callee, Variable):
                if statement.callee.key == "__cxa_begin_catch" and position.block in self.function.returning:
                    return True
                if position in self.known and _LEAVES.fullmatch(statement.callee.key):
                    return True
        return False

    def _settle(self) -> None:
        for _ in range(_MOST_ROUNDS):
            self._budget.spend(len(self.statements))
            self._changed = False
            for position, statement in self.statements:
                self._apply(position, statement)
            if not self._changed:
                return
        self.is_partial = True

    def _counts(self, position: Position, statement: Statement) -> bool:
        """Tells whether a statement can run and matters to a caller.

        What is done on the way to an exception or to the end of the program does not. Of an assert in a callee, only
        the condition does.
        """
        if position not in self.known or position.block not in self.function.returning:
            return False
        return statement.site.mark is None or statement.site.in_condition or not self.function.name

    def symbol(self, position: Position, call: Call) -> str:
        """Returns the callee of a direct call."""
        callee = constants.constant(call.callee, self.known[position])
        return callee.key if isinstance(callee, Variable) else ""

    def arguments(self, position: Position, call: Call) -> list[Constant | None]:
        return [constants.constant(argument, self.known[position]) for argument in call.arguments]

    def _summary(self, position: Position, call: Call, callees: Callees) -> Summary:
        if constants.passes_on_its_argument(call):
            return NOTHING
        symbol = self.symbol(position, call)
        return callees(symbol, self.arguments(position, call)) if symbol else NOT_YET

    def _indirect(self, position: Position, call: Call, callees: Callees) -> Summary:
        arguments = self.arguments(position, call)
        if call.is_virtual:
            others = (each for _, each in self.function.statements() if each.site == call.site)
            direct = (each.callee for each in others if isinstance(each, Call))
            named = frozenset(each.name for each in direct if isinstance(each, Variable))
            return callees(Virtual(call.site, named), arguments)
        places = sorted(set(self.values(call.callee)) - _NO_PLACE)
        if places and all(place.root == "global" and not place.path for place in places):
            return _any_of({place.key: callees(place.key, arguments) for place in places})
        if call.callee is None:
            return UNSEEN
        names = {[self.name_of(each), *each.fields][-1] for each in places}
        is_parameter = any(each.root == "parameter" and not each.path for each in places)
        return callees(Pointer(call.site, names.pop() if len(names) == 1 else "", is_parameter), arguments)

    def _place_of(self, variable: Variable) -> Place:
        if variable.scope == "local":
            place = Place("outer" if variable in self._outer else "own", variable.key)
        else:
            place = Place(variable.scope, variable.key)
        self.names[place[:2]] = variable.name
        return place

    def values(self, operand: Operand) -> Collection[Place]:
        if isinstance(operand, str):
            return self._registers.get(operand, ())
        return (self._place_of(operand),) if isinstance(operand, Variable) else _NO_PLACE

    def _add(self, known: set[Place], places: Iterable[Place]) -> None:
        new = set(places) - known
        starts = {each[:2] for each in known} if new else set()
        for place in sorted(new):
            if len(known) < _MOST_PLACES or place[:2] not in starts or place.is_own:
                known.add(place)
                starts.add(place[:2])
                self._changed = True

    def _loaded(self, addresses: Iterable[Place]) -> set[Place]:
        found: set[Place] = set()
        for address in addresses:
            if not address.is_own:
                found.add(address.then(POINTEE))
                continue
            for field, values in self._contents.get(address._replace(path=()), {}).items():
                if field is None or address.field in (None, field):
                    found |= values
        return found

    def _store(self, addresses: Iterable[Place], values: Collection[Place]) -> None:
        for address in list(addresses):
            self._budget.spend(len(values) // 4 + 1)
            if address.is_own:
                fields = self._contents.setdefault(address._replace(path=()), {})
                self._add(fields.setdefault(address.field, set()), values)
            elif address.root not in ("constant", "unknown"):
                self._published.update(each._replace(path=()) for each in values if each.root == "heap")
                if address.root == "parameter":
                    self._add(self._escaped.setdefault(address, set()), values)

    def _held_by(self, places: Iterable[Place]) -> set[Place]:
        """Returns these objects of the function's own, and those that they lead to."""
        starts = [place._replace(path=()) for place in places if place.is_own]
        return reachable(
            starts, lambda place: [each._replace(path=()) for each in self._loaded([place]) if each.is_own]
        )

    @cached_property
    def published(self) -> set[Place]:
        """The new memory that becomes a part of what outlives the function, such as a node that a map is given."""
        return {place for place in self._held_by(self._published) if place.root == "heap"}

    def at_address(self, number: Constant | None) -> Place:
        """Returns where a number leads that is used as a pointer."""
        if not isinstance(number, int) or number in _MARKS or number - 2**64 in _MARKS:
            return CONSTANT if number == 0 else UNKNOWN
        if number < 0:
            number += 2**32 if number >= -(2**31) else 2**64
        self.names["world", hex(number)] = f"*{number:#x}"
        return Place("world", hex(number))

    def _addresses(self, access: Load | Store) -> list[Place]:
        return [place.then(ANY_FIELD) if access.whole else place for place in self.values(access.address)]

    def _computed(self, position: Position, statement: Compute) -> Iterable[Place]:
        operation, operands = statement.operation, statement.operands
        if operation in ("copy", "either"):
            return [place for operand in operands for place in self.values(operand)]
        if operation == "pointer":
            made = self.at_address(constants.constant(operands[0], self.known[position]))
            return [made if place == CONSTANT else place for place in self.values(operands[0])]
        if operation in ("varargs", "unknown"):
            return [Place("parameter", f"{operands[0]}{VARARGS}") if operands else UNKNOWN]
        if operation not in ("add", "sub", "and", "or", "xor", "other") or not operands:
            return _NO_PLACE
        first, second = operands[0], operands[-1]
        if isinstance(first, int):
            first, second = second, first
        amount = constants.constant(second, self.known[position])
        if amount == 0 and operation in ("add", "or"):
            return list(self.values(first))
        is_negative = operation == "add" and isinstance(amount, int) and amount < 0
        step = BACK if is_negative or operation in ("sub", "and") else FORWARD
        return [place.then(step) for place in self.values(first)]

    def resolved(self, place: Place, position: Position, call: Call) -> Collection[Place]:
        """Translates a place of the callee's summary into places of this function."""
        if place.root == "heap":
            return [Place("heap", f"{position.block} {position.offset}", place.path)]
        if place.root != "parameter":
            return [place]
        if place.key.endswith(VARARGS):
            if POINTEE not in place.path:  # a list of arguments that is handed on
                return [UNKNOWN]
            rest = {each for argument in call.arguments[int(place.key[:-1]) :] for each in self.values(argument)}
            return self.followed(rest, place.path[place.path.index(POINTEE) + 1 :])
        number = int(place.key)
        if number >= len(call.arguments) or (number == SLOT and call.slot is None):
            return []
        return self.followed(self.values(call.slot if number == SLOT else call.arguments[number]), place.path)

    def followed(self, places: Collection[Place], path: Sequence[str]) -> Collection[Place]:
        """Returns where a path leads from some places."""
        for step in path:
            self._budget.spend(len(places) + 1)
            places = self._loaded(places) if step == POINTEE else {each.then(step) for each in places}
        return places

    def all_resolved(self, places: Iterable[Place], position: Position, call: Call) -> set[Place]:
        return {each for place in places for each in self.resolved(place, position, call)}

    def _call(self, position: Position, call: Call) -> Iterable[Place]:
        summary = self.summaries[position]
        if summary is UNSEEN:
            for argument in (*call.arguments, call.slot):
                self._store([place.then(ANY_FIELD) for place in self.values(argument)], [UNKNOWN])
        for target, values in summary.flows:
            self._store(self.resolved(target, position, call), self.all_resolved(values, position, call))
        return self.all_resolved(summary.returned, position, call)

    def _apply(self, position: Position, statement: Statement) -> None:
        if isinstance(statement, Store):
            self._store(self._addresses(statement), self.values(statement.value))
            return
        found: Iterable[Place]
        if isinstance(statement, Load):
            found = self._loaded(self._addresses(statement))
        elif isinstance(statement, Member):
            found = [place.then(statement.name) for place in self.values(statement.base)]
        elif isinstance(statement, Compute):
            found = self._computed(position, statement)
        else:
            found = self._call(position, statement)
        self._add(self._registers.setdefault(statement.result, set()), found)

    def results_after(self, position: Position, result: int | None = None) -> Results:
        """Returns what the function can return after a statement, if it is a call that gives this result."""
        function = self.function
        if len(function.blocks) > _MOST_BLOCKS:
            return self.whole.results
        statement = function.blocks[position.block].statements[position.offset]
        if result is not None and isinstance(statement, Call):
            start, known = (
                position._replace(offset=position.offset + 1),
                self.known[position] | {statement.result: result},
            )
        else:
            start, known, result = position._replace(offset=0), self.whole.entered[position.block], None
        if (start, result) not in self._results:
            self._budget.spend(self._size // 2)
            self._results[start, result] = constants.flow(function, start, known).results
        return self._results[start, result]

    @cached_property
    def _parameter_names(self) -> dict[str, str]:
        parameters = self.function.parameters
        names = {str(number): register[1:] for register, number in parameters.items() if register.startswith("%")}
        for statement in self.function.blocks[self.function.entry.block].statements:
            if (
                isinstance(statement, Store)
                and statement.value in parameters
                and isinstance(statement.address, Variable)
            ):
                names[str(parameters[str(statement.value)])] = statement.address.name
        return names | {str(SLOT): ""}

    def name_of(self, place: Place) -> str:
        """Returns what the source calls the variable at which a place starts."""
        if place.root == "parameter":
            return self._parameter_names.get(place.key, "")
        return self.names.get(place[:2]) or demangled(place.key).name.rpartition(".")[2]

    @cached_property
    def returned(self) -> Places:
        blocks = [self.function.blocks[label] for label in self.whole.entered]
        return frozenset(place for block in blocks if block.returns for place in self.values(block.value))

    def summary(self, writes: Iterable[Write]) -> Summary:
        """Sums the function up for its callers.

        Its heap memory counts as one object, and its own variables are left out.
        """

        def outside(places: Iterable[Place]) -> Places:
            return frozenset(NEW._replace(path=each.path) if each.is_own else each for each in places)

        returned = self.returned
        flows = {target: outside(values) for target, values in self._escaped.items()}
        for holder in self._held_by(returned.union(*self._escaped.values())):
            for field, values in self._contents.get(holder, {}).items():
                target = NEW.then(field or ANY_FIELD)
                flows[target] = flows.get(target, frozenset()) | outside(values)
        # In linked structures the ways to a place multiply with each caller. The shortest reach a caller's own objects.
        kept = sorted(flows, key=lambda target: (len(target.path), target))[:_MOST_FLOWS]
        is_partial = self.is_partial or len(kept) < len(flows)
        return Summary(
            tuple(writes), tuple((each, flows[each]) for each in sorted(kept)), outside(returned), is_partial
        )
