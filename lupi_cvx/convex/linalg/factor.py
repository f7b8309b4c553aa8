"""Weights on the rows of a map, held as a square root."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, scaled
from .indexing import CHUNK, compressed

NO_INDICES, NO_VALUES = np.empty(0, dtype=np.intp), np.empty(0)


@dataclass(frozen=True, eq=False)
class Factor:
    """``F = [diag(diagonal), extra]``, standing for the weight ``W = F F'``.

    The ``extra`` columns, given by their entries, carry whatever couples rows. Each of the
    ``congruences`` stands in for the diagonal on the rows of some semidefinite cones.
    """

    diagonal: Array
    rows: Array = field(default_factory=lambda: NO_INDICES)
    columns: Array = field(default_factory=lambda: NO_INDICES)
    values: Array = field(default_factory=lambda: NO_VALUES)
    width: int = 0
    congruences: tuple[tuple[Array, Array], ...] = ()  # the rows, and a matrix R for each cone

    @classmethod
    def congruence(cls, R: Array) -> Factor:
        """``y ↦ R mat(y) R'``, from orthonormal coordinates to a multiplier's triangle."""
        count, order, _ = R.shape
        size = count * order * (order + 1) // 2
        return cls(np.zeros(size), congruences=((np.arange(size), R),))

    @classmethod
    def from_blocks(cls, blocks: Array) -> Factor:
        """Lay a stack of small dense matrices along the diagonal."""
        count, height, width = blocks.shape
        k, i, j = np.indices(blocks.shape).reshape(3, -1)
        zeros = np.zeros(count * height)
        return cls(zeros, k * height + i, k * width + j, blocks[k, i, j], count * width)

    @classmethod
    def join(cls, size: int, parts: Iterable[tuple[Array | slice, Factor]]) -> Factor:
        """Place each part on its own rows."""
        diagonal, extras, width, congruences = np.zeros(size), [], 0, []
        for where, part in parts:
            diagonal[where] = part.diagonal
            for rows, R in part.congruences:
                congruences.append((np.arange(size)[where][rows], R))
            if part.width:
                rows = part.rows + where.start if isinstance(where, slice) else where[part.rows]
                extras.append((rows, part.columns + width, part.values))
                width += part.width
        if not extras:
            return cls(diagonal, congruences=tuple(congruences))
        rows, columns, values = map(np.concatenate, zip(*extras, strict=True))
        return cls(diagonal, rows, columns, values, width, tuple(congruences))

    def pattern(self, has_diagonal: Array) -> Factor:
        """``F`` with a weight on every row that can ever have one, and no values that cancel."""
        values = np.sqrt(2.0 + np.arange(len(self.values)))
        return replace(self, diagonal=1.0 * has_diagonal, values=values)

    def times(self, scale: float) -> Factor:
        """``scale * F``."""
        congruences = tuple((rows, np.sqrt(scale) * R) for rows, R in self.congruences)
        diagonal, values = scale * self.diagonal, scale * self.values
        return replace(self, diagonal=diagonal, values=values, congruences=congruences)

    def matvec(self, y: Array) -> Array:
        """``F @ y``."""
        m = len(self.diagonal)
        u = scaled(self.diagonal, y[:m])
        for rows, R in self.congruences:
            u[rows] = scaled(_stretch(R), _transformed(R, y[rows]))
        return u + self.extra @ y[m:] if self.width else u

    def rmatvec(self, t: Array) -> Array:
        """``F.T @ t``."""
        m = len(self.diagonal)
        y = np.empty((m + self.width, *t.shape[1:]))  # filled in place, as t may be a whole matrix
        np.multiply(self.diagonal if t.ndim == 1 else self.diagonal[:, None], t, out=y[:m])
        for rows, R in self.congruences:
            y[rows] = _transformed(R.mT, scaled(_stretch(R), t[rows]))
        if self.width:
            y[m:] = self.extra_transposed @ t
        return y

    def row_norms(self) -> Array:
        if not (self.width or self.congruences):
            return self.diagonal
        extra = np.bincount(self.rows, self.values**2, len(self.diagonal)).astype(float)
        for rows, R in self.congruences:
            squares = np.sum(R**2, axis=2)
            extra[rows] = to_vectors(squares[:, :, None] * squares[:, None, :]).ravel()
        return np.hypot(self.diagonal, np.sqrt(extra))

    @property
    def is_narrow(self) -> bool:
        """Whether the extra columns are few enough to be held densely."""
        return self.width <= 8

    @cached_property
    def extra_transposed(self) -> Any:
        shape = (self.width, len(self.diagonal))
        if not self.is_narrow:
            return compressed(self.values, self.columns, self.rows, shape)
        dense = np.zeros(shape)
        dense[self.columns, self.rows] = self.values
        return dense

    @cached_property
    def extra(self) -> Any:
        return self.extra_transposed.T

    def extra_on(self, S: sp.csr_array, columns: Array) -> Array:
        """``extra' S[:, columns]``, if a coupled row of ``S`` has at most one entry, in those."""
        at, n = S.indptr[self.rows], len(columns)
        used = S.indptr[self.rows + 1] > at
        places = self.columns[used] * n + columns.searchsorted(S.indices[at[used]])
        values = self.values[used] * S.data[at[used]]
        return np.bincount(places, values, self.width * n).reshape(self.width, n)

    def transposed(self) -> sp.csr_array:
        """``F.T`` as a sparse matrix."""
        top = sp.diags_array(self.diagonal, format="csr")
        for rows, R in self.congruences:
            at = rows.reshape(len(R), -1)
            blocks = _transformed(R.mT, np.tile(np.diag(_stretch(R[:1])), (len(R), 1)))
            i, j = np.broadcast_arrays(at[:, :, None], at[:, None, :])
            top = top + sp.csr_array((blocks.ravel(), (i.ravel(), j.ravel())), shape=top.shape)
        return (
            sp.vstack([top, sp.csr_array(self.extra_transposed)], format="csr")
            if self.width
            else top
        )


def to_vectors(M: Array) -> Array:
    """Symmetric matrices, in the last two axes, in coordinates that keep their inner product."""
    i, j, stretch, _ = _triangle(M.shape[-1])
    return M[..., i, j] * stretch


def _transformed(R: Array, y: Array) -> Array:
    """``R mat(y) R'`` in those coordinates, for each matrix of the stack and each column of y."""
    *_, stretch, layout = _triangle(R.shape[-1])
    columns = y.reshape(len(R), len(stretch), -1).mT / stretch
    pieces = np.array_split(columns, min(1 + 2 * y.size // CHUNK, columns.shape[1]), axis=1)
    parts = (piece[..., layout] for piece in pieces)
    R = R[:, None]
    return np.hstack([to_vectors(R @ part @ R.mT) for part in parts]).mT.reshape(y.shape)


def doubling(R: Array) -> Array:
    """How often each entry of the triangles of this stack stands in its matrix."""
    return np.round(_stretch(R) ** 2)


def _stretch(R: Array) -> Array:
    return np.tile(_triangle(R.shape[-1])[2], len(R))


@lru_cache(maxsize=32)
def _triangle(order: int) -> tuple[Array, Array, Array, Array]:
    i, j = np.tril_indices(order)
    layout = np.empty((order, order), dtype=np.intp)
    layout[i, j] = layout[j, i] = np.arange(len(i))
    return i, j, np.where(i == j, 1.0, np.sqrt(2)), layout
