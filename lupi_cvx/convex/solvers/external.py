"""Any solver that CVXPY has installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from threading import Lock, get_ident
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .. import clock
from ..form import BlockForm
from ..reading.internals import clarabel_solver
from . import simplex
from .answer import Answer
from .interrupts import raise_if_interrupted, solve_clarabel

# Solvers aim for full accuracy; the user's tolerance is only the pass mark.
OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": 1e-14,
        "tol_gap_rel": 1e-12,
        "tol_feas": 1e-12,
        "tol_infeas_rel": 1e-10,
        "reduced_tol_feas": 1e-2,
        "reduced_tol_gap_rel": 1e-2,
        "accept_unknown": True,
        "chordal_decomposition_enable": False,  # its multipliers are too inexact to repair
    },
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 20_000},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 20_000, "polishing": True},
    "PIQP": {"eps_abs": 1e-11, "eps_rel": 1e-12, "eps_duality_gap_rel": 1e-12},
    "ECOS": {"abstol": 1e-12, "reltol": 1e-11, "feastol": 1e-11},
}


TIME_LIMITS = {"HIGHS": "time_limit", "OSQP": "time_limit", "SCS": "time_limit_secs"}
MOST_ORDER = 200  # Clarabel holds the fourth power of a semidefinite cone's order, or else aborts

_turn = Lock()


def run(form: BlockForm, solver: str) -> Answer:
    """Spell the form in CVXPY and hand it to ``solver``."""
    if solver == "HIGHS" and simplex.is_polyhedral(form) and form.A.shape[1]:
        return simplex.run(form)
    A, n = form.A.tocsr(), form.A.shape[1]
    numbers = (x for atom, _ in form.atoms for x in vars(atom).values())
    if not all(
        np.isfinite(x).all() for x in (A.data, form.a, *numbers)
    ):  # a change of units failed
        return Answer(None, None, "failed")
    theta = cp.Variable(max(n, 1))  # CVXPY has no empty variables
    A = A if n else sp.csr_array((A.shape[0], 1))
    spellings = [atom.spell(A[rows] @ theta + form.a[rows]) for atom, rows in form.atoms]
    problem = cp.Problem(
        cp.Minimize(sum(spelling.cost for spelling in spellings)),
        [constraint for spelling in spellings for constraint in spelling.constraints]
        or [cp.Variable() >= 0],  # SCS refuses a problem with none
    )
    claim = solve_quietly(problem, solver, OPTIONS.get(solver, {}))
    if claim == "unsupported":
        raise ValueError(
            f"solver={solver!r} does not handle the cones in this problem. Use solver='auto'."
        )
    u = np.zeros(len(form.a))
    for spelling, (_, rows) in zip(spellings, form.atoms, strict=True):
        if (multiplier := spelling.multiplier()) is not None:
            u[rows] = np.ravel(multiplier)
    point = theta.value[:n] if theta.value is not None and np.isfinite(theta.value).all() else None
    return Answer(point, u if np.isfinite(u).all() else None, claim)


@np.errstate(all="ignore")
def solve_quietly(problem: cp.Problem, solver: str, options: dict[str, Any]) -> str:
    """As ``problem.solve``, but with no warning: return its status, or why there is none."""
    try:
        data, chain, inverse = problem.get_problem_data(solver, solver_opts=dict(options))
    except cp.SolverError:
        return "unsupported"
    except (ArithmeticError, ValueError):
        return "failed"
    if solver == "CLARABEL" and sum(k**4 for k in data["dims"].psd) > MOST_ORDER**4:
        return "too large"
    if solver in TIME_LIMITS and clock.remaining() < np.inf:
        options = options | {TIME_LIMITS[solver]: max(clock.remaining(), 1e-3)}
    try:
        if solver == "CLARABEL":
            raw = solve_clarabel(clarabel_solver(data, dict(options)))
        else:
            with _alone(solver) if solver in ("OSQP", "SCS") else nullcontext():
                raw = chain.solve_via_data(problem, data, solver_opts=dict(options))
            raise_if_interrupted(solver, raw)
        problem.unpack(chain.invert(raw, inverse))
    except (cp.SolverError, ArithmeticError, ValueError):
        return "failed"
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # from Clarabel's Rust; it cannot be imported
            raise
        return "failed"
    return str(problem.status)


@contextmanager
def _alone(solver: str) -> Iterator[None]:
    """These two swap the Ctrl-C handler while they run, and OSQP prints when asked not to.

    Both belong to the process, so two runs at once would not put them back.
    """
    with _turn, redirect_stdout(_Muted(sys.stdout)) if solver == "OSQP" else nullcontext():  # type: ignore[type-var]
        yield


class _Muted:
    """A stream that drops what the thread that made it writes, and passes on the rest."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.thread = stream, get_ident()

    def write(self, text: str) -> int:
        return len(text) if get_ident() == self.thread else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
