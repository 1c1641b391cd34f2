"""Sharp brackets as formulas in the moments, all derived from the canonical rules.

The rule through t has an atom at t, at some ends of the support, and at the roots of a kernel
polynomial: with p_j orthonormal under the distribution times the distances from those ends, that
is K(t, x) = sum of p_j(t) p_j(x). Its masses give the extremes of a tail (Chebyshev, Markov and
Stieltjes). With one or two moments, the extremes of the other questions are such rules too, and a
condition on t finds them. An infinite end is a limit, in which its mass may escape.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache
from itertools import combinations, groupby, pairwise
from math import comb
from typing import Any, NamedTuple

import sympy
from sympy import Rational, S, oo
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from momentbounds.core.errors import ImpossibleMomentsError, InputError
from momentbounds.core.progress import progress_bar
from momentbounds.core.result import (
    Block,
    Formula,
    Heading,
    Paragraph,
    Result,
    Table,
    counted,
    remark_blocks,
    to_html,
)
from momentbounds.moments.known import Support, read_point

Expr = Any
#: Each question in plain text and in LaTeX, with a place for its argument.
QUESTIONS = {
    "sf": ("P(X > {})", r"\Pr(X > {})"),
    "cdf": ("P(X <= {})", r"\Pr(X \le {})"),
    "quantile": ("{}-quantile", r"\operatorname{{quantile}}_{{{}}}(X)"),
    "excess": ("E max(X - {}, 0)", r"\operatorname{{E}} \max(X - {}, 0)"),
    "cvar": ("CVaR at {}", r"\operatorname{{CVaR}}_{{{}}}(X)"),
}
_x, _t, _at, _a, _b, _mean, _variance, _third, _fourth = sympy.symbols(
    "x t at a b mean variance third fourth", cls=sympy.Dummy, real=True
)
#: Atoms and regimes lie in one order for all moments inside their space, so one example shows it.
_EXAMPLE = {_a: S(0), _b: S(1), _mean: Rational(2, 5), _variance: Rational(1, 20)}
_ENDS = (_a, _b)


class _PositiveFirst:
    """Prints t - mu where SymPy would print -mu + t."""

    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        return sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())


_latex = type("Latex", (_PositiveFirst, LatexPrinter), {})().doprint
_text = type("Text", (_PositiveFirst, StrPrinter), {})().doprint


class Regime(NamedTuple):
    """Up to the argument `until`, an end is `value`, which these (atom, mass) pairs attain."""

    until: Expr
    value: Expr
    atoms: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True, eq=False)
class BracketFormula(Result):
    """The sharp ends of a bracket as SymPy expressions, piecewise by regime.

    Attributes:
        lower, upper: The ends. Where four moments have no formula, neither has a piece.
        lower_regimes, upper_regimes: For each piece, (condition, value, atoms). The atoms are the
            (point, mass) pairs of the distribution that attains the value, or that is the limit of
            those which approach it: by moving an atom just past the threshold, or by sending a
            vanishing mass far out.
        assumptions: What the symbols must meet, as SymPy relations.
    """

    quantity: str
    given: str
    lower: Expr
    upper: Expr
    lower_regimes: tuple[tuple[Expr, Expr, tuple[tuple[Expr, Expr], ...]], ...]
    upper_regimes: tuple[tuple[Expr, Expr, tuple[tuple[Expr, Expr], ...]], ...]
    assumptions: tuple[Expr, ...]
    _latex: tuple[str, str]
    _remarks: tuple[str, ...] = ()

    def latex(self) -> str:
        """The inequality with its assumptions, for a document that uses amsmath."""
        return f"{self._latex[1]} Then\n\\[\n{self._inequalities()}\n\\]"

    def _inequalities(self) -> str:
        lines = []
        for relation, regimes in (r"\le", self.upper_regimes), (r"\ge", self.lower_regimes):
            merged = _merged(regimes)
            cases = [
                (
                    _latex(value),
                    r"\text{otherwise}"
                    if when is S.true
                    else rf"\text{{{'else ' * bool(i)}if }} {_latex(when)}",
                )
                for i, (value, when) in enumerate(merged)
            ]
            rows = " \\\\[1ex]\n".join(rf"\displaystyle {value} & {when}" for value, when in cases)
            is_whole = [when for _, when in merged] == [S.true]
            right = cases[0][0] if is_whole else f"\\begin{{cases}}\n{rows}\n\\end{{cases}}"
            lines.append(f"{self._latex[0]} &{relation} {right}")
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def report(self) -> list[Block]:
        blocks: list[Block] = [Heading(f"Given {self.given}")]
        for words, regimes in ("at most", self.upper_regimes), ("at least", self.lower_regimes):
            rest = "otherwise" if regimes[1:] else "always"
            rows = [
                (rest if when is S.true else _text(when), _text(value), _masses_text(atoms))
                for when, value, atoms in regimes
            ]
            header = "First that holds", f"{self.quantity} is {words}", "Masses that reach it"
            blocks.append(Table(header, rows))
        assumed = f" This assumes {', '.join(map(_text, self.assumptions))}." * bool(
            self.assumptions
        )
        text = f"Each end is the best possible one. Its masses attain it, or are a limit.{assumed}"
        return [*blocks, Paragraph(text), *remark_blocks(*self._remarks)]

    def _repr_html_(self) -> str:
        heading, *rest = self.report()
        return to_html([Formula("", self._inequalities())]) + to_html([heading, *rest])


def _merged(regimes: Sequence[tuple[Expr, Expr, Any]]) -> list[tuple[Expr, Expr]]:
    """(value, condition). Of neighbours with one value, the last has the widest condition."""
    return [(value, [*group][-1][0]) for value, group in groupby(regimes, lambda each: each[1])]


def _masses_text(atoms: Sequence[tuple[Expr, Expr]]) -> str:
    """Where that is too long to read, the points alone, which decide the masses."""
    full = "\n".join(f"{_text(mass)} at {_text(point)}" for point, mass in atoms)
    points = "at " + "; ".join(_text(point) for point, _ in atoms)
    return next((text for text in (full, points) if len(text) < 130), "long; see the JSON")


@dataclass(frozen=True)
class PlainMoments:
    """Moments by order, and a support, as they were given: numbers or SymPy expressions."""

    entries: Mapping[int, Any]
    basis: str
    support: Any

    @property
    def has_symbols(self) -> bool:
        ends = self.support if isinstance(self.support, tuple | list) else ()
        return any(map(_has_symbols, (*self.entries.values(), *ends)))

    @property
    def ends(self) -> tuple[Expr, Expr]:
        ends = self.support if isinstance(self.support, tuple | list) else ()
        if len(ends) != 2 or not any(map(_has_symbols, ends)):
            ends = astuple(Support() if self.support is None else Support.read(self.support))
        low, high = (_expression(end, "an end") for end in ends)
        if low is oo or high is -oo or low == high:
            raise InputError(f"`support=` needs low < high, not {low} and {high}")
        return low, high

    def central(self) -> list[Expr]:
        """The mean, and the central moments from order 2."""
        given = [self.entries.get(j) for j in range(1, max(self.entries) + 1)]
        while given[-1] is None:
            given.pop()
        is_open = (
            x is None or isinstance(x, tuple | list) or str(x) == "?" or ":" in str(x)
            for x in given
        )
        if self.basis == "legendre" or any(is_open):
            raise InputError(
                "there is no formula for Legendre moments, or where one is unknown or a range; "
                "give numbers, and ask for a bracket"
            )
        mean, *rest = (_expression(x, f"moment {j}", finite=True) for j, x in enumerate(given, 1))
        if self.basis == "standard" and rest:
            rest = [rest[0] ** j * x for j, x in enumerate([1, *rest[1:]], 2)]
        elif self.basis == "raw":
            raw = [1, mean, *rest]
            terms = (
                (comb(j, i) * raw[i] * (-mean) ** (j - i) for i in range(j + 1))
                for j in range(2, len(raw))
            )
            rest = [sympy.expand(sum(each)) for each in terms]
        return [mean, *rest]

    def __str__(self) -> str:
        texts = (str(self.entries.get(j, "unknown")) for j in range(1, max(self.entries) + 1))
        count = counted(len(self.entries), f"{self.basis} moment")
        return (
            "{} ({}) on [{}, {}]".format(count, ", ".join(texts), *self.ends)
            .replace("oo]", "inf]")
            .replace("[-oo", "[-inf")
        )


def _has_symbols(value: Any) -> bool:
    return isinstance(value, sympy.Expr) and bool(value.free_symbols)


def _expression(value: Any, what: str, *, finite: bool = False) -> Expr:
    """A float means what it prints as. Text is a number, and is never evaluated."""
    if not isinstance(value, sympy.Expr) or value.is_Float:
        point = read_point(value, what)
        value = sympy.sign(point) * oo if isinstance(point, float) else Rational(point)
    if value.is_extended_real is False or value is S.NaN or (finite and value.is_infinite):
        raise InputError(f"{what} must be real and finite, not {value}")
    return value


@progress_bar("Deriving a formula")
def derive_formula(question: str, at: Any, known: PlainMoments) -> BracketFormula:
    """Both ends for one of `QUESTIONS`, at this threshold or level."""
    argument, central, ends = (
        _expression(at, "the argument", finite=True),
        known.central(),
        known.ends,
    )
    given = str(known)
    m, infinite = len(central), tuple(end.is_infinite is True for end in ends)
    if m > 2 and not (m == 4 and all(infinite) and question in ("sf", "cdf")):
        raise InputError(
            "there is a formula for one or two moments, and for a tail from four on the line, "
            f"but none for {QUESTIONS[question][0].format('t')} from these {m}; give numbers, and "
            "ask for a bracket"
        )
    values = dict(
        zip(
            (_at, _a, _b, _mean, _variance, _third, _fourth),
            (argument, *ends, *central),
            strict=False,
        )
    )
    needed = [condition.xreplace(values) for condition in _conditions(question, m, infinite)]
    if known.basis == "standard" and m > 1:
        deviation = _expression(known.entries[2], "moment 2")
        needed = [deviation > 0 if each == (central[1] > 0) else each for each in needed]
        needed += [S.false] * bool(deviation.is_negative)
    if S.false in needed:
        raise ImpossibleMomentsError(
            "a formula needs moments that several distributions have, and a level between 0 and 1; "
            "check them and `support=`"
        )
    sides = [_stated(question, sign, m, infinite, values, needed) for sign in (-1, 1)]
    if not all(sides):
        raise InputError("four moments have no formula this near the mean; ask for a bracket")
    lower, upper = (sympy.Piecewise(*_merged(side)) for side in sides)
    assumptions = tuple(each for each in needed if each is not S.true)
    text, tex = QUESTIONS[question]
    wrap = "({})" if argument.is_Add or argument.could_extract_minus_sign() else "{}"
    shown = (wrap if question == "excess" else "{}").format
    return BracketFormula(
        text.format(shown(argument)),
        given,
        lower,
        upper,
        sides[0],
        sides[1],
        assumptions,
        (tex.format(shown(_latex(argument))), _setting(central, ends, assumptions)),
        ("Between the two regimes there is no formula here. Numbers give a bracket there.",)
        * (m == 4),
    )


def _conditions(question: str, m: int, infinite: tuple[bool, ...]) -> Iterator[Expr]:
    yield from [_at > 0, _at < 1] * (question in ("quantile", "cvar"))
    yield from [_a < _mean] * (not infinite[0]) + [_mean < _b] * (not infinite[1])
    yield from [_variance > 0] * (m > 1)
    yield from [_variance < (_mean - _a) * (_b - _mean)] * (m == 2 and not any(infinite))
    yield from [_fourth > _third**2 / _variance + _variance**2] * (m == 4)


def _setting(central: Sequence[Expr], ends: Sequence[Expr], assumptions: Sequence[Expr]) -> str:
    names = "mean", "variance", "third central moment", "fourth central moment"
    known = ", ".join(f"{name} ${_latex(c)}$" for name, c in zip(names, central, strict=False))
    opening, closing = "(" if ends[0].is_infinite else "[", ")" if ends[1].is_infinite else "]"
    support = f"{opening}{_latex(ends[0])}, {_latex(ends[1])}{closing}"
    where = ", ".join(f"${_latex(each)}$" for each in assumptions)
    return f"Let $X \\in {support}$ have {known}{f', where {where}' * bool(where)}."


def _stated(
    question: str,
    sign: int,
    m: int,
    infinite: tuple[bool, ...],
    values: Mapping[Expr, Expr],
    assumed: Sequence[Expr],
) -> tuple[tuple[Expr, Expr, tuple[tuple[Expr, Expr], ...]], ...]:
    """The regimes of one end in the user's symbols. The first whose condition holds applies."""
    asked, turn = ("sf", -1) if question == "cdf" else (question, 1)
    if m == 4:
        pieces = _far_tails(sign * turn, values)
    else:
        # At a level where a quantile jumps, its upper end takes the value after the jump.
        below = sympy.Le if question == "quantile" and sign < 0 else sympy.Lt
        regimes = _regimes(asked, sign * turn, m, infinite)
        pieces = [
            (below(_at, r.until) if r is not regimes[-1] else S.true, *r[1:]) for r in regimes
        ]
    found = []
    for when, value, atoms in pieces:
        if (condition := _decided(_shortest(when.xreplace(values)), assumed)) is not S.false:
            flipped = value if turn > 0 else 1 - value if m == 4 else _tidy(1 - value)
            given = ((point.xreplace(values), mass.xreplace(values)) for point, mass in atoms)
            pairs = tuple((point, mass) for point, mass in given if mass != 0)
            found.append((condition, _shortest(flipped.xreplace(values)), pairs))
        if condition is S.true:
            break
    return tuple(found)


