"""Makes the build types from a project's configure presets: those that work here, and one that adds asserts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.cmake.presets import TOOLCHAIN, usable_presets
from orchestrator.building.environment import environment, find_program
from orchestrator.errors import UserError
from orchestrator.init import package_managers
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.remedy import Remedy
from orchestrator.init.trials import Trial, Trials
from orchestrator.matrix.cells import DERIVED
from orchestrator.matrix.config import BUILT_IN_TYPES, name_for
from orchestrator.matrix.presets import Preset, Presets
from orchestrator.text import clipped, some

MOST_CELLS = 8
_MOST_TRIALS = 24
# Configuring does not try these programs, and every compilation would fail without them.
_RUNS_WITH_COMPILER = re.compile(
    r"CMAKE_(C|CXX|CUDA)_(CLANG_TIDY|CPPCHECK|CPPLINT|INCLUDE_WHAT_YOU_USE|(COMPILER|LINKER)_LAUNCHER)"
)
_ASKS_NOTHING = re.compile(
    r"add_(?!subdirectory)\w+|(target|set)_\w+|install|export|configure_file|if|elseif|list|math"
)
_BUILT_IN = {name.lower(): name for name in BUILT_IN_TYPES if name != "RelWithAsserts"}

BuildType = dict[str, Any]
"""An entry of `build_types`."""


def _name(entry: BuildType) -> str:
    return str(entry.get("name") or name_for(entry["preset"]))


def _entries(preset: Preset) -> list[BuildType]:
    """Returns a preset as it is or, for a multi-config one, each configuration that its build presets name."""
    if not preset.is_multi_config:
        return [{"preset": preset.name}]
    listed = preset.variables.get("CMAKE_CONFIGURATION_TYPES", "Debug;Release").split(";")
    named = preset.configurations or listed
    bases = dict.fromkeys(_BUILT_IN[name.lower()] for name in named if name.lower() in _BUILT_IN)
    return [_with_base(preset.name, base) for base in bases] or [{"preset": preset.name}]


def _with_base(preset: str, base: str) -> BuildType:
    return {"name": f"{name_for(preset)[:48]}-{base}", "preset": preset, "base": base}


def _renamed(entry: BuildType, name: str, asserts: str) -> BuildType:
    return {"name": name, **{key: value for key, value in entry.items() if key != "name"}, "asserts": asserts}


def _by_turns(entries: Sequence[BuildType], presets: Presets) -> list[BuildType]:
    """Sorts entries so that the build types take turns, and a limit on their number leaves some of each."""
    seen: Counter[str] = Counter()
    turns = {}
    for entry in entries:
        kind = (entry.get("base") or presets.configure[entry["preset"]].build_type).lower()
        turns[_name(entry)] = seen[kind]
        seen[kind] += 1
    return sorted(entries, key=lambda entry: turns[_name(entry)])


def _missing_programs(trial: Trial) -> dict[str, str]:
    """Returns the linters and launchers that are not installed, by the variables that name them."""
    named = {name: value for name, value in trial.tree.variables.items() if _RUNS_WITH_COMPILER.fullmatch(name)}
    programs = {name: value.partition(";")[0] for name, value in named.items() if value}
    return {name: program for name, program in programs.items() if not find_program(program, trial.workspace.env)}


def is_projects_fault(trial: Trial) -> bool:
    """Tells whether a trial failed at a command that asks nothing of the machine, such as `add_library`."""
    if not trial.error or re.search("NOTFOUND|IMPORTED|not found", trial.error):
        return False
    return bool(_ASKS_NOTHING.fullmatch(trial.failed_command) or re.search("Parse error|Unknown CMake", trial.error))


def _settings(trial: Trial) -> tuple[str, ...]:
    return tuple(trial.workspace.cell.settings[name] for name in DERIVED)


@dataclass
class _Choice:
    """The search among the presets of one project."""

    trials: Trials
    presets: Presets
    manager: Remedy = field(default_factory=Remedy)
    """The settings of a package manager, which all cells get."""
    taken: dict[str, Trial] = field(default_factory=dict)
    left_out: list[Entry] = field(default_factory=list)
    broken: list[Entry] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)
    _tried: dict[str, Trial] = field(default_factory=dict)

    def _why_not(self, trial: Trial) -> str:
        if trial.error:
            return f"It does not configure here: {clipped(trial.error, 300)}"
        if not trial.tree.units and any(other.tree.units for other in self.taken.values()):
            return "It compiles nothing."
        if missing := sorted(set(_missing_programs(trial).values())):
            return f"It needs {some(missing, 3)}, which is not on PATH."
        for name, other in self.taken.items():
            if self._substance(other) == self._substance(trial):
                but = ", unless `conan install` is given other arguments for it" if self.manager.keys else ""
                return f"It builds and tests the same as {name}{but}."
        return ""

    def _substance(self, trial: Trial) -> object:
        """Returns all that a preset's cell builds and tests with."""
        preset = self.presets.configure[trial.workspace.cell.preset]
        tests = [[each.environment, each.get("filter")] for each in self.presets.of(preset, "test")]
        return trial.stages.configured.generated, preset.environment, tests

    def _stated(self, entry: BuildType, trial: Trial) -> BuildType:
        """Returns the entry with what only configuring has shown, so that `list` and `when` know it too."""
        expected, real = trial.project.cells[0], trial.workspace.cell
        if expected.base_type != real.base_type and real.base_type.lower() in _BUILT_IN:
            entry = entry | {"base": _BUILT_IN[real.base_type.lower()]}
            expected = self.trials.cell_of(entry | {"name": _name(entry)})
        return entry | {name: real.settings[name] for name in DERIVED if real.settings[name] != expected.settings[name]}

    def consider(self, entry: BuildType, is_added: bool = False) -> bool:
        """Tries an entry, and takes it or leaves it out. Returns whether it took it."""
        name, types = _name(entry), self.trials.build_types
        if name.lower() in map(str.lower, self.taken):
            return False
        preset, types[name] = self.presets.configure[entry["preset"]], entry
        if TOOLCHAIN in self.manager.cmake and TOOLCHAIN in preset.variables and not _needs_conan(preset):
            reason = "Its toolchain file would give way to the package manager's."
            self.left_out.append(Entry(entry, reason, verified=False))
            return False
        trial = self._tried[name] = self.manager.first(self.trials, name)
        if is_projects_fault(trial) and not is_added:
            self.broken.append(
                Entry(entry, f"It does not configure, which `run` will report: {clipped(trial.error, 300)}")
            )
            return False
        if reason := self._why_not(trial):
            if trial.error or not is_added:
                self.left_out.append(Entry(entry, reason, verified=False))
            return False
        types[name], self.taken[name] = self._stated(entry, trial), trial
        self.trials.remember(name, trial)
        return True

    def consider_all(self, entries: Sequence[BuildType]) -> None:
        for number, entry in enumerate(entries):
            if len(self.taken) < MOST_CELLS and number < _MOST_TRIALS:
                self.consider(entry)
            else:
                self.left_out.append(Entry(entry, "It was not tried, as there are so many.", verified=False))
        self._take_release_without_linter()

    def _take_release_without_linter(self) -> None:
        """Takes the team's own release where only a linter or a launcher kept it out, as those change no code."""
        if any(_settings(trial)[0] == "off" for trial in self.taken.values()):
            return
        for left in self.left_out:
            trial = self._tried.get(_name(left.value))
            if trial and not trial.error and _settings(trial)[0] == "off" and (missing := _missing_programs(trial)):
                self.left_out.remove(left)
                self.remarks[_name(left.value)] = (
                    f"Without {some(sorted(set(missing.values())), 3)}, which is not on PATH."
                )
                self.consider(left.value | {"cmake": dict.fromkeys(missing, "")})
                return

    def best(self, asserts: str, optimized: str) -> str | None:
        """Returns the plainest of the taken types with these settings: a native one, with tests, without sanitizers."""

        def rank(name: str) -> tuple[bool, ...]:
            trial = self.taken[name]
            is_instrumented = any(re.search(r" (-fsanitize=|--coverage)", unit.command) for unit in trial.tree.units)
            return not trial.can_test, bool(trial.why_tests_cannot_start), is_instrumented

        fitting = (name for name, trial in self.taken.items() if _settings(trial) == (asserts, optimized))
        return min(fitting, key=rank, default=None)

    def _first(self, *sides: tuple[str, str]) -> str | None:
        """Returns the best type of the first side that has one. One that can test comes before all others."""
        found = list(filter(None, (self.best(*side) for side in sides)))
        return min(found, key=lambda name: not self.taken[name].can_test, default=None)

    def _add(self, entry: BuildType, remark: str) -> bool:
        self.remarks[_name(entry)] = remark
        return self.consider(entry, is_added=True) and _settings(self.taken[_name(entry)])[0] == "off"

    def _release(self) -> str | None:
        """Returns the type with NDEBUG to compare with. It adds one if there is none, or none that has the tests."""
        release, model = self._first(("off", "on"), ("off", "off")), self._first(("on", "off"), ("on", "on"))
        if not model or (release and self.taken[release].can_test >= self.taken[model].can_test):
            return release
        remark = (
            f"No preset {'with NDEBUG has tests that can run' if release else 'has NDEBUG'}, so this adds a release."
        )
        added = _with_base(self.trials.build_types[model]["preset"], "Release")
        if self._add(added, remark):
            return _name(added)
        # The project keeps NDEBUG out of its release.
        model = self._first(("on", "on"), ("on", "off")) or model
        added = _renamed(self.trials.build_types[model], f"{model[:56]}-ndebug", asserts="off")
        return _name(added) if self._add(added, remark) else release

    def complete(self) -> tuple[str, str]:
        """Adds what tells asserts from optimization. Returns the names of a release and of its twin with asserts."""
        if not (release := self._release()):
            return next(iter(self.taken)), next(iter(self.taken))
        name = f"{release[:56]}-asserts"
        plain = self.taken[release].code_but_for_ndebug
        for other, trial in self.taken.items():
            if plain and _settings(trial)[0] == "on" and trial.code_but_for_ndebug == plain:
                return release, other
        self.trials.build_types[name] = _renamed(self.trials.build_types[release], name, asserts="on")
        self.remarks[name] = f"{release} without NDEBUG. It tells what asserts change from what optimization does."
        return release, name


