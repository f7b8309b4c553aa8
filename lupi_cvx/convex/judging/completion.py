"""Optimize the unknowns that a given point leaves out."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient
from ..atoms import Cone, Constraint, Linear, Nonpositive
from ..certificates.bounds import Bounds
from ..form import BlockForm
from ..search import search


class Completion(NamedTuple):
    """A whole point, and what is known about every other way to complete it."""

    theta: Array
    lower: float  # no completion has a smaller objective
    impossible: bool  # no completion meets the constraints
    settled: Array  # the rows that the given entries decide on their own

    def rules_out(self, violation: Array) -> bool:
        """Whether every other completion breaks some constraint too."""
        return self.impossible or bool(violation[self.settled].any())


def complete(form: BlockForm, theta: Array, tol: float) -> Completion:
    """Fill the NaN entries of θ with their best values."""
    free = np.isnan(theta)
    fixed = form.fixed(theta, free)
    # What the given entries break on their own is for the caller to judge.
    settled = ~form.pooled(fixed.A.abs_matvec(free) > 0)
    fixed = replace(fixed, a=np.where(settled, form.nearest(fixed.a), fixed.a))
    bounds = search(fixed, "auto", tol).bounds
    impossible = bounds.lower == np.inf
    if bounds.upper == np.inf:
        # The least violation may be small enough to forgive, so forgive it and optimize again.
        least = search(_elastic_form(fixed), "auto", tol).bounds.theta[: len(theta)]
        t = fixed.arguments(np.nan_to_num(least))
        forgiven = search(replace(fixed, a=fixed.a + fixed.nearest(t) - t), "auto", tol).bounds
        bounds = forgiven if forgiven.upper < np.inf else Bounds(least, forgiven.u)
    theta = np.where(free, np.nan_to_num(bounds.theta), theta)
    return Completion(theta, bounds.lower, impossible, settled)


def _elastic_form(form: BlockForm) -> BlockForm:
    """Minimize the violation. One more unknown τ ≥ 0 widens every cone that the user wrote."""
    form = form.with_domains()
    weights, centre = quotient(1.0, form.row_norms, 1.0), np.zeros(len(form.a))
    for block, rows in form:
        if isinstance(block.atom, Cone) and block.name is not None:
            centre[rows] = np.tile(block.atom.centre, block.atom.count)
    form = replace(form, A=form.A.widened(sp.csr_array(-centre[:, None])))
    form = form.restricted(
        [b.atom.elastic(weights[r]) if isinstance(b.atom, Constraint) else None for b, r in form]
    )
    tau = sp.eye_array(1, form.A.shape[1], k=form.A.shape[1] - 1, format="csr")
    return form.extended(Linear(np.ones(1)), tau, np.zeros(1)).extended(
        Nonpositive(1), -tau, np.zeros(1)
    )
