"""The relative entropy of two arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..intervals import EVALUATION, TINY, Interval
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_least, at_most, equal
from .base import Atom, Limits, Spelling, lowest_at_ends, through_copy
from .separable import Steep, quiet


@dataclass(frozen=True, eq=False)
class RelativeEntropy(Steep):
    """``Σ s_i (x log(x/y) − k(x − y))`` on the pairs ``t_i = (x, y) ≥ 0``.

    The ``tilt`` k is 0 for ``rel_entr`` and 1 for ``kl_div``. The function is homogeneous, so its
    conjugate is zero, on the pairs ``(u, v)`` with ``v/s ≤ k − exp(u/s + k − 1)``.
    """

    tilt: Array
    has_curved_dual = True

    @property
    def dim(self) -> int:
        return 2

    @property
    def limits(self) -> Limits:
        return -np.inf, _pairs(np.full(self.units, np.inf), self.tilt * self.weight)

    @quiet
    def _terms(self, x: Array, y: Array) -> tuple[Array, Array]:
        """``f``, and the size of its terms. A ratio that underflows is raised."""
        own = np.where(x == 0, 0.0, x * np.log(np.maximum(x / np.abs(y), TINY)))
        value, size = own - self.tilt * (x - y), np.abs(own) + x + self.tilt * y
        return self.weight * value, self.weight * size

    def value(self, t: Array) -> Array:
        return self._terms(*_split(np.maximum(t, 0)))[0]

    def magnitude(self, t: Array) -> Array:
        return np.nan_to_num(self._terms(*_split(np.maximum(t, 0)))[1], posinf=0.0)

    def value_above(self, t: Interval) -> Array:
        low, high = map(_split, t.ends)
        corners = (self._terms(x, y) for x, y in product(*zip(low, high, strict=True)))
        bound = np.max([value + EVALUATION * size for value, size in corners], axis=0)
        bound += TINY * (1 + self.weight) * high.any(axis=0)
        return np.where((low >= 0).all(axis=0), bound, np.inf)

    def conjugate(self, u: Array) -> Array:
        return np.zeros(self.units)

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        return lowest_at_ends(u, t)

    @quiet
    def _edge(self, u: Array) -> tuple[Array, Array, Array]:
        """The greatest ``v`` that goes with ``u``, its error, and the ratio ``x/y`` there."""
        s, k, w = self.weight, self.tilt, u / self.weight
        ratio = np.exp(w - (1 - k))
        edge = -s * np.where(k, np.expm1(w), ratio)
        error = EVALUATION * (np.abs(edge) + ratio * (np.abs(u) + s * (1 - k)))
        return edge, error + TINY * (1 + s) * ((u != 0) | (k == 0)), ratio

    def admits(self, u: Interval) -> bool:
        first, second = _split(u.ends[1])  # the edge falls as u rises
        edge, error, _ = self._edge(first)
        return bool((second <= edge - error).all())

    @quiet
    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        (first, second), (du, dv) = _split(u), _split(np.broadcast_to(depth, u.shape))
        s, k = self.weight, self.tilt
        # Lower whichever has the shorter way to go.
        lowered = s * np.where(k, np.log1p(-second / s), np.log(-second / s) + 1)
        is_shorter = (lowered < first) & (first - lowered < second - self._edge(first)[0])
        first = np.minimum(np.where(is_shorter, lowered, first), 500 * s)
        edge, error, ratio = self._edge(first)
        return _pairs(first, np.minimum(second, edge - 2 * error - ratio * du - dv))

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return natural

    @quiet
    def dikin(self, u: Array, mu: float) -> Factor:
        first, second = _split(u)
        edge, _, ratio = self._edge(first)
        # Half of the slack is for a move across the edge, and half for one along its tangent.
        half = np.maximum(edge - second, 0) / 2
        along = self.weight * np.log1p(np.sqrt(half / np.maximum(self.weight * ratio, TINY)))
        return self._factor(_pairs(0 * half, half), _pairs(along, -ratio * along))

    def gradient(self, t: Array) -> Array:
        (x, y), s, k = _split(t), self.weight, self.tilt
        return _pairs(s * (np.log(x / y) + (1 - k)), s * (k - x / y))

    def hessian(self, t: Array) -> Factor:
        x, y = _split(t)
        root = np.sqrt(self.weight * x)
        return self._factor(np.zeros(self.size), _pairs(root / x, -root / y))

    def _factor(self, diagonal: Array, column: Array) -> Factor:
        rows = np.arange(self.size)
        return Factor(diagonal, rows, rows // 2, column, self.units)

    def recession(self) -> Atom:
        return self

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        unit = self.pooled(unit)
        return replace(self, weight=self.weight * unit[::2] / cost), unit

    def spell(self, t: cp.Expression) -> Spelling:
        def cost(t: cp.Expression) -> cp.Expression:
            x, y = t[::2], t[1::2]
            return self.weight @ cp.rel_entr(x, y) - (self.weight * self.tilt) @ (x - y)

        return through_copy(t, cost)

    @staticmethod
    def notation(t: Sequence[Expr], u: Sequence[Expr], s: Expr, tilt: float) -> Notation:
        """A constant argument needs no multiplier."""
        (x, y), (a, b), zero = t, u, Expr(t[0].shape)
        value = fn.x_log_x(x, y) + tilt * (y - x)
        least = fn.weighted_exp(a - (1 - tilt) * s, s) - tilt * s  # the least price of y
        gradient = s * (fn.log(x / y) + (1 - tilt))
        if y.is_constant:
            slope, domain = (a, zero), [at_least(x, 0)]
            return Notation(value, y.dot(least), slope=slope, gradient=gradient, implies=domain)
        if x.is_constant:
            conjugate = -x.dot(fn.weighted_log(b, s) + (1 - tilt) * s)
            slope, optimality = (zero, tilt * s - b), [equal(b * y, s * x)]
            return Notation(value, conjugate, [at_least(b, 0)], slope, optimality=optimality)
        optimality = [equal(a, gradient), equal(b * y, s * (x - tilt * y))]
        return Notation(value, domain=[at_most(least, b)], slope=(a, -b), optimality=optimality)


def _split(t: Array) -> Array:
    return t.reshape(-1, 2).T


def _pairs(first: Array, second: Array) -> Array:
    return np.column_stack([first, second]).ravel()
