"""Tells from its tokens that a condition has no call and no write, so that its unit need not be compiled.

It sees the condition with all macros expanded. An overloaded operator such as `==` is taken to do what it usually does.
"""

from __future__ import annotations

import re

from orchestrator.sources.lexing import without_comments

_TYPE = r"(?:void|_Bool|bool|char|short|int|long|signed|unsigned|float|double)"
_WRITE = re.compile(r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)|\{|<%|\b(?:new|delete|throw|co_await|co_yield|_*asm_*)\b")
# In C++ these may be the operators of a stream or a map.
_OPERATOR_THAT_MAY_WRITE = re.compile(r"<<|>>|\[|<:")
# A cast to a class would call its constructor.
_TARGET = rf"(?:(?:const|volatile|struct|union|enum|{_TYPE}) ?)+(?:\w+ ?)?\*+|(?:{_TYPE} ?)+|(?:const )?\w+ ?\*+"
_CAST = re.compile(rf"\b\w+_cast ?< ?(?:{_TARGET}) ?>|(?<![\w>\])])(?<![\w>\])] )\( ?(?:{_TARGET}) ?\)")
_CALL = re.compile(r"(\w+|[)\]>]) ?\(")
_NO_CALL = re.compile(rf"sizeof|alignof|_Alignof|__alignof__|__builtin_(?:offsetof|expect)|and|or|not|{_TYPE}")


def only_reads(condition: str, is_cxx: bool) -> bool:
    """Tells whether a preprocessed condition surely changes nothing."""
    code = _CAST.sub(" ~", " ".join(without_comments(condition, strings=False).split()))
    if _WRITE.search(code) or (is_cxx and _OPERATOR_THAT_MAY_WRITE.search(code)):
        return False
    # In C, `a > (b)` is no template's call.
    return all(_NO_CALL.fullmatch(callee) or (callee == ">" and not is_cxx) for callee in _CALL.findall(code))
