"""Runs `meson setup` for a cell, unless its tree is shown to equal a new one."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building import ccache, dependencies, ninja, reuse, tree_record
from orchestrator.building.builder import Configured
from orchestrator.building.environment import ignored_notes
from orchestrator.building.failures import disk_is_full, machine_gap
from orchestrator.building.meson import introspection, manifest, wraps
from orchestrator.building.meson.arguments import (
    cell_options,
    meson_program,
    setup_arguments,
    setup_variables,
    users_options,
)
from orchestrator.building.meson.setup_errors import download_gaps, failed_setup, unknown_options
from orchestrator.building.meson.tree import MesonTree
from orchestrator.building.prepare import prepare
from orchestrator.building.toolchain_flags import shared_runtime_flags
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean
from orchestrator.digests import digest
from orchestrator.errors import NotCheckedError
from orchestrator.project import Project
from orchestrator.sources.files import read_text
from orchestrator.toolchain.breakdowns import full_disk, tool_error
from orchestrator.toolchain.compiler import program_identity

# Meson reads these, and no other build tool does.
_READ_BY_MESON = re.compile(r"AR|NM|STRIP|READELF|\w+_LD|\w+_FOR_BUILD|OBJC\w*|MESON\w*|BOOST_\w+|LLVM_CONFIG|CMAKE")
# Meson takes these without a word where the project has no use for them, as for `cpp_std` in a C project.
_FOR_ANY_PROJECT = re.compile(r".*[:.].*|(c|cpp|cuda|objc|objcpp|fortran|rust)_\w+")
_MESONS_OWN = ("meson-private", "meson-logs", "meson-info")


def _hash_generated(build: Path) -> str:
    """Hashes the files that setup wrote, but for those that hold the options themselves, and so always differ."""
    paths = [build / "meson-info" / "intro-tests.json", *(build / "meson-private").glob("*.pc")]
    for folder, folders, names in os.walk(build):
        folders[:] = [name for name in folders if name not in _MESONS_OWN and name[0] != "."]
        paths += [Path(folder, name) for name in names if name[0] != "."]
    return digest({str(path.relative_to(build)): digest(read_text(path).replace(str(build), "")) for path in paths})


def _additions(workspace: CellWorkspace) -> manifest.Additions:
    cell = workspace.cell
    # The sanitizer itself is Meson's option, which a project can read, and turn off for one target.
    for_reports = [flag for flag in cell.sanitizer_flags if not flag.startswith("-fsanitize")]
    return manifest.Additions(
        defines=cell.defines,
        flags=[*for_reports, *cell.flag_words],
        link_flags=cell.link_words,
        launcher=ccache.launcher(workspace.env),
        strips_qt_no_debug=cell.strips_ndebug,
    )


def _amend(workspace: CellWorkspace) -> None:
    """Adds the cell's flags to the tree, and lists its compilations again. Raises `NotCheckedError` if a tool fails."""
    build, additions = workspace.build, _additions(workspace)
    text = os.fsdecode((build / "build.ninja").read_bytes()) if (build / "build.ninja").exists() else ""
    if not ("\ndefault all\n" in text and introspection.is_complete(build)):
        raise tool_error("Meson", "wrote no whole build files")
    if workspace.cell.sanitizer and (units := MesonTree(build).units):
        runtime = shared_runtime_flags(units[0].program, workspace.env)
        additions = replace(additions, link_flags=[*runtime, *additions.link_flags])
    (build / "build.ninja").write_bytes(os.fsencode(manifest.amended(text, additions)))
    database = "[]"
    if rules := manifest.compile_rules(text):
        step = process.capture([ninja.program(), "-t", "compdb", "-x", *rules], cwd=build, env=workspace.env)
        if not (step.ok and step.out.rstrip().endswith("\n]")):
            raise tool_error("ninja", "did not list the compile commands")
        database = step.out
    owned.write_atomically(build / "compile_commands.json", database)


def _configured(workspace: CellWorkspace, configuration: tree_record.Configuration, reused: bool) -> Configured:
    notes = ignored_notes(workspace.cell)
    return Configured(unused=configuration.unused, generated=configuration.generated, notes=notes, reused=reused)


class Setup:
    """The configure step of one cell."""

    def __init__(self, project: Project, workspace: CellWorkspace) -> None:
        self._project, self._workspace, self._build = project, workspace, workspace.build
        cell, env = workspace.cell, workspace.env
        self._program = meson_program(env)
        self._given = users_options(project.source, cell)
        self._options = cell_options(project.source, cell)
        self._env = wraps.download_variables(project) | env | setup_variables(project, cell, env)

    def _recipe(self) -> str:
        project, cell, env = self._project, self._workspace.cell, self._workspace.env
        programs = [program_identity(name, env) for name in (self._program, ninja.program())]
        arguments = setup_arguments(project.source, self._build, self._options)
        variables = {name: value for name, value in env.items() if _READ_BY_MESON.fullmatch(name)}
        # A program that is no longer built must not stay behind.
        targets = [project.spec.targets, [suite.targets for suite in cell.suites]]
        flags = asdict(_additions(self._workspace))
        return reuse.recipe_hash(project, arguments, flags, programs, variables, targets, cell.env)

    def reuse(self) -> Configured | None:
        configuration = reuse.reuse_tree(MesonTree(self._build), self._recipe(), self._env, self._project.list_files())
        return _configured(self._workspace, configuration, reused=True) if configuration else None

    def run(self) -> Configured:
        record = reuse.start_new_tree(self._project, self._workspace, self._recipe(), self._env)
        unknown: set[str] = set()
        while True:
            if stopped := prepare(self._project, self._workspace):
                return stopped
            step = self._run_meson(without=unknown)
            output = clean(read_text(self._workspace.logs / "configure.log"))
            # Other cells, or later commits, may know such an option. The audit of settings reports it if none does.
            if step.ok or not (more := unknown_options(output, self._given) - unknown):
                break
            unknown |= more
            # The record stays, as it has what this attempt wrote among the sources.
            record = dependencies.record_accesses(self._build) or record
            tree_record.save(owned.empty(self._build), record)
        if disk_is_full(self._workspace):
            return Configured(gaps=[machine_gap("configuring", full_disk())])
        return self._finish(output, unknown) if step.ok else failed_setup(self._workspace, step, output, self._given)

    def _run_meson(self, without: Collection[str]) -> process.Step:
        workspace, source = self._workspace, self._project.source
        options = {key: value for key, value in self._options.items() if key not in without}
        argv = [self._program, *setup_arguments(source, self._build, options)]
        env = dependencies.logged_environment(workspace, self._project.out, self._env)
        log, timeout = workspace.logs / "configure.log", workspace.timeouts.configure
        with workspace.pool.slots():
            return process.run(argv, cwd=source, env=env, log=log, timeout=timeout)

    def _finish(self, output: str, unknown: Collection[str]) -> Configured:
        try:
            _amend(self._workspace)
        except NotCheckedError as error:
            return Configured(gaps=[machine_gap("configuring", error)])
        tree = MesonTree(self._build)
        ignored = {key for key in self._given if key not in tree.variables and not _FOR_ANY_PROJECT.fullmatch(key)}
        unused = sorted(ignored.union(unknown))
        configuration = tree_record.Configuration(unused=unused, too_old=False, generated=_hash_generated(self._build))
        reuse.record_configuration(tree, configuration, self._env)
        if limits := download_gaps(output):
            tree_record.invalidate(self._build)
        return replace(_configured(self._workspace, configuration, reused=False), limits=limits)
