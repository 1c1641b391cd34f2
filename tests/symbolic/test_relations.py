"""Every edge with known constants, against measured distances of seeded random pairs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from scipy import stats

import momentbounds as mb
from momentbounds.symbolic.relations import METRICS, RELATIONS

M = 3
KNOWN = [
    edge
    for edge in RELATIONS
    if "growth" not in edge.needs and "c_z" not in edge.statement.parameters
]


@dataclass
class Pair:
    p: object
    q: object
    facts: set
    values: dict
    measured: dict = field(default_factory=dict)

    def distance(self, name):
        if name not in self.measured:
            options = {"m": M, "support": (0, 1)} if METRICS[name].group == "cube" else {}
            self.measured[name] = mb.distance(self.p, self.q, name, **options)
        return self.measured[name]


def discrete_pair(rng):
    width = rng.choice([1, 1, 1, 0.05, 30])
    points = np.sort(rng.beta(0.5, 0.5, rng.integers(2, 8))) * width
    p = rng.dirichlet(np.full(len(points), 0.7))
    other = rng.dirichlet(np.ones(len(points))) * (rng.permutation(len(points)) > 0)
    share = min(1, 10 ** rng.uniform(-3, 1))
    q = (1 - share) * p + share * other / other.sum()
    moved = np.clip(points + rng.choice([0, 0, 1e-3, 0.1]) * width, 0, width)
    atoms = np.union1d(points, moved)
    facts = {"line", "bounded", "finite", "countable"}
    facts |= {"cube"} if width <= 1 else set()
    facts |= {"dominated"} if set(points) <= set(moved[q > 0]) else set()
    values = {"diameter": np.ptp(atoms), "min_distance": np.diff(atoms).min()}
    return Pair(mb.Discrete(points, p), mb.Discrete(moved, q), facts, values)


def cut_normal(mean, sd):
    return stats.truncnorm(-mean / sd, (1 - mean) / sd, mean, sd)


def smooth_pair(rng, step):
    """Cut normals: log p is quadratic, so it has no entropy gap and no third derivative."""
    mean, sd = rng.uniform(0.3, 0.6), rng.uniform(0.5, 1)
    p, q = cut_normal(mean, sd), cut_normal(mean + step, sd + step * rng.uniform())
    grid = np.linspace(0, 1, 2001)
    c = 1.001 * np.abs([p.logpdf(grid), q.logpdf(grid)]).max()
    assert c <= (3 * M - 6) / 2
    facts = {"line", "bounded", "cube", "dominated", "density", "class", "smooth"}
    values = {"diameter": 1, "density_bound": 1.001 * q.pdf(grid).max(), "c": c, "c_r": 0}
    facts |= {"entropy", "derivative", "dependence", "independent"}
    return Pair(
        p, q, facts, values | {"epsilon": 0, "d_r": 1.001 * max(map(third_derivative, (p, q)))}
    )


def third_derivative(law):
    """Its L2 norm, for a cut normal."""
    mean, sd = law.args[2:]
    grid = np.linspace(0, 1, 2001)
    z = (grid - mean) / sd
    return np.sqrt(np.mean(((z**3 - 3 * z) / sd**3 * law.pdf(grid)) ** 2))


def atoms_against_a_density(rng):
    width = rng.choice([0.1, 1])
    facts = {"line", "bounded", "cube", "density"}
    p = mb.Discrete(rng.uniform(0, width, rng.integers(1, 6)))
    return Pair(p, stats.uniform(0, width), facts, {"diameter": width, "density_bound": 1 / width})


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    return [
        *(discrete_pair(rng) for _ in range(60)),
        *(smooth_pair(rng, step) for step in (1e-8, 3e-8, 1e-7, 1e-4, 0.01, 0.2)),
        *(atoms_against_a_density(rng) for _ in range(4)),
    ]


def trial(edge, pairs):
    """How many pairs meet the edge's conditions, and how many of those break it."""
    met = broken = 0
    for pair in pairs:
        if not set(edge.needs) <= pair.facts:
            continue
        known, measured = pair.distance(edge.by), pair.distance(edge.bounded)
        if known.value == np.inf:
            continue
        values = {"m": M, "d": 1, "x": known.value + known.error + 1e-15} | pair.values
        parameters = edge.statement.parameters
        bound = edge.statement.evaluate(**{n: v for n, v in values.items() if n in parameters})
        met += bound.applies
        broken += bound.applies and measured.value - measured.error > bound.total * (1 + 1e-9)
    return met, broken


def test_every_edge_holds_and_is_tried(pairs):
    for edge in KNOWN:
        met, broken = trial(edge, pairs)
        print(f"{edge.bounded} by {edge.by} ({edge.source}): {met} pairs met its conditions")
        assert (met > 0, broken) == (True, 0), edge


def test_the_pairs_would_catch_each_edge_made_too_small(pairs):
    for edge in KNOWN:
        # The bounds on TV through moments are loose by orders of magnitude.
        shrink = 10**7 if edge.conditions else 20
        assert trial(replace(edge, function=edge.function / shrink), pairs)[1] > 0, edge
