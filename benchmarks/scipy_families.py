"""Every SciPy family against an independent route: each distance must be right or refused.

    python benchmarks/scipy_families.py [old|shifted|new|discrete|edges] [FAMILY ...]

A continuous family meets a Cauchy that is placed on it, and the truth comes from a sum over its
quantiles. A discrete one meets a wide discrete Laplace, and the truth is a plain sum.
"""

import math
import signal
import sys
import warnings
from collections import Counter

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import momentbounds as mb

SECONDS = 1.5
EDGES = [
    *[("truncnorm", ends) for ends in [(0, np.inf), (-np.inf, -3), (-np.inf, np.inf)]],
    ("t", (np.inf,)),
    ("truncexpon", (np.inf,)),
    ("truncpareto", (2, np.inf)),
    ("truncweibull_min", (2, 0, np.inf)),
    *[("beta", shapes) for shapes in [(2, 0.05), (0.05, 2), (0.1, 0.1), (2, 0.3), (0.02, 0.5)]],
    *[
        (name, (shape, shift))
        for name in ["gamma", "weibull_min", "weibull_max", "powerlaw", "dgamma", "dweibull", "chi"]
        for shape in (0.05, 0.3)
        for shift in (0, 3)
    ],
    *[("pearson3", (skew,)) for skew in (-3, 1, 3)],
    *[("genpareto", (shape,)) for shape in (-3, 3)],
    *[("genextreme", (shape,)) for shape in (-3, 3)],
    ("rdist", (0.2,)),
    ("tukeylambda", (-1,)),
]


class TooSlow(BaseException):
    pass


def stop(*_):
    raise TooSlow


def continuous_case(old, given):
    low, middle, high = old.ppf([0.25, 0.5, 0.75])
    q = stats.cauchy(middle + (high - low) / 3, high - low)
    # The midpoint rule over quantile levels, which crowd towards both ends.
    angles = (np.arange(600) + 0.5) / 600 * np.pi
    levels, weights = np.sin(angles / 2) ** 2, np.sin(angles) * np.pi / 1200
    x = old.ppf(levels)
    log_ratio = old.logpdf(x) - q.logpdf(x)
    log_ratio[log_ratio == -np.inf] = np.inf  # a quantile rounded onto a pole at an open end
    truth = {
        "kolmogorov": np.abs(levels - q.cdf(x)).max(),
        "tv": weights @ np.maximum(0, -np.expm1(-log_ratio)),
        "hellinger": math.sqrt(max(2 - 2 * weights @ np.exp(-log_ratio / 2), 0)),
        "kl": weights @ log_ratio,
    }
    # Where quantiles round onto a pole, the sum knows only that KL is finite.
    truth["kl"] = truth["kl"] if np.isfinite(truth["kl"]) else None
    return given, q, truth, 0.01


def discrete_case(old, given, shift):
    centre = round(float(old.median()) - shift)
    steps = np.arange(centre - 3000, centre + 3001)
    p, log_q = old.dist(*old.args).pmf(steps), stats.dlaplace(0.3, centre).logpmf(steps)
    truth = {
        "tv": np.abs(p - np.exp(log_q)).sum() / 2,
        "wasserstein": np.abs(np.cumsum(p - np.exp(log_q))).sum(),
        "kl": p[p > 0] @ (np.log(p[p > 0]) - log_q[p > 0]),
    }
    return given, stats.dlaplace(0.3, round(centre + shift, 6)), truth, 1e-7


def new_style(name, shapes):
    family = getattr(stats, name)
    names = (family.shapes or "").replace(",", " ").split()
    return stats.make_distribution(family)(**dict(zip(names, shapes, strict=True)))


def build(part, name, shapes):
    family = getattr(stats, name) if isinstance(name, str) else name
    if isinstance(family, stats.rv_discrete):
        if part == "new":
            return discrete_case(family(*shapes), new_style(name, shapes), 0)
        return discrete_case(family(*shapes, loc=2.1), family(*shapes, loc=2.1), 2.1)
    if part == "new":
        return continuous_case(family(*shapes, 3, 2), 2 * new_style(name, shapes) + 3)
    old = family(*shapes, loc=-70.3, scale=0.2) if part == "shifted" else family(*shapes)
    return continuous_case(old, old)


def outcomes(part, name, shapes):
    try:
        with warnings.catch_warnings(action="ignore"):
            p, q, truth, tolerance = build(part, name, shapes)
    except (NotImplementedError, ValueError):
        yield "not in SciPy", ""
        return
    try:
        found = mb.distances(p, q, list(truth))
    except mb.MomentBoundsError as error:
        yield from [("refused", str(error))] * len(truth)
        return
    for metric, expected in truth.items():
        if metric in found.skipped:
            yield "refused", f"{metric}: {found.skipped[metric]}"
            continue
        value, error = found[metric].value, found[metric].error
        gap = 0 if expected is None else abs(value - expected) / max(1, expected)
        right = math.isfinite(value) and gap <= tolerance + error
        yield "right" if right else "WRONG", f"{metric}: {value} +- {error:.0e}, not {expected}"


def main(part="old", *names):
    lists = {"discrete": distdiscrete, "edges": EDGES, "new": distcont + distdiscrete}
    counts = Counter()
    mb.distance(stats.norm(), stats.norm(1), "tv")  # so that no family pays for the imports
    signal.signal(signal.SIGALRM, stop)
    for name, shapes in lists.get(part, distcont):
        if not isinstance(name, str) or (names and name not in names):
            continue
        signal.setitimer(signal.ITIMER_REAL, SECONDS, 0.1)
        try:
            results = list(outcomes(part, name, shapes))
        except TooSlow:
            results = [("too slow", "")]
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        counts.update(verdict for verdict, _ in results)
        for verdict, detail in dict.fromkeys(results):
            if verdict != "right":
                print(verdict, name, shapes, detail, flush=True)
    print(part, dict(counts))
    return int(counts["WRONG"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
