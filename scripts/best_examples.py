"""Writes docs/best-examples.md from theory/examples.toml. Run it after changing that or an edge."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import momentbounds as mb
from momentbounds.core.rounding import figure
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.relations import RELATIONS, Relation
from momentbounds.symbolic.symbols import Trailing
from momentbounds.symbolic.typeset import plain_text
from momentbounds.theory.examples import (
    SHARP,
    Example,
    edge_example,
    theorem_examples,
    why_no_example,
)

PAGE = Path(__file__).parents[1] / "docs" / "best-examples.md"
#: A ratio below this needs a better bound beside it, or is an open problem.
LOOSE = 1 / 2
#: A row names only the part of its setting that differs from this.
_USUAL = {"m": 5, "d": 1, "c": 4.5, "c_r": 5, "epsilon": 0}
_USUAL |= {"d_r": 5, "diameter": 1, "min_distance": 1, "density_bound": 1}
_SHARP_WHERE = {meaning: name for name, meaning in SHARP.items()}
_SHARP = "\n".join(f"  - *{name}*: {meaning}." for name, meaning in SHARP.items())

_INTRODUCTION = f"""\
# How tight the bounds are

This page rates each edge of the [relation graph](chains.md) and each theorem on two densities by
its best stored pair p, q. [`examples.toml`](../momentbounds/theory/examples.toml) holds the pairs,
and `chain` prints those of its steps. All have one column, and e is their small parameter.
`python scripts/best_examples.py` generates the page, and the tests measure every pair again. The
[reference](statement-reference.md) has the theorems' formulas and the constants. Most bounds hold
only under conditions, which it lists too; `chain --via SOURCE` prints those of any edge.

- The **ratio** is the measured left side over the bound, rounded down. No smaller multiple of the
  bound holds. [`worst-case`](tightness.md) searches for a better pair.
- A ratio belongs to its setting. Unless a row says otherwise, that is
  {", ".join(f"{name} = {value}" for name, value in _USUAL.items())},
  and r = m, as far as the bound needs them. These c and c_r are the limits of Definition 3.2.
- **Sharp** means that the ratio of a family of pairs is 1 or tends to 1, at one part of the bound's
  curve. Elsewhere the bound may be loose, and a chain of sharp edges need not be sharp.
{_SHARP}
- Under a ratio of 1/2, a bound is **superseded** by a tighter one, or the gap is **open**: we know
  neither a better constant nor a better pair."""

_THEOREMS = (
    "These ratios allow for `check`'s numerical error, so they can lie just below an edge's."
)
_GAPS = {
    "none": ("No entropy gap", "With eps = 0, the ratio tests the constant on the moment gap."),
    "positive": (
        "A positive entropy gap",
        "Here the term in eps makes up most of the bound, so the ratio tests only that term.",
    ),
    "any": ("Any entropy gap", "This bound needs neither smoothness nor a density."),
    "limits": (
        "S11 to S15 under the usual limits",
        "These allow any entropy gap. S14 and S15 bound that gap, here the larger of p's and q's.",
    ),
    "flat": (
        "S11 on nearly uniform densities",
        "With Delta = 0 and s near 1, the ratio tests the rest of the factor on the moment gap.",
    ),
    "equal": (
        "S11 to S15 at equal moments",
        "Here the ratio tests the term in Delta alone, at s near 1. Under a larger c it falls "
        "about as 1/s for L1, and as 1/s^2 for the divergences, except for S15.",
    ),
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in lines)
    return "\n".join(f"| {row} |" for row in cells)


def verdict(example: Example) -> str:
    if example.sharp:
        words = f"Sharp: {_SHARP_WHERE[example.sharp]}."
    elif example.superseded_by:
        words = f"Superseded by {example.superseded_by}."
    else:
        words = "**Open.**" if example.ratio < LOOSE else ""
    return f"{words} {example.note or ''}".strip()


def _cells(example: Example, label: str) -> list[str]:
    unusual = [f"{k}={figure(x)}" for k, x in example.setting.items() if x != _USUAL.get(k)]
    return [", ".join([label, *unusual]), figure(example.ratio), verdict(example)]


def _edge_row(edge: Relation) -> list[str]:
    edge = edge.at_r_equal_m()
    right = plain_text(edge.function.xreplace({x: Trailing(edge.by, edge.by)}))
    bound = f"`{edge.bounded} <= {right}`"
    if example := edge_example(edge):
        return [bound, *_cells(example, edge.source)]
    return [bound, edge.source, "", why_no_example(edge) or ""]


def page() -> str:
    parts = [_INTRODUCTION]
    for origin, title in (
        ("classical", "Classical edges"),
        ("thesis", "The thesis's edges"),
        ("ours", "Our edges"),
    ):
        rows = [_edge_row(edge) for edge in RELATIONS if edge.origin == origin]
        parts += [f"## {title}", _table(["Bound", "Source", "Ratio", "Verdict"], rows)]
    parts += ["## Theorems on two densities", _THEOREMS]
    for gap, (title, meaning) in _GAPS.items():
        known = {each.name: theorem_examples(each.name) for each in mb.statements()}
        rows = [_cells(found[gap], f"`{name}`") for name, found in known.items() if gap in found]
        parts += [f"### {title}", meaning, _table(["Statement", "Ratio", "Verdict"], rows)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
