"""Spells nvcc's flags so that code which knows gcc's can add, find and drop them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_SHORT = {"--define-macro": "-D", "--undefine-macro": "-U", "--include-path": "-I", "--compiler-options": "-Xcompiler"}
_SHORT |= {"--system-include": "-isystem", "--pre-include": "-include", "--output-file": "-o"}
_SHORT |= {"--dependency-output": "-MF", "--dependency-target-name": "-MT"}
_OWN_WORD = ("-isystem", "-include", "-o", "-MF", "-MT")
# Written as one word, none of these can lose its value, or have it taken for a flag or a file.
_JOINED = re.compile(
    r"-X[a-z]+|--[a-z]+-options|--?(?:Werror|std|keep-dir|time|maxrregcount|default-stream|cudart|cudadevrt|dopt|fmad"
    r"|ftz|prec-div|prec-sqrt|diag-(?:error|suppress|warn)|split-compile|ftemplate-depth|ccbin|compiler-bindir"
    r"|gencode|generate-code|arch|gpu-architecture|code|gpu-code|rdc|relocatable-device-code|t|threads|machine|optimize)"
)
_WRITES_FILES = re.compile(r"--?(?:keep|save-temps|keep-dir=.*|time=.*)|--compile|--generate-\w+-with-compile")
_NDEBUG = re.compile(r"-[DU]NDEBUG(?:=\w*)?")


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yields each flag with its value, where that has to be told apart."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if word.startswith(("-D", "-U", "-I")):
            yield word[:2], word[2:].removeprefix("=") or next(rest, "")
        elif name in _SHORT or name in _OWN_WORD or _JOINED.fullmatch(name):
            yield _SHORT.get(name, name), value if equals else next(rest, "")
        else:
            yield word, None


def _spelled(flag: str, value: str) -> list[str]:
    if flag in _OWN_WORD:
        return [flag, value]
    if flag in ("-D", "-U", "-I"):
        is_list = not re.search(r"""["'\\]""", value)
        return [flag + each for each in (value.split(",") if is_list else [value])]
    if flag == "-Xcompiler":
        parts = re.split(r"([ ,]+)", value)
        others = "".join(part for part in parts if not _NDEBUG.fullmatch(part)).strip(" ,")
        return [*filter(_NDEBUG.fullmatch, parts), *([f"{flag}={others}"] if others else [])]
    return [f"{flag}={value}"]


def plain(argv: Sequence[str]) -> list[str]:
    """Returns the same command of nvcc with one word for each macro, and without the flags that keep files.

    NDEBUG is then `-DNDEBUG`, also if it stood in a list or behind `-Xcompiler`.
    """
    words = [word for flag, value in _pairs(argv[1:]) for word in ([flag] if value is None else _spelled(flag, value))]
    return [argv[0], *(word for word in words if not _WRITES_FILES.fullmatch(word))]
