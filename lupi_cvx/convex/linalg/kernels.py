"""The matrices ``C diag(inverse) C'`` of the dual space, which a ridge keeps from step to step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..threads import spread
from .amended import Amended
from .cholesky import Cholesky
from .gram import Panel
from .indexing import ratio_between
from .maps import LinearMap

BLOCK = 64  # rows; few enough to stay in cache
CHANGES = 0.2  # the share of its rows that may leave or join a factor before it is made anew


class _Square(NamedTuple):
    """``M diag(inverse) M'``, in which row i of ``M`` has the place ``places[i]``."""

    matrix: Array
    inverse: Array
    product: Array
    places: Array


class _Last(NamedTuple):
    A: LinearMap
    rows: Array
    inverse: Array
    product: Array


class Factored(NamedTuple):
    """The factor ``K`` of the matrix on ``rows``, plus ``d[rows]⁻²`` on its diagonal."""

    A: LinearMap
    rows: Array
    inverse: Array
    d: Array
    K: Cholesky | Amended


class Kernels:
    """It keeps each dense matrix times its transpose, the last matrix, and the last factor."""

    def __init__(self) -> None:
        self.squares: list[_Square] = []
        self.last: _Last | None = None
        self.factored: Factored | None = None

    def on_rows(self, A: LinearMap, rows: Array, inverse: Array) -> tuple[Array, float]:
        """The matrix for ``C = A[rows]``, as an array times a factor. Use its upper triangle."""
        last, self.last = self.last, None
        if last and last.A is A and np.array_equal(last.rows, rows):  # noqa: SIM102
            if ratio := ratio_between(inverse, last.inverse):
                self.last = last
                return last.product, ratio
        del last
        self.last = _Last(A, rows, inverse, self._first_rows(A, rows, inverse, len(rows)))
        return self.last.product, 1.0

    def amended(self, A: LinearMap, rows: Array, inverse: Array, d: Array) -> Factored | None:
        """The factor for these rows in some order, if it is near enough to the last one."""
        last, self.factored = self.factored, None
        if not last or last.A is not A:
            return None
        is_moved, places = inverse != last.inverse, np.full(len(d), -1)
        if any(is_moved[panel.columns].any() for panel in A.panels):
            return None
        places[last.rows] = np.arange(len(last.rows))
        is_new = ((places < 0) | (d != last.d) | (abs(A.sparse) @ is_moved > 0))[rows]
        new, kept = rows[is_new], rows[~is_new]
        if last.K.changes + len(new) + len(last.rows) - len(kept) > CHANGES * len(rows):
            return None
        G, plus = self._first_rows(A, rows := np.r_[new, kept], inverse, len(new)), d[new] ** -2.0
        self.factored = Factored(A, rows, inverse, d, Amended(last.K, places[kept], G, plus))
        return self.factored

    def _first_rows(self, A: LinearMap, rows: Array, inverse: Array, count: int) -> Array:
        """The first ``count`` rows of the matrix, from the diagonal on."""
        panels = [panel for panel in A.panels if inverse[panel.columns].any()]
        S = A.sparse[rows]
        S.data *= np.sqrt(inverse[S.indices])
        S.eliminate_zeros()
        owners = np.concatenate([np.unique(S.indices), *(panel.columns for panel in panels)])
        is_separate, order = np.bincount(owners).max(initial=0) <= 1, max(len(rows), len(inverse))
        if is_separate and all(_is_gathered(panel, rows, order) for panel in panels):
            G = (S[:count] @ S.T).toarray() if S.nnz else np.zeros((count, len(rows)))
            for panel in panels:
                _add_gathered(
                    G, panel.left, rows, *self._square(panel.matrix, inverse[panel.columns])
                )
            return G
        M = A.take(rows).toarray() * np.sqrt(inverse)
        return M[:count] @ M.T

    def _square(self, M: Array, inverse: Array) -> tuple[_Square, float]:
        for kept in self.squares:
            if kept.matrix is M and (ratio := ratio_between(inverse, kept.inverse)):
                return kept, ratio
        others = [kept for kept in self.squares if kept.matrix is not M]
        # A path may bring new matrices at every point, so only a few are kept.
        self.squares = [_Square(M, inverse, *_outer(M, np.sqrt(inverse))), *others[:2]]
        return self.squares[0], 1.0


def _outer(M: Array, scale: Array) -> tuple[Array, Array]:
    """``SS'`` for ``S = M diag(scale)`` with its rows sorted by length, and the place of each.

    A kernel's factor is then triangular, and its zeros save two thirds of the work.
    """
    lengths = M.shape[1] - np.argmax(M[:, ::-1] != 0, axis=1)
    order = np.argsort(lengths, kind="stable")
    S, K = M[order], np.empty((len(M), len(M)))
    S *= scale

    def fill(start: int) -> None:
        rows = slice(start, start + 2 * BLOCK)
        length = lengths[order[rows][-1]]
        K[rows, start:] = part = S[rows, :length] @ S[start:, :length].T
        K[start:, rows] = part.T

    spread(fill, range(0, len(M), 2 * BLOCK))
    return K, np.argsort(order)


def _is_gathered(panel: Panel, rows: Array, order: int) -> bool:
    """Whether its rows are multiples of rows of a matrix that is not too tall to be squared."""
    return len(panel.matrix) <= 2 * order and np.diff(panel.left.indptr)[rows].max(initial=0) <= 1


def _add_gathered(G: Array, left: sp.csr_array, rows: Array, square: _Square, times: float) -> None:
    """``G += times · L K L'`` in the upper triangle, for ``L = left[rows]`` and the square."""
    if not len(used := np.flatnonzero(np.diff(left.indptr)[rows])):
        return
    span, at = slice(used[0], used[-1] + 1), left.indptr[rows[used]]
    source, scale = np.zeros(len(rows), dtype=np.intp), np.zeros(len(rows))
    source[used], scale[used] = square.places[left.indices[at]], left.data[at] * np.sqrt(times)
    source, scale, block = source[span], scale[span], G[span, span]
    is_plain = scale[0] ** 2 == 1 and (scale == scale[0]).all()

    def add(start: int) -> None:
        run = slice(start, min(start + BLOCK, len(block)))
        part = square.product[source[run]].take(source[start:], axis=1, mode="wrap")
        if not is_plain:
            part *= scale[run, None]
            part *= scale[start:]
        block[run, start:] += part

    spread(add, range(0, len(block), BLOCK))
