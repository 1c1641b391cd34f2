"""From two tables, or a table and a sketch, to the rows that a certificate is made from."""

import copy
import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from momentbounds.core.arrays import Floats, Indices, Mask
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
    FEW_BLANK_ROWS,
    SAVED_INDEX,
    Names,
    Source,
    find_column,
    is_dask,
    places,
    unclear_blanks,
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
_MOST_UNIFORM_COLUMNS = 500
_DROPPED_LOSSES = (
    "{:,} source row(s) without a loss were dropped. If the model fails more often on such rows, "
    "the bound is too low. Give them the largest loss."
)
_ROUND_UP = 1 + 2**-50


@dataclass(frozen=True, eq=False)
class Request:
    """How to read both tables. `roles` maps an option, such as "label", to its column's name.

    `arrays` holds for each table the options that were given as values instead.
    """

    roles: Mapping[str, str]
    arrays: tuple[Mapping[str, Any], Mapping[str, Any]]
    exclude: Any
    keep_missing: bool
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
class _Side:
    """One of the two tables, and what each of its columns is for.

    Attributes:
        features: Their positions, by the names that they have in the source.
        roles: The column or the array of each option.
        contents: What each column that is not numeric holds, by position.
    """

    table: Source
    features: dict[str, int]
    roles: dict[str, Column]
    contents: dict[int, str]
    left_out: dict[str, str]


def read_samples(source: Any, target: Any, request: Request, settings: CertifySettings) -> Samples:
    """The arguments of `certify` as samples with the same features."""
    for frame, arrays in zip((source, target), request.arrays, strict=True):
        _refuse_other_order(frame, arrays)
    if is_sketch(source):
        raise InputError("the source must be a table: a sketch does not hold each row's loss")
    table, sketch = open_source(source, "the source", request.options), load_sketch(target)
    if request.keep_missing and (sketch is not None or settings.reference == "uniform"):
        raise InputError(
            "`keep_missing=` suits neither a sketch nor the uniform reference; use `drop_missing=`"
        )
    if sketch is None:
        other = open_source(target, "the target", request.options)
        has_labels = any(name in other.names for name in request.roles.values())
        if len(lines := other.blank_rows()) > (0 if has_labels else FEW_BLANK_ROWS):
            raise unclear_blanks(other.name, lines)
    elif "target_losses" in (*request.arrays[1], *request.roles):
        raise InputError("`target_losses=` needs the target's rows, not a sketch")
    else:
        name = source_name(target, "the target's sketch")
        other = replace(sketch_pattern(sketch.columns, table), name=name)
    request = replace(request, exclude=_excluded(request.exclude, (*table.names, *other.names)))
    ours, theirs = _choose(table, other, request, sketch)
    if settings.reference == "source":  # Text has a moment for each value, known only once read.
        moments = sum(1 if at in ours.contents else settings.m for at in ours.features.values())
        premises.refuse_too_many_moments(moments)
    elif len(ours.features) > _MOST_UNIFORM_COLUMNS:
        raise InputError(
            f"the uniform reference takes at most {_MOST_UNIFORM_COLUMNS} columns, not "
            f"{len(ours.features):,}; choose some with `columns=`"
        )
    loss, sketched = settings.loss, sketch is not None
    columns, codes = _feature_kinds(ours, theirs, request, loss, sketched)
    samples, warnings = _read_rows(ours, theirs, columns, codes, request, loss, sketched)

    sample: Sample
    if sketch is None:
        rows, sample = samples
        if request.keep_missing:
            rows, sample, columns = with_gaps_as_values(rows, sample, columns, settings.seed)
        warnings += premises.shared_row_warnings(rows, sample)
    else:
        (rows,), chosen = samples, list(theirs.features.values())
        sample, settings = premises.sketched_target(other.name, sketch, chosen, rows, settings)
        warnings += premises.own_sketch_warnings(rows, sketch, chosen)
    warnings += premises.counter_warnings(columns.numbers, rows.numbers)
    if "losses" in request.arrays[0] and table.has_header:
        losses = loss.from_unit(rows.losses)
        warnings += premises.leak_warnings(columns.numbers, rows.numbers, losses)
    if not set(other.names) <= set(table.names):
        warnings += position_notes(table, other)
    only_theirs = {k: why for k, why in theirs.left_out.items() if not ours.table.has(k)}
    return Samples(rows, sample, columns, settings, ours.left_out | only_theirs, warnings)


def _refuse_other_order(frame: Any, arrays: Mapping[str, Any]) -> None:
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
) -> tuple[_Side, _Side]:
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
    ours = _side(source, request, request.arrays[0], request.options.column_names)
    ours = replace(ours, features={source.names[at]: at for at in ours.features.values()})
    if not ours.features:
        raise InputError(f"{source.name} has no column left to serve as a feature")
    theirs = _side(target, request, request.arrays[1], list(filter(target.has, ours.features)))
    unseen = (name for name in unsketched if not source.has(name))
    theirs.left_out.update(dict.fromkeys(unseen, "not in the sketch"))
    return ours, theirs


