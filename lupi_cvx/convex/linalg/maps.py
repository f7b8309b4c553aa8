"""Linear maps that keep the user's dense matrices whole and uncopied."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from .gram import Gram, Panel
from .indexing import as_slice, chunks

SMALL = 160_000  # entries; below this one dense product beats several structured ones


@dataclass(frozen=True, eq=False)
class LinearMap:
    """``A = sparse + Σ panels``."""

    sparse: sp.csr_array
    panels: tuple[Panel, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, int]:
        return self.sparse.shape

    @cached_property
    def small(self) -> Array | None:
        """The map as one dense matrix, if that is the faster form."""
        return self.toarray() if self.shape[0] * self.shape[1] <= SMALL else None

    @cached_property
    def widths(self) -> Array:
        """The number of products summed in each row."""
        widths = np.diff(self.sparse.indptr)
        for panel in self.panels:
            count = np.diff(panel.left.indptr)
            widths = widths + count + (count > 0) * np.int32(len(panel.columns))
        return widths

    @cached_property
    def memory(self) -> dict[str, Any]:
        """Products worth keeping from one call to the next."""
        return {}

    @cached_property
    def gram(self) -> Gram:
        """``d ↦ A' diag(d)² A``."""
        return self.gram_on(np.arange(self.shape[1]))

    def gram_on(self, columns: Array) -> Gram:
        """The same for ``A[:, columns]``, which must include every panel's columns."""
        return Gram(self.sparse, self.panels, columns)

    @cached_property
    def _transposed(self) -> tuple[sp.csc_array, list[sp.csc_array]]:
        return self.sparse.T, [panel.left.T for panel in self.panels]

    def matvec(self, x: Array) -> Array:
        """``A @ x``."""
        return self.apply(x) if self.small is None else self.small @ x

    def apply(self, x: Array) -> Array:
        """``A @ x`` without multiplying ``A`` out, which only many products repay."""
        t = self.sparse @ x
        for panel in self.panels:
            if (part := x[panel.columns]).any():
                t += panel.left @ (panel.matrix @ part)
        return t

    def rmatvec(self, u: Array) -> Array:
        """``A.T @ u``."""
        if self.small is not None:
            return self.small.T @ u
        sparse, lefts = self._transposed
        r = sparse @ u
        for left, panel in zip(lefts, self.panels, strict=True):
            r[panel.columns] += ((left @ u).T @ panel.matrix).T
        return r

    @cached_property
    def _absolute(self) -> tuple[sp.csr_array, list[sp.csr_array]]:
        return _absolute(self.sparse), [_absolute(panel.left) for panel in self.panels]

    @cached_property
    def small_absolute(self) -> Array:
        """``|A|`` as one dense matrix, with absolute values taken before any sum."""
        dense = self.sparse.toarray()
        np.abs(dense, out=dense)
        for panel in self.panels:
            dense[:, as_slice(panel.columns)] += _absolute(panel.left) @ np.abs(panel.matrix)
        return dense

    def abs_matvec(self, x: Array) -> Array:
        """``|A| @ |x|``, with absolute values taken before any sum."""
        if self.small is not None:
            return self.small_absolute @ np.abs(x)
        sparse, lefts = self._absolute
        x = np.abs(x)
        t = sparse @ x
        for left, panel in zip(lefts, self.panels, strict=True):
            M, part = panel.matrix, x[panel.columns]
            t += left @ np.concatenate([np.abs(M[rows]) @ part for rows in chunks(*M.shape)])
        return t

    def abs_rmatvec(self, u: Array) -> Array:
        """``|A|.T @ |u|``, with absolute values taken before any sum."""
        if self.small is not None:
            return np.abs(u) @ self.small_absolute
        sparse, lefts = self._absolute
        u = np.abs(u)
        r = sparse.T @ u
        for left, panel in zip(lefts, self.panels, strict=True):
            M, part = panel.matrix, left.T @ u
            r[panel.columns] += sum(part[rows] @ np.abs(M[rows]) for rows in chunks(*M.shape))
        return r

    def premultiplied(self, mixer: sp.csr_array) -> LinearMap:
        """``mixer @ A``."""
        panels = (Panel(mixer @ p.left, p.matrix, p.columns) for p in self.panels)
        return LinearMap(mixer @ self.sparse, tuple(p for p in panels if p.left.nnz))

    def take(self, rows: Array | slice) -> LinearMap:
        """``A[rows]``."""
        panels = (Panel(p.left[rows], p.matrix, p.columns) for p in self.panels)
        return LinearMap(self.sparse[rows], tuple(p for p in panels if p.left.nnz))

    def keeping(self, columns: Array) -> LinearMap:
        """``A`` with zeros outside the marked columns."""
        sparse = sp.csr_array(self.sparse * columns)
        sparse.eliminate_zeros()
        panels = (
            Panel(p.left, np.ascontiguousarray(p.matrix[:, kept]), p.columns[kept])
            for p in self.panels
            if (kept := columns[p.columns]).any()
        )
        return LinearMap(sparse, tuple(panels))

    def compacted(self) -> LinearMap:
        """The same map, holding only the dense rows that it uses."""
        panels = []
        for panel in self.panels:
            rows = np.flatnonzero(np.diff(panel.left.indptr))
            at = rows, np.arange(len(rows))
            place = sp.csr_array((np.ones(len(rows)), at), shape=(self.shape[0], len(rows)))
            panels.append(Panel(place, panel.left[rows] @ panel.matrix, panel.columns))
        return LinearMap(self.sparse, tuple(panels))

    def widened(self, columns: sp.csr_array) -> LinearMap:
        """``[A, columns]``."""
        return LinearMap(sp.hstack([self.sparse, columns], format="csr"), self.panels)

    def stacked(self, rows: sp.csr_array) -> LinearMap:
        """``A`` with ``rows`` beneath it."""
        m = self.shape[0]
        padded = self.premultiplied(sp.eye_array(m + rows.shape[0], m, format="csr"))
        return LinearMap(sp.vstack([self.sparse, rows], format="csr"), padded.panels)

    def toarray(self) -> Array:
        dense = self.sparse.toarray()
        for panel in self.panels:
            dense[:, as_slice(panel.columns)] += panel.left @ panel.matrix
        return dense

    def tocsr(self) -> sp.csr_array:
        total = self.sparse
        for panel in self.panels:
            M = sp.csr_array(panel.matrix)
            placed = (M.data, panel.columns[M.indices], M.indptr)
            total = total + panel.left @ sp.csr_array(placed, shape=(M.shape[0], self.shape[1]))
        return total


def _absolute(M: sp.csr_array) -> sp.csr_array:
    """Unlike ``abs(M)``, it shares what it can with ``M``."""
    if not (M.data < 0).any():
        return M
    return sp.csr_array((np.abs(M.data), M.indices, M.indptr), shape=M.shape)
