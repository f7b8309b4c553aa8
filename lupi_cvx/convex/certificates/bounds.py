"""Two bounds on the optimum, and the test that they are close enough."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import EPS, Array
from ..atoms import Constraint, Hinge, Linear, SecondOrderCone, SemidefiniteCone
from ..form import BlockForm
from .dual import lower_bound
from .primal import Charge, Point, off_kinks, repair


@dataclass(frozen=True)
class Certificate:
    """``lower ≤ optimum ≤ upper``, in the sign of the problem as written.

    Attributes
    ----------
    lower, upper : float
        The bounds, with rounding allowed for. A bound that could not be had is infinite.
    floor : float
        The rounding level of the problem's own terms. An optimum within it of zero counts as zero.
    """

    lower: float
    upper: float
    floor: float = 0.0

    @property
    def is_zero(self) -> bool:
        """Whether the bounds enclose zero and lie within the floor."""
        return -self.floor <= self.lower <= 0 <= self.upper <= self.floor

    @property
    def gap(self) -> float:
        """``(upper − lower) / |optimum|`` at its worst; 0 for an optimum of zero."""
        if self.is_zero:
            return 0.0
        if self.lower <= 0 <= self.upper or not np.isfinite(self.upper - self.lower):
            return np.inf
        return (self.upper - self.lower) / min(abs(self.lower), abs(self.upper))

    def signed(self, sign: int) -> Certificate:
        """The bounds on ``sign · optimum``."""
        return self if sign == 1 else Certificate(-self.upper, -self.lower, self.floor)


@dataclass(frozen=True, eq=False)
class Bounds:
    """The best point and the best multipliers seen so far, for the form as a minimisation."""

    theta: Array
    u: Array
    lower: float = -np.inf
    upper: float = np.inf
    floor: float = 0.0
    reason: str = ""  # why a bound is missing or poor
    charge: Charge | None = None

    @classmethod
    def unknown(cls, form: BlockForm) -> Bounds:
        m, n = form.A.shape
        return cls(np.full(n, np.nan), np.broadcast_to(np.nan, m))

    @property
    def certificate(self) -> Certificate:
        if self.lower > self.upper:  # one of them is wrong, so trust neither
            return Certificate(-np.inf, np.inf)
        return Certificate(self.lower, self.upper, self.floor)

    @property
    def gap(self) -> float:
        return self.certificate.gap

    def best(self, other: Bounds) -> Bounds:
        """The better half of each."""
        dual = other if other.lower > self.lower or np.isnan(self.u).any() else self
        ours, theirs = self._charged_at(dual.u), other._charged_at(dual.u)
        primal = theirs if theirs.upper < ours.upper or np.isnan(self.theta).any() else ours
        return replace(primal, u=dual.u, lower=dual.lower, reason=dual.reason)

    def _charged_at(self, u: Array) -> Bounds:
        """Poor multipliers may have priced a violation too low, so better ones price it again."""
        if self.charge is None:
            return self
        rows, amounts, paid = self.charge
        due = float(np.abs(u[rows]) @ amounts)
        if not due > paid:
            return self
        return replace(self, upper=self.upper + (due - paid), charge=Charge(rows, amounts, due))


def bounds_at(point: Point, u: Array) -> Bounds:
    """The bounds given by a point as it stands and by ``u`` after repair."""
    dual = lower_bound(point, u)
    return with_point(Bounds(point.theta, dual.u, dual.value, reason=dual.reason), point)


def with_point(bounds: Bounds, point: Point) -> Bounds:
    """``bounds`` with the upper bound taken at another point."""
    upper, _, charge = point.upper_bound(bounds.u)
    floor = zero_floor(point, bounds.u) if upper < np.inf else 0.0
    return replace(bounds, theta=point.theta, upper=upper, floor=floor, charge=charge)


def zero_floor(point: Point, u: Array) -> float:
    """The level below which the objective at ``point`` cannot be told from zero."""
    form, constrained = point.form, point.form.mask(Constraint)
    # Huge multipliers that cancel each other must not raise the floor over a real gap.
    level = form.levelled(u * ~constrained)
    prices = constrained * np.minimum(np.abs(u), 1e4 * level)
    # A norm feels the rounding in all of its entries, whichever way its multiplier points.
    prices = np.where(form.mask(SecondOrderCone | SemidefiniteCone), form.pooled(prices), prices)
    floor = 64 * (prices @ point.error + 8 * EPS * form.magnitude(point.t))
    for atom, rows in form.costs:
        rounding = point.rounding_of(atom, rows)
        if isinstance(atom, Linear):
            floor += 64 * rounding
        else:  # a loss's rounding excuses its own value, and not that of a small term beside it
            value = abs(atom.value(point.t[rows]).sum())
            excused = point.rounding_of(atom, rows, 64) + 64 * atom.resolution()
            floor += rounding + min(value, excused)
    # A huge θ has huge rounding errors, which must not pass for the problem's own.
    own = form.magnitude(np.abs(form.a)) + prices @ np.abs(form.a)
    own += sum(atom.conjugate(prices[rows]).sum() for atom, rows in form.constraints)
    return float(min(floor * (1 + 1e-9), 1e-11 * own) + 1e-150)


@np.errstate(all="ignore")
def certify(form: BlockForm, theta: Array, u: Array, aim: float) -> Bounds:
    """Repair an answer and bound the optimum, trying harder while the gap exceeds ``aim``."""
    point = repair(form, theta, u)
    bounds = bounds_at(point, u)
    if bounds.gap > aim and any(atom.smooth for atom, _ in form.costs):
        # Where an atom is smooth, the point itself says what the multiplier should be.
        implied = u.copy()
        for atom, rows in form.costs:
            if atom.smooth:
                implied[rows] = atom.gradient(point.t[rows])
        bounds = bounds.best(bounds_at(point, implied))
    if bounds.gap > aim and form.mask(Hinge).any():
        bounds = bounds.best(with_point(bounds, off_kinks(point, bounds.u)))
    if bounds.gap > aim and not bounds.lower > 0:
        # An optimum of zero is met only by exact zeros, which no iteration arrives at.
        candidates = [point, *_sparser(point)]
        trials = (with_point(bounds, candidate) for candidate in candidates)
        best, point = min(zip(trials, candidates, strict=True), key=lambda pair: pair[0].upper)
        for start in (np.zeros_like(u), *([bounds.u] if point is not candidates[0] else [])):
            dual = lower_bound(point, start)
            if dual.value > best.lower:
                best = replace(best, u=dual.u, lower=dual.value)
        bounds = replace(bounds.best(best), reason=bounds.reason)
    return bounds


def _sparser(point: Point) -> list[Point]:
    """The point with its small entries set to zero, and the origin."""
    size = np.abs(point.theta)
    levels = (1e-6 * size.max(initial=0.0), np.inf)
    return [Point(point.form, np.where(size <= level, 0.0, point.theta)) for level in levels]
