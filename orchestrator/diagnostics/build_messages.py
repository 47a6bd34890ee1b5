"""Finds the errors in the output of a compiler, a linker, CMake or Meson."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from orchestrator.diagnostics.build_patterns import (
    BUILD_SHAPES,
    CMAKE_ERROR,
    CONSTANT_EXPANSION,
    CONTEXT_AFTER,
    CONTEXT_BEFORE,
    CONTEXT_START,
    FOLLOW_ON,
    MACRO_BODY,
    MESON_ERROR,
    UNDEFINED_SHAPES,
)
from orchestrator.diagnostics.shapes import (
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
        # One line of a template or macro is a different site for each use that leads to it.
        use = (message.frames, message.text) if message.frames else None
        site = (message.file, message.line, use) if message.line else (message.text, use)
        errors.setdefault(message.symbol or site, message)
    messages = list(errors.values())
    return [message for message in messages if not _is_follow_on(message)] or messages[:1]


def undefined_symbols(text: str) -> set[str]:
    """The symbols that a linker misses, as against those that it has twice."""
    return {match.message.symbol for match in find_matches(UNDEFINED_SHAPES, text)}


def _is_follow_on(message: Message) -> bool:
    return not (message.line or message.symbol) and bool(regex(FOLLOW_ON).search(message.text))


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


def read_meson_output(text: str) -> list[Message]:
    """The error at which Meson stopped. Those before it are of optional subprojects."""
    messages = []
    for error in list(regex(MESON_ERROR).finditer(text))[-1:]:
        line = int(error["line"]) if error["line"] else None
        summary = " ".join(error["text"][: 2 * MAX_TEXT].split())[:MAX_TEXT]
        messages.append(Message("compile", summary, error["file"], line, (), error.start()))
    return messages


def _with_context(text: str, errors: dict[int, Message]) -> Iterator[tuple[Message, Frames]]:
    """Pairs the errors, given by offset, with their contexts. gcc prints one before its errors, others after each."""
    if not errors:
        return iter(())
    found: list[tuple[Message, list[tuple[str, int]], Frames]] = []
    before: list[tuple[str, int]] = []
    after: list[tuple[str, int]] = []
    expansions: list[tuple[str, int]] = []
    offset = 0
    for line in text.split("\n"):
        if offset in errors:
            after = []
            found.append((errors[offset], after, (*reversed(expansions), *before[:MAX_FRAMES])))
            expansions = []
        elif "warning" in line and regex(r": warning\b").search(line):
            after, expansions = [], []
        elif regex(CONTEXT_START).match(line):
            before = []
        else:
            before += _context_frames(CONTEXT_BEFORE, line)
            after += _context_frames(CONTEXT_AFTER, line)
            expansions += _context_frames([CONSTANT_EXPANSION], line)
            if found and not after:
                after += [frame for frame in _context_frames([MACRO_BODY], line) if frame[0] != found[-1][0].file]
        offset += len(line) + 1
    return ((message, (*inner, *outer)[:MAX_FRAMES]) for message, inner, outer in found)


def _context_frames(shapes: Iterable[str], line: str) -> list[tuple[str, int]]:
    return [(match["file"], int(match["line"])) for shape in shapes if (match := regex(shape).match(line))]
