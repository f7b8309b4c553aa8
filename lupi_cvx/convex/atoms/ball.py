"""The Euclidean ball."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..intervals import EVALUATION, TINY, Interval, length
from ..linalg.factor import Factor
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_most, equal
from .base import Atom, Constraint, Spelling, lowest_at_ends
from .cones import in_second_order_cone
from .piecewise import Zero


@dataclass(frozen=True, eq=False)
class Ball(Constraint):
    """The constraint ``‖t‖ ≤ r`` on ``count`` rows, with conjugate ``r‖u‖``.

    ``price`` converts ``‖u‖`` into the multiplier of the constraint as it was written.
    """

    radius: float
    price: float = 1.0

    @property
    def dim(self) -> int:
        return self.count

    @property
    def units(self) -> int:
        return 1

    @property
    def kind(self) -> Hashable:
        return id(self)

    def conjugate(self, u: Array) -> Array:
        return np.array([self.radius * np.linalg.norm(u)])

    @property
    def own_size(self) -> float:
        return self.radius

    @property
    def multiplier_size(self) -> int:
        return 1

    def contains(self, t: Interval) -> Array:
        pair = (np.append(*x)[None] for x in [(self.radius, t.mid), (0.0, t.radius)])
        return in_second_order_cone(Interval(*pair))

    def admits(self, u: Interval) -> bool:
        return self._within_limits(u)

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        conjugate = self.radius * length(u.size) * (1 + EVALUATION) + TINY * u.size.any()
        return np.append(lowest_at_ends(u, t), -conjugate)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return super().room(u, mu, natural) if u.any() else np.zeros(self.size)

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        return u

    def dikin(self, u: Array, mu: float) -> Factor:
        # The second difference of r‖u‖ is at most r‖δ‖²/‖u‖, and at most 2r‖δ‖.
        room = max(np.sqrt(mu * np.linalg.norm(u) / self.radius), mu / (2 * self.radius))
        return Factor(np.full(self.size, room))

    def envelope(self, x: Array) -> Array:
        return self.pooled(np.abs(x))

    def nearest(self, t: Array) -> Array:
        length = np.linalg.norm(t)
        return t if length <= self.radius else t * (self.radius / length)

    def inward(self, t: Array, margin: Array) -> Array:
        length = np.linalg.norm(t)
        depth = np.copysign(np.linalg.norm(margin), margin.sum())
        return t * max(1 - depth / length, 0) if length else t

    def barrier(self, t: Array) -> Factor:
        room = self.slack(t)[0] * (self.radius + np.linalg.norm(t)) / 2
        rows = np.arange(self.size)
        return Factor(np.full(self.size, room**-0.5), rows, np.zeros_like(rows), t / room, 1)

    def slack(self, t: Array) -> Array:
        return np.array([self.radius - np.linalg.norm(t)])

    def multiplier(self, u: Array) -> Array:
        return np.array([self.price * np.linalg.norm(u)])

    def from_multiplier(self, written: Array, t: Array) -> Array:
        return written / self.price * t / (np.linalg.norm(t) or 1.0)

    def recession(self) -> Atom:
        return Zero(self.size)

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return replace(self, radius=1.0), np.full(self.size, self.radius)

    def spell(self, t: cp.Expression) -> Spelling:
        cone = cp.SOC(cp.Constant(self.radius), t)

        def multiplier() -> Array | None:
            tail = cone.dual_variables[1].value
            return None if tail is None else -tail

        return Spelling(0.0, [cone], multiplier)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, radius: Expr) -> Notation:
        conjugate, inside = radius * fn.norm(u), at_most(fn.norm(t), radius)
        return Notation(None, conjugate, optimality=[equal(u.dot(t), conjugate)], requires=[inside])
