"""Our own SymPy nodes: parameters, named constants, roots and sums.

SymPy takes a node that it does not know for a constant or for an arbitrary smooth function. Each
node here therefore answers as the formula that it stands for, or raises.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, Self

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from momentbounds.core.errors import InputError
from momentbounds.core.rounding import Direction
from momentbounds.core.validate import NON_NEGATIVE, Domain, checked_options

#: A SymPy expression. SymPy ships no types.
Expr = Any
LONGEST_SUM = 2000


def _asks_for(old: Expr, symbol: Expr) -> bool:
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


def as_formula(role: str, value: object, kinds: Any = sympy.Expr) -> Expr:
    """`value` in SymPy. Text is refused, since parsing it would run it as code."""
    with suppress(sympy.SympifyError):
        if isinstance(formula := sympy.sympify(value, strict=True), kinds):
            return formula
    hint = "; text is not parsed, so build it from Parameter symbols" * isinstance(value, str)
    raise InputError(f"{role} must be a SymPy expression or a number, not {value!r}{hint}")


def _tex(name: str, latex: str | None) -> str:
    return latex or (name if len(name) == 1 else sympy.latex(sympy.Symbol(name)))


class Parameter(sympy.Symbol):
    """An input of a statement. One declaration drives validation, printing and the manual.

    Two parameters are equal when they are declared alike.

    Args:
        name: The keyword that sets it.
        default: An expression in other parameters, used when it is not given. A `Piecewise`
            gives no default where none of its cases holds.
        sample_size: Terms that depend on it count towards a bound's slack.
        listed: Its value is a list, whose entries `Summed` goes through.
    """

    text: str
    tex: str
    meaning: str
    domain: Domain
    default: Expr | None
    sample_size: bool
    listed: bool

    @checked_options
    def __new__(
        cls,
        name: str,
        meaning: str,
        domain: Domain = NON_NEGATIVE,
        *,
        text: str | None = None,
        latex: str | None = None,
        default: Expr | None = None,
        sample_size: bool = False,
        listed: bool = False,
    ) -> Self:
        if default is not None:
            as_formula(f"the default of {name}", default)
        sign = "real" if domain.low < 0 else "nonnegative"
        if domain.low > 0 or (domain.low == 0 and domain.open_low):
            sign = "positive"
        facts = {sign: True} | ({"integer": True} if domain.integer else {})
        self: Self = sympy.Symbol.__xnew__(cls, name, **facts)
        self.text, self.tex = text or name, _tex(name, latex)
        self.meaning, self.domain = meaning, domain
        self.default, self.sample_size, self.listed = default, sample_size, listed
        self._identity = meaning, repr(domain), getattr(default, "name", repr(default))
        return self

    def default_at(self, given: Mapping[Expr, Any]) -> Expr | None:
        """Its default, if it was not given itself and what was given settles the default."""
        if self.default is None or self in given:
            return None
        default = as_formula("a default", self.default)
        if not default.free_symbols <= given.keys():
            return None
        if isinstance(default, sympy.Piecewise):
            known = {each: sympy.sympify(given[each], strict=True) for each in default.free_symbols}
            if not any(case.cond.xreplace(known) is sympy.true for case in default.args):
                return None
        return default

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.text, self.tex, self.sample_size, self.listed, *self._identity

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        options = {key: getattr(self, key) for key in ("text", "default", "sample_size", "listed")}
        return (self.name, self.meaning, self.domain), options | {"latex": self.tex}

    def _latex(self, printer: object) -> str:
        return self.tex

    def _eval_subs(self, old: Expr, new: Expr) -> Expr:
        return new if _asks_for(old, self) else super()._eval_subs(old, new)


class Trailing(Parameter):
    """A parameter that is printed after its coefficient: (m + 1) x, not x (m + 1)."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, cls.__name__


class Constant(Abbreviation, sympy.Expr):
    """A name for an expression, which results report rounded to `side`.

    It prints as its name, and calculates as its definition: its `args` are the symbols that it
    depends on. `doit()` writes it out, and so does any substitution that changes it.
    """

    name: str
    text: str
    tex: str
    definition: Expr
    side: Direction
    is_commutative = True
    is_real = True

    @checked_options
    def __new__(
        cls,
        name: str,
        definition: Expr,
        *,
        text: str | None = None,
        latex: str | None = None,
        side: Direction = "up",
    ) -> Self:
        definition = as_formula(f"the definition of {name}", definition)
        self: Self = sympy.Expr.__new__(cls, *sympy.ordered(definition.free_symbols))
        self.name, self.text, self.tex = name, text or name, _tex(name, latex)
        self.definition, self.side = definition, side
        return self

    def unfolded(self) -> Expr:
        return self.definition

    @property
    def func(self) -> Any:
        return self._at

    def _at(self, *arguments: Expr) -> Expr:
        return self.xreplace({s: x for s, x in zip(self.args, arguments, strict=True) if s != x})

    def _xreplace(self, rule: Mapping[Expr, Expr]) -> tuple[Expr, bool]:
        if self in rule:
            return rule[self], True
        definition = self.definition.xreplace(rule)
        return (self, False) if definition == self.definition else (definition, True)

    def _eval_subs(self, old: Expr, new: Expr) -> Expr:
        return new if _asks_for(old, self) else super()._eval_subs(old, new)

    @property
    def _diff_wrt(self) -> bool:
        return bool(self.args)  # SymPy would answer 0 for one that is a plain number

    def matches(self, expr: Expr, repl_dict: Any = None, old: bool = False) -> Any:
        return dict(repl_dict or {}) if self == expr else None

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.text, self.tex, self.definition, self.side

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        options = {"text": self.text, "latex": self.tex, "side": self.side}
        return (self.name, self.definition), options

    def sort_key(self, order: object = None) -> tuple[Any, ...]:
        """Among the symbols, ahead of the parameters."""
        return (2, 0, "Constant"), (1, (self.name,)), sympy.S.One.sort_key(), sympy.S.One

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print_Symbol(self))

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sympy.Symbol(self.name))

    def _latex(self, printer: object) -> str:
        return self.tex


