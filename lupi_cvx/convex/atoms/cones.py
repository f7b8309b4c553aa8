"""Cone constraints ``−t ∈ K``, whose multipliers lie in the dual cone ``K*``.

Each dual cone is a linear image of its primal, so one geometry serves both.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import cvxpy as cp
import numpy as np
from scipy.linalg import lapack

from ..arrays import EPS, Array
from ..intervals import EVALUATION, TINY, Interval, length, total
from ..linalg.factor import Factor
from ..linalg.frames import frames
from ..symbolic import functions as fn
from ..symbolic.algebra import Expr
from ..symbolic.conditions import Notation, at_most, conic, semidefinite
from .base import Atom, Constraint, Spelling, lowest_at_ends


class Cone(Constraint):
    """A product of ``count`` cones. The geometry works on one row ``s ∈ K`` for each cone."""

    has_curved_dual = True

    @abstractmethod
    def _encloses(self, s: Interval) -> Array:
        """For each cone, whether the whole box is in it."""

    @abstractmethod
    def _nearest(self, s: Array) -> Array: ...

    @abstractmethod
    def _inward(self, s: Array, margin: Array) -> Array: ...

    @abstractmethod
    def _slack(self, s: Array) -> Array: ...

    @abstractmethod
    def _barrier(self, s: Array) -> Factor: ...

    @abstractmethod
    def _spell(self, s: cp.Expression) -> tuple[list[cp.Constraint], list[cp.Variable]]:
        """The constraints, and the dual variables that side by side give ``u``."""

    @property
    def nonnegative(self) -> Array:
        """Mark the entries that are never negative in the dual cone."""
        return np.arange(self.dim) == 0

    @property
    def centre(self) -> Array:
        """A point well inside the cone."""
        return 1.0 * self.nonnegative

    def to_primal(self, u: Array) -> Array:
        """The linear map from the dual cone onto the cone, for one row of ``u`` for each."""
        return u

    def _from_primal(self, s: Array) -> Array:
        return s

    def _table(self, x: Array) -> Array:
        return x.reshape(self.count, self.dim)

    def conjugate(self, u: Array) -> Array:
        return np.zeros(self.count)

    def contains(self, t: Interval) -> Array:
        return self._encloses(-t.table(self.dim))

    def admits(self, u: Interval) -> bool:
        return bool(self._encloses(self.in_primal(u.table(self.dim))).all())

    def in_primal(self, u: Interval) -> Interval:
        """:meth:`to_primal` on a box. The signs turn the exponential cone's difference to a sum."""
        signs = (-1.0) ** np.arange(self.dim)
        mid, radius = self.to_primal(u.mid), np.abs(self.to_primal(u.radius * signs))
        radius += EVALUATION * (np.abs(mid) + radius) + TINY * (np.abs(mid) + radius > 0)
        return Interval(mid, radius)

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        return lowest_at_ends(u, t)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        return self.envelope(u)

    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        s = self._nearest(self.to_primal(self._table(u)))
        # The extra depth covers the rounding in the test of membership itself.
        margin = self._table(np.broadcast_to(depth, u.shape)) + 4 * EPS * np.abs(s)
        return self._from_primal(self._inward(s, margin)).ravel()

    def nearest(self, t: Array) -> Array:
        return -self._nearest(self._table(-t)).ravel()

    def inward(self, t: Array, margin: Array) -> Array:
        return -self._inward(self._table(-t), self._table(margin)).ravel()

    def barrier(self, t: Array) -> Factor:
        return self._barrier(self._table(-t))

    def slack(self, t: Array) -> Array:
        return self._slack(self._table(-t))

    def recession(self) -> Atom:
        return self

    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        return self, self.pooled(unit)

    def spell(self, t: cp.Expression) -> Spelling:
        constraints, duals = self._spell(cp.reshape(-t, (self.count, self.dim), order="C"))

        def multiplier() -> Array | None:
            if any(dual.value is None for dual in duals):
                return None
            return self._gather([dual.value for dual in duals])

        return Spelling(0.0, constraints, multiplier)

    def _gather(self, duals: list[Array]) -> Array:
        return np.hstack([np.reshape(dual, (self.count, -1)) for dual in duals])


def in_second_order_cone(s: Interval) -> Array:
    """For each row, whether ``‖s[1:]‖ ≤ s[0]`` on the whole box."""
    head, tail = s.ends[0][:, 0], length(s.size[:, 1:])
    inside = tail * (1 + EVALUATION) + TINY * (tail > 0) <= head
    # On the boundary only exact numbers can be told to belong.
    for k in np.flatnonzero(~inside & ~s.radius.any(axis=1) & np.isclose(tail, head, atol=0)):
        if np.isfinite(s.mid[k]).all():
            first, *rest = (Fraction(x) ** 2 for x in s.mid[k].tolist())
            inside[k] = sum(rest) <= first
    return inside


