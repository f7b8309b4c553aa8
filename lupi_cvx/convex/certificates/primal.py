"""An upper bound from a point that is only nearly feasible."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Atom, Constraint, Hinge, Nonpositive, Zero
from ..form import BlockForm, Rows
from ..linalg.factor import Factor
from ..linalg.plans import factorize, fits_qr
from ..linalg.systems import Orthogonal, Weighted

ROUNDS = 5
MANY = 500  # unknowns


class Charge(NamedTuple):
    """The rows that a point may violate, by how much, and what its bound has paid for that."""

    rows: Array
    amounts: Array
    paid: float


class UpperBound(NamedTuple):
    """A bound, and the part of it that allows for rounding and violations."""

    value: float
    allowance: float
    charge: Charge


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
        tight = form.mask(Constraint) & (form.pooled_slack(self.t) <= self.error)
        # At a huge θ rounding excuses anything, so it must be small beside the constants too.
        offset = quotient(np.abs(form.a), form.row_norms)[tight].max(initial=0.0)
        if offset and (violation > 1e-6 * offset * form.row_norms).any():
            return False
        return self.is_feasible_by(-1) or not form.violation(self._forgiven(tight)).any()

    def _forgiven(self, tight: Array) -> Array:
        """``t`` moved inward by the mean rounding of the tight rows that share its unknowns.

        A row whose constant came from a cancellation is no more exact than its neighbours.
        """
        form = self.form
        level = tight * quotient(self.error, form.row_norms)
        by_column = quotient(form.A.abs_rmatvec(level), form.A.abs_rmatvec(tight))
        nearby = form.A.abs_matvec(quotient(by_column, form.column_norms))
        return form.inward(self.t, np.maximum(self.error, nearby))

    def rounding_of(self, atom: Atom, rows: Rows, times: float = 1.0) -> float:
        """The most that ``times`` the error in its argument can add to a cost."""
        t, error = self.t[rows], times * self.error[rows]
        worst = np.maximum(atom.value(t + error), atom.value(t - error))
        return float(np.maximum(worst - atom.value(t), 0).sum())

    def exposure(self) -> Array:
        """The most by which each constrained row may really be violated, given rounding."""
        form = self.form
        exposure = form.violation(form.inward(self.t, -self.error))
        return np.where(form.mask(Zero), np.abs(self.t) + self.error, exposure)

    def upper_bound(self, u: Array) -> UpperBound:
        """The objective plus rounding, with each violation charged at its multiplier."""
        form, t = self.form, self.t
        allowance = 8 * EPS * form.magnitude(t)
        allowance += sum(self.rounding_of(atom, rows) for atom, rows in form.costs)
        exposure = self.exposure() if form.constraints else np.zeros(0)
        rows = np.flatnonzero(exposure)
        charge = Charge(rows, exposure[rows], float(np.abs(u[rows]) @ exposure[rows]))
        allowance += charge.paid
        value = form.objective(t) + allowance if self.is_feasible() else np.inf
        return UpperBound(float(value), float(allowance), charge)


def repair(form: BlockForm, theta: Array, u: Array) -> Point:
    """Move θ inside the constraints by the shortest step in their barrier's metric.

    A feasible set may have no interior; then the result is feasible only up to rounding.
    """
    first, fallback = Point(form, theta), None
    for point in _walk(first, u, pin=0.0):
        if point.is_feasible():
            if point.is_feasible_by(1):
                return point
            fallback = fallback or point
    if fallback is not None:
        return fallback
    # With no interior, some inequalities are equalities in disguise: those that are nearly tight.
    pinned = (point for pin in (1.0, 30.0, 1e3, 1e-3) for point in _walk(first, u, pin))
    return next((point for point in pinned if point.is_feasible()), first)


def off_kinks(point: Point, u: Array) -> Point:
    """Move the hinge rows that have small multipliers to the flat side of their kinks.

    Rounding at a kink costs the whole weight, while staying clear of it costs only the multiplier.
    """
    form, a = point.form, point.form.a.copy()
    for atom, rows in form.costs:
        if isinstance(atom, Hinge):
            exempt = u[rows] > atom.weight / 100
            a[rows] -= exempt * (2 * np.abs(point.t[rows]) + point.error[rows] / EPS)
    blocks = [
        replace(b, atom=Nonpositive(b.atom.size)) if isinstance(b.atom, Hinge) else b
        for b in form.blocks
    ]
    return Point(form, repair(replace(form, a=a, blocks=tuple(blocks)), point.theta, u).theta)


def _walk(point: Point, u: Array, pin: float) -> Iterator[Point]:
    """Successive steps from ``point``, each also with its specks of rounding set to zero."""
    form = point.form
    yield point
    for attempt in range(ROUNDS):
        try:
            theta = _step(point, u, pin, careful=attempt >= 2 or pin > 0)
        except np.linalg.LinAlgError:
            return
        if not np.isfinite(theta).all():
            return
        # An entry that the constraints force to zero gets there only up to rounding.
        theta[np.abs(theta) < 1e-4 * np.abs(point.theta)] = 0
        point = Point(form, theta)
        yield point
        heft = np.abs(theta) * form.column_norms
        specks = (heft < 1e3 * EPS * heft.max(initial=0.0)) & (heft > 0)
        if specks.any():
            yield Point(form, np.where(specks, 0.0, theta))


def _step(point: Point, u: Array, pin: float, careful: bool) -> Array:
    """One least-squares step; rows within ``pin`` margins of their boundary are put on it."""
    form, t = point.form, point.t
    violation, constrained = form.violation(t), form.mask(Constraint)
    # Aim inside by the size of the worst violation, but less where a multiplier makes it dear.
    depth = quotient(violation, form.row_norms).max() * form.row_norms
    cheap = quotient((np.abs(u) * violation).max(), np.abs(u), np.inf)
    margin = np.maximum(np.minimum(depth, cheap), violation) + 3 * point.error
    scale = quotient(margin, form.row_norms).max() * form.row_norms
    margin = np.where(margin > 0, margin, EPS * scale)
    target = form.inward(form.nearest(t), margin)
    if pin:
        target[form.mask(Nonpositive) & (t >= -pin * np.maximum(depth, margin))] = 0
    mu = max(np.abs(u) @ (margin * constrained), EPS * form.magnitude(t), 1e-200)
    u = form.clip(u)

    def weight(atom: Atom, rows: Rows) -> Factor:
        if isinstance(atom, Constraint):
            return atom.barrier(target[rows])
        if form.A.shape[1] > MANY and not careful:  # the constraints alone factor far faster
            return Factor(np.zeros(atom.size))
        return atom.dikin(u[rows], mu).times(1 / mu)

    F = form.factor(weight, stiffness=1e6 if careful else 1e3)
    B = Weighted(form.A, F)
    system = (
        Orthogonal(B, np.ones(B.shape[1], bool)) if careful and fits_qr(B.shape) else factorize(B)
    )
    return point.theta + system.refined(np.zeros(B.shape[1]), F.rmatvec(t - target))[0]
