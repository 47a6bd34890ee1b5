"""Sets up the compiler wrapper of one cell. compiler_wrapper.c says what it does with its settings."""

from __future__ import annotations

import base64
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building import tree_record
from orchestrator.building.ccache import launcher
from orchestrator.building.environment import USUAL_COMPILERS
from orchestrator.building.workspace import CellWorkspace
from orchestrator.building.wrapped.own_flags import OwnFlags
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.results.files import plain_path
from orchestrator.results.out import Out
from orchestrator.toolchain.commands import LAUNCHERS

_OF_BUILD_TYPE = {
    "Release": ["-O3"],
    "RelWithDebInfo": ["-O2", "-g"],
    "Debug": ["-O0", "-g"],
    "MinSizeRel": ["-Os"],
    "None": ["-O0"],
}
_COMPILER = re.compile(
    r"(.+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?|c89|c99|icp?x|nvcc|hipcc|mpi(cc|cxx|c\+\+)"
)
_CACHES = ("ccache", "sccache")
_VARIABLES = {"C": "CC", "CXX": "CXX"}


def home(build: Path) -> Path:
    return build / tree_record.FOLDER / "wrapper"


def has_own_flags(cell: Cell) -> bool:
    """Returns whether the build type is one of the project's own, to which the cell adds nothing."""
    return cell.base_type not in _OF_BUILD_TYPE


def cell_flags(cell: Cell) -> list[str]:
    """Returns the flags that the wrapper adds to each compilation."""
    flags = []
    defines = list(cell.defines)
    if not has_own_flags(cell):
        flags = [*_OF_BUILD_TYPE[cell.base_type], "-UNDEBUG" if cell.settings["asserts"] == "on" else "-DNDEBUG"]
        defines = [name for name in defines if f"-D{name}" not in flags]
    return [*flags, *(f"-D{name}" for name in defines), *cell.sanitizer_flags, *cell.flag_words]


