"""Products with a form's matrix, each with a bound on its rounding error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add, matmul
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array
from ..intervals import TINY, Interval, leading_part, total, two_product, two_sum
from ..linalg.indexing import CHUNK, chunks, compressed
from ..linalg.maps import LinearMap

PASSES = 3  # each takes some 40 more bits of a sum; what is left goes into the radius


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix as its entries, which is far quicker to cut and turn than SciPy's."""

    shape: tuple[int, int]
    rows: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, M: sp.csr_array | Array) -> Sparse:
        if isinstance(M, np.ndarray):
            return cls(M.shape, *np.nonzero(M), M[M != 0])  # type: ignore[call-arg]
        rows = np.repeat(np.arange(M.shape[0]), np.diff(M.indptr))
        # Both are copied, since SciPy sorts a row's entries in place whenever it likes.
        return cls(M.shape, rows, M.indices.astype(np.intp), M.data.copy())

    @property
    def T(self) -> Sparse:
        return Sparse(self.shape[::-1], self.columns, self.rows, self.values)

    @property
    def only_moves(self) -> bool:
        """Whether each row is empty or picks one entry, up to sign, so that nothing rounds."""
        return (np.abs(self.values) == 1).all() and np.bincount(self.rows).max(initial=0) <= 1

    def __getitem__(self, rows: Array) -> Sparse:
        position = np.full(self.shape[0], -1)
        position[rows] = np.arange(len(rows))
        at = np.flatnonzero(position[self.rows] >= 0)
        shape = len(rows), self.shape[1]
        return Sparse(shape, position[self.rows[at]], self.columns[at], self.values[at])

    def without_zeros(self, x: Array) -> Sparse:
        """Only the entries that meet a nonzero of ``x``."""
        if x.all():
            return self
        at = np.flatnonzero(x[self.columns])
        return Sparse(self.shape, self.rows[at], self.columns[at], self.values[at])

    def sums(self, terms: Array) -> Array:
        """Add up one number, or one row of numbers, for each entry, row by row."""
        if terms.ndim == 1:
            return np.bincount(self.rows, terms, self.shape[0]).astype(float, copy=False)
        return np.array([self.sums(column) for column in terms.T]).T

    def tocsr(self) -> sp.csr_array:
        return compressed(self.values, self.rows, self.columns, self.shape)


Factor = Any  # a Sparse or a dense array


class _Small(NamedTuple):
    """A small matrix multiplied out, for speed. Each entry sums at most ``depth`` products."""

    mid: Array
    size: Array
    depth: int


