import math

import pytest

from momentbounds.theory.errata.catalogue import findings


def test_g9_matches_the_printed_inequalities_in_floats():
    evidence = findings()["G9"].evidence()
    root = math.sqrt(math.factorial(17))
    growth = math.exp(1.5) * 9 * math.sqrt(7) / (2 * math.e * 8 * math.sqrt(6))
    assert growth > 1
    assert evidence.figures == pytest.approx(
        {
            "growth of Eq. 3.30's ratio from m = 7 to 8": growth,
            "ratio of Eq. 3.29 at m = 8": 5**4 * 2 * math.exp(10) / (root * math.sqrt(7)),
            "ratio of Eq. 3.30 at m = 8": math.e * 9 * math.sqrt(7) / 2**7,
            "ratio of Eq. 3.31 at m = 8": 4 * root / (4**8 * 8**7 * math.e**2),
        }
    )
    assert [check.confirmed for check in evidence.checks] == [True] * 3
