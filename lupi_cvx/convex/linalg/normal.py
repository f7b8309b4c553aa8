"""The normal equations of one map, factored for one set of weights after another."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .cholesky import Cholesky
from .maps import LinearMap

WIDE = 50  # mean entries in a row, from which leaving rows out repays the search for them
LIGHT = 0.1  # the most leverage that such rows have between them


class Normal:
    """Factors ``A' diag(d)² A + extra``.

    As an interior-point method nears the optimum, most rows come to weigh next to nothing. Where
    the weights are ``gradual``, the last factor shows which, and those rows are left out.
    """

    def __init__(self, A: LinearMap, keep: Array) -> None:
        self.A, self.keep, self.gram = A, keep, A.gram
        self.last: tuple[Array, Array] | None = None  # the weights, and about each a'H⁻¹a
        self.rng = np.random.default_rng(0)

    def __call__(self, d: Array, extra: Array | None, gradual: bool) -> Cholesky:
        heavy: Array | bool = True
        if gradual and self.last is not None:
            leverage = np.maximum(d, self.last[0]) ** 2 * self.last[1]
            heavy = (leverage > LIGHT / len(d)) | (self.A.widths == 1)
        H = self.gram(d * heavy)
        if extra is not None:
            H += extra
        factor = Cholesky(H, self.keep)
        if gradual and self.A.widths.mean() >= WIDE:
            probes = self.rng.standard_normal((2, len(H)))
            images = [self.A.matvec(factor.half(x, transposed=True)) for x in probes]
            self.last = d, np.mean(np.square(images), axis=0)
        return factor
