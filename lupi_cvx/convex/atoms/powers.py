"""Powers, whose conjugates are powers with the exponent ``q = p/(p − 1)``."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from ..arrays import EPS, Array
from ..intervals import EVALUATION
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_least, equal
from .base import Atom, Limits, Spelling, through_copy
from .piecewise import Zero
from .separable import Separable, quiet

# For these a few second-order cones are exact, and more solvers take them than a power cone.
SIMPLE = (-3, -2, -1, -1 / 2, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 3, 4, 8)


@dataclass(frozen=True, eq=False)
class Power(Separable):
    """``Σ s_i t_i^p`` on ``t ≥ 0`` for p > 1 or p < 0, and its negative for 0 < p < 1.

    The conjugate is ``±s|p − 1| (|u|/s|p|)^q``, with the sign of p. For p > 1 it is zero on
    ``u < 0``; for p < 1 its domain is ``u ≤ 0``.
    """

    exponent: Array

    @property
    def kind(self) -> Hashable:
        return type(self), np.unique(self.exponent).tobytes()

    @property
    def limits(self) -> Limits:
        return -np.inf, np.where(self.exponent > 1, np.inf, 0.0)

    @property
    def _sign(self) -> Array:
        return np.sign(self.exponent) * np.sign(self.exponent - 1)

    def _base(self, t: Array) -> Array:
        """The number that is raised to the power."""
        return np.abs(np.maximum(t, 0))  # −0 to an odd negative power is −∞

    def _slope(self, u: Array) -> Array:
        """The size of ``u`` where it is a gradient, and otherwise zero."""
        return self._base(np.sign(self.exponent - 1) * u)

    @quiet
    def value(self, t: Array) -> Array:
        return self._sign * self.weight * self._base(t) ** self.exponent

    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        # In logarithms nothing overflows on the way, and each rounding is easy to count.
        p, slope = self.exponent, self._slope(u)
        q, (s, below, above, v) = p / (p - 1), np.log(np.abs([self.weight, p - 1, p, slope]))
        conjugate = np.sign(p) * np.exp(s + below + q * (v - s - above))
        terms = 1 + np.abs(s) + np.abs(below) + np.abs(q) * np.abs([v, s, above]).sum(axis=0)
        error = np.abs(conjugate) * np.expm1(2 * EVALUATION * terms)
        return conjugate, np.where(slope > 0, error / EVALUATION, 0.0)

    def gradient(self, t: Array) -> Array:
        p = self.exponent
        return np.copysign(1, t) * self._sign * self.weight * p * self._base(t) ** (p - 1)

    def hessian(self, t: Array) -> Factor:
        p = self.exponent
        return Factor(np.sqrt(self.weight * np.abs(p * (p - 1))) * self._base(t) ** (p / 2 - 1))

    def argument(self, u: Array) -> Array:
        p, slope = self.exponent, self._slope(u)
        size = np.where(slope == np.abs(u), slope, np.nan) / (self.weight * np.abs(p))
        return np.sign(u * (p - 1)) * size ** (1 / (p - 1))

    @quiet
    def dikin(self, u: Array, mu: float) -> Factor:
        s, p, q = self.weight, self.exponent, self.exponent / (self.exponent - 1)
        # Within this share of u, the conjugate's curvature changes by less than a factor of 2.
        bend = np.abs(2 * q * (q - 1) * self.conjugate(u))
        near = np.abs(u) * np.fmin(1 / (4 + 2 * np.abs(q)), np.sqrt(mu / bend))
        # Around zero, the conjugate of a power above 1 is itself small.
        flat = s * p * (mu / (2 * self.units * s * (p - 1))) ** (1 / q) - np.where(
            self._slope(u), np.abs(u), u
        )
        return Factor(np.fmax(near, np.where(p > 1, flat * (1 - 64 * EPS), 0.0)))

    def recession(self) -> Atom | None:
        return Zero(self.size) if (self.exponent > 1).any() else None

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight * unit**self.exponent / cost), unit

    def spell(self, t: cp.Expression) -> Spelling:
        base = cp.Variable(self.size, nonneg=True)
        tie = t - base == 0
        return Spelling(self._spelled(base), [tie], lambda: tie.dual_value)

    def _spelled(self, base: cp.Expression) -> cp.Expression:
        parts = ((float(p), np.flatnonzero(self.exponent == p)) for p in np.unique(self.exponent))
        weight = self._sign * self.weight
        return sum(weight[at] @ cp.power(base[at], p, approx=p in SIMPLE) for p, at in parts)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, p: float) -> Notation:
        value, q = (-1 if 0 < p < 1 else 1) * fn.power(t, p), p / (p - 1)
        slope, requires = abs(p) * s * fn.power(t, p - 1), [at_least(t, 0)]
        if p > 1:
            conjugate = (p - 1) * fn.weighted_power(fn.positive_part(u) / p, s, q).total()
            optimality = [equal(fn.positive_part(u), slope), equal(fn.negative_part(u) * t, 0)]
            return Notation(value, conjugate, optimality=optimality, requires=requires)
        conjugate = (1 - p) * np.sign(p) * fn.weighted_power(u / abs(p), s, q).total()
        return Notation(value, conjugate, [at_least(u, 0)], -u, slope, requires=requires * (p < 0))


class AbsolutePower(Power):
    """``Σ s_i |t_i|^p`` for p > 1."""

    @property
    def domain(self) -> None:
        return None

    def _base(self, t: Array) -> Array:
        return np.abs(t)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: self._spelled(cp.abs(t)))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, p: float) -> Notation:
        conjugate = (p - 1) * fn.weighted_power(fn.absolute(u) / p, s, p / (p - 1)).total()
        if p % 2 == 0:
            return Notation(fn.power(t, p), conjugate, gradient=p * s * fn.power(t, p - 1))
        gradient = p * s * (fn.sign(t) * fn.power(fn.absolute(t), p - 1))
        return Notation(fn.power(fn.absolute(t), p), conjugate, gradient=gradient)
