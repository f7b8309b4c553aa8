"""Products with a form's matrix, each with a bound on its rounding error."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from math import isqrt
from operator import add, matmul
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, scaled
from ..intervals import TINY, Interval, leading_part, total, two_product, two_sum
from ..linalg.indexing import CHUNK, chunks, compressed
from ..linalg.maps import LinearMap, Panel
from ..linalg.stacks import PIECE, by_matrix
from ..threads import spread

PASSES = 3  # each takes some 40 more bits of a sum; what is left goes into the radius
MANY = 4000  # entries, from which SciPy's products repay its overhead
LONG = 1000  # terms in a sum that is worth adding up with more care


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix as its entries, which is far quicker to cut and turn than SciPy's.

    A large one is also ``packed``, with its absolute value, for SciPy's quicker products.
    """

    shape: tuple[int, int]
    rows: Array
    columns: Array
    values: Array
    packed: tuple[Any, ...] = ()

    @classmethod
    def of(cls, M: sp.csr_array | Array) -> Sparse:
        if isinstance(M, np.ndarray):
            rows, columns = np.nonzero(M)
            return cls(M.shape, rows, columns, M[rows, columns])
        rows = np.arange(M.shape[0]).repeat(M.indptr[1:] - M.indptr[:-1])
        # All is copied, since SciPy sorts a row's entries in place whenever it likes.
        values, pattern = M.data.copy(), (M.indices.copy(), M.indptr.copy())
        both = (values, np.abs(values)) if len(values) > MANY else ()
        packed = tuple(sp.csr_array((x, *pattern), shape=M.shape) for x in both)
        return cls(M.shape, rows, pattern[0].astype(np.intp, copy=False), values, packed)

    @cached_property
    def T(self) -> Sparse:
        packed = tuple(M.T for M in self.packed)
        return Sparse(self.shape[::-1], self.columns, self.rows, self.values, packed)

    @cached_property
    def counts(self) -> Array:
        """The number of entries in each row."""
        if self.packed and self.packed[0].format == "csr":
            return np.diff(self.packed[0].indptr)
        return np.bincount(self.rows, minlength=self.shape[0])

    @cached_property
    def only_moves(self) -> bool:
        """Whether each row is empty or picks one entry, up to sign, so that nothing rounds."""
        return bool(self.counts.max(initial=0) <= 1 and (np.abs(self.values) == 1).all())

    @cached_property
    def long_rows(self) -> list[tuple[int, Array, Array]]:
        """The few rows that hold much of a large matrix, with their columns and values."""
        rows = np.flatnonzero(self.counts > max(LONG, len(self.rows) // 16))
        entries = ((i, np.flatnonzero(self.rows == i)) for i in rows.tolist())
        return [(i, self.columns[at], self.values[at]) for i, at in entries]

    def _entries(self, rows: Array) -> tuple[Array, Array]:
        """The entries in these distinct rows, and the place of each one's row among them."""
        if self.packed and self.packed[0].format == "csr":  # each row's entries lie together
            counts = self.counts[rows]
            at = (self.packed[0].indptr[rows] + counts - counts.cumsum()).repeat(counts)
            return at + np.arange(len(at)), np.arange(len(rows)).repeat(counts)
        position = np.full(self.shape[0], -1)
        position[rows] = np.arange(len(rows))
        at = (position >= 0)[self.rows].nonzero()[0]
        return at, position[self.rows[at]]

    def __getitem__(self, rows: Array) -> Sparse:
        at, places = self._entries(rows)
        return Sparse((len(rows), self.shape[1]), places, self.columns[at], self.values[at])

    def without_zeros(self, x: Array) -> Sparse:
        """Only the entries that meet a nonzero of ``x``."""
        if x.all():
            return self
        if self.packed:
            at = self.T._entries(x.nonzero()[0])[0]
        else:
            at = (x != 0)[self.columns].nonzero()[0]
        return Sparse(self.shape, self.rows[at], self.columns[at], self.values[at])

    def sums(self, terms: Array) -> Array:
        """Add up one number, or one row of numbers, for each entry, row by row."""
        if terms.ndim == 1:
            return np.bincount(self.rows, terms, self.shape[0]).astype(float, copy=False)
        return np.array([self.sums(column) for column in terms.T]).T

    def times(self, x: Array, absolute: bool = False) -> Array:
        """``Fx`` or ``|F|x``, rounded."""
        if self.packed:
            return self.packed[absolute] @ x
        values = np.abs(self.values) if absolute else self.values
        return self.sums(scaled(values, x[self.columns]))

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
    """``sparse + Σ left @ dense @ right``, never multiplied out, since that would round it.

    Panels that share a dense matrix are held as one, whose middle factor stands for several
    copies of it along a diagonal. A product then reads that matrix once.
    """

    sparse: Sparse
    panels: tuple[tuple[Sparse, Array, Sparse], ...] = ()
    small: _Small | None = None

    @classmethod
    def of(cls, A: LinearMap) -> Matrix:
        def joined(group: list[Panel]) -> tuple[Sparse, Array, Sparse]:
            left = sp.hstack([p.left for p in group], "csr") if len(group) > 1 else group[0].left
            count = len(columns := np.concatenate([p.columns for p in group]))
            placed = Sparse((count, A.shape[1]), np.arange(count), columns, np.ones(count))
            return Sparse.of(left), group[0].matrix, placed

        panels = map(joined, by_matrix(panel for panel in A.panels if panel.matrix.size))
        depth = int(sum(np.diff(p.left.indptr).max() + 1 for p in A.panels))
        small = (
            _Small(A.small, A.small_absolute, depth) if A.panels and A.small is not None else None
        )
        return cls(Sparse.of(A.sparse), tuple(panels), small)

    @property
    def shape(self) -> tuple[int, int]:
        return self.sparse.shape

    @cached_property
    def terms(self) -> list[tuple[Factor, ...]]:
        """Plain products that add up to the matrix, with one for each copy of a dense factor."""
        return [(self.sparse,), *(term for panel in self.panels for term in _apart(*panel))]

    @cached_property
    def T(self) -> Matrix:
        small = self.small and _Small(self.small.mid.T, self.small.size.T, self.small.depth)
        return Matrix(self.sparse.T, tuple((R.T, M.T, L.T) for L, M, R in self.panels), small)

    def __getitem__(self, rows: Array) -> Matrix:
        """The rows at these distinct indices."""
        panels = []
        for L, M, R in self.panels:
            L = L[rows]
            is_used = L.T.counts.reshape(-1, len(M)).any(axis=0)
            if 0 < (count := np.count_nonzero(is_used)) < len(M) / 2:
                kept = np.tile(is_used, L.shape[1] // len(M)).nonzero()[0]
                panels.append((L.T[kept].T, M[is_used], R))
            elif count:
                panels.append((L, M, R))
        small = self.small and _Small(self.small.mid[rows], self.small.size[rows], self.small.depth)
        return Matrix(self.sparse[rows], tuple(panels), small)

    def stacked(self, below: Sparse) -> Matrix:
        """This matrix with more rows beneath it."""
        S, height = self.sparse, self.shape[0] + below.shape[0]
        rows = np.concatenate([S.rows, below.rows + S.shape[0]])
        columns, values = np.r_[S.columns, below.columns], np.r_[S.values, below.values]
        panels = ((_padded(L, height), M, R) for L, M, R in self.panels)
        return Matrix(Sparse((height, S.shape[1]), rows, columns, values), tuple(panels))

    def columns(self, columns: Array) -> Matrix:
        return self.T[columns].T

    @cached_property
    def uses(self) -> Array:
        """For each column: 0 if it is empty, and 1 only if it has a single entry, in ``sparse``."""
        uses = self.sparse.T.counts.copy()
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
        terms = [(self.sparse,), *self.panels]
        return reduce(add, (reduce(_size, reversed(factors), np.abs(x)) for factors in terms))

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
        for factors in [(self.sparse,), *self.panels]:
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
        panels = self.terms[1:]
        entries = len(self.sparse.rows) + sum(len(L.rows) * len(R.rows) for L, _, R in panels)
        if self.shape[0] * self.shape[1] > 4 * entries + 10_000:
            parts = (L.tocsr() @ sp.csr_array(M) @ R.tocsr() for L, M, R in panels)
            return reduce(add, parts, self.sparse.tocsr())
        S = self.sparse
        flat = np.bincount(S.rows * S.shape[1] + S.columns, S.values, S.shape[0] * S.shape[1])
        parts = (reduce(matmul, (L.tocsr(), M, R.tocsr())) for L, M, R in panels)
        return reduce(add, parts, flat.reshape(S.shape).astype(float, copy=False))


def _apart(L: Sparse, M: Array, R: Sparse) -> Iterator[tuple[Sparse, Array, Sparse]]:
    if L.shape[1] == len(M):
        yield L, M, R
        return
    copies = (
        np.arange(n).reshape(-1, k) for n, k in zip((L.shape[1], R.shape[0]), M.shape, strict=True)
    )
    for columns, rows in zip(*copies, strict=True):
        if len((left := L.T[columns].T).rows):
            yield left, M, R[rows]


def _padded(S: Sparse, height: int) -> Sparse:
    return Sparse((height, S.shape[1]), S.rows, S.columns, S.values)


def _side_by_side(x: Array, width: int) -> Array:
    """The parts of ``x`` that each copy of a dense factor meets, as the columns of a matrix."""
    if len(x) == width:
        return x
    return x.reshape(len(x) // width, width, -1).swapaxes(0, 1).reshape(width, -1)


def _end_to_end(y: Array, like: Array, width: int) -> Array:
    """The inverse, for the product of such a matrix."""
    if len(like) == width:
        return y
    return y.reshape(len(y), len(like) // width, -1).swapaxes(0, 1).reshape(-1, *like.shape[1:])


def _size(x: Array, F: Factor) -> Array:
    return (
        F.times(x, absolute=True) if isinstance(F, Sparse) else _rounded(F, Interval.exact(x), x)[1]
    )


def _rounded(F: Factor, x: Interval, size: Array) -> tuple[Interval, Array]:
    """``Fx`` and about ``|F| size``, where ``size`` is at least ``|x|``."""
    if isinstance(F, Sparse):
        mid, radius, size, count = _sparse(F, x, size)
    else:
        given, width = size, F.shape[1]
        *results, count = _dense(F, *(_side_by_side(y, width) for y in (*x, size)))
        mid, radius, size = (_end_to_end(y, given, width) for y in results)
    if count is None:
        return Interval(mid, radius), size
    # No size is zero unless it is exactly so, or later factors would skip what underflowed.
    return _with_error(mid, radius, size, count), size + count * TINY


def _with_error(mid: Array, radius: Any, size: Array, count: Any) -> Interval:
    """A sum of n products, in any order, is wrong by less than ``n · EPS`` of their sizes."""
    return Interval(mid, radius + count * (EPS * size + TINY))


def _nonzero_rows(size: Array) -> Any:
    return size != 0 if size.ndim == 1 else size.any(axis=1)


def _sparse(F: Sparse, x: Interval, size: Array) -> tuple[Array, Array, Array, Any]:
    """``F x.mid``, ``|F| x.radius``, ``|F| size``, and how often each row rounds, if any does."""
    used = _nonzero_rows(size)
    share = float(np.count_nonzero(used)) / max(len(used), 1)
    if not share:
        return _nothing(F.shape[0], size)
    if not F.packed or share < 1 / 16:
        F, share = F.without_zeros(used), 1
    mid, size = F.times(x.mid), F.times(size, absolute=True)
    radius = F.times(x.radius, absolute=True) if x.radius.any() else np.zeros(mid.shape)
    if F.only_moves:
        return mid, radius, size, None
    count = F.counts * (share == 1 or F.times(1.0 * used, absolute=True) != 0)
    for i, columns, values in F.long_rows if mid.ndim == 1 else ():
        # The products err by half an EPS of their sizes, and their total by one.
        mid[i], count[i] = total(values * x.mid[columns]), min(count[i], 4)
        radius[i] += (count[i] > 0) * len(values) * (2 * EPS * radius[i] + TINY)
    return mid, radius, size, count if mid.ndim == 1 else count[:, None]


def _dense(M: Array, mid: Array, radius: Array, size: Array) -> tuple[Array, Array, Array, Any]:
    """The same for a dense matrix, of which each piece is read once and then stays in cache."""
    if not (used := _nonzero_rows(size)).any():
        return _nothing(len(M), size)
    if 2 * np.count_nonzero(used) < len(used):
        M, mid, radius, size = M[:, used], mid[used], radius[used], size[used]
    is_exact = not radius.any()

    def products(piece: Array, at: slice) -> tuple[Array, Array, Array]:
        y, absolute = piece.dot(mid[at]), np.abs(piece)
        doubt = np.zeros(y.shape) if is_exact else absolute.dot(radius[at])
        return y, doubt, absolute.dot(size[at])

    step = max(CHUNK // min(M.shape), isqrt(max(M.shape)))
    pieces = [slice(start, start + step) for start in range(0, max(M.shape), step)]
    each = spread if M.size > PIECE else map
    if M.shape[0] + M.flags.c_contiguous > M.shape[1]:  # a square one is cut as it is stored
        parts = each(lambda at: products(M[at], slice(None)), pieces)
        return *map(np.concatenate, zip(*parts, strict=True)), M.shape[1]  # type: ignore[return-value]
    parts = each(lambda at: products(M[:, at], at), pieces)
    return *map(sum, zip(*parts, strict=True)), min(step, M.shape[1]) + len(pieces)  # type: ignore[return-value]


def _nothing(height: int, like: Array) -> tuple[Array, Array, Array, None]:
    mid, radius, size = np.zeros((3, height, *like.shape[1:]))
    return mid, radius, size, None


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
        terms, at = F.values * x, (np.abs(F.values) != 1).nonzero()[0]  # the others are exact
        values, rows = F.values[at], F.rows[at]
        high, low = two_product(values, x[at])
        underflows = np.bincount(rows, (np.abs(high) < TINY) & (values != 0), F.shape[0])
        if F.counts.max(initial=0) <= 1:  # there is nothing to add up
            self.add(F.sums(terms))
            low = np.bincount(rows, low, F.shape[0])
            self.low = self.low.plus(Interval(low, TINY * underflows))
            return
        terms, rows = np.concatenate([terms, low]), np.concatenate([F.rows, rows])
        for k in range(PASSES + 1):
            if not terms.all():
                terms, rows = terms[kept := terms != 0], rows[kept]
            left = np.bincount(rows, np.abs(terms), F.shape[0])
            if k == PASSES or not len(terms):
                break
            high = leading_part(terms, left, rows)
            self.add(np.bincount(rows, high, F.shape[0]))
            terms = terms - high
        self.low = Interval(self.low.mid, self.low.radius + 2 * left + TINY * underflows)
