"""The options that `evaluate` and `plan` share."""

from typing import Annotated

from typer import Option

_LIMIT = "or Definition 3.2's for m <= 4"

Order = Annotated[int, Option("--m", help="Highest moment order.")]
Columns = Annotated[int, Option("--d", help="Number of columns.")]
VcDimension = Annotated[int, Option("--vc", help="VC dimension of the classifiers.")]
Delta = Annotated[float, Option("--delta", help="Probability that the bound fails.")]
LogLimit = Annotated[
    float | None, Option("--c", help="Limit on sup|log p|.", show_default=f"5, {_LIMIT}")
]
DerivativeLimit = Annotated[
    float | None,
    Option(
        "--c-r",
        help="Limit on the L2 norm of the r-th derivative of log p.",
        show_default=f"10, {_LIMIT}",
    ),
]
DerivativeOrder = Annotated[
    int | None, Option("--r", help="Order of that derivative.", show_default="m")
]
