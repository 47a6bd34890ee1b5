"""Cron lines, as GitHub's schedules take them."""

from __future__ import annotations

import calendar
import re
from itertools import pairwise
from typing import NamedTuple

_FEWEST_MINUTES_APART = 5
_LEAP_YEAR = 2028
_ITEM = re.compile(r"(?:\*|(?P<first>\w{1,9})(?:-(?P<last>\w{1,9}))?)(?:/(?P<step>0*[1-9][0-9]{0,8}))?", re.ASCII)


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    words: str = ""


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)


def _number(text: str, field: _Field) -> int:
    words = field.words.split()
    if text.lower() in words:
        return field.lowest + words.index(text.lower())
    if not (text.isdigit() and field.lowest <= int(text) <= field.highest):
        raise ValueError(f"the {field.name} must be from {field.lowest} to {field.highest}, and '{text}' is not")
    return int(text)


def _values(text: str, field: _Field) -> list[int]:
    values: set[int] = set()
    for item in text.split(","):
        if not (found := _ITEM.fullmatch(item)):
            raise ValueError(f"the {field.name} '{text}' is not a value, a range or a step, such as 5, 1-5 or */5")
        first = _number(found["first"], field) if found["first"] else field.lowest
        last = first if found["first"] and not found["step"] else field.highest
        if found["last"]:
            last = _number(found["last"], field)
        if last < first:
            raise ValueError(f"the range '{item}' of the {field.name} runs backwards")
        values.update(range(first, last + 1, int(found["step"] or 1)))
    return sorted(values)


def checked_cron(line: str) -> str:
    """The line itself. It raises ValueError for one that GitHub would reject or never run."""
    texts = line.split()
    if len(texts) != len(_FIELDS):
        raise ValueError(f"'{line}' must be five cron fields, as in `17 3 * * *`")
    minutes, _, days, months, _ = (_values(text, field) for text, field in zip(texts, _FIELDS, strict=True))
    if any(later - earlier < _FEWEST_MINUTES_APART for earlier, later in pairwise(minutes)):
        raise ValueError(f"'{line}' has runs less than {_FEWEST_MINUTES_APART} minutes apart, which GitHub forbids")
    if texts[-1] == "*" and all(days[0] > calendar.monthrange(_LEAP_YEAR, month)[1] for month in months):
        raise ValueError(f"'{line}' names a day that never comes")
    return " ".join(texts)
