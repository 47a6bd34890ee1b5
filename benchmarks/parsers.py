"""Checks that the readers of tool output take linear time, on input that is made to slow them down."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.diagnostics.build_messages import read_build_output, read_configure_output
from orchestrator.diagnostics.build_patterns import BUILD_SHAPES
from orchestrator.diagnostics.logs import shorten
from orchestrator.diagnostics.messages import clean, failed_cases, read_test_output
from orchestrator.diagnostics.patterns import SANITIZER_SHAPES, TEST_SHAPES
from orchestrator.errors import UserError
from orchestrator.testing.cases import distinct, stable_name
from orchestrator.testing.readers.any_format import read_results

SIZE = 10_000
# Ten times the input takes 10 times as long if the reader is linear, and 100 times if it is quadratic.
WORST_RATIO = 30
NOISE_SECONDS = 0.0005

Reader = Callable[[str], object]
Hostile = tuple[str, str, str]
"""A start, a piece to repeat and an end."""

FILLERS = ("a", " ", "1", "a:1: ", " (", ", file ", "' failed", "\n", " a\n")
ASSERTION = "\np: a.c:1: f: Assertion `x' failed.\n"
REPORT = "==1==ERROR: AddressSanitizer: SEGV on 0x0\n"
STRUCTURES: tuple[Hostile, ...] = (
    *(("", piece, ASSERTION) for piece in ("1: ", "# | ", "\x1b[", "\x1b]", "\r", "_ ", "    def f(\n", "[ ")),
    *(("", piece, ASSERTION) for piece in ("[ RUN ] A.b\n[ OK ] A.b\n", "# executed command: not --crash a\n")),
    *((REPORT + "#0 ", piece, " a.c:1\n") for piece in ("a ", ":1", " (", "f\n#1 ")),
    *(("CMake Error at ", piece, "") for piece in (":1", " (a", "\n", "a:1 (b):\nCMake Error at ")),
    ("", REPORT + "#0 f a.c:1\n", ""),
    ("", "a.c:1: error: x\na.c:2:   required from here\n", ""),
    ("a.c:1: error: x\n  inlined from ", " at a", ""),
    ("a.c:1: error: x\n  instantiation of ", " at line 1", ""),
    ("E   ", "assert x\nE   ", ""),
    ("", "0x", ""),
)
FILES: tuple[Hostile, ...] = (
    ("<testsuite>", '<testcase name="a"/>', "</testsuite>"),
    ("<testsuite>", "<a>", ""),
    ('<testsuite><testcase name="a"><failure>', "Assertion &lt;", "</failure></testcase></testsuite>"),
    ('<testsuite name="pytest"><testcase name="a" classname="', "A.", '"/></testsuite>'),
    (
        '<testsuite name="pytest">',
        '<testcase name="a"><error message="failed on teardown"/></testcase>',
        "</testsuite>",
    ),
    ('{"tests": [', '{"name": "a", "code": "FAIL"},', '{"name": "a", "code": "PASS"}]}'),
    ('{"tests": ', "[", ""),
    ('{"tests": [{"name": "a", "code": "FAIL", "output": "', "a\\n", '"}]}'),
    *(("1/1 Test #1: ", piece, "") for piece in (" .", ".", " ", "\t")),
    ("", "1/1 Test #1: a ...***Failed 0 sec\n", "0% tests passed, 1 tests failed out of 1\n"),
)


def read_messages(text: str) -> object:
    cleaned = clean(text)
    return read_test_output(cleaned), read_build_output(cleaned), read_configure_output(cleaned), failed_cases(cleaned)


def read_names(text: str) -> object:
    return stable_name(text), distinct(text.split()), shorten(text)


def read_file(folder: Path, text: str) -> None:
    (folder / "results").write_text(text, encoding="utf-8")
    with suppress(UserError):
        read_results(folder / "results")


def around_markers() -> Iterator[Hostile]:
    for marker in sorted({shape.marker for shape in (*TEST_SHAPES, *SANITIZER_SHAPES, *BUILD_SHAPES)}):
        yield "", marker, ""
        yield "", f"a.c:1: {marker}\n", ""
        for filler in FILLERS:
            yield f"a.c:1: {marker}", filler, ""
            yield "", filler, marker


def seconds(read: Reader, hostile: Hostile, size: int) -> float:
    start, piece, end = hostile
    text = start + piece * (size // len(piece)) + end
    began = time.process_time()
    read(text)
    return time.process_time() - began


def ratio(read: Reader, hostile: Hostile) -> float:
    """A high ratio is measured again, since one slow run can be chance."""
    best = float("inf")
    for _ in range(3):
        small = max(seconds(read, hostile, SIZE), NOISE_SECONDS)
        best = min(best, seconds(read, hostile, 10 * SIZE) / small)
        if best < WORST_RATIO / 2:
            break
    return best


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        groups: dict[str, tuple[Reader, tuple[Hostile, ...]]] = {
            "markers": (read_messages, tuple(around_markers())),
            "structures": (read_messages, STRUCTURES),
            "names": (read_names, STRUCTURES),
            "files": (partial(read_file, Path(folder)), FILES),
        }
        too_slow = 0
        for name, (read, inputs) in groups.items():
            ratios = sorted(((ratio(read, hostile), hostile) for hostile in inputs), reverse=True)
            print(f"{name}: {len(inputs)} inputs; ten times the size takes at most {ratios[0][0]:.1f} times as long")
            for value, hostile in ratios:
                if value > WORST_RATIO:
                    too_slow += 1
                    print(f"  not linear ({value:.0f} times): {hostile!r}")
    return 1 if too_slow else 0


if __name__ == "__main__":
    sys.exit(main())
