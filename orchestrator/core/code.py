"""Light reading of C and C++ text. It decides where to ask the compiler, and never replaces the answer."""

from __future__ import annotations

import re

_LITERAL_OR_COMMENT = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|(?<![0-9A-Fa-f])'(?:\\.|[^'\\\n]){1,8}'""", re.DOTALL
)


def without_comments(text: str, *, strings: bool = True) -> str:
    """Blanks comments, and with `strings=False` the inside of literals too. Every offset and line stays the same."""

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found[0] == "/":
            return re.sub(r"[^\n]", " ", found) if "\n" in found else " " * len(found)
        return found if strings or "\n" in found or len(found) < 2 else found[0] + " " * (len(found) - 2) + found[-1]

    return _LITERAL_OR_COMMENT.sub(blank, text)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def closing(code: str, opening: int) -> int:
    """The offset after the bracket that closes the one at `opening`, in code without comments and strings."""
    pair = {"(": "()", "{": "{}", "[": "[]"}[code[opening]]
    depth = 0
    for bracket in re.compile(f"[{re.escape(pair)}]").finditer(code, opening):
        depth += 1 if bracket[0] == pair[0] else -1
        if depth == 0:
            return bracket.end()
    return len(code)
