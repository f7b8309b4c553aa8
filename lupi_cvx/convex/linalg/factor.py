"""Weights on the rows of a map, held as a square root."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, scaled


def _no_indices() -> Array:
    return np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Factor:
    """``F = [diag(diagonal), extra]``, standing for the weight ``W = F F'``.

    The ``extra`` columns, given by their entries, carry whatever couples rows.
    """

    diagonal: Array
    rows: Array = field(default_factory=_no_indices)
    columns: Array = field(default_factory=_no_indices)
    values: Array = field(default_factory=lambda: np.empty(0))
    width: int = 0

    @classmethod
    def from_blocks(cls, blocks: Array) -> Factor:
        """Lay a stack of small dense matrices along the diagonal."""
        count, height, width = blocks.shape
        k, i, j = np.nonzero(blocks)
        zeros = np.zeros(count * height)
        return cls(zeros, k * height + i, k * width + j, blocks[k, i, j], count * width)

    @classmethod
    def join(cls, size: int, parts: Iterable[tuple[Array | slice, Factor]]) -> Factor:
        """Place each part on its own rows."""
        diagonal, extras, width = np.zeros(size), [], 0
        for where, part in parts:
            diagonal[where] = part.diagonal
            if part.width:
                rows = part.rows + where.start if isinstance(where, slice) else where[part.rows]
                extras.append((rows, part.columns + width, part.values))
                width += part.width
        if not extras:
            return cls(diagonal)
        rows, columns, values = map(np.concatenate, zip(*extras, strict=True))
        return cls(diagonal, rows, columns, values, width)

    def times(self, scale: float) -> Factor:
        """``scale * F``."""
        values = scale * self.values
        return Factor(scale * self.diagonal, self.rows, self.columns, values, self.width)

    def part(self, where: Array | slice) -> Factor:
        """The rows at ``where``, which no column may couple with the rest."""
        diagonal = self.diagonal[where]
        if not self.width:
            return Factor(diagonal)
        position = np.full(len(self.diagonal), -1)
        position[where] = np.arange(len(diagonal))
        here = position[self.rows] >= 0
        used, columns = np.unique(self.columns[here], return_inverse=True)
        return Factor(diagonal, position[self.rows[here]], columns, self.values[here], len(used))

    def matvec(self, y: Array) -> Array:
        """``F @ y``."""
        m = len(self.diagonal)
        u = scaled(self.diagonal, y[:m])
        return u + self.extra @ y[m:] if self.width else u

    def rmatvec(self, t: Array) -> Array:
        """``F.T @ t``."""
        y = scaled(self.diagonal, t)
        return np.concatenate([y, self.extra_transposed @ t]) if self.width else y

    def row_norms(self) -> Array:
        if not self.width:
            return self.diagonal
        extra = np.bincount(self.rows, self.values**2, len(self.diagonal))
        return np.hypot(self.diagonal, np.sqrt(extra))

    @property
    def is_narrow(self) -> bool:
        """Whether the extra columns are few enough to be held densely."""
        return self.width <= 8

    @cached_property
    def extra_transposed(self) -> Any:
        shape = (self.width, len(self.diagonal))
        if not self.is_narrow:
            return sp.csr_array((self.values, (self.columns, self.rows)), shape=shape)
        dense = np.zeros(shape)
        dense[self.columns, self.rows] = self.values
        return dense

    @cached_property
    def extra(self) -> Any:
        return self.extra_transposed.T

    def transposed(self) -> sp.csr_array:
        """``F.T`` as a sparse matrix."""
        top = sp.diags_array(self.diagonal, format="csr")
        return (
            sp.vstack([top, sp.csr_array(self.extra_transposed)], format="csr")
            if self.width
            else top
        )
