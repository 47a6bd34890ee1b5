"""The writes that change no state, or may not: those that fill a cache or print a diagnostic."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from orchestrator.audits.side_effects import constants
from orchestrator.audits.side_effects.effects import ATOMIC_FIELDS, POINTEE, Place, Write, counter
from orchestrator.audits.side_effects.evaluation import Evaluation
from orchestrator.audits.side_effects.undoing import without_undone
from orchestrator.audits.side_effects.unseen import only_asks
from orchestrator.audits.side_effects.writes import Placed, writes_of
from orchestrator.graphs import reachable
from orchestrator.toolchain.demangling import LAMBDA, Name, demangled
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
    Variable,
)

_MOST_WRITES = 48
_DEEPEST_TEST = 8
_STANDARD_STREAMS = re.compile(r"_*std(?:out|err)p?|_ZN?St(?:3__1)?\dw?c(?:out|err|log)E?")
_ERROR_STREAMS = re.compile(r"_*stderrp?")
_WRITES_DATA = re.compile(r"write|put|flush")
_DIAGNOSTIC = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:v?log(?:f|v|ger|ging|msg|file)?|trace|debug|dbgs?|warn(?:ing)?|errs|outs|dump"
    r"|diag\w*)(?:$|_|(?=[A-Z]))"
)
_PRINTS = re.compile(r"(?i)print|report|err|explain|verif|check|valid")
_CACHE = re.compile(r"(?i)cache|memo(?!ry)|lazy|scratch")
_GIVES_TEXT = re.compile(r"(?:^|_)(?:to|as|get|c)(?:_\w*(?:str|text)|\w*(?:Str|Text))")
_UNSHARES = re.compile(r"Q\w+::detach(?:_helper)?")
"""Qt's containers copy their data before they hand out a reference, which leaves their value as it is."""
_TAKES_AWAY = re.compile(r"(?i)erase|remove|pop")
_IS_A_COMMAND = re.compile(r"(?:^|_|(?=[A-Z]))(?i:add|insert|emplace|set|push|put|append|register)(?:$|_|(?=[A-Z]))")
_LOOKS_UP = re.compile(r"(?:^|_|(?=[A-Z]))(?i:get|find|lookup|intern)(?:$|_|(?=[A-Z]))")
_INSERTS = re.compile(r"(?i)insert|(?:try_)?emplace")
_PREPARES = re.compile(r"(?i)init|ensure|lazy|cache|once|setup|prepare|load|build|comput|calc|update|refresh|get")
_IF_NEEDED = re.compile(r"(?i)ensure|lazy|lazily|maybe|if_?(?:needed|necessary|dirty)")
_IS_STALE = re.compile(r"(?i)dirty|stale|needs?_?[a-z]")
_RESERVED = re.compile(r"_ZN?St|_ZN?9__gnu_cxx|_ZGV|__")


def _tested(function: Function, operand: Operand, depth: int = _DEEPEST_TEST) -> Load | Call | None:
    """Returns the one read or call that decides a condition."""
    definitions = function.definitions.get(operand, []) if isinstance(operand, str) and depth else []
    if len(definitions) != 1:
        return None
    definition = definitions[0]
    if isinstance(definition, Call) and constants.passes_on_its_argument(definition):
        return _tested(function, definition.arguments[0], depth - 1)
    if isinstance(definition, Compute):
        registers = [each for each in definition.operands if isinstance(each, str)]
        return _tested(function, registers[0], depth - 1) if len(registers) == 1 else None
    return definition if isinstance(definition, Load | Call) else None


def _value_if(function: Function, operand: Operand, test: Statement, value: int) -> constants.Constant | None:
    """Returns what a condition comes to if its one read or call gives this value."""
    if not isinstance(operand, str):
        return constants.constant(operand, {})
    definition = function.definitions[operand][0]
    if definition is test:
        return value
    if isinstance(definition, Compute):
        return constants.folded(
            definition.operation, [_value_if(function, each, test, value) for each in definition.operands]
        )
    return _value_if(function, definition.arguments[0], test, value) if isinstance(definition, Call) else None


def _subjects(evaluation: Evaluation, test: Load | Call) -> set[Place]:
    """Returns what a condition asks about. That may be a value which was first copied into a local variable."""
    operand = test.address if isinstance(test, Load) else next(iter(test.arguments), None)
    places = set(evaluation.values(operand))
    if isinstance(test, Load) and all(place.is_own for place in places):
        copied = (place for place in evaluation.values(test.result) if place.path[-1:] == (POINTEE,))
        places = {place._replace(path=place.path[:-1]) for place in copied}
    return {place for place in places if not place.is_own}


def _not_yet(test: Load | Call, subjects: Iterable[Place], evaluation: Evaluation) -> Sequence[int]:
    """Returns the values by which a test says that something has still to be made."""
    if isinstance(test, Call):
        name = demangled(test.callee.key).name if isinstance(test.callee, Variable) else ""
        return (1,) if name in ("empty", "operator==", "operator!") else (0,)
    names = [name for place in subjects for name in place.fields[-1:] or [evaluation.name_of(place)]]
    return (1,) if any(map(_IS_STALE.search, names)) else (0, -1)


