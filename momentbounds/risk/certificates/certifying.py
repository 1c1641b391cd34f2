"""`certify`: from tables to a certificate, and which limit gets which part of delta."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.errors import InputError
from momentbounds.core.ledger import Budget
from momentbounds.core.validate import checked_options, no_effect
from momentbounds.moments.unit_map import SupportLike
from momentbounds.risk.certificates.curve import largest_epsilon
from momentbounds.risk.certificates.premises import floor_warnings, loss_doubts
from momentbounds.risk.certificates.reading import Request, read_samples
from momentbounds.risk.certificates.result import Certificate, in_units, verdict_warnings
from momentbounds.risk.certificates.samples import CertifySettings, Columns, RowSample, Sample
from momentbounds.risk.certificates.source_reference import certify_from_source
from momentbounds.risk.certificates.uniform_reference import certify_from_uniform
from momentbounds.risk.limits import Units, risk_upper
from momentbounds.risk.losses import LossDefinition
from momentbounds.tables.options import ReadKeywords, ReadOptions

_UNLIKELY = 1e-3


@checked_options
def certify(
    source: Any,
    target: Any,
    losses: Any = None,
    *,
    m: int = 5,
    delta: float = 0.05,
    epsilon: float | None = None,
    tolerance: float | None = None,
    reference: str = "source",
    support: SupportLike | None = None,
    seed: int = 0,
    loss_range: tuple[float, float] = (0, 1),
    label: str | None = None,
    prediction: str | None = None,
    error_above: float | None = None,
    target_losses: Any = None,
    group: Any = None,
    random: bool = False,
    exclude: str | Sequence[str] | None = None,
    keep_missing: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Certificate:
    """An upper bound on the target risk, under an assumption of size `epsilon`.

    With probability 1 - `delta` the bound holds, if the rows are independent, the model saw
    neither sample, and the target is within `epsilon` of the reference. Data can refute an epsilon
    but never confirm one, so it has no default. docs/certificate-proofs.md has the proofs.

    Args:
        source: A table (path, array or frame) of held-out rows. Every column without another role
            is a feature. Text with at most 50 values is a category.
        target: A table with the same features, or a sketch made `like` the source's.
        losses: A column's name, or one value per source row.
        m: How many moments of each column to match.
        delta: The chance that the bound may fail.
        epsilon: The most that the reference misses of the change, in nats.
        tolerance: The largest acceptable risk; `certified` then says whether it is met.
            It needs `epsilon`, or else labelled target rows, which then decide alone.
        reference: "source", reweighted to the target's moments, or "uniform" for the thesis's own
            assumption, which needs `support`.
        support: One (low, high), or one per numeric feature.
        seed: Chooses how the rows are split.
        loss_range: The least and the largest loss that can occur.
        label: The column of true values, in place of `losses`.
        prediction: The column of the model's values. The loss is 1 where it misses `label`.
        error_above: For regression: only an error above this is a miss.
        target_losses: Like `losses`, for target rows drawn at random, with blanks or NaN for the
            rest. The target's own columns of losses, or of labels and predictions, serve too.
        group: A column's name or a pair of arrays. Groups then are the independent units.
        random: States that chance chose the labelled rows of both tables. Without it, labels for
            only some target rows, and rows whose order predicts their loss, can give no pass.
        exclude: Columns that are not features.
        keep_missing: Treat a missing feature as a value of its own, and keep its row.
        **reading: How tables are read; `fit` describes these options. With `drop_missing`,
            incomplete target rows count as the largest loss, unless theirs is known.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, 2000), rng.normal(0.2, 1, 2000)
    >>> certify(source, target, source > 2, epsilon=0.02, tolerance=0.2).certified
    True
    """
    loss = LossDefinition(loss_range=loss_range, error_above=error_above)
    settings = CertifySettings(
        loss=loss,
        m=m,
        delta=delta,
        epsilon=epsilon,
        tolerance=tolerance,
        reference=reference,
        support=support,
        seed=seed,
        random=random,
    )
    options = ReadOptions(**reading)
    loss.check_sources(losses, label, prediction)
    given = {"losses": losses, "target_losses": target_losses, "group": group}
    roles = {option: name for option, name in given.items() if isinstance(name, str)}
    if losses is None:
        roles |= {"label": str(label), "prediction": str(prediction)}
    ours, theirs = (
        {option: values} if values is not None and option not in roles else {}
        for option, values in (("losses", losses), ("target_losses", target_losses))
    )
    if group is not None and "group" not in roles:
        is_pair = isinstance(group, tuple | list) and len(group) == 2
        if not is_pair or any(isinstance(ids, str) or not hasattr(ids, "__len__") for ids in group):
            raise InputError(
                "`group=` must be a column's name, or a pair: (source IDs, target IDs)"
            )
        ours["group"], theirs["group"] = group
    request = Request(roles, (ours, theirs), exclude, keep_missing, options)
    samples = read_samples(source, target, request, settings)

    unused = options.unused([source, target] if isinstance(samples.target, RowSample) else [source])
    if samples.settings.seed != seed:
        unused += no_effect(certify, "the sketch brings the seed of its pilot rows", seed=seed)
    if not samples.columns.numbers:
        unused += no_effect(certify, "no feature is numeric", m=m, support=support)
    return replace(assemble(*samples), _unused_options=unused)


def assemble(
    source: RowSample,
    target: Sample,
    columns: Columns,
    settings: CertifySettings,
    left_out: Mapping[str, str],
    warnings: Sequence[str] = (),
) -> Certificate:
    """The certificate. Each table needs a complete row, and both have groups or neither does."""
    # Three claims, each of which may fail with probability delta.
    ledger = {claim: Budget(settings.delta, claim) for claim in ("bound", "floor", "labelled")}
    # The source says whether losses are 0 or 1, since the labels must not choose their own limit.
    events = bool(np.isin(source.losses, (0, 1)).all())
    labels = LabelledRows.of(target, events=events) if isinstance(target, RowSample) else None
    if settings.tolerance is not None and settings.epsilon is None and labels is None:
        raise InputError(
            "`tolerance=` needs `epsilon=` or labelled target rows: without labels, a bound holds "
            "only under that assumption. Run without both to see the bound at several values"
        )
    uniform, floor = settings.reference == "uniform", ledger["floor"]
    parts = ["unlabelled test", "curve", "labelled rows"]
    floor.split(*parts[: 3 if labels else 2 if uniform else 1])

    if uniform:
        outcome = certify_from_uniform(source, target, columns, settings, floor)
    else:
        outcome = certify_from_source(source, target, columns, settings, floor["unlabelled test"])
    dropped_share, complete_rows = _allow_for_dropped(
        source, target, ledger["bound"], events=events or labels is None
    )
    curve = outcome.curve(complete_rows)

    from_unit = settings.loss.from_unit
    labelled_floor = labelled_upper = mean = group_mean = label_doubt = None
    if labels:
        at_least = labels.complete_lower(floor["labelled rows"])
        labelled_floor = largest_epsilon(outcome.curve(floor["curve"]).at, at_least) or 0.0
        labelled_upper = _labelled_upper(source, labels, ledger["labelled"], settings.ends)
        if not settings.random and (doubt := labels.why_not_random()):
            labelled_upper, label_doubt = settings.ends[1], doubt
        mean = from_unit(float(labels.losses.mean()))
        group_mean = None if labels.group_mean is None else from_unit(labels.group_mean)

    estimate = outcome.estimate
    if estimate is not None:
        estimate = from_unit(estimate * (1 - target.dropped_share) + target.dropped_risk)
    result = Certificate(
        reference=settings.reference,
        m=settings.m,
        delta=settings.delta,
        seed=settings.seed,
        epsilon=settings.epsilon,
        tolerance=settings.tolerance,
        loss_range=settings.ends,
        source=source.count(),
        target=target.count(),
        columns=columns.numbers + columns.categories,
        left_out=dict(left_out),
        source_risk=from_unit(float(np.average(source.losses, weights=source.shares))),
        estimate=estimate,
        effective_rows=outcome.effective_rows,
        divergence=outcome.divergence,
        unlabelled_floor=outcome.unlabelled_floor,
        labelled_rows=len(labels.losses) if labels else 0,
        labelled_floor=labelled_floor,
        labelled_upper=labelled_upper,
        labelled_mean=mean,
        labelled_group_mean=group_mean,
        shifts=outcome.shifts,
        warnings=(*loss_doubts(source, random=settings.random), *warnings),
        reason=outcome.reason if curve.at(0.0) >= 1 else None,
        _curve=curve,
        _dropped_share=dropped_share,
        _noise=outcome.noise,
        _weights=None if outcome.weights is None else _table_weights(source, outcome.weights),
        _ledger=ledger,
        _label_doubt=label_doubt,
    )
    doubts = floor_warnings(source, target, columns) if result.refuted else []
    return replace(result, warnings=(*verdict_warnings(result), *result.warnings, *doubts))


def _allow_for_dropped(
    source: RowSample, target: Sample, claim: Budget, *, events: bool
) -> tuple[float, Budget]:
    """A limit for what incomplete target rows add, and the budget left for complete ones."""
    # Given that no row was dropped, rows are still a fair sample, but groups need not be.
    if not target.dropped and source.groups is None:
        return 0.0, claim.part("complete rows", 1)
    dropped = claim.part("dropped rows", 0.1)
    added = target.dropped_upper(dropped, events=events) if target.dropped else 0.0
    return added, claim.part("complete rows", 0.9)


def _table_weights(source: RowSample, weights: Floats) -> Floats:
    """The weights in the order of the table, with 0 for its dropped rows."""
    complete = np.ones(len(source), bool) if source.complete is None else source.complete
    every = np.zeros(len(complete))
    every[complete] = weights * source.shares
    return every / float(every.mean())


def _labelled_upper(
    source: RowSample, labels: "LabelledRows", claim: Budget, loss_range: tuple[float, float]
) -> float:
    if not labels.neglects_incomplete:
        return in_units(labels.upper(claim, complete_only=False), 0.0, loss_range)
    # Perhaps only the complete rows were drawn at random. Either case is covered.
    if_drawn = in_units(labels.upper(claim.rehearsal(), complete_only=False), 0.0, loss_range)
    share, complete_rows = _allow_for_dropped(source, labels.target, claim, events=True)
    if_not = in_units(labels.upper(complete_rows, complete_only=True), share, loss_range)
    return max(if_not, if_drawn)


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Every known loss of the target, and whether its row is `complete`.

    With `events` and no groups, losses round to 0 or 1 on the safe side. With groups, the rows may
    be random rows, whole groups, or equal numbers from each group. The design is not known, so the
    largest of their limits stands. That costs no delta: the right limit is one of them. See
    "Labelled target rows" in docs/certificate-proofs.md.
    """

    target: RowSample
    losses: Floats
    complete: Mask
    groups: Indices | None
    events: bool

    @classmethod
    def of(cls, target: RowSample, *, events: bool) -> Self | None:
        rows, dropped = np.flatnonzero(~np.isnan(target.losses)), target.dropped_labels
        losses = np.concatenate([target.losses[rows], dropped.losses])
        groups = None if target.groups is None else np.r_[target.groups[rows], dropped.groups]
        complete = np.arange(len(losses)) < len(rows)
        return cls(target, losses, complete, groups, events) if len(losses) else None

    @property
    def group_mean(self) -> float | None:
        """The mean over the labelled groups of their mean losses."""
        if self.groups is None:
            return None
        places = np.unique(self.groups, return_inverse=True)[1]
        return float((np.bincount(places, self.losses) / np.bincount(places)).mean())

    @property
    def neglects_incomplete(self) -> bool:
        """Whether no incomplete row has a label, or fewer than a draw from all rows would give."""
        from scipy.stats import hypergeom

        found, dropped = np.count_nonzero(~self.complete), self.target.dropped
        chance = hypergeom.cdf(found, len(self.target) + dropped, dropped, len(self.losses))
        return bool(not found or chance < _UNLIKELY)

    def why_not_random(self) -> str | None:
        """Why these rows cannot be taken for a random choice, unless the user says so."""
        if unlabelled := len(self.target) + self.target.dropped - len(self.losses):
            return f"the {unlabelled:,} without a label may be the hard ones"
        return "neighbours among them have like losses" if self.target.ordered else None

    def upper(self, budget: Budget, *, complete_only: bool) -> float:
        """An upper limit for the risk of all rows, or of the complete ones."""
        return self._upper(self.losses, budget, complete_only)

    def complete_lower(self, budget: Budget) -> float:
        """A lower limit for the risk of the complete rows, which is what epsilon describes."""
        return 1 - self._upper(1 - self.losses, budget, complete_only=True)

    def _upper(self, values: Floats, budget: Budget, complete_only: bool) -> float:
        used = self.complete | (not complete_only)
        sizes = self.target.group_sizes
        if self.groups is None or sizes is None:
            units = Units.of(np.ones(used.sum()), values[used])
            return risk_upper(units, budget, once=True, binary=self.events)

        drawn = np.bincount(self.groups, minlength=len(sizes))
        counts = np.bincount(self.groups[used], minlength=len(sizes))
        sums = np.bincount(self.groups[used], values[used], len(sizes))
        means = np.where(counts, np.minimum(sums / np.maximum(counts, 1), 1.0), 1.0)
        present = np.ones(len(sizes))
        if complete_only:
            present = np.bincount(self.target.units, minlength=len(sizes)) / sizes

        def limit(weights: Floats, part: Budget) -> float:
            # Each weight is a share, so its cap of 1 owes nothing to the data.
            return risk_upper(Units.of(weights, weights * means), part, once=True)

        # Drawn from all of a group's rows, or from its complete ones.
        equal_numbers = max(
            limit(weights, budget.rehearsal())
            for weights in (counts / np.maximum(drawn, 1), present * (counts > 0))
        )
        # Counting unlabelled groups as 1 suits every design, and is the better where few are.
        random_rows = min(
            limit(counts / sizes, budget.part("labelled shares", 0.9)),
            limit(present, budget.part("every group", 0.1)),
        )
        return max(equal_numbers, random_rows)
