"""Adds a cell's flags and compiler cache to the rules in Meson's build.ninja.

Meson's own ways do not do: `-Dc_args` replaces the project's default and loses to each target's flags, and CFLAGS
loses to that default. Both would also reach the feature checks.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

OUR_LAUNCHER = "# buildparity has added the compiler's launcher.\n"
_RULE = re.compile(r"^rule ([a-z]+)_(COMPILER|PCH|LINKER)\w*\n(?: .*\n)+", re.MULTILINE)
_COMMAND = re.compile(r"^ command = (\S+)", re.MULTILINE)
_LAUNCHER = re.compile(r"\b(s?ccache|distcc|icecc)'?$")
_REGENERATION = re.compile(r"^build build\.ninja: REGENERATE_BUILD .*\n(?: .*\n)*", re.MULTILINE)
_QT_NO_DEBUG = re.compile(r" '?-DQT_NO_DEBUG(=\w*)?'?(?=\s)")
_PREPROCESSED = ("c", "cpp", "cuda", "objc", "objcpp")


@dataclass(frozen=True)
class Additions:
    """What comes last on each command, and the launcher that comes first."""

    defines: Sequence[str] = ()
    """`NAME` or `NAME=VALUE`."""
    flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    launcher: str | None = None
    strips_qt_no_debug: bool = False
    """Takes out the define that turns Qt's asserts off, also from moc's commands."""


def _escaped(words: Sequence[str]) -> str:
    return shlex.join(words).replace("$", "$$")


def _after(variable: str, words: Sequence[str], rule: str) -> str:
    return rule.replace(f" {variable}", f" {variable} {_escaped(words)}") if words else rule


def compile_rules(manifest: str) -> list[str]:
    """Lists the names of the rules that compile C, C++ and their kin."""
    rules = (rule for rule in _RULE.finditer(manifest) if rule[1] in _PREPROCESSED and rule[2] == "COMPILER")
    return [rule[0].split()[1] for rule in rules]


def _with_launcher(launcher: str | None, rule: str) -> str:
    command = _COMMAND.search(rule)
    if not (launcher and command) or _LAUNCHER.search(command[1]):
        return rule
    return f"{OUR_LAUNCHER}{rule[: command.start(1)]}{_escaped([launcher])} {rule[command.start(1) :]}"


def _define_flags(defines: Sequence[str], manifest: str) -> list[str]:
    """Returns the `-D` flags. A macro of the project's is undefined first, as `werror` rejects a redefinition."""
    flags = []
    for define in defines:
        name = re.split(r"[=(]", define)[0]
        if re.search(rf"-D{name}\b", manifest):
            flags.append(f"-U{name}")
        flags.append(f"-D{define}")
    return flags


def amended(manifest: str, additions: Additions) -> str:
    """Returns the text of a manifest with the additions in its rules."""
    if additions.strips_qt_no_debug:
        manifest = _QT_NO_DEBUG.sub("", manifest)
    defines = _define_flags(additions.defines, manifest)

    def amend(found: re.Match[str]) -> str:
        rule, language, step = found[0], found[1], found[2]
        if language not in ("c", "cpp"):
            return _after("$ARGS", defines, rule) if language in _PREPROCESSED and step != "LINKER" else rule
        if step == "LINKER":
            return _after("$LINK_ARGS", [*additions.flags, *additions.link_flags], rule)
        rule = _after("$ARGS", [*defines, *additions.flags], rule)
        return _with_launcher(additions.launcher, rule) if step == "COMPILER" else rule

    # If ninja ran Meson again, the additions would be lost. A change to a build file starts a new tree instead.
    return _REGENERATION.sub("build build.ninja: phony\n", _RULE.sub(amend, manifest))
