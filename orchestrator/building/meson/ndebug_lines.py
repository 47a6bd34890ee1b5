"""Finds the lines of Meson code that may have overridden a cell's NDEBUG setting."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from orchestrator.building.meson.options import without_comments
from orchestrator.building.tree import Setting
from orchestrator.sources.files import read_text

# A cell's own b_ndebug wins over `default_options`, but not over a target's `override_options`.
_DEFAULTS = re.compile(r"default_options\s*:\s*(\[[^\]]*\]|\{[^}]*\}|'[^']*')")
_TURNS_OFF = re.compile(r"-D ?NDEBUG\b|b_ndebug(=|'\s*:\s*'?)(true|if-release)")
_TURNS_ON = re.compile(r"-U ?NDEBUG\b|b_ndebug(=|'\s*:\s*'?)false")


def _mentions(file: Path, pattern: re.Pattern[str]) -> Iterator[Setting]:
    code = _DEFAULTS.sub(lambda found: "\n" * found[0].count("\n"), without_comments(read_text(file)))
    for number, line in enumerate(code.split("\n"), start=1):
        if pattern.search(line):
            yield Setting(line.strip(), file, number)


def overriding_lines(claims_asserts: bool, inputs: Sequence[Path], defining: Collection[Path]) -> list[Setting]:
    """Lists the lines that may set NDEBUG, preferably in and above the files `defining` the targets.

    Meson does not say which lines ran, so only a single candidate is given as the place.
    """
    pattern = _TURNS_OFF if claims_asserts else _TURNS_ON
    found = [setting for file in inputs if file.name == "meson.build" for setting in _mentions(file, pattern)]
    folders = {folder for file in defining for folder in file.parents}
    found = [setting for setting in found if setting.file and setting.file.parent in folders] or found
    if len(found) == 1:
        return found
    return [Setting(f"A meson.build has the line: {setting.text[:200]}") for setting in found]
