"""Writes a route out as a `Chain`."""

from dataclasses import replace

import sympy

from momentbounds.chains.examples import edge_example, why_no_example
from momentbounds.chains.result import Chain, Link
from momentbounds.chains.route import Route
from momentbounds.chains.setting import PARAMETERS, Setting
from momentbounds.core.bound import Bound, Condition
from momentbounds.core.rounding import figure
from momentbounds.symbolic.legendre import notation
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.proving import le
from momentbounds.symbolic.relations import METRICS, NEEDS
from momentbounds.symbolic.symbols import Constant, Expr, Trailing, constants_in
from momentbounds.symbolic.typeset import (
    RELATION_LATEX,
    aligned,
    labelled,
    latex,
    number_latex,
    plain_text,
)


def _distance(name: str) -> Trailing:
    return Trailing(name, METRICS[name].title, latex=f"d_{{{METRICS[name].latex}}}")


def _inequality(bounded: str, function: Expr, by: str) -> tuple[str, str]:
    right = function.xreplace({x: _distance(by)})
    return f"{bounded} <= {plain_text(right)}", rf"{_distance(bounded).tex} &\le {latex(right)}"


def _constants(formulas: list[Expr], bounds: list[Bound]) -> list[tuple[str, str]]:
    """Each constant's value where the setting gives one, and its definition otherwise."""
    values = {name: value for bound in bounds for name, value in bound.constants.items()}
    used: dict[Constant, None] = {}
    for formula in formulas:
        used |= dict.fromkeys(
            c for c in constants_in(formula) if c.name not in values or formula.has(c)
        )
    return [
        (f"{c.text} = {figure(values[c.name])}", f"{c.tex} = {number_latex(values[c.name])}")
        if c.name in values
        else (f"{c.text} = {plain_text(c.definition)}", f"{c.tex} = {latex(c.definition)}")
        for c in used
    ] + notation(c.definition for c in used if c.name not in values)


def describe(chain: Chain, route: Route, setting: Setting) -> Chain:
    """`chain`, which so far holds only the question, with the answer along `route`."""
    bounds = route.bounds(setting.values, chain.given)
    formulas = route.composed(setting.values)
    unmet = [
        f"{edge.source}'s condition {_named(each, edge.by).with_actual()}"
        for edge, bound in zip(route.edges, bounds, strict=True)
        for each in bound.conditions
        if each.unmet
    ]
    missing = (*route.missing(setting), *unmet)

    limits = []
    for edge, inner, bound in zip(route.edges, formulas, bounds, strict=False):
        for name, each in edge.conditions.items():
            left = each.left.xreplace({x: inner}).xreplace({x: _distance(chain.by)})
            limit = bound.condition(name).right
            limits.append((left, each.relation, each.right if limit is None else limit))
    symbolic = [side for left, _, right in limits for side in (left, right)]
    constants = _constants(
        [formulas[-1], *(s for s in symbolic if isinstance(s, sympy.Basic))], bounds
    )

    steps = []
    for edge, bound in zip(route.edges, bounds, strict=True):
        claim = le(_distance(edge.bounded), edge.function.xreplace({x: _distance(edge.by)}))
        needs = (*(NEEDS[need].tag for need in edge.needs), *edge.conditions)
        value = None if missing else bound.value
        steps.append(
            Link(
                claim,
                f"By {edge.source}.",
                edge.source,
                bounded=edge.bounded,
                by=edge.by,
                needs=needs,
                value=value,
                example=edge_example(edge),
                no_example=why_no_example(edge),
            )
        )

    formula, formula_latex = _inequality(chain.bounded, formulas[-1], chain.by)
    conditions = [(NEEDS[need].text, rf"\text{{{NEEDS[need].tag}}}") for need in route.needs]
    conditions += [_limit(*limit) for limit in limits]
    stated = [
        f"{latex(PARAMETERS[name])} = {number_latex(float(value), digits=15)}"
        for name, value in setting.values.items()
        if name in route.parameters
    ]
    if "c_z" in route.parameters and "c_z" in setting.values:
        guess = f"Theorem 2.5 with C_Z = {figure(float(setting.values['c_z']), digits=15)}"
        conditions.append((f"{guess}, which is assumed and not proved", r"C_Z \text{ as assumed}"))
    vacuous = not missing and bounds[-1].vacuous
    return replace(
        chain,
        value=steps[-1].value,
        applies=not missing,
        vacuous=vacuous,
        steps=tuple(steps),
        formula=formula,
        latex=aligned(
            [
                formula_latex,
                *labelled("at", stated),
                *labelled("given", [tex for _, tex in conditions]),
                *labelled("where", [tex for _, tex in constants]),
                *_outcome(chain, steps[-1].value, vacuous),
            ]
        ),
        constants=tuple(text for text, _ in constants),
        conditions=tuple(text for text, _ in conditions),
        missing=missing,
    )


def _outcome(chain: Chain, value: float | None, vacuous: bool) -> list[str]:
    """The bound in figures as a line of LaTeX, if the question gave a value."""
    if chain.given is None:
        return []
    premise = rf"{_distance(chain.by).tex} \le {number_latex(chain.given, 'down', digits=15)}"
    if value is None:
        return [rf"& \text{{(not met in this setting at }} {premise} \text{{)}}"]
    bound = rf"{_distance(chain.bounded).tex} \le {number_latex(value, 'up')}"
    return labelled("so", [rf"{premise} \implies {bound}" + r" \text{ (vacuous)}" * vacuous])


def _named(condition: Condition, by: str) -> Condition:
    return replace(condition, left_text=by) if condition.left_text == x.text else condition


def _limit(left: Expr, relation: str, right: Expr) -> tuple[str, str]:
    forms = (figure, number_latex) if isinstance(right, float) else (plain_text, latex)
    return (
        f"{plain_text(left)} {relation} {forms[0](right)}",
        f"{latex(left)} {RELATION_LATEX[relation]} {forms[1](right)}",
    )
