from __future__ import annotations

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from sample_reports import cell, finding, large, report, typical

from orchestrator.errors import UserError
from orchestrator.history import records as history
from orchestrator.history import trend
from orchestrator.results.model import Gap
from orchestrator.results.report import Report


@pytest.fixture(autouse=True)
def outside_github(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("GITHUB_RUN_ID", raising=False)
    monkeypatch.delenv("GITHUB_RUN_ATTEMPT", raising=False)


def failing(time: str = "01T03:00:00", cell_id: str = "A", **fields: Any) -> Report:
    cells = [cell(cell_id, {"t": "failed", "u": "passed"}, status="failed")]
    return report(
        cells, [finding("bug", {cell_id: ["t"]})], **{"date": f"2026-03-{time}+00:00", "commit": "c", **fields}
    )


def add(folder: Path, run: Report) -> Report:
    return history.add(folder, run)


def passing(time: str, **fields: Any) -> Report:
    return report([cell("A", {"t": "passed"})], [], **{"date": f"2026-03-{time}+00:00", "commit": "c", **fields})


def commits(marked: Report) -> list[str | None]:
    return [run.commit for run in marked.history]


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
        (failing(), failing("01T09:00:00", inputs="other -D options"), 2),
        (failing(), passing("01T09:00:00"), 2),
        (failing(), failing("01T09:00:00", commit="d"), 2),
        (failing(), failing("01T09:00:00", "B"), 2),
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


@pytest.mark.parametrize("first_attempt_recorded", [True, False])
def test_a_rerun_of_an_old_nightly_keeps_its_place(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, first_attempt_recorded: bool
) -> None:
    def nightly(run_id: int, attempt: int, run: Report) -> Report:
        monkeypatch.setenv("GITHUB_RUN_ID", str(run_id))
        monkeypatch.setenv("GITHUB_RUN_ATTEMPT", str(attempt))
        return add(tmp_path, run)

    nightly(8, 1, failing(commit="a"))
    if first_attempt_recorded:
        nightly(9, 1, passing("02T03:00:00", commit="b"))
    nightly(10, 1, failing("03T03:00:00", commit="c"))
    again = nightly(9, 2, passing("04T03:00:00", commit="b"))
    assert (commits(again), again.fixed) == (["a", "b"], [])
    after = nightly(11, 1, failing("05T03:00:00", commit="d"))
    assert (commits(after), after.findings[0].status) == (["a", "b", "c", "d"], "persisting")


def test_one_workflow_run_keeps_a_record_for_each_matrix(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("GITHUB_RUN_ID", "1")
    add(tmp_path, failing(inputs="one"))
    assert len(add(tmp_path, passing("01T04:00:00", inputs="two")).history) == 2


def test_a_narrowed_run_is_compared_but_not_recorded(tmp_path: Path) -> None:
    add(tmp_path, failing())
    assert add(tmp_path, failing("01T09:00:00", narrowed="t")).findings[0].status == "persisting"
    assert len(list(tmp_path.iterdir())) == 1


def test_runs_that_save_at_once_build_on_each_other(tmp_path: Path) -> None:
    def run(number: int) -> int:
        with history.locked(tmp_path):
            return len(add(tmp_path, failing(commit=str(number))).history)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(run, range(4))) == [1, 2, 3, 4]


def test_a_record_keeps_its_gaps(tmp_path: Path) -> None:
    add(tmp_path, passing("01T03:00:00", commit="a"))
    add(tmp_path, passing("02T03:00:00", commit="b", gaps=[Gap(check="tests", cells=["A"], reason="r")]))
    last_good = add(tmp_path, failing("03T03:00:00")).findings[0].last_good
    assert last_good
    assert last_good.commit == "a"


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
    last.findings[0].introduced_by = "culprit"
    history.save(tmp_path, last)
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
