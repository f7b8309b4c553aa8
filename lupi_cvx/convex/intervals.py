"""Vectors known to within a radius, and sums that lose nothing."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arrays import EPS, Array

EVALUATION = 8 * EPS  # the relative error of one atom's formula
TINY = 2.0**-960  # below this a product may have lost digits to underflow


class Interval(NamedTuple):
    """Every vector within ``radius`` of ``mid``, entry by entry. A radius of zero means exact."""

    mid: Array
    radius: Array

    @classmethod
    def exact(cls, x: Array) -> Interval:
        return cls(x, np.zeros(x.shape))

    def __neg__(self) -> Interval:
        return Interval(-self.mid, self.radius)

    def table(self, width: int) -> Interval:
        return Interval(self.mid.reshape(-1, width), self.radius.reshape(-1, width))

    def at(self, index: Array | slice) -> Interval:
        return Interval(self.mid[index], self.radius[index])

    def plus(self, other: Interval) -> Interval:
        mid, lost = two_sum(self.mid, other.mid)
        return Interval(mid, (self.radius + other.radius + np.abs(lost)) * (1 + 2 * EPS))

    @property
    def ends(self) -> tuple[Array, Array]:
        """The lowest and the highest vector, rounded outward."""
        radius = self.radius + (self.radius > 0) * EPS * self.size
        return self.mid - radius, self.mid + radius

    @property
    def size(self) -> Array:
        return np.abs(self.mid) + self.radius


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product, and exactly what the rounding lost (Dekker), short of underflow."""
    (a1, a2), (b1, b2), product = _halves(a), _halves(b), a * b
    return product, a2 * b2 - (((product - a1 * b1) - a2 * b1) - a1 * b2)


def _halves(x: Array) -> tuple[Array, Array]:
    shifted = (2.0**27 + 1) * x
    high = shifted - (shifted - x)
    return high, x - high


def leading_part(x: Array, bound: Array, at: Any = ...) -> Array:
    """The leading digits of ``x``, which add up with no rounding if ``Σ|x| ≤ bound[at]`` (Rump)."""
    grid = (np.ldexp(4.0, np.frexp(bound)[1]) + 0 * bound)[at]  # NaN if the bound overflowed
    return (x + grid) - grid


def total(x: Array) -> Array:
    """The sum along the last axis, wrong by at most ``EPS · Σ|x|`` however long that is."""
    high = leading_part(x, np.abs(x).sum(axis=-1, keepdims=True))
    return high.sum(axis=-1) + (x - high).sum(axis=-1)


def length(x: Array) -> Array:
    """The Euclidean norm along the last axis, safe from overflow and underflow."""
    exponent = np.frexp(np.abs(x).max(axis=-1, initial=0.0))[1]
    return np.ldexp(np.sqrt(total(np.ldexp(x, -exponent[..., None]) ** 2)), exponent)
