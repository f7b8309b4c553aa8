"""Weighted Gram matrices of a structured map, which are most of the cost of a Newton step."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..threads import summed
from .indexing import as_slice, chunks, ratio_between

MOST_RUNS = 16


@dataclass(frozen=True, eq=False)
class Panel:
    """The map ``θ ↦ left @ (matrix @ θ[columns])``: a dense matrix whose rows are then mixed."""

    left: sp.csr_array
    matrix: Array
    columns: Array


class Gram:
    """``d ↦ B'B`` for ``B = diag(d) A[:, columns]``, where ``A = whole + Σ panels``.

    ``columns`` must include every panel's. The rows are sorted once into bands that read the same
    dense matrices. A plain band's product is in the precision of ``d``.
    """

    def __init__(self, whole: sp.csr_array, panels: tuple[Panel, ...], columns: Array) -> None:
        self.order = len(columns)
        position = np.full(whole.shape[1], -1)
        position[columns] = np.arange(self.order)
        sparse = whole if self.order == whole.shape[1] else whole[:, columns]
        counts = [np.diff(panel.left.indptr) for panel in panels]
        widths = np.diff(sparse.indptr)
        # Rows get the same signature if they use the same panels in the same way.
        signature = (widths > self.order // 8 + 8).astype(np.int64)
        for k, count in enumerate(counts):
            signature = 3 * signature + np.minimum(count, 2)
            if k % 16 == 15:  # renumber before it overflows
                signature = np.unique(np.append(signature, 0), return_inverse=True)[1][:-1]

        self.sparse_rows = np.flatnonzero((signature == 0) & (widths > 0))
        self.sparse = sparse[as_slice(self.sparse_rows)]
        self.is_diagonal = bool((widths[self.sparse_rows] == 1).all())
        self.bands = []
        for value in (
            np.flatnonzero(np.bincount(signature)) if len(counts) < 8 else np.unique(signature)
        ):
            if value:
                rows = np.flatnonzero(signature == value)
                used = [p for p, count in zip(panels, counts, strict=True) if count[rows[0]]]
                self.bands += [_Band(run, used, sparse, position) for run in _runs(rows, used)]

    def __call__(self, d: Array) -> Array:
        S, weights = self.sparse, d[self.sparse_rows]
        if self.is_diagonal:
            H = np.diag(np.bincount(S.indices, (weights * S.data) ** 2, self.order).astype(float))
        else:
            S = sp.diags_array(weights) @ S
            H = (S.T @ S).toarray()
        for k, band in enumerate(self.bands):
            band.add_to(H, d[band.rows], self.bands[k - 1])
        return H


def _runs(rows: Array, panels: list[Panel]) -> list[Array]:
    """Cut where a matrix is read again from its top, which is where another block begins."""
    if not panels:
        return [rows]
    left = panels[0].left
    cuts = np.flatnonzero(np.diff(left.indices[left.indptr[rows]]) < 0) + 1
    return np.split(rows, cuts) if len(cuts) < MOST_RUNS else [rows]


class _Piece:
    """Some rows of ``left @ matrix``; mere multiples are read without a sparse product."""

    def __init__(self, left: sp.csr_array, matrix: Array, rows: Array) -> None:
        self.matrix, self.left = matrix, None
        first = left.indptr[rows]
        if left.indptr[rows[0] + 1] - first[0] > 1:
            self.left = left[rows]
        else:
            self.source, self.scale = as_slice(left.indices[first]), left.data[as_slice(first)]

    def reads_as(self, other: _Piece) -> bool:
        """Whether both are multiples of one run of rows of one matrix."""
        if self.left is not None or other.left is not None or self.matrix is not other.matrix:
            return False
        return type(self.source) is type(other.source) is slice and self.source == other.source

    def write(self, out: Array, rows: Array | slice, d: Array) -> None:
        if self.left is not None:
            np.multiply(self.left[rows] @ self.matrix, d[:, None], out=out)
            return
        source = self.source
        part = self.matrix[source][rows] if isinstance(source, slice) else self.matrix[source[rows]]
        np.multiply(part, (d * self.scale[rows])[:, None], out=out)


class _Band:
    def __init__(
        self, rows: Array, panels: list[Panel], sparse: sp.csr_array, position: Array
    ) -> None:
        self.rows = as_slice(rows)
        self.pieces = [_Piece(panel.left, panel.matrix, rows) for panel in panels]
        S = sparse[self.rows]
        used = np.flatnonzero(np.bincount(S.indices))
        entries = S.data, used.searchsorted(S.indices).astype(S.indices.dtype), S.indptr
        self.sparse = sp.csr_array(entries, shape=(len(rows), len(used)))
        if len(used) <= 8:  # the intercepts
            self.sparse = self.sparse.toarray()
        columns = [position[panel.columns] for panel in panels] + [used]
        self.edges = np.cumsum([0] + [len(part) for part in columns]).tolist()
        spans = [(c, slice(*ends)) for c, ends in zip(columns, pairwise(self.edges), strict=True)]
        self.places = [(_block(c, d), (s, t)) for c, s in spans for d, t in spans]
        self.last: tuple[Array, Array] | None = None

    def multiple_of(self, other: _Band) -> float:
        """The number by which these entries are those of ``other``, or 0 if there is none."""
        if not (
            len(self.pieces) == len(other.pieces) == 1
            and self.pieces[0].reads_as(other.pieces[0])
            and self.edges == other.edges
            and isinstance(self.sparse, np.ndarray)
        ):
            return 0.0
        return ratio_between(
            *(np.append(band.pieces[0].scale, band.sparse) for band in (self, other))
        )

    def add_to(self, H: Array, d: Array, before: _Band) -> None:
        if not d.any():
            return
        # A quadratic or a ball changes its weights only by a factor, so its Gram is kept.
        if self.last is not None and (ratio := ratio_between(d, self.last[0])):
            G = ratio**2 * self.last[1]
        else:
            # Two quadratics on the same scores, such as a loss and an anchor, have the same Gram.
            last = before.last
            ratio = ratio_between(d, last[0]) if last and len(last[0]) == len(d) else 0.0
            ratio = ratio and ratio * self.multiple_of(before)
            G = ratio**2 * last[1] if last and ratio else self._product(d)
            self.last = (d.copy(), G) if len(d) > 4 * len(G) else None
        for there, here in self.places:
            H[there] += G[here]

    def _product(self, d: Array) -> Array:
        width, first = self.edges[-1], next(iter(self.pieces), None)
        is_alone = first is not None and first.matrix.shape[1] == width
        if first and is_alone and first.left is not None and len(d) > 2 * len(first.matrix):
            # Many mixtures of few rows, such as the differences of pairs, are summed up first.
            mixed = sp.diags_array(d) @ first.left
            return first.matrix.T @ ((mixed.T @ mixed) @ first.matrix)
        is_live = d != 0
        live = np.flatnonzero(is_live) if np.count_nonzero(is_live) < 0.95 * len(d) else None

        def part(chunk: slice) -> Array:
            rows = chunk if live is None else live[chunk]
            weights = d[rows]
            B = np.empty((len(weights), width), d.dtype)
            for piece, (a, b) in zip(self.pieces, pairwise(self.edges), strict=False):
                piece.write(B[:, a:b], rows, weights)
            rest = self.sparse[rows]
            rest = rest.toarray() if sp.issparse(rest) else rest
            np.multiply(rest, weights[:, None], out=B[:, self.edges[-2] :])
            return B.T @ B

        return summed(part, chunks(len(d) if live is None else len(live), width))


def _block(rows: Array, columns: Array) -> tuple[Array | slice, ...]:
    index = as_slice(rows), as_slice(columns)
    return index if any(isinstance(i, slice) for i in index) else np.ix_(rows, columns)
