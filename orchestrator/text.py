"""Keeps users' text harmless and short, whatever it is written into."""

from __future__ import annotations

import re
from collections.abc import Sequence

_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
# Control characters, line separators, marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Drops color codes and spells out other control characters, apart from tabs and line feeds."""
    if text.isprintable():
        return text
    text = _COLOR_CODE.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def defused(line: str) -> str:
    """A line that a GitHub runner does not take for a workflow command."""
    line = line.replace("##[", "##\\[")
    return line.replace("::", "\\::", 1) if line.lstrip().startswith("::") else line


def for_log(text: str) -> str:
    """Text of any number of lines, safe for a terminal and for a runner's log."""
    return "\n".join(map(defused, printable(text).split("\n")))


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def ends(output: str, limit: int) -> str:
    """The start and the end of some output: compilers say what matters first, and crashes say it last."""
    output = output.strip("\n")
    if len(output) <= limit:
        return output
    half = limit // 2
    return f"{output[:half]}\n[... {len(output) - 2 * half:,} characters left out ...]\n{output[-half:]}"


def some(items: Sequence[str], limit: int, separator: str = ", ") -> str:
    shown = separator.join(clipped(item, 1000) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
