"""Iterative refinement: floating-point steps against residuals that are computed exactly.

A residual of 1e-16 is too large to hand to a few unknowns, which may have less room than that or
make it dear. Spread over all of them first, it falls so far that any of them can take the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Array
from ..linalg.plans import factorize, fits_qr
from ..linalg.systems import Orthogonal, System, Weighted

TARGET = 2.0**-140  # the share of the room that the last step may take
STEPS = 40


def refine(
    x: Array,
    B: Weighted,
    residual: Callable[[Array], Array],
    correction: Callable[[System, Array], tuple[Array, float]],
    basis: Callable[[], Array | None] = lambda: None,
) -> Array:
    """Shrink ``residual(x)`` far below rounding, if some factorisation of ``B`` is good enough.

    ``correction`` turns a residual into an exact step, and gives its length in units of room.
    ``basis`` marks columns of ``B`` that span the rest.
    """
    r = residual(x).astype(float)
    if not r.any():
        return x
    for system in _systems(B, basis):
        step, length = correction(system, r)
        for _ in range(STEPS):
            if length <= TARGET:
                return x
            moved = x + step
            r_moved = residual(moved).astype(float)
            step, next_length = correction(system, r_moved)
            if not next_length < length / 2:
                break
            x, r, length = moved, r_moved, next_length
    return x


def _systems(B: Weighted, basis: Callable[[], Array | None]) -> Iterator[System]:
    yield factorize(B)
    keep = basis()
    if keep is not None and not keep.all():
        yield factorize(B, keep)
    if fits_qr(B.shape):
        yield Orthogonal(B, np.ones(B.shape[1], dtype=bool) if keep is None else keep)
