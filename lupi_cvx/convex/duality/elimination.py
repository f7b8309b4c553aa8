"""Which multipliers a textbook would eliminate from the dual."""

import numpy as np

from ..arrays import Array
from ..atoms import Absolute, Ball, Linear, Nonpositive, Quadratic
from ..form import BlockForm


def eliminated(form: BlockForm) -> dict[int, Array]:
    """Map each such block to the columns whose stationarity equations give its multiplier.

    That is so when each of its rows holds one unknown and no other block has claimed it: a ridge, a
    ball, an L1 penalty, or an unlabelled ``x ≥ 0``.
    """
    S, claimed = form.A.sparse, np.zeros(form.A.shape[1], dtype=bool)
    found: dict[int, Array] = {}
    multipliers = sum(not isinstance(block.atom, Linear) for block in form.blocks)
    for kind in (Quadratic, Ball, Absolute, Nonpositive):
        for k, (block, rows) in enumerate(form):
            if not isinstance(block.atom, kind) or (form.A.widths[rows] != 1).any():
                continue
            is_labelled = isinstance(block.name, str) and block.name not in form.variables
            is_last = len(found) + 1 == multipliers
            if kind is Nonpositive and (is_labelled or is_last or form.a[rows].any()):
                continue
            columns = S.indices[S.indptr[rows]]
            if len(np.unique(columns)) == len(columns) and not claimed[columns].any():
                claimed[columns], found[k] = True, columns
    return found
