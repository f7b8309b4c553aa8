"""The piecewise quadratic atoms and the logistic ones, in rational arithmetic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from typing import Any

import numpy as np

from ..arrays import Array
from .base import ExactAtom, require
from .rationals import ZERO, exp_above, log_above, sum_above


@dataclass(frozen=True)
class Piecewise(ExactAtom):
    """``Σ max {ut − κu²/2 : low ≤ u ≤ high}``, given as ``(low, high, κ)`` for each row."""

    rows: Sequence[tuple[Any, Any, Fraction]]  # an end is a fraction or an infinite float

    def value(self, t: Array) -> Fraction:
        return sum_above(_maximum(x, *row) for x, row in zip(t, self.rows, strict=True))

    def conjugate(self, u: Array) -> Fraction:
        pairs = list(zip(u, self.rows, strict=True))
        require(all(low <= x <= high for x, (low, high, _) in pairs))
        return sum_above(kappa * x**2 / 2 for x, (_, _, kappa) in pairs if kappa)

    def slope(self, d: Array) -> Fraction:
        return Piecewise([(low, high, ZERO) for low, high, _ in self.rows]).value(d)

    def support(self, u: Array) -> Fraction:
        # With no curvature, an infinite limit on the multiplier ends the domain at zero.
        pairs = zip(u, self.rows, strict=True)
        require(all(not k and (high if x > 0 else -low) == inf for x, (low, high, k) in pairs if x))
        return ZERO


def _maximum(t: Fraction, low: Any, high: Any, kappa: Fraction) -> Fraction:
    """``max {ut − κu²/2 : low ≤ u ≤ high}``."""
    if kappa:
        u = min(max(t / kappa, low), high)
        return u * t - kappa * u**2 / 2
    u = high if t > 0 else low if t < 0 else ZERO
    require(-inf < u < inf)
    return u * t


@dataclass(frozen=True)
class LogSumExp(ExactAtom):
    """``Σ s_i log Σ_j exp t_ij``, with conjugate ``Σ u_ij log(u_ij/s_i)`` on the simplices."""

    weight: Array
    classes: int

    def value(self, t: Array) -> Fraction:
        return sum_above(s * _log_sum_exp(row) for s, row in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        require(all(min(row) >= 0 and sum(row) == s for s, row in self._units(u)))
        return sum_above(x * log_above(x / s) for s, row in self._units(u) for x in row if x)

    def slope(self, d: Array) -> Fraction:
        return sum_above(s * max(row) for s, row in self._units(d))

    def _units(self, x: Array) -> Iterable[tuple[Fraction, Array]]:
        return zip(self.weight, x.reshape(-1, self.classes), strict=True)


def _log_sum_exp(t: Array) -> Fraction:
    top = max(t)
    return top + log_above(sum((exp_above(x - top) for x in t), ZERO))


@dataclass(frozen=True)
class Logistic(ExactAtom):
    """``Σ s_i log(1 + exp t_i)``, the log-sum-exp of the pairs ``(t_i, 0)``."""

    weight: Array

    def value(self, t: Array) -> Fraction:
        return LogSumExp(self.weight, 2).value(np.column_stack([t, 0 * t]))

    def conjugate(self, u: Array) -> Fraction:
        return LogSumExp(self.weight, 2).conjugate(np.column_stack([u, self.weight - u]))

    def slope(self, d: Array) -> Fraction:
        return LogSumExp(self.weight, 2).slope(np.column_stack([d, 0 * d]))
