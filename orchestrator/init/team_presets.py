"""Makes a proposal's build types from the project's configure presets, with a package manager if they need one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.cmake.presets import usable_presets
from orchestrator.building.environment import environment
from orchestrator.errors import UserError
from orchestrator.init import package_managers
from orchestrator.init.preset_choice import BUILT_IN, MOST_CELLS, BuildType, Choice, name_of, needs_conan, with_base
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trials
from orchestrator.matrix.config import Spec
from orchestrator.matrix.presets import Preset, Presets
from orchestrator.text import clipped, some


def _entries(preset: Preset) -> list[BuildType]:
    """Returns a preset as it is or, for a multi-config one, each configuration that its build presets name."""
    if not preset.is_multi_config:
        return [{"preset": preset.name}]
    listed = preset.variables.get("CMAKE_CONFIGURATION_TYPES", "Debug;Release").split(";")
    named = preset.configurations or listed
    bases = dict.fromkeys(BUILT_IN[name.lower()] for name in named if name.lower() in BUILT_IN)
    return [with_base(preset.name, base) for base in bases] or [{"preset": preset.name}]


def _by_turns(entries: Sequence[BuildType], presets: Presets) -> list[BuildType]:
    """Sorts entries so that the build types take turns, and a limit on their number leaves some of each."""
    seen: Counter[str] = Counter()
    turns = {}
    for entry in entries:
        kind = (entry.get("base") or presets.configure[entry["preset"]].build_type).lower()
        turns[name_of(entry)] = seen[kind]
        seen[kind] += 1
    return sorted(entries, key=lambda entry: turns[name_of(entry)])


def _with_build_type(entry: BuildType, presets: Presets) -> list[BuildType]:
    """Returns an entry, or two for one that has no build type, which Conan needs."""
    if entry.get("base") or presets.configure[entry["preset"]].build_type:
        return [entry]
    return [with_base(entry["preset"], base) for base in ("Release", "Debug")]


def _choices(trials: Trials, presets: Presets, entries: Sequence[BuildType], shared: bool) -> Iterator[Choice]:
    """Yields the search without a package manager, and then with each that the project has."""
    # A toolchain file that an earlier `conan install` has left on this machine is missing on others.
    expects_conan = shared and any(needs_conan(presets.configure[entry["preset"]]) for entry in entries)
    for with_conan in (True, False) if expects_conan else (False, True):
        choice, listed = Choice(trials, presets), entries
        if with_conan:
            listed = [each for entry in entries for each in _with_build_type(entry, presets)]
            trials.build_types |= {name_of(entry): entry for entry in listed}
            if not (shared and (manager := package_managers.conan(trials, map(name_of, listed[:MOST_CELLS])))):
                continue
            choice.manager = manager
        choice.consider_all(listed)
        yield choice
    if shared and (manager := package_managers.vcpkg(trials)):
        choice = Choice(trials, presets, manager)
        choice.consider_all(entries)
        yield choice


def _adopt(choice: Choice, proposal: Proposal) -> None:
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


def _first_that_works(choices: Iterator[Choice]) -> Choice | None:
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
    proposal.broken = choice.broken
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


def add_broken(proposal: Proposal) -> None:
    """Makes cells of the presets that fail through the project's own fault, beside the types that were tried."""
    if proposal.broken:
        names = {name_of(entry.value).lower() for entry in proposal.broken}
        usual = [Entry(entry.name, "") for entry in Spec().build_types if entry.name.lower() not in names]
        proposal.build_types = [*(proposal.build_types or usual), *proposal.broken]
