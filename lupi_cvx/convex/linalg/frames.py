"""Orthonormal bases that begin with a given direction, and are sparse."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .factor import Factor


def frames(x: Array) -> tuple[Array, Array, int]:
    """A basis for each row of ``x``, from a tree of plane rotations; vector 0 lies along the row.

    At each level, entry ``i`` of vector ``columns[level, i]`` is ``values[level, row, i]``. The
    vectors are numbered below the ``width`` that is returned last, and the spare ones are zero.
    """
    count, n = x.shape
    width = 1 << (n - 1).bit_length()
    norms = np.zeros((count, width))
    norms[:, :n] = x
    unit, position = np.ones((count, n)), np.arange(n)
    columns, values, span = [], [], 1
    while span < width:
        angle = np.arctan2(norms[:, 1::2], norms[:, ::2])
        pair, is_right = position // (2 * span), position // span % 2 == 1
        cos, sin = np.cos(angle)[:, pair], np.sin(angle)[:, pair]
        has_right = (2 * pair + 1) * span < n
        columns.append(width // (2 * span) + pair)
        values.append(np.where(is_right, cos, -sin) * unit * has_right)
        unit = unit * np.where(is_right, sin, cos)
        norms, span = np.hypot(norms[:, ::2], norms[:, 1::2]), 2 * span
    return (
        np.array([0 * position, *columns]),
        np.array([np.copysign(1, norms) * unit, *values]),
        width,
    )


def spheroids(x: Array, along: Array, across: Array) -> Factor:
    """For each row of ``x``, the radius ``along`` in its direction and ``across`` in the others."""
    columns, values, width = frames(x)
    values[0] *= along
    values[1:] *= across
    rows = np.broadcast_to(np.arange(x.size).reshape(x.shape), values.shape)
    columns = columns[:, None, :] + width * np.arange(len(x))[:, None]
    return Factor(np.zeros(x.size), rows.ravel(), columns.ravel(), values.ravel(), len(x) * width)
