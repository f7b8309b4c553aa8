"""Piecewise linear-quadratic atoms: ``f(t) = Σ max {ut − κu²/2 : low ≤ u ≤ high}``."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np

from ..arrays import Array, quotient
from ..intervals import TINY, Interval, two_product
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_least, at_most, equal, up_to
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


@dataclass(frozen=True, eq=False)
class Piecewise(Rowwise):
    """An atom whose conjugate is ``κu²/2`` on the box ``low ≤ u ≤ high``."""

    @property
    @abstractmethod
    def box(self) -> tuple[Array | float, Array | float]: ...

    @property
    def kappa(self) -> Array | float:
        return 0.0

    def conjugate(self, u: Array) -> Array:
        return self.kappa * u * u / 2

    @property
    def limits(self) -> Limits:
        return self.box

    def _conjugate_terms(self, u: Array) -> tuple[Any, Any]:
        return (conjugate := self.conjugate(u) if self.smooth else 0.0), conjugate

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        low, high = self.box
        depth = np.minimum(depth, (high - low) / 4)
        return np.minimum(np.maximum(u, low + depth), high - depth)

    def dikin(self, u: Array, mu: float) -> Factor:
        low, high = self.box
        radius = np.minimum(u - low, high - u)
        return Factor(np.minimum(radius, np.sqrt(mu / self.kappa)) if self.smooth else radius)


@dataclass(frozen=True, eq=False)
class Loss(Piecewise):
    """A piecewise atom with a positive weight ``s`` on each row, homogeneous of some degree."""

    weight: Array
    degree: ClassVar[int] = 1
    bottom: ClassVar[str] = ""  # the role of a row with the least multiplier, if there is a kink

    @property
    def units(self) -> int:
        return len(self.weight)

    def value_above(self, t: Interval) -> Array:
        return highest_at_ends(self.value, t, (1 + np.abs(self.weight)) * (t.size > 0))

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        if not self.bottom:
            return np.full(self.units, "smooth")
        low, high = self.box
        is_off_bottom = binding(-t, u - low)
        is_off_top = binding(t, np.where(np.isinf(high), 0, high - u))
        return np.select([~is_off_bottom, is_off_top], [self.bottom, "kink"], "sloped")

    def recession(self) -> Atom:
        return self

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, weight=self.weight * unit**self.degree / cost), unit


class Linear(Loss):
    """``Σ s_i t_i``, whose multiplier is fixed at ``s``."""

    @property
    def box(self) -> tuple[Array, Array]:
        return self.weight, self.weight

    def value(self, t: Array) -> Array:
        return self.weight * t

    def gradient(self, t: Array) -> Array:
        return self.weight

    def curvature(self, u: Array) -> Array:
        return np.zeros(len(u))

    def hessian(self, t: Array) -> Factor:
        return Factor(np.zeros(len(t)))

    def spell(self, t: cp.Expression) -> Spelling:
        return Spelling(self.weight @ t, [], lambda: self.weight)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return Notation(t, domain=[equal(u, s)])


class Hinge(Loss):
    """``Σ s_i max(0, t_i)``."""

    bottom = "inactive"

    @property
    def box(self) -> tuple[float, Array]:
        return 0.0, self.weight

    def value(self, t: Array) -> Array:
        return self.weight * np.maximum(t, 0)

    def spell(self, t: cp.Expression) -> Spelling:
        slack = cp.Variable(self.size)
        above = t - slack <= 0
        return Spelling(self.weight @ slack, [above, slack >= 0], lambda: above.dual_value)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        value = fn.positive_part(t)
        optimality = [equal(u * fn.negative_part(t), 0), equal((s - u) * value, 0)]
        return Notation(value, domain=[up_to(u, s)], optimality=optimality)


class Absolute(Loss):
    """``Σ s_i |t_i|``."""

    bottom = "sloped"

    @property
    def box(self) -> tuple[Array, Array]:
        return -self.weight, self.weight

    def value(self, t: Array) -> Array:
        return self.weight * np.abs(t)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: self.weight @ cp.abs(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        is_ball = s.uniform is not None and u.shape[1] == 1
        limit = (
            at_most(fn.norm(u, np.inf), s.uniform or s) if is_ball else at_most(fn.absolute(u), s)
        )
        value = fn.absolute(t)
        return Notation(value, domain=[limit], optimality=[equal(u * t, s * value)])


class SmoothLoss(Loss):
    """A loss with ``κ = 1/s``."""

    smooth = True
    degree = 2

    @cached_property
    def kappa(self) -> Array:
        return 1 / self.weight

    def gradient(self, t: Array) -> Array:
        return np.clip(self.weight * t, *self.box)

    def curvature(self, u: Array) -> Array:
        low, high = self.box
        return self.weight * ((low < u) & (u < high))


class Quadratic(SmoothLoss):
    """``Σ s_i t_i²/2``."""

    @property
    def box(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def value(self, t: Array) -> Array:
        return self.weight * t * t / 2

    def gradient(self, t: Array) -> Array:
        return self.weight * t

    def curvature(self, u: Array) -> Array:
        return self.weight

    def hessian(self, t: Array) -> Factor:
        return Factor(np.sqrt(self.weight))

    def recession(self) -> Atom:
        return Zero(self.size)

    def spell(self, t: cp.Expression) -> Spelling:
        return through_copy(t, lambda t: self.weight / 2 @ cp.square(t))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, P: Expr | None = None) -> Notation:
        """With ``P`` it is ``t'Pt/2``. If that has no inverse, the slope is ``Pu`` (Dorn)."""
        if P is None:
            return Notation(fn.square(t) / 2, fn.squares_over(u, s) / 2, gradient=s * t)
        value = fn.quadratic_form(t, P, Expr.of(2.0))
        if fn.is_invertible(P):
            return Notation(value, fn.quadratic_form(u, P, 2 * s, True), gradient=s * (P @ t))
        conjugate, optimality = fn.quadratic_form(u, P, 2 * s), [equal(P @ u, s * (P @ t))]
        return Notation(value, conjugate, slope=P @ u, optimality=optimality)


