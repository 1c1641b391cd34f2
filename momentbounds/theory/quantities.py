"""The quantities that the catalogue's bounds need from data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import qr, solve_triangular

from momentbounds.core.arrays import Floats, refuse_blurred_array, unmasked
from momentbounds.core.errors import InputError, NumericalError
from momentbounds.core.result import Block, Heading, Result, Table, remark_blocks
from momentbounds.core.rounding import figure
from momentbounds.core.validate import checked_options, no_effect, real_number, whole_number
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.table import ROLES, open_tables

_MOST_CELLS = 50_000_000
_MOST_DRAWS = 10_000_000
_MOST_ENUMERATED_ROWS = 16
_MOST_PRODUCTS = 1e11
_BATCH_CELLS = 1 << 20
# An eigenvalue of a correlation matrix below this keeps too few digits to divide by.
_SINGULAR = 1e-10


@dataclass(frozen=True, kw_only=True)
class _Quantity(Result):
    value: float
    #: What was left out of the inputs, and which options had no effect.
    notes: tuple[str, ...]

    def __float__(self) -> float:
        return self.value

    def _blocks(self, title: str, rows: list[tuple[str, str]], *remarks: str) -> list[Block]:
        return [Heading(title), Table((), rows), *remark_blocks(*remarks, *self.notes)]


@dataclass(frozen=True, kw_only=True)
class ClassifierDivergence(_Quantity):
    """A lower estimate of the empirical F-divergence, which lies in [0, 2].

    Attributes:
        value: What the classifier reaches on the rows that it was trained on.
        held_out: What it reaches on one half of the rows when trained on the other. It can be
            negative by chance.
        standard_error: That of `held_out`.
    """

    held_out: float
    standard_error: float
    classifier: str
    rows: tuple[int, int]
    kind: str = "lower estimate"

    def report(self) -> list[Block]:
        held_out = figure(self.held_out, digits=4), figure(self.standard_error, "up", 2)
        return self._blocks(
            "Classifier divergence (Eq. 2.53): a lower estimate",
            [
                ("on the training rows", figure(self.value, "down", 4)),
                ("on held-out rows", f"{held_out[0]} (standard error {held_out[1]})"),
                ("rows", f"{self.rows[0]:,} source, {self.rows[1]:,} target"),
                ("classifier", self.classifier),
            ],
            "Not safe to put in an upper bound: another classifier of the class may do better.",
        )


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
    source_rate, target_rate = _rates(seeded_copy(classifier, seed), (p, q), (p, q))
    return ClassifierDivergence(
        value=2 * abs(target_rate - source_rate),  # the better of the classifier and its opposite
        held_out=unseen,
        standard_error=error,
        classifier=" ".join(repr(model).split()) if classifier is not None else "linear (logistic)",
        rows=(len(p), len(q)),
        notes=notes,
    )


def seeded_copy(classifier: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` wherever it has no random state. None gives a linear one."""
    from sklearn.base import BaseEstimator, clone, is_classifier  # slow to load
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if classifier is None:
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    if not (isinstance(classifier, BaseEstimator) and is_classifier(classifier)):
        raise InputError(
            "`classifier=` must be an instance of a scikit-learn classifier, such as "
            f"LogisticRegression(), not a {type(classifier).__name__}"
        )
    return seeded(clone(classifier), seed)


def seeded(model: Any, seed: int) -> Any:
    """The estimator itself, with `seed` wherever it has no random state."""
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})


def held_out(model: Any, source: Floats, target: Floats) -> tuple[float, float]:
    """Eq. 2.53's figure on the odd rows after training on the even ones, and its standard error.

    It is not folded at 0, which would bias it upward for samples of one distribution.
    """
    unseen = source[1::2], target[1::2]
    rates = _rates(model, (source[::2], target[::2]), unseen)
    variance = 0.0
    for rate, rows in zip(rates, map(len, unseen), strict=True):
        # Agresti and Coull's two extra rows of each kind keep the error positive at 0 and 1.
        shrunk = (rate * rows + 2) / (rows + 4)
        variance += shrunk * (1 - shrunk) / rows
    return 2 * (rates[1] - rates[0]), 2 * math.sqrt(variance)


