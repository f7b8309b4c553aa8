"""Whether a symmetric matrix of fractions is positive semidefinite, and its determinant."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from ..arrays import Array
from .rationals import BITS, binary_exponent

MOST_ORDER = 300  # a test takes a third of its cube in products of integers
MOST_SINGULAR = 40  # the order up to which a matrix that may be singular is eliminated exactly


def is_semidefinite(S: Array) -> bool:
    """True only if ``S ⪰ 0``."""
    used = (S != 0).any(axis=1)
    S = S[np.ix_(used, used)]
    if pivots(S) is not None:
        return True
    # Fractions grow long, so they are kept for what rounding leaves open.
    if len(S) > MOST_SINGULAR or pivots(S, margin=-1) is None:
        return False
    while len(S):
        pivot, column, S = S[0, 0], S[1:, 0], S[1:, 1:]
        if pivot > 0:
            S = S - np.outer(column, column / pivot)
        elif pivot < 0 or column.any():
            return False
    return True


def pivots(S: Array, margin: int = 1) -> list[Fraction] | None:
    """The pivots, all positive, of a matrix ``M ⪯ S``; so ``S ≻ 0`` and ``det S ≥ Π pivots``.

    Rows and columns are scaled by powers of two, and eliminated in integers. Each entry is rounded
    at most ``n`` times, by less than 1. So the elimination is exact for a matrix within ``n²`` of
    the first in norm, and that much is taken off the diagonal. A ``margin`` of −1 adds it instead.
    """
    n, found = len(S), []
    scale = np.array([Fraction(2) ** (BITS // 2 - binary_exponent(x) // 2) for x in S.diagonal()])
    N = (S * scale * scale[:, None]) // 1 - margin * n**2 * np.eye(n, dtype=object)
    for k in range(n):
        if (pivot := N[k, k]) <= 0:
            return None
        found.append(pivot / scale[k] ** 2)
        for i in k + 1 + np.flatnonzero(N[k, k + 1 :]):
            N[i, i:] -= N[k, i] * N[k, i:] // pivot
    return found
