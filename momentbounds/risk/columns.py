"""One column of a table or an array, as numbers, as IDs or as classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pyarrow as pa

from momentbounds.core.arrays import Floats, Indices, Mask
from momentbounds.core.errors import InputError
from momentbounds.tables.arrow import GAP_WORDS, ArrowSource, vector_source
from momentbounds.tables.options import ReadOptions
from momentbounds.tables.source import Source, find_column, no_rows
from momentbounds.tables.table import open_source

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*([.,]\d*)?")
_BOOLEANS = {"false": "0", "true": "1"}
#: How programs write one whole number, depending only on the column's type.
_PLAIN = re.compile(r"-?(0|[1-9]\d*)([.,]0)?|true|false")
_PADDED = re.compile(r"[+-]?0\d.*|\d+[eE]\d+")
_CODE = re.compile(r"[^\W\d]+-?\d[\w.]*")


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as places in `values`, with -1 for a missing cell."""

    codes: Indices
    values: list[str]

    @property
    def present(self) -> list[str]:
        """The values that some cell holds."""
        return [self.values[code] for code in np.unique(self.codes[self.codes >= 0]).tolist()]

    def among(self, values: Sequence[str]) -> Indices:
        """Each cell's place in `values`, or -1."""
        place = {value: i for i, value in enumerate(values)}
        places = np.array([*(place.get(value, -1) for value in self.values), -1], dtype=np.intp)
        return places[self.codes]

    def take(self, rows: Indices) -> "Labels":
        """These rows. The row -1 gives a missing cell."""
        return Labels(np.append(self.codes, -1)[rows], self.values)

    def respelt(self, spelling: Callable[[str], str | None]) -> "Labels":
        """Values of the same new spelling become one, and those without any become missing."""
        spelt = [spelling(value) or "" for value in self.values]
        values = [value for value in dict.fromkeys(spelt) if value]
        return Labels(Labels(self.codes, spelt).among(values), values)

    def by_value(self, options: ReadOptions) -> "Labels":
        """As IDs: 1, 1.0 and TRUE are one, and NA is missing."""
        return self.without_gap_words().respelt(lambda text: number_in(text, options) or text)

    def without_gap_words(self) -> "Labels":
        return self.respelt(lambda text: None if text.lower() in GAP_WORDS else text)


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table. It is read when asked, and only in the form that is asked for."""

    table: Source
    position: int = 0
    options: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def of(cls, values: Any, name: str) -> Self:
        """An argument with one value per row. `name` starts with its option, as in "`by=`"."""
        is_table = any(hasattr(values, sign) for sign in ("to_frame", "columns", "__dask_graph__"))
        table = (
            open_source(values, name, ReadOptions()) if is_table else vector_source(values, name)
        )
        if len(table.names) != 1:
            raise InputError(f"{name} has {len(table.names)} columns; give one value per row")
        return cls(table)

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    def address(self, row: int) -> str:
        """A cell's address for a message."""
        if self.table.name.startswith("`"):
            return f"{self.table.name}, row {row + 1}"
        return self.table.address(self.position, row)

    @cached_property
    def numbers(self) -> Floats:
        """With NaN for a missing cell."""
        return read_numbers(self.table, [self.position])[:, 0]

    @cached_property
    def _cells(self) -> pa.Array:
        return _read_texts(self.table, [self.position])[0]

    @cached_property
    def labels(self) -> Labels:
        """The cells as they are written, but for white space. Only an empty one is missing."""
        return _labels(self._cells)

    @cached_property
    def ids(self) -> Labels:
        return self.labels.by_value(self.options)

    def refuse_missing(self, missing: Mask, reason: str) -> None:
        """Names the first of the `missing` cells, if there is any."""
        if missing.any():
            raise InputError(f"{self.address(int(missing.argmax()))} is missing; {reason}")

    def groups(self, option: str, needed: Mask | bool = True) -> Labels:
        """The cells as the IDs of groups, which the `needed` rows must have."""
        self.refuse_missing(
            (self.ids.codes < 0) & needed, f"with `{option}=`, every row needs its group's ID"
        )
        return self.ids

    @property
    def rows(self) -> int:
        return len(self._cells)

    @property
    def spellings(self) -> int:
        """How many different cells there are, at a fraction of the cost of `labels`."""
        return len(self._cells.unique().drop_null())

    @property
    def has_float_type(self) -> bool:
        """Whether the cells are stored as floats, of which Arrow writes 1.0 as 1."""
        if not isinstance(self.table, ArrowSource):
            return True
        first = next(iter(self.table.read([self.position])))
        return bool(pa.types.is_floating(first.schema.types[0]))

    def decimals(self, rows: Indices) -> list[Decimal]:
        """These numbers as they are written. A float counts as the digits that it prints."""
        options = ReadOptions() if self.has_float_type else self.options
        cells = zip(self._cells.take(rows).to_pylist(), self.numbers[rows].tolist(), strict=True)
        return [Decimal(number_in(_tidy(text), options) or repr(value)) for text, value in cells]