def _rates(model: Any, train: tuple[Floats, Floats], test: tuple[Floats, Floats]) -> list[float]:
    """The share of each test sample that is taken for the target."""
    # Not every classifier takes weights, so the smaller sample is repeated instead.
    rows = max(map(len, train))
    balanced = np.vstack([sample[np.arange(rows) % len(sample)] for sample in train])
    try:
        model.fit(balanced, np.repeat([0, 1], rows))
        return [float(np.mean(model.predict(sample) == 1)) for sample in test]
    except ValueError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"the classifier failed ({reason}); change `classifier=`") from error


@dataclass(frozen=True, kw_only=True)
class RademacherComplexity(_Quantity):
    """An empirical Rademacher complexity.

    Attributes:
        value: The mean over `draws` sign patterns: all of them if `exact`, else random ones.
        upper_bound: The closed form, which the complexity on this sample never exceeds.
    """

    standard_error: float
    upper_bound: float
    exact: bool
    draws: int
    rows: int
    functions: str

    def report(self) -> list[Block]:
        if self.exact:
            row = "exact", f"{figure(self.value, 'up')} (all {self.draws:,} sign patterns)"
        else:
            error = f"standard error {figure(self.standard_error, 'up', 2)}, {self.draws:,} draws"
            row = "estimate", f"{figure(self.value, digits=4)} ({error})"
        return self._blocks(
            f"Empirical Rademacher complexity of {self.functions} on {self.rows:,} rows",
            [row, ("upper bound", figure(self.upper_bound, "up"))],
            *["The estimate may be too small; in a bound, use the upper bound."] * (not self.exact),
            "Both figures concern this sample. The expected complexity needs a deviation term too.",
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
    functions = f"linear functions with |w|_{order} <= {radius:.15g}"
    if order == 1:  # the supremum lies at one of the ball's 2d corners
        kind = _FunctionClass(functions, lambda s: np.abs(s).max(axis=1), _massart(2), radius)
    else:  # the bound is Jensen's inequality
        kind = _FunctionClass(functions, partial(np.linalg.norm, axis=1), np.linalg.norm, radius)
    return _complexity(x, kind, draws, seed, notes)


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
    # Taking one function from all changes no expectation, and removes the noise that they share.
    kind = _FunctionClass(
        f"a class of size {x.shape[1]:,}", lambda s: s.max(axis=1) - s.mean(axis=1), _massart(1)
    )
    return _complexity(x, kind, draws, seed, notes)


class _FunctionClass(NamedTuple):
    """At radius 1, `supremum` takes rows of sum_i sigma_i x_i, and `bound` limits its mean."""

    text: str
    supremum: Callable[[Floats], Any]
    bound: Callable[[Floats], Any]
    radius: float = 1.0


def _massart(per_column: int) -> Callable[[Floats], Any]:
    """Massart's lemma for M functions: sqrt(2 log M) times the largest l2 norm of a column."""
    return lambda x: np.linalg.norm(x, axis=0).max() * np.sqrt(2 * np.log(per_column * x.shape[1]))


def _complexity(
    x: Floats, kind: _FunctionClass, draws: int, seed: int, notes: tuple[str, ...]
) -> RademacherComplexity:
    draws, seed, n = whole_number("draws", draws, 2, _MOST_DRAWS), _seed(seed), len(x)
    exact = n <= _MOST_ENUMERATED_ROWS and 2**n * x.size <= _MOST_PRODUCTS
    if exact:  # `rademacher_linear` has the same defaults
        reason = "with so few rows, every pattern of signs is counted"
        notes += no_effect(rademacher_finite, reason, draws=draws, seed=seed)
        draws = 2**n
    if draws * x.size > _MOST_PRODUCTS:
        most = int(_MOST_PRODUCTS // x.size)
        raise InputError(f"{draws:,} draws take too long on this table; set `draws=` to {most:,}")
    largest = float(np.abs(x).max()) or 1.0
    x = x / largest  # so that squares neither overflow nor vanish
    rng = np.random.default_rng(seed)
    batch = max(1, _BATCH_CELLS // max(x.shape))
    suprema = np.empty(draws)
    for start in range(0, draws, batch):
        index = np.arange(start, min(start + batch, draws))
        bits = (
            index[:, None] >> np.arange(n) & 1 if exact else rng.integers(2, size=(len(index), n))
        )
        suprema[index] = kind.supremum((2.0 * bits - 1) @ x)
    unit = largest / n * kind.radius
    rounding = 1 + (x.size + 16) * math.ulp(1.0)
    upper_bound = float(kind.bound(x)) * rounding * unit
    if not math.isfinite(upper_bound) or (kind.radius and unit < np.finfo(float).tiny):
        raise NumericalError("the complexity is outside the range of floats; rescale the data")
    error = 0.0 if exact else float(suprema.std(ddof=1)) / math.sqrt(draws)
    return RademacherComplexity(
        value=float(suprema.mean()) * unit,
        standard_error=error * unit,
        upper_bound=upper_bound,
        exact=exact,
        draws=draws,
        rows=n,
        functions=kind.text,
        notes=notes,
    )


@dataclass(frozen=True, kw_only=True)
class GaussianKL(_Quantity):
    """KL(N_source, N_target) in nats.

    Attributes:
        ranks: Those of the two covariances, to working precision.
        estimated: The means and covariances come from samples.
    """

    dimension: int
    ranks: tuple[int, int]
    estimated: bool

    def report(self) -> list[Block]:
        remarks = ["Theorem 5.2 also needs eps, the distance of each distribution from its normal."]
        if self.estimated:
            remarks.append("This is an estimate from the samples, and may be too small.")
        if min(self.ranks) < self.dimension:
            remarks.append(
                "Computed within the subspace that both distributions are taken to share."
                if math.isfinite(self.value)
                else "A covariance is singular to working precision, and the supports differ."
            )
        ranks = f"{self.ranks[0]} source, {self.ranks[1]} target, of {self.dimension}"
        return self._blocks(
            "KL divergence between normal distributions (Theorem 5.2)",
            [("KL(N_source, N_target)", figure(self.value, "up")), ("covariance ranks", ranks)],
            *remarks,
        )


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
        p, q = fitted_normals(*samples)
    elif given == [False, False, True, True]:
        ReadOptions(**reading).refuse_without_tables()
        pairs = _pair("means", means), _pair("covariances", covariances)
        p, q = map(_given_normal, ("source", "target"), *pairs)
        if len(p.mean) != len(q.mean):
            raise InputError(f"the means must be equally long, not {len(p.mean)} and {len(q.mean)}")
        refuse_blurred_array(pairs[0], "`means=`")
    else:
        raise InputError("give either two samples, or both `means=` and `covariances=`")
    if not p.rank == q.rank < len(p.mean):
        reason = "it is for two singular covariances of one rank"
        notes += no_effect(gaussian_kl, reason, common_subspace=common_subspace)
    return GaussianKL(
        value=normal_kl(p, q, common_subspace=common_subspace),
        dimension=len(p.mean),
        ranks=(p.rank, q.rank),
        estimated=source is not None,
        notes=notes,
    )


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise InputError(f"`{name}=` must be a pair: the source's, then the target's") from None
    return first, second


class Normal(NamedTuple):
    mean: Floats
    covariance: Floats

    def marginal(self, columns: NDArray[np.intp]) -> "Normal":
        return Normal(self.mean[columns], self.covariance[np.ix_(columns, columns)])

    @property
    def rank(self) -> int:
        return _rank(self.covariance)


def _given_normal(side: str, mean: ArrayLike, covariance: ArrayLike) -> Normal:
    """A normal distribution from a user's parameters. Two scalars are a mean and a variance."""
    try:
        centre = np.atleast_1d(np.asarray(unmasked(mean), dtype=float))
        spread = np.atleast_2d(np.asarray(unmasked(covariance), dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"the {side}'s mean and covariance must be arrays of numbers") from None
    if centre.ndim != 1 or not centre.size or spread.shape != (centre.size, centre.size):
        raise InputError(
            f"the {side}'s mean has shape {centre.shape} and its covariance {spread.shape}; "
            "give d numbers and a d by d matrix"
        )
    if not (np.isfinite(centre).all() and np.isfinite(spread).all()):
        raise InputError(f"the {side}'s mean and covariance must be finite")
    correlation = _correlation(spread)
    if (
        np.abs(correlation - correlation.T).max() > _SINGULAR
        or np.linalg.eigvalsh(correlation)[0] < -_SINGULAR
    ):
        raise InputError(f"the {side}'s covariance must be symmetric and positive semidefinite")
    return Normal(centre, spread)


def fitted_normals(source: Floats, target: Floats) -> tuple[Normal, Normal]:
    """Each sample's mean and unbiased covariance, in shared units that leave the KL as it is."""
    _, exponents = np.frexp(np.maximum(np.abs(source).max(axis=0), np.abs(target).max(axis=0)))
    source, target = np.ldexp(source, -exponents), np.ldexp(target, -exponents)

    def fitted(sample: Floats) -> Normal:
        offsets = sample - sample[0]  # exactly 0 in a constant column
        mean = sample[0] - source[0] + offsets.mean(axis=0)
        return Normal(mean, np.atleast_2d(np.cov(offsets, rowvar=False)))

    return fitted(source), fitted(target)


def normal_kl(p: Normal, q: Normal, *, common_subspace: bool) -> float:
    """KL(p, q). It is infinite unless both fill the same affine subspace."""
    rank = p.rank
    if rank != q.rank:
        return math.inf
    if rank < len(p.mean):
        gap = p.mean - q.mean
        pooled = p.covariance + q.covariance + np.outer(gap, gap)
        if _rank(pooled) > rank:
            return math.inf
        if not common_subspace:
            raise NumericalError(
                f"both covariances have rank {rank} of {len(gap)} to working precision; drop the "
                "redundant columns, or pass `common_subspace=` if they are exactly redundant"
            )
        if rank == 0:
            return 0.0
        independent = qr(_correlation(pooled), mode="r", pivoting=True)[1][:rank]
        p, q = p.marginal(independent), q.marginal(independent)
        if min(p.rank, q.rank) < rank:
            return math.inf
    root = np.linalg.cholesky(q.covariance)
    ratio = solve_triangular(root, np.linalg.cholesky(p.covariance), lower=True)
    shift = solve_triangular(root, p.mean - q.mean, lower=True)
    # Every summand is at least 0, so nothing cancels between nearly equal distributions.
    log_variances = 2 * np.log(np.diag(ratio))
    with np.errstate(over="ignore"):
        scales = np.sum(np.expm1(log_variances) - log_variances)
        return float(scales + np.sum(np.tril(ratio, -1) ** 2) + shift @ shift) / 2


def _correlation(covariance: Floats) -> Floats:
    deviations = np.sqrt(np.abs(np.diag(covariance)))
    deviations[deviations == 0] = 1
    return np.asarray(covariance / deviations / deviations[:, None])


def _rank(covariance: Floats) -> int:
    return int(np.sum(np.linalg.eigvalsh(_correlation(covariance)) > _SINGULAR))


def _seed(seed: int) -> int:
    return whole_number("seed", seed, 0, 2**32 - 1)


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