class Root(Abbreviation, sympy.Function):
    """A square root that SymPy leaves whole, so that a formula prints as the paper has it."""

    def unfolded(self) -> Expr:
        return sympy.sqrt(self.args[0])

    def _eval_subs(self, old: Expr, new: Expr) -> Expr:
        radicand = self.args[0]._subs(old, new)
        return self if radicand == self.args[0] else sympy.sqrt(radicand)

    def _sympystr(self, printer: Any) -> str:
        return f"sqrt({printer.doprint(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        root = rf"\sqrt{{{printer._print(self.args[0])}}}"
        return root if exp is None else f"{root}^{{{exp}}}"


class ExpRemainder(Abbreviation, sympy.Function):
    """exp(x) - 1 - x, kept whole so that a tiny x is not lost when the three parts cancel."""

    def unfolded(self) -> Expr:
        return sympy.exp(self.args[0]) - 1 - self.args[0]

    def _sympystr(self, printer: Any) -> str:
        return f"({printer.doprint(self.unfolded())})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        bracket = rf"\left({printer._print(self.unfolded())}\right)"
        return bracket if exp is None else f"{bracket}^{{{exp}}}"


class Summed(NoSeries, WritesCode, sympy.Function):
    """The sum of an expression over the entries of the listed parameters in it, in step."""

    @classmethod
    def eval(cls, summand: Expr) -> Expr | None:
        return summand if summand == 0 else None

    def _lists(self) -> list[Expr]:
        lists = [p for p in sympy.ordered(parameters_in(self.args[0])) if p.listed]
        if not lists:
            raise InputError(f"{self} has no listed parameter to go through")
        return lists

    def _refuse_lists(self, symbol: Expr) -> None:
        if any(symbol == each or _asks_for(symbol, each) for each in self._lists()):
            raise InputError(f"{symbol} is a list; give its entries to `expression` first")

    def _eval_subs(self, old: Expr, new: Expr) -> None:
        self._refuse_lists(old)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        self._refuse_lists(symbol)
        return Summed(self.args[0].diff(symbol))

    def _code(self, printer: Any) -> str:
        lists = "".join(f"{printer._print(each)}, " for each in self._lists())
        rows = f"builtins.zip({lists}strict=True)"
        return f"builtins.sum({printer._print(self.args[0])} for {lists} in {rows})"

    def _sympystr(self, printer: Any) -> str:
        return f"sum_i({printer.doprint(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left(\sum_i {printer.parenthesize(self.args[0], 45)}\right)" + (
            "" if exp is None else f"^{{{exp}}}"
        )


def entries(summand: Expr, values: Mapping[Expr, Any]) -> list[dict[Expr, Any]]:
    """The values of the listed parameters for each term of a `Summed`."""
    lists = {p: values[p] for p in parameters_in(summand) if p.listed}
    if len(set(map(len, lists.values()))) != 1:
        names = " and ".join(sorted(p.name for p in lists))
        raise InputError(f"{names} must be lists of the same length")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def with_plain_roots(expression: Expr) -> Expr:
    return expression.replace(Root, sympy.sqrt)


def shown_in(expression: Expr) -> set[Expr]:
    """The constants and symbols that `expression` prints, without those inside its constants."""
    masks = {constant: sympy.Dummy() for constant in expression.atoms(Constant)}
    outside = expression.xreplace(masks).free_symbols - {*masks.values()}
    return {*masks, *outside}


def outside_constants(expression: Expr, rule: Mapping[Expr, Expr]) -> Expr:
    """`xreplace` that leaves the constants as they are. It is for printing, not for calculus."""
    return expression.xreplace({**{c: c for c in expression.atoms(Constant)}, **rule})


@cache
def constants_in(expression: Expr) -> tuple[Constant, ...]:
    """The constants that `expression` uses, each after those that define it."""
    found: list[Constant] = []
    for constant in sorted(expression.atoms(Constant), key=lambda each: each.name):
        found += [*constants_in(constant.definition), constant]
    return tuple(dict.fromkeys(found))


@cache
def parameters_in(expression: Expr) -> frozenset[Parameter]:
    """The parameters that `expression` depends on, also through its constants."""
    return frozenset(s for s in expression.free_symbols if isinstance(s, Parameter))


def written_out(expression: Expr) -> Expr:
    """`expression` with every constant replaced by its definition, in plain SymPy functions."""
    for constant in reversed(constants_in(expression)):
        expression = expression.xreplace({constant: constant.definition})
    return with_plain_roots(expression).replace(ExpRemainder, lambda x: ExpRemainder(x).unfolded())


def whole(number: Expr, role: str) -> int:
    """`number` as an int. A float may pass, since `evalf` turns what it puts in into one."""
    if not (number.is_finite and (number - int(number)).is_zero):
        raise InputError(f"{role} must be a whole number, not {number}")
    return int(number)


class _OverRange(NoSeries):
    """A sum or a maximum over an index, which is worked out once its ends are numbers."""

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
        for symbol in [each for each in self.free_symbols if _asks_for(old, each)] or [old]:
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
