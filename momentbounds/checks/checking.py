"""`check` and `sweep`: the theorems on one pair or on many random ones, and their reports."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Unpack

import numpy as np
from numpy.polynomial import Legendre
from scipy.special import xlogy

from momentbounds.checks.density_pair import (
    ColumnPair,
    Measured,
    PairGaps,
    UnitDensity,
    pair_gaps,
    truncate,
)
from momentbounds.checks.theorems import (
    ANY_ORDER,
    LABELS,
    POPULATION,
    Assumption,
    Finding,
    Premises,
    Trial,
    draw_trial,
    not_applicable,
    population_findings,
    reported,
    risk_findings,
)
from momentbounds.core.arrays import Floats
from momentbounds.core.errors import ImpossibleMomentsError, InputError, NumericalError
from momentbounds.core.result import Block, Heading, Paragraph, Result, Table, remark_blocks
from momentbounds.core.rounding import Direction, figure
from momentbounds.core.validate import (
    checked_options,
    failure_probability,
    no_effect,
    one_of,
    real_number,
    whole_number,
)
from momentbounds.maxent.column import fit_column
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.distributions import Distribution, Interval
from momentbounds.metrics.problem import (
    LARGEST_ORDER,
    Side,
    common_dimension,
    given_side,
    read_summaries,
)
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import is_sketch, shown_supports
from momentbounds.moments.unit_map import SupportLike, column_supports, is_linear
from momentbounds.numeric.quadrature import gauss_rule
from momentbounds.symbolic.constants import class_limits
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import default_names
from momentbounds.tables.table import ROLES

# The report leaves these conditions out. The check itself chooses the order of the derivative and
# the classifiers, and its choices always meet them.
_ROUTINE = ("derivative order", "two derivatives", "VC sample size")
_LIMITS = ("c", "c_r", "d_r")
_MOST_COLUMNS = 5
_VIOLATIONS_SHOWN = 10
_NO_GAP = "with no entropy gap"
_ENDS = np.array([0.0, 1.0])
_SWEEP_RULES = gauss_rule(64), gauss_rule(48)
_GRID = np.linspace(0, 1, 257)


@dataclass(frozen=True)
class Subject:
    """What is compared. `rows` is the size of the smaller sample, or None if there is no sample.

    If `mapped_units`, the supports refer to the columns after a sketch's quantile map.
    """

    source: str
    target: str
    columns: tuple[str, ...]
    supports: tuple[Interval, ...]
    rows: int | None = None
    notes: tuple[str, ...] = ()
    mapped_units: bool = False


@dataclass(frozen=True, repr=False)
class Check(Result):
    """A verdict per statement, which `check["theorem-3.1"]` looks up.

    When `estimated`, a sample's maximum-entropy fit stands in for its density in every figure.
    `gaps` is None if such a fit failed.
    """

    subject: Subject
    m: int
    findings: tuple[Finding, ...]
    gaps: PairGaps | None = None
    assumptions: tuple[Assumption, ...] = ()
    epsilon: float | None = None
    trial: Trial | None = None
    failure: str | None = None
    _columns: tuple[ColumnPair, ...] = field(default=(), compare=False)

    _derived = ("estimated", "violated")

    @property
    def estimated(self) -> bool:
        return self.subject.rows is not None

    @property
    def violated(self) -> bool:
        return any(finding.verdict == "violated" for finding in self.findings)

    @property
    def _reported(self) -> list[Finding]:
        return [each for each in self.findings if reported(each.name, each.verdict == "violated")]

    def __getitem__(self, name: str) -> Finding:
        findings = {finding.name: finding for finding in self.findings}
        return findings[one_of("statement", name, findings)]

    def __repr__(self) -> str:
        return f"Check({', '.join(f'{each.name}: {each.verdict}' for each in self.findings)})"

    def report(self) -> list[Block]:
        subject = self.subject
        cut = zip(subject.columns, subject.supports, strict=True)
        supports = ", ".join(f"{name} on [{low:.7g}, {high:.7g}]" for name, (low, high) in cut)
        sides = [f"Source p: {subject.source}", f"Target q: {subject.target}"]
        blocks: list[Block] = [
            Heading(f"Check at m = {self.m}, d = {len(subject.columns)}"),
            Paragraph("\n".join([*sides, f"Mapped to [0, 1]: {supports}"])),
            *remark_blocks(*subject.notes),
        ]
        if self.gaps is None:
            return [*blocks, *remark_blocks(f"No statement applies. {self.failure}")]
        measured = "estimated" if self.estimated else "measured"
        return [
            *blocks,
            Table(
                ("Statement", "quantity", "bound", measured, "ratio", "verdict"),
                [_finding_row(finding) for finding in self._reported],
                align="llrrrl",
            ),
            *remark_blocks(*self._remarks()),
            _gap_table(self.gaps, self.estimated),
            Table(
                ("Definition 3.2, worst marginal", "value", "limit", "verdict"),
                [_assumption_row(assumption) for assumption in self.assumptions],
                align="lrrl",
            ),
            *_smoothness_table(self._reported),
            *_condition_table(self._reported),
            *(remark_blocks(_trial_text(self.trial)) if self.trial else []),
        ]

    def _remarks(self) -> list[str]:
        titles = defaultdict(list)
        for each in self._reported:
            titles[each.reason].append(each.title)
        lines = [f"{', '.join(names)}: {reason}." for reason, names in titles.items() if reason]
        if any(each.verdict == "does not apply" and each.bound for each in self.findings):
            lines.append("A figure in brackets is only the formula's value: it bounds nothing.")
        if self.failure:
            lines.append(self.failure)
        if self.estimated:
            lines.append(
                "Gaps are estimates: they compare the fits p* and q*, which carry sampling noise "
                "and miss any dependence between columns. A sample does not reveal its entropy "
                "gap; `epsilon=` assumes one, and without it the bounds speak of the fits alone."
            )
        return lines


def short(value: float | None, side: Direction | None = None) -> str:
    return "-" if value is None else figure(value, side, digits=4)


def _trial_text(trial: Trial) -> str:
    return (
        f"The bounds on the risk were tried on two samples of k = {figure(trial.k)} rows (seed "
        f"{trial.seed}, delta = {trial.delta:g}), drawn as counts on the quadrature nodes. The "
        "label says whether the first column is above its source median, so lambda* = 0. Of "
        "all thresholds on that column (VC = 2), the one shown has the target risk furthest "
        f"above its empirical source risk, {figure(trial.source_risk, digits=5)}."
    )


def _finding_row(finding: Finding) -> tuple[str, ...]:
    bound, ratio = short(finding.bound, "up"), short(finding.ratio, "down")
    if finding.verdict == "does not apply" and finding.bound is not None:
        bound, ratio = f"({bound})", f"({ratio})"
    measured = short(finding.measured.value if finding.measured else None)
    return finding.title, finding.quantity, bound, measured, ratio, finding.verdict


def _gap_table(gaps: PairGaps, estimated: bool) -> Table:
    rows: dict[str, Measured] = {}
    if not estimated or gaps.fitted is None:
        rows |= {"L1(p, q)": gaps.l1, "TV(p, q)": gaps.l1.halved(), "KL(p, q)": gaps.kl}
    if fitted := gaps.fitted:
        rows |= {"L1(p*, q*)": fitted.l1, "TV(p*, q*)": fitted.l1.halved(), "KL(p*, q*)": fitted.kl}
    rows |= {
        "Legendre moments, l1": gaps.moment_l1,
        "Legendre moments, l2": gaps.moment_l2,
        "CMD": gaps.cmd,
    }
    return Table(
        ("Gap (* marks a fit)", "estimated" if estimated else "value", "numerical error"),
        [(name, short(gap.value), figure(gap.error, "up", 1)) for name, gap in rows.items()],
        align="lrr",
    )


def _assumption_row(assumption: Assumption) -> tuple[str, ...]:
    verdict = "met" if assumption.met else "not met"
    value = short(assumption.value, "up")
    if not assumption.settled and assumption.name == "A1" and assumption.met:
        value, verdict = "unknown", "samples cannot settle it"
    elif not assumption.settled:
        verdict = f"unsettled; {verdict} on the fits"
    return f"({assumption.name}) {assumption.text}", value, short(assumption.limit), verdict


def _smoothness_table(findings: Sequence[Finding]) -> list[Block]:
    rows = [
        (each.title, str(each.inputs["r"]), *(short(each.inputs.get(n), "up") for n in _LIMITS))
        for each in findings
        if each.name in ANY_ORDER and each.inputs
    ]
    return [Table(("Measured smoothness", "best r", *_LIMITS), rows, "lrrrr")] if rows else []


def _condition_table(findings: Sequence[Finding]) -> list[Block]:
    rows = [
        (
            "" if index else finding.title,
            each.name,
            short(each.left),
            f"{each.relation} {short(each.right)}",
            {"holds": "met", "fails": "not met"}.get(each.verdict, each.verdict),
        )
        for finding in findings
        for index, each in enumerate(c for c in finding.conditions if c.name not in _ROUTINE)
    ]
    header = ("Statement", "condition", "value", "limit", "verdict")
    return [Table(header, rows, align="llrll")] if rows else []


@checked_options
def check(
    p: object,
    q: object,
    *,
    m: int = 5,
    support: SupportLike | None = None,
    epsilon: float | None = None,
    k: float = 1e14,
    delta: float = 0.2,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Check:
    """Set each theorem's bound beside the measured gap between a source p and a target q.

    For two densities, each verdict says whether the theorem applies and holds. S12 also covers
    densities that touch 0. Theorem 3.2, S4 and S13 speak of samples, so they are tried on rows
    drawn from the densities. A sample that you give is replaced by its maximum-entropy fit, so its
    gaps are estimates and prove nothing.

    Args:
        p, q: Each is a frozen SciPy distribution or its text, a fitted density, a list of those
            (one per independent column), or a sample: an array, a data frame, a sketch or a path.
            A table that is compared with a sketch goes through the sketch's map to [0, 1].
        m: The number of moments per column, from 2 to 16.
        support: One (low, high), or one per column. Densities are cut to it and renormalised,
            and samples must lie in it. By default it is the range of the samples, else of the
            fitted densities, else [0, 1].
        epsilon: A limit on the entropy gap, in nats: how far a density's entropy lies below that
            of its maximum-entropy fit. By default the measured gap is used.
        k: The number of rows to draw from each of two densities.
        delta: The probability with which Theorem 3.2, S4 and S13 may fail.
        seed: Chooses the rows that are drawn.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> check("norm(0.5, 0.25)", "norm(0.500002, 0.25)", m=5)["theorem-3.1"].verdict
    'holds'
    """
    m, seed = whole_number("m", m, 2, LARGEST_ORDER), whole_number("seed", seed, 0)
    k, delta = whole_number("k", k, 2, 1e15), failure_probability(delta)
    epsilon = None if epsilon is None else real_number("epsilon", epsilon)
    sides, subject = _read((p, q), m, support, ReadOptions(**reading))
    if subject.rows is not None:
        unused = no_effect(check, "rows are drawn only if p and q are densities", k=k, seed=seed)
        subject = replace(subject, notes=subject.notes + unused)
    try:
        source, target = (_on_unit_interval(side, subject) for side in sides)
    except _NoFitError as error:
        findings = [not_applicable(name, str(error)) for name in LABELS]
        return Check(subject, m, tuple(findings), failure=str(error))
    columns = tuple(ColumnPair(*pair, m) for pair in zip(source, target, strict=True))
    gaps = pair_gaps(columns)
    pair = Premises(columns, gaps, m, epsilon, estimated=subject.rows is not None)
    trial = None if pair.estimated else draw_trial(columns, k=k, delta=delta, seed=seed)
    findings = population_findings(pair) + risk_findings(pair, subject.rows or k, delta, trial)
    findings.sort(key=lambda each: list(LABELS).index(each.name))
    failures = (
        f"Column {name!r} has no fit: {column.failure}."
        for name, column in zip(subject.columns, columns, strict=True)
        if column.failure
    )
    epsilon, failure = pair.inputs["epsilon"], next(failures, None)
    return Check(
        subject, m, tuple(findings), gaps, pair.assumptions, epsilon, trial, failure, columns
    )


def _read(
    inputs: Sequence[object], m: int, support: SupportLike | None, options: ReadOptions
) -> tuple[list[Side], Subject]:
    known = [given_side(value, discrete=False) for value in inputs]
    if len(sides := list(filter(None, known))) == len(known):
        options.refuse_without_tables()
        columns = default_names(common_dimension([len(side.columns) for side in sides]))
        pairs = zip(*(side.columns for side in sides), strict=True)
        supports = map(_range, pairs) if support is None else column_supports(support, len(columns))
        return sides, Subject(sides[0].label, sides[1].label, columns, tuple(supports))
    sides, columns, unit_map, notes = read_summaries(inputs, known, options, m=m, support=support)
    samples = [side.summary for side in sides if side.summary]
    for sample in samples:
        _refuse_all_outside(sample, unit_map.supports)
    source, target = map(_label, sides, inputs)
    rows, mapped = min(sample.rows for sample in samples), not is_linear(unit_map)
    return sides, Subject(source, target, columns, shown_supports(unit_map), rows, notes, mapped)


def _range(pair: Sequence[Distribution]) -> Interval:
    """The default support of two densities: that of the fits among them, or else [0, 1]."""
    fits = [each.given.support for each in pair if isinstance(each.given, MaxEntDensity)]
    low, high = float(np.min(fits or 0)), float(np.max(fits or 1))
    if np.isinf([low, high]).any():
        raise InputError(
            "the theorems are about a bounded interval, and a fit is unbounded; give a "
            "`support=` to cut it to"
        )
    if any(each.mass_outside(low, high) > 0.99 for each in pair):
        raise InputError(
            f"over 99% of a distribution lies outside the default support {low:g}:{high:g}; "
            "pass the `support=` to cut it to"
        )
    return low, high


def _refuse_all_outside(sample: SampleSummary, supports: Sequence[Interval]) -> None:
    for j, (low, high) in enumerate(supports):
        if sample.below[j] + sample.above[j] == sample.rows:
            raise InputError(
                f"column {sample.columns[j]!r} of {sample.name} runs from {sample.minimum[j]:g} to "
                f"{sample.maximum[j]:g}, with every row outside the sketch's map ({low:g} to "
                f"{high:g}); sketch again with a `support=` that covers both sides"
            )


def _label(side: Side, given: object) -> str:
    if side.summary is None or side.summary.name in ROLES:
        return side.label
    return f"{'a sketch' if is_sketch(given) else 'a sample'}, {side.label}"


class _NoFitError(Exception):
    """A sample has a column that no density fits."""


def _on_unit_interval(side: Side, subject: Subject) -> list[UnitDensity]:
    for name, (low, high) in zip(subject.columns, subject.supports, strict=True):
        if low == high:
            raise _NoFitError(f"Column {name!r} is constant; leave it out with `columns=`.")
    if (sample := side.summary) is None:
        return list(map(truncate, side.columns, subject.supports))
    fits = []
    for name, moments in zip(sample.columns, sample.legendre, strict=True):
        try:
            fits.append(truncate(Distribution(fit_column(moments.tolist(), "legendre")), (0, 1)))
        except (ImpossibleMomentsError, NumericalError) as error:
            raise _NoFitError(
                f"Column {name!r} of {sample.name} has no fit: {error}. "
                "Try a smaller `m=`, or leave it out with `columns=`."
            ) from None
    return fits


@dataclass(frozen=True)
class Tally:
    """How one statement fared. Ratios are measured over bound, on the pairs that it applied to.

    With an entropy gap, the bound's epsilon term can make up nearly all of it. Only the pairs
    without one show how loose the factor on the moment gap is.
    """

    name: str
    applied: int
    violations: int
    median_ratio: float | None
    largest_ratio: float | None
    applied_without_gap: int = 0
    largest_without_gap: float | None = None
    largest_with_gap: float | None = None


@dataclass(frozen=True)
class Violation:
    """Pair number `pair` (from 0) of the sweep, which the same seed draws again."""

    pair: int
    d: int
    finding: Finding


@dataclass(frozen=True)
class Sweep(Result):
    """A tally per statement, and how many pairs of each kind were drawn."""

    pairs: int
    m: int
    seed: int
    kinds: Mapping[str, int]
    in_class: int
    tallies: tuple[Tally, ...]
    violations: tuple[Violation, ...]

    _derived = ("violated",)

    @property
    def violated(self) -> bool:
        return bool(self.violations)

    @property
    def _reported(self) -> list[Tally]:
        return [each for each in self.tallies if reported(each.name, each.violations > 0)]

    def report(self) -> list[Block]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items())
        rows = [
            (
                *LABELS[tally.name],
                f"{tally.applied:,}",
                f"{tally.violations:,}",
                short(tally.median_ratio),
                short(tally.largest_without_gap),
                short(tally.largest_with_gap),
            )
            for tally in self._reported
        ]
        counts = ("Statement", "quantity", "applied", "violations")
        header = (*counts, "median ratio", "largest, no gap", "with a gap")
        outcome = [
            f"Violated: {each.finding.title} on pair {each.pair} (d = {each.d}), at "
            f"{short(each.finding.ratio)} times its bound."
            for each in self.violations[:_VIOLATIONS_SHOWN]
        ] or ["No violation. A ratio is the measured gap over its bound, so 1 would be tight."]
        outcome.append(
            "The last two columns split the pairs by entropy gap, whose term can hide a loose "
            "constant. Random pairs are seldom the worst: `worst-case` searches for those."
        )
        return [
            Heading(f"Sweep of {self.pairs:,} random pairs at m = {self.m}, seed {self.seed}"),
            Paragraph(
                f"Pairs have 1 to {_MOST_COLUMNS} columns: {kinds}. "
                f"{self.in_class:,} were confirmed to meet Definition 3.2."
            ),
            Table(header, rows, align="llrrrrr"),
            *remark_blocks(*outcome),
        ]


@checked_options
def sweep(pairs: int, *, m: int = 5, seed: int = 0) -> Sweep:
    """Look for violations of the theorems among random pairs of densities.

    Pairs have 1 to 5 columns, with and without an entropy gap, and range from unrelated to 1e-13
    apart. They are from the class of Definition 3.2, but every fifth is rougher or touches 0.
    Finding no violation is evidence for the theorems, not a proof.

    Args:
        pairs: How many pairs to draw, up to 100,000.
        m: The number of moments per column, from 3 to 8. Below 3 the class holds only the uniform
            density.
        seed: Chooses the pairs.

    >>> sweep(2, m=3).violated
    False
    """
    pairs = whole_number("pairs", pairs, 1, 100_000)
    m, seed = whole_number("m", m, 3, 8), whole_number("seed", seed, 0)
    kinds: Counter[str] = Counter()
    without_gap, with_gap = ({name: list[float]() for name in POPULATION} for _ in range(2))
    violations, in_class = [], 0
    for index in range(pairs):
        kind, pair = draw_pair(seed, index, m)
        kinds[kind] += 1
        ratios = without_gap if kind == _NO_GAP else with_gap
        in_class += all(assumption.met for assumption in pair.assumptions)
        for finding in population_findings(pair):
            if finding.verdict != "does not apply" and finding.ratio is not None:
                ratios[finding.name].append(finding.ratio)
            if finding.verdict == "violated":
                violations.append(Violation(index, pair.d, finding))
    violated = Counter(each.finding.name for each in violations)
    tallies = tuple(
        _tally(name, violated[name], without_gap[name], with_gap[name]) for name in POPULATION
    )
    return Sweep(pairs, m, seed, dict(sorted(kinds.items())), in_class, tallies, tuple(violations))


def _tally(name: str, violations: int, without_gap: list[float], with_gap: list[float]) -> Tally:
    seen = without_gap + with_gap
    return Tally(
        name,
        len(seen),
        violations,
        median(seen) if seen else None,
        max(seen, default=None),
        len(without_gap),
        max(without_gap, default=None),
        max(with_gap, default=None),
    )


def draw_pair(seed: int, index: int, m: int) -> tuple[str, Premises]:
    """Pair number `index` of a sweep, and its kind."""
    rng = np.random.default_rng([seed, index])
    d = int(rng.integers(1, _MOST_COLUMNS + 1))
    if index % 5 == 4:
        zeros = rng.integers(4, size=2) * rng.integers(2)
        size = rng.uniform(0, 1) * rng.uniform(0.2, 0.8) ** np.arange(m + 4)
        columns = [
            ColumnPair(_density(first, *zeros), _density(other, *zeros), m, _SWEEP_RULES)
            for first, other in size * rng.normal(size=(d, 2, m + 4))
        ]
        kind = "that touch 0" if zeros.any() else "with rough logs"
        return kind, Premises(columns, pair_gaps(columns, atoms=32), m)
    kind, degree, coupling = _NO_GAP, m, None
    match rng.integers(3 if d > 1 else 2):
        case 1:
            kind, degree = "with a gap in the marginals", m + 2
        case 2:
            kind = "with dependent columns"
            coupling = rng.uniform(-0.99, 0.99, 2) * 10 ** rng.uniform(-4, 0)
    # The statements apply only to close pairs (Corollary 4.2 needs about 1e-11 at m = 5), so most
    # pairs are drawn close together, at distances that span many powers of ten.
    exponent = rng.choice([0, rng.uniform(-9, 0), rng.uniform(-13.5, -9)], p=[0.1, 0.4, 0.5])
    columns = []
    for _ in range(d):
        first, other = (_random_exponent(rng, m, degree) for _ in range(2))
        p, q = _density(first), _density(first + 10**exponent * (other - first))
        columns.append(ColumnPair(p, q, m, _SWEEP_RULES))
    return kind, Premises(columns, pair_gaps(columns, coupling=coupling, atoms=32), m)


def _random_exponent(rng: np.random.Generator, m: int, degree: int) -> Floats:
    """The Legendre series of a log density that meets (A2) and (A4) at order m."""
    (nodes, weights), (c, c_r) = gauss_rule(64), map(float, class_limits(m))
    series = rng.normal(size=degree + 1) * rng.uniform(0.2, 1) ** np.arange(degree + 1)
    size, derivative = np.minimum(rng.uniform(0.01, 2, 2), 0.99)
    # Only the terms from degree m on have an m-th derivative, and its limit leaves them tiny. The
    # others set the range of the exponent, which bounds |log p|.
    norm = np.sqrt(weights @ Legendre(series, _ENDS).deriv(m)(nodes) ** 2)
    series[m:] *= derivative * c_r / norm
    series[:m] *= size * c / np.ptp(Legendre(series[:m], _ENDS)(_GRID))
    return series


def _density(series: Floats, left: int = 0, right: int = 0) -> UnitDensity:
    """Proportional to x^left (1 - x)^right exp(series)."""

    def log_kernel(x: Floats) -> Floats:
        return np.asarray(Legendre(series, _ENDS)(x) + xlogy(left, x) + xlogy(right, 1 - x))

    nodes, weights = gauss_rule(64)
    shift = np.log(weights @ np.exp(log_kernel(nodes)))
    return UnitDensity(lambda x: log_kernel(x) - shift, _ENDS)
