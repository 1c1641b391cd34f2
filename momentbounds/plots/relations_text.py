"""What the relation figure says, in the LaTeX that both Matplotlib and TeX can set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from string import ascii_lowercase

import sympy
from sympy.printing.latex import LatexPrinter

from momentbounds.chains.examples import is_sharp
from momentbounds.symbolic import constants, zolotarev
from momentbounds.symbolic.parameters import x
from momentbounds.symbolic.relations import METRICS, NEEDS, Relation
from momentbounds.symbolic.symbols import Expr, constants_in, parameters_in
from momentbounds.symbolic.typeset import plain_text

#: The thesis uses one symbol for two constants in these places.
_RENAMED = {
    constants.SMOOTH_C: r"C_{\mathrm{s}}",
    zolotarev.MOMENT_C_L: r"C_{L,\mathrm{M}}",
    zolotarev.CMD_C_L: r"C_{L,\mathrm{CMD}}",
}
#: Symbols that occur only inside the printed form of a sum, by a pattern that finds them.
_GLOSSES = {
    r"\br_\{?[tn]": r"$r_t$: sum of the absolute coefficients of $u^t$ in $\eta_1, \dots, \eta_m$",
    r"\bA_": r"$A_t$: Euclidean norm of the coefficients of $u^t$ in $\eta_1, \dots, \eta_m$",
    r"\bb_\{?t": r"$b_t = t^t/(t+1)^{t+1} + 2^{-t-1}$",
    r"\bw_j": r"$w_j = \theta\,\cot(j \theta)$ with $\theta = \pi/(2m+2)$",
    r"\\eta": r"$\eta_j(u)$: orthonormal Legendre polynomials on [0, 1]",
}
#: Conditions and parameters whose usual wording would clash with a symbol, or needs context.
_REWORDED = {
    "r": "order of the derivative that $c_r$ limits, here $r = m$",
    "growth": r"$q(B^s) \leq q(B) + \phi(s)$ for all Borel sets $B$ and $s > 0$",
    "smooth": r"entropy gaps $\leq \epsilon$, and limits $c_\infty$, $c_r$ on $\log p$, $\log q$",
}
_SIGNS = {"<=": r"\leq", ">=": r"\geq"}
_NUMBERED_SOURCE = re.compile(r"([TLCF])(?:heorem|emma|orollary|igure) ([\d.]*\d)|(S)(\d+)")
#: The longest formula, in characters of plain text, that is written on its arrow.
_SHORT = 9
_RULE = (
    r"An arrow from $A$ to $B$ with $f(x)$ means $d_A(p, q) \leq f(d_B(p, q))$ for distributions "
    "$p$ and $q$, under the conditions in square brackets.",
    "(1), (2), ...: formulas below.",
    "T, L, C, F: Theorem, Lemma, Corollary, Figure in Zellinger's thesis.",
    "S1, S2, ...: statements of momentbounds.",
    "*: sharp. Some pairs reach or approach equality, in one setting and part of the curve.",
)

Pair = tuple[str, str]


@dataclass(frozen=True)
class Wording:
    """The label of each arrow, and the paragraphs under the graph."""

    labels: dict[Pair, str]
    rule: Sequence[str]
    key: list[tuple[Relation, str]]
    metrics: list[str]
    conditions: list[str]
    symbols: list[str]


class _OneLinePrinter(LatexPrinter):  # type: ignore[misc]  # SymPy ships no types
    """Writes fractions with a slash, since stacked ones would be set in smaller type."""

    def _print_Rational(self, number: Expr) -> str:
        return str(number)

    def _print_Mul(self, product: Expr) -> str:
        above, below = sympy.fraction(product, exact=True)
        if below == 1:
            factor, rest = product.as_coeff_Mul()
            if not factor.is_Rational or factor.q == 1:
                return str(super()._print_Mul(product))
            above, below = factor.p * rest, sympy.Integer(factor.q)
        top, bottom = self._print(above), self._print(below)
        top = f"({top})" if above.is_Add else top
        return f"{top}/({bottom})" if below.is_Add or below.is_Mul else f"{top}/{bottom}"

    def _print_Pow(self, power: Expr) -> str:
        if power.exp == -1:
            return self._print_Mul(power)
        return str(super()._print_Pow(power))


def formula(expression: Expr, symbols: Mapping[Expr, str]) -> str:
    stand_ins = {each: sympy.Symbol(tex, positive=True) for each, tex in symbols.items()}
    names = {symbol: symbol.name for symbol in stand_ins.values()}
    printer = _OneLinePrinter({"symbol_names": names, "root_notation": False})
    tex = str(printer.doprint(expression.xreplace(stand_ins)))
    for pattern, plain in (
        (r"\\(?:left|right|[Bb]igg?[lr])(?![a-z])", ""),
        (r"\\([lg]e)\b", r"\\\1q"),
        # Matplotlib would stack the limits of these, on a line three times as tall.
        (r"\\sum(?![a-z])", r"\\Sigma"),
        (r"\\max_", r"\\mathrm{max}_"),
        # Without a thin space, a word or a root runs into the x that follows it.
        (r"(\}|\\sup q) x", r"\1\\,x"),
    ):
        tex = re.sub(pattern, plain, tex)
    return tex


def _prose(text: str) -> str:
    """Set the letters that stand alone, other than the article, as mathematics."""
    spelled = {"sup|log p|": r"\sup|\log p|", "log p": r"\log p", "L2": "L^2"}
    pattern = "|".join([*map(re.escape, spelled), r"(?<!')\b[b-z]\b"])
    return re.sub(pattern, lambda word: f"${spelled.get(word[0], word[0])}$", text)


def _formulas(relation: Relation) -> list[Expr]:
    sides = (side for each in relation.conditions.values() for side in (each.left, each.right))
    return [relation.function, *map(sympy.sympify, sides)]


def distinct_symbols(relations: Sequence[Relation]) -> dict[Expr, str]:
    """A symbol for each constant. One that is taken already gets a prime."""
    symbols: dict[Expr, str] = {}
    used = (c for each in relations for part in _formulas(each) for c in constants_in(part))
    for constant in dict.fromkeys(used):
        tex = _RENAMED.get(constant, constant.tex)
        while tex in symbols.values():
            tex = f"{{{tex}}}'"
        symbols[constant] = tex
    return symbols


def _definitions(relations: Sequence[Relation], symbols: Mapping[Expr, str]) -> list[str]:
    lines = [f"${tex} = {formula(each.definition, symbols)}$" for each, tex in symbols.items()]
    formulas = [part for each in relations for part in _formulas(each)]
    printed = " ".join([*lines, *(formula(part, symbols) for part in formulas)])
    for pattern, gloss in _GLOSSES.items():
        if re.search(pattern, printed):
            lines.append(gloss)
            printed += gloss
    parameters = {each for part in formulas for each in parameters_in(part)} - {x}
    ordered = sorted(parameters, key=lambda each: each.name)
    return lines + [f"${p.tex}$: {_REWORDED.get(p.name) or _prose(p.meaning)}" for p in ordered]


def _side_conditions(relation: Relation, symbols: Mapping[Expr, str]) -> list[str]:
    needs = [_REWORDED.get(need) or _prose(NEEDS[need].text) for need in relation.needs]
    return needs + [
        f"${formula(sympy.sympify(each.left), symbols)} {_SIGNS[each.relation]} "
        f"{formula(sympy.sympify(each.right), symbols)}$"
        for each in relation.conditions.values()
    ]


def _cited(relation: Relation) -> str:
    """T2.3 for Theorem 2.3. A source without a number gives its initials."""
    if found := _NUMBERED_SOURCE.search(relation.source):
        return "".join(filter(None, found.groups()))
    return "".join(re.findall(r"\b[A-Z]", relation.source))


def _fits_on_arrow(relation: Relation) -> bool:
    return (
        len(plain_text(relation.function)) <= _SHORT
        and relation.function.free_symbols == {x}
        and bool(_NUMBERED_SOURCE.fullmatch(relation.source))
    )


def wording(arrows: Mapping[Pair, Sequence[Relation]], names: Sequence[str]) -> Wording:
    relations = [each for sharing in arrows.values() for each in sharing]
    symbols = distinct_symbols(relations)
    conditions = {each: _side_conditions(each, symbols) for each in relations}
    distinct = dict.fromkeys(text for texts in conditions.values() for text in texts)
    letters = {text: ascii_lowercase[i % 26] * (i // 26 + 1) for i, text in enumerate(distinct)}

    def claim(relation: Relation) -> str:
        notes = ",".join(sorted(letters[text] for text in conditions[relation]))
        return f"${formula(relation.function, symbols)}$" + f" [{notes}]" * bool(notes)

    labels, key, numbers = {}, [], count(1)
    for pair, sharing in arrows.items():
        # Where two formulas share a source, the key tells which of them is the sharp one.
        sharp = {_cited(each) for each in sharing if is_sharp(each)}
        sources = ", ".join(s + "*" * (s in sharp) for s in dict.fromkeys(map(_cited, sharing)))
        if len(sharing) == 1 and _fits_on_arrow(sharing[0]):
            labels[pair] = f"{claim(sharing[0])}, {sources}"
            continue
        entries = {next(numbers): each for each in sharing}
        span = "\N{EN DASH}".join(map(str, sorted({min(entries), max(entries)})))
        labels[pair] = f"({span}) {sources}"
        ends = r" \rightarrow ".join(METRICS[name].latex for name in pair)
        for n, each in entries.items():
            source = each.source + "*" * is_sharp(each)
            key.append((each, f"({n}) ${ends}$: {claim(each)}, {source}"))
    return Wording(
        labels,
        _RULE,
        key,
        [f"${METRICS[name].latex}$: {METRICS[name].title}" for name in names],
        [f"[{letter}] {text}" for text, letter in letters.items()],
        _definitions(relations, symbols),
    )
