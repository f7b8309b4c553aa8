"""A lower bound from multipliers that are only nearly feasible.

Weak duality needs ``A'u = 0`` exactly, which floating point never delivers. So we show that an
exact solution exists close by. Each atom gives an ellipsoid ``u + Fe``, ``‖e‖ ≤ 1``, inside which
the gap at most doubles. If every residual of the size of rounding is cancelled by some
``‖e‖ ≤ η``, convexity puts the true dual value within ``η·(2·gap + μ)`` of the Lagrangian.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, quotient
from ..atoms import Piecewise
from ..form import BlockForm
from ..linalg.factor import Factor
from ..linalg.plans import factorize, fits_qr
from ..linalg.rank import independent_columns
from ..linalg.systems import Orthogonal, System, Weighted
from .primal import Point

ROUNDS = 12
NUDGES = (1e-12, 1e-10, 1e-8, 1e-6)  # the share of the objective given up to gain room
PROBES = 4
THIN = 30  # rows for each unknown that take the correction, in a large problem
DEPENDENT = (
    "unpenalised columns are nearly but not exactly dependent, so rounding hides the optimum; "
    "drop one of them or add a ridge term"
)


class LowerBound(NamedTuple):
    """A bound, the repaired multipliers behind it, and why it is −∞ if it is."""

    value: float
    u: Array
    reason: str = ""


def lower_bound(point: Point, u: Array) -> LowerBound:
    """Repair ``u`` and bound the optimum from below; the point need not be feasible."""
    form, checker = point.form, _Checker(point)
    for count in _thin_counts(form):
        if (bound := checker.repair(form.clip(u), thin=count)).value > -np.inf:
            return bound
    if form.A.small is None:  # a little more room is far cheaper than a QR factorisation
        for share in (0.0, 1e-10):
            if (bound := checker.repair(checker.nudged(u, share), thin=len(u))).value > -np.inf:
                return bound
    bound = checker.repair(form.clip(u))
    for share in NUDGES:
        if bound.value > -np.inf:
            break
        bound = checker.repair(checker.nudged(u, share))
    return bound


def _thin_counts(form: BlockForm) -> list[int]:
    """How many rows, besides the penalties, to try first as the only ones that are corrected."""
    A, (m, n) = form.A, form.A.shape
    if A.small is not None:
        return []
    unpenalised = n - len(np.unique(A.sparse.indices[A.sparse.indptr[:-1][A.widths == 1]]))
    counts = [THIN * (unpenalised + 1)] if n > 300 and unpenalised < n / 4 else []
    together = max((atom.dim for atom, _ in form.costs), default=1)
    return [count // together for count in (*counts, THIN * n) if together <= count < m / 2]


class _Checker:
    def __init__(self, point: Point) -> None:
        self.form = form = point.form
        self.t, self.error = point.t, point.error
        self.inside = form.nearest(self.t)
        self.value = form.objective(self.inside)
        self.magnitude = form.magnitude(self.inside)

    def nudged(self, u: Array, share: float) -> Array:
        """``u`` moved off the boundary of its domain, at a cost of ``share`` of the objective."""
        form = self.form
        size = np.abs(self.t) + self.error
        cost = quotient((self.magnitude or np.abs(u) @ size) / len(u), size, np.inf)
        return form.clip(u, share * np.minimum(cost, form.levelled(u)))

    def lagrangian(self, u: Array) -> tuple[float, float]:
        """``u't − f*(u)``, and the rounding error to allow in it."""
        value = rounding = 0.0
        for atom, rows in self.form.atoms:
            pairing, conjugate = u[rows] * self.t[rows], atom.conjugate(u[rows])
            value += pairing.sum() - conjugate.sum()
            rounding += 8 * EPS * (np.abs(pairing).sum() + np.abs(conjugate).sum())
            rounding += np.abs(u[rows]) @ self.error[rows]
        return float(value), float(rounding)

    def noise(self, u: Array) -> Array:
        """The rounding error to allow in ``A'u``."""
        return EPS * (4 + np.sqrt(len(u))) * self.form.A.abs_rmatvec(u)

    def repair(self, u: Array, thin: int = 0) -> LowerBound:
        """Correct ``u`` and bound the optimum; ``thin`` tries once, with that many rows."""
        form, least_mu, last_length, last_eta = self.form, 0.0, np.inf, np.inf
        for _ in range(1 if thin else ROUNDS):
            value, rounding = self.lagrangian(u)
            noise = self.noise(u)
            if not noise.any():
                return LowerBound(value - rounding, u)
            gap = max(self.value - value + u @ (self.t - self.inside), 0.0) + rounding
            mu = max(gap, least_mu, 1e-14 * self.magnitude, 1e-200)
            F = form.factor(lambda atom, rows, u=u, mu=mu: atom.dikin(u[rows], mu))  # type: ignore[misc]
            is_part = 0 < thin < len(u)
            used = self._heaviest(F, thin) if is_part else slice(None)
            B = (
                Weighted(form.A.take(used).compacted(), F.part(used))
                if is_part
                else Weighted(form.A, F)
            )
            del F
            try:
                system, keep, reach, covered = self._trusted_system(B, noise, thin)
            except np.linalg.LinAlgError:
                break
            except _DependentError:
                return LowerBound(-np.inf, u, DEPENDENT)

            y = system.refined(-form.A.rmatvec(u), steps=1)[1]
            length = float(np.linalg.norm(y))
            moved = u.copy()
            moved[used] += B.F.matvec(y)
            moved = self._snapped(u, moved) if length > 0.5 else moved
            for atom, rows in form.atoms:
                moved[rows] = atom.clip(moved[rows])
            if length <= 0.5:
                residual = np.abs(form.A.rmatvec(moved))
                if (residual > 8 * noise)[~keep].any():
                    break
                # What is left is not random: it may point the worst way, which costs up to √n more.
                eta = reach * (1 + np.linalg.norm(quotient(residual, covered)))
                if eta <= 0.5:
                    value, rounding = self.lagrangian(moved)
                    shift = np.linalg.norm(B.F.rmatvec(self.t[used] - self.inside[used]))
                    charge = eta * (2 * (2 * gap + mu * len(form.atoms)) + shift)
                    return LowerBound(float(value - rounding - charge), moved)
                if mu > self.magnitude or eta > last_eta / 2:
                    break
                last_eta = eta
                least_mu = mu * max(16 * eta**2, 100)  # smooth atoms have room √μ
            elif length > 1e3 * last_length:
                break
            u, last_length = moved, max(length, 1.0)
        return LowerBound(-np.inf, u, "the multipliers could not be made dual feasible")

    def _heaviest(self, F: Factor, count: int) -> Array:
        """Some rows with the most room. Any part of the ellipsoid serves the argument."""
        form = self.form
        room = F.row_norms() * form.row_norms
        room /= room.max() or 1.0
        room = room.astype(np.float32)
        room *= 0.1 + np.random.default_rng(0).random(len(room), np.float32)  # spread the ties
        least = np.partition(room * (form.A.widths > 1), -count)[-count]
        chosen = ((room > 0) & (room >= least)) | (form.A.widths == 1)
        # Rows that move together are chosen together.
        return np.flatnonzero(np.where(F.diagonal > 0, chosen, form.pooled(chosen)))

    def _snapped(self, u: Array, moved: Array) -> Array:
        """A multiplier that the equations force to an edge gets there only up to rounding."""
        moved[np.abs(moved) < 1e-7 * np.abs(u)] = 0
        for atom, rows in self.form.atoms:
            if isinstance(atom, Piecewise):
                for edge in atom.box:
                    forced = np.abs(moved[rows] - edge) < 1e-7 * np.abs(u[rows] - edge)
                    moved[rows] = np.where(forced, edge, moved[rows])
        return moved

    def _trusted_system(
        self, B: Weighted, noise: Array, thin: int
    ) -> tuple[System, Array, float, Array]:
        """A factorisation that passes the probes, its columns, and η for residuals of a size."""
        for system, keep in islice(self._systems(B), 1 if thin else None):
            size = _probe_size(B, keep, noise)
            if (reach := _reach(system, keep, size)) < np.inf:
                return system, keep, reach, size
        raise _DependentError

    def _systems(self, B: Weighted) -> Iterator[tuple[System, Array]]:
        keep = np.ones(B.shape[1], dtype=bool)
        yield factorize(B), keep
        # Exact combinations of other columns need no equation of their own.
        basis = independent_columns(B.A, self._directions(B.F))
        if basis is not None and not basis.all():
            keep = basis
            yield factorize(B, keep), keep
        if fits_qr(B.shape):
            yield Orthogonal(B, keep), keep
            if not keep.all():
                # Any independent columns of that number are a basis, so take the best-conditioned.
                pivots = Orthogonal(B, np.ones_like(keep)).pivots[: keep.sum()]
                if len(pivots) == keep.sum():
                    keep = np.bincount(pivots, minlength=len(keep)) > 0
                    yield Orthogonal(B, keep), keep

    def _directions(self, F: Factor) -> sp.csr_array:
        parts = ((rows, atom.directions(F.part(rows))) for atom, rows in self.form.atoms)
        return Factor.join(len(F.diagonal), parts).transposed()


