"""Distributions as arguments. Their text, such as "beta(2, 5)", is parsed and never run."""

import ast
import difflib
import os
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import stats

from momentbounds.core.errors import InputError, NumericalError
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.joint.density import JointDensity
from momentbounds.maxent.joint.marginal import Marginal
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.table_fit import TableFit
from momentbounds.metrics.scipy_distribution import SciPyDistribution, is_frozen, is_new_style

_CALL = re.compile(r"\s*(?:scipy\.)?(?:stats\.)?([A-Za-z_]\w*)\s*(\(.*\))\s*")
_LONGEST = 200


def marginals(value: object, *, discrete: bool = False) -> list[Any] | None:
    """The distributions of independent columns that `value` stands for, or None for a sample."""
    if isinstance(value, TableFit):
        raise InputError("a table's fit cannot be compared; pass the table, or the fit's .density")
    if isinstance(value, JointDensity | Marginal):
        raise InputError("a joint fit cannot be compared; pass the table, or rows from its .rvs()")
    if isinstance(value, ProductDensity):
        return list(value.marginals)
    if isinstance(value, MaxEntDensity):
        return [value]
    if is_family(value) or (isinstance(value, type) and is_new_style(value)):
        raise InputError("a SciPy distribution needs its parameters, as in stats.norm(0.5, 0.25)")
    if is_frozen(value) or is_new_style(type(value)):
        return [checked_distribution(value, discrete=discrete)]
    if isinstance(value, str) and is_distribution_text(value) and not os.path.exists(value):
        return [SciPyDistribution(parse_distribution(value, discrete=discrete))]
    if isinstance(value, list | tuple) and value and marginals(value[0], discrete=discrete):
        parts = [marginals(item, discrete=discrete) for item in value]
        if not all(parts):
            raise InputError("a list of marginals must hold only densities, one per column")
        return [marginal for part in parts for marginal in part or []]
    return None


def marginals_text(columns: Sequence[Any]) -> str:
    """What a report calls independent columns with these distributions."""
    return " x ".join(
        f"a fit of order {each.m}" if isinstance(each, MaxEntDensity) else str(each)
        for each in columns
    )


def common_dimension(counts: Collection[int]) -> int:
    """The number of columns, on which both sides must agree."""
    if min(counts) != max(counts):
        raise InputError(
            f"one side has d = {min(counts)} and the other d = {max(counts)}; "
            "give one density per column, or choose columns with `columns=`"
        )
    return min(counts)


def is_distribution_text(text: str) -> bool:
    """Whether the text has the form name(...), or is an unfinished one such as "norm"."""
    return _CALL.fullmatch(text) is not None or is_family(vars(stats).get(text.partition("(")[0]))


def is_family(value: object) -> bool:
    """Whether this is a SciPy distribution that still lacks its parameters."""
    return isinstance(value, stats.rv_continuous | stats.rv_discrete)


def parse_distribution(text: str, *, discrete: bool = False) -> Any:
    """The frozen SciPy distribution that `text` names: a continuous one, unless `discrete`."""
    match = _CALL.fullmatch(text) if len(text) <= _LONGEST else None
    malformed = InputError(
        f"cannot read {text[:_LONGEST]!r} as a distribution; "
        'write a SciPy name with plain numbers, such as "norm(0.5, scale=0.25)"'
    )
    if match is None:
        raise malformed
    family = _family(match[1])
    try:
        call = ast.parse("f" + match[2], mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise malformed
        values = [_number(node) for node in call.args]
        named = {str(word.arg): _number(word.value) for word in call.keywords}
    except (OverflowError, SyntaxError, TypeError, ValueError):
        raise malformed from None
    try:
        return checked_distribution(family(*values, **named), discrete=discrete).given
    except TypeError:
        scale = "scale=1" if isinstance(family, stats.rv_continuous) else None
        parameters = ", ".join(filter(None, [family.shapes, "loc=0", scale]))
        raise InputError(f"wrong parameters in {text!r}; write {match[1]}({parameters})") from None


def checked_distribution(given: Any, *, discrete: bool = False) -> SciPyDistribution:
    """The distribution, once it is known to be one valid distribution of a right kind."""
    distribution, frozen = SciPyDistribution(given), is_frozen(given)
    name = given.dist.name if frozen else str(distribution)
    if distribution.discrete and not discrete:
        raise InputError(f"{name} is discrete and has no density; use a continuous distribution")
    if frozen and isinstance(given.dist, type(stats.vonmises)) and np.isinf(given.support()).all():
        raise InputError(f"{name} repeats along the whole line; use vonmises_line, its one turn")
    parameters = [*given.args, *given.kwds.values()] if frozen else []
    if (ends := distribution.support()).ndim > 1:
        raise InputError(f"{name} has array parameters; pass a list of one distribution per column")
    # Infinity is a fine parameter for truncnorm or t. Where it is not, it leaves no quartiles.
    usual = all(np.isfinite(np.asarray(value, dtype=np.float64)).all() for value in parameters)
    if np.isnan(ends).any() or not (usual or _has_quartiles(distribution)):
        raise InputError(
            f"{distribution} has a parameter out of range; "
            f"see {f'scipy.stats.{name}' if frozen else 'the manual of SciPy'} for the ranges"
        )
    return distribution


def _has_quartiles(distribution: SciPyDistribution) -> bool:
    levels = [0.25, 0.75]
    try:
        quartiles = distribution.ppf(levels)
        if distribution.discrete:
            return bool(np.isfinite(distribution.logpmf(quartiles)).all())
        has_density = np.isfinite(distribution.logpdf(quartiles)).all()
        return bool(has_density and np.allclose(distribution.cdf(quartiles), levels))
    except NumericalError:
        return False


def _number(node: ast.expr) -> float:
    """A literal number, or inf with or without a sign."""
    text = ast.unparse(node)
    return float(text if text in ("inf", "+inf", "-inf") else ast.literal_eval(node))


def _family(name: str) -> Any:
    families = {key: value for key, value in vars(stats).items() if is_family(value)}
    if name not in families:
        close = difflib.get_close_matches(name.lower(), families, n=1)
        advice = f"did you mean {close[0]!r}?" if close else "use a name from scipy.stats"
        raise InputError(f"SciPy has no distribution {name!r}; {advice}")
    return families[name]
