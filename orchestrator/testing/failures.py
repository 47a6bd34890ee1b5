"""From a test's output to its failures."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.diagnostics.locator import Locator, Place
from orchestrator.diagnostics.messages import clean, failed_cases, read_test_output
from orchestrator.diagnostics.shapes import Message
from orchestrator.results.model import Failure, FailureKind, Outcome

_LINES_BEFORE, _SHOWN_CHARACTERS = 3, 3000
_FULL_OUTPUTS, _BRIEF_CHARACTERS = 200, 300


def _place(message: Message, locator: Locator) -> Place | None:
    printed = locator.place(message.file, message.line, call=message.kind == "assertion") if message.file else None
    return printed if printed and printed.own else locator.first_own(message.frames) or printed


def _around(output: str, offset: int) -> str:
    before = output[max(0, offset - _BRIEF_CHARACTERS) : offset].split("\n")[-_LINES_BEFORE - 1 :]
    return "\n".join(before) + output[offset : offset + _SHOWN_CHARACTERS]


def read_failures(test: str, outcome: Outcome, output: str, locator: Locator) -> list[Failure]:
    """For a test that passed, only sanitizer reports count: an assertion there is a death test's."""
    output = clean(output)
    messages = read_test_output(output, map(str, (locator.root, locator.source, locator.build)))
    if outcome in ("passed", "skipped"):
        messages = [message for message in messages if message.kind == "sanitizer"]
    plain: FailureKind = "timeout" if outcome == "timeout" else "test"
    if not messages and outcome not in ("passed", "skipped"):
        details = _cases(test, output)
        shown = locator.portable(output[-_SHOWN_CHARACTERS:]).strip()
        return [Failure(kind=plain, tests=[test], output=shown, details=details)]
    failures = []
    for message in messages:
        stops = message.kind == "assertion" or message.kind == "sanitizer"
        # A check that failed on the way is not where a test hung.
        place = _place(message, locator) if stops or outcome != "timeout" else None
        failures.append(
            Failure(
                kind=message.kind if message.kind == "assertion" or message.kind == "sanitizer" else plain,
                message=locator.portable(message.text),
                location=place.location if place else None,
                exact=bool(place and place.own and message.kind != "crash" and (stops or outcome != "crashed")),
                excerpt=place.excerpt if place else None,
                output=locator.portable(_around(output, message.offset)).strip(),
                details=_cases(test, output),
                tests=[test],
            )
        )
    return failures


def _cases(test: str, output: str) -> list[str]:
    cases = [case for case in failed_cases(output) if case not in test]
    return [f"GoogleTest case in {test}: {case}" for case in cases[:10]]


def merged(failures: Iterable[Failure]) -> list[Failure]:
    """Joins failures that have one site, and keeps the result small where thousands have none."""
    groups: dict[object, list[Failure]] = {}
    for index, failure in enumerate(failures):
        site = failure.kind, failure.location, failure.exact, failure.silent
        groups.setdefault(site if failure.location else index, []).append(failure)
    result: list[Failure] = []
    for first, *rest in groups.values():
        changes: dict[str, object] = {}
        if rest:
            changes["tests"] = list(dict.fromkeys(test for failure in (first, *rest) for test in failure.tests))
            changes["details"] = list(dict.fromkeys(line for failure in (first, *rest) for line in failure.details))[
                :20
            ]
        if len(result) >= _FULL_OUTPUTS and len(first.output) > _BRIEF_CHARACTERS:
            changes["output"] = first.output[-_BRIEF_CHARACTERS:]
        result.append(first.model_copy(update=changes) if changes else first)
    return result
