"""How close the search comes to every edge of the relation graph, from a cold start.

    python benchmarks/worst_case.py [--seed N] [--effort X] [--only TEXT]

A sharp edge must reach 0.95 and be refuted once it is shrunk by 10%. No edge may be refuted as it
stands. The pair with equal moments must reach W = 0.1818 at m = 5, and smooth pairs the
figures in SMOOTH. The exit status is 1 on a miss.
"""

import argparse
import sys
import time

import sympy

import momentbounds as mb
from momentbounds.checks.search import search
from momentbounds.checks.worst_cases import own_claim, route_claim
from momentbounds.symbolic.relations import RELATIONS, SMOOTHNESS
from momentbounds.theory.chains import Route

#: (bounded, by) of the classical edges that are met, or approached, by a pair in closed form.
SHARP = {
    *(("tv", by) for by in ("kl", "hellinger", "chi2", "separation", "wasserstein")),
    *(("hellinger", by) for by in ("tv", "kl")),
    *(("prokhorov", by) for by in ("wasserstein", "tv")),
    *(("wasserstein", by) for by in ("prokhorov", "tv", "kolmogorov")),
    *(("discrepancy", by) for by in ("tv", "prokhorov", "kolmogorov")),
    *(("kolmogorov", by) for by in ("discrepancy", "levy", "wasserstein")),
    *(("levy", by) for by in ("prokhorov", "kolmogorov")),
    ("kl", "chi2"),
}
FLAGS = ("line", "countable", "dominated")
#: (statement, whether on the class of Definition 3.2, the least factor, or else ratio)
SMOOTH = (("s1", False, 0.866), ("s6", True, 2.13), ("s8-tv-cmd", True, 1253))


def shrunk(edge, found):
    """The claim that nine tenths of the edge's bound would do, in the same setting."""
    given = {**found.setting, **{need: True for need in edge.needs if need in FLAGS}}
    values = {name: sympy.Rational(str(value)) for name, value in found.setting.items()}
    bound = Route((edge,)).expression(values) * sympy.Rational(9, 10)
    return own_claim(edge.bounded, edge.by, bound, given)


def smooth_misses(options):
    misses = 0
    for name, in_class, least in SMOOTH:
        started = time.process_time()
        found = mb.worst_case(name, m=5, in_class=in_class, **options)
        factor = found.left / found.known if in_class else found.ratio
        missed = found.refuted or factor < least
        misses += missed
        line = f"smooth: {name} reaches {factor:.4g} (at least {least})"
        seconds = time.process_time() - started
        print(f"{line:58}{found.ratio:10.4g}{seconds:9.1f}{'  MISS' * missed}", flush=True)
    return misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--only", default="", help="Only edges whose line starts with this.")
    arguments = parser.parse_args()
    options = {"seed": arguments.seed, "effort": arguments.effort}
    misses = 0
    print(f"{'edge':58}{'ratio':>10}{'seconds':>9}  shrunk by 10%")
    for edge in RELATIONS:
        name = f"{edge.bounded} by {edge.by} ({edge.source})"
        if not name.startswith(arguments.only) or "growth" in edge.needs:
            continue
        route, started = Route((edge,)), time.process_time()
        if SMOOTHNESS & {*edge.needs}:
            found = mb.worst_case(edge.bounded, edge.by, via=edge.source, m=5, **options)
        else:
            found = search(
                route_claim(route, {"c_z": 1} if "c_z" in route.parameters else {}), **options
            )
        seconds, verdict, missed = time.process_time() - started, "", found.refuted
        if (edge.bounded, edge.by) in SHARP or edge.name == "cmd-by-wasserstein-s7":
            refuted = search(shrunk(edge, found), **options).refuted
            verdict = "refuted" if refuted else "not refuted"
            missed |= found.ratio < 0.95 or not refuted
        misses += missed
        print(
            f"{name:58}{found.ratio:10.4g}{seconds:9.1f}  {verdict}{'  MISS' * missed}", flush=True
        )
    if not arguments.only:
        # Against a constant, with no tolerance for a gap, the ratio is W itself.
        gap = sympy.Symbol("moment")
        found = mb.worst_case("wasserstein", "moment", bound=1 + 10**9 * gap, m=5, **options)
        misses += round(found.left, 4) < 0.1818
        print(f"equal moments at m = 5: W = {found.left:.6f}, moment = {found.known:.1e}")
    if "smooth".startswith(arguments.only):
        misses += smooth_misses(options)
    print(f"{misses} missed")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
