"""With `--since`: the asserts outside a change that may call into it, and so may have gained a side effect."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile

from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.side_effects.functions import FunctionIndex
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.view import CellView
from orchestrator.graphs import reachable
from orchestrator.sources.file import WORD
from orchestrator.toolchain.unit import Unit


class Callers:
    """Goes by names alone, so it may name too many."""

    def __init__(self, view: CellView, whole: CellView) -> None:
        self._view, self._whole = view, whole
        self._sources = SourceAsserts(whole)
        self._own = {path for path in self._sources.read if self._sources.name(path).own}
        self._functions = FunctionIndex(lambda: self._sources.read)

    def _leading_to_the_change(self) -> set[str]:
        """Names the functions that the change reaches, and the functions and macros that call those."""
        paths = self._own.intersection({str(unit.file) for unit in self._view.units}.union(self._whole.changed or ()))
        names: set[str] = set()
        new = {each.name for path in paths for each in self._functions.in_file(path)} - {"main"}
        macros = [(each.name, set(WORD.findall(each.body))) for each in self._sources.all_definitions]
        while new:
            names |= new
            expanding = {name for name, words in macros if not new.isdisjoint(words)}
            new = (self._functions.callers(new, self._own) | expanding) - names
        return names.difference(self._sources.macros)

    def _with_own_condition(self, names: set[str]) -> set[str]:
        """Returns the assert macros that check a call to one of these by themselves, as `POP(stack)` may."""
        macros = self._sources.macros
        checked = []
        for definition in self._sources.all_definitions:
            if definition.name in macros:
                words = WORD.findall(definition.body)
                checked.append((definition.name, set(dropwhile(lambda word: word not in macros, words))))
        return reachable(names, lambda name: [macro for macro, words in checked if name in words]).intersection(macros)

    def _lines(self, path: str, names: set[str], macros: set[str]) -> Iterator[Line]:
        file = self._sources.name(path).name
        for use in self._sources.uses.get(file, []):
            calls_one = not names.isdisjoint(WORD.findall(use.call))
            if calls_one or use.macro in macros:
                yield Line(file, use.line)

    def asserts(self) -> dict[Unit, set[Line]]:
        """Returns those asserts, by the units that the change does not reach otherwise."""
        reached = {unit.output for unit in self._view.units}
        others = [unit for unit in self._whole.units if unit.output not in reached]
        if not (reached and others):
            return {}
        names = self._leading_to_the_change()
        macros = self._with_own_condition(names)
        paths = self._own.intersection(path for name in names | macros for path in self._functions.files_with(name))
        lines = {path: set(self._lines(path, names, macros)) for path in sorted(paths)}
        found = {unit: {line for path in unit.includes for line in lines.get(path, ())} for unit in others}
        return {unit: lines for unit, lines in found.items() if lines}
