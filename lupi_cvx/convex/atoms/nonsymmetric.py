"""The exponential and power cones, each in three dimensions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..intervals import EVALUATION, TINY, Interval
from ..linalg.factor import Factor
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, conic, member
from .cones import Cone


class TripleCone(Cone):
    """A cone of triples ``(x, y, z)``."""

    @property
    def dim(self) -> int:
        return 3

    @np.errstate(all="ignore")
    def doubt(self, x: Array) -> Array:
        logs = np.nan_to_num(np.abs(np.log(np.abs(self._table(x)))), posinf=0.0)
        return super().doubt(x) * np.repeat(1 + logs.sum(axis=1), 3)

    @abstractmethod
    def _contains(self, s: Array) -> Array: ...

    @abstractmethod
    def _remedies(self, s: Array) -> list[tuple[Array, Array, Array]]:
        """Ways to enter the cone; the shortest finite one is taken."""

    @abstractmethod
    def _root(self, s: Array) -> Array:
        """Matrices ``G`` with ``G'G`` the barrier's Hessian; not finite outside the interior."""

    @np.errstate(all="ignore")
    def _nearest(self, s: Array) -> Array:
        options: Array = np.array(self._remedies(s)).transpose(0, 2, 1)
        distance = np.nan_to_num(np.abs(options - s).sum(axis=2), nan=np.inf, posinf=np.inf)
        best = options[distance.argmin(axis=0), np.arange(self.count)]
        return np.where(self._contains(s)[:, None], s, best)

    def _slack(self, s: Array) -> Array:
        G, inside = self._finite_root(s)
        return inside / np.linalg.norm(G[:, 0], axis=1)

    @np.errstate(all="ignore")
    def _finite_root(self, s: Array) -> tuple[Array, Array]:
        G = self._root(s)
        inside = np.abs(G).max(axis=(1, 2)) < 1e140
        G[~inside] = np.eye(*G.shape[1:])
        return G, inside

    def _barrier(self, s: Array) -> Factor:
        G, inside = self._finite_root(s)
        return Factor.from_blocks(G.mT * inside[:, None, None])

    def dikin(self, u: Array, mu: float) -> Factor:
        G, inside = self._finite_root(self.to_primal(self._table(u)))
        R = np.linalg.qr(G).R
        inside &= R.diagonal(axis1=1, axis2=2).all(axis=1)
        R[~inside] = np.eye(3)
        L = np.linalg.inv(R) * inside[:, None, None]
        return Factor.from_blocks(np.stack([self._from_primal(L[..., k]) for k in range(3)], 2))


class ExponentialCone(TripleCone):
    """``y exp(x/y) ≤ z`` with ``y > 0``, and its closure."""

    @property
    def nonnegative(self) -> Array:
        return np.array([False, False, True])

    @property
    def centre(self) -> Array:
        return np.array([-1.0, 1.0, 1.0])

    def to_primal(self, u: Array) -> Array:
        return np.column_stack([u[:, 0] - u[:, 1], -u[:, 0], u[:, 2]])

    def _from_primal(self, s: Array) -> Array:
        return np.column_stack([-s[:, 1], -s[:, 1] - s[:, 0], s[:, 2]])

    def envelope(self, x: Array) -> Array:
        size = np.abs(self._table(x))
        return np.column_stack([size[:, 0], size[:, 0] + size[:, 1], size[:, 2]]).ravel()

    def _encloses(self, s: Interval) -> Array:
        (_, y_low, z), (x, y_high, _) = (end.T for end in s.ends)
        inside = (y_low > 0) & (z > 0)
        for y in (y_low, y_high):  # y log(z/y) is concave in y
            logs = np.log(z), np.log(y)
            error = EVALUATION * (np.abs(logs[0]) + np.abs(logs[1]))
            inside &= x + TINY <= np.minimum(y * (logs[0] - logs[1] - error), np.finfo(float).max)
        return inside | ((x <= 0) & (y_low >= 0) & (y_high <= z))

    def _contains(self, s: Array) -> Array:
        x, y, z = s.T
        return np.where(y > 0, (z > 0) & (x <= y * np.log(z / y)), (y == 0) & (x <= 0) & (z >= 0))

    def _remedies(self, s: Array) -> list[tuple[Array, Array, Array]]:
        x, y, z = s.T
        y = np.where(y > 0, y, np.nan)
        return [
            (np.minimum(x, 0), np.zeros_like(x), np.maximum(z, 0)),
            (y * np.log(z / y), y, z),
            (x, y, np.maximum(y * np.exp(x / y), np.finfo(float).tiny)),
        ]

    @np.errstate(all="ignore")
    def _inward(self, s: Array, margin: Array) -> Array:
        x, y, z = s.T
        dx, dy, dz = margin.T
        y, z = np.where(dy > 0, np.maximum(y, dy), y), z + dz
        slope = np.nan_to_num(np.abs(np.log(z / y)) + 1, nan=0, posinf=0)
        return np.column_stack([x - dx - slope * dy, y, z])

    def _root(self, s: Array) -> Array:
        x, y, z = s.T
        psi, zero = y * np.log(z / y) - x, np.zeros_like(x)
        return np.array(
            [
                np.array([zero - 1, np.log(z / y) - 1, y / z]) / psi,
                np.array([zero, 1 / y, -1 / z]) * np.sqrt(y) / np.sqrt(psi),
                [zero, 1 / y, zero],
                [zero, zero, 1 / z],
            ]
        ).transpose(2, 0, 1)

    def _spell(self, s: cp.Expression) -> tuple[list[cp.Constraint], list[cp.Variable]]:
        cone = cp.ExpCone(s[:, 0], s[:, 1], s[:, 2])
        return [cone], cone.dual_variables

    @staticmethod
    def notation(t: Sequence[Expr], u: Sequence[Expr], s: Expr) -> Notation:
        dual = member("ExpCone*", lambda x, y, z: cp.ExpCone(x - y, -x, z), *u)
        return conic(t, u, member("ExpCone", cp.ExpCone, *t), dual)


@dataclass(frozen=True, eq=False)
class PowerCone(TripleCone):
    """``|z| ≤ x^α y^(1−α)`` with ``x, y ≥ 0``."""

    alpha: Array

    @property
    def nonnegative(self) -> Array:
        return np.array([True, True, False])

    def _stretch(self) -> Array:
        return np.column_stack([self.alpha, 1 - self.alpha, np.ones(self.count)])

    def to_primal(self, u: Array) -> Array:
        return u / self._stretch()

    def _from_primal(self, s: Array) -> Array:
        return s * self._stretch()

    def envelope(self, x: Array) -> Array:
        size = np.abs(self._table(x))
        return np.column_stack([size[:, :2], self._mean(size[:, 0], size[:, 1])]).ravel()

    def _mean(self, x: Array, y: Array) -> Array:
        return x**self.alpha * y ** (1 - self.alpha)

    def _encloses(self, s: Interval) -> Array:
        (x, y, _), z = s.ends[0].T, s.size[:, 2]
        logs = np.log([x, y, z])
        room = self.alpha * logs[0] + (1 - self.alpha) * logs[1] - logs[2]
        error = EVALUATION * (1 + np.abs(logs).sum(axis=0))
        return (room >= error) & np.isfinite(error) | (z == 0) & (x >= 0) & (y >= 0)

    def _contains(self, s: Array) -> Array:
        x, y, z = s.T
        return (x >= 0) & (y >= 0) & (np.abs(z) <= self._mean(x, y))

    def _remedies(self, s: Array) -> list[tuple[Array, Array, Array]]:
        x, y, z, a = np.maximum(s[:, 0], 0), np.maximum(s[:, 1], 0), s[:, 2], self.alpha
        return [
            (x, y, np.clip(z, -self._mean(x, y), self._mean(x, y))),
            (np.maximum(x, (np.abs(z) / y ** (1 - a)) ** (1 / a)), y, z),
            (x, np.maximum(y, (np.abs(z) / x**a) ** (1 / (1 - a))), z),
        ]

    def _inward(self, s: Array, margin: Array) -> Array:
        z = np.copysign(np.maximum(np.abs(s[:, 2]) - margin[:, 2], 0), s[:, 2])
        return np.column_stack([s[:, :2] + margin[:, :2], z])

    def _root(self, s: Array) -> Array:
        (x, y, z), a = s.T, self.alpha
        mean, sign, zero = self._mean(x, y), np.copysign(1, z), np.zeros_like(x)
        near, far = mean - np.abs(z), mean + np.abs(z)
        slope = [a * mean / x, (1 - a) * mean / y]
        return np.array(
            [
                np.array([*slope, -sign]) / near,
                np.array([*slope, sign]) / far,
                np.array([1 / x, -1 / y, zero]) * mean * np.sqrt(2 * a * (1 - a) / (near * far)),
                [1 / x, zero, zero],
                [zero, 1 / y, zero],
            ]
        ).transpose(2, 0, 1)

    def _spell(self, s: cp.Expression) -> tuple[list[cp.Constraint], list[cp.Variable]]:
        cone = cp.PowCone3D(s[:, 0], s[:, 1], s[:, 2], self.alpha)
        return [cone], cone.dual_variables

    @staticmethod
    def notation(t: Sequence[Expr], u: Sequence[Expr], s: Expr, alpha: Expr) -> Notation:
        def dual(x: Any, y: Any, z: Any, a: Any) -> cp.Constraint:
            return cp.PowCone3D(x / a, y / (1 - a), z, a.value)

        primal = member("PowCone({})", cp.PowCone3D, *t, alpha)
        return conic(t, u, primal, member("PowCone({})*", dual, *u, alpha))
