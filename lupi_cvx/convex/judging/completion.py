"""Optimise the unknowns that a given point leaves out."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, quotient
from ..atoms import Absolute, Atom, Constraint, Hinge, Nonpositive, Zero
from ..form import BlockForm
from ..search import search


class Completion(NamedTuple):
    """A whole point, and what is known about every other way to complete it."""

    theta: Array
    lower: float  # no completion has a smaller objective
    impossible: bool  # no completion meets the constraints
    settled: Array  # the rows that the given entries decide on their own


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
        # The least violation may be small enough to forgive, so forgive it and optimise again.
        weights = quotient(1.0, form.row_norms, 1.0)
        elastic = fixed.restricted([_elastic(block.atom, weights[rows]) for block, rows in fixed])
        bounds = search(elastic, "auto", tol).bounds
        t = fixed.arguments(np.nan_to_num(bounds.theta))
        forgiven = search(replace(fixed, a=fixed.a + fixed.nearest(t) - t), "auto", tol).bounds
        bounds = forgiven if forgiven.upper < np.inf else replace(bounds, lower=-np.inf)
    theta = np.where(free, np.nan_to_num(bounds.theta), theta)
    return Completion(theta, bounds.lower, impossible, settled)


def _elastic(atom: Atom, weights: Array) -> Atom | None:
    """A linear constraint as a penalty; other constraints stay, and costs go."""
    if isinstance(atom, Nonpositive | Zero):
        return Hinge(weights) if isinstance(atom, Nonpositive) else Absolute(weights)
    return atom if isinstance(atom, Constraint) else None
