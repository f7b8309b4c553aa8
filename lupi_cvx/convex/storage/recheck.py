"""Judge a file's claim by the checker alone: nothing is solved, repaired or searched for.

The stored bounds can only widen the recomputed ones. They carry what the audit against the user's
own expressions found, which cannot be repeated from the form.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..certificates.bounds import Bounds, Outcome
from ..certificates.check import Checker
from ..certificates.rays import (
    farkas_ray,
    feasibility_form,
    finiteness_form,
    from_feasibility,
    is_descent_ray,
    recession_form,
    to_feasibility,
)
from ..form import BlockForm
from .decoding import Claim

SAME = 1e-6  # multipliers that the checker moves by less than this share are kept as stored
SAME_GAP = 1e-11  # quick sums will do if they come this near the stored gap


@np.errstate(all="ignore")
def recheck(claim: Claim) -> Outcome:
    """What the stored form, point and multipliers support."""
    theta, u = claim.bounds.theta, claim.bounds.u
    bounds, ray = Bounds(theta, u), None
    if claim.status == "infeasible":
        if (ray := _farkas_ray(claim.form, u)) is not None:
            bounds = replace(bounds, u=ray, lower=np.inf)
    elif claim.status == "unbounded":
        if (ray := _descent_ray(claim.form, theta, claim.direction)) is not None:
            bounds = replace(bounds, upper=-np.inf)
    else:
        aim = min(claim.tol, claim.bounds.gap + SAME_GAP)
        bounds = _no_more_than(claim, Bounds.at(_checker(claim.form), theta, u, aim))

    holds = ray is not None or bounds.certificate.closes(claim.tol, claim.atol)
    if not holds and claim.status != "uncertified":
        bounds = replace(bounds, reason=_refutation(claim, bounds))
    # The file does not say whether it was the audit that withheld the certificate.
    return Outcome(bounds, claim.solver, claim.solver_status, ray, claim.status == "uncertified")


def _checker(form: BlockForm) -> Checker:
    """With probes and primes that the file's author could not foresee."""
    return Checker(form, seed=None)


def _no_more_than(claim: Claim, found: Bounds) -> Bounds:
    """The weaker of each bound, and of the rounding levels."""
    said, own, mark = claim.bounds, found.certificate, (claim.tol, claim.atol)
    found = replace(found, u=_as_stored(said.u, found.u), reason=said.reason or found.reason)
    weaker = replace(
        found,
        lower=min(said.lower, own.lower) if said.lower > -np.inf else -np.inf,
        upper=max(said.upper, own.upper) if said.upper < np.inf else np.inf,
        floor=min(said.floor, own.floor) if said.floor >= 0 else 0.0,
    )
    # The writer's own rounding level cannot be believed, and is not needed if ours will do.
    agree = max(said.lower, own.lower) <= min(said.upper, own.upper)
    both_close = said.certificate.closes(*mark) and own.closes(*mark)
    return found if agree and both_close and not weaker.certificate.closes(*mark) else weaker


def _farkas_ray(form: BlockForm, u: Array) -> Array | None:
    if not len(form.limited):
        return None
    found = farkas_ray(_checker(feasibility_form(form)), to_feasibility(form, u))
    return None if found is None else _as_stored(u, from_feasibility(form, found))


def _descent_ray(form: BlockForm, theta: Array, direction: Array | None) -> Array | None:
    feasibility = _checker(finiteness_form(form))
    if direction is None or feasibility.upper(feasibility.point(theta)).bound == np.inf:
        return None
    return direction if is_descent_ray(_checker(recession_form(form)), direction) else None


def _as_stored(stored: Array, moved: Array) -> Array:
    is_same = np.allclose(stored, moved, 0, SAME * np.abs(moved).max(initial=0.0))
    return stored if is_same else moved


def _refutation(claim: Claim, bounds: Bounds) -> str:
    if claim.status != "optimal":
        fault = "its ray does not check"
    elif bounds.upper == np.inf:
        fault = "its point gives no bound"
    else:
        fault = bounds.reason or f"its bounds are {bounds.upper - bounds.lower:.1e} apart"
    return f"the file says {claim.status}, but {fault}"
