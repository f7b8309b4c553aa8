"""Vectors of fractions, and functions rounded in a known direction.

Logarithms and exponentials come from :mod:`decimal`, whose ``ln`` and ``exp`` are specified to be
correctly rounded. The next decimal number above such a result is therefore an upper bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal
from fractions import Fraction

import numpy as np

from ..arrays import Array

BITS = 160  # kept when a fraction is rounded, so that sums of many stay short
MOST_EXPONENT = Fraction(800)  # exp of ± this is beyond every float
ZERO, ONE = Fraction(0), Fraction(1)

_UPWARD = Context(prec=40, rounding=ROUND_CEILING, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


def exact(x: Array) -> Array:
    """Floats as the fractions that they are."""
    return np.array([Fraction(entry) for entry in x.tolist()], dtype=object)


def over_one_denominator(x: Iterable[Fraction]) -> tuple[Array, int]:
    """Integers ``n`` and ``d`` with ``x = n/d``."""
    x = list(x)
    d = math.lcm(*{entry.denominator for entry in x})
    return np.array([entry.numerator * (d // entry.denominator) for entry in x], dtype=object), d


def sum_of_squares(x: Iterable[Fraction]) -> Fraction:
    n, d = over_one_denominator(x)
    return Fraction(sum(n * n), d * d)


def binary_exponent(x: Fraction) -> int:
    """``log₂|x|``, to within one."""
    return x.numerator.bit_length() - x.denominator.bit_length()


def above(x: Fraction) -> Fraction:
    """A short binary fraction that is at least ``x``."""
    shift = max(BITS - binary_exponent(x), 0)
    return Fraction(-(-(x.numerator << shift) // x.denominator), 1 << shift)


def sum_above(terms: Iterable[Fraction]) -> Fraction:
    """At least ``Σ terms``."""
    n, d = over_one_denominator(above(term) for term in terms if term)
    return Fraction(sum(n), d)


def sqrt_above(x: Fraction) -> Fraction:
    """At least ``√x``."""
    shift = max(BITS - binary_exponent(x) // 2, 0)
    square = math.ceil(x * 4**shift)
    root = math.isqrt(square)
    return Fraction(root + (root * root < square), 1 << shift)


def exp_above(x: Fraction) -> Fraction:
    """At least ``exp x``."""
    if not x:
        return ONE
    if x > MOST_EXPONENT:
        raise OverflowError
    return Fraction(_UPWARD.next_plus(_UPWARD.exp(_decimal_above(max(x, -MOST_EXPONENT)))))


def log_above(x: Fraction) -> Fraction:
    """At least ``log x``, for ``x > 0``."""
    if abs(x - 1) < 1e-20:
        return x - 1  # the tangent, which is the tighter bound here
    return Fraction(_UPWARD.next_plus(_UPWARD.ln(_decimal_above(x))))


def power_above(x: Fraction, p: Fraction) -> Fraction:
    """At least ``x^p``, for ``x > 0``."""
    return sqrt_above(x) if 2 * p == 1 else exp_above(abs(p) * log_above(x if p > 0 else 1 / x))


def _decimal_above(x: Fraction) -> Decimal:
    x = above(x)
    return _UPWARD.divide(Decimal(x.numerator), Decimal(x.denominator))