def _filling_blocks(placed: Sequence[Placed], subjects: set[Place]) -> list[str]:
    """Returns the blocks that give one of the subjects a value."""
    return [
        position.block
        for position, write in placed
        if write.change not in ("up", "down")
        and not any(_TAKES_AWAY.match(demangled(step.callee).name) for step in write.chain[:1])
        and any(subject.contains(target) for subject in subjects for target in write.targets)
    ]


def _other_branch(function: Function, block: Block, test: Load | Call, value: int) -> list[str]:
    """Returns the successors that a block does not take if its test gives this value."""
    condition = _value_if(function, block.condition, test, value)
    if value == -1 and condition == _value_if(function, block.condition, test, 1):  # a plain flag
        return []
    return [each for each in block.successors if each not in constants.taken(block, condition)]


def _guarded_by(function: Function, label: str, other: list[str]) -> set[str]:
    """Returns the blocks that cannot run if this one always takes the `other` branch."""
    successors = {name: each.successors for name, each in function.blocks.items()} | {label: other}
    return set(function.blocks) - reachable([function.entry.block], successors.__getitem__)


def _goes_on(evaluation: Evaluation, label: str) -> bool:
    """Tells whether the function does more from this block on than to return a constant."""
    known = evaluation.whole.entered.get(label, {})
    return None in constants.flow(evaluation.function, Position(label, 0), known).results


def _waits(function: Function, label: str, other: list[str], fills: Sequence[str]) -> bool:
    """Tells whether a test ends a loop, after which its subject is written in any case."""

    def leads_back(starts: Sequence[str]) -> bool:
        return label in reachable(starts, lambda each: function.blocks[each].successors)

    return leads_back(other) and not leads_back(fills)


def _has_result(function: Function) -> bool:
    return any(block.value is not None for block in function.blocks.values())


def _serves_a_query(evaluation: Evaluation) -> bool:
    """Tells whether what looks like a lazy initialization is likely to be one, and no step of a state machine."""
    name = demangled(evaluation.function.name)
    return _has_result(evaluation.function) or name.is_const or bool(_PREPARES.search(name.name))


def _keeps_an_argument(evaluation: Evaluation, labels: set[str], subjects: set[Place]) -> bool:
    """Tells whether a function without a result stores what it is handed, as one does that keeps the first error."""
    if _has_result(evaluation.function):
        return False
    starts = {each[:2] for each in subjects}
    return any(
        place.root == "parameter" and not place.path and place[:2] not in starts
        for position, statement in evaluation.statements
        if position.block in labels and isinstance(statement, Store)
        if any(each[:2] in starts for each in evaluation.values(statement.address))
        for place in evaluation.values(statement.value)
    )


def _lazy_blocks(evaluation: Evaluation, label: str, placed: Sequence[Placed]) -> set[str]:
    """Returns the blocks behind this one's condition, if they are a lazy initialization."""
    function, block = evaluation.function, evaluation.function.blocks[label]
    test = _tested(function, block.condition) if len(block.successors) == 2 else None
    subjects = _subjects(evaluation, test) if test else set()
    if not (test and subjects):
        return set()
    fills = _filling_blocks(placed, subjects)
    if not fills:
        return set()
    is_guard_variable = any(each.key.startswith("_ZGV") for each in subjects)
    for value in _not_yet(test, subjects, evaluation):
        other = _other_branch(function, block, test, value)
        guarded = _guarded_by(function, label, other) if other else set()
        if guarded.isdisjoint(fills) or _keeps_an_argument(evaluation, guarded, subjects):
            continue
        if is_guard_variable or (_goes_on(evaluation, other[0]) and not _waits(function, label, other, fills)):
            return guarded
    return set()


def _is_scratch(evaluation: Evaluation, write: Write) -> bool:
    """Tells whether a write goes to a static variable of the function that is no counter, such as a buffer for its
    result.
    """
    if not all(target.root == "static" and target[:2] in evaluation.names for target in write.targets):
        return False
    is_number = all(ATOMIC_FIELDS.issuperset(target.fields) and POINTEE not in target.path for target in write.targets)
    return not (is_number and write.change in ("up", "down"))


def _is_own_text(evaluation: Evaluation, write: Write) -> bool:
    """Tells whether a write goes to an object's buffer for the text that a function such as `to_string` returns."""
    if not _GIVES_TEXT.search(demangled(evaluation.function.name).name):
        return False
    buffers = {place.fields[0] for place in evaluation.returned if place[:2] == ("parameter", "0") and place.fields}
    return all(target[:2] == ("parameter", "0") and buffers & {*target.fields[:1]} for target in write.targets)


def _variables_of(write: Write) -> list[str]:
    """Returns the symbols of the global and static variables that a write may go to."""
    return [target.key for target in write.targets if target.root in ("global", "static")]


def _enters_what_it_looks_up(name: Name, write: Write) -> bool:
    """Tells whether a function such as `get_type` adds to its own table what that lacks."""
    is_own_table = all(each.root != "parameter" or (each.key == "0" and each.fields) for each in write.targets)
    return bool(is_own_table and _LOOKS_UP.search(name.name) and _INSERTS.match(demangled(write.chain[0].callee).name))


