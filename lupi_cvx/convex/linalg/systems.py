"""Solve ``y = Bx + g``, ``B'y = q`` for ``B = F'A``.

With ``g = 0`` this is the least-norm ``y`` that has ``B'y = q`` (dual repair); with ``q = 0`` it
is least squares (primal repair); with both it is a Newton step. Singular systems get a
regularised answer, so callers that need an exact one check the residual.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import qdldl
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from ..arrays import EPS, Array, quotient, scaled
from .cholesky import Cholesky
from .factor import Factor
from .maps import SMALL, LinearMap
from .normal import Normal

SINGULAR = 1e-13  # a singular value that counts as zero, among columns of length one


@dataclass(frozen=True, eq=False)
class Weighted:
    """``B = F'A``; ``rough`` says that solutions to three digits will do.

    ``gradual`` says that ``F`` is near the last one, and that the next step mends this one's error.
    """

    A: LinearMap
    F: Factor
    rough: bool = False
    gradual: bool = False
    _last: list[Array] = field(default_factory=list, init=False)

    @property
    def shape(self) -> tuple[int, int]:
        return self.A.shape[0] + self.F.width, self.A.shape[1]

    def matvec(self, x: Array) -> Array:
        return self.F.rmatvec(self.image(x))

    def image(self, x: Array) -> Array:
        """``A @ x``; a solve has usually just computed it."""
        if not (self._last and np.array_equal(self._last[0], x)):
            self.remember(x, self.A.matvec(x))
        return self._last[1]

    def remember(self, x: Array, image: Array) -> None:
        self._last[:] = x.copy(), image

    def rmatvec(self, y: Array) -> Array:
        return self.A.rmatvec(self.F.matvec(y))

    def toarray(self) -> Array:
        A = self.A.toarray() if self.A.small is None else self.A.small
        return self.F.rmatvec(A)

    def extra_gram(self, columns: Array) -> Array:
        """The part of ``B'B`` on ``columns`` that comes from the coupling columns of ``F``."""
        if self.F.is_narrow:
            V = self.A.rmatvec(self.F.extra)[columns]
            return V @ V.T
        A, F = self.A, self.F
        if F.width * len(columns) <= SMALL and (A.widths[F.rows] <= 1).all():  # norms of unknowns
            V = F.extra_on(A.sparse, columns)
            return V.T @ V
        return A.premultiplied(F.extra_transposed).gram_on(columns)(np.ones(F.width))

    @cached_property
    def map(self) -> LinearMap:
        return self.A.premultiplied(self.F.transposed())


class System(ABC):
    """A factorisation of ``B``. Columns outside ``keep`` are held at zero."""

    B: Weighted

    @abstractmethod
    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        """Return ``x`` and ``y``; ``q`` may hold several right-hand sides as columns."""

    def step(self, q: Array) -> Array:
        """``x`` alone, for ``g = 0``."""
        return self.solve(q)[0]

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

    def step(self, q: Array) -> Array:
        return self.H.solve(q)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x = self.H.solve(q if g is None else q - self.matrix.T @ g)
        return x, self.matrix @ x if g is None else self.matrix @ x + g


class PrimalSpace(System):
    """The normal equations of a tall problem."""

    def __init__(self, B: Weighted, keep: Array, normal: Normal | None = None) -> None:
        extra = B.extra_gram(np.arange(len(keep))) if B.F.width else None
        self.B, self.H = B, (normal or Normal(B.A, keep))(B.F.diagonal, extra, B.gradual)

    def step(self, q: Array) -> Array:
        return self.H.solve(q)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x = self.H.solve(q if g is None or not g.any() else q - self.B.rmatvec(g))
        return x, self.B.matvec(x) if g is None else self.B.matvec(x) + g


class Updated(System):
    """The system of ``F``'s diagonal alone, with its few coupling columns by Woodbury's formula."""

    def __init__(self, B: Weighted, factor: Callable[[Weighted], System]) -> None:
        self.B, self.plain = B, factor(replace(B, F=Factor(B.F.diagonal)))
        self.E = scaled(quotient(1.0, B.F.diagonal), B.F.extra)  # their rows are E' times the rest
        self.X, residual = self.plain.solve(np.zeros((B.shape[1], B.F.width)), -self.E)
        self.Y = self.E + residual
        self.H = Cholesky(self.Y.T @ self.Y, plus=1.0)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        g, m = self._start(q, g)[1], len(self.Y)
        x, y = self.plain.solve(q, g[:m])
        rest = self.H.solve(g[m:] + self.E.T @ (y - g[:m]))
        return x - self.X @ rest, np.concatenate([y - self.Y @ rest, rest])


class SparseSpace(System):
    """The quasi-definite system in ``x`` and ``y`` together, for large sparse problems."""

    def __init__(self, B: Weighted, keep: Array) -> None:
        self.B, M = B, B.map.tocsr()
        self.scale = quotient(keep, np.sqrt(M.power(2).sum(axis=0)))
        M = M * self.scale
        m, n = M.shape
        K = sp.block_array([[sp.eye_array(m), M], [M.T, -1e-12 * sp.eye_array(n)]], format="csc")
        try:
            self.factor = qdldl.Solver(K)
        except RuntimeError as error:
            raise np.linalg.LinAlgError("the sparse system has a zero pivot") from error

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        m = self.B.shape[0]
        rhs = np.concatenate([self._start(q, g)[1], scaled(self.scale, q)])
        z = np.apply_along_axis(self.factor.solve, 0, rhs)
        return -scaled(self.scale, z[m:]), z[:m]


class Pivoted(System):
    """The same system by sparse LU with pivoting, which copes with weights of any spread."""

    def __init__(self, B: Weighted) -> None:
        self.B, M = B, B.map.tocsr()
        self.live = np.flatnonzero(np.diff(M.indptr))
        self.scale = quotient(1.0, np.sqrt(M.power(2).sum(axis=0)))
        self.factor = augmented_lu(M[self.live] * self.scale)

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        y, m = self._start(q, g)[1], len(self.live)
        z = self.factor.solve(np.concatenate([SINGULAR * y[self.live], scaled(self.scale, q)]))
        y[self.live] = z[:m]
        return -scaled(self.scale, z[m:]) / SINGULAR, y


def suits_pivoting(M: sp.csr_array) -> bool:
    """Whether sparse LU will be quick. A pivot can join every two entries of a row or a column."""
    lengths = np.concatenate([np.diff(M.indptr), np.bincount(M.indices)]).astype(float)
    return bool(lengths @ lengths <= 200_000)


def augmented_lu(M: sp.sparray) -> Any:
    """Factor ``[[αI, M], [M', −αI]]``. Singular values of ``M`` below α count as zero."""
    M, (m, n) = sp.coo_array(M), M.shape
    diagonal = np.arange(m + n)
    at = np.r_[diagonal, M.row, m + M.col], np.r_[diagonal, m + M.col, M.row]
    values = np.r_[np.where(diagonal < m, SINGULAR, -SINGULAR), M.data, M.data]
    try:
        return splu(sp.csc_array((values, at)), diag_pivot_thresh=0.5)
    except RuntimeError as error:
        raise np.linalg.LinAlgError("the sparse system has a zero pivot") from error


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
        p = scaled(self.scale, q)[self.pivots]
        z = la.solve_triangular(self.R, p, trans="T", check_finite=False)
        z -= self.Q.T @ y[self.order]
        x[self.pivots] = la.solve_triangular(self.R, z, check_finite=False)
        y[self.order] += self.Q @ z
        return scaled(self.scale, x), y
