"""What every result can do: print, render in Jupyter and turn into strict JSON."""

import dataclasses
import enum
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from momentbounds.core.render import to_html, to_text
from momentbounds.core.report import Block, Remarks

_LONGEST_FIELD = 80


class Result:
    """Base of the frozen dataclasses that public functions return."""

    #: Properties that `to_dict` lists after the fields.
    _derived: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # `dataclass` writes its own repr, pages long, unless the class itself has one.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]
        # IPython prefers a class's own repr to a report that it inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def __repr__(self) -> str:
        shown = {name: repr(getattr(self, name)) for name in _public_fields(self)}
        parts = (f"{k}={v if len(v) <= _LONGEST_FIELD else '...'}" for k, v in shown.items())
        return f"{type(self).__name__}({', '.join(parts)})"

    def report(self) -> list[Block]:
        """The blocks of the printed form."""
        raise NotImplementedError

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the report says beside its figures: caveats, and options that had no effect."""
        blocks = (block for block in self.report() if isinstance(block, Remarks))
        return tuple(line for block in blocks for line in block.text.split("\n"))

    def to_dict(self) -> dict[str, Any]:
        """The public fields and `remarks` as strict JSON. Infinity is "inf", and NaN is None."""
        return _fields(self) | {"remarks": list(self.remarks)}

    def __str__(self) -> str:
        return to_text(self.report())

    def _repr_html_(self) -> str:
        return to_html(self.report())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _public_fields(record: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(record) if not field.name.startswith("_")]


def _fields(record: Any) -> dict[str, Any]:
    names = [*_public_fields(record), *getattr(record, "_derived", ())]
    return {name: json_data(getattr(record, name)) for name in names}


def json_data(value: Any) -> Any:
    """`value` in the types that strict JSON has."""
    if isinstance(value, enum.Enum):
        return json_data(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return float(value) if math.isfinite(value) else str(float(value))
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, Mapping):
        return {str(key): json_data(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return json_data(value.tolist())
    if isinstance(value, list | tuple):
        return [json_data(item) for item in value]
    return str(value)
