"""Each atom's share of a Newton step.

Whatever unknowns an atom needs row by row are eliminated here. What is left is the linear law
``Δu = F(F'Δt + g)`` between its multiplier and its argument.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ...arrays import Array
from ...atoms import Atom, Linear, Piecewise
from ...linalg.factor import Factor

CENTRAL = 3  # the factor within which a pair counts as near its target


class Part(ABC):
    """The state of one atom. ``pairs`` counts its complementary pairs."""

    pairs = 0
    has_diagonal = True  # whether ``F`` may have one
    coarseness = 1  # how much less accuracy it can reach than the others
    u: Array

    @abstractmethod
    def linearise(self, t: Array) -> Factor:
        """Move to the argument ``t`` and return ``F``."""

    @abstractmethod
    def offset(self, mu: float) -> Array:
        """Return ``g``. A positive target ``mu`` also corrects for the last direction followed."""

    def follow(self, dt: Array, du: Array) -> float:
        """Complete the direction, and return the reciprocal of the longest step allowed."""
        return 0.0

    def gap(self, step: float = 0.0) -> float:
        """The complementarity after a step of this length."""
        return 0.0

    def advance(self, step: float) -> None:  # noqa: B027
        """Take a step along the last direction."""


class Conic(Part):
    """A cone, whose slack ``S`` and multiplier ``Z`` move along ``dS`` and ``dZ``."""

    has_diagonal = False
    S: Array
    Z: Array
    dS: Array
    dZ: Array

    @abstractmethod
    def _rows(self) -> Array:
        """``Z`` as the multipliers of the atom's rows."""

    def gap(self, step: float = 0.0) -> float:
        if not step:
            return float(np.vdot(self.S, self.Z))
        return float(np.vdot(self.S + step * self.dS, self.Z + step * self.dZ))

    def advance(self, step: float) -> None:
        self.S, self.Z = self.S + step * self.dS, self.Z + step * self.dZ
        self.u = self._rows()


class Smooth(Part):
    """An atom whose multiplier is its gradient, at every ``t``."""

    def __init__(self, atom: Atom, size: Array, mu: float) -> None:
        self.atom, self.has_diagonal = atom, atom.dim == 1 and not isinstance(atom, Linear)

    def linearise(self, t: Array) -> Factor:
        self.u, F = self.atom.gradient(t), self.atom.hessian(t)
        self.width = len(t) + F.width
        return F

    def offset(self, mu: float) -> Array:
        return np.zeros(self.width)


class Equality(Part):
    """``t = 0``, as a very stiff spring whose rest position moves with the multiplier."""

    def __init__(self, atom: Atom, size: Array, mu: float) -> None:
        self.u, self.stiffness = np.zeros(atom.size), np.zeros(atom.size)

    def linearise(self, t: Array) -> Factor:
        self.t = t
        return Factor(np.full(len(t), np.inf))

    def offset(self, mu: float) -> Array:
        return self.stiffness * self.t

    def follow(self, dt: Array, du: Array) -> float:
        self.du = du
        return 0.0

    def advance(self, step: float) -> None:
        self.u = self.u + step * self.du


class Boxed(Part):
    """A multiplier held above ``low``, and perhaps below ``high``.

    On each side ``z`` is its distance to the edge and ``s`` the slack that pairs with it, so that
    ``t − κu + s[0] − s[1] = 0``.
    """

    def __init__(self, atom: Piecewise, size: Array, mu: float) -> None:
        self.kappa = atom.kappa
        self.low, self.high = atom.box
        if np.isinf(self.high).all():
            self.z = mu / size[None]
            self.s = size[None].copy()
        else:
            self.z = np.tile((self.high - self.low) / 2, (2, 1))
            self.s = mu / self.z
        self.sign = np.array([[1.0], [-1.0]])[: len(self.z)]
        self.pairs = self.z.size
        self._set_multiplier()

    def _set_multiplier(self) -> None:
        self.u = self.low + self.z[0]
        if len(self.z) == 2:  # measure from the nearer edge, which keeps more digits
            self.u = np.where(self.z[1] < self.z[0], self.high - self.z[1], self.u)

    def _signed_sum(self, x: Array) -> Array:
        return x[0] if len(x) == 1 else x[0] - x[1]

    def linearise(self, t: Array) -> Factor:
        self.ratio = self.s / self.z
        self.root = 1 / np.sqrt(self.kappa + self.ratio.sum(axis=0))
        self.residual = t - self.kappa * self.u
        return Factor(self.root)

    def offset(self, mu: float) -> Array:
        if not mu:
            self.aim: Array | float = 0.0
            return self.root * self.residual
        self.aim = (mu - self.dz * self.ds) / self.z
        return self.root * (self.residual + self._signed_sum(self.aim))

    def centered(self, mu: float, step: float) -> Array:
        """``g`` again, with an aim for the pairs that this step would leave far from ``mu``."""
        products = (self.z + step * self.dz) * (self.s + step * self.ds)
        change = np.clip(products, mu / CENTRAL, CENTRAL * mu) - products
        self.aim = self.aim + np.maximum(change, -CENTRAL * mu) / (step * self.z)
        return self.root * (self.residual + self._signed_sum(self.aim))

    def follow(self, dt: Array, du: Array) -> float:
        self.dz = self.sign * du
        self.ds = self.aim - self.s - self.ratio * self.dz
        return -min((self.dz / self.z).min(), (self.ds / self.s).min(), 0.0)

    def gap(self, step: float = 0.0) -> float:
        if not step:
            return float(np.vdot(self.z, self.s))
        return float(np.vdot(self.z + step * self.dz, self.s + step * self.ds))

    def advance(self, step: float) -> None:
        self.z += step * self.dz
        self.s += step * self.ds
        self._set_multiplier()