def _decided(condition: Expr, assumed: Sequence[Expr]) -> Expr:
    """True or False where a condition is assumed, or its two sides differ by a number."""
    if not condition.is_Relational:
        return condition
    if (difference := condition.lhs - condition.rhs).is_number:
        return condition.func(difference, 0)
    return S.true if condition in assumed or condition.reversed in assumed else condition


def _shortest(expression: Expr) -> Expr:
    if expression.is_Relational and not expression.has(S.Half):
        return expression.func(*map(_shortest, expression.args))
    if not isinstance(expression, sympy.Expr) or expression.is_Atom or expression.count_ops() > 14:
        return expression
    if expression.has(S.Half):  # Factoring would multiply out what is under the root.
        content, rest = expression.primitive()
        return expression if content == 1 else sympy.Mul(content, rest, evaluate=False)
    return min((expression, sympy.factor(expression)), key=sympy.count_ops)


def _mean_of(p: Expr) -> Expr:
    """E p(X), for a polynomial in x."""
    terms = sympy.Poly(p.subs(_x, _x + _mean), _x).all_coeffs()[::-1]
    return sympy.factor(
        sum(
            c * moment for c, moment in zip(terms, (1, 0, _variance, _third, _fourth), strict=False)
        )
    )


@cache
def _orthogonal(weight: Expr, count: int) -> tuple[Expr, ...]:
    """The first monic polynomials that are orthogonal under this weight, by Gram and Schmidt."""
    if not count:
        return ()
    before, power = _orthogonal(weight, count - 1), (_x - _mean) ** (count - 1)
    return *before, power - sum(
        q * _mean_of(weight * q * power) / _mean_of(weight * q**2) for q in before
    )


