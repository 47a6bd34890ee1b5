"""Configures a CMake project on trial, to learn what a setting does."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import owned
from orchestrator.building.cmake.builder import CMakeBuilder
from orchestrator.building.cmake.trace import tracing
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.init import cross, names, shortcuts
from orchestrator.init.base_trials import BaseTrial, BaseTrials, words_of
from orchestrator.init.custom_targets import CustomTargets
from orchestrator.init.subprojects import Subproject, added_as_content, dependencies_in
from orchestrator.init.trace import Trace, read_trace
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.config import Overlay, Spec
from orchestrator.matrix.expand import expand
from orchestrator.matrix.presets import Preset
from orchestrator.project import Project
from orchestrator.sources.files import read_text
from orchestrator.stages import Stages
from orchestrator.testing.runners.ctest.declarations import declared_tests

# With a proxy that cannot be parsed, curl gives up at once and opens no connection.
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_OFFLINE = {name: "[offline" for proxy in _PROXIES for name in (proxy, proxy.upper())}
_OFFLINE |= {"no_proxy": "", "NO_PROXY": "", "GIT_ALLOW_PROTOCOL": "file", "PIP_NO_INDEX": "1"}
_OPTION = re.compile(
    r"^(?!CMAKE_|FETCHCONTENT_|CPACK_)([A-Za-z][\w.+-]*):(?:BOOL|STRING)=(.*)$", re.MULTILINE | re.ASCII
)
_TRUE, _FALSE = ("ON", "TRUE", "YES", "Y", "1"), ("OFF", "FALSE", "NO", "N", "0")


@dataclass(frozen=True)
class Trial(BaseTrial):
    """One run of CMake."""

    trace: Trace

    @cached_property
    def tree(self) -> CMakeTree:
        return CMakeTree(self.workspace.build)

    @property
    def downloads(self) -> set[str]:
        return self.trace.downloads

    @cached_property
    def custom_targets(self) -> CustomTargets:
        return CustomTargets(self.tree)

    @cached_property
    def options(self) -> dict[str, str]:
        """Returns the project's cache variables. CMake saves them also when configuring fails."""
        return dict(_OPTION.findall(read_text(self.workspace.build / "CMakeCache.txt")))

    @cached_property
    def switches(self) -> dict[str, bool]:
        return {name: value.upper() in _TRUE for name, value in self.options.items() if value.upper() in _TRUE + _FALSE}

    @cached_property
    def dependencies(self) -> list[Subproject]:
        return dependencies_in(self.tree, self.workspace.locator)

    def is_dependencys(self, path: Path) -> bool:
        """Tells whether a source or a folder of the tree belongs to a dependency."""
        return any(path.is_relative_to(folder) for dependency in self.dependencies for folder in dependency)

    def is_dependencys_option(self, name: str) -> bool:
        return name in self.trace.options and self.is_dependencys(self.trace.options[name])

    def is_option_of_content(self, name: str) -> bool:
        """Tells whether an option comes from a folder of the project's that FetchContent adds, whoever wrote that."""
        folders = added_as_content(self.tree, self.workspace.locator)
        return name in self.trace.options and any(map(self.trace.options[name].is_relative_to, folders))

    @cached_property
    def tests(self) -> dict[Path, int]:
        """Returns the number of the project's own tests below each folder that ctest can start from.

        Some enable testing in a subfolder only.
        """
        found: dict[Path, int] = {}
        for folder in sorted(file.parent for file in self.workspace.build.rglob("CTestTestfile.cmake")):
            if not any(parent in found for parent in folder.parents):
                own = {
                    (test.name, test.folder) for test in declared_tests(folder) if not self.is_dependencys(test.folder)
                }
                found |= {folder: len(own)} if own else {}
        return found

    @property
    def failed_command(self) -> str:
        """The CMake command in the project's own files at which configuring failed, if it did."""
        failure = next(iter(self.stages.configured.failures), None)
        if not (failure and failure.location and failure.location.line and failure.excerpt):
            return ""
        line = failure.excerpt.lines[failure.location.line - failure.excerpt.first_line]
        return line.partition("(")[0].strip().lower()

    @property
    def can_test(self) -> bool:
        return bool(self.tests or self.registers_tests_later) and not self.why_tests_cannot_start

    @property
    def test_count(self) -> int:
        return sum(self.tests.values())

    @cached_property
    def code_but_for_ndebug(self) -> list[str]:
        """Lists the compile commands without the tree's path and without NDEBUG."""
        commands = (re.sub(r" -[DU]NDEBUG\b", "", unit.command) for unit in self.tree.units)
        return [" ".join(command.replace(str(self.workspace.folder), "").split()) for command in commands]

    @cached_property
    def why_tests_cannot_start(self) -> str:
        tests = (test for folder in self.tests for test in declared_tests(folder))
        return cross.why_tests_cannot_start(self.tree, self.workspace, tests)

    @cached_property
    def tests_of_dependencies(self) -> int:
        """Returns how many more tests ctest would run beside the project's own."""
        return sum(self.is_dependencys(test.folder) for folder in self.tests for test in declared_tests(folder))

    @cached_property
    def registers_tests_later(self) -> bool:
        """Returns whether the build adds tests, to ctest's files or to one that they include."""
        files = (path for path in self.workspace.build.rglob("CTestTestfile.cmake") if not self.is_dependencys(path))
        included = (name for path in files for name in re.findall(r'(?m)^include\("(.*)"\)', read_text(path)))
        if not self.tests and any(Path(name).is_relative_to(self.workspace.build) for name in included):
            return (self.workspace.build / "CTestTestfile.cmake").exists()
        steps = re.findall(r"(?m)^ *POST_BUILD = .*", read_text(self.workspace.build / "build.ninja"))
        scripts = {quoted or bare for step in steps for quoted, bare in re.findall(r' -P (?:"(.*?)"|(\S+))', step)}
        enabled = (self.workspace.build / "CTestTestfile.cmake").exists()
        return enabled and any("CTestTestfile" in read_text(self.workspace.build / script) for script in scripts)

    @cached_property
    def lit_folders(self) -> list[Path]:
        folders = sorted({file.parent for file in self.workspace.build.rglob("lit.site.cfg*")})
        return [folder for folder in folders if not self.is_dependencys(folder)]


