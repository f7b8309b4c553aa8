"""The shortest step that cancels the residual of linear equations, which may be dependent.

Nothing here is trusted: the checker multiplies back whatever it is given.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from ..arrays import Array, quotient, scaled
from .balancing import equilibrated, largest, rescaled
from .systems import SINGULAR, augmented_lu

MOST_ENTRIES = 30_000_000  # in a dense matrix or a basis of a null space


class LeastNorm:
    """The ``x`` of least ``‖x / metric‖`` with ``Ex = r``; ``scale`` holds the rows' sizes."""

    def __init__(self, E: Any, metric: Array) -> None:
        self.metric, B = metric, rescaled(E, np.ones(E.shape[0]), metric)
        peak = largest(B, axis=1)
        self.scale = np.where(peak > 0, peak, 1.0)
        self.B = rescaled(B, 1 / self.scale, np.ones(len(metric)))

    def solve(self, r: Array) -> Array:
        z = scaled(1 / self.scale, r)
        y = self._inverse(z)
        y += self._inverse(z - self.B @ y)
        return scaled(self.metric, y)

    @cached_property
    def is_regular(self) -> bool:
        """Whether the rows are independent, with some digits to spare."""
        if self.B.shape[0] > self.B.shape[1]:
            return False
        if self._cholesky is not None and self.B.shape[0] < 8:
            return True
        z = np.cos(np.arange(self.B.shape[0]) ** 2.0 + 1)
        y = self.solve(self.scale * z) / self.metric
        return bool(np.abs(self.B @ y - z).max(initial=0.0) < 1e-5 and np.linalg.norm(y) < 1e11)

    def null_space(self) -> Array:
        """An orthonormal basis of the ``v`` with ``v'B = 0``."""
        k, rng = self.B.shape[0], np.random.default_rng(0)
        count, found = max(k - self.B.shape[1], 0) + 12, np.zeros((k, 0))
        while k * count < MOST_ENTRIES:
            z = self._null_part(rng.standard_normal((k, min(count, k) - found.shape[1])))
            found = np.hstack([found, z])
            values, vectors = np.linalg.eigh(found.T @ found)
            kept = values > 1e-4
            if kept.sum() <= len(kept) - 4 or len(kept) == k:
                return np.linalg.qr(self._null_part(found @ vectors[:, kept])).Q
            count *= 2
        raise np.linalg.LinAlgError("too many equations are dependent")

    @cached_property
    def _inverse(self) -> Callable[[Array], Array]:
        B, n = self.B, self.B.shape[1]
        if sp.issparse(B):
            return lambda z: self._augmented(z)[:n]
        if (factor := self._cholesky) is not None:
            return lambda z: B.T @ la.lapack.dpotrs(factor, z)[0]
        U, s, Vt = self._singular
        return lambda z: Vt.T @ scaled(1 / s, U.T @ z)

    @cached_property
    def _cholesky(self) -> Array | None:
        """A factor of ``BB'``, if ``B`` is dense and so far from singular that this will do."""
        if sp.issparse(self.B) or not 0 < self.B.shape[0] <= self.B.shape[1]:
            return None
        factor, failed = la.lapack.dpotrf(self.B @ self.B.T)
        return factor if not failed and factor.diagonal().min() > 1e-4 else None

    def _null_part(self, z: Array) -> Array:
        if sp.issparse(self.B):
            return -SINGULAR * self._augmented(z)[self.B.shape[1] :]
        U = self._singular[0]
        return z - U @ (U.T @ z)

    @cached_property
    def _singular(self) -> tuple[Array, Array, Array]:
        if self.B.size > MOST_ENTRIES:
            raise np.linalg.LinAlgError("the equations are too large to decompose")
        U, s, Vt = np.linalg.svd(self.B, full_matrices=False)
        rank = np.count_nonzero(s > SINGULAR * s.max(initial=1.0))
        return U[:, :rank], s[:rank], Vt[:rank]

    def _augmented(self, z: Array) -> Array:
        return self._lu.solve(np.concatenate([np.zeros((self.B.shape[1], *z.shape[1:])), z]))

    @cached_property
    def _lu(self) -> Any:
        return augmented_lu(self.B.T)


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


def sample(E: Any, room: Array) -> Array:
    """Mark some of the unknowns with room: about 64 for each equation, the roomy ones first."""
    k, n = E.shape
    if n < 256 * (k + 8):
        return room > 0
    chance = 64 * room * E.T.size_of(quotient(1.0, E.size_of(room)))
    return np.random.default_rng(0).random(n) < chance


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
    """Residuals within ``may`` for the basis rows, that bring ``left + C @ them`` in ``allowed``."""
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
        size = np.abs(M).max(axis=1)
        aim = left[tied] + 1e-3 * size * one_sided[tied]
        share = np.linalg.lstsq(M / size[:, None], -aim / size)[0][: len(may)]
        target = may * np.clip(share, -1, 1)
    return target


def _simplified(C: Array) -> Array:
    """Coefficients are usually short binary fractions, blurred by rounding."""
    mantissa, exponent = np.frexp(C)
    return np.ldexp(np.round(mantissa * 2**20), exponent - 20)
