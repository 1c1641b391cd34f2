from fractions import Fraction

import pytest

from momentbounds.core.ledger import Budget


def test_levels_are_the_products_of_their_shares_and_add_up_to_delta():
    claim = Budget(0.06)
    first, second, third = claim.part("most", 0.9).split("a", "b", "c")
    levels = first.spend(), second.spend(), 4 * third.spend(4), claim.part("rest", 0.1).spend()
    assert levels == pytest.approx((0.018, 0.018, 0.018, 0.006))
    assert claim.spends()["most", "c"] == Fraction(3, 10)
    assert sum(claim.spends().values()) == 1


@pytest.mark.parametrize(
    "misuse",
    [
        lambda budget: (budget.spend(), budget.spend()),
        lambda budget: (budget.spend(), budget.part("a", 0.1)),
        lambda budget: (budget.part("a", 0.1), budget.spend()),
        lambda budget: (budget.part("a", 0.9), budget.part("b", 0.1000001)),
        lambda budget: (budget.part("a", 0.1), budget.split("b", "c")),
        lambda budget: (budget.part("a", 0.1), budget.part("a", 0.1)),
        lambda budget: budget.part("a", -0.5),
    ],
)
def test_it_cannot_be_overdrawn(misuse):
    with pytest.raises(RuntimeError):
        misuse(Budget(0.05))


def test_a_rehearsal_costs_nothing():
    claim = Budget(0.05)
    assert claim.rehearsal().spend() == 0.05
    assert claim.spends() == {}
    assert claim.spend() == 0.05
