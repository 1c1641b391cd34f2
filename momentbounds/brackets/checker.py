"""Checks the output of `momentbounds bracket --json` in exact arithmetic: python checker.py FILE

This file needs only the standard library, and shares no code with the solver. It rebuilds f from
a claim's question. An upper end U holds if a polynomial r lies above f on the support and the
moments give E r <= U. A lower end is the same for -f. docs/brackets.md lists the fields.
"""

import json
import math
import re
import sys
from fractions import Fraction
from itertools import pairwise, product, zip_longest
from multiprocessing.pool import ThreadPool
from typing import Any

MOST_BYTES, MOST_DIGITS, MOST_TERMS, MOST_WORK, MOST_SECONDS = 1 << 25, 4000, 66, 2 * 10**6, 120
INF, SIGNS = math.inf, {"lower": -1, "upper": 1}
LABELS = {"cdf": "P(X <= {})", "sf": "P(X > {})", "between": "P({} <= X <= {})", "mean": "E x"}
LABELS |= {"excess": "E Max(0, x - {})", "quantile": "{}-quantile", "cvar": "CVaR at {}"}
SHAPES = ("mode", "one peak, at {}"), ("symmetric_about", "symmetry about {}, and that E f exists")
Poly = list[Any]  # its coefficients, the constant term first, without leading zeros
End = tuple[Any, int]  # (x, 0) is x, and (x, 1) and (x, -1) lie just right and left of it
Piece = tuple[End, End, Poly, Poly]  # between two ends, one polynomial over a positive one
LEFT, RIGHT = (-INF, 1), (INF, -1)


class FalseClaimError(Exception):
    """The proof does not establish the claim."""


def need(holds: object, failure: str, error: type[Exception] = FalseClaimError) -> None:
    if not holds:
        raise error(failure)


def number(text: Any, infinite: bool = False) -> Any:
    """An exact number from its text. A JSON number counts as the digits that it shows."""
    if infinite and str(text) in ("inf", "-inf"):
        return float(text)
    digits = f"[0-9]{{1,{MOST_DIGITS}}}"
    found = re.fullmatch(f"-?{digits}([./]{digits})?([eE][+-]?[0-9]{{1,3}})?", str(text))
    need(found, f"{str(text)[:40]!r} is no number of at most {MOST_DIGITS} digits", ValueError)
    return Fraction(str(text))


def poly(texts: Any) -> Poly:
    need(type(texts) is list and len(texts) <= MOST_TERMS, "a polynomial is too long", ValueError)
    return add(list(map(number, texts)), [])


def span(text: str) -> tuple[End, End]:
    need(text[0] in "[(" and text[-1] in ")]", "an interval lacks its brackets", ValueError)
    low, high = (number(end, True) for end in text[1:-1].split(", "))
    ends = max((low, int(text[0] == "(")), LEFT), min((high, -int(text[-1] == ")")), RIGHT)
    need(ends[0] <= ends[1] and low < INF and high > -INF, "an interval is empty")
    return ends


def add(p: Poly, q: Poly, factor: Any = 1) -> Poly:
    total = [a + factor * b for a, b in zip_longest(p, q, fillvalue=0)]
    while total and not total[-1]:
        total.pop()
    return total


def times(p: Poly, q: Poly) -> Poly:
    return add([0, *times(p, q[1:])], p, q[0]) if q else []


def compose(p: Poly, line: Poly) -> Poly:
    return add(times(compose(p[1:], line), line), p[:1]) if p else []


def at(p: Poly, x: Any) -> Any:
    return p[0] + x * at(p[1:], x) if p[1:] else sum(p)


def deflated(p: Poly, root: Any) -> Poly:
    return [at(p[j:], root) for j in range(1, len(p))]  # (p(x) - p(root)) / (x - root)


def integral(p: Poly) -> Poly:
    return [0, *(Fraction(c) / j for j, c in enumerate(p, 1))]


