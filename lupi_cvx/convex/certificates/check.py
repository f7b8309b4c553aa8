"""Weak duality in floating point: the one place where a bound is established.

For every θ that meets the constraints, and every u in the conjugates' domains with ``A'u = 0``,

    u't − Σ f_k*(u_k)  ≤  optimum  ≤  Σ f_k(t_k),    t = Aθ + a.

A float seldom meets an equation. So each side encloses an exact solution of its equations in a
small box, tests the whole box against the sets, and takes the worst value on it.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array
from ..atoms import Ball, Cone, Linear, LinearConstraint, Nonpositive, Quadratic, Zero
from ..form import BlockForm
from ..intervals import Interval, total
from .constants import NEAR
from .equations import MANY, DependentError, Equations, NoBoundError, allowance
from .matrix import Matrix, Sparse
from .room import on_totals, room_for_multipliers, room_for_point

TIGHT = 16 * EPS  # an inequality with less slack, for its size, is held as an equation
AFFORDABLE = 30_000  # dense entries that are summed exactly even in a quick check

NO_POINT = "no point was found that meets the constraints exactly"
NO_MULTIPLIERS = "no multipliers were found that are exactly dual feasible"
DEPENDENT_ROWS = "some constraints are nearly but not exactly dependent; drop the redundant ones"
DEPENDENT_COLUMNS = "some columns are nearly but not exactly dependent"


class Side(NamedTuple):
    """One bound, or why it is infinite.

    It rests on an exact point, or exact multipliers, in the box ``near``. Those fit a problem
    whose right-hand sides, or whose costs, differ from the stored ones by at most ``drift``.
    """

    bound: float
    near: Interval
    drift: Array
    reason: str = ""


class Point(NamedTuple):
    """θ, a box around ``t = Aθ + a``, and the size of the sums behind each row."""

    theta: Array
    t: Interval
    size: Array
    exact: bool


class Checker:
    """Bounds for one form. A ``seed`` of None draws probes that nobody can foresee."""

    def __init__(self, form: BlockForm, seed: int | None = 0) -> None:
        self.form, self.A, self.seed = form, Matrix.of(form.A), seed

    @cached_property
    def allowed_rows(self) -> Array:
        """How far each row's constant may move."""
        return allowance(self.form.a * self.form.mask(LinearConstraint))

    @cached_property
    def allowed_costs(self) -> Array:
        """How far each unknown's linear cost may move."""
        for atom, rows in self.form.costs:
            if isinstance(atom, Linear):
                terms = self.A[np.arange(self.A.shape[0])[rows]].T
                cost = terms.times(Interval.exact(atom.weight))[0]
                return allowance(np.fmax(np.abs(cost.mid) - cost.radius, 0))
        return np.zeros(self.A.shape[1])

    @np.errstate(all="ignore")
    def point(self, theta: Array, exact: bool = True) -> Point:
        """Evaluate θ. Without ``exact``, here and in its bounds, sums are quicker and looser."""
        product, size = self.A.times(Interval.exact(theta))
        a = self.form.a
        t = self.A.exactly(theta, a) if exact else product.plus(Interval.exact(a))
        return Point(theta, t, size + np.abs(a), exact)

    @np.errstate(all="ignore")
    def upper(self, point: Point) -> Side:
        """At least the objective at a feasible point next to ``point``."""
        drift = np.zeros(len(point.size))
        try:
            near, t = self._feasible(point, drift)
        except (NoBoundError, np.linalg.LinAlgError) as error:
            reason = DEPENDENT_ROWS if isinstance(error, DependentError) else NO_POINT
            return Side(np.inf, Interval.exact(point.theta), drift, reason)
        values = [atom.value_above(t.at(rows)) for atom, rows in self.form.costs]
        bound = _sum_above(values)
        is_outside = bound == np.inf and self.form.has_domain.any()
        return Side(bound, near, drift, NO_POINT if is_outside else "")

    @np.errstate(all="ignore")
    def lower(self, point: Point, u: Array) -> Side:
        """At most the dual objective at feasible multipliers next to ``u``, for any ``point``."""
        try:
            near, drift = self._dual_feasible(point, u)
        except (NoBoundError, np.linalg.LinAlgError) as error:
            is_dependent = isinstance(error, DependentError) and not any(
                atom.has_curved_dual for atom, _ in self.form.atoms
            )
            reason = DEPENDENT_COLUMNS if is_dependent else NO_MULTIPLIERS
            return Side(-np.inf, Interval.exact(u), np.zeros(len(point.theta)), reason)
        t, atoms = point.t, self.form.atoms
        values = [-f.lagrangian_below(near.at(rows), t.mid[rows]) for f, rows in atoms]
        # The Lagrangian has the same value at every θ, but for the drift in A'u.
        errors = [near.size * t.radius, np.abs(point.theta) * drift]
        return Side(0.0 - _sum_above(values + errors), near, drift)

    def _feasible(self, point: Point, drift: Array) -> tuple[Interval, Interval]:
        """A box with a feasible point in it, and one around that point's arguments."""
        form, (theta, t, size, exact) = self.form, point
        near, one_sided = Interval.exact(theta), form.mask(Nonpositive)
        held = form.mask(Zero) | (one_sided & ~(t.mid + t.radius < -TIGHT * size))
        if not form.mask(Zero | Cone).any() and (t.at(held).ends[1] <= 0).all():
            held[:] = False  # nothing needs to move
        if (edge := self._on_edges(t, size)).any() and (held.any() or (t.ends[0][edge] < 0).any()):
            held |= edge
        if not exact and len(at := np.flatnonzero(held)):
            t = Interval(t.mid.copy(), t.radius.copy())
            near_rows = self.A[at]
            # The error in a row that stays held widens the step, which the next rows must absorb.
            entries = sum(M.size for _, M, _ in near_rows.panels)
            dense = entries <= AFFORDABLE and bool((t.mid[at] >= -TIGHT * size[at]).any())
            t.mid[at], t.radius[at] = near_rows.exactly(theta, form.a[at], dense)
            held &= ~(one_sided & (t.mid + t.radius < -TIGHT * size))
        for atom, rows in form.constraints:
            if isinstance(atom, Cone):  # rows that vanish may name the face that it lies on
                outside = np.repeat(~atom.contains(t.at(rows)), atom.dim)
                held[rows] = outside & (np.abs(t.mid[rows]) <= TIGHT * size[rows])
        if len(at := np.flatnonzero(held)):
            equations = Equations(self.A[at], form.a[at], self.allowed_rows[at], one_sided[at])
            if not (equations.drift(Interval.exact(t.mid[at])) <= NEAR * size[at]).all():
                raise NoBoundError
            room = room_for_point(form, theta, t.mid, held)
            step, drift[at] = equations.solution_near(theta, t.at(at), room, exact, self._rng())
            if step.size.any():
                near, t = near.plus(step), t.plus(self.A.times(step)[0])
            t = Interval(np.where(held, 0.0, t.mid), np.where(held, 0.0, t.radius))
        if not all(atom.contains(t.at(rows)).all() for atom, rows in form.constraints):
            raise NoBoundError
        return near, t

    def _on_edges(self, t: Interval, size: Array) -> Array:
        """The rows that are zero to rounding, in the costs whose domain ends there."""
        edge = np.zeros(len(size), dtype=bool)
        for atom, rows in self.form.costs:
            if (
                isinstance(atom.domain, Nonpositive)
                and np.isfinite(atom.value(0 * size[rows])).all()
            ):
                edge[rows] = np.abs(t.mid[rows]) <= TIGHT * size[rows]
        return edge

    def _dual_feasible(self, point: Point, u: Array) -> tuple[Interval, Array]:
        """A box with dual feasible multipliers in it, and the drift in their ``A'u``."""
        form, u, equations = self.form, u.copy(), self._dual_equations
        if not np.isfinite(u).all():
            raise NoBoundError
        if len(form.totals) > MANY and not point.exact:
            u = on_totals(form, u)
        for atom, rows in form.atoms:
            u[rows] = np.clip(u[rows], *atom.limits)
        E, e = equations.E, equations.e
        if point.exact:
            residual = E.exactly(u, e)
        else:
            residual = E.times(Interval.exact(u))[0].plus(Interval.exact(e))
        room = room_for_multipliers(form, point.t.mid, u)
        step, drift = equations.solution_near(u, residual, room, point.exact, self._rng())
        near = Interval.exact(u).plus(step)
        if not all(atom.admits(near.at(rows)) for atom, rows in form.atoms):
            raise NoBoundError
        return near, drift[: len(point.theta)]

    @cached_property
    def _dual_equations(self) -> Equations:
        """``A'u = 0``, and below it the equations that make multipliers add up to their totals."""
        form, n = self.form, self.A.shape[1]
        e, E = np.zeros(n), self.A.T
        if len(form.totals):
            E, e = E.stacked(Sparse.of(form.totalled()).T), np.concatenate([e, -form.totals])
        allowed = np.concatenate([self.allowed_costs, np.zeros(len(e) - n)])
        is_flat = all(atom.smooth and atom.dim == 1 for atom, _ in form.atoms)
        one_sided, is_free = np.zeros(len(e), dtype=bool), form.mask(Quadratic | Ball)
        return Equations(E, e, allowed, one_sided, is_flat, is_free, form.row_norms)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def _sum_above(terms: list[Array]) -> float:
    """At least the sum; infinite if anything overflowed on the way."""
    flat = np.concatenate([np.zeros(0), *terms])
    bound = float(total(flat) + 2 * EPS * np.abs(flat).sum())
    return bound if np.isfinite(bound) else np.inf
