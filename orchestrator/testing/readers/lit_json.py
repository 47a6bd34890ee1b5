"""Reads the file that `lit -o` writes."""

from __future__ import annotations

import json
import re
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, kept_output, open_results

_OUTCOMES: dict[str, Outcome] = {
    "PASS": "passed",
    "XFAIL": "passed",
    "FIXED": "passed",
    "FLAKYPASS": "flaky",
    "UNSUPPORTED": "skipped",
    "EXCLUDED": "skipped",
    "SKIPPED": "not-run",
    "TIMEOUT": "timeout",
}
# lit's own shell gives the negated signal; an external one adds 128 to it.
_DIED_OF_SIGNAL = re.compile(r"^(?:Exit Code|(?:# )?error: command failed with exit status): (?:-\d|13[2-9]\b)", re.M)
_KILLED = re.compile(r"^Exit Code: (?:-9|137)$", re.M)


def failure_outcome(output: str) -> Outcome:
    """How a failed lit test ended, which only its output tells."""
    if "Reached timeout of " in output:
        return "timeout"
    return "crashed" if _DIED_OF_SIGNAL.search(output) else "failed"


def read_lit_json(path: Path) -> list[Case]:
    with open_results(path) as stream:
        try:
            document = json.load(stream)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is truncated or is not valid JSON: {error}.") from error
    tests = document.get("tests") if isinstance(document, dict) else None
    if not isinstance(tests, list):
        raise UserError(f"{path} is JSON, but not what `lit -o` writes: it has no list of `tests`.")
    return [_case(path, number, test) for number, test in enumerate(tests, 1)]


def _case(path: Path, number: int, test: object) -> Case:
    match test:
        case {"name": str(name), "code": str(code), **rest}:
            output = str(rest.get("output") or "")
            # A suite can define codes of its own. Those that are not known to be harmless count as failures.
            outcome = failure_outcome(output) if code == "FAIL" else _OUTCOMES.get(code, "failed")
            killed = outcome == "crashed" and bool(_KILLED.search(output))
            return Case(_encodable(name), outcome, _encodable(kept_output(outcome, output)), killed)
    raise UserError(f"{path} is JSON, but not what `lit -o` writes: test {number} lacks a `name` or a `code`.")


def _encodable(text: str) -> str:
    """JSON can hold lone surrogates, which no report could be written with."""
    return text.encode(errors="replace").decode()
