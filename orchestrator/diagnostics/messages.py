"""Finds the cause of a failure in the output of a test, a compiler, a linker or CMake, in linear time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from orchestrator.diagnostics import patterns
from orchestrator.diagnostics.patterns import BUILD_SHAPES, SANITIZER_SHAPES, TEST_SHAPES, Kind, Shape

Frames = tuple[tuple[str, int], ...]

_MAX_REPORTS = 20
_TRIES_A_LINE = 8
_MAX_FRAMES = 100
_MAX_TEXT = 2000
_MAX_PATH = 4096
# One private-use character for each, so that offsets stay the same.
_MASK = {ord(character): 0xF0000 + ord(character) for character in ":()[],'\" "}
_UNMASK = {masked: original for original, masked in _MASK.items()}


@dataclass(frozen=True)
class Message:
    """One diagnostic that a test or a tool printed."""

    kind: Kind
    text: str
    """The expression or the diagnostic. Empty where the message has neither."""
    file: str | None
    """As printed. For a crash it is only a hint."""
    line: int | None
    frames: Frames
    """The report's first stack, or the places that led a compiler or CMake here. Innermost first."""
    offset: int
    """Where the message starts in the cleaned text."""
    symbol: str = ""


class _Match(NamedTuple):
    shape: Shape
    message: Message


SANITIZER_MARKERS = re.compile(b"|".join(sorted({re.escape(shape.marker.encode()) for shape in SANITIZER_SHAPES})))

_ESCAPE = r"\x1b(?:\[[0-9;?]*[@-~]|\][^\x07\x1b\n]*\x07?|\(B|\\)?"
_GTEST_EVENT = r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,.]+\.[^\s,]+)"
_PYTEST_LISTING = r"^(?:_+ .* _+|(?:    )?(?:async )?def \w+\(.*)\n(?:(?:[ >].*)?\n)*"
_EXPECTED_CRASH = r"^# executed command: (?:\S*/)?not --crash .*\n(?:(?!# RUN: ).*\n)*"
_QUOTED = r"(?:[>E] | {2})(?!.*Abort message: )[^\"'\n]*[\"']"
_STACK = r"^ *#0 .*(?:\n *#[1-9].*)*"
_NATIVE_FRAME = r"^ *#\d+ (?:0x\w+ +)?(?:in )?(.*?):(\d{1,9})(?::\d+)?(?: \(|$)"
_RUNTIME_FILE = r"libsanitizer/|compiler-rt/|^(?:\.\.?/)*(?:sysdeps|csu|nptl)/|^\./(?:assert|stdlib|signal|malloc)/"
_PYTHON_STACK = r"(?:.*\n){1,4}?((?:  File .*\n?(?:    .*\n)*)+)"
_LIBRARY_FILE = r"^/usr/(?:include|lib)|[\\/](?:lib(?:64)?/python[\d.]+t?|site-packages|c\+\+)[\\/]|\\Lib\\|^<"


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


def plain(text: str) -> str:
    """The text without terminal escapes, and with one kind of line end."""
    if "\x1b" in text:
        text = _regex(_ESCAPE).sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def clean(text: str) -> str:
    """The text as the program printed it: plain, and without the line prefixes of `ctest -V` and lit."""
    return _regex(r"^(?:\d+: |# \|(?: |$))+").sub("", plain(text))


def _with_folders_masked(read: Callable[[str], list[Message]], text: str, folders: Iterable[str]) -> list[Message]:
    """Reads the text with the punctuation in those folders' names hidden, as the patterns take it to end a path."""
    masked = text
    for folder in sorted(folders, key=len, reverse=True):
        masked = masked.replace(folder, folder.translate(_MASK))
    if masked == text:
        return read(text)
    return [
        replace(
            message,
            text=message.text.translate(_UNMASK),
            file=message.file and message.file.translate(_UNMASK),
            frames=tuple((file.translate(_UNMASK), line) for file, line in message.frames),
        )
        for message in read(masked)
    ]


def read_test_output(text: str, folders: Iterable[str] = ()) -> list[Message]:
    """Why a test failed: each distinct sanitizer report if there is one, else the one message that says most.

    The `folders` may have any characters in their names.
    """
    return _with_folders_masked(_read_test_output, text, folders)


def has_sanitizer_report(output: str) -> bool:
    return bool(_stops(output, ("sanitizer",)))


def says_more(output: str, others: Iterable[str], kinds: tuple[Kind, ...] = ("sanitizer",)) -> bool:
    """Whether an output has a message of those kinds that none of the others has."""
    unseen = _stops(output, kinds)
    for other in others:
        if not unseen:
            break
        unseen -= _stops(other, kinds)
    return bool(unseen)


def _stops(output: str, kinds: tuple[Kind, ...]) -> set[tuple[str, int | None]]:
    messages = read_test_output(clean(output)) if output else []
    return {(message.text, message.line) for message in messages if message.kind in kinds}


