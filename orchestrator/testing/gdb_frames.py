"""Reads the backtraces that gdb prints."""

from __future__ import annotations

import re

from orchestrator.diagnostics.stacks import Frame, Stack

BATCH = ("-batch", "-nx", "-iex", "set auto-load off", "-iex", "set width 0", "-iex", "set debuginfod enabled off")
PLAIN_FRAMES = ("-ex", "set filename-display absolute", "-ex", "set print frame-arguments none")
SIGNAL_FRAME = "<signal handler called>"
_FRAME = re.compile(r"#\d+ +(?:0x\w+ in )?(.+)")


def read_frames(text: str) -> list[Frame]:
    """Returns the calls, innermost first. One without debug information has no file, and the line 0."""
    frames = []
    for entry in text.split("\n"):
        if found := _FRAME.match(entry):
            call, _, place = found[1].partition(") at ")
            # The name of a template may hold parentheses too. gdb is told to leave out the values of arguments.
            function = call.partition(") from ")[0].rpartition(" (")[0]
            file, _, line = place.rpartition(":")
            has_place = file and re.fullmatch(r"[0-9]{1,9}", line)
            if function:
                frames.append(Frame(function, file, int(line)) if has_place else Frame(function, "", 0))
    return frames


def stack_below_signal(text: str, aborted: bool) -> Stack:
    """Returns the stack in the backtrace of a thread that got a signal. The frames above that are its handlers'."""
    calls = read_frames(text.rpartition(SIGNAL_FRAME)[2])
    # Relative paths are those of system libraries, whose sources are not here.
    return Stack([frame for frame in calls if frame.file.startswith("/")], aborted)
