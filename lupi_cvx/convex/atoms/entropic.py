"""Smooth losses whose conjugates are negative entropies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np
from scipy.special import expit, xlog1py, xlogy

from ..arrays import EPS, Array, quotient
from ..intervals import EVALUATION, TINY, Interval
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_least, equal, up_to
from .base import (
    Atom,
    Binding,
    Limits,
    Rowwise,
    Spelling,
    highest_at_ends,
    lowest_at_ends,
    through_copy,
)
from .piecewise import Hinge, Nonpositive


@dataclass(frozen=True, eq=False)
class Entropic(Atom):
    """A loss with a positive weight ``s`` on each unit, and a Hessian that varies."""

    weight: Array
    smooth = True

    @property
    def units(self) -> int:
        return len(self.weight)

    @property
    def limits(self) -> Limits:
        return 0.0, np.repeat(self.weight, self.dim)

    @property
    def own_size(self) -> float:
        return 1.0

    def value_above(self, t: Interval) -> Array:
        return highest_at_ends(self.value, t, 1 + self.weight)

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        return np.full(self.units, "smooth")

    def shift(self, dt: Array) -> Array:
        """For each row, a ``δ`` such that the step changes its curvature by at most ``exp δ``."""
        return np.abs(dt)

    def resolution(self) -> float:
        return EPS * float(self.weight.sum())

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight / cost), np.ones_like(unit)


class Logistic(Entropic, Rowwise):
    """``Σ s_i log(1 + exp t_i)``, with ``0 ≤ u ≤ s``."""

    def value(self, t: Array) -> Array:
        return self.weight * (np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t))))

    def conjugate(self, u: Array) -> Array:
        p = np.minimum(u, self.weight - u) / self.weight
        return self.weight * (xlogy(p, p) + xlog1py(1 - p, -p))

    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        return (conjugate := self.conjugate(u)), np.abs(conjugate)

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        return Hinge(self.weight).clip(u, depth)

    def dikin(self, u: Array, mu: float) -> Factor:
        room = np.minimum(u, self.weight - u)
        return Factor(np.minimum(room, np.sqrt(mu * room / 3)))

    def gradient(self, t: Array) -> Array:
        return self.weight * expit(t)

    def curvature(self, u: Array) -> Array:
        return u * (1 - u / self.weight)

    def hessian(self, t: Array) -> Factor:
        root = np.exp(-np.abs(t) / 2)
        return Factor(np.sqrt(self.weight) * root / (1 + root * root))

    def recession(self) -> Atom:
        return Hinge(self.weight)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: self.weight @ cp.logistic(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        conjugate = fn.x_log_x(u, s).total() + fn.x_log_x(s - u, s).total()
        value = fn.log(Expr.of(1.0) + fn.exp(t))
        return Notation(value, conjugate, [up_to(u, s)], gradient=s * fn.sigmoid(t))


@dataclass(frozen=True, eq=False)
class LogSumExp(Entropic):
    """``Σ s_i log Σ_j exp t_ij``, with each ``u_i / s_i`` a probability vector."""

    classes: int

    @property
    def dim(self) -> int:
        return self.classes

    def _table(self, x: Array) -> Array:
        return x.reshape(-1, self.classes)

    def value(self, t: Array) -> Array:
        table = self._table(t).T.copy()  # NumPy is slow along short rows
        top = table.max(axis=0)
        is_top = table == top  # these are left out of the sum, so that a small one keeps its digits
        rest = np.exp(np.where(is_top, -np.inf, table - top)).sum(axis=0)
        return self.weight * (top + np.log1p(rest + (is_top.sum(axis=0) - 1)))

    def conjugate(self, u: Array) -> Array:
        return xlogy(self._table(u), self._table(u) / self.weight[:, None]).sum(axis=1)

    @property
    def totals(self) -> Array:
        return self.weight

    def value_above(self, t: Interval) -> Array:
        high = t.ends[1]
        value = self.value(high)
        size = np.abs(value) + self.weight * (1 + np.abs(self._table(high).max(axis=1)))
        return value + EVALUATION * size + TINY * (1 + self.weight)

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        def conjugate(u: Array) -> tuple[Array, Array]:
            own, weighted = xlogy(u, u), u * np.log(np.repeat(self.weight, self.dim))
            return own - weighted, np.abs(own) + np.abs(weighted)

        return lowest_at_ends(u, t, conjugate, is_curved=True)

    def admits(self, u: Interval) -> bool:
        return self._within_limits(u)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return self._to_limits(u)

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        least = np.minimum(depth, np.repeat(self.weight, self.classes) / (4 * self.classes))
        table = self._table(np.maximum(u, least))
        p = quotient(table, table.sum(axis=1, keepdims=True), 1 / self.classes)
        return (self.weight[:, None] * p).ravel()

    def dikin(self, u: Array, mu: float) -> Factor:
        return self._centered(u, np.minimum(u / 2, np.sqrt(mu * u / 2)))

    def gradient(self, t: Array) -> Array:
        table = self._table(t).T.copy()
        table -= table.max(axis=0)
        np.exp(table, out=table)
        table *= self.weight / table.sum(axis=0)
        return table.T.ravel()

    def curvature(self, u: Array) -> Array:
        # One number for all the classes, so that a common shift stays apart from the rest.
        spread = self.weight - self._dots(u, u) / self.weight
        return np.repeat(np.maximum(spread, 0) / max(self.classes - 1, 1), self.classes)

    def bend(self, u: Array, curvature: Array, dt: Array) -> float:
        return float((u * dt) @ dt - self._dots(u, dt) ** 2 @ (1 / self.weight))

    def _dots(self, a: Array, b: Array) -> Array:
        return self._table(a * b) @ np.ones(self.classes)

    def hessian(self, t: Array) -> Factor:
        u = self.gradient(t)
        return self._centered(u, np.sqrt(u))

    def shift(self, dt: Array) -> Array:
        return np.repeat(np.ptp(self._table(dt), axis=1), self.classes)

    def _centered(self, u: Array, scale: Array) -> Factor:
        """``(I − p1') diag(scale)`` for each unit's probabilities p. Its columns sum to zero."""
        centering = np.eye(self.classes) - (self._table(u) / self.weight[:, None])[:, :, None]
        return Factor.from_blocks(centering * self._table(scale)[:, None, :])

    def recession(self) -> Atom:
        return Nonpositive(self.size)

    def spell(self, t: cp.Expression) -> Spelling:
        shape = (self.units, self.classes)
        return through_copy(
            t, lambda t: self.weight @ cp.log_sum_exp(cp.reshape(t, shape, order="C"), axis=1)
        )

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        value, simplex = fn.log_sum_exp(t, s.shape), [at_least(u, 0), equal(u.sums(s.shape), s)]
        return Notation(
            value, fn.x_log_x(u, s).total(), simplex, gradient=s * fn.softmax(t, s.shape)
        )
