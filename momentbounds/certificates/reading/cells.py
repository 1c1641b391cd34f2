"""Which cells can be features: numbers, and text with few values. Others are refused by name."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from momentbounds.certificates.reading.columns import TableColumns
from momentbounds.core.errors import InputError
from momentbounds.losses.columns import Labels, as_categories, read_labels, read_numbers
from momentbounds.numeric.floats import Floats, Indices
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import find_column, has_column, locate

_MOST_VALUES = 50
_MOST_DISTINCT_SHARE = 0.8

_DATE = re.compile(
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{2,4}|\d{4}-\d\d$|\d\d?:\d\d"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)


@dataclass(frozen=True, eq=False)
class Cells:
    """What was read of a table, by position. `matrix` holds the `numeric` columns in that order."""

    side: TableColumns
    numeric: list[int]
    matrix: Floats
    labels: dict[int, Labels]

    def __len__(self) -> int:
        return len(self.matrix)

    def column(self, position: int) -> Floats:
        return self.matrix[:, self.numeric.index(position)]


def read_cells(side: TableColumns, numeric: list[int], text: list[int]) -> Cells:
    """One pass for the numbers, and one for the text if there is any."""
    written = read_labels(side.table, list(dict.fromkeys(text)))
    labels = {at: column.without_gap_words() for at, column in written.items()}
    numeric = list(dict.fromkeys(numeric))
    if numeric:
        return Cells(side, numeric, read_numbers(side.table, numeric), labels)
    return Cells(side, [], np.empty((len(labels[text[0]].codes), 0)), labels)


def text_features(source: TableColumns, target: TableColumns, *, sketched: bool) -> list[str]:
    """The source's features that hold something other than numbers in either table."""
    names = [source.table.names[i] for i in source.features]
    found = set()
    for side in (source, target):
        # A sketch has taken a frame's booleans for numbers.
        other = {*side.contents, *(() if sketched else _booleans(side))}
        shared = (name for name in names if has_column(side.table, name))
        found |= {name for name in shared if find_column(side.table, name) in other}
    return [name for name in names if name in found]


def unreadable(name: str, sides: Sequence[TableColumns]) -> str | None:
    """Why a column cannot be a category, as far as its type tells."""
    for side in sides:
        content = side.contents.get(find_column(side.table, name))
        if content not in (None, "text"):
            return f"empty in {side.table.name}" if content == "empty" else content
    return None


def category(name: str, tables: Sequence[Cells], options: ReadOptions) -> list[Indices] | str:
    """The column's codes in both tables, or why it is no category."""
    places = [find_column(cells.side.table, name) for cells in tables]
    ours, theirs = as_categories(
        [c.labels[at] for c, at in zip(tables, places, strict=True)], options
    )
    values = {*ours.values, *theirs.values}
    is_text = [at in cells.side.contents for cells, at in zip(tables, places, strict=True)]
    if is_text[0] != is_text[1] and not values <= {"0", "1"}:
        text, numbers = (cells.side.table.name for cells in tables[:: 1 if is_text[0] else -1])
        return f"text in {text} but numbers in {numbers}"
    if 2 * sum(bool(_DATE.match(value)) for value in ours.values[:100]) > len(ours.values[:100]):
        return "dates or times"
    mostly_distinct = len(ours.values) > max(2, _MOST_DISTINCT_SHARE * len(ours.codes))
    if mostly_distinct or len(values) > _MOST_VALUES:
        return f"text with {len(values):,} different values"
    return [labels.among(sorted(values)) for labels in (ours, theirs)]


def refusal(problems: Mapping[str, str], excluded: Sequence[str]) -> InputError:
    """One message for all the columns that cannot be features, with the list to exclude."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow([*excluded, *problems])
    quoted = line.getvalue().replace("'", "'\\''")  # safe to paste into a shell
    listed = ", ".join(f"{name!r} ({reason})" for name, reason in problems.items())
    return InputError(
        f"cannot compare {listed}. No column is ignored silently: to certify without "
        f"{'it' if len(problems) == 1 else 'them'}, pass `exclude=` '{quoted}', or choose "
        "the features with `columns=`"
    )


def complete_rows(
    cells: Cells,
    numeric: Sequence[int],
    text: Sequence[int],
    *,
    drop_missing: bool,
    keep_missing: bool = False,
) -> NDArray[np.bool_]:
    """Which rows have all these cells. A gap is an error, unless it is dropped or kept."""
    table, complete = cells.side.table, np.ones(len(cells), dtype=bool)
    for at in (*numeric, *text):
        if at in text:
            missing = cells.labels[at].codes < 0
        elif (infinite := np.isinf(cells.column(at))).any():
            cell = locate(table, at, int(infinite.argmax()))
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        else:
            missing = np.isnan(cells.column(at))
        if keep_missing:
            continue
        if not drop_missing and missing.any():
            cell = locate(table, at, int(missing.argmax()))
            raise InputError(
                f"{cell} is missing; pass `drop_missing=` to leave such rows out (those of the "
                "target then count as the largest loss, unless theirs is known), or "
                "`keep_missing=` to treat a gap as a value of its own"
            )
        complete &= ~missing
    if not complete.any():
        raise InputError(
            f"{table.name}: every row has a missing value; leave columns out with `exclude=`"
        )
    return complete


def _booleans(side: TableColumns) -> list[int]:
    """A frame's booleans are categories, as they would be in a CSV file."""
    if not isinstance(side.table, ArrowSource) or side.table.read_numbers or not side.features:
        return []
    kinds = next(iter(side.table.read(side.features))).schema.types
    return [at for at, kind in zip(side.features, kinds, strict=True) if pa.types.is_boolean(kind)]
