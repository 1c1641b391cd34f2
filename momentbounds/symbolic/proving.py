"""A step of an argument, and the machine checks of its claim. False means only "not shown"."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import ClassVar, Literal

import sympy
from sympy import factorial
from sympy.concrete.expr_with_limits import ExprWithLimits

from momentbounds.core.result import Formula, Paragraph, to_html
from momentbounds.symbolic.enclosure import Encloser, at_most
from momentbounds.symbolic.parameters import m
from momentbounds.symbolic.symbols import Expr
from momentbounds.symbolic.typeset import RELATION_LATEX, latex, plain_text


@dataclass(frozen=True)
class Method:
    """How a claim is checked. `confirms` sees the claim itself, so it notices a changed one."""

    kind: Literal["proved", "range", "cited", "definition"]
    text: str
    confirms: Callable[[Expr], bool] | None = field(default=None, compare=False, repr=False)


CITED = Method("cited", "cited, not checked by machine")
DEFINITION = Method("definition", "a definition, with nothing to check")


@dataclass(frozen=True)
class Step:
    """A claim and why it holds.

    Attributes:
        claim: A SymPy relation: `claim.lhs` is equal to `claim.rhs`, or at most that.
        source: Where it stands in the papers, or what it is called.
    """

    claim: Expr
    reason: str
    source: str = ""
    _method: Method = field(default=CITED, repr=False)

    _derived: ClassVar[tuple[str, ...]] = ("text", "latex", "kind", "checked", "holds")

    @property
    def kind(self) -> str:
        """One of "proved", "range", "cited" and "definition"."""
        return self._method.kind

    @cached_property
    def holds(self) -> bool | None:
        """Whether the machine confirms the claim. None for a citation or a definition."""
        confirms = self._method.confirms
        return None if confirms is None else bool(confirms(self.claim))

    @property
    def checked(self) -> str:
        """How the claim was checked, in words. Reading it runs the check."""
        return ("FAILED: could not be " if self.holds is False else "") + self._method.text

    @property
    def _relation(self) -> str:
        return "=" if self.claim.is_Equality else str(self.claim.rel_op)

    @property
    def text(self) -> str:
        return f"{plain_text(self.claim.lhs)} {self._relation} {plain_text(self.claim.rhs)}"

    @property
    def latex(self) -> str:
        return f"{latex(self.claim.lhs)} {RELATION_LATEX[self._relation]} {latex(self.claim.rhs)}"

    def _repr_html_(self) -> str:
        return to_html([Paragraph(self._caption), Formula(self.text, self.latex)])

    @property
    def _caption(self) -> str:
        return f"{self.source}. {self.reason} [{self.checked}]"


_FOR_ALL_M = "for all m >= 2"
_above_two = sympy.Dummy("above_two", integer=True, nonnegative=True)
_below_end = sympy.Dummy("below_end", integer=True, nonnegative=True)


def le(left: Expr, right: Expr) -> Expr:
    return sympy.Le(left, right, evaluate=False)


def eq(left: Expr, right: Expr) -> Expr:
    return sympy.Eq(left, right, evaluate=False)


def _sides(claim: Expr) -> tuple[Expr, ...]:
    """The two sides of an equation, or the smaller and the larger side of an inequality."""
    return (claim.lhs, claim.rhs) if claim.is_Equality else (claim.lts, claim.gts)


def cancelled(product: Expr) -> Expr:
    """Cancels the powers and factorials of a product."""
    powers, factorials = product.as_independent(factorial, as_Add=False)
    split = sympy.expand_power_exp(sympy.expand_power_base(powers))
    return sympy.factor(sympy.powsimp(split) * sympy.combsimp(factorials))


def nonnegative(expression: Expr) -> bool:
    """Proves the sign for all m >= 2, from the signs that the other symbols declare."""
    shifted = expression.xreplace({m: _above_two + 2})
    return bool(shifted.is_nonnegative or sympy.factor(shifted).is_nonnegative)


def identical(left: Expr, right: Expr) -> bool:
    if left == right:
        return True
    # `simplify` can search for minutes where the sides differ, so settle plain cases first.
    if (ratio := sympy.factor_terms(left) / sympy.factor_terms(right)).is_Rational:
        return bool(ratio == 1)
    if nonnegative(left) and nonnegative(right) and cancelled((left / right) ** 2) == 1:
        return True
    return bool(sympy.simplify((left - right).doit().rewrite(factorial)) == 0)


def _by_algebra(cases: Sequence[Mapping[Expr, Expr]], claim: Expr) -> bool:
    def confirms(left: Expr, right: Expr) -> bool:
        if claim.is_Equality:
            return identical(left, right)
        if nonnegative(right - left):
            return True
        logs = sympy.expand_log(sympy.log(right) - sympy.log(left))
        return bool(left.is_positive and right.is_positive and nonnegative(logs))

    return all(confirms(*(side.xreplace(case) for side in _sides(claim))) for case in cases)


def by_algebra(scope: str = _FOR_ALL_M, *cases: Mapping[Expr, Expr]) -> Method:
    """An identity or a sign. Together the `cases`, which are substitutions, must cover `scope`."""
    return Method("proved", f"proved by machine {scope}", partial(_by_algebra, cases or ({},)))


def at_most_one_from(fraction: Expr, first: int) -> bool:
    """Proves that a rational function of m is at most 1 for all m >= `first`.

    It suffices that the denominator, and its excess over the numerator, have no negative
    coefficient as polynomials in m - `first`.
    """
    if not fraction.is_rational_function(m):
        return False
    top, bottom = (part.subs(m, m + first) for part in sympy.fraction(sympy.together(fraction)))
    enclose, zero = Encloser({}), Fraction(0)
    coefficients = [a for part in (bottom, bottom - top) for a in sympy.Poly(part, m).all_coeffs()]
    positive = at_most(enclose(bottom.subs(m, 0)), zero) is False
    return positive and all(at_most(zero, enclose(a)) for a in coefficients)


def growth(ratio: Expr) -> Expr:
    """The factor by which the square of `ratio` changes from m to m + 1."""
    return (ratio.subs(m, m + 1) / ratio) ** 2


def growth_limit(ratio: Expr) -> Expr:
    """`growth`, or a rational function above it: one that gives away (m/(m+1))^(2m) < 1."""
    factor = cancelled(growth(ratio))
    if factor.is_rational_function(m):
        return factor
    return cancelled(growth(ratio) * (m + 1) ** (2 * m) / m ** (2 * m))


def _by_induction(first: int, claim: Expr) -> bool:
    ratio = claim.lts / claim.gts
    cases = (Encloser({m: Fraction(order)})(ratio) for order in range(2, first + 1))
    return (
        all(map(nonnegative, claim.args))
        and all(at_most(case, Fraction(1)) for case in cases)
        and at_most_one_from(growth_limit(ratio), first)
    )


def by_induction(first: int) -> Method:
    text = f"proved by machine {_FOR_ALL_M}, in intervals up to m = {first} and then by induction"
    return Method("proved", text, partial(_by_induction, first))


def _rises(expression: Expr, part: Expr, ends: Mapping[Expr, Expr]) -> bool:
    """Proves that `expression` never falls as `part` grows. `ends` counts indices from the top."""

    def signed(factor: Expr) -> bool:
        return nonnegative(factor) or any(
            nonnegative(factor.xreplace({i: e})) for i, e in ends.items()
        )

    if expression == part or part not in sympy.preorder_traversal(expression):
        return True
    if isinstance(expression, sympy.Sum):
        tops = {index: last - _below_end for index, _, last in expression.limits}
        fixed = not any(part in sympy.preorder_traversal(each) for each in expression.limits)
        return fixed and _rises(expression.function, part, {**ends, **tops})
    if expression.is_Pow:
        base, power = expression.args
        return signed(base) and signed(power) and not power.has(part) and _rises(base, part, ends)
    if expression.is_Mul:
        moving = [factor for factor in expression.args if part in sympy.preorder_traversal(factor)]
        # A single moving factor may have either sign.
        if not all(signed(factor) for factor in expression.args if [factor] != moving):
            return False
    elif not (expression.is_Add or isinstance(expression, sympy.exp)):
        return False
    return all(_rises(argument, part, ends) for argument in expression.args)


def substituted(expression: Expr, premises: Sequence[Expr]) -> Expr:
    """`expression` with the left side of each premise, in turn, replaced by its right side."""
    for premise in premises:
        expression = expression.xreplace({premise.lhs: premise.rhs})
    return expression


def follows(premises: Sequence[Expr], claim: Expr) -> bool:
    """Proves `claim` by putting the premises into its left side, which must rise with each."""
    if not all(isinstance(each, sympy.Eq | sympy.Le) for each in (claim, *premises)):
        return False
    expression = claim.lhs
    for premise in premises:
        if not premise.is_Equality and (
            claim.is_Equality or not _rises(expression, premise.lhs, {})
        ):
            return False
        expression = substituted(expression, [premise])
    return identical(expression, claim.rhs)


def holds_at(
    points: Sequence[Mapping[Expr, int]], definitions: Sequence[Expr], claim: Expr
) -> bool:
    """Checks `claim` at each point: an equation exactly, and an inequality in intervals."""
    sides = _sides(claim)
    for definition in reversed(definitions):
        formula = sympy.Lambda(definition.lhs.args, definition.rhs)
        sides = tuple(side.replace(definition.lhs.func, formula) for side in sides)
    for point in points:
        left, right = (worked_out(side.subs(point)) for side in sides)
        if claim.is_Equality:
            if sympy.expand(left - right) != 0:
                return False
        elif not at_most(Encloser({})(left), Encloser({})(right)):
            return False
    return bool(points)


def worked_out(expression: Expr) -> Expr:
    """A far quicker `doit` for polynomials and finite sums. It leaves open-ended sums alone."""
    if isinstance(expression, sympy.Integral):
        variable, low, high = expression.limits[0]
        integral = sympy.Poly(worked_out(expression.function), variable).integrate()
        return integral.eval(high) - integral.eval(low)
    if isinstance(expression, sympy.Derivative):
        ((variable, order),) = expression.variable_count
        return sympy.Poly(expression.expr, variable).diff((variable, order)).as_expr()
    if isinstance(expression, sympy.Sum):
        *inner, (index, first, last) = expression.limits
        if not (first.is_Integer and last.is_Integer):
            return expression
        term = sympy.Sum(expression.function, *inner) if inner else expression.function
        indices = map(sympy.Integer, range(first, last + 1))
        return sympy.Add(*(worked_out(term.xreplace({index: at})) for at in indices))
    if isinstance(expression, ExprWithLimits):
        return expression.doit()
    if not expression.has(sympy.Derivative, ExprWithLimits):
        return expression
    return expression.func(*map(worked_out, expression.args))
