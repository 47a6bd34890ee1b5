"""The writes that are undone: a lock that is released, a count that goes up and down, a value that is put back.

Those that every path undoes are dropped. Those that only seem to be undone are doubtful.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from orchestrator.audits.side_effects import constants
from orchestrator.audits.side_effects.effects import BACK, FORWARD, POINTEE, Places, Write, counter
from orchestrator.audits.side_effects.evaluation import Evaluation
from orchestrator.audits.side_effects.writes import Placed
from orchestrator.graphs import reachable
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Call, Position, Variable

_RETURN = Position("", 0)
_OPPOSITES = (("up", "down"), ("lock", "unlock"))


class _Lowered(NamedTuple):
    """The counters that one statement lowers."""

    for_good: set[str]
    raised_before: set[str]


class _Paths:
    """The ways through one function."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._blocks = evaluation, evaluation.function.blocks
        self._later = cache(lambda label: reachable(self._blocks[label].successors, self._successors))
        self._can_avoid = cache(self._find_can_avoid)

    def _successors(self, label: str) -> list[str]:
        return self._blocks[label].successors

    def can_follow(self, first: Position, second: Position) -> bool:
        if first.block == second.block:
            return first.offset < second.offset
        return second.block in self._later(first.block)

    def _find_can_avoid(self, start: str, avoided: str) -> bool:
        onward = reachable([start], lambda label: [each for each in self._successors(label) if each != avoided])
        return any(self._blocks[label].returns for label in onward)

    def may_or_may_not_follow(self, first: Position, second: Position) -> bool:
        is_later = first.block != second.block and self.can_follow(first, second)
        return is_later and self._can_avoid(first.block, second.block)

    def repeats(self, position: Position) -> bool:
        return position.block in self._later(position.block)

    def _open_after(self, position: Position) -> Collection[str]:
        """Returns the blocks that can run after a statement. After an attempt to lock, that is where it succeeds."""
        evaluation, statement = self._evaluation, self._blocks[position.block].statements[position.offset]
        if isinstance(statement, Call):
            locks = [each for each in evaluation.summaries[position].writes if each.change == "lock"]
            if len(locks) == 1 == len(locks[0].results) and (result := next(iter(locks[0].results))) is not None:
                known = evaluation.known[position] | {statement.result: result}
                return constants.flow(evaluation.function, position._replace(offset=position.offset + 1), known).entered
        return evaluation.whole.entered

    def next_among(self, start: Position | None, stops: Collection[Position]) -> set[Position]:
        """Returns the stops that can come first after a statement, or from the entry on. The return counts as one."""
        can_run = self._open_after(start) if start else self._evaluation.whole.entered
        found = set()

        def onward(position: Position) -> list[Position]:
            ahead = [each for each in stops if each.block == position.block and each.offset >= position.offset]
            if ahead or self._blocks[position.block].returns:
                found.add(min(ahead, default=_RETURN))
                return []
            return [Position(label, 0) for label in self._successors(position.block) if label in can_run]

        reachable([start._replace(offset=start.offset + 1) if start else self._evaluation.function.entry], onward)
        return found

    def alternate(self, first: set[Position], second: set[Position]) -> bool:
        """Tells whether on every path each of the first statements is answered by one of the second."""
        both = first | second
        if not (first and second and first.isdisjoint(second)):
            return False
        is_answered = all(self.next_among(each, both) <= second for each in first)
        return is_answered and all(second.isdisjoint(self.next_among(each, both)) for each in (None, *second))


def _are_exact(targets: Places) -> bool:
    """Tells whether each place is one cell. A name may stand for several, as `a[i]` and `a[j]` do."""
    return all({FORWARD, BACK}.isdisjoint(target.path) for target in targets)


def _is_restoring(write: Write) -> bool:
    """Tells whether a write puts back the value that the place had."""
    return _are_exact(write.targets) and write.values == {target.then(POINTEE) for target in write.targets}


def _positions(placed: Iterable[Placed], change: str) -> set[Position]:
    return {each.position for each in placed if each.write.change == change}


def _without_restored(paths: _Paths, same: Sequence[Placed]) -> Iterator[Placed]:
    """Takes the writes to one place. It marks those that put back a value, or take down a flag that was set here."""
    restores = {each.position for each in same if _is_restoring(each.write)}
    others = [each.position for each in same if not _is_restoring(each.write)]
    if restores and all(each not in restores and _RETURN not in paths.next_among(each, restores) for each in others):
        return
    flags = _positions(same, "set")
    for position, write in same:
        takes_down = write.change == "clear" and any(paths.can_follow(flag, position) for flag in flags)
        yield Placed(position, write._replace(change="restore") if takes_down or _is_restoring(write) else write)


