"""SciPy distributions written as text, such as "beta(2, 5)". The text is parsed, never run."""

import ast
import difflib
import math
import re
from typing import Any

from scipy import stats

from momentbounds.core.errors import InputError

_CALL = re.compile(r"\s*(?:scipy\.)?(?:stats\.)?([A-Za-z_]\w*)\s*(\(.*\))\s*")
_LONGEST = 200


def is_distribution_text(text: str) -> bool:
    """Whether the text has the form name(...), or is an unfinished one such as "norm"."""
    return _CALL.fullmatch(text) is not None or is_family(vars(stats).get(text.partition("(")[0]))


def is_family(value: object) -> bool:
    """Whether this is a SciPy distribution that still lacks its parameters."""
    return isinstance(value, stats.rv_continuous | stats.rv_discrete)


def parse_distribution(text: str) -> Any:
    """The frozen continuous SciPy distribution that `text` names."""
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
        return checked_distribution(family(*values, **named))
    except TypeError:
        parameters = ", ".join(filter(None, [family.shapes, "loc=0, scale=1"]))
        raise InputError(f"wrong parameters in {text!r}; write {match[1]}({parameters})") from None


def is_distribution(value: object) -> bool:
    """Whether this is a frozen SciPy distribution, continuous or not."""
    return isinstance(value, stats.distributions.rv_frozen)


def checked_distribution(distribution: Any) -> Any:
    """The frozen distribution, once it is known to be one valid continuous distribution."""
    name = distribution.dist.name
    if not isinstance(distribution.dist, stats.rv_continuous):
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
