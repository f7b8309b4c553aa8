"""Solve ``y = Bx + g``, ``B'y = q`` for ``B = F'A``.

With ``g = 0`` this is the least-norm ``y`` that has ``B'y = q`` (dual repair); with ``q = 0`` it
is least squares (primal repair); with both it is a Newton step. Singular systems get a
regularised answer, so callers that need an exact one check the residual.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from ..arrays import EPS, Array, quotient
from .factor import Factor
from .gram import Gram
from .maps import LinearMap


@dataclass(frozen=True, eq=False)
class Weighted:
    """``B = F'A``."""

    A: LinearMap
    F: Factor

    @property
    def shape(self) -> tuple[int, int]:
        return self.A.shape[0] + self.F.width, self.A.shape[1]

    def matvec(self, x: Array) -> Array:
        return self.F.rmatvec(self.A.matvec(x))

    def rmatvec(self, y: Array) -> Array:
        return self.A.rmatvec(self.F.matvec(y))

    def toarray(self) -> Array:
        A = self.A.toarray() if self.A.small is None else self.A.small
        return self.F.rmatvec(A)

    def gram(self) -> Array:
        """``B'B``."""
        H = self.A.gram(self.F.diagonal)
        if self.F.width > 16:
            H += self.A.premultiplied(self.F.extra_transposed).gram(np.ones(self.F.width))
        elif self.F.width:
            V = self.A.rmatvec(self.F.extra.toarray())
            H += V @ V.T
        return H

    @cached_property
    def map(self) -> LinearMap:
        return self.A.premultiplied(self.F.transposed())


def _times(scale: Array, x: Array) -> Array:
    """Scale the rows of a vector or a matrix."""
    return (scale * x.T).T


class Cholesky:
    """An equilibrated Cholesky factor, shifted by the least amount that lets it exist."""

    def __init__(self, H: Array, keep: Array | bool = True) -> None:
        self.scale = quotient(keep, np.sqrt(np.abs(H.diagonal())))
        H *= self.scale
        H *= self.scale[:, None]
        for shift in EPS * 64.0 ** np.arange(9):
            np.fill_diagonal(H, 1 + shift)
            self.factor, failed = la.lapack.dpotrf(H.T, lower=True, clean=False)
            if not failed:
                return
        raise np.linalg.LinAlgError("the normal equations are not positive definite")

    def solve(self, p: Array) -> Array:
        if not p.size:
            return p
        x = la.lapack.dpotrs(self.factor, _times(self.scale, p), lower=True)[0]
        return _times(self.scale, x)


class System(ABC):
    """A factorisation of ``B``. Columns outside ``keep`` are held at zero."""

    B: Weighted

    @abstractmethod
    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        """Return ``x`` and ``y``; ``q`` may hold several right-hand sides as columns."""

    def _start(self, q: Array, g: Array | None) -> tuple[Array, Array]:
        return np.zeros(q.shape), np.zeros((self.B.shape[0], *q.shape[1:])) if g is None else +g

    def refined(self, q: Array, g: Array | None = None, steps: int = 2) -> tuple[Array, Array]:
        """Solve, then correct the error in ``B'y = q``."""
        x, y = self.solve(q, g)
        for _ in range(steps):
            dx, dy = self.solve(q - self.B.rmatvec(y))
            x, y = x + dx, y + dy
        return x, y


class Dense(System):
    """The normal equations of a small problem."""

    def __init__(self, B: Weighted, keep: Array) -> None:
        self.B, self.matrix = B, B.toarray()
        self.H = Cholesky(self.matrix.T @ self.matrix, keep)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x = self.H.solve(q if g is None else q - self.matrix.T @ g)
        return x, self.matrix @ x if g is None else self.matrix @ x + g


class PrimalSpace(System):
    """The normal equations of a tall problem."""

    def __init__(self, B: Weighted, keep: Array) -> None:
        self.B, self.H = B, Cholesky(B.gram(), keep)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x = self.H.solve(q if g is None or not g.any() else q - self.B.rmatvec(g))
        return x, self.B.matvec(x) if g is None else self.B.matvec(x) + g


