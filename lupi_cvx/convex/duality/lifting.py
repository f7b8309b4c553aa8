"""Turn CVXPY's expression trees into symbols.

Each nonlinear node becomes an unknown of its own, so that what is left is linear.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..reading import internals as cv
from ..reading.affine import Affine
from ..reading.expressions import ExpressionReader
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr, Function, Shape, Symbol
from ..symbolic.printing import show, sized
from ..symbolic.typeset import Formula, exponent, formula, joined, words
from .constants import Constants, as_matrix, prefer
from .variables import Variables

FEW = 4  # more alike than this come from a loop, and read best as one vector
CUSTOMARY = {"w": "X", "W": "X", "v": "Z", "V": "Z"}  # the matrix that multiplies each variable
NAMES = {
    "HuberPerspectiveAtom": "huber_perspective",
    "MatrixFrac": "matrix_frac",
    "SuppFuncAtom": "suppfunc",
}
NAMES |= {"GeoMean": "geo_mean", "HuberAtom": "huber", "PerspectiveAtom": "perspective"}


class Lifter:
    """``nodes`` says what each new unknown stands for, and ``implied`` holds lost domains."""

    def __init__(self, problem: cp.Problem) -> None:
        self.constants, self.variables = Constants(problem), Variables(problem)
        self.nodes: dict[Symbol, cp.Expression] = {}
        self.implied: list[cp.Constraint] = []

    def lift(self, expr: cp.Expression, shape: tuple[int, ...] | None = None) -> Expr:
        """``expr``, broadcast to ``shape``."""
        shape = expr.shape if shape is None else shape
        if not np.prod(shape):
            return Expr(as_matrix(shape))
        if expr.shape != shape and expr.size > 1 and len(shape) > 2:
            return self._through_matrices(cp.broadcast_to(expr, shape))
        x = self._lift(expr).reshaped(as_matrix(expr.shape))
        return (x.T if expr.ndim == 1 and len(shape) == 2 else x).spread(as_matrix(shape))

    def _lift(self, expr: cp.Expression) -> Expr:
        if (symbol := self.variables.of(expr)) is not None:
            return Expr.of(symbol)
        if isinstance(expr, cp.Constant | cp.Parameter):
            return self.constants.of(expr)
        if isinstance(expr, cv.AffAtom):
            if not all(arg.size for arg in expr.args):
                return self.folded(expr)
            is_flat = all(e.ndim <= 2 for e in (expr, *expr.args))
            x = self._entrywise(expr) or (self._structured(expr) if is_flat else None)
            return x or self._through_matrices(expr)
        if isinstance(expr, cv.Power) and (x := self._power(expr)) is not None:
            return x
        if expr.is_constant():
            return self.as_written(expr) if _is_named(expr) else self.constants.unnamed(expr.value)
        divisor = expr.args[1] if isinstance(expr, cp.quad_over_lin) else None
        if (
            divisor is not None
            and divisor.is_constant()
            and _is_named(divisor)
            and divisor.value > 0
        ):
            return self.lift(expr.copy([expr.args[0], cp.Constant(1.0)])) / self.lift(divisor)
        node = Symbol(as_matrix(expr.shape))
        self.nodes[node] = expr
        return Expr.of(node)

    def _power(self, expr: cp.Expression) -> Expr | None:
        """A first power, or a power of a product of constant scalars."""
        base, p = expr.args[0], Fraction(float(expr.p.value))
        if p == 1 or not (base.is_constant() and base.size == 1 and 0 < p.denominator <= 2):
            return self.lift(base) if p == 1 else None
        terms = self.lift(base).terms
        is_product = len(terms) == 1 and terms[0][1:] == ((), None) and terms[0].scale.number > 0
        return Expr.of(terms[0].scale.power(p)) if is_product and p and base.value > 0 else None

    def _entrywise(self, expr: cp.Expression) -> Expr | None:
        args, shape = expr.args, as_matrix(expr.shape)
        if isinstance(expr, cv.AddExpression):
            if len(args) > 2 * FEW:
                return self.folded(expr)
            return sum((self.lift(arg, expr.shape) for arg in args), Expr(shape))
        if isinstance(expr, cv.NegExpression):
            return -self.lift(args[0])
        if isinstance(expr, cv.REPEATING):
            return self.lift(args[0], expr.shape)
        if isinstance(expr, cv.DivExpression):
            return self.lift(args[0], expr.shape) / self._factor(args[1], args[0], expr.shape, True)
        if isinstance(expr, cv.multiply):
            c, x = args if args[0].is_constant() else args[::-1]
            return self._factor(c, x, expr.shape) * self.lift(x, expr.shape)
        if isinstance(expr, cv.Sum) and expr.size == 1:
            return self.lift(args[0]).total()
        return None

    def _factor(self, c: Any, x: Any, shape: tuple[int, ...], divides: bool = False) -> Expr:
        """The constant ``c``, which multiplies or divides ``x``."""
        factor = self.lift(c, shape)
        if not factor.terms and not x.is_affine():  # zero times a logarithm keeps its domain
            self.implied += [d for node in nonlinear_nodes(x) for d in cv.own_domain(node)]
        lengths = [e.size for e in (x, *x.args) if not e.is_constant()]
        return self.constants.counted(factor, lengths, divides)

    def _structured(self, expr: cp.Expression) -> Expr | None:
        """The linear maps that have a notation of their own."""
        first = expr.args[0]
        if isinstance(expr, cv.MulExpression):
            return self._product(*expr.args)
        if isinstance(expr, cv.STACKING):
            return self._stack(expr)
        if isinstance(expr, cv.index) and all(key.step == 1 for key in expr.key):
            x = self.lift(first)
            for axis, key in enumerate(expr.key):
                x = x.sliced(axis, *key.indices(x.shape[axis])[:2])
            return x
        if isinstance(expr, cv.Sum):
            x = self.lift(first)
            x = x.T if np.ravel(expr.axis)[0] % 2 == 0 and first.ndim == 2 else x
            return x if expr.size == first.size else x.sums((x.shape[0], 1))
        if isinstance(expr, cv.transpose):
            return self.lift(first).T if expr.axes in (None, (1, 0), [1, 0]) else None
        if isinstance(expr, cv.reshape):
            x, shape = self.lift(first), as_matrix(expr.shape)
            return x.reshaped(shape) if expr.order == "F" else x.T.reshaped(shape[::-1]).T
        if isinstance(expr, cv.DIAGONAL) and not getattr(expr, "k", 0):
            x = self.lift(first).diag()
            return x.total() if isinstance(expr, cv.Trace) else x
        if isinstance(expr, cv.special_index) and expr.size == first.size:  # as in x[:, None]
            order = np.arange(first.size)
            if (np.ravel(expr.numeric([order.reshape(first.shape)])) == order).all():
                return self._structured(cp.reshape(first, expr.shape, "C"))
        return None

    def _product(self, left: cp.Expression, right: cp.Expression) -> Expr:
        is_left = left.is_constant()
        c, x = (left, right) if is_left else (right, left)
        factor, other = self._factor(c, x, c.shape), self.lift(x)
        self._suggest(factor, other, is_cost=c.ndim == x.ndim == 1)
        a, b = (factor, other) if is_left else (other, factor)
        return (a.T if left.ndim == 1 else a) @ b

    def _suggest(self, factor: Expr, x: Expr, is_cost: bool) -> None:
        leaf = x.terms[0].leaf if len(x.terms) == 1 and not x.terms[0].maps else None
        if isinstance(leaf, Symbol) and leaf.value is None:
            customary = CUSTOMARY.get(leaf.meaning, "")
            prefer(factor, "s" if leaf in self.nodes else "cpqr" if is_cost else customary)

    def _stack(self, expr: cp.Expression) -> Expr:
        parts = expr.args
        is_alike = len({frozenset(v.id for v in part.variables()) for part in parts}) == 1
        is_data = expr.ndim == 1 and is_alike and expr.is_affine() and not _is_named(expr)
        if len(parts) > FEW or (is_data and len(parts) > 1 and expr.size > 2 * FEW):
            return self.folded(expr)
        shape, total, start = as_matrix(expr.shape), Expr(as_matrix(expr.shape)), 0
        axis = int(sum(self._block(part, expr)[0] for part in parts) != shape[0])
        for part in parts:
            block = self.lift(part).reshaped(self._block(part, expr))
            total, start = (
                total + block.embedded(axis, start, shape[axis]),
                start + block.shape[axis],
            )
        return total

    @staticmethod
    def _block(part: cp.Expression, whole: cp.Expression) -> Shape:
        return (1, part.size) if part.ndim < whole.ndim == 2 else as_matrix(part.shape)

    def _through_matrices(self, expr: cp.Expression) -> Expr:
        """Any other linear map, as a matrix that acts on each argument."""
        is_fixed = not isinstance(expr, cv.REARRANGING) and not expr.is_constant()
        if expr.is_constant() and not (_is_named(expr) and isinstance(expr, cv.REARRANGING)):
            return self.as_written(expr) if _is_named(expr) else self.constants.unnamed(expr.value)
        args = [a if is_fixed and a.is_constant() else cp.Variable(a.shape) for a in expr.args]
        pairs = zip(args, expr.args, strict=True)
        return self.folded(
            expr.copy(args), {new.id: self.lift(a) for new, a in pairs if new is not a}
        )

    def folded(self, expr: cp.Expression, stand_ins: dict[int, Expr] | None = None) -> Expr:
        """``expr`` with its constants multiplied out, to one matrix for each unknown."""
        reader, shape = ExpressionReader(), as_matrix(expr.shape)
        if not expr.size:
            return Expr(shape)
        unknowns: list[tuple[Expr, Array]] = []
        for variable in expr.variables():
            columns = reader.unknowns(variable.size)
            reader.aliases[variable.id] = Affine.select(columns.reshape(variable.shape, order="F"))
            if stand_ins is not None:
                unknowns.append((stand_ins[variable.id], columns))
            else:
                parts = self.variables.parts(variable)
                unknowns += [(Expr.of(symbol), columns[at]) for symbol, at in parts]
        t = reader.read(expr).take(_by_columns(expr.shape))
        A, total = reader.assemble(t).tocsr(), Expr(shape)
        for x, columns in unknowns:
            total += self._linear(A[:, columns], x, shape)
        for node, M in _joined(reader, t):
            total += self._linear(M, self.lift(node), shape)
        return total + self.constants.unnamed(t.offset.reshape(shape, order="F"))

    def _linear(self, M: sp.csr_array, x: Expr, shape: Shape) -> Expr:
        """The matrix of that shape whose stacked columns are ``M vec(x)``."""
        unnamed, (m, n) = self.constants.unnamed, M.shape
        if not M.count_nonzero():
            return Expr(shape)
        if 1 in (m, n):
            c = unnamed(M.toarray().reshape(x.shape if m == 1 else shape, order="F"))
            return c.dot(x) if m == 1 else c * x
        if shape == x.shape and M.count_nonzero() == np.count_nonzero(M.diagonal()):
            return unnamed(M.diagonal().reshape(shape, order="F")) * x
        left, right = M[: shape[0], : x.shape[0]], M[:: shape[0], :: x.shape[0]]
        if shape[1] == x.shape[1] and not (sp.kron(sp.eye_array(shape[1]), left) != M).nnz:
            self._suggest(factor := unnamed(left), x, is_cost=False)
            return factor @ x
        if shape[0] == x.shape[0] and not (sp.kron(right, sp.eye_array(shape[0])) != M).nnz:
            return x @ unnamed(right.T)
        return (unnamed(M) @ x.reshaped((n, 1))).reshaped(shape)

    def as_written(self, node: cp.Expression, args: Sequence[Expr] | None = None) -> Expr:
        """The node under CVXPY's name for it, with the value that it has if it is constant."""
        kind = type(node).__name__.removesuffix("Approx")
        name = words(NAMES.get(kind, kind[0].lower() + kind[1:]))
        settings = list(_settings(node))

        def shown(*args: Expr) -> Formula:
            if isinstance(node, cv.Power):
                return show(fn.power(args[0], float(node.p.value)))
            if isinstance(node, cv.Pnorm) and node.p > 1 and node.ndim < 2:
                x = args[0].T if node.axis == 0 and node.size > 1 else args[0]
                return sized(fn.norm(x, node.original_p, (node.size, 1)))
            return formula("{}({})", name, joined(", ", [*map(sized, args), *settings]))

        function = Function(shown, lambda *_: cp.Constant(cv.dense(node.value)))
        args = [self.lift(arg) for arg in node.args] if args is None else args
        return fn.called(function, as_matrix(node.shape), *args)


