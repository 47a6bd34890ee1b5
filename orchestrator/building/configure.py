"""Configures a cell. A reused tree must give what a new one would, so it is kept only while nothing it read changed."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from orchestrator import process
from orchestrator.building import sharing
from orchestrator.building.arguments import SCRIPT, cell_script, cmake_arguments, cmake_program, toolchain_flags
from orchestrator.building.bench import Bench
from orchestrator.building.build import TIMES
from orchestrator.building.diagnose import configure_failures, disk_is_full, machine_trouble
from orchestrator.building.environment import fingerprint, ignored_variables, variables_read_by
from orchestrator.core.cells import variable_name
from orchestrator.core.digests import digest
from orchestrator.model import Failure
from orchestrator.store import files
from orchestrator.tools import cmake, compiler, ninja
from orchestrator.tools.sources import content_digest, read_text

_STAMP = "buildparity-stamp.json"
_OLDEST_POLICIES = (3, 5)


class _Stamp(BaseModel, defer_build=True):
    """What a successful configure depended on and said. It never leaves the build tree."""

    variables_read: list[str]
    compilers: list[str]
    inputs: list[str]
    setup: str = ""
    code: str = ""
    unused: list[str]
    too_old: bool
    generated: str


@dataclass(frozen=True)
class Configured:
    failures: list[Failure] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    """The user's variables that CMake ignored."""
    generated: str = ""
    """A digest of the commands, tests and files that CMake wrote."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.failures or self.problems)


def _presets(bench: Bench) -> str:
    names = ("CMakePresets.json", "CMakeUserPresets.json") if bench.project.spec.preset else ()
    return "".join(read_text(bench.project.source / name) for name in names)


def _setup(bench: Bench, recipe: object, stamp: _Stamp) -> str:
    """When this changes, nothing in the tree can be trusted."""
    env = fingerprint(bench.env, [*stamp.variables_read, *bench.cell.env])
    return digest([recipe, env, _presets(bench), [compiler.identity(name) for name in stamp.compilers]])


def _code(bench: Bench, stamp: _Stamp) -> str:
    """When this changes, cached options and checks are stale. The list of files stands in for `file(GLOB)`."""
    return digest([[content_digest(path) for path in stamp.inputs], list(bench.files)])


def _read_stamp(bench: Bench) -> _Stamp | None:
    try:
        return _Stamp.model_validate_json(read_text(bench.build / _STAMP))
    except ValidationError:
        return None


def _new_stamp(bench: Bench, output: str) -> _Stamp:
    tree = cmake.Tree(bench.build)
    code = "\n".join(read_text(path) for path in tree.inputs if path.suffix in (".txt", ".cmake"))
    minimums = re.findall(r"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+(?:[\d.]+\.\.\.)?(\d+)\.(\d+)", code)
    users = set(map(variable_name, bench.cell.cmake))
    return _Stamp(
        variables_read=sorted(variables_read_by(code + _presets(bench))),
        compilers=sorted({unit.compiler for unit in tree.units}),
        inputs=list(map(str, tree.inputs)),
        unused=[name for name in cmake.unused_variables(output) if name in users],
        too_old=any((int(major), int(minor)) < _OLDEST_POLICIES for major, minor in minimums),
        generated=_generated(bench.build),
    )


def _generated(build: Path) -> str:
    digests = {}
    for folder, folders, names in os.walk(build):
        folders[:] = [name for name in folders if name not in ("CMakeFiles", "_deps") and name[0] != "."]
        for path in (Path(folder, name) for name in names if name not in ("CMakeCache.txt", SCRIPT) and name[0] != "."):
            digests[str(path.relative_to(build))] = digest(read_text(path).replace(str(build), ""))
    return digest(digests)


def _forget_configuration(bench: Bench) -> None:
    """Keeps the objects, which ninja checks itself, and drops what the old CMake code left behind."""
    tree = cmake.Tree(bench.build)
    made = {output for edge in tree.graph.edges if edge.rule != "phony" for output in edge.outputs}
    kept = {name for name in made if name.endswith((".o", ".obj"))} | {".ninja_log", ".ninja_deps", TIMES, files.MARKER}
    for path in list(bench.build.rglob("*")):
        name = str(path.relative_to(bench.build))
        if name not in kept and not name.startswith("_deps/") and (path.is_symlink() or not path.is_dir()):
            path.unlink(missing_ok=True)


def _generated_code(build: Path) -> dict[Path, tuple[str, int]]:
    return {
        path: (content_digest(path), path.stat().st_mtime_ns)
        for path in sharing.generated_files(build)
        if path.exists()
    }


def _keep_times(build: Path, before: dict[Path, tuple[str, int]]) -> None:
    """A header that CMake wrote again with the same text must not rebuild all that includes it."""
    for path, (content, _) in _generated_code(build).items():
        if path in before and before[path][0] == content and not path.is_symlink():
            os.utime(path, ns=(before[path][1],) * 2)


def _run_cmake(bench: Bench, argv: list[str], script: str) -> process.Step:
    cmake.request_facts(bench.build)
    (bench.build / SCRIPT).write_text(script, encoding="utf-8")
    env = dict(bench.env)
    if flags := toolchain_flags(bench.cell):
        env |= {name: f"{env.get(name, '')} {shlex.join(flags)}" for name in ("CFLAGS", "CXXFLAGS")}
    with bench.pool.slots():
        timeout = bench.project.spec.timeouts.configure
        return process.run(argv, cwd=bench.build, env=env, log=bench.logs / "configure.log", timeout=timeout)


def configure(bench: Bench, fresh: bool = False) -> Configured:
    argv = [cmake_program(bench.project), *cmake_arguments(bench.project, bench.cell, bench.build)]
    script = cell_script(bench.cell, sharing.launcher(bench))
    recipe = [argv, script, compiler.identity(argv[0]), compiler.identity(ninja.program())]
    files.claim(bench.build)
    stamp = None if fresh else _read_stamp(bench)
    if stamp and stamp.setup != _setup(bench, recipe, stamp):
        stamp = None
    if not stamp or stamp.code != _code(bench, stamp):
        (bench.build / _STAMP).unlink(missing_ok=True)
        before = _generated_code(bench.build) if stamp else {}
        if stamp:
            _forget_configuration(bench)
        else:
            files.empty(bench.build)
        step = _run_cmake(bench, argv, script)
        if before:
            _keep_times(bench.build, before)
        output = read_text(bench.logs / "configure.log")
        if disk_is_full(bench):
            return Configured(problems=["configuring failed because the disk is full"])
        if not step.ok:
            if trouble := machine_trouble(output, step):
                return Configured(problems=[f"configuring failed because {trouble}"])
            return Configured(failures=configure_failures(bench, output, step))
        stamp = _new_stamp(bench, output)
        stamp.setup, stamp.code = _setup(bench, recipe, stamp), _code(bench, stamp)
        files.write_atomically(bench.build / _STAMP, stamp.model_dump_json())

    notes = []
    if stamp.too_old and not bench.project.spec.cmake_program:
        notes.append("The project asks for a CMake older than 3.5, so it ran with CMAKE_POLICY_VERSION_MINIMUM=3.5.")
    if ignored := ignored_variables(bench.cell):
        notes.append(f"Ignored from the environment: {', '.join(ignored)}. To use them, set them under `env`.")
    return Configured(unused=stamp.unused, generated=stamp.generated, notes=notes)
