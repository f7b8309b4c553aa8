"""Cheap ways into linear inequalities, for a point that is on them or just outside."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from ..arrays import EPS, Array, quotient
from ..atoms import Constraint, Nonpositive
from ..certificates.check import Point
from ..certificates.matrix import Matrix
from ..form import BlockForm
from ..linalg.balancing import rescaled

CLEAR = 64 * EPS  # the share of a row's size by which it should hold
BINDING = 1e-7  # a row with a smaller share of slack is taken to bind


def loosened(form: BlockForm, point: Point) -> Iterator[Array]:
    """The point after its slack unknowns have moved, if every row that falls short has one.

    Such an unknown has one sign in all the inequalities, and is in no other constraint.
    """
    S, one_sided = form.A.sparse, form.mask(Nonpositive)
    rows, columns = np.repeat(np.arange(S.shape[0]), np.diff(S.indptr)), S.indices
    is_rigid = (form.mask(Constraint) | form.has_domain) & ~one_sided
    up, down = (
        np.bincount(columns, is_rigid[rows] | (one_sided[rows] & tightens), S.shape[1]) == 0
        for tightens in (S.data > 0, S.data < 0)
    )
    way = 1.0 * up - down
    for panel in form.A.panels:
        way[panel.columns] = 0
    need = np.maximum(point.t.mid + CLEAR * point.size, 0) * one_sided
    gain = -(S @ way)
    if need.any() and (gain[need > 0] > 0).all():
        step = np.zeros(len(way))
        np.maximum.at(step, columns, quotient(need, gain)[rows])
        yield point.theta + way * step


def off_binding_rows(form: BlockForm, A: Matrix, point: Point) -> Iterator[Array]:
    """The shortest step that clears the rows that bind, by one factorization of those alone."""
    t, size, one_sided = point.t.mid, point.size, form.mask(Nonpositive)
    rows = np.flatnonzero(one_sided & (t > -BINDING * size) & (size > 0))
    if not (form.A.panels and 0 < len(rows) <= A.shape[1]) or len(form.limited) > one_sided.sum():
        return
    units = quotient(1.0, form.column_norms)
    B = rescaled(A[rows].multiplied_out(), 1 / size[rows], units)
    gram = (B @ B.T).toarray() if sp.issparse(B) else B @ B.T
    gram.flat[:: len(rows) + 1] *= 1 + CLEAR
    # The same depth for all is a smooth target, which even an ill-conditioned matrix meets.
    target = np.full(len(rows), -2 * np.max(t[rows] / size[rows], initial=0.0) - 2 * CLEAR)
    factor = la.cho_factor(gram, overwrite_a=True, check_finite=False)
    yield point.theta + units * (la.cho_solve(factor, target, check_finite=False) @ B)
