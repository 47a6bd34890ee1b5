"""The Test Anything Protocol."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, distinct, kept_output, stable_name
from orchestrator.testing.protocols.base import Protocol, Reading, Text

_PLAN = re.compile(r"1\.\.(\d{1,9})\s*(?:#.*)?$")
_RESULT = re.compile(r"(not )?ok(?: +(\d{1,9})(?!\S))?(?: +-)?(?: +(.*?))?\s*$")
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(skip|todo)", re.IGNORECASE)
_GLIB_ERROR = re.compile(r"^(/\S+) - .*")


def _outcome(failed: bool, directive: str) -> Outcome:
    if directive.lower() == "skip" and not failed:
        return "skipped"
    return "failed" if failed and directive.lower() != "todo" else "passed"


def _case(result: re.Match[str], number: int, output: str) -> Case:
    description, *directives = _DIRECTIVE.split(result[3] or "", maxsplit=1)
    outcome = _outcome(bool(result[1]), directives[0] if directives else "")
    name = _GLIB_ERROR.sub(r"\1", description).partition(" # ")[0].strip()
    return Case(stable_name(name) or str(number), outcome, kept_output(outcome, output))


def _with_diagnostic(failure: Case, line: str, is_first: bool) -> Case:
    """Adds a line that explains a failure. If the producer explains it afterwards, what came before is another's."""
    earlier = failure.output.splitlines(keepends=True)[-1] if is_first else failure.output
    return failure._replace(output=kept_output("failed", earlier + line))


def _reading(cases: Sequence[Case], rest: str, planned: int | None, has_bailed_out: bool) -> Reading:
    """Gives the cases distinct names, and checks their number against the plan."""
    names = distinct(case.name for case in cases)
    reading = Reading([case._replace(name=name) for name, case in zip(names, cases, strict=True)], rest=rest)
    reading.finished = planned == len(names) and not has_bailed_out
    if planned is not None and planned > len(names):
        reading.fault = f"it planned {planned} tests, and ran {len(names)}"
    return reading


class Tap(Protocol):
    """It names each test as that ends, and cannot select any."""

    markers = (b"\nok", b"\nnot ok")
    overrules_status = True

    def read(self, lines: Iterable[str]) -> Reading | None:
        cases: list[Case] = []
        pending = Text()
        planned: int | None = None
        is_numbered = follows_failure = has_diagnostics = has_bailed_out = False
        for line in lines:
            if follows_failure and line.startswith(("#", "  ")):
                cases[-1] = _with_diagnostic(cases[-1], line, is_first=not has_diagnostics)
                has_diagnostics = True
                continue
            follows_failure = has_diagnostics = False
            if plan := _PLAN.match(line):
                planned = (planned or 0) + int(plan[1])
                continue
            pending.add(line)
            if result := _RESULT.match(line):
                is_numbered |= not cases and result[2] == "1"
                cases.append(_case(result, len(cases) + 1, pending.take()))
                follows_failure = cases[-1].outcome == "failed"
            has_bailed_out |= line.startswith("Bail out!")
        if not cases or (planned is None and not is_numbered):
            return None
        return _reading(cases, pending.condensed(), planned, has_bailed_out)
