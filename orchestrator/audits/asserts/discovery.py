"""Finds assert macros by what they do: one definition checks an argument, and another does not.

Every definition in the text counts, in whichever branch of an `#if` it stands. Which of them a compilation has, and
whether a release build loses an assert, is asked of the compiler later.
"""

from __future__ import annotations

import re
from collections import ChainMap, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping, Sequence
from copy import copy
from typing import NamedTuple, TypeVar

from orchestrator.audits.asserts.behavior import Behavior, behavior_of, probe
from orchestrator.audits.asserts.expansion import Arguments, Expander, TooLongError, spelled, tokens
from orchestrator.sources.file import WORD, Definition, SourceFile

T = TypeVar("T")

_STOPS = re.compile(
    r"abort|exit$|trap|break(point)?$|terminate|throw|assert|fatal|panic|fail|crash|die$|bug(?<!debug)", re.IGNORECASE
)
_SAYS_ASSERT = re.compile(r"assert|dcheck", re.IGNORECASE)
_SAYS_CHECK = re.compile(r"assert|check|verify|ensure|expect|require|invariant|condition|insist|must|bug_on", re.I)
_AT_COMPILE_TIME = re.compile(r"static|compile|build_|(^|_)ct?_?assert", re.IGNORECASE)
_MAY_BRANCH = re.compile(r"\b(?:if|while|for)\b|\?|&&|\|\||assert|check|verify|ensure|require|expect", re.IGNORECASE)
_MOST_TOKENS = 2400
"""The limit for all expansions of one macro together."""
_LEAST_COST = 100
_MOST_LEVELS = 40


class AssertMacro(NamedTuple):
    """A macro that is an assert by its own definitions, and not only by one that it calls."""

    conditions: tuple[int, ...] = ()
    """The positions of the arguments that it checks. Empty if that may be any."""
    checks_itself: bool = False
    """A definition checks without `assert` or another assert macro."""
    can_be_off: bool = True
    files: tuple[str, ...] = ()
    """Those that define it, by their names in reports."""
    is_gated: bool = False
    """Its own code asks a constant or a variable whether to check."""
    switches: tuple[str, ...] = ()
    """The macros that choose its definition, and then those that choose theirs."""
    parameters: tuple[str, ...] = ()
    """Those of the definition that checks, for one that only gives another macro's name."""

    @property
    def takes_any(self) -> bool:
        """Whether any argument may be a part of the condition, as it may where that is among the `...`."""
        is_variadic = self.parameters[-1:] == ("__VA_ARGS__",)
        return not self.conditions or (is_variadic and len(self.parameters) - 1 in self.conditions)

    @property
    def parameter_list(self) -> str:
        return ", ".join(self.parameters).replace("__VA_ARGS__", "...")

    def checked(self, arguments: Sequence[T]) -> list[T]:
        """Returns the conditions among the arguments of a call, or the parameters of a definition."""
        return [each for position, each in enumerate(arguments) if self.takes_any or position in self.conditions]

    def as_function(self, definition: Definition) -> Definition:
        """Returns a definition with parameters, also where the text has only another macro's name."""
        if definition.parameters is not None or not self.parameters:
            return definition
        names = list(self.parameters)
        body = f"{definition.body}({', '.join(names)})"
        return Definition(definition.name, names, body, names[-1] == "__VA_ARGS__")


class Defined(NamedTuple):
    """A definition, with the name of its file."""

    file: str
    definition: Definition


def guards_in(file: SourceFile) -> dict[str, list[str]]:
    """Returns, for each macro of a file, the names in the `#if` lines around its definitions."""
    open_blocks: list[list[str]] = []
    guards: dict[str, list[str]] = {}
    for directive, rest, _ in file.directives:
        words = [word for word in re.findall(r"\b[A-Za-z_]\w*", rest) if word != "defined"]
        if directive.startswith("if"):
            open_blocks.append(words)
        elif directive.startswith("elif") and open_blocks:
            open_blocks[-1] += words
        elif directive == "endif" and open_blocks:
            open_blocks.pop()
        elif directive == "define" and words:
            guards.setdefault(words[0], []).extend(word for block in open_blocks for word in block)
    return guards


def _checked_itself(name: str, behavior: Behavior) -> frozenset[int]:
    """Returns the arguments that an expansion checks by its own code."""
    # An assert that has a condition of its own is no way to fail, as `assert(0)` is.
    failures = [each for each in behavior.actions if each.after and not (each.name == "assert" and each.given)]
    if tested := frozenset[int]().union(*(each.after for each in failures)):
        stops = any(_STOPS.search(each.name) for each in failures)
        return tested if behavior.acts_only_on_false or stops or _SAYS_CHECK.search(name) else frozenset()
    return _checked_by_a_function(name, behavior)