def _on_path(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the compilers and the caches that a build can call by name, past any link to a cache."""
    found: dict[str, str] = {}
    for folder in map(Path, filter(None, env.get("PATH", "").split(os.pathsep))):
        for name in os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else ():  # noqa: PTH208
            if name not in found and (name in _CACHES or _COMPILER.fullmatch(name)):
                path = folder.absolute() / name
                if shutil.which(path) and (name in _CACHES or path.resolve().name not in LAUNCHERS):
                    found[name] = str(path)
    return found


class Wrapper:
    """The compiler wrapper in one cell's tree."""

    def __init__(self, workspace: CellWorkspace, out: Out) -> None:
        self._workspace, self._out = workspace, out
        self.home = home(workspace.build)
        self.bin = self.home / "bin"
        self.own_flags = OwnFlags()

    @cached_property
    def chosen(self) -> dict[str, list[str]]:
        """By language, the words of the compiler that the matrix or the environment names, without a cache."""
        cell, chosen = self._workspace.cell, {}
        variables = {variable_name(key): value for key, value in cell.cmake.items()}
        for language, variable in _VARIABLES.items():
            if named := variables.get(f"CMAKE_{language}_COMPILER") or cell.compilers.get(language):
                words = [self._workspace.program(named)]
            else:
                words = shlex.split(self._workspace.env.get(variable, ""))
            if words := [word for word in words if Path(word).name not in LAUNCHERS]:
                chosen[language] = words
        return chosen

    @cached_property
    def compilers(self) -> dict[str, str]:
        """For each name that the wrapper answers to, the real program."""
        found = _on_path(self._workspace.env)
        real = dict(found)
        for language, (named, *_) in self.chosen.items():
            is_cache = Path(named).resolve().name in LAUNCHERS
            program = found.get(Path(named).name) if "/" not in named or is_cache else None
            if program := program or shutil.which(named, path=self._workspace.env.get("PATH")):
                real[Path(named).name] = program
                # A Makefile that says `CC = gcc` must not take a cell off its place on the compiler axis.
                if language in self._workspace.cell.compilers:
                    real |= dict.fromkeys(USUAL_COMPILERS[language], program)
        return real

    def _compile(self, program: Path) -> str:
        """Compiles the wrapper. Returns the program in base64, for the store."""
        candidates = _on_path(os.environ) | _on_path(self._workspace.env)
        usual = [candidates[name] for names in USUAL_COMPILERS.values() for name in names if name in candidates]
        others = [path for name, path in self.compilers.items() if name not in _CACHES]
        if not (compiler := next(iter(usual + others), None)):
            raise UserError("No C compiler was found on PATH.")
        source = shutil.copyfile(Path(__file__).with_name("compiler_wrapper.c"), program.with_suffix(".c"))
        argv = [compiler, "-x", "c", "-std=gnu11", "-w", source.name, "-o", program.name]
        step = process.capture(argv, cwd=program.parent, env={"PATH": self._workspace.env.get("PATH", "")})
        owned.remove(source)
        if not (step.ok and program.exists()):
            message = step.err.strip()[:300] or "it gave no answer"
            raise NoVerdictError(f"{compiler} could not build buildparity's compiler wrapper: {message}")
        return base64.b64encode(program.read_bytes()).decode()

    def install(self) -> None:
        """Puts the wrapper into the tree, with a link to it for each compiler's name."""
        self.bin.mkdir(parents=True)
        (self.home / "calls").mkdir()
        # Each tree has a copy, as the wrapper finds its settings beside its real file.
        program = self.home / "wrapper"
        program.write_bytes(
            base64.b64decode(self._out.store.get("compiler wrapper", str, lambda _: self._compile(program)))
        )
        program.chmod(0o755)
        for name in self.compilers:
            (self.bin / name).symlink_to("../wrapper")

    def configure(self, ccache: Mapping[str, str] | None = None, logs_compilations: bool = False) -> None:
        """Writes the settings for the commands that follow. With variables for `ccache`, compilations go through it."""
        cell = self._workspace.cell
        flags = cell_flags(cell)
        entries = [f"n{name}={path}" for name, path in self.compilers.items()]
        entries += [f"f{flag}" for flag in flags] + [f"l{flag}" for flag in cell.link_words]
        entries += [f"s{self._out.cache('slots')}/{index}" for index in range(self._workspace.pool.size)]
        switches = {
            "o": not has_own_flags(cell),
            "g": "-g" in flags,
            "O": cell.settings["optimized"] == "on",
            "q": not has_own_flags(cell) and cell.settings["asserts"] == "on",
            "u": self.own_flags.undebug_is_general,
            "z": self.own_flags.added_o0_is_general,
            "a": logs_compilations,
        }
        entries += [letter for letter, is_on in switches.items() if is_on]
        entries += [f"k{entry}" for entry in self.own_flags.kept]
        if ccache and (program := launcher(self._workspace.env)) and "CCACHE_DISABLE" not in ccache:
            entries += [f"c{program}", *(f"e{name}={value}" for name, value in ccache.items())]
        (self.home / "settings").write_bytes(b"".join(os.fsencode(entry) + b"\0" for entry in entries))

    def wrapped_environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Returns an environment in which every compiler that is called by name is the wrapper."""
        changed = {
            _VARIABLES[language]: shlex.join([Path(program).name, *flags])
            for language, (program, *flags) in self.chosen.items()
        }
        # A cache that the build calls by its path would answer before the wrapper has added the cell's flags.
        changed |= {"CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1"}
        return {**env, **changed, "PATH": prepend_path(self.bin, env.get("PATH"))}

    @property
    def usual_compilers(self) -> set[str]:
        """The real programs that a build is most likely to use."""
        names = ["cc", "c++", "gcc", "g++", *(Path(words[0]).name for words in self.chosen.values())]
        return {self.compilers[name] for name in names if name in self.compilers}


def prepend_path(folder: Path, path: str | None) -> str:
    """Prepends a folder to a list of folders such as PATH."""
    first = plain_path(folder) if os.pathsep in str(folder) and folder.exists() else str(folder)
    return os.pathsep.join(filter(None, [first, path]))
