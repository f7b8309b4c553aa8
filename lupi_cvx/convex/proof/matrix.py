"""Sparse matrices whose sums and products are never rounded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..linalg.maps import LinearMap
from .rationals import ZERO, over_one_denominator


@dataclass(frozen=True, eq=False)
class ExactMatrix:
    """The entries ``integers / 2**shift`` at ``(rows, columns)``, sorted by row.

    The integers are Python's own, so nothing overflows.
    """

    shape: tuple[int, int]
    rows: Array
    columns: Array
    integers: Array
    shift: int

    @classmethod
    def of_floats(cls, M: sp.sparray | Array) -> ExactMatrix:
        entries = sp.coo_array(M)
        mantissa, exponent = np.frexp(entries.data.astype(float))
        # A float is its 53-bit mantissa times a power of two. Trailing zero bits are dropped.
        integers = np.ldexp(mantissa, 53).astype(np.int64)
        zeros = np.frexp(np.maximum(integers & -integers, 1))[1] - 1
        exponent = np.where(integers == 0, 0, exponent - 53 + zeros)
        shift = -int(exponent.min(initial=0))
        integers = (integers >> zeros).astype(object) << (exponent + shift).astype(object)
        return cls._collected(entries.shape, entries.row, entries.col, integers, shift)

    @classmethod
    def of_map(cls, A: LinearMap) -> ExactMatrix:
        """``sparse + Σ left @ matrix``, with each panel on its own columns."""
        parts = [cls.of_floats(A.sparse)]
        for panel in A.panels:
            used = np.unique(panel.left.indices)
            P = cls.of_floats(panel.left[:, used]) @ cls.of_floats(panel.matrix[used])
            parts.append(cls(A.shape, P.rows, panel.columns[P.columns], P.integers, P.shift))
        return cls._sum(parts)

    @classmethod
    def _sum(cls, parts: Sequence[ExactMatrix]) -> ExactMatrix:
        shift = max(part.shift for part in parts)
        rows = np.concatenate([part.rows for part in parts])
        columns = np.concatenate([part.columns for part in parts])
        integers = np.concatenate([part.integers << (shift - part.shift) for part in parts])
        return cls._collected(parts[0].shape, rows, columns, integers, shift)

    @classmethod
    def _collected(
        cls, shape: tuple[int, int], rows: Array, columns: Array, integers: Array, shift: int
    ) -> ExactMatrix:
        """Add up the entries that share a place, and drop the zeros."""
        rows, columns = rows.astype(np.int64), columns.astype(np.int64)
        places = rows * shape[1] + columns
        order = np.argsort(places, kind="stable")
        first, sums = _run_sums(places[order], integers[order])
        kept = order[first[sums != 0]]
        return cls(shape, rows[kept], columns[kept], sums[sums != 0], shift)

    @cached_property
    def starts(self) -> Array:
        """Row ``i`` has the entries from ``starts[i]`` up to ``starts[i + 1]``."""
        return np.searchsorted(self.rows, np.arange(self.shape[0] + 1))

    @cached_property
    def T(self) -> ExactMatrix:
        order = np.argsort(self.columns, kind="stable")
        entries = self.columns[order], self.rows[order], self.integers[order]
        return ExactMatrix((self.shape[1], self.shape[0]), *entries, self.shift)

    def __matmul__(self, other: ExactMatrix) -> ExactMatrix:
        # Entry (i, k) of the left matrix meets every entry in row k of the right one.
        counts = np.diff(other.starts)[self.columns]
        left = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(left)) - (np.cumsum(counts) - counts)[left]
        right = other.starts[self.columns[left]] + within
        return self._collected(
            (self.shape[0], other.shape[1]),
            self.rows[left],
            other.columns[right],
            self.integers[left] * other.integers[right],
            self.shift + other.shift,
        )

    def matvec(self, x: Array) -> Array:
        """``A @ x``, for a vector of fractions."""
        product = np.full(self.shape[0], ZERO)
        for at in self._batches(x):
            used, which = np.unique(self.columns[at], return_inverse=True)
            n, d = over_one_denominator(x[used])
            first, sums = _run_sums(self.rows[at], self.integers[at] * n[which])
            for i, total in zip(self.rows[at[first]].tolist(), sums, strict=True):
                term = Fraction(total, d << self.shift)
                product[i] = product[i] + term if product[i] else term
        return product

    def _batches(self, x: Array) -> list[Array]:
        """The entries that meet a nonzero of ``x``, in batches that take one denominator each.

        Binary fractions share a short one. That of all the others can be as long as ``x`` itself,
        so a row that meets few of them is a batch of its own.
        """
        binary = np.array([entry.denominator.bit_count() == 1 for entry in x], dtype=bool)
        at = np.flatnonzero(~binary[self.columns])
        is_long = 8 * np.bincount(self.rows[at])[self.rows[at]] >= np.count_nonzero(~binary)
        short = at[~is_long]
        alone = np.split(short, np.flatnonzero(np.diff(self.rows[short])) + 1)
        return [np.flatnonzero((binary & x.astype(bool))[self.columns]), at[is_long], *alone]

    def without_rows(self, marked: Array) -> ExactMatrix:
        """The matrix with zeros in the marked rows."""
        at = ~marked[self.rows]
        entries = self.rows[at], self.columns[at], self.integers[at]
        return ExactMatrix(self.shape, *entries, self.shift)


def _run_sums(keys: Array, values: Array) -> tuple[Array, Array]:
    """Where each run of equal keys starts, and the sum of its values."""
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    return first, np.add.reduceat(values, first)
