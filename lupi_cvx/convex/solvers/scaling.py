"""Change units, so that a general solver sees numbers near one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient
from ..atoms import Linear, Nonpositive
from ..form import BlockForm
from ..linalg.balancing import balanced, largest
from ..linalg.maps import LinearMap
from .answer import Answer

FAR = 1e7  # a limit this many times beyond the other constants spoils a solver's accuracy


@dataclass(frozen=True, eq=False)
class Scaled:
    """``form`` has unknowns ``θ / columns`` and arguments ``t / rows``, divided by ``cost``."""

    form: BlockForm
    columns: Array
    rows: Array
    cost: float

    def restored(self, answer: Answer) -> Answer:
        theta, u, claim = answer
        return Answer(
            None if theta is None else theta * self.columns,
            None if u is None else u * self.cost / self.rows,
            claim,
        )


def rescale(form: BlockForm, theta: Array | None = None, value: float | None = None) -> Scaled:
    """Choose units from the data, or from an earlier answer θ and its objective ``value``."""
    A = form.A.tocsr()
    columns = _column_units(form, A)
    if theta is not None and theta.any():
        # An entry takes its own size, but one that is nearly zero takes that of its kind.
        typical = np.median(np.abs(theta / columns))
        largest = np.abs(theta / columns).max()
        columns = np.maximum(np.abs(theta), columns * max(typical, 1e-3 * largest))
    columns = _power_of_two(columns)
    rows = _power_of_two(np.hypot(np.sqrt(A.power(2) @ columns**2), form.a))
    if value is None or not 0 < abs(value) < np.inf:
        value = form.typical(rows)
    cost = float(_power_of_two(np.array(abs(value))))

    blocks = []
    for block, where in form:
        atom, rows[where] = block.atom.rescaled(rows[where], cost)
        blocks.append(replace(block, atom=atom))
    A = sp.csr_array(sp.diags_array(1 / rows) @ A @ sp.diags_array(columns))
    return Scaled(BlockForm(LinearMap(A), form.a / rows, tuple(blocks)), columns, rows, cost)


def without_far_rows(form: BlockForm) -> Array:
    """Mark all rows but those of limits so far off that they may stand for infinity."""
    if not form.constraints or np.abs(form.a).max() + form.own_sizes.max() < FAR:
        return np.ones(len(form.a), dtype=bool)
    slack, width = (
        form.pooled_slack(form.a),
        form.pooled(form.A.abs_matvec(np.ones(form.A.shape[1]))),
    )
    forcing = quotient(np.abs(form.a), width)[(slack <= 0) & ~form.mask(Linear)]
    kept = ~(slack > FAR * forcing.max(initial=1.0) * width)
    for block, rows in form:
        if not isinstance(block.atom, Nonpositive):
            kept[rows] = kept[rows].any()
    return kept


def _column_units(form: BlockForm, A: sp.csr_array) -> Array:
    """Units that bring each row's entries and its offset nearest to one size, in logarithms."""
    offset = form.a.copy()
    for atom, rows in form.constraints:
        offset[rows] = atom.pooled(np.abs(offset[rows]))
    offset = np.where(form.own_sizes > 0, form.own_sizes, offset)
    level = quotient(np.abs(offset), form.row_norms) * ~form.mask(Linear)
    offset[level < 1e-7 * np.median(level[level > 1e-14 * level.max()] if level.any() else 0)] = 0
    M = sp.hstack([A, sp.csr_array(offset[:, None])], format="csr")
    M = M[(np.diff(M.indptr) > 1) & ~form.mask(Linear)]
    columns = balanced(M, passes=30)
    return np.where(largest(M, axis=0)[:-1] > 0, columns[:-1] / columns[-1], 1.0)


def _power_of_two(x: Array) -> Array:
    """Powers of two scale without rounding."""
    return np.exp2(np.round(np.log2(np.where(x > 0, x, 1.0))))
