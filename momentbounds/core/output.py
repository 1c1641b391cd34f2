"""The one way to write a file: beside its destination, then renamed. A failure destroys nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from momentbounds.core.errors import InputError

FilePath = str | os.PathLike[str]


def same_file(first: FilePath, second: FilePath) -> bool:
    """Whether both exist and are one file, whatever links or spellings lead to it."""
    paths = [os.path.expanduser(path) for path in (first, second)]
    return all(map(os.path.exists, paths)) and os.path.samefile(*paths)


def check_destination(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuse, before the work, a path that cannot be written or that is one of the inputs."""
    name = os.fspath(path)
    if os.path.isdir(name) or not os.path.isdir(os.path.dirname(name) or "."):
        raise InputError(f"cannot write {name}; name a file in a folder that exists")
    if os.path.exists(name) and not os.path.isfile(name):
        raise InputError(f"{name} is not a regular file; name a file for the output")
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise InputError(f"cannot write {name}: it is read-only; choose another name")
    if any(same_file(name, given) for given in inputs if given is not None):
        raise InputError(f"{name} is also an input; choose another name for the output")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    check_destination(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".momentbounds-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()
