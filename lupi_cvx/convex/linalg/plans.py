"""Choose the space in which a weighted system is smallest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .maps import LinearMap
from .systems import Dense, DualSpace, Eliminated, PrimalSpace, SparseSpace, System, Weighted

DENSE_ORDER = 12_000  # the largest matrix that is factored densely for sparse data: 1.2 GB
QR_ENTRIES = 20_000_000
LOCAL_ROWS = 8  # a per-row unknown appears in at most this many rows


class Plan(NamedTuple):
    """A way to factor matrices of one pattern, and the order of the dense matrix it would need."""

    factor: Callable[[Weighted, Array], System]
    order: int


def plan(B: Weighted) -> Plan:
    """The cheapest way to factor matrices with the pattern of ``B``."""
    m, n = B.shape
    if B.A.small is not None and n <= 150:
        return Plan(Dense, n)
    in_panels = np.unique(np.concatenate([np.arange(0)] + [p.columns for p in B.A.panels]))
    if n - len(in_panels) <= 32 and n <= m / 3:
        return Plan(PrimalSpace, n)
    M = B.map
    local = local_columns(M)
    single = (M.widths == 1) & (np.diff(M.sparse.indptr) == 1)
    primal = int(n - np.count_nonzero(local))
    free = n - len(np.unique(M.sparse.indices[M.sparse.indptr[:-1][single]]))
    dual = int(np.count_nonzero(~single & (M.widths > 0)) + free)
    order, dense_entries = min(primal, dual), sum(panel.matrix.size for panel in M.panels)
    is_very_sparse = not M.panels and M.sparse.nnz < 6 * sum(M.shape)
    if order > max(1500 if is_very_sparse else DENSE_ORDER, 2 * np.sqrt(dense_entries)):
        return Plan(SparseSpace, order)
    if dual < 0.8 * primal:
        return Plan(partial(DualSpace, single=single), dual)
    if n - primal > 32:
        return Plan(partial(Eliminated, local=local), primal)
    return Plan(PrimalSpace, n)


def factorize(B: Weighted, keep: Array | None = None) -> System:
    """Factor ``B`` once."""
    return plan(B).factor(B, np.ones(B.shape[1], dtype=bool) if keep is None else keep)


def local_columns(A: LinearMap) -> Array:
    """Mark columns that appear in few rows and never two in one row."""
    S = A.sparse
    count = np.bincount(S.indices, minlength=A.shape[1])
    local = count <= LOCAL_ROWS
    for panel in A.panels:
        local[panel.columns] = False
    entries = local[S.indices]
    rows = np.repeat(np.arange(A.shape[0]), np.diff(S.indptr))[entries]
    columns = S.indices[entries]
    # Where candidates share a row, the one in the fewest rows wins.
    rank = count[columns].astype(np.int64) * A.shape[1] + columns
    winner = np.full(A.shape[0], np.iinfo(np.int64).max)
    np.minimum.at(winner, rows, rank)
    local[columns[rank > winner[rows]]] = False
    return local


def fits_qr(shape: tuple[int, int]) -> bool:
    """Whether :class:`Orthogonal` is affordable."""
    m, n = shape
    return m * n <= QR_ENTRIES and m * n * min(m, n) <= 1000 * QR_ENTRIES
