"""Guesses the defines that turn a family of asserts on: on the command line, or in a header of settings."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from orchestrator.init import names
from orchestrator.init.assert_hints import may_be_switch
from orchestrator.init.assert_survey import Family, Survey
from orchestrator.matrix.config import Overlay
from orchestrator.sources.files import HEADERS, suffix

_OPERATOR = r"[ \t)]*(?:\+ *0[ \t)]*)?(?:[<>]=?|==)[ \t(]*"
_OF_SETTINGS = re.compile(r"conf|cfg|option|setting", re.IGNORECASE)
_MOST_NAMES = 6
_MOST_LEVELS = 6


def levels(name: str, survey: Survey) -> list[str]:
    """Lists the values above 1 that are worth a try for a macro, lowest first. It has none unless it is compared."""
    comparison = re.compile(rf"\b{name}\b{_OPERATOR}(\w+)|\b(\w+){_OPERATOR}{name}\b")
    files = (file for file in survey.files if name in file.identifiers)
    compared = [left or right for file in files for left, right in comparison.findall(file.code)]
    numbers = {int(word) + step for word in compared if word.isdecimal() for step in (0, 1)}
    named = [word for word in dict.fromkeys(compared) if not word[0].isdigit()]
    if named or "LEVEL" in name.upper():
        numbers |= {2, 3}
    return [*(str(number) for number in sorted(numbers) if number > 1), *named][:_MOST_LEVELS]


def _ranked(family: Family, survey: Survey, debug_only: dict[str, str]) -> list[str]:
    """Lists the macros to try: the project's own choice for Debug first, and one that it derives from others last."""
    found = list(family.switches)
    defined = {each.name for file in survey.files if not file.identifiers.isdisjoint(found) for each in file.macros}
    found.sort(key=lambda name: (name not in debug_only, name in defined, names.distance_from_asserts(name)))
    return list(dict.fromkeys([*found, *filter(may_be_switch, debug_only)]))[:_MOST_NAMES]


def guessed_defines(family: Family, survey: Survey, debug: Survey) -> Iterator[Overlay]:
    """Yields overlays that each set one macro, likeliest first. `debug` is the same project's Debug build."""
    debug_only = {name: define for name, define in debug.defines.items() if survey.defines.get(name) != define}
    for name in _ranked(family, survey, debug_only):
        if name == "NDEBUG":
            # Single targets may be meant to go unchecked.
            if family.is_mostly_off and name in survey.defines:
                yield Overlay(flags=["-UNDEBUG"])
            continue
        values = [f"{name}={level}" for level in levels(name, survey)]
        plain = name if names.is_active(name, True) else f"{name}=0"
        if name in survey.defines and not names.is_active(name, True):
            yield Overlay(flags=[f"-U{name}"])
        for define in dict.fromkeys([debug_only.get(name, plain), plain, *values]):
            # To define a name again, with another value, would draw a warning in every file.
            is_taken = {survey.defines.get(name, define), debug.defines.get(name, define)} != {define}
            yield Overlay(flags=[f"-U{name}", f"-D{define}"]) if is_taken else Overlay(defines=[define])


def guessed_edits(family: Family, survey: Survey) -> Iterator[Overlay]:
    """Yields overlays that each change the line which sets a switch, in the cell's own copy of a header."""
    workspace, name = survey.trial.workspace, family.main_switch
    for file in survey.files:
        path, is_generated = Path(file.path), file in survey.generated
        is_of_settings = is_generated or (family.is_mostly_off and _OF_SETTINGS.search(path.name))
        is_own_header = suffix(path.name) in HEADERS and path.resolve().is_relative_to(workspace.build.resolve())
        if not (is_of_settings and is_own_header and any(file.macro_lines([name]))):
            continue
        header = shlex.quote(os.path.relpath(path, workspace.source))
        defines = [f"#define {name} {level}" for level in ["1", *levels(name, survey)]]
        for line in defines if names.is_active(name, True) else [f"#undef {name}"]:
            edit = f"sed -i -E 's/^ *# *(define|undef)\\s+{name}\\b.*/{line}/' {header}"
            yield Overlay(after_configure=[f"test -e {header} || make {header}", edit] if is_generated else [edit])
