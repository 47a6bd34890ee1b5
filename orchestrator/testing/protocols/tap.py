"""The Test Anything Protocol."""

from __future__ import annotations

import re
from collections.abc import Iterable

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


class Tap(Protocol):
    """It names each test as that ends, and cannot select any."""

    markers = (b"\nok", b"\nnot ok")
    overrules_status = True

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, pending = Reading(), Text()
        planned: int | None = None
        is_numbered = follows_failure = has_diagnostics = has_bailed_out = False
        for line in lines:
            if follows_failure and line.startswith(("#", "  ")):
                # Most producers explain a failure after its line. Then what came before is another test's.
                last = reading.cases[-1]
                earlier = last.output if has_diagnostics else last.output.splitlines(keepends=True)[-1]
                reading.cases[-1] = last._replace(output=kept_output("failed", earlier + line))
                has_diagnostics = True
                continue
            follows_failure = has_diagnostics = False
            if plan := _PLAN.match(line):
                planned = (planned or 0) + int(plan[1])
                continue
            pending.add(line)
            if result := _RESULT.match(line):
                is_numbered |= not reading.cases and result[2] == "1"
                reading.cases.append(_case(result, len(reading.cases) + 1, pending.take()))
                follows_failure = reading.cases[-1].outcome == "failed"
            has_bailed_out |= line.startswith("Bail out!")
        if not reading.cases or (planned is None and not is_numbered):
            return None
        names = distinct(case.name for case in reading.cases)
        reading.cases = [case._replace(name=name) for name, case in zip(names, reading.cases, strict=True)]
        reading.rest, reading.finished = pending.condensed(), planned == len(names) and not has_bailed_out
        if planned is not None and planned > len(names):
            reading.fault = f"it planned {planned} tests, and ran {len(names)}"
        return reading
