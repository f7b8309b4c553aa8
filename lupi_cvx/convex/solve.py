"""The one way in: read a problem, solve it, and check the answer."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real

import cvxpy as cp
import numpy as np

from . import clock
from .arrays import Array, finite
from .atoms import Constraint
from .certificates.bounds import Bounds
from .form import gather
from .reading import Reading, read
from .reading.duals import record_dual
from .reading.internals import record_outcome
from .reading.losses import is_conic_too
from .repair.incumbent import Incumbent
from .reports import rows
from .rereading import Rereader
from .result import Result
from .search import search, solver_names
from .solvers import external
from .solvers.workspace import Workspace
from .threads import one_thread

LITERAL = 1_000_000  # the most entries of a form that is read a second time
TIES = 500  # the second reading is used if it has at most twice the unknowns, and this many more
HUGE = 1e6  # multipliers this much larger than what they balance may owe it to rounding


@one_thread()
def solve(
    problem: cp.Problem,
    solver: str = "auto",
    tol: float = 1e-6,
    atol: float | None = None,
    time_limit: float | None = None,
    progress: bool = False,
) -> Result:
    """Find ``lower ≤ optimum ≤ upper`` for a convex problem, with a point and multipliers.

    The status is ``"optimal"`` only if our own checker finds
    ``upper − lower ≤ tol·|optimum| + atol``; what the solver claims plays no part. The point and
    the multipliers are also written to the problem's variables and constraints.

    Parameters
    ----------
    problem : cvxpy.Problem
        Any continuous, real DCP problem. Parameters are frozen at their present values.
    solver : str, default "auto"
        ``"newton"`` (our own methods), the name of any solver that CVXPY has installed, or
        ``"auto"``, which chooses among the first, HiGHS and Clarabel, and tries another if need be.
    tol : float, default 1e-6
        The relative gap that passes as optimal. Solvers aim for full accuracy whatever it is.
    atol : float, optional
        The absolute gap that passes as well. By default it is the rounding level of the terms and
        binding rows at the answer, so that an optimum of zero can be certified.
    time_limit : float, optional
        Seconds after which the solver stops at its next step. Its last point is still checked,
        and the best bounds so far are returned.
    progress : bool, default False
        Whether to show the steps and the bounds so far on standard error.

    Returns
    -------
    Result

    Raises
    ------
    ValueError
        If the problem is not DCP, or has integer or complex variables, duplicate names, or data
        that is not finite.
    """
    series = Series(solver, tol, atol, once=True)
    with clock.running(checked_amount("time_limit", time_limit), progress):
        result = series.solve(problem)
    write_back(problem, result)
    return result


class Series:
    """Solves problems in turn. Each starts from the last, and holds no copy of what they share.

    ``once`` says that there will be no second, so that nothing is prepared for one.
    """

    def __init__(
        self, solver: str, tol: float, atol: float | None = None, once: bool = False
    ) -> None:
        self.solver, self.tol = checked_solver(solver), checked_tolerance(tol)
        self.atol = checked_amount("atol", atol)
        self._read = read if once else Rereader()
        self._workspace = Workspace()

    def solve(self, problem: cp.Problem) -> Result:
        """As `solve`, but the problem's variables and constraints stay as they are."""
        reading = self._read(problem)
        return solve_reading(reading, self.solver, self.tol, self.atol, self._workspace)[1]


def checked_solver(solver: str) -> str:
    """The canonical spelling of a solver's name."""
    for name in solver_names() if solver != "auto" else ["auto"]:
        if str(solver).lower() == name.lower():
            return name
    raise ValueError(f"solver={solver!r} is not installed. Use one of {', '.join(solver_names())}.")


def checked_amount(name: str, amount: float | None) -> float | None:
    if amount is not None and not (isinstance(amount, Real) and amount >= 0):
        raise ValueError(f"{name}={amount!r} is not an amount. Give a number from 0 up, or None.")
    return None if amount is None else float(amount)


def checked_tolerance(tol: float) -> float:
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise ValueError(f"tol must be a relative gap, between 0 and 1; got tol={tol!r}.")
    return float(tol)


