"""Reads what ctest prints, as a CI service stores it."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from orchestrator.diagnostics.logs import OutputBuffer
from orchestrator.diagnostics.messages import plain
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing import signals
from orchestrator.testing.cases import Case, Results, kept_output, open_results

_LONGEST_LINE = 1 << 20
_TIMESTAMP = re.compile(
    r"(?:[^\t\n]*\t[^\t\n]*\t\ufeff?)?"  # `gh run view --log` puts the job and the step first.
    r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?"
    r"(?: [0-9a-f]{2}[OE][ +]| |$)"  # GitLab adds the stream.
)
_START = re.compile(r" *Start +(\d{1,9}): ")
_RESULT = re.compile(r" *(?:(\d{1,9})/(\d{1,9}) +)?(?:Test|MemCheck) +#(\d{1,9}): ")
_STATUS = re.compile(r" \.+(?: +(Passed) |(?:[A-Z][\w ]{0,40})?\*\*\*(Not Run \(Disabled\)|Not Run|[A-Z]\w+))")
_VERBOSE = re.compile(r" ?(\d{1,9}):(?: |$)")
_SUMMARY = re.compile(r" *\d+% tests passed(?:, (?P<failed>\d{1,9}) tests? failed)? out of (?P<total>\d{1,9})")
_OUTCOMES: dict[str, Outcome] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (Disabled)": "skipped",
    "Not Run": "not-run",
    "Timeout": "timeout",
    "Exception": "crashed",
}


class _TestId(NamedTuple):
    number: int
    name: str


class _ResultLine(NamedTuple):
    number: int
    name: str
    outcome: Outcome
    reason: str


class _Progress(NamedTuple):
    """The `3/20` in front of a result."""

    done: int
    total: int


_Cases = dict[_TestId, Case]


def read_ctest_log(path: Path) -> Results:
    """The tests of each run in the order of their numbers, which unlike that of their lines is the same with `-j`."""
    log = _Log(path)
    with open_results(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
        while line := text.readline(_LONGEST_LINE):
            line = plain(line)
            log.read(line[stamp.end() :] if (stamp := _TIMESTAMP.match(line)) else line)
    return log.finish()


def _reason(outcome: Outcome, verdict: re.Match[str]) -> str:
    """What a result's line says beside the status and the time."""
    rest = verdict.string[verdict.end() :]
    words = re.sub(r"[\d.]{1,20} sec$", "", rest[:1000].strip()).strip(": ")
    if outcome == "crashed":
        return signals.of_ctest(words or verdict[0].partition("***")[0].strip(". "))
    return words if outcome == "failed" else ""


def _with_attempt(earlier: Case, later: Case) -> Case:
    attempts = {earlier.outcome, later.outcome}
    flaky = "flaky" in attempts or ("passed" in attempts and attempts & FAILING)
    return Case(
        later.name,
        "flaky" if flaky else later.outcome,
        later.output or earlier.output,
        reason=later.reason or earlier.reason,
    )


def _is_rerun(earlier: _Cases, later: _Cases) -> bool:
    """Whether a run in the same folder is one of `--rerun-failed`, and not that of another build or configuration."""
    failed = {key for key, case in earlier.items() if case.outcome in FAILING}
    if later.keys() <= failed:
        return True
    # It also runs the fixtures of the failed tests.
    others_pass = all(later[key].outcome == "passed" for key in later.keys() - failed)
    return bool(failed) and failed <= later.keys() < earlier.keys() and others_pass


