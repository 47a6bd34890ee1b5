"""What the expansion of a macro does with its arguments, as a run of it on paper shows.

Each argument is a word of ours, a probe. The run follows constants and branches, and takes all else to be unknown.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

_PROBE = re.compile(r"buildparity_(\d+)_")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_UNEVALUATED = re.compile(
    r"sizeof|decltype|noexcept|_*typeof_*|_*alignof_*|_*(?:builtin_|analysis_)?assume_*|_?[Ss]tatic_assert|_Pragma"
    r"|__pragma|__attribute__|(?:__builtin_)?unreachable|__builtin_constant_p"
)
_TYPES = {"void", "bool", "_Bool", "int", "long", "unsigned"}
_PASSES_ITS_VALUE = {*_TYPES, "__builtin_expect", "__builtin_expect_with_probability", "cast"}
_BARE = {*_TYPES, *"(){}<>!;,?:01", "static_cast", "do", "while", "if", "else", "false", "__builtin_expect"}
_BARE |= {"__builtin_unreachable", "std", "::", "unreachable"}
_ACTIONS = {"throw", "asm", "__asm", "__asm__", "return", "goto", "co_return", "++", "+=", "cerr", "clog"}
_LEAVES = {"break", "continue", "return", "goto"}
_CONSTANTS = {"true": 1, "false": 0, "nullptr": 0, "NULL": 0}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def probe(position: int) -> str:
    return f"buildparity_{position}_"


class _Group(NamedTuple):
    """The text between two brackets."""

    bracket: str
    items: Sequence[_Item]


_Item = str | _Group


def _nested(words: Iterator[str], closing: str = "") -> list[_Item]:
    items: list[_Item] = []
    for word in words:
        if word == closing:
            break
        items.append(_Group(word, _nested(words, _CLOSING[word])) if word in _CLOSING else word)
    return items


def _parsed(words: Iterable[str]) -> list[_Item]:
    """Nests the words by their brackets, without attributes, scopes and the types of casts."""
    text = re.sub(r"\w+_cast\0<\0.*?\0>+\0\(", "cast\0(", "\0".join(words))
    text = re.sub(r"\[\0\[\0.*?\]\0\]|\b(?:__extension__|constexpr)\b|(?:\b(?!else|return)\w+\0)?::", "", text)
    return _nested(filter(None, text.split("\0")))


def _split(items: Sequence[_Item], separator: str) -> list[Sequence[_Item]]:
    ends = [-1, *(number for number, item in enumerate(items) if item == separator), len(items)]
    return [items[start + 1 : end] for start, end in pairwise(ends)]


def _inside(item: _Item, bracket: str = "(") -> Sequence[_Item] | None:
    return item.items if isinstance(item, _Group) and item.bracket == bracket else None


def _is_declared_with_braces(items: Sequence[_Item]) -> bool:
    is_named = len(items) > 2 and all(isinstance(item, str) and item.isidentifier() for item in items[:-1])
    return is_named and items[0] not in _ACTIONS and _inside(items[-1], "{") is not None


class _Value(NamedTuple):
    """The value of an expression, or whether some code runs."""

    number: int | None = None
    probes: frozenset[int] = frozenset()
    """The arguments on which it depends."""

    def negated(self) -> _Value:
        return _Value(None if self.number is None else int(not self.number), self.probes)

    def compared(self, compare: Callable[[int, int], bool], other: _Value) -> _Value:
        number = None if self.number is None or other.number is None else int(compare(self.number, other.number))
        return _Value(number, self.probes | other.probes)

    def both(self, other: _Value) -> _Value:
        if self.number == 0:
            return self
        number = 0 if other.number == 0 else 1 if self.number and other.number else None
        return _Value(number, self.probes | other.probes)


_ALWAYS = _Value(1)


class Action(NamedTuple):
    """A call, a jump or a store that can run."""

    name: str
    after: frozenset[int]
    """The arguments that decide whether it runs."""
    given: frozenset[int]
    """The arguments that it is handed."""


class _Run:
    """One run, in which each argument has the same value."""

    def __init__(self, items: Sequence[_Item], argument: int | None) -> None:
        self._argument = argument
        self._variables: dict[str, _Value] = {}
        self._stays = _ALWAYS
        """Whether no `break` or `return` has skipped the rest."""
        self.evaluated: dict[int, bool] = {}
        """For each argument that can be evaluated, whether a variable or a constant of unknown value decides that."""
        self.apart: set[int] = set()
        """Those of them that can be evaluated outside an `assert`."""
        self._asserts_open = 0
        self.actions: list[Action] = []
        self._block(items, _ALWAYS)

    def _block(self, items: Sequence[_Item], runs: _Value) -> _Value:
        rest, value = list(reversed(items)), _Value()
        while rest:
            value = self._statement(rest, runs.both(self._stays))
        return value

    def _statement(self, rest: list[_Item], runs: _Value) -> _Value:
        """Runs the statement at the end of a reversed text, and takes it off."""
        first = rest.pop() if rest else ";"
        head = _inside(rest[-1]) if rest else None
        if first in ("if", "while", "for", "switch") and head is not None:
            rest.pop()
            self._branch(first, head, rest, runs)
        elif first == "do":
            self._loop_body(rest, runs)
            del rest[-2:]
        elif first in ("case", "default") and ":" in rest:
            while rest.pop() != ":":
                pass
            return self._statement(rest, runs)
        elif (block := _inside(first, "{")) is not None:
            return self._block(block, runs)
        else:
            return self._simple_statement(first, rest, runs)
        return _Value()

    def _simple_statement(self, first: _Item, rest: list[_Item], runs: _Value) -> _Value:
        items = [first]
        while items[-1] != ";" and rest:
            items.append(rest.pop())
        value = self._expression([item for item in items if item != ";"], runs)
        if isinstance(first, str) and first in _LEAVES and runs.number != 0:
            self._stays = self._stays.both(runs.negated())
        return value

    def _loop_body(self, rest: list[_Item], runs: _Value) -> None:
        before = self._stays
        self._statement(rest, runs)
        self._stays = before

    def _branch(self, keyword: _Item, head: Sequence[_Item], rest: list[_Item], runs: _Value) -> None:
        values = [self._expression(part, runs) for part in _split(head, ";")]
        condition = values[1] if keyword == "for" and len(values) > 1 else values[-1]
        if keyword == "switch":
            self._loop_body(rest, runs.both(_Value(None, condition.probes) if condition.probes else _ALWAYS))
        elif keyword != "if":
            self._loop_body(rest, runs.both(condition))
        else:
            self._statement(rest, runs.both(condition))
            if rest and rest[-1] == "else":
                rest.pop()
                self._statement(rest, runs.both(condition.negated()))

    def _expression(self, items: Sequence[_Item], runs: _Value) -> _Value:
        if runs.number == 0 or not items:
            return _Value()
        question = items.index("?") if "?" in items else len(items)
        if "," in items[:question]:
            self._expression(items[: items.index(",")], runs)
            return self._expression(items[items.index(",") + 1 :], runs)
        if _is_declared_with_braces(items):
            return self._assignment(items[:-1], items[-1:], runs)  # as in `bool ok{condition}`
        if "=" in items[:question]:
            return self._assignment(items[: items.index("=")], items[items.index("=") + 1 :], runs)
        if question < len(items):
            return self._choice(self._expression(items[:question], runs), items[question + 1 :], runs)
        if "||" in items or "&&" in items:
            return self._short_circuit(items, runs)
        return self._operand(items, runs)

    def _assignment(self, target: Sequence[_Item], source: Sequence[_Item], runs: _Value) -> _Value:
        value = self._expression(source, runs)
        name = target[-1] if target else ""
        if isinstance(name, str) and name.isidentifier() and "." not in target and "->" not in target:
            number = value.number if runs.number else None
            self._variables[name] = _Value(number, value.probes | runs.probes)
        else:
            self._operand(target, runs)
            self._act("store", runs)
        return value

    def _choice(self, condition: _Value, branches: Sequence[_Item], runs: _Value) -> _Value:
        depth, colon = 0, len(branches)
        for position, item in enumerate(branches):
            depth += (item == "?") - (item == ":")
            if depth < 0:
                colon = position
                break
        first = self._expression(branches[:colon], runs.both(condition))
        second = self._expression(branches[colon + 1 :], runs.both(condition.negated()))
        number = None if condition.number is None else (first if condition.number else second).number
        return _Value(number, condition.probes | first.probes | second.probes)

    def _short_circuit(self, items: Sequence[_Item], runs: _Value) -> _Value:
        is_or, goes_on = "||" in items, _ALWAYS
        for part in _split(items, "||" if is_or else "&&"):
            value = self._expression(part, runs.both(goes_on))
            goes_on = goes_on.both(value.negated() if is_or else value)
        return goes_on.negated() if is_or else goes_on

    def _operand(self, items: Sequence[_Item], runs: _Value) -> _Value:
        """Runs an expression without short circuits."""
        for symbol, compare in _COMPARISONS.items():
            if symbol in items and len(sides := _split(items, symbol)) == 2:
                return self._expression(sides[0], runs).compared(compare, self._expression(sides[1], runs))
        if len(items) == 1:
            return self._single(items[0], runs)
        if items and items[0] in ("!", "not"):
            return self._operand(items[1:], runs).negated()
        if items and (cast := _inside(items[0])) and all(isinstance(word, str) and word in _TYPES for word in cast):
            return self._operand(items[1:], runs)
        if len(items) == 2 and isinstance(items[0], str) and items[0] in _PASSES_ITS_VALUE:
            return self._expression(_split(_inside(items[1]) or [], ",")[0], runs)
        return self._unknown(items, runs)

    def _single(self, item: _Item, runs: _Value) -> _Value:
        if isinstance(item, _Group):
            return self._block(item.items, runs) if item.bracket == "{" else self._expression(item.items, runs)
        if found := _PROBE.fullmatch(item):
            is_gated = self.evaluated.get(int(found[1]), not (runs.probes or self.actions))
            self.evaluated[int(found[1])] = is_gated and not runs.number
            self.apart.update([] if self._asserts_open else [int(found[1])])
            return _Value(self._argument, frozenset([int(found[1])]))
        if item in _ACTIONS:
            self._act(item, runs)
        if digits := re.fullmatch(r"(\d+)[uUlL]*", item):
            return _Value(int(digits[1]))
        return self._variables.get(item, _Value(_CONSTANTS.get(item)))

    def _unknown(self, items: Sequence[_Item], runs: _Value) -> _Value:
        """Runs code whose value is not followed, such as a call."""
        probes: frozenset[int] = frozenset()
        for before, item in zip(["", *items], items, strict=False):
            name = before if isinstance(before, str) else ""
            if _UNEVALUATED.fullmatch(name):
                continue
            arguments = _inside(item)
            parts = [[item]] if arguments is None else _split(arguments, ",")
            self._asserts_open += name == "assert"
            given = frozenset[int]().union(*(self._expression(part, runs).probes for part in parts))
            self._asserts_open -= name == "assert"
            is_callee = (name.isidentifier() and name not in _PASSES_ITS_VALUE) or name == ">"
            if is_callee and (arguments is not None or _inside(item, "{") is not None):
                self._act(name, runs, given)
            probes |= given
        return _Value(None, probes)

    def _act(self, name: str, runs: _Value, given: frozenset[int] = frozenset()) -> None:
        self.actions.append(Action(name, runs.probes, given))


@dataclass(frozen=True)
class Behavior:
    """What one expansion does. Arguments are given by their positions."""

    evaluated: frozenset[int]
    gated: frozenset[int]
    """Those of them whose evaluation depends on a name whose value is not known, such as a level of checks."""
    apart: frozenset[int]
    """Those of them that it evaluates outside an `assert`."""
    quoted: frozenset[int]
    pasted: frozenset[int]
    assigned: frozenset[int]
    actions: Sequence[Action]
    is_bare: bool
    """It has nothing but its arguments, and what it takes to make a statement or an assumption of them."""
    acts_only_on_false: bool
    """It does nothing if its arguments are true, and something if they are false."""

    @property
    def tested(self) -> frozenset[int]:
        """The arguments that decide whether an action runs."""
        return frozenset[int]().union(*(action.after for action in self.actions))

    @property
    def prepared(self) -> frozenset[int]:
        """The arguments that it evaluates for an `assert` of its own, as in `int code = (call); assert(!code)`."""
        return self.apart if any(action.name == "assert" for action in self.actions) else frozenset()

    @property
    def handed(self) -> frozenset[int]:
        """The arguments that go to a call, whatever their values."""
        return frozenset[int]().union(*(action.given for action in self.actions if not action.after))


def _positions(words: Iterable[str]) -> frozenset[int]:
    return frozenset(int(position) for word in words for position in _PROBE.findall(word))


def behavior_of(words: Sequence[str]) -> Behavior:
    """Runs the tokens of an expansion."""
    items = _parsed(words)
    run = _Run(items, None)
    return Behavior(
        evaluated=frozenset(run.evaluated),
        gated=frozenset(position for position, is_gated in run.evaluated.items() if is_gated),
        apart=frozenset(run.apart),
        quoted=_positions(word for word in words if word.startswith('"')),
        pasted=_positions(word for word in words if word.isidentifier() and not _PROBE.fullmatch(word)),
        assigned=_positions(word for word, after in pairwise(words) if after == "="),
        actions=run.actions,
        is_bare=all(word in _BARE or _PROBE.fullmatch(word) for word in words),
        acts_only_on_false=bool(run.actions and _Run(items, 0).actions and not _Run(items, 1).actions),
    )
