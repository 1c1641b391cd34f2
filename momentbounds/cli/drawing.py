"""The --plot option."""

import os
from collections.abc import Callable

from momentbounds.core.errors import InputError


def plot_saver(path: str | None) -> Callable[[object], None]:
    """A function that draws a result to `path`, if any. A bad path is refused before the work."""
    if path is None:
        return lambda result: None
    from momentbounds.api import plot as drawing

    if not drawing.figure_path(path).parent.is_dir() or os.path.isdir(path):
        raise InputError(f"cannot write {path}; name a file in a folder that exists")

    def save(result: object) -> None:
        drawing.save(drawing.figure_of(drawing.plot(result)), path)

    return save
