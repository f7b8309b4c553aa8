"""The one way in: read a problem, solve it, and check the answer."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real

import cvxpy as cp
import numpy as np

from .arrays import Array
from .certificates.bounds import Bounds
from .certificates.dual import lower_bound
from .certificates.primal import Point
from .reading import Reading, read
from .reading.internals import record_outcome
from .result import Result
from .search import Outcome, search, solver_names
from .solvers import external
from .threads import one_thread


@one_thread()
def solve(problem: cp.Problem, solver: str = "auto", tol: float = 1e-6) -> Result:
    """Find ``lower ≤ optimum ≤ upper`` for a convex problem, with a point and multipliers.

    The status is ``"optimal"`` only if our own checker finds ``upper − lower ≤ tol·|optimum|``;
    what the solver claims plays no part. The point is also written to the problem's variables.

    Parameters
    ----------
    problem : cvxpy.Problem
        Any continuous, real DCP problem. Parameters are frozen at their present values.
    solver : str, default "auto"
        ``"newton"`` (our dense method), the name of any solver that CVXPY has installed, or
        ``"auto"``, which chooses between the first and Clarabel and tries the other if need be.
    tol : float, default 1e-6
        The relative gap that passes as optimal. Solvers aim for full accuracy whatever it is.

    Returns
    -------
    Result

    Raises
    ------
    ValueError
        If the problem is not DCP, or has integer or complex variables, duplicate names, or data
        that is not finite.
    """
    solver, tol = checked_solver(solver), checked_tolerance(tol)
    reading = read(problem)
    result = audited(reading, search(reading.form, solver, tol), tol)
    _write_back(problem, result)
    return result


def checked_solver(solver: str) -> str:
    """The canonical spelling of a solver's name."""
    for name in solver_names() if solver != "auto" else ["auto"]:
        if str(solver).lower() == name.lower():
            return name
    raise ValueError(f"solver={solver!r} is not installed. Use one of {', '.join(solver_names())}.")


def checked_tolerance(tol: float) -> float:
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise ValueError(f"tol={tol!r} is not a relative gap. Give a number between 0 and 1.")
    return float(tol)


def audited(reading: Reading, outcome: Outcome, tol: float) -> Result:
    """Carry an outcome for the block form over to the user's own expressions."""
    form, bounds, value = reading.form, outcome.bounds, None
    doubt, broken = "", None
    if (name := reading.misread(np.nan_to_num(bounds.theta))) is not None:
        doubt = f"the block form does not agree with {name!r} as written"
    elif _conic_forms_are_too_high(reading, np.nan_to_num(bounds.theta, nan=1.0)):
        doubt = "CVXPY's conic form of some atom does not agree with the atom's value"
    elif bounds.upper == -np.inf and reading.truncated:
        doubt = "a quad_form matrix is singular only to rounding; use sum_squares of its factor"
    elif np.isfinite(bounds.upper):
        value, discrepancy, broken = reading.audit(bounds.theta, bounds.u)
        lower, upper = bounds.lower - discrepancy, max(bounds.upper, value) + discrepancy
        if broken is not None:
            reason = f"the answer breaks {broken!r} as written"
            bounds, value = replace(bounds, lower=lower, upper=np.inf, reason=reason), None
        elif value + bounds.floor < lower:
            doubt = "the objective as written is below the block form's lower bound"
        else:
            floor = bounds.floor + min(2 * discrepancy, bounds.floor)
            bounds = replace(bounds, lower=lower, upper=upper, floor=floor)
    if doubt:
        outcome = replace(outcome, ray=None)
        bounds = Bounds(bounds.theta, bounds.u, reason=doubt)
    doubted = bool(doubt) or broken is not None or outcome.bounds.gap <= tol < bounds.gap
    return Result.of(form, replace(outcome, bounds=bounds, doubted=doubted), tol, value)


def _conic_forms_are_too_high(reading: Reading, theta: Array) -> bool:
    if (probe := reading.conic_probe(theta)) is None:
        return False
    form, ceiling = probe
    answer = external.run(form, "CLARABEL")
    if (
        answer.theta is None
        or answer.u is None
        or form.objective(form.arguments(answer.theta)) < ceiling
    ):
        return False
    with np.errstate(all="ignore"):
        return lower_bound(Point(form, answer.theta), answer.u).value > ceiling


def _write_back(problem: cp.Problem, result: Result) -> None:
    solved = result.status in ("optimal", "uncertified")
    for variable in problem.variables():
        value = result.values.get(variable.name()) if solved else None
        variable.save_value(None if value is None else value.copy())
    for k, constraint in enumerate(problem.constraints):
        multiplier = result.multipliers.get(constraint.label or k)
        is_plain = multiplier is not None and multiplier.shape == constraint.shape
        for dual in constraint.dual_variables:
            is_whole = is_plain and len(constraint.dual_variables) == 1
            dual.save_value(np.array(multiplier) if is_whole else None)
    status = cp.USER_LIMIT if result.status == "uncertified" else result.status
    record_outcome(problem, status, result.value)