class SquaredHinge(SmoothLoss):
    """``Σ s_i max(0, t_i)²/2``."""

    bottom = "inactive"

    @property
    def box(self) -> tuple[float, float]:
        return 0.0, np.inf

    def value(self, t: Array) -> Array:
        return self.weight * np.maximum(t, 0) ** 2 / 2

    def recession(self) -> Atom:
        return Nonpositive(self.size)

    def spell(self, t: cp.Expression) -> Spelling:
        slack = cp.Variable(self.size)
        above = t - slack <= 0
        return Spelling(self.weight / 2 @ cp.square(slack), [above], lambda: above.dual_value)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        excess, conjugate = fn.positive_part(t), fn.squares_over(u, s) / 2
        return Notation(fn.square(excess) / 2, conjugate, [at_least(u, 0)], gradient=s * excess)


@dataclass(frozen=True, eq=False)
class Huber(SmoothLoss):
    """``Σ s_i (t_i²/2 if |t_i| ≤ δ, else δ|t_i| − δ²/2)``."""

    delta: Array

    @property
    def box(self) -> tuple[Array, Array]:
        return -self.delta * self.weight, self.delta * self.weight

    @property
    def limits(self) -> Limits:
        edge, lost = two_product(self.delta, self.weight)  # δs may have been rounded up
        edge = np.where((lost >= 0) & (edge > TINY), edge, np.nextafter(edge, 0))
        return -edge, edge

    def value(self, t: Array) -> Array:
        inner = np.minimum(np.abs(t), self.delta)
        return self.weight * inner * (np.abs(t) - inner / 2)

    def recession(self) -> Atom:
        return Absolute(self.delta * self.weight)

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(super().rescaled(unit, cost)[0], delta=self.delta / unit), unit

    def spell(self, t: cp.Expression) -> Spelling:
        inner = cp.Variable(self.size)
        quadratic = self.weight / 2 @ cp.square(inner)
        return through_copy(t, lambda t: quadratic + self.box[1] @ cp.abs(t - inner))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, delta: Expr) -> Notation:
        domain, gradient = [at_most(fn.absolute(u), delta * s)], s * fn.clip(t, -delta, delta)
        value, conjugate = fn.huber(t, delta) / 2, fn.squares_over(u, s) / 2
        return Notation(value, conjugate, domain, gradient=gradient)


class LinearConstraint(Constraint, Piecewise):
    """A constraint that binds each row on its own."""

    def recession(self) -> Atom:
        return self

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return self, unit

    def barrier(self, t: Array) -> Factor:
        return Factor(quotient(-1.0, t, np.inf))


class Nonpositive(LinearConstraint):
    """The constraint ``t ≤ 0``."""

    @property
    def box(self) -> tuple[float, float]:
        return 0.0, np.inf

    def contains(self, t: Interval) -> Array:
        return t.ends[1] <= 0

    def elastic(self, weights: Array) -> Atom:
        return Hinge(weights)

    def nearest(self, t: Array) -> Array:
        return np.minimum(t, 0)

    def inward(self, t: Array, margin: Array) -> Array:
        return t - margin

    def slack(self, t: Array) -> Array:
        return -t

    def spell(self, t: cp.Expression) -> Spelling:
        constraint = t <= 0
        return Spelling(0.0, [constraint], lambda: constraint.dual_value)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        optimality = [equal(u * t, 0)]
        return Notation(domain=[at_least(u, 0)], optimality=optimality, requires=[at_most(t, 0)])


class Zero(LinearConstraint):
    """The constraint ``t = 0``."""

    @property
    def box(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def contains(self, t: Interval) -> Array:
        return t.size == 0

    def elastic(self, weights: Array) -> Atom:
        return Absolute(weights)

    def nearest(self, t: Array) -> Array:
        return np.zeros_like(t)

    def inward(self, t: Array, margin: Array) -> Array:
        # There is no interior, so in either direction an error within the margin is forgiven.
        return np.sign(t) * np.maximum(np.abs(t) - np.abs(margin), 0)

    def spell(self, t: cp.Expression) -> Spelling:
        constraint = t == 0
        return Spelling(0.0, [constraint], lambda: constraint.dual_value)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return Notation(requires=[equal(t, 0)])
