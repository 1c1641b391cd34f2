"""The quantities that the catalogue's bounds need from data."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.errors import InputError
from momentbounds.core.validate import real_number, whole_number
from momentbounds.quantities import gaussian, rademacher
from momentbounds.quantities.classifier_divergence import held_out, in_sample, seeded_copy
from momentbounds.quantities.results import ClassifierDivergence, GaussianKL, RademacherComplexity
from momentbounds.tables.inputs import ROLES, ReadKeywords, ReadOptions, open_tables

_MOST_CELLS = 50_000_000
_MOST_DRAWS = 10_000_000


def classifier_divergence(
    source: object,
    target: object,
    classifier: Any = None,
    *,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> ClassifierDivergence:
    """A lower estimate of the empirical F-divergence of two samples (the thesis's Eq. 2.53).

    A copy of `classifier` (any of scikit-learn's; by default logistic regression on standardised
    columns) learns to tell the samples apart, each with the same weight whatever its size. The
    value is 2 (1 - source error - target error). Eq. 2.53 takes the best classifier of the class,
    which training may miss, so the value is not safe to put in an upper bound.
    """
    seed = _seed(seed)
    model = seeded_copy(classifier, seed)
    samples, notes = _read([source, target], ROLES, reading)
    if min(map(len, samples)) < 2:
        raise InputError("each sample needs at least 2 rows: one to train on and one to hold out")
    p, q = map(np.random.default_rng(seed).permutation, samples)
    unseen, error = held_out(model, p, q)
    return ClassifierDivergence(
        value=in_sample(seeded_copy(classifier, seed), p, q),
        held_out=unseen,
        standard_error=error,
        classifier=" ".join(repr(model).split()) if classifier is not None else "linear (logistic)",
        rows=(len(p), len(q)),
        notes=notes,
    )


def rademacher_linear(
    sample: object,
    *,
    radius: float = 1.0,
    norm: Literal[1, 2] = 2,
    draws: int = 2000,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> RademacherComplexity:
    """The empirical Rademacher complexity of the functions x -> w.x with |w|_norm <= radius.

    That is E sup_w (1/n) sum_i sigma_i w.x_i over random signs. It is exact up to 16 rows, and
    otherwise estimated from `draws` sign patterns. `upper_bound` is safe in either case.

    >>> rademacher_linear([[3.0, 0.0], [0.0, 4.0]]).value
    2.5
    """
    radius, order = real_number("radius", radius), whole_number("norm", norm, 1, 2)
    (x,), notes = _read([sample], ["the sample"], reading)
    of_ball = rademacher.of_l1_ball if order == 1 else rademacher.of_l2_ball
    found = of_ball(x, radius, whole_number("draws", draws, 2, _MOST_DRAWS), _seed(seed))
    functions = f"linear functions with |w|_{order} <= {radius:.15g}"
    return RademacherComplexity(**found._asdict(), rows=len(x), functions=functions, notes=notes)


def rademacher_finite(
    values: object, *, draws: int = 2000, seed: int = 0, **reading: Unpack[ReadKeywords]
) -> RademacherComplexity:
    """The empirical Rademacher complexity of a finite class, with Massart's upper bound.

    `values` has a row for each sample point and a column for each function (or for its loss).
    The complexity is E max_f (1/n) sum_i sigma_i f(x_i), without an absolute value. It is exact
    up to 16 rows, and otherwise estimated from `draws` sign patterns.
    """
    (x,), notes = _read([values], ["the table of values"], reading)
    found = rademacher.of_finite_class(x, whole_number("draws", draws, 2, _MOST_DRAWS), _seed(seed))
    functions = f"a class of size {x.shape[1]:,}"
    return RademacherComplexity(**found._asdict(), rows=len(x), functions=functions, notes=notes)


def gaussian_kl(
    source: object = None,
    target: object = None,
    *,
    means: tuple[ArrayLike, ArrayLike] | None = None,
    covariances: tuple[ArrayLike, ArrayLike] | None = None,
    common_subspace: bool = False,
    **reading: Unpack[ReadKeywords],
) -> GaussianKL:
    """KL(N_source, N_target), the term of the thesis's Theorem 5.2.

    Give two samples for an estimate, or the pairs `means` and `covariances`, source first.
    Singular distributions on different subspaces are infinitely far apart. Where they seem to
    share one, rounding could hide any difference across it: that is an error, unless
    `common_subspace` states that they do.

    >>> gaussian_kl(means=(0, 2), covariances=(1, 1)).value
    2.0
    """
    given = [each is not None for each in (source, target, means, covariances)]
    notes: tuple[str, ...] = ()
    if given == [True, True, False, False]:
        samples, notes = _read([source, target], ROLES, reading)
        for name, (rows, d) in zip(ROLES, map(np.shape, samples), strict=True):
            if rows <= d:
                raise InputError(
                    f"{name} needs more rows ({rows}) than columns ({d}) for a covariance; "
                    "add rows, or choose fewer with `columns=`"
                )
        p, q = gaussian.fitted_normals(*samples)
    elif given == [False, False, True, True]:
        ReadOptions(**reading).refuse_without_tables()
        pairs = _pair("means", means), _pair("covariances", covariances)
        p, q = map(gaussian.given_normal, ("source", "target"), *pairs)
        if len(p.mean) != len(q.mean):
            raise InputError(f"the means must be equally long, not {len(p.mean)} and {len(q.mean)}")
    else:
        raise InputError("give either two samples, or both `means=` and `covariances=`")
    return GaussianKL(
        value=gaussian.normal_kl(p, q, common_subspace=common_subspace),
        dimension=len(p.mean),
        ranks=(p.rank, q.rank),
        estimated=source is not None,
        notes=notes,
    )


def _seed(seed: int) -> int:
    return whole_number("seed", seed, 0, 2**32 - 1)


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise InputError(f"`{name}=` must be a pair: the source's, then the target's") from None
    return first, second


def _read(
    sources: Sequence[object], names: Sequence[str], reading: ReadKeywords
) -> tuple[list[NDArray[np.float64]], tuple[str, ...]]:
    """Each table in memory, and notes on what was left out of them."""
    samples, notes = [], []
    for table in open_tables(sources, ReadOptions(**reading), names=names):
        blocks, cells, dropped = [], 0, 0
        for block, missing in table.scan():
            blocks.append(block)
            cells, dropped = cells + block.size, dropped + missing
            if cells > _MOST_CELLS:
                raise InputError(f"{table.name} has over {_MOST_CELLS:,} numbers; pass a subsample")
        samples.append(np.vstack(blocks))
        notes += [f"Left out of {table.name}: {n!r} ({why})." for n, why in table.left_out.items()]
        notes += table.notes
        if dropped:
            notes.append(f"Incomplete rows dropped from {table.name}: {dropped:,}.")
    return samples, tuple(notes)
