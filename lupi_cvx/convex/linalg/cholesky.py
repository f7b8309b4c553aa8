"""A Cholesky factor that tolerates singular matrices."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.linalg as la

from ..arrays import EPS, Array, quotient, scaled
from ..threads import spread

TILE = 384  # rows and columns; smaller tiles would slow a single thread
SHIFTS = [EPS * 64.0**k for k in range(9)]
_ROUTINES: dict[type, tuple[Any, Any, Any]] = {
    np.float32: (la.lapack.spotrf, la.blas.strsm, la.blas.strsv),
    np.float64: (la.lapack.dpotrf, la.blas.dtrsm, la.blas.dtrsv),
}


class Cholesky:
    """A factor of ``times·H + diag(plus)``, its diagonal raised by the least that lets it exist.

    Only the upper triangle of ``H`` is read. If it has an envelope, column j is zero above row
    ``tops[j]``, and so is the factor's.
    ``rough`` allows single precision, which is twice as fast, where it gives three digits.
    """

    def __init__(
        self,
        H: Array,
        keep: Array | bool = True,
        times: float = 1.0,
        plus: Array | float = 0.0,
        rough: bool = False,
        tops: Array | None = None,
    ) -> None:
        self.order, self.changes = len(H), 0  # as in `Amended`
        self.tops = np.zeros(len(H), dtype=int) if tops is None else tops
        diagonal = times * H.diagonal() + plus
        self.keep = keep & (diagonal > 0)
        self.is_whole = self.keep.all()
        if rough and self._factor(H, times, diagonal, np.float32):
            root = np.sqrt(diagonal)
            x = self.keep * quotient(np.cos(np.arange(len(H)) ** 2.0), root)
            Hx = la.blas.dsymv(times, H.T, x, lower=True) + plus * x
            if np.abs(root * (self.solve(Hx) - x)).max() < 1e-3:
                return
        for shift in SHIFTS:
            if self._factor(H, times, diagonal * (1 + shift), np.float64):
                return
        raise np.linalg.LinAlgError("the normal equations are not positive definite")

    def _factor(self, H: Array, times: float, diagonal: Array, dtype: type) -> bool:
        """A large factor is made in tiles, since threads can share only NumPy's products."""
        potrf, self.trsm, self.trsv = _ROUTINES[dtype]
        n, diagonal, tops = len(H), np.where(self.keep, diagonal, 1.0), self.tops

        def tile(rows: slice, columns: slice) -> Array:
            """What the finished rows of the factor ``U`` leave of this part of the matrix."""
            part = H[rows, columns]
            M = np.multiply(part, times, out=np.empty(part.shape, dtype), casting="same_kind")
            if not self.is_whole:
                M[~self.keep[rows]] = M[:, ~self.keep[columns]] = 0
            if rows == columns:
                M.flat[:: len(M) + 1] = diagonal[rows]
            if rows.start:
                done = slice(max(tops[rows].min(), tops[columns].min()), rows.start)
                M -= U[done, rows].T @ U[done, columns]
            return M

        if n < (TILE if tops.any() else 5 * TILE):
            M = tile(slice(n), slice(n))
            self.factor, failed = potrf(M.T, lower=True, clean=False, overwrite_a=True)
            return not failed
        U: Array = np.zeros((n, n), dtype)
        steps = np.union1d(tops, np.flatnonzero(np.diff(tops)) + 1)  # tiles follow these, roughly
        cuts = [*steps[np.unique(4 * steps // TILE, return_index=True)[1]], n]
        runs = [slice(k, min(k + TILE, b)) for a, b in pairwise(cuts) for k in range(a, b, TILE)]
        for k, rows in enumerate(runs):
            right = [columns for columns in runs[k + 1 :] if tops[columns].min() < rows.stop]
            corner, *rest = spread(partial(tile, rows), [rows, *right])
            L, failed = potrf(corner.T, lower=True, clean=False, overwrite_a=True)
            if failed:
                return False
            U[rows, rows] = L.T
            for columns, M in zip(right, rest, strict=True):
                U[rows, columns].T[:] = self.trsm(1, L, M.T, side=1, lower=True, trans_a=True)
        self.factor = U.T
        return True

    def solve(self, p: Array) -> Array:
        return self.half(self.half(p), transposed=True)

    def half(self, p: Array, transposed: bool = False) -> Array:
        """``L⁻¹p`` or ``L⁻ᵀp``, where the matrix is ``LL'``."""
        if not p.size:
            return p
        if p.ndim == 2 and p.shape[1] <= 4 < len(p) / 50:  # these beat the routine for many columns
            return np.column_stack([self.half(column, transposed) for column in p.T])
        p = p if self.is_whole else scaled(self.keep, p)
        if p.ndim == 1:
            x = self.trsv(self.factor, p, lower=True, trans=transposed)
        else:
            x = self.trsm(1, self.factor, p, lower=True, trans_a=transposed)
        return x.astype(float, copy=False)
