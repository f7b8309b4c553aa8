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


class Kernels:
    """It keeps each dense matrix times its transpose, and the last matrix that was asked for."""

    def __init__(self) -> None:
        self.squares: list[_Square] = []
        self.last: _Last | None = None

    def on_rows(self, A: LinearMap, rows: Array, inverse: Array) -> tuple[Array, float]:
        """The matrix for ``C = A[rows]``, as an array times a factor. Use its upper triangle."""
        last, self.last = self.last, None
        if last and last.A is A and np.array_equal(last.rows, rows):  # noqa: SIM102
            if ratio := ratio_between(inverse, last.inverse):
                self.last = last
                return last.product, ratio
        del last
        panels = [panel for panel in A.panels if inverse[panel.columns].any()]
        S = A.sparse[rows]
        S.data *= np.sqrt(inverse[S.indices])
        S.eliminate_zeros()
        owners = np.concatenate([np.unique(S.indices), *(panel.columns for panel in panels)])
        is_separate, order = np.bincount(owners).max(initial=0) <= 1, max(len(rows), len(inverse))
        if is_separate and all(_is_gathered(panel, rows, order) for panel in panels):
            G = (S @ S.T).toarray() if S.nnz else np.zeros((len(rows), len(rows)))
            for panel in panels:
                _add_gathered(
                    G, panel.left, rows, *self._square(panel.matrix, inverse[panel.columns])
                )
        else:
            M = A.take(rows).toarray() * np.sqrt(inverse)
            G = M @ M.T
        self.last = _Last(A, rows, inverse, G)
        return G, 1.0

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
    source, scale = np.zeros(len(G), dtype=np.intp), np.zeros(len(G))
    source[used], scale[used] = square.places[left.indices[at]], left.data[at] * np.sqrt(times)
    source, scale, block = source[span], scale[span], G[span, span]
    is_plain = scale[0] ** 2 == 1 and (scale == scale[0]).all()

    def add(start: int) -> None:
        run = slice(start, start + BLOCK)
        part = square.product[source[run]].take(source[start:], axis=1, mode="wrap")
        if not is_plain:
            part *= scale[run, None]
            part *= scale[start:]
        block[run, start:] += part

    spread(add, range(0, len(block), BLOCK))