def _read_test_output(text: str) -> list[Message]:
    reports, found = list(_find(SANITIZER_SHAPES, text)), list(_find(TEST_SHAPES, text))
    if not reports and not found:
        return []
    listed = _inside(match.span() for match in _regex(_PYTEST_LISTING).finditer(text))
    best = _best_cause(text, found, listed)
    sanitized = _sanitizer_reports(text, [report for _, report in reports if not listed(report.offset)])
    if best and best.shape.kind != "check" and not best.shape.fallback:
        # A sanitizer that handles these signals adds nothing to the message that came with them.
        sanitized = [report for report in sanitized if report.text not in ("ABRT", "ILL", "TRAP")]
    if sanitized or best is None:
        return sanitized
    return [_with_python_stack(text, best.shape, best.message)]


def _best_cause(text: str, found: list[_Match], listed: Callable[[int], bool]) -> _Match | None:
    """The message that says most. Those in passed cases, in listings of code and in expected crashes do not count."""
    passed = _inside(_passed_cases(text))
    expected = _inside(match.span() for match in _regex(_EXPECTED_CRASH).finditer(text))
    causes = [
        _Match(shape, message)
        for shape, message in found
        if not passed(message.offset)
        and (shape.kind == "check" or not (listed(message.offset) or expected(message.offset)))
    ]
    return max(causes, key=lambda cause: _rank(cause.shape, cause.message), default=None)


def failed_cases(text: str) -> list[str]:
    """The GoogleTest cases that failed, or were running when the output ends."""
    events = _regex(_GTEST_EVENT).findall(text) if "[ " in text else []
    names = [name for event, name in events if event == "FAILED"]
    return list(dict.fromkeys(names + [name for event, name in events[-1:] if event == "RUN"]))


def read_build_output(text: str, folders: Iterable[str] = ()) -> list[Message]:
    """The errors of one compile or link step: one for each site, or each symbol."""
    return _with_folders_masked(_read_build_output, text, folders)


def _read_build_output(text: str) -> list[Message]:
    by_line: dict[int, Message] = {}
    for _, message in _find(BUILD_SHAPES, text):
        by_line.setdefault(message.offset, message)
    errors: dict[object, Message] = {}
    for message, frames in _with_context(text, by_line):
        if message.kind == "compile":
            message = replace(message, frames=frames)
        elif message.file and _regex(r"\.(?:o|obj|a|so)\)?$").search(message.file):
            message = replace(message, file=None, line=None)
        # One library line is a different site for each place in the project that leads to it.
        library = message.frames if _regex(_LIBRARY_FILE).search(message.file or "") else ()
        site = (message.file, message.line, library) if message.line else message.text
        errors.setdefault(message.symbol or site, message)
    return list(errors.values())


def read_configure_output(text: str) -> list[Message]:
    """Each error that CMake printed."""
    messages = []
    for error in _regex(patterns.CMAKE_ERROR).finditer(text):
        calls = _regex(r"^ +(.+):(\d{1,9}) \(").findall(error["stack"] or "")
        frames = tuple((file, int(line)) for file, line in calls[:_MAX_FRAMES])
        line = int(error["line"]) if error["line"] else None
        summary = " ".join(error["text"][: 2 * _MAX_TEXT].split())[:_MAX_TEXT]
        messages.append(Message("compile", summary, error["file"] or error["folder"], line, frames, error.start()))
    return messages


def _find(shapes: Iterable[Shape], text: str) -> Iterator[_Match]:
    for shape in shapes:
        at = text.find(shape.marker)
        while at >= 0:
            line_end = text.find("\n", at)
            if line_end < 0:
                line_end = len(text)
            # The marker may first turn up in a path, as `error` does in `src/error.c`.
            for _ in range(_TRIES_A_LINE):
                if message := _read(shape, text, at):
                    yield _Match(shape, message)
                if message or (at := text.find(shape.marker, at + 1, line_end)) < 0:
                    break
            at = text.find(shape.marker, line_end + 1)


def _read(shape: Shape, text: str, at: int) -> Message | None:
    start = line_start = text.rfind("\n", 0, at) + 1
    groups: dict[str, str] = {}
    lead_end = at
    if shape.before:
        for _ in range(shape.lines_before):
            start = text.rfind("\n", 0, max(start - 1, 0)) + 1
        before = None
        for before in _regex(shape.before).finditer(text[start:at]):  # noqa: B007
            pass
        if not before:
            return None
        groups = before.groupdict("")
        if groups.get("file"):
            lead_end = start + before.end("file")
        start = text.rfind("\n", 0, start + before.start()) + 1 if shape.lines_before else start
    if not (after := _regex(shape.after).match(text, at + len(shape.marker))):
        return None
    # Source code and failed comparisons quote messages that were never printed.
    if shape.kind not in ("check", "link") and _regex(_QUOTED).match(text, line_start, max(lead_end, line_start)):
        return None
    groups |= after.groupdict("")
    file, line = _file(groups.get("file", "")), int(groups.get("line") or 0)
    summary = _regex(r" ?\n *").sub(" ", shape.text.format_map(groups)[:_MAX_TEXT]).strip()
    return Message(shape.kind, summary, file, line if file and line else None, (), start, groups.get("symbol", ""))


