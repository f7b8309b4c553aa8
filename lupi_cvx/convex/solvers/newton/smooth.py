"""Newton's method for smooth losses, which turns into L-BFGS where a Hessian is dear.

A step costs one product with ``A`` and one with ``A'``. A few equations are kept by projection.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.linalg as la

from ... import clock
from ...arrays import Array, quotient
from ...atoms import Zero
from ...form import BlockForm
from ..answer import Answer
from ..workspace import Workspace
from . import line
from .preconditioners import Preconditioners, Solve
from .settings import SMOOTH


def iterate(form: BlockForm, workspace: Workspace) -> Iterator[Answer]:
    """Yield an answer once it seems accurate, and then a better one."""
    with np.errstate(all="ignore"):
        method = _Method(form, workspace)
    needs_more = not (method.preconditioners.is_varying or method.preconditioners.is_exact)
    first = SMOOTH.quadratic if needs_more else SMOOTH.accuracy
    for accuracy in first, 1e-6 * first:
        last = np.inf
        for _ in range(SMOOTH.steps):
            error = np.inf
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
                error = method.step() / method.value
            if not np.isfinite(error) or clock.tick() or (last := error) <= accuracy:
                break
        if last <= SMOOTH.passable or clock.expired():
            yield method.answer()
        if not last <= accuracy:
            return


class _Model(NamedTuple):
    """The gradient of the costs at ``t``, and their curvature on each row."""

    t: Array
    u: Array
    h: Array


class _Pair(NamedTuple):
    """A step ``s``, the change ``y`` in the gradient, ``y`` preconditioned, and ``s'y``."""

    s: Array
    y: Array
    z: Array
    product: float


class _Method:
    def __init__(self, form: BlockForm, workspace: Workspace) -> None:
        self.form, self.equations = form, np.flatnonzero(form.mask(Zero))
        start = workspace.start(form)
        self.theta = np.zeros(form.A.shape[1]) if start is None else start[0]
        if len(self.equations):
            self.E = form.A.take(self.equations).toarray()
            self.inverse = la.pinv(self.E)
            self.theta = self._on_equations(self.theta)
        self.model = self._at(form.arguments(self.theta) if self.theta.any() else form.a)
        self._measure()
        self.first = self.size
        self.q = self._along(-form.A.rmatvec(self.model.u))
        self.preconditioners = Preconditioners(form, workspace)
        self.solve: Solve | None = None
        self.pairs: deque[_Pair] = deque(maxlen=SMOOTH.memory)
        self.give, self.distance = quotient(1.0, form.ridge), 1.0

    def _measure(self) -> None:
        """The objective's ``value``, and its ``size`` before the terms cancel."""
        self.size, self.gained = self.form.magnitude(self.model.t), 0.0
        self.value = max(abs(self.form.objective(self.model.t)), SMOOTH.cancelled * self.size)

    def _on_equations(self, theta: Array) -> Array:
        return theta - self.inverse @ (self.E @ theta + self.form.a[self.equations])

    def _along(self, x: Array) -> Array:
        """The part of ``x`` that keeps the equations."""
        return x - self.inverse @ (self.E @ x) if len(self.equations) else x

    def answer(self) -> Answer:
        theta, u = self.theta, self.model.u.copy()
        if len(self.equations):
            theta = self._on_equations(theta)
            u[self.equations] = -self.form.A.rmatvec(u) @ self.inverse
        return Answer(theta, u, "optimal")

    def _at(self, t: Array) -> _Model:
        u, h = np.zeros((2, len(t)))
        for atom, rows in self.form.costs:
            u[rows] = atom.gradient(t[rows])
            h[rows] = atom.curvature(u[rows])
        return _Model(t, u, h)

    def _bend(self, model: _Model, dt: Array) -> float:
        """The objective's second derivative along ``dt``."""
        _, u, h = model
        return sum(f.bend(u[rows], h[rows], dt[rows]) for f, rows in self.form.costs)

    def step(self) -> float:
        """Take one step, and estimate the gap after it. That is infinite if it cannot go on."""
        A, old, q = self.form.A, self.model, self.q
        if not q.any():
            self.value = self.value or 1.0
            return 0.0
        if (solve := self.preconditioners.at(old.t, old.h, self.distance)) is None:
            return np.inf
        if solve is not self.solve:
            self.solve, self.z = solve, self._along(solve(q))
            self.pairs.clear()
        dtheta = self._direction()
        dt, descent = A.matvec(dtheta), float(q @ dtheta)
        if not (descent > 0 and (bend := self._bend(old, dt)) > 0):
            return np.inf

        def at(step: float) -> tuple[float, _Model]:
            new = self._at(old.t + step * dt)
            return float(new.u @ dt), new

        guess = descent / bend
        is_lost = min(guess, 1) * descent <= 1e-15 * self.size  # in the rounding of the slope
        if is_lost and self.preconditioners.is_exact:
            # Where the objective is flat, anything but a plain step would magnify the rounding.
            guess, dtheta, dt = 1.0, self.z, A.matvec(self.z)
            descent = abs(float(q @ dtheta))
        level = np.inf if is_lost else SMOOTH.slack * descent
        step, self.model = line.minimize(at, lambda m: self._bend(m, dt), guess, level)
        if step < SMOOTH.shortest * guess:
            return np.inf  # the Hessian is singular here, and says nothing of the kinks ahead
        self.theta, gain = self.theta + step * dtheta, step * descent / 2
        self.gained += gain
        if self.gained > self.value / 3:
            self._measure()
        if self.size <= SMOOTH.vanished * self.first:
            return np.inf
        self.distance = gain / self.value
        z, self.q = self.z, self._along(-A.rmatvec(self.model.u))
        self.z = self._along(solve(self.q))
        if (product := step * float(dtheta @ (q - self.q))) > 0:
            self.pairs.append(_Pair(step * dtheta, q - self.q, z - self.z, product))
        excess = gain * abs((self.q @ self.z) / (q @ z))
        if excess < SMOOTH.passable * self.value and self.q[self.z == 0].any():
            return np.inf  # some unknown has a slope, but no curvature to take a step by
        # The checker lets a ridge absorb the gradient, and what that costs shows in the gap.
        absorbed = self.give @ self.q**2 / 2
        return float(np.clip(absorbed / SMOOTH.absorbed, excess, SMOOTH.reach * excess))

    def _direction(self) -> Array:
        """The two loops of L-BFGS. With no pairs, it is the preconditioned gradient."""
        q, x, weights = self.q.copy(), self.z.copy(), []
        for s, y, z, product in reversed(self.pairs):
            weights.append(s @ q / product)
            q -= weights[-1] * y
            x -= weights[-1] * z
        if self.pairs:
            _, y, z, product = self.pairs[-1]
            x *= product / (y @ z)
        for s, y, _, product in self.pairs:
            x += (weights.pop() - y @ x / product) * s
        return x
