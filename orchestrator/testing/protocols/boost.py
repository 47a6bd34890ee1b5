"""Boost.Test's console output, listing and filter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from orchestrator.testing.cases import Case, kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_options, without_pairs

_START = re.compile(r"Running (\d+) test cases?\.\.\.$")
_ERROR = re.compile(r'[:(]\d+\)?: (?:fatal )?error: in "(.+?)": (signal: |memory access violation)?')
_SUMMARY = re.compile(r'\*\*\* No errors detected|\*\*\* .* in the test module "|Test module ".*" (?:has|was) ')
_EXPECTED = re.compile(r"\(\d+ failures? (?:is|are) expected\)|\d+ expected failures?$")
_LISTED = re.compile(r"((?:    )*)(\S.*?)([* ])(?:: .*)?")


def _without_reports(args: Sequence[str]) -> list[str]:
    """Removes the options that shape or redirect reports, so that the report of the whole run stays as it is."""
    long = ("--logger", "--report_sink", "--report_level", "--report_format")
    return without_options(without_pairs(args, *long, "-e", "-r", "-m"), *(f"{option}=" for option in long))


class BoostTest(Protocol):
    """It names only the tests in which a check failed. It goes on after an abort, but not after other signals."""

    markers = (b" test case...", b" test cases...")
    signatures = (b"_ZN5boost9unit_test", b"BOOST_TEST_LIST_CONTENT")
    lists_on_stderr = True

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, since_error, rest = Reading(), Text(), Text()
        has_summary = was_fatal = False
        for line in lines:
            if started := _START.search(line):
                reading.total, has_summary = (reading.total or 0) + int(started[1]), False
            elif reading.total is not None and (error := _ERROR.search(line)):
                before = since_error.condensed()
                if error[2]:
                    reading.cases.append(Case(error[1], "crashed", kept_output("crashed", before + line)))
                    was_fatal = "SIGABRT" not in line
                else:
                    reading.cases.append(Case(error[1], "failed", line))
                    rest.add(before)
            else:
                since_error.add(line)
                has_summary |= bool(_SUMMARY.match(line))
                reading.has_expected_failures |= bool(_EXPECTED.search(line))
        rest.add(since_error.take())
        reading.rest, reading.finished = rest.condensed(), has_summary and not was_fatal
        reading.may_have_finished = not (has_summary or was_fatal)
        return None if reading.total is None else reading

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        # The list takes no notice of a filter.
        return (
            []
            if any(word.startswith(("--run_test", "-t")) for word in args)
            else [["--list_content", *_without_reports(args)]]
        )

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        """Returns the enabled cases. Each line is a suite or a case, indented, with a star if it is enabled."""
        path: list[str] = []
        enabled: dict[str, bool] = {}
        for entry in filter(None, map(_LISTED.fullmatch, text.splitlines())):
            path[len(entry[1]) // 4 :] = [entry[2]]
            enabled.pop("/".join(path[:-1]), None)
            enabled["/".join(path)] = entry[3] == "*"
        return [name for name, is_enabled in enabled.items() if is_enabled]

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        if "-t" in args:
            return None
        return [*(f"--run_test={name}" for name in names), *self.with_summary(without_options(args, "--run_test"))]

    def with_summary(self, args: Sequence[str]) -> list[str]:
        # Arguments overrule the environment.
        return ["--report_level=confirm", "--report_sink=stderr", "--report_format=HRF", *_without_reports(args)]

    def skips_after_failure(self, args: Sequence[str], env: Mapping[str, str], ask: Callable[[list[str]], str]) -> bool:
        """Looks for `depends_on`, which is a dotted line in the graph of its tests."""
        return "style=dotted" in ask(["--list_content=DOT", *_without_reports(args)])
