"""momentbounds plan"""

from typing import Annotated

from typer import Option

from momentbounds.cli import setting
from momentbounds.cli.output import JsonOption, emit


def plan(
    m: setting.Order,
    slack: Annotated[float, Option(help="The most that the terms in k may add to the risk.")],
    d: setting.Columns = 5,
    vc: setting.VcDimension = 6,
    delta: setting.Delta = 0.2,
    c: setting.LogLimit = None,
    c_r: setting.DerivativeLimit = None,
    r: setting.DerivativeOrder = None,
    as_json: JsonOption = False,
) -> None:
    """The least sample size at which each variant reaches a slack."""
    from momentbounds.guarantees.plan import plan

    emit(plan(m=m, slack=slack, d=d, vc=vc, delta=delta, c=c, c_r=c_r, r=r), as_json)