def named_columns(
    table: Source, names: Mapping[str, str], options: ReadOptions
) -> dict[str, Column]:
    """The column that each option names. Only `by` and `target_losses` may repeat another."""
    columns = {
        option: Column(table, find_column(table, name, option), options)
        for option, name in names.items()
    }
    for (option, column), (other, second) in combinations(columns.items(), 2):
        if column.position == second.position and other not in ("by", "target_losses"):
            name = column.name
            raise InputError(f"`{option}=` and `{other}=` both name {name!r}; name two columns")
    return columns


def check_lengths(first: Source, rows: int, second: Source, count: int) -> None:
    if rows != count:
        raise InputError(
            f"{second.name} has {count:,} values and {first.name} has {rows:,} rows; "
            "give one per row"
        )


def read_numbers(table: Source, positions: Sequence[int]) -> Floats:
    """Shape (rows, columns), with NaN for a missing cell."""
    blocks = list(table.numbers(positions))
    if not blocks:
        raise no_rows(table.name)
    return np.concatenate(blocks)


def read_labels(table: Source, positions: Sequence[int]) -> list[Labels]:
    """`Column.labels` of several columns in one pass."""
    return list(map(_labels, _read_texts(table, positions))) if positions else []


def _read_texts(table: Source, positions: Sequence[int]) -> list[pa.Array]:
    blocks = list(table.texts(positions))
    if not blocks:
        raise no_rows(table.name)
    return [pa.concat_arrays(parts) for parts in zip(*blocks, strict=True)]


def _labels(cells: pa.Array) -> Labels:
    encoded = cells.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    return Labels(codes, encoded.dictionary.to_pylist()).respelt(_tidy)


def _tidy(text: str) -> str:
    if text.lower() in _BOOLEANS:
        return text.lower()
    return unicodedata.normalize("NFC", " ".join(text.split()))


