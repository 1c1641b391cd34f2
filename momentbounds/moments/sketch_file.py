"""The envelope of a sketch file: JSON with a format name, a version and a checksum."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing, same_file

_FORMAT, _VERSION = "momentbounds-sketch", 1
_FIRST_LINES = f'{{\n "format": "{_FORMAT}",\n'.encode()
_MOST_BYTES = 1 << 28
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:')


def is_sketch_path(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a sketch, by its suffix or by starting as a JSON object.

    Rows saved as JSON, in a list or one to a line, are not.
    """
    suffix = Path(path).suffix.lower()
    named = suffix in (".json", ".sketch")
    if suffix in (".jsonl", ".ndjson") or not os.path.isfile(path):
        return named
    with open(path, "rb") as file:
        start = file.read(1 << 20)
    rows = re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{[^\n]*\}\s*\n\s*\{)", start)
    return not rows and (named or bool(_JSON_OBJECT.match(start)))


def holds_sketch(path: str | os.PathLike[str]) -> bool:
    """Whether an existing file is a sketch, even a damaged one, and not some other JSON."""
    if os.path.getsize(path) > _MOST_BYTES:
        return False
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return content.startswith(_FIRST_LINES) and content.count(_FORMAT.encode()) == 1
    return isinstance(document, dict) and document.get("format") == _FORMAT


def write_document(path: str | os.PathLike[str], body: Mapping[str, Any]) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    document = {"format": _FORMAT, "version": _VERSION, **body}
    document["checksum"] = checksum(document)
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False, separators=(',', ':'))}"
        for key, value in document.items()
    )
    with replacing(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii"))


def read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a sketch file whose format, version and checksum are in order."""
    name = os.fspath(path)
    foreign = InputError(f"{name} is not a sketch file; make one with `momentbounds sketch`")
    try:
        if os.path.getsize(path) > _MOST_BYTES:
            raise foreign
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        if _FORMAT.encode() in content or not content.strip():
            raise damaged(path, "it is cut short or is no longer JSON") from None
        raise foreign from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise foreign
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(
            f"{name} is a sketch of version {version}, and this release reads up to version "
            f"{_VERSION}; upgrade momentbounds"
        )
    if document.pop("checksum", None) != checksum(document) or version != _VERSION:
        raise damaged(path, "its checksum does not match its contents")
    return document


def damaged(path: str | os.PathLike[str], why: str) -> InputError:
    """The error for a sketch file that cannot be trusted."""
    return InputError(
        f"{os.fspath(path)} is damaged: {why}; copy it again, or sketch the data anew"
    )


def checksum(document: Mapping[str, Any]) -> str:
    # It covers the values, not their spelling, since editors reorder keys and write 1.0 as 1.
    def number(text: str) -> float:
        return float(text) + 0.0

    values = json.loads(json.dumps(document), parse_int=number, parse_float=number)
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def check_output(
    path: str | os.PathLike[str], like: str | None = None, sources: Sequence[str] = ()
) -> None:
    """Refuse, before a long run, a path that cannot be written or holds something else."""
    name = os.fspath(path)
    check_destination(name)
    if os.path.isfile(name) and os.path.getsize(name) and not holds_sketch(name):
        raise InputError(f"{name} exists and is not a sketch; choose another name for the output")
    # A sketch among the sources may be replaced, since the new one holds all its rows.
    if like and same_file(name, like) and not any(same_file(name, each) for each in sources):
        raise InputError(
            f"{name} is the `like=` sketch, and replacing it would lose its rows; choose another "
            "name for the output, or list it among the files to add to it"
        )