class Eliminated(System):
    """The normal equations, after eliminating per-row unknowns such as slacks."""

    def __init__(self, B: Weighted, keep: Array, local: Array) -> None:
        self.B, self.local, self.shared = B, np.flatnonzero(local), np.flatnonzero(~local)
        columns = B.map.sparse[:, self.local]
        self.scale = quotient(keep[self.local], np.sqrt(columns.power(2).sum(axis=0)))
        self.Q = sp.csr_array(columns * self.scale)
        # Projecting the rows first avoids the cancellation in a Schur complement.
        projector = sp.eye_array(B.shape[0], format="csr") - self.Q @ self.Q.T
        gram = Gram(B.map.premultiplied(projector), self.shared)
        self.H = Cholesky(gram(np.ones(B.shape[0])), keep[self.shared])

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x, y = self._start(q, g)
        y = self._settle_local(x, y, q)
        step = np.zeros(q.shape)
        step[self.shared] = self.H.solve((q - self.B.rmatvec(y))[self.shared])
        x += step
        return x, self._settle_local(x, y + self.B.matvec(step), q)

    def _settle_local(self, x: Array, y: Array, q: Array) -> Array:
        """Satisfy the equations of the per-row unknowns, updating them in ``x``."""
        z = _times(self.scale, q[self.local]) - self.Q.T @ y
        x[self.local] += _times(self.scale, z)
        return y + self.Q @ z


class DualSpace(System):
    """For wide problems: one unknown for each row that is not a plain penalty on one column."""

    def __init__(self, B: Weighted, keep: Array, single: Array) -> None:
        self.B = B
        self.single = np.flatnonzero(single)
        self.coupled = np.flatnonzero(~single & (B.map.widths > 0))
        self.penalty = B.map.sparse[self.single]
        diagonal = self.penalty.power(2).sum(axis=0) * keep
        self.inverse = quotient(1.0, diagonal)
        self.C = B.map.take(self.coupled)
        self.free = np.flatnonzero(keep & (diagonal == 0))
        if self.C.panels:
            scaled = self.C.toarray()
            self.E = scaled[:, self.free]
            scaled *= np.sqrt(self.inverse)
            K = scaled @ scaled.T
        else:
            self.E = self.C.sparse[:, self.free].toarray()
            K = (self.C.sparse * self.inverse @ self.C.sparse.T).toarray()
        K[np.diag_indices_from(K)] += 1
        self.K = Cholesky(K)
        self.KE = self.K.solve(self.E)
        self.S = Cholesky(self.E.T @ self.KE)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        y = self._start(q, g)[1]
        p = q - self.penalty.T @ y[self.single]
        z = self.K.solve(y[self.coupled] + self.C.matvec(_times(self.inverse, p)))
        free = self.S.solve(p[self.free] - self.E.T @ z)
        y[self.coupled] = z + self.KE @ free
        x = _times(self.inverse, p - self.C.rmatvec(y[self.coupled]))
        x[self.free] = free
        y[self.single] += self.penalty @ x
        return x, y


class SparseSpace(System):
    """The quasi-definite system in ``x`` and ``y`` together, for large sparse problems."""

    def __init__(self, B: Weighted, keep: Array) -> None:
        self.B, M = B, B.map.tocsr()
        self.scale = quotient(keep, np.sqrt(M.power(2).sum(axis=0)))
        M = M * self.scale
        m, n = M.shape
        K = sp.block_array([[sp.eye_array(m), M], [M.T, -64 * EPS * sp.eye_array(n)]], format="csc")
        self.lu = splu(K, diag_pivot_thresh=1e-4, options={"SymmetricMode": True})

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        m = self.B.shape[0]
        z = self.lu.solve(np.concatenate([self._start(q, g)[1], _times(self.scale, q)]))
        return -_times(self.scale, z[m:]), z[:m]


class Orthogonal(System):
    """Pivoted QR: slower than the normal equations, and accurate to twice as many digits."""

    def __init__(self, B: Weighted, keep: Array) -> None:
        self.B, M = B, B.toarray()
        self.scale = quotient(keep, np.linalg.norm(M, axis=0))
        M *= self.scale
        # With the heaviest rows first, light rows keep their own relative accuracy.
        heft = np.abs(M).max(axis=1, initial=0.0)
        self.order = np.argsort(-heft)[: np.count_nonzero(heft)]
        Q, R, pivots = la.qr(M[self.order], mode="economic", pivoting=True, check_finite=False)
        rank = np.count_nonzero(np.abs(R.diagonal()) > 4 * EPS)
        self.Q, self.R, self.pivots = Q[:, :rank], R[:rank, :rank], pivots[:rank]

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x, y = self._start(q, g)
        p = _times(self.scale, q)[self.pivots]
        z = la.solve_triangular(self.R, p, trans="T", check_finite=False)
        z -= self.Q.T @ y[self.order]
        x[self.pivots] = la.solve_triangular(self.R, z, check_finite=False)
        y[self.order] += self.Q @ z
        return _times(self.scale, x), y
