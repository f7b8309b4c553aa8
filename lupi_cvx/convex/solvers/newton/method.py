"""Mehrotra's predictor-corrector method over the block form."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ... import clock
from ...arrays import EPS, Array, quotient
from ...atoms import Absolute, Entropic, Hinge, Linear, Nonpositive, Piecewise, SquaredHinge, Zero
from ...form import BlockForm, Rows
from ...linalg.dual_space import DualSpace
from ...linalg.kernels import Kernels
from ...linalg.plans import Plan, factorize_once, plan
from ...linalg.systems import System, Weighted
from ..answer import Answer
from .lifting import lifted
from .parts import Boxed, Equality, Smooth
from .semidefinite import Determinant
from .settings import INTERIOR_POINT as SETTINGS
from .start import start
from .steep import Chord
from .table import PARTS

ACCURACY = SETTINGS.accuracy


def iterate(
    form: BlockForm,
    careful: bool = False,
    accuracy: float = ACCURACY,
    kernels: Kernels | None = None,
) -> Iterator[Answer]:
    """Yield an answer once it seems accurate, then better ones for as long as they are asked for.

    ``careful`` starts further out and avoids the normal equations.
    """
    with np.errstate(all="ignore"):
        method = _Method(form, careful, kernels)
    if (
        not method.pairs
    ):  # the weights are only as accurate as the root of the gap, and steps are few
        accuracy /= 1000
    accuracy *= max(part.coarseness for part, _ in method.parts)
    best, least, offered, value, waited = None, np.inf, np.inf, 0.0, 0
    level = np.inf  # the objective's size where the error was least
    resolution = sum(atom.resolution() for atom, _ in form.atoms)
    has_hinges = bool(form.mask(Hinge | SquaredHinge).any())
    for _ in range(SETTINGS.steps):
        if best is not None and clock.tick():
            break
        with np.errstate(all="ignore"):
            try:
                error, value = method.step(min(accuracy * value, offered / 100) / 3), method.value
            except (np.linalg.LinAlgError, ArithmeticError):
                break
        if not np.isfinite(error + value):
            break
        if method.steep and method.objective > 1e3 * level:  # it was far from feasible then
            least = np.inf
        waited = 0 if error < 0.9 * least else waited + 1
        if error < least:
            best, least, level = Answer(*method.answer(), "stalled"), error, value
        vanishes = value + error <= resolution  # an infimum of zero that is never attained
        vanishes |= has_hinges and not value and error <= accuracy * method.scale  # or one that is
        if error <= min(accuracy * value, offered / 30) or (vanishes and offered == np.inf):
            yield Answer(*method.answer(), "optimal")
            if offered <= 1e-6 * accuracy * value or not error:
                return
            best, offered = None, error
        if waited > (3 if least < 1e-7 * value else 30) or value + error < 1e-40 * method.scale:
            break
    if best is not None:
        yield best


def steps(form: BlockForm) -> Iterator[tuple[Array, Array]]:
    """The point and the multipliers after each step, for as long as they are finite."""
    with np.errstate(all="ignore"):
        method = _Method(form, careful=False)
    while True:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
            error = np.nan
            error = method.step(ACCURACY * method.value / 3)
        if not np.isfinite(error):
            return
        yield method.answer()


def _pinned(form: BlockForm, theta: Array) -> Array:
    """θ with each equation in one unknown solved, since steps never arrive at an exact zero."""
    S, theta = form.A.sparse, theta.copy()
    rows = np.flatnonzero(form.mask(Zero) & (form.A.widths == 1))
    at = S.indptr[rows]
    theta[S.indices[at]] = 0.0 - quotient(form.a[rows], S.data[at])
    return theta


class _Direction(NamedTuple):
    dtheta: Array
    dt: Array
    y: Array
    pace: float  # the reciprocal of the longest step that keeps every pair positive


class _Method:
    def __init__(self, form: BlockForm, careful: bool, kernels: Kernels | None = None) -> None:
        self.lifted, self.careful, self.kernels = lifted(form), careful, kernels
        self.form = form = self.lifted.form
        self.theta, self.t = np.zeros(form.A.shape[1]), form.a
        self.plan: Plan | None = None
        size, self.scale, mu = start(form, bold=careful)
        self.parts = [(PARTS[type(atom)](atom, size[rows], mu), rows) for atom, rows in form.atoms]
        self.pairs = sum(part.pairs for part, _ in self.parts)
        self.curved = [(atom, rows) for atom, rows in form.atoms if isinstance(atom, Entropic)]
        self.steep = [
            (part, rows) for part, rows in self.parts if isinstance(part, Chord | Determinant)
        ]
        self.has_equalities = any(isinstance(part, Equality) for part, _ in self.parts)
        self.is_piecewise = bool(form.A.panels) and form.mask(Piecewise).all()
        # Only such rows come to weigh nothing; a square's keep their Gram matrix instead.
        is_linear = form.mask(Hinge | Absolute | Nonpositive | Linear)[form.A.widths > 1].all()
        self.is_gradual, self.residual = is_linear and not careful, np.inf
        self.closeness = 1.0  # the last error, relative to the objective
        self.objective = 0.0  # after the last step

    @property
    def value(self) -> float:
        return abs(self.objective)

    def answer(self) -> tuple[Array, Array]:
        theta = _pinned(self.form, self.theta) if self.has_equalities else self.theta
        return self.lifted.restored(theta, self.multipliers())

    def multipliers(self) -> Array:
        u = np.empty(len(self.t))
        for part, rows in self.parts:
            u[rows] = part.u
        return u

    def step(self, enough: float) -> float:
        """Take one step, and estimate how far the objective then is from the optimum.

        It aims no lower than the gap ``enough``, so that slacks stay above rounding.
        """
        system = self._factorise()
        u = self.multipliers()
        q, gap = -self.form.A.rmatvec(u), self._gap(0.0)
        # Only an inexact system lets this residual grow. Make it exact once that matters.
        last, self.residual = self.residual, float(np.linalg.norm(q))
        if self.is_gradual and self.residual > 2 * last:
            self.is_gradual = float(q @ system.step(q)) < gap / 100
        direction = self._direction(system, q, 0.0)
        step = 1 / max(direction.pace, 1)
        if self.pairs:
            shrink = (self._gap(step) / gap) ** 3
            # The barrier must not vanish while a curved loss is still far from its model.
            target = max(shrink * gap, min(self._bend(system, direction), gap), 1e-6 * gap)
            least = min(enough, gap / 2)
            direction = self._direction(system, q, target / self.pairs, least)
            direction = self._lengthened(system, q, direction, max(target, least) / self.pairs)
            step = 1 / max(direction.pace / (1 - min(0.01, max(self.closeness, 1e-4))), 1)
        step = self._damped(system, direction, step, u)

        self.theta = self.theta + step * direction.dtheta
        self.t = self.t + step * direction.dt
        du = system.B.F.matvec(direction.y)
        for part, rows in self.parts:
            part.advance(step)
            if isinstance(part, Smooth):
                part.u = part.u + step * du[rows]
        decrement = float(direction.y @ direction.y)
        error = self._gap(0.0) + (1 - step) ** 2 * decrement
        error += self._bend(system, direction)
        for part, rows in self.parts:
            if isinstance(part, Equality):
                error += np.abs(part.u) @ np.abs(self.t[rows]) * (step < 1 or not self.pairs)
        t = self.t.copy() if self.steep else self.t
        for part, rows in self.steep:
            t[rows] = part.x
            error += np.abs(part.u) @ np.abs(part.residual) * (1 - step)
        self.objective = self.form.objective(t)
        self.closeness = error / (self.value or np.inf)
        return float(error)

    def _factorise(self) -> System:
        if self.closeness < SETTINGS.near and self.pairs:  # rounding builds up in the running sum
            self.t = self.form.arguments(self.theta)
        factors = (part.linearise(self.t[rows]) for part, rows in self.parts)
        F = self.form.factor(lambda atom, rows: next(factors), stiffness=SETTINGS.stiffness)
        for part, rows in self.parts:
            if isinstance(part, Equality):
                part.stiffness = F.diagonal[rows]
        B = Weighted(
            self.form.A,
            F,
            rough=self.pairs > 0 and self.closeness > SETTINGS.near and not self.careful,
            gradual=bool(self.is_gradual),
        )
        if self.careful:
            return factorize_once(B, careful=True)
        self.plan = self.plan or plan(
            replace(B, F=F.pattern(self._has_diagonal())), kernels=self.kernels
        )
        return self.plan.factor(B)

    def _direction(self, system: System, q: Array, mu: float, least: float = 0.0) -> _Direction:
        """Aim each pair at ``mu``, or at its share of the gap ``least`` if that is more.

        A ball has a whole part's share, or beside many hinges it would end within rounding of its
        edge.
        """
        m, extras = len(self.t), []
        g, parts = np.empty(m), sum(part.pairs > 0 for part, _ in self.parts)
        for part, rows in self.parts:
            sharers = parts if part.pairs == 1 else self.pairs
            offset = part.offset(max(mu, least / (sharers or 1)))
            g[rows] = offset[: len(part.u)]
            extras.append(offset[len(part.u) :])
        whole = np.concatenate([g, *extras]) if system.B.F.width else g
        return self._followed(system, q, whole, is_final=bool(mu) or not self.pairs)

    def _lengthened(self, system: System, q: Array, best: _Direction, mu: float) -> _Direction:
        """Gondzio's correctors, which save steps where a solve costs little beside a factor."""
        count = self.plan.order // SETTINGS.order if self.plan and self.is_piecewise else 0
        for _ in range(min(count, SETTINGS.correctors)):
            if (step := 1 / max(best.pace, 1) + SETTINGS.longer) > 1 + SETTINGS.longer / 2:
                break  # it is nearly whole
            before, g = [(copy(part), rows) for part, rows in self.parts], np.empty(len(self.t))
            for p, rows in self.parts:
                g[rows] = p.centered(mu, min(step, 1)) if isinstance(p, Boxed) else p.offset(mu)
            if not (direction := self._followed(system, q, g, is_final=True)).pace < best.pace:
                self.parts = before
                break
            best = direction
        return best

    def _followed(self, system: System, q: Array, g: Array, is_final: bool) -> _Direction:
        is_delicate = (
            self.pairs and self.closeness < SETTINGS.near and not isinstance(system, DualSpace)
        )
        refine = is_final and (self.has_equalities or is_delicate)
        dtheta, y = system.refined(q, g, steps=int(refine))
        dt, du = system.B.image(dtheta), system.B.F.matvec(y)
        pace = max(part.follow(dt[rows], du[rows]) for part, rows in self.parts)
        return _Direction(dtheta, dt, y, pace)

    def _gap(self, step: float) -> float:
        return sum(part.gap(step) for part, _ in self.parts)

    def _curvature(self, system: System, dt: Array, rows: Rows) -> Array:
        """``Δt ∘ ∇²f Δt`` on the rows of a curved loss."""
        F = system.B.F
        if not F.width:
            return (F.diagonal[rows] * dt[rows]) ** 2
        return (dt * F.matvec(F.rmatvec(dt)))[rows]

    def _bend(self, system: System, direction: _Direction) -> float:
        """About what the curved losses will still have to gain after a full step."""
        dt = direction.dt
        bend = sum(part.bend for part, _ in self.steep)
        for atom, rows in self.curved:
            change = np.minimum(atom.shift(dt[rows]) ** 2 / 4, 1)
            bend += abs(float(self._curvature(system, dt, rows) @ change))
        return bend

    def _damped(self, system: System, direction: _Direction, step: float, u: Array) -> float:
        """Shorten the step until the curved losses rise little more than their model says."""
        t, dt = self.t, direction.dt
        if all(step * atom.shift(dt[rows]).max() <= 1 for atom, rows in self.curved):
            return step  # the curvature changes by at most a factor of e
        before = sum(atom.value(t[rows]).sum() for atom, rows in self.curved)
        slope = sum(u[rows] @ dt[rows] for _, rows in self.curved)
        modelled = sum(self._curvature(system, dt, rows).sum() for _, rows in self.curved)
        allowed = max(modelled, min(direction.y @ direction.y, modelled + before))
        for _ in range(60):
            after = sum(atom.value(t[rows] + step * dt[rows]).sum() for atom, rows in self.curved)
            if after - before - step * slope <= 0.9 * step * allowed + 16 * EPS * abs(before):
                break
            step /= 2
        return step

    def _has_diagonal(self) -> Array:
        marked = np.zeros(len(self.t), dtype=bool)
        for part, rows in self.parts:
            marked[rows] = part.has_diagonal
        return marked
