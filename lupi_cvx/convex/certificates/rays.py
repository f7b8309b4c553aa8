"""Check the rays that show a problem to be infeasible or unbounded.

Each is a bound on a simpler form. It must clear zero by more than the promise lets the constants
move, so that no problem can have both a ray and an optimum.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..atoms import Constraint, Linear, LogSumExp, Nonpositive
from ..form import BlockForm
from .check import Checker


def feasibility_form(form: BlockForm) -> BlockForm:
    """The constraints alone. Its optimum is 0 if they can be met, and +∞ if not."""
    return form.restricted(
        [b.atom if isinstance(b.atom, Constraint) else None for b in form.blocks]
    )


def recession_form(form: BlockForm) -> BlockForm:
    """The form whose objective at ``d`` is the slope of ``form`` far along ``d``.

    The slope of a log-sum-exp is a maximum, which gets unknowns of its own after those of θ.
    """
    flat = replace(form, a=np.zeros_like(form.a))
    flat = flat.restricted([b.atom.recession() or Nonpositive(b.atom.size) for b in form.blocks])
    if weights := [b.atom.weight for b in form.blocks if isinstance(b.atom, LogSumExp)]:
        flat = replace(flat, A=flat.A.widened(-form.units_of(LogSumExp)))
        count, n = sum(map(len, weights)), flat.A.shape[1]
        maxima = sp.eye_array(count, n, k=n - count, format="csr")
        flat = flat.extended(Linear(np.concatenate(weights)), maxima, np.zeros(count))
    return flat


@np.errstate(all="ignore")
def farkas_ray(feasibility: Checker, u: Array) -> Array | None:
    """Multipliers next to ``u`` that show that no point meets the constraints, or None."""
    side = feasibility.lower(feasibility.point(np.zeros(feasibility.A.shape[1])), u)
    return side.near.mid if side.bound > side.near.size @ feasibility.allowed_rows else None


@np.errstate(all="ignore")
def is_descent_ray(recession: Checker, d: Array) -> bool:
    """Whether the objective falls without end along ``d`` while the constraints keep holding."""
    side = recession.upper(recession.point(d))
    return bool(side.bound < -side.near.size @ recession.allowed_costs)
