"""Takes out of a text what differs between two runs or two cells without meaning anything."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from difflib import SequenceMatcher

from orchestrator.results.produced import LINES_VARY, ORDER_VARIES, VARIES, words

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# Two runs may fall within one second, or take equally long, so these are known by their form.
_BY_FORM = re.compile(
    r"\b0x(?:0000)?[57][0-9a-f]{11}\b"
    r"|\b\d{4}[-/]\d\d[-/]\d\d(?:[T_ ]\d\d[:-]\d\d(?:[:-]\d\d)?(?:[.,]\d+)?)?"
    rf"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:{_MONTH} +\d\d?|\d\d? {_MONTH})\b"
    r"|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?<![\w.%@$])\d+(?:\.\d+)?(?:e-?\d+)?(?= ?(?:[nuµm]s|s|[mu]?secs?|(?:nano|micro|milli)?seconds?)\b(?!\.\w))"
)
_SINCE_1970 = re.compile(r"\b(\d{10})(?:\d{3}){0,3}(?:\.\d+)?\b")
_DAY = 24 * 3600
_MOST_TO_ALIGN = 4_000_000


def by_form(text: str) -> str:
    """The text without addresses, dates, times and durations."""
    now = time.time()
    text = _SINCE_1970.sub(lambda found: VARIES if abs(int(found[1]) - now) < _DAY else found[0], text)
    return _BY_FORM.sub(VARIES, text)


def _common_words(one: str, other: str) -> str:
    mine, theirs = words(one), words(other)
    if [text.split() for text in mine[::2]] != [text.split() for text in theirs[::2]]:
        return VARIES
    mine[1::2] = [word if word == twin else VARIES for word, twin in zip(mine[1::2], theirs[1::2], strict=True)]
    return "".join(mine)


def _common_block(mine: Sequence[str], theirs: Sequence[str]) -> list[str]:
    if len(mine) != len(theirs):
        return [LINES_VARY]
    return [line if line == twin else _common_words(line, twin) for line, twin in zip(mine, theirs, strict=True)]


def in_common(one: str, other: str) -> str:
    """What two runs printed alike. Lines that merely come in another order are sorted."""
    mine, theirs = one.split("\n"), other.split("\n")
    if other.startswith(one):  # a file may grow with each run
        return one
    if sorted(mine) == sorted(theirs):
        return "\n".join([ORDER_VARIES, *sorted(mine)])
    if len(mine) == len(theirs) or len(mine) * len(theirs) > _MOST_TO_ALIGN:
        return "\n".join(_common_block(mine, theirs))
    blocks = SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes()
    return "\n".join(line for _, i, j, k, m in blocks for line in _common_block(mine[i:j], theirs[k:m]))
