"""The part that the pip builder and the commands builder share.

The project's own scripts build a copy of the sources, and a wrapper in front of the compiler makes that build the
cell's. Nothing says what such scripts depend on, so any change starts a new copy, and only objects are used again.
"""

from __future__ import annotations

import shlex
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from orchestrator import __version__, process
from orchestrator.building import access_log, ccache, seal, tree_record
from orchestrator.building.builder import Builder, Built, Configured, Nested
from orchestrator.building.environment import ignored_notes, read_by_tools, variable_digests
from orchestrator.building.workspace import CellWorkspace, Originals
from orchestrator.building.wrapped import blame, cmake_shim
from orchestrator.building.wrapped.blame import Ran
from orchestrator.building.wrapped.calls import Call, forget, read_calls
from orchestrator.building.wrapped.record import BuildRecord, discard_record, load_record, save_record
from orchestrator.building.wrapped.source_copy import copy_sources, git_state
from orchestrator.building.wrapped.tree import RecordedTree
from orchestrator.building.wrapped.wrapper import Reuse, Wrapper, cell_flags
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import clean
from orchestrator.digests import digest
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import Gap
from orchestrator.sources.files import COMPILED, HEADERS, read_text, size_of, suffix
from orchestrator.sources.snapshot import Snapshot
from orchestrator.text import some
from orchestrator.toolchain import commands

_LARGEST_READ_WHOLE = 1 << 24
_BY_NAME = "Have the build call its compiler by name or as $CC, and not by its path."