class Trials(BaseTrials[Trial]):
    """The trials of a CMake project."""

    section = "cmake"

    def __init__(
        self, project: Project, folder: Path, variables: Mapping[str, str], announce: Callable[[str], None]
    ) -> None:
        super().__init__(project, folder, variables, announce)
        self._settings: dict[str, Any] = {"cmake": dict(variables)}
        self._shortcuts = shortcuts.for_all_trials(project.source)
        self.release_type = "Release"
        self.build_types: dict[str, dict[str, Any]] = {}
        """The entries of `build_types` that are more than a name."""
        self.presets: Mapping[str, Preset] = {}

    @cached_property
    def adopted(self) -> Trial:  # type: ignore[override]
        return self.first(self.release_type)

    def first(self, build_type: str, variables: Mapping[str, str] | None = None, **keys: Any) -> Trial:
        """Configures the project as its maintainers do, with all that it downloads for that."""
        return self._configure(build_type, self._with(variables or {}, keys), self._shortcuts, online=True)

    def cell_of(self, entry: Mapping[str, Any]) -> Cell:
        return expand(Spec.model_validate({"build_types": [dict(entry)]}), presets=self.presets)[0]

    def remember(self, build_type: str, trial: Trial) -> None:
        """Lets a trial stand for a build type whose entry has since been spelled out."""
        keys = trial.project.spec.model_dump(exclude_unset=True) | {"build_types": [self.build_types[build_type]]}
        self._done[Spec.model_validate(keys).model_dump_json()] = trial

    def forget(self, name: str) -> None:
        """Leaves an adopted variable out of later trials."""
        self._settings["cmake"].pop(name, None)

    def portable(self, text: str) -> str:
        return text.replace(f"{self.project.root}/", "").replace(str(self.project.root), ".")

    def _with(self, variables: Mapping[str, str], keys: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in self._settings["cmake"].items() if variable_name(key) not in variables}
        return self._settings | dict(keys) | {"cmake": kept | dict(variables)}

    @property
    def is_large(self) -> bool:
        return len(self.adopted.tree.units) >= shortcuts.LARGE

    def attempt(
        self, variables: Mapping[str, str] | None = None, build_type: str = "", traced: bool = True, **keys: Any
    ) -> Trial:
        build_type, adopted = build_type or self.release_type, self.adopted
        preset = self.build_types.get(build_type, {}).get("preset") or self._settings.get("preset") or ""
        # Another preset or another CMake may give feature checks other results, and need other downloads.
        is_alike = preset == adopted.workspace.cell.preset
        checks = self._known_feature_checks() if is_alike and keys.keys() <= {"defines", "flags"} else []
        online = bool(adopted.downloads or self._settings.get("prepare")) or not is_alike
        return self._configure(
            build_type, self._with(variables or {}, keys), [*self._shortcuts, *checks], online, traced
        )

    def of_core(self, variables: Mapping[str, str], build_type: str = "") -> Trial:
        """Runs a quick trial of a large project, without its optional parts. Compare it only with another such."""
        core = shortcuts.core_only(self.adopted.options, self.adopted.switches)
        return self.attempt(core | dict(variables), build_type, traced=False)

    def any_of(self, cell: Cell) -> Trial:
        """Returns a trial of the cell's build type. For a large project, whichever there already is."""
        if self.is_large:
            for trial in self._done.values():
                if trial.workspace.cell.id == cell.id and not trial.error:
                    return trial
            if not (core := self.of_core(cell.cmake, cell.settings["build_type"])).error:
                return core
        return self.of_cell(cell)

    def value_for(self, name: str, wanted: bool) -> str:
        return names.value_for(name, wanted)

    def why_unreliable(self, name: str, on: str, off: str, core_type: str = "") -> str:
        """Returns why a switch cannot be relied on, or an empty string. `core_type` is for a large project."""
        if self.is_large:
            cores = [self.of_core({name: value}, core_type) for value in (on, off)]
            if not any(core.error for core in cores) and cores[0].code != cores[1].code:
                return ""
        return super().why_unreliable(name, on, off)

    def adopt(self, trial: Trial) -> None:
        spec = trial.project.spec
        self._settings = spec.model_dump(include={"cmake", "preset", "prepare", "cmake_program"})
        self.adopted = trial

    def _known_feature_checks(self) -> list[str]:
        """Returns the CMake arguments that reuse the adopted trial's feature checks."""
        script = shortcuts.feature_checks(read_text(self.adopted.workspace.build / "CMakeCache.txt"))
        if self.adopted.error or not script:
            return []
        path = self.adopted.workspace.scratch / "feature-checks.cmake"
        owned.write_atomically(path, script)
        return ["-C", str(path)]

    def _configure(
        self, build_type: str, settings: dict[str, Any], shortcut: Sequence[str], online: bool, traced: bool = True
    ) -> Trial:
        spec = Spec.model_validate(settings | {"build_types": [self.build_types.get(build_type, build_type)]})
        if (key := spec.model_dump_json()) not in self._done:
            project = replace(self.project, spec=spec, cells=expand(spec, presets=self.presets))
            words = [
                build_type,
                spec.preset,
                "with `prepare`" * bool(spec.prepare),
                spec.cmake_program,
                *words_of(spec),
            ]
            self._announce(" ".join(filter(None, words)))
            cell = project.cells[0] if online else project.cells[0].overlaid(Overlay(env=_OFFLINE))
            trial = self._run(project, cell, shortcut, traced)
            if trial.error and shortcut:  # which may be to blame
                trial = self._run(project, cell, [], traced)
            self._done[key] = trial
        return self._done[key]

    def _run(self, project: Project, cell: Cell, arguments: Sequence[str], traced: bool) -> Trial:
        def prepare(stages: Stages) -> None:
            assert isinstance(stages.builder, CMakeBuilder), "these are the trials of a CMake project"
            stages.builder.extra_arguments = [*arguments, *tracing(_trace_file(stages))] if traced else arguments

        stages, error = self._configured(project, cell, prepare)
        trace = read_trace(_trace_file(stages), stages.builder.project.root)
        owned.remove(_trace_file(stages))
        return Trial(stages, error, trace)


def _trace_file(stages: Stages) -> Path:
    return stages.workspace.scratch / "trace.json"
