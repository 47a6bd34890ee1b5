"""Asks the real compiler whether `assert` is live in a compilation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from orchestrator import owned
from orchestrator.audits.view import Answers, CellView
from orchestrator.sources.file import source_file
from orchestrator.store.cache import Inputs
from orchestrator.toolchain import commands
from orchestrator.toolchain.unit import Unit

SWITCHES = ("NDEBUG", "assert")
"""The macros by which a file can override the flags."""
# On bare metal, a compiler may know of no C library. NDEBUG decides then.
_PROBE = "#ifndef __has_include\n#include <assert.h>\n#elif __has_include(<assert.h>)\n#include <assert.h>\n#endif\n"
_HARMLESS = re.compile(r"-W(?!p,)|-[DU](?!NDEBUG|assert)|-[Ogfm]|-i(nclude|macros)|-pedantic|-std=|-pthread")


def is_live(macros: str) -> bool:
    """Judges a dump of macros: by the definition of `assert` where there is one, else by NDEBUG."""
    definition = re.search(r"^#define assert\(([^)]*)\)(.*)", macros, re.MULTILINE)
    if not definition:
        return not re.search(r"^#define NDEBUG\b", macros, re.MULTILINE)
    evaluated = set(re.findall(r"\w+", re.sub(r"sizeof\s*\([^)]*\)", "", definition[2])))
    return not evaluated.isdisjoint([*re.findall(r"\w+", definition[1]), "__VA_ARGS__"])


class Liveness:
    """Tells whether `assert` checks in the units of one cell."""

    def __init__(self, view: CellView) -> None:
        self._view = view

    @cached_property
    def overriding(self) -> set[str]:
        """The files that the cell reads and that define or undefine NDEBUG or `assert` themselves."""
        tools = self._view.tools
        paths = {path for path in self._view.files_read if not self._view.is_standard_assert_header(path)}

        def compute() -> set[str]:
            return {tools.portable_names([path]) for path in paths if source_file(path).sets_macro(SWITCHES)}

        names = tools.about_files("overrides NDEBUG", paths, set[str], compute)
        return {path for path in paths if names and tools.portable_names([path]) in names}

    def _depends_on_files(self, unit: Unit) -> bool:
        return not unit.includes or not self.overriding.isdisjoint(unit.includes)

    def _ask(self, unit: Unit) -> bool:
        if self._depends_on_files(unit):
            return unit.cached("live", bool, lambda unit: is_live(unit.macros()))
        tools, flags = self._view.tools, _deciding_flags(unit)

        def compute(_: Inputs) -> bool:
            with tools.temporary(unit.file.suffix) as file:
                owned.write_atomically(file, _PROBE)
                return is_live(unit.variant(flags, file=file).macros())

        key = ["live", unit.compiler.identity, unit.file.suffix, tools.portable(" ".join(flags))]
        return tools.store.get(key, bool, compute)

    def of(self, units: Sequence[Unit]) -> Answers[bool]:
        """Asks about those units. Where no file overrides NDEBUG, one query answers for all units with those flags."""
        groups: dict[object, list[Unit]] = {}
        for unit in units:
            shared = (unit.program, unit.file.suffix, *_deciding_flags(unit))
            groups.setdefault(unit if self._depends_on_files(unit) else shared, []).append(unit)
        # A compile error in the unit that stands for a group explains nothing about the others.
        view = replace(self._view, reports_compile_errors=False)
        asked = view.ask_each([group[0] for group in groups.values()], self._ask)
        answers: Answers[bool] = Answers({}, {})
        for group in groups.values():
            for unit in group:
                if group[0] in asked.found:
                    answers.found[unit] = asked.found[group[0]]
                elif not self._view.is_explained(unit):
                    answers.missing[unit] = asked.missing[group[0]]
        return answers


def _deciding_flags(unit: Unit) -> list[str]:
    """Returns the flags that can decide whether `assert` is live, where no file of the unit has a say."""
    return commands.words(
        option
        for option in unit.options
        if not (_HARMLESS.match(option[0]) or commands.is_search_path(option) or commands.forced_header(option))
    )
