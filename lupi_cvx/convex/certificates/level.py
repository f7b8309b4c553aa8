"""The default ``atol``: how far rounding the answer can move the objective."""

from __future__ import annotations

import numpy as np

from ..arrays import EPS, Array
from ..atoms import Constraint, Linear
from ..form import BlockForm
from .check import Point
from .constants import LEVEL, REACH, TINY


def rounding_level(form: BlockForm, point: Point, u: Array, whole: bool = False) -> float:
    """What an error of ``LEVEL`` in each row is worth. A row with slack has no price.

    Unless ``whole``, a loss's rounding excuses only its own value, and not a small term beside it.
    """
    t, constrained = point.t.mid, form.mask(Constraint)
    # Huge entries that cancel each other, in θ or in u, must not pass for the problem's own size.
    error = LEVEL * np.fmin(point.size, np.abs(form.a) + REACH * form.reach * form.row_norms)
    dearest = REACH * form.levelled(u * ~constrained)
    level: Array | float = TINY / EPS
    for atom, rows in form.atoms:
        if isinstance(atom, Constraint):
            level += np.minimum(atom.envelope(u[rows]), dearest[rows]) @ error[rows]
        elif isinstance(atom, Linear):
            level += np.abs(atom.weight) @ error[rows]
        else:
            value = atom.value(t[rows])
            moved = np.maximum(*(atom.value(t[rows] + sign * error[rows]) for sign in (1, -1)))
            excused = (moved - value).sum() + LEVEL / EPS * atom.resolution()
            size = np.abs(value).sum()
            level += LEVEL * size + (excused if whole else min(2 * size, excused))
    return float(level) if np.isfinite(level) else 0.0
