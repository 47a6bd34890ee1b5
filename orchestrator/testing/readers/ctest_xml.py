"""Reads the Test.xml that `ctest -T Test` writes for a dashboard."""

from __future__ import annotations

import base64
import zlib
from pathlib import Path
from xml.parsers import expat

from orchestrator.diagnostics.logs import OutputBuffer
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome
from orchestrator.testing.cases import Case, Results, kept_output
from orchestrator.testing.readers.ctest_words import ctest_failure, ctest_not_run, ctest_reason
from orchestrator.testing.readers.xml_stream import parse_xml, with_escapes

_LARGEST_OUTPUT = 1 << 26


class _Reader:
    """Takes expat's events. A test's fields are the texts of its name, its measurements and its output."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.listed = 0
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self._status, self._field = "", ""
        self._fields: dict[str, str] = {}
        self._text, self._packed = OutputBuffer(), list[str]()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "Test":
            self._status, self._fields = attributes.get("Status", ""), {}
            self.listed += not self._status
        elif tag in ("Name", "Measurement", "NamedMeasurement"):
            self._field = attributes.get("name", tag)
        if self._status and tag in ("Name", "Value"):
            is_packed = self._field == "Measurement" and attributes.get("compression") == "gzip"
            self.parser.CharacterDataHandler = self._packed.append if is_packed else self._text.add

    def _end(self, tag: str) -> None:
        self.parser.CharacterDataHandler = None
        if self._packed:
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(
                base64.b64decode("".join(self._packed)), _LARGEST_OUTPUT
            )
            self._text.add(data.decode(errors="replace"))
            self._packed.clear()
        if self._status and tag in ("Name", "Value"):
            self._fields[self._field] = self._text.take()
        elif self._status and tag == "Test":
            self.cases.append(self._case())
            self._status = ""

    def _case(self) -> Case:
        ending = self._fields.get("Exit Code", "")
        outcome: Outcome = "passed" if self._status == "passed" else ctest_failure(ending)
        if self._status == "notrun":
            outcome = ctest_not_run(self._fields.get("Completion Status", ""))
        output = with_escapes(kept_output(outcome, self._fields.get("Measurement", "")))
        reason = self._fields.get("Fail Reason", "") or ctest_reason(outcome, ending)
        return Case(self._fields.get("Name", ""), outcome, output, ending == "Subprocess killed", reason)


def read_ctest_xml(path: Path) -> Results:
    reader = _Reader()
    try:
        parse_xml(reader.parser, path)
    except zlib.error as error:
        raise UserError(f"{path} has compressed output that cannot be read: {error}.") from error
    shown = len(reader.cases)
    return Results(
        reader.cases, [f"lists more tests than it shows: {reader.listed} against {shown}"] * (reader.listed > shown)
    )
