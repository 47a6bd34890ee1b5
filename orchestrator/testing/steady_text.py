"""Takes out of a text what differs between two runs or two cells without meaning anything."""

from __future__ import annotations

import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from difflib import SequenceMatcher

from orchestrator.results.produced import LINES_VARY, ORDER_VARIES, VARIES, words

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = "|".join(_MONTHS)
_TIME = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
# Two runs may fall within one second, or take equally long, so these are known by their form.
_BY_FORM = re.compile(
    r"\b0x(?:0000)?[57][0-9a-f]{11}\b"
    r"|\b(?P<iso>\d{4}[-/]\d\d[-/]\d\d)(?:[T_ ]\d\d[:-]\d\d(?:[:-]\d\d)?(?:[.,]\d+)?)?"
    rf"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?P<day>(?:{_MONTH}) +\d\d?|\d\d? (?:{_MONTH}))\b"
    rf"(?: {_TIME})?(?:,? (?P<year>\d{{4}})\b)?(?: {_TIME})?"
    rf"|\b{_TIME}"
    r"|(?<![\w.%@$])(?P<amount>\d+(?:\.\d+)?(?:e-?\d+)?)"
    r"(?= ?(?P<unit>[nuµm]s|s|[mu]?secs?|(?:nano|micro|milli)?seconds?)\b(?!\.\w))"
)
_SECONDS_PER_UNIT = {"n": 1e-9, "mic": 1e-6, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "s": 1.0}
_SINCE_1970 = re.compile(r"\b(\d{10})(?:\d{3}){0,3}(?:\.\d+)?\b")
_DIGITS = re.compile(r"\d+")
_DAY = 24 * 3600
_AGE_OF_A_BUILD = 30 * _DAY
_MOST_TO_ALIGN = 4_000_000


def _dates(found: re.Match[str]) -> Iterator[date]:
    """Yields the days that a match may mean."""
    if found["iso"]:
        year, month, day = map(int, re.split("[-/]", found["iso"]))
        years = [year]
    else:
        number, name = sorted(found["day"].split())
        month, day, now = _MONTHS.index(name) + 1, int(number), date.today().year
        years = [int(found["year"])] if found["year"] else [now - 1, now, now + 1]
    for year in years:
        with suppress(ValueError):
            yield date(year, month, day)


def _may_vary(found: re.Match[str], elapsed: float) -> bool:
    """Returns whether a clock may have given this value. An old date or a long duration was computed."""
    if found["amount"]:
        factor = next(seconds for start, seconds in _SECONDS_PER_UNIT.items() if found["unit"].startswith(start))
        return float(found["amount"]) * factor <= elapsed
    if found["iso"] or found["day"]:
        return any(abs(day - date.today()).total_seconds() <= elapsed + _AGE_OF_A_BUILD for day in _dates(found))
    return True


def by_form(text: str, elapsed: float = math.inf) -> str:
    """Masks addresses, and the dates, times and durations that a clock may have given in the last `elapsed` seconds."""
    now = time.time()
    text = _SINCE_1970.sub(lambda found: VARIES if abs(int(found[1]) - now) < _DAY else found[0], text)
    return _BY_FORM.sub(lambda found: VARIES if _may_vary(found, elapsed) else found[0], text)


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


def _aligned(mine: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Returns what two runs share, with their equal lines matched wherever they stand."""
    if len(mine) * len(theirs) > _MOST_TO_ALIGN:
        return [LINES_VARY]
    blocks = SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes()
    return [line for _, i, j, k, m in blocks for line in _common_block(mine[i:j], theirs[k:m])]


def _is_shifted(mine: Sequence[str], theirs: Sequence[str]) -> bool:
    """Returns whether two runs with as many lines have equal lines in different places."""
    pairs = [(line, twin) for line, twin in zip(mine, theirs, strict=True) if line != twin]
    moved = Counter(line for line, _ in pairs) & Counter(twin for _, twin in pairs)
    # Among lines that differ only in their numbers, some agree by chance.
    return any(line in moved and _DIGITS.sub("", line) != _DIGITS.sub("", twin) for line, twin in pairs)


def in_common(one: str, other: str) -> str:
    """Returns what two runs printed alike. Lines that merely come in another order are sorted."""
    mine, theirs = one.split("\n"), other.split("\n")
    if other.startswith(one):  # a file may grow with each run
        return one
    if sorted(mine) == sorted(theirs):
        return "\n".join([ORDER_VARIES, *sorted(mine)])
    is_by_position = len(mine) == len(theirs) and not _is_shifted(mine, theirs)
    return "\n".join(_common_block(mine, theirs) if is_by_position else _aligned(mine, theirs))
