"""From a test's output to its failures."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.diagnostics.locator import Locator, Place
from orchestrator.diagnostics.messages import clean, failed_cases, read_test_output
from orchestrator.diagnostics.shapes import Message
from orchestrator.results.model import Failure, FailureKind, Outcome

_LINES_BEFORE, _SHOWN_CHARACTERS = 3, 3000
_FULL_OUTPUTS, _BRIEF_CHARACTERS = 200, 300
_MAX_DETAILS = 20


def _place(message: Message, locator: Locator) -> Place | None:
    printed = locator.place(message.file, message.line, call=message.kind == "assertion") if message.file else None
    return printed if printed and printed.own else locator.first_own(message.frames) or printed


def _around(output: str, offset: int) -> str:
    before = output[max(0, offset - _BRIEF_CHARACTERS) : offset].split("\n")[-_LINES_BEFORE - 1 :]
    return "\n".join(before) + output[offset : offset + _SHOWN_CHARACTERS]


def read_failures(test: str, outcome: Outcome, output: str, locator: Locator) -> list[Failure]:
    """A test's failures. If it passed, only sanitizer reports count: an assertion there is a death test's."""
    output = clean(output)
    messages = read_test_output(output, map(str, (locator.root, locator.source, locator.build)))
    if outcome in ("passed", "skipped"):
        messages = [message for message in messages if message.kind == "sanitizer"]
    if messages:
        return [_failure(test, outcome, output, message, locator) for message in messages]
    if outcome in ("passed", "skipped"):
        return []
    shown = locator.portable(output[-_SHOWN_CHARACTERS:]).strip()
    return [Failure(kind=_kind(None, outcome), tests=[test], output=shown, details=_cases(test, output))]


def _kind(message: Message | None, outcome: Outcome) -> FailureKind:
    if message and (message.kind == "assertion" or message.kind == "sanitizer"):
        return message.kind
    return "timeout" if outcome == "timeout" else "test"


def _failure(test: str, outcome: Outcome, output: str, message: Message, locator: Locator) -> Failure:
    failure = Failure(
        kind=_kind(message, outcome),
        message=locator.portable(message.text),
        output=locator.portable(_around(output, message.offset)).strip(),
        details=_cases(test, output),
        tests=[test],
    )
    # A check that failed on the way is not where a test hung or crashed.
    if failure.kind != "timeout" and (place := _place(message, locator)):
        is_hint = message.kind == "crash" or (message.kind == "check" and outcome == "crashed")
        failure.location, failure.excerpt = place.location, place.excerpt
        failure.exact = place.own and not is_hint
    return failure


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
    for group in groups.values():
        joined = group[0].model_copy()
        if len(group) > 1:
            joined.tests = list(dict.fromkeys(test for failure in group for test in failure.tests))
            joined.details = list(dict.fromkeys(line for failure in group for line in failure.details))[:_MAX_DETAILS]
        if len(result) >= _FULL_OUTPUTS:
            joined.output = joined.output[-_BRIEF_CHARACTERS:]
        result.append(joined)
    return result
