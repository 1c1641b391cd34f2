"""Distributions as arguments. Their text, such as "beta(2, 5)", is parsed and never run."""

import ast
import difflib
import math
import os
import re
from collections.abc import Collection, Sequence
from typing import Any

from scipy import stats

from momentbounds.core.errors import InputError
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.product import ProductDensity
from momentbounds.maxent.table_fit import TableFit

_CALL = re.compile(r"\s*(?:scipy\.)?(?:stats\.)?([A-Za-z_]\w*)\s*(\(.*\))\s*")
_LONGEST = 200


def marginals(value: object, *, discrete: bool = False) -> list[Any] | None:
    """The distributions of independent columns that `value` stands for, or None for a sample."""
    if isinstance(value, TableFit):
        raise InputError("a table's fit cannot be compared; pass the table, or the fit's .density")
    if isinstance(value, ProductDensity):
        return list(value.marginals)
    if isinstance(value, MaxEntDensity):
        return [value]
    if is_family(value):
        raise InputError("a SciPy distribution needs its parameters, as in stats.norm(0.5, 0.25)")
    if is_distribution(value):
        return [checked_distribution(value, discrete=discrete)]
    if isinstance(value, str) and is_distribution_text(value) and not os.path.exists(value):
        return [parse_distribution(value, discrete=discrete)]
    if isinstance(value, list | tuple) and value and marginals(value[0], discrete=discrete):
        parts = [marginals(item, discrete=discrete) for item in value]
        if not all(parts):
            raise InputError("a list of marginals must hold only densities, one per column")
        return [marginal for part in parts for marginal in part or []]
    return None


def marginals_text(columns: Sequence[Any]) -> str:
    """What a report calls independent columns with these distributions."""
    return " x ".join(
        f"a fit of order {each.m}" if isinstance(each, MaxEntDensity) else distribution_text(each)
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
        values = [float(ast.literal_eval(node)) for node in call.args]
        named = {str(word.arg): float(ast.literal_eval(word.value)) for word in call.keywords}
    except (SyntaxError, TypeError, ValueError):
        raise malformed from None
    try:
        return checked_distribution(family(*values, **named), discrete=discrete)
    except TypeError:
        scale = "scale=1" if isinstance(family, stats.rv_continuous) else None
        parameters = ", ".join(filter(None, [family.shapes, "loc=0", scale]))
        raise InputError(f"wrong parameters in {text!r}; write {match[1]}({parameters})") from None


def is_distribution(value: object) -> bool:
    """Whether this is a frozen SciPy distribution, continuous or not."""
    return isinstance(value, stats.distributions.rv_frozen)


def is_discrete(value: Any) -> bool:
    """Whether this is a frozen discrete SciPy distribution."""
    return is_distribution(value) and isinstance(value.dist, stats.rv_discrete)


def checked_distribution(distribution: Any, *, discrete: bool = False) -> Any:
    """The frozen distribution, once it is known to be one valid distribution of a right kind."""
    name = distribution.dist.name
    if is_discrete(distribution) and not discrete:
        raise InputError(f"{name} is discrete and has no density; use a continuous distribution")
    parameters = [*distribution.args, *distribution.kwds.values()]
    if any(getattr(value, "ndim", 0) or isinstance(value, list | tuple) for value in parameters):
        raise InputError(f"{name} has array parameters; pass a list of one distribution per column")
    if not all(map(math.isfinite, parameters)) or math.isnan(distribution.support()[0]):
        raise InputError(
            f"{distribution_text(distribution)} has a parameter out of range; "
            f"see scipy.stats.{name} for the ranges"
        )
    return distribution


def distribution_text(distribution: Any) -> str:
    """A frozen distribution as it would be typed."""
    values = [f"{value:.15g}" for value in distribution.args]
    values += [f"{name}={value:.15g}" for name, value in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join(values)})"


def _family(name: str) -> Any:
    families = {key: value for key, value in vars(stats).items() if is_family(value)}
    if name not in families:
        close = difflib.get_close_matches(name.lower(), families, n=1)
        advice = f"did you mean {close[0]!r}?" if close else "use a name from scipy.stats"
        raise InputError(f"SciPy has no distribution {name!r}; {advice}")
    return families[name]
