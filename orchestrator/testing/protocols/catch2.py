"""The console output, listing and test specs of Catch2, versions 2 and 3."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_options, without_pairs

_BANNER = re.compile(r" is a Catch2? v[\w.-]+ host application\.$")
_SUMMARY = re.compile(r"All tests passed \(\d+ assertions? in (\d+) test cases?\)|test cases: +(\d+) \| ")
_RULE = re.compile(r"-{40,}$")
_RESULT = re.compile(r"\S.*[:(]\d+\)?: (FAILED|SKIPPED):$")
_FATAL = "due to a fatal error condition:"
_TAKE_A_VALUE = {"--order", "--rng-seed", "--use-colour", "--colour-mode", "--durations", "--warn", "--abortx"}
_TAKE_A_VALUE |= {"--name", "--min-duration", "--verbosity", "-d", "-w", "-x", "-n", "-D", "-v"}


def _squeezed(name: str) -> str:
    """Removes the characters of a name that change where a heading's lines break."""
    return re.sub(r"[\s-]", "", name)


def _without_reports(args: Sequence[str]) -> list[str]:
    """Removes the options that name a reporter or its file, so that the report of the whole run stays as it is."""
    return without_options(
        without_pairs(args, "-r", "--reporter", "-o", "--out"), "--reporter=", "--out=", "-r=", "-o="
    )


class _Reader:
    """Reads the console line by line. A test has a heading for each section in which something went wrong."""

    def __init__(self) -> None:
        self.reading, self.rest = Reading(), Text()
        self.is_catch = self.was_fatal = self.counts_failures = False
        self._heading: list[str] | None = None
        self._name = ""
        self._outcome: Outcome | None = None
        self._result = Text()

    def read(self, line: str) -> None:
        if self._outcome:
            self._read_result(line)
        elif self._heading is not None:
            self._read_heading(self._heading, line)
        elif self.is_catch and _RULE.match(line):
            self._heading = []
        elif self._name and (result := _RESULT.match(line)):
            self._outcome = "failed" if result[1] == "FAILED" else "skipped"
            self._result.add(line)
        elif summary := _SUMMARY.match(line):
            self.reading.total = (self.reading.total or 0) + int(summary[1] or summary[2])
            self.reading.has_expected_failures |= "failed as expected" in line
            self.counts_failures |= bool(re.search(r"\d failed(?! as expected)", line))
            self.is_catch = self.reading.finished = True
        elif _BANNER.search(line):
            self.is_catch, self.reading.finished = True, False
        else:
            self.rest.add(line)

    def _read_heading(self, heading: list[str], line: str) -> None:
        if _RULE.match(line):
            self._name, self._heading = "".join(heading).strip(), None
            return
        heading.append(line)
        # A test's own line of dashes starts no heading.
        if len(heading) > 30 or not line.strip() or _SUMMARY.match(line):
            self._heading = None
            for each in heading:
                self.read(each)

    def _read_result(self, line: str) -> None:
        self._result.add(line)
        if line.startswith(_FATAL):
            self._outcome, self.was_fatal = "crashed", True
        if self._outcome and not line.strip():
            self.reading.cases.append(self._result.as_case(self._name, self._outcome))
            self._outcome = None


class Catch2(Protocol):
    """It names only the tests that did not pass."""

    markers = (b"All tests passed (", b"test cases: ", b" host application.")
    signatures = (b"_ZN5Catch", b"--list-reporters")

    def read(self, lines: Iterable[str]) -> Reading | None:
        reader = _Reader()
        for line in lines:
            reader.read(line)
        reader.read("\n")
        reading = reader.reading
        reading.rest, reading.total = reader.rest.condensed(), reading.total or 0
        if reader.was_fatal:
            last = reading.cases[-1]
            # The message of an assertion comes before the heading of its test.
            reading.cases[-1] = last._replace(output=kept_output("crashed", reading.rest + last.output))
            reading.finished = False
        # Another reporter, such as `compact`, has the same summary and does not name what failed.
        return reading if reader.is_catch and (reading.cases or not reader.counts_failures) else None

    def with_listing(self, reading: Reading, listed: Sequence[str]) -> Reading:
        """Gives each case its listed name. A heading wraps a long one, and adds the names of the sections."""
        by_text = {_squeezed(name): name for name in listed}

        def named(case: Case) -> Case:
            lines = case.name.split("\n")
            whole = (" ".join(lines[:count]) for count in range(len(lines), 0, -1))
            found = (text if text in listed else by_text.get(_squeezed(text)) for text in whole)
            return case._replace(name=next(filter(None, found), lines[0].strip()))

        return replace(reading, cases=list(map(named, reading.cases)))

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        specs = _without_reports(args)
        return [[*specs, "--list-test-names-only"], [*specs, "--list-tests", "--verbosity", "quiet"]]

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        return [line[1:-1] if line.startswith('"#') else line for line in text.splitlines() if line]

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        args = _without_reports(args)
        pairs = zip(["", *args], args, strict=False)
        options = [word for before, word in pairs if word.startswith("-") or before in _TAKE_A_VALUE]
        return [*options, ",".join(re.sub(r'([\\,\[\]*~"]|^-)', r"\\\1", name) for name in names)]

    def skips_after_failure(self, args: Sequence[str], env: Mapping[str, str], ask: Callable[[list[str]], str]) -> bool:
        return any(word.partition("=")[0] in ("-a", "--abort", "-x", "--abortx") for word in args)
