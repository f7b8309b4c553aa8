"""Ways to address rows that avoid copies and stay in cache."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array

CHUNK = 1 << 16  # entries of a dense matrix worked on at a time


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut ``rows`` rows of ``width`` entries into cache-sized runs."""
    step = max(CHUNK // max(width, 1), min(2 * width, 2048), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def as_slice(index: Array) -> Array | slice:
    """Return a slice for consecutive indices, which NumPy reads without a copy."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (index[1:] > index[:-1]).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


def compressed(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> sp.csr_array:
    """The matrix with these entries, built in half the time that SciPy takes by way of COO."""
    index = np.int32 if max(*shape, len(rows)) < 2**31 else np.int64
    order, ends = rows.argsort(kind="stable"), np.zeros(shape[0] + 1, index)
    np.bincount(rows, minlength=shape[0]).cumsum(out=ends[1:])
    matrix = sp.csr_array((values[order], columns[order].astype(index), ends), shape=shape)
    matrix.sum_duplicates()
    return matrix


def ratio_between(x: Array, y: Array) -> float:
    """The number ``r`` with ``x = r·y`` to rounding, or 0 if there is none."""
    first = np.argmax(y != 0) if len(y) else None
    if first is None or not y[first]:
        return 0.0
    ratio = float(x[first] / y[first])
    for part in (slice(8), slice(None)):
        if (np.abs(x[part] - ratio * y[part]) > 16 * EPS * np.abs(x[part])).any():
            return 0.0
    return ratio