@dataclass(frozen=True, eq=False)
class Matrix:
    """``sparse + Σ left @ dense @ right``, never multiplied out, since that would round it."""

    sparse: Sparse
    panels: tuple[tuple[Sparse, Array, Sparse], ...] = ()
    small: _Small | None = None

    @classmethod
    def of(cls, A: LinearMap) -> Matrix:
        def placed(columns: Array) -> Sparse:
            count = len(columns)
            return Sparse((count, A.shape[1]), np.arange(count), columns, np.ones(count))

        panels = ((Sparse.of(p.left), p.matrix, placed(p.columns)) for p in A.panels)
        depth = int(sum(np.diff(p.left.indptr).max() + 1 for p in A.panels))
        small = (
            _Small(A.small, A.small_absolute, depth) if A.panels and A.small is not None else None
        )
        return cls(Sparse.of(A.sparse), tuple(panels), small)

    @property
    def shape(self) -> tuple[int, int]:
        return self.sparse.shape

    @property
    def terms(self) -> list[tuple[Factor, ...]]:
        return [(self.sparse,), *self.panels]

    @cached_property
    def T(self) -> Matrix:
        small = self.small and _Small(self.small.mid.T, self.small.size.T, self.small.depth)
        return Matrix(self.sparse.T, tuple((R.T, M.T, L.T) for L, M, R in self.panels), small)

    def __getitem__(self, rows: Array) -> Matrix:
        """The rows at these distinct indices."""
        panels = []
        for L, M, R in self.panels:
            L = L[rows]
            used = np.flatnonzero(np.bincount(L.columns))
            if len(used):
                panels.append((L.T[used].T, M[used], R) if len(used) < len(M) / 2 else (L, M, R))
        small = self.small and _Small(self.small.mid[rows], self.small.size[rows], self.small.depth)
        return Matrix(self.sparse[rows], tuple(panels), small)

    def stacked(self, below: Sparse) -> Matrix:
        """This matrix with more rows beneath it."""
        S, height = self.sparse, self.shape[0] + below.shape[0]
        parts = (
            (S.rows, below.rows + S.shape[0]),
            (S.columns, below.columns),
            (S.values, below.values),
        )
        panels = ((replace(L, shape=(height, L.shape[1])), M, R) for L, M, R in self.panels)
        return Matrix(Sparse((height, S.shape[1]), *map(np.concatenate, parts)), tuple(panels))

    def columns(self, columns: Array) -> Matrix:
        return self.T[columns].T

    @cached_property
    def uses(self) -> Array:
        """For each column: 0 if it is empty, and 1 only if it has a single entry, in ``sparse``."""
        uses = np.bincount(self.sparse.columns, minlength=self.shape[1])
        for _, _, right in self.panels:
            uses[right.columns] = 2
        return uses

    @cached_property
    def _counts(self) -> Array:
        """The longest run of additions in each row of a small matrix."""
        _, sizes, depth = self.small  # type: ignore[misc]
        return (sizes != 0).sum(axis=1) + depth

    def size_of(self, x: Array) -> Array:
        """About ``|A||x|``."""
        return reduce(add, (reduce(_size, reversed(factors), np.abs(x)) for factors in self.terms))

    def times(self, x: Interval) -> tuple[Interval, Array]:
        """``Ax`` in working precision, and about ``|A||x|``."""
        reach = x.size
        if self.small is not None and reach.any():
            mid, sizes, depth = self.small
            size = sizes @ reach
            count = self._counts if size.ndim == 1 else self._counts[:, None]
            radius = sizes @ x.radius + depth * TINY * reach.sum(axis=0)  # entries may underflow
            return _with_error(mid @ x.mid, radius, size, count), size
        parts = []
        for factors in self.terms:
            part = x, reach
            for F in reversed(factors):
                part = _rounded(F, *part)
            parts.append(part)
        return reduce(Interval.plus, (y for y, _ in parts)), reduce(add, (s for _, s in parts))

    def exactly(self, x: Array, offset: Array, dense: bool = True) -> Interval:
        """``Ax + offset``, rounded once. Without ``dense``, dense products round once more."""
        result = _Expansion(offset)
        for factors in self.terms:
            part = _Expansion(x)
            for F in reversed(factors):
                part = part.premultiplied(F, dense)
            result.include(part)
        return Interval(result.high, result.low.radius).plus(Interval.exact(result.low.mid))

    def multiplied_out(self) -> Any:
        """The matrix to rounding, dense or sparse as suits it. Only proposals may rest on this."""
        if self.small is not None:
            return self.small.mid
        entries = len(self.sparse.rows) + sum(len(L.rows) * len(R.rows) for L, _, R in self.panels)
        if self.shape[0] * self.shape[1] > 4 * entries + 10_000:
            parts = (L.tocsr() @ sp.csr_array(M) @ R.tocsr() for L, M, R in self.panels)
            return reduce(add, parts, self.sparse.tocsr())
        S = self.sparse
        flat = np.bincount(S.rows * S.shape[1] + S.columns, S.values, S.shape[0] * S.shape[1])
        parts = (reduce(matmul, (L.tocsr(), M, R.tocsr())) for L, M, R in self.panels)
        return reduce(add, parts, flat.reshape(S.shape).astype(float, copy=False))


def _size(x: Array, F: Factor) -> Array:
    if isinstance(F, Sparse):
        return F.sums(np.abs(F.values) * x[F.columns])
    if F.shape[0] >= F.shape[1]:
        return np.concatenate([np.abs(F[at]) @ x for at in chunks(*F.shape)])
    return reduce(add, (np.abs(F[:, at]) @ x[at] for at in chunks(*F.T.shape)))


