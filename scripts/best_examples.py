"""Writes docs/best-examples.md from theory/examples.toml. Run it after changing that or an edge."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import momentbounds as mb
from momentbounds.core.rounding import figure
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.relations import NEEDS, RELATIONS, Relation
from momentbounds.symbolic.symbols import Trailing
from momentbounds.symbolic.typeset import plain_text
from momentbounds.theory.examples import (
    NOTATION,
    Example,
    edge_example,
    theorem_examples,
    why_no_example,
)

PAGE = Path(__file__).parents[1] / "docs" / "best-examples.md"
#: A ratio below this needs a better bound beside it, or is an open problem.
LOOSE = 1 / 2
#: A longer pair, in characters, is written out at the end of the page.
_SHORT = 100
_NOTATION = "\n".join(f"- `{form}` {meaning}." for form, meaning in NOTATION.values())

_INTRODUCTION = f"""\
# How tight the bounds are

For each edge of the [relation graph](chains.md) and each theorem on two densities, this page has
the best pair p, q that we know. `python scripts/best_examples.py` generates it, and the tests
measure every pair again.

- The **ratio** is the measured left side over the bound, rounded down. No smaller multiple of the
  bound holds. A better pair may exist, and [`worst-case`](tightness.md) searches for one.
- A ratio belongs to its **setting**, such as m = 5, and may differ in another. All pairs have one
  column.
- **Sharp** means that the ratio of a family of pairs is 1 or tends to 1, in that setting and at the
  stated part of the bound's curve. Elsewhere the bound may be loose, and a chain of sharp edges
  need not be sharp.
- Under a ratio of 1/2, a bound is **superseded** by a tighter one, or the gap is **open**: we know
  neither a better constant nor a better pair.

In a pair, e is a small parameter, and:

{_NOTATION}

The [reference](statement-reference.md) defines the constants, and eta_j are the orthonormal
Legendre polynomials. Edges with a term in eps are measured at eps = 0, since that term would hide a
loose constant. At m = 5, c = 4.5 and c_r = 5 are the limits of the thesis's Definition 3.2."""

_THEOREMS = (
    "These ratios allow for the numerical error that `check` reports, so they can lie just below "
    "that of the same bound as an edge."
)
_GAPS = {
    "none": (
        "No entropy gap",
        "Each density is its own maximum-entropy fit and eps = 0, so the ratio tests the constant "
        "on the moment gap.",
    ),
    "positive": (
        "A positive entropy gap",
        "Here the term in eps makes up most of the bound. These ratios test that term, and say "
        "little about the constant.",
    ),
    "any": ("Any entropy gap", "This bound needs neither smoothness nor a density."),
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in lines)
    return "\n".join(f"| {row} |" for row in cells)


def verdict(example: Example) -> str:
    if example.sharp:
        words = f"Sharp: {example.sharp}."
    elif example.superseded_by:
        words = f"Superseded by {example.superseded_by}."
    else:
        words = "**Open.**" if example.ratio < LOOSE else ""
    return f"{words} {example.note or ''}".strip()


def _cells(example: Example, long_pairs: dict[str, int]) -> list[str]:
    pair = f"`{example.text}`"
    if len(example.text) > _SHORT or example.p.kind == "legendre":
        pair = f"[Pair {long_pairs.setdefault(example.text, len(long_pairs) + 1)}](#longer-pairs)"
    return [example.setting_text, pair, figure(example.ratio), verdict(example)]


def _edge_row(edge: Relation, long_pairs: dict[str, int]) -> list[str]:
    right = plain_text(edge.function.xreplace({x: Trailing(edge.by, edge.by)}))
    needs = ", ".join([*(NEEDS[need].tag for need in edge.needs), *edge.conditions])
    claim = [f"`{edge.bounded} <= {right}`", edge.source + f" ({needs})" * bool(needs)]
    if example := edge_example(edge):
        return claim + _cells(example, long_pairs)
    return [*claim, "", "", "", why_no_example(edge) or ""]


def _theorem_row(theorem: mb.Statement, example: Example, long_pairs: dict[str, int]) -> list[str]:
    right = " + ".join(map(plain_text, theorem.terms.values()))
    return [f"`{theorem.quantity.text} <= {right}`", theorem.title, *_cells(example, long_pairs)]


def page() -> str:
    header = ["Bound", "Source", "Setting", "Best example", "Ratio", "Verdict"]
    long_pairs: dict[str, int] = {}
    parts = [_INTRODUCTION]
    for origin, title in (
        ("classical", "Classical edges"),
        ("thesis", "The thesis's edges"),
        ("ours", "Our edges"),
    ):
        rows = [_edge_row(edge, long_pairs) for edge in RELATIONS if edge.origin == origin]
        parts += [f"## {title}", _table(header, rows)]
    parts += ["## Theorems on two densities", _THEOREMS]
    stored = [(each, theorem_examples(each.name)) for each in mb.statements()]
    for gap, (title, meaning) in _GAPS.items():
        rows = [
            _theorem_row(each, known[gap], long_pairs) for each, known in stored if gap in known
        ]
        parts += [f"### {title}", meaning, _table(header, rows)]
    listed = (f"{n}. `{text}`" for text, n in long_pairs.items())
    return "\n\n".join([*parts, "## Longer pairs", "\n".join(listed)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
