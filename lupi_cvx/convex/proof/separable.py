"""Exponentials, logarithms, entropies and powers, in rational arithmetic."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..arrays import Array
from .base import ExactAtom, require
from .rationals import ONE, ZERO, exp_above, log_above, power_above, sum_above


@dataclass(frozen=True)
class Exponential(ExactAtom):
    """``Σ s_i exp t_i``."""

    weight: Array

    def value(self, t: Array) -> Fraction:
        return sum_above(s * exp_above(x) for s, x in zip(self.weight, t, strict=True))

    def conjugate(self, u: Array) -> Fraction:
        return sum_above(_entropy(x, s) - x for s, x in zip(self.weight, u, strict=True))

    def slope(self, d: Array) -> Fraction:
        return _nonnegative(-d)


@dataclass(frozen=True)
class OnOrthant(ExactAtom):
    """A cost whose domain is ``t ≥ 0``, or the interior of that."""

    weight: Array

    def support(self, u: Array) -> Fraction:
        return _nonnegative(-u)


class NegativeLog(OnOrthant):
    """``−Σ s_i log t_i``, with conjugate ``−Σ s_i (1 + log(−u_i/s_i))``."""

    def value(self, t: Array) -> Fraction:
        require(all(t > 0))
        return sum_above(s * log_above(1 / x) for s, x in zip(self.weight, t, strict=True))

    def conjugate(self, u: Array) -> Fraction:
        return self.value(-u / self.weight) - sum(self.weight)

    def slope(self, d: Array) -> Fraction:
        return _nonnegative(d)


class NegativeEntropy(OnOrthant):
    """``Σ s_i t_i log t_i``, with conjugate ``Σ s_i exp(u_i/s_i − 1)``."""

    def value(self, t: Array) -> Fraction:
        return sum_above(s * _entropy(x, ONE) for s, x in zip(self.weight, t, strict=True))

    def conjugate(self, u: Array) -> Fraction:
        return Exponential(self.weight).value(u / self.weight - 1)

    def slope(self, d: Array) -> Fraction:
        return _nonnegative(-abs(d))


@dataclass(frozen=True)
class RelativeEntropy(OnOrthant):
    """``Σ s_i (x log(x/y) − k_i(x − y))`` on the pairs ``(x, y)``. It is homogeneous."""

    tilt: Array

    def value(self, t: Array) -> Fraction:
        return sum_above(s * (_entropy(x, y) - k * (x - y)) for s, k, x, y in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        require(all(y / s + exp_above(x / s + k - 1) <= k for s, k, x, y in self._units(u)))
        return ZERO

    def slope(self, d: Array) -> Fraction:
        return self.value(d)

    def _units(self, x: Array) -> Iterable[tuple[Fraction, ...]]:
        return zip(self.weight, self.tilt, x[::2], x[1::2], strict=True)


@dataclass(frozen=True)
class Power(OnOrthant):
    """``Σ s_i t_i^p``, or its negative for 0 < p < 1.

    The conjugate is ``±s|p − 1| (v/s|p|)^q`` with the sign of p, where ``q = p/(p − 1)`` and ``v``
    is ``max(u, 0)`` for p > 1 and ``−u`` for p < 1.
    """

    exponent: Array

    def value(self, t: Array) -> Fraction:
        return sum_above(_monomial(-s if 0 < p < 1 else s, x, p) for s, p, x in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        v = np.where(self.exponent > 1, np.maximum(u, 0), -u)
        return sum_above(
            _monomial(s * abs(p - 1) * p / abs(p), x / (s * abs(p)), p / (p - 1))
            for s, p, x in self._units(v)
        )

    def slope(self, d: Array) -> Fraction:
        return _nonnegative(np.where(self.exponent > 1, -abs(d), d))

    def _units(self, x: Array) -> Iterable[tuple[Fraction, ...]]:
        return zip(self.weight, self.exponent, x, strict=True)


@dataclass(frozen=True)
class AbsolutePower(ExactAtom):
    """A ``power`` above 1, of ``|t|``."""

    power: Power

    def value(self, t: Array) -> Fraction:
        return self.power.value(abs(t))

    def conjugate(self, u: Array) -> Fraction:
        return self.power.conjugate(abs(u))

    def slope(self, d: Array) -> Fraction:
        return self.power.slope(d)


def _nonnegative(x: Array) -> Fraction:
    require(all(x >= 0))
    return ZERO


def _entropy(x: Fraction, y: Fraction) -> Fraction:
    """At least ``x log(x/y)``."""
    require(min(x, y) > 0 or x == 0 <= y)
    return x and x * log_above(x / y)


def _monomial(c: Fraction, x: Fraction, p: Fraction) -> Fraction:
    """At least ``c x^p``."""
    require(x > 0 or x == 0 < p)
    return x and (c * power_above(x, p) if c > 0 else c / power_above(x, -p))
