"""Solve a weighted system whose semidefinite cones each hold a matrix of unknowns.

With the weighted entries of those matrices as the unknowns, the cones' rows are a plain ridge.
The system then has the order of the other rows, and not that of the matrices' entries.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, scaled
from .factor import Factor, doubling
from .maps import LinearMap, Panel
from .systems import System, Weighted

FEWEST = 300  # entries; fewer are as quickly solved for as they are


def has_matrix_unknowns(B: Weighted, keep: Array) -> bool:
    """Whether each row of a regular cone is an unknown of its own, and the other rows are few."""
    A, rows = B.A, np.concatenate([rows for rows, _ in B.F.congruences])
    if len(rows) < max(FEWEST, 2 * (A.shape[0] - len(rows))) or (A.widths[rows] != 1).any():
        return False
    entries = A.sparse[rows]
    columns = np.unique(entries.indices[entries.data != 0])
    is_regular = all(np.linalg.slogdet(R).sign.all() for _, R in B.F.congruences)
    return len(columns) == len(rows) and bool(keep[columns].all()) and is_regular


class MatrixUnknowns:
    """The parts of ``A``: the cones' ``rows`` on their ``columns``, and the other rows on those."""

    def __init__(self, B: Weighted, factorize: Callable[[Weighted], System]) -> None:
        A, (m, n), self.factorize = B.A, B.A.shape, factorize
        self.rows = np.concatenate([rows for rows, _ in B.F.congruences])
        entries, others = A.sparse[self.rows], np.setdiff1d(np.arange(m), self.rows)
        self.columns = entries.indices
        self.scale = 1 / entries.data / np.concatenate([doubling(R) for _, R in B.F.congruences])
        rest = A.take(others).toarray()
        self.coupling = scaled(self.scale, rest[:, self.columns].T)
        rest[:, self.columns] = 0
        self.left = sp.eye_array(m, format="csr")[:, others]
        ridge = sp.csr_array((np.ones(len(self.rows)), (self.rows, self.columns)), shape=(m, n))
        self.sparse = ridge + self.left @ sp.csr_array(rest)

    def __call__(self, B: Weighted) -> System:
        inverses = [Factor.congruence(np.linalg.inv(R).mT) for _, R in B.F.congruences]
        sizes = np.cumsum([len(G.diagonal) for G in inverses])
        G = Factor.join(sizes[-1], zip(map(slice, [0, *sizes[:-1]], sizes), inverses, strict=True))
        panel = Panel(self.left, G.rmatvec(self.coupling).T, self.columns)
        diagonal = B.F.diagonal.copy()
        diagonal[self.rows] = 1
        F = replace(B.F, diagonal=diagonal, congruences=())
        return _Substituted(
            B, self, G, self.factorize(Weighted(LinearMap(self.sparse, (panel,)), F))
        )


class _Substituted(System):
    """``x = scale ∘ Gz`` on the cones' columns, where ``inner`` is the system in ``z``."""

    def __init__(self, B: Weighted, parts: MatrixUnknowns, G: Factor, inner: System) -> None:
        self.B, self.columns, self.scale = B, parts.columns, parts.scale
        self.G, self.inner = G, inner

    def solve(self, q: Array, g: Array | None = None) -> tuple[Array, Array]:
        p, at = q.copy(), self.columns
        p[at] = self.G.rmatvec(scaled(self.scale, q[at]))
        x, y = self.inner.solve(p, g)
        x[at] = scaled(self.scale, self.G.matvec(x[at]))
        return x, y
