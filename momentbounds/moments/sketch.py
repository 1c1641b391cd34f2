"""A summary of any number of rows that merges, and its file of a few kilobytes."""

import hashlib
import json
import os
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentbounds.core.arrays import Floats, refuse_blurred_array, unmasked
from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing, same_file
from momentbounds.core.result import (
    Block,
    Heading,
    Paragraph,
    Result,
    Table,
    first_few,
    json_data,
    remark_blocks,
)
from momentbounds.core.validate import checked_options, whole_number
from momentbounds.moments.running import RunningMoments, SampleSummary
from momentbounds.moments.unit_map import UnitMap, is_linear, split_mix

LARGEST_M = 16
_COLUMNS_SHOWN = 40
_FORMAT, _VERSION = "momentbounds-sketch", 1
_FIRST_LINES = f'{{\n "format": "{_FORMAT}",\n'.encode()
_MOST_BYTES = 1 << 28
_VARIED = 8  # distinct rows
_LEAST_UNUSUAL = 16  # rows other than the commonest
_BASE, _WORD = 0x9E3779B97F4A7C15, 2**64
_CACHED_CELLS = 1 << 15
_HELD = (
    "some or all of these rows are already in the sketch, and would count twice; "
    "give each table once, by itself or within one sketch"
)


@dataclass(frozen=True)
class Content:
    """A digest of rows, by which a sketch knows its tables. `a + b` is a's rows and then b's.

    Modulo 2^64, `total` sums the rows' hashes h_i, and `ordered` sums h_i base^i. That and the
    `counts` of each hash are complete only while there are fewer than `_VARIED` distinct rows.
    Sketch files store the `mark`, so the way it is computed may not change.
    """

    rows: int = 0
    total: int = 0
    ordered: int = 0
    counts: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, block: Floats) -> "Content":
        hashes, ordered = _row_hashes(block), 0
        for part in hashes[: 4 * _VARIED], hashes:  # The first rows usually spare a long sort.
            values, counts = (each[:_VARIED] for each in np.unique(part, return_counts=True))
            if len(values) == _VARIED:
                break
        else:
            ordered = int(np.full(len(hashes), _BASE, np.uint64).cumprod() @ hashes)
        tally = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return cls(len(block), int(hashes.sum()), ordered, tally)

    def __add__(self, other: "Content") -> "Content":
        return Content(
            self.rows + other.rows,
            (self.total + other.total) % _WORD,
            (self.ordered + other.ordered * pow(_BASE, self.rows, _WORD)) % _WORD,
            self.counts + other.counts if len(self.counts) < _VARIED else self.counts,
        )

    def mark(self, origin: str) -> str:
        """What only a copy of these rows shares. The plainer they are, the more must agree."""
        known = f"{self.rows} {self.total}"
        if len(self.counts) < _VARIED:
            known += f" {self.ordered}"
            if self.rows - max(self.counts.values()) < _LEAST_UNUSUAL:
                known += f" {origin}"
        return hashlib.sha256(known.encode()).hexdigest()[:16]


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
    _given: frozenset[str] = frozenset()  # the marks that were merged in or loaded

    def __init__(
        self,
        columns: Sequence[str],
        unit_map: UnitMap,
        *,
        m: int = 5,
        seed: int | None = None,
        fingerprint: str | None = None,
    ) -> None:
        if not isinstance(unit_map, UnitMap):
            raise InputError("a sketch needs a UnitMap, such as UnitMap.linear([(0, 1), (0, 40)])")
        names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
        if not len(names) == len(set(names)) == len(unit_map.knots):
            raise InputError(
                f"a sketch needs a distinct name for each of its map's {len(unit_map.knots)} "
                f"column(s), not {list(names)}"
            )
        self.columns, self.unit_map = names, unit_map
        self.m = whole_number("m", m, 1, LARGEST_M)
        if (seed is None) != (fingerprint is None):
            raise InputError("`seed=` and `fingerprint=` go together; give both or neither")
        self.seed = None if seed is None else whole_number("seed", seed, 0)
        self.fingerprint = fingerprint
        self.dropped = 0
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

        `dropped` counts the rows that the caller left out for missing values. Calls may repeat
        each other's rows, but not a table that was sketched, merged in or loaded.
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
            raise InputError(_HELD)
        self._marks, self._content = held, Content()
        self._marks |= added
        self._given |= added
        self._add_moments(other)
        self.left_out |= other.left_out
        if self.fingerprint is None:
            self.seed, self.fingerprint = other.seed, other.fingerprint

    def _add_rows(self, rows: ArrayLike, dropped: int) -> Content:
        block = _checked_rows(rows, self.columns)
        content = Content.of(block)
        if content.rows and content.mark("") in self._given:
            raise InputError(_HELD)
        self._moments.update(block)
        self.dropped += dropped
        return content

    def _add_moments(self, other: "MomentSketch") -> None:
        self._moments.merge(other._moments)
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
    def rows(self) -> int:
        return self._moments.rows

    @property
    def legendre(self) -> Floats:
        """The Legendre moments of the mapped columns, in shape (d, 2m)."""
        return self.summary().legendre

    @property
    def minimum(self) -> Floats:
        """Each column's smallest value, in its own units."""
        return self._moments.minimum.copy()

    @property
    def maximum(self) -> Floats:
        """Each column's largest value, in its own units."""
        return self._moments.maximum.copy()

    @property
    def below(self) -> NDArray[np.int64]:
        """How many values of each column lay below the map. They count as 0."""
        return self._moments.below.copy()

    @property
    def above(self) -> NDArray[np.int64]:
        """How many values of each column lay above the map. They count as 1."""
        return self._moments.above.copy()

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
            raise _damaged(path, str(error)) from None
        except (KeyError, TypeError, ValueError, OverflowError):
            raise _damaged(path, "a field is missing or of the wrong kind") from None

    def to_dict(self) -> dict[str, Any]:
        """The attributes as strict JSON data. This is a report: `save` writes the file."""
        names = ("rows", "minimum", "maximum", "below", "above")
        found = {name: json_data(getattr(self, name)) for name in names}
        legendre = self.legendre.tolist() if self.rows else None
        return self._description() | found | {"legendre": legendre, "remarks": list(self.remarks)}

    def report(self) -> list[Block]:
        heading = Heading(f"Moment sketch, m = {self.m} (moments to order {2 * self.m})")
        if not self.rows:
            return [heading, Paragraph("It has no rows yet."), *remark_blocks(*self.notes)]
        d = len(self.columns)
        notes = [f"Rows: {self.rows:,}. Columns: {d:,}."]
        if self.dropped:
            notes[0] += f" Rows dropped for missing values: {self.dropped:,}."
        if self.left_out:
            reasons = [f"{name or 'a column'} ({why})" for name, why in self.left_out.items()]
            notes.append(f"Left out: {first_few(reasons, _COLUMNS_SHOWN)}.")
        if self.seed is not None:
            notes.append(
                f"The map goes through quantiles of pilot rows, chosen with seed {self.seed}."
            )
        else:
            notes.append(
                f"The map is {'linear' if is_linear(self.unit_map) else 'piecewise linear'}."
            )
        if beyond := int(self.below.sum() + self.above.sum()):
            notes.append(f"Values below or above the map count as its ends: {beyond:,} in all.")
        rows = [self._row(j) for j in range(min(d, _COLUMNS_SHOWN))]
        if d > _COLUMNS_SHOWN:
            rows.append((f"and {d - _COLUMNS_SHOWN:,} more",))
        table = Table(("column", "minimum", "maximum", "map", "below", "above"), rows, "lrrlrr")
        return [heading, *remark_blocks(*notes), table, *remark_blocks(*self.notes)]

    def _row(self, j: int) -> tuple[str, ...]:
        least, most, knots = self.minimum[j], self.maximum[j], self.unit_map.knots[j]
        # A column far from zero needs more digits to show its range.
        digits = min(5 + len(f"{abs(least) / (most - least):.0f}"), 15) if most > least else 15
        minimum, maximum, low, high = (
            f"{x:.{digits}g}" for x in (least, most, knots[0], knots[-1])
        )
        counts = (f"{count[j]:,}" for count in (self.below, self.above))
        return self.columns[j], minimum, maximum, f"{low} to {high}", *counts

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
        whole_number("rows", document["rows"])
        sketch.dropped = whole_number("dropped", document["dropped"], 0)
        sketch.left_out = dict(document["left_out"])
        sketch._marks = set(map(str, document.get("tables") or [_checksum(document)[:16]]))
        sketch._given = frozenset(sketch._marks)
        if np.shape(document["chebyshev"])[1] != 2 * sketch.m:
            raise InputError("its moments do not reach order 2m")
        return sketch


