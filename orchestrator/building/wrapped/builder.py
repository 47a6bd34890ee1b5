"""The part that the pip builder and the commands builder share.

The project's own scripts build a copy of the sources, and a wrapper in front of the compiler makes that build the
cell's. Nothing says what such scripts depend on, so any change starts a new copy, and only ccache saves work.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from orchestrator import process
from orchestrator.building import ccache, dependencies, inventory, reuse, source_copy, tree_record
from orchestrator.building.builder import Builder, Built, Configured, Nested
from orchestrator.building.environment import ignored_notes, variable_hashes
from orchestrator.building.prepare import prepare
from orchestrator.building.source_copy import Contents
from orchestrator.building.workspace import CellWorkspace, Originals
from orchestrator.building.wrapped import blame, cmake_shim, own_flags, provenance
from orchestrator.building.wrapped.blame import CommandRun
from orchestrator.building.wrapped.calls import Call, read_calls, remove_records
from orchestrator.building.wrapped.record import BuildRecord, load_record, save_record
from orchestrator.building.wrapped.tree import RecordedTree
from orchestrator.building.wrapped.wrapper import Wrapper, cell_flags
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import clean
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results.model import Gap
from orchestrator.sources.files import read_text, size_of
from orchestrator.text import some

_LARGEST_READ_WHOLE = 1 << 24
_BY_NAME = "Have the build call its compiler by name or as $CC, and not by its path."
_NO_OLD_OBJECTS = "Remove what your own build left, or have git ignore it. List a prebuilt dependency under `keep`."


class WrappedBuilder(Builder):
    """Builds a cell in its own copy of the sources. A subclass gives the two commands."""

    retries_serially = False
    """The build runs in parallel though it may not be written for that, so a failure counts only in a serial one."""
    suites_build = False
    """As in `CellWorkspace`."""
    _built: Built | None = None
    _compiled_by_configure: Sequence[str] = ()
    _read_by_configure: Collection[str] = ()

    @abstractmethod
    def _run_configure(self) -> Configured:
        """Does what comes before the build, in the new copy."""

    @abstractmethod
    def _run_build(self, serial: bool) -> CommandRun:
        """Runs the build command once."""

    @abstractmethod
    def _tool_identity(self) -> object:
        """Returns a value that changes with the tools that the build depends on, beside the compilers."""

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
            suites_build=self.suites_build,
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

    @cached_property
    def _contents(self) -> Contents:
        project = self.project
        return source_copy.contents(project, project.kept_paths(), project.writes().files)

    def _recipe(self) -> str:
        project = self.project
        settings = [
            project.build_definition(self.cell),
            project.spec.cmake_program,
            variable_hashes(self.workspace.env),
        ]
        return reuse.recipe_hash(
            project, self._contents.model_dump(), settings, self._wrapper.compilers, self._tool_identity()
        )

    def reuse(self) -> Configured | None:
        """Restores the tree to how its build left it, if nothing has changed since."""
        build = self.workspace.build
        record, built = dependencies.record_accesses(build), load_record(build)
        if not (
            record and built and built.ok and reuse.dependencies_unchanged(record, self._recipe(), self.workspace.env)
        ):
            return None
        # Through `{source}`, a build may reach files that its copy lacks.
        sources, calls = self.project.list_files(), self._calls()
        touched = record.sources.changes(sources)
        if any(path in touched for path in [*record.read, *record.looked_at]):
            return None
        if not ({call.record.name for call in calls}.issuperset(built.calls) and inventory.remove_leftovers(build)):
            return None
        remove_records(call for call in calls if call.record.name not in built.calls)
        inventory.save(build)
        record.sources = sources
        tree_record.save(build, record)
        self._built, self._wrapper.own_flags = Built(unused=built.unused), own_flags.load(self._folder)
        self._wrapper.configure()
        return Configured(notes=ignored_notes(self.cell), reused=True)

    def configure(self) -> Configured:
        workspace, project = self.workspace, self.project
        workspace.logs.mkdir(exist_ok=True)
        self._built, self._wrapper.own_flags = None, own_flags.load(self._folder)
        reuse.start_new_tree(project, workspace, self._recipe(), workspace.env)
        source_copy.fill(self._contents, project.root, project.root, workspace.build)
        workspace.source.mkdir(parents=True, exist_ok=True)
        if stopped := prepare(project, workspace):
            return stopped
        self._wrapper.install()
        self._wrapper.configure(logs_compilations=True)
        cmake_shim.install(project, self.cell, self._wrapper)
        configured = self._run_configure()
        calls = self._calls()
        self._compiled_by_configure = sorted({source.name for call in calls for source in call.sources})
        self._read_by_configure = dependencies.paths_read(workspace.build)
        remove_records(calls)
        if record := dependencies.record_accesses(workspace.build):
            record.compiled.clear()  # by probes
            tree_record.save(workspace.build, record)
        return replace(configured, notes=ignored_notes(self.cell))

    def _ccache_variables(self) -> dict[str, str]:
        workspace, tree = self.workspace, self.tree()
        if not ccache.launcher(workspace.env):
            return {}
        safety = ccache.safety_variables(workspace, self.project.out, tree, self._wrapper.usual_compilers)
        # Without a base folder, `__FILE__` stays as the project has it.
        return safety | ccache.sharing_variables(workspace, self.project.out, tree, False) | {"CCACHE_BASEDIR": ""}

    def _run(self, what: str, command: str, env: Mapping[str, str], log: str, timeout: float) -> CommandRun:
        """Runs a line of shell in the copy, behind the wrapper."""
        workspace, path = self.workspace, self.workspace.logs / log
        # In this order, as the access log's own library must not be compiled through the wrapper.
        env = self._wrapper.wrapped_environment(dependencies.logged_environment(workspace, self.project.out, env))
        # The shell must stay, as the access log takes the children of a session's leader for ninja's compilers.
        argv = ["sh", "-c", f"{command}\nexit $?"]
        with workspace.pool.slots():
            step = process.run(
                argv, cwd=workspace.source, env=env, log=path, timeout=timeout, pass_fds=workspace.pool.fds
            )
        output = read_text(path) if size_of(path) < _LARGEST_READ_WHOLE else condense(path)
        return CommandRun(what, step, clean(output), timeout)

    def _not_configured(self, ran: CommandRun) -> Configured:
        outcome = blame.blame(self.workspace, self.tree(), ran, [], "configure")
        return Configured(failures=outcome.failures, gaps=outcome.gaps)

    def build(self, targets: Sequence[str]) -> Built:
        if not self._built:
            self._built = self._compile()
        return self._built

    def _compile(self) -> Built:
        """Builds, and a second time if the first shows that the project gives some files flags of their own."""
        built, seen = self._compile_once(), own_flags.infer(self.tree().calls, self.cell)
        if built.gaps or seen == self._wrapper.own_flags:
            return built
        own_flags.save(self._folder, seen)
        return self._compile_in_new_tree()

    def _compile_in_new_tree(self, serial: bool = False) -> Built:
        configured = self.configure()
        if not configured.ok:
            return Built(configured.failures, configured.gaps, stopped=True)
        return self._compile_once(serial)

    def _compile_once(self, serial: bool = False) -> Built:
        workspace = self.workspace
        self._wrapper.configure(self._ccache_variables())
        ccache.pop_counts(workspace)  # those that an interrupted build left
        ran = first = self._run_build(serial)
        error = blame.command_error(workspace, ran, self.tree().calls)
        may_have_raced = not ran.step.ok and self.retries_serially and workspace.pool.size > 1 and not serial
        if (error or may_have_raced) and not ran.step.timed_out:
            remove_records(call for call in self._calls() if call.status)
            if error:  # ccache fails without a word when it cannot write
                self._wrapper.configure()
            ran = self._run_build(serial=True)
            # make takes the file that a failed recipe left behind for a finished one.
            if ran.step.ok and not error:
                return self._compile_in_new_tree(serial=True)
        counts, tree = ccache.pop_counts(workspace), self.tree()
        self._wrapper.configure()  # tests may compile headers that were not checked for modules
        built = self._outcome(tree, ran)
        if built.stopped:
            self._record(tree, False, [])
            return built
        output = read_text(workspace.logs / "configure.log") + first.output
        has_cmake_tree = bool(self.cell.cmake) and any(workspace.build.rglob("CMakeCache.txt"))
        unused = cmake_shim.unused(self.cell, self._wrapper, output, has_cmake_tree)
        self._record(tree, built.ok, unused)
        return replace(built, compilations=counts.compilations, shared=counts.hits, unused=unused)

    def _outcome(self, tree: RecordedTree, ran: CommandRun) -> Built:
        if not ran.step.ok or blame.command_error(self.workspace, ran, tree.calls):
            return blame.blame(self.workspace, tree, ran, tree.calls, "compile")
        failed = blame.ignored_failures(self.workspace, tree.calls, ran.output)
        return blame.blame_calls(self.workspace, tree, ran, failed) if failed else Built()

    def _record(self, tree: RecordedTree, ok: bool, unused: list[str]) -> None:
        build, read = self.workspace.build, dependencies.paths_read(self.workspace.build)
        if record := dependencies.record_accesses(build):
            dependencies.record_headers(record, tree.recorded_includes)
            dependencies.record_compilers(record, [each.unit for each in tree.compilations], self.workspace.env)
            tree_record.save(build, record)
        inventory.save(build)
        built = BuildRecord(
            ok=ok,
            calls=[call.record.name for call in self._calls()],
            compiled_by_configure=list(self._compiled_by_configure),
            read_by_scripts=self._own_names({*read, *self._read_by_configure}),
            unused=unused,
        )
        save_record(build, built)

    def _own_names(self, paths: Iterable[str]) -> list[str]:
        names = {
            self.workspace.locator.name(Path(path)) for path in paths if path.startswith(f"{self.workspace.build}/")
        }
        return sorted(name for name, own in names if own and (self.project.root / name).is_file())

    def nested(self, built: bool) -> Nested:
        """Returns the gaps of a build that the wrapper saw only in part."""
        record, tree = load_record(self.workspace.build), self.tree()
        if not (record and self._built and self._built.ok):
            return Nested()
        if not tree.compilations:
            reason = "no compilation was recorded, so the cell's flags reached nothing"
            remedy = f"Check that it compiles C or C++. {_BY_NAME} {_NO_OLD_OBJECTS}"
            return Nested(gaps=[Gap(check="build", reason=reason, remedy=remedy)])
        gaps = []
        if unseen := provenance.unrecorded_sources(self.project, self.workspace, self._calls(), record):
            reason = (
                f"{some(unseen, 3)} did not get the cell's flags, as no recorded call of the compiler made its object"
            )
            gaps.append(Gap(check="build", reason=reason, remedy=f"{_BY_NAME} {_NO_OLD_OBJECTS}"))
        if gone := self._own_names(str(each.unit.file) for each in tree.compilations if each.unit not in tree.units):
            reason = f"the build removed the folder in which it compiled {some(gone, 3)}, so that cannot be audited"
            gaps.append(Gap(check="build", reason=reason, remedy="Have it keep its build folder, below the sources."))
        return Nested(gaps=gaps)

    def _unsupported(self, what: str) -> UserError:
        reason = "the project's own scripts decide what is compiled and linked"
        return UserError(f"{what} does not work with the builder `{self.project.builder}`, as {reason}.")
