import pytest

from orchestrator.audits import ndebug
from orchestrator.audits.layout import audit as layout
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult

CELLS = [
    CellResult(id="Release", settings={"asserts": "off"}, status="passed"),
    CellResult(id="Debug", settings={"asserts": "on"}, status="passed"),
]


@pytest.mark.parametrize(
    ("release", "debug", "cells"),
    [
        ({"live": 2}, {"live": 2}, [["Release"]]),
        ({"live": 0}, {"live": 0}, [["Debug"]]),
        ({"live": 1}, {"live": 2}, []),
        ({"live": 2, "partial": True}, {"live": 2, "partial": True}, []),
        ({"live": 2, "broken": 1}, {"live": 2}, []),
    ],
)
def test_cells_that_were_all_built_on_one_side_give_a_gap(release, debug, cells):
    facts = {"Release": {"files": 2, **release}, "Debug": {"files": 2, **debug}}
    assert [gap.cells for gap in ndebug.judge(facts, CELLS, Spec()).gaps if gap.blocks] == cells


def test_cells_that_claim_one_side_give_none():
    assert ndebug.judge({"Debug": {"files": 2, "live": 2}}, CELLS[1:], Spec()).gaps == []


def test_a_file_without_an_answer_is_not_taken_for_one_without_asserts():
    facts = {"files": 1, "live": 0, "against": ["a.c"], "unanswered": ["b.c"], "failure": "cc crashed"}
    judgement = ndebug.judge({"Debug": facts}, CELLS[1:], Spec())
    assert [draft.severity for draft in judgement.drafts] == ["warning"]
    assert [gap.blocks for gap in judgement.gaps] == [True]


def test_the_layout_gaps_of_earlier_releases_still_load():
    (gap,) = layout.judge({"Debug": {"gaps": ["nothing includes a.h"]}}, CELLS[1:], Spec()).gaps
    assert (gap.reason, gap.cells, gap.blocks) == ("nothing includes a.h", ["Debug"], False)