def odd_roots(p: list[int], low: Any, high: Any) -> int:
    """How often p changes sign between two points that are no roots, by Sturm's theorem.

    That counts each root once. The last of the chain has the same roots, each once less.
    """
    chain = [p, [j * c for j, c in enumerate(p) if j]]
    while chain[-1]:
        rest, last = chain[-2:]
        while len(rest) >= len(last):  # a positive multiple of the remainder, in integers
            shifted, factor = [0] * (len(rest) - len(last)) + last, rest[-1] * last[-1]
            rest = add([c * abs(last[-1]) for c in rest], shifted, -factor // abs(last[-1]))
        content = math.gcd(*rest)
        chain.append([-c // content for c in rest])
    signs = ([s > 0 for q in chain if (s := limit(q, x))] for x in (low, high))
    before, after = (sum(a != b for a, b in pairwise(each)) for each in signs)
    return before - after - (odd_roots(chain[-2], low, high) if len(chain[-2]) > 1 else 0)


def limit(p: Poly, x: Any) -> Any:
    """A number with the sign of p at x, which may be infinite."""
    if not p or x in (INF, -INF):
        return sum(p[-1:]) * (-1 if x < 0 and len(p) % 2 == 0 else 1)
    return sum(c * x.numerator**j * x.denominator ** (len(p) - j) for j, c in enumerate(p))


def nonnegative(p: Poly, low: Any, high: Any) -> bool:
    """Whether p >= 0 on the closed interval."""
    if len(p) < 2 or low == high:
        return bool(limit(p, low) >= 0)
    for end, sign in (low, 1), (high, -1):
        if limit(p, end) == 0:
            return nonnegative(add([], deflated(p, end), sign), low, high)
    unit = math.lcm(*(c.denominator for c in p))
    whole = [int(c * unit) for c in p]
    work = max(map(abs, whole)).bit_length() * len(p) ** 2
    need(work <= MOST_WORK, "a polynomial is too large", ValueError)
    return bool(limit(whole, low) > 0 and not odd_roots(whole, low, high))


def within(f: list[Piece], low: End, high: End) -> list[Piece]:
    met = ((max(a, low), min(b, high), p, q) for a, b, p, q in f)
    return [piece for piece in met if piece[0] <= piece[1]]


def covering(f: list[Piece], low: End, high: End) -> list[Piece]:
    """The pieces from `low` to `high`, which must leave no gap and not overlap."""
    need(len(met := within(f, low, high)) <= 2000, "a function has too many pieces", ValueError)
    starts = [low, *((x, side + 1) for _, (x, side), _, _ in met)]
    need([piece[0] for piece in met] + [(high[0], high[1] + 1)] == starts, "pieces leave a gap")
    return met


def moved(f: list[Piece], shift: Any, slope: Any) -> list[Piece]:
    """The function u -> f(shift + slope u)."""
    found, turn = [], 1 if slope > 0 else -1
    for a, b, p, q in f[::turn]:
        low, high = sorted(((x - shift) / slope, side * turn) for x, side in (a, b))
        found.append((low, high, compose(p, [shift, slope]), q))
    return found


def function(claim: Any, kind: str, points: Any, sign: int) -> list[Piece]:
    """f on the support. Pieces that a claim gives with an error are moved to the side of `sign`."""
    if kind == "function":
        given = ((span(p["on"]), p["polynomial"], p["error"]) for p in claim["question"]["pieces"])
        f = [(*on, add(poly(p), [abs(number(error))], sign), [1]) for on, p, error in given]
        return covering(f, *span(claim["support"]))
    x, y = (points[0], points[-1]) if points else (0, 0)
    events = {"cdf": (LEFT, (x, 0)), "below": (LEFT, (x, -1)), "sf": ((x, 1), RIGHT)}
    events |= {"between": ((x, 0), (y, 0)), "excess": ((x, 0), RIGHT), "mean": (LEFT, RIGHT)}
    (a, b), inside = events[kind], [-x, 1] if kind in ("excess", "mean") else [1]
    f = [(LEFT, (a[0], a[1] - 1), [], [1]), (a, b, inside, [1]), ((b[0], b[1] + 1), RIGHT, [], [1])]
    return covering(f, *span(claim["support"]))


def pulled_back(f: list[Piece], claim: Any, part: Any) -> list[Piece]:
    """The mean of f(X) as a function of the variable of a proof's term."""
    if claim["symmetric_about"] is not None:  # The mirror image of f has the same mean.
        mirror, half = moved(f, 2 * number(claim["symmetric_about"]), -1), [Fraction(1, 2)]
        pairs = ((p, piece) for a, b, p, _ in f for piece in within(mirror, a, b))
        f = [(a, b, times(add(p, q), half), one) for p, (a, b, q, one) in pairs]
    if knots := [(number(x), number(u)) for x, u in part["map"]]:  # a sketch's rising map to u
        whole, f = f, []
        for (x, u), (y, v) in pairwise(knots):
            cell = within(whole, (x, 0), (y, 0 if y == knots[-1][0] else -1))
            f += moved(cell, x - u * (y - x) / (v - u), (y - x) / (v - u))
    if claim["mode"] is None:
        return f
    # By Khinchine's theorem, X is uniform between the mode and a random z. So average f there.
    need(not re.search(r"\(-?\d|\d\)", claim["support"]), "z may lie at an end that is left open")
    need(claim["rows"] is None, "the parts of rows do not share a mode")
    mode = number(claim["mode"])
    averaged = within(f, (mode, 0), (mode, 0))
    for turn, side in (-1, within(f, LEFT, (mode, -1))), (1, within(f, (mode, 1), RIGHT)):
        area: Poly = []
        for a, b, p, _ in side[::turn]:
            near = (a if turn > 0 else b)[0]
            area = add([at(area, near) - turn * at(integral(p), near)], integral(p), turn)
            averaged.append((a, b, area, [-turn * mode, turn]))
    return sorted(averaged, key=lambda piece: piece[0])


def read_moment(moment: Any, mode: Any = None) -> tuple[Poly, Any, Any]:
    """A polynomial and the limits of its mean. With a mode, the polynomial is averaged like f."""
    low, high, p = number(moment["lower"], True), number(moment["upper"], True), poly(moment["of"])
    if "mean" in moment:
        mean, error = number(moment["mean"]), number(moment["error"])
        need((mean - error, mean + error) == (low, high), "a moment is stated in two ways")
    return p if mode is None else deflated(integral(p), number(mode)), low, high


def greatest_mean(r: Poly, moments: list[tuple[Poly, Any, Any]]) -> Any:
    """Writes r in the polynomials whose means are limited, and takes each at its worst."""
    total = Fraction(0)
    for feature, low, high in reversed(moments):
        if len(r) == len(feature) > 1:
            factor = Fraction(r[-1]) / feature[-1]
            need((end := high if factor > 0 else low) not in (INF, -INF), "a limit is infinite")
            r, total = add(r, feature, -factor), total + factor * end
    need(len(r) < 2, "the polynomial needs a moment that is not known")
    return total + sum(r)


def atoms(term: Any, moments: Any) -> list[tuple[End, End]]:
    """Where the mass lies. If E w q^2 <= 0 for a w >= 0, that is at the roots of w q."""
    if term["atoms"] is None:
        return [span(term["support"])]
    weight, q, cells = poly(term["weight"]), poly(term["q"]), list(map(span, term["atoms"]))
    roots, (low, high) = times(weight, q), span(term["support"])
    need(roots and nonnegative(weight, low[0], high[0]), "the weight is not positive")
    need(greatest_mean(times(roots, q), moments) <= 0, "the moments allow other atoms")
    need(all(limit(roots, a[0]) * limit(roots, b[0]) <= 0 for a, b in cells), "an atom is no root")
    apart = all(a[1] < b[0] for a, b in pairwise(cells)) and not any(a[1] or b[1] for a, b in cells)
    need(apart and len(cells) == len(roots) - 1, "an atom is missing")
    return cells


def mean_bound(claim: Any, proof: Any, sign: int, kind: str, *points: Any) -> Any:
    """The limit on this side of E f that the proof establishes."""
    f, terms, total = function(claim, kind, points, sign), proof["terms"], Fraction(0)
    parts, margin = claim["parts"], number(claim["margin"])
    if [(term["support"], term["moments"]) for term in terms] == [(claim["support"], [])]:
        parts, margin = [terms[0] | {"share": "1", "map": []}], 0  # A constant needs no more.
        claim = claim | {"mode": None, "symmetric_about": None}
    shares = [number(part["share"]) for part in parts]
    need(SIGNS[proof["side"]] == sign and min(shares) >= 0 <= margin, "a sign is wrong")
    need(sum(shares) == 1, "the shares do not add up to 1")
    for share, part, term in zip(shares, parts, terms, strict=True):
        need(all(term[k] == part[k] for k in ("support", "moments")), "a term is of another class")
        moments = [read_moment(moment, claim["mode"]) for moment in term["moments"]]
        r, g = poly(term["polynomial"]), pulled_back(f, claim, part)
        g = covering(g, *span(term["support"]))
        for a, b, p, q in (piece for cell in atoms(term, moments) for piece in within(g, *cell)):
            room = add([], add(times(r, q), p, -1), sign)
            need(nonnegative(room, a[0], b[0]), "the polynomial crosses the function")
        total += share * sign * greatest_mean(add([], r, sign), moments)
    if margin:  # CDFs within the margin give means within the margin times the variation of f.
        values = [at(p, end[0]) for a, b, p, _ in f for end in (a, b)]
        jumps = sum(abs(after - before) for before, after in pairwise(values))
        total += sign * max(margin * jumps, number(proof["allowance"]))
    need(sign * total <= sign * number(proof["bound"], True), "the mean is beyond `bound`")
    return total


def cvar_bound(claim: Any, proof: Any, sign: int, level: Fraction) -> Any:
    """CVaR is the least, over s, of s + E max(X - s, 0) / (1 - level)."""
    cuts, proofs, rare = list(map(number, proof["points"])), proof["excesses"], 1 - level
    pairs = zip(cuts, proofs, strict=True)
    values = [s + mean_bound(claim, each, sign, "excess", s) / rare for s, each in pairs]
    if sign > 0:
        return min(values)
    mean = mean_bound(claim, proof["mean"], -1, "mean")
    least = min(cuts[-1], cuts[0] + (mean - cuts[0]) / rare)
    # Between two points, mix their polynomials. The mix exceeds max(x - s, 0) most at x = s.
    is_plain = claim["mode"] is claim["symmetric_about"] is None and claim["margin"] == "0"
    is_plain &= [part["map"] for part in claim["parts"]] == [[]]
    for i, (a, b) in enumerate(pairwise(cuts)):
        if (dip := number(proof["dips"][i])) < (b - a) / 4:
            p, q = (poly(each["terms"][0]["polynomial"]) for each in proofs[i : i + 2])
            room = add([dip * (b - a)], add(times(p, [b, -1]), times(q, [-a, 1])), -1)
            need(is_plain and dip >= 0 and nonnegative(room, a, b), "a dip is too shallow")
        need(a < b, "the points do not rise")
        least = min(least, min(values[i : i + 2]) - dip / rare)
    return max(least, mean)


def polyhedron_bound(claim: Any, proof: Any, sign: int) -> Any:
    """a X >= b lies in any positive mix of its half-spaces, and fails only where one does."""
    tables = claim["question"]["a_and_b"], claim["mean"], claim["covariance"]
    rows, means, covariances = ([list(map(number, row)) for row in table] for table in tables)
    need(max(map(len, (rows, *rows))) <= 101, "the matrices are too large", ValueError)

    def cantelli(row: Poly) -> Any:
        *w, t = row
        squares = [c * d for c, d in product(w, w)]
        both = zip(w, means, strict=True), zip(squares, covariances, strict=True)
        mean, variance = (sum(max(c * low, c * high) for c, (low, high) in each) for each in both)
        if t > mean and variance > 0:
            return variance / (variance + (t - mean) ** 2)
        return int(t < mean or variance > 0 or (t == mean and sign > 0))

    if sign < 0:
        return max(0, 1 - sum(cantelli([-c for c in row]) for row in rows))
    mix = list(map(number, proof["multipliers"]))
    need(min(mix) >= 0 and len(mix) == len(rows), "the multipliers are no mix")
    return cantelli([sum(map(Fraction.__mul__, mix, column)) for column in zip(*rows, strict=True)])


def bound(claim: Any, proof: Any, sign: int, kind: str, points: list[Any]) -> Any:
    """The end on this side that the proof establishes."""
    need(proof and proof["claim"] == claim, "a proof is of another claim")
    if kind == "polyhedron":
        return polyhedron_bound(claim, proof, sign)
    if kind not in ("quantile", "cvar"):
        return mean_bound(claim, proof, sign, kind, *points)
    need(0 < points[0] == number(proof["level"]) < 1, "the proof is about another level")
    if kind == "cvar" and (sign > 0 or "point" not in proof):  # It is at least the quantile.
        return cvar_bound(claim, proof, sign, points[0])
    point, event = number(proof["point"]), "cdf" if sign > 0 else "below"
    chance = mean_bound(claim, proof["probability"], -sign, event, point)
    need(sign * (chance - points[0]) > 0, "the probability is on the wrong side of the level")
    return point  # as any quantile q has P(X < q) <= level <= P(X <= q)


def trusted(claim: Any) -> list[str]:
    """What `check` takes on trust."""
    doubts = {
        "that the claim's pieces enclose f": claim["question"]["kind"] == "function",
        "that the rows fit the claim's parts, rounding allowed for": claim.get("rows") is not None,
        "the population's margin, and the variation of a curved f": claim.get("margin", "0") != "0",
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def check(bracket: Any) -> str:
    """The claim in exact words. If it is not proved, this raises FalseClaimError."""
    claim = bracket["claim"]
    kind, words = claim["question"]["kind"], bracket["quantity"]
    need(kind != "distance", "a distance is beyond this checker, and was not checked")
    need([words, bracket["given"]] == claim["words"], "the words are not those of the claim")
    points = [number(x, kind in ("cdf", "sf", "between")) for x in claim["question"].get("at", ())]
    if kind not in ("function", "polyhedron"):
        pattern = re.escape(LABELS[kind]).replace(r"\{\}", r"(\S+)")
        shown = re.fullmatch(pattern, words.replace("x + ", "x - -").replace("x)", "x - 0)"))
        pairs = zip((number(t, True) for t in shown.groups()), points, strict=True) if shown else ()
        same = (x == y or float(x) == y for x, y in pairs)  # A float is shown in 17 digits.
        need(shown and all(same), "the words are about another question")
    words = LABELS[kind].format(*points) if kind in LABELS else f"E f, for the f in {words!r}"
    if stated := kind != "polyhedron" and span(claim["support"]) and claim["rows"] is None:
        whole = {"share": "1", "support": claim["support"], "map": []}
        need([part | whole for part in claim["parts"]] == claim["parts"], "parts need rows")
        need(claim["margin"] == "0", "a margin needs rows")
    ends = {side: number(bracket[side], True) for side in SIGNS}
    need(ends["lower"] <= ends["upper"], "the ends cross")
    for side, sign in SIGNS.items():
        if ends[side] != sign * INF:
            proved = bound(claim, bracket[f"{side}_proof"], sign, kind, points)
            need(sign * proved <= sign * ends[side], f"the {side} end is not proved")
    known = [f"support {claim.get('support')}"]
    known += (text.format(number(claim[k])) for k, text in SHAPES if claim.get(k) is not None)
    known += [f"a CDF within {claim.get('margin')} of one that fits `parts`"] * (not stated)
    for p, low, high in map(read_moment, claim["parts"][0]["moments"] if stated else ()):
        terms = (f"{c} " * (c != 1 or not j) + f"X^{j}" * (j > 0) for j, c in enumerate(p) if c)
        known.append(f"E[{' + '.join(terms)}] in [{low}, {high}]")
    if kind == "polyhedron":
        tables = claim["question"]["a_and_b"], claim["mean"], claim["covariance"]
        rows, means, spreads = ([[str(number(c)) for c in row] for row in t] for t in tables)
        words = f"P(a X >= b) for the rows (a, b) in {rows}"
        known = [f"mean within {means}", f"covariance within {spreads}"]
    return f"{bracket['lower']} <= {words} <= {bracket['upper']}, given {'; '.join(known)}"


def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    need(len(found) == len(pairs) and not {"brackets", "claim"} <= {*found}, "it is ambiguous")
    return found


def check_file(path: str) -> list[tuple[bool, str, list[str]]]:
    """For each bracket: whether it is proved, its claim or the fault, and what was trusted."""
    try:
        with open(path, "rb") as file:
            content, results = file.read(MOST_BYTES + 1), []
        need(len(content) <= MOST_BYTES, f"it has more than {MOST_BYTES >> 20} MiB", ValueError)
        document = json.loads(content, parse_float=str, object_pairs_hook=fields)
        with ThreadPool(1) as pool:
            for bracket in document.get("brackets", [document]) or [{}]:
                seconds = min(5 + len(str(bracket)) // 4000, MOST_SECONDS)
                (job := pool.apply_async(check, [bracket])).wait(seconds)
                need(job.ready(), f"a bracket takes over {seconds} seconds", ValueError)
                try:
                    results.append((True, job.get(), trusted(bracket["claim"])))
                except FalseClaimError as fault:
                    results.append((False, f"{bracket['quantity']!s:.80}: {fault}", []))
    except Exception as error:  # Whatever is wrong with the file, nothing in it is proved.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{path} cannot be checked as brackets in JSON: {cause:.200}") from None
    return results


def report(results: list[tuple[bool, str, list[str]]]) -> str:
    """Escapes keep a file's text from adding lines of its own."""
    lines = ([("Proved: " if ok else "NOT PROVED: ") + text, *rest] for ok, text, rest in results)
    texts = ("\n  Trusted: ".join(ascii(line)[1:-1] for line in each) for each in lines)
    return "\n".join([*texts, "Only these lines were checked, and not the file's other words."])


if __name__ == "__main__":
    try:
        print(report(checked := check_file(sys.argv[1] if len(sys.argv) == 2 else "")))
    except ValueError as refusal:
        print("error:", ascii(str(refusal))[1:-1], file=sys.stderr)
        sys.exit(2)
    sys.exit(0 if all(proved for proved, _, _ in checked) else 1)
