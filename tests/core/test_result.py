import math
from dataclasses import dataclass

import numpy as np

from momentbounds.core.report import Heading, Paragraph, Table
from momentbounds.core.result import Result


@dataclass(frozen=True)
class Named(Result):
    name: str
    values: object = None
    _hidden: int = 0

    def report(self):
        return [Heading(self.name), Table(("column",), [(self.name,)]), Paragraph(self.name)]


def test_json_data_is_strict():
    values = {"a": np.array([math.inf, -math.inf, math.nan, 1.5]), "b": np.int64(2)}
    expected = {"a": ["inf", "-inf", None, 1.5], "b": 2}
    assert Named("x", values).to_dict() == {"name": "x", "values": expected}


def test_names_stay_plain_text():
    result = Named("[bold]<b>$x$\x1b[2J:smile:")
    assert str(result).count("[bold]<b>$x$\\x1b[2J:smile:") == 3
    assert "<b>" not in result._repr_html_()
    assert "$x$" not in result._repr_html_()
