"""What ctest's words for the end of a test mean, in its JUnit file and in Test.xml."""

from __future__ import annotations

import re

from orchestrator.results.model import Outcome
from orchestrator.testing import signals

_CTEST_CRASH = re.compile(
    r"SEGFAULT|ILLEGAL|NUMERICAL|INTERRUPT|OTHER_FAULT|SIG[A-Z]|Bus error|Exit code 0xc|(?:Subprocess|Child) \w+"
)


def ctest_reason(outcome: Outcome, message: str) -> str:
    if outcome == "crashed":
        return signals.of_ctest(message)
    return message if outcome == "failed" and message != "Failed" else ""


def ctest_not_run(message: str) -> Outcome:
    if message.startswith(("SKIP_", "Disabled")):
        return "skipped"
    return "not-built" if message.startswith("Unable to find executable") else "not-run"


def ctest_failure(message: str) -> Outcome:
    if message == "Timeout":
        return "timeout"
    return "crashed" if _CTEST_CRASH.match(message) else "failed"
