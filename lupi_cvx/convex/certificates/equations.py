"""Show that linear equations have an exact solution next to a vector that nearly solves them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, quotient
from ..intervals import TINY, Interval, length
from ..linalg.least_norm import LeastNorm
from ..linalg.projection import project, sample
from .constants import OVERLAP, PROBES, ULPS
from .dependence import are_implied
from .matrix import Matrix

AMPLE = 1 / 256  # an unknown settles its equation alone if that takes this little of its room
LONG = 2000  # unknowns; a quick sum of more is too loose, unless its error costs only a square
FEWER = 0.4  # the share of the sampled unknowns that move in a first try
LOOSE = 1 / 4  # the doubt, in units of the room, that a step from a quick sum may leave
FEW = 16  # equations that are left over, and may be settled alone in their turn
MANY = 200  # equations that are too dear to solve together in a quick check, if that can be helped


class NoBoundError(Exception):
    """The checker cannot show what a bound needs."""


class DependentError(NoBoundError):
    """Equations depend on each other to rounding, but not exactly."""


class Solution(NamedTuple):
    """Some vector in ``x + step`` meets every equation to within its ``drift``."""

    step: Interval
    drift: Array


def allowance(constant: Array) -> Array:
    """How far the promise lets each constant move. Zero has no last place, and stays."""
    size = np.abs(constant)
    return np.where(size > 0, np.ldexp(ULPS * EPS / 2, np.frexp(size)[1]), 0.0)


@dataclass(frozen=True, eq=False)
class Equations:
    """``|Ex + e| ≤ allowed``, or ``Ex + e ≤ allowed`` in the ``one_sided`` rows.

    ``is_flat`` says that a small error in ``x`` costs only its square. The unknowns marked
    ``is_free`` have no limits, and a move costs at most as its square does. ``norms`` are the
    sizes of the columns, if they are at hand.
    """

    E: Matrix
    e: Array
    allowed: Array
    one_sided: Array
    is_flat: bool = False
    is_free: Array | None = None
    norms: Array | None = None

    def __getitem__(self, rows: Array) -> Equations:
        e, allowed, one_sided = self.e[rows], self.allowed[rows], self.one_sided[rows]
        return replace(self, E=self.E[rows], e=e, allowed=allowed, one_sided=one_sided)

    def drift(self, residual: Interval) -> Array:
        """The most by which each row can fail."""
        low, high = residual.ends
        return np.maximum(high, np.where(self.one_sided, 0.0, -low))

    def solution_near(
        self, x: Array, residual: Interval, room: Array, exact: bool, rng: np.random.Generator
    ) -> Solution:
        """Enclose a solution, given ``residual = Ex + e``; or raise :class:`NoBoundError`.

        ``room`` is about how far each unknown should move at most, and zero holds it still.
        """
        step, drift = Interval.exact(np.zeros(len(x))), self.drift(residual)
        if (drift <= self.allowed).all():
            return Solution(step, drift)
        if not np.isfinite(drift).all():
            raise NoBoundError
        rows, unknowns, slopes = self._settled_alone(residual, room, exact)
        if not len(rows):
            return self._solved(x, residual, room, exact, rng)
        # Whatever else moves in such an equation uses up the room of the unknown that settles it.
        strain, drift = np.zeros(len(drift)), np.zeros(len(drift))
        strain[rows] = 1 / np.abs(room[unknowns] * slopes)
        if len(rest := np.flatnonzero(np.bincount(rows, minlength=len(drift)) == 0)):
            is_joint = exact or len(rest) > FEW
            # A joint solve magnifies the doubt in a quick sum, and then the panels count too.
            E = self.E if is_joint and self.is_flat and not exact else Matrix(self.E.sparse)
            room = room / (1 + room * E.T.size_of(strain))
            solve = Equations._solved if is_joint else Equations.solution_near
            step, drift[rest] = solve(self[rest], x, residual.at(rest), room, exact, rng)
        left = residual.plus(self.E.times(step)[0]).at(rows)
        step.mid[unknowns] = -left.mid / slopes
        spread = (left.radius + 2 * EPS * left.size) / np.abs(slopes)
        step.radius[unknowns] = spread + TINY * (left.size > 0)
        return Solution(step, drift)

    def _settled_alone(
        self, residual: Interval, room: Array, exact: bool
    ) -> tuple[Array, Array, Array]:
        """Equations with a roomy unknown that is in no other; those unknowns; their slopes."""
        S = self.E.sparse
        at = ((self.E.uses == 1) & (room > 0))[S.columns].nonzero()[0]
        rows, unknowns = S.rows[at], S.columns[at]
        size, reach = residual.size[rows], room[unknowns] * np.abs(S.values[at])
        fits = size < AMPLE * reach
        if self.is_free is not None and not exact:
            # A ridge takes a solver's residual r for r²/2λ, if that is cheap or spares much work.
            is_free = self.is_free[unknowns]
            is_wide = len(room) < 2 * len(self.e)  # the others could not settle them all
            is_sure = is_free & (residual.radius[rows] < (1 if is_wide else AMPLE) * reach)
            for absorbs in is_free, is_sure:
                fits |= absorbs & (np.linalg.norm(size[absorbs] / reach[absorbs]) <= 1)
            fits |= is_sure & (is_sure.sum() > MANY)
        at, rows, reach = at[fits], rows[fits], reach[fits]
        most, chosen = np.zeros(S.shape[0]), np.full(S.shape[0], -1)
        np.maximum.at(most, rows, reach)
        is_best = reach == most[rows]
        chosen[rows[is_best]] = at[is_best]
        at = chosen[chosen >= 0]
        return S.rows[at], S.columns[at], S.values[at]

    def _solved(
        self, x: Array, residual: Interval, room: Array, exact: bool, rng: np.random.Generator
    ) -> Solution:
        """Choose the unknowns that move, and how well to sum the residual."""
        moves = (self.E.uses > 0) & (room > 0)
        if exact:
            return self._solved_together(x, residual, room, moves, rng)
        if len(self.e) == 1 and (found := self._divided(residual, room)):
            return found
        if len(x) > LONG:
            if self.is_flat:
                few = moves & (sample(self.E, room, self.norms) < FEWER)
                if found := self._if_close(x, residual, room, few, rng):
                    return found
            residual = self.E.exactly(x, self.e, dense=False)
            for rows, few in self._parts(residual, room, moves):
                if found := self[rows]._if_close(x, residual.at(rows), room, few, rng):
                    return Solution(found.step, np.bincount(rows, found.drift, len(self.e)))
        return self._solved_together(x, residual, room, moves & (sample(self.E, room) < 1), rng)

    def _divided(self, residual: Interval, room: Array) -> Solution | None:
        """One equation is met by ``τd`` with ``τ = −r/Ed``, for any ``d`` with ``Ed > 0``."""
        d = self.E.T.times(Interval.exact(np.ones(1)))[0].mid * room**2
        slope = self.E.times(Interval.exact(d))[0]
        if not (least := slope.ends[0]) > slope.mid / 2:
            return None
        tau = -residual.mid / slope.mid
        doubt = (residual.radius + np.abs(tau) * slope.radius + TINY) / least
        doubt = doubt + 4 * EPS * (np.abs(tau) + doubt) + TINY
        step = Interval(tau * d, doubt * np.abs(d) + TINY * (d != 0))
        return Solution(step, np.zeros(1)) if self._is_close(step, room) else None

    def _parts(
        self, residual: Interval, room: Array, moves: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Few unknowns that may suffice, with every equation that is not met or that they touch."""
        E, (k, n), is_open = self.E, self.E.shape, residual.size != 0
        if 0 < 8 * is_open.sum() < k - MANY:  # a sample, and those that share its met equations
            few = moves & (sample(E[np.flatnonzero(is_open)], room) < 1)
            is_touched = ~is_open & (E.T[np.flatnonzero(few)].uses > 0)
            few |= moves & (E[np.flatnonzero(is_touched)].uses > 0)
            yield np.flatnonzero(is_open | (E.T[np.flatnonzero(few)].uses > 0)), few
        elif FEW < k < n / 16 and not self.is_flat:  # at kinks, a few have nearly all the room
            weight = room * E.T.size_of(np.ones(k))
            few = weight > np.partition(weight, -4 * k)[-4 * k]
            if weight[~few].sum() < AMPLE * weight.sum():
                yield np.arange(k), few

    def _if_close(
        self, x: Array, residual: Interval, room: Array, moves: Array, rng: np.random.Generator
    ) -> Solution | None:
        try:
            found = self._solved_together(x, residual, room, moves, rng)
        except (NoBoundError, np.linalg.LinAlgError):
            return None
        return found if self._is_close(found.step, room) else None

    def _is_close(self, step: Interval, room: Array) -> bool:
        """Whether a step is worth keeping: its doubt is cheap, or it stays well within the room."""
        if self.is_flat:
            return bool(np.linalg.norm(quotient(step.radius, room)) <= LOOSE)
        return bool((step.size <= LOOSE * room).all())

    def _solved_together(
        self, x: Array, residual: Interval, room: Array, moves: Array, rng: np.random.Generator
    ) -> Solution:
        step, drift = Interval.exact(np.zeros(len(x))), self.drift(residual)
        if (drift <= self.allowed).all():
            return Solution(step, drift)
        moves = np.flatnonzero(moves)
        E = self.E.columns(moves) if len(moves) < len(x) else self.E
        found = project(E.multiplied_out(), residual.mid, room[moves], self.allowed, self.one_sided)
        basis, others = np.flatnonzero(found.is_basic), np.flatnonzero(~found.is_basic)

        # The basis rows can be put exactly on their targets, by a step that is tiny as well.
        residual = residual.plus(E.times(Interval.exact(found.step))[0])
        miss = residual.at(basis).plus(Interval.exact(-found.target)).size
        radius = _step_to_cancel(E[basis] if len(others) else E, miss, found.system, rng)
        step.mid[moves], step.radius[moves] = found.step, radius

        # Each other row must then hold within its allowance, or follow exactly from the basis.
        if len(others):
            drift = self.drift(residual.plus(E.times(Interval(0 * radius, radius))[0]))
        drift[basis] = np.abs(found.target)
        if len(open_ := np.flatnonzero(~(drift[others] <= self.allowed[others]))):
            guess = found.combinations[open_] * (found.target == 0)
            used = np.flatnonzero(guess.any(axis=0))
            rows = self[np.concatenate([basis[used], others[open_]])]
            if not are_implied(rows.E, rows.e, x, moves, len(open_), guess[:, used], rng):
                raise (DependentError if found.is_consistent else NoBoundError)
            drift[others[open_]] = 0
        if not (drift <= self.allowed).all():
            raise NoBoundError
        return Solution(step, drift)


def _step_to_cancel(E: Matrix, miss: Array, system: LeastNorm, rng: np.random.Generator) -> Array:
    """A radius within which ``Ex = r`` has a solution, for every ``|r| ≤ miss``.

    With ``B = diag(1/scale) E diag(metric)``, let ``v`` go with its least singular value σ. Any
    ``y`` has ``|v'z| ≤ σ‖y‖ + ‖z − By‖``, and some random ``z`` has ``|v'z| ≥ OVERLAP``.
    """
    if not len(miss):
        return np.zeros(E.shape[1])
    scale, metric = system.scale[:, None], system.metric[:, None]
    probes = scale * rng.standard_normal((len(miss), PROBES))
    solved = system.solve(probes)
    left = E.times(Interval.exact(solved))[0].plus(Interval.exact(-probes))
    if not (np.linalg.norm(left.size / scale, axis=0).max() <= OVERLAP / 4 and metric.min() > 0):
        raise DependentError
    inverse_sigma = 2 * length((solved / metric).T).max() / OVERLAP
    return inverse_sigma * length(miss / system.scale) * system.metric + TINY
