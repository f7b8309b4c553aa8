"""The exponential, the logarithm and the entropy, and what they share with the powers."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from ..arrays import Array
from ..intervals import EVALUATION, TINY, Interval
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_least
from .base import (
    Atom,
    Binding,
    Constraint,
    Limits,
    Rowwise,
    Spelling,
    highest_at_ends,
    through_copy,
)
from .piecewise import Nonpositive, Zero

quiet = np.errstate(all="ignore")  # an infinity is the right answer at the edge of a domain


@dataclass(frozen=True, eq=False)
class Steep(Atom):
    """A smooth cost with a positive weight ``s`` on each unit, whose slope has no limit."""

    weight: Array
    smooth = True

    @property
    def units(self) -> int:
        return len(self.weight)

    @property
    def domain(self) -> Constraint | None:
        return Nonpositive(self.size)

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        return np.full(self.units, "smooth")

    @quiet
    def sensitivity(self, t: Array, size: Array) -> Array:
        share, value = 1e-9, self.value(t)
        steps = (share * size * np.tile(row, self.units) for row in np.eye(self.dim))
        moves = (np.abs(self.value(t + sign * step) - value) for step in steps for sign in (1, -1))
        return self.magnitude(t) + sum(moves) / share

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight / cost), np.ones_like(unit)


class Separable(Steep, Rowwise):
    """``Σ s_i φ(t_i)`` for a strictly convex φ."""

    @abstractmethod
    def argument(self, u: Array) -> Array:
        """The ``t`` at which the gradient is ``u``; NaN if there is none."""

    def value_above(self, t: Interval) -> Array:
        value = highest_at_ends(self.value, t, (1 + self.weight) * (t.size > 0))
        return value if self.domain is None else np.where(t.ends[0] >= 0, value, np.inf)

    @quiet
    def conjugate(self, u: Array) -> Array:
        return self._conjugate_terms(u)[0]

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        low, high = self.limits
        return np.minimum(np.maximum(u, low + depth), high - depth)


class Exponential(Separable):
    """``Σ s_i exp t_i``, with conjugate ``u log(u/s) − u`` on ``u ≥ 0``."""

    @property
    def domain(self) -> None:
        return None

    @property
    def limits(self) -> Limits:
        return 0.0, np.inf

    @property
    def own_size(self) -> float:
        return 1.0

    def typical(self, size: Array) -> Array:
        return self.weight

    @quiet
    def value(self, t: Array) -> Array:
        return self.weight * np.exp(t)

    def value_above(self, t: Interval) -> Array:
        return highest_at_ends(self.value, t, 1 + self.weight)

    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        own, weighted = xlogy(u, u), u * np.log(self.weight)
        return own - weighted - u, np.abs(own) + np.abs(weighted) + u

    def gradient(self, t: Array) -> Array:
        return self.value(t)

    def hessian(self, t: Array) -> Factor:
        return Factor(np.sqrt(self.value(t)))

    def argument(self, u: Array) -> Array:
        return np.log(u / self.weight)

    def dikin(self, u: Array, mu: float) -> Factor:
        return Factor(np.minimum(u, np.sqrt(mu * u / 2)))

    def recession(self) -> Atom:
        return Nonpositive(self.size)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: self.weight @ cp.exp(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return Notation(fn.exp(t), (fn.x_log_x(u, s) - u).total(), gradient=s * fn.exp(t))


class NegativeLog(Separable):
    """``−Σ s_i log t_i`` on ``t > 0``, with conjugate ``−s − s log(−u/s)`` on ``u < 0``."""

    @property
    def limits(self) -> Limits:
        return -np.inf, 0.0

    @quiet
    def value(self, t: Array) -> Array:
        return -self.weight * np.log(np.maximum(t, 0))

    def magnitude(self, t: Array) -> Array:
        return self.weight + np.nan_to_num(np.abs(self.value(t)), posinf=0.0)

    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        s, logs = self.weight, (np.log(self.weight), np.log(-u))
        return s * (logs[0] - logs[1] - 1), s * (np.abs(logs[0]) + np.abs(logs[1]) + 1)

    def gradient(self, t: Array) -> Array:
        return -self.weight / t

    def hessian(self, t: Array) -> Factor:
        return Factor(np.sqrt(self.weight) / t)

    def argument(self, u: Array) -> Array:
        return np.where(u < 0, -self.weight / u, np.nan)

    def dikin(self, u: Array, mu: float) -> Factor:
        return Factor(-u * np.sqrt(-np.expm1(-np.minimum(mu / self.weight, 1))))

    def recession(self) -> None:
        return None

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight / cost), unit

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: -self.weight @ cp.log(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        conjugate = -(fn.weighted_log(u, s) + s).total()
        gradient, domain = s * fn.power(t, -1), [at_least(t, 0)]
        return Notation(-fn.log(t), conjugate, slope=-u, gradient=gradient, implies=domain)


class NegativeEntropy(Separable):
    """``Σ s_i t_i log t_i`` on ``t ≥ 0``, with conjugate ``s exp(u/s − 1)``."""

    def value(self, t: Array) -> Array:
        t = np.maximum(t, 0)
        return self.weight * xlogy(t, t)

    def magnitude(self, t: Array) -> Array:
        return self.weight * np.abs(t) + np.abs(self.value(t))

    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        conjugate = self.weight * self.argument(u)
        underflow = TINY / EVALUATION * (1 + self.weight)
        return conjugate, conjugate * (2 + np.abs(u / self.weight)) + underflow

    def gradient(self, t: Array) -> Array:
        return self.weight * (np.log(t) + 1)

    def hessian(self, t: Array) -> Factor:
        return Factor(np.sqrt(self.weight / t))

    def argument(self, u: Array) -> Array:
        return np.exp(u / self.weight - 1)

    @quiet
    def dikin(self, u: Array, mu: float) -> Factor:
        # The second difference is f*(u) (2 sinh(δ/2s))².
        ratio = np.sqrt(mu / np.maximum(self.conjugate(u), TINY))
        return Factor(2 * self.weight * np.arcsinh(np.minimum(ratio, 1 / TINY) / 2))

    def recession(self) -> Atom:
        return Zero(self.size)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: -self.weight @ cp.entr(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        value, conjugate = fn.x_log_x(t, Expr.of(1.0)), fn.weighted_exp(u - s, s).total()
        return Notation(value, conjugate, gradient=s * (fn.log(t) + 1), implies=[at_least(t, 0)])
