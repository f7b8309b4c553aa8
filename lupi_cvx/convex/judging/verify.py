"""Judge a point against bounds of our own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from .. import clock
from ..arrays import EPS, Array, Name
from ..atoms import Constraint
from ..certificates.bounds import Certificate
from ..certificates.check import Checker
from ..form import gather
from ..proof import prove, proved
from ..reading import Reading, read
from ..reading.internals import value_of
from ..result import Result
from ..solve import checked_amount, checked_tolerance, solve_reading
from ..threads import one_thread
from . import feasibility, kkt
from .claims import checked_claim, judge_claim
from .completion import complete
from .verdict import Verdict, Violation


@one_thread()
def verify(
    problem: cp.Problem,
    values: Mapping[Any, Any] | None = None,
    multipliers: Mapping[Name, Any] | None = None,
    tol: float = 1e-6,
    feasibility_tol: float = 1e-6,
    atol: float | None = None,
    *,
    claim: str | None = None,
    exact: bool = False,
    time_limit: float | None = None,
) -> Verdict:
    """Bound ``objective(values) − optimum`` for an answer from anywhere, or judge a claim.

    This is ``lupi_cvx.verify`` for a problem, which describes the arguments.
    """
    tol, atol = checked_tolerance(tol), checked_amount("atol", atol)
    feasibility_tol = checked_amount("feasibility_tol", feasibility_tol) or 0.0
    reading = read(problem)
    if claim is None:
        given_point(reading, values)  # refuse bad names and shapes before the solve
    elif (claim := checked_claim(claim)) and not (values is None and multipliers is None):
        raise ValueError(f"claim={claim!r} is judged without a point. Pass it or values, not both.")
    if multipliers is not None:
        kkt.given_multipliers(reading.form, reading.form.a, multipliers)
    with clock.running(checked_amount("time_limit", time_limit), progress=False):
        reading, result = solve_reading(reading, "auto", tol, atol)
        proof = prove(result) if exact else None
        basis = proved(result, proof)
        if claim is not None:
            verdict = judge_claim(claim, basis)
        else:
            theta = given_point(reading, values)
            verdict = judge(reading, basis, theta, multipliers, feasibility_tol)
    if exact and verdict.status == "optimal" and basis.status != "optimal":
        verdict = replace(verdict, status="undecided", reason=basis.reason)
    return replace(verdict, result=result, proof=proof)


def given_point(reading: Reading, values: Mapping[Any, Any] | None) -> Array:
    """θ from the user's values, with NaN for whatever they leave out."""
    if values is None:
        present = ((variable, value_of(variable)) for variable in reading.problem.variables())
        values = {variable: value for variable, value in present if value is not None}
    if not isinstance(values, Mapping):
        raise ValueError(f"values must map variable names to arrays, not be a {type(values)}.")
    if not values and reading.form.variables:
        raise ValueError(
            "values is empty and no variable has a value. Solve first, or pass values."
        )
    named = {k.name() if isinstance(k, cp.Variable) else k: value for k, value in values.items()}
    return reading.form.assigned(named, np.full(reading.form.A.shape[1], np.nan))


@np.errstate(all="ignore")
def judge(
    reading: Reading,
    result: Result,
    theta: Array,
    multipliers: Mapping[Name, Any] | None = None,
    feasibility_tol: float = 1e-6,
) -> Verdict:
    """Judge the partial point θ against ``result``, our own solution of the same problem."""
    form, tol, best = reading.form, result.tol, result.outcome.bounds
    is_whole = not any(np.isnan(gather(theta, at)).any() for at in form.variables.values())
    completion = complete(form, theta, tol) if _has_hidden_unknowns(reading, theta) else None
    theta, outside = reading.evaluated(completion.theta if completion else np.nan_to_num(theta))
    checker = Checker(form)
    point = checker.point(theta)
    broken = [Violation("domain", name, rows, by) for name, (rows, by) in outside.items()]
    broken += feasibility.outside_domains(reading, point)
    value = np.inf if broken else form.objective(point.t.mid)

    # The point itself may be the best that is known to be feasible.
    upper = min(best.upper, np.inf if broken else checker.upper(point).bound)
    least = value if completion is None or is_whole else min(completion.lower, value)
    excess = float(least - best.upper), float(value - best.lower)
    atol = _absolute_tolerance(result)
    allowed = tol * abs(np.nan_to_num(best.upper, posinf=value, neginf=0.0)) + atol
    # Wide bounds of our own must not loosen the pass mark, so it goes by the smaller value.
    size = Certificate(*sorted((best.lower, value))).least
    bought = max(tol, feasibility_tol) * size + atol  # what a violation that passes may gain

    gross = feasibility.gross_violation(reading, point, feasibility_tol)
    broken += feasibility.by_constraint(form, gross)
    if result.status == "infeasible":
        status, reason = "infeasible", f"so is every point: {result.reason}"
    elif broken and (is_whole or completion is None or completion.rules_out(gross)):
        status, reason = "infeasible", "it breaks the constraints or leaves the domain"
    elif broken:
        status, reason = "undecided", "no feasible values were found for the variables left out"
    elif excess[0] > allowed:
        status, reason = "suboptimal", f"we hold a point that is better by {excess[0]:.3g}"
    elif excess[1] < -bought:
        status, reason = "infeasible", "its violations are small, but its value is past the optimum"
    elif excess[1] <= tol * size + atol and upper - value <= bought:
        status, reason = "optimal", f"it is feasible and within tol={tol:g} of the optimum"
    elif value - least > allowed:
        status, reason = "undecided", "the best values for the variables left out were not found"
    else:
        status, reason = "undecided", result.reason or "the excess is too near tol to tell"
    if status == "infeasible" and not broken:
        violation = form.violation(point.t.mid) * feasibility.written_rows(form)
        broken = feasibility.by_constraint(form, violation)

    if multipliers is not None:
        given = kkt.given_multipliers(form, point.t.mid, multipliers)
        faults = kkt.judge_multipliers(form, theta, given, best.theta, allowed, tol)
        reason += "; the multipliers given fail the KKT conditions" if faults else ""
        broken += faults
    elif status == "suboptimal" and result.outcome.ray is None:
        broken += kkt.gaps(form, point.t.mid, np.nan_to_num(best.u), allowed)
    broken, values = Violation.by_entry(broken, form.names), form.values(theta)
    return Verdict(status, reason, form.sign * value, excess, broken, values, result)  # type: ignore[arg-type]


def _has_hidden_unknowns(reading: Reading, theta: Array) -> bool:
    """Whether a term or written row needs an unknown that is neither given nor an atom's value."""
    form, hidden = reading.form, np.isnan(theta)
    if any(hidden[at[at >= 0]].any() for at in form.variables.values()) or reading.has_opaque_nodes:
        return True
    for epigraph in reading.epigraphs.values():
        hidden[epigraph.columns] = False
    rows = feasibility.written_rows(form) | ~form.mask(Constraint)
    return bool(form.A.abs_matvec(hidden)[rows].any())


def _absolute_tolerance(result: Result) -> float:
    """Beside an optimum of zero, a square counts as zero once it is lost in the terms' rounding."""
    form, certificate = result.form, result.certificate
    if result.atol is not None or certificate.least > certificate.floor:
        return certificate.floor if result.atol is None else result.atol
    return max(certificate.floor, min(64 * EPS * form.magnitude(abs(form.a)), result.tol**2))