def _rule(ends: tuple[Expr, ...], m: int) -> tuple[tuple[Expr, Expr], ...]:
    """The atoms and masses of the rule through t. A mass is the mean of a Lagrange polynomial."""
    weight = sympy.Mul(*(_x - end for end in ends))
    basis = _orthogonal(weight, (m - len(ends)) // 2 + 1)
    kernel = sum(q * q.subs(_x, _t) / _mean_of(weight * q**2) for q in basis)
    points = [_t, *ends, *(_about_mean(root) for root in sympy.solve(kernel, _x))]
    lagrange = (sympy.Mul(*((_x - z) / (y - z) for z in points if z != y)) for y in points)
    return tuple(zip(points, map(_mean_of, lagrange), strict=True))


def _about_mean(point: Expr) -> Expr:
    return _mean + sympy.factor(point - _mean)


def _example(expression: Expr, **values: Expr) -> Expr:
    return expression.xreplace(_EXAMPLE | {{"t": _t, "at": _at}[k]: v for k, v in values.items()})


@cache
def _family(m: int) -> tuple[tuple[Expr, Expr, tuple[tuple[Expr, Expr], ...]], ...]:
    """As t crosses the support: from where to where each rule holds, and its atoms and masses.

    The rule changes where t is an atom of a rule that needs no atom at t.
    """
    subsets = [ends for size in range(3) for ends in combinations(_ENDS, size) if size <= m]
    cuts = [_a, _b]
    for ends in (ends for ends in subsets if (m - len(ends)) % 2):
        q = _orthogonal(sympy.Mul(*(_x - end for end in ends)), (m + 1 - len(ends)) // 2 + 1)[-1]
        cuts += map(_about_mean, sympy.solve(q, _x))
    rules, family = [_rule(ends, m) for ends in subsets if (m - len(ends)) % 2 == 0], []
    for low, high in pairwise(sorted(cuts, key=_example)):
        t = _example(low + high) / 2
        (rule,) = (
            r for r in rules if all(_example(w, t=t) > 0 <= _example(x, t=t) <= 1 for x, w in r)
        )
        family.append((low, high, tuple(sorted(rule, key=lambda atom: _example(atom[0], t=t)))))
    return tuple(family)


def _put(atoms: Sequence[tuple[Expr, Expr]], t: Expr) -> tuple[tuple[Expr, Expr], ...]:
    """A rule at this t, without the atoms that lose their mass there."""
    pairs = ((point.subs(_t, t), mass.subs(_t, t)) for point, mass in atoms)
    masses = ((point, min(sympy.factor(mass), mass, key=sympy.count_ops)) for point, mass in pairs)
    return tuple((point, mass) for point, mass in masses if mass != 0)


def _split(atoms: Sequence[tuple[Expr, Expr]], sign: int) -> Sequence[tuple[Expr, Expr]]:
    """The atoms above t, and for the sign 1 also that at t."""
    return atoms[[point for point, _ in atoms].index(_t) + (sign < 0) :]


def _excess(atoms: Sequence[tuple[Expr, Expr]], s: Expr) -> Expr:
    return sympy.factor(sum((mass * (point - s) for point, mass in atoms), S.Zero))


def _matched(
    segment: tuple[Expr, Expr, Any], argument: Expr, value: Callable[[Expr], Expr]
) -> Iterator[Regime]:
    """The regime of a segment of the family, on which the argument is this function of t."""
    low, high, atoms = segment
    if sympy.factor(argument).has(_t):
        t = _example(low + high) / 2
        roots = sympy.solve(sympy.numer(sympy.together(argument.subs(_t, _t + _mean) - _at)), _t)
        (root,) = (
            _mean + r
            for r in roots
            if abs(_example(_mean + r, at=_example(argument, t=t)) - t) < 1e-9
        )
        root = _tidy_root(root)
        yield Regime(sympy.factor(argument.subs(_t, high)), value(root), _put(atoms, root))


def _tidy_root(root: Expr) -> Expr:
    """A root of a quadratic as a centre plus or minus the square root of one product."""
    radicals = [p for p in root.atoms(sympy.Pow) if not p.exp.is_integer]
    if not radicals:
        return _about_mean(root)
    centre = sympy.factor(root.xreplace(dict.fromkeys(radicals, S.Zero)))
    square = sympy.factor(sympy.expand((root - centre) ** 2))
    sign = sympy.sign(_example(root - centre, at=S.Half))
    return centre + sign * sympy.sqrt(_tidy(square))


def _tidy(expression: Expr) -> Expr:
    """Factored, with each factor in its shortest form and positive in the example, as 1 - a is."""
    constant, factors = S.One, []
    for factor in sympy.Mul.make_args(sympy.factor(expression)):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_integer and _example(base, at=Rational(9, 20)) < 0:
            constant, base = constant * (-1) ** power, -base
        factors.append(_in_distances(base) ** power)
    return constant * sympy.Mul(*factors)


def _in_distances(p: Expr) -> Expr:
    """A polynomial in terms of the points' distances from the mean, if that has fewer terms."""
    forms = [p]
    for points in (_a, _b), (_a, _b, _at):
        moves = [(x, sympy.Dummy(), -1 if x == _a else 1) for x in points]
        moved = sympy.expand(p.xreplace({x: _mean + sign * d for x, d, sign in moves}))
        if len(sympy.Add.make_args(moved)) < len(sympy.Add.make_args(p)):
            forms.append(moved.xreplace({d: sign * (x - _mean) for x, d, sign in moves}))
    return min(forms, key=lambda form: len(sympy.Add.make_args(form)))


def _on_interval(question: str, sign: int, m: int) -> Iterator[Regime]:
    """The regimes of one end on [a, b], as the argument rises."""
    family = _family(m)
    first, last = _put(family[0][2], _a), _put(family[-1][2], _b)
    if question == "sf" or (
        question == "excess" and sign < 0
    ):  # The rule goes through the argument.
        yield Regime(_a, S.One if question == "sf" else _mean - _at, first)
        for _, high, atoms in family:
            above = _put(_split(atoms, sign), _at)
            value = (
                sum((mass for _, mass in above), S.Zero)
                if question == "sf"
                else _excess(above, _at)
            )
            yield Regime(high, value, _put(atoms, _at))
        yield Regime(oo, S.Zero, last)
    elif question == "quantile":  # The level is the mass that the rule leaves below t.
        for segment in family:
            level = 1 - sum((mass for _, mass in _split(segment[2], sign)), S.Zero)
            if segment is family[0]:
                yield Regime(sympy.factor(level.subs(_t, _a)), _a, first)
            yield from _matched(segment, level, lambda t: t)
        yield Regime(oo, _b, last)
    elif (
        sign < 0
    ):  # The least s + excess / (1 - level) is at a break, as it is linear between them.
        for low, _, atoms in family:
            slope = sympy.factor(sympy.diff(_excess(_split(atoms, -1), _t), _t))
            value = (_t + _excess(_split(atoms, -1), _t) / (1 - _at)).subs(_t, low)
            yield Regime(sympy.factor(1 + slope), _about_mean(value), _put(atoms, low))
    else:  # Two atoms do best, with t the upper one, unless that would put one beyond an end.
        low, _, atoms = segment = family[-1]
        start, excess = _put(atoms, low), _excess(_split(atoms, 1), _at)
        if question == "excess":
            (argument,) = sympy.solve(sympy.numer(sympy.factor(sympy.diff(excess, _t))), _at)
            yield Regime(_a, _mean - _at, start)
            yield Regime(_about_mean(argument.subs(_t, low)), excess.subs(_t, low), start)
            yield from _matched(segment, argument, lambda t: _rationalised(excess, t))
            yield Regime(_b, excess.subs(_t, _b), last)
            yield Regime(oo, S.Zero, last)
        else:
            level = 1 - _split(atoms, 1)[0][1]
            yield Regime(
                sympy.factor(level.subs(_t, low)), _about_mean(_a + (_mean - _a) / (1 - _at)), start
            )
            yield from _matched(segment, level, lambda t: t)
            yield Regime(oo, _b, last)


def _rationalised(expression: Expr, t: Expr) -> Expr:
    """A rational function at t = c + sqrt(d), as u + v sqrt(d)."""
    root, (radical,) = sympy.Dummy(), [p for p in t.atoms(sympy.Pow) if p.exp == S.Half]
    above, below = sympy.fraction(sympy.cancel(expression.subs(_t, t.subs(radical, root))))
    minimal = sympy.expand(root**2 - radical.base)
    reduced = sympy.rem(above * sympy.invert(below, minimal, root), minimal, root)
    return sympy.factor_terms(sympy.expand(sympy.factor(reduced))).subs(root, radical)


def _limit(expression: Expr, infinite: tuple[bool, ...]) -> Expr:
    """As the infinite ends move out. The expression is rational in them."""
    for end, sign, moves in zip(_ENDS, (-1, 1), infinite, strict=True):
        if moves and expression.has(end) and not expression.is_infinite:
            above, below = (sympy.Poly(p, end) for p in sympy.fraction(sympy.cancel(expression)))
            excess, lead = above.degree() - below.degree(), sympy.factor(above.LC() / below.LC())
            direction = sympy.sign(_example(lead, at=Rational(9, 20))) * sign ** abs(excess)
            expression = direction * oo if excess > 0 else lead * int(excess == 0)
    return expression


@cache
def _regimes(question: str, sign: int, m: int, infinite: tuple[bool, ...]) -> tuple[Regime, ...]:
    """Those that are not empty once the infinite ends have moved out."""
    is_level = question in ("quantile", "cvar")
    start, stop = (S.Zero, S.One) if is_level else (-oo, oo)
    found: list[Regime] = []
    for regime in _on_interval(question, sign, m):
        until = stop if regime.until is oo else _limit(regime.until, infinite)
        if not _example(until) > _example(found[-1].until if found else start):
            continue
        limits = (tuple(_limit(each, infinite) for each in atom) for atom in regime.atoms)
        atoms = tuple(
            (_shown(x, True), _shown(w, False))
            for x, w in limits
            if w != 0 and x.is_finite is not False
        )
        value = _shown(_limit(regime.value, infinite), is_level)
        found.append(Regime(_shown(until, not is_level), value, atoms))
    return tuple(found)


def _shown(expression: Expr, is_point: bool) -> Expr:
    if expression.has(S.Half) or expression.is_Atom:
        return expression
    about = _mean + _tidy(expression - _mean)
    return min((about, _tidy(expression)), key=sympy.count_ops) if is_point else _tidy(expression)


def _far_tails(sign: int, values: Mapping[Expr, Expr]) -> list[tuple[Expr, Expr, Any]]:
    """Beyond the roots of p_2, t is the outermost atom of its rule, with the mass 1 / K(t, t)."""
    basis = _orthogonal(S.One, 3)
    kernel = sum(q * q.subs(_x, _at) / _mean_of(q**2) for q in basis)
    norms = (sympy.factor_terms(sympy.expand(_mean_of(q**2).xreplace(values))) for q in basis)
    diagonal = sympy.Add(*(q**2 / norm for q, norm in zip(basis, norms, strict=True)))

    def roots(p: Expr) -> list[Expr]:
        a, b, c = (
            sympy.factor(each.xreplace(values))
            for each in sympy.Poly(p.subs(_x, _x + _mean), _x).all_coeffs()
        )
        return [
            _mean + (-b + side * sympy.sqrt(sympy.factor(b**2 - 4 * a * c))) / (2 * a)
            for side in (-1, 1)
        ]

    atoms = tuple((point, 1 / diagonal.subs(_x, point)) for point in (_at, *roots(kernel)))
    (left, right), mass = roots(basis[-1]), atoms[0][1]
    return [
        (_at >= right, mass * int(sign > 0), atoms),
        (_at <= left, 1 - mass * int(sign < 0), atoms),
    ]
