"""The printed form of a certificate: the verdict, what epsilon means, the data, the caveats."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from momentbounds.core.render import to_text
from momentbounds.core.report import Block, Paragraph, Table
from momentbounds.core.rounding import figure
from momentbounds.guarantees.certify.caveats import assumptions_of
from momentbounds.guarantees.certify.report_data import data_lines, shift_lines
from momentbounds.guarantees.certify.wording import beside, confidence, given, risk
from momentbounds.numeric.bernoulli import raised_first
from momentbounds.numeric.wording import counted

if TYPE_CHECKING:
    from momentbounds.guarantees.certify.result import Certificate

_SCREEN_LINES = 40
_SAME_ENDING = 60  # characters
_CLEAR_FLOOR = 0.01  # Without a shift, the floor stays below this.
_EXAMPLE_RISK = _EXAMPLE_EPSILON = 0.01


def certificate_report(result: "Certificate") -> list[Block]:
    blocks: list[Block] = [Paragraph("\n".join(_verdict(result)))]
    if result.reason is None:
        blocks.append(_curve_table(result))
    caveats = [
        f"This run could not see: {'; '.join(result.unseen)}.",
        *_warning_lines(result.warnings),
    ]
    sections = _epsilon_lines(result), [*data_lines(result), *shift_lines(result)], caveats
    texts = ["\n".join(lines) for lines in sections]
    spaced = [*blocks, *map(Paragraph, texts)]
    fits = len(to_text(spaced).splitlines()) <= _SCREEN_LINES
    return spaced if fits else [*blocks, Paragraph("\n".join(texts))]


def estimate_is_unreliable(result: "Certificate") -> bool:
    """Whether the data show a change that the estimate's weights do not follow."""
    return result.epsilon_floor > _CLEAR_FLOOR or any(shift.unmatched for shift in result.shifts)


def _verdict(result: "Certificate") -> Iterator[str]:
    yield _bound_sentence(result)
    if result.tolerance is not None:
        met = "met under these assumptions" if result.certified else "NOT met"
        yield f"Tolerance {given(result.tolerance)}: {met}. {_break_even(result)}"
    if result.labelled_upper is not None:
        yield (
            f"From {counted(result.labelled_rows, 'labelled target row')} alone, if drawn at "
            f"random: at most {risk(result, result.labelled_upper, 'up')} "
            f"({confidence(result.delta)}, needs no epsilon)."
        )
    risks = f"Source risk {risk(result, result.source_risk)}."
    if result.estimate is not None:
        risks += f" Estimated target risk {risk(result, result.estimate)} (no guarantee"
        unreliable = ", and UNRELIABLE: the weights miss part of the change"
        risks += unreliable * estimate_is_unreliable(result) + ")."
    yield risks


def _bound_sentence(result: "Certificate") -> str:
    trivial = f"the trivial bound {given(result.loss_range[1])}"
    if result.reason is not None:
        return f"Nothing can be certified, at any epsilon, beyond {trivial}: {result.reason}."
    floor = result.epsilon_floor
    if floor and result.upper_at(floor) >= result.loss_range[1]:
        return (
            f"Nothing can be certified beyond {trivial}: every epsilon that gives less is REFUTED. "
            "Add source rows that resemble the target, or label target rows."
        )
    sure = f"With {confidence(result.delta)} confidence"
    if result.epsilon is None or result.upper is None:
        return (
            f"No epsilon was given, so these bounds are scenarios. {sure} each holds if "
            f"{_all_of(result.assumptions)}."
        )
    epsilon = f"epsilon = {given(result.epsilon)}"
    if result.refuted:
        return f"REFUTED: the data rule out {epsilon}, which leaves only {trivial}."
    bound = risk(result, result.upper, "up")
    if result.upper >= result.loss_range[1]:
        bound += " (the trivial bound: this epsilon allows any risk)"
    conditions = _all_of(assumptions_of(result, epsilon))
    return f"{sure} the target risk is at most {bound}, if {conditions}."


def _warning_lines(warnings: tuple[str, ...]) -> Iterator[str]:
    """A warning that repeats for each of many columns is shown once."""
    kinds: dict[str, list[str]] = {}
    for warning in warnings:
        kinds.setdefault(warning[-_SAME_ENDING:], []).append(warning)
    for first, *others in kinds.values():
        yield f"Warning: {first}" + f" ({len(others)} more like this in `warnings`.)" * bool(others)


def _all_of(clauses: tuple[str, ...]) -> str:
    return f"{', '.join(clauses[:-1])}, and {clauses[-1]}"


def _break_even(result: "Certificate") -> str:
    epsilon = result.break_even
    if epsilon is None:
        return "No epsilon would meet it, not even 0."
    text = f"The break-even epsilon is {beside(epsilon, 'down', result.epsilon)}"
    if epsilon < result.epsilon_floor:
        return f"{text}, which the data refute."
    return f"{text}: any larger one fails."


def _curve_table(result: "Certificate") -> Table:
    points = result.curve
    rows = [
        ["if epsilon is", *(given(point.epsilon) for point in points)],
        ["target risk at most", *(risk(result, point.upper, "up") for point in points)],
    ]
    if any(point.refuted for point in points):
        rows.append(["", *("refuted" * point.refuted for point in points)])
    return Table((), rows, "l" + "r" * len(points))


def _epsilon_lines(result: "Certificate") -> Iterator[str]:
    if result.reference == "uniform":
        yield (
            "Epsilon is each domain's entropy gap: how far it is, in nats, from the flattest "
            "density with its moments. Dependence between columns adds to it, even with no shift."
        )
    else:
        raised = figure(100 * raised_first(_EXAMPLE_RISK, _EXAMPLE_EPSILON), digits=2)
        yield (
            "Epsilon is the change, labels included, that reweighting the source misses (KL, in "
            f"nats): {_EXAMPLE_EPSILON} can turn a risk of {_EXAMPLE_RISK:.0%} into {raised}%. "
            "It is never 0, since the weights are only fitted."
        )
    yield f"Unlabelled data can refute an epsilon but never confirm one. {_floor_sentence(result)}"


def _floor_sentence(result: "Certificate") -> str:
    floor = result.epsilon_floor
    if result.unlabelled_floor is None and not floor:
        return "This run could not test it on the columns."
    if not floor:
        text = "This run refutes none, which does not show that epsilon is small."
    else:
        witness = "labelled rows" if floor == result.labelled_floor else "data"
        text = (
            f"The {witness} refute any below the floor {beside(floor, 'down', result.epsilon)} "
            f"({confidence(result.delta)} confidence). A bound at the floor is a scenario, not a "
            "certificate."
        )
    if result.target.is_sketch and result.reference == "source":
        text += " A sketch refutes only through missed moments and values off its map."
    return text
