"""The default ``atol``: how far rounding the answer can move the objective."""

from __future__ import annotations

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Constraint, Linear, Quadratic
from ..form import BlockForm
from ..intervals import TINY
from .check import Point
from .constants import LEVEL, REACH


def rounding_level(form: BlockForm, point: Point, u: Array, whole: bool = False) -> float:
    """What an error of ``LEVEL`` in each row is worth. A row with slack has no price.

    Unless ``whole``, a loss's rounding excuses only its own value, and not a small term beside it.
    """
    t, size, slopes = point.t.mid, _size(form, point), np.abs(u) * ~form.mask(Constraint)
    error = LEVEL * size
    for atom, rows in form.costs:
        if atom.domain is not None:  # near its edge a slope has no limit, so take that of a chord
            far = atom.pooled(np.fmax(size[rows], form.reach * form.row_norms[rows]))
            chord = quotient(np.repeat(atom.magnitude(far), atom.dim), far)
            slopes[rows] = np.fmin(slopes[rows], chord)
    dearest = REACH * form.levelled(slopes)
    level: Array | float = TINY / EPS
    for atom, rows in form.atoms:
        if isinstance(atom, Constraint):
            level += np.minimum(atom.envelope(u[rows]), dearest[rows]) @ error[rows]
        elif isinstance(atom, Linear):
            level += np.abs(atom.weight) @ error[rows]
        else:
            value = atom.value(t[rows])
            moved = np.maximum(*(atom.value(t[rows] + sign * error[rows]) for sign in (1, -1)))
            excused = (moved - value)[moved < np.inf].sum() + LEVEL / EPS * atom.resolution()
            if atom.domain is not None:
                excused = min(excused, dearest[rows] @ error[rows])
            own = atom.magnitude(t[rows]).sum()
            level += LEVEL * own + (excused if whole else min(2 * own, excused))
    return float(level) if np.isfinite(level) else 0.0


def expanded_level(form: BlockForm, point: Point) -> float:
    """The same for squares that are multiplied out, as in ``x'Px``, and cancel only then."""
    size = _size(form, point)
    squares = (f.value(size[rows]).sum() for f, rows in form.costs if isinstance(f, Quadratic))
    return float(np.nan_to_num(LEVEL * sum(squares), posinf=0.0))


def _size(form: BlockForm, point: Point) -> Array:
    """Huge entries that cancel each other must not pass for the problem's own size."""
    return np.fmin(point.size, np.abs(form.a) + REACH * form.reach * form.row_norms)
