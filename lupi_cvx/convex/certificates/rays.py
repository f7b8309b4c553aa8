"""Check the rays that show a problem to be infeasible or unbounded.

Each is a bound on a simpler form. It must clear zero by more than the promise lets the constants
move, so that no problem can have both a ray and an optimum.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..atoms import Constraint, Linear
from ..form import BlockForm
from .check import Checker


def feasibility_form(form: BlockForm) -> BlockForm:
    """The constraints and domains alone. Its optimum is 0 if they can be met, and +∞ if not."""
    form = form.with_domains()
    return form.restricted(
        [b.atom if isinstance(b.atom, Constraint) else None for b in form.blocks]
    )


def to_feasibility(form: BlockForm, u: Array) -> Array:
    """The multipliers of ``form`` as those of its feasibility form, where domains are on ``−t``."""
    return np.where(form.has_domain, -u, u)[form.limited]


def from_feasibility(form: BlockForm, ray: Array) -> Array:
    """The inverse, with zero on the other rows."""
    u = np.zeros(len(form.a), dtype=ray.dtype)
    u[form.limited] = np.where(form.has_domain[form.limited], -ray, ray)
    return u


def finiteness_form(form: BlockForm) -> BlockForm:
    """A form that is finite where ``form`` is. The edge of a domain need not belong to it."""
    atoms = (block.atom for block in form.blocks)
    return form.restricted([f if isinstance(f, Constraint) or f.domain else None for f in atoms])


def recession_form(form: BlockForm) -> BlockForm:
    """The form whose objective at ``d`` is the slope of ``form`` far along ``d``.

    The slope of a log-sum-exp is a maximum, which gets unknowns of its own after those of θ.
    """
    flat = replace(form, a=np.zeros_like(form.a)).with_domains()
    if count := len(form.totals):
        flat = replace(flat, A=flat.A.widened(-flat.totalled()))
        n = flat.A.shape[1]
        maxima = sp.eye_array(count, n, k=n - count, format="csr")
        flat = flat.extended(Linear(form.totals), maxima, np.zeros(count))
    return flat.restricted([block.atom.recession() for block in flat.blocks])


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