def _checked_rows(rows: Any, columns: tuple[str, ...]) -> Floats:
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


def check_output(
    path: str | os.PathLike[str], like: str | None = None, sources: Sequence[str] = ()
) -> None:
    """Refuse, before a long run, a path that cannot be written or holds something else."""
    name = os.fspath(path)
    check_destination(name)
    if os.path.isfile(name) and os.path.getsize(name) and not _holds_sketch(name):
        raise InputError(f"{name} exists and is not a sketch; choose another name for the output")
    # A sketch among the sources may be replaced, since the new one holds all its rows.
    if like and same_file(name, like) and not any(same_file(name, each) for each in sources):
        raise InputError(
            f"{name} is the `like=` sketch, and replacing it would lose its rows; choose another "
            "name for the output, or list it among the files to add to it"
        )


def _holds_sketch(path: str | os.PathLike[str]) -> bool:
    """Whether an existing file is a sketch, even a damaged one, and not some other JSON."""
    if os.path.getsize(path) > _MOST_BYTES:
        return False
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return content.startswith(_FIRST_LINES) and content.count(_FORMAT.encode()) == 1
    return isinstance(document, dict) and document.get("format") == _FORMAT


def write_document(path: str | os.PathLike[str], body: Mapping[str, Any]) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    document = {"format": _FORMAT, "version": _VERSION, **body}
    document["checksum"] = _checksum(document)
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False, separators=(',', ':'))}"
        for key, value in document.items()
    )
    with replacing(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii"))


def read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a sketch file whose format, version and checksum are in order."""
    name = os.fspath(path)
    foreign = InputError(f"{name} is not a sketch file; make one with `momentbounds sketch`")
    try:
        if os.path.getsize(path) > _MOST_BYTES:
            raise foreign
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        if _FORMAT.encode() in content or not content.strip():
            raise _damaged(path, "it is cut short or is no longer JSON") from None
        raise foreign from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise foreign
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(
            f"{name} is a sketch of version {version}, and this release reads up to version "
            f"{_VERSION}; upgrade momentbounds"
        )
    if document.pop("checksum", None) != _checksum(document) or version != _VERSION:
        raise _damaged(path, "its checksum does not match its contents")
    return document


def _damaged(path: str | os.PathLike[str], why: str) -> InputError:
    """The error for a sketch file that cannot be trusted."""
    return InputError(
        f"{os.fspath(path)} is damaged: {why}; copy it again, or sketch the data anew"
    )


def _checksum(document: Mapping[str, Any]) -> str:
    # It covers the values, not their spelling, since editors reorder keys and write 1.0 as 1.
    def number(text: str) -> float:
        return float(text) + 0.0

    values = json.loads(json.dumps(document), parse_int=number, parse_float=number)
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _row_hashes(block: Floats) -> NDArray[np.uint64]:
    weights = split_mix(np.arange(1, block.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes, step = np.empty(len(block), np.uint64), max(256, _CACHED_CELLS // len(weights))
    for start in range(0, len(block), step):
        bits = block[start : start + step].view(np.uint64)
        folded = bits >> np.uint64(32)  # Round numbers differ only in their top bits.
        folded ^= bits
        hashes[start : start + step] = split_mix(np.einsum("ij,j->i", folded, weights))
    return hashes
