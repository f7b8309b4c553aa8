"""The matrices ``C diag(inverse) C'`` of the dual space, which a ridge keeps from step to step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..threads import spread
from .gram import Panel
from .indexing import ratio_between
from .maps import LinearMap

BLOCK = 64  # rows; few enough to stay in cache


class _Kept(NamedTuple):
    source: object
    rows: Array | None
    inverse: Array
    product: Array


class Kernels:
    """It keeps each dense matrix times its transpose, and the last matrix that was asked for."""

    def __init__(self) -> None:
        self.of_panels: list[_Kept] = []
        self.last: _Kept | None = None

    def on_rows(self, A: LinearMap, rows: Array, inverse: Array) -> tuple[Array, float]:
        """The matrix for ``C = A[rows]``, as an array times a factor. Use its upper triangle."""
        last = self.last
        is_same = last and last.source is A and np.array_equal(last.rows, rows)  # type: ignore[arg-type]
        if last and is_same and (ratio := ratio_between(inverse, last.inverse)):
            return last.product, ratio
        self.last = last = None
        C = A.take(rows)
        S = sp.csr_array(C.sparse * np.sqrt(inverse))
        S.eliminate_zeros()
        owners = np.concatenate([np.unique(S.indices), *(panel.columns for panel in C.panels)])
        is_separate = np.bincount(owners).max(initial=0) <= 1
        if is_separate and all(_is_gathered(p, max(len(rows), len(inverse))) for p in C.panels):
            G, P = np.zeros((len(rows), len(rows))), sp.coo_array(S @ S.T)
            G[P.row, P.col] = P.data
            for panel in C.panels:
                _add_gathered(G, panel.left, *self._of_panel(panel, inverse[panel.columns]))
        else:
            M = C.toarray() * np.sqrt(inverse)
            G = M @ M.T
        self.last = _Kept(A, rows, inverse, G)
        return G, 1.0

    def _of_panel(self, panel: Panel, inverse: Array) -> tuple[Array, float]:
        for kept in self.of_panels:
            if kept.source is panel.matrix and (ratio := ratio_between(inverse, kept.inverse)):
                return kept.product, ratio
        is_uniform = inverse[0] > 0 and (inverse == inverse[0]).all()
        M = panel.matrix if is_uniform else panel.matrix * np.sqrt(inverse)
        K = M @ M.T
        kept = _Kept(panel.matrix, None, np.ones(len(inverse)) if is_uniform else inverse, K)
        others = (old for old in self.of_panels if old.source is not panel.matrix)
        self.of_panels = [kept, *others][:3]  # a path may bring new matrices at every point
        return K, inverse[0] if is_uniform else 1.0


def _is_gathered(panel: Panel, order: int) -> bool:
    """Whether its rows are multiples of rows of a matrix that is not too tall to be squared."""
    return len(panel.matrix) <= 2 * order and np.diff(panel.left.indptr).max() <= 1


def _add_gathered(G: Array, left: sp.csr_array, K: Array, times: float) -> None:
    """``G += times · left K left'``, on and above the diagonal."""
    used = np.flatnonzero(np.diff(left.indptr))
    span = slice(used[0], used[-1] + 1)
    source, scale = np.zeros(len(G), dtype=np.intp), np.zeros(len(G))
    source[used], scale[used] = left.indices, left.data * np.sqrt(times)
    source, scale, block = source[span], scale[span], G[span, span]

    def add(start: int) -> None:
        rows = slice(start, start + BLOCK)
        part = K[source[rows]].take(source[start:], axis=1, mode="wrap")
        part *= scale[rows, None]
        part *= scale[start:]
        block[rows, start:] += part

    spread(add, range(0, len(block), BLOCK))
