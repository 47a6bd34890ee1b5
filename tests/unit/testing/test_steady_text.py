import time

import pytest

from orchestrator.results.produced import LINES_VARY
from orchestrator.testing.steady_text import by_form, in_common


@pytest.mark.parametrize(
    "text",
    ["retry in 30 s", "wait 2500 milliseconds", "due 2001-02-03T04:05:06", "Sat Feb  3 04:05:06 2001", "3 Feb 2001"],
)
def test_a_value_that_no_clock_gave_is_compared(text):
    assert by_form(text, elapsed=2) == text


@pytest.mark.parametrize("form", ["%c", "%Y-%m-%d %H:%M:%S", "%b %e %Y %T", "%a, %d %b %Y %T", "%b %e", "%T"])
def test_the_present_is_masked(form):
    assert by_form(time.strftime(form), elapsed=0) == "<*>"


def test_a_duration_that_fits_into_the_run_is_masked():
    assert by_form("1.5 s, 900 ms, 70000 microseconds", elapsed=2) == "<*> s, <*> ms, <*> microseconds"


def test_a_shift_between_two_runs_leaves_the_lines_between_compared():
    kept = in_common("cold cache\ntiles 8\nwarps 2\ndone", "tiles 8\nwarps 2\nslow disk\ndone")
    assert kept.split("\n") == [LINES_VARY, "tiles 8", "warps 2", LINES_VARY, "done"]


def test_numbers_that_agree_by_chance_are_no_shift():
    assert in_common("took 1\ntook 2\nwarps 2", "took 2\ntook 3\nwarps 2") == "took <*>\ntook <*>\nwarps 2"
