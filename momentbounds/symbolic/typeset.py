"""Statements and bounds in words, as plain text and as LaTeX."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import sympy
from sympy.printing.str import StrPrinter

from momentbounds.core.bound import Bound, Condition, Term
from momentbounds.core.rounding import Direction, figure
from momentbounds.symbolic.legendre import notation
from momentbounds.symbolic.record import Record, Requirement
from momentbounds.symbolic.symbols import Expr, Parameter

RELATION_LATEX = {"<=": r"\le", ">=": r"\ge", "=": "=", "<": "<", ">": ">"}
_PAPER_DIGITS = 4
#: LaTeX characters that fit on a printed line, roughly. Those of a long number count thrice.
_LINE_LENGTH = 150

_GREEK = ("alpha", "beta", "gamma", "delta", "lambda", "pi", "phi", "tau", "xi", "Delta")
_MACROS = {
    **{name: f"\\{name}" for name in (*_GREEK, "sup", "log", "min", "cot")},
    **{"eps": r"\epsilon", "L1": "L^1", "L2": "L^2", "KL": r"\mathrm{KL}", "p0": "p_0"},
}
#: A symbol in a sentence: a name above, one with a subscript, or a letter that is not a word.
_NAME = (
    rf"\b(?:[A-Za-z]+_\w+|{'|'.join(_MACROS)}|sqrt|[b-zB-Z]|(?<== )a|a(?=[,)]| =)|A(?= times)"
    r"|X[bg]|loss(?=[(|]))\b(?<!'s)(?<!-c)(?<![a-z]\.[a-z])(?!\.[a-z])"
)
_SIGN = r"[][()|^*/+<>=]|-(?![A-Za-z]{2})|'(?=x)|,(?= [^ (]*[])|])"
_TOKEN = rf"(?:sum_\{{[^}}]*\}}|{_NAME}|\b\d+(?:\.\d+)?[a-z]?\b|{_SIGN})"
_MATHEMATICS = re.compile(rf"`([^`]*)`|{_TOKEN}(?: ?{_TOKEN})*")
#: Terminal notation and its LaTeX, in the order in which they are replaced.
_NOTATION = {
    r"(\w)\^(?![\w(])": r"\\hat{\1}",
    r"\^\(([^()]*)\)|\^(\w+)": r"^{\1\2}",
    r"(?<=\w)\*(?![\w(])": "^*",
    r"sqrt\(((?:[^()]|\([^()]*\))*)\)": r"\\sqrt{\1}",
    r"sum_\{([^.]*)\.\.": r"\\sum_{\1}^{",
    "<=": r"\\le",
    ">=": r"\\ge",
}


class _TextPrinter(StrPrinter):
    def _print_Symbol(self, symbol: Expr) -> str:
        return str(getattr(symbol, "text", symbol.name))

    def _print_Pow(self, power: Expr, rational: bool = False) -> str:
        # Of three stars in a row, the first belongs to a name such as lambda*.
        return re.sub(r"\*\*(?!\*)", "^", super()._print_Pow(power, rational))

    def _print_Mul(self, product: Expr) -> str:
        return re.sub(r"(\w+\*)\*", r"(\1)*", super()._print_Mul(product))  # or it reads as a power

    def _print_Exp1(self, number: Expr) -> str:
        return "e"

    def _print_Equality(self, equation: Expr) -> str:
        return f"{self._print(equation.lhs)} = {self._print(equation.rhs)}"

    def _print_Dummy(self, index: Expr) -> str:
        return str(index.name)

    def _print_Sum(self, total: Expr) -> str:
        ranges = (
            "sum_{{{}={}..{}}}".format(*map(self._print, each)) for each in total.limits[::-1]
        )
        return f"{' '.join(ranges)}({self._print(total.function)})"


def _power_of_ten_apart(expression: Expr) -> tuple[float, Expr] | None:
    """A leading factor such as 6.7e-12, if it is exactly that short, and the other factors."""
    factor, rest = sympy.sympify(expression, strict=True).as_coeff_Mul(rational=True)
    text = figure(float(factor), digits=_PAPER_DIGITS)
    if "e" in text and sympy.Rational(text) == factor and not rest.is_Add:
        return float(factor), rest
    return None


@cache
def plain_text(expression: Expr) -> str:
    if parts := _power_of_ten_apart(expression):
        factor, rest = parts
        return figure(factor) + ("" if rest == 1 else f"*{plain_text(rest)}")
    return str(_TextPrinter().doprint(expression))


@cache
def latex(expression: Expr) -> str:
    if parts := _power_of_ten_apart(expression):
        factor, rest = parts
        return number_latex(factor) + ("" if rest == 1 else rf" \, {latex(rest)}")
    return str(sympy.latex(expression))


def number_latex(value: float, side: Direction | None = None, digits: int = _PAPER_DIGITS) -> str:
    mantissa, _, exponent = figure(value, side, digits).partition("e")
    if exponent:
        return rf"{mantissa} \cdot 10^{{{exponent}}}"
    return mantissa.replace("inf", r"\infty")


def prose(text: str, symbols: Mapping[str, str] = _MACROS) -> str:
    r"""One of our own sentences as LaTeX. `symbols` gives the LaTeX of further names.

    >>> print(prose("The r-th derivative of log p is at most c_r, and eps <= 5^(m-4)."))
    The $r$-th derivative of $\log p$ is at most $c_{r}$, and $\epsilon \le 5^{m-4}$.
    >>> print(prose("Take sum_{n=1..m} r_n."))
    Take $\sum_{n=1}^{m} r_{n}$.
    """

    def name(word: str) -> str:
        if word in symbols:
            return symbols[word]
        base, *index = (
            _MACROS.get(part, rf"\mathrm{{{part}}}" if len(part) > 2 else part)
            for part in word.split("_", 1)
        )
        return base + "".join(f"_{{{part}}}" for part in index)

    def typeset(found: re.Match[str]) -> str:
        if found[1] is not None:
            return r"\texttt{" + found[1].replace("_", r"\_") + "}"
        if not re.search(r"[A-Za-z|^<>=]", found[0]):
            return found[0]
        formula = found[0]
        for pattern, replacement in _NOTATION.items():
            formula = re.sub(pattern, replacement, formula)
        return "$" + re.sub(r"(?<![\\A-Za-z])[A-Za-z]\w*", lambda x: name(x[0]), formula) + "$"

    escaped = re.sub(r"[%&#]", r"\\\g<0>", text)
    return re.sub("L[eé]vy", r"L\\'evy", _MATHEMATICS.sub(typeset, escaped))


def document(record: Record, bound: Bound | None = None) -> str:
    """The statement for the body of a paper: its assumptions, its formula, and that in figures."""
    named: list[Expr] = [*record.parameters.values(), *record.constants.values()]
    symbols = {each.text: each.tex for each in named if "(" not in each.tex}
    title = record.title + " (false as printed)" * record.false_as_printed
    lines = [
        rf"\paragraph{{{prose(title)}.}}",
        r"\begin{sloppypar}",  # or symbols in the text would run into the margin
        *(prose(each, symbols) for each in record.assumptions),
        "Under these assumptions," if record.assumptions else "It states that",
        f"\\[\n{statement_latex(record)}\n\\]",
    ]
    if bound is not None and bound.inputs:
        inputs = (
            f"${record.parameters[name].tex} = {_input_latex(value)}$"
            for name, value in bound.inputs.items()
        )
        lines += [f"For {', '.join(inputs)}, this reads", f"\\[\n{bound.latex}\n\\]"]
        lines += ["The bound is vacuous."] * bound.vacuous
    return "\n".join([*lines, *_references(record), r"\end{sloppypar}"])


def _input_latex(value: float | tuple[float, ...]) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_input_latex, value))})"
    return number_latex(value, digits=15)


def _requirement_latex(requirement: Requirement) -> str:
    relation = RELATION_LATEX[requirement.relation]
    return f"{latex(requirement.left)} {relation} {latex(requirement.right)}"


def _sum_lines(record: Record, summands: Sequence[str]) -> list[str]:
    quantity = record.quantity
    lines = [f"{quantity.latex} &{RELATION_LATEX[quantity.relation]} {summands[0]}"]
    for summand in summands[1:]:
        if len(re.sub(r"\d{3,}", r"\g<0>" * 3, lines[-1] + summand)) > _LINE_LENGTH:
            lines.append(r"&\quad")
        lines[-1] += f" + {summand}"
    return lines + [r"& \text{(false as printed)}"] * record.false_as_printed


def labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [(rf"\text{{{label}}}\quad " if i == 0 else "") + f"& {x}" for i, x in enumerate(lines)]


def aligned(lines: Sequence[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def statement_latex(record: Record) -> str:
    definitions = [f"{c.tex} = {latex(c.definition)}" for c in record.constants.values()]
    definitions += [tex for _, tex in notation(c.definition for c in record.constants.values())]
    return aligned(
        _sum_lines(record, [latex(term) for term in record.terms.values()])
        + labelled("if", [_requirement_latex(each) for each in record.conditions.values()])
        + labelled("proved if", [_requirement_latex(each) for each in record.caveats.values()])
        + labelled("where", definitions)
    )


def bound_latex(
    record: Record,
    terms: Sequence[Term],
    unknowns: Sequence[Expr],
    conditions: Sequence[Condition],
    caveats: Sequence[Condition],
) -> str:
    """The inequality in figures. A condition or caveat that is open or not met stays beside it."""
    summands = [_term_latex(term, unknown) for term, unknown in zip(terms, unknowns, strict=True)]
    pending = [_in_figures(x, record.conditions) for x in conditions if x.verdict == "open"]
    unmet = [_in_figures(x, record.conditions) for x in conditions if x.unmet]
    unproved = [_in_figures(x, record.caveats) for x in caveats if x.verdict != "holds"]
    return aligned(
        _sum_lines(record, summands)
        + labelled("if", pending)
        + labelled("not met:", unmet)
        + labelled("proved only if", unproved)
    )


def _in_figures(condition: Condition, requirements: Mapping[str, Requirement]) -> str:
    requirement = requirements[condition.name]
    right = latex(requirement.right) if condition.right is None else number_latex(condition.right)
    return f"{latex(requirement.left)} {RELATION_LATEX[condition.relation]} {right}"


def _term_latex(term: Term, unknown: Expr) -> str:
    if term.value is not None:
        return number_latex(term.value)
    if term.coefficient is None or term.coefficient == 1:
        return latex(unknown)
    factor = rf"\left({latex(unknown)}\right)" if unknown.is_Add else latex(unknown)
    return rf"{number_latex(term.coefficient)} \, {factor}"


def heading(record: Record) -> str:
    label = " (FALSE AS PRINTED)" * record.false_as_printed
    return f"{record.title}{label}: {record.about}" if record.about else record.title + label


def relation_text(each: Requirement) -> str:
    return f"{plain_text(each.left)} {each.relation} {plain_text(each.right)}"


def formula_lines(record: Record) -> list[str]:
    terms = " + ".join(map(plain_text, record.terms.values()))
    return [
        f"{record.quantity.text} {record.quantity.relation} {terms}",
        *(f"if {relation_text(each)}" for each in record.conditions.values()),
        *(f"proved if {relation_text(each)}" for each in record.caveats.values()),
        *(f"where {c.text} = {plain_text(c.definition)}" for c in record.constants.values()),
        *(f"where {text}" for text, _ in notation(c.definition for c in record.constants.values())),
    ]


def default_text(parameter: Parameter) -> str:
    if not isinstance(parameter.default, sympy.Piecewise):
        return str(parameter.default)
    return ", ".join(f"{x} if {_TextPrinter().doprint(case)}" for x, case in parameter.default.args)


def parameter_row(parameter: Parameter) -> tuple[str, str, str]:
    shown = "" if parameter.text == parameter.name else f"{parameter.text}: "
    default = "" if parameter.default is None else f"; {default_text(parameter)} by default"
    domain = f"{'a list, each ' * parameter.listed}{parameter.domain}{default}"
    return parameter.name, shown + parameter.meaning, domain


def remarks(record: Record) -> list[str]:
    return [*(f"Assumes: {each}" for each in record.assumptions), *_references(record)]


def _references(record: Record) -> list[str]:
    lines = [f"See erratum {record.erratum}."] * bool(record.erratum)
    return lines + [f"Source: {record.source}."] * bool(record.source)
