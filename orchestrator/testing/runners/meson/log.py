"""Reads Meson's testlog.json. It also holds each test's whole environment, which is never stored."""

from __future__ import annotations

import json
import re
import signal
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.diagnostics.logs import shorten
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing import signals
from orchestrator.testing.cases import kept_output
from orchestrator.testing.protocols import may_hold_tests
from orchestrator.testing.runners.meson.declarations import DeclaredTest
from orchestrator.testing.transcripts import Transcript

_OUTCOMES: dict[str, Outcome] = {
    "OK": "passed",
    "EXPECTEDFAIL": "passed",
    "SKIP": "skipped",
    "FAIL": "failed",
    "ERROR": "failed",
    "UNEXPECTEDPASS": "failed",
    "TIMEOUT": "timeout",
}
_TAP_FAILURE = re.compile(r"^(?:not ok\b(?!.*# *(?i:todo))|Bail out!|ok\b.*# *(?i:todo)).*", re.MULTILINE)


@dataclass(frozen=True)
class LoggedRun:
    """One run of one test."""

    printed_name: str
    command: tuple[str, ...]
    started: float
    result: str
    exit_code: int
    output: str
    transcript: Transcript | None = None
    """Its whole output, if that may hold inner tests."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Only with a transcript."""

    @property
    def outcome(self) -> Outcome:
        if self.result in ("FAIL", "ERROR") and self.exit_code < 0:
            return "crashed"
        return _OUTCOMES[self.result]

    @property
    def was_killed(self) -> bool:
        return self.outcome == "crashed" and self.exit_code == -signal.SIGKILL

    def reason(self, protocol: str) -> str:
        """Why Meson counts it as failed, where its output may not tell."""
        if self.result == "UNEXPECTEDPASS":
            return "It passes, but is marked should_fail"
        if self.outcome == "crashed":
            return signals.of_exit_code(self.exit_code)
        if self.outcome != "failed" or protocol != "tap":
            return ""
        if found := _TAP_FAILURE.search(self.output):
            return found[0]
        return "" if self.exit_code else "Its output is not whole TAP"


def read_log(lines: Iterable[str]) -> list[LoggedRun]:
    """The runs that came to an end, in the order in which they started. A line that is cut short is left out."""
    runs = []
    for line in lines:
        try:
            entry = json.loads(line)
            outcome, result = _OUTCOMES[entry["result"]], entry["result"]
            output = entry["stdout"] + entry.get("stderr", "")
            whole = Transcript(output.encode(errors="replace"))
            holds_tests = result not in ("EXPECTEDFAIL", "UNEXPECTEDPASS") and may_hold_tests(whole)
            output = shorten(output) if result == "EXPECTEDFAIL" else kept_output(outcome, output)
            command = tuple(entry["command"] or ())
            run = LoggedRun(entry["name"], command, entry["starttime"], result, entry["returncode"] or 0, output)
            runs.append(replace(run, transcript=whole, env=entry.get("env") or {}) if holds_tests else run)
        except (ValueError, LookupError, TypeError):
            continue
    return sorted(runs, key=lambda run: run.started)


def _runs_command(run: LoggedRun, test: DeclaredTest) -> bool:
    """A wrapper may come before it, and `--test-args` after it."""
    length = len(test.command)
    return any(run.command[start : start + length] == test.command for start in range(len(run.command)))


def assign(runs: Sequence[LoggedRun], tests: Sequence[DeclaredTest]) -> dict[DeclaredTest, LoggedRun]:
    """The run of each test that has one. Namesakes are told apart by their commands, and then by their order."""
    by_name = defaultdict(list)
    for test in tests:
        for name in test.printed_names:
            by_name[name].append(test)
    found: dict[DeclaredTest, LoggedRun] = {}
    counts: Counter[DeclaredTest] = Counter()
    for run in runs:
        namesakes = by_name[run.printed_name]
        fitting = [test for test in namesakes if _runs_command(run, test)] or namesakes
        if not fitting:
            continue
        test = min(fitting, key=lambda test: (-len(test.command), counts[test]))
        counts[test] += 1
        # With --repeat, a failure stands.
        if test not in found or found[test].outcome not in FAILING:
            found[test] = run
    return found
