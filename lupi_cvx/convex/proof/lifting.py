"""Dense integer systems, solved exactly by Dixon's p-adic lifting.

One inverse modulo a prime gives the solution digit by digit in base p. Once there are twice as
many digits as a determinant can have, each fraction is recovered by Euclid's algorithm.
"""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Array
from ..linalg.modular import eliminate

PRIME = 1_048_573  # below 2²⁰, so that floats hold sums of MOST_EQUATIONS products exactly
LIMB = 20
MOST_EQUATIONS = 1200  # the time grows as the fourth power


def basis(M: Array) -> tuple[list[int], list[int]]:
    """The rows and columns of a largest invertible submatrix, with early columns preferred."""
    return eliminate(_residues(M), PRIME)


def solve(B: Array, b: Array) -> tuple[Array, int]:
    """Integers ``n`` and ``d`` with ``Bn = db``, for a submatrix found by :func:`basis`."""
    k = len(b)
    table = np.hstack([_residues(B), np.eye(k, dtype=np.int64)])
    inverse = table[np.argsort(eliminate(table, PRIME, jordan=True)[1]), k:].astype(float)

    # By Cramer's rule, Hadamard's bound limits the denominator and the numerators.
    most_d = math.prod(math.isqrt(square) + 1 for square in (B * B).sum(axis=0))
    most_n = most_d * (math.isqrt(sum(b * b)) + 1)
    steps = math.ceil((2 * most_n * most_d).bit_length() / math.log2(PRIME))

    limbs, digits = _limbs(B), []
    for _ in range(steps):
        digit = inverse @ _residues(b) % PRIME
        digits.append(digit.astype(np.int32))
        product: Array | int = 0
        for part in (limbs @ digit).astype(np.int64)[::-1]:
            product = (product << LIMB) + part.astype(object)
        b = (b - product) // PRIME

    modulus, x, d = PRIME**steps, _from_digits(digits), 1
    for j in range(k):
        # Most entries share the denominator found so far, and need no further work.
        x[j], factor = _fraction(d * x[j] % modulus, modulus, most_n)
        if factor != 1:
            x[:j], d = x[:j] * factor, d * factor
    return x, d


def _residues(M: Array) -> Array:
    return (M % PRIME).astype(np.int64)


def _limbs(B: Array) -> Array:
    """Float matrices with ``B = Σ limbs[k] · 2**(LIMB·k)``."""
    limbs = []
    for _ in range(np.abs(B).max().bit_length() // LIMB):
        limbs.append((B & (2**LIMB - 1)).astype(float))
        B = B >> LIMB
    return np.array([*limbs, B.astype(float)])


def _from_digits(digits: list[Array]) -> Array:
    """``Σ digits[k] · PRIME**k``, by halves."""
    if len(digits) == 1:
        return digits[0].astype(object)
    half = len(digits) // 2
    return _from_digits(digits[:half]) + _from_digits(digits[half:]) * PRIME**half


def _fraction(x: int, modulus: int, most_n: int) -> tuple[int, int]:
    """``n`` and ``d > 0`` with ``n ≡ dx`` and ``|n| ≤ most_n``."""
    last_n, n, last_d, d = modulus, x, 0, 1
    while n > most_n:
        q, remainder = divmod(last_n, n)
        last_n, n, last_d, d = n, remainder, d, last_d - q * d
    return (n, d) if d > 0 else (-n, -d)
