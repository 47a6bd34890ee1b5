"""With `--since`: the asserts outside a change that may call into it, and so may have gained a side effect."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile

from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.context import AuditContext
from orchestrator.audits.side_effects.functions import SourceFunctions
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.side_effects.tokens import Tokens
from orchestrator.graphs import reachable
from orchestrator.toolchain.commands import CompileCommand

_WORD = re.compile(r"[A-Za-z_]\w*")


class Callers:
    """Goes by names alone, so it may name too many."""

    def __init__(self, context: AuditContext, whole: AuditContext) -> None:
        self._context, self._whole = context, whole
        self._sources = whole.once(SourceAsserts)
        self._own = {path for path in self._sources.read if self._sources.name(path).own}
        self._functions = SourceFunctions(lambda: self._sources.read)

    def _leading_to_the_change(self) -> set[str]:
        """The names of the functions that the change reaches, and of the functions and macros that call those."""
        paths = self._own.intersection(
            {str(unit.file) for unit in self._context.units}.union(self._whole.changed or ())
        )
        names: set[str] = set()
        new = {each.name for path in paths for each in self._functions.in_file(path)} - {"main"}
        macros = [(each.name, set(_WORD.findall(each.body))) for each in self._sources.all_definitions]
        while new:
            names |= new
            expanding = {name for name, words in macros if not new.isdisjoint(words)}
            new = (self._functions.callers(new, self._own) | expanding) - names
        return names.difference(self._sources.macros)

    def _with_own_condition(self, names: set[str]) -> set[str]:
        """The assert macros that check a call to one of these by themselves, as `POP(stack)` may."""
        macros = self._sources.macros
        checked = []
        for definition in self._sources.all_definitions:
            if definition.name in macros:
                words = _WORD.findall(definition.body)
                checked.append((definition.name, set(dropwhile(lambda word: word not in macros, words))))
        return reachable(names, lambda name: [macro for macro, words in checked if name in words]).intersection(macros)

    def _lines(self, path: str, names: set[str], macros: set[str], tokens: Tokens, is_cxx: bool) -> Iterator[Line]:
        file = self._sources.name(path).name
        for use in self._sources.uses.get(file, []):
            calls_one = not names.isdisjoint(_WORD.findall(use.call)) and not tokens.is_harmless(use.expression, is_cxx)
            if calls_one or use.macro in macros:
                yield Line(file, use.line)

    def asserts(self) -> dict[CompileCommand, set[Line]]:
        """Those asserts, by the units that the change does not reach otherwise."""
        reached = {unit.output for unit in self._context.units}
        others = [unit for unit in self._whole.units if unit.output not in reached]
        if not (reached and others):
            return {}
        names = self._leading_to_the_change()
        tokens = Tokens(self._sources.all_definitions, self._functions, self._own.__contains__)
        is_cxx = any(unit.language == "c++" for unit in others)
        macros = self._with_own_condition(names)
        paths = self._own.intersection(path for name in names | macros for path in self._functions.files_with(name))
        lines = {path: set(self._lines(path, names, macros, tokens, is_cxx)) for path in sorted(paths)}
        found = {
            unit: {line for path in self._whole.includes[unit.output] for line in lines.get(path, ())}
            for unit in others
        }
        return {unit: lines for unit, lines in found.items() if lines}
