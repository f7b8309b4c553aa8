"""Units for the rows and columns of a matrix that bring its entries near one."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient


def balanced(M: Any, passes: int = 8) -> Array:
    """Column units in which each row and column has a geometric mean near one (Curtis, Reid)."""
    (m, n), (i, j) = M.shape, M.nonzero()
    size = np.log(np.abs(M.data[M.data != 0] if sp.issparse(M) else M[i, j]))
    per_row = quotient(1.0, np.bincount(i, minlength=m))
    per_column = quotient(1.0, np.bincount(j, minlength=n))
    columns: Array = np.zeros(n)
    for _ in range(passes):
        rows = np.bincount(i, size + columns[j], m) * per_row
        columns = np.bincount(j, rows[i] - size, n) * per_column
    return np.exp(columns)


def equilibrated(M: Any) -> Array:
    """The same, then adjusted so that each row and column has a largest entry near one (Ruiz)."""
    columns = balanced(M)
    rows = quotient(1.0, largest(rescaled(M, np.ones(M.shape[0]), columns), axis=1), 1.0)
    return columns * quotient(1.0, largest(rescaled(M, rows, columns), axis=0), 1.0)


def rescaled(E: Any, rows: Array, columns: Array) -> Any:
    """``diag(rows) E diag(columns)``, for a dense or a CSR matrix."""
    if not sp.issparse(E):
        scaled = E * rows[:, None]
        return np.multiply(scaled, columns, out=scaled)
    data = E.data * np.repeat(rows, np.diff(E.indptr)) * columns[E.indices]
    return sp.csr_array((data, E.indices.copy(), E.indptr.copy()), shape=E.shape)


def largest(E: Any, axis: int) -> Array:
    """The largest magnitude along an axis."""
    if not sp.issparse(E):
        return np.abs(E).max(axis=axis, initial=0.0)
    owner = np.repeat(np.arange(E.shape[0]), np.diff(E.indptr)) if axis else E.indices
    largest = np.zeros(E.shape[1 - axis])
    np.maximum.at(largest, owner, np.abs(E.data))
    return largest
