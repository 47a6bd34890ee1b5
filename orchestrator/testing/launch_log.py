"""Records which programs of the build tree a command such as `make check` starts, through a preloaded library."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.building import preloads
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results.out import Out
from orchestrator.testing.launches import Launch
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.compiler import target_flags
from orchestrator.toolchain.machines import is_foreign

IS_IN_THE_WAY = re.compile(r"from LD_PRELOAD cannot be preloaded|runtime does not come first")
"""What a program prints that cannot have the library, such as one for another machine."""

_FIXED_FIELDS = 6


@dataclass(frozen=True)
class Launched:
    """One start of a program that no other program of the tree had started."""

    program: Path
    launch: Launch
    output: Path
    """Where its standard output went."""
    offset: int
    """How much had been written there."""
    status: int | None
    """None if it did not call `exit`, as when it died of a signal."""
    assertion: str | None = None
    """The condition of the `assert` at which it stopped."""


def variables(
    workspace: CellWorkspace, out: Out, env: Mapping[str, str], folder: Path, foreign: CompileCommand | None
) -> dict[str, str]:
    """Returns the variables that have programs leave records in the folder. Empty if this machine cannot do that.

    `foreign` is a compilation of a cross build, whose programs need a library for their own machine.
    """
    build = partial(preloads.compiled, out, Path(__file__).with_name("launch_log.c"), workspace.env)
    if not (library := build()):
        return {}
    for_guests = build([foreign.program, *target_flags(foreign)]) if foreign else None
    return {
        **preloads.variables(library, env, for_guests),
        "BUILDPARITY_LAUNCHES": str(folder),
        "BUILDPARITY_TREE": f"{workspace.build.resolve()}/",
    }


def _launched(record: bytes, given: Mapping[str, str]) -> Launched | None:
    fields = os.fsdecode(record).split("\0")[:-1]
    if len(fields) < _FIXED_FIELDS:
        return None
    program, output, offset, cwd, argc, count = fields[:_FIXED_FIELDS]
    argv, rest = fields[_FIXED_FIELDS:][: int(argc)], fields[_FIXED_FIELDS + int(argc) :]
    env = {name: value for name, _, value in (entry.partition("=") for entry in rest[: int(count)])}
    changed = {name: env.get(name) for name in {*env, *given} if env.get(name) != given.get(name)}
    if is_foreign(Path(program)):  # qemu gave it the library, and cannot load that one itself
        changed.pop("LD_PRELOAD", None)
    ending = rest[-1] if len(rest) > int(count) else ""
    status, assertion = int(ending) if ending.isdigit() else None, ending[1:] if ending.startswith("!") else None
    launch = Launch([program, *argv[1:]], Path(cwd), changed)
    return Launched(Path(program), launch, Path(output), int(offset), status, assertion)


def read_launches(folder: Path, given: Mapping[str, str]) -> list[Launched]:
    """Returns the launches in the order in which they started. `given` is the environment that the command had."""
    return list(filter(None, (_launched(path.read_bytes(), given) for path in sorted(folder.iterdir()))))
