"""Compile commands of gcc-like compilers, taken apart so that they can be run again in other ways."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.sources.files import stamp

_LANGUAGES = {".c": "c", ".cu": "cuda", ".hip": "hip", ".m": "objective-c", ".mm": "objective-c++"}
_LANGUAGES |= dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".cppm", ".ixx"), "c++")
_TAKES_VALUE = {"-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "-x"}
_TAKES_VALUE |= {"-Xclang", "-Xcompiler", "-Xpreprocessor", "-mllvm", "-arch", "-target", "--param", "-gencode"}
_OUTPUT_OPTIONS = {"-o", "-MF", "-MT", "-MQ"}
_LAUNCHERS = {"ccache", "sccache", "distcc", "icecc"}
# These write files beside the object, or need files that only fit the original command.
_SIDE_EFFECTS = re.compile(
    r"-c|-MM?D|-MP|-Winvalid-pch|-save-temps.*|-gsplit-dwarf|--coverage|-ftest-coverage|-fstack-usage|-ftime-trace.*"
)
_PRECOMPILED = re.compile(r"-Xclang (-include-pch|.*\.[pg]ch)")
_SEARCH_PATH = ("-I", "-isystem", "-iquote", "-idirafter")
# These shape the code, the debug info or the warnings, but no declaration.
_INCIDENTAL = re.compile(
    r"-O.*|-g(?!cc).*|-W(?!p,).*|-w|-P|-pedantic.*|-f(no-)?(lto|fat-lto|sanitize|profile|coverage|omit-frame|debug-|emit-"
    r"|eliminate-unused|limit-debug|standalone-debug|whole-program|\w+-prefix-map|diagnostics-|color-diag).*"
)

Option = tuple[str, ...]
"""One flag, with its value if that is a word of its own."""


def words(options: Iterable[Option]) -> list[str]:
    return [word for option in options for word in option]


def split_command(command: str) -> list[str]:
    # shlex is slow, and most commands have nothing for it to do.
    return shlex.split(command) if re.search(r"""["'\\]""", command) else command.split()


def identity(program: str, env: Mapping[str, str]) -> str:
    """A text that changes when the program is replaced, also behind a link to a launcher such as ccache."""
    name, folders = Path(program).name, env.get("PATH", "").split(os.pathsep)
    chain = []
    for found in filter(
        None, [shutil.which(program, path=env.get("PATH")), *(shutil.which(name, path=folder) for folder in folders)]
    ):
        real = Path(found).resolve()
        chain.append(f"{real} {stamp(real)}")
        if real.name not in _LAUNCHERS:
            break
    # One program may be several compilers, by the name that it is called.
    return " ".join([name, *chain])


def optimization(flags: Sequence[str]) -> str:
    return next((flag for flag in reversed(flags) if re.fullmatch(r"-O(\d*|[sgz]|fast)", flag)), "-O0")


def is_search_path(option: Option) -> bool:
    return option[0].startswith(_SEARCH_PATH)


@dataclass(frozen=True)
class CompileCommand:
    """One compilation."""

    file: Path
    directory: Path
    command: str
    output: str
    """The object file, relative to the build tree."""

    @cached_property
    def argv(self) -> list[str]:
        argv = split_command(self.command)
        return argv[1:] if Path(argv[0]).name in _LAUNCHERS else argv

    @property
    def compiler(self) -> str:
        return self.argv[0]

    @cached_property
    def options(self) -> list[Option]:
        """The flags alone: no compiler, input, output, or anything that writes a file."""
        options: list[Option] = []
        rest = iter(self.argv[1:])
        for word in rest:
            if word in _OUTPUT_OPTIONS:
                next(rest, None)
            elif word in _TAKES_VALUE:
                value = next(rest, "")
                options.append((word + value,) if word in ("-D", "-U", "-I") else (word, value))
            elif not _SIDE_EFFECTS.fullmatch(word) and (word[:1] == "-" or self.directory / word != self.file):
                options.append((word,))
        return [option for option in options if not _PRECOMPILED.fullmatch(" ".join(option))]

    @cached_property
    def flags(self) -> list[str]:
        return words(self.options)

    @cached_property
    def language(self) -> str | None:
        """As `-x` spells it. None for assembler, Fortran and precompiled headers."""
        if self.output.endswith((".gch", ".pch")):
            return None
        forced = [option[1] for option in self.options if option[0] == "-x"]
        language = {"cu": "cuda"}.get(forced[-1], forced[-1]) if forced else _LANGUAGES.get(self.file.suffix)
        return language if language in _LANGUAGES.values() else None

    @property
    def is_nvcc(self) -> bool:
        return Path(self.compiler).name.startswith("nvcc")


def defines_ndebug(flags: Sequence[str]) -> bool:
    return next((flag[1] == "D" for flag in reversed(flags) if re.fullmatch(r"-[DU]NDEBUG(=.*)?", flag)), False)


def with_asserts(flags: Sequence[str], asserts: str) -> list[str]:
    """The same flags, but with NDEBUG undefined ("on") or defined ("off") on the command line."""
    kept = [flag for flag in flags if not re.fullmatch(r"(-Wp,)?-[DU]NDEBUG(=.*)?", flag)]
    return kept if asserts == "on" else [*kept, "-DNDEBUG"]


def essential(options: Sequence[Option]) -> list[str]:
    """The flags that can change a declaration."""
    return words(option for option in options if not _INCIDENTAL.fullmatch(option[0]))


def read_database(build: Path, entries: list[dict[str, Any]]) -> list[CompileCommand]:
    """The C, C++, CUDA and HIP compilations among the entries of a compile_commands.json."""
    units = []
    for entry in entries:
        directory = Path(entry["directory"])
        command = entry.get("command") or shlex.join(entry["arguments"])
        # CMake leaves a dollar sign escaped for ninja, on top of the shell's escape that shlex does not know.
        command = command.replace("\\$$", "$")
        named = re.search(r' -o (?:"([^"]+)"|(\S+))', command)
        output = str(directory / (named[1] or named[2])) if named else entry.get("output", "")
        units.append(CompileCommand(directory / entry["file"], directory, command, output.removeprefix(f"{build}/")))
    return [unit for unit in units if unit.language]