def _needs_conan(preset: Preset) -> bool:
    return preset.variables.get(TOOLCHAIN, "").endswith(package_managers.CONAN_TOOLCHAIN)


def _with_build_type(entry: BuildType, presets: Presets) -> list[BuildType]:
    """Returns an entry, or two for one that has no build type, which Conan needs."""
    if entry.get("base") or presets.configure[entry["preset"]].build_type:
        return [entry]
    return [_with_base(entry["preset"], base) for base in ("Release", "Debug")]


def _choices(trials: Trials, presets: Presets, entries: Sequence[BuildType], shared: bool) -> Iterator[_Choice]:
    """Yields the search without a package manager, and then with each that the project has."""
    # A toolchain file that an earlier `conan install` has left on this machine is missing on others.
    expects_conan = shared and any(_needs_conan(presets.configure[entry["preset"]]) for entry in entries)
    for with_conan in (True, False) if expects_conan else (False, True):
        choice, listed = _Choice(trials, presets), entries
        if with_conan:
            listed = [each for entry in entries for each in _with_build_type(entry, presets)]
            trials.build_types |= {_name(entry): entry for entry in listed}
            if not (shared and (manager := package_managers.conan(trials, map(_name, listed[:MOST_CELLS])))):
                continue
            choice.manager = manager
        choice.consider_all(listed)
        yield choice
    if shared and (manager := package_managers.vcpkg(trials)):
        choice = _Choice(trials, presets, manager)
        choice.consider_all(entries)
        yield choice


