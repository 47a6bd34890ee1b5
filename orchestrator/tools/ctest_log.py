"""Reads what ctest prints, as a CI service stores it."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from pathlib import Path

from orchestrator.core.messages import plain
from orchestrator.errors import UserError
from orchestrator.model import FAILING, Outcome
from orchestrator.tools.cases import Case, OutputBuffer, kept_output, open_results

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
_SUMMARY = re.compile(r" *\d+% tests passed(?:, \d+ tests? failed)? out of (\d{1,9})")
_OUTCOMES: dict[str, Outcome] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (Disabled)": "skipped",
    "Not Run": "not-run",
    "Timeout": "timeout",
    "Exception": "crashed",
}


def read_ctest_log(path: Path) -> list[Case]:
    """The tests in the order of their numbers, which unlike the order of their lines is the same with `-j`."""
    log = _Log(path)
    with open_results(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
        while line := text.readline(_LONGEST_LINE):
            line = plain(line)
            log.read(line[stamp.end() :] if (stamp := _TIMESTAMP.match(line)) else line)
    return log.finish()


class _Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cases: dict[tuple[int, str], Case] = {}
        self._recognized = False
        self._open_runs = 0  # More than one while a test's output holds the log of a ctest of its own.
        self._reported: set[int] = set()
        self._next_progress: tuple[int, int] | None = None
        self._verbose: set[int] = set()
        self._outputs: defaultdict[int, OutputBuffer] = defaultdict(OutputBuffer)
        self._last_result: tuple[int, str, Outcome] | None = None
        self._executable_missing = False

    def read(self, line: str) -> None:
        if self._verbose and (prefix := _VERBOSE.match(line)) and int(prefix[1]) in self._verbose:
            self._outputs[int(prefix[1])].add(line[prefix.end() :] or "\n")
        elif not self._read_ctest_line(line) and self._last_result:
            self._outputs[self._last_result[0]].add(line)

    def finish(self) -> list[Case]:
        if not self._recognized:
            raise UserError(f"{self._path} is not JUnit XML, lit JSON or a ctest console log in UTF-8.")
        if self._open_runs:
            raise UserError(f"{self._path} is truncated: ctest's closing line, 'N% tests passed', is missing.")
        return [case for _, case in sorted(self._cases.items())]

    def _read_ctest_line(self, line: str) -> bool:
        """Whether the line is the outermost ctest's own, and so no test's output."""
        if (result := _RESULT.match(line)) and (status := _STATUS.search(line, result.end())):
            return self._read_result(result, line[result.end() : status.start()], status[1] or status[2])
        if line.lstrip().startswith("Test project "):
            self._recognized = True
            self._open_runs += 1
        elif (summary := _SUMMARY.match(line)) or line.lstrip().startswith("No tests were found!!!"):
            self._recognized = True
            self._open_runs = max(self._open_runs - 1, 0)
            if not self._open_runs:
                self._close_run(int(summary[1]) if summary else 0)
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

    def _read_result(self, result: re.Match[str], name: str, status: str) -> bool:
        progress = (int(result[1]), int(result[2])) if result[1] else None
        # An inner ctest that was killed prints no summary, but the outer one's count goes on.
        if self._open_runs > 1 and (progress is None or progress != self._next_progress):
            return False
        self._recognized, self._open_runs = True, 1
        self._store_last_result()
        if progress:
            self._next_progress = progress[0] + 1, progress[1]
        outcome = _OUTCOMES.get(status, "failed")
        if outcome == "not-run" and self._executable_missing:
            outcome, self._executable_missing = "not-built", False
        self._reported.add(int(result[3]))
        self._last_result = int(result[3]), name, outcome
        return True

    def _store_last_result(self) -> None:
        """Comes late, because `--output-on-failure` prints the output after the result."""
        if not self._last_result:
            return
        (number, name, outcome), self._last_result = self._last_result, None
        output = kept_output(outcome, self._outputs.pop(number).take()) if number in self._outputs else ""
        if earlier := self._cases.get((number, name)):
            attempts = {earlier.outcome, outcome}
            if "flaky" in attempts or ("passed" in attempts and attempts & FAILING):
                outcome = "flaky"
            output = output or earlier.output
        self._cases[number, name] = Case(name, outcome, output)

    def _close_run(self, total: int) -> None:
        self._store_last_result()
        if len(self._reported) < total:
            raise UserError(f"{self._path} is truncated: it has results for {len(self._reported)} of {total} tests.")
        self._reported, self._verbose, self._next_progress = set(), set(), None
        self._outputs.clear()
