"""Products with the panels that share a dense matrix, which is then read once for them all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..threads import spread, summed
from .gram import Panel
from .indexing import CHUNK

PIECE = 16 * CHUNK  # entries that are worth handing to another thread


@dataclass(frozen=True, eq=False)
class Stack:
    """``θ ↦ left @ vec(f(matrix) @ θ[columns])``, with one column of ``columns`` for each panel."""

    left: sp.csr_array
    matrix: Array
    columns: Array
    f: np.ufunc | None = None

    def entrywise(self, f: np.ufunc) -> Stack:
        return replace(self, left=mapped(f, self.left), f=f)

    @cached_property
    def _transposed(self) -> sp.csc_array:
        return self.left.T

    @cached_property
    def _runs(self) -> list[slice]:
        """With an ``f`` they are short, so that its values stay in cache."""
        height, width = self.matrix.shape
        step = 1 + (PIECE if self.f is None else CHUNK) // max(width, 1)
        return [slice(start, start + step) for start in range(0, height, step)]

    def _piece(self, rows: slice) -> Array:
        return self.matrix[rows] if self.f is None else self.f(self.matrix[rows])

    def matvec(self, x: Array) -> Array:
        part = x[self.columns].reshape(len(self.columns), -1)
        pieces = spread(lambda rows: self._piece(rows).dot(part), self._runs)
        whole = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return self.left @ whole.reshape(-1, *x.shape[1:])

    def add_rmatvec(self, r: Array, u: Array) -> None:
        part = (self._transposed @ u).reshape(len(self.matrix), -1)
        is_heavy = self.f is None
        total = summed(lambda rows: part[rows].T.dot(self._piece(rows)), self._runs, is_heavy)
        np.add.at(r, self.columns, total.T.reshape(*self.columns.shape, *u.shape[1:]))


@dataclass(frozen=True, eq=False)
class Products:
    """Products with ``sparse + Σ stacks``."""

    sparse: sp.csr_array
    stacks: list[Stack]

    def entrywise(self, f: np.ufunc) -> Products:
        return Products(mapped(f, self.sparse), [stack.entrywise(f) for stack in self.stacks])

    @cached_property
    def _transposed(self) -> sp.csc_array:
        return self.sparse.T

    def matvec(self, x: Array) -> Array:
        t = self.sparse @ x
        for stack in self.stacks:
            if x[stack.columns].any():
                t += stack.matvec(x)
        return t

    def rmatvec(self, u: Array) -> Array:
        r = self._transposed @ u
        for stack in self.stacks:
            stack.add_rmatvec(r, u)
        return r


def by_matrix(panels: Iterable[Panel]) -> list[list[Panel]]:
    """The panels, in groups that share one dense matrix."""
    groups = defaultdict(list)
    for panel in panels:
        groups[id(panel.matrix)].append(panel)
    return list(groups.values())


def stacks(panels: Iterable[Panel]) -> list[Stack]:
    return [_stacked(group) for group in by_matrix(panels)]


def _stacked(panels: list[Panel]) -> Stack:
    left, count, height = panels[0].left, len(panels), len(panels[0].matrix)
    if count > 1:
        left = sp.hstack([panel.left for panel in panels], format="csr")
        which, row = np.divmod(left.indices, height)
        left = sp.csr_array((left.data, row * count + which, left.indptr), shape=left.shape)
    return Stack(left, panels[0].matrix, np.column_stack([panel.columns for panel in panels]))


def mapped(f: np.ufunc, M: sp.csr_array) -> sp.csr_array:
    """``f`` of each entry. Unlike SciPy's own functions, it shares the indices with ``M``."""
    return sp.csr_array((f(M.data), M.indices, M.indptr), shape=M.shape)
