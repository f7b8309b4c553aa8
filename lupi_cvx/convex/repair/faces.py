"""Facial reduction: find the inequalities that can only hold as equations, and leave the others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import clock, highs
from ..arrays import EPS, Array, quotient
from ..certificates.check import TIGHT
from ..certificates.matrix import Matrix, Sparse
from ..linalg.balancing import equilibrated, largest, rescaled
from ..linalg.projection import project

MOST_ENTRIES = 2_000_000
BUDGET = 1e-9  # the share of the objective that is well spent on leaving the boundary
SPREADS = (1.0, 1e3)  # how far inside to aim, as multiples of the first guess
LONGEST = 1e5  # the longest move of an unknown, in those units


class Polyhedron(NamedTuple):
    """``Gx + g ≤ 0``, with equality in the rows marked ``equal``."""

    G: sp.csr_array
    g: Array
    equal: Array

    def values(self, x: Array) -> Array:
        return Matrix(Sparse.of(self.G)).exactly(x, self.g).mid


def relative_interior(
    P: Polyhedron, x: Array, prices: Array, budget: float
) -> Iterator[tuple[Array, Array]]:
    """Points near ``x`` that are clear of every inequality that they need not touch; those rows.

    Slack in each row has its price, and the first point costs about ``budget`` if it can.
    """
    if not P.G.nnz or P.G.nnz > MOST_ENTRIES:
        return
    columns = equilibrated(P.G[np.diff(P.G.indptr) > 1])
    rows = quotient(1.0, largest(rescaled(P.G, np.ones(len(P.g)), columns), axis=1))
    G, prices = rescaled(P.G, rows, columns), quotient(np.abs(prices), rows) * ~P.equal
    t, size = P.values(x) * rows, abs(G) @ np.abs(x / columns) + np.abs(P.g) * rows
    violation = 8 * (np.where(P.equal, np.abs(t), t) - 4 * EPS * size).max(initial=0.0)
    for spread in SPREADS:
        depth = spread * (violation + 32 * EPS * np.abs(x / columns).max())
        if clock.expired() or not depth > 0:
            return
        most = np.maximum(32 * EPS * size / depth, 1)
        if (found := _way_in(G, -t / depth, most, prices, P.equal)) is not None:
            direction, pinned = found
            cheap = max(budget / abs(prices @ (G @ direction) or 1e-300), depth / 1000)
            for step in [cheap, (cheap * depth) ** 0.5, depth] if cheap < depth / 4 else [depth]:
                yield settled(P, x + step * columns * direction, pinned), pinned


def _way_in(
    G: sp.csr_array, slack: Array, most: Array, prices: Array, equal: Array
) -> tuple[Array, Array] | None:
    """Maximize ``Σ z`` over ``Gd + z ≤ 0``, ``0 ≤ z ≤ most``, in the rows with little slack.

    Those are a cone, so ``z`` is positive wherever a row can be left at all (Freund, Roundy, Todd).
    """
    near, n = ~equal & (slack < 2 * most), G.shape[1]
    if not (count := np.count_nonzero(near)):
        return np.zeros(n), equal
    kept = np.flatnonzero(equal | (slack < LONGEST))
    G, near, high = G[kept], near[kept], np.where(near | equal, 0.0, slack - most)[kept]
    z = sp.eye_array(len(kept), format="csc")[:, near]
    limits = np.where(equal[kept], 0.0, -np.inf), high
    # Small charges on the slacks and on both signs of d keep the step cheap and short.
    charge = -1e-4 * (near * prices[kept] / (prices[kept][near].max() or 1.0)) @ G
    cost = np.concatenate([1e-6 + charge, 1e-6 - charge, -np.ones(count)])
    bounds = np.zeros(len(cost)), np.concatenate([np.full(2 * n, LONGEST), most[kept][near]])
    if (found := highs.minimize(cost, sp.hstack([G, -G, z]), limits, bounds, 1e-7).x) is None:
        return None
    d, pinned = found[:n] - found[n : 2 * n], equal.copy()
    pinned[kept] |= near & (G @ d > -1e-4)
    return d, pinned


def vertex(P: Polyhedron, x: Array) -> Array:
    """``x`` put on the rows that it meets but for rounding, as a simplex method's point does."""
    size = abs(P.G) @ (np.abs(x) + np.abs(x).max(initial=0.0) / 1000) + np.abs(P.g)
    return settled(P, x, P.equal | (P.values(x) >= -64 * EPS * size))


def settled(P: Polyhedron, x: Array, pinned: Array) -> Array:
    """``x`` moved onto the ``pinned`` rows, each to its own rounding."""
    x, width = x.copy(), np.diff(P.G.indptr)
    alone, rows = np.flatnonzero(pinned & (width == 1)), np.flatnonzero(pinned & (width > 1))
    fixed = P.G.indices[P.G.indptr[alone]]
    x[fixed] = -P.g[alone] / P.G.data[P.G.indptr[alone]] + 0.0
    face, g = Matrix(Sparse.of(P.G))[rows], P.g[rows]
    free = np.setdiff1d(face.sparse.columns, fixed)
    for least in (1e-3, 0.0, 0.0):
        residual = face.exactly(x, g).mid
        # The checker holds an inequality as an equation only if it is this near.
        near = np.where(P.equal[rows], 2 * TIGHT, TIGHT / 2) * (face.size_of(x) + np.abs(g))
        if not len(free) or (np.abs(residual) <= near).all():
            break
        E = face.columns(free).multiplied_out()
        unit = equilibrated(E)
        room = np.maximum(np.abs(x[free]), least * unit * (np.abs(x[free] / unit).max() or 1.0))
        try:
            step = project(E, residual, room, 2 * EPS * np.abs(g), ~P.equal[rows]).step
        except np.linalg.LinAlgError:
            break
        # An entry that the equations force to zero gets there only up to the step's own error.
        moved = x[free] + step
        x[free] = np.where(np.abs(moved) < 1e-8 * unit * np.abs(step / unit).max(), 0.0, moved)
        free = free[x[free] != 0]
    return x
