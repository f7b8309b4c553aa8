"""Turn a file's claim into a result, believing only what the checker finds again.

The stored bounds can only widen the recomputed ones. They carry what the audit against the user's
own expressions found, which cannot be repeated from the form.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..atoms import Constraint
from ..certificates.bounds import Bounds, zero_floor
from ..certificates.dual import lower_bound
from ..certificates.primal import Point
from ..certificates.rays import farkas_ray, feasibility_form, is_descent_ray, recession_form
from ..result import Result
from ..search import Outcome
from .decoding import Claim

SAME = 1e-6  # multipliers that repair moves by less than this share are kept as stored


@np.errstate(all="ignore")
def recheck(claim: Claim) -> Result:
    """The result that the stored form, point and multipliers support."""
    bounds, ray = Bounds(claim.bounds.theta, claim.bounds.u), None
    if claim.status == "infeasible":
        if (ray := _farkas_ray(claim)) is not None:
            bounds = replace(bounds, u=ray, lower=np.inf)
    elif claim.status == "unbounded":
        if (ray := _descent_ray(claim)) is not None:
            bounds = replace(bounds, upper=-np.inf)
    else:
        bounds = _no_more_than(claim.bounds, _bounds(claim))

    if ray is None and claim.status != "uncertified" and not bounds.gap <= claim.tol:
        bounds = replace(bounds, reason=_refutation(claim, bounds))
    is_plausible = bounds.lower - bounds.floor <= claim.value <= bounds.upper
    # The file does not say whether it was the audit that withheld the certificate.
    outcome = Outcome(bounds, claim.solver, claim.solver_status, ray, claim.status == "uncertified")
    return Result.of(claim.form, outcome, claim.tol, claim.value if is_plausible else None)


def _bounds(claim: Claim) -> Bounds:
    """The bounds at the point as it stands. One that overflowed is no bound."""
    form, theta, u = claim.form, claim.bounds.theta, claim.bounds.u
    bounds, has_point = Bounds(theta, u), np.isfinite(theta).all()
    point = Point(form, theta if has_point else np.zeros_like(theta))
    if not np.isfinite(point.error).all():
        return replace(bounds, reason="the point overflows")
    if claim.bounds.lower > -np.inf and np.isfinite(u).all():
        dual = lower_bound(point, u)
        bounds = replace(bounds, reason=dual.reason)
        if np.isfinite(dual.value):
            bounds = replace(bounds, u=_as_stored(u, dual.u), lower=dual.value)
    if claim.bounds.upper < np.inf and has_point:
        u = np.nan_to_num(bounds.u)
        upper = point.upper_bound(u).value
        floor = _highest_floor(point, u)
        if np.isfinite([upper, floor]).all():
            bounds = replace(bounds, upper=upper, floor=floor)
    return bounds


def _highest_floor(point: Point, u: Array) -> float:
    """The most that the stored floor is believed."""
    form = point.form
    level = form.levelled(u * ~form.mask(Constraint))
    # The writer may have priced rounding with other multipliers than these, so all count a little.
    return zero_floor(point, np.abs(u) + level * form.mask(Constraint))


def _no_more_than(claimed: Bounds, found: Bounds) -> Bounds:
    """The weaker of each bound."""
    certificate = found.certificate
    lower = min(claimed.lower, certificate.lower) if claimed.lower > -np.inf else -np.inf
    upper = max(claimed.upper, certificate.upper) if claimed.upper < np.inf else np.inf
    floor = claimed.floor if 0 <= claimed.floor < np.inf else 0.0
    if not certificate.is_zero:
        floor = min(floor, found.floor)
    elif claimed.certificate.is_zero:  # both find an optimum of zero
        floor = max(floor, abs(lower), abs(upper))
    return Bounds(found.theta, found.u, lower, upper, floor, claimed.reason or found.reason)


def _farkas_ray(claim: Claim) -> Array | None:
    form, u = claim.form, claim.bounds.u
    if not form.constraints or not np.isfinite(u).all():
        return None
    ray = farkas_ray(form, u)
    return None if ray is None or not np.isfinite(ray).all() else _as_stored(u, ray)


def _descent_ray(claim: Claim) -> Array | None:
    form, theta, direction = claim.form, claim.bounds.theta, claim.direction
    if direction is None or not np.isfinite(form.rounding(theta)).all():
        return None
    if not np.isfinite(theta).all() or not Point(feasibility_form(form), theta).is_feasible():
        return None
    return direction if is_descent_ray(recession_form(form), direction) else None


def _as_stored(stored: Array, repaired: Array) -> Array:
    is_same = np.allclose(stored, repaired, 0, SAME * np.abs(repaired).max(initial=0.0))
    return stored if is_same else repaired


def _refutation(claim: Claim, bounds: Bounds) -> str:
    if claim.status != "optimal":
        fault = "its ray does not check"
    elif bounds.upper == np.inf:
        fault = "its point gives no bound"
    else:
        fault = bounds.reason or f"the relative gap is {bounds.gap:.1e}"
    return f"the file says {claim.status}, but {fault}"
