"""Gaussian elimination modulo a prime, in machine integers."""

from __future__ import annotations

import numpy as np

from ..arrays import Array


def eliminate(M: Array, p: int, jordan: bool = False) -> tuple[list[int], list[int]]:
    """Reduce the residues ``M`` in place, and return the rows and columns of the pivots.

    These are the earliest independent rows and columns, modulo a prime ``p`` below 2³¹. Each pivot
    becomes 1, with zeros below it, and with ``jordan`` above it too.
    """
    rows, columns = [], []
    is_lazy = len(M) * p * p < 2**63  # then entries need reducing only when they are read
    for i, row in enumerate(M):
        row %= p
        if not len(used := np.flatnonzero(row)):
            continue
        j = int(used[0])
        row[used] = row[used] * pow(int(row[j]), -1, p) % p
        factors = M[:, j] % p
        factors[i if jordan else 0 : i + 1] = 0
        others, span = np.flatnonzero(factors), slice(j, used[-1] + 1)
        is_dense = 4 * len(used) > used[-1] - j
        at = (others, span) if is_dense else (others[:, None], used)
        moved = M[at]
        moved -= factors[others, None] * row[at[1]]
        M[at] = moved if is_lazy else moved % p
        rows.append(i)
        columns.append(j)
    M %= p
    return rows, columns
