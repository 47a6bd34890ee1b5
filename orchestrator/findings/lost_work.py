"""Ties the tests that fail only without asserts to the side effects that could explain it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from orchestrator.findings.drafts import Draft
from orchestrator.kinds import TEST_SYMPTOMS
from orchestrator.results.model import Settings

_MOST_NAMED = 5


def _fails_only_without_asserts(failure: Draft, settings: Mapping[str, Settings]) -> bool:
    failing = {settings[cell].get("asserts") for cell in failure.affected}
    return failing == {"off"} and any(settings[cell].get("asserts") == "on" for cell in failure.passing)


def _could_explain(effect: Draft, failure: Draft) -> bool:
    tests = {test for cell, tests in failure.affected.items() if cell in effect.affected for test in tests}
    return bool(tests.intersection(effect.only_tests) if effect.only_tests else tests)


def _distance(effect: Draft, failure: Draft) -> tuple[bool, bool]:
    """Returns a sort key: first the effects in the file where the test stopped, then those in its own program."""
    is_near = effect.location and failure.location and effect.location.file == failure.location.file
    return not is_near, not effect.only_tests


def _pointers(failure: Draft, effects: Sequence[Draft]) -> list[str]:
    suspects = [effect for effect in effects if _could_explain(effect, failure)]
    suspects.sort(key=lambda effect: _distance(effect, failure))
    lines = [f"A side effect could explain it, at {each.location}: {each.title}." for each in suspects[:_MOST_NAMED]]
    if (rest := len(suspects) - _MOST_NAMED) > 0:
        lines.append(f"So could {rest} more of the `side-effect` findings.")
    return lines


def point_to_side_effects(drafts: Sequence[Draft], settings: Mapping[str, Settings]) -> None:
    """Adds to the details of the tests' drafts."""
    effects = [draft for draft in drafts if draft.kind == "side-effect"]
    for draft in drafts:
        if draft.kind in TEST_SYMPTOMS and _fails_only_without_asserts(draft, settings):
            draft.details = [*_pointers(draft, effects), *draft.details]
