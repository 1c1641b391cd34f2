"""Finds where a monotone requirement on one parameter starts to hold."""

from collections.abc import Callable

#: No search goes past this, which keeps every answer within the range of a float.
SEARCH_LIMIT = 10**300


def least_whole_number(passes: Callable[[int], bool], start: int = 1) -> int | None:
    """The least n >= start that passes, given that all larger ones pass too.

    Whatever `passes` does, the answer has passed it. None if `SEARCH_LIMIT` does not. Past 1e30
    the answer is least in its first 30 digits.
    """
    failing, passing = start - 1, start
    while not passes(passing):
        if passing >= SEARCH_LIMIT:
            return None
        failing, passing = passing, min(max(passing * 256, passing + 1), SEARCH_LIMIT)
    while passing - failing > max(1, passing // 10**30):
        middle = (failing + passing) // 2
        failing, passing = (failing, middle) if passes(middle) else (middle, passing)
    return passing
