"""Libraries' read errors as one line that names the table."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from momentbounds.core.errors import InputError


@contextmanager
def reading(name: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a failure to open, decode or parse, or an error in `also`, into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, csv.Error, pa.ArrowException, *also) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                f"{name} is not text in the expected encoding; "
                "name the right one with `encoding=`, such as cp1252 or utf-16"
            ) from error
        cause = str(error).partition("\n")[0][:160].rstrip(".")
        raise InputError(
            f"{name} cannot be read ({cause}); check that it is complete and of the right format"
        ) from error
