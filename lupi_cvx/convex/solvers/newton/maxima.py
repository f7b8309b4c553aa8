"""A form as one linear term, some squares, and a sum of maxima ``Σ cⱼ max(pieces of j)``.

A hinge or an absolute value is a maximum of two affine pieces. A slack unknown with a positive cost
is the maximum of its lower bounds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ...arrays import Array
from ...atoms import Absolute, Hinge, Linear, Nonpositive, Quadratic
from ...form import Block, BlockForm
from ...linalg.elimination import LOCAL_ROWS
from ...linalg.indexing import compressed
from ...linalg.maps import LinearMap


@dataclass(frozen=True, eq=False)
class Maxima:
    """The rows of ``t = Aθ + a`` are the linear term, the squares, and then the pieces.

    They are ``P`` times the rows of ``form``, less its slack unknowns. A missing piece is −∞.
    """

    form: BlockForm
    is_slack: Array
    P: sp.csr_array
    a: Array
    curvature: Array  # of each square
    cost: Array  # of each maximum

    @cached_property
    def A(self) -> LinearMap:
        return self.form.A.on_columns(np.flatnonzero(~self.is_slack)).premultiplied(self.P)

    def squares(self, t: Array) -> Array:
        return t[1 : 1 + len(self.curvature)]

    def pieces(self, t: Array) -> Array:
        """One column for each maximum."""
        return t[1 + len(self.curvature) :].reshape(-1, len(self.cost))

    def differences(self, i: Array, k: Array, j: Array) -> sp.csr_array:
        """The map from ``t`` to the squares, and to piece i less piece k of each maximum j."""
        first, count = 1 + len(self.curvature), len(self.cost)
        columns = np.r_[1:first, first + np.column_stack([i * count + j, k * count + j]).ravel()]
        values = np.r_[np.ones(first - 1), np.tile([1.0, -1.0], len(j))]
        starts = np.r_[: first - 1, first - 1 : len(values) + 1 : 2]
        return sp.csr_array((values, columns, starts), shape=(len(starts) - 1, len(self.a)))

    def restricted(self, live: Array, top: Array, t: Array) -> tuple[BlockForm, sp.csr_array]:
        """The form of a step from ``t`` with only the ``live`` pieces, and the map onto its rows.

        Each maximum is its piece ``top`` plus an excess: none, a hinge, or a new slack unknown.
        """
        cost, count, is_top = self.cost, live.sum(axis=0), np.arange(len(live))[:, None] == top
        hinges, bounds = np.nonzero(live & ~is_top & (count == 2)), np.nonzero(live & (count > 2))
        i, j = np.hstack([hinges, bounds])
        linear = sp.csr_array(np.r_[1, 0 * self.curvature, (is_top * cost).ravel()][None])
        M = sp.vstack([linear, self.differences(i, top[j], j)], "csr")

        slacks, m, walls = np.flatnonzero(count > 2), M.shape[0], len(bounds[1])
        values, rows = (
            np.r_[cost[slacks], -np.ones(walls)],
            np.r_[0 * slacks, np.arange(m - walls, m)],
        )
        new = compressed(
            values, rows, slacks.searchsorted(np.append(slacks, bounds[1])), (m, len(slacks))
        )
        atoms = (
            Linear(np.ones(1)),
            Quadratic(self.curvature),
            Hinge(cost[hinges[1]]),
            Nonpositive(walls),
        )
        blocks = tuple(Block(atom, "") for atom in atoms if atom.size)
        return BlockForm(self.A.premultiplied(M).compacted().widened(new), M @ t, blocks), M

    def restored(self, theta: Array, heights: Array, u: Array) -> tuple[Array, Array]:
        """The form's point, where the maxima have these heights, and its multipliers."""
        whole = np.empty(len(self.is_slack))
        whole[~self.is_slack] = theta
        whole[self.is_slack] = heights[: np.count_nonzero(self.is_slack)]
        return whole, u @ self.P


def as_maxima(form: BlockForm) -> Maxima | None:
    """None if the form has another kind of term, or a constraint that is not one slack's bound."""
    if not form.mask(Hinge | Absolute | Linear | Quadratic | Nonpositive).all():
        return None
    (m, n), S, is_wall = form.A.shape, form.A.sparse.tocoo(), form.mask(Nonpositive)
    low, high, curvature = np.zeros((3, m))
    for atom, rows in form.costs:
        if isinstance(atom, Quadratic):
            curvature[rows] = atom.weight
        elif isinstance(atom, Hinge | Absolute | Linear):
            low[rows], high[rows] = atom.box
    slope, kinks = np.where(low == high, low, 0.0), np.flatnonzero(low < high)

    price, is_bound = slope @ form.A.sparse, is_wall[S.row] & (S.data < 0)
    counts, uses = (np.bincount(S.col[x], minlength=n) for x in (is_bound, slope[S.row] == 0))
    is_slack = (price > 0) & (counts == uses) & (counts > 0) & (counts <= LOCAL_ROWS)
    for panel in form.A.panels:
        is_slack[panel.columns] = False
    at = np.flatnonzero(is_bound & is_slack[S.col])
    if not np.array_equal(S.row[at], np.flatnonzero(is_wall)) or not len(at) + len(kinks):
        return None

    at, counts = at[np.argsort(S.col[at], kind="stable")], counts[is_slack]
    cost, owner = np.r_[price[is_slack], high[kinks]], np.repeat(np.arange(len(counts)), counts)
    bounds = (np.arange(len(at)) - owner.searchsorted(owner)) * len(cost) + owner
    upper = np.arange(len(counts), len(cost))
    places, height = np.r_[bounds, upper, upper + len(cost)], counts.max(initial=2) * len(cost)
    values = np.r_[-1 / S.data[at], np.ones(len(kinks)), low[kinks] / high[kinks]]
    pieces = compressed(values, places, np.r_[S.row[at], kinks, kinks], (height, m))
    squares = sp.eye_array(m, format="csr")[curvature > 0]
    P = sp.vstack([sp.csr_array(slope[None]), squares, pieces], "csr")
    a = P @ form.a
    a[-height:][np.bincount(places, minlength=height) == 0] = -np.inf
    return Maxima(form, is_slack, P, a, curvature[curvature > 0], cost)
