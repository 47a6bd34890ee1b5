"""Finds what turns a project's asserts on where it is not enough to leave NDEBUG out.

Names and text give the guesses. One is adopted only if a trial with it has more live asserts, and still builds.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic

from orchestrator.building.registry import COMMANDS
from orchestrator.errors import NoVerdictError
from orchestrator.init import names, shortcuts
from orchestrator.init.assert_defines import guessed_defines, guessed_edits
from orchestrator.init.assert_hints import Hints
from orchestrator.init.assert_options import guessed_options
from orchestrator.init.assert_survey import Family, Line, Survey
from orchestrator.init.base_trials import BaseTrials, T, words_of
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.matrix.config import Overlay
from orchestrator.matrix.reach import SMALL_BUILD
from orchestrator.stages import Plan
from orchestrator.text import clipped, some

_MOST_FAMILIES = 8
_RARE = 10  # live asserts, for each one of a macro that is off
_MOST_OPTIONS = 5  # trials, for one family
_MOST_EDITS = 3
_WITH_ASSERTS = {"asserts": "on"}
# For a project that gives its asserts to the Debug type alone, as in a header that it generates.
_AS_DEBUG = {
    "cmake": Overlay(cmake={"CMAKE_BUILD_TYPE": "Debug"}, flags=["-O2"]),
    "meson": Overlay(options={"buildtype": "debug", "optimization": "2"}),
}


@dataclass(frozen=True)
class _Rejected:
    """A guess that seems right and is not adopted, so that the user decides."""

    overlay: Overlay
    reason: str


def _override(when: dict[str, str], overlay: Overlay) -> dict[str, object]:
    return {"when": when, **overlay.model_dump(exclude_defaults=True)}


class _Search(Generic[T]):
    """The search in one project. Each switch that it finds goes into the proposal, and so into all later trials."""

    def __init__(self, trials: BaseTrials[T], proposal: Proposal, hints: Hints) -> None:
        self._trials, self._proposal, self._hints = trials, proposal, hints
        self._surveys: dict[int, Survey] = {}
        self._found: set[str] = set()
        """The switches that are set by now."""
        self._rejected: dict[str, _Rejected] = {}
        self._tried: list[tuple[Family, Overlay]] = []

    def _trial(self, *overlays: Overlay, build_type: str = "") -> T:
        wanted = build_type or self._trials.type_with_asserts
        cell = next(cell for cell in self._proposal.cells() if cell.id == wanted)
        return self._trials.of_cell(cell.overlaid(*overlays))

    def _survey(self, trial: T) -> Survey:
        if id(trial) not in self._surveys:
            first = next(iter(self._surveys.values()), None)
            survey = Survey(trial, first)
            if not survey.is_whole and self._hints.may_have_switch and len(trial.tree.units) < shortcuts.LARGE:
                self._trials.build(trial, Plan("headers"))
                survey = Survey(trial, first)
            self._surveys[id(trial)] = survey
        return self._surveys[id(trial)]

    @property
    def _current(self) -> Survey:
        return self._survey(self._trial())

    @property
    def _debug(self) -> Survey:
        trial = self._trial(build_type=self._trials.debug_type)
        return self._current if trial.error else self._survey(trial)

    def _working_defines(self, family: Family) -> Iterator[Overlay]:
        """Yields the defines with which the preprocessor leaves some of the family's asserts in."""
        survey = self._current
        for overlay in guessed_defines(family, survey, self._debug):
            if survey.turns_on([*(f"-D{define}" for define in overlay.defines), *overlay.flags], family.lines):
                yield overlay

    def _is_extra(self, family: Family) -> bool:
        """Tells whether a macro is one for hunting a fault, beside the asserts that the project usually has."""
        is_rare = _RARE * len(family.lines) < len(self._current.live) and names.distance_from_asserts(family.macro) > 0
        return (is_rare or names.sounds_slow(family.macro)) and family.lines.isdisjoint(self._debug.live)

    def _guesses(self, family: Family) -> Iterator[Overlay]:
        """Yields the guesses from the one that changes least."""
        survey = self._current
        is_generated = bool(survey.generated_names(family.switches))
        found = guessed_options(family, survey) if family.is_mostly_off or is_generated else []
        options = [(each.name, overlay) for each in found for overlay in each.overlays if self._is_open(overlay)]
        # A define would pass by a generated header, which clients and the project's scripts go by.
        first = [overlay for name, overlay in options if is_generated or not names.distance_from_asserts(name)]
        later = [overlay for _, overlay in options if overlay not in first]
        yield from first[:_MOST_OPTIONS]
        yield from self._working_defines(family)
        yield from later[: max(_MOST_OPTIONS - len(first), 0)]
        if self._proposal.builder == COMMANDS:
            yield from islice(guessed_edits(family, survey), _MOST_EDITS)
        elif family.is_mostly_off and family.lines & self._debug.live:
            yield _AS_DEBUG[self._proposal.builder]

    def _is_open(self, overlay: Overlay) -> bool:
        """Tells whether a guess leaves alone what the user and the earlier trials have set."""
        taken = self._trials.given.union(self._proposal.cmake, self._proposal.options)
        return taken.isdisjoint([*overlay.cmake, *overlay.options])

    def _is_built_whole(self, trial: T) -> bool:
        return self._trials.builds_every_trial or len(trial.tree.units) <= SMALL_BUILD

    def _build_errors(self, trial: T) -> list[str]:
        """Builds a trial, or compiles its sample where that would take long. Returns what went wrong."""
        if not self._is_built_whole(trial):
            return [f"{unit.file.name} does not compile" for unit in self._survey(trial).units if unit.is_broken]
        self._trials.build(trial, Plan("build"))
        outcomes = list(filter(None, [trial.stages.built, trial.stages.builder.built_by_tests()]))
        if gaps := [gap for built in outcomes for gap in built.gaps]:
            raise NoVerdictError(gaps[0].reason)
        return [failure.message for built in outcomes for failure in built.failures]

    def _why_not(self, trial: T) -> str:
        """Returns why a trial that has more asserts cannot be adopted, or an empty string."""
        if errors := self._build_errors(trial):
            # An error that is there without the switch says nothing about it.
            known = self._build_errors(self._trial())
            if new := [error for error in errors if error not in known]:
                return f"with this switch the project does not build: {clipped(new[0], 300)}"
        return "this switch turns others off." if self._current.live - self._survey(trial).live else ""

    def _cells_for(self, overlay: Overlay, gained: set[Line]) -> dict[str, str]:
        """Returns the selector of the cells that get a switch. Debug is spared one that it needs not or cannot use."""
        debug = self._debug
        if overlay.defines and set(overlay.defines) <= set(debug.defines.values()):
            return _WITH_ASSERTS
        if gained & debug.live or self._trials.why_rejected(self._trial(overlay, build_type=self._trials.debug_type)):
            return {"build_type": self._trials.type_with_asserts if self._proposal.build_types else "RelWithAsserts"}
        return _WITH_ASSERTS

    def _adopts(self, family: Family, overlay: Overlay) -> bool:
        """Tries a guess, and adds it to the proposal if it holds."""
        self._tried.append((family, overlay))
        if names.sounds_slow(" ".join(words_of(overlay))):
            self._rejected.setdefault(family.macro, _Rejected(overlay, "the name of this switch says that it is slow."))
            return False
        trial = self._trial(overlay)
        is_ignored = not overlay.cmake.keys().isdisjoint(trial.stages.configured.unused)
        if self._trials.why_rejected(trial) or is_ignored:
            return False
        if not (gained := self._survey(trial).live & family.lines):
            return False
        if reason := self._why_not(trial):
            self._rejected.setdefault(family.macro, _Rejected(overlay, reason))
            return False
        built = "the build" if self._is_built_whole(trial) else "a sample of the files"
        remark = f"Without this, {_named(family)} is off. In a trial with it, it checked, and {built} had no new error."
        self._proposal.overrides.append(Entry(_override(self._cells_for(overlay, gained), overlay), remark))
        return True

    def _finds_switch(self, family: Family) -> bool:
        if not self._is_extra(family):
            guesses = (overlay for overlay in self._guesses(family) if (family, overlay) not in self._tried)
            return any(self._adopts(family, overlay) for overlay in guesses)
        if overlay := next(self._working_defines(family), None):
            reason = "it seems to be an extra check, which Debug lacks too. This turns it on."
            self._rejected[family.macro] = _Rejected(overlay, reason)
        return False

    def _comment(self, family: Family) -> Entry | None:
        """Returns a comment on a family that stays off, unless nothing but its shape suggests that it has asserts."""
        if rejected := self._rejected.get(family.macro):
            remark = f"{_named(family)} stays off, as {rejected.reason}"
            return Entry(_override(_WITH_ASSERTS, rejected.overlay), remark, verified=False)
        distance = min(map(names.distance_from_asserts, {family.macro, family.main_switch} - {"NDEBUG"}))
        if not family.is_mostly_off or distance == names.UNRELATED or family.main_switch in self._found:
            return None
        return _unknown(f"{_named(family)} stays off, as no switch was found. It seems to follow {family.main_switch}.")

    def run(self) -> None:
        if self._trial().error:
            return
        given_up: dict[tuple[str, str], Family] = {}
        for _ in range(_MOST_FAMILIES):
            if not (family := next((each for each in self._current.families if _kin(each) not in given_up), None)):
                break
            if self._finds_switch(family):
                self._found.add(family.main_switch)
            else:
                given_up[_kin(family)] = family
        still_off = {family.macro for family in self._current.families}
        comments = (self._comment(family) for family in given_up.values() if family.macro in still_off)
        self._proposal.overrides += filter(None, comments)


