"""Norms and functions of a matrix, in rational arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..arrays import Array
from .base import ExactAtom, require
from .cones import SemidefiniteCone
from .definiteness import pivots
from .rationals import ZERO, log_above, power_above, sqrt_above, sum_above, sum_of_squares


@dataclass(frozen=True)
class Norm(ExactAtom):
    """``Σ s_g ‖t_g‖_p``, whose conjugate is zero on ``‖u_g‖_q ≤ s_g`` with ``q = p/(p − 1)``."""

    weight: Array
    exponent: Array

    def value(self, t: Array) -> Fraction:
        return sum_above(s * _norm_above(x, p) for s, p, x in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        require(all(_powers_above(x / s, p / (p - 1)) <= 1 for s, p, x in self._units(u)))
        return ZERO

    def slope(self, d: Array) -> Fraction:
        return self.value(d)

    def _units(self, x: Array) -> Iterable[tuple[Fraction, Fraction, Array]]:
        return zip(self.weight, self.exponent, x.reshape(len(self.weight), -1), strict=True)


def _powers_above(x: Array, p: Fraction) -> Fraction:
    """At least ``Σ |x_i|^p``."""
    return sum_of_squares(x) if p == 2 else sum_above(power_above(abs(y), p) for y in x if y)


def _norm_above(x: Array, p: Fraction) -> Fraction:
    largest = max(abs(x))
    return largest and largest * power_above(_powers_above(x / largest, p), 1 / p)


@dataclass(frozen=True)
class MatrixNorm(ExactAtom):
    """``Σ s_g norm(σ(T_g))``, whose conjugate is zero on ``dual(σ(U_g)) ≤ s_g``."""

    weight: Array
    shape: tuple[int, int]
    norm: Callable[[Array], Fraction]
    dual: Callable[[Array], Fraction]

    def value(self, t: Array) -> Fraction:
        return sum_above(s * self.norm(sigma) for s, sigma in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        require(all(self.dual(sigma) <= s for s, sigma in self._units(u)))
        return ZERO

    def slope(self, d: Array) -> Fraction:
        return self.value(d)

    def _units(self, x: Array) -> Iterable[tuple[Fraction, Array]]:
        matrices = x.reshape(-1, *self.shape)
        return zip(self.weight, map(_singular_values_above, matrices), strict=True)


def _singular_values_above(T: Array) -> Array:
    """``σ_i(T) ≤ ‖U‖‖V‖σ_i + ‖T − UΣV'‖_F`` for any factors (Weyl), so floats may propose them."""
    if not (largest := abs(T).max()):
        return np.array([ZERO])
    factors = np.linalg.svd((T / largest).astype(float), full_matrices=False)
    U, sigma, Vt = (np.ldexp(x, 60).astype(np.int64).astype(object) for x in factors)
    miss = T / largest - (U * sigma @ Vt) * Fraction(1, 2**180)
    squares = (abs(X.T @ X).sum(axis=1).max() for X in (U, Vt.T))  # at least ‖X‖²
    stretch = sqrt_above(Fraction(math.prod(squares), 2**360))
    return largest * (stretch * abs(sigma) + sqrt_above(sum_above(miss.ravel() ** 2)))


@dataclass(frozen=True)
class NegativeLogDet(ExactAtom):
    """``−Σ s_g log det T_g``, with conjugate ``−Σ s_g (n + log det(−U_g/s_g))``."""

    weight: Array
    cone: SemidefiniteCone

    def value(self, t: Array) -> Fraction:
        found = [pivots(T) or [] for T in self.cone.matrices(t)]
        require(all(found))
        pairs = zip(self.weight, found, strict=True)
        return sum_above(s * log_above(1 / x) for s, row in pairs for x in row)

    def conjugate(self, u: Array) -> Fraction:
        scaled = self.cone.to_primal(-u) / np.repeat(self.weight, len(u) // len(self.weight))
        return self.value(scaled) - self.cone.order * sum(self.weight)

    def slope(self, d: Array) -> Fraction:
        return self.cone.value(-d)

    def support(self, u: Array) -> Fraction:
        return self.cone.conjugate(-u)
