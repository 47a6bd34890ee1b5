"""Finds the errors in the output of a compiler, a linker or CMake."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from orchestrator.diagnostics.build_patterns import (
    BUILD_SHAPES,
    CMAKE_ERROR,
    CONTEXT_AFTER,
    CONTEXT_BEFORE,
    CONTEXT_START,
)
from orchestrator.diagnostics.shapes import (
    LIBRARY_FILE,
    MAX_FRAMES,
    MAX_TEXT,
    Frames,
    Message,
    find_matches,
    regex,
    with_folders_masked,
)


def read_build_output(text: str, folders: Iterable[str] = ()) -> list[Message]:
    """The errors of one compile or link step: one for each site, or each symbol."""
    return with_folders_masked(_read_build_output, text, folders)


def _read_build_output(text: str) -> list[Message]:
    by_line: dict[int, Message] = {}
    for _, message in find_matches(BUILD_SHAPES, text):
        by_line.setdefault(message.offset, message)
    errors: dict[object, Message] = {}
    for message, frames in _with_context(text, by_line):
        if message.kind == "compile":
            message = replace(message, frames=frames)
        elif message.file and regex(r"\.(?:o|obj|a|so)\)?$").search(message.file):
            message = replace(message, file=None, line=None)
        # One library line is a different site for each place in the project that leads to it.
        library = message.frames if regex(LIBRARY_FILE).search(message.file or "") else ()
        site = (message.file, message.line, library) if message.line else message.text
        errors.setdefault(message.symbol or site, message)
    return list(errors.values())


def read_configure_output(text: str) -> list[Message]:
    """Each error that CMake printed."""
    messages = []
    for error in regex(CMAKE_ERROR).finditer(text):
        calls = regex(r"^ +(.+):(\d{1,9}) \(").findall(error["stack"] or "")
        frames = tuple((file, int(line)) for file, line in calls[:MAX_FRAMES])
        line = int(error["line"]) if error["line"] else None
        summary = " ".join(error["text"][: 2 * MAX_TEXT].split())[:MAX_TEXT]
        messages.append(Message("compile", summary, error["file"] or error["folder"], line, frames, error.start()))
    return messages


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
            found.append((errors[offset], after, tuple(before[:MAX_FRAMES])))
        elif "warning" in line and regex(r": warning\b").search(line):
            after = []
        elif regex(CONTEXT_START).match(line):
            before = []
        else:
            before += _context_frames(CONTEXT_BEFORE, line)
            after += _context_frames(CONTEXT_AFTER, line)
        offset += len(line) + 1
    return ((message, (*inner, *outer)[:MAX_FRAMES]) for message, inner, outer in found)


def _context_frames(shapes: Iterable[str], line: str) -> list[tuple[str, int]]:
    return [(match["file"], int(match["line"])) for shape in shapes if (match := regex(shape).match(line))]
