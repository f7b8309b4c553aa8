"""Recognise weighted sums of a nonlinear node's entries as atoms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..atoms import Absolute, Atom, Hinge, Huber, Logistic, LogSumExp, Quadratic, SquaredHinge
from . import internals as cv
from .affine import Affine
from .expressions import reduction_groups
from .squares import Factoring, as_squares

MOST_CLASSES = 100  # a softmax costs the square of this; wider ones go through cones

Read = Callable[..., Affine]


@dataclass(frozen=True, eq=False)
class Loss:
    """An atom, its argument, and where its multipliers go in an array shaped as written."""

    atom: Atom
    argument: Affine
    layout: Array
    factorings: tuple[Factoring, ...] = ()


def recognise(node: cp.Expression, s: Array, read: Read) -> Loss | None:
    """Return ``Σ s_i node_i`` as an atom, or None to send it through the conic reduction."""
    if isinstance(node, cp.quad_over_lin) and node.args[1].is_constant():
        denominator = cv.dense(node.args[1].value).item()
        weights = 2 * s[reduction_groups(node)] / denominator if denominator > 0 else None
        return None if weights is None else _squares(node.args[0], weights, read)
    if isinstance(node, cv.Power) and node.p.value == 2:
        return _squares(node.args[0], 2 * s, read)
    if isinstance(node, cv.QuadForm) and node.args[1].is_constant():
        return _quadratic_form(node, s.item(), read)
    if isinstance(node, cv.HuberAtom):
        delta = cv.dense(node.M.value).item()
        return _rowwise(lambda s: Huber(s, np.full(len(s), delta)), node.args[0], 2 * s, read)
    if isinstance(node, cp.logistic):
        return _rowwise(Logistic, node.args[0], s, read)
    if isinstance(node, cp.log_sum_exp) and 2 <= node.args[0].size // node.size <= MOST_CLASSES:
        return _log_sum_exp(node, s, read)
    if isinstance(node, cp.abs | cp.norm1):
        s = s if isinstance(node, cp.abs) else s[reduction_groups(node)]
        hinge = _hinge_argument(node.args[0])
        atom, argument = (Absolute, node.args[0]) if hinge is None else (Hinge, hinge)
        return _rowwise(atom, argument, s, read)
    if (hinge := _hinge_argument(node)) is not None:
        return _rowwise(Hinge, hinge, np.abs(s), read)
    return None


def is_euclidean_norm(node: cp.Expression) -> bool:
    return isinstance(node, cv.Pnorm) and node.p == 2


def _hinge_argument(expr: cp.Expression) -> cp.Expression | None:
    """Return ``t`` if ``expr`` is ``±max(0, t)``."""
    if isinstance(expr, cv.NegExpression):
        return _hinge_argument(expr.args[0])
    if isinstance(expr, cp.maximum | cp.minimum) and len(expr.args) == 2:
        for zero, other in (expr.args, expr.args[::-1]):
            if zero.is_constant() and other.shape == expr.shape and not cv.dense(zero.value).any():
                return other if isinstance(expr, cp.maximum) else -other
    return None


def _squares(expr: cp.Expression, s: Array, read: Read) -> Loss:
    """``Σ s_i expr_i²/2``."""
    if is_euclidean_norm(expr):
        return _squares(expr.args[0], s[reduction_groups(expr)], read)
    if isinstance(expr, cp.abs):
        return _squares(expr.args[0], s, read)
    hinge = _hinge_argument(expr)
    atom, argument = (Quadratic, expr) if hinge is None else (SquaredHinge, hinge)
    return _rowwise(atom, argument, s, read)


def _rowwise(atom: Callable[[Array], Atom], expr: cp.Expression, s: Array, read: Read) -> Loss:
    kept = np.flatnonzero(s)
    argument = read(expr) if len(kept) == len(s) else read(expr).take(kept)
    return Loss(atom(s[kept]), argument, layout(kept, expr.shape))


def _log_sum_exp(node: cp.Expression, s: Array, read: Read) -> Loss:
    logits = node.args[0]
    order = np.argsort(reduction_groups(node), kind="stable").reshape(node.size, -1)[s != 0]
    atom = LogSumExp(s[s != 0], order.shape[1])
    return Loss(atom, read(logits).take(order.ravel()), layout(order.ravel(), logits.shape))


def _quadratic_form(node: cp.Expression, s: float, read: Read) -> Loss:
    weights, argument, factorings = as_squares(node.args[0], s * node.args[1].value)
    return replace(_rowwise(Quadratic, argument, 2 * weights, read), factorings=factorings)


def layout(kept: Array, shape: tuple[int, ...]) -> Array:
    """An array that numbers the ``kept`` entries in order, and holds −1 elsewhere."""
    positions = np.full(shape, -1, dtype=np.int32)
    positions.reshape(-1)[kept] = np.arange(len(kept))
    return positions
