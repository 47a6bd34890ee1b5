"""Tells from its tokens alone that a condition cannot change state, which spares compiling its file."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from orchestrator.audits.asserts.text import Definition
from orchestrator.audits.side_effects import library
from orchestrator.toolchain.source_text import without_comments

_WRITES = re.compile(r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)|[{}]|##|\b(?:new|delete|co_await|co_yield|asm|__asm__)\b")
# In C++ these may be a stream's, unless a number is shifted.
_SHIFT = re.compile(r"(?:\b[A-Za-z_]\w*|[)\]])\s*(?:<<|>>(?!\s*[(:]))")
_CAST = re.compile(r"\b(?:static|const|reinterpret|dynamic)_cast\s*<[^()]*>")
_TYPE = r"(?:void|bool|char|short|int|long|signed|unsigned|float|double|\w+_t)"
_C_CAST = re.compile(rf"(?<![\w>\])])(?<![\w>\])] )\((?:(?:const |struct )*\w+ ?\*+|(?:{_TYPE} ?)+)\)")
_CALL = re.compile(r"(\w+|\)|\]|(?<![\s-])>)\s*\(")
_NO_CALL = re.compile(rf"sizeof|alignof|_Alignof|offsetof|decltype|typeid|noexcept|and|or|not|{_TYPE}")


class Tokens:
    """Judges conditions by the macros that a cell's files define."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._macros: dict[str, list[Definition]] = {}
        for definition in definitions:
            self._macros.setdefault(definition.name, []).append(definition)
        self._open: set[str] = set()
        self._is_harmless_macro = cache(self._judge_macro)

    def _judge_macro(self, name: str, is_cxx: bool) -> bool:
        if name in self._open:
            return False
        self._open.add(name)
        is_harmless = all(self.is_harmless(each.body, is_cxx) for each in self._macros[name])
        self._open.remove(name)
        return is_harmless

    def _is_harmless_call(self, name: str) -> bool:
        if name in self._macros:
            return all(each.parameters is not None for each in self._macros[name])
        return bool(_NO_CALL.fullmatch(name)) or library.only_reads(name)

    def is_harmless(self, expression: str, is_cxx: bool) -> bool:
        """Operators other than those that assign or shift are taken to do what they usually do."""
        if not expression or expression.endswith("..."):  # it was cut short
            return False
        code = _C_CAST.sub(" ", _CAST.sub(" ", without_comments(expression, strings=False)))
        if _WRITES.search(code) or (is_cxx and _SHIFT.search(code)):
            return False
        macros = self._macros.keys() & re.findall(r"[A-Za-z_]\w*", code)
        if not all(self._is_harmless_macro(name, is_cxx) for name in sorted(macros)):
            return False
        return all(map(self._is_harmless_call, _CALL.findall(code)))
