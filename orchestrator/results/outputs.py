"""What failing tests and build steps printed, as results and reports keep it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from orchestrator.results.base import Record

MOST_OUTPUTS = 8
_ADDRESS = re.compile(r"0x[0-9a-f]{12,16}\b")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\d+")


class Output(Record):
    """One excerpt of output, and whose it is."""

    text: str
    test: str = ""
    """Empty for the output of a build or an audit."""
    cell: str = ""
    """Empty within a cell's own result."""
    times: int = 1
    """How many failures printed this, apart from addresses. `test` and `cell` name the first."""


def distinct_outputs(outputs: Iterable[Output]) -> list[Output]:
    """Returns at most `MOST_OUTPUTS` distinct outputs. Those that differ only in numbers or a test's name come last."""
    firsts: dict[str, Output] = {}
    times: Counter[str] = Counter()
    for output in outputs:
        if output.text:
            key = _ADDRESS.sub("", output.text)
            firsts.setdefault(key, output)
            times[key] += output.times
    shapes: dict[str, str] = {}
    for key, output in firsts.items():
        shapes.setdefault(_NUMBER.sub("", key.replace(output.test, "")), key)
        if len(shapes) == MOST_OUTPUTS:
            break
    kept = [(firsts[key], times[key]) for key in list(dict.fromkeys([*shapes.values(), *firsts]))[:MOST_OUTPUTS]]
    return [Output(text=first.text, test=first.test, cell=first.cell, times=number) for first, number in kept]
