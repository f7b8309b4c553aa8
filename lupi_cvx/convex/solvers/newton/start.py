"""Where the interior-point method starts.

A start that is too large costs one step for each factor of 100; one that is too small crawls.
"""

import numpy as np

from ...arrays import Array, quotient
from ...atoms import Cone, Constraint, Hinge, Linear, Nonpositive
from ...form import BlockForm
from .parts import Smooth
from .table import PARTS


def start(form: BlockForm, bold: bool) -> tuple[Array, float, float]:
    """Guess the size of each argument, of the objective, and of each complementary pair."""
    size = _sizes(form) * (1e3 if bold else 1)
    scale = form.typical(size) or 1.0
    pairs = sum(f.rank * f.units for f, _ in form.atoms if PARTS[type(f)] is not Smooth)
    mu = scale / max(pairs, 1)
    if (inequalities := form.mask(Nonpositive | Cone)).any():
        # Their multipliers must be able to hold the linear terms in balance, where hinges cannot.
        pull, hold = np.zeros((2, len(size)))
        for atom, rows in form.costs:
            if isinstance(atom, Linear):
                pull[rows] = atom.weight
            elif isinstance(atom, Hinge):
                hold[rows] = atom.weight
        left = np.abs(form.A.rmatvec(pull)) - (form.A.abs_rmatvec(hold) if hold.any() else 0)
        need = quotient(left, form.A.abs_rmatvec(inequalities / size))
        mu = max(mu, need.max(initial=0.0))
    return size, scale, mu * (1e3 if bold else 1)


def _sizes(form: BlockForm) -> Array:
    """A generous guess at each argument's size, from the offsets that θ has to match."""
    own, constrained = form.own_sizes, form.mask(Constraint)
    offset = np.where((own > 0) & ~constrained, own, np.abs(form.a)) * ~form.mask(Linear)
    offset = offset if offset.any() else own
    levels = quotient(offset, form.row_norms)
    levels = np.sort(levels[levels > 0])
    level = (levels[len(levels) // 2] + levels[~(len(levels) // 2)]) / 2 if len(levels) else 1.0
    size = np.maximum(level * form.row_norms, np.abs(form.a) * ~form.mask(Linear))
    for _, rows in form:  # rows written together are alike, however their norms differ
        size[rows] = np.maximum(size[rows], size[rows].sum() / (rows.stop - rows.start))
    return np.where(size > 0, size, 1.0)
