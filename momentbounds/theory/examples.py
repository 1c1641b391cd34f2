"""The best known pair for each edge and each density theorem, read from examples.toml."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar, Literal

import numpy as np
import sympy

from momentbounds.core.rounding import figure
from momentbounds.symbolic.relations import Relation

_NODES = 200
#: Where on the bound's curve the ratio of a family of pairs is 1, or tends to 1.
SHARP = {
    "equality": "equality for all e <= 1/4",
    "near zero": "as e and the distances tend to 0",
    "far end": "only as e tends to 0 and the bound turns vacuous",
}
NOTATION = {
    "atoms": ("{x: w}", "has the mass w at x"),
    "steps": ("{(a, b): w}", "spreads the mass w evenly from a to b"),
    "legendre": (
        "[a, b, ...]",
        "is a density on [0, 1] whose log is a eta_1 + b eta_2 + ... + const",
    ),
}


@dataclass(frozen=True)
class Side:
    """One distribution of a pair. `text` may hold the small parameter e, and `values` do not.

    `values` are rows of (point, mass) for atoms, rows of (low, high, mass) for steps, and the
    coefficients of eta_1, eta_2, ... in the log density for "legendre".
    """

    kind: Literal["atoms", "steps", "legendre"]
    text: str
    values: tuple[Any, ...]

    @classmethod
    def read(cls, text: str, e: float | None) -> "Side":
        """Only for the package's own data: SymPy's parser runs what it reads."""
        parsed = sympy.parse_expr(text.replace("^", "**"), {"e": sympy.Rational(str(e or 0))})
        if isinstance(parsed, list):
            return cls("legendre", text, tuple(map(float, parsed)))
        rows = tuple(tuple(map(float, sympy.flatten(row))) for row in parsed.items())
        return cls("atoms" if len(rows[0]) == 2 else "steps", text, rows)

    def distribution(self) -> Any:
        """As an input of `distance`, and of `check` if it is a density."""
        return BUILDERS[self.kind](self.values)


@dataclass(frozen=True)
class Example:
    """The pair that comes closest to an inequality's bound, of those that we know.

    Attributes:
        setting: The parameters at which `ratio` holds. At others it may differ.
        e: The value of the small parameter in the pair's text, if it has one.
        ratio: The measured left side over the bound, rounded down.
        sharp: Where a family's ratio is 1 or tends to 1, so that no factor below 1 can be put on
            the bound in this setting. None if no such family is known.
        superseded_by: The source of a tighter bound on the same distance.
    """

    setting: Mapping[str, float]
    p: Side
    q: Side
    e: float | None
    ratio: float
    sharp: str | None
    superseded_by: str | None
    note: str | None

    _derived: ClassVar[tuple[str, ...]] = ("text",)

    @property
    def text(self) -> str:
        small = "" if self.e is None else f", e = {figure(self.e)}"
        return f"p = {self.p.text}, q = {self.q.text}{small}"

    @property
    def setting_text(self) -> str:
        return ", ".join(f"{name} = {figure(value)}" for name, value in self.setting.items())


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))


def _entry(edge: Relation) -> Mapping[str, Any]:
    return dict(_data()["edges"].get(f"{edge.bounded} by {edge.by}, {edge.source}", {}))


def _example(entry: Mapping[str, Any]) -> Example:
    pair = _data()["pairs"][entry["pair"]]
    e = pair.get("e")
    return Example(
        dict(entry.get("setting", {})),
        Side.read(pair["p"], e),
        Side.read(pair["q"], e),
        e,
        float(entry["ratio"]),
        SHARP[entry["sharp"]] if "sharp" in entry else None,
        entry.get("superseded_by"),
        entry.get("note"),
    )


def edge_example(edge: Relation) -> Example | None:
    """None where the edge has no ratio. `why_no_example` gives the reason."""
    entry = _entry(edge)
    return _example(entry) if "pair" in entry else None


def why_no_example(edge: Relation) -> str | None:
    return _entry(edge).get("no_example")


def is_sharp(edge: Relation) -> bool:
    return "sharp" in _entry(edge)


def theorem_examples(name: str) -> dict[str, Example]:
    """A density theorem's examples, by the section of the table of examples that shows each."""
    return {gap: _example(entry) for gap, entry in _data()["theorems"].get(name, {}).items()}


# The builders import late, so that `chain` does not wait for SciPy.
def _atoms(rows: Sequence[tuple[float, float]]) -> Any:
    from momentbounds.metrics.discrete import Discrete

    return Discrete(*np.transpose(rows))


def _steps(rows: Sequence[tuple[float, float, float]]) -> Any:
    from scipy import stats

    edges = np.unique(np.array(rows)[:, :2])
    mass_from = {low: mass for low, _, mass in rows}
    masses = [mass_from.get(low, 0.0) for low in edges[:-1]]
    return stats.rv_histogram((masses, edges), density=False).freeze()


def _log_polynomial(values: Sequence[float]) -> Any:
    from momentbounds.maxent.density import MaxEntDensity
    from momentbounds.maxent.dual import legendre_series, series_at
    from momentbounds.numeric.quadrature import gauss_rule

    coefficients = np.array(values)
    nodes, weights = gauss_rule(_NODES)
    masses = weights * np.exp(series_at(legendre_series(coefficients, 0.0), nodes))
    basis = [series_at(legendre_series(unit, 0.0), nodes) for unit in np.eye(len(values))]
    moments = np.array(basis) @ masses / masses.sum()
    return MaxEntDensity((0.0, 1.0), coefficients, float(np.log(masses.sum())), moments, 0.0)


BUILDERS: dict[str, Callable[[Any], Any]] = {
    "atoms": _atoms,
    "steps": _steps,
    "legendre": _log_polynomial,
}