def _checked_by_a_function(name: str, behavior: Behavior) -> frozenset[int]:
    if not (calls := [action.name for action in behavior.actions if action.given and action.name != "assert"]):
        return frozenset()
    # What a function does with a value is not in the expansion, so only names can tell.
    names = " ".join([name, *calls])
    if _SAYS_CHECK.search(names) and (shown := behavior.handed & behavior.quoted):
        return shown
    return behavior.handed if _SAYS_ASSERT.search(names) else frozenset()


def _passed_on(behavior: Behavior) -> frozenset[int]:
    """Returns the arguments that an expansion has `assert` check."""
    calls = (action for action in behavior.actions if action.name == "assert" and not action.after)
    return frozenset[int]().union(*(action.given for action in calls))


def _is_off(behavior: Behavior, conditions: frozenset[int]) -> bool:
    """Tells whether an expansion evaluates no argument, or does no more than evaluate these conditions."""
    return not behavior.evaluated or (behavior.evaluated <= conditions and behavior.is_bare)


def _names_in(definitions: Iterable[Definition]) -> list[str]:
    return sorted(
        {word for each in definitions for word in WORD.findall(each.body) if word not in (each.parameters or ())}
    )


class _Checking(NamedTuple):
    """What all expansions of a macro show together."""

    conditions: frozenset[int]
    is_own: bool
    """One checks without another assert macro."""
    is_gated: bool
    can_be_off: bool


def _checking(name: str, behaviors: Sequence[Behavior]) -> _Checking:
    no_values = frozenset[int]().union(*(each.pasted | each.assigned for each in behaviors))
    own = [found for each in behaviors if (found := _checked_itself(name, each) - no_values - _passed_on(each))]
    if not own and any(not each.evaluated for each in behaviors):
        own = [found for each in behaviors if (found := each.prepared - no_values)]
    conditions = min(own or list(filter(None, map(_passed_on, behaviors))), key=len, default=frozenset[int]())
    is_gated = any(conditions & each.gated & (_checked_itself(name, each) | _passed_on(each)) for each in behaviors)
    is_off = any(_is_off(each, conditions if own else frozenset()) for each in behaviors)
    return _Checking(conditions, bool(own), is_gated, bool(conditions) and (is_gated or is_off))


class _Choice:
    """One definition for each macro: that which was chosen, or else the first."""

    def __init__(self, definitions: Callable[[str], list[Definition]], made: dict[str, int]) -> None:
        self._definitions, self.made = definitions, made
        self.open: dict[str, int] = {}
        """The macros that were looked up and not chosen, with how many definitions each has."""

    def lookup(self, name: str) -> Definition | None:
        found = self._definitions(name)
        if len(found) > 1 and name not in self.made:
            self.open[name] = len(found)
        return found[self.made.get(name, 0)] if found else None

    def others(self) -> Iterator[dict[str, int]]:
        """Yields the choices that lead to another expansion."""
        made = self.made
        for name, count in self.open.items():
            yield from (made | {name: other} for other in range(1, count))
            made = made | {name: 0}


