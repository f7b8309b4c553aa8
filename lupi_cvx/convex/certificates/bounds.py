"""Two bounds on the optimum, and the test that they are close enough."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, finite
from ..form import BlockForm
from .check import Checker, Point, Side
from .level import expanded_level, rounding_level


@dataclass(frozen=True)
class Certificate:
    """``lower ≤ optimum ≤ upper``, in the sign of the problem as written.

    Attributes
    ----------
    lower, upper : float
        The bounds, with rounding allowed for. A bound that could not be had is infinite.
    floor : float
        The rounding level of the terms and binding rows at the answer: the default ``atol``.
    """

    lower: float
    upper: float
    floor: float = 0.0

    @property
    def is_zero(self) -> bool:
        """Whether the bounds enclose zero and lie within the floor."""
        return -self.floor <= self.lower <= 0 <= self.upper <= self.floor

    @property
    def least(self) -> float:
        """The least magnitude that the optimum can have."""
        return max(self.lower, -self.upper, 0.0)

    @property
    def gap(self) -> float:
        """``(upper − lower) / |optimum|`` at its worst; 0 for an optimum of zero."""
        if self.is_zero:
            return 0.0
        width = self.upper - self.lower
        return width / self.least if self.least and np.isfinite(width) else np.inf

    def closes(self, tol: float, atol: float | None = None) -> bool:
        """Whether ``upper − lower ≤ tol·|optimum| + atol``, which is what "optimal" means."""
        width = self.upper - self.lower
        allowed = tol * self.least + (self.floor if atol is None else atol)
        return bool(width < np.inf and width <= allowed)

    def signed(self, sign: int) -> Certificate:
        """The bounds on ``sign · optimum``."""
        return self if sign == 1 else Certificate(0.0 - self.upper, 0.0 - self.lower, self.floor)


class Audit(NamedTuple):
    """What the user's own expressions say at a point. It can only widen a bound, or void it."""

    objection: str = ""  # a constraint that the point breaks, or a domain that it leaves
    value: float | None = None  # of the objective, as a minimization
    discrepancy: Callable[[Array], float] = lambda u: 0.0  # what the differences are worth at u


@dataclass(frozen=True, eq=False)
class Bounds:
    """A point, multipliers and their bounds, for the form as a minimization."""

    theta: Array
    u: Array
    lower: float = -np.inf
    upper: float = np.inf
    floor: float = 0.0
    reason: str = ""  # why a bound is missing
    value: float | None = None  # of the user's own objective at θ, if that was audited
    widening: float = 0.0  # what the audit added to the gap

    @classmethod
    def unknown(cls, form: BlockForm) -> Bounds:
        m, n = form.A.shape
        return cls(np.full(n, np.nan), np.broadcast_to(np.nan, m))

    @classmethod
    def at(cls, checker: Checker, theta: Array, u: Array, aim: float) -> Bounds:
        """The bounds of an answer as it stands. Exact sums are used if quick ones miss ``aim``."""
        has_point, best = np.isfinite(theta).all(), cls(theta, u)
        for exact in (False, True):
            point = checker.point(theta if has_point else np.zeros(len(theta)), exact)
            upper = checker.upper(point)
            upper = upper if has_point else upper._replace(bound=np.inf, reason="")
            lower = checker.lower(point, u)
            lower = lower if has_point else lower._replace(reason="")
            best = min(cls.between(checker.form, point, lower, upper), best, key=lambda b: b.gap)
            if best.gap <= aim:
                break
        return replace(best, theta=theta)

    @classmethod
    @np.errstate(all="ignore")
    def between(cls, form: BlockForm, point: Point, lower: Side, upper: Side) -> Bounds:
        """Join two sides into bounds for one and the same problem; ``upper`` is at ``point``."""
        low, high, floor, u = lower.bound, upper.bound, 0.0, lower.near.mid
        if np.isfinite([low, high]).all():
            # Each side may have moved some constants, and the other must hold for those too.
            drift = 2 * float(lower.near.size @ upper.drift + upper.near.size @ lower.drift)
            # A status also speaks of the point as it stands.
            value = form.objective(point.t.mid)
            low, high = min(low - drift, value), max(high + drift, value)
            floor = rounding_level(form, point, u)
        return cls(point.theta, u, low, high, floor, upper.reason or lower.reason)

    @np.errstate(all="ignore")
    def audited(self, form: BlockForm, point: Point, audit: Audit) -> Bounds:
        """The bounds, widened to hold the user's own value and its differences from the form."""
        if audit.value is None or self.upper == np.inf:
            return self
        error, floor = audit.discrepancy(finite(self.u)), self.floor
        low, high = min(self.lower - error, audit.value), max(self.upper, audit.value) + error
        widening = high - self.upper + max(error, self.lower - low)
        if floor < 4 * widening and self.upper - self.lower <= floor:
            # The expressions have rounding errors of their own, even where a loss is zero.
            most = rounding_level(form, point, self.u, whole=True)
            most += expanded_level(form, point) if self.certificate.is_zero else 0.0
            floor = min(floor + 2 * widening, most)
        return Bounds(self.theta, self.u, low, high, floor, self.reason, audit.value, widening)

    @property
    def certificate(self) -> Certificate:
        if not self.lower <= self.upper:  # one of them is wrong, so trust neither
            return Certificate(-np.inf, np.inf)
        return Certificate(self.lower, self.upper, self.floor)

    @property
    def gap(self) -> float:
        return self.certificate.gap


@dataclass(frozen=True, eq=False)
class Outcome:
    """Checked bounds, and the checked ``ray`` behind them if both are the same infinity.

    ``doubted`` says that the form may differ from the problem as written by too much to certify.
    """

    bounds: Bounds
    solver: str
    claim: str = ""
    ray: Array | None = None
    doubted: bool = False