class _DependentError(Exception):
    """No factorisation could be trusted."""


def _probe_size(B: Weighted, keep: Array, noise: Array) -> Array:
    """At least ``noise``, and in no column so light that the rounding of the others drowns it."""
    heft = np.abs(B.rmatvec(np.random.default_rng(1).standard_normal((B.shape[0], 2)))).max(axis=1)
    share = max(1e-6 * quotient(noise, heft)[keep].max(initial=0.0), EPS)
    return keep * np.maximum(noise, share * heft)


def _reach(system: System, keep: Array, size: Array) -> float:
    """How far into the ellipsoid it takes to cancel a residual of this size.

    Random residuals are solved for and multiplied back, so the factorisation is not trusted: a
    direction that it misses fails the test, except with probability below 1e-9.
    """
    if not keep.any():
        return 0.0
    B, rng = system.B, np.random.default_rng(0)
    probes = size[:, None] * rng.standard_normal((len(size), PROBES))
    y, last = np.zeros((B.shape[0], PROBES)), np.inf
    residual = probes
    for _ in range(6):
        y += system.solve(residual)[1]
        residual = probes - B.rmatvec(y)
        miss = np.linalg.norm(quotient(residual, size[:, None]), axis=0).max()
        if miss <= 0.005 and size[keep].all():
            return 4 * float(np.linalg.norm(y, axis=0).max())
        if not miss < last / 2:
            break
        last = miss
    return np.inf
