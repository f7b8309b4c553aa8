"""A semidefinite cone's share of a Newton step, with Nesterov–Todd scaling."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import SemidefiniteCone
from ...linalg.factor import Factor, to_vectors
from .parts import Conic


class Semidefinite(Conic):
    """The slack ``S = −mat(t)`` and the multiplier ``Z`` both stay positive definite.

    The scaling ``R`` brings them to one diagonal matrix: ``R'SR = R⁻¹ZR⁻ᵀ = Λ``.
    """

    coarseness = 100  # a smaller gap needs eigenvalues too small to be seen

    def __init__(self, atom: SemidefiniteCone, size: Array, mu: float) -> None:
        self.atom, self.pairs, self.eye = atom, atom.count * atom.order, np.eye(atom.order)
        largest = self._matrices(size).max(axis=(1, 2), keepdims=True) * atom.order
        self.S, self.Z = largest * self.eye, mu / largest * self.eye
        self.u = atom.from_multiplier(self.Z, size)

    def _matrices(self, t: Array) -> Array:
        return t.reshape(self.atom.count, -1)[:, self.atom.layout]

    def linearise(self, t: Array) -> Factor:
        root_S, root_Z = np.linalg.cholesky(self.S), np.linalg.cholesky(self.Z)
        U, self.lam, Vt = np.linalg.svd(root_S.mT @ root_Z)
        shrink = self.lam[:, None, :] ** -0.5
        self.R, self.inverse = root_Z @ Vt.mT * shrink, root_S @ U * shrink  # R and R⁻ᵀ
        self.residual = self._matrices(t) + self.S
        return Factor.congruence(self.R)

    def offset(self, mu: float) -> Array:
        aim = -(self.lam**2)[:, None, :] * self.eye
        if mu:
            cross = self.ds @ self.dz
            aim += mu * self.eye - (cross + cross.mT) / 2
        free = 2 * aim / (self.lam[:, :, None] + self.lam[:, None, :])
        return to_vectors(free + self.R.mT @ self.residual @ self.R).ravel()

    def follow(self, dt: Array, du: Array) -> float:
        self.dS = -self._matrices(dt) - self.residual
        self.dZ = self.atom.multiplier(du).reshape(self.Z.shape)
        self.ds, self.dz = self.R.mT @ self.dS @ self.R, self.inverse.mT @ self.dZ @ self.inverse
        root = np.sqrt(self.lam[:, :, None] * self.lam[:, None, :])
        least = np.linalg.eigvalsh(np.concatenate([self.ds / root, self.dz / root])).min()
        # Nearer than this to the boundary, S and Z fall out of line and the steps shrink.
        return max(0.0, -float(least)) / 0.95

    def _rows(self) -> Array:
        return self.atom.from_multiplier(self.Z, self.u)
