"""Reads the options that a Meson project declares, and spells a switch's value as each option wants it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources.files import read_text

# A text matches in one way only, so a call that is never closed costs no backtracking.
_STRING = r"'''(?:(?!''').)*'''|'(?!'')(?:\\.|[^'\\\n])*'"
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#[^\n]*", re.DOTALL)
_OPTION = re.compile(rf"\boption\s*\(\s*'([^']+)'((?:{_STRING}|\([^()]*\)|[^()'])*)\)", re.DOTALL)
_KEYWORD = re.compile(rf"(\w+)\s*:\s*(\[[^\]]*\]|{_STRING}|\w+)|{_STRING}", re.DOTALL)
_ON = ("true", "enabled", "on", "yes", "1")
_OFF = ("false", "disabled", "off", "no", "0")
_CHOICES = {"boolean": ("true", "false"), "feature": ("enabled", "disabled", "auto")}
_BUILT_IN_BOOLEANS = ("debug", "werror", "strip", "b_lto", "b_pch", "b_pie", "b_lundef", "b_asneeded", "b_coverage")


@dataclass(frozen=True)
class DeclaredOption:
    """One `option()` in meson.options or meson_options.txt."""

    name: str
    kind: str
    default: str = ""
    choices: tuple[str, ...] = ()
    """Those of a boolean, a feature or a combo."""

    def switched(self, on: bool) -> str | None:
        """Returns the value that turns it on or off, if it has one."""
        return next((choice for choice in self.choices if choice.lower() in (_ON if on else _OFF)), None)

    def spelled(self, value: str) -> str:
        """Translates `ON` to `true` for a boolean, and to `enabled` for a feature. A value that is no switch stays."""
        if value in self.choices or value.lower() not in _ON + _OFF:
            return value
        return self.switched(value.lower() in _ON) or value


def without_comments(code: str) -> str:
    """Removes the comments from Meson code, and keeps the line numbers."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "", code)


def parse_options(code: str) -> dict[str, DeclaredOption]:
    options = {}
    for name, arguments in _OPTION.findall(without_comments(code)):
        keywords = {keyword: value.strip("'") for keyword, value in _KEYWORD.findall(arguments)}
        kind = keywords.get("type", "")
        listed = re.findall(r"'([^']*)'", keywords.get("choices", "")) if kind == "combo" else []
        choices = _CHOICES.get(kind, tuple(listed))
        implied = "auto" if kind == "feature" else next(iter(choices), "")
        options[name] = DeclaredOption(name, kind, keywords.get("value", implied), choices)
    return options


def declared_options(project: Path) -> dict[str, DeclaredOption]:
    return parse_options(read_text(project / "meson.options") or read_text(project / "meson_options.txt"))


def subprojects_folder(source: Path) -> Path:
    named = re.search(r"\bsubproject_dir\s*:\s*'([^']+)'", without_comments(read_text(source / "meson.build")))
    return source / (named[1] if named else "subprojects")


def spelled_for_meson(source: Path, key: str, value: str) -> str:
    """Translates a value for the option `name` or `subproject:name`."""
    subproject, _, name = key.rpartition(":")
    if name in _BUILT_IN_BOOLEANS:
        return DeclaredOption(name, "boolean", choices=_CHOICES["boolean"]).spelled(value)
    option = declared_options(subprojects_folder(source) / subproject if subproject else source).get(name)
    # A subproject that is yet to be downloaded declares nothing, and booleans are the most common.
    if not option and subproject and value in ("ON", "OFF"):
        return "true" if value == "ON" else "false"
    return option.spelled(value) if option else value