class WrappedBuilder(Builder):
    """Builds a cell in its own copy of the sources. A subclass gives the two commands."""

    retries_in_turn = False
    """The build runs in parallel though it may not be written for that, so a failure counts only in a serial one."""
    _built: Built | None = None
    _recipe = ""

    @abstractmethod
    def _run_configure(self) -> Configured:
        """Does what comes before the build, in the new copy."""

    @abstractmethod
    def _run_build(self, serial: bool) -> Ran:
        """Runs the build command once."""

    @abstractmethod
    def _surroundings(self) -> object:
        """What changes with the tools that the build depends on, beside the compilers."""

    def _for_tests(self, env: dict[str, str]) -> dict[str, str]:
        return env

    @classmethod
    def work_folder(cls, project: Project, build: Path) -> Path:
        if not project.source.is_relative_to(project.root):
            raise UserError(f"With the builder {project.builder}, `source` must lie within `root`, which is copied.")
        return build / project.source.relative_to(project.root)

    @classmethod
    def main_arguments(cls, project: Project, cell: Cell) -> list[str]:
        return [*cls.arguments(project, cell), "--", *cell_flags(cell)]

    @cached_property
    def workspace(self) -> CellWorkspace:
        plain, project = super().workspace, self.project
        return replace(
            plain,
            root=plain.build,
            source=self.work_folder(project, plain.build),
            originals=Originals(project.root, project.source),
            for_tests=self._for_tests,
        )

    def environment(self) -> dict[str, str]:
        # Above the copy lies the user's own repository.
        return {"GIT_CEILING_DIRECTORIES": str(self._folder)} | super().environment()

    @cached_property
    def _wrapper(self) -> Wrapper:
        return Wrapper(self.workspace, self.project.out)

    def tree(self) -> RecordedTree:
        return RecordedTree(self.workspace.build, self.project.root)

    def _calls(self) -> list[Call]:
        return read_calls(self._wrapper.home / "calls")

    def _toolchain(self) -> list[object]:
        programs = sorted(set(self._wrapper.compilers.values()))
        identities = [commands.identity(program, self.workspace.env) for program in programs]
        return [__version__, self.project.out.generation, identities]

    def configure(self, fresh: bool = False) -> Configured:
        workspace, project = self.workspace, self.project
        files.claim(workspace.build)
        workspace.logs.mkdir(exist_ok=True)
        sources = project.snapshot()
        listed = [sources.listing.files, sorted(sources.listing.folders), sources.state.files, git_state(project.root)]
        settings = [project.build_definition(self.cell), project.spec.cmake_program, variable_digests(workspace.env)]
        self._recipe = digest([listed, settings, self._toolchain(), self._surroundings()])
        notes = ignored_notes(self.cell)
        if not fresh and (record := self._take_over()):
            self._built = Built(unused=record.unused)
            self._wrapper.configure(Reuse())
            return Configured(notes=notes, reused=True)
        self._start_anew(sources)
        configured = self._run_configure()
        forget(self._calls())
        return replace(configured, notes=notes)

    def _take_over(self) -> BuildRecord | None:
        """Makes the tree as its build left it. None unless nothing has changed since."""
        build = self.workspace.build
        record = load_record(build)
        if not record or record.recipe != self._recipe:
            return None
        if any(tree_record.current_stamp(path) != then for path, then in record.outside.items()):
            return None
        calls = self._calls()
        if not ({call.record.name for call in calls}.issuperset(record.calls) and seal.remove_leftovers(build)):
            return None
        forget(call for call in calls if call.record.name not in record.calls)
        seal.seal(build)
        return record

    def _distrust(self) -> None:
        """Makes the next run start a new copy."""
        discard_record(self.workspace.build)

    def _start_anew(self, sources: Snapshot) -> None:
        build = self.workspace.build
        self._built = None
        self._distrust()  # in case emptying the tree is cut short
        files.empty(build)
        copy_sources(sources, self.project.root, build)
        # With this, a build that reaches the user's own files through `{source}` is seen to write there.
        tree_record.save(build, tree_record.TreeRecord(recipe=self._recipe, env={}, sources=sources.listing))
        self._wrapper.install()
        self._wrapper.configure(Reuse())
        cmake_shim.install(self.project, self.cell, self._wrapper)

    def _reuse(self) -> Reuse:
        workspace, tree = self.workspace, self.tree()
        program = ccache.launcher(workspace.env)
        guard = ccache.version_guard(workspace, tree)
        if program and "CCACHE_DISABLE" not in guard:
            variables = guard | ccache.new_header_guard(workspace, tree, [])
            # Without a base folder, `__FILE__` stays as the project has it.
            variables |= ccache.sharing_settings(workspace, self.project.out, tree, []) | {"CCACHE_BASEDIR": ""}
            return Reuse(ccache=(program, variables))
        # A new header may hide one that an object was made from.
        headers = [name for name in workspace.files if suffix(name) in HEADERS]
        generated = sorted(map(str, tree.generated_files()))
        variables = {name: value for name, value in workspace.env.items() if read_by_tools(name)}
        folder = files.claim(workspace.folder / "objects") / digest([headers, generated, variables, self._toolchain()])
        if not folder.exists():
            files.empty(folder.parent)
            folder.mkdir()
        return Reuse(objects=folder)

    def _run(self, what: str, command: str, env: Mapping[str, str], log: str, timeout: float) -> Ran:
        """Runs a line of shell in the copy, behind the wrapper."""
        workspace, path = self.workspace, self.workspace.logs / log
        # In this order, as the access log's own library must not be compiled through the wrapper.
        env = self._wrapper.in_front(tree_record.watching(workspace, self.project.out, env))
        # The shell must stay, as the access log takes the children of a session's leader for ninja's compilers.
        argv = ["sh", "-c", f"{command}\nexit $?"]
        with workspace.pool.slots():
            step = process.run(
                argv, cwd=workspace.source, env=env, log=path, timeout=timeout, pass_fds=workspace.pool.fds
            )
        output = read_text(path) if size_of(path) < _LARGEST_READ_WHOLE else condense(path)
        return Ran(what, step, clean(output), timeout)

    def _not_configured(self, ran: Ran) -> Configured:
        outcome = blame.blame(self.workspace, self.tree(), ran, [], "configure")
        return Configured(failures=outcome.failures, gaps=outcome.gaps)

    def build(self, targets: Sequence[str]) -> Built:
        if not self._built:
            self._built = self._compile()
        return self._built

    def _compile(self) -> Built:
        workspace = self.workspace
        self._wrapper.configure(self._reuse())
        ccache.take_counts(workspace)  # those that an interrupted build left
        ran = first = self._run_build(serial=False)
        trouble = blame.trouble_of(workspace, ran, self.tree().calls)
        may_have_raced = not ran.step.ok and self.retries_in_turn and workspace.pool.size > 1
        if (trouble or may_have_raced) and not ran.step.timed_out:
            forget(call for call in self._calls() if call.status)
            if trouble:  # ccache fails without a word when it cannot write
                self._wrapper.configure(Reuse())
            ran = self._run_build(serial=True)
        counts, tree = ccache.take_counts(workspace), self.tree()
        self._wrapper.configure(Reuse())  # tests may compile headers that the cache's guards have not seen
        built = self._outcome(tree, ran)
        if built.stopped:
            self._record(tree, "", [])
            return built
        output = read_text(workspace.logs / "configure.log") + first.output
        has_cmake_tree = bool(self.cell.cmake) and any(workspace.build.rglob("CMakeCache.txt"))
        unused = cmake_shim.unused(self.cell, self._wrapper, output, has_cmake_tree)
        self._record(tree, self._recipe if built.ok else "", unused)
        return replace(built, compilations=counts.compilations, shared=counts.hits, unused=unused)

    def _outcome(self, tree: RecordedTree, ran: Ran) -> Built:
        if not ran.step.ok or blame.trouble_of(self.workspace, ran, tree.calls):
            return blame.blame(self.workspace, tree, ran, tree.calls, "compile")
        failed = blame.passed_over(tree.calls, ran.output)
        return blame.blame(self.workspace, tree, ran, failed, "compile") if failed else Built()

    def _record(self, tree: RecordedTree, recipe: str, unused: list[str]) -> None:
        workspace = self.workspace
        build, log = workspace.build, tree_record.log_file(workspace.build)
        accesses = access_log.read(log) if log.exists() else access_log.Accesses()
        calls = self._calls()
        wrapped = {str(source.resolve()) for call in calls for source in call.sources}
        read = {path for paths in tree.recorded_includes.values() for path in paths}
        unseen = (path for path in accesses.compiled - wrapped if suffix(path) in COMPILED)
        record = BuildRecord(
            recipe=recipe,
            calls=[call.record.name for call in calls],
            outside={path: tree_record.current_stamp(path) for path in read if not path.startswith(f"{build}/")},
            read_by_scripts=self._own_names(accesses.read),
            unseen=self._own_names(unseen),
            unused=unused,
        )
        # gcc does not list what it took from a precompiled header.
        if any(call.output.suffix in (".gch", ".pch") for call in calls):
            files.remove(workspace.folder / "objects")
        tree_record.note_accesses(build)
        seal.seal(build)
        save_record(build, record)

    def _own_names(self, paths: Iterable[str]) -> list[str]:
        names = {
            self.workspace.locator.name(Path(path)) for path in paths if path.startswith(f"{self.workspace.build}/")
        }
        return sorted(name for name, own in names if own and (self.project.root / name).is_file())

    def nested(self, built: bool) -> Nested:
        """The gaps of a build that the wrapper did not see whole."""
        record, tree = load_record(self.workspace.build), self.tree()
        if not (record and self._built and self._built.ok):
            return Nested()
        if not tree.compilations:
            reason = "no compilation was recorded, so the cell's flags reached nothing"
            return Nested(
                gaps=[Gap(check="build", reason=reason, remedy=f"Check that it compiles C or C++. {_BY_NAME}")]
            )
        gaps = []
        if record.unseen:
            reason = f"{some(record.unseen, 3)} did not get the cell's flags, as the compiler was called directly"
            gaps.append(Gap(check="build", reason=reason, remedy=_BY_NAME))
        if gone := self._own_names(str(each.unit.file) for each in tree.compilations if each.unit not in tree.units):
            reason = f"the build removed the folder in which it compiled {some(gone, 3)}, so that cannot be audited"
            gaps.append(Gap(check="build", reason=reason, remedy="Have it keep its build folder, below the sources."))
        return Nested(gaps=gaps)

    def _refusal(self, what: str) -> UserError:
        reason = "the project's own scripts decide what is compiled and linked"
        return UserError(f"{what} does not work with the builder `{self.project.builder}`, as {reason}.")


def shell_line(command: str | Sequence[str], workspace: CellWorkspace) -> str:
    """A command of the matrix, with its placeholders filled in."""
    if isinstance(command, str):
        return workspace.fill(command, shlex.quote)
    return shlex.join(map(workspace.fill, command))
