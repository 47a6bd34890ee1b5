"""A compiler: what it is, what it builds for, and where its headers, libraries and tools are."""

from __future__ import annotations

import os
import platform
import re
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from orchestrator import process
from orchestrator.digests import digest
from orchestrator.errors import NotCheckedError
from orchestrator.sources.files import modified_at, size_of
from orchestrator.toolchain import commands, elf
from orchestrator.toolchain.breakdowns import breakdown, incomplete_output
from orchestrator.toolchain.commands import CompileCommand

Family = Literal["gcc", "clang", "nvcc"]

_SEARCHED = re.compile(r"search starts here:\n(.*)^End of search list\.$", re.MULTILINE | re.DOTALL)
_FOLDER = re.compile(r"^ (/.*)", re.MULTILINE)
_NONEXISTENT = re.compile(r'^ignoring nonexistent directory "(/.*)"', re.MULTILINE)
_COMPILER_PROPER = re.compile(r'^ "?(/[^\s"]+)"? -(?:E|cc1) ', re.MULTILINE)
_TARGET = re.compile(r"^Target: (\S+)", re.MULTILINE)
_CHOOSES_TARGET = re.compile(r"--sysroot|-isysroot|-stdlib=|-?-target|--gcc-|-mx?32$|-B.|-specs=")
_CHOOSES_ABI = re.compile(r"--specs=|-m(?:cpu=|arch=|abi=|fpu=|float-abi=|thumb$|arm$|big-endian|little-endian)")
_READ_VARIABLE = re.compile(r"\w*PATH|GCC_\w+|CCC_\w+|OMPI_\w+|MPICH_\w+|NIX_\w+|SDKROOT")
_RUNTIMES = {"address": "asan", "thread": "tsan"}
_CLANG_MACHINES = (("i.86", "i386"), ("arm.*", "armhf"), ("arm.*", "arm"))


def _version_stamp(path: Path | str) -> str:
    """Returns a file's time and size.

    Unlike its stamp, these are the same on all machines that installed one package, so they can share objects.
    """
    return f"{modified_at(path)} {size_of(path)}"


def program_identity(program: str, env: Mapping[str, str]) -> str:
    """Returns a text that changes when a program is replaced, also behind a link to a launcher such as ccache."""
    name, folders = Path(program).name, env.get("PATH", "").split(os.pathsep)
    chain = []
    searches = [(program, env.get("PATH")), *((name, folder) for folder in folders)]
    for found in filter(None, (shutil.which(each, path=path) for each, path in searches)):
        real = Path(found).resolve()
        chain.append(f"{real} {_version_stamp(real)}")
        if real.name not in commands.LAUNCHERS:
            break
    # One program may be several compilers, by the name that it is called.
    return " ".join([name, *chain])


