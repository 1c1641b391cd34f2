import json
import math
from fractions import Fraction

import numpy as np
import pytest
import sympy

import momentbounds as mb
from momentbounds.checks.search import Claim, Example, Family, Inequality, Reading, search
from momentbounds.cli.app import run
from momentbounds.core.errors import InputError
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.record import Requirement

t = sympy.Symbol("t")


def quick(*names, **options):
    return mb.worst_case(*names, **{"effort": 0.1, **options})


def test_pinsker_is_sharp_and_stands():
    found = quick("tv", "kl", via="Theorem 2.2")
    assert 0.99 < found.ratio <= 1
    assert not found.refuted
    assert "not a proof" in str(found)


def test_a_false_bound_is_refuted_by_a_pair_that_distance_confirms():
    found = quick("tv", "kl", bound=sympy.sqrt(t / 3))
    tv, kl = (mb.distance(found.p, found.q, name).value for name in ("tv", "kl"))
    assert found.refuted
    assert tv / math.sqrt(kl / 3) == pytest.approx(found.ratio, rel=1e-6)
    assert found.ratio == pytest.approx(math.sqrt(3 / 2), rel=1e-2)


@pytest.mark.parametrize(("factor", "refuted"), [(1, False), (1 - 1e-15, False), (1 - 1e-7, True)])
def test_an_equality_is_no_violation(factor, refuted):
    assert quick("kl", "chi2", bound=factor * sympy.log(1 + t)).refuted is refuted


def test_an_infinite_left_side_refutes_and_is_strict_json():
    found = quick("kl", "tv", bound=100 * t, effort=0.05)
    assert found.refuted
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["ratio"] == "inf"


def test_the_seed_fixes_the_result():
    first, again, other = (quick("cmd", "tv", effort=0.05, seed=s).to_dict() for s in (1, 1, 2))
    assert first == again
    assert first["families"] != other["families"]


@pytest.mark.parametrize("support", [(3, 3.7), "3:37/10"])
def test_atoms_keep_to_the_support_and_the_least_distance(support):
    found = quick("tv", "wasserstein", support=support, min_distance=0.1)
    points = [Fraction(str(each)) for each in np.union1d(found.p.points, found.q.points)]
    assert 3 <= points[0] < points[-1] <= Fraction("3.7")
    assert min(np.diff(points)) >= Fraction("0.1")
    assert found.ratio == pytest.approx(1)


def test_a_staircase_keeps_to_the_density_bound():
    found = quick("kolmogorov", "levy", density_bound=3)
    steps = found.to_dict()["q"]
    assert max(steps["masses"] / np.diff(steps["edges"])) <= 3 * (1 + 1e-6)
    assert mb.distance(found.p, found.q, "levy").value == pytest.approx(found.known, rel=1e-6)
    assert 0.95 < found.ratio <= 1


def test_a_threshold_is_kept():
    found = quick("lemma-3.1", m=2, c_z=1)
    assert 0 < found.known <= 1 / (102 * 2**4)
    small = Inequality("tv", "kl", x, (Requirement(x, "<=", sympy.Rational(1, 2)),))
    assert small.judge(Fraction(1), Fraction(1, 2))[1]
    assert small.judge(Fraction(1), Fraction(2, 3)) is None


def test_equal_moments_leave_room_for_a_large_wasserstein_distance():
    found = quick("wasserstein", "moment", bound=1 + 10**9 * t, m=2)
    assert found.known == 0
    assert mb.distance(found.p, found.q, "moment", m=2, support=(0, 1)).value < 1e-12
    # These two have the mean 1/2 and the variance 1/8.
    mirrored = mb.Discrete([0.25, 1], [2, 1]), mb.Discrete([0, 0.75], [1, 2])
    assert found.left >= mb.distance(*mirrored, "wasserstein").value - 1e-3


def test_a_violation_that_only_floats_see_is_not_reported():
    exactly = Example(Reading(0.5, 1.0, 1.0), False, (None, None), {}, "exactly", {})
    flattered = Family(
        "", 20, lambda rng: rng.random(1), lambda _: Reading(2, 1, 1), lambda _: exactly
    )
    found = search(Claim("tv", "kl", "", (), {}, (), (), float, [flattered]))
    assert (found.ratio, found.refuted) == (0.5, False)


def test_a_value_that_was_left_out_is_chosen_and_named():
    found = quick("theorem-2.3-wasserstein-tv", effort=0.05)
    assert found.setting["diameter"] == 1
    assert "`diameter=` was not given, so the search took 1." in found.remarks


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["tv"], {}, "second metric"),
        (["theorem-2.5"], {}, "does not bound one distance"),
        (["tv", "kl"], {"bound": "sqrt(kl)"}, "not text"),
        (["tv", "kl"], {"bound": t * sympy.Symbol("u")}, "one symbol"),
        (["tv", "kl"], {"bound": sympy.Symbol("tv")}, "is named tv"),
        (["tv", "kl"], {"bound": sympy.besselj(0, t)}, "guaranteed error"),
        (["tv", "kl"], {"bound": sympy.log(-1 - t)}, "no pair was found"),
        (["tv", "kl"], {"effort": 0}, "effort"),
        (["tv", "kl"], {"diameter": 1e30}, "change the units"),
        (["chi2", "tv"], {}, "no inequality"),
        (["lemma-3.1"], {}, "c_z"),
        (["tv", "kl"], {"support": "0:inf"}, "finite low < high"),
        (["cmd", "levy"], {"m": 17}, "<= 16"),
    ],
)
def test_bad_input(names, options, message):
    with pytest.raises(InputError, match=message):
        quick(*names, **options)


def test_the_command_prints_json_and_draws(tmp_path, capsys):
    path = tmp_path / "pair.svg"
    arguments = ["worst-case", "hellinger", "tv", "--effort", "0.05", "--json", "--plot", str(path)]
    assert run(arguments) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["ratio"] == pytest.approx(1)
    assert printed.err == ""
    assert "worst pair: ratio 1" in path.read_text()


def test_the_command_fails_when_a_guessed_constant_is_refuted(capsys):
    assert run(["worst-case", "lemma-3.1", "--m", "2", "--c-z", "1e-6", "--effort", "0.1"]) == 1
    assert "Refuted" in capsys.readouterr().out


def test_s5_is_searched_in_its_own_norm():
    found = quick("s5", m=2)
    assert found.bound == pytest.approx(math.pi / 6 + found.known / 2)
    assert 0.5 < found.ratio < 1


def test_one_changed_moment_attains_the_factor_from_cmd_to_the_moments():
    found = mb.worst_case("moment", "cmd", m=3, d=1, effort=0.1)
    assert not found.refuted
    # The largest sum of absolute Legendre coefficients at m = 3 is that of the squares.
    assert found.left / found.known == pytest.approx(6 * 5**0.5 + 30 * 7**0.5, rel=0.01)
