"""Smooth losses in a few balls, by Newton's method on the balls' multipliers.

The Lagrangian has a ridge ``λ‖t‖²/2`` in place of each ball ``‖t‖ ≤ r``. As in Davidson's method,
each step adds its preconditioned gradient to a subspace, and takes Newton's step in θ and λ within
that. So the preconditioners of a smooth problem serve, and may outlast many values of λ.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ... import clock
from ...arrays import EPS, Array, quotient
from ...atoms import Ball, Entropic, Linear, Quadratic, SmoothLoss
from ...form import BlockForm
from ...linalg.cholesky import Cholesky
from ...linalg.factor import Factor
from ..answer import Answer
from ..workspace import Workspace
from . import line
from .preconditioners import Preconditioners, Solve
from .settings import INTERIOR_POINT, SMOOTH


def suits(form: BlockForm) -> bool:
    """Whether the costs are smooth, and the constraints are a few balls."""
    return (
        0 < len(form.constraints) <= SMOOTH.equations
        and all(isinstance(f, Ball) for f, _ in form.constraints)
        and all(isinstance(f, Entropic | SmoothLoss | Linear) for f, _ in form.costs)
        and any(f.smooth for f, _ in form.costs)
    )


def iterate(form: BlockForm, workspace: Workspace) -> Iterator[Answer]:
    """Yield one answer, unless it gives up."""
    with np.errstate(all="ignore"):
        method = _Method(form, workspace)
    least, waited = np.inf, 0
    for _ in range(SMOOTH.steps):
        error = np.nan
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
            error = method.step()
        waited += method.preconditioners.is_exact
        if (gap := method.error * method.value) < least / 2:
            least, waited = gap, 0
        if np.isnan(error) or waited > SMOOTH.patience:
            return
        if clock.tick() or error <= INTERIOR_POINT.accuracy:
            if clock.expired() or not error or method.is_stationary():
                yield Answer(method.theta, method.u, "optimal")
            return


class _Method:
    """The rows of ``V`` span the subspace, and those of ``T`` are their images under ``A``."""

    def __init__(self, form: BlockForm, workspace: Workspace) -> None:
        self.form, balls = form, [(b.atom, rows) for b, rows in form if isinstance(b.atom, Ball)]
        self.radii, self.rows = np.array([f.radius for f, _ in balls]), [rows for _, rows in balls]
        self.theta, self.t, self.error = np.zeros(form.A.shape[1]), form.a, 1.0
        self.first = self.value = form.magnitude(self.t) or 1.0
        self._weigh(self.first / self.radii**2)
        self.gradient = form.A.rmatvec(self.u)
        self.preconditioners = Preconditioners(self.lagrangian, workspace)
        self.preconditioners.is_varying = True  # with λ, even if the losses are quadratic
        self.solve: Solve | None = None

    def _weigh(self, weights: Array) -> None:
        ridges = (
            Quadratic(np.full(r.stop - r.start, w)) for r, w in zip(self.rows, weights, strict=True)
        )
        blocks = (
            replace(b, atom=next(ridges)) if isinstance(b.atom, Ball) else b
            for b in self.form.blocks
        )
        self.weights, self.lagrangian = weights, replace(self.form, blocks=tuple(blocks))
        self.u = self._forces(self.t)

    def _forces(self, t: Array) -> Array:
        u = np.empty(len(t))
        for atom, rows in self.lagrangian.costs:
            u[rows] = atom.gradient(t[rows])
        return u

    def _lengths(self) -> Array:
        return np.array([np.linalg.norm(self.t[rows]) for rows in self.rows])

    def is_stationary(self) -> bool:
        """Whether the forces cancel. A slope with no curvature gives no step to show otherwise."""
        unit, sizes = quotient(1.0, self.form.column_norms), self.form.A.abs_rmatvec(self.u)
        return bool(
            np.max(unit * abs(self.gradient)) <= SMOOTH.passable**0.5 * np.max(unit * sizes)
        )

    def step(self) -> float:
        """Take one step, and estimate the relative gap after it. NaN says to give up."""
        H, descent = self._descend()
        aims = self._reweigh(H)

        lengths, size = self._lengths(), self.form.magnitude(self.t)
        if size <= SMOOTH.vanished * self.first:
            return self._to_zero(size)
        self.value = max(abs(self.form.objective(self.t)), SMOOTH.cancelled * size)
        self.gradient = self.form.A.rmatvec(self.u)
        absorbed = quotient(1.0, self.lagrangian.ridge) @ self.gradient**2 / 2  # by the checker
        excess = np.clip(absorbed / SMOOTH.absorbed, descent, SMOOTH.reach * descent)
        self.error = (self.weights @ (lengths * abs(self.radii - lengths)) + excess) / self.value
        return np.inf if (lengths > (self.radii + aims) / 2).any() else self.error

    def _descend(self) -> tuple[Cholesky, float]:
        """Newton's step at fixed λ. Return the Hessian in the subspace, and the rate of fall."""
        form, t, h = self.lagrangian, self.t, np.zeros(len(self.t))
        for atom, rows in form.costs:
            h[rows] = atom.curvature(self.u[rows])
        if (solve := self.preconditioners.at(t, h, self.error)) is None:
            raise ArithmeticError("an interior-point method would have been quicker")
        self._expand(solve)
        F = form.factor(lambda f, rows: f.hessian(t[rows]) if f.dim > 1 else Factor(h[rows] ** 0.5))
        B = F.rmatvec(self.T.T)
        H = Cholesky(B.T @ B)
        return H, self._move(-H.solve(self.T @ self.u))

    def _to_zero(self, size: float) -> float:
        """The optimum looks to be zero, so no ball binds. Let the ridges only damp the steps."""
        if not all(isinstance(f, SmoothLoss) for f, _ in self.form.costs):
            return np.nan  # the others never reach zero
        self._weigh(EPS**0.5 * self.first / self.radii**2)
        last, is_ball = np.inf, self.form.mask(Ball)
        floor = self.form.magnitude(self.form.rounding(self.theta))
        while size < last:
            self.t = np.where(is_ball, 0.0, self.form.arguments(self.theta))
            self.u = self._forces(self.t)
            self.gradient = self.form.A.rmatvec(self.u)
            self._descend()
            last, size = size, self.form.magnitude(self.t)
        self.t = self.form.arguments(self.theta)
        return 0.0 if size <= floor and (self._lengths() < self.radii).all() else np.nan

    def _expand(self, solve: Solve) -> None:
        """Add the gradient. A new preconditioner starts afresh, with the normals of the balls."""
        A, gradients = self.form.A, [self.gradient]
        if solve is not self.solve:
            self.solve, self.V, self.T = solve, np.zeros((0, A.shape[1])), np.zeros((0, A.shape[0]))
            for rows in self.rows:
                normal = np.zeros(len(self.t))
                normal[rows] = self.t[rows]
                gradients.append(A.rmatvec(normal))
        for z in map(solve, gradients):
            for _ in range(2):  # twice is enough, says Kahan
                z = z - (self.V @ z) @ self.V
            if z.any() and len(self.V) < len(z):
                z /= np.linalg.norm(z)
                self.V, self.T = np.vstack([self.V, z]), np.vstack([self.T, A.matvec(z)])

    def _reweigh(self, H: Cholesky) -> Array:
        """Move λ, and θ with it, to bring each ``‖t‖`` to just inside its radius; return those."""
        weights, radii, lengths = self.weights, self.radii, self._lengths()
        # A ball with this multiplier, however loose, takes no more than its share of the gap.
        least = INTERIOR_POINT.accuracy * self.value / (3 * len(radii) * radii**2)
        aims = radii * (1 - np.minimum(least / weights, EPS**0.5))
        G = np.column_stack([self.T[:, rows] @ self.t[rows] for rows in self.rows])
        P = H.solve(G)
        J = G.T @ P + np.diag(EPS**0.5 * radii**2 / weights)
        lowest = np.maximum(min(self.error, 1 / SMOOTH.stride) * weights, least)
        # 1/‖t‖ is nearly linear in λ, as in the trust-region method of Moré and Sorensen.
        change = _complementary(J, lengths**2 * (lengths / aims - 1), lowest - weights)
        self._weigh(np.clip(weights + change, lowest, np.maximum(SMOOTH.stride * weights, lowest)))
        self._move(P @ (weights - self.weights))
        return aims

    def _move(self, x: Array) -> float:
        """Lower the Lagrangian along this step in the subspace; return its first rate of fall."""
        dt = x @ self.T
        descent = -float(self.u @ dt)

        def at(step: float) -> tuple[float, Array]:
            u = self._forces(self.t + step * dt)
            return float(u @ dt), u

        level = max(SMOOTH.slack * descent, SMOOTH.accuracy * self.value)
        step, self.u = line.minimize(at, lambda _: descent, 1.0, level)
        self.theta, self.t = self.theta + step * x @ self.V, self.t + step * dt
        return abs(descent)


def _complementary(J: Array, target: Array, least: Array) -> Array:
    """The ``x ≥ least`` with ``Jx ≥ target`` and one equality in each row, by Murty's pivoting."""
    is_free = np.ones(len(J), dtype=bool)
    for _ in range(2 ** len(J)):
        x = least.copy()
        x[is_free] += np.linalg.solve(J[is_free][:, is_free], (target - J @ least)[is_free])
        if not len(wrong := np.flatnonzero(np.where(is_free, x < least, J @ x < target))):
            break
        is_free[wrong[0]] ^= True
    return x
