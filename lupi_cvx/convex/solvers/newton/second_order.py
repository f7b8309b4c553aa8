"""Second-order cones' share of a Newton step, with Nesterov–Todd scaling."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import SecondOrderCone
from ...linalg.factor import Factor
from .parts import Part


class SecondOrder(Part):
    """One row of the slack ``s = −t`` and of the multiplier ``z`` for each cone.

    The scaling ``W`` brings them to one point, ``λ = Wz = W⁻¹s``. It is held whole, so this suits
    short cones; a ball has its own part.
    """

    def __init__(self, atom: SecondOrderCone, size: Array, mu: float) -> None:
        self.pairs, self.axis = atom.count, atom.centre
        self.flip = 2 * self.axis - 1
        self.s = np.linalg.norm(size.reshape(atom.count, -1), axis=1, keepdims=True) * self.axis
        self.z = mu / self.s[:, :1] * self.axis
        self.u = self.z.ravel()

    def linearise(self, t: Array) -> Factor:
        size_s, size_z = _size(self.s), _size(self.z)
        s, z = self.s / size_s, self.z / size_z
        w = (s + self.flip * z) / np.sqrt(2 + 2 * _dot(s, z))
        eta = np.sqrt(size_s / size_z)[:, :, None]
        self.W, self.inverse = self._boost(w) * eta, self._boost(self.flip * w) / eta
        self.lam, self.size = _times(self.W, self.z), size_s * size_z
        self.residual = t.reshape(self.s.shape) + self.s
        return Factor.from_blocks(self.inverse)

    def _boost(self, w: Array) -> Array:
        """The hyperbolic rotations that take the axis to each ``w``, of size one."""
        half = w + self.axis
        return half[:, :, None] * half[:, None, :] / half[:, :1, None] - np.diag(self.flip)

    def offset(self, mu: float) -> Array:
        free = -self.lam
        if mu:  # solve λ ∘ x = μe − Δs ∘ Δz, in the cone's Jordan product
            aim = -(self.ds[:, :1] * self.dz + self.dz[:, :1] * self.ds)
            aim[:, :1] = mu - _dot(self.ds, self.dz)
            head = _dot(self.flip * self.lam, aim) / self.size
            free = free + np.hstack([head, (aim - head * self.lam)[:, 1:] / self.lam[:, :1]])
        return np.append(0 * self.u, free + _times(self.inverse, self.residual))

    def follow(self, dt: Array, du: Array) -> float:
        self.dS, self.dZ = -dt.reshape(self.s.shape) - self.residual, du.reshape(self.s.shape)
        self.ds, self.dz = _times(self.inverse, self.dS), _times(self.W, self.dZ)
        root = np.sqrt(self.size)
        seen = _times(self._boost(self.flip * self.lam / root), np.array([self.ds, self.dz])) / root
        return max(0.0, (np.linalg.norm(seen[..., 1:], axis=-1) - seen[..., 0]).max()) / 0.98

    def gap(self, step: float = 0.0) -> float:
        if not step:
            return float(np.vdot(self.s, self.z))
        return float(np.vdot(self.s + step * self.dS, self.z + step * self.dZ))

    def advance(self, step: float) -> None:
        self.s, self.z = self.s + step * self.dS, self.z + step * self.dZ
        self.u = self.z.ravel()


def _dot(x: Array, y: Array) -> Array:
    return np.sum(x * y, axis=1, keepdims=True)


def _size(x: Array) -> Array:
    """``√(x₀² − ‖x₁‖²)``."""
    length = np.linalg.norm(x[:, 1:], axis=1, keepdims=True)
    return np.sqrt((x[:, :1] - length) * (x[:, :1] + length))


def _times(M: Array, x: Array) -> Array:
    return (M @ x[..., None])[..., 0]
