"""The ball and the cones, in rational arithmetic."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..arrays import Array
from .base import ExactConstraint, require
from .definiteness import is_semidefinite
from .rationals import ZERO, exact, log_above, sqrt_above, sum_above, sum_of_squares


@dataclass(frozen=True)
class Ball(ExactConstraint):
    """The constraint ``‖t‖ ≤ r``, with conjugate ``r‖u‖``."""

    radius: Fraction

    def value(self, t: Array) -> Fraction:
        require(sum_of_squares(t) <= self.radius**2)
        return ZERO

    def conjugate(self, u: Array) -> Fraction:
        return self.radius * sqrt_above(sum_above(u**2))

    def slope(self, d: Array) -> Fraction:
        return Ball(ZERO).value(d)


class Cone(ExactConstraint):
    """The constraint ``−t ∈ K``, whose conjugate is the constraint ``u ∈ K*``."""

    @abstractmethod
    def contains(self, s: Array) -> bool:
        """True only if ``s ∈ K``."""

    def to_primal(self, u: Array) -> Array:
        """A linear map that takes ``K*`` onto ``K``."""
        return u

    def value(self, t: Array) -> Fraction:
        require(self.contains(-t))
        return ZERO

    def conjugate(self, u: Array) -> Fraction:
        return self.value(-self.to_primal(u))

    def slope(self, d: Array) -> Fraction:
        return self.value(d)


@dataclass(frozen=True)
class SecondOrderCone(Cone):
    """``‖s[1:]‖ ≤ s[0]``."""

    length: int

    def contains(self, s: Array) -> bool:
        cones = s.reshape(-1, self.length)
        return all(x[0] >= 0 and sum_of_squares(x[1:]) <= x[0] ** 2 for x in cones)


@dataclass(frozen=True)
class SemidefiniteCone(Cone):
    """``S ⪰ 0``, from its lower triangle by rows; ``u`` holds off-diagonal entries doubled."""

    order: int

    def matrices(self, s: Array) -> Array:
        i, j = np.tril_indices(self.order)
        S = np.empty((len(s) // len(i), self.order, self.order), dtype=object)
        S[:, i, j] = S[:, j, i] = s.reshape(-1, len(i))
        return S

    def contains(self, s: Array) -> bool:
        return all(map(is_semidefinite, self.matrices(s)))

    def to_primal(self, u: Array) -> Array:
        i, j = np.tril_indices(self.order)
        return (u.reshape(-1, len(i)) / exact(1 + (i != j))).ravel()


class ExponentialCone(Cone):
    """``x + y log(y/z) ≤ 0`` with ``y, z > 0``, and its closure."""

    def contains(self, s: Array) -> bool:
        return all(
            z > 0 and x + y * log_above(y / z) <= 0 if y > 0 else y == 0 and x <= 0 <= z
            for x, y, z in s.reshape(-1, 3)
        )

    def to_primal(self, u: Array) -> Array:
        return np.column_stack([u[::3] - u[1::3], -u[::3], u[2::3]]).ravel()


@dataclass(frozen=True)
class PowerCone(Cone):
    """``|z| ≤ x^α y^(1−α)`` with ``x, y ≥ 0``."""

    alpha: Array

    def contains(self, s: Array) -> bool:
        return all(
            min(x, y) > 0 and a * log_above(abs(z) / x) + (1 - a) * log_above(abs(z) / y) <= 0
            if z
            else min(x, y) >= 0
            for a, (x, y, z) in zip(self.alpha, s.reshape(-1, 3), strict=True)
        )

    def to_primal(self, u: Array) -> Array:
        return np.column_stack([u[::3] / self.alpha, u[1::3] / (1 - self.alpha), u[2::3]]).ravel()