def _with_rewinds(same: Sequence[Placed], called: Collection[str]) -> Sequence[Placed]:
    """Takes the writes to one place, and doubts those to a file in which the function seems to go back."""
    names = [each.write.chain[0].callee for each in same if each.write.change == "handle"]
    seeks = [name for name in names if "seek" in name or "fsetpos" in name]
    knows_place = (
        any("ftell" in name or "fgetpos" in name for name in called) or sum("lseek" in name for name in called) > 2
    )
    if "ungetc" in names[1:] or (len(seeks) > 1 and seeks == names and knows_place):
        return [Placed(position, write._replace(is_doubtful=True)) for position, write in same]
    return same


def _drifts(paths: _Paths, same: Sequence[Placed]) -> bool:
    """Tells whether a count goes both ways here, and plainly does not end where it began."""
    ups, downs = _positions(same, "up"), _positions(same, "down")
    if not (ups and downs and ups.isdisjoint(downs)):
        return False
    if not any(paths.can_follow(up, down) or paths.can_follow(down, up) for up in ups for down in downs):
        return True
    repeating = {each.write.change for each in same if paths.repeats(each.position)} & {"up", "down"}
    return len(repeating) == 1 and all(
        each.write.amount for each in same if each.write.change in {"up", "down"} - repeating
    )


def _without_pairs(paths: _Paths, same: Sequence[Placed]) -> Sequence[Placed]:
    """Takes the writes to one place, and drops those that answer each other."""
    targets = same[0].write.targets if same else frozenset()
    is_one_cell = len(targets) == 1 and _are_exact(targets)
    for there, back in _OPPOSITES:
        amounts = {each.write.amount for each in same if each.write.change in (there, back)}
        first, second = _positions(same, there), _positions(same, back)
        is_even = there == "lock" or (is_one_cell and len(amounts) == 1 and None not in amounts)
        if is_even and (paths.alternate(first, second) or paths.alternate(second, first)):
            same = [each for each in same if each.write.change not in (there, back)]
    if _drifts(paths, same):
        return [
            Placed(at, each._replace(change="other") if each.change in ("up", "down") else each) for at, each in same
        ]
    return same


def _after_counts(paths: _Paths, lowered: Mapping[Position, _Lowered], placed: Placed) -> Write | None:
    """Returns a write with the counters that are lowered before it, as before a reference count frees its object.

    Where that count was raised before, it never falls to 0. So a callee's write that waits for that is dropped.
    """
    position, write = placed
    if position in lowered and lowered[position].raised_before & write.after:
        return None
    before = [each for start, each in lowered.items() if paths.may_or_may_not_follow(start, position)]
    return write._replace(
        after=write.after.union(*(each.for_good for each in before)),
        is_doubtful=write.is_doubtful or any(each.raised_before for each in before),
        amount=None if write.amount and paths.repeats(position) else write.amount,
    )


def without_undone(evaluation: Evaluation, placed: Sequence[Placed]) -> Iterator[Placed]:
    """Yields a function's writes without those that it is sure to undo."""
    paths = _Paths(evaluation)
    groups: dict[Places, list[Placed]] = {}
    for each in placed:
        groups.setdefault(each.write.targets, []).append(each)
    calls = (each.callee for _, each in evaluation.statements if isinstance(each, Call))
    called = [callee.key for callee in calls if isinstance(callee, Variable)]
    groups = {targets: list(_with_rewinds(same, called)) for targets, same in groups.items()}
    kept = dict.fromkeys(
        each for same in groups.values() for each in _without_pairs(paths, list(_without_restored(paths, same)))
    )
    lowered: dict[Position, _Lowered] = {}
    for each in placed if not demangled(evaluation.function.name).is_standard else ():
        if each.write.change == "down" and each.write.amount in (1, None):
            names = lowered.setdefault(each.position, _Lowered(set(), set()))
            (names.for_good if each in kept else names.raised_before).update(map(counter, each.write.targets))
    order = {each.position: number for number, each in enumerate(placed)}
    for each in sorted(kept, key=lambda each: order[each.position]):
        if write := _after_counts(paths, lowered, each):
            yield Placed(each.position, write)


def with_doubts(writes: Sequence[Write]) -> Iterator[Write]:
    """Takes all writes of an assert, and makes those doubtful that another of them may undo."""

    def counters(change: str) -> set[str]:
        return {counter(target) for write in writes if write.change == change for target in write.targets}

    balanced = counters("up") & counters("down")
    restored = {target for write in writes if write.change == "restore" for target in write.targets}
    releases = bool(counters("lock") and counters("unlock"))
    for write in writes:
        is_count = write.change in ("up", "down") and not balanced.isdisjoint(map(counter, write.targets))
        is_lock = write.change in ("lock", "unlock") and releases
        may_be_undone = is_count or is_lock or balanced & write.after or restored & write.targets
        yield write._replace(is_doubtful=True) if may_be_undone else write
