"""What an expression shows of its type and its parts. Its text has no comments, and its strings are blank."""

from __future__ import annotations

import re

from orchestrator.sources.lexing import closing

COMPARES = re.compile(r"(?:g_)?(?:str|mem|wcs|wmem)n?(?:case)?cmp0?|strlen|f?abs|(?i:\w*likely)|__builtin_expect")
"""The functions with which asserts compare their values, as `ASSERT_STREQ` does."""
_COMPARISON = re.compile(r"==|!=|(?<![<>])[<>]=| [<>] ")
_SHORT_CIRCUIT = re.compile(r"&&|\|\||\b(?:and|or)\b")
_LOOSER_THAN_OR = re.compile(r"[?,]|(?<![=!<>])=(?!=)|<<=|>>=")
_BITWISE = re.compile(r"[&|^]|\b(?:bitand|bitor|xor)\b")
_OPERAND = re.compile(r"""(?:[-+!~*&]\s*)*(?:[\w.'"]+|->|::|\+\+|--|[][()]|\s)+""")
_MESSAGE = re.compile(r'(?:\s*(?:&&|\band\b)\s*(?:(?:u8|[uUL])?"[^"]*"\s*)+)+\Z')
_CALLEE = re.compile(r"([A-Za-z_]\w*)\s*(?:<[\w\s:,*&]*>\s*)?\(")
_NO_CALLEE = re.compile(r"sizeof|_*alignof_*|\w+_cast|and|or|not|void|bool|char|short|int|long|unsigned|float|double")
_WRITE = re.compile(r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)")


def _outermost(code: str) -> str:
    """Blanks what is inside brackets."""
    position = 0
    while found := re.compile(r"[([{]").search(code, position):
        position = closing(code, found.start())
        code = code[: found.end()] + " " * (position - 1 - found.end()) + code[position - 1 :]
    return code


def is_operand(code: str) -> bool:
    """Tells whether an expression has no operator between two others, and so needs no parentheses."""
    outermost = _outermost(code)
    return bool(_OPERAND.fullmatch(outermost) and not _SHORT_CIRCUIT.search(outermost))


def is_truth_value(code: str) -> bool:
    """Tells whether an expression is a comparison or a logical operation."""
    while code.startswith("(") and closing(code, 0) == len(code):
        code = code[1:-1].strip()
    outermost = _outermost(code)
    if _LOOSER_THAN_OR.search(outermost):
        return False
    if _SHORT_CIRCUIT.search(outermost) or (code.startswith("!") and is_operand(code)):
        return True
    return bool(_COMPARISON.search(outermost) and not _BITWISE.search(outermost))


def length_without_message(code: str) -> int:
    """Returns where the `&& "why"` at the end of a condition starts, or else the condition's length."""
    outermost = _outermost(code)
    found = _MESSAGE.search(outermost)
    is_conjunction = not (_LOOSER_THAN_OR.search(outermost) or re.search(r"\|\||\bor\b", outermost))
    return found.start() if found and is_conjunction else len(code)


def callees(code: str) -> list[str]:
    return [name for name in _CALLEE.findall(code) if not _NO_CALLEE.fullmatch(name)]


def actions(code: str) -> set[str]:
    """Returns the functions that an expression calls, and its operators that write."""
    return {*callees(code), *_WRITE.findall(code)}
