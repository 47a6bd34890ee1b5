"""Reads the file that `lit -o` writes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.diagnostics.logs import shorten
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome
from orchestrator.testing import signals
from orchestrator.testing.cases import Case, as_on_gtest_console, kept_output
from orchestrator.testing.readers.json_list import read_list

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
_UNEXPECTED_PASS = "it passes although it is marked XFAIL (XPASS)"
# lit's own shell gives the negated signal; an external one adds 128 to it.
_DIED_OF_SIGNAL = re.compile(
    r"^(?:Exit Code|exit|(?:# )?error: command failed with exit status): (-\d{1,3}|13[2-9])\b", re.MULTILINE
)
_KILLED = re.compile(r"^(?:Exit Code|exit): (?:-9|137)$", re.MULTILINE)
_SCRIPT_STATUS = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)
SHARD = re.compile(r"/\d+/\d+$")
"""How the name of a shard of a GoogleTest program ends. The number of shards follows the machine's cores."""
_GTEST_CASE = re.compile(r"Script:\n--\n.* --gtest_filter=(\S+)\n--\n")
_GTEST_EVENT = re.compile(
    r"\[ RUN      \] (?P<case>[\w/]+\.[\w/]+)|\[-{10}\] \d+ tests? from (?P<suite>[\w/]+)(?:, where .*)?$"
    r"|\[(?:       OK |  FAILED  |  SKIPPED )\] [\w/]+\.[\w/]+.* \(\d+ ms\)$"
    r"|(?P<end>\[-{10}\] .*(?:total\)|tear-down))$",
    re.MULTILINE,
)
_UNLISTED_PROGRAM = "/failed_to_discover_tests_from_gtest"


@dataclass(frozen=True)
class LitTest:
    """One entry of lit's results."""

    case: Case
    is_expected_failure: bool = False
    program: str = ""
    """For a failure in the GoogleTest format: lit's name for the program."""
    is_placeholder: bool = False
    """It stands for a GoogleTest program or suite that failed outside its cases."""
    ended_shard: bool = False
    """It took down its process, so lit has no result for the other cases of that shard."""


def failed_case(name: str, output: str) -> Case:
    """Returns the case for a test that lit counts as failed. Only its output tells how it ended."""
    status = _SCRIPT_STATUS.search(output)
    if "Reached timeout of " in output:
        return Case(name, "timeout", shorten(output))
    if status and status[1] == "0":
        return _unexpected_pass(name, output)
    if died := _DIED_OF_SIGNAL.search(output):
        return Case(name, "crashed", shorten(output), bool(_KILLED.search(output)), signals.of_exit_code(int(died[1])))
    return Case(name, "failed", shorten(as_on_gtest_console(output) if _GTEST_CASE.match(output) else output))


def _unexpected_pass(name: str, output: str) -> Case:
    return Case(name, "failed", kept_output("passed", output), reason=_UNEXPECTED_PASS)


def read_lit_json(path: Path) -> list[LitTest]:
    found: list[LitTest] = []
    for test in read_list(path, "tests", "lit -o"):
        match test:
            case {"name": str(name), "code": str(code), **rest} if isinstance(output := rest.get("output") or "", str):
                found.append(_test(name, code, output))
            case _:
                problem = f"test {len(found) + 1} lacks a `name` or a `code`, or its `output` is no text"
                raise UserError(f"{path} is JSON, but not what `lit -o` writes: {problem}.")
    return found


def _test(name: str, code: str, output: str) -> LitTest:
    if code == "XPASS":
        return LitTest(_unexpected_pass(name, output))
    if code == "XFAIL":
        return LitTest(Case(name, "passed", shorten(output)), is_expected_failure=True)
    if code in ("FAIL", "TIMEOUT") and output.startswith("Script(shard):"):
        return _failed_shard(SHARD.sub("", name), output)
    if code != "FAIL":
        # A suite can define codes of its own. Those that are not known to be harmless count as failures.
        outcome = _OUTCOMES.get(code, "failed")
        return LitTest(Case(name, outcome, kept_output(outcome, output)))
    if name.endswith(_UNLISTED_PROGRAM):
        program = name.removesuffix(_UNLISTED_PROGRAM)
        return LitTest(Case(program, "failed", reason="it cannot list its cases"), program=program, is_placeholder=True)
    header = _GTEST_CASE.match(output)
    ending = f"/{header[1].replace('.', '/')}" if header else ""
    program = name.removesuffix(ending) if ending and name.endswith(ending) else ""
    return LitTest(failed_case(name, output), program=program)


def _failed_shard(program: str, output: str) -> LitTest:
    """Names a failed shard after what was running as it ended: a case, a suite's set-up, or the program itself."""
    if "shard JSON output does not exist" not in output and "Reached timeout of " not in output:
        return LitTest(failed_case(program, output), program=program, is_placeholder=True)
    case, suite, start = "", "", 0
    for event in _GTEST_EVENT.finditer(output):
        case, start = event["case"] or "", event.start()
        if event["suite"] or event["end"]:
            suite = event["suite"] or ""
    name = "/".join(filter(None, [program, case.replace(".", "/") or suite]))
    return LitTest(failed_case(name, output[start:]), program=program, is_placeholder=not case, ended_shard=True)
