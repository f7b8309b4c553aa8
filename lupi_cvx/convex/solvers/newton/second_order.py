"""Second-order cones' share of a Newton step, with Nesterov–Todd scaling.

A Euclidean norm is such a cone whose multiplier has a fixed head.
"""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import Norm, SecondOrderCone
from ...linalg.factor import Factor
from ...linalg.frames import spheroids
from .parts import Conic


class Lorentz(Conic):
    """One row of the slack ``S`` and of the multiplier ``Z`` for each cone.

    The scaling ``W = η boost(w)`` brings them to one point, ``λ = WZ = W⁻¹S``. A step has
    ``W⁻¹ΔS + WΔZ = −λ + correction``.
    """

    reach = 0.99  # nearer than this to the boundary, S and Z fall out of line and the steps shrink
    coarseness = 100  # at a smaller gap, their distance to the boundary is lost to rounding
    share = 10  # a cone counts as this many pairs, which keeps it further in and saves steps

    def _scale(self) -> None:
        self.sizes = _size(np.array([self.S, self.Z]))
        s, z = np.array([self.S, self.Z]) / self.sizes
        self.inverses = _flip(np.array([s, z]))
        self.w = (s + self.inverses[1]) / np.sqrt(2 + 2 * _dot(s, z))
        self.eta = np.sqrt(self.sizes[0] / self.sizes[1])
        self.lam = self.eta * _boost(self.w, self.Z)

    def _correction(self, mu: float) -> Array:
        """Solve ``λ ∘ x = μe − W⁻¹ΔS ∘ WΔZ`` in the Jordan product; zero for ``μ = 0``."""
        if not mu:
            return np.zeros(self.S.shape)
        ds, dz = _boost(_flip(self.w), self.dS), _boost(self.w, self.dZ)
        aim = -(ds[:, :1] * dz + dz[:, :1] * ds)
        aim[:, :1] = self.share * mu - _dot(ds, dz)
        head = _dot(_flip(self.lam), aim) / (self.sizes[0] * self.sizes[1])
        x = (aim - head * self.lam) / self.lam[:, :1]
        x[:, :1] = head
        return x

    def _pace(self) -> float:
        seen = _boost(self.inverses, np.array([self.dS, self.dZ])) / self.sizes
        return max(0.0, (_length(seen) - seen[..., :1]).max()) / self.reach

    def _rows(self) -> Array:
        return self.Z[:, 1:].ravel()


class SecondOrder(Lorentz):
    """``S = −t`` and ``Z = u``. ``W⁻¹`` is held whole, so this suits short cones."""

    reach = 0.98

    def __init__(self, atom: SecondOrderCone, size: Array, mu: float) -> None:
        self.pairs, mu = self.share * atom.count, self.share * mu
        self.S = np.linalg.norm(size.reshape(atom.count, -1), axis=1, keepdims=True) * atom.centre
        self.Z = mu / self.S[:, :1] * atom.centre
        self.u = self._rows()

    def linearise(self, t: Array) -> Factor:
        self._scale()
        self.residual = t.reshape(self.S.shape) + self.S
        inverse = _boost(_flip(self.w)[:, None], np.eye(self.S.shape[1])) / self.eta[:, None]
        return Factor.from_blocks(inverse)

    def offset(self, mu: float) -> Array:
        g = self._correction(mu) - self.lam + _boost(_flip(self.w), self.residual) / self.eta
        return np.append(0 * self.u, g)

    def follow(self, dt: Array, du: Array) -> float:
        self.dS, self.dZ = -dt.reshape(self.S.shape) - self.residual, du.reshape(self.S.shape)
        return self._pace()

    def _rows(self) -> Array:
        return self.Z.ravel()


class Euclidean(Lorentz):
    """Norms, with ``S = (τ, −t)`` and ``Z = (s, u)``. The tail of ``W²`` is ``η²(I + 2ww')``."""

    def __init__(self, atom: Norm, size: Array, mu: float) -> None:
        self.pairs, mu = self.share * atom.units, self.share * mu
        self.S, self.Z = np.zeros((2, atom.units, atom.dim + 1))
        self.S[:, 0], self.Z[:, 0] = np.maximum(mu, atom.value(size)) / atom.weight, atom.weight
        self.u = self._rows()

    def linearise(self, t: Array) -> Factor:
        self._scale()
        self.t, along = t.reshape(len(self.S), -1), 1 / np.sqrt(1 + 2 * _length(self.w) ** 2)
        self.F = spheroids(self.w[:, 1:], along / self.eta, 1 / self.eta)
        return self.F

    def offset(self, mu: float) -> Array:
        self.aim = self.eta * _boost(self.w, self._correction(mu))  # S + ΔS, if Z did not move
        return self.F.rmatvec((self.t + self.aim[:, 1:]).ravel())

    def follow(self, dt: Array, du: Array) -> float:
        w, du = self.w, du.reshape(self.t.shape)
        head = self.aim[:, :1] - 2 * self.eta**2 * w[:, :1] * _dot(w[:, 1:], du)
        self.dS = np.hstack([head, -self.t - dt.reshape(self.t.shape)]) - self.S
        self.dZ = np.hstack([0 * head, du])
        return self._pace()


def _dot(x: Array, y: Array) -> Array:
    return np.vecdot(x, y)[..., None]


def _length(x: Array) -> Array:
    """The length of the tail."""
    return np.sqrt(_dot(x[..., 1:], x[..., 1:]))


def _size(x: Array) -> Array:
    """``√(x₀² − ‖x₁‖²)``."""
    length = _length(x)
    return np.sqrt((x[..., :1] - length) * (x[..., :1] + length))


def _flip(x: Array) -> Array:
    flipped = -x
    flipped[..., 0] = x[..., 0]
    return flipped


def _boost(w: Array, x: Array) -> Array:
    """Apply the hyperbolic rotation that takes the cone's axis to ``w``, of size one."""
    along = _dot(w[..., 1:], x[..., 1:])
    rotated = x + (x[..., :1] + along / (1 + w[..., :1])) * w
    rotated[..., :1] = w[..., :1] * x[..., :1] + along
    return rotated
