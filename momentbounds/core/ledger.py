"""The ledger that delta is spent from. No other code divides delta."""

from fractions import Fraction


class Budget:
    """The probability that a claim may fail. It is either divided into named parts, or spent.

    By the union bound, limits that take their levels from one budget all hold together with
    probability 1 - `delta`. A budget refuses any use that would make this false.

    >>> claim = Budget(0.1)
    >>> low, high = claim.split("low end", "high end")
    >>> low.spend(), high.spend(cases=5), claim.spends()
    (0.05, 0.01, {('low end',): Fraction(1, 2), ('high end',): Fraction(1, 2)})
    """

    def __init__(self, delta: float, name: str = "delta") -> None:
        self._delta, self._name = delta, name
        self._left = Fraction(1)
        self._spent = False
        self._parts: dict[str, tuple[Fraction, Budget]] = {}

    def part(self, name: str, share: float) -> "Budget":
        """Sets aside a share of the whole. It is read as it prints, so 0.1 and 0.9 make 1."""
        return self._set_aside(name, Fraction(repr(share)), self._delta * share)

    def split(self, *names: str, among: int | None = None) -> list["Budget"]:
        """Divides the whole into equal parts. With `among`, the names take only some of them."""
        parts = len(names) if among is None else among
        return [self._set_aside(name, Fraction(1, parts), self._delta / parts) for name in names]

    def split_so_far(self, *names: str) -> list["Budget"]:
        """Equal parts for the k names seen so far, where a later look may see more.

        The j-th name to appear is owed 1 / (j (j + 1)), and all of these add up to 1. Each gets
        what the last is owed, so their order need not be known.
        """
        return self.split(*names, among=len(names) * (len(names) + 1))

    def spend(self, cases: int = 1) -> float:
        """Uses the whole for `cases` limits that must all hold, and gives the level of each."""
        self._withdraw(Fraction(1), "a limit")
        self._spent = True
        return self._delta / cases

    def rehearsal(self) -> "Budget":
        """An unrecorded copy, for trying a limit on data that the claim takes as given."""
        return Budget(self._delta, f"a rehearsal of {self._name}")

    def spends(self) -> dict[tuple[str, ...], Fraction]:
        """The share of delta that each limit took, by the names that lead to it."""
        if self._spent:
            return {(): Fraction(1)}
        return {
            (name, *path): share * inner
            for name, (share, part) in self._parts.items()
            for path, inner in part.spends().items()
        }

    def __getitem__(self, name: str) -> "Budget":
        return self._parts[name][1]

    def _set_aside(self, name: str, share: Fraction, delta: float) -> "Budget":
        if name in self._parts:
            raise RuntimeError(f"{self._name} already has a part called {name!r}")
        self._withdraw(share, repr(name))
        self._parts[name] = share, Budget(delta, name)
        return self[name]

    def _withdraw(self, share: Fraction, purpose: str) -> None:
        if not 0 < share <= self._left:
            raise RuntimeError(
                f"{self._name} is overdrawn: {purpose} asks for {share}, and {self._left} is left"
            )
        self._left -= share
