"""Finds the cause of a failure in the output of a test, in linear time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from orchestrator.diagnostics.patterns import DEVICE_SHAPES, REPORT_MARKERS, SANITIZER_SHAPES, TEST_SHAPES
from orchestrator.diagnostics.shapes import (
    LIBRARY_FILE,
    MAX_FRAMES,
    Frames,
    Kind,
    Match,
    Message,
    Shape,
    find_matches,
    regex,
    with_folders_masked,
)

_MAX_REPORTS = 20
ANY_REPORT_MARKER = re.compile(b"|".join(sorted({re.escape(marker.encode()) for marker in REPORT_MARKERS})))

_ESCAPE = r"\x1b(?:\[[0-9;?]*[@-~]|\][^\x07\x1b\n]*\x07?|\(B|\\)?"
_GTEST_EVENT = r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,.]+\.[^\s,]+)"
_PYTEST_LISTING = r"^(?:_+ .* _+|(?:    )?(?:async )?def \w+\(.*)\n(?:(?:[ >].*)?\n)*"
_EXPECTED_CRASH = r"^# executed command: (?:\S*/)?not --crash .*\n(?:(?!# RUN: ).*\n)*"
_STACK = r"^ *#0 .*(?:\n *#[1-9].*)*"
_NATIVE_FRAME = r"^ *#\d+ (?:0x\w+ +)?(?:in )?(.*?):(\d{1,9})(?::\d+)?(?: \(|$)"
_RUNTIME_FILE = r"libsanitizer/|compiler-rt/|^(?:\.\.?/)*(?:sysdeps|csu|nptl)/|^\./(?:assert|stdlib|signal|malloc)/"
_PYTHON_STACK = r"(?:.*\n){1,4}?((?:  File .*\n?(?:    .*\n)*)+)"


def plain(text: str) -> str:
    """The text without terminal escapes, and with one kind of line end."""
    if "\x1b" in text:
        text = regex(_ESCAPE).sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def clean(text: str) -> str:
    """The text as the program printed it: plain, and without the line prefixes of `ctest -V` and lit."""
    return regex(r"^(?:\d+: |# \|(?: |$))+").sub("", plain(text))


def read_test_output(text: str, folders: Iterable[str] = ()) -> list[Message]:
    """Why a test failed: each distinct sanitizer report if there is one, else the one message that says most.

    The `folders` may have any characters in their names.
    """
    return with_folders_masked(_read_test_output, text, folders)


def read_reports(text: str, folders: Iterable[str] = ()) -> list[Message]:
    """What counts even in a test that passes: the reports of sanitizers, or else the asserts of device code."""
    return with_folders_masked(_read_reports, text, folders)


def _read_reports(text: str) -> list[Message]:
    if reports := [message for message in _read_test_output(text) if message.kind == "sanitizer"]:
        return reports
    by_site: dict[object, Message] = {}
    for _, message in find_matches(DEVICE_SHAPES, text):
        by_site.setdefault((message.file, message.line), message)
    return list(by_site.values())[:_MAX_REPORTS]


def has_report(output: str) -> bool:
    return bool(_stops(output, ()))


def has_sanitizer_report(output: str) -> bool:
    return any(message.kind == "sanitizer" for message in read_test_output(clean(output)))


def says_more(output: str, others: Iterable[str], kinds: tuple[Kind, ...] = ()) -> bool:
    """Whether an output has a report, or a message of those kinds, that none of the others has."""
    unseen = _stops(output, kinds)
    for other in others:
        if not unseen:
            break
        unseen -= _stops(other, kinds)
    return bool(unseen)


def _stops(output: str, kinds: tuple[Kind, ...]) -> set[tuple[str, int | None]]:
    if not output:
        return set()
    text = clean(output)
    messages = [message for message in read_test_output(text) if message.kind in kinds] if kinds else []
    return {(message.text, message.line) for message in [*read_reports(text), *messages]}


def _read_test_output(text: str) -> list[Message]:
    reports, found = list(find_matches(SANITIZER_SHAPES, text)), list(find_matches(TEST_SHAPES, text))
    if not reports and not found:
        return []
    listed = _inside(match.span() for match in regex(_PYTEST_LISTING).finditer(text))
    best = _best_cause(text, found, listed)
    sanitized = _sanitizer_reports(text, [report for _, report in reports if not listed(report.offset)])
    if best and best.shape.kind != "check" and not best.shape.fallback:
        # A sanitizer that handles these signals adds nothing to the message that came with them.
        sanitized = [report for report in sanitized if report.text not in ("ABRT", "ILL", "TRAP")]
    if sanitized or best is None:
        return sanitized
    return [_with_python_stack(text, best.shape, best.message)]


def _best_cause(text: str, found: list[Match], listed: Callable[[int], bool]) -> Match | None:
    """The message that says most. Those in passed cases, in listings of code and in expected crashes do not count."""
    passed, allowed = _inside(_passed_cases(text)), _inside(_cases_allowed_to_fail(text))
    expected = _inside(match.span() for match in regex(_EXPECTED_CRASH).finditer(text))
    causes = [
        Match(shape, message)
        for shape, message in found
        if not (passed(message.offset) or allowed(message.offset))
        and (shape.kind == "check" or not (listed(message.offset) or expected(message.offset)))
    ]
    return max(causes, key=lambda cause: _rank(cause.shape, cause.message), default=None)


def failed_cases(text: str) -> list[str]:
    """The GoogleTest cases that failed, or were running when the output ends."""
    events = regex(_GTEST_EVENT).findall(text) if "[ " in text else []
    names = [name for event, name in events if event == "FAILED"]
    return list(dict.fromkeys(names + [name for event, name in events[-1:] if event == "RUN"]))


def _rank(shape: Shape, message: Message) -> tuple[int, int]:
    """The last assertion or crash is the one that stopped the program, but the first failed check sets off the rest."""
    if shape.kind == "check":
        return 1, -message.offset
    if shape.fallback:
        return 0 if shape.marker.startswith("Traceback") else 2, message.offset
    if shape.kind == "assertion":
        return 5, message.offset
    # `terminate` announces itself after the message that gives its reason.
    return 3 if shape.marker == "terminate called " else 4, message.offset


def _inside(spans: Iterable[tuple[int, int]]) -> Callable[[int], bool]:
    """A test for whether an offset lies in one of the spans, which are in order and do not overlap."""
    edges = [edge for span in spans for edge in span]
    return lambda offset: bisect_right(edges, offset) % 2 == 1


def _passed_cases(text: str) -> Iterator[tuple[int, int]]:
    previous = None
    for event in regex(_GTEST_EVENT).finditer(text):
        if previous and event[1] == "OK" and previous.groups() == ("RUN", event[2]):
            yield previous.start(), event.start()
        previous = event


def _cases_allowed_to_fail(text: str) -> Iterator[tuple[int, int]]:
    """The spans of doctest's cases that failed as they may or should."""
    start = None
    for event in regex(r"^(?:(TEST CASE:  )|.* so marking it as not failed!?$)").finditer(text):
        if start is not None and not event[1]:
            yield start, event.start()
        start = event.start() if event[1] else None