def _adopt(choice: _Choice, proposal: Proposal) -> None:
    trials = choice.trials
    own = set(choice.taken)
    release, twin = choice.complete()
    proposal.added_types = {release, twin} - own
    debug = choice.best("on", "off") or twin
    trials.release_type, trials.type_with_asserts, trials.debug_type = release, twin, debug
    trials.adopt(choice.taken[release])
    choice.manager.add_to(proposal)
    middle = (name for name in choice.taken if name != debug)
    for name in dict.fromkeys([release, twin, *middle, debug]):
        proposal.build_types.append(Entry(trials.build_types[name], choice.remarks.get(name, "")))
    proposal.presets = trials.presets


def _first_that_works(choices: Iterator[_Choice]) -> _Choice | None:
    """Returns the first search that took a preset, or else the very first, for its reasons."""
    first = None
    for choice in choices:
        if choice.taken:
            return choice
        first = first or choice
    return first


def adopt(trials: Trials, proposal: Proposal, shared: bool) -> bool:
    """Makes the build types from the `shared` presets, or else from the user's own. Returns whether any works here."""
    project = trials.project
    env = environment(project.cells[0])
    try:
        presets = Presets(project.source, env)
        usable = usable_presets(cmake_program(project), project.source, env) if presets.files else []
    except UserError as error:  # CMake configures without them
        proposal.remarks += [f"The presets were not used. {clipped(trials.portable(str(error)), 300)}"] * shared
        return False
    visible = (preset for preset in presets.configure.values() if not preset.fields.get("hidden"))
    wanted = [preset for preset in visible if (preset.file in presets.shared_files) == shared]
    usable = [preset.name for preset in wanted if preset.name in usable and preset.can_use_ninja]
    if others := [preset.name for preset in wanted if preset.name not in usable]:
        proposal.remarks.append(f"Left out, as they are for other systems: the presets {some(others, 12)}.")
    entries = [entry for preset in wanted if preset.name in usable for entry in _entries(preset)]
    trials.presets = presets.configure
    if not (entries and (choice := _first_that_works(_choices(trials, presets, _by_turns(entries, presets), shared)))):
        return False
    if choice.taken:
        _adopt(choice, proposal)
        proposal.has_test_presets = any(presets.of(presets.configure[cell.preset], "test") for cell in proposal.cells())
        if not shared:
            proposal.remarks.append("The presets are those of CMakeUserPresets.json, which other machines may lack.")
    else:
        trials.build_types.clear()
        # The presets show that this is where the team's dependencies come from.
        if choice.manager.keys and not (trial := choice.manager.first(trials, trials.release_type)).error:
            trials.adopt(trial)
            choice.manager.add_to(proposal)
    proposal.left_out = choice.left_out
    if choice.taken:
        proposal.broken = choice.broken
    else:
        proposal.left_out += [replace(entry, verified=False) for entry in choice.broken]
    return bool(choice.taken)


