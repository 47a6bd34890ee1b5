"""The arguments with which `meson test` runs some of its tests. It can only be given names, which tests may share."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Sequence

from orchestrator.testing.runners.meson.declarations import DeclaredTest

_TAKES_PATTERNS = (1, 2)
_TAKE_A_VALUE = {"-C", "-j", "-k", "-t", "--exclude", "--gdb-path", "--logbase", "--max-lines", "--maxfail", "--repeat"}
_TAKE_A_VALUE |= {"--no-suite", "--num-processes", "--setup", "--slice", "--suite", "--test-args", "--wrapper"}
_TAKE_A_VALUE |= {"--timeout-multiplier"}


def without_test_names(args: Sequence[str]) -> list[str]:
    """A suite's arguments without its names of tests and its slice, which Meson would apply on top of ours."""
    kept = []
    rest = iter(args)
    for word in rest:
        option = [word, next(rest, "")] if word in _TAKE_A_VALUE else [word]
        if word.startswith("-") and not word.startswith("--slice"):
            kept += option
    return kept


def selecting(wanted: Sequence[DeclaredTest], declared: Sequence[DeclaredTest], version: tuple[int, int]) -> list[str]:
    """Namesakes in other suites are left out. Those in the same suite are started too."""
    names = dict.fromkeys(test.own_name for test in wanted)
    selectors = {selector for test in declared if test.own_name in names for selector in test.selectors}
    others = sorted(selector for selector in selectors if not any(test.is_in(selector) for test in wanted))
    # The colon stands for any project, and lets a name hold one or start with a dash.
    patterns = [f":{glob.escape(name) if version >= _TAKES_PATTERNS else name}" for name in names]
    return [*(f"--no-suite={selector}" for selector in others), *patterns]


def skipping_namesakes(wanted: Sequence[DeclaredTest], declared: Sequence[DeclaredTest]) -> list[str]:
    """A wrapper that skips the namesakes with other commands, whose crashes could be taken for a wanted test's."""
    names, commands = {test.own_name for test in wanted}, {test.command for test in wanted}
    others = sorted({test.command for test in declared if test.own_name in names} - commands)
    if not others:
        return []
    patterns = "|".join(shlex.quote(" ".join(command)) for command in others)
    return ["--wrapper", shlex.join(["sh", "-c", f'case "$*" in {patterns}) exit 77;; esac; exec "$@"', "sh"])]