def _catches_up(name: Name, write: Write) -> bool:
    """Tells whether a question such as `empty` first does work that was put off, and that the next one would do too."""
    return bool(_IF_NEEDED.search(demangled(write.chain[0].callee).name)) and only_asks(name.name)


def _is_doubtful_here(evaluation: Evaluation, write: Write) -> bool:
    name = demangled(evaluation.function.name)
    # Nearly every `map[key]` in an assert finds its key.
    if (
        name.name == "operator[]"
        or _UNSHARES.fullmatch(str(name))
        or _is_scratch(evaluation, write)
        or _is_own_text(evaluation, write)
        or _enters_what_it_looks_up(name, write)
        or _catches_up(name, write)
    ):
        return True
    of_this = [target for target in write.targets if target[:2] == ("parameter", "0")]
    if name.is_const and not name.is_standard and of_this:
        return any(POINTEE not in target.path or _CACHE.search(" ".join(target.fields)) for target in of_this)
    is_named_function = bool(evaluation.function.name) and name != LAMBDA
    return is_named_function and not _CACHE.search(name.name) and any(map(_CACHE.search, _variables_of(write)))


def is_for_a_console(write: Write) -> bool:
    """Tells whether a write prints a diagnostic.

    Data for `stdout` is no diagnostic, but only the assert itself can tell that.
    """
    if write.change == "handle" and not _WRITES_DATA.search(
        next(each.callee for each in reversed(write.chain) if each.callee)
    ):
        return False
    streams = _STANDARD_STREAMS if write.change != "handle" or len(write.chain) > 2 else _ERROR_STREAMS
    return any(target.root == "global" and streams.fullmatch(target.key) for target in write.targets)


def _is_part_of_the_assert(evaluation: Evaluation) -> bool:
    return not evaluation.function.name or demangled(evaluation.function.name) == LAMBDA


def judged_writes(evaluation: Evaluation) -> list[Write]:
    """Returns a function's writes, with what can be told about them in that function."""
    placed = [each for each in writes_of(evaluation) if not is_for_a_console(each.write)]
    if not placed:
        return []
    lazy: set[str] = set()
    name = demangled(evaluation.function.name)
    if name.name and not name.is_standard and not _IS_A_COMMAND.search(name.name):
        lazy = lazy.union(*(_lazy_blocks(evaluation, label, placed) for label in evaluation.whole.entered))
    writes: dict[Write, Write] = {}
    for position, write in without_undone(evaluation, placed):
        is_lazy = position.block in lazy
        is_doubtful = (
            write.is_doubtful or (is_lazy and _serves_a_query(evaluation)) or _is_doubtful_here(evaluation, write)
        )
        values = (
            write.values if len(write.values) == 1 and not any(each.is_own for each in write.values) else frozenset()
        )
        # An assert in a callee gets a note of its own.
        is_doubtful |= write.is_possible and write.chain[0].site.in_condition and not _is_part_of_the_assert(evaluation)
        judged = write._replace(is_doubtful=is_doubtful, is_possible=write.is_possible or is_lazy, values=values)
        writes.setdefault(judged._replace(chain=()), judged)
    return _limited(evaluation, list(writes.values()))


def _limited(evaluation: Evaluation, writes: Sequence[Write]) -> list[Write]:
    """Drops writes past the limit, the doubtful ones first. For each place, one that may undo another stays."""
    if len(writes) <= _MOST_WRITES:
        return list(writes)
    evaluation.is_partial = True
    ordered = sorted(writes, key=lambda write: (write.is_doubtful, write.is_possible))
    undoing = {
        (write.change, target if write.change == "restore" else counter(target)): write
        for write in reversed(ordered)
        if write.change in ("up", "down", "lock", "unlock", "restore")
        for target in write.targets
    }
    kept = {*undoing.values(), *ordered[:_MOST_WRITES]}
    return [write for write in writes if write in kept]


def _names_in_targets(write: Write) -> list[str]:
    return [*_variables_of(write), *(field for target in write.targets for field in target.fields)]


def _is_for_the_library(write: Write) -> bool:
    return any(target.root == "global" and _RESERVED.match(target.key) for target in write.targets)


def is_diagnostic(write: Write) -> bool:
    """Tells whether the names on a write's way say that it logs.

    The direct callee is judged by its writes, not by its name.
    """
    if _is_for_the_library(write):
        return True
    callees = [demangled(step.callee) for step in write.chain if step.callee]
    own = [name for name in callees if not name.is_standard]
    words = [word for name in own[1:] for word in (name.owner, name.name)]
    if write.change == "output" and len(callees) > 1 and not callees[0].is_standard:
        words += [callees[0].name, *_names_in_targets(write)]
        if any(map(_PRINTS.search, words)):
            return True
    # Such as the stream that LLVM's `errs()` holds.
    words += [re.sub(r"\d+|Ev.*", "_", key) for key in _variables_of(write) if key.startswith("_ZZ")]
    return any(map(_DIAGNOSTIC.search, words))
