"""Every statement, by name."""

from momentbounds.core.validate import one_of
from momentbounds.symbolic.statement import Statement
from momentbounds.symbolic.statements import densities, learning_bound

STATEMENTS = {each.name: each for each in (*densities.STATEMENTS, *learning_bound.STATEMENTS)}


def statement(name: str) -> Statement:
    """The record of a theorem, such as "theorem-3.1" or "s4".

    >>> statement("theorem-3.1").expression(m=5, gap=0.5, epsilon=0)
    exp(7/2)
    """
    return STATEMENTS[one_of("statement", name, STATEMENTS)]
