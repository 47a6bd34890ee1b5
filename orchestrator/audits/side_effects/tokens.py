"""Tells from its tokens alone that a condition cannot change state, which spares compiling its file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import chain

from orchestrator.audits.asserts.text import Definition
from orchestrator.audits.side_effects import library
from orchestrator.audits.side_effects.functions import SourceFunctions, Written
from orchestrator.sources.lexing import without_comments

_WRITES = re.compile(r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)|[{}]|##|\b(?:new|delete|co_await|co_yield|asm|__asm__)\b")
# In C++ these may be a stream's, unless a number is shifted.
_SHIFT = re.compile(r"(?:\b[A-Za-z_]\w*|[)\]])\s*(?:<<|>>(?!\s*[(:]))")
_CAST = re.compile(r"\b(?:static|const|reinterpret|dynamic)_cast\s*<[^()]*>")
_TYPE = r"(?:void|bool|char|short|int|long|signed|unsigned|float|double|\w+_t)"
_SHIFTED_NUMBER = re.compile(rf"\bstatic_cast<{_TYPE}>(\([^()]*\))\s*(?:<<|>>)(?!=)")
_C_CAST = re.compile(rf"(?<![\w>\])])(?<![\w>\])] )\((?:(?:const |struct )*\w+ ?\*+|(?:{_TYPE} ?)+)\)")
_CALL = re.compile(r"(\w+|\)|\]|(?<![\s-])>)\s*\(")
_NO_CALL = re.compile(rf"sizeof|alignof|_Alignof|offsetof|decltype|typeid|noexcept|and|or|not|{_TYPE}")
_STATEMENT = re.compile(r"\b(?:if|else|for|while|do|switch|case|return|break|continue|constexpr|assert)\b|[{}]")
_NUMBER = re.compile(rf"[;{{}}(]\s*(?:const\s+)?(?:{_TYPE}\s+)+(\w+)\s*[=;]")
_POINTER = re.compile(r"(?<=[;{}(])\s*(?:(?:const|struct|unsigned)\s+)*[\w:]+\s*\*+\s*(?:const\s+)?(\w+)\s*=(?!=)")
_INDEXED = re.compile(r"(\w*)\s*\[")
_OBJECT = re.compile(rf"[;{{}}]\s*(?!(?:return|else|do|{_TYPE})\b)[A-Za-z_][\w:<>, ]*[\w>]\s+\w+\s*;")
_STANDARD_QUERIES = re.compile(
    r"size|empty|length|capacity|c?r?(?:begin|end)|front|back|top|data|c_str|at|count|contains|find|has_value|min|max"
    r"|compare"
)
# The C++ library's functions that may write, of which a project's harmless namesake says nothing.
_STANDARD_CHANGES = re.compile(
    r"(?:try_)?(?:insert|emplace|push|pop|erase|remove|copy|move|fill|swap|fetch|lock|wait|get|set|seek|read)\w*"
    r"|clear|reset|release|(?:compare_)?exchange\w*|test_and_set|unlock|write|put|ignore|open|close|flush|extract|merge"
    r"|assign|append|replace|resize|store|join|detach|sort|reverse|rotate|unique|transform|advance|flip|str|invoke|apply"
)
_ATOMIC_LOAD = re.compile(r"(?:\.|->)load\s*\((?:std::memory_order[\w:]+)?\)")
_DEEPEST_NAME = 30


class Tokens:
    """Judges conditions by the macros that a cell's files define, and by the text of the functions that they call.

    It knows no types, so a call is harmless only if all the functions of that name are.
    """

    def __init__(self, macros: Iterable[Definition], functions: SourceFunctions, is_own: Callable[[str], bool]) -> None:
        """`is_own` tells the project's files from the headers of libraries."""
        self._macros: dict[str, list[Definition]] = {}
        for definition in macros:
            self._macros.setdefault(definition.name, []).append(definition)
        self._functions, self._is_own = functions, is_own
        self._judged: dict[tuple[str, str, bool], bool] = {}
        self._depth = 0

    def _once(self, judge: Callable[[str, bool], bool], name: str, is_cxx: bool) -> bool:
        """A name that leads back to itself counts as harmless there. If that was wrong, all that followed is void."""
        key = judge.__name__, name, is_cxx
        if key not in self._judged:
            count, self._judged[key] = len(self._judged), True
            self._depth += 1
            is_harmless = self._depth <= _DEEPEST_NAME and judge(name, is_cxx)
            self._depth -= 1
            if not is_harmless:
                later = [self._judged.popitem() for _ in range(len(self._judged) - count)]
                self._judged |= {each: False for each, was_harmless in later if not was_harmless or each == key}
        return self._judged[key]

    def _judge_macro(self, name: str, is_cxx: bool) -> bool:
        return all(self.is_harmless(each.body, is_cxx) for each in self._macros[name])

    def _only_reads(self, function: Written, is_cxx: bool) -> bool:
        """Whether it writes to nothing but its own numbers."""
        code = f"{{{function.body}"
        indexed = set(_INDEXED.findall(code)).difference(_POINTER.findall(code))
        may_insert = is_cxx and indexed and "const" not in function.head
        if not function.lines or may_insert or "#" in code or (is_cxx and _OBJECT.search(code)):
            return False
        if numbers := "|".join(_NUMBER.findall(code)):
            own = rf"(?<![\w.>:*])(?<!\*\))(?<!\* )(?:{numbers})\b"
            code = re.sub(rf"{own}\s*(?:\+\+|--|[-+*/%&|^]?=(?!=))|(?:\+\+|--){own}(?![\[.-])", " ", code)
        # An initializer names a field, unless it is the constructor of a base.
        initializers = re.sub(r"(?<=[:,])\s*(\w+)(?=\s*[({])", self._unless_a_field, function.head)
        code = initializers.partition(":")[2] + _POINTER.sub(" ", code)
        return self.is_harmless(f"{_STATEMENT.sub(';', code)};", is_cxx)

    def _unless_a_field(self, name: re.Match[str]) -> str:
        return name[0] if any(self._functions.named(name[1])) else ","

    def _judge_function(self, name: str, is_cxx: bool) -> bool:
        defining = set()
        for function in chain(self._functions.named(name), self._functions.named(f"~{name}")):
            if self._is_own(function.path) or not library.only_reads(name):
                defining.add(function.path)
                if not self._only_reads(function, is_cxx):
                    return False
        if library.only_reads(name) or (is_cxx and _STANDARD_QUERIES.fullmatch(name)):
            return True
        if not defining or (is_cxx and name.islower() and _STANDARD_CHANGES.fullmatch(name)):
            return False
        return all(path in defining or self._is_own(path) for path in self._functions.files_with(name))

    def _is_harmless_call(self, name: str, is_cxx: bool) -> bool:
        if name in self._macros:
            return all(each.parameters is not None for each in self._macros[name])
        return bool(_NO_CALL.fullmatch(name)) or self._once(self._judge_function, name, is_cxx)

    def is_harmless(self, expression: str, is_cxx: bool) -> bool:
        """Operators other than those that assign or shift are taken to do what they usually do."""
        if not expression or expression.endswith("..."):  # it was cut short
            return False
        code = _SHIFTED_NUMBER.sub(r"\1 *", without_comments(expression, strings=False))
        code = _C_CAST.sub(" ", _CAST.sub(" ", code))
        if is_cxx and _ATOMIC_LOAD.search(code) and not any(self._functions.named("load")):
            code = _ATOMIC_LOAD.sub("", code)
        if _WRITES.search(code) or (is_cxx and _SHIFT.search(code)):
            return False
        macros = self._macros.keys() & re.findall(r"[A-Za-z_]\w*", code)
        if not all(self._once(self._judge_macro, name, is_cxx) for name in sorted(macros)):
            return False
        return all(self._is_harmless_call(name, is_cxx) for name in _CALL.findall(code))
