import pytest

from momentbounds.checks.checking import run_sweep


@pytest.mark.parametrize("m", [3, 5])
def test_pairs_are_in_the_class_reach_every_threshold_and_violate_nothing(m):
    sweep = run_sweep(20, m, 0)
    assert sweep.in_class == 20
    assert len(sweep.kinds) == 3
    assert not sweep.violated
    assert all(tally.applied >= 4 and 0 < tally.largest_ratio < 1 for tally in sweep.tallies)


def test_bounds_made_too_small_are_caught(shrink):
    names = ("theorem-3.1", "corollary-4.2", "s1", "s2", "lemma-3.8")
    for name in names:
        shrink(name, 50 if name == "lemma-3.8" else 5)
    sweep = run_sweep(40, 5, 0)
    assert {each.finding.name for each in sweep.violations} == set(names)
    assert "Violated: " in str(sweep)


def test_ratios_are_split_by_entropy_gap():
    sweep = run_sweep(20, 5, 0)
    tallies = {tally.name: tally for tally in sweep.tallies}
    assert tallies["s1"].applied_without_gap == sweep.kinds["with no entropy gap"]
    # With no gap, S1 proves a factor of 10.22 where Theorem 3.1 has 66.23.
    theorem = tallies["theorem-3.1"]
    assert theorem.largest_without_gap < 10.22 / 66.23 < theorem.largest_with_gap
    assert theorem.largest_ratio == theorem.largest_with_gap
