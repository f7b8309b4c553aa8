"""Solve a weighted system through its rows, for kernels and wide data."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient
from .indexing import as_slice, ratio_between
from .maps import LinearMap
from .systems import Cholesky, System, Weighted, scaled


def split_rows(B: Weighted) -> tuple[Array, Array]:
    """The rows of ``B`` that penalise a single column, and those that couple several."""
    A, d = _flattened(B)
    single = (A.widths == 1) & (np.diff(A.sparse.indptr) == 1)
    return np.flatnonzero(single & (d != 0)), np.flatnonzero(~single & (A.widths > 0) & (d != 0))


def _flattened(B: Weighted) -> tuple[LinearMap, Array]:
    """``B`` as ``diag(d) A``."""
    return (B.map, np.ones(B.shape[0])) if B.F.width else (B.A, B.F.diagonal)


class DualSpace(System):
    """One unknown λ for each coupling row ``C``, after the penalties ``D`` eliminate θ.

    The matrix is ``C D⁻¹ C' + diag(d)⁻²``, bordered by the columns that have no penalty.
    """

    def __init__(self, B: Weighted, keep: Array, single: Array, coupled: Array) -> None:
        A, d = _flattened(B)
        self.B, self.single, self.coupled = B, single, coupled
        self.penalty = sp.csr_array(A.sparse[single] * d[single, None])
        diagonal = self.penalty.power(2).sum(axis=0) * keep
        self.inverse, self.free = quotient(1.0, diagonal), np.flatnonzero(keep & (diagonal == 0))
        self.d = np.maximum(d[coupled], 1e-100)
        self.C, G, ratio = _kernel(A, coupled, self.inverse)
        self.K = Cholesky(G, times=ratio, plus=self.d**-2.0)
        unit = np.zeros((len(keep), len(self.free)))
        unit[self.free, np.arange(len(self.free))] = 1
        self.E = self.C.matvec(unit)
        self.KE = self.K.solve(self.E)
        self.S = Cholesky(self.E.T @ self.KE)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        y = self._start(q, g)[1]
        p = q - self.penalty.T @ y[self.single]
        z = self.K.solve(
            scaled(1 / self.d, y[self.coupled]) + self.C.matvec(scaled(self.inverse, p))
        )
        free = self.S.solve(p[self.free] - self.E.T @ z)
        z += self.KE @ free
        x = scaled(self.inverse, p - self.C.rmatvec(z))
        x[self.free] = free
        y[self.coupled] = scaled(1 / self.d, z)
        y[self.single] += self.penalty @ x
        return x, y


def _kernel(A: LinearMap, rows: Array, inverse: Array) -> tuple[LinearMap, Array, float]:
    """``C = A[rows]``, and ``C diag(inverse) C'`` as a matrix times a factor.

    Under a ridge it is the same kernel matrix at every step, so it is kept.
    """
    if (kept := A.memory.get("kernel")) is not None:
        rows_before, inverse_before, C, G = kept
        if np.array_equal(rows, rows_before) and (ratio := ratio_between(inverse, inverse_before)):
            return C, G, ratio
    C = A.take(rows)
    S = sp.csr_array(C.sparse * np.sqrt(inverse))
    S.eliminate_zeros()
    owners = np.concatenate([np.unique(S.indices), *(panel.columns for panel in C.panels)])
    is_separate = len(np.unique(owners)) == len(owners)
    if is_separate and all(len(panel.matrix) <= 2 * len(rows) for panel in C.panels):
        G = (S @ S.T).toarray()
        for panel in C.panels:
            M = panel.matrix * np.sqrt(inverse[panel.columns])
            used = np.flatnonzero(np.diff(panel.left.indptr))
            left, at = panel.left[used], as_slice(used)
            G[(at, at) if isinstance(at, slice) else np.ix_(at, at)] += left @ (left @ (M @ M.T)).T
    else:
        M = C.toarray() * np.sqrt(inverse)
        G = M @ M.T
    A.memory["kernel"] = rows, inverse, C, G
    return C, G, 1.0
