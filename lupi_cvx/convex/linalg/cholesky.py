"""A Cholesky factor that tolerates singular matrices."""

from typing import Any

import numpy as np
import scipy.linalg as la

from ..arrays import EPS, Array, quotient, scaled

SHIFTS = [EPS * 64.0**k for k in range(9)]
_ROUTINES: dict[type, tuple[Any, Any, Any]] = {
    np.float32: (la.lapack.spotrf, la.lapack.spotrs, la.blas.strsv),
    np.float64: (la.lapack.dpotrf, la.lapack.dpotrs, la.blas.dtrsv),
}


class Cholesky:
    """A factor of ``times·H + diag(plus)``, its diagonal raised by the least that lets it exist.

    Only the upper triangle of ``H`` is read.
    ``rough`` allows single precision, which is twice as fast, where it gives three digits.
    """

    def __init__(
        self,
        H: Array,
        keep: Array | bool = True,
        times: float = 1.0,
        plus: Array | float = 0.0,
        rough: bool = False,
    ) -> None:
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
        M = np.multiply(H, times, out=np.empty(H.shape, dtype), casting="same_kind")
        if not self.is_whole:
            M[~self.keep] = M[:, ~self.keep] = 0
        M.flat[:: len(M) + 1] = np.where(self.keep, diagonal, 1.0)
        potrf, self.potrs, self.trsv = _ROUTINES[dtype]
        self.factor, failed = potrf(M.T, lower=True, clean=False, overwrite_a=True)
        return not failed

    def solve(self, p: Array) -> Array:
        if not p.size:
            return p
        if p.ndim == 2 and p.shape[1] <= 4 < len(p) / 50:
            return np.column_stack([self.solve(column) for column in p.T])
        p = p if self.is_whole else scaled(self.keep, p)
        if p.ndim == 1:  # two triangular solves, which beat the routine for many columns
            x = self.trsv(
                self.factor, self.trsv(self.factor, p, lower=True), lower=True, trans=True
            )
        else:
            x = self.potrs(self.factor, p, lower=True)[0]
        return x.astype(float, copy=False)
