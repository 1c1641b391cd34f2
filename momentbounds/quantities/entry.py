"""The quantities that the catalogue's bounds need from data."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import refuse_blurred_array
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options, no_effect
from momentbounds.core.validate import real_number, whole_number
from momentbounds.quantities import gaussian, rademacher
from momentbounds.quantities.classifier_divergence import held_out, in_sample, seeded_copy
from momentbounds.quantities.results import ClassifierDivergence, GaussianKL, RademacherComplexity
from momentbounds.tables.inputs import ROLES, ReadKeywords, ReadOptions, open_tables

_MOST_CELLS = 50_000_000
_MOST_DRAWS = 10_000_000
_ALL_SIGNS = "with so few rows, every pattern of signs is counted"


@checked_options
def classifier_divergence(
    source: object,
    target: object,
    classifier: Any = None,
    *,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> ClassifierDivergence:
    """A lower estimate of the empirical F-divergence of two samples (the thesis's Eq. 2.53).

    A classifier learns to tell the samples apart, each with the same weight whatever its size.
    The value is 2 (1 - source error - target error). Eq. 2.53 takes the best classifier of the
    class, which training may miss, so the value is not safe to put in an upper bound.

    Args:
        source, target: The two samples: arrays, data frames or paths.
        classifier: A scikit-learn classifier, of which a copy is trained. By default, logistic
            regression on standardised columns.
        seed: Chooses the rows that are held out, and seeds a classifier that has no seed.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> classifier_divergence([0, 1, 2, 3], [10, 11, 12, 13]).value
    2.0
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


@checked_options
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

    That is E sup_w (1/n) sum_i sigma_i w.x_i over random signs sigma_i. The value is exact up to
    16 rows, and otherwise estimated. The result's `upper_bound` is safe in either case.

    Args:
        sample: The n points x_i, one per row: an array, a data frame or a path.
        radius: The largest norm of the weights w.
        norm: 1 for the l1 norm, or 2 for the Euclidean norm.
        draws: The number of random sign patterns for an estimate.
        seed: Chooses those patterns.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> rademacher_linear([[3.0, 0.0], [0.0, 4.0]]).value
    2.5
    """
    radius, order = real_number("radius", radius), whole_number("norm", norm, 1, 2)
    (x,), notes = _read([sample], ["the sample"], reading)
    of_ball = rademacher.of_l1_ball if order == 1 else rademacher.of_l2_ball
    found = of_ball(x, radius, whole_number("draws", draws, 2, _MOST_DRAWS), _seed(seed))
    if found.exact:
        notes += no_effect(rademacher_linear, _ALL_SIGNS, draws=draws, seed=seed)
    functions = f"linear functions with |w|_{order} <= {radius:.15g}"
    return RademacherComplexity(**found._asdict(), rows=len(x), functions=functions, notes=notes)


@checked_options
def rademacher_finite(
    values: object, *, draws: int = 2000, seed: int = 0, **reading: Unpack[ReadKeywords]
) -> RademacherComplexity:
    """The empirical Rademacher complexity of a finite class of functions.

    That is E max_f (1/n) sum_i sigma_i f(x_i) over random signs sigma_i, without an absolute
    value. The value is exact up to 16 rows, and otherwise estimated. The result's `upper_bound`,
    which is Massart's, is safe in either case.

    Args:
        values: A table with a row for each sample point x_i and a column for each function f (or
            for its loss): an array, a data frame or a path.
        draws: The number of random sign patterns for an estimate.
        seed: Chooses those patterns.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> rademacher_finite([[0, 1], [0, 1]]).value
    0.25
    """
    (x,), notes = _read([values], ["the table of values"], reading)
    found = rademacher.of_finite_class(x, whole_number("draws", draws, 2, _MOST_DRAWS), _seed(seed))
    if found.exact:
        notes += no_effect(rademacher_finite, _ALL_SIGNS, draws=draws, seed=seed)
    functions = f"a class of size {x.shape[1]:,}"
    return RademacherComplexity(**found._asdict(), rows=len(x), functions=functions, notes=notes)


@checked_options
def gaussian_kl(
    source: object = None,
    target: object = None,
    *,
    means: tuple[ArrayLike, ArrayLike] | None = None,
    covariances: tuple[ArrayLike, ArrayLike] | None = None,
    common_subspace: bool = False,
    **reading: Unpack[ReadKeywords],
) -> GaussianKL:
    """The KL divergence KL(N_source, N_target) of two normal distributions, as in Theorem 5.2.

    Give either two samples, or `means` and `covariances`. From samples the value is an estimate,
    and may be too small. Singular distributions on different subspaces are infinitely far apart.

    Args:
        source, target: Two samples (arrays, data frames or paths) to fit the distributions to.
        means: The source's mean and the target's, as a pair.
        covariances: The source's covariance matrix and the target's, as a pair.
        common_subspace: States that two singular distributions lie on exactly the same subspace.
            Without it, two that only seem to do so raise an error, because rounding could hide an
            infinite divergence.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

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
        refuse_blurred_array(pairs[0], "`means=`")
    else:
        raise InputError("give either two samples, or both `means=` and `covariances=`")
    if not p.rank == q.rank < len(p.mean):
        reason = "it is for two singular covariances of one rank"
        notes += no_effect(gaussian_kl, reason, common_subspace=common_subspace)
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
    """Each table in memory, and notes on what was left out and on options without effect."""
    samples, notes, options = [], [], ReadOptions(**reading)
    for table in open_tables(sources, options, names=names):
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
    return samples, (*notes, *options.unused(sources))
