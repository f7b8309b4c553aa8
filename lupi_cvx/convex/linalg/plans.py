"""Choose the space in which a weighted system is smallest."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .dual_space import DualSpace, split_rows
from .elimination import Elimination, local_columns
from .factor import Factor
from .fill import suits_sparse
from .kernels import Kernels
from .maps import LinearMap
from .matrix_unknowns import MatrixUnknowns, has_matrix_unknowns
from .normal import Normal
from .systems import (
    Dense,
    Orthogonal,
    Pivoted,
    PrimalSpace,
    SparseSpace,
    System,
    Updated,
    Weighted,
    suits_pivoting,
)

DENSE_ORDER = 12_000  # the largest matrix that is factored densely for sparse data: 1.2 GB
QR_ENTRIES = 20_000_000


class Plan(NamedTuple):
    """How to factor matrices of one pattern, and the order of the dense matrix that it needs."""

    factor: Callable[[Weighted], System]
    order: int


def plan(B: Weighted, keep: Array | None = None, kernels: Kernels | None = None) -> Plan:
    """The cheapest way to factor matrices that have no more nonzeros than ``B``."""
    A, (m, n) = B.A, B.shape
    keep = np.ones(n, dtype=bool) if keep is None else keep
    if B.F.congruences and has_matrix_unknowns(B, keep):
        parts = MatrixUnknowns(B, partial(factorize, keep=keep))
        return Plan(parts, m + n - 2 * len(parts.rows))
    if B.F.congruences:  # they fill every row of a cone, in each column that touches it
        filled = sum(_filled(A, rows, len(R)) for rows, R in B.F.congruences)
        is_dense = m * n <= 30 * filled + 200_000 and m * n <= 8 * QR_ENTRIES
        return Plan(partial(Dense if is_dense else SparseSpace, keep=keep), n)
    if A.small is not None and n <= 128:
        return Plan(partial(Dense, keep=keep), n)
    in_panels = np.unique(np.concatenate([np.arange(0)] + [p.columns for p in A.panels]))
    if n - len(in_panels) <= 32 and n <= m / 4:
        return _primal_space(A, keep)
    return _structured_plan(B, keep, Kernels() if kernels is None else kernels)


def _primal_space(A: LinearMap, keep: Array) -> Plan:
    normal = cache(lambda: Normal(A, keep))
    return Plan(lambda B: PrimalSpace(B, keep, normal()), len(keep))


def _filled(A: LinearMap, rows: Array, count: int) -> int:
    entries, dim = A.take(rows).tocsr().tocoo(), len(rows) // count
    return dim * len(np.unique(entries.row // dim * np.int64(A.shape[1]) + entries.col))


def _structured_plan(B: Weighted, keep: Array, kernels: Kernels) -> Plan:
    A, n = B.A, B.shape[1]
    # A ball beside hinges. Beside squares, one that goes slack would cost the dual space digits.
    is_updated = B.gradual and B.F.width and B.F.is_narrow and B.F.diagonal[B.F.rows].all()
    plain = Weighted(A, Factor(B.F.diagonal)) if is_updated else B
    local, (single, coupled) = local_columns(B, keep), split_rows(plain)
    primal = int(n - np.count_nonzero(local))
    penalised = np.unique(A.sparse[single[single < A.shape[0]]].indices)
    dual = len(coupled) + n - len(penalised)
    order, dense_entries = min(primal, dual), sum(panel.matrix.size for panel in A.panels)
    is_very_sparse = not A.panels and A.sparse.nnz < 6 * sum(A.shape)
    most = max(1500 if is_very_sparse else DENSE_ORDER, 2 * np.sqrt(dense_entries))
    if order > most or suits_sparse(B, order):
        return Plan(partial(SparseSpace, keep=keep), order)
    # The dual space can keep its kernel matrix from step to step, which is worth a larger order.
    if dual < (1.2 if primal > 300 and not plain.F.width else 0.8) * primal:
        factor = partial(DualSpace, keep=keep, single=single, coupled=coupled, kernels=kernels)
        return Plan(partial(Updated, factor=factor) if is_updated else factor, dual)
    if n - primal > 32:
        return Plan(Elimination(B, keep, local), primal)
    return _primal_space(A, keep)


def factorize(B: Weighted, keep: Array | None = None) -> System:
    """Factor ``B`` by its plan."""
    return plan(B, keep).factor(B)


def factorize_once(B: Weighted, careful: bool) -> System:
    """Factor a pattern that will not recur; if ``careful``, without squaring its condition."""
    (m, n), keep = B.shape, np.ones(B.shape[1], dtype=bool)
    is_sparse = not (B.A.panels or B.F.congruences) and B.A.sparse.nnz < B.A.shape[0] * n / 16
    if is_sparse and m * n * min(m, n) > 4e6:
        return Pivoted(B) if suits_pivoting(B.A.sparse[B.F.row_norms() > 0]) else factorize(B)
    careful = careful or m * n * min(m, n) < 1e6
    return Orthogonal(B, keep) if careful and fits_qr(B.shape) else factorize(B)


def fits_qr(shape: tuple[int, int]) -> bool:
    """Whether :class:`Orthogonal` is affordable."""
    m, n = shape
    return m * n <= QR_ENTRIES and m * n * min(m, n) <= 1000 * QR_ENTRIES
