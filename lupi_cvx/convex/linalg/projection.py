"""The shortest step that cancels the residual of linear equations, which may be dependent.

Nothing here is trusted: the checker multiplies back whatever it is given.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg as la

from ..arrays import Array, quotient
from .balancing import equilibrated, largest
from .least_norm import MOST_ENTRIES, LeastNorm


class Projection(NamedTuple):
    """A ``step`` that takes the basis rows to their ``target``, and a ``system`` for those rows.

    Each other row is about one row of ``combinations`` times the basis rows.
    """

    step: Array
    is_basic: Array
    target: Array
    system: LeastNorm
    combinations: Array
    is_consistent: bool  # whether the other rows then hold to rounding


def project(E: Any, r: Array, room: Array, allowed: Array, one_sided: Array) -> Projection:
    """Cancel the residual ``r``. What dependent rows cannot cancel stays within ``allowed``."""
    live = largest(E, axis=1) > 0
    roomy = LeastNorm(E if live.all() else E[live], room)
    if live.all() and roomy.is_regular:
        return Projection(roomy.solve(-r), live, 0 * r, roomy, np.zeros((0, len(r))), True)
    basic, system, dropped, formulas = live.copy(), roomy, np.arange(0), np.zeros((0, live.sum()))
    if not roomy.is_regular:
        # Units that suit the matrix, and not the answer, tell dependence from poor scaling.
        even = equilibrated(E)
        system = LeastNorm(E[live], even)
        if not system.is_regular:
            rank = np.where(allowed > 0, 1.0, np.where(one_sided, 1e-2, 1e-4))
            dropped, formulas = _dependent_rows(system, rank[live])
            dropped = np.flatnonzero(live)[dropped]
            basic[dropped] = False
            roomy = LeastNorm(E[basic], room)
            system = roomy if roomy.is_regular else LeastNorm(E[basic], even)
    if basic.sum() * (~basic).sum() > MOST_ENTRIES:
        raise np.linalg.LinAlgError("too many equations are dependent")
    C = np.zeros(((~basic).sum(), basic.sum()))
    C[np.cumsum(~basic)[dropped] - 1] = formulas
    left = r[~basic] - C @ r[basic]
    target = _shared(C, left, allowed[basic], allowed[~basic], one_sided[~basic])
    step = roomy.solve(target - r[basic])
    step += system.solve(target - (r + E @ step)[basic])
    is_consistent = bool((np.abs(left) <= 1e-10 * (abs(E) @ room)[~basic]).all())
    return Projection(step, basic, target, system, _simplified(C), is_consistent)


def sample(E: Any, room: Array, norms: Array | None = None) -> Array:
    """Rank the unknowns in a draw that favours the roomy ones: 16 for each equation are below 1.

    ``norms``, the sizes of the columns, spare two products where the rooms are much alike.
    """
    k, n = E.shape
    if n < 32 * (k + 32):
        return np.zeros(n)
    norms = E.T.size_of(quotient(1.0, E.size_of(room))) if norms is None else norms
    weight, count = room * norms, 16 * (k + 16)
    rank = quotient(np.random.default_rng(0).random(n), weight, np.inf)
    # A fixed count, since a few very roomy unknowns can hold nearly all of the weight.
    last = np.partition(rank, count)[count]
    return rank / last if 0 < last < np.inf else np.zeros(n)


def _dependent_rows(system: LeastNorm, rank: Array) -> tuple[Array, Array]:
    """Rows to drop, those of higher ``rank`` first, and their formulas in the other rows."""
    N = system.null_space()
    N[np.abs(N).max(axis=1, initial=0.0) < 1e-9] = 0
    involved = np.flatnonzero(N.any(axis=1))
    pivots = la.qr(N[involved].T * rank[involved], mode="r", pivoting=True)[1] if N.size else []
    dropped = involved[pivots[: N.shape[1]]]
    kept = np.setdiff1d(np.arange(len(N)), dropped)
    C = -np.linalg.solve(N[dropped].T, N[kept].T)
    C[np.abs(C) < 1e-11 * np.abs(C).max(axis=1, keepdims=True, initial=0.0)] = 0
    return dropped, C * system.scale[dropped, None] / system.scale[kept]


def _shared(C: Array, left: Array, may: Array, allowed: Array, one_sided: Array) -> Array:
    """Basis residuals ``x`` within ``may``, that bring ``left + Cx`` within ``allowed``."""
    target, tied = np.zeros(len(may)), np.zeros(len(left), dtype=bool)
    can_share = np.abs(C) @ may > 0
    for _ in range(4):
        now = left + C @ target
        over = can_share & ~tied & (np.where(one_sided, now, np.abs(now)) > 0.9 * allowed)
        over &= np.abs(now) > 1e-9 * (np.abs(C) @ may) * ~one_sided
        if not over.any():
            break
        tied |= over
        M = np.hstack([C[tied] * may, np.diag(allowed[tied])])
        size = np.abs(M).sum(axis=1)
        aim = left[tied] + 1e-3 * size * one_sided[tied]
        # These weights give every row the same share of its allowance, which makes it go furthest.
        weight = quotient(1.0, np.sqrt(np.abs(M / size[:, None]).sum(axis=0)))
        share = (weight * np.linalg.lstsq(M * weight / size[:, None], -aim / size)[0])[: len(may)]
        target = may * np.clip(share, -1, 1)
    return target


def _simplified(C: Array) -> Array:
    """Coefficients are usually short binary fractions, blurred by rounding."""
    mantissa, exponent = np.frexp(C)
    return np.ldexp(np.round(mantissa * 2**20), exponent - 20)
