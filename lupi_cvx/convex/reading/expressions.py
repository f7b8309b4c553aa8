"""Read CVXPY expression trees as affine functions.

The functions are affine in three kinds of column: the unknowns θ; the rows of products
``M @ θ[columns]``, which keeps the user's matrices whole; and the entries of nonlinear nodes, which
the caller then turns into atoms or into new unknowns. A dense product becomes a panel, and a large
sparse one is multiplied out once, at the end.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..linalg.indexing import compressed
from ..linalg.maps import LinearMap, Panel
from . import internals as cv
from .affine import Affine

PRODUCT, NODE = 1 << 40, 1 << 41  # the first column of each kind
MOST_PRODUCTS = 128
KINDS: tuple[Any, ...] = (
    *(cp.Variable, cv.AddExpression, cv.NegExpression, cv.multiply, cv.DivExpression),
    *(cv.MulExpression, cv.Sum, cv.REPEATING, cv.REARRANGING, cv.AffAtom, cv.Power),
)


class Product(NamedTuple):
    start: int
    matrix: Any  # a dense array, or a sparse one by rows
    columns: Array


class ExpressionReader:
    """Assigns columns as it meets variables, products and nonlinear nodes."""

    few: float = 5000  # entries of a sparse matrix that are quicker to read one by one

    def __init__(self) -> None:
        self.width = 0
        self.absorbs = False  # whether a small coefficient may have been lost in a large one
        self.positions: dict[int, Array] = {}
        self.aliases: dict[int, Affine] = {}
        self.new_variables: list[cp.Variable] = []
        self._products: list[Product] = []
        self._known_products: dict[int, tuple[cp.Expression, Affine]] = {}
        self._nodes: list[cp.Expression] = []
        self._node_starts = [NODE]
        self._node_index: dict[int, int] = {}

    def unknowns(self, count: int) -> Array:
        """Reserve ``count`` new entries of θ."""
        self.width += count
        return np.arange(self.width - count, self.width)

    def place(self, variable: cp.Variable) -> Array:
        """The position in θ of each entry of ``variable``, or −1 where it is always zero."""
        if variable.id not in self.positions:
            kind, shape = variable.attributes, variable.shape
            positions = np.full(shape, -1)
            if kind["diag"]:
                np.fill_diagonal(positions, self.unknowns(shape[0]))
            elif variable.sparse_idx is not None:
                positions[variable.sparse_idx] = self.unknowns(len(variable.sparse_idx[0]))
            elif kind["symmetric"] or kind["PSD"] or kind["NSD"]:
                i, j = np.tril_indices(shape[-1])
                triangle = self.unknowns(positions[..., i, j].size).reshape(*shape[:-2], -1)
                positions[..., i, j] = positions[..., j, i] = triangle
            else:
                positions = self.unknowns(variable.size).reshape(shape)
            self.positions[variable.id] = positions
            self.new_variables.append(variable)
        return self.positions[variable.id]

    def read(self, expr: cp.Expression, shape: tuple[int, ...] | None = None) -> Affine:
        """``expr`` as an affine function, broadcast to ``shape``."""
        affine = self._read(expr)
        if shape is None or expr.shape == shape:
            return affine
        if affine.size == 1:
            return affine.repeated(math.prod(shape))
        return affine.take(np.broadcast_to(_entries(expr), shape).ravel())

    def _read(self, expr: cp.Expression) -> Affine:
        node_type: type = type(expr)
        kind = _kind(node_type)
        if kind is cp.Variable:
            return self.aliases.get(expr.id) or Affine.select(self.place(expr))
        if expr.is_constant():
            return Affine.constant(cv.dense(cv.constant_value(expr)))
        if kind is cv.AddExpression:
            return Affine.sum([self.read(arg, expr.shape) for arg in expr.args])
        if kind is cv.NegExpression:
            return -self.read(expr.args[0])
        if kind is cv.multiply or kind is cv.DivExpression:
            return self._scaled(expr, divide=kind is cv.DivExpression)
        if kind is cv.MulExpression and all(arg.ndim in (1, 2) for arg in expr.args):
            if id(expr) not in self._known_products:  # holding it keeps its id unique
                self._known_products[id(expr)] = expr, self._matrix_product(*expr.args)
            return self._known_products[id(expr)][1]
        if kind is cv.Sum:
            return self.read(expr.args[0]).totals(reduction_groups(expr), expr.size)
        if kind is cv.REPEATING:
            return self.read(expr.args[0], expr.shape)
        if kind is cv.REARRANGING:
            starts = accumulate((arg.size for arg in expr.args), initial=1)
            moved = expr.numeric([_entries(a) + s for a, s in zip(expr.args, starts, strict=False)])
            stacked = Affine.stack([self.read(arg) for arg in expr.args])
            return stacked.take(np.ravel(moved).astype(np.int64) - 1)
        if kind is cv.AffAtom or kind is cv.MulExpression:
            return self._differentiated(expr)
        if kind is cv.Power and expr.p.value == 1:
            return self.read(expr.args[0])
        return self._node(expr)

    def _scaled(self, expr: cp.Expression, divide: bool) -> Affine:
        inner, constant = expr.args[::-1] if expr.args[0].is_constant() else expr.args
        scale = np.full(expr.shape, cv.dense(cv.constant_value(constant))).ravel()
        return self.read(inner, expr.shape).times(1 / scale if divide else scale)

    def _matrix_product(self, left: cp.Expression, right: cp.Expression) -> Affine:
        if not left.shape[-1]:  # empty sums
            return Affine.constant(np.zeros(left.shape[:-1] + right.shape[1:]))
        if left.is_constant():
            M = left.value.reshape(1, -1) if left.ndim == 1 else left.value
            return self._multiplied(M, self.read(right))
        # x @ M is the transpose of M' @ x'.
        M = right.value.reshape(1, -1) if right.ndim == 1 else right.value.T
        product = self._multiplied(M, _transposed(self.read(left), M.shape[1]))
        return _transposed(product, product.size // M.shape[0])

    def _multiplied(self, M: Any, x: Affine) -> Affine:
        """``M @ x``, where ``x`` has as many rows as ``M`` has columns."""
        height, inner = M.shape
        count = x.size // inner
        if height == count == 1 and not sp.issparse(M) and M.all():  # a weighted sum
            return x.times(M[0]).totals(np.zeros(inner, dtype=int), 1)
        if not sp.issparse(M) and min(M.shape) > 1:  # a panel reads the unknowns themselves
            x = self._written_out(x)
        if self._keeps_whole(M, x, count):
            M = sp.csr_array(M, dtype=float) if sp.issparse(M) else np.ascontiguousarray(M)
            if count == 1:
                return self._product(M, x)
            parts = [self._product(M, x.take(np.arange(j, x.size, count))) for j in range(count)]
            return _transposed(Affine.stack(parts), height)
        if sp.issparse(M):
            M = sp.coo_array(M)
            i, j, weights = M.row.astype(np.int64), M.col.astype(np.int64), M.data
        else:
            i, j = np.nonzero(M)
            weights = M[i, j]
        to, of = ((index[:, None] * count + np.arange(count)).ravel() for index in (i, j))
        return x.mixed(to, of, weights.repeat(count), height * count)

    def _keeps_whole(self, M: Any, x: Affine, count: int) -> bool:
        if min(M.shape) < 2 or M.size < 64 or not len(x.columns):
            return False
        if len(self._products) + count > MOST_PRODUCTS or x.columns.max() >= PRODUCT:
            return False
        if sp.issparse(M):
            return bool(M.nnz > self.few)
        sample = M[:: 1 + len(M) // 256]
        return bool(
            (len(x.columns) <= 4 * x.size or _distinct(x.columns) <= 4 * x.size)
            and np.count_nonzero(sample) > sample.size / 20
        )

    def _product(self, M: Any, x: Affine) -> Affine:
        offset = M @ x.offset if x.offset.any() else np.zeros(M.shape[0])
        if not len(columns := x.columns):
            return Affine.constant(offset)
        in_order = np.array_equal(x.rows, np.arange(x.size))
        if not (in_order and _distinct(columns) == x.size and (x.values == 1).all()):
            columns, at = np.unique(columns, return_inverse=True)
            M = M @ sp.csr_array((x.values, (x.rows, at)), shape=(x.size, len(columns)))
        if sp.issparse(M):
            rows = np.flatnonzero(np.diff(M.indptr))
        else:
            rows, M = np.arange(len(M)), np.ascontiguousarray(M)
        return Affine(rows, self._product_start(M, columns) + rows, np.ones(len(rows)), offset)

    def _product_start(self, M: Any, columns: Array) -> int:
        start = PRODUCT
        for known in self._products:
            if np.array_equal(known.columns, columns) and _are_same(known.matrix, M):
                return known.start
            start = known.start + known.matrix.shape[0]
        self._products.append(Product(start, M, columns))
        return start

    def _written_out(self, x: Affine) -> Affine:
        """``x`` with the entries of each sparse product in place of its rows."""
        for start, M, columns in self._products:
            if (
                sp.issparse(M)
                and (at := (x.columns >= start) & (x.columns < start + M.shape[0])).any()
            ):
                S = M.tocoo()
                rows = Affine(S.row, columns[S.col], S.data, np.zeros(M.shape[0]))
                part = rows.mixed(x.rows[at], x.columns[at] - start, x.values[at], x.size)
                x = Affine.sum([x.where(~at), part])
        return x

    def _differentiated(self, expr: cp.Expression) -> Affine:
        parts = [self.read(arg) for arg in expr.args]
        offsets = [part.offset.reshape(a.shape) for part, a in zip(parts, expr.args, strict=True)]
        linear = [
            Affine(part.rows, part.columns, part.values, np.zeros(part.size)).mixed(*J, expr.size)
            for part, J in zip(parts, cv.jacobians(expr, offsets), strict=True)
        ]
        return Affine.sum([Affine.constant(cv.dense(expr.numeric(offsets))), *linear])

    def _node(self, node: cp.Expression) -> Affine:
        if id(node) not in self._node_index:
            self._node_index[id(node)] = len(self._nodes)
            self._nodes.append(node)
            self._node_starts.append(self._node_starts[-1] + node.size)
        return Affine.select(self._node_starts[self._node_index[id(node)]] + np.arange(node.size))

    def nodes_in(self, affine: Affine) -> Iterator[tuple[cp.Expression, Array, Array]]:
        """Each nonlinear node in ``affine``, the coefficients on it, and the entries they touch."""
        pending = np.flatnonzero(affine.columns >= NODE)
        pending = pending[np.argsort(affine.columns[pending], kind="stable")]
        columns, done = affine.columns[pending], 0
        while done < len(pending):
            k = bisect_right(self._node_starts, columns[done]) - 1
            stop = int(np.searchsorted(columns, self._node_starts[k + 1]))
            yield self._nodes[k], pending[done:stop], columns[done:stop] - self._node_starts[k]
            done = stop

    def assemble(self, affine: Affine) -> LinearMap:
        """The linear part of a function that has no nonlinear nodes left."""

        # One pass sorts the coefficients into those of θ, and those of each product in turn.
        starts = [*(product.start for product in self._products), NODE]
        kinds = np.searchsorted(starts, affine.columns, "right").astype(np.uint8)
        ends = np.bincount(kinds, minlength=len(starts)).cumsum()
        on_theta, *on_products = np.split(kinds.argsort(kind="stable"), ends)

        def matrix(at: Array, start: int, width: int) -> sp.csr_array:
            part = affine.where(at)
            result = compressed(part.values, part.rows, part.columns - start, (affine.size, width))
            self._note_sums(result, [part.values])
            result.eliminate_zeros()
            return result

        panels, terms = [], [matrix(on_theta, 0, self.width)]
        for at, (start, M, columns) in zip(on_products, self._products, strict=False):
            left = matrix(at, start, M.shape[0])
            if sp.issparse(M):
                placed = M.data, columns.astype(left.indices.dtype)[M.indices], M.indptr
                terms.append(left @ sp.csr_array(placed, shape=(M.shape[0], self.width)))
                terms[-1].sort_indices()
            elif left.nnz:
                panels.append(Panel(left, M, columns))
        sparse = sum(terms[1:], terms[0])
        self._note_sums(sparse, [term.data for term in terms])
        return LinearMap(sparse, tuple(panels))

    def _note_sums(self, total: sp.csr_array, addends: list[Array]) -> None:
        """Set ``absorbs`` if entries were added up, and their sizes differ widely."""
        if total.nnz < sum(map(len, addends)):
            size = np.abs(np.concatenate(addends))
            size = size[size != 0]
            self.absorbs |= bool(size.min(initial=np.inf) < 1e-8 * size.max(initial=0.0))


@cache
def _kind(node: type) -> Any:
    """The first of ``KINDS`` that a node belongs to. The test is slow on abstract classes."""
    return next((kind for kind in KINDS if issubclass(node, kind)), None)


def reduction_groups(expr: cp.Expression) -> Array:
    """For an atom that reduces along an axis, the output entry that each input entry goes to."""
    return groups_along(expr.args[0].shape, expr.axis)


def groups_along(shape: tuple[int, ...], axis: Any) -> Array:
    """The number of each entry's group, where a group runs along ``axis``."""
    if axis is None:
        return np.zeros(math.prod(shape), dtype=int)
    axes = np.atleast_1d(axis) % len(shape)
    kept = [1 if k in axes else length for k, length in enumerate(shape)]
    return np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), shape).ravel()


def _are_same(M: Any, N: Any) -> bool:
    """Whether one dense matrix can serve for both. Sparse ones are not worth comparing."""
    if sp.issparse(M) or sp.issparse(N):
        return False
    is_one_array = M.__array_interface__ == N.__array_interface__
    return is_one_array or all(np.array_equal(M[rows], N[rows]) for rows in np.s_[:1, :])


def _distinct(columns: Array) -> int:
    ordered = np.sort(columns)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _entries(expr: cp.Expression) -> Array:
    return np.arange(expr.size).reshape(expr.shape)


def _transposed(x: Affine, width: int) -> Affine:
    """Transpose a matrix of the given width."""
    if width in (1, x.size):
        return x
    return x.take(np.arange(x.size).reshape(-1, width).T.ravel())