def cholesky_diagonals(stack: Array) -> Array:
    """The diagonal of each matrix's Cholesky factor; zeros where the method fails."""
    diagonals = np.zeros(stack.shape[:2])
    for k in np.flatnonzero(np.isfinite(stack).all(axis=(1, 2))):
        L, failed = lapack.dpotrf(stack[k])
        if not failed and np.isfinite(L).all():
            diagonals[k] = L.diagonal()
    return diagonals


def _power(x: Array, exponent: int) -> Array:
    """``x ** exponent`` where ``x`` is positive, and zero elsewhere."""
    return np.power(x, exponent, out=np.zeros_like(x), where=x > 0)


@dataclass(frozen=True, eq=False)
class SecondOrderCone(Cone):
    """``‖s[1:]‖ ≤ s[0]``."""

    length: int

    @property
    def dim(self) -> int:
        return self.length

    def _encloses(self, s: Interval) -> Array:
        return in_second_order_cone(s)

    def in_primal(self, u: Interval) -> Interval:
        return u

    def _nearest(self, s: Array) -> Array:
        return np.column_stack([np.maximum(s[:, 0], np.linalg.norm(s[:, 1:], axis=1)), s[:, 1:]])

    def _inward(self, s: Array, margin: Array) -> Array:
        tail = np.copysign(np.linalg.norm(margin[:, 1:], axis=1), margin.sum(axis=1))
        return np.column_stack([s[:, 0] + margin[:, 0] + tail, s[:, 1:]])

    def _slack(self, s: Array) -> Array:
        return s[:, 0] - np.linalg.norm(s[:, 1:], axis=1)

    def envelope(self, x: Array) -> Array:
        return self.pooled(np.abs(x))

    def dikin(self, u: Array, mu: float) -> Factor:
        return self._frame(self._table(u), 1).times(np.sqrt(0.5))

    def _barrier(self, s: Array) -> Factor:
        return self._frame(s, -1)

    def _frame(self, s: Array, exponent: int) -> Factor:
        """The eigenvectors of the inverse barrier Hessian, each times a power of its radius."""
        columns, (unit, *tangents), width = frames(s[:, 1:])
        norms = length(s[:, 1:])[:, None]
        plus, minus = _power(s[:, :1] + norms, exponent), _power(s[:, :1] - norms, exponent)
        first_row = self.dim * np.arange(self.count)[:, None]
        first_column = (width + 1) * np.arange(self.count)[:, None]
        body, half = first_row + np.arange(1, self.dim), np.sqrt(0.5)
        entries = [
            (first_row, first_column, half * plus),
            (first_row, first_column + 1, half * minus),
            (body, first_column, half * plus * unit),
            (body, first_column + 1, -half * minus * unit),
        ] + [
            (body, first_column + 1 + column, np.sqrt(plus * minus) * value)
            for column, value in zip(columns[1:], tangents, strict=True)
        ]
        flat = ([a.ravel() for a in np.broadcast_arrays(*entry)] for entry in entries)
        i, j, v = map(np.concatenate, zip(*flat, strict=True))
        return Factor(np.zeros(self.size), i, j, v, self.count * (width + 1))

    def _spell(self, s: cp.Expression) -> tuple[list[cp.Constraint], list[cp.Variable]]:
        cone = cp.SOC(s[:, 0], s[:, 1:], axis=1)
        return [cone], cone.dual_variables

    @staticmethod
    def notation(t: Sequence[Expr], u: Sequence[Expr], s: Expr) -> Notation:
        primal, dual = (at_most(fn.norm(tail, 2, head.shape), head) for head, tail in (t, u))
        return conic(t, u, primal, dual)


