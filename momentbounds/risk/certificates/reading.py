"""From two tables, or a table and a sketch, to the rows that a certificate is made from."""

import copy
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats, Indices
from momentbounds.core.errors import InputError
from momentbounds.moments.samples import is_sketch, load_sketch, source_name
from momentbounds.moments.sketch import MomentSketch
from momentbounds.moments.unit_map import pilot_indices
from momentbounds.numeric.order import order_predicts
from momentbounds.risk.certificates import premises
from momentbounds.risk.certificates.premises import Doubt
from momentbounds.risk.certificates.samples import (
    CertifySettings,
    Columns,
    DroppedLabels,
    RowSample,
    Sample,
)
from momentbounds.risk.columns import (
    Column,
    Labels,
    as_categories,
    check_lengths,
    named_columns,
    read_labels,
    read_numbers,
)
from momentbounds.risk.losses import LossDefinition, Losses
from momentbounds.tables.arrow import ArrowSource
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import (
    SAVED_INDEX,
    Names,
    Source,
    find_column,
    is_dask,
    places,
)
from momentbounds.tables.table import LongIntegers, open_source, position_notes, sketch_pattern

_NAMELESS = "no name"  # such as the row labels that pandas and R save
_MOST_VALUES = 50
_MOST_DISTINCT_SHARE = 0.8
_DATE = re.compile(
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{2,4}|\d{4}-\d\d$|\d\d?:\d\d"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
_LOSS_OPTIONS = ("losses", "target_losses")
_ROUND_UP = 1 + 2**-50


@dataclass(frozen=True, eq=False)
class Request:
    """How to read both tables. `roles` maps an option, such as "label", to its column's name.

    `losses` and `groups` hold an array for each table, or None.
    """

    roles: Mapping[str, str]
    losses: tuple[Any, Any]
    groups: tuple[Any, Any]
    exclude: Any
    keep_missing: bool
    loss: LossDefinition
    options: ReadOptions


class Samples(NamedTuple):
    """What was read. The `settings` have gained the map and the seed of a sketched target."""

    source: RowSample
    target: Sample
    columns: Columns
    settings: CertifySettings
    left_out: Mapping[str, str]
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class TableColumns:
    """A table with the positions of its features and roles, and what its other columns hold."""

    table: Source
    features: list[int]
    roles: dict[str, Column]
    contents: dict[int, str]
    left_out: dict[str, str]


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


def read_samples(source: Any, target: Any, request: Request, settings: CertifySettings) -> Samples:
    """The arguments of `certify` as samples with the same features."""
    for frame, option, losses, ids in zip(
        (source, target), _LOSS_OPTIONS, request.losses, request.groups, strict=True
    ):
        _refuse_other_order(frame, **{option: losses}, group=ids)
    if is_sketch(source):
        raise InputError("the source must be a table: a sketch does not hold each row's loss")
    table, sketch = open_source(source, "the source", request.options), load_sketch(target)
    if request.keep_missing and (sketch is not None or settings.reference == "uniform"):
        raise InputError(
            "`keep_missing=` suits neither a sketch nor the uniform reference; use `drop_missing=`"
        )
    if sketch is None:
        other = open_source(target, "the target", request.options)
    elif request.losses[1] is None and "target_losses" not in request.roles:
        named = sketch_pattern(sketch.columns, table).has_header
        other = Source(source_name(target, "the target's sketch"), sketch.columns, has_header=named)
    else:
        raise InputError("`target_losses=` needs the target's rows, not a sketch")
    request = replace(request, exclude=_excluded(request.exclude, (*table.names, *other.names)))
    ours, theirs = _choose(table, other, request, sketch)
    if settings.reference == "source":  # Text has a moment for each value, known only once read.
        moments = sum(1 if at in ours.contents else settings.m for at in ours.features)
        premises.refuse_too_many_moments(moments)
    else:
        premises.refuse_too_many_columns(len(ours.features))

    sample: Sample
    if sketch is None:
        rows, sample, columns, warnings = _read_both(ours, theirs, request)
        if request.keep_missing:
            rows, sample, columns = with_gaps_as_values(rows, sample, columns, settings.seed)
        warnings += premises.shared_row_warnings(rows, sample)
    else:
        rows, columns = _read_for_sketch(ours, theirs, request)
        sample, settings = premises.sketched_target(
            other.name, sketch, theirs.features, rows, settings
        )
        warnings = premises.own_sketch_warnings(rows, sketch, theirs.features)
    warnings += premises.counter_warnings(columns.numbers, rows.numbers)
    if request.losses[0] is not None and table.has_header:
        warnings += premises.leak_warnings(columns.numbers, rows, settings.ends)
    if not set(other.names) <= set(table.names):
        warnings += position_notes(table, other)
    only_theirs = {k: why for k, why in theirs.left_out.items() if not ours.table.has(k)}
    return Samples(rows, sample, columns, settings, ours.left_out | only_theirs, warnings)


def _refuse_other_order(frame: Any, **arrays: Any) -> None:
    """Values are matched to rows in order, where a pandas user may expect the index to count."""
    for option, values in arrays.items():
        if all(hasattr(x, "iloc") or (is_dask(x) and hasattr(x, "index")) for x in (frame, values)):
            ours, theirs = (x.index.compute() if is_dask(x) else x.index for x in (frame, values))
            alike = len(ours) == len(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all()
            if alike and not ours.equals(theirs):
                raise InputError(
                    f"`{option}=` has the table's index in another order; reindex it, or pass "
                    "its values to match the rows in order"
                )


def _excluded(exclude: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """One text is a list with commas between, as messages show it, unless it is a column's name."""
    if isinstance(exclude, str) and exclude not in known:
        return next(csv.reader(exclude.splitlines(), skipinitialspace=True), [])
    if exclude is None:
        return []
    return [str(exclude)] if isinstance(exclude, str | int) else list(map(str, exclude))


def _choose(
    source: Source, target: Source, request: Request, sketch: MomentSketch | None
) -> tuple[TableColumns, TableColumns]:
    """Both tables with the same features in the same order, unless the target lacks some."""
    source, target = _with_common_names(source, target, request)
    unsketched = {} if sketch is None else sketch.left_out
    for name in request.exclude:
        if not target.has(name) and name not in unsketched:
            find_column(source, name, "exclude")
    for option, name in request.roles.items():
        if option != "target_losses":
            find_column(source, name, option)
        if option in ("group", "target_losses") and sketch is None:
            find_column(target, name, option)
    ours = _side(source, request, request.options.column_names)
    if not ours.features:
        raise InputError(f"{source.name} has no column left to serve as a feature")
    theirs = _side(target, request, [source.names[i] for i in ours.features], lenient=True)
    unseen = (name for name in unsketched if not source.has(name))
    theirs.left_out.update(dict.fromkeys(unseen, "not in the sketch"))
    return ours, theirs


def _side(
    table: Source, request: Request, wanted: Sequence[str] | None, *, lenient: bool = False
) -> TableColumns:
    contents = table.non_numeric()
    present = {option: name for option, name in request.roles.items() if table.has(name)}
    roles = named_columns(table, present, request.options)
    taken = {column.position: f"named in `{option}=`" for option, column in roles.items()}
    reasons = {i: content for i, content in contents.items() if content == _NAMELESS}
    asked = {at for name in wanted or () for at in places(table.names, name)}
    reasons |= {at: SAVED_INDEX for at in table.index_positions if at not in {*asked, *reasons}}
    for name in request.exclude:
        reasons |= dict.fromkeys(places(table.names, name), "excluded")
    reasons |= taken
    if wanted is None:
        wanted = [name for i, name in enumerate(table.names) if i not in reasons]
    features = [find_column(table, n) for n in wanted if not lenient or table.has(n)]
    counts = Counter(features)
    for at in features:
        if at in reasons or counts[at] > 1:
            raise InputError(
                f"{table.name}: column {table.names[at]!r} cannot be a feature "
                f"({reasons.get(at, 'named twice')}); take it out of `columns=`"
            )
    left_out = {
        name: reasons.get(i, "not chosen")
        for i, name in enumerate(table.names)
        if i not in counts and i not in taken
    }
    return TableColumns(table, features, roles, contents, left_out)


def _with_common_names(source: Source, target: Source, request: Request) -> tuple[Source, Source]:
    """A table without names takes them, in order, from the other."""
    if not target.has_header:
        return source, _named_like(target, source, request, keep=())
    if source.has_header or set(target.names) <= set(source.names):
        return source, target
    own = [name for name in request.roles.values() if name in source.names]
    return _named_like(source, target, request, keep=own), target


def _named_like(table: Source, other: Source, request: Request, keep: Sequence[str]) -> Source:
    """It may hold all the other's columns, all without a role, or just the features."""

    def without(names: Sequence[str], unwanted: Sequence[str]) -> list[str]:
        return [name for name in names if not places(unwanted, name)]

    saved = [other.names[at] for at in other.index_positions]
    plain = without(other.names, [*request.roles.values(), *saved])
    chosen = request.options.column_names
    features = chosen or without(plain, request.exclude)
    width = len(table.names) - len(keep)
    for names in (features, plain, without(other.names, saved), other.names):
        if len(names) == width and (names is not chosen or len(plain) != width):
            given = iter(names)
            renamed = copy.copy(table)
            renamed.names = Names(name if name in keep else next(given) for name in table.names)
            return renamed
    raise InputError(
        f"{other.name} has {len(features)} feature column(s) and {table.name} has {width}; "
        "without names they are matched in order, so give both the same"
    )


def _read_both(
    source: TableColumns, target: TableColumns, request: Request
) -> tuple[RowSample, RowSample, Columns, list[str]]:
    """The rows of both tables, their features, and warnings."""
    sides = (source, target)
    problems = _unmatched(source, target, request)
    text = [n for n in _text_features(source, target, sketched=False) if n not in problems]
    problems |= {name: why for name in text if (why := _unreadable(name, sides))}
    columns = _columns(source, [name for name in text if name not in problems], list(problems))
    tables = [_read(side, columns) for side in sides]
    codes = {name: _category(name, tables, request.options) for name in columns.categories}
    problems |= {name: why for name, why in codes.items() if isinstance(why, str)}
    if problems:
        raise _refusal(problems, request.exclude)
    _check_long_integers(tables, columns)

    warnings: list[str] = []
    ids = [_group_ids(cells, given) for cells, given in zip(tables, request.groups, strict=True)]
    if ids[0] and ids[1] and (shared := len({*ids[0].values} & {*ids[1].values})):
        warnings.append(
            Doubt(
                f"{shared:,} group ID(s) occur in both tables. If they mean the same groups, the "
                "two samples are not independent and the confidence is overstated. If not, "
                "rename them."
            )
        )
    if "label" in target.roles and "prediction" not in target.roles:
        warnings.append("The target has labels but no predictions, so its labels are not used.")
    rows = []
    for i, (cells, losses) in enumerate(zip(tables, [*_losses(tables, request)], strict=True)):
        complete = _complete_rows(
            cells,
            *_places(cells.side, columns),
            drop_missing=request.options.drop_missing,
            keep_missing=request.keep_missing,
        )
        if i == 0 and (blank := complete & (np.isnan(losses.values) | losses.unpredicted)).any():
            if not request.options.drop_missing or not (complete := complete & ~blank).any():
                raise _no_loss(losses.address(int(blank.argmax())), "pass `drop_missing=`")
            warnings.append(
                Doubt(
                    f"{blank.sum():,} source row(s) without a loss were dropped. If the model "
                    "fails more often on such rows, the bound is too low. Give them the largest "
                    "loss."
                )
            )
        if i == 1 and (unpredicted := np.count_nonzero(losses.unpredicted)):
            warnings.append(
                f"{unpredicted:,} target row(s) have a label but no prediction, and count as wrong."
            )
        categories = [pair[i] for pair in codes.values() if not isinstance(pair, str)]
        rows.append(_rows(cells, columns, categories, losses, request.loss, complete, ids[i]))
    return rows[0], rows[1], columns, warnings


def _read_for_sketch(
    source: TableColumns, sketch: TableColumns, request: Request
) -> tuple[RowSample, Columns]:
    """The source's rows: those that a sketch of the same columns has seen, in the same order."""
    text = _text_features(source, sketch, sketched=True)
    problems = _unmatched(source, sketch, request)
    problems |= dict.fromkeys(text, "not numbers, so not in a sketch")
    if problems:
        raise _refusal(problems, request.exclude)
    columns, drop_missing = _columns(source, [], []), request.options.drop_missing
    shared = (name for name in sketch.table.names if source.table.has(name))
    sketched = [find_column(source.table, name) for name in shared] if drop_missing else []
    also = [at for at in sketched if at not in source.contents]
    cells = _read(source, columns, also)
    _check_long_integers([cells], columns)
    complete = _complete_rows(cells, source.features + also, [], drop_missing=drop_missing)
    (losses,) = _losses([cells], request)
    if (blank := complete & (np.isnan(losses.values) | losses.unpredicted)).any():
        raise _no_loss(losses.address(int(blank.argmax())), "remove such rows before sketching")
    ids = _group_ids(cells, request.groups[0])
    return _rows(cells, columns, [], losses, request.loss, complete, ids), columns


def _unmatched(source: TableColumns, target: TableColumns, request: Request) -> dict[str, str]:
    """The columns that only one table has and that the user has not ruled out, with the reason."""
    names, other, given = source.table.names, target.table, request.losses[0]
    lacking = [at for at in source.features if not other.has(names[at])]
    problems = {names[at]: f"not in {other.name}" for at in lacking}
    if request.options.columns is None:
        extra = (name for name, reason in target.left_out.items() if reason == "not chosen")
        problems |= dict.fromkeys(extra, f"only in {other.name}")
    elif lacking:
        find_column(other, names[lacking[0]])
    suspects = [at for at in lacking if at not in source.contents]
    if given is not None and suspects:
        losses = request.loss.given(Column.of(given, "`losses=`")).values
        for at, values in zip(suspects, read_numbers(source.table, suspects).T, strict=True):
            if np.array_equal(values, losses, equal_nan=True):
                raise InputError(
                    f"{source.table.name}: column {names[at]!r} holds the losses, so it cannot be "
                    f"a feature; pass its name, {names[at]!r}, as `losses=`"
                )
    return problems


def _text_features(source: TableColumns, target: TableColumns, *, sketched: bool) -> list[str]:
    """The source's features that hold something other than numbers in either table."""
    names = [source.table.names[i] for i in source.features]
    found = set()
    for side in (source, target):
        # A sketch has taken a frame's booleans for numbers.
        other = {*side.contents, *(() if sketched else _booleans(side))}
        shared = (name for name in names if side.table.has(name))
        found |= {name for name in shared if find_column(side.table, name) in other}
    return [name for name in names if name in found]


def _unreadable(name: str, sides: Sequence[TableColumns]) -> str | None:
    """Why a column cannot be a category, as far as its type tells."""
    for side in sides:
        content = side.contents.get(find_column(side.table, name))
        if content not in (None, "text"):
            return f"empty in {side.table.name}" if content == "empty" else content
    return None


def _booleans(side: TableColumns) -> list[int]:
    """A frame's booleans are categories, as they would be in a CSV file."""
    if not isinstance(side.table, ArrowSource) or side.table.read_numbers or not side.features:
        return []
    kinds = next(iter(side.table.read(side.features))).schema.types
    return [at for at, kind in zip(side.features, kinds, strict=True) if pa.types.is_boolean(kind)]


def _category(name: str, tables: Sequence[Cells], options: ReadOptions) -> list[Indices] | str:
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


def _refusal(problems: Mapping[str, str], excluded: Sequence[str]) -> InputError:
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


def _columns(source: TableColumns, text: Sequence[str], refused: Sequence[str]) -> Columns:
    names = (source.table.names[at] for at in source.features)
    others = {*text, *refused}
    return Columns(tuple(name for name in names if name not in others), tuple(text))


def _places(side: TableColumns, columns: Columns) -> tuple[list[int], list[int]]:
    return (
        [find_column(side.table, name) for name in columns.numbers],
        [find_column(side.table, name) for name in columns.categories],
    )


def _read(side: TableColumns, columns: Columns, also: Sequence[int] = ()) -> Cells:
    """One pass for the numbers, with the features first, and one for the text if there is any."""
    numeric, text = _places(side, columns)
    labels = {at: cells.without_gap_words() for at, cells in read_labels(side.table, text).items()}
    if numeric := list(dict.fromkeys([*numeric, *also])):
        return Cells(side, numeric, read_numbers(side.table, numeric), labels)
    return Cells(side, [], np.empty((len(labels[text[0]].codes), 0)), labels)


def _check_long_integers(tables: Sequence[Cells], columns: Columns) -> None:
    shared = LongIntegers(moments_only=True)
    for cells in tables:
        features = cells.matrix[:, : len(columns.numbers)]
        ends = np.array([np.fmin.reduce(features), np.fmax.reduce(features)])
        shared.check(cells.side.table, _places(cells.side, columns)[0], ends)


def _complete_rows(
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
            cell = table.address(at, int(infinite.argmax()))
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        else:
            missing = np.isnan(cells.column(at))
        if keep_missing:
            continue
        if not drop_missing and missing.any():
            cell = table.address(at, int(missing.argmax()))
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


def _losses(tables: Sequence[Cells], request: Request) -> Iterator[Losses]:
    """Each table's losses: those given for it, or else those of its own columns."""
    named = [cells.side.roles for cells in tables]
    pairs = [[own[role] for role in ("label", "prediction") if role in own] for own in named]
    for cells, own, pair, option, given in zip(
        tables, named, pairs, _LOSS_OPTIONS, request.losses, strict=False
    ):
        column = own.get(option) or own.get("losses")
        if column := column if given is None else Column.of(given, f"`{option}=`"):
            losses = request.loss.given(column)
            check_lengths(cells.side.table, len(cells), column.table, len(losses.values))
            yield losses
        elif len(pair) == 2:
            beside = [column for other in pairs if other is not pair for column in other]
            yield from request.loss.compared(*pair, beside=beside)
        else:
            yield Losses(np.full(len(cells), np.nan), str, False)


def _no_loss(cell: str, remedy: str) -> InputError:
    return InputError(
        f"{cell} is missing, and a source row needs a loss within `loss_range=`; fill it in, "
        f"or {remedy}"
    )


def _group_ids(cells: Cells, given: Any) -> Labels | None:
    table, column = cells.side.table, cells.side.roles.get("group")
    if given is not None:
        column = Column.of(given, f"`group=` for {table.name}")
        check_lengths(table, len(cells), column.table, len(column.ids.codes))
    return None if column is None else column.groups("group")


def _rows(
    cells: Cells,
    columns: Columns,
    categories: Sequence[Indices],
    found: Losses,
    loss: LossDefinition,
    complete: NDArray[np.bool_],
    ids: Labels | None,
) -> RowSample:
    losses, dropped = _on_unit_interval(found.values, loss), len(cells) - int(complete.sum())
    kept = complete if dropped else slice(None)
    codes = np.array(categories, dtype=np.intp).reshape(len(categories), len(cells)).T
    known = np.flatnonzero(~complete & ~np.isnan(losses))
    return RowSample(
        cells.side.table.name,
        cells.matrix[kept, : len(columns.numbers)],
        codes[kept],
        losses[kept],
        dropped,
        None if ids is None else ids.codes[kept],
        None if ids is None else np.bincount(ids.codes),
        complete if dropped else None,
        DroppedLabels(losses[known], known[:0] if ids is None else ids.codes[known]),
        order_predicts(found.values, found.errors, None if ids is None else ids.codes),
    )


def _on_unit_interval(values: Floats, loss: LossDefinition) -> Floats:
    low, high = loss.loss_range
    if (low, high) == (0, 1):
        return values
    return np.minimum((values - low) / (high - low) * _ROUND_UP, 1.0)


def with_gaps_as_values(
    source: RowSample, target: RowSample, columns: Columns, seed: int
) -> tuple[RowSample, RowSample, Columns]:
    """Each numeric column with gaps is filled, and gains a category that marks them.

    A gap in a text column already has a code of its own.
    """
    gapped = np.flatnonzero(np.isnan(source.numbers).any(0) | np.isnan(target.numbers).any(0))
    # Only the pilot may shape the features.
    pilot = source.numbers[source.split(pilot_indices(source.unit_count, seed))[0]]
    fills = np.array([_middle(values[~np.isnan(values)]) for values in pilot.T])

    def filled(table: RowSample) -> RowSample:
        gaps = np.isnan(table.numbers)
        return replace(
            table,
            numbers=np.where(gaps, fills, table.numbers),
            categories=np.hstack([table.categories, gaps[:, gapped]]),
        )

    marks = tuple(f"{columns.numbers[at]} is missing" for at in gapped)
    return filled(source), filled(target), replace(columns, categories=columns.categories + marks)


def _middle(values: Floats) -> float:
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0