def _side(
    table: Source, request: Request, arrays: Mapping[str, Any], wanted: Sequence[str] | None
) -> _Side:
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
    features = [find_column(table, name) for name in wanted]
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
    for option, values in arrays.items():
        name = f"`group=` for {table.name}" if option == "group" else f"`{option}=`"
        roles[option] = Column.of(values, name)
    return _Side(table, dict(zip(wanted, features, strict=True)), roles, contents, left_out)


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


def _feature_kinds(
    source: _Side, target: _Side, request: Request, loss: LossDefinition, sketched: bool
) -> tuple[Columns, list[list[Indices]]]:
    """The numeric and the text features, and the codes of each text in both tables."""
    sides, problems = (source, target), _unmatched(source, target, request, loss)
    # A sketch has taken a frame's booleans for numbers.
    others = [{*side.contents, *(() if sketched else _booleans(side))} for side in sides]
    text = [
        name
        for name, at in source.features.items()
        if at in others[0] or target.features.get(name) in others[1]
    ]
    for name in text:
        if sketched:
            problems[name] = "not numbers, so not in a sketch"
        elif name not in problems and (why := _unreadable(name, sides)):
            problems[name] = why
    text = [name for name in text if name not in problems]
    cells = [read_labels(side.table, [side.features[name] for name in text]) for side in sides]
    codes = []
    for name, *pair in zip(text, *cells, strict=True):
        ours, theirs = as_categories([each.without_gap_words() for each in pair], request.options)
        values = sorted({*ours.values, *theirs.values})
        codes.append([ours.among(values), theirs.among(values)])
        if why := _no_category(name, sides, ours, values):
            problems[name] = why
    if problems:
        raise _refusal(problems, request.exclude)
    return Columns(tuple(name for name in source.features if name not in text), tuple(text)), codes


def _unmatched(
    source: _Side, target: _Side, request: Request, loss: LossDefinition
) -> dict[str, str]:
    """The columns that only one table has and that the user has not ruled out, with the reason."""
    other = target.table
    lacking = [name for name in source.features if name not in target.features]
    problems = dict.fromkeys(lacking, f"not in {other.name}")
    if request.options.columns is None:
        extra = (name for name, reason in target.left_out.items() if reason == "not chosen")
        problems |= dict.fromkeys(extra, f"only in {other.name}")
    elif lacking:
        find_column(other, lacking[0])
    suspects = [at for name in lacking if (at := source.features[name]) not in source.contents]
    if "losses" in request.arrays[0] and suspects:
        losses = loss.from_column(source.roles["losses"]).values
        for at, values in zip(suspects, read_numbers(source.table, suspects).T, strict=True):
            if np.array_equal(values, losses, equal_nan=True):
                name = source.table.names[at]
                raise InputError(
                    f"{source.table.name}: column {name!r} holds the losses, so it cannot be "
                    f"a feature; pass its name, {name!r}, as `losses=`"
                )
    return problems


def _booleans(side: _Side) -> list[int]:
    """A frame's booleans are categories, as they would be in a CSV file."""
    positions = list(side.features.values())
    if not isinstance(side.table, ArrowSource) or side.table.read_numbers or not positions:
        return []
    kinds = next(iter(side.table.read(positions))).schema.types
    return [at for at, kind in zip(positions, kinds, strict=True) if pa.types.is_boolean(kind)]


def _unreadable(name: str, sides: Sequence[_Side]) -> str | None:
    """Why a column cannot be a category, as far as its type tells."""
    for side in sides:
        content = side.contents.get(side.features[name])
        if content not in (None, "text"):
            return f"empty in {side.table.name}" if content == "empty" else content
    return None


def _no_category(name: str, sides: Sequence[_Side], ours: Labels, values: list[str]) -> str | None:
    """Why a column is no category, given the source's cells and the values of both tables."""
    is_text = [side.features[name] in side.contents for side in sides]
    if is_text[0] != is_text[1] and not set(values) <= {"0", "1"}:
        text, numbers = (side.table.name for side in sides[:: 1 if is_text[0] else -1])
        return f"text in {text} but numbers in {numbers}"
    if 2 * sum(bool(_DATE.match(value)) for value in ours.values[:100]) > len(ours.values[:100]):
        return "dates or times"
    mostly_distinct = len(ours.values) > max(2, _MOST_DISTINCT_SHARE * len(ours.codes))
    if mostly_distinct or len(values) > _MOST_VALUES:
        return f"text with {len(values):,} different values"
    return None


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