def solve_reading(
    reading: Reading,
    solver: str,
    tol: float,
    atol: float | None = None,
    workspace: Workspace | None = None,
) -> tuple[Reading, Result]:
    """The result, and the reading that it is for: a conic one, if only that certifies."""
    first = _solve_as_read(reading, solver, tol, atol, False, workspace)
    is_open = first[1].status == "uncertified" and solver != "newton" and not clock.expired()
    if not (is_open and any(is_conic_too(atom) for atom, _ in reading.form.costs)):
        return first
    second = _solve_as_read(read(reading.problem, conically=True), solver, tol, atol, True)
    return min(first, second, key=lambda pair: _shortfall(pair[1]))


def _shortfall(result: Result) -> tuple[bool, float, bool]:
    bounds = result.outcome.bounds
    width = bounds.certificate.upper - bounds.certificate.lower
    return result.status == "uncertified", width, bounds.upper == np.inf


def _solve_as_read(
    reading: Reading,
    solver: str,
    tol: float,
    atol: float | None,
    conically: bool,
    workspace: Workspace | None = None,
) -> tuple[Reading, Result]:
    """Where rounding may decide the result, it is that of a literal reading."""
    result, (_, n) = _audited(reading, solver, tol, atol, workspace), reading.form.A.shape
    if (
        _is_delicate(reading, result)
        and reading.form.A.widths.sum() <= LITERAL
        and not clock.expired()
    ):
        literal = read(reading.problem, literally=True, conically=conically)
        if 0 < literal.form.A.shape[1] - n <= n + TIES:
            return literal, _audited(literal, solver, tol, atol)
    return reading, result


def _is_delicate(reading: Reading, result: Result) -> bool:
    """Whether the last digit of a coefficient may matter, as it does beside huge multipliers."""
    form = reading.form
    if result.status in ("unbounded", "uncertified") or reading.absorbs:
        return True
    u, constrained = result.outcome.bounds.u, form.mask(Constraint)
    force = np.abs(u) * form.row_norms
    if result.status == "infeasible":
        return bool(form.reach * force.sum() > HUGE * (u @ form.a))
    return bool(force[constrained].max(initial=0.0) > HUGE * force[~constrained].max(initial=0.0))


def _audited(
    reading: Reading,
    solver: str,
    tol: float,
    atol: float | None,
    workspace: Workspace | None = None,
) -> Result:
    """Search the block form, and carry the outcome over to the user's own expressions."""
    form = reading.form
    outcome = search(form, solver, tol, atol, reading.audit, workspace)
    bounds, doubt = outcome.bounds, ""
    if (name := reading.misread(finite(bounds.theta))) is not None:
        doubt = f"the block form does not agree with {name!r} as written"
    elif _conic_forms_are_too_high(reading, finite(bounds.theta, 1.0)):
        doubt = "CVXPY's conic form of some atom does not agree with the atom's value"
    elif bounds.upper == -np.inf and not all(f.keeps_rank for f in reading.factorings):
        doubt = "a quad_form matrix is singular only to rounding; use sum_squares of its factor"
    if doubt:
        outcome, bounds = replace(outcome, ray=None), Bounds(bounds.theta, bounds.u, reason=doubt)
    is_closed = bounds.certificate.closes(tol, atol)
    doubted = bool(doubt) or bounds.reason.endswith("as written")
    doubted |= not is_closed and 4 * bounds.widening > bounds.upper - bounds.lower
    if clock.expired() and not (doubted or is_closed):
        bounds = replace(bounds, reason="the time limit ran out")
    return Result.of(
        form, replace(outcome, bounds=bounds, doubted=doubted), tol, bounds.value, atol
    )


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
    found = Incumbent(form, aim=1e-3)
    found.offer(answer.theta, answer.u)
    return found.bounds.lower > ceiling


def write_back(problem: cp.Problem, result: Result) -> None:
    """Give the problem's variables and constraints their values, as CVXPY does."""
    form, bounds = result.form, result.outcome.bounds
    is_solved = result.outcome.ray is None and not np.isnan(bounds.theta).any()
    for variable in problem.variables():
        positions = form.variables[variable.name()]
        variable.save_value(gather(bounds.theta, positions) if is_solved else None)
    multipliers = rows.multipliers(form, bounds.u)
    first: dict[int, int] = {}  # a constraint that is listed twice has one multiplier
    for k, constraint in enumerate(problem.constraints):
        first.setdefault(constraint.id, k)
        record_dual(constraint, multipliers.get(constraint.label or first[constraint.id]))
    status = cp.USER_LIMIT if result.status == "uncertified" else result.status
    record_outcome(problem, status, result.value)
