"""Array types and constants shared by the convex half."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Name = str | int

EPS = float(np.finfo(float).eps)


def quotient(top: Array | float, bottom: Array, otherwise: float = 0.0) -> Array:
    """Return ``top / bottom``, and ``otherwise`` where ``bottom`` is zero."""
    if np.ndim(bottom) and bottom.all():  # a masked division takes three times as long
        return np.divide(top, bottom, dtype=float)
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def finite(x: Array, nan: float = 0.0) -> Array:
    """``np.nan_to_num``, which is slow to find that there is nothing to do."""
    return x if np.isfinite(x).all() else np.nan_to_num(x, nan=nan)


def scaled(scale: Array, x: Array) -> Array:
    """Scale the rows of a vector or a matrix."""
    return scale * x if x.ndim == 1 else scale[:, None] * x
