"""Check the rays that show a problem to be infeasible or unbounded."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, quotient
from ..atoms import Constraint, Linear, LogSumExp, Nonpositive
from ..form import BlockForm
from ..linalg.rank import independent_columns
from .dual import lower_bound
from .primal import Point


def feasibility_form(form: BlockForm) -> BlockForm:
    """The constraints alone. Its optimum is 0 if they can be met, and +∞ if not."""
    return form.restricted(
        [b.atom if isinstance(b.atom, Constraint) else None for b in form.blocks]
    )


@np.errstate(all="ignore")
def farkas_ray(form: BlockForm, u: Array) -> Array | None:
    """Repair ``u`` into a proof that no point meets the constraints, or return None."""
    rows = form.mask(Constraint)
    feasibility = feasibility_form(form)
    bound = lower_bound(Point(feasibility, np.zeros(form.A.shape[1])), u[rows])
    if not bound.value > 0:
        return None
    ray = np.zeros(len(u))
    ray[rows] = bound.u / np.abs(bound.u).sum()
    # Repair leaves specks of rounding on rows that take no part in the conflict.
    heft = np.abs(ray) * (form.row_norms + (form.row_norms == 0))
    ray[form.pooled(heft) < 4 * EPS * heft.max()] = 0
    return ray


def recession_form(form: BlockForm) -> BlockForm:
    """The form whose objective at ``d`` is the slope of ``form`` far along ``d``.

    The slope of a log-sum-exp is a maximum, which gets unknowns of its own after those of θ.
    """
    flat = replace(form, a=np.zeros_like(form.a))
    flat = flat.restricted([b.atom.recession() or Nonpositive(b.atom.size) for b in form.blocks])
    for block, rows in form:
        if isinstance(block.atom, LogSumExp):
            count = block.atom.units
            at = np.arange(rows.start, rows.stop), np.repeat(np.arange(count), block.atom.dim)
            maxima = sp.csr_array((-np.ones(block.atom.size), at), shape=(len(flat.a), count))
            flat = replace(flat, A=flat.A.widened(maxima))
            own = sp.eye_array(count, flat.A.shape[1], k=flat.A.shape[1] - count, format="csr")
            flat = flat.extended(Linear(block.atom.weight), own, np.zeros(count))
    return flat


@np.errstate(all="ignore")
def is_descent_ray(recession: BlockForm, d: Array) -> bool:
    """Whether the objective falls without end along ``d`` while the constraints keep holding."""
    point = Point(recession, d)
    slope = point.upper_bound(np.zeros(len(point.t))).value
    size = recession.magnitude(point.error / EPS)
    if not slope < -1e-9 * size:
        return False
    # Rows that vanish only to rounding must be exactly dependent, or the fall ends after all.
    flat = recession.mask(Constraint) & (quotient(np.abs(point.t), point.error) <= 1)
    basis = independent_columns(recession.A, sp.eye_array(len(flat), format="csr")[flat], d != 0)
    return basis is not None and not basis[d != 0].all()