def _with_stack(message: Message, frames: Frames) -> Message:
    if message.file or not frames:
        return replace(message, frames=frames)
    file, line = next((frame for frame in frames if not regex(LIBRARY_FILE).search(frame[0])), frames[0])
    return replace(message, file=file, line=line, frames=frames)


def _with_python_stack(text: str, shape: Shape, message: Message) -> Message:
    if not shape.fallback or message.file or not (stack := regex(_PYTHON_STACK).match(text, message.offset)):
        return message
    frames = [(file, int(line)) for file, line in regex(r'^  File "(.*)", line (\d{1,9})').findall(stack[1])]
    if shape.marker.startswith("Traceback"):
        frames.reverse()
    return _with_stack(message, tuple(frames[:MAX_FRAMES]))


def _sanitizer_reports(text: str, headings: list[Message]) -> list[Message]:
    headings = sorted(headings, key=lambda heading: heading.offset)
    ends = [heading.offset for heading in headings[1:]] + [len(text)]
    reports: dict[object, Message] = {}
    for heading, end in zip(headings, ends, strict=False):
        summary = regex(r"^SUMMARY: (?:AddressSanitizer: ([A-Za-z][\w-]+))?").search(text, heading.offset, end)
        stack = regex(_STACK).search(text, heading.offset, summary.start() if summary else end)
        # UBSan's stack is optional, so one that comes much later belongs to something else.
        if stack and heading.file and text.count("\n", heading.offset, stack.start()) > 6:
            stack = None
        name = (summary and not heading.file and summary[1]) or regex(r" 0x[0-9a-f]+").sub("", heading.text)
        report = _with_stack(replace(heading, text=name), _native_frames(stack[0]) if stack else ())
        reports.setdefault((report.text, report.file, report.line, report.frames), report)
        if len(reports) == _MAX_REPORTS:
            break
    return list(reports.values())


def _native_frames(stack: str) -> Frames:
    """Leaves out the frames of libc and the sanitizer, whose relative paths would pass for the project's."""
    frames = []
    for function_and_file, line in regex(_NATIVE_FRAME).findall(stack)[:MAX_FRAMES]:
        # Both can hold spaces. The path starts at a root, else after a C function's name, else at the last space.
        split = regex(r" (?=/|[A-Za-z]:\\)").search(function_and_file) or regex(
            r"(?!operator )\w+ (?!.*[)>] )|.* |"
        ).match(function_and_file)
        file = function_and_file[split.end() if split else 0 :]
        if not regex(_RUNTIME_FILE).search(file):
            frames.append((file, int(line)))
    return tuple(frames)
