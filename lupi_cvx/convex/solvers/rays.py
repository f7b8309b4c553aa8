"""Look for the rays that show a problem to be infeasible or unbounded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..atoms import Constraint, Linear, Nonpositive, Zero
from ..certificates.primal import repair
from ..certificates.rays import farkas_ray, feasibility_form, is_descent_ray, recession_form
from ..form import BlockForm
from . import external
from .scaling import rescale


def find_farkas_ray(form: BlockForm) -> Array | None:
    """A checked ray of multipliers, on as few rows as could be found."""
    if not form.constraints:
        return None
    u = np.zeros(len(form.a))
    for candidate in _farkas_candidates(feasibility_form(form)):
        u[form.mask(Constraint)] = candidate
        if (ray := farkas_ray(form, u)) is not None:
            return ray
    return None


def _farkas_candidates(form: BlockForm) -> Iterator[Array]:
    scaled = rescale(form)
    m = len(form.a)
    relaxed = _least_relaxation(scaled.form)
    # A simplex method ends on a vertex, which names at most one row more than there are unknowns.
    vertex = [(relaxed, "HIGHS")] if form.mask(Nonpositive | Zero).all() else []
    for trial, solver in [*vertex, (relaxed, "CLARABEL"), (scaled.form, "CLARABEL")]:
        u = external.run(trial, solver).u
        if u is not None:
            size = scaled.form.pooled(np.abs(u[:m]))
            for small in (1e-6, 1e-10, 0.0):
                yield np.where(size > small * size.max(), u[:m], 0.0) / scaled.rows


def _least_relaxation(form: BlockForm) -> BlockForm:
    """Minimise the τ ≥ −1 by which every inequality is relaxed; its multipliers are sparse."""
    relax = sp.csr_array(-1.0 * form.mask(Nonpositive)[:, None])
    form = replace(form, A=form.A.widened(relax))
    tau = sp.eye_array(1, form.A.shape[1], k=form.A.shape[1] - 1, format="csr")
    form = form.extended(Linear(np.ones(1)), tau, np.zeros(1))
    return form.extended(Nonpositive(1), -tau, -np.ones(1))


@np.errstate(all="ignore")
def find_feasible_point(form: BlockForm) -> Array | None:
    """A point that meets the constraints."""
    if not form.constraints:
        return np.zeros(form.A.shape[1])
    form = feasibility_form(form)
    scaled = rescale(form)
    theta = scaled.restored(external.run(scaled.form, "CLARABEL")).theta
    if theta is None:
        return None
    point = repair(form, theta, np.zeros(len(form.a)))
    return point.theta if point.is_feasible() else None


@np.errstate(all="ignore")
def find_descent_ray(form: BlockForm) -> Array | None:
    """A checked direction along which the objective falls without end."""
    recession = recession_form(form)
    scaled = rescale(recession)
    n = recession.A.shape[1]
    box = sp.vstack([sp.eye_array(n), -sp.eye_array(n)], format="csr")
    d = external.run(
        scaled.form.extended(Nonpositive(2 * n), box, -np.ones(2 * n)), "CLARABEL"
    ).theta
    # A true ray runs out to the box, and what is small beside that is the solver's residue.
    if d is None or np.abs(d).max(initial=0.0) < 0.5:
        return None
    for small in (1e-3, 1e-6):
        guess = np.where(np.abs(d) > small, d, 0.0) * scaled.columns
        ray = repair(recession, guess, np.zeros(len(recession.a))).theta
        if np.abs(ray / scaled.columns).max() > 0.25 and is_descent_ray(recession, ray):
            return ray / np.abs(ray).max()
    return None
