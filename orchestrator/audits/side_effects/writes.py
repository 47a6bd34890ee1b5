"""Lists what a function writes, once it is known where its pointers can point.

A write is certain where all of its places outlive the function, and doubtful where some are the function's own. One
whose place is not known leaves the function's summary partial.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from orchestrator.audits.side_effects import constants
from orchestrator.audits.side_effects.constants import Results
from orchestrator.audits.side_effects.effects import (
    BACK,
    CONSTANT,
    FORWARD,
    POINTEE,
    UNKNOWN,
    VARARGS,
    Change,
    Place,
    Places,
    Step,
    Write,
    counter,
    spelled,
)
from orchestrator.audits.side_effects.evaluation import Evaluation
from orchestrator.toolchain.demangling import LAMBDA, demangled
from orchestrator.toolchain.ir.code import Call, Compute, Position, Store

_STANDARD_FILES = {0: "stdin", 1: "stdout", 2: "stderr"}
_STAYS_INSIDE = re.compile(r"close|read|get|seek|setpos|scan|rewind|clearerr|setv?buf|free|delete|alloc|unmap|_Zd")
"""The names of the functions that leave no trace, if their file or memory is the caller's own."""


class Placed(NamedTuple):
    """A write, with the statement that makes it."""

    position: Position
    write: Write


def _is_address(place: Place) -> bool:
    """Tells whether a pointer is the address of a variable or a field, and was not read from one."""
    return place.path[-1:] != (POINTEE,)


def _library_function(symbol: str, write: Write) -> str:
    """Returns the last function on the way to a write."""
    return next((step.callee for step in reversed(write.chain) if step.callee), symbol)


