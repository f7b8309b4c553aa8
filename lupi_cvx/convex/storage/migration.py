"""Multipliers that a file from 8cbb019 stored too near the edge of a cone for the checker."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..atoms import Constraint
from ..certificates.rays import feasibility_form
from ..repair.dual import nudged
from .decoding import Claim

NEAR = 1e-6  # the share of the largest multiplier by which any may move


def restated(claim: Claim) -> Iterator[Claim]:
    """The same claim with its multipliers a little further inside. The checker judges each."""
    form, theta, u = claim.form, np.nan_to_num(claim.bounds.theta), claim.bounds.u
    rows = np.ones(len(u), dtype=bool)
    if form.has_domain.any():  # no such file has one
        return
    if claim.status == "infeasible" and form.constraints:
        form, rows = feasibility_form(form), form.mask(Constraint)
    elif claim.status != "optimal":
        return
    for moved in nudged(form, theta, u[rows]) if np.isfinite(u).all() and len(u) else ():
        if np.abs(moved - u[rows]).max() <= NEAR * np.abs(u).max():
            whole = u.copy()
            whole[rows] = moved
            yield replace(claim, bounds=replace(claim.bounds, u=whole))
