"""Second-order cones' share of a Newton step, with Nesterov–Todd scaling."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import SecondOrderCone
from ...linalg.factor import Factor
from .parts import Conic


class SecondOrder(Conic):
    """One row of the slack ``S = −t`` and of the multiplier ``Z`` for each cone.

    The scaling ``W`` brings them to one point, ``λ = WZ = W⁻¹S``. It is held whole, so this suits
    short cones; a ball has its own part.
    """

    def __init__(self, atom: SecondOrderCone, size: Array, mu: float) -> None:
        self.pairs, self.axis = atom.count, atom.centre
        self.flip = 2 * self.axis - 1
        self.S = np.linalg.norm(size.reshape(atom.count, -1), axis=1, keepdims=True) * self.axis
        self.Z = mu / self.S[:, :1] * self.axis
        self.u = self.Z.ravel()

    def linearise(self, t: Array) -> Factor:
        size_s, size_z = _size(self.S), _size(self.Z)
        s, z = self.S / size_s, self.Z / size_z
        w = (s + self.flip * z) / np.sqrt(2 + 2 * _dot(s, z))
        eta = np.sqrt(size_s / size_z)[:, :, None]
        self.W, self.inverse = self._boost(w) * eta, self._boost(self.flip * w) / eta
        self.lam, self.size = _times(self.W, self.Z), size_s * size_z
        self.residual = t.reshape(self.S.shape) + self.S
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
        self.dS, self.dZ = -dt.reshape(self.S.shape) - self.residual, du.reshape(self.S.shape)
        self.ds, self.dz = _times(self.inverse, self.dS), _times(self.W, self.dZ)
        root = np.sqrt(self.size)
        seen = _times(self._boost(self.flip * self.lam / root), np.array([self.ds, self.dz])) / root
        return max(0.0, (np.linalg.norm(seen[..., 1:], axis=-1) - seen[..., 0]).max()) / 0.98

    def _rows(self) -> Array:
        return self.Z.ravel()


def _dot(x: Array, y: Array) -> Array:
    return np.sum(x * y, axis=1, keepdims=True)


def _size(x: Array) -> Array:
    """``√(x₀² − ‖x₁‖²)``."""
    length = np.linalg.norm(x[:, 1:], axis=1, keepdims=True)
    return np.sqrt((x[:, :1] - length) * (x[:, :1] + length))


def _times(M: Array, x: Array) -> Array:
    return (M @ x[..., None])[..., 0]
