"""What makes our own SymPy nodes safe to calculate with.

SymPy takes a node that it does not know for a constant or for an arbitrary smooth function. Each
node here therefore answers as the formula that it stands for, or raises.
"""

from typing import Any

import sympy

#: A SymPy expression. SymPy ships no types.
Expr = Any


def names(old: Expr, symbol: Expr) -> bool:
    """Whether `old`, in `subs`, asks for `symbol` by name. SymPy has made a Symbol of it."""
    return type(old) is sympy.Symbol and old.name == getattr(symbol, "name", None)


class WritesCode:
    """Gives `lambdify` the same code for each of its Python targets."""

    __slots__ = ()

    def _code(self, printer: Any) -> str:
        raise NotImplementedError

    def _pythoncode(self, printer: Any) -> str:
        return self._code(printer)

    _lambdacode = _mpmathcode = _numpycode = _sympycode = _torchcode = _pythoncode
    _tensorflowcode = _pythoncode


class Abbreviation(WritesCode):
    """A node that prints in its own way, and otherwise is the formula that `unfolded` gives."""

    __slots__ = ()

    def unfolded(self) -> Expr:
        raise NotImplementedError

    def doit(self, **hints: Any) -> Expr:
        return self.unfolded().doit(**hints) if hints.get("deep", True) else self.unfolded()

    def _eval_subs(self, old: Expr, new: Expr) -> Expr:
        before = self.unfolded()
        after = before._subs(old, new)
        return self if after == before else after

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return self.unfolded().diff(symbol)

    def _eval_evalf(self, precision: int) -> Expr:
        return self.unfolded()._evalf(precision)

    def _eval_rewrite_as_tractable(self, *arguments: Expr, **hints: Any) -> Expr:
        return self.unfolded().rewrite("tractable", **hints)

    def _eval_nseries(self, x: Expr, n: int, logx: Expr, cdir: int = 0) -> Expr:
        return self.unfolded().nseries(x, n=n, logx=logx, cdir=cdir)

    def _eval_as_leading_term(self, x: Expr, logx: Expr, cdir: int) -> Expr:
        return self.unfolded().as_leading_term(x, logx=logx, cdir=cdir)

    def _code(self, printer: Any) -> str:
        return f"({printer._print(self.unfolded())})"


class NoSeries:
    """A node whose limits SymPy would guess at."""

    __slots__ = ()

    def _eval_as_leading_term(self: Any, x: Expr, logx: Expr, cdir: int) -> Expr:
        if x in self.free_symbols:
            raise NotImplementedError(
                f"no limit or series of {self} is known; first give its order or its lists"
            )
        return self

    def _eval_nseries(self, x: Expr, n: int, logx: Expr, cdir: int = 0) -> Expr:
        return self._eval_as_leading_term(x, logx, cdir)