def _rounded(F: Factor, x: Interval, size: Array) -> tuple[Interval, Array]:
    used: Any = size != 0 if size.ndim == 1 else size.any(axis=1)
    if not used.any():
        zeros = np.zeros((F.shape[0], *size.shape[1:]))
        return Interval(zeros, zeros.copy()), zeros
    if isinstance(F, Sparse):
        F, widen = F.without_zeros(used), (slice(None),) + (None,) * (size.ndim - 1)
        values, count = F.values[widen], np.bincount(F.rows, minlength=F.shape[0])[widen]
        mid, size = F.sums(values * x.mid[F.columns]), F.sums(np.abs(values) * size[F.columns])
        radius = F.sums(np.abs(values) * x.radius[F.columns]) if x.radius.any() else 0.0
    else:
        if 2 * np.count_nonzero(used) < len(used):
            F, x, size = F[:, used], x.at(used), size[used]
        mid, size, count = _dense(F, x.mid, size)
        radius = _dense(F, x.radius, x.radius)[1] if x.radius.any() else 0.0
    # No size is zero unless it is exactly so, or later factors would skip what underflowed.
    return _with_error(mid, radius, size, count), size + count * TINY


def _with_error(mid: Array, radius: Any, size: Array, count: Any) -> Interval:
    """A sum of n products, in any order, is wrong by less than ``n · EPS`` of their sizes."""
    return Interval(mid, radius + count * (EPS * size + TINY))


def _dense(M: Array, x: Array, sizes: Array) -> tuple[Array, Array, Any]:
    """``Mx``, ``|M| sizes``, and the longest run of additions. Pieces of ``M`` stay in cache."""
    if M.shape[0] >= M.shape[1]:
        parts = [(M[at] @ x, np.abs(M[at]) @ sizes) for at in chunks(*M.shape)]
        return *map(np.concatenate, zip(*parts, strict=True)), M.shape[1]  # type: ignore[return-value]
    pieces = list(chunks(*M.T.shape))
    parts = [(M[:, at] @ x[at], np.abs(M[:, at]) @ sizes[at]) for at in pieces]
    return *map(sum, zip(*parts, strict=True)), len(x[pieces[0]]) + len(pieces)  # type: ignore[return-value]


class _Expansion:
    """The vector ``high + low``, in twice the working precision."""

    def __init__(self, high: Array) -> None:
        self.high, self.low = high, Interval.exact(np.zeros(len(high)))

    def add(self, x: Array) -> None:
        self.high, lost = two_sum(self.high, x)
        self.low = self.low.plus(Interval.exact(lost))

    def include(self, other: _Expansion) -> None:
        self.add(other.high)
        self.low = self.low.plus(other.low)

    def premultiplied(self, F: Factor, dense: bool) -> _Expansion:
        if isinstance(F, Sparse) and F.only_moves:
            result = _Expansion(F.sums(F.values * self.high[F.columns]))
            mid, radius = self.low.at(F.columns)
            result.low = Interval(F.sums(F.values * mid), F.sums(radius))
            return result
        result = _Expansion(np.zeros(F.shape[0]))
        result.low = _rounded(F, self.low, self.low.size)[0]
        if isinstance(F, Sparse):
            result._add_products(F, self.high)
        elif not dense:
            step = max(CHUNK // 2 // max(F.shape[1], 1), 8)  # long rows must stay in cache too
            for start in range(0, len(F), step) if self.high.any() else ():
                terms = np.multiply(F[at := slice(start, start + step)], self.high, order="C")
                result.high[at] = total(terms)
                result.low.radius[at] += 2 * EPS * np.abs(terms).sum(axis=1) + F.shape[1] * TINY
        else:
            used = np.flatnonzero(self.high)
            for at in chunks(len(used), len(F) // 16):
                result._add_products(Sparse.of(F[:, used[at]]), self.high[used[at]])
        return result

    def _add_products(self, F: Sparse, x: Array) -> None:
        F = F.without_zeros(x)
        x = x[F.columns]
        terms = np.concatenate(two_product(F.values, x))
        underflows = F.sums((np.abs(terms[: len(x)]) < TINY) & (F.values != 0))
        if np.bincount(F.rows).max(initial=0) <= 1:  # there is nothing to add up
            self.add(F.sums(terms[: len(x)]))
            self.low = self.low.plus(Interval(F.sums(terms[len(x) :]), TINY * underflows))
            return
        rows = np.tile(F.rows, 2)
        for k in range(PASSES + 1):
            terms, rows = terms[terms != 0], rows[terms != 0]
            left = np.bincount(rows, np.abs(terms), F.shape[0])
            if k == PASSES or not len(terms):
                break
            high = leading_part(terms, left[rows])
            self.add(np.bincount(rows, high, F.shape[0]))
            terms = terms - high
        self.low = Interval(self.low.mid, self.low.radius + 2 * left + TINY * underflows)
