"""The proximal method of multipliers, for piecewise linear-quadratic problems with a ridge.

Each kink and each constraint becomes a spring with stops, ``u = clip(u₀ + σt)``. A Newton step
involves only the *active* rows, whose spring is not at a stop. Then the springs are stiffened and
``u₀`` moves to ``u``. Unlike an interior-point method, it gains from a good start.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ... import clock
from ...arrays import EPS, Array
from ...form import BlockForm
from ..answer import Answer
from ..workspace import Workspace
from . import line
from .settings import ACTIVE_SET as SETTINGS
from .springs import Springs


def iterate(form: BlockForm, workspace: Workspace, is_inexact: bool) -> Iterator[Answer]:
    """Yield an answer once it seems accurate, and then one that is a step further.

    ``is_inexact`` takes steps by conjugate gradients, for sparse data that is too large to factor.
    """
    with np.errstate(all="ignore"):
        method = _Method(form, workspace, is_inexact)
    offers = 0
    # The larger the problem, the more its steps on the active rows save over those on all.
    steps = np.clip(form.A.shape[1] // 10, SETTINGS.steps, SETTINGS.product_steps)
    for _ in range(SETTINGS.product_steps if is_inexact else steps):
        with np.errstate(all="ignore"):
            try:
                error = method.step()
            except (np.linalg.LinAlgError, ArithmeticError):
                return
        if np.isnan(error):
            return
        if clock.tick() or error <= SETTINGS.accuracy:
            yield Answer(method.theta, method.forces.u[: len(form.a)], "optimal")
            if (offers := offers + 1) == 2:
                return
            method.refresh()


class _Forces(NamedTuple):
    u: Array
    stop: Array  # −1 at the lower stop, 1 at the upper one, and 0 for an active row


class _Method:
    """While it is *bold*, it takes whole steps and stiffens after each: an active-set method.

    That is the fast way, but it may cycle. Once the active set stops settling, it minimizes along
    each step, and stiffens only at the minimum for the present springs. That always converges.
    """

    def __init__(self, form: BlockForm, workspace: Workspace, is_inexact: bool) -> None:
        self.form, self.is_inexact = form, is_inexact
        self.springs = springs = Springs(form, workspace.kernels)
        start, kinks = workspace.start(form), springs.kinks
        self.theta = np.zeros(form.A.shape[1]) if start is None else start[0]
        self.t, self.rest, self.margin = np.zeros((3, len(springs.low)))
        self.stiffness = SETTINGS.cold if start is None else SETTINGS.warm
        self.sigma = springs.weights(self.stiffness)
        if start is not None:
            self.rest[kinks] = start[1][kinks]
        self.refresh()
        self.waits, self.missed = 0, np.inf  # rounds at the greatest stiffness, and the last miss
        self.reach = np.abs(form.a[kinks]).max(initial=0.0) or np.inf
        self.value, self.fewest, self.setbacks, self.is_guess = 0.0, np.inf, 0, True
        if start is None:  # nothing is known yet to be at an upper stop
            self._assume(
                np.where(springs.is_kink, np.minimum(self.forces.stop, 0), self.forces.stop)
            )
        else:
            self._set_margins()
            self._assume(self.forces.stop)

    def refresh(self) -> None:
        """Clear the rounding that has built up in ``t``."""
        self.t[: len(self.form.a)] = self.form.arguments(self.theta)
        self.forces = self._at(self.t)

    @property
    def is_bold(self) -> bool:
        return self.setbacks <= SETTINGS.setbacks and not self.is_inexact

    def _at(self, t: Array) -> _Forces:
        low, high = self.springs.low, self.springs.high
        z = self.rest + self.sigma * (t + self.margin)
        stop = (z >= high).view(np.int8) - (z <= low).view(np.int8)
        return _Forces(np.minimum(np.maximum(z, low), high), stop)

    def _assume(self, stop: Array) -> None:
        """Let the next step take these rows as the active ones, whatever their forces."""
        z = self.rest + self.sigma * (self.t + self.margin)
        self.forces, self.is_guess = _Forces(np.where(stop == 0, z, self.forces.u), stop), True

    def step(self) -> float:
        """Take one step, and estimate the relative gap after it. NaN says to give up."""
        springs, t, old = self.springs, self.t, self.forces
        h = self.sigma * (old.stop == 0)
        if self.is_inexact:
            (dtheta, dt), miss = springs.by_products(h, old.u), SETTINGS.forcing
        else:
            is_rough = self.stiffness < SETTINGS.rough
            dtheta, dt = springs.by_factors(h, old.u, self.rest, t + self.margin, is_rough)
            miss = 0.0
        descent, bends = -float(old.u @ dt), self.sigma * dt * dt

        def at(step: float) -> tuple[float, _Forces]:
            new = self._at(t + step * dt)
            return float(new.u @ dt), new

        is_lost = descent <= 1e-15 * self.value  # in the rounding of the slope
        was_guess, self.is_guess = self.is_guess, False
        level = np.inf if was_guess or is_lost else SETTINGS.slack * descent
        step, new = line.minimize(at, lambda new: float(bends @ (new.stop == 0)), 1.0, level)
        self.theta, self.t, self.forces = self.theta + step * dtheta, t + step * dt, new
        self.value = self.form.magnitude(self.t[: len(self.form.a)])

        changes = int(np.count_nonzero(new.stop != old.stop))
        self.setbacks += (is_setback := changes > SETTINGS.progress * self.fewest)
        self.fewest = min(self.fewest, changes or np.inf)
        if self.is_inexact:
            moved = (new.u - self.rest)[springs.kinks] ** 2 @ (1 / self.sigma[springs.kinks])
            is_settled = bool(descent <= SETTINGS.loose * moved)
        else:
            is_settled = not changes and abs(step - 1) < 0.1
        if not (self.is_bold or is_lost or is_settled):
            return np.inf
        error = (self._gap() + abs(descent) * (miss + bool(changes))) / (self.value or np.nan)
        if not changes and new.u @ self.margin > SETTINGS.dearest * self.value:
            return np.nan  # beside such multipliers, only exact sums can show a small gap
        if error > SETTINGS.accuracy:
            is_early = changes > SETTINGS.few * np.count_nonzero(h[springs.kinks]) and self.is_bold
            growth = SETTINGS.creep if is_early else SETTINGS.growth
            growth = SETTINGS.hold if is_setback and self.is_bold else growth
            stretch = np.abs(self.t[springs.is_kink & (h > 0)]).max(initial=0.0)
            is_found = was_guess and not changes and stretch <= SETTINGS.firm * self.reach
            self._stiffen(SETTINGS.leap if is_found else growth, old)
            # A row that has swung from one stop to the other most likely belongs between them.
            self._assume(np.where(new.stop * old.stop < 0, 0, new.stop))
        return error

    def _gap(self) -> float:
        springs, u, m = self.springs, self.forces.u, len(self.form.a)
        if (self.t[springs.walls] > -self.margin[springs.walls] / 2).any():
            return np.inf
        k = springs.kinks
        t = self.t[k] + self.margin[k]
        best = np.where(t > 0, springs.high[k], springs.low[k])
        miss = np.maximum(np.abs(t) - self.margin[k] / 2, 0)  # a margin need not be met exactly
        gap = np.abs(np.where(np.isinf(best), u[k], best - u[k])) @ miss
        return float(gap + np.abs(u[m:]) @ (np.abs(self.theta[springs.free]) + np.abs(self.t[m:])))

    def _stiffen(self, growth: float, old: _Forces) -> None:
        springs = self.springs
        # The force on a row that has just left its stop says nothing yet of its multiplier.
        is_new = (old.stop != 0) & (self.forces.stop == 0) & self.is_bold
        self.rest[springs.kinks] = np.where(is_new, old.u, self.forces.u)[springs.kinks]
        self.t[len(self.form.a) :] = 0  # the anchors move to θ
        if self.stiffness < SETTINGS.fixed or not self.margin.any():  # stiff springs would feel it
            self._set_margins()
        most = SETTINGS.product_stiffest if self.is_inexact else SETTINGS.stiffest
        self.waits += self.stiffness == most
        if self.waits > SETTINGS.waits:
            self._widen_margins()
        self.stiffness = min(self.stiffness * growth, most)
        self.sigma = springs.weights(self.stiffness)

    def _widen_margins(self) -> None:
        """Nearly dependent rows close their last gap slowly, so aim further in if that is cheap."""
        walls = self.springs.walls
        missed = (self.t + self.margin)[walls].max(initial=0.0)
        wider = np.maximum(self.margin[walls], 3 * missed)
        if self.rest[walls] @ wider <= SETTINGS.dearest / 2 * self.value:
            self.margin[walls] = wider
        elif missed >= 0.99 * self.missed and not self.is_inexact:
            raise ArithmeticError("the last gap does not close")
        self.missed = missed

    def _set_margins(self) -> None:
        """Aim a little inside each inequality, where even a quick sum shows that it holds."""
        form, walls, springs = self.form, self.springs.walls, self.springs
        reach = np.sqrt(springs.give[walls] * (springs.ridge @ self.theta**2))
        size = np.abs(form.a[walls]) + reach
        value = form.magnitude(self.t[: len(form.a)]) if len(walls) else 0.0
        share = SETTINGS.accuracy / 10 * value / (max(self.rest[walls] @ size, value) or 1.0)
        self.margin[walls] = size * np.maximum(share, 2 * EPS * form.A.widths[walls])