@dataclass(frozen=True, eq=False)
class SemidefiniteCone(Cone):
    """``S ⪰ 0``, stored as its lower triangle by rows; ``u`` holds off-diagonal entries doubled."""

    order: int
    is_of_symmetric_part = True

    @property
    def dim(self) -> int:
        return self.order * (self.order + 1) // 2

    @cached_property
    def layout(self) -> Array:
        """The position in the stored triangle of each entry of the matrix."""
        i, j = np.tril_indices(self.order)
        position = np.empty((self.order, self.order), dtype=np.intp)
        position[i, j] = position[j, i] = np.arange(self.dim)
        return position

    @property
    def nonnegative(self) -> Array:
        return np.bincount(self.layout.ravel()) == 1

    def doubt(self, x: Array) -> Array:
        return 4 * (self.order + 4) ** 2 * EPS * np.abs(x) * np.tile(self.nonnegative, self.count)

    @property
    def rank(self) -> int:
        return self.order

    @property
    def multiplier_size(self) -> int:
        return self.count * self.order**2

    def _encloses(self, s: Interval) -> Array:
        S, R = s.mid[:, self.layout], s.radius[:, self.layout]
        face = ~((S != 0) | (R != 0)).any(axis=2, keepdims=True)  # of exact zeros
        return self._roots(S + np.eye(self.order) * face, R).min(axis=1) > 0

    def log_det_below(self, s: Interval) -> Array:
        """At most ``log det S`` on the whole box; −∞ unless it is all positive definite."""
        logs = 2 * np.log(self._roots(s.mid[:, self.layout], s.radius[:, self.layout]))
        return np.where(
            np.isfinite(logs).all(axis=1), total(logs - EVALUATION * np.abs(logs)), -np.inf
        )

    def _roots(self, S: Array, R: Array) -> Array:
        """The diagonal of a triangular ``L`` with ``LL'`` below all of ``S ± R``; or zeros.

        It is the Cholesky factor of ``S − cI``, with ``c`` above the method's error (Rump).
        """
        half = -(np.frexp(np.diagonal(S, axis1=1, axis2=2))[1] // 2)
        S, R = (np.ldexp(X, half[:, :, None] + half[:, None, :]) for X in (S, R))
        error = (self.order + 2) * EPS * np.trace(np.abs(S), axis1=1, axis2=2)
        S -= np.eye(self.order) * (2 * total(R) + error[:, None])[:, None, :]
        return np.ldexp(cholesky_diagonals(S), -half)

    def _triangle(self, S: Array) -> Array:
        i, j = np.tril_indices(self.order)
        return S[:, i, j]

    def to_primal(self, u: Array) -> Array:
        return u / np.bincount(self.layout.ravel())

    def _from_primal(self, s: Array) -> Array:
        return s * np.bincount(self.layout.ravel())

    def _nearest(self, s: Array) -> Array:
        eigenvalues, Q = np.linalg.eigh(s[:, self.layout])
        return s - self._triangle(Q * np.minimum(eigenvalues, 0)[:, None, :] @ Q.mT)

    def _inward(self, s: Array, margin: Array) -> Array:
        # An error E is below diag(Σ_j |E_ij| d_i/d_j) for any d > 0. This d keeps each row's scale.
        E, diagonal = margin[:, self.layout], self.layout.diagonal()
        d = np.sqrt(np.abs(s[:, diagonal]) + np.abs(E).sum(axis=2) + 1e-300)
        s = s.copy()
        s[:, diagonal] += d * (E / d[:, None, :]).sum(axis=2)
        return s

    def _slack(self, s: Array) -> Array:
        return np.linalg.eigvalsh(s[:, self.layout])[:, 0]

    def envelope(self, x: Array) -> Array:
        root = np.sqrt(np.abs(self._table(x)[:, self.layout.diagonal()]))
        return self._triangle(root[:, :, None] * root[:, None, :]).ravel()

    def dikin(self, u: Array, mu: float) -> Factor:
        return self._frame(self.to_primal(self._table(u)), 1)

    def _barrier(self, s: Array) -> Factor:
        return self._frame(s, -1)

    def _frame(self, s: Array, exponent: int) -> Factor:
        """The map ``E ↦ R E R'`` on an orthonormal basis, where ``RR'`` is a power of ``S``."""
        eigenvalues, Q = np.linalg.eigh(s[:, self.layout])
        return Factor.congruence(Q * np.sqrt(_power(eigenvalues, exponent))[:, None, :])

    def multiplier(self, u: Array) -> Array:
        return self.to_primal(self._table(u))[:, self.layout].ravel()

    def from_multiplier(self, written: Array, t: Array) -> Array:
        U = written.reshape(self.count, self.order, self.order)
        return self._from_primal(self._triangle((U + U.mT) / 2)).ravel()

    def _spell(self, s: cp.Expression) -> tuple[list[cp.Constraint], list[cp.Variable]]:
        cones = [s[k][self.layout] >> 0 for k in range(self.count)]
        return cones, [cone.dual_variables[0] for cone in cones]

    def _gather(self, duals: list[Array]) -> Array:
        return self._from_primal(self._triangle(np.array(duals)))

    @staticmethod
    def notation(t: Expr, u: Expr, s: Expr) -> Notation:
        return conic([t], [u], semidefinite(t), semidefinite(u))._replace(slope=-u)
