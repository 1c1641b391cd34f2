"""Sums and maxima over a range of whole numbers, whose ends may be symbols."""

from typing import Any

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from momentbounds.core.errors import InputError
from momentbounds.symbolic.abbreviation import Expr, NoSeries, WritesCode, names

LONGEST_SUM = 2000


def whole(number: Expr, role: str) -> int:
    """`number` as an int. A float may pass, since `evalf` turns what it puts in into one."""
    if not (number.is_finite and (number - int(number)).is_zero):
        raise InputError(f"{role} must be a whole number, not {number}")
    return int(number)


class _OverRange(NoSeries):
    __slots__ = ()

    def _entries(self: Any) -> list[Expr] | None:
        """The terms one by one, if there is a short range of them."""
        index, *ends = self.limits[-1]
        if not all(end.is_Number and end.is_finite for end in ends):
            return None
        first, last = (whole(end, f"each end of the range of {index.name}") for end in ends)
        if not -1 <= last - first <= LONGEST_SUM:
            return None
        inner = self.func(self.function, *self.limits[:-1]) if self.limits[1:] else self.function
        return [inner.xreplace({index: sympy.Integer(n)}) for n in range(first, last + 1)]

    def _eval_subs(self: Any, old: Expr, new: Expr) -> Expr:
        # Given a mere name, SymPy would replace it in the ends and not in the terms.
        result = self
        for symbol in [each for each in self.free_symbols if names(old, each)] or [old]:
            result = ExprWithLimits._eval_subs(result, symbol, new)
        finished = result != self and not result.free_symbols and isinstance(result, _OverRange)
        return result.doit() if finished and result._entries() is not None else result

    def _eval_evalf(self: Any, precision: int) -> Expr:
        if self.free_symbols:
            return None
        exact = self.doit()
        return None if isinstance(exact, _OverRange) else exact._evalf(precision)


class Sum(_OverRange, sympy.Sum):
    """SymPy's Sum, in which `subs` also finds our parameters by name."""

    def doit(self, **hints: Any) -> Expr:
        entries = self._entries()
        if entries is not None:
            return sympy.Add(*entries).doit(**hints)
        # SymPy's hypergeometric forms cancel so badly that `evalf` gets no digit right.
        closed = super().doit(**hints)
        return (
            self.func(self.function.doit(**hints), *self.limits)
            if closed.has(sympy.hyper)
            else closed
        )


class Largest(_OverRange, WritesCode, ExprWithLimits):
    """`Largest(f, (t, 1, m))` is the maximum of f over t = 1, ..., m."""

    is_extended_real = True

    def doit(self, **hints: Any) -> Expr:
        entries = [entry.doit(**hints) for entry in self._entries() or ()]
        if not entries:
            return self
        return max(entries) if all(entry.is_number for entry in entries) else sympy.Max(*entries)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return None if symbol in self.free_symbols else sympy.S.Zero

    def _parts(self, printer: Any) -> list[str]:
        return [printer._print(part) for part in (self.function, *self.limits[0])]

    def _sympystr(self, printer: Any) -> str:
        return "max_{{{1}={2}..{3}}}({0})".format(*self._parts(printer))

    def _latex(self, printer: Any) -> str:
        return r"\left(\max_{{{2} \le {1} \le {3}}} {0}\right)".format(*self._parts(printer))

    def _code(self, printer: Any) -> str:
        return "builtins.max({} for {} in range({}, {} + 1))".format(*self._parts(printer))
