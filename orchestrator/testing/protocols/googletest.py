"""GoogleTest's console output, listing and filter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from orchestrator.results.model import Outcome
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_options

_START = re.compile(r"\[==========\] Running \d+ tests? from \d+ test (?:suite|case)s?\.")
_END = re.compile(r"\[==========\] \d+ tests? from \d+ test (?:suite|case)s? ran\.")
_RUN = re.compile(r"\[ RUN      \] ([^\s.]+\.\S+)$")
_VERDICTS: dict[str, Outcome] = {"[       OK ] ": "passed", "[  FAILED  ] ": "failed", "[  SKIPPED ] ": "skipped"}
_FAILURE_OUTSIDE = re.compile(r"^(?:.*:\d+|unknown file): Failure$")


def read_listing(text: str) -> list[str]:
    names, suite = [], ""
    for line in text.splitlines():
        if heading := re.fullmatch(r"([\w/]+\.)(?: +#.*)?", line):
            suite = heading[1]
        elif suite and (case := re.fullmatch(r"  ([\w/]+)(?: +#.*)?", line)):
            names.append(suite + case[1])
    return names


def is_disabled(name: str, args: Sequence[str]) -> bool:
    return bool(re.search(r"(^|[./])DISABLED_", name)) and "--gtest_also_run_disabled_tests" not in args


def _verdict(line: str, name: str) -> Outcome | None:
    """A test's last line may be glued to what it printed."""
    for mark, outcome in _VERDICTS.items():
        _, found, rest = line.partition(mark + name)
        if found and rest[:1] in " ,\n":
            return outcome
    return None


class GoogleTest(Protocol):
    """It names each test as it starts and as it ends."""

    markers = (b" test suite.", b" test suites.", b" test case.", b" test cases.")
    signatures = (b"MakeAndRegisterTestInfo", b"GTEST_TOTAL_SHARDS")

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, own, rest = Reading(), Text(), Text()
        running, has_started = "", False
        for line in lines:
            if running:
                own.add(line)
                if "] " in line and (outcome := _verdict(line, running)):
                    reading.cases.append(own.as_case(running, outcome))
                    running = ""
            elif has_started and (started := _RUN.search(line)):
                running = started[1]
                own.add(line)
            elif _START.search(line):
                has_started, reading.finished = True, False
            elif _END.search(line):
                reading.finished = True
            elif not line.startswith(("[-----", *_VERDICTS)):
                rest.add(line)
                if _FAILURE_OUTSIDE.match(line):
                    reading.fault = "a check failed outside its tests"
        if running:
            reading.cases.append(own.as_case(running, "crashed"))
        reading.rest = rest.condensed()
        reading.has_lost_tests = bool(reading.fault) and any(case.outcome == "skipped" for case in reading.cases)
        return reading if has_started else None

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        return [[*without_options(args, "--gtest_output"), "--gtest_output=", "--gtest_list_tests"]]

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        return [name for name in read_listing(text) if not is_disabled(name, args)]

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        # The report of the whole run stays as it is.
        kept = without_options(args, "--gtest_output", "--gtest_filter")
        return [*kept, "--gtest_output=", f"--gtest_filter={':'.join(names)}"]

    def skips_after_failure(self, args: Sequence[str], env: Mapping[str, str], ask: Callable[[list[str]], str]) -> bool:
        return any(word.startswith("--gtest_fail_fast") for word in args) or env.get("GTEST_FAIL_FAST", "0") != "0"
