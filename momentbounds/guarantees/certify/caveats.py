"""What a certificate takes on trust, and what its run had no way to notice."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from momentbounds.guarantees.certify.result import Certificate


def assumptions_of(result: "Certificate", epsilon: str = "epsilon") -> tuple[str, ...]:
    """The conditions of the bound, as clauses that call its size `epsilon`."""
    if result.reference == "uniform":
        clauses = [
            f"both entropy gaps are at most {epsilon}",
            "the expected loss given the columns is the same in both domains (no test covers that)",
        ]
    else:
        clauses = [f"the target is within {epsilon} of the reweighted source"]
    units = "rows" if result.source.groups is None else "groups"
    return (*clauses, f"{units} are independent", "the model saw neither sample")


def unseen_by(result: "Certificate") -> tuple[str, ...]:
    """Changes that could break the assumption and leave no trace in the result."""
    changes = [
        "a change in the labelling too small for the labelled rows to show"
        if result.labelled_rows
        else "a change in the labelling (no target row has a loss)"
    ]
    if result.target.is_sketch:
        changes.append("changes between columns (a sketch hides them)")
        if result.reference == "uniform":
            changes.append("the target's entropy gap and its tied values")
    if result.left_out:
        changes.append("shifts in the columns left out")
    return tuple(changes)
