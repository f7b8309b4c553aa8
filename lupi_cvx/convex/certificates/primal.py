"""An upper bound from a point that is only nearly feasible."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Atom, Constraint, Zero
from ..form import BlockForm, Rows
from ..linalg.factor import Factor
from ..linalg.systems import Orthogonal, Weighted, factorize, fits_qr

ROUNDS = 10


class UpperBound(NamedTuple):
    """A bound, the point behind it, and the part of it that allows for rounding."""

    value: float
    theta: Array
    allowance: float


class Point:
    """A point θ with its arguments ``t`` and the rounding ``error`` in them."""

    def __init__(self, form: BlockForm, theta: Array) -> None:
        self.form, self.theta = form, theta
        self.t, self.error = form.arguments(theta), form.rounding(theta)

    def is_feasible_by(self, margin: float) -> bool:
        """Whether the constraints hold with ``margin`` rounding errors to spare."""
        return not self.form.violation(self.form.inward(self.t, -margin * self.error)).any()

    def is_feasible(self) -> bool:
        """Whether the constraints hold up to rounding."""
        form = self.form
        violation = form.violation(self.t)
        if not violation.any():
            return True
        # At a huge θ rounding excuses anything, so it must be small beside the constants too.
        tight = form.mask(Constraint) & (form.pooled_slack(self.t) <= self.error)
        offset = quotient(np.abs(form.a), form.row_norms)[tight].max(initial=0.0)
        modest = not offset or (violation <= 1e-6 * offset * form.row_norms).all()
        return bool(modest) and self.is_feasible_by(-1)

    def upper_bound(self, u: Array) -> UpperBound:
        """The objective plus rounding, with each violation charged at its multiplier."""
        form, t, error = self.form, self.t, self.error
        allowance = 8 * EPS * form.magnitude(t)
        for atom, rows in form.costs:
            worst = np.maximum(atom.value(t[rows] + error[rows]), atom.value(t[rows] - error[rows]))
            allowance += np.maximum(worst - atom.value(t[rows]), 0).sum()
        allowance += np.abs(u) @ (form.violation(t) + error * form.mask(Constraint))
        value = form.objective(t) + allowance if self.is_feasible() else np.inf
        return UpperBound(float(value), self.theta, float(allowance))


def repair(form: BlockForm, theta: Array, u: Array) -> Point:
    """Move θ inside the constraints by the shortest step in their barrier's metric.

    A feasible set may have no interior; then the result is feasible only up to rounding.
    """
    point = first = Point(form, theta)
    fallback = None
    for attempt in range(ROUNDS):
        if point.is_feasible():
            if point.is_feasible_by(1):
                return point
            fallback = fallback or point
        point = Point(form, _step(point, u, attempt))
        if not np.isfinite(point.t).all():
            break
    return fallback or (point if point.is_feasible() else first)


def _step(point: Point, u: Array, attempt: int) -> Array:
    form, t = point.form, point.t
    violation = form.violation(t)
    # Aim inside by the size of the worst violation, but less where a multiplier makes it dear.
    depth = quotient(violation, form.row_norms).max() * form.row_norms
    cheap = quotient((np.abs(u) * violation).max(), np.abs(u), np.inf)
    margin = np.maximum(np.minimum(depth, cheap), violation) + 3 * point.error
    scale = quotient(margin, form.row_norms).max() * form.row_norms
    margin = np.where(margin > 0, margin, EPS * scale)
    target = form.inward(form.nearest(t), margin)
    mu = max(np.abs(u) @ (margin * form.mask(Constraint)), EPS * form.magnitude(t), 1e-200)
    u = form.clip(u)

    def weight(atom: Atom, rows: Rows) -> Factor:
        if isinstance(atom, Constraint):
            return atom.barrier(target[rows])
        return atom.dikin(u[rows], mu).times(1 / mu)

    F = form.factor(weight, stiffness=1e3)
    B = Weighted(form.A, F)
    keep = np.ones(B.shape[1], dtype=bool)
    system = Orthogonal(B, keep) if attempt >= 2 and fits_qr(B) else factorize(B)
    # Every other try gives up the margin, in case the set has no interior.
    aim = form.nearest(t) if attempt >= 4 and attempt % 2 else target
    aim[form.mask(Zero)] = 0
    theta = point.theta + system.refined(np.zeros(B.shape[1]), F.rmatvec(t - aim))[0]
    # An entry that the constraints force to zero gets there only up to rounding.
    return np.where(np.abs(theta) < 1e-4 * np.abs(point.theta), 0.0, theta)
