"""A polyhedral form as a linear program."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .. import highs
from ..atoms import Absolute, Hinge, Linear, LinearConstraint, Zero
from ..form import BlockForm
from .answer import Answer


def is_polyhedral(form: BlockForm) -> bool:
    kinds = Linear | Hinge | Absolute | LinearConstraint
    return all(isinstance(atom, kinds) for atom, _ in form.atoms)


def run(form: BlockForm) -> Answer:
    """Each loss is ``t = s⁺ − s⁻`` with a cost on its two parts, of which a hinge needs one."""
    A, (m, n), weight = form.A.tocsr(), form.A.shape, np.zeros(len(form.a))
    for atom, rows in form.costs:
        weight[rows] = atom.weight  # type: ignore[attr-defined]
    linear, above, below = form.mask(Linear), form.mask(Hinge | Absolute), form.mask(Absolute)
    c = np.concatenate([(weight * linear) @ A, weight[above], weight[below]])
    if above.any():
        eye = sp.eye_array(m, format="csc")
        A = sp.hstack([A, -eye[:, above], eye[:, below]], format="csr")
    low = np.where(form.mask(Zero | Absolute), -form.a, -np.inf)
    # A row with one entry is a bound on its unknown, which the method handles far better.
    alone = np.flatnonzero(~linear & (np.diff(A.indptr) == 1))
    column, slope = A.indices[A.indptr[alone]], A.data[A.indptr[alone]]
    ends = np.sort([low[alone] / slope, -form.a[alone] / slope], axis=0)
    least, most = np.where(np.arange(len(c)) < n, -np.inf, 0.0), np.full(len(c), np.inf)
    np.maximum.at(least, column, ends[0])
    np.minimum.at(most, column, ends[1])
    rows = ~linear & (np.diff(A.indptr) != 1)
    x, y, claim = highs.minimize(c, A[rows], (low[rows], -form.a[rows]), (least, most), 1e-10)
    if y is None or len(y) != rows.sum():
        return Answer(None, None, claim)
    u = weight * linear * (x is not None)
    u[rows] = y
    # What is left of each unknown's equation goes to one of the bounds that hold it.
    left, size = (u @ A)[column], (np.abs(u) @ abs(A))[column]
    holds = np.where(left > 0, ends[0] == least[column], ends[1] == most[column])
    holds &= np.isfinite(np.where(left > 0, *ends)) & (np.abs(left) > 1e-13 * size)
    first = np.flatnonzero(holds)[np.unique(column[holds], return_index=True)[1]]
    u[alone[first]] = -left[first] / slope[first]
    return Answer(None if x is None else x[:n], u, claim)
