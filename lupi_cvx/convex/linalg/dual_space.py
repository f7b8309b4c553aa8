"""Solve a weighted system through its rows, for kernels and wide data."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient, scaled
from .cholesky import Cholesky
from .indexing import ratio_between
from .maps import LinearMap, Panel
from .systems import System, Weighted

LARGE = 400  # rows; beyond this the factorisation is most of the work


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
        unit = np.zeros((len(keep), len(self.free)))
        unit[self.free, np.arange(len(self.free))] = 1
        E = self.C.matvec(unit)
        self.strong = self._strong_rows(ratio * G.diagonal(), E)
        G = G if self.strong.all() else G[np.ix_(self.strong, self.strong)]
        plus = self.d[self.strong] ** -2.0
        self.K = Cholesky(G, times=ratio, plus=plus, rough=B.rough and len(G) > LARGE)
        self.E = E[self.strong]
        self.KE = self.K.solve(self.E)
        self.S = Cholesky(self.E.T @ self.KE)

    def _strong_rows(self, diagonal: Array, E: Array) -> Array:
        """Leave out rows so light that together they change the Hessian by under a thousandth."""
        if len(diagonal) <= LARGE:
            return np.ones(len(diagonal), dtype=bool)
        # A row's leverage says how much the unpenalised columns rely on it.
        Q = np.linalg.qr(scaled((diagonal + self.d**-2.0) ** -0.5, E)).Q
        share = self.d**2 * diagonal + np.sum(Q**2, axis=1)
        order = np.argsort(share)
        strong = np.empty(len(share), dtype=bool)
        strong[order] = np.cumsum(share[order]) > 1e-3
        return strong | (strong.mean() > 0.9)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        y = self._start(q, g)[1]
        p, g, strong = q - self.penalty.T @ y[self.single], y[self.coupled], self.strong
        if not strong.all():
            p -= self.C.rmatvec(scaled(self.d * ~strong, g))
        z = np.zeros(g.shape)
        target = scaled(1 / self.d, g) + self.C.matvec(scaled(self.inverse, p))
        z[strong] = self.K.solve(target[strong])
        free = self.S.solve(p[self.free] - self.E.T @ z[strong])
        z[strong] += self.KE @ free
        x = scaled(self.inverse, p - self.C.rmatvec(z))
        x[self.free] = free
        y[self.coupled] = scaled(1 / self.d, z)
        if not strong.all():
            y[self.coupled[~strong]] = (g + scaled(self.d, self.C.matvec(x)))[~strong]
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
        G = (S @ S.T).toarray() if S.nnz else np.zeros((len(rows), len(rows)))
        for panel in C.panels:
            _add_outer(G, panel, inverse[panel.columns])
    else:
        M = C.toarray() * np.sqrt(inverse)
        G = M @ M.T
    A.memory["kernel"] = rows, inverse, C, G
    return C, G, 1.0


def _add_outer(G: Array, panel: Panel, inverse: Array) -> None:
    """``G += P diag(inverse) P'`` for the panel's map ``P``."""
    is_uniform = (inverse == inverse[0]).all()
    M = panel.matrix if is_uniform else panel.matrix * np.sqrt(inverse)
    K, left = M @ M.T, panel.left
    K *= inverse[0] if is_uniform else 1.0
    used = np.flatnonzero(np.diff(left.indptr))
    span = slice(used[0], used[-1] + 1)
    left, block = left[span], G[span, span]
    for start in range(0, len(block), 128):  # narrow enough to transpose in cache
        rows = slice(start, start + 128)
        block[:, rows] += left @ (left[rows] @ K).T
