from orchestrator.findings.unlisted_tests import fill_in
from orchestrator.results.model import CellResult


def test_an_outer_test_that_passes_whole_says_nothing_of_another_cells_inner_tests():
    whole = CellResult(id="A", settings={}, status="passed", tests={"unit": "passed"})
    split = CellResult(id="B", settings={}, status="passed", tests={"unit/a": "passed"}, inner={"unit": ["unit/a"]})
    assert fill_in([whole, split])[0].tests == {"unit": "passed"}
    whole.unnamed = {"unit": "passed"}
    assert fill_in([whole, split])[0].tests == {"unit/a": "passed"}
