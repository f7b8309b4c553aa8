"""A ball's share of a Newton step, as a second-order cone with Nesterov–Todd scaling.

It is apart from the other cones because a step on one vector is quicker than one on a stack.
"""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import Ball
from ...linalg.factor import Factor
from .parts import Part


class Spherical(Part):
    """The slack ``s = (r, −t)`` and the multiplier ``z = (z₀, u)`` both stay in the cone."""

    pairs = 1

    def __init__(self, atom: Ball, size: Array, mu: float) -> None:
        self.s, self.z = np.zeros((2, atom.size + 1))
        self.s[0], self.z[0] = atom.radius, mu / atom.radius
        self.u = self.z[1:]

    def linearise(self, t: Array) -> Factor:
        size_s, size_z = self.sizes = _size(self.s), _size(self.z)
        s, z = self.s / size_s, self.z / size_z
        self.inverses = _flip(s), _flip(z)
        self.w = (s + self.inverses[1]) / np.sqrt(2 + 2 * s @ z)
        self.eta = np.sqrt(size_s / size_z)
        self.point = self.eta * _boost(self.w, self.z)  # where s and z meet once scaled
        self.size = size_s * size_z
        self.residual = t + self.s[1:]
        rows, tail = np.arange(len(t)), np.sqrt(2) * self.w[1:] / self.eta
        self.F = Factor(np.full(len(t), 1 / self.eta), rows, np.zeros_like(rows), tail, 1)
        return self.F

    def offset(self, mu: float) -> Array:
        w, self.free = self.w, -self.z  # the step in z if s did not move
        if mu:
            aim = -_product(_boost(_flip(w), self.ds), _boost(w, self.dz))
            aim[0] += mu
            self.free = self.free + _boost(_flip(w), self._divided(aim)) / self.eta
        # Split this step between the two parts of F, so that neither has to cancel the other.
        along = w[1:] @ self.free[1:] / (2 * w[0] ** 2 - 1)
        plain = self.eta * (self.free[1:] - 2 * along * w[1:]) + self.residual / self.eta
        coupled = self.eta * np.sqrt(2) * along + self.F.values @ self.residual
        return np.concatenate((plain, [coupled]))

    def _divided(self, d: Array) -> Array:
        """Solve ``point ∘ x = d``."""
        head = _flip(self.point) @ d / self.size
        x = (d - head * self.point) / self.point[0]
        x[0] = head
        return x

    def follow(self, dt: Array, du: Array) -> float:
        w = self.w
        head = self.free[0] + 2 * w[0] * (w[1:] @ (self.free[1:] - du)) / (2 * w[0] ** 2 - 1)
        self.dz, self.ds = (
            np.concatenate(([head], du)),
            np.concatenate(([0.0], -dt - self.residual)),
        )
        # Nearer than this to the boundary, s and z fall out of line and the steps shrink.
        return max(0.0, *map(_pace, self.inverses, self.sizes, (self.ds, self.dz))) / 0.99

    def gap(self, step: float = 0.0) -> float:
        if not step:
            return float(self.s @ self.z)
        return float((self.s + step * self.ds) @ (self.z + step * self.dz))

    def advance(self, step: float) -> None:
        self.s, self.z = self.s + step * self.ds, self.z + step * self.dz
        self.u = self.z[1:]


def _flip(x: Array) -> Array:
    flipped = -x
    flipped[0] = x[0]
    return flipped


def _size(x: Array) -> float:
    """``√(x₀² − ‖x₁‖²)``."""
    length = np.sqrt(x[1:] @ x[1:])
    return np.sqrt((x[0] - length) * (x[0] + length))


def _product(x: Array, y: Array) -> Array:
    """The cone's Jordan product."""
    product = x[0] * y + y[0] * x
    product[0] = x @ y
    return product


def _boost(w: Array, x: Array) -> Array:
    """Apply the hyperbolic rotation that takes the cone's axis to ``w``, of size one."""
    along = w[1:] @ x[1:]
    rotated = x + (x[0] + along / (1 + w[0])) * w
    rotated[0] = w[0] * x[0] + along
    return rotated


def _pace(inverse: Array, size: float, dx: Array) -> float:
    """The reciprocal of the step along ``dx`` to the boundary, from ``x = size·flip(inverse)``."""
    seen = _boost(inverse, dx)
    return float(np.sqrt(seen[1:] @ seen[1:]) - seen[0]) / size
