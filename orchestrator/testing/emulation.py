"""Starts the programs of a cross build through their emulator, and tells which of them cannot start at all."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.building import preloads
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.errors import NotCheckedError
from orchestrator.results.out import Out
from orchestrator.testing.launches import Launch
from orchestrator.testing.transcripts import Transcript
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.elf import is_elf
from orchestrator.toolchain.machines import is_foreign, machine_of

_Reader = Callable[[BuildTree], Mapping[str, list[str]]]

_USER_QEMU = re.compile(r"qemu-(?!system)[\w-]+")
"""The name of a qemu that runs one program, and not a whole machine."""

_REFUSALS = (b": Exec format error", b"] Exec format error", b": cannot execute binary file")
# make, `env` and ctest hand a file that the kernel refuses to the shell, which stumbles over its first bytes.
_READ_AS_SCRIPT = re.compile(r"^(?:.*/)?([^/\n]+): \d+: (?:Syntax error|\x7f?ELF)", re.MULTILINE)
_NO_LOADER = re.compile(r"^(?:qemu-[\w-]+|[\w-]+-binfmt-P): Could not open '(/\S*/ld[^/']*)'", re.MULTILINE)


def is_emulator(pid: int) -> bool:
    """Returns whether a process is qemu, also where the kernel has started it under the name of its guest."""
    return Path(os.path.realpath(f"/proc/{pid}/exe")).name.startswith("qemu-")


def _without_emulator() -> NotCheckedError:
    return NotCheckedError(
        "some tests start a program for another machine, with no emulator in front of it",
        "Name an installed one in CMAKE_CROSSCOMPILING_EMULATOR, or in the suite's own command. "
        "With `tests: []`, the cells are only built and audited.",
    )


class _Hook(NamedTuple):
    """The preloaded library that starts the emulator, and what it is told."""

    library: Path
    machine: bytes
    emulator: list[str]


class Emulation:
    """How the programs of one cell are started. In a native build it changes nothing."""

    def __init__(self, workspace: CellWorkspace, tree: BuildTree, out: Out, declared: _Reader) -> None:
        """`declared` gives the emulators that the build system names, by artifact."""
        self._workspace, self._tree, self._out, self._read_declared = workspace, tree, out, declared
        self._starts: dict[bytes, bool] = {}

    @cached_property
    def _declared(self) -> dict[Path, list[str]]:
        return {(self._tree.build / name).resolve(): words for name, words in self._read_declared(self._tree).items()}

    @cached_property
    def foreign_unit(self) -> CompileCommand | None:
        """A compilation for another machine, if the cell is a cross build. Ask only once it is built."""
        by_compiler: dict[str, CompileCommand] = {}
        for unit in self._tree.units:
            if unit.program not in by_compiler and (unit.directory / unit.output).exists():
                by_compiler[unit.program] = unit
        units = list(by_compiler.values())
        if found := next((unit for unit in units if is_foreign(unit.directory / unit.output)), None):
            return found
        # Objects for link-time optimization may name no machine.
        linked = (self._tree.build / target.artifacts[0] for target in self._tree.targets if target.is_linked)
        return units[0] if units and any(map(is_foreign, linked)) else None

    def _emulator_of(self, word: str, cwd: Path) -> list[str]:
        if not (self._declared and "/" in word):
            return []
        path, hook = Path(os.path.realpath(cwd / word)), self._hook
        is_like_them = hook and machine_of(path) == hook.machine  # as a copy is
        return self._declared.get(path) or (hook.emulator if hook and is_like_them else [])

    def environment(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Returns a suite's environment, in which any process starts the target's programs through the emulator."""
        if not (hook := self._hook):
            return env
        setting = "\n".join([str(int.from_bytes(hook.machine, "little")), *hook.emulator])
        return {**env, **preloads.variables(hook.library, env), "BUILDPARITY_EMULATOR": setting}

    @cached_property
    def _hook(self) -> _Hook | None:
        """None unless the programs have one emulator, which is installed, and the kernel cannot start them."""
        if not self.foreign_unit:
            return None
        workspace = self._workspace
        programs = [path for path in self._declared if is_foreign(path) and is_elf(path)]
        kinds = {(machine_of(path), *self._declared[path]) for path in programs}
        if len(kinds) != 1 or self._kernel_starts(programs[0]):
            return None
        name, *arguments = self._declared[programs[0]]
        emulator = shutil.which(name, path=workspace.env.get("PATH"))
        library = preloads.compiled(self._out, Path(__file__).with_name("emulator_hook.c"), workspace.env)
        return _Hook(library, machine_of(programs[0]), [emulator, *arguments]) if emulator and library else None

    def as_started(self, launch: Launch) -> Launch:
        """Returns a runner's launch with the emulator that its program got in the `environment`."""
        return self.completed(launch) if self._hook else self.divided(launch)

    def completed(self, launch: Launch) -> Launch:
        """Returns a launch with the emulator that its program needs."""
        emulator = self._emulator_of(launch.argv[0], launch.cwd)
        return replace(launch, emulator=emulator) if emulator and not launch.emulator else self.divided(launch)

    def divided(self, launch: Launch) -> Launch:
        """Returns the same launch, with an emulator at its start told apart from the program."""
        words = list(launch.argv)
        if launch.emulator or len(words) == 1 or not self.foreign_unit:
            return launch
        for index, word in enumerate(words[1:], 1):
            if is_foreign(launch.cwd / word):
                declared, before = self._emulator_of(word, launch.cwd), words[:index]
                is_emulator = _USER_QEMU.fullmatch(Path(words[0]).name) or _ends_with(before, declared)
                return replace(launch, emulator=before, argv=words[index:]) if is_emulator else launch
        return launch

    def obstacle(self, launch: Launch, env: Mapping[str, str]) -> NotCheckedError | None:
        """Returns why a launch cannot start on this machine, if it cannot."""
        program = launch.cwd / launch.argv[0]
        if launch.emulator and program.exists():
            return self._missing(launch.emulator[0], launch.cwd, launch.environment(env))
        is_stuck = "/" in launch.argv[0] and is_foreign(program) and not self._kernel_starts(program)
        return _without_emulator() if is_stuck else None

    def missing_emulator(self, artifacts: frozenset[str], env: Mapping[str, str]) -> NotCheckedError | None:
        """Returns the error for an emulator of these programs that is not installed."""
        build = self._tree.build
        built = (name for name in sorted(artifacts) if (build / name).exists())
        emulators = filter(None, (self._emulator_of(f"./{name}", build) for name in built))
        return next(filter(None, (self._missing(words[0], build, env) for words in emulators)), None)

    def _missing(self, emulator: str, cwd: Path, env: Mapping[str, str]) -> NotCheckedError | None:
        if shutil.which(cwd / emulator if "/" in emulator else emulator, path=env.get("PATH")):
            return None
        name = self._workspace.locator.portable(emulator)
        return NotCheckedError(f"the emulator {name} was not found", "Install it.")

    def refusal_in(self, output: str, transcript: Transcript | None) -> NotCheckedError | None:
        """Returns why a program of the cell did not start, if a test's output shows that one did not."""
        if not self.foreign_unit:
            return None
        if loader := _NO_LOADER.search(output):
            remedy = "Give qemu the folder of the target's libraries, with `-L` or in QEMU_LD_PREFIX."
            return NotCheckedError(f"the emulator does not find the target's {loader[1]}", remedy)
        # A script may go on after it, and pass.
        is_refused = (transcript or Transcript(output.encode(errors="replace"))).markers(_REFUSALS)
        misread = _READ_AS_SCRIPT.findall(output)
        programs = (Path(target.artifacts[0]).name for target in self._tree.targets if target.is_linked)
        return _without_emulator() if is_refused or (misread and not set(misread).isdisjoint(programs)) else None

    def _kernel_starts(self, program: Path) -> bool:
        """Returns whether the kernel runs such a program, as through binfmt_misc, which a container does not show."""
        if (machine := machine_of(program)) not in self._starts:
            # These make qemu, or else the loader, end before the program's own code.
            env = {"QEMU_VERSION": "1", "LD_TRACE_LOADED_OBJECTS": "1"}
            with tempfile.TemporaryDirectory(dir=self._workspace.scratch) as folder:
                step = process.capture([program], cwd=Path(folder), env=env, timeout=1)
            self._starts[machine] = not step.err.startswith(f"cannot start {program}: ")
        return self._starts[machine]


def _ends_with(words: Sequence[str], emulator: Sequence[str]) -> bool:
    """Returns whether the words end in the emulator's. ctest gives a program its whole path."""
    own = words[-len(emulator) :] if emulator else []
    return bool(own) and Path(own[0]).name == Path(emulator[0]).name and own[1:] == emulator[1:]
