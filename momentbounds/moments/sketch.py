"""A summary of any number of rows that merges, and saves to a few kilobytes."""

import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import refuse_blurred_array, unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.options import checked_options
from momentbounds.core.report import Block, Heading, Paragraph, Table, remark_blocks
from momentbounds.core.result import Result, json_data
from momentbounds.core.validate import whole_number
from momentbounds.core.wording import first_few
from momentbounds.moments.content import Content
from momentbounds.moments.running import RunningMoments, SampleSummary
from momentbounds.moments.sketch_file import checksum, damaged, read_document, write_document
from momentbounds.moments.unit_map import UnitMap, is_linear
from momentbounds.numeric.floats import Floats

LARGEST_M = 16
_COLUMNS_SHOWN = 40


@checked_options
class MomentSketch(Result):
    """Moments to order 2m of named columns on a unit map, with counts and extremes.

    `update` and `merge` change the sketch in place. `seed` and `fingerprint` identify the pilot
    rows that made the map, and are None if no rows did. `rows` counts the rows in the moments,
    `dropped` those left out for a missing value, and `left_out` gives each unused column's reason.
    `notes` are remarks on the call that made the sketch. They are neither saved nor merged.

    >>> sketch = MomentSketch(["x"], UnitMap.linear((0, 4)), m=1)
    >>> sketch.update([1, 3, 9])
    >>> sketch.rows, sketch.legendre.shape, sketch.above.tolist()
    (3, (1, 2), [1])
    """

    notes: tuple[str, ...] = ()

    def __init__(
        self,
        columns: Sequence[str],
        unit_map: UnitMap,
        *,
        m: int = 5,
        seed: int | None = None,
        fingerprint: str | None = None,
    ) -> None:
        self.columns, self.unit_map = checked_columns(columns, unit_map), unit_map
        self.m = whole_number("m", m, 1, LARGEST_M)
        if (seed is None) != (fingerprint is None):
            raise InputError("`seed=` and `fingerprint=` go together; give both or neither")
        self.seed = None if seed is None else whole_number("seed", seed, 0)
        self.fingerprint = fingerprint
        self.rows = self.dropped = 0
        self.left_out: dict[str, str] = {}
        self._moments = RunningMoments(unit_map, 2 * self.m)
        # A mark for each table that was merged in, and the content of the rows from `update`.
        self._marks: set[str] = set()
        self._content, self._origin = Content(), secrets.token_hex()

    def empty(self) -> Self:
        """A sketch without rows that merges with this one."""
        return type(self)(
            self.columns, self.unit_map, m=self.m, seed=self.seed, fingerprint=self.fingerprint
        )

    @checked_options
    def update(self, rows: ArrayLike, *, dropped: int = 0) -> None:
        """Add an array of shape (rows, d), or a frame with these columns. An error adds nothing.

        `dropped` counts the rows that the caller left out for missing values.
        """
        self._content += self._add_rows(rows, whole_number("dropped", dropped, 0))

    def merge(self, other: "MomentSketch") -> None:
        """Add the rows of `other`, which stays as it is and must have this map, columns and m.

        It is refused if both hold the same table.
        """
        if not isinstance(other, MomentSketch):
            raise InputError("only a sketch can be merged; open a file with MomentSketch.load")
        difference = map_difference(self.columns, self.unit_map, other.columns, other.unit_map)
        if not difference and self.m != other.m:
            difference = f"one has m = {self.m} and the other m = {other.m}"
        if not difference and len({self.fingerprint, other.fingerprint} - {None}) > 1:
            difference = "their maps were fitted to different pilot rows"
        if difference:
            raise InputError(
                f"the sketches cannot be merged: {difference}; make one with `like=` the other"
            )
        held, added = self._tables(), other._tables()
        if not held.isdisjoint(added):
            raise InputError(
                "some or all of its rows are already in the sketch, and would count twice; "
                "give each table once, by itself or within one sketch"
            )
        self._marks, self._content = held, Content()
        self._marks |= added
        self._add_moments(other)
        self.left_out |= other.left_out
        if self.fingerprint is None:
            self.seed, self.fingerprint = other.seed, other.fingerprint

    def _add_rows(self, rows: ArrayLike, dropped: int) -> Content:
        block = checked_rows(rows, self.columns)
        self._moments.update(block)
        self.rows += len(block)
        self.dropped += dropped
        return Content.of(block)

    def _add_moments(self, other: "MomentSketch") -> None:
        self._moments.merge(other._moments)
        self.rows += other.rows
        self.dropped += other.dropped

    def _tables(self) -> set[str]:
        """The marks of all rows. A stream keeps its first, which ties its later states to it."""
        if not self._content.rows:
            return self._marks
        marks = self._marks | {self._content.mark(self._origin)}
        self._marks = self._marks or marks
        return marks

    def summary(self, name: str = "the sketch") -> SampleSummary:
        """The Legendre and central moments so far, to order 2m."""
        if not self.rows:
            raise InputError(f"{name} has no rows yet; add some with update()")
        return self._moments.summary(
            name, self.columns, dropped=self.dropped, left_out=dict(self.left_out)
        )

    @property
    def legendre(self) -> Floats:
        """The Legendre moments of the mapped columns, in shape (d, 2m)."""
        return self.summary().legendre

    @property
    def minimum(self) -> Floats:
        """Each column's smallest value, in its own units."""
        return self._moments.state()["minimum"]

    @property
    def maximum(self) -> Floats:
        """Each column's largest value, in its own units."""
        return self._moments.state()["maximum"]

    @property
    def below(self) -> NDArray[np.int64]:
        """How many values of each column lay below the map. They count as 0."""
        return self._moments.state()["below"]

    @property
    def above(self) -> NDArray[np.int64]:
        """How many values of each column lay above the map. They count as 1."""
        return self._moments.state()["above"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sketch as JSON. If that fails, an existing file stays whole."""
        if not self.rows:
            raise InputError("the sketch has no rows to save; add some with update()")
        state = json_data(self._moments.state()) | {"tables": sorted(self._tables())}
        write_document(path, self._description() | state)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        document = read_document(path)
        try:
            return cls._restored(document)
        except InputError as error:
            raise damaged(path, str(error)) from None
        except (KeyError, TypeError, ValueError, OverflowError):
            raise damaged(path, "a field is missing or of the wrong kind") from None

    def to_dict(self) -> dict[str, Any]:
        """The attributes as strict JSON data. This is a report: `save` writes the file."""
        names = ("rows", "minimum", "maximum", "below", "above")
        found = {name: json_data(getattr(self, name)) for name in names}
        legendre = self.legendre.tolist() if self.rows else None
        return self._description() | found | {"legendre": legendre, "remarks": list(self.remarks)}

    def report(self) -> list[Block]:
        sample = self.summary() if self.rows else None
        return sketch_report(sample, self.unit_map, self.m, self.seed) + remark_blocks(*self.notes)

    def __repr__(self) -> str:
        return f"<MomentSketch of {self.rows:,} rows, m={self.m}, columns={list(self.columns)}>"

    def _description(self) -> dict[str, Any]:
        names = ("columns", "m", "dropped", "left_out", "seed", "fingerprint", "unit_map")
        return {name: json_data(getattr(self, name)) for name in names}

    @classmethod
    def _restored(cls, document: Mapping[str, Any]) -> Self:
        knots, levels = (
            tuple(tuple(map(float, column)) for column in document["unit_map"][part])
            for part in ("knots", "levels")
        )
        options = {name: document[name] for name in ("m", "seed", "fingerprint")}
        sketch = cls(document["columns"], UnitMap(knots, levels), **options)
        sketch._moments = RunningMoments.from_state(sketch.unit_map, document)
        sketch.rows = whole_number("rows", document["rows"])
        sketch.dropped = whole_number("dropped", document["dropped"], 0)
        sketch.left_out = dict(document["left_out"])
        sketch._marks = set(map(str, document.get("tables") or [checksum(document)[:16]]))
        if np.shape(document["chebyshev"])[1] != 2 * sketch.m:
            raise InputError("its moments do not reach order 2m")
        return sketch


def checked_columns(columns: Sequence[str], unit_map: UnitMap) -> tuple[str, ...]:
    """One distinct name for each column of the map."""
    if not isinstance(unit_map, UnitMap):
        raise InputError("a sketch needs a UnitMap, such as UnitMap.linear([(0, 1), (0, 40)])")
    names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
    if not len(names) == len(set(names)) == len(unit_map.knots):
        raise InputError(
            f"a sketch needs a distinct name for each of its map's {len(unit_map.knots)} "
            f"column(s), not {list(names)}"
        )
    return names


def checked_rows(rows: Any, columns: tuple[str, ...]) -> Floats:
    """Finite numbers of shape (rows, d). A frame's named columns are taken by name."""
    labels = list(getattr(rows, "column_names", getattr(rows, "columns", ())))
    if any(isinstance(label, str) for label in labels):
        present = set(labels)
        if absent := [name for name in columns if name not in present]:
            raise InputError(f"the rows have no column {absent[0]!r}, which the sketch needs")
        parts = [np.asarray(unmasked(rows[name])) for name in columns]
        for name, part in zip(columns, parts, strict=True):
            refuse_blurred_array(part, f"column {name!r}")
        rows = np.column_stack(parts)
    rows = unmasked(rows)
    refuse_blurred_array(rows, "the rows")
    try:
        given = np.asarray(rows)
        if given.dtype.kind not in "biufO":
            raise TypeError
        block = given.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise InputError("the rows must be a rectangle of real numbers") from None
    if block.ndim == 1 and (len(columns) == 1 or not block.size):
        block = block.reshape(-1, len(columns))
    if block.ndim != 2 or block.shape[1] != len(columns):
        raise InputError(f"the sketch takes shape (rows, {len(columns)}), not {block.shape}")
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        fault = "missing" if np.isnan(block[row, column]) else "infinite"
        raise InputError(
            f"column {columns[column]!r}, row {row + 1} is {fault}; correct it or remove the row"
        )
    return np.asarray(block)


def map_difference(
    columns: Sequence[str], unit_map: UnitMap, other_columns: Sequence[str], other_map: UnitMap
) -> str | None:
    """The first difference between two sets of mapped columns, in words."""
    if tuple(columns) != tuple(other_columns):
        if lone := set(columns) ^ set(other_columns):
            return f"only one has column {min(lone)!r}"
        return "their columns are in different orders"
    for j, name in enumerate(columns):
        own, other = ((each.knots[j], each.levels[j]) for each in (unit_map, other_map))
        if own != other:
            first, second = _shape(own[0]), _shape(other[0])
            how = f"{first} and {second}" if first != second else "different knots or levels"
            return f"their maps of column {name!r} differ ({how})"
    return None


def _shape(knots: tuple[float, ...]) -> str:
    return f"{f'{len(knots)} knots' if len(knots) > 2 else 'linear'} on {knots[0]}:{knots[-1]}"


def sketch_report(
    sample: SampleSummary | None, unit_map: UnitMap, m: int, seed: int | None
) -> list[Block]:
    """What a sketch holds. `sample` is None while it has no rows."""
    heading = Heading(f"Moment sketch, m = {m} (moments to order {2 * m})")
    if sample is None:
        return [heading, Paragraph("It has no rows yet.")]
    d = len(sample.columns)
    notes = [f"Rows: {sample.rows:,}. Columns: {d:,}."]
    if sample.dropped:
        notes[0] += f" Rows dropped for missing values: {sample.dropped:,}."
    if sample.left_out:
        reasons = [f"{name or 'a column'} ({why})" for name, why in sample.left_out.items()]
        notes.append(f"Left out: {first_few(reasons, _COLUMNS_SHOWN)}.")
    if seed is not None:
        notes.append(f"The map goes through quantiles of pilot rows, chosen with seed {seed}.")
    else:
        notes.append(f"The map is {'linear' if is_linear(unit_map) else 'piecewise linear'}.")
    if beyond := int(sample.below.sum() + sample.above.sum()):
        notes.append(f"Values below or above the map count as its ends: {beyond:,} in all.")
    rows = [_row(sample, j, ends) for j, ends in enumerate(unit_map.supports[:_COLUMNS_SHOWN])]
    if d > _COLUMNS_SHOWN:
        rows.append((f"and {d - _COLUMNS_SHOWN:,} more",))
    header = ("column", "minimum", "maximum", "map", "below", "above")
    return [heading, *remark_blocks(*notes), Table(header, rows, "lrrlrr")]


def _row(sample: SampleSummary, j: int, ends: tuple[float, float]) -> tuple[str, ...]:
    least, most = sample.minimum[j], sample.maximum[j]
    # A column far from zero needs more digits to show its range.
    digits = min(5 + len(f"{abs(least) / (most - least):.0f}"), 15) if most > least else 15
    minimum, maximum, low, high = (f"{value:.{digits}g}" for value in (least, most, *ends))
    counts = (f"{count[j]:,}" for count in (sample.below, sample.above))
    return sample.columns[j], minimum, maximum, f"{low} to {high}", *counts
