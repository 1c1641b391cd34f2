"""The printed form of a certificate."""

from typing import TYPE_CHECKING

from momentbounds.core.report import Block, Table
from momentbounds.core.rounding import figure

if TYPE_CHECKING:
    from momentbounds.guarantees.certify.result import Certificate


def certificate_report(result: "Certificate") -> list[Block]:
    rows = [(figure(point.epsilon), figure(point.upper, "up", 3)) for point in result.curve]
    return [Table(("if epsilon is", "the risk is at most"), rows, "rr")]
