"""A semidefinite cone's share of a Newton step, with Nesterov–Todd scaling."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...atoms import NegativeLogDet, SemidefiniteCone
from ...linalg.factor import Factor, to_vectors
from .parts import Conic


class Semidefinite(Conic):
    """The slack ``S = −mat(t)`` and the multiplier ``Z`` both stay positive definite.

    The scaling ``R`` brings them to one diagonal matrix: ``R'SR = R⁻¹ZR⁻ᵀ = Λ``.
    """

    coarseness = 100  # a smaller gap needs eigenvalues too small to be seen

    def __init__(self, atom: SemidefiniteCone, size: Array, mu: Array | float) -> None:
        self.atom, self.pairs, self.eye = atom, atom.count * atom.order, np.eye(atom.order)
        largest = self._matrices(size).max(axis=(1, 2), keepdims=True) * atom.order
        self.S, self.Z = largest * self.eye, mu / largest * self.eye
        self.u = atom.from_multiplier(self.Z, size)

    @property
    def x(self) -> Array:
        """``S`` as rows."""
        return self.S[:, *np.tril_indices(self.atom.order)].ravel()

    def _matrices(self, t: Array) -> Array:
        return t.reshape(self.atom.count, -1)[:, self.atom.layout]

    def linearise(self, t: Array) -> Factor:
        root_S, root_Z = np.linalg.cholesky(self.S), np.linalg.cholesky(self.Z)
        U, self.lam, Vt = np.linalg.svd(root_S.mT @ root_Z)
        shrink = self.lam[:, None, :] ** -0.5
        self.R, self.inverse = root_Z @ Vt.mT * shrink, root_S @ U * shrink  # R and R⁻ᵀ
        self.residual = t + self.x
        return Factor.congruence(self.R)

    def offset(self, mu: float) -> Array:
        return self._toward(mu, is_corrected=bool(mu))

    def _toward(self, mu: Array | float, is_corrected: bool) -> Array:
        aim = (mu - self.lam**2)[:, None, :] * self.eye
        if is_corrected:
            cross = self.ds @ self.dz
            aim -= (cross + cross.mT) / 2
        free = 2 * aim / (self.lam[:, :, None] + self.lam[:, None, :])
        return to_vectors(free + self.R.mT @ self._matrices(self.residual) @ self.R).ravel()

    def follow(self, dt: Array, du: Array) -> float:
        self.dS = -self._matrices(dt + self.residual)
        self.dZ = self.atom.multiplier(du).reshape(self.Z.shape)
        self.ds, self.dz = self.R.mT @ self.dS @ self.R, self.inverse.mT @ self.dZ @ self.inverse
        root = np.sqrt(self.lam[:, :, None] * self.lam[:, None, :])
        least = np.linalg.eigvalsh(np.concatenate([self.ds / root, self.dz / root])).min()
        # Nearer than this to the boundary, S and Z fall out of line and the steps shrink.
        return max(0.0, -float(least)) / 0.95

    def _rows(self) -> Array:
        return self.atom.from_multiplier(self.Z, self.u)


class Determinant(Semidefinite):
    """``−s log det`` is the barrier of a cone on ``−t``, held at the point where ``SZ = sI``."""

    coarseness = 1

    def __init__(self, atom: NegativeLogDet, size: Array, mu: float) -> None:
        self.weight = atom.weight[:, None]
        super().__init__(atom.domain, size, self.weight[:, None])
        self.pairs, self.u, self.bend = 0, self._rows(), 0.0

    def linearise(self, t: Array) -> Factor:
        return super().linearise(-t)

    def offset(self, mu: float) -> Array:
        return -self._toward(self.weight, is_corrected=False)

    def follow(self, dt: Array, du: Array) -> float:
        return super().follow(-dt, -du)

    def gap(self, step: float = 0.0) -> float:
        return 0.0

    def advance(self, step: float) -> None:
        super().advance(step)
        miss = self.S @ self.Z - self.weight[:, None] * self.eye
        self.bend = float(np.sum(miss * miss.mT / self.weight[:, None]))  # about their gap

    def _rows(self) -> Array:
        return -super()._rows()
