"""Whether an assert macro that does not end in `assert` checks, judged by what a call of it expands to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from orchestrator.audits.asserts.behavior import behavior_of, probe
from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.audits.asserts.expansion import Arguments, Expander, Lookup, TooLongError, spelled, tokens
from orchestrator.audits.asserts.text import condition


class Check(NamedTuple):
    """One assert in the expansion of a call."""

    expression: str
    live: bool
    only_reads: bool = False


class OwnMacros:
    """The assert macros at one place of a compilation."""

    def __init__(
        self, lookup: Lookup, constant: Lookup, roots: Mapping[str, AssertMacro], only_reads: Callable[[str], bool]
    ) -> None:
        """Prepares the macros. `constant` gives a variable of constant value as if it were a macro."""
        self._lookup, self._constant, self._roots, self._only_reads = cache(lookup), constant, roots, only_reads
        self._names = {name for name, macro in roots.items() if macro.checks_itself and lookup(name)}
        self._checks = cache(self._find_whether_it_checks)

    def _find_whether_it_checks(self, name: str, count: int) -> bool:
        """Tells whether a macro evaluates its condition and can act on it.

        It may instead drop, ignore or assume it, or leave it to the C library's `assert`.
        """
        call = tokens(f"{name}({', '.join(map(probe, range(count)))})")
        expansion = Expander(self._lookup).expand(call)
        behavior = behavior_of([each.text for each in expansion])
        if behavior.gated:
            behavior = behavior_of([each.text for each in Expander(self._constant).expand(expansion)])
        checked = (behavior.tested | behavior.handed | behavior.prepared) & behavior.apart
        return not checked.isdisjoint(self._roots[name].conditions or range(count))

    def _check(self, name: str, arguments: Arguments) -> Check:
        checked = self._roots[name].checked(arguments)
        expression = condition(map(spelled, checked))
        try:
            live = self._checks(name, len(arguments))
            expanded = (Expander(self._lookup).expand(each) for each in checked)
            code = (" ".join(token.text for token in each) for each in expanded)
            return Check(expression, live, live and all(map(self._only_reads, code)))
        except TooLongError:
            return Check(expression, live=True)  # so that its code is looked at

    def checks_in(self, call: str) -> list[Check]:
        """Returns the asserts that a macro call leads to."""
        found: list[Check] = []

        def note(name: str, arguments: Arguments) -> str:
            found.append(self._check(name, arguments))
            return ""

        try:
            Expander(self._lookup, self._names, note).expand(tokens(call))
        except TooLongError:
            found.append(Check(condition([call]), live=True))
        return found
