"""Save a result to one file, and load it back checked."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..result import Result
from . import archive
from .decoding import decode
from .encoding import encode
from .errors import CertificateFileError
from .migration import restated
from .recheck import recheck


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write ``result`` beside ``path``, read it back, and only then move it into place."""
    target = Path(os.path.realpath(os.fsdecode(path)))
    draft = target.parent / f".lupi-cvx-{secrets.token_hex(8)}.tmp"
    with _naming("save to", path):
        if target.exists() and not target.is_file():
            raise CertificateFileError("it is not a regular file. Give the name of a file.")
        try:
            with open(draft, "x+b") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                archive.write(file, encode(result))
                file.flush()
                os.fsync(file.fileno())
            decode(archive.read(str(draft)))
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file that :meth:`Result.save` wrote, and check it again without a solver.

    The bounds, or the ray, are recomputed from the stored problem, point and multipliers. If they
    do not bear out the stored status, the result is ``"uncertified"`` and its ``reason`` says so.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Result
        It never claims more than the saved result did.

    Raises
    ------
    ValueError
        If the file is truncated, altered, invalid, too large, or from a newer format version.
    OSError
        If it cannot be opened.
    """
    with _naming("load", path):
        claim = decode(archive.read(os.fsdecode(path)))
    with np.errstate(all="ignore"):
        outcome = recheck(claim)
        if claim.bounds.lower > -np.inf == outcome.bounds.lower:
            others = (recheck(other) for other in restated(claim))
            outcome = next((o for o in others if o.bounds.lower > -np.inf), outcome)
        value = claim.value if outcome.bounds.lower <= claim.value <= outcome.bounds.upper else None
        return Result.of(claim.form, outcome, claim.tol, value, claim.atol)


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
