"""Any solver that CVXPY has installed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from io import StringIO
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..form import BlockForm
from ..reading.internals import clarabel_solver
from .answer import Answer
from .interrupts import raise_if_interrupted, solve_clarabel

# Solvers aim for full accuracy; the user's tolerance is only the pass mark.
OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": 1e-14,
        "tol_gap_rel": 1e-12,
        "tol_feas": 1e-12,
        "tol_infeas_rel": 1e-12,
        "reduced_tol_feas": 1e-2,
        "reduced_tol_gap_rel": 1e-2,
        "accept_unknown": True,
    },
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 20_000},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 20_000, "polishing": True},
    "PIQP": {"eps_abs": 1e-11, "eps_rel": 1e-12, "eps_duality_gap_rel": 1e-12},
    "ECOS": {"abstol": 1e-12, "reltol": 1e-11, "feastol": 1e-11},
}


@contextmanager
def quiet(solver: str) -> Iterator[None]:
    """Accuracy is for the checker to judge; and OSQP prints even when asked not to."""
    with (
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(StringIO()) if solver == "OSQP" else nullcontext(),
    ):
        yield


def run(form: BlockForm, solver: str) -> Answer:
    """Spell the form in CVXPY and hand it to ``solver``."""
    A, n = form.A.tocsr(), form.A.shape[1]
    theta = cp.Variable(max(n, 1))  # CVXPY has no empty variables
    A = A if n else sp.csr_array((A.shape[0], 1))
    spellings = [atom.spell(A[rows] @ theta + form.a[rows]) for atom, rows in form.atoms]
    problem = cp.Problem(
        cp.Minimize(sum(spelling.cost for spelling in spellings)),
        [constraint for spelling in spellings for constraint in spelling.constraints],
    )
    options = OPTIONS.get(solver, {})
    with quiet(solver):
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts=dict(options))
        except cp.SolverError as error:
            raise ValueError(
                f"solver={solver!r} does not handle the cones in this problem. Use solver='auto'."
            ) from error
        try:
            if solver == "CLARABEL":
                raw = solve_clarabel(clarabel_solver(data, dict(options)))
            else:
                raw = chain.solve_via_data(problem, data, solver_opts=dict(options))
                raise_if_interrupted(solver, raw)
            problem.unpack_results(raw, chain, inverse)
        except (cp.SolverError, ArithmeticError, ValueError):
            return Answer(None, None, "failed")

    u = np.zeros(len(form.a))
    for spelling, (_, rows) in zip(spellings, form.atoms, strict=True):
        if (multiplier := spelling.multiplier()) is not None:
            u[rows] = np.ravel(multiplier)
    point = theta.value[:n] if theta.value is not None and np.isfinite(theta.value).all() else None
    return Answer(point, u if np.isfinite(u).all() else None, problem.status)