def nonlinear_nodes(expr: cp.Expression) -> Iterator[cp.Expression]:
    if not expr.is_affine():
        yield from [] if isinstance(expr, cv.AffAtom) else [expr]
        for arg in [] if cv.is_opaque(expr) else expr.args:
            yield from nonlinear_nodes(arg)


def _is_named(expr: cp.Expression) -> bool:
    return any(cv.given_name(leaf) for leaf in (*expr.parameters(), *expr.constants()))


def _by_columns(shape: tuple[int, ...]) -> Array:
    return np.arange(int(np.prod(shape))).reshape(shape).ravel(order="F")


def _settings(node: cp.Expression) -> Iterator[Formula]:
    """The exponents, counts and axis that belong to a call."""
    for key in "p", "k", "M", "axis":
        value = getattr(node, key, None)
        value = None if cv.is_opaque(node) else getattr(value, "value", value)
        if value is not None:
            numbers = joined(", ", (exponent(float(x)) for x in np.ravel(value)))
            shown = numbers if np.size(value) == 1 else formula("({})", numbers)
            yield formula("{}={}", words(key), shown)


def _joined(reader: ExpressionReader, t: Affine) -> Iterator[tuple[cp.Expression, sp.csr_array]]:
    """Each nonlinear node in ``t`` and its matrix, with like scalar nodes joined into a vector."""
    groups = defaultdict(list)
    for node, at, entries in reader.nodes_in(t):
        M = sp.csr_array((t.values[at], (t.rows[at], entries)), shape=(t.size, node.size))
        is_scalar = isinstance(node, cv.Elementwise) and node.size == 1
        settings = (type(node), len(node.args), *(s.text for s in _settings(node)))
        groups[settings if is_scalar else id(node)].append((node, M[:, _by_columns(node.shape)]))
    for group in groups.values():
        if len(group) <= FEW:
            yield from group
            continue
        nodes, matrices = zip(*group, strict=True)
        columns = zip(*(node.args for node in nodes), strict=True)
        yield nodes[0].copy([stacked(args) for args in columns]), sp.hstack(matrices, "csr")


def stacked(parts: Sequence[cp.Expression]) -> cp.Expression:
    return cp.hstack([cp.vec(part, "F") if part.ndim > 1 else part for part in parts])
