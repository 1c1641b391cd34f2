"""`check` and `sweep`: the theorems on one pair or on many random ones, and their reports."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any, Unpack, cast

import numpy as np
from numpy.polynomial import Legendre

from momentbounds.checks.density_pair import (
    ColumnPair,
    Measured,
    PairGaps,
    Smoothness,
    UnitDensity,
    pair_column,
    pair_gaps,
    truncate,
)
from momentbounds.checks.theorems import (
    LABELS,
    POPULATION,
    Assumption,
    Finding,
    Premises,
    Trial,
    draw_trial,
    not_applicable,
    population_findings,
    premises,
    smoothness_limits,
    trial_findings,
    unlabelled_findings,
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
from momentbounds.metrics.distributions import common_dimension, marginals, marginals_text
from momentbounds.moments.running import SampleSummary
from momentbounds.moments.samples import (
    is_sketch,
    read_samples,
    refuse_mapped_units,
    shown_supports,
)
from momentbounds.moments.unit_map import SupportLike, column_supports, is_linear
from momentbounds.numeric.quadrature import Rule, gauss_rule
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import default_names
from momentbounds.tables.table import ROLES

# The report leaves these conditions out. The check itself chooses the order of the derivative and
# the classifiers, and its choices always meet them.
_ROUTINE = ("derivative order", "VC sample size")


@dataclass(frozen=True)
class Subject:
    """What is compared. `rows` is the size of the smaller sample, or None if there is no sample.

    If `mapped_units`, the supports refer to the columns after a sketch's quantile map.
    """

    source: str
    target: str
    columns: tuple[str, ...]
    supports: tuple[tuple[float, float], ...]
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
                [_finding_row(finding) for finding in self.findings],
                align="llrrrl",
            ),
            *remark_blocks(*self._remarks()),
            _gap_table(self.gaps, self.estimated),
            Table(
                ("Definition 3.2, worst marginal", "value", "limit", "verdict"),
                [_assumption_row(assumption) for assumption in self.assumptions],
                align="lrrl",
            ),
            *_condition_table(self.findings),
            *(remark_blocks(_trial_text(self.trial)) if self.trial else []),
        ]

    def _remarks(self) -> list[str]:
        lines = [f"{each.title}: {each.reason}." for each in self.findings if each.reason]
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
        f"Theorem 3.2 and S4 were tried on two samples of k = {figure(trial.k)} rows (seed "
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


def _condition_table(findings: tuple[Finding, ...]) -> list[Block]:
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


_MOST_COLUMNS = 5
_VIOLATIONS_SHOWN = 10
_NO_GAP = "with no entropy gap"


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
            for tally in self.tallies
        ]
        header = (
            "Statement",
            "quantity",
            "applied",
            "violations",
            "median ratio",
            "largest, no gap",
            "with a gap",
        )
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


def run_sweep(pairs: int, m: int, seed: int) -> Sweep:
    """Draw the pairs and judge the population statements on each."""
    kinds: Counter[str] = Counter()
    without_gap, with_gap = ({name: list[float]() for name in POPULATION} for _ in range(2))
    violations, in_class = [], 0
    for index in range(pairs):
        kind, pair = draw_pair(np.random.default_rng([seed, index]), m)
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


def draw_pair(rng: np.random.Generator, m: int) -> tuple[str, Premises]:
    d = int(rng.integers(1, _MOST_COLUMNS + 1))
    kind, degree, coupling = _NO_GAP, m, None
    match rng.integers(3 if d > 1 else 2):
        case 1:
            kind, degree = "with a gap in the marginals", m + 2
        case 2:
            source, target = rng.uniform(-0.99, 0.99, 2) * 10 ** rng.uniform(-4, 0)
            kind, coupling = "with dependent columns", (source, target)
    # The statements apply only to close pairs (Corollary 4.2 needs about 1e-11 at m = 5), so most
    # pairs are drawn close together, at distances that span many powers of ten.
    exponent = rng.choice([0, rng.uniform(-9, 0), rng.uniform(-13.5, -9)], p=[0.1, 0.4, 0.5])
    limits, rules = smoothness_limits(m), (Rule(*gauss_rule(64)), Rule(*gauss_rule(48)))
    columns = [
        pair_column(
            *random_pair(rng, r=m, degree=degree, limits=limits, distance=10**exponent), m, rules
        )
        for _ in range(d)
    ]
    return kind, premises(columns, pair_gaps(columns, coupling=coupling, atoms=32), m)


_ENDS = np.array([0.0, 1.0])
_GRID = np.linspace(0, 1, 257)


def random_pair(
    rng: np.random.Generator, *, r: int, degree: int, limits: Smoothness, distance: float
) -> tuple[UnitDensity, UnitDensity]:
    """Two densities whose logs are polynomials of `degree`, smooth to order r within `limits`.

    The second lies `distance` of the way from the first to an unrelated one, so 1 gives an
    independent pair.
    """
    first, other = (_exponent(rng, r, degree, limits) for _ in range(2))
    return _density(first), _density(first + distance * (other - first))


def _exponent(rng: np.random.Generator, r: int, degree: int, limits: Smoothness) -> Floats:
    nodes, weights = gauss_rule(64)
    series = rng.normal(size=degree + 1) * rng.uniform(0.2, 1) ** np.arange(degree + 1)
    size, derivative = np.minimum(rng.uniform(0.01, 2, 2), 0.99)
    # Only the terms from degree r on have an r-th derivative, and its limit leaves them tiny. The
    # others set the range of the exponent, which bounds |log p|.
    norm = np.sqrt(weights @ _polynomial(series).deriv(r)(nodes) ** 2)
    series[r:] *= derivative * limits.derivative / norm
    series[:r] *= size * limits.size / np.ptp(_polynomial(series[:r])(_GRID))
    return series


def _polynomial(series: Floats) -> Legendre:
    return Legendre(series, domain=_ENDS)


def _density(series: Floats) -> UnitDensity:
    nodes, weights = gauss_rule(64)
    normalised = series.copy()
    normalised[0] -= np.log(weights @ np.exp(_polynomial(series)(nodes)))
    return UnitDensity(_polynomial(normalised), _ENDS)


_LARGEST_M = 16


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

    For two densities, each verdict says whether the theorem applies and holds. Theorem 3.2 and S4
    speak of samples, so they are tried on rows drawn from the densities. A sample that you give is
    replaced by its maximum-entropy fit, so its gaps are estimates and prove nothing.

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
        delta: The probability with which Theorem 3.2 and S4 may fail.
        seed: Chooses the rows that are drawn.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> check("norm(0.5, 0.25)", "norm(0.500002, 0.25)", m=5)["theorem-3.1"].verdict
    'holds'
    """
    m, seed = whole_number("m", m, 2, _LARGEST_M), whole_number("seed", seed, 0)
    k, delta = whole_number("k", k, 2, 1e15), failure_probability(delta)
    epsilon = None if epsilon is None else real_number("epsilon", epsilon)
    sides, subject = _read((p, q), m, support, ReadOptions(**reading))
    if subject.rows is not None:
        unused = no_effect(check, "rows are drawn only if p and q are densities", k=k, seed=seed)
        subject = replace(subject, notes=subject.notes + unused)
    elif support is None:
        for side in sides:
            _refuse_mostly_cut(cast(list[Any], side), subject.supports)
    try:
        source, target = (_on_unit_interval(side, subject) for side in sides)
    except _NoFitError as error:
        return unfitted(subject, m, str(error))
    return compare(source, target, subject, m=m, epsilon=epsilon, k=k, delta=delta, seed=seed)


