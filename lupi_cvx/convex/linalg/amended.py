"""The factor of a matrix that differs in a few rows and columns from one already factored."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .cholesky import Cholesky


class Amended:
    """``new`` holds the matrix's first rows. The others are the rows ``kept`` of the ``old`` one.

    It has the `half` of a Cholesky factor, with more entries than the matrix has rows. A row leaves
    by a projection, which holds its unknown at zero, and the new ones join as a border.
    """

    def __init__(self, old: Cholesky | Amended, kept: Array, new: Array, plus: Array) -> None:
        self.old, self.kept, self.count = old, kept, (count := len(new))
        self.order: int = count + len(kept)
        gone = np.setdiff1d(np.arange(old.order), kept)
        self.Q = np.linalg.qr(old.half(1.0 * (np.arange(old.order)[:, None] == gone))).Q
        self.changes: int = old.changes + count + len(gone)  # since the last whole factor
        self.V = self._kept_half(new[:, count:].T)
        self.corner = Cholesky(new[:, :count] - self.V.T @ self.V, plus=plus)

    def _projected(self, x: Array) -> Array:
        return x - self.Q @ (self.Q.T @ x)

    def _kept_half(self, p: Array) -> Array:
        whole = np.zeros((self.old.order, *p.shape[1:]))
        whole[self.kept] = p
        return self._projected(self.old.half(whole))

    def half(self, p: Array, transposed: bool = False) -> Array:
        first, rest = p[: self.count], p[self.count :]
        if transposed:
            x = self.corner.half(first, transposed)
            return np.concatenate(
                [x, self.old.half(self._projected(rest - self.V @ x), True)[self.kept]]
            )
        rest = self._kept_half(rest)
        return np.concatenate([self.corner.half(first - self.V.T @ rest), rest])
