"""Where `init` turns reach on."""

import pytest

from orchestrator.init.cost import propose_reach
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.writing import matrix_text
from orchestrator.loader import load_spec
from orchestrator.matrix.reach import is_left_open


@pytest.mark.parametrize(
    ("compilations", "has_tests", "reach", "said"),
    [(300, True, "on", "no test evaluates"), (1200, True, "off", "1,200"), (3, False, "off", "needs tests")],
)
def test_reach_is_on_for_a_small_build_with_tests_and_else_explained(tmp_path, compilations, has_tests, reach, said):
    proposal = Proposal(compilations=compilations, suites=[Entry({"runner": "ctest"}, "", verified=has_tests)])
    propose_reach(None, proposal)
    (tmp_path / "matrix.yaml").write_text(text := matrix_text(proposal), encoding="utf-8")
    spec = load_spec(tmp_path / "matrix.yaml")
    assert (spec.audits.reach, is_left_open(spec)) == (reach, reach == "off")
    assert said in text
