from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Any

import pytest
from sample_reports import cell, finding, large, report, typical

from orchestrator.core import trend
from orchestrator.errors import UserError
from orchestrator.model import Report
from orchestrator.store import history


@pytest.fixture(autouse=True)
def outside_github(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("GITHUB_RUN_ID", raising=False)


def failing(time: str = "01T03:00:00", cell_id: str = "A", **fields: Any) -> Report:
    cells = [cell(cell_id, {"t": "failed", "u": "passed"}, status="failed")]
    return report(
        cells, [finding("bug", {cell_id: ["t"]})], **{"date": f"2026-03-{time}+00:00", "commit": "c", **fields}
    )


def add(folder: Path, run: Report) -> Report:
    marked = trend.mark(run, history.load(folder, run)[0])
    history.save(folder, marked)
    return marked


def test_a_folder_that_does_not_exist_is_an_empty_history(tmp_path: Path) -> None:
    folder = tmp_path / "new" / "history"
    assert (history.load(folder, failing()), history.latest(folder)) == (([], []), None)
    assert add(folder, failing()).findings[0].status == "new"
    assert add(folder, failing("02T03:00:00")).findings[0].status == "persisting"


def test_a_file_is_no_history(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="must be a folder"):
        history.load(tmp_path / "file", failing())
    with pytest.raises(UserError, match="cannot write"):
        history.save(tmp_path / "file" / "below", failing())


@pytest.mark.parametrize(
    ("first", "second", "records"),
    [
        (failing(), failing("01T09:00:00"), 1),
        (failing(), failing("01T09:00:00", command="report"), 1),
        (failing(), failing("02T03:00:00"), 2),
        (failing(), failing("01T09:00:00", commit="d"), 2),
        (failing(), failing("01T09:00:00", "B"), 2),
        (failing(), failing("01T09:00:00", narrowed="t"), 2),
        (failing(), failing("01T09:00:00", command="check"), 2),
        (failing(commit=None), failing("01T09:00:00", commit=None), 2),
    ],
)
def test_only_a_rerun_replaces_a_record(tmp_path: Path, first: Report, second: Report, records: int) -> None:
    add(tmp_path, first)
    assert len(add(tmp_path, second).history) == len(list(tmp_path.iterdir())) == records


def test_on_github_the_run_id_tells_a_rerun(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for run_id, time, records in (("1", "01T03:00:00", 1), ("2", "01T04:00:00", 2), ("2", "05T04:00:00", 2)):
        monkeypatch.setenv("GITHUB_RUN_ID", run_id)
        assert len(add(tmp_path, failing(time)).history) == len(list(tmp_path.iterdir())) == records


def test_runs_within_one_second_keep_their_order(tmp_path: Path) -> None:
    runs = [failing(f"01T03:00:00{fraction}", commit=None) for fraction in ("", ".000001", ".090000", ".100000")]
    for run in reversed(runs):
        history.save(tmp_path, run)
    assert [each.date for each in history.load(tmp_path, failing())[0]] == [run.date for run in runs]


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "ru', b"[]", b'{"format": 1}', b"\xff\xfe"])
def test_a_damaged_record_is_named_skipped_and_left_alone(tmp_path: Path, damage: bytes) -> None:
    add(tmp_path, failing())
    add(tmp_path, tonight := failing("02T03:00:00"))
    damaged = max(tmp_path.iterdir())
    damaged.write_bytes(damage)
    earlier, notes = history.load(tmp_path, tonight)
    assert earlier == [history.latest(tmp_path)]
    assert [damaged.name in note for note in notes] == [True]
    add(tmp_path, tonight)
    add(tmp_path, tonight)
    assert damaged.read_bytes() == damage
    assert len(list(tmp_path.iterdir())) == 3


def test_a_newer_format_is_refused(tmp_path: Path) -> None:
    (tmp_path / "future.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match=r"future\.json"):
        history.load(tmp_path, failing())


def test_the_latest_record_can_be_amended(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    add(tmp_path, failing())
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    last = history.latest(tmp_path)
    assert last
    blamed = last.findings[0].model_copy(update={"introduced_by": "culprit"})
    history.save(tmp_path, last.model_copy(update={"findings": [blamed]}))
    after = add(tmp_path, failing("02T03:00:00"))
    assert (after.findings[0].introduced_by, len(after.history)) == ("culprit", 2)


def test_a_record_keeps_no_passed_tests_and_no_output(tmp_path: Path) -> None:
    history.save(tmp_path, large(tests=2000, findings=1))
    history.save(tmp_path, typical())
    text = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "name-999.ll" in text
    assert not any(word in text for word in ("name-1000.ll", "grid.case1", "a line of", "T& at"))


@pytest.mark.parametrize("seed", range(5))
def test_stored_records_lead_to_the_same_marks_as_whole_reports(tmp_path: Path, seed: int) -> None:
    rng = random.Random(seed)
    marked: list[Report] = []
    for number in range(history.RUNS_IN_DETAIL + 5):
        outcomes = ["passed"] * 6 + ["failed", "skipped"]
        cells = [
            cell(name, {test: rng.choice(outcomes) for test in "tuv"}, seconds=rng.randint(1, 9))
            for name in "ABC"
            if rng.random() < 0.8
        ]
        failures = {test: {each.id: [test] for each in cells if each.tests[test] == "failed"} for test in "tuv"}
        findings = [finding(test, affected) for test, affected in failures.items() if affected]
        run = report(cells, findings, date=f"2026-03-01T03:{number:02}:00+00:00", commit=str(number))
        marked.append(trend.mark(run, marked))
        assert add(tmp_path, run) == marked[-1]
