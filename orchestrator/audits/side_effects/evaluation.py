"""Works out where one function's pointers can point, and so what it writes.

The order of statements is ignored, which can only add places to a pointer. A write counts where all of them outlive
the function. Where only some do, the answer is unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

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
    Change,
    Place,
    Places,
    Step,
    Summary,
    Write,
    counter,
    parameter,
    spelled,
)
from orchestrator.audits.side_effects.library import NOTHING, UNSEEN
from orchestrator.graphs import reachable
from orchestrator.toolchain.demangling import LAMBDA, demangled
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

Callees = Callable[[str, Sequence[Constant | None]], Summary]
"""Gives the summary of a function for a call with these constant arguments."""

_MOST_PLACES = 24
_MOST_FLOWS = 32
_MOST_ROUNDS = 12
_MOST_BLOCKS = 120
"""In a longer function, it takes too long to follow the constants from each write."""
_NO_PLACE = frozenset({CONSTANT})


def _may_outlive(place: Place) -> bool:
    return not place.is_own and place != CONSTANT


class Placed(NamedTuple):
    """A write, with the statement that makes it."""

    position: Position
    write: Write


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
        self.is_partial = False
        self.names: dict[tuple[str, str], str] = {}
        """What the source calls each root."""
        self._registers: dict[str, set[Place]] = {}
        self._contents: dict[Place, dict[str | None, set[Place]]] = {}
        self._escaped: dict[Place, set[Place]] = {}
        self._changed = False
        self._results: dict[tuple[Position, int | None], Results] = {}
        self._later: dict[str, set[str]] = {}
        known: Known = {}
        for register, number in function.parameters.items():
            self._registers[register] = {parameter(number)}
            if 0 <= number < len(arguments) and (value := arguments[number]) is not None:
                known[register] = value
        self._size = sum(len(block.statements) + 1 for block in function.blocks.values())
        budget.spend(self._size)
        self.whole = constants.flow(function, function.entry, known)
        self.known = constants.known_before(function, self.whole)
        self._statements = [(at, each) for at, each in function.statements() if self._counts(at, each)]
        self.summaries = {
            at: self._summary(at, each, callees) for at, each in self._statements if isinstance(each, Call)
        }
        for _ in range(_MOST_ROUNDS):
            budget.spend(len(self._statements))
            self._changed = False
            for position, statement in self._statements:
                self._apply(position, statement)
            if not self._changed:
                break
        else:
            self.is_partial = True

    @cached_property
    def _returning(self) -> set[str]:
        """The blocks from which the function can return. What the others do is lost with the program, or thrown."""
        before: dict[str, list[str]] = {}
        for label, block in self.function.blocks.items():
            for successor in block.successors:
                before.setdefault(successor, []).append(label)
        ends = [label for label, block in self.function.blocks.items() if block.returns]
        return reachable(ends, lambda label: before.get(label, []))

    def _counts(self, position: Position, statement: Statement) -> bool:
        """Tells whether a statement can run and matters to a caller.

        An assert in a callee is judged by itself. A lambda that is written inside an assert is a part of it.
        """
        if position not in self.known or position.block not in self._returning:
            return False
        if statement.site.mark is None or not self.function.name:
            return True
        return self.function.marks == {statement.site.mark} and demangled(self.function.name) == LAMBDA

    def _summary(self, position: Position, call: Call, callees: Callees) -> Summary:
        known = self.known[position]
        if constants.passes_on_its_argument(call):
            return NOTHING
        callee = constants.constant(call.callee, known)
        if not isinstance(callee, Variable):
            return UNSEEN
        return callees(callee.key, [constants.constant(argument, known) for argument in call.arguments])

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
            elif address.root == "parameter":
                self._add(self._escaped.setdefault(address, set()), values)

    def _addresses(self, access: Load | Store) -> list[Place]:
        return [place.then(ANY_FIELD) if access.whole else place for place in self.values(access.address)]

    def _computed(self, position: Position, statement: Compute) -> Iterable[Place]:
        operation, operands = statement.operation, statement.operands
        if operation in ("copy", "either"):
            return [place for operand in operands for place in self.values(operand)]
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

    def _all_resolved(self, places: Iterable[Place], position: Position, call: Call) -> set[Place]:
        return {each for place in places for each in self.resolved(place, position, call)}

    def _call(self, position: Position, call: Call) -> Iterable[Place]:
        summary = self.summaries[position]
        if summary is UNSEEN:
            for argument in (*call.arguments, call.slot):
                self._store([place.then(ANY_FIELD) for place in self.values(argument)], [UNKNOWN])
        for target, values in summary.flows:
            self._store(self.resolved(target, position, call), self._all_resolved(values, position, call))
        return self._all_resolved(summary.returned, position, call)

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

    def can_follow(self, first: Position, second: Position) -> bool:
        if first.block == second.block:
            return first.offset < second.offset
        if first.block not in self._later:
            self._later[first.block] = reachable([first.block], lambda label: self.function.blocks[label].successors)
        return second.block in self._later[first.block]

    def _outliving(self, places: Iterable[Place]) -> Places:
        """Returns the places of a write, if it surely goes to one that outlives the function."""
        real = frozenset(places) - _NO_PLACE
        outliving = frozenset(place for place in real if not place.is_own)
        if outliving and (outliving != real or UNKNOWN in real):
            self.is_partial = True
            return frozenset()
        return outliving

    def _change(self, position: Position, store: Store, targets: Places) -> Change:
        values = set(self.values(store.value))
        for step, change in ((FORWARD, "up"), (BACK, "down")):
            if values == {target.then(POINTEE).then(step) for target in targets}:
                return "up" if change == "up" else "down"
        value = constants.constant(store.value, self.known[position])
        if isinstance(value, int):
            return "set" if value else "clear"
        return "other"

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

    def _text(self, targets: Places) -> str:
        place = min(targets, key=lambda each: (len(each.path), each))
        if place[:2] == ("parameter", "0") and demangled(self.function.name) == LAMBDA:
            return ""  # the source has no name for a closure
        name, path = self.name_of(place), (POINTEE, *place.path) if place.root == "parameter" else place.path
        if name in self.function.references and path[:1] == (POINTEE,):
            path = path[1:]
        return spelled(name, path) if name else ""

    def _stored(self, position: Position, store: Store) -> Iterator[Write]:
        if targets := self._outliving(self.values(store.address)):
            change, results = self._change(position, store, targets), self.results_after(position)
            values = frozenset(self.values(store.value) if change == "other" else ())
            yield Write(targets, change, values, results, chain=(Step(store.site, text=self._text(targets)),))

    def _called(self, position: Position, call: Call) -> Iterator[Write]:
        self.is_partial |= self.summaries[position].is_partial
        callee = constants.constant(call.callee, self.known[position])
        for write in self.summaries[position].writes:
            places = self._all_resolved(write.targets, position, call)
            targets = self._outliving(places)
            if not targets and write.change in ("up", "down") and any(map(_may_outlive, places)):
                # It may still undo the opposite change, as the destructor of a copy that shares its data does.
                targets = frozenset(UNKNOWN._replace(path=(counter(each),)) for each in write.targets)
                write = write._replace(is_doubtful=True)
            if targets and isinstance(callee, Variable):
                results: Results = frozenset().union(*(self.results_after(position, each) for each in write.results))
                values = frozenset(self._all_resolved(write.values, position, call))
                chain = (Step(call.site, callee.key, self._text(targets)), *write.chain)
                yield write._replace(targets=targets, values=values, results=results, chain=chain)

    def writes(self) -> list[Placed]:
        """Lists the writes in the order of the code, without those after which the function cannot return."""
        found = []
        for position, statement in self._statements:
            if isinstance(statement, Store):
                found += [Placed(position, write) for write in self._stored(position, statement)]
            elif isinstance(statement, Call):
                found += [Placed(position, write) for write in self._called(position, statement)]
        return [each for each in found if each.write.results]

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
        seen = [place._replace(path=()) for place in returned.union(*self._escaped.values()) if place.is_own]
        for holder in reachable(
            seen, lambda place: [each._replace(path=()) for each in self._loaded([place]) if each.is_own]
        ):
            for field, values in self._contents.get(holder, {}).items():
                target = NEW.then(field or ANY_FIELD)
                flows[target] = flows.get(target, frozenset()) | outside(values)
        # In linked structures the ways to a place multiply with each caller. The shortest reach a caller's own objects.
        kept = sorted(flows, key=lambda target: (len(target.path), target))[:_MOST_FLOWS]
        is_partial = self.is_partial or len(kept) < len(flows)
        return Summary(
            tuple(writes), tuple((each, flows[each]) for each in sorted(kept)), outside(returned), is_partial
        )
