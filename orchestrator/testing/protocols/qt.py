"""Qt Test's console output, listing and selection."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_pairs

_VERDICTS: dict[str, Outcome] = {"PASS": "passed", "FAIL!": "failed", "XPASS": "failed", "SKIP": "skipped"}
_VERDICTS |= dict.fromkeys(("BPASS", "BFAIL", "BXPASS", "BXFAIL"), "passed")  # on the project's BLACKLIST
_EVENT = re.compile(r"([A-Z]+!?) *: ([\w:]+::\w+\()(.*)")
_LISTED = re.compile(r"([\w:]+) (\w+)(?: (?!__global__ )(.*?))?(?: __global__ (.*))?")
_AROUND_TESTS = ("::initTestCase()", "::cleanupTestCase()")
_TAKE_A_VALUE = {"-o", "-platform", "-maxwarnings", "-eventdelay", "-keydelay", "-mousedelay", "-iterations"}


def _row(text: str) -> str:
    """The data tag and its closing parenthesis, without the message that follows."""
    depth = 1
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth <= 0 and text[index : index + 2] in (")", ") "):
            return text[: index + 1]
    return text


def _functions(args: Sequence[str]) -> list[str]:
    pairs = zip(["", *args], args, strict=False)
    return [word for before, word in pairs if not word.startswith("-") and before not in _TAKE_A_VALUE]


class QtTest(Protocol):
    """It names each row of each test function as that ends."""

    markers = (b"********* Start testing of ",)
    signatures = (b"_ZN5QTest5qExec",)

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, pending = Reading(), Text()
        follows_verdict = False
        for line in lines:
            event = _EVENT.match(line)
            if follows_verdict and line.startswith("   "):
                last = reading.cases[-1]
                reading.cases[-1] = last._replace(output=kept_output(last.outcome, last.output + line))
                continue
            follows_verdict = bool(event and event[1] in _VERDICTS)
            if line.startswith("********* "):
                reading.finished = "Finished testing" in line
            else:
                pending.add(line)
            if event and follows_verdict:
                outcome = "crashed" if event[3].endswith("Received a fatal error.") else _VERDICTS[event[1]]
                reading.cases.append(pending.as_case(event[2] + _row(event[3]), outcome))
        reading.rest = pending.condensed()
        reading.finished &= not any(case.outcome == "crashed" for case in reading.cases[-1:])
        reading.has_lost_tests = any(
            case.name.endswith(_AROUND_TESTS[0]) and case.outcome == "failed" for case in reading.cases
        )
        return reading if reading.cases else None

    def with_listing(self, reading: Reading, listed: Sequence[str]) -> Reading:
        """An abort may leave no line at all. The tests run in order, so it was in the next one."""
        if reading.finished:
            return reading
        cases, last = list(reading.cases), reading.cases[-1]
        if last.outcome != "crashed":
            done = (index + 1 for index, name in enumerate(listed) if name == last.name)
            is_first_class = len(cases) == 1 and last.name.endswith(_AROUND_TESTS[0])
            following = next(done, 0 if is_first_class else len(listed))
            cases += [Case(name, "crashed", reading.rest) for name in listed[following : following + 1]]
        # The list has only the program's first class. Unless a test of it is left to run, nothing shows another.
        return replace(reading, cases=cases, has_lost_tests=cases[-1].name not in listed[:-1])

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        # The list takes no notice of the functions that are asked for.
        return [] if _functions(args) else [[*without_pairs(args, "-o"), "-datatags"]]

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        rows = filter(None, map(_LISTED.fullmatch, text.splitlines()))
        return [f"{row[1]}::{row[2]}({':'.join(filter(None, [row[4], row[3]]))})" for row in rows]

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        if _functions(args) or any(name.endswith(_AROUND_TESTS) for name in names):
            return None
        rows = (name[:-1].partition("(") for name in names)
        return [
            *without_pairs(args, "-o"),
            *(":".join(filter(None, [function.rpartition("::")[2], tag])) for function, _, tag in rows),
        ]
