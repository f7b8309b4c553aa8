"""Write a file whole or not at all, and name it in every error."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..arrays import Array
from . import archive
from .errors import CertificateFileError

T = TypeVar("T")


def write(
    path: str | os.PathLike[str],
    encode: Callable[[], dict[str, Array]],
    decode: Callable[[dict[str, Array]], object],
) -> None:
    """Write the arrays beside ``path``, read them back, and only then move them into place."""
    target = Path(os.path.realpath(os.fsdecode(path)))
    draft = target.parent / f".lupi-cvx-{secrets.token_hex(8)}.tmp"
    with _naming("save to", path):
        if target.exists() and not target.is_file():
            raise CertificateFileError("it is not a regular file. Give the name of a file.")
        try:
            with open(draft, "x+b") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                archive.write(file, encode())
                file.flush()
                os.fsync(file.fileno())
            decode(archive.read(str(draft)))
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], decode: Callable[[dict[str, Array]], T]) -> T:
    """Return what ``decode`` makes of the file's arrays."""
    with _naming("load", path):
        return decode(archive.read(os.fsdecode(path)))


@contextmanager
def _naming(action: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the path, as the user gave it, into any error."""
    name = os.fsdecode(path)
    try:
        yield
    except CertificateFileError as error:
        raise CertificateFileError(f"cannot {action} {name!r}: {error}") from error.__cause__
    except OSError as error:
        raise (OSError(error.errno, error.strerror, name) if error.errno else error) from None
