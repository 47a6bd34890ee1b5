"""What every reader of test results gives, and the rules that they share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from orchestrator.diagnostics.patterns import SANITIZER_SHAPES, TEST_SHAPES
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome

MAX_FILE_BYTES = 1 << 30

_HEAD, _TAIL, _WINDOW = 8_000, 32_000, 6_000
_BUFFER = 1 << 21
_SANITIZER_WINDOWS = 20
_CUT = "\n[...]\n"
_MARKERS = {shape.marker for shape in TEST_SHAPES}
_SANITIZER_MARKERS = {shape.marker for shape in SANITIZER_SHAPES}

_PARAMETER_COMMENT = re.compile(r"# (?:GetParam\(\)|TypeParam) = ")
_BYTE_DUMP = re.compile(r"(?<=-byte object) <[0-9A-F. -]*>?")
# Only numbers of a pointer's length, or named as one: `0xFF` and `0xdeadbeef` are parameters that tell tests apart.
_ADDRESS = re.compile(
    r"0x(?:0000)?[0-9a-fA-F]{9,12}\b|0x[0-9a-fA-F]+(?= pointing to)|(?:(?<= at )|(?<=@))0x[0-9a-fA-F]{6,}"
)


class Case(NamedTuple):
    name: str
    outcome: Outcome
    output: str = ""
    """Kept, in bounded form, only for a test that did not pass or that holds a sanitizer report."""
    killed: bool = False
    """It got SIGKILL, which comes from the machine and not from a fault in the test."""


class Results(NamedTuple):
    """What one file of results holds."""

    cases: list[Case]
    doubts: list[str]
    """Where the file contradicts itself. Each completes "the file ..."."""


def stable_name(name: str) -> str:
    """The name without the parts that change from run to run."""
    if "# " in name and (comment := _PARAMETER_COMMENT.search(name)):
        name = name[: comment.start()].rstrip()
    if "-byte object" in name:
        name = _BYTE_DUMP.sub("", name)
    return _ADDRESS.sub("0x...", name) if "0x" in name else name


def distinct(names: Iterable[str]) -> list[str]:
    """The names in order, with ` #2`, ` #3` and so on after those that came before."""
    result = list(names)
    taken = set(result)
    if len(taken) == len(result):
        return result
    counts: dict[str, int] = {}
    for index, name in enumerate(result):
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            while f"{name} #{counts[name]}" in taken:
                counts[name] += 1
            result[index] = f"{name} #{counts[name]}"
    return result


def kept_output(outcome: Outcome, output: str) -> str:
    """As much of a test's output as its `Case` holds."""
    if outcome == "passed" and "Sanitizer: " not in output and "runtime error: " not in output:
        return ""
    return shorten(output)


def shorten(text: str) -> str:
    """Long text cut to its head, its tail and the surroundings of the messages in between."""
    if len(text) <= _HEAD + _TAIL:
        return text
    spans = [(max(at - _WINDOW, 0), at + _WINDOW) for at in _marker_positions(text)]
    pieces, kept_until = [text[:_HEAD]], _HEAD
    for start, end in sorted([*spans, (len(text) - _TAIL, len(text))]):
        if end > kept_until:
            pieces += [_CUT, text[start:end]] if start > kept_until else [text[kept_until:end]]
            kept_until = end
    return "".join(pieces)


def _marker_positions(text: str) -> Iterator[int]:
    for marker in _MARKERS:
        if (first := text.find(marker)) >= 0:
            yield from (first, text.rfind(marker))
    for marker in _SANITIZER_MARKERS:
        at = -_WINDOW
        for _ in range(_SANITIZER_WINDOWS):
            if (at := text.find(marker, max(at + _WINDOW // 2, 0))) < 0:
                break
            yield at


class OutputBuffer:
    """Collects a test's output piece by piece, in bounded memory."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._added = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._added += len(piece)
        if self._added > _BUFFER:
            self._pieces = [shorten(self.take())]

    def take(self) -> str:
        """The text so far. Leaves the buffer empty."""
        text = "".join(self._pieces)
        self._pieces, self._added = [], 0
        return text


@contextmanager
def open_results(path: Path) -> Iterator[BinaryIO]:
    """Opens a result file, and refuses one that is unreadable, empty or too large."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise UserError(f"{path} is not a regular file. Name a file of test results.")
        if size == 0:
            raise UserError(f"{path} is empty. The test run that writes it may not have finished.")
        if size > MAX_FILE_BYTES:
            raise UserError(f"{path} is larger than the limit of 1 GiB. Have the test runner keep less output.")
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
