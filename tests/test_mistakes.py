import pytest
from scipy import stats

from momentbounds.checks.checking import check
from momentbounds.core.errors import InputError
from momentbounds.maxent.table_fit import fit


def test_unknown_column_of_a_fit_lists_the_fitted_ones():
    with pytest.raises(InputError, match=r"choose from .*x1"):
        fit([0, 1, 1, 2, 4], m=2)["AT"]


def test_checking_a_fitted_table_points_to_its_density():
    result = fit([0, 1, 1, 2, 4], m=2)
    with pytest.raises(InputError, match=r"\.density"):
        check(result, result)


@pytest.mark.parametrize("unfinished", ["norm", "norm(0.5, 0.2", stats.norm])
def test_unfinished_distribution_is_not_taken_for_a_table(unfinished):
    with pytest.raises(InputError, match=r"norm\(0\.5, .*0\.25\)"):
        check("uniform()", unfinished)
