"""Finds the comments, literals and brackets of C and C++ text."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SPLICE = r"\\\r?\n"
_RAW_OPENING = r'"(?:(?<=\bR")|(?<=\b[uUL]R")|(?<=\bu8R"))(?P<delimiter>[^\s()\\]{0,16})\('
# As for a compiler, a quote that is not closed takes the rest of its line: `#error don't use src/*.c`.
_TOKEN = re.compile(
    rf"""/(?:{_SPLICE})*/(?:{_SPLICE}|[^\n])*
    |/(?:{_SPLICE})*\*.*?(?:\*(?:{_SPLICE})*/|\Z)
    |{_RAW_OPENING}.*?(?:\)(?P=delimiter)"|\Z)
    |"(?:{_SPLICE}|\\.|[^"\\\n])*"?
    |'(?:{_SPLICE}|\\.|[^'\\\n])*'?
    |\#[ \t]*(?:include|include_next|import|embed)[ \t]*<[^>\n]*>
    |\((?:(?<=__has_include\()|(?<=__has_include_next\())[ \t]*<[^>\n]*>""",
    re.DOTALL | re.VERBOSE,
)
_NUMBER_SO_FAR = re.compile(r"(?<![\w.'])\.?\d[\w.']*\Z")
_LONGEST_NUMBER = 200
_ALL_BUT_LINE_ENDS = re.compile(rf"(?!{_SPLICE})[^\r\n]")
_BYTE_ORDER_MARK = "\ufeff"
_LITERAL = r'(?:-?\d[\w.]*(?:[-+]\d+)?|"[\w .]*")'
_LITERALS = rf"{_LITERAL}(?:, *{_LITERAL})*"
_TABLE_ROWS = re.compile(rf"\n(?:[ \t]*(?:\{{ *{_LITERALS} *\}}|{_LITERALS}),\n){{8,500}}")


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """Yields the comments, literals and header names."""
    position = 0
    while found := _TOKEN.search(text, position):
        start = found.start()
        if text[start] == "'" and _is_digit_separator(text, start):
            position = start + 1
        else:
            position = found.end()
            yield found


def _is_digit_separator(text: str, offset: int) -> bool:
    if not (text[offset - 1 : offset].isalnum() and text[offset + 1 : offset + 2].isalnum()):
        return False
    return bool(_NUMBER_SO_FAR.search(text, max(offset - _LONGEST_NUMBER, 0), offset))


def _blank(text: str) -> str:
    """Blanks a text. Line splices stay, so that a directive still goes on."""
    return _ALL_BUT_LINE_ENDS.sub(" ", text) if "\n" in text else " " * len(text)


def _blanked(found: re.Match[str], strings: bool) -> str:
    token = found[0]
    if token[0] == "/":
        return _blank(token)
    is_closed = token[0] in "\"'" and len(token) > 1 and token[-1] == token[0]
    if is_closed and (not strings or "\n" in token or found["delimiter"] is not None):
        return token[0] + _blank(token[1:-1]) + token[-1]
    return token


def without_comments(text: str, *, strings: bool = True) -> str:
    """Blanks comments, and with `strings=False` the inside of literals too. Every offset and line stays the same.

    Raw strings and literals of several lines are always blanked, as their lines could pass for directives.
    """
    pieces, position = [], 0
    for found in _tokens(text):
        pieces += [text[position : found.start()], _blanked(found, strings)]
        position = found.end()
    return "".join([*pieces, text[position:]]).replace(_BYTE_ORDER_MARK, " ", 1)


def without_raw_strings(preprocessed: str) -> str:
    """Blanks raw strings. It is quick for the usual text, which has none."""
    has_one = 'R"' in preprocessed and re.search(_RAW_OPENING, preprocessed)
    return without_comments(preprocessed) if has_one else preprocessed


def without_tables(text: str) -> str:
    """Empties long runs of lines that hold only literals, as test data can run to megabytes. Line numbers stay."""
    return _TABLE_ROWS.sub(lambda rows: "\n" * rows[0].count("\n"), text)


def spliced(text: str) -> str:
    """Joins each line that ends in a backslash to the next."""
    return re.sub(_SPLICE, "", text)


def logical_lines(text: str, *, strings: bool = True) -> str:
    """Returns the lines as the preprocessor sees them: spliced, with a space for each comment. Offsets are lost."""
    pieces, position = [], 0
    for found in _tokens(text):
        pieces += [text[position : found.start()], " " if found[0][0] == "/" else _blanked(found, strings)]
        position = found.end()
    return spliced("".join([*pieces, text[position:]])).removeprefix(_BYTE_ORDER_MARK)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def closing(code: str, opening: int) -> int:
    """Returns the offset after the bracket that closes the one at `opening`, in code without comments and strings."""
    pair = {"(": "()", "{": "{}", "[": "[]"}[code[opening]]
    depth = 0
    for bracket in re.compile(f"[{re.escape(pair)}]").finditer(code, opening):
        depth += 1 if bracket[0] == pair[0] else -1
        if depth == 0:
            return bracket.end()
    return len(code)
