"""The result of a check, and its report."""

from dataclasses import dataclass, field

from momentbounds.checks.column_pair import ColumnPair
from momentbounds.checks.findings import Assumption, Finding
from momentbounds.checks.learning import Trial
from momentbounds.checks.pair_gaps import Measured, PairGaps
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result
from momentbounds.core.rounding import Direction, figure
from momentbounds.core.validate import one_of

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