class _Writes:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._function = evaluation, evaluation.function

    def _text(self, targets: Places) -> str:
        place = min(targets, key=lambda each: (len(each.path), each))
        if place[:2] == ("parameter", "0") and demangled(self._function.name) == LAMBDA:
            return ""  # the source has no name for a closure
        name = self._evaluation.name_of(place)
        path = (POINTEE, *place.path) if place.root == "parameter" else place.path
        if name in self._function.references and path[:1] == (POINTEE,):
            path = path[1:]
        return spelled(name, path) if name else ""

    def _aimed(self, write: Write, places: Iterable[Place]) -> Write | None:
        """Returns the write with those of its places that outlive the function, if there are any."""
        real = set(places) - {CONSTANT}
        targets = frozenset(place for place in real if not place.is_own and place != UNKNOWN)
        self._evaluation.is_partial |= UNKNOWN in real
        if not targets:
            return None
        # A container of the function's own seems to be mixed up with what its elements point to.
        may_be_own = any(place.is_own and place._replace(path=()) not in self._evaluation.published for place in real)
        return write._replace(
            targets=targets,
            is_possible=write.is_possible or UNKNOWN in real,
            is_doubtful=write.is_doubtful or may_be_own,
        )

    def _change(self, position: Position, store: Store, targets: Places) -> tuple[Change, int | None]:
        """Returns how a store changes its place, and by how much."""
        known, values = self._evaluation.known[position], set(self._evaluation.values(store.value))
        for step in (FORWARD, BACK):
            if values == {target.then(POINTEE).then(step) for target in targets}:
                return "up" if step == FORWARD else "down", self._amount(position, store)
        value = constants.constant(store.value, known)
        if isinstance(value, int):
            return "set" if value else "clear", None
        return "other", None

    def _amount(self, position: Position, store: Store) -> int | None:
        value = store.value
        while isinstance(value, str) and len(found := self._function.definitions.get(value, [])) == 1:
            if not isinstance(found[0], Compute) or found[0].operation not in ("copy", "add", "sub"):
                break
            value = found[0].operands[-1]
            if found[0].operation != "copy":
                amount = constants.constant(value, self._evaluation.known[position])
                return abs(amount) if isinstance(amount, int) else None
        return None

    def stored(self, position: Position, store: Store) -> Iterator[Write]:
        evaluation = self._evaluation
        places = evaluation.values(store.address)
        if all(place == CONSTANT for place in places):
            places = [evaluation.at_address(constants.constant(store.address, evaluation.known[position]))]
        if write := self._aimed(Write(frozenset()), places):
            change, amount = self._change(position, store, write.targets)
            yield write._replace(
                change=change,
                amount=amount,
                values=frozenset(evaluation.values(store.value) if change == "other" else ()),
                results=evaluation.results_after(position),
                chain=(Step(store.site, text=self._text(write.targets)),),
            )

    def _of_constant(self, position: Position, call: Call, write: Write) -> list[Place]:
        """Returns where a callee's write goes, if the call hands it no pointer but a number."""
        target = min(write.targets)
        if target.root != "parameter" or not target.key.isdigit() or int(target.key) >= len(call.arguments):
            return []
        if write.is_possible or write.chain[-1].text == "frees":
            return []
        number = self._evaluation.arguments(position, call)[int(target.key)]
        is_file = write.change in ("handle", "output") and POINTEE not in target.path
        if is_file and isinstance(number, int) and number >= 0:
            name = _STANDARD_FILES.get(number)
            return [Place("global", name, (POINTEE,)) if name else Place("world")]
        if POINTEE in target.path and number is None:  # a null pointer in an object, or a descriptor
            return [UNKNOWN] if write.change in ("handle", "output") else []
        return [self._evaluation.at_address(number)]

    def _places(self, position: Position, call: Call, write: Write) -> Collection[Place]:
        evaluation = self._evaluation
        places = evaluation.all_resolved(write.targets, position, call)
        if places <= {CONSTANT}:
            return self._of_constant(position, call, write)
        is_file = write.change == "handle" or (write.change == "output" and "_M_stream" not in min(write.targets).path)
        if is_file and write.chain[-1].text != "frees" and any(place.root == "heap" for place in places):
            # What is written to a file stays, though the function has opened the file itself.
            symbol = _library_function(evaluation.symbol(position, call), write)
            evaluation.is_partial |= not _STAYS_INSIDE.search(symbol)
        return places

    def _as_result(self, write: Write) -> Write:
        """Judges a write that counts only where the call hands over an address."""
        if all(place.root == "parameter" and not place.path for place in write.targets):
            return write._replace(change="result")  # the caller's caller knows
        targets = frozenset(filter(_is_address, write.targets))
        return write._replace(
            change="other", targets=targets or write.targets, is_doubtful=write.is_doubtful or not targets
        )

    def _translated(self, position: Position, call: Call, write: Write) -> Write | None:
        """Returns a callee's write with the places of this function."""
        places = self._places(position, call, write)
        is_variadic = any(place.key.endswith(VARARGS) for place in write.targets)
        if is_variadic:  # each argument is written in its turn
            places = [place for place in places if not place.is_own]
        aimed = self._aimed(write, places)
        if not aimed and write.change in ("up", "down") and UNKNOWN in places:
            # It may still undo the opposite change, as the destructor of a copy that shares its data does.
            targets = frozenset(UNKNOWN._replace(path=(counter(each),)) for each in write.targets)
            return write._replace(targets=targets, is_doubtful=True)
        return self._as_result(aimed) if aimed and (is_variadic or write.change == "result") else aimed

    def called(self, position: Position, call: Call) -> Iterator[Write]:
        evaluation = self._evaluation
        summary, symbol = evaluation.summaries[position], evaluation.symbol(position, call)
        evaluation.is_partial |= summary.is_partial
        for original in summary.writes:
            if not (write := self._translated(position, call, original)):
                continue
            first, *rest = (Step(call.site, symbol), *write.chain) if symbol else write.chain
            results: Results = frozenset().union(*(evaluation.results_after(position, each) for each in write.results))
            yield write._replace(
                values=frozenset(evaluation.all_resolved(write.values, position, call)),
                results=results,
                chain=(Step(call.site, first.callee, self._text(write.targets)), *rest),
            )


def writes_of(evaluation: Evaluation) -> list[Placed]:
    """Lists the writes in the order of the code, without those after which the function cannot return."""
    writes, found = _Writes(evaluation), []
    for position, statement in evaluation.statements:
        if isinstance(statement, Store):
            found += [Placed(position, write) for write in writes.stored(position, statement)]
        elif isinstance(statement, Call):
            found += [Placed(position, write) for write in writes.called(position, statement)]
    return [each for each in found if each.write.results]
