"""Solve a sum of very many maxima with only the pieces that may be on top.

A few cheap steps with each maximum smoothed show which those are. The interior-point method then
solves with them alone, and again with more if another piece comes out on top.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ... import clock
from ...arrays import Array, scaled
from ...form import BlockForm
from ...linalg.cholesky import Cholesky
from ..answer import Answer
from . import line
from .maxima import Maxima, as_maxima
from .method import ACCURACY, iterate
from .settings import SCREENING as SETTINGS
from .settings import SMOOTH


def answers(form: BlockForm) -> Iterator[Answer]:
    """Yield answers if the form suits, unless it gives up."""
    if (entries := form.A.widths.sum()) < SETTINGS.entries or not (maxima := as_maxima(form)):
        return
    count, n = len(maxima.cost), int(np.count_nonzero(~maxima.is_slack))
    enough = SETTINGS.per_unknown * n + 300
    if count < SETTINGS.tall * enough or entries < count * n / 4:  # too few, or sparse
        return
    try:
        with np.errstate(all="ignore"):
            guess = _Smoothed(maxima, enough)
            shares = guess.descend()
    except (np.linalg.LinAlgError, ArithmeticError):
        return
    least = _negligible(shares)
    live, top = shares > least, shares.argmax(axis=0)
    below = np.isfinite(maxima.pieces(guess.t)).sum() - count
    for _ in range(SETTINGS.rounds):
        if live.sum() - count > SETTINGS.crowded * below:
            return
        part, M = maxima.restricted(live, top, guess.t)
        for step, u, claim in iterate(part):
            assert step is not None and u is not None
            theta = guess.theta + step[:n]
            pieces = maxima.pieces(maxima.A.matvec(theta) + maxima.a)
            excess = pieces - np.where(live, pieces, -np.inf).max(axis=0)
            if (excess.max() > 0 or _is_tilted(part, u)) and not clock.expired():
                break
            # Each slack stays a little above its bounds, where even a quick sum shows that it is.
            room = ACCURACY * abs(part.objective(part.arguments(step))) / maxima.cost.sum()
            yield Answer(*maxima.restored(theta, pieces.max(axis=0) + room, u @ M), claim)
        else:
            return
        least **= 2  # twice as far from the top
        live |= (shares > least) | (excess > max(0, np.partition(excess, -enough, None)[-enough]))


def _is_tilted(part: BlockForm, u: Array) -> bool:
    """Whether a slope is left, as along a direction that only the linear term reads."""
    is_left = np.abs(part.A.rmatvec(u)) > SMOOTH.passable**0.5 * part.A.abs_rmatvec(u)
    return bool(is_left[part.ridge == 0].any())


def _negligible(shares: Array) -> float:
    """The size up to which the shares add up to little. A share on top is always larger."""
    small = np.sort(shares[(shares > SETTINGS.dropped / shares.size) & (shares < 0.1)])
    return float(np.r_[small, 0.1][np.cumsum(small).searchsorted(SETTINGS.dropped)])


class _Smoothed:
    """Newton's method with ``μ log Σ exp(pieces/μ)`` for each maximum.

    Its Hessian is a sum over the differences of two pieces, which are sampled by their leverage.
    """

    def __init__(self, maxima: Maxima, enough: int) -> None:
        self.maxima, self.enough, self.rng = maxima, enough, np.random.default_rng(0)
        self.theta, self.t = np.zeros(maxima.A.shape[1]), maxima.a
        self.i, self.k = np.triu_indices(len(maxima.pieces(self.t)), 1)
        self.H = np.zeros((len(self.theta),) * 2)
        self.sizes = np.ones(len(self.i) * len(maxima.cost))  # about a'H⁻¹a, up to a factor

    def descend(self) -> Array:
        """Lower μ until about ``enough`` pieces contend for the top, and return all the shares."""
        count, cooling = len(self.maxima.cost), SETTINGS.cooling
        mu, last = SETTINGS.softness * self._spread() or 1.0, None
        for _ in range(SETTINGS.steps):
            shares, move = self._step(mu)
            if clock.tick():
                return shares
            if move > SETTINGS.settled:
                continue
            is_few = np.count_nonzero(shares > _negligible(shares)) - count <= self.enough
            # Pieces that tie at the optimum stay in contention at any μ.
            if is_few or mu <= SETTINGS.softness * self._spread() * self.enough / count:
                return shares
            mu /= cooling
            before, last = last, self.theta
            if before is not None:  # the minimum moves about linearly with μ
                self.theta = last + (last - before) / cooling
                self.t = self.maxima.A.matvec(self.theta) + self.maxima.a
        raise ArithmeticError("the smoothed problem does not settle")

    def _spread(self) -> float:
        """How far a piece is below the top, on average."""
        pieces = self.maxima.pieces(self.t)
        return float(np.mean(pieces.max(axis=0) - pieces, where=np.isfinite(pieces)))

    def _at(self, t: Array, mu: float) -> tuple[Array, Array]:
        """The multipliers, and each piece's share of its maximum."""
        maxima, pieces = self.maxima, self.maxima.pieces(t)
        shares = np.exp((pieces - pieces.max(axis=0)) / mu, dtype=np.float32)
        shares /= shares.sum(axis=0)
        u = np.concatenate(
            [[1], maxima.curvature * maxima.squares(t), (shares * maxima.cost).ravel()]
        )
        return u, shares

    def _apart(self, dt: Array) -> Array:
        """The square of the change in each difference."""
        moves = self.maxima.pieces(dt)
        return np.square(moves[self.i] - moves[self.k]).ravel()

    def _step(self, mu: float) -> tuple[Array, float]:
        """Return the shares after a step, and the mean square of Newton's move in units of μ."""
        maxima, A, t = self.maxima, self.maxima.A, self.t
        u, shares = self._at(t, mu)
        h = (shares[self.i] * shares[self.k] * (maxima.cost / mu)).ravel()
        H = self._hessian(h)
        dtheta = H.solve(-A.rmatvec(u))
        dt = A.matvec(dtheta)
        # One random probe a step is enough, since the earlier ones still count.
        probed = self._apart(A.matvec(H.half(self.rng.standard_normal(len(dtheta)), True)))
        self.sizes = self.sizes / (h @ self.sizes) + probed / (h @ probed)
        bend = h @ (apart := self._apart(dt)) + maxima.curvature @ maxima.squares(dt) ** 2
        if not (descent := -float(u @ dt)) > 0 < bend:
            raise ArithmeticError("the smoothed problem has no way down")

        def at(step: float) -> tuple[float, Array]:
            u, shares = self._at(t + step * dt, mu)
            return float(u @ dt), shares

        # Far from every kink there is next to no curvature, and Newton's step is far too long.
        guess = min(descent / bend, (self._spread() or mu) / apart.mean() ** 0.5)
        step, shares = line.minimize(at, lambda _: bend, guess, SMOOTH.slack * descent)
        self.theta, self.t = self.theta + step * dtheta, t + step * dt
        return shares, descent / (mu**2 * h.sum())

    def _hessian(self, h: Array) -> Cholesky:
        maxima, reached, draws = self.maxima, np.cumsum(h * self.sizes), self.enough
        drawn = reached.searchsorted((np.arange(draws) + 0.5) / draws * reached[-1])
        drawn, times = np.unique(drawn, return_counts=True)
        pair, j = np.divmod(drawn, len(maxima.cost))
        weights = np.r_[maxima.curvature, times / draws * reached[-1] / self.sizes[drawn]]
        B = maxima.A.premultiplied(maxima.differences(self.i[pair], self.k[pair], j))
        rows = scaled(np.sqrt(weights), B.toarray())
        # A little of the last one remains, for the directions in which no row now has curvature.
        self.H = rows.T @ rows + SETTINGS.memory * self.H
        return Cholesky(self.H)
