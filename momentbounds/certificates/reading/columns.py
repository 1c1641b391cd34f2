"""Which columns of two tables are features. Every other one is named, with the reason."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import cast

from momentbounds.core.errors import InputError
from momentbounds.moments.sketch import MomentSketch
from momentbounds.tables.source import (
    SAVED_INDEX,
    Names,
    Source,
    find_column,
    has_column,
    index_positions,
    places,
    same_name,
)
from momentbounds.tables.table import sketch_pattern

_NAMELESS = "no name"  # such as the row labels that pandas and R save


@dataclass(frozen=True)
class Choice:
    """What the user said about columns. `roles` maps an option, such as "label", to a column."""

    roles: Mapping[str, str]
    columns: Sequence[str] | None
    exclude: Sequence[str]


@dataclass(frozen=True)
class TableColumns:
    """A table with the positions of its features and roles, and what its other columns hold."""

    table: Source
    features: list[int]
    roles: dict[str, int]
    contents: dict[int, str]
    left_out: dict[str, str]


@dataclass
class _SketchColumns:
    """All that choosing columns asks of a table."""

    name: str
    names: tuple[str, ...]
    has_header: bool

    def non_numeric(self) -> dict[int, str]:
        return {}


def sketch_columns(sketch: MomentSketch, name: str, source: Source) -> Source:
    """A sketch as a table of which only the names can be read."""
    named = sketch_pattern(sketch.columns, source).has_header
    return cast(Source, _SketchColumns(name, Names(sketch.columns), named))


def choose(
    source: Source, target: Source, choice: Choice, sketch: MomentSketch | None
) -> tuple[TableColumns, TableColumns]:
    """Both tables with the same features in the same order, unless the target lacks some."""
    source, target = _with_common_names(source, target, choice)
    unsketched = {} if sketch is None else sketch.left_out
    for name in choice.exclude:
        if not has_column(target, name) and name not in unsketched:
            find_column(source, name, "exclude")
    for option, name in choice.roles.items():
        if option != "target_losses":
            find_column(source, name, option)
        if option in ("group", "target_losses") and sketch is None:
            find_column(target, name, option)
    ours = _side(source, choice, choice.columns)
    if not ours.features:
        raise InputError(f"{source.name} has no column left to serve as a feature")
    theirs = _side(target, choice, [source.names[i] for i in ours.features], lenient=True)
    unseen = (name for name in unsketched if not has_column(source, name))
    theirs.left_out.update(dict.fromkeys(unseen, "not in the sketch"))
    return ours, theirs


def unmatched(source: TableColumns, target: TableColumns, choice: Choice) -> dict[str, str]:
    """The columns that only one table has and that the user has not ruled out, with the reason."""
    names = (source.table.names[i] for i in source.features)
    lacking = [name for name in names if not has_column(target.table, name)]
    if choice.columns is not None and lacking:
        find_column(target.table, lacking[0])
    extra = [name for name, reason in target.left_out.items() if reason == "not chosen"]
    return dict.fromkeys(lacking, f"not in {target.table.name}") | dict.fromkeys(
        extra if choice.columns is None else (), f"only in {target.table.name}"
    )


def _side(
    table: Source, choice: Choice, wanted: Sequence[str] | None, *, lenient: bool = False
) -> TableColumns:
    contents = table.non_numeric()
    roles = {
        option: find_column(table, name, option)
        for option, name in choice.roles.items()
        if has_column(table, name)
    }
    for (option, at), (other, other_at) in combinations(roles.items(), 2):
        if at == other_at and other != "target_losses":
            raise InputError(
                f"`{option}=` and `{other}=` both name {table.names[at]!r}; name two columns"
            )
    reasons = {i: content for i, content in contents.items() if content == _NAMELESS}
    asked = {at for name in wanted or () for at in places(table.names, name)}
    reasons |= {at: SAVED_INDEX for at in index_positions(table) if at not in {*asked, *reasons}}
    for name in choice.exclude:
        reasons |= dict.fromkeys(places(table.names, name), "excluded")
    reasons |= {at: f"named in `{option}=`" for option, at in roles.items()}
    if wanted is None:
        wanted = [name for i, name in enumerate(table.names) if i not in reasons]
    features = [find_column(table, n) for n in wanted if not lenient or has_column(table, n)]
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
        if i not in counts and i not in roles.values()
    }
    return TableColumns(table, features, roles, contents, left_out)


def _with_common_names(source: Source, target: Source, choice: Choice) -> tuple[Source, Source]:
    """A table without names takes them, in order, from the other."""
    if not target.has_header:
        return source, _named_like(target, source, choice, keep=())
    if source.has_header or set(target.names) <= set(source.names):
        return source, target
    own = [name for name in choice.roles.values() if name in source.names]
    return _named_like(source, target, choice, keep=own), target


def _named_like(table: Source, other: Source, choice: Choice, keep: Sequence[str]) -> Source:
    """It may hold all the other's columns, all without a role, or just the features."""

    def without(names: Sequence[str], unwanted: Sequence[str]) -> list[str]:
        return [name for name in names if not any(same_name(name, u) for u in unwanted)]

    saved = [other.names[at] for at in index_positions(other)]
    plain = without(other.names, [*choice.roles.values(), *saved])
    features = choice.columns or without(plain, choice.exclude)
    width = len(table.names) - len(keep)
    for names in (features, plain, without(other.names, saved), other.names):
        if len(names) == width and (names is not choice.columns or len(plain) != width):
            given = iter(names)
            renamed = copy.copy(table)
            renamed.names = Names(name if name in keep else next(given) for name in table.names)
            return renamed
    raise InputError(
        f"{other.name} has {len(features)} feature column(s) and {table.name} has {width}; "
        "without names they are matched in order, so give both the same"
    )
