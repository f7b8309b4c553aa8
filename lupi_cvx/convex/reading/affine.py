"""Sparse affine functions, in the shape that is cheapest to rearrange."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..arrays import Array


@dataclass(frozen=True, eq=False)
class Affine:
    """Entry ``i`` is ``offset[i] + Σ values[k]·x[columns[k]]`` over the k with ``rows[k] = i``.

    Arrays of entries are flattened in row-major order.
    """

    rows: Array
    columns: Array
    values: Array
    offset: Array

    @classmethod
    def constant(cls, value: Array) -> Affine:
        none = np.empty(0, dtype=np.int64)
        return cls(none, none, np.empty(0), np.ravel(value))

    @classmethod
    def select(cls, columns: Array) -> Affine:
        """``x[columns]``, with zero for column −1."""
        columns = columns.ravel()
        (rows,) = (columns >= 0).nonzero()
        return cls(rows, columns[rows], np.ones(len(rows)), np.zeros(len(columns)))

    @classmethod
    def sum(cls, parts: Sequence[Affine]) -> Affine:
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            sum((part.offset for part in parts[1:]), parts[0].offset),
        )

    @classmethod
    def stack(cls, parts: Sequence[Affine]) -> Affine:
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((part.size for part in parts), initial=0)
        return cls(
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.offset for part in parts]),
        )

    @property
    def size(self) -> int:
        return len(self.offset)

    def __neg__(self) -> Affine:
        return Affine(self.rows, self.columns, -self.values, -self.offset)

    def __sub__(self, other: Affine) -> Affine:
        return Affine.sum([self, -other])

    def times(self, scale: Array) -> Affine:
        """Multiply each entry by its own constant."""
        return Affine(self.rows, self.columns, self.values * scale[self.rows], self.offset * scale)

    def where(self, keep: Array) -> Affine:
        """Keep the marked or listed coefficients, and the offset."""
        return Affine(self.rows[keep], self.columns[keep], self.values[keep], self.offset)

    def take(self, index: Array) -> Affine:
        """The entries at ``index``, with zero at −1."""
        if len(index) == self.size and (index == np.arange(self.size)).all():
            return self
        offset = np.concatenate([self.offset, [0.0]])[index]
        if len(self.rows) == self.size and (self.rows == np.arange(self.size)).all():
            (rows,) = (index >= 0).nonzero()  # each entry has one coefficient, in order
            return Affine(rows, self.columns[at := index[rows]], self.values[at], offset)
        counts = np.bincount(self.rows, minlength=self.size + 1)
        taken = counts[index]
        rows = np.arange(len(index)).repeat(taken)
        shift = counts.cumsum()[index] - taken.cumsum()
        source = self.rows.argsort(kind="stable")[np.arange(len(rows)) + shift[rows]]
        return Affine(rows, self.columns[source], self.values[source], offset)

    def repeated(self, count: int) -> Affine:
        """A single entry, ``count`` times over."""
        rows = np.arange(count).repeat(len(self.rows))
        columns, values = (x[None].repeat(count, 0).ravel() for x in (self.columns, self.values))
        return Affine(rows, columns, values, self.offset.repeat(count))

    def totals(self, group: Array, size: int) -> Affine:
        """Add entry ``i`` into entry ``group[i]`` of a result with ``size`` entries."""
        offset = self.offset.sum(keepdims=True) if size == 1 else _totals(group, self.offset, size)
        return Affine(group[self.rows], self.columns, self.values, offset).merged()

    def mixed(self, to: Array, of: Array, weights: Array, size: int) -> Affine:
        """Multiply by the sparse matrix that has ``weights`` at rows ``to`` and columns ``of``."""
        return self.take(of).times(weights).totals(to, size)

    def merged(self) -> Affine:
        """Add up the coefficients that share a row and a column."""
        down, right = np.diff(self.rows), np.diff(self.columns)
        if ((down > 0) | ((down == 0) & (right > 0))).all():
            return self
        order = np.lexsort((self.columns, self.rows))
        rows, columns = self.rows[order], self.columns[order]
        is_first = np.ones(len(rows), dtype=bool)
        is_first[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
        first = np.flatnonzero(is_first)
        values = np.add.reduceat(self.values[order], first)
        return Affine(rows[first], columns[first], values, self.offset)


def _totals(group: Array, x: Array, size: int) -> Array:
    return np.bincount(group, x, size).astype(float)
