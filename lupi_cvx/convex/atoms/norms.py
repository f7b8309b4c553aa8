"""Norms as costs. The conjugate of ``s‖t‖`` is zero on the ball ``‖u‖* ≤ s`` of the dual norm."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from ..arrays import EPS, Array, quotient
from ..intervals import EVALUATION, TINY, Interval, total
from ..linalg.factor import Factor
from ..linalg.frames import spheroids
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, dual_norms
from .base import Atom, Binding, Limits, Spelling, lowest_at_ends
from .cones import in_second_order_cone


@dataclass(frozen=True, eq=False)
class Normed(Atom):
    """``Σ s_g ‖t_g‖`` for some norm. The geometry works on one row for each unit."""

    weight: Array

    has_curved_dual = True

    @abstractmethod
    def _norm(self, t: Array) -> Array: ...

    @abstractmethod
    def _dual_norm(self, u: Array) -> Array: ...

    @abstractmethod
    def _norm_above(self, t: Interval) -> Array:
        """At least the norm on the whole box."""

    @abstractmethod
    def _in_dual_ball(self, u: Interval) -> Array:
        """Whether ``‖u‖* ≤ s`` on the whole box."""

    @abstractmethod
    def _into_dual_ball(self, u: Array, radius: Array) -> Array: ...

    @property
    def units(self) -> int:
        return len(self.weight)

    @property
    def limits(self) -> Limits:
        most = np.repeat(self.weight, self.dim)
        return -most, most

    def _table(self, x: Array) -> Array:
        return x.reshape(self.units, self.dim)

    def _slack(self, u: Array) -> Array:
        return np.maximum(self.weight - self._dual_norm(self._table(u)), 0)

    def value(self, t: Array) -> Array:
        return self.weight * self._norm(self._table(t))

    def conjugate(self, u: Array) -> Array:
        return np.zeros(self.units)

    def value_above(self, t: Interval) -> Array:
        norm = self._norm_above(t.table(self.dim))
        return self.weight * norm * (1 + EVALUATION) + TINY * (norm > 0)

    def admits(self, u: Interval) -> bool:
        return bool(self._in_dual_ball(u.table(self.dim)).all())

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        return lowest_at_ends(u, t)

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        margin = self._table(np.broadcast_to(depth, u.shape))
        radius = self.weight - np.minimum(self._margin(margin), self.weight / 2)
        return self._into_dual_ball(self._table(u), radius).ravel()

    def _margin(self, depth: Array) -> Array:
        """The dual norm of a move by ``depth`` in each entry."""
        return self._dual_norm(depth)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return np.repeat(self._slack(u), self.dim)

    def envelope(self, x: Array) -> Array:
        return self.pooled(np.abs(x))

    def recession(self) -> Atom:
        return self

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        unit = self.pooled(unit)
        return replace(self, weight=self.weight * unit[:: self.dim] / cost), unit

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        size, slack = (np.repeat(x, self.dim) for x in (self._norm(self._table(t)), self._slack(u)))
        return np.where(binding(size, slack)[:: self.dim], "kink", "sloped")


@dataclass(frozen=True, eq=False)
class Norm(Normed):
    """``Σ s_g ‖t_g‖_p`` over groups of one ``length``, for ``1 < p < ∞``; ``1/p + 1/q = 1``."""

    exponent: Array
    length: int

    @property
    def dim(self) -> int:
        return self.length

    @property
    def is_euclidean(self) -> bool:
        return bool((self.exponent == 2).all())

    @property
    def kind(self) -> Hashable:
        return type(self), self.dim, self.is_euclidean

    @property
    def dual_exponent(self) -> Array:
        return self.exponent / (self.exponent - 1)

    def _norm(self, t: Array) -> Array:
        return _p_norm(t, self.exponent)

    def _dual_norm(self, u: Array) -> Array:
        return _p_norm(u, self.dual_exponent)

    def _norm_above(self, t: Interval) -> Array:
        return _p_norm_above(t, self.exponent)

    def _in_dual_ball(self, u: Interval) -> Array:
        if not self.is_euclidean:
            return _p_norm_above(u, self.dual_exponent) <= self.weight
        cone = map(np.column_stack, [(self.weight, u.mid), (0 * self.weight, u.radius)])
        return in_second_order_cone(Interval(*cone))

    def _into_dual_ball(self, u: Array, radius: Array) -> Array:
        return u * np.minimum(quotient(radius, self._dual_norm(u), 1.0), 1)[:, None]

    def dikin(self, u: Array, mu: float) -> Factor:
        # With v = u/s, half of the gap 1 − Σ|v|^q goes to the tangent of that sum, and half to its
        # bend. For q < 2 the bend is sharpest at zero, where a step of `least` is always safe.
        s, q = self.weight[:, None], self.dual_exponent[:, None]
        v = self._table(u) / s
        gap = np.maximum(1 - np.sum(np.abs(v) ** q, axis=1, keepdims=True), 0)
        least = (gap / (8 * self.dim)) ** (1 / q)
        across = np.sqrt(gap / 8) / q * np.maximum(np.abs(v), least) ** np.maximum(1 - q / 2, 0)
        normal = across * q * np.sign(v) * np.minimum(np.abs(v), 1) ** (q - 1)
        along = quotient(gap / 2, np.linalg.norm(normal, axis=1, keepdims=True), 1.0)
        return spheroids(normal, s * across * np.minimum(along, 1), s * across)

    def spell(self, t: cp.Expression) -> Spelling:
        shape, norm = (self.units, self.dim), cp.Variable(self.units)
        if self.is_euclidean:
            cone, others = cp.SOC(norm, cp.reshape(t, shape, order="C"), axis=1), []
        else:  # |t|^p ≤ r · norm^(p−1), where the shares r add up to the norm
            r, group = cp.Variable(self.size), np.repeat(np.arange(self.units), self.dim)
            cone = cp.PowCone3D(r, norm[group], t, 1 / self.exponent[group])
            others = [cp.sum(cp.reshape(r, shape, order="C"), axis=1) == norm]

        def multiplier() -> Array | None:
            tail = cone.dual_variables[-1].value
            return None if tail is None else -tail

        return Spelling(self.weight @ norm, [cone, *others], multiplier)

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr, p: float) -> Notation:
        q = 1 if p == np.inf else p / (p - 1)
        return dual_norms(t, u, s, fn.norm(t, p, s.shape), fn.norm(u, q, s.shape))


def _p_norm(x: Array, p: Array) -> Array:
    """The norm of each row, safe from overflow and underflow."""
    largest = np.abs(x).max(axis=1)
    shares = np.abs(x) / np.where(largest > 0, largest, 1)[:, None]
    return largest * total(shares ** p[:, None]) ** (1 / p)


def _p_norm_above(x: Interval, p: Array) -> Array:
    """At least the norm on each row's box, even if ``p`` is off by two roundings.

    The root undoes what the power makes of a share's rounding, so the formula errs by at most
    ``EVALUATION``. A relative error δ in ``p`` or in ``1/p`` changes the norm of ``n`` entries by a
    share of at most ``δ log n``. With one entry that is not zero, nothing is rounded.
    """
    corner = np.maximum(*np.abs(x.ends))
    norm, count = _p_norm(corner, p), np.count_nonzero(corner, axis=1)
    error = 2 * EVALUATION + 2 * EPS * np.log(corner.shape[1])
    return np.where(count > 1, norm * (1 + error) + TINY, corner.max(axis=1))
