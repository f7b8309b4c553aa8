"""The normal equations of one map, factored for one set of weights after another."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .cholesky import Cholesky
from .maps import LinearMap

WIDE = 50  # mean entries in a row, from which leaving rows out repays the search for them
LIGHT = 0.1  # the most leverage that such rows have between them
LARGE = 400  # columns, from which single precision is worth the risk of forming a matrix twice
ROUGH = 1e6  # the trace of diag(H) H⁻¹ up to which it will do


class Normal:
    """Factors ``A' diag(d)² A + extra``.

    As an interior-point method nears the optimum, most rows come to weigh next to nothing. Where
    the weights are ``gradual``, the last factor shows which, and those rows are left out.
    Before that the matrix is well conditioned, and a large one is formed in single precision.
    """

    def __init__(self, A: LinearMap, keep: Array) -> None:
        self.A, self.keep, self.gram = A, keep, A.gram
        self.last: tuple[Array, Array] | None = None  # the weights, and about each a'H⁻¹a
        self.is_rough = len(keep) >= LARGE
        self.rng = np.random.default_rng(0)

    def __call__(self, d: Array, extra: Array | None, gradual: bool) -> Cholesky:
        heavy: Array | bool = True
        if gradual and self.last is not None:
            leverage = np.maximum(d, self.last[0]) ** 2 * self.last[1]
            heavy = (leverage > LIGHT / len(d)) | (self.A.widths == 1)
        is_probed = gradual and self.A.widths.sum() >= WIDE * max(self.A.shape[0], 1)
        self.is_rough = is_rough = bool(self.is_rough and is_probed)
        H = self.gram((d * heavy).astype(np.float32 if is_rough else float, copy=False))
        if is_rough and not np.isfinite(H).all():
            return self._in_full(d, extra)
        if extra is not None:
            H += extra
        factor = Cholesky(H, self.keep)
        if is_probed:
            probes = [factor.half(x, True) for x in self.rng.standard_normal((2, len(H)))]
            trace = H.diagonal() @ np.mean(np.square(probes), axis=0)
            if is_rough and trace > ROUGH:
                return self._in_full(d, extra)
            self.is_rough &= trace < ROUGH / 10  # it grows from step to step
            self.last = d, np.mean([self.A.matvec(x) ** 2 for x in probes], axis=0)
        return factor

    def _in_full(self, d: Array, extra: Array | None) -> Cholesky:
        self.is_rough = False
        return self(d, extra, gradual=True)
