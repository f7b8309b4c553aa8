"""The share of a cost whose slope has no limit, such as an exponential or a logarithm."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Array, quotient
from ...atoms import Separable, Steep
from ...linalg.factor import Factor
from .parts import Part

LEAP = 8.0  # how far one step may raise an exponent beyond the largest so far


class Chord(Part):
    """An argument ``x`` and a slope ``w`` of its own, which tend to ``t`` and to ``∇f(x)``.

    A tangent fits such a gradient badly, so the model is the chord from ``x`` to the point where
    the slope is ``w``. For a logarithm that is the usual primal-dual scaling. A domain ``x ≥ 0``
    has the multiplier ``z``, so that ``u = w − z``.
    """

    dz: Array

    def __init__(self, atom: Steep, size: Array, mu: float) -> None:
        self.atom, self.x = atom, np.zeros(len(size)) if atom.own_size else size.copy()
        self.pairs = 0 if atom.domain is None else len(size)
        self.z = mu / size if self.pairs else np.zeros(len(size))
        self._move(self.x, atom.gradient(self.x))

    def _move(self, x: Array, w: Array) -> None:
        gradient, F = self.atom.gradient(x), self.atom.hessian(x)
        self.x, self.gradient, self.u = x, gradient, w - self.z
        if isinstance(self.atom, Separable):
            run = x - self.atom.argument(w)
            slope = (gradient - w) / run
            is_clear = np.abs(run) > 1e-8 * (np.abs(x) + self.atom.own_size)
            F = Factor(np.where(is_clear & (slope > 0), np.sqrt(slope), F.diagonal))
        self.barrier = quotient(self.z, x)
        self.F = replace(F, diagonal=np.clip(np.sqrt(F.diagonal**2 + self.barrier), 1e-150, 1e150))
        self.bend = float(np.sum(((gradient - w) / self.F.row_norms()) ** 2))  # about their gap

    def linearise(self, t: Array) -> Factor:
        self.residual = t - self.x
        return self.F

    def offset(self, mu: float) -> Array:
        self.aim = (mu - self.dx * self.dz) / self.x if mu and self.pairs else 0.0
        g = self.F.rmatvec(self.residual)
        g[: len(self.x)] += (self.gradient - self.aim - self.u) / self.F.diagonal
        return g

    def follow(self, dt: Array, du: Array) -> float:
        self.dx, self.du = dt + self.residual, du
        self.dz = self.aim - self.z - self.barrier * self.dx
        if self.pairs:
            return -min((self.dx / self.x).min(), (self.dz / self.z).min(), 0.0)
        if self.atom.own_size:
            return max((self.dx / (LEAP + max(self.x.max(), 0) - self.x)).max(), 0.0)
        return 0.0

    def gap(self, step: float = 0.0) -> float:
        if not step:
            return float(self.x @ self.z)
        return float((self.x + step * self.dx) @ (self.z + step * self.dz))

    def advance(self, step: float) -> None:
        self.z = self.z + step * self.dz
        self._move(self.x + step * self.dx, self.u + step * self.du + self.z)
