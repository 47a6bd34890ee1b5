"""The comparison of what tests produce."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.digests import digest
from orchestrator.findings.from_outputs import difference, judge_outputs
from orchestrator.results.model import CellResult
from orchestrator.results.produced import Produced
from orchestrator.testing.steady_text import by_form, in_common

TEXTS = st.lists(st.sampled_from(["a = 1", "a = 2", "pid 77", "done", ""]), max_size=6).map("\n".join)


def produced(first, second=None, **fields):
    text = in_common(by_form(first), by_form(first if second is None else second))
    return Produced(name="t", suite="s", digest=digest(text), text=text, **fields)


def cell(name, *outputs):
    return CellResult(id=name, settings={"cell": name}, status="passed", produced=list(outputs))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("took 3 ms at 0x7ffd12345678", "took 12.5 ms at 0x55d0aabbccdd"),
        ("Wed Dec  9 23:59:01 2026", "Thu Dec 10 00:00:07 2026"),
        ("2026-12-30T10:00:00Z", "2026-12-31T11:30:00Z"),
    ],
)
def test_times_and_addresses_do_not_count_even_if_two_runs_agree(one, other):
    assert difference(produced(one), produced(other)) is None


@pytest.mark.parametrize(("one", "other"), [("mask 0xff00", "mask 0xff01"), ("2 steps", "3 steps"), ("a\n", "a\nb\n")])
def test_other_numbers_and_lines_do(one, other):
    assert difference(produced(one), produced(other)).is_certain


def test_a_word_that_varies_leaves_the_rest_of_its_line_compared():
    assert difference(produced("pid 1 warps 2", "pid 7 warps 2"), produced("pid 9 warps 2")) is None
    assert difference(produced("pid 1 warps 2", "pid 7 warps 2"), produced("pid 9 warps 4")).line == 1


@given(TEXTS, TEXTS)
def test_what_two_runs_have_in_common_fits_the_first_of_them(first, second):
    assert difference(produced(first, second), produced(first)) is None


def test_the_tolerance_is_relative():
    assert difference(produced("x 1e9", tolerance=1e-6), produced("x 1000000001")) is None
    assert difference(produced("x 1e-9", tolerance=1e-6), produced("x 2e-9"))


def test_cells_that_differ_from_the_first_fail_and_a_missing_file_counts():
    kept, extra = produced("a", is_file=True), produced("b", is_file=True).model_copy(update={"name": "extra"})
    (draft,) = judge_outputs([cell("A", kept), cell("B", kept, extra), cell("C", kept, extra)]).drafts
    assert (draft.affected, draft.details) == ({"B": ["extra"], "C": ["extra"]}, ["extra is not written in A"])


def test_texts_that_are_cut_and_may_differ_within_the_tolerance_are_a_gap():
    cut = [Produced(name="t", suite="s", digest=each, shape="same", text="head", tolerance=0.1) for each in "ab"]
    judged = judge_outputs([cell("A", cut[0]), cell("B", cut[1])])
    assert (judged.drafts, [gap.cells for gap in judged.gaps]) == ([], [["A", "B"]])


@pytest.mark.parametrize(("failures", "findings", "gaps"), [("old", 1, 0), ("", 0, 1)])
def test_an_old_failure_does_not_switch_off_the_comparison_of_files(failures, findings, gaps):
    one, other = produced("a", is_file=True, failures="old"), produced("b", is_file=True, failures=failures)
    judged = judge_outputs([cell("A", one), cell("B", other)])
    assert (len(judged.drafts), len(judged.gaps)) == (findings, gaps)


NOISY_START = ("cold\n{}\nend", "{}\nend")
NOISY_END = ("{}\nend\nslow", "{}\nend")
NOISY_BOTH = ("cold\n{}\nend", "{}\nend\nslow")


@pytest.mark.parametrize(
    ("one", "other", "is_certain"),
    [(NOISY_BOTH, ("{}\nend",), True), (NOISY_START, NOISY_END, False)],
)
def test_lines_between_blocks_that_vary_are_compared(one, other, is_certain):
    def printed(runs, line):
        return produced(*(f"{run.format(line)}\n" for run in runs))

    assert difference(printed(one, "warps 2"), printed(other, "warps 2")) is None
    assert difference(printed(one, "warps 2"), printed(other, "warps 4")).is_certain == is_certain
