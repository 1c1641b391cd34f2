"""Searches every family of a claim, and reports only what a second measurement confirms."""

import math

import numpy as np
from rich.console import Console
from rich.progress import Progress

from momentbounds.core.errors import InputError
from momentbounds.tightness.claim import Claim, Example, Family
from momentbounds.tightness.optimiser import Visit, explore
from momentbounds.tightness.result import WorstCase


def search(claim: Claim, *, seed: int = 0, effort: float = 1, progress: bool = False) -> WorstCase:
    """The worst confirmed pair. `progress` draws a bar, if standard error is a terminal."""
    budgets = [math.ceil(effort * family.evaluations) for family in claim.families]
    streams = np.random.default_rng(seed).spawn(len(budgets))
    found: dict[str, Example | None] = {}
    reached: list[tuple[float, float]] = []
    console = Console(stderr=True)
    shown = progress and console.is_terminal and not console.is_jupyter
    with Progress(console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task("", total=sum(budgets))
        for family, budget, rng in zip(claim.families, budgets, streams, strict=True):
            best = max((each.reading.ratio for each in found.values() if each), default=0)
            bar.update(task, description=f"{family.name} (best ratio {best:.4g})")
            visits = explore(family, budget, rng, lambda: bar.advance(task))
            reached += [(visit.reading.known, visit.reading.left) for visit in visits]
            found[family.name] = _confirmed(family, visits)
    examples = {name: each for name, each in found.items() if each is not None}
    if not examples:
        raise InputError(
            f"no pair was found that meets the conditions of {claim.formula} with a finite bound; "
            "raise `effort=` or loosen the setting"
        )
    name = max(examples, key=lambda each: _rank(examples[each]))
    worst = examples[name]
    return WorstCase(
        bounded=claim.bounded,
        by=claim.by,
        formula=claim.formula,
        sources=claim.sources,
        setting=claim.setting,
        conditions=claim.conditions,
        ratio=worst.reading.ratio,
        refuted=worst.violates,
        left=worst.reading.left,
        known=worst.reading.known,
        bound=worst.reading.bound,
        family=name,
        families={name: each.reading.ratio if each else None for name, each in found.items()},
        details=worst.details,
        precision=worst.precision,
        evaluations=sum(budgets),
        seed=seed,
        notes=claim.notes,
        _pair=(worst.p, worst.q),
        _description=worst.description,
        _reached=np.array(reached),
        _curve=claim.curve,
    )


def _rank(example: Example) -> tuple[bool, float]:
    # Among ratios that differ only by rounding, the first family wins: it has the simplest pairs.
    return example.violates, float(f"{example.reading.ratio:.6g}")


def _confirmed(family: Family, visits: list[Visit]) -> Example | None:
    """The best example. Rounding may have flattered the leaders, so it looks down the list."""
    best: Example | None = None
    for rank in (4**power - 1 for power in range(12)):
        if rank >= len(visits):
            break
        if best is not None and best.reading.ratio >= visits[rank].reading.ratio * (1 - 1e-6):
            break
        example = family.confirm(visits[rank].point)
        if example is not None and (best is None or _rank(example) > _rank(best)):
            best = example
    return best