def drop_broken(trials: Trials, proposal: Proposal) -> None:
    """Leaves out the presets that no longer configure, now that the matrix has variables of its own."""
    needed = (trials.release_type, trials.type_with_asserts)
    for cell, entry in zip(proposal.cells(), list(proposal.build_types), strict=True):
        if cell.id not in needed and (error := trials.of_cell(cell).error):
            reason = f"It does not configure with the variables below: {clipped(error, 300)}"
            proposal.build_types.remove(entry)
            proposal.left_out.append(Entry(entry.value, reason, verified=False))
            if cell.id == trials.debug_type:
                trials.debug_type = trials.type_with_asserts


def spare_own_variables(trials: Trials, proposal: Proposal, names: Iterable[str]) -> None:
    """Keeps these variables of the matrix from the presets that set them, which stay as the team builds them."""
    cells = proposal.cells()
    for name in names:
        as_they_are = (cell for cell in cells if cell.id not in proposal.added_types)
        if spared := [cell.id for cell in as_they_are if name in proposal.presets[cell.preset].variables]:
            entry = proposal.cmake.pop(name)
            trials.forget(name)
            if others := [cell.id for cell in cells if cell.id not in spared]:
                override = {"when": {"build_type": others}, "cmake": {name: entry.value}}
                proposal.overrides.append(Entry(override, f"{entry.remark} {some(spared, 4)} set it otherwise."))
