import pytest

from orchestrator.audits import inert
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult

CELLS = [CellResult(id=name, settings={"build_type": "Debug", "backend": name}, status="passed") for name in "ab"]


@pytest.mark.parametrize(
    ("effects", "partial", "drafts", "gaps"), [("xx", False, 1, []), ("xx", True, 0, [False]), ("xy", True, 0, [])]
)
def test_an_axis_is_inert_only_where_all_its_effects_are_known(effects, partial, drafts, gaps):
    facts = {
        cell.id: {"effect": effect, "used": [], "unused": {}, "partial": partial}
        for cell, effect in zip(CELLS, effects, strict=True)
    }
    judgement = inert.judge(facts, CELLS, Spec())
    assert (len(judgement.drafts), [gap.blocks for gap in judgement.gaps]) == (drafts, gaps)
