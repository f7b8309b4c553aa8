"""Exact linear dependence among floating-point columns.

A float is an integer times a power of two, so it has a value modulo a prime. The rank there is
the rank over the rationals, unless the prime divides a determinant (odds of one in two billion).
"""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from .maps import LinearMap

PRIME = 2_147_483_629
WORK = 2e9  # the most multiplications spent on one elimination
_LEAST_EXPONENT = -1073
_POWERS = np.array([pow(2, k - 53, PRIME) for k in range(_LEAST_EXPONENT, 1025)])


def independent_columns(
    A: LinearMap, mixer: sp.csr_array, among: Array | bool = True
) -> Array | None:
    """Mark a basis of the columns of ``mixer @ A``, or return None if it is too large to find.

    ``mixer`` holds only 0 and ±1, so that it is applied without rounding. Only the columns
    marked in ``among`` are considered.
    """
    sparse = _mixed(mixer, A.sparse)
    lefts = [_mixed(mixer, panel.left) for panel in A.panels]
    in_panel = sum((np.diff(left.indptr) for left in lefts), np.zeros(mixer.shape[0], int)) > 0

    # A column with a row to itself is independent of all the others.
    keep = np.zeros(A.shape[1], dtype=bool)
    undecided = ~keep & among
    pattern = (sparse != 0).astype(np.int64)
    while (rows := ~in_panel & (pattern @ undecided == 1)).any():
        keep |= undecided & (pattern.T @ rows > 0)
        undecided &= ~keep
    present = pattern.sum(axis=0) > 0
    for panel, left in zip(A.panels, lefts, strict=True):
        present[panel.columns] |= left.nnz > 0
    columns = np.flatnonzero(undecided & present)
    rows = np.flatnonzero(in_panel | (pattern @ undecided > 0))
    if len(rows) * len(columns) * min(len(rows), len(columns)) > WORK:
        return None

    M = sparse[rows][:, columns].toarray()
    for panel, left in zip(A.panels, lefts, strict=True):
        _, here, there = np.intersect1d(columns, panel.columns, return_indices=True)
        entries = left[rows].tocoo()
        terms = entries.data[:, None] * _residues(panel.matrix[:, there][entries.col]) % PRIME
        total = np.zeros((len(rows), len(here)), dtype=np.int64)
        np.add.at(total, entries.row, terms)
        M[:, here] += total
    keep[columns[_pivots(M % PRIME)]] = True
    return keep


def exact_rank(M: Array) -> int | None:
    """The rank of ``M`` over the rationals, or None if it is too large to find."""
    return None if M.size * min(M.shape) > WORK else len(_pivots(_residues(M)))


def _residues(x: Array) -> Array:
    mantissa, exponent = np.frexp(x)
    integer = np.ldexp(mantissa, 53).astype(np.int64)
    return integer % PRIME * _POWERS[exponent - _LEAST_EXPONENT] % PRIME


def _mixed(mixer: sp.csr_array, M: sp.csr_array) -> sp.csr_array:
    residues = sp.csr_array((_residues(M.data), M.indices, M.indptr), shape=M.shape)
    product = mixer.astype(np.int64) @ residues
    product.data %= PRIME
    product.eliminate_zeros()
    return product


def _pivots(M: Array) -> list[int]:
    """Gaussian elimination modulo the prime, in place."""
    pivots = []
    for j in range(M.shape[1]):
        rows = np.flatnonzero(M[:, j])
        if len(rows):
            pivots.append(j)
            unit = M[rows[0], j:] * pow(int(M[rows[0], j]), -1, PRIME) % PRIME
            M[rows, j:] = (M[rows, j:] - M[rows, j, None] * unit) % PRIME
    return pivots
