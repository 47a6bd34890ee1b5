"""Tells from its tokens that a condition has no call and no write, so that its unit need not be compiled.

It sees the condition with all macros expanded. A library's operator such as `==` is taken to do what it usually does,
and so is one of the project's that can write none of its operands.
"""

from __future__ import annotations

import re
from collections.abc import Collection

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
_OPERATOR = re.compile(
    r"\boperator\b\s*(?P<name>->|[-+*/%^&|~!<>]=?(?![-+<>=])|==|&&|\|\||<=>|(?!new|delete|co_await)\w[\w\s:<>*&]*)\s*"
    r"\((?P<parameters>[^()]*)\)(?P<rest>[^;{]*)(?:\{\s*return\b(?P<value>[^;]*);\s*\})?"
)
_ASSIGNS = re.compile(r"[-+*/%^&|]=")
_WRITABLE = re.compile(r"(?:^|,)(?![^,]*\bconst\b)[^,]*[^&]&(?!&)")
CONVERSION = "conversion"


def _may_write(operator: re.Match[str]) -> bool:
    parameters = re.sub(r"<.*>", "", operator["parameters"])
    if "," not in parameters and not re.match(r"\s*const\b", operator["rest"]):
        is_handed_one = True  # a member function gets its object
    else:
        is_handed_one = bool(_WRITABLE.search(parameters))
    if not is_handed_one or "delete" in operator["rest"] or _ASSIGNS.fullmatch(operator["name"]):
        return False
    return operator["value"] is None or not only_reads(operator["value"], is_cxx=True)


def writing_operators(code: str) -> frozenset[str]:
    """Returns the operators that C++ code overloads so that they may write an operand, and perhaps `CONVERSION`."""
    names = (found["name"] for found in _OPERATOR.finditer(code) if _may_write(found))
    return frozenset(CONVERSION if name[0].isalpha() or name[0] == "_" else name for name in names)


def only_reads(condition: str, is_cxx: bool, operators: Collection[str] = ()) -> bool:
    """Tells whether a preprocessed condition surely changes nothing. `operators` are the `writing_operators`."""
    code = _CAST.sub(" ~", " ".join(without_comments(condition, strings=False).split()))
    if _WRITE.search(code) or (is_cxx and _OPERATOR_THAT_MAY_WRITE.search(code)):
        return False
    if any(name in code or name in (CONVERSION, "<=>") for name in operators):
        return False
    # In C, `a > (b)` is no template's call.
    return all(_NO_CALL.fullmatch(callee) or (callee == ">" and not is_cxx) for callee in _CALL.findall(code))
