"""Gives the summary of any function of the project, and reads only the code that this takes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from orchestrator.audits.side_effects import library
from orchestrator.audits.side_effects.budget import Budget, OverBudgetError
from orchestrator.audits.side_effects.constants import Constant
from orchestrator.audits.side_effects.effects import Callee, Pointer, Summary, Virtual
from orchestrator.audits.side_effects.evaluation import NOT_YET, Callees, Evaluation
from orchestrator.audits.side_effects.harmless_writes import judged_writes
from orchestrator.audits.side_effects.indirect import Indirect
from orchestrator.audits.side_effects.targets import Targets
from orchestrator.audits.side_effects.units import Units
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Function
from orchestrator.toolchain.unit import Unit

_DEEPEST_CALL = 40
_MOST_UNITS = 8
"""How many other files one assert may have compiled."""
_MOST_CONTEXTS = 8
# A library's template may be instantiated for a type that only one file has.
_HAS_LOCAL_TYPE = re.compile(r"_GLOBAL__N|\$_|.Z")


class _Key(NamedTuple):
    unit: Unit | None
    symbol: str
    arguments: tuple[Constant | None, ...] = ()


class Program:
    """The project's functions, each summarized once for the constants that it is called with."""

    def __init__(self, code: Units) -> None:
        self._code = code
        self._indirect = Indirect(Targets(code), self._summary, lambda unit: self._may_compile([unit]))
        self._summaries: dict[_Key, Summary] = {}
        self._contexts: Counter[_Key] = Counter()
        self._open: dict[_Key, Summary] = {}
        """The functions that are being summarized, with what is assumed where they call themselves."""
        self._reentered: set[_Key] = set()
        self._provisional: dict[_Key, Summary] = {}
        """The summaries that a limit or a recursion has cut short. Another assert may get further."""
        self._cuts = 0
        self._units: set[Unit] = set()
        self._budget = Budget()

    def callees_for_assert(self, unit: Unit) -> Callees:
        """Returns the source of summaries for one assert, with the limits started anew."""
        self._provisional, self._units = {}, set()
        self._budget.start_assert()

        def within_budget(callee: Callee, arguments: Sequence[Constant | None]) -> Summary:
            try:
                return self._summary(unit, callee, arguments)
            except OverBudgetError:
                return (
                    self._indirect.declared(unit, callee, len(arguments)) if isinstance(callee, str) else library.UNSEEN
                )

        return within_budget

    def _cut(self, summary: Summary = library.UNSEEN) -> Summary:
        self._cuts += 1
        return summary

    def _may_compile(self, units: Sequence[Unit]) -> bool:
        """Counts these units against the assert's limit, if they fit."""
        if len(self._units.union(units)) > _MOST_UNITS:
            self._cut()
            return False
        self._units.update(units)
        return True

    def _summary(self, unit: Unit, callee: Callee, arguments: Sequence[Constant | None]) -> Summary:
        if isinstance(callee, Virtual):
            return self._indirect.virtual(unit, callee, arguments)
        if isinstance(callee, Pointer):
            return self._indirect.pointer(unit, callee, arguments)
        summary = self._direct(unit, callee, arguments)
        return self._indirect.declared(unit, callee, len(arguments)) if summary is library.UNSEEN else summary

    def _direct(self, unit: Unit, symbol: str, arguments: Sequence[Constant | None]) -> Summary:
        if known := library.override(symbol, arguments):
            return known
        if str(demangled(symbol)) == "std::function::operator()":  # its symbol says more than its code
            return library.UNSEEN
        if function := self._code.function(unit, symbol):
            return self._of(unit, function, arguments)
        known = library.without_code(symbol, arguments)
        if known and symbol.startswith(("_", "llvm.")):
            return known
        # A project may have its own function of a name that POSIX has too, such as `accept` or `link`.
        candidates = self._code.candidates(unit, symbol)
        if not self._may_compile(candidates):
            return library.UNSEEN
        definers = [each for each in candidates if self._code.exports(each, symbol)]
        if known and not definers:
            return known
        function = self._code.function(definers[0], symbol) if len(definers) == 1 else None
        return self._of(definers[0], function, arguments) if function else library.UNSEEN

    def _key(self, unit: Unit, function: Function, arguments: Sequence[Constant | None]) -> _Key:
        """Returns what a summary is kept under. A function with many callers keeps only the constants 0 and 1."""
        is_shared = demangled(function.name).is_standard and not _HAS_LOCAL_TYPE.search(function.name, 2)
        plain = _Key(None if is_shared else unit, function.name)
        key = plain._replace(arguments=tuple(arguments)) if any(each is not None for each in arguments) else plain
        if key not in self._summaries and self._contexts[plain] >= _MOST_CONTEXTS:
            return plain._replace(arguments=tuple(each if each in (0, 1) else None for each in arguments))
        return key

    def _of(self, unit: Unit, function: Function, arguments: Sequence[Constant | None]) -> Summary:
        key = self._key(unit, function, arguments)
        plain = key._replace(arguments=())
        if key in self._summaries:
            return self._summaries[key]
        if plain in self._open:
            self._reentered.add(plain)
            return self._open[plain] if plain == next(reversed(self._open)) else self._cut(self._open[plain])
        if key in self._provisional:
            return self._cut(self._provisional[key])
        if len(self._open) >= _DEEPEST_CALL or (self._open and self._budget.is_low):
            return self._cut()
        cuts = self._cuts
        self._contexts[plain] += 1
        summary = self._summarize(unit, function, key)
        if cuts == self._cuts:
            self._summaries[key] = summary
        elif any(write.is_certain and write.change in ("other", "set", "clear") for write in summary.writes):
            self._summaries[key] = replace(summary, is_partial=True)  # to get further would not change a verdict
        else:
            self._provisional[key] = summary
        return summary

    def _summarize(self, unit: Unit, function: Function, key: _Key) -> Summary:
        def once(arguments: Sequence[Constant | None]) -> Summary:
            evaluation = Evaluation(function, arguments, partial(self._summary, unit), self._budget)
            return evaluation.summary(judged_writes(evaluation))

        plain = key._replace(arguments=())
        self._open[plain] = NOT_YET
        try:
            summary = once(key.arguments)
            if plain in self._reentered:
                # The first round knew nothing of what the function returns to itself.
                self._open[plain] = replace(summary, is_partial=False)
                summary = once(key.arguments)
        finally:
            del self._open[plain]
            self._reentered.discard(plain)
        return summary