def _kin(family: Family) -> tuple[str, str]:
    """Returns what is the same for the macros that one search settles. Levels and `assert` have their own."""
    is_level = "LEVEL" in family.main_switch.upper()
    return family.main_switch, family.macro if is_level or family.macro == "assert" else ""


def _unknown(remark: str) -> Entry:
    return Entry(_override(_WITH_ASSERTS, Overlay(defines=["ITS_SWITCH"])), remark, verified=False)


def _named(family: Family) -> str:
    if family.is_mostly_off:
        return f"`{family.macro}`"
    return f"`{family.macro}` in {some(sorted({file for file, _, _ in family.lines}), 2)}"


def untried(reason: str) -> Entry:
    """Returns the entry for a project whose asserts seem to need a switch that could not be looked for."""
    return _unknown(f"The asserts may need a switch of their own. None was looked for, as {clipped(reason, 300)}")


def turn_asserts_on(trials: BaseTrials[T], proposal: Proposal, hints: Hints) -> None:
    """Adds the overrides with which the cells that claim asserts have them, or a comment on those that stay off."""
    units = trials.adopted.tree.units
    if units and (len(units) < shortcuts.LARGE or hints.may_have_switch):
        try:
            _Search(trials, proposal, hints).run()
        except NoVerdictError as error:
            proposal.overrides.append(untried(f"a trial broke down: {error}"))