def number_in(text: str, options: ReadOptions) -> str | None:
    """The number that a tidy cell holds, in its one plain spelling, or None for other text."""
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if options.thousands and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "") if grouped[1] == options.thousands else text
    text = text.replace(options.decimal_mark, ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        return None
    # Decimal keeps every digit of a long ID, where a float would merge neighbours.
    exact = Decimal(text).normalize(Context(prec=len(text)))
    return f"{exact:f}" if exact else "0"


def as_categories(columns: Sequence[Labels], options: ReadOptions) -> list[Labels]:
    """For features, where a merged or split value makes no figure wrong."""
    texts = (text for column in columns for text in column.without_gap_words().values)
    if all(number_in(text, options) for text in texts):
        return [column.by_value(options) for column in columns]
    return list(columns)


def as_slices(column: Labels) -> Labels:
    """Sorted, and as written: a merged slice could hide a bad one. Only 1.0 is the same as 1."""
    plain = column.respelt(
        lambda text: re.sub("[.,]0$", "", text) if _PLAIN.fullmatch(text) else text
    )
    return in_order([plain])[0]


def as_classes(columns: Sequence[Labels], options: ReadOptions, name: str) -> list[Labels]:
    """Labels and predictions with one sorted list of classes. NA and its like are missing.

    Two cells are one class if they are written alike. The only question is whether two spellings
    of one number are, and the columns as a whole decide it:

    - They differ among codes: if two columns hold enough like V10, or both spellings of 0389.
    - They are the same where nothing else looks like a code, and either each column keeps to one
      spelling, or all classes are whole and these are only 1, 1.0 and true.
    - Anything else is refused.
    """
    columns = [column.without_gap_words() for column in columns]
    held = [set(column.values) for column in columns]
    spellings: dict[str | None, set[str]] = {}
    for text in set().union(*held):
        spellings.setdefault(number_in(text, options), set()).add(text)
    words = spellings.pop(None, set())
    _refuse_other_notation(words, spellings, name)
    among_codes = _codes_decide(columns, words, spellings.values())
    signs_of_codes = sorted(
        {word for word in words if re.search(r"\d", word)}
        | {text for texts in held for text in _unlike_numbers(texts - words)}
    )
    renamed: dict[str, str | None] = {}
    for number, alike in spellings.items():
        mixing = sum(len(alike & texts) > 1 for texts in held)
        plain = all(map(_PLAIN.fullmatch, alike))
        if among_codes or (mixing > 1 and not plain) or (signs_of_codes and len(alike) == 1):
            continue
        if signs_of_codes or (mixing and (not plain or any("." in str(n) for n in spellings))):
            first, second, *_ = sorted(alike)
            beside = [f" beside {text[:40]!r}" for text in signs_of_codes if text not in alike]
            raise InputError(
                f"{name}: {first!r} and {second!r} could be one class or two{''.join(beside[:1])}; "
                "spell one class alike everywhere, or put a letter before each code"
            )
        renamed |= dict.fromkeys(alike, min(alike, key=len) if words else number)
    return in_order([column.respelt(lambda text: renamed.get(text, text)) for column in columns])


def _codes_decide(columns: Sequence[Labels], words: set[str], numbers: Iterable[set[str]]) -> bool:
    """Whether two columns hold codes, each in as many cells as a number's rarer spellings fill."""
    if not (codes := set(filter(_CODE.fullmatch, words))):
        return False
    counts = [Counter(np.array(c.values, object)[c.codes[c.codes >= 0]]) for c in columns]
    coded = sorted(sum(each[code] for code in codes) for each in counts)
    cells = sum(counts, Counter[str]())
    rarer = sum(sum(sorted(cells[text] for text in alike)[:-1]) for alike in numbers)
    return coded[-2] >= max(rarer, 1)


def _unlike_numbers(texts: set[str]) -> set[str]:
    """The cells of a column that no number format would write: 0389, 1E3, or 3.10 beside 3.9."""
    digits = {text: found[1] for text in texts if (found := re.search(r"[.,](\d+)$", text))}
    uneven = len({len(each) for each in digits.values()}) > 1
    trailing = {text for text, each in digits.items() if uneven and re.search(r"\d0$", each)}
    return trailing | set(filter(_PADDED.fullmatch, texts))


def in_order(columns: Sequence[Labels]) -> list[Labels]:
    """The columns with one list of values: numbers by size, then texts."""
    values = sorted(
        {value for column in columns for value in column.values},
        key=lambda text: (0, Decimal(text), text) if _NUMBER.fullmatch(text) else (1, 0, text),
    )
    return [Labels(column.among(values), values) for column in columns]


def _refuse_other_notation(words: set[str], numbers: dict[str | None, set[str]], name: str) -> None:
    notations = [ReadOptions(decimal=","), *(ReadOptions(thousands=mark) for mark in ",.' ")]
    for word in sorted(words):
        for number in (number_in(word, notation) for notation in notations if word[-1].isdigit()):
            if number in numbers:
                raise InputError(
                    f"{name}: {word!r} could be the class {min(numbers[number])!r}; name its "
                    "decimal and thousands marks with `decimal=` and `thousands=`"
                )


def spelt_twice(values: Sequence[str]) -> tuple[str, str] | None:
    """Two values that differ only in letter case, width or a final stop."""
    first: dict[str, str] = {}
    for value in values:
        other = first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if other != value:
            return other, value
    return None