class Discovery:
    """Judges the macros of one table, which has all definitions of each name."""

    def __init__(
        self,
        table: MutableMapping[str, list[Defined]],
        guards: Callable[[str], Mapping[str, list[str]]],
        is_product: Callable[[str], bool],
        declared: Collection[str] = (),
    ) -> None:
        """Prepares the search.

        `guards` gives `guards_in` for a file, and `is_product` tells the project's own files from those of its tests
        and libraries. The `declared` macros are asserts in any case.
        """
        self._table, self._guards, self._is_product, self._declared = table, guards, is_product, declared
        self._may_branch: dict[str, bool] = {}
        self._distinct: dict[str, list[Definition]] = {}
        self.found = {"assert": AssertMacro()}
        # Test frameworks can be switched off too, together with their tests.
        cases = (name for name, found in table.items() if name.endswith("TEST_CASE") and len(found) > 1)
        self._test_switches = {word for name in cases for word in self._guards_of(name) if "DISABLE" in word}

    def _guards_of(self, name: str) -> list[str]:
        files = dict.fromkeys(each.file for each in self._table.get(name, ()))
        return [word for file in files for word in self._guards(file).get(name, ())]

    def _definitions(self, name: str) -> list[Definition]:
        if name not in self._distinct:
            self._distinct[name] = self._find_definitions(name)
        return self._distinct[name]

    def _find_definitions(self, name: str) -> list[Definition]:
        found: list[Definition] = []
        for each in self._table.get(name, ()):
            if each.definition not in found:
                found.append(each.definition)
        is_of_tests = self._test_switches and len(found) > 1 and self._test_switches.intersection(self._guards_of(name))
        return [] if is_of_tests else found

    def visit(self, name: str, level: int = 0) -> bool:
        """Judges a macro after those that it calls, and tells whether its expansion may hold a check."""
        if name in self._may_branch or name not in self._table or level > _MOST_LEVELS:
            return self._may_branch.get(name, False)
        self._may_branch[name] = False
        definitions = self._definitions(name)
        branches = [self.visit(word, level + 1) for word in _names_in(definitions)]
        self._may_branch[name] = any(branches) or any(_MAY_BRANCH.search(name + " " + e.body) for e in definitions)
        is_due = name in self._declared or (self._may_branch[name] and not _AT_COMPILE_TIME.search(name))
        if is_due and name != "assert" and (macro := self._judged(name)):
            self.found[name] = macro
        return self._may_branch[name]

    def in_source_file(self, local: dict[str, list[Defined]], used: Iterable[str]) -> dict[str, AssertMacro]:
        """Returns the assert macros that one source file defines for itself. `used` has the macros that it names."""
        search = copy(self)
        search._table, search._distinct = ChainMap(local, self._table), {}
        search._may_branch = {name: each for name, each in self._may_branch.items() if name not in local}
        search.found = {name: each for name, each in self.found.items() if name not in local or name == "assert"}
        for name in used:
            search.visit(name)
        return {name: macro for name, macro in search.found.items() if name in local and name != "assert"}

    def _signature(self, name: str, level: int = 0) -> Definition | None:
        """Returns the definition with the most parameters, past any that only give another macro's name."""
        if name == "assert":
            return Definition(name, ["__VA_ARGS__"], "", True)
        found = [
            each if each.parameters is not None else self._signature(each.body, level + 1)
            for each in self._definitions(name)
            if level < _MOST_LEVELS
        ]
        return max(filter(None, found), key=lambda each: len(each.parameters or []), default=None)

    def _as_assert(self, name: str, arguments: Arguments) -> str:
        return f"assert({', '.join(map(spelled, self.found[name].checked(arguments)))})"

    def _variants(self, name: str, signature: Definition) -> Iterator[tuple[Behavior, list[str]]]:
        """Yields what a call does under each choice of definitions, with the macros that had several."""
        count = len(signature.parameters or [])
        call = tokens(f"{name}({', '.join(map(probe, range(count)))})")
        due, budget = deque[dict[str, int]]([{}]), _MOST_TOKENS
        while due and budget > 0:
            choice = _Choice(self._definitions, due.popleft())
            try:
                expansion = Expander(choice.lookup, self.found.keys() - {name}, self._as_assert).expand(call)
            except TooLongError:
                return
            budget -= max(len(expansion), _LEAST_COST)
            yield behavior_of([each.text for each in expansion]), [*choice.made, *choice.open]
            due += choice.others()

    def _is_own_assert(self, name: str, behaviors: Iterable[Behavior]) -> bool:
        """Tells whether a macro that is never off is the project's assert, and no test's check."""
        is_named = "assert" in name.lower() and "test" not in name.lower()
        is_own = all(self._is_product(each.file) for each in self._table[name])
        return is_named and is_own and all(each.acts_only_on_false for each in behaviors)

    def _switches(self, name: str, varied: Iterable[str]) -> tuple[str, ...]:
        bodies = (word for each in self._definitions(name) for word in WORD.findall(each.body))
        constants = (word for word in bodies if word.isupper() and word not in self._table and word[0] != "_")
        direct = [*(word for macro in dict.fromkeys([name, *varied]) for word in self._guards_of(macro)), *constants]
        indirect = (word for macro in direct for word in self._guards_of(macro))
        return tuple(word for word in dict.fromkeys([*direct, *indirect]) if word != name)

    def _judged(self, name: str) -> AssertMacro | None:
        signature, is_declared = self._signature(name), name in self._declared
        variants = list(self._variants(name, signature)) if signature and signature.parameters else []
        behaviors = [behavior for behavior, _ in variants]
        conditions, is_own, is_gated, can_be_off = _checking(name, behaviors)
        if not (is_declared or can_be_off or (is_own and self._is_own_assert(name, behaviors))):
            return None
        return AssertMacro(
            conditions=tuple(sorted(conditions)),
            checks_itself=is_own or not conditions,
            can_be_off=can_be_off or is_declared,
            files=tuple(sorted({each.file for each in self._table[name]})),
            is_gated=is_gated,
            switches=self._switches(name, (word for _, varied in variants for word in varied)),
            parameters=_parameters(signature) if signature else (),
        )


def _parameters(signature: Definition) -> tuple[str, ...]:
    names = [f"argument{number}" for number, _ in enumerate(signature.parameters or [])]
    return (*names[:-1], "__VA_ARGS__") if signature.is_variadic else tuple(names)