def _read_rows(
    source: _Side,
    target: _Side,
    columns: Columns,
    categories: Sequence[Sequence[Indices]],
    request: Request,
    loss: LossDefinition,
    sketched: bool,
) -> tuple[list[RowSample], list[str]]:
    """The rows of both tables, or for a sketched target those of the source; and warnings."""
    sides, drop_missing = [source] if sketched else [source, target], request.options.drop_missing
    also = []
    if sketched and drop_missing:  # The source must lose the same rows as its own sketch did.
        shared = (find_column(source.table, n) for n in target.table.names if source.table.has(n))
        also = [at for at in shared if at not in source.contents]
    long_integers, samples, warnings = LongIntegers(moments_only=True), [], _role_warnings(sides)
    for i, side in enumerate(sides):
        table, numeric = side.table, [side.features[name] for name in columns.numbers]
        positions, codes = list(dict.fromkeys(numeric + also)), [pair[i] for pair in categories]
        matrix = read_numbers(table, positions) if positions else np.empty((len(codes[0]), 0))
        numbers = matrix[:, : len(numeric)]
        ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        long_integers.check(table, numeric, ends)
        cells = dict(zip(positions, matrix.T, strict=True))
        for name, own in zip(columns.categories, codes, strict=True):
            cells[side.features[name]] = np.where(own < 0, np.nan, 0)
        complete = _complete_rows(table, cells, request)
        losses = _losses(sides, i, loss, len(matrix))
        if i == 0 and (blank := complete & (np.isnan(losses.values) | losses.unpredicted)).any():
            if sketched or not drop_missing or not (complete := complete & ~blank).any():
                remedy = "remove such rows before sketching" if sketched else "pass `drop_missing=`"
                raise InputError(
                    f"{losses.address(int(blank.argmax()))} is missing, and a source row needs a "
                    f"loss within `loss_range=`; fill it in, or {remedy}"
                )
            warnings.append(Doubt(_DROPPED_LOSSES.format(blank.sum())))
        if i == 1 and (unpredicted := np.count_nonzero(losses.unpredicted)):
            warnings.append(
                f"{unpredicted:,} target row(s) have a label but no prediction, and count as wrong."
            )
        samples.append(_rows(side, numbers, codes, losses, loss, complete))
    return samples, warnings


def _role_warnings(sides: Sequence[_Side]) -> list[str]:
    warnings: list[str] = []
    ids = [set(side.roles["group"].ids.values) for side in sides if "group" in side.roles]
    if len(ids) == 2 and (shared := len(ids[0] & ids[1])):
        warnings.append(
            Doubt(
                f"{shared:,} group ID(s) occur in both tables. If they mean the same groups, the "
                "two samples are not independent and the confidence is overstated. If not, "
                "rename them."
            )
        )
    if "label" in sides[-1].roles and "prediction" not in sides[-1].roles:
        warnings.append("The target has labels but no predictions, so its labels are not used.")
    return warnings


def _complete_rows(table: Source, cells: Mapping[int, Floats], request: Request) -> Mask:
    """Which rows have all these cells. A gap is an error, unless it is dropped or kept."""
    complete = np.ones(len(next(iter(cells.values()))), dtype=bool)
    for at, values in cells.items():
        if (infinite := np.isinf(values)).any():
            cell = table.address(at, int(infinite.argmax()))
            raise InputError(f"{cell} is infinite; correct it or remove the row")
        if request.keep_missing or not (missing := np.isnan(values)).any():
            continue
        if not request.options.drop_missing:
            raise InputError(
                f"{table.address(at, int(missing.argmax()))} is missing; pass `drop_missing=` to "
                "leave such rows out (those of the target then count as the largest loss, unless "
                "theirs is known), or `keep_missing=` to treat a gap as a value of its own"
            )
        complete &= ~missing
    if not complete.any():
        raise InputError(
            f"{table.name}: every row has a missing value; leave columns out with `exclude=`"
        )
    return complete


def _losses(sides: Sequence[_Side], i: int, loss: LossDefinition, rows: int) -> Losses:
    """Table i's losses: those given for it, or else those of its own columns."""
    own = sides[i].roles
    if column := own.get(_LOSS_OPTIONS[i]) or own.get("losses"):
        losses = loss.from_column(column)
        check_lengths(sides[i].table, rows, column.table, len(losses.values))
        return losses
    pairs = [[s.roles[role] for role in ("label", "prediction") if role in s.roles] for s in sides]
    if len(pair := pairs.pop(i)) == 2:
        return loss.from_predictions(*pair, beside=pairs[0] if pairs else ())[0]
    return Losses(np.full(rows, np.nan), str, False)


def _rows(
    side: _Side,
    numbers: Floats,
    categories: Sequence[Indices],
    found: Losses,
    loss: LossDefinition,
    complete: Mask,
) -> RowSample:
    losses, groups, (low, high) = found.values, None, loss.loss_range
    if (low, high) != (0, 1):
        losses = np.minimum((losses - low) / (high - low) * _ROUND_UP, 1.0)
    if column := side.roles.get("group"):
        check_lengths(side.table, len(numbers), column.table, len(column.ids.codes))
        groups = column.groups("group").codes
    dropped = len(numbers) - int(complete.sum())
    kept = complete if dropped else slice(None)
    codes = np.array(categories, dtype=np.intp).reshape(len(categories), len(numbers)).T
    known = np.flatnonzero(~complete & ~np.isnan(losses))
    return RowSample(
        side.table.name,
        numbers[kept],
        codes[kept],
        losses[kept],
        dropped,
        None if groups is None else groups[kept],
        None if groups is None else np.bincount(groups),
        complete if dropped else None,
        DroppedLabels(losses[known], known[:0] if groups is None else groups[known]),
        order_predicts(found.values, found.errors, groups),
    )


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
