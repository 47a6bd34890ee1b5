"""tests/data/format-1 holds what the first release wrote. Every later release must open it, whole. Never edit it."""

import json
import shutil
from pathlib import Path

import pytest

from orchestrator.errors import UserError
from orchestrator.findings.reproduce import Invocation
from orchestrator.history import records as history
from orchestrator.history import trend
from orchestrator.loader import load
from orchestrator.matrix.config import Spec
from orchestrator.pipeline.conclude import Past, judge
from orchestrator.reports import FORMATS
from orchestrator.results.files import read_record
from orchestrator.results.model import CellResult, Gap
from orchestrator.results.report import Report

DATA = Path(__file__).parents[2] / "data/format-1"
CELLS = ["Release-abi_on", "Debug-abi_on", "Debug-abi_off"]


def holds(now, then):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize(("name", "model"), [("report", Report), *((cell, CellResult) for cell in CELLS)])
def test_a_stored_file_opens_whole(name, model):
    path = DATA / f"{name}.json"
    assert holds(read_record(path, model).model_dump(mode="json"), json.loads(path.read_bytes()))


def test_stored_results_still_match_their_matrix_and_give_the_same_findings(tmp_path):
    (tmp_path / "CMakeLists.txt").touch()
    project = load(DATA / "matrix.yaml", source=tmp_path)
    results = [read_record(DATA / f"{cell}.json", CellResult) for cell in CELLS]
    assert [result.definition for result in results] == list(map(project.definition, project.cells))

    stored = read_record(DATA / "report.json", Report)
    report = judge(results, project.spec, Invocation(), Past(baseline=stored))
    assert sorted(finding.id for finding in report.findings) == sorted(finding.id for finding in stored.findings)
    assert (len(report.findings), report.verdict) == (5, "pass")


def test_a_stored_history_record_is_continued(tmp_path):
    later = read_record(DATA / "report.json", Report)
    later.date = "2099-01-01"
    later.commit = "later"
    earlier, notes = history.load(shutil.copytree(DATA / "history", tmp_path / "history"), later)
    marked = trend.mark(later, earlier)
    assert (notes, {finding.status for finding in marked.findings}) == ([], {"persisting"})
    for render in FORMATS.values():
        text = render(marked)
        assert [finding.id for finding in marked.findings if finding.id not in text] == []


def with_notes(tmp_path, name, model, *notes):
    (tmp_path / "old.json").write_text(json.dumps(json.loads((DATA / name).read_bytes()) | {"notes": notes}))
    return read_record(tmp_path / "old.json", model)


def test_an_old_reports_notes_become_gaps_once(tmp_path):
    notes = ["Debug-abi_on: layout: not checked, because a: b", "consumer: not checked, because c", "Install ccache."]
    report = with_notes(tmp_path, "report.json", Report, *notes)
    every_cell = [cell.id for cell in report.cells]
    gaps = [(gap.check, gap.cells, gap.reason) for gap in report.gaps]
    assert (gaps, report.notes) == ([("layout", ["Debug-abi_on"], "a: b"), ("consumer", every_cell, "c")], notes)
    (tmp_path / "new.json").write_text(FORMATS["report.json"](report))
    assert read_record(tmp_path / "new.json", Report) == report


def test_an_old_results_note_withholds_a_pass(tmp_path):
    note = "ndebug: not checked, because the compiler was killed"
    result = with_notes(tmp_path, "Release-abi_on.json", CellResult, note)
    report = judge([result], Spec(), Invocation(), Past())
    assert ([str(gap) for gap in report.gaps if gap.prevents_pass], report.notes) == ([note], [])
    assert report.problems == ["1 gap could hide an error."]


@pytest.mark.parametrize("name", ["report.md", "report.html", "report.sarif"])
def test_an_old_reports_copies_of_a_gap_are_not_shown(tmp_path, name):
    from_notes = with_notes(tmp_path, "report.json", Report, "Debug-abi_on: layout: not checked, because of gremlins")
    gap = Gap(check="layout", reason="of gremlins")
    copied = Report(verdict="incomplete", cells=[], findings=[], gaps=[gap], notes=[str(gap)], problems=[str(gap)])
    assert [FORMATS[name](report).count("gremlins") for report in (from_notes, copied)] == [1, 1]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="Upgrade buildparity"):
        read_record(tmp_path / "result.json", CellResult)
