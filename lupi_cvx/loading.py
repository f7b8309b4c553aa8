"""One call to open either kind of file: a certificate or a model."""

import os
from typing import Any

from lupi_cvx import model, model_file
from lupi_cvx.convex.loading import rechecked
from lupi_cvx.convex.storage import decoding, files


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `Result.save` or `Model.save` wrote. No code in a file is ever run.

    A result is checked again without a solver: the bounds, or the ray, are recomputed from the
    stored problem, point and multipliers. If they do not bear out the stored status, the result is
    ``"uncertified"`` and its ``reason`` says so.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Result or Model
        A result never claims more than the saved one did.

    Raises
    ------
    ValueError
        If the file is truncated, altered, invalid, too large, or from a newer format version.
    OSError
        If it cannot be opened.
    """
    found = files.read(path, _decode)
    return rechecked(found) if isinstance(found, decoding.Claim) else model.restored(found)


def _decode(arrays: dict[str, Any]) -> decoding.Claim | dict[str, Any]:
    return model_file.decode(arrays) if "model" in arrays else decoding.decode(arrays)