@dataclass(frozen=True)
class Compiler:
    """One compiler, as it describes itself. Get it from `detect`, which also sees behind a script.

    `identity` always has a value. The other answers raise `NotCheckedError` if the compiler did not give them.
    """

    program: str
    identity: str
    """A hash that changes when the compiler is replaced."""
    _env: Mapping[str, str] = field(compare=False, repr=False)
    _description: process.Step = field(compare=False, repr=False)
    _flags: Sequence[str] = field(default=(), compare=False, repr=False)
    """Those that choose its target."""

    def _described(self) -> str:
        step = self._description
        if not (step.ok and _SEARCHED.search(step.err)):
            raise breakdown(self.program, step) or incomplete_output(self.program)
        return step.err

    @property
    def family(self) -> Family:
        """The compiler whose flags it takes. Intel's and AMD's count as clang."""
        # On NVIDIA's platform, hipcc hands its work to nvcc.
        if commands.is_nvcc(self.program) or re.search(r"^nvcc fatal", self._description.err, re.MULTILINE):
            return "nvcc"
        return "clang" if " -cc1 " in self._described() else "gcc"

    @property
    def target(self) -> str:
        """The triple that it builds for, such as `x86_64-linux-gnu`. For nvcc that is this machine."""
        found = None if self.family == "nvcc" else _TARGET.search(self._described())
        return found[1] if found else platform.machine()

    @property
    def include_folders(self) -> list[str]:
        """The folders that it searches by itself, also those that do not exist. nvcc leaves that to a host compiler."""
        if self.family == "nvcc":
            return []
        said = self._described()
        return [*_FOLDER.findall(_SEARCHED.findall(said)[0]), *_NONEXISTENT.findall(said)]

    def tool(self, name: str) -> str:
        """Returns the program of binutils, such as `nm`, that reads the target's objects."""
        if self.target.partition("-")[0] == platform.machine():
            return name
        folders = os.pathsep.join([str(Path(self.program).parent), self._env.get("PATH", "")])
        # clang adds a vendor to the triple, which the tools' names lack.
        triples = (self.target, self.target.replace("-unknown-", "-"))
        return next(filter(None, (shutil.which(f"{triple}-{name}", path=folders) for triple in triples)), name)

    def library(self, names: Sequence[str]) -> Path | None:
        """Finds the first of these shared libraries that the compiler has. A linker script does not count."""
        for name in names:
            argv = [self.program, *self._flags, f"-print-file-name={name}"]
            step = process.capture(argv, cwd=Path("/"), env=self._env)
            if not (step.ok and step.out.strip() and step.out.endswith("\n")):
                raise breakdown(self.program, step) or incomplete_output(self.program)
            path = Path(step.out.strip())
            if path.is_absolute() and path.is_file() and elf.is_elf(path):
                return path
        return None

    def runtime(self, sanitizer: str) -> Path | None:
        """Finds the shared runtime of the `address` or the `thread` sanitizer."""
        short = _RUNTIMES[sanitizer]
        if self.family != "clang":
            return self.library([f"lib{short}.so"])
        # clang also finds gcc's runtime, which does not fit its code.
        machine = self.target.partition("-")[0]
        spellings = [machine, *(name for pattern, name in _CLANG_MACHINES if re.fullmatch(pattern, machine))]
        return self.library([*(f"libclang_rt.{short}-{name}.so" for name in spellings), f"libclang_rt.{short}.so"])


_detected: dict[object, Compiler] = {}
_lock = threading.Lock()


def detect(program: str, env: Mapping[str, str], language: str = "c", flags: Iterable[str] = ()) -> Compiler:
    """Asks a compiler about itself, once in a process. `flags` are those that choose its target."""
    flags = tuple(flags)
    argv = [program, *flags, "-E", "-dM", "-v", "-x", language, "/dev/null"]
    key = (*argv, *sorted(entry for entry in env.items() if _READ_VARIABLE.fullmatch(entry[0])))
    with _lock:
        if key not in _detected:
            step = process.capture(argv, cwd=Path("/"), env={**env, "LC_ALL": "C"})
            parts = [_version_stamp(path) for path in _COMPILER_PROPER.findall(step.err)]
            answer = [program_identity(program, env), step.exit_code, sorted(step.out.split("\n")), step.err, parts]
            _detected[key] = Compiler(program, digest(answer), env, step, flags)
        return _detected[key]


def target_flags(command: CompileCommand) -> list[str]:
    """Returns the flags with which other code is built for the same machine as a command's."""
    chosen = (option for option in command.options if _CHOOSES_TARGET.match(option[0]) or _CHOOSES_ABI.match(option[0]))
    return list(commands.words(chosen))


def compiler_of(command: CompileCommand, env: Mapping[str, str]) -> Compiler:
    """Detects the compiler of a command, for that command's language and target."""
    flags = commands.words(option for option in command.options if _CHOOSES_TARGET.match(option[0]))
    return detect(command.program, env, "c" if command.language == "c" else "c++", flags)


def header_folders(compilations: Iterable[CompileCommand], env: Mapping[str, str]) -> set[str] | None:
    """Returns all folders in which these compilations look for headers, or None if a compiler did not say."""
    folders, compilers = set(), set()
    for command in compilations:
        folders |= commands.search_folders(command)
        compilers.add(compiler_of(command, env))
    try:
        return folders.union(*(compiler.include_folders for compiler in compilers))
    except NotCheckedError:
        return None