@checked_options
def sweep(pairs: int, *, m: int = 5, seed: int = 0) -> Sweep:
    """Look for violations of the theorems among random pairs from the class of Definition 3.2.

    Pairs have 1 to 5 columns, with and without an entropy gap, and range from unrelated to 1e-13
    apart. Finding no violation is evidence for the theorems, not a proof.

    Args:
        pairs: How many pairs to draw, up to 100,000.
        m: The number of moments per column, from 3 to 8. Below 3 the class holds only the uniform
            density.
        seed: Chooses the pairs.

    >>> sweep(2, m=3).violated
    False
    """
    pairs = whole_number("pairs", pairs, 1, 100_000)
    return run_sweep(pairs, whole_number("m", m, 3, 8), whole_number("seed", seed, 0))


def _refuse_mostly_cut(densities: list[Any], supports: Sequence[tuple[float, float]]) -> None:
    for density, (low, high) in zip(densities, supports, strict=True):
        if density.cdf(high) - density.cdf(low) < 0.01:
            raise InputError(
                f"over 99% of a distribution lies outside the default support {low:g}:{high:g}; "
                "pass the `support=` to cut it to"
            )


class _NoFitError(Exception):
    """A sample has a column that no density fits."""


_Side = list[Any] | SampleSummary


def _read(
    inputs: Sequence[object], m: int, support: SupportLike | None, options: ReadOptions
) -> tuple[list[_Side], Subject]:
    known = [marginals(value) for value in inputs]
    sampled = [index for index, side in enumerate(known) if side is None]
    densities = [side for side in known if side is not None]
    summaries: list[SampleSummary] = []
    notes: tuple[str, ...] = ()
    mapped = False
    if sampled:
        sources, names = [inputs[i] for i in sampled], [ROLES[i] for i in sampled]
        unit_map, summaries, notes = read_samples(sources, names, options, m=m, support=support)
        notes += options.unused(source for source in sources if not is_sketch(source))
        columns, supports = summaries[0].columns, shown_supports(unit_map)
        common_dimension([*map(len, densities), len(columns)])
        if densities:
            refuse_mapped_units(unit_map)
        for summary in summaries:
            _refuse_all_outside(summary, unit_map.supports)
        mapped = not is_linear(unit_map)
    else:
        options.refuse_without_tables()
        columns = default_names(common_dimension(list(map(len, densities))))
        ranges = [_range(pair) for pair in zip(*densities, strict=True)]
        if support is None and np.isinf(ranges).any():
            raise InputError(
                "the theorems are about a bounded interval, and a fit is unbounded; give a "
                "`support=` to cut it to"
            )
        supports = tuple(column_supports(ranges if support is None else support, len(columns)))
    remaining = iter(summaries)
    sides: list[_Side] = [side or next(remaining) for side in known]
    rows = min((summary.rows for summary in summaries), default=None)
    source, target = map(_label, sides, inputs)
    return sides, Subject(source, target, columns, supports, rows, notes, mapped)


