"""Where a sketch may be saved."""

import os
from collections.abc import Sequence

from momentbounds.core.errors import InputError
from momentbounds.numeric.sketch_file import holds_sketch


def check_output(
    path: str | os.PathLike[str], like: str | None = None, sources: Sequence[str] = ()
) -> None:
    """Refuse, before a long run, a path that cannot be written or holds something else."""
    name = os.fspath(path)
    if os.path.isdir(name) or not os.path.isdir(os.path.dirname(name) or "."):
        raise InputError(f"cannot write {name}; name a file in a folder that exists")
    if os.path.isfile(name) and os.path.getsize(name) and not holds_sketch(name):
        raise InputError(f"{name} exists and is not a sketch; choose another name for the output")

    def is_output(other: str) -> bool:
        return os.path.exists(name) and os.path.exists(other) and os.path.samefile(name, other)

    if like is not None and is_output(like) and not any(map(is_output, sources)):
        raise InputError(
            f"{name} is the `like=` sketch, and replacing it would lose its rows; choose another "
            "name for the output, or list it among the files to add to it"
        )
