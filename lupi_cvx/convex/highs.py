"""Linear programs by the simplex method of HiGHS, which ends on a vertex."""

from __future__ import annotations

from typing import Any, NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp

from . import clock
from .arrays import Array

CLAIMS = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
    "kUnboundedOrInfeasible": "infeasible_or_unbounded",
    "kTimeLimit": "user_limit",
    "kInterrupt": "user_limit",
}


class Vertex(NamedTuple):
    """The point, if any; the rows' multipliers, or the Farkas ray; and the solver's own word."""

    x: Array | None
    y: Array | None
    claim: str


def minimize(
    c: Array, A: sp.sparray, rows: tuple[Array, Array], bounds: tuple[Array, Array], accuracy: float
) -> Vertex:
    """Minimize ``c'x`` with ``Ax`` between the two ``rows`` and ``x`` between the ``bounds``."""
    A = sp.csr_array(A)
    highs: Any = highspy.Highs()
    options = {
        "output_flag": False,
        "time_limit": max(clock.remaining(), 1e-3),
        "primal_feasibility_tolerance": accuracy,
        "dual_feasibility_tolerance": accuracy,
        "simplex_iteration_limit": 5 * sum(A.shape) + 1000,  # past that it has lost its way
        "small_matrix_value": 1e-12,
    }
    for name, value in options.items():
        highs.setOptionValue(name, value)
    highs.addCols(len(c), c, *bounds, 0, [], [], [])
    highs.addRows(A.shape[0], *rows, A.nnz, A.indptr[:-1], A.indices, A.data)
    if (highs.getNumRow(), highs.getNumCol()) != A.shape:  # numbers beyond its range
        return Vertex(None, None, "failed")
    with clock.watching() as should_stop:
        highs.cbSimplexInterrupt.subscribe(lambda event: event.interrupt(should_stop()))
        for presolve in ("off", "on") if A.nnz < 5000 else ("on",):  # it costs a small one most
            highs.clearSolver()
            highs.setOptionValue("presolve", presolve)
            highs.run()
            if (claim := CLAIMS.get(highs.getModelStatus().name, "failed")) != "failed":
                break
        if claim == "infeasible":
            return Vertex(None, -np.array(highs.getDualRay()[2]), claim)
    solution = highs.getSolution()
    if claim not in ("optimal", "user_limit") or not (solution.value_valid and solution.dual_valid):
        return Vertex(None, None, claim)
    return Vertex(np.array(solution.col_value), -np.array(solution.row_dual), claim)