def _file(printed: str) -> str | None:
    """The path alone. A message that starts with one is glued to whatever unfinished line came before."""
    path = _regex(r"^(?:.*\] |.* (?=/)|.*\.\.\.(?: |(?=[\w/]))|[.FEsx]+(?=/usr/)|[\s']+)").sub("", printed[-_MAX_PATH:])
    return None if path in ("", "unknown location") else path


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
    for event in _regex(_GTEST_EVENT).finditer(text):
        if previous and event[1] == "OK" and previous.groups() == ("RUN", event[2]):
            yield previous.start(), event.start()
        previous = event


def _with_stack(message: Message, frames: Frames) -> Message:
    if message.file or not frames:
        return replace(message, frames=frames)
    file, line = next((frame for frame in frames if not _regex(_LIBRARY_FILE).search(frame[0])), frames[0])
    return replace(message, file=file, line=line, frames=frames)


def _with_python_stack(text: str, shape: Shape, message: Message) -> Message:
    if not shape.fallback or message.file or not (stack := _regex(_PYTHON_STACK).match(text, message.offset)):
        return message
    frames = [(file, int(line)) for file, line in _regex(r'^  File "(.*)", line (\d{1,9})').findall(stack[1])]
    if shape.marker.startswith("Traceback"):
        frames.reverse()
    return _with_stack(message, tuple(frames[:_MAX_FRAMES]))


def _sanitizer_reports(text: str, headings: list[Message]) -> list[Message]:
    headings = sorted(headings, key=lambda heading: heading.offset)
    ends = [heading.offset for heading in headings[1:]] + [len(text)]
    reports: dict[object, Message] = {}
    for heading, end in zip(headings, ends, strict=False):
        summary = _regex(r"^SUMMARY: (?:AddressSanitizer: ([A-Za-z][\w-]+))?").search(text, heading.offset, end)
        stack = _regex(_STACK).search(text, heading.offset, summary.start() if summary else end)
        # UBSan's stack is optional, so one that comes much later belongs to something else.
        if stack and heading.file and text.count("\n", heading.offset, stack.start()) > 6:
            stack = None
        name = (summary and not heading.file and summary[1]) or _regex(r" 0x[0-9a-f]+").sub("", heading.text)
        report = _with_stack(replace(heading, text=name), _native_frames(stack[0]) if stack else ())
        reports.setdefault((report.text, report.file, report.line, report.frames), report)
        if len(reports) == _MAX_REPORTS:
            break
    return list(reports.values())


def _native_frames(stack: str) -> Frames:
    """Leaves out the frames of libc and the sanitizer, whose relative paths would pass for the project's."""
    frames = []
    for function_and_file, line in _regex(_NATIVE_FRAME).findall(stack)[:_MAX_FRAMES]:
        # Both can hold spaces. The path starts at a root, else after a C function's name, else at the last space.
        split = _regex(r" (?=/|[A-Za-z]:\\)").search(function_and_file) or _regex(
            r"(?!operator )\w+ (?!.*[)>] )|.* |"
        ).match(function_and_file)
        file = function_and_file[split.end() if split else 0 :]
        if not _regex(_RUNTIME_FILE).search(file):
            frames.append((file, int(line)))
    return tuple(frames)


def _with_context(text: str, errors: dict[int, Message]) -> Iterator[tuple[Message, Frames]]:
    """Pairs the errors, given by offset, with their contexts. gcc prints one before its errors, others after each."""
    if not errors:
        return iter(())
    found: list[tuple[Message, list[tuple[str, int]], Frames]] = []
    before: list[tuple[str, int]] = []
    after: list[tuple[str, int]] = []
    offset = 0
    for line in text.split("\n"):
        if offset in errors:
            after = []
            found.append((errors[offset], after, tuple(before[:_MAX_FRAMES])))
        elif "warning" in line and _regex(r": warning\b").search(line):
            after = []
        elif _regex(patterns.CONTEXT_START).match(line):
            before = []
        else:
            before += _context_frames(patterns.CONTEXT_BEFORE, line)
            after += _context_frames(patterns.CONTEXT_AFTER, line)
        offset += len(line) + 1
    return ((message, (*inner, *outer)[:_MAX_FRAMES]) for message, inner, outer in found)


def _context_frames(shapes: Iterable[str], line: str) -> list[tuple[str, int]]:
    return [(match["file"], int(match["line"])) for shape in shapes if (match := _regex(shape).match(line))]
