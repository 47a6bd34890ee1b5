import pytest

from orchestrator.audits.side_effects.budget import MOST_STEPS, STEPS_PER_ASSERT, Budget, OverBudgetError


def test_an_assert_after_a_hard_one_gets_its_share_and_no_more():
    budget = Budget()
    for allowed in (MOST_STEPS, STEPS_PER_ASSERT, STEPS_PER_ASSERT):
        budget.start_assert()
        budget.spend(allowed)
        with pytest.raises(OverBudgetError):
            budget.spend(1)
