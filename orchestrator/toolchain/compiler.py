"""Asks a compiler what it is and where it looks for headers. That sees behind a script that stays the same."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator import process
from orchestrator.digests import digest
from orchestrator.sources.files import stamp
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

_SEARCHED = re.compile(r"search starts here:\n(.*)^End of search list\.$", re.MULTILINE | re.DOTALL)
_FOLDER = re.compile(r"^ (/.*)", re.MULTILINE)
_NONEXISTENT = re.compile(r'^ignoring nonexistent directory "(/.*)"', re.MULTILINE)
_COMPILER_PROPER = re.compile(r'^ "?(/[^\s"]+)"? -(?:E|cc1) ', re.MULTILINE)
_MOVES_THE_SEARCH = re.compile(r"--sysroot|-isysroot|-stdlib=|-?-target|--gcc-|-mx?32$|-B.|-specs=")
_READ_VARIABLE = re.compile(r"\w*PATH|GCC_\w+|CCC_\w+|OMPI_\w+|MPICH_\w+|NIX_\w+|SDKROOT")


@dataclass(frozen=True)
class Fingerprint:
    """What a compiler says of itself."""

    digest: str
    """It changes when the compiler is replaced."""
    folders: list[str] | None
    """The folders that it searches by itself, also those that do not exist. None if it did not say."""


_known: dict[object, Fingerprint] = {}
_lock = threading.Lock()


def _ask(argv: list[str], env: Mapping[str, str]) -> Fingerprint:
    step = process.capture(argv, cwd=Path("/"), env=env)
    searched = _SEARCHED.search(step.err)
    programs = [stamp(path) for path in _COMPILER_PROPER.findall(step.err)]
    answer = [commands.identity(argv[0], env), step.exit_code, sorted(step.out.split("\n")), step.err, programs]
    folders = [*_FOLDER.findall(searched[1]), *_NONEXISTENT.findall(step.err)] if searched else None
    return Fingerprint(digest(answer), folders)


def fingerprint(compiler: str, env: Mapping[str, str], language: str = "c", flags: Iterable[str] = ()) -> Fingerprint:
    """Each compiler is asked once in a process."""
    argv = [compiler, *flags, "-E", "-dM", "-v", "-x", language, "/dev/null"]
    key = (*argv, *sorted(entry for entry in env.items() if _READ_VARIABLE.fullmatch(entry[0])))
    with _lock:
        if key not in _known:
            _known[key] = _ask(argv, env)
        return _known[key]


def header_folders(units: Iterable[CompileCommand], env: Mapping[str, str]) -> set[str] | None:
    """All folders in which these compilations look for headers. None if a compiler did not say."""
    folders, queries = set(), set()
    for unit in units:
        folders |= commands.search_folders(unit)
        if not unit.is_nvcc:
            flags = commands.words(option for option in unit.options if _MOVES_THE_SEARCH.match(option[0]))
            queries.add((unit.compiler, "c" if unit.language == "c" else "c++", *flags))
    for compiler, language, *flags in sorted(queries):
        if (found := fingerprint(compiler, env, language, flags).folders) is None:
            return None
        folders.update(found)
    return folders
