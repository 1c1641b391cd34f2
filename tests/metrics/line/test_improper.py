from math import inf

import numpy as np
import pytest

from momentbounds.core.errors import NumericalError
from momentbounds.metrics.continuous import improper_integral, ladder


def test_two_power_laws_are_summed_to_infinity():
    rungs = np.append(1.0, ladder(1.0, inf, 1.0))
    value, error = improper_integral(lambda x: x**-1.01 + x**-1.02, [rungs], rungs)
    assert abs(value - 150) <= error < 1e-3


@pytest.mark.parametrize("end", [0.0, 1.0])
def test_the_slowest_divergence_is_not_given_a_value(end):
    def integrand(x):
        return -1 / ((x - end) * np.log(x - end))

    rungs = ladder(end + 0.5, end, 0.5)
    with pytest.raises(NumericalError, match="converges"):
        improper_integral(integrand, [rungs], rungs)
