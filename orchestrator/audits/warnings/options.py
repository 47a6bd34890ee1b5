"""Tells from two compilations' flags that a warning which is on in one is on in the other.

No compiler says this reliably, and its groups such as -Wall change between releases. So the flags decide, after
the compiler has shown which of them a warning can do without.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from orchestrator.toolchain.commands import Option

_FOR_HOST_COMPILER = "-Xcompiler="
_NO_WARNING_OPTION = re.compile(r"-W[alp],.*|-W(no-)?(error|fatal-errors)|-Wno-error=.*|-Werror=all-warnings")
_SYNONYMS = {"-W": "-Wextra", "-pedantic": "-Wpedantic", "-pedantic-errors": "-Wpedantic"}
# A format such as JSON counts too, as its warnings are not read.
_TURNS_OFF = re.compile(
    r"-Wno-.*|-W.*=0|-w|--no-warnings|--disable-warnings|--?diag-suppress.*|-Xcudafe=.*diag_suppress.*"
    r"|--warning-suppression-mappings=.*|--system-header-prefix=.*|-fdiagnostics-format=(?!text|clang).*"
)
# The options under which compilers and optimization levels report one fault.
_FAULTS = {
    "unused name": r"-Wunused-(but-set-|const-)?(variable|parameter|function)|-Wunneeded-internal-declaration",
    "uninitialized": r"-W(maybe-|sometimes-|conditional-)?uninitialized(-const-reference)?",
    "out of bounds": r"-W(array-bounds|zero-length-bounds|stringop-over(flow|read)|format-overflow|fortify-source)",
    "dangling": r"-W(return-local-addr|return-stack-address|dangling-pointer)",
    "wrong release": r"-W(free-nonheap-object|mismatched-dealloc|mismatched-new-delete)",
}
# For the usual faults, a part of the name of each group that holds one of their options. No other `-Wno-` reaches them.
_GROUPS = {
    "-Wreturn-type": "return",
    "-Wsign-compare": "sign",
    "unused name": "unused|unneeded",
    "uninitialized": "uninitialized",
    "out of bounds": "bounds|stringop|format|fortify",
}
_WIDE_GROUPS = "^(all|most|extra|everything|pedantic|CL4|non-gcc|system-headers)$"


@cache
def fault_of(option: str) -> str:
    return next((name for name, pattern in _FAULTS.items() if re.fullmatch(pattern, option)), option)


def _plain_words(options: Sequence[Option]) -> Iterator[str]:
    for option in options:
        if option[0].startswith(_FOR_HOST_COMPILER):
            yield from re.split(r"[ ,]+", option[0].removeprefix(_FOR_HOST_COMPILER))
        else:
            yield option[-1] if option[0] == "-Xclang" else option[0]


def warning_options(options: Sequence[Option]) -> list[str]:
    """Lists the flags that turn warnings on or off, each at its last place. -Werror alone does neither."""
    words = (word for word in _plain_words(options) if not _NO_WARNING_OPTION.fullmatch(word))
    plain = (_SYNONYMS.get(word, word).replace("-Werror=", "-W") for word in words)
    chosen = [word for word in plain if word.startswith("-W") or _TURNS_OFF.fullmatch(word)]
    return list(dict.fromkeys(chosen[::-1]))[::-1]


def _may_turn_off(flag: str, option: str) -> bool:
    """A flag with a value, such as -Wformat=1, may lower the level of the warnings that start with its name."""
    if flag.startswith("-Wno-") and (groups := _GROUPS.get(fault_of(option))):
        return bool(re.search(f"{groups}|{_WIDE_GROUPS}", flag.removeprefix("-Wno-")))
    name, equals, _ = flag.partition("=")
    return bool(_TURNS_OFF.fullmatch(flag) or (equals and option.startswith(name)))


def fewer_flags(option: str, flags: Sequence[str]) -> list[list[str]]:
    """Lists the parts of `flags` that usually suffice for `option`. Each keeps the flags that may limit it."""
    namesakes = [flag for flag in flags if option.startswith(flag)]
    parts: list[list[str]] = []
    for wanted in ([], ["-Wall"], namesakes, ["-Wall", "-Wextra"]):
        part = [flag for flag in flags if flag in wanted or _TURNS_OFF.fullmatch(flag) or _may_turn_off(flag, option)]
        if len(part) < len(flags) and part not in parts:
            parts.append(part)
    return parts


def is_also_on(option: str, warning: Sequence[str], quiet: Sequence[str]) -> bool:
    """Tells whether `option`, which is on under the flags of `warning`, must be on under those of `quiet`.

    It must if `quiet` has all flags that turn something on, and no further one that may turn it off.
    """
    shared = set(warning).intersection(quiet)
    if any(_may_turn_off(flag, option) for flag in quiet if flag not in shared):
        return False
    if not all(flag in shared or _TURNS_OFF.fullmatch(flag) for flag in warning):
        return False

    def overriding(flags: Sequence[str]) -> set[tuple[str, str]]:
        """For clang, a later flag wins over an earlier one."""
        kept = [flag for flag in flags if flag in shared]
        return {(on, off) for at, off in enumerate(kept) if _may_turn_off(off, option) for on in kept[:at]}

    pairs = overriding(quiet) - overriding(warning)
    return all(_TURNS_OFF.fullmatch(earlier) for earlier, _ in pairs)
