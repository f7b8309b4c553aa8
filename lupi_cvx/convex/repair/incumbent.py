"""The best point and the best multipliers that the checker has passed so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .. import clock
from ..arrays import EPS, Array
from ..certificates.bounds import Audit, Bounds
from ..certificates.check import NO_MULTIPLIERS, NO_POINT, Checker, Point, Side
from ..form import BlockForm
from . import dual, primal
from .loosening import loosened, off_binding_rows

LARGE = 200_000  # entries; beyond this, exact sums are the last resort
WIDE = 2000  # rows and unknowns of a sparse form whose factors take longer than its solve
GRACE = 2  # repairs that are still tried once the time is up

Auditor = Callable[[Array], Audit]


class Incumbent:
    """Offers candidates to the checker until the bounds are within ``aim`` of each other.

    ``auditor`` sets each point that passes against the user's own expressions.
    """

    def __init__(
        self,
        form: BlockForm,
        aim: float,
        atol: float | None = None,
        auditor: Auditor = lambda theta: Audit(),
    ) -> None:
        self.form, self.aim, self.atol, self.auditor = form, aim, atol, auditor
        self.checker, self.bounds = Checker(form), Bounds.unknown(form)
        dense = sum(panel.matrix.size for panel in form.A.panels)
        joining = np.count_nonzero(form.A.widths > 1)
        self.is_wide = not dense and joining > WIDE and np.count_nonzero(form.ridge) > WIDE
        self.is_large = self.is_wide or dense + form.A.sparse.nnz > LARGE
        self.audit, self.worth = Audit(), np.inf
        self.point: Point | None = None
        self.upper: Side | None = None
        self.lower: Side | None = None
        self.dual_fault: str | None = None  # why no solver's multipliers have passed, if none has

    @property
    def is_closed(self) -> bool:
        return self.bounds.certificate.closes(self.aim, self.atol)

    @property
    def is_tight(self) -> bool:
        """Closed, and not by the default ``atol`` alone unless the optimum is as small as that."""
        bounds = self.bounds.certificate
        is_lost = self.atol is not None or bounds.least < bounds.floor / 1000
        return self.is_closed and (is_lost or bounds.gap <= self.aim)

    @np.errstate(all="ignore")
    def offer(self, theta: Array, u: Array, solver: str = "") -> None:
        """Take what can be had from an answer of this solver."""
        if solver == "newton" and not self.is_large:  # it usually passes even with quick sums
            point, bound = self._offer_point(theta, exact=False)
            for candidate in loosened(self.form, point) if bound == np.inf else ():
                point = self._offer_point(candidate, exact=False)[0]
            self._offer_multipliers(point, u)
        is_vertex = solver == "HIGHS"
        for exact in (False, True) if self.is_large else (True,):
            if self.is_tight or (exact and self.is_large and clock.expired()):
                return
            point, bound = self._offer_point(theta, exact)
            point = point if bound < np.inf else self._repair_point(point, u, is_vertex)
            if self.is_tight:
                return
            # Each pass starts from the solver's u: the room that quick sums need is dear.
            theta, side = point.theta, self._offer_multipliers(point, u)
            if side.bound == -np.inf and not exact and dual.curved(self.form).any():
                # Next to a curved edge, the room for a quick sum is dearer than an exact sum.
                side = self._offer_multipliers(point._replace(exact=True), u)
            if self.is_tight:
                return
            doubt = np.abs(side.near.mid) @ point.t.radius
            if not exact and bound < np.inf and doubt > self.aim * abs(side.bound):
                continue  # no repair can win back what the quick sums lose
            is_early = solver == "newton" and bound < np.inf and self._is_early(point, side)
            if is_early and self.is_wide:  # more steps cost less than one factorization
                self._offer_multipliers(point, dual.implied(self.form, theta, u))
                return
            side = self._repair_multipliers(point, u, side, is_vertex)
            self._polish(point, side.near.mid if side.near.mid.any() else u)
            if is_early and self._is_early(point, side):  # exact sums would change nothing
                return

    def _is_early(self, point: Point, lower: Side) -> bool:
        """Whether the gap is the answer's own, and not that of the bounds on its rounding."""
        if not (self.upper and 0 < self.bounds.gap < np.inf):
            return False
        t = point.t.mid
        own = self.form.objective(t) - dual.lagrangian(self.form, t, lower.near.mid)
        return own > 0.9 * (self.upper.bound - lower.bound)

    def _repair_point(self, best: Point, u: Array, is_vertex: bool) -> Point:
        """Try each way in turn, until the bound is next to the raw answer's value."""
        bound, exact, value = np.inf, best.exact, self.form.objective(best.t.mid)
        ways = primal.ways(self.form, best.theta, u, is_vertex)
        if self.is_large:
            ways[:0] = loosened(self.form, best), off_binding_rows(self.form, self.checker.A, best)
        for way in ways:
            for candidate in _in_time(way):
                point, found = self._offer_point(candidate, exact)
                best, bound = (point, found) if found < bound else (best, bound)
                if found < np.inf:
                    break
            if bound <= value + self.aim * abs(value) / 2 or self.is_tight or clock.expired():
                break
        return best

    def _repair_multipliers(self, point: Point, u: Array, best: Side, is_vertex: bool) -> Side:
        """The same for multipliers, whose raw value is the Lagrangian's."""
        form = self.form
        value = dual.lagrangian(form, point.t.mid, form.clip(u))
        for k, way in enumerate(dual.ways(form, point.theta, u, is_vertex)):
            if best.bound >= value - self.aim * abs(value) / 2 or self.is_tight:
                break
            if k == 2 and form.A.panels and best.bound > -np.inf:
                break  # there is room inside, so a dense linear program would find no face
            for candidate in () if k and clock.expired() else _in_time(way):
                side = self._offer_multipliers(point, candidate)
                best = side if side.bound > best.bound else best
                if side.bound > -np.inf:
                    break
        if best.bound > -np.inf:
            self.dual_fault = ""
        elif self.dual_fault is None:
            self.dual_fault = self.lower.reason  # type: ignore[union-attr]
        return best

    def _polish(self, point: Point, u: Array) -> None:
        """Try what no iteration arrives at: exact gradients, exact zeros, and rows off kinks."""
        form, (theta, *_, exact) = self.form, point
        if not self.is_tight and any(atom.smooth for atom, _ in form.costs):
            self._offer_multipliers(point, dual.implied(form, theta, u))
        for candidate in () if self.is_tight else _in_time(primal.off_kinks(form, theta, u)):
            if self._offer_point(candidate, exact)[1] < np.inf:
                break
        if not self.is_tight and not self.bounds.certificate.least:  # the optimum may be zero
            self._offer_multipliers(point, np.zeros(len(u)))
            u = np.where(np.abs(u) > EPS * form.levelled(u), u, 0.0)
            if not self.is_tight:
                self._offer_multipliers(point, u)
            for rounded in primal.sparser(form, theta):
                if not self.is_tight:
                    self._offer_multipliers(self._offer_point(rounded, exact)[0], u)

    def _offer_point(self, theta: Array, exact: bool) -> tuple[Point, float]:
        point = self.checker.point(theta, exact)
        side = self.checker.upper(point)
        audit = self.auditor(theta) if side.bound < np.inf else Audit()
        if audit.objection:
            side = side._replace(bound=np.inf, reason=audit.objection)
        worth = side.bound
        if audit.value is not None:  # a point where the user's own expressions lose digits is worse
            worth += abs(audit.value - side.bound) + audit.discrepancy(np.zeros(len(point.size)))
        if self.upper is None or worth < self.worth or _says_more(side, self.upper):
            self.point, self.upper, self.audit, self.worth = point, side, audit, worth
            self._join()
        return point, worth

    def _offer_multipliers(self, point: Point, u: Array) -> Side:
        side = self.checker.lower(point, dual.or_zero(self.form, point.t.mid, u))
        if self.lower is None or side.bound > self.lower.bound or _says_more(side, self.lower):
            self.lower = side
            self._join()
        return side

    def _join(self) -> None:
        if self.point is not None and self.upper is not None and self.lower is not None:
            bounds = Bounds.between(self.form, self.point, self.lower, self.upper)
            self.bounds = bounds.audited(self.form, self.point, self.audit)
            if self.dual_fault and not (self.bounds.reason or self.is_closed):
                self.bounds = replace(self.bounds, reason=self.dual_fault)


def _says_more(new: Side, old: Side) -> bool:
    """Whether ``new`` gives a cause for a bound that is still missing."""
    return old.reason in (NO_POINT, NO_MULTIPLIERS) and new.reason not in ("", old.reason)


def _in_time(candidates: Iterable[Array]) -> Iterable[Array]:
    with suppress(np.linalg.LinAlgError):  # a repair that breaks down has no more to offer
        for k, candidate in enumerate(candidates, start=1):
            yield candidate
            if k >= GRACE and clock.expired():
                return
