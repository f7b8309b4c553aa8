"""Linear maps that keep the user's dense matrices whole and uncopied."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from .gram import Gram, Panel
from .indexing import as_slice
from .stacks import Products, mapped, stacks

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

    @property
    def gram(self) -> Gram:
        """``d ↦ A' diag(d)² A``."""
        return self.gram_on(np.arange(self.shape[1]))

    def gram_on(self, columns: Array) -> Gram:
        """The same for ``A[:, columns]``, which must include every panel's columns."""
        return Gram(self.sparse, self.panels, columns)

    @cached_property
    def _products(self) -> Products:
        return Products(self.sparse, stacks(self.panels))

    def matvec(self, x: Array) -> Array:
        """``A @ x``."""
        return self._products.matvec(x) if self.small is None else self.small @ x

    def rmatvec(self, u: Array) -> Array:
        """``A.T @ u``."""
        return self._products.rmatvec(u) if self.small is None else self.small.T @ u

    @cached_property
    def small_absolute(self) -> Array:
        """``|A|`` as one dense matrix, with absolute values taken before any sum."""
        dense = self.sparse.toarray()
        np.abs(dense, out=dense)
        for panel in self.panels:
            dense[:, as_slice(panel.columns)] += mapped(np.abs, panel.left) @ np.abs(panel.matrix)
        return dense

    def abs_matvec(self, x: Array) -> Array:
        """``|A| @ |x|``, with absolute values taken before any sum."""
        if self.small is not None:
            return self.small_absolute @ np.abs(x)
        return self.entrywise(np.abs).matvec(np.abs(x))

    def abs_rmatvec(self, u: Array) -> Array:
        """``|A|.T @ |u|``, with absolute values taken before any sum."""
        if self.small is not None:
            return np.abs(u) @ self.small_absolute
        return self.entrywise(np.abs).rmatvec(np.abs(u))

    def entrywise(self, f: np.ufunc) -> Products:
        """The map with ``f`` applied to each entry of each factor."""
        return self._products.entrywise(f)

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

    def on_columns(self, columns: Array) -> LinearMap:
        """``A[:, columns]``, for sorted columns that include every panel's."""
        panels = (replace(p, columns=columns.searchsorted(p.columns)) for p in self.panels)
        return LinearMap(self.sparse[:, columns], tuple(panels))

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
