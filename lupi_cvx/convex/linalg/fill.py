"""Foresee the work of a sparse factorization, from the pattern alone."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .maps import LinearMap
from .systems import Weighted

LEAST_ORDER = 700  # a smaller dense matrix is factored before a sparse one is set up
THIN = 32  # entries in a row or a column
SLOWER = 30  # a sparse operation, in dense ones
SETUP = 10_000  # dense operations that it takes to place and order one entry


def suits_sparse(B: Weighted, order: int) -> bool:
    """Whether the system in ``x`` and ``y`` together is cheaper than a dense one of this order."""
    if order < LEAST_ORDER or SETUP * float(B.A.widths.sum()) > order**3:
        return False
    return sparse_work(B) < order**3


def sparse_work(B: Weighted) -> float:
    """The cube of the order of a dense matrix that takes as long to factor as that system."""
    M = B.map if B.F.width else B.A.take(np.flatnonzero(B.F.diagonal))
    return SLOWER * _operations(M) + SETUP * float(M.widths.sum())


def _operations(M: LinearMap) -> float:
    """A bound for ``[[I, M], [M', 0]]``, as a band bordered by the long rows and columns."""
    S = M.sparse
    rows, columns = np.diff(S.indptr) > THIN, np.bincount(S.indices, minlength=S.shape[1]) > THIN
    for panel in M.panels:  # either its rows or its columns will do
        used = np.diff(panel.left.indptr) > 0
        if used.sum() < len(panel.columns):
            rows |= used
        else:
            columns[panel.columns] = True
    thin = abs(S[~rows][:, ~columns])
    K = sp.block_array([[None, thin], [thin.T, None]], format="csr")
    position = np.argsort(reverse_cuthill_mckee(K, symmetric_mode=True))
    first, (i, j) = position.copy(), K.nonzero()
    np.minimum.at(first, i, position[j])
    border = float(rows.sum() + columns.sum())
    return float(np.sum((position - first + border) ** 2) + border**3 / 3)
