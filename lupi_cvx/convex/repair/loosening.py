"""Meet linear inequalities with no factorization, by unknowns that can only loosen them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Constraint, Nonpositive
from ..certificates.check import Point
from ..form import BlockForm

CLEAR = 64 * EPS  # the share of a row's size by which it should hold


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