def _refuse_all_outside(sample: SampleSummary, supports: Sequence[tuple[float, float]]) -> None:
    for j, (low, high) in enumerate(supports):
        if sample.below[j] + sample.above[j] == sample.rows:
            raise InputError(
                f"column {sample.columns[j]!r} of {sample.name} runs from {sample.minimum[j]:g} to "
                f"{sample.maximum[j]:g}, with every row outside the sketch's map ({low:g} to "
                f"{high:g}); sketch again with a `support=` that covers both sides"
            )


def _range(densities: Sequence[Any]) -> tuple[float, float]:
    fitted = [each.support for each in densities if isinstance(each, MaxEntDensity)] or [(0, 1)]
    return min(low for low, _ in fitted), max(high for _, high in fitted)


def _label(side: _Side, given: object) -> str:
    if isinstance(side, SampleSummary):
        kind = "a sketch" if is_sketch(given) else "a sample"
        return kind if side.name in ROLES else f"{kind}, {os.path.basename(side.name)}"
    return marginals_text(side)


def _on_unit_interval(side: _Side, subject: Subject) -> list[UnitDensity]:
    for name, (low, high) in zip(subject.columns, subject.supports, strict=True):
        if low == high:
            raise _NoFitError(f"Column {name!r} is constant; leave it out with `columns=`.")
    if not isinstance(side, SampleSummary):
        return list(map(truncate, side, subject.supports))
    fits = []
    for name, moments in zip(side.columns, side.legendre, strict=True):
        try:
            fits.append(truncate(fit_column(moments.tolist(), "legendre"), (0, 1)))
        except (ImpossibleMomentsError, NumericalError) as error:
            raise _NoFitError(
                f"Column {name!r} of {side.name} has no fit: {error}. "
                "Try a smaller `m=`, or leave it out with `columns=`."
            ) from None
    return fits


def compare(
    source: Sequence[UnitDensity],
    target: Sequence[UnitDensity],
    subject: Subject,
    *,
    m: int,
    epsilon: float | None,
    k: int,
    delta: float,
    seed: int,
) -> Check:
    """Check two densities with independent columns, each given as one density per column."""
    columns = tuple(pair_column(p, q, m) for p, q in zip(source, target, strict=True))
    gaps = pair_gaps(columns)
    pair = premises(columns, gaps, m, epsilon=epsilon, estimated=subject.rows is not None)
    findings, trial = population_findings(pair), None
    if subject.rows is None:
        trial = draw_trial(columns, k=k, delta=delta, seed=seed)
        findings += trial_findings(pair, trial)
    else:
        findings += unlabelled_findings(pair, k=subject.rows, delta=delta)
    failures = (
        f"Column {name!r} has no fit: {column.failure}."
        for name, column in zip(subject.columns, columns, strict=True)
        if column.failure
    )
    failure = next(failures, None)
    return Check(
        subject, m, tuple(findings), gaps, pair.assumptions, pair.epsilon, trial, failure, columns
    )


def unfitted(subject: Subject, m: int, failure: str) -> Check:
    """The check of a sample that no density fits."""
    findings = tuple(not_applicable(name, failure) for name in LABELS)
    return Check(subject, m, findings, failure=failure)