class _Log:
    """The state of reading one log, line by line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cases: _Cases = {}
        self._runs: list[_Cases] = []
        self._folder = ""
        self._last_run_in: dict[str, _Cases] = {}
        self._failed: set[int] = set()
        self._contradictions: list[str] = []
        self._recognized = False
        self._open_runs = 0  # More than one while a test's output holds the log of a ctest of its own.
        self._reported: set[int] = set()
        self._next_progress: _Progress | None = None
        self._verbose: set[int] = set()
        self._outputs: defaultdict[int, OutputBuffer] = defaultdict(OutputBuffer)
        self._last_result: _ResultLine | None = None
        self._executable_missing = False

    def read(self, line: str) -> None:
        if self._verbose and (prefix := _VERBOSE.match(line)) and int(prefix[1]) in self._verbose:
            self._outputs[int(prefix[1])].add(line[prefix.end() :] or "\n")
        elif not self._read_ctest_line(line) and self._last_result:
            self._outputs[self._last_result.number].add(line)

    def finish(self) -> Results:
        if not self._recognized:
            raise UserError(f"{self._path} is in none of the formats that `buildparity diff --help` lists, in UTF-8.")
        if self._open_runs:
            raise UserError(f"{self._path} is truncated: ctest's closing line, 'N% tests passed', is missing.")
        return Results([case for run in self._runs for _, case in sorted(run.items())], self._contradictions)

    def _read_ctest_line(self, line: str) -> bool:
        """Whether the line is the outermost ctest's own, and so no test's output."""
        if (result := _RESULT.match(line)) and (status := _STATUS.search(line, result.end())):
            name = line[result.end() : status.start()]
            return self._read_result(result, name, status)
        if line.lstrip().startswith("Test project "):
            self._recognized = True
            self._open_runs += 1
            if self._open_runs == 1:
                self._folder = line.strip()
        elif (summary := _SUMMARY.match(line)) or line.lstrip().startswith("No tests were found!!!"):
            self._read_summary(summary)
        elif self._open_runs > 1:
            return False
        elif _START.match(line):
            self._recognized, self._open_runs = True, 1
            self._store_last_result()
        elif "Unable to find executable: " in line:
            self._executable_missing = True
        elif ": Test command: " in line and (prefix := _VERBOSE.match(line)):
            self._verbose.add(int(prefix[1]))
        else:
            return False
        return True

    def _read_summary(self, summary: re.Match[str] | None) -> None:
        self._recognized = True
        self._open_runs = max(self._open_runs - 1, 0)
        if self._open_runs:
            return
        if summary:
            self._close_run(total=int(summary["total"]), failed=int(summary["failed"] or 0))
        else:
            self._close_run(total=0, failed=0)

    def _read_result(self, result: re.Match[str], name: str, verdict: re.Match[str]) -> bool:
        status = verdict[1] or verdict[2]
        progress = _Progress(int(result[1]), int(result[2])) if result[1] else None
        # An inner ctest that was killed prints no summary, but the outer one's count goes on.
        if self._open_runs > 1 and (progress is None or progress != self._next_progress):
            return False
        self._recognized, self._open_runs = True, 1
        self._store_last_result()
        if progress:
            self._next_progress = _Progress(progress.done + 1, progress.total)
        outcome = _OUTCOMES.get(status, "failed")
        if outcome == "not-run" and self._executable_missing:
            outcome, self._executable_missing = "not-built", False
        if status != "Not Run (Disabled)":  # The summary leaves these out.
            self._reported.add(int(result[3]))
        if outcome not in ("passed", "skipped"):
            self._failed.add(int(result[3]))
        self._last_result = _ResultLine(int(result[3]), name, outcome, _reason(outcome, verdict))
        return True

    def _store_last_result(self) -> None:
        """Comes late, because `--output-on-failure` prints the output after the result."""
        if not self._last_result:
            return
        (number, name, outcome, reason), self._last_result = self._last_result, None
        output = kept_output(outcome, self._outputs.pop(number).take()) if number in self._outputs else ""
        case, earlier = Case(name, outcome, output, reason=reason), self._cases.get(_TestId(number, name))
        self._cases[_TestId(number, name)] = _with_attempt(earlier, case) if earlier else case

    def _close_run(self, total: int, failed: int) -> None:
        self._store_last_result()
        if len(self._reported) < total:
            raise UserError(f"{self._path} is truncated: it has results for {len(self._reported)} of {total} tests.")
        if failed > len(self._failed):
            self._contradictions.append(f"counts more failed tests than it shows: {failed} against {len(self._failed)}")
        earlier = self._last_run_in.get(self._folder)
        if earlier and _is_rerun(earlier, self._cases):
            earlier.update({key: _with_attempt(earlier[key], case) for key, case in self._cases.items()})
        else:
            self._runs.append(self._cases)
            self._last_run_in[self._folder] = self._cases
        self._cases, self._failed = {}, set()
        self._reported, self._verbose, self._next_progress = set(), set(), None
        self._outputs.clear()
