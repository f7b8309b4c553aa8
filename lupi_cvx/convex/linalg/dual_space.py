"""Solve a weighted system through its rows, for kernels and wide data."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, quotient, scaled
from .cholesky import Cholesky
from .gram import Panel
from .indexing import as_slice
from .kernels import Factored, Kernels
from .maps import LinearMap
from .systems import System, Weighted

LARGE = 400  # rows; beyond this the factorisation is most of the work
STIFF = 2e9  # past this ratio of a kernel's diagonal to d⁻², an amended factor is too inexact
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


def _arranged(A: LinearMap, rows: Array) -> tuple[Array, list[Panel]]:
    """``rows`` in an order with a small envelope, and the panels that are narrow.

    Those have far fewer columns than there are rows that read no other panel.
    """
    if len(rows) <= LARGE or not A.panels:
        return rows, []
    reads = np.array([np.diff(panel.left.indptr)[rows] > 0 for panel in A.panels])
    count = reads.sum(axis=0)
    own = np.count_nonzero(reads & (count == 1), axis=1)
    order = np.lexsort([count, reads[np.argsort(-own)].argmax(axis=0), count == 0])
    return rows[order], [p for p, k in zip(A.panels, own, strict=True) if k > 2 * len(p.columns)]


def _tops(A: LinearMap, rows: Array, inverse: Array) -> Array | None:
    """For each row, none above this one shares a column. The sparse part counts as a panel."""
    if len(rows) <= LARGE or len(A.panels) < 3:
        return None
    S, first, tops = A.sparse[rows], np.full(len(inverse), len(rows)), np.full(len(rows), len(rows))
    parts = [(np.diff(p.left.indptr)[rows] > 0, p.columns) for p in A.panels]
    parts.append((abs(S) @ inverse > 0, S.indices[inverse[S.indices] > 0]))
    for reads, columns in parts:
        first[columns] = np.minimum(first[columns], np.r_[reads, True].argmax())
    for reads, columns in parts:
        tops[reads] = np.minimum(tops[reads], first[columns].min(initial=len(rows)))
    return np.where(tops < len(rows), tops, 0)


def _lone_rows(C: LinearMap, inverse: Array) -> tuple[Array, Array]:
    """The rows in which ``C diag(inverse) C'`` has only a diagonal entry, and those entries."""
    S = C.sparse
    is_shared = np.bincount(S.indices, minlength=len(inverse)) > 1
    meets = np.zeros(C.shape[0], dtype=bool)
    for panel in C.panels:
        is_shared[panel.columns] = True
        meets |= (np.diff(panel.left.indptr) > 0) & inverse[panel.columns].any()
    return ~meets & (abs(S) @ (is_shared * inverse) == 0), S.power(2) @ inverse


def _entries(A: LinearMap, rows: Array, columns: Array) -> Array:
    """``A[rows, columns]``."""
    if len(columns) <= BORDER:  # a product is quicker than picking them out
        return A.matvec(1.0 * (np.arange(A.shape[1])[:, None] == columns))[rows]
    E = A.sparse[:, columns][rows].toarray()
    for panel in A.panels:
        if (is_kept := np.isin(panel.columns, columns)).any():
            M = panel.matrix[:, as_slice(np.flatnonzero(is_kept))]
            E[:, as_slice(columns.searchsorted(panel.columns[is_kept]))] += panel.left[rows] @ M
    return E


class DualSpace(System):
    """One unknown λ for each coupling row ``C``, after the penalties ``D`` eliminate θ.

    The matrix is ``C D⁻¹ C' + diag(d)⁻²``, bordered by the columns that have no penalty.
    The columns of a narrow panel join the border too. The rows that read no other panel then stand
    *alone* on the diagonal, so a kernel of low rank adds only its rank to the order.
    """

    def __init__(
        self, B: Weighted, keep: Array, single: Array, coupled: Array, kernels: Kernels
    ) -> None:
        A, d = _flattened(B)
        self.B, self.A, self.single = B, A, single
        coupled, narrow = _arranged(A, coupled[d[coupled] != 0])
        at = A.sparse.indptr[single]
        self.columns, self.penalty = A.sparse.indices[at], A.sparse.data[at] * d[single]
        diagonal = np.bincount(self.columns, self.penalty**2, len(keep)) * keep
        is_inner = diagonal > 0
        for panel in narrow:
            is_inner[panel.columns] = False
        self.inverse, self.free = quotient(is_inner, diagonal), np.flatnonzero(keep & ~is_inner)
        amended = kernels.amended(A, coupled, self.inverse, d)
        self.coupled = coupled = amended.rows if amended else coupled
        self.d = np.maximum(d[coupled], 1e-100)
        self.alone, self.root = np.zeros(len(coupled), dtype=bool), np.zeros(0)
        self.strong, E = ~self.alone, _entries(A, coupled, self.free)
        self.K = amended.K if amended else self._factor(d, E, bool(narrow), kernels)
        self.W = self._half(E)
        self.S = Cholesky(self.W.T @ self.W, plus=diagonal[self.free])

    def _factor(self, d: Array, E: Array, has_narrow: bool, kernels: Kernels) -> Cholesky:
        """Set the lone and the light rows aside, and factor the matrix of the others."""
        A, coupled, plus = self.A, self.coupled, self.d**-2.0
        if has_narrow:
            self.alone, own = _lone_rows(A.take(coupled), self.inverse)
            self.strong, self.root = ~self.alone, (own + plus)[self.alone] ** -0.5
            G, ratio = kernels.on_rows(A, coupled[self.strong], self.inverse)
        else:
            G, ratio = kernels.on_rows(A, coupled, self.inverse)
            self.strong = self._strong_rows(ratio * G.diagonal(), E)
            G = G if self.strong.all() else G[np.ix_(self.strong, self.strong)]
        is_rough = self.B.rough and len(G) > LARGE and not has_narrow
        tops = _tops(A, coupled[self.strong], self.inverse)
        K = Cholesky(G, times=ratio, plus=plus[self.strong], rough=is_rough, tops=tops)
        is_whole = len(coupled) == len(G) > LARGE and K.factor.dtype == float
        if is_whole and (ratio * G.diagonal() <= STIFF * plus).all():
            kernels.factored = Factored(A, coupled, self.inverse, d, K)
        return K

    def _half(self, x: Array) -> Array:
        """``L⁻¹x``, where ``LL'`` is the matrix on the strong rows and then on the lone ones."""
        return np.concatenate([self.K.half(x[self.strong]), scaled(self.root, x[self.alone])])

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
        y, strong, alone = self._start(q, g)[1], self.strong, self.alone
        p, g, light = q.copy(), y[self.coupled], ~(strong | alone)
        np.subtract.at(p, self.columns, scaled(self.penalty, y[self.single]))
        if light.any():
            p -= self._columns(scaled(self.d * light, g))
        z = np.zeros(g.shape)
        half = self._half(scaled(1 / self.d, g) + self._rows(scaled(self.inverse, p)))
        free = self.S.solve(p[self.free] - self.W.T @ half)
        # Where rows are dependent, the two terms solved apart would be huge, and cancel.
        half, count = half + self.W @ free, len(half) - len(self.root)
        z[strong] = self.K.half(half[:count], transposed=True)
        z[alone] = scaled(self.root, half[count:])
        x = scaled(self.inverse, p - self._columns(z))
        x[self.free] = free
        y[self.coupled] = scaled(1 / self.d, z)
        if light.any():
            y[self.coupled[light]] = (g + scaled(self.d, self._rows(x)))[light]
        y[self.single] += scaled(self.penalty, x[self.columns])
        return x, y
