"""Eliminate per-row unknowns, such as slack variables, from a weighted system."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient, scaled
from .cholesky import Cholesky
from .maps import SMALL
from .normal import Normal
from .systems import System, Weighted

LOCAL_ROWS = 8  # a per-row unknown appears in at most this many rows


def local_columns(B: Weighted, keep: Array) -> Array:
    """Mark the columns that appear in few rows, and never two in one row."""
    S, (m, n) = B.A.sparse, B.A.shape
    rows, columns = np.repeat(np.arange(m), np.diff(S.indptr)), S.indices
    is_coupled = np.bincount(B.F.rows, minlength=m) > 0
    local = keep & (np.bincount(columns[is_coupled[rows]], minlength=n) == 0)
    live = B.F.diagonal[rows] != 0
    rows, columns = rows[live], columns[live]
    count = np.bincount(columns, minlength=n)
    local &= count <= LOCAL_ROWS
    for panel in B.A.panels:
        local[panel.columns] = False
    rows, columns = rows[local[columns]], columns[local[columns]]
    # Where candidates share a row, the one in the fewest rows wins.
    rank = count[columns] * n + columns
    winner = np.full(m, np.iinfo(np.int64).max)
    np.minimum.at(winner, rows, rank)
    local[columns[rank > winner[rows]]] = False
    return local


class Elimination:
    """The rows that remain once the ``local`` unknowns are gone; only their weights vary.

    If one unknown has coefficients ``a_i`` in rows ``A_i`` of weight ``d_i``, its Schur complement
    is the Gram matrix of the rows ``(a_k A_i − a_i A_k)·d_i d_k/‖a∘d‖`` for ``i < k``. Unlike the
    usual difference of two Gram matrices, this has no cancellation.
    """

    def __init__(self, B: Weighted, keep: Array, local: Array) -> None:
        A, live = B.A, B.F.diagonal != 0
        self.local, self.shared, self.keep = np.flatnonzero(local), np.flatnonzero(~local), keep
        S = A.sparse
        row = np.repeat(np.arange(len(live)), np.diff(S.indptr))
        at = np.flatnonzero(local[S.indices] & live[row] & (S.data != 0))
        at = at[np.argsort(S.indices[at], kind="stable")]
        row, a, owner = row[at], S.data[at], np.searchsorted(self.local, S.indices[at])
        is_bound = A.widths[row] == 1  # a row with nothing in it but the unknown
        starts, shape = np.searchsorted(owner, np.arange(local.sum() + 1)), (local.sum(), len(live))
        self.Lt, self.squares, self.bounds = (
            sp.csr_array((x, row, starts), shape=shape) for x in (a, a**2, a**2 * is_bound)
        )
        self.L = self.Lt.T

        self.plain = np.flatnonzero(live & (np.bincount(row, minlength=len(live)) == 0))
        self.row, a, self.owner = row[~is_bound], a[~is_bound], owner[~is_bound]
        shifts = range(1, LOCAL_ROWS)
        firsts = [np.flatnonzero(self.owner[:-s] == self.owner[s:]) for s in shifts]
        self.i = np.concatenate(firsts)
        self.k = np.concatenate([first + s for first, s in zip(firsts, shifts, strict=True)])
        singles, pairs = len(self.plain) + len(self.row), np.column_stack([self.i, self.k])
        values = np.concatenate([np.ones(singles), (a[pairs[:, ::-1]] * [1, -1]).ravel()])
        sources = np.concatenate([self.plain, self.row, self.row[pairs].ravel()])
        starts = np.concatenate([np.arange(singles), np.arange(singles, len(values) + 1, 2)])
        mixer = sp.csr_array((values, sources, starts), shape=(len(starts) - 1, len(live)))
        self.rows = None
        if mixer.shape[0] * len(self.shared) <= SMALL and A.small is not None:
            self.rows = mixer @ A.small[:, self.shared]
        else:
            self.normal = Normal(A.premultiplied(mixer).on_columns(self.shared), keep[self.shared])

    def __call__(self, B: Weighted) -> System:
        d = B.F.diagonal
        scale = quotient(1.0, np.sqrt(self.squares @ d**2))
        share = d[self.row] * scale[self.owner]
        alone = share * np.sqrt(self.bounds @ d**2)[self.owner]
        weights = np.concatenate([d[self.plain], alone, share[self.i] * d[self.row[self.k]]])
        extra = B.extra_gram(self.shared) if B.F.width else None
        if self.rows is None:
            return _Eliminated(B, self, scale, self.normal(weights, extra, B.gradual))
        rows = weights[:, None] * self.rows
        H = rows.T @ rows if extra is None else rows.T @ rows + extra
        return _Eliminated(B, self, scale, Cholesky(H, self.keep[self.shared]))


class _Eliminated(System):
    def __init__(self, B: Weighted, parts: Elimination, scale: Array, H: Cholesky) -> None:
        self.B, self.parts, self.scale, self.H = B, parts, scale, H

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        x, y = self._start(q, g)
        self._settle_local(x, y, q)
        step, shared = np.zeros(q.shape), self.parts.shared
        step[shared] = self.H.solve((q - self.B.rmatvec(y))[shared])
        x += step
        y += self.B.matvec(step)
        self._settle_local(x, y, q)
        if self.parts.rows is None:  # no panel reads a local unknown, so this saves a pass
            self.B.remember(x, self.B.image(step) + self.B.A.sparse @ (x - step))
        return x, y

    def _settle_local(self, x: Array, y: Array, q: Array) -> None:
        """Satisfy the equations of the per-row unknowns, in place."""
        d, parts = self.B.F.diagonal, self.parts
        z = scaled(self.scale**2, q[parts.local] - parts.Lt @ scaled(d, y[: len(d)]))
        x[parts.local] += z
        y[: len(d)] += scaled(d, parts.L @ z)
