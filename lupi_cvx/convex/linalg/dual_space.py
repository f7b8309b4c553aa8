"""Solve a weighted system through its rows, for kernels and wide data."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, quotient, scaled
from .cholesky import Cholesky
from .kernels import Kernels
from .maps import LinearMap
from .systems import System, Weighted

LARGE = 400  # rows; beyond this the factorisation is most of the work
BORDER = 8  # columns that may stay out of the kernel matrix although they have a penalty


def split_rows(B: Weighted) -> tuple[Array, Array]:
    """The rows of ``B`` that penalise a single column, and those that couple several."""
    A, d = _flattened(B)
    single = (A.widths == 1) & (np.diff(A.sparse.indptr) == 1)
    # An intercept with a slight penalty would swamp the kernel, so its penalty counts as coupling.
    is_long = np.bincount(A.sparse.indices, minlength=A.shape[1]) > 8 + A.shape[0] / 16
    if np.count_nonzero(is_long) <= BORDER:
        single[single] = ~is_long[A.sparse.indices[A.sparse.indptr[:-1][single]]]
    return np.flatnonzero(single & (d != 0)), np.flatnonzero(~single & (A.widths > 0) & (d != 0))


def _flattened(B: Weighted) -> tuple[LinearMap, Array]:
    """``B`` as ``diag(d) A``."""
    return (B.map, np.ones(B.shape[0])) if B.F.width else (B.A, B.F.diagonal)


class DualSpace(System):
    """One unknown λ for each coupling row ``C``, after the penalties ``D`` eliminate θ.

    The matrix is ``C D⁻¹ C' + diag(d)⁻²``, bordered by the columns that have no penalty.
    """

    def __init__(
        self, B: Weighted, keep: Array, single: Array, coupled: Array, kernels: Kernels
    ) -> None:
        A, d = _flattened(B)
        self.B, self.A, self.single = B, A, single
        self.coupled = coupled = coupled[d[coupled] != 0]
        at = A.sparse.indptr[single]
        self.columns, self.penalty = A.sparse.indices[at], A.sparse.data[at] * d[single]
        diagonal = np.bincount(self.columns, self.penalty**2, len(keep)) * keep
        self.inverse, self.free = quotient(1.0, diagonal), np.flatnonzero(keep & (diagonal == 0))
        self.d = np.maximum(d[coupled], 1e-100)
        G, ratio = kernels.on_rows(A, coupled, self.inverse)
        unit = np.zeros((len(keep), len(self.free)))
        unit[self.free, np.arange(len(self.free))] = 1
        E = self._rows(unit)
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

    def _rows(self, x: Array) -> Array:
        """``Cx``."""
        return self.A.matvec(x)[self.coupled]

    def _columns(self, z: Array) -> Array:
        """``C'z``."""
        u = np.zeros((self.A.shape[0], *z.shape[1:]))
        u[self.coupled] = z
        return self.A.rmatvec(u)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        y = self._start(q, g)[1]
        p, g, strong = q.copy(), y[self.coupled], self.strong
        np.subtract.at(p, self.columns, scaled(self.penalty, y[self.single]))
        if not strong.all():
            p -= self._columns(scaled(self.d * ~strong, g))
        z = np.zeros(g.shape)
        target = scaled(1 / self.d, g) + self._rows(scaled(self.inverse, p))
        free = self.S.solve(p[self.free] - self.KE.T @ target[strong])
        # Where rows are dependent, the two terms solved apart would be huge, and cancel.
        z[strong] = self.K.solve(target[strong] + self.E @ free)
        x = scaled(self.inverse, p - self._columns(z))
        x[self.free] = free
        y[self.coupled] = scaled(1 / self.d, z)
        if not strong.all():
            y[self.coupled[~strong]] = (g + scaled(self.d, self._rows(x)))[~strong]
        y[self.single] += scaled(self.penalty, x[self.columns])
        return x, y
