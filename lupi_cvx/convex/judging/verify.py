"""Judge a point against bounds of our own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import EPS, Array, Name, quotient
from ..atoms import Constraint, Linear
from ..certificates.primal import Point
from ..form import BlockForm, gather
from ..reading import Reading, read
from ..reading.internals import value_of
from ..result import Result
from ..search import search
from ..solve import audited, checked_tolerance
from ..threads import one_thread
from . import kkt
from .completion import Completion, complete
from .verdict import Verdict, Violation


@one_thread()
def verify(
    problem: cp.Problem,
    values: Mapping[Any, Any] | None = None,
    multipliers: Mapping[Name, Any] | None = None,
    tol: float = 1e-6,
) -> Verdict:
    """Bound ``objective(values) − optimum`` for an answer from anywhere.

    The problem's variables are left as they are.

    Parameters
    ----------
    problem : cvxpy.Problem
    values : mapping, optional
        The point, by variable or by name; by default the variables' ``.value``. Variables left
        out are optimised with the given ones fixed.
    multipliers : mapping, optional
        Any of the multipliers, keyed as in ``Result.multipliers``. Their KKT conditions are
        reported too; the status is that of the point.
    tol : float, default 1e-6
        The relative excess, and the relative violation, that still pass as optimal.

    Returns
    -------
    Verdict
    """
    tol = checked_tolerance(tol)
    reading = read(problem)
    theta = given_point(reading, values)
    if multipliers is not None:  # refuse bad names and shapes before the solve
        kkt.given_multipliers(reading.form, reading.form.a, multipliers)
    result = audited(reading, search(reading.form, "auto", tol), tol)
    return judge(reading, result, theta, multipliers)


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
    reading: Reading, result: Result, theta: Array, multipliers: Mapping[Name, Any] | None = None
) -> Verdict:
    """Judge the partial point θ against ``result``, our own solution of the same problem."""
    form, tol, best = reading.form, result.tol, result.outcome.bounds
    is_whole = not any(np.isnan(gather(theta, at)).any() for at in form.variables.values())
    completion = None if is_whole and not reading.has_opaque_nodes else complete(form, theta, tol)
    theta = np.nan_to_num(theta) if completion is None else completion.theta
    theta, outside = reading.evaluated(theta)
    point = Point(form, theta)
    value = np.inf if outside else form.objective(point.t)
    rounding = point.upper_bound(np.zeros_like(point.t)).allowance

    u = np.nan_to_num(best.u) if result.outcome.ray is None else np.zeros_like(point.t)
    reach = _reach(form, theta, best.theta)
    written = np.concatenate([np.full(b.atom.size, b.name is not None) for b in form.blocks])
    violation = form.violation(point.t) * written
    size = np.where(form.a == 0, form.A.abs_matvec(reach), form.A.abs_matvec(theta) + abs(form.a))
    gross = violation > tol * form.pooled(size)
    allowed = _allowed(result, value)
    # Wide bounds of our own must not loosen the pass mark, so it goes by the smaller value.
    passing = allowed if result.certificate.is_zero else tol * min(abs(best.lower), abs(value))
    least = value - rounding if completion is None else min(completion.lower, value)
    excess = float(least - best.upper), float(value + rounding - best.lower)

    broken = [Violation("domain", name, rows, by) for name, (rows, by) in outside.items()]
    broken += _broken(form, violation * form.pooled(gross))
    if broken or result.status == "infeasible":
        status, reason = _infeasible(completion, is_whole, gross)
        broken = broken or _broken(form, violation)
    elif excess[0] > allowed:
        status, reason = "suboptimal", f"we hold a point that is better by {excess[0]:.3g}"
    elif np.abs(u) @ violation > allowed or excess[1] < -allowed:
        status, reason = (
            "infeasible",
            "its violations are small, but move the objective by over tol",
        )
        broken = _broken(form, violation)
    elif excess[1] <= passing and (not violation.any() or best.upper - value <= passing):
        status, reason = "optimal", f"it is feasible and within tol={tol:g} of the optimum"
    else:
        status, reason = "undecided", result.reason or "the excess is too near tol to tell"
    if result.status == "infeasible":
        status, reason = "infeasible", f"so is every point: {result.reason}"

    if multipliers is not None:
        given = kkt.given_multipliers(form, point.t, multipliers)
        faults = kkt.judge_multipliers(form, theta, given, reach, allowed, tol)
        reason += "; the multipliers given fail the KKT conditions" if faults else ""
        broken += faults
    elif status == "suboptimal" and result.outcome.ray is None:
        broken += kkt.gaps(form, point.t, u, allowed)
    values = {name: gather(theta, at) for name, at in form.variables.items()}
    return Verdict(status, reason, form.sign * value, excess, broken, values, result)  # type: ignore[arg-type]


def _infeasible(completion: Completion | None, is_whole: bool, gross: Array) -> tuple[str, str]:
    if (
        completion is None
        or is_whole
        or completion.impossible
        or (gross & completion.settled).any()
    ):
        return "infeasible", "it breaks the constraints or leaves the domain"
    return "undecided", "no feasible values were found for the variables left out"


def _allowed(result: Result, value: float) -> float:
    """The excess that passes: relative to the optimum, or to the terms if that is zero."""
    lower, upper = result.certificate.lower, result.certificate.upper
    if result.certificate.is_zero:
        return max(
            2 * result.certificate.floor, 64 * EPS * result.form.magnitude(abs(result.form.a))
        )
    finite = [abs(bound) for bound in (lower, upper) if np.isfinite(bound)]
    return result.tol * max(finite, default=abs(value))


def _reach(form: BlockForm, theta: Array, optimum: Array) -> Array:
    """A natural size for each unknown, which says how negative an ``x ≥ 0`` may be."""
    reach = np.fmax(np.abs(theta), np.abs(optimum))
    A = abs(form.A.tocsr()[~form.mask(Linear)])
    size = A @ reach + np.abs(form.a[~form.mask(Linear)])
    reach = np.maximum(reach, quotient(size @ A, A.power(2).sum(axis=0)))
    for positions in form.variables.values():
        at = positions[positions >= 0]
        reach[at] = np.maximum(reach[at], np.mean(reach[at]))
    return reach


def _broken(form: BlockForm, violation: Array) -> list[Violation]:
    found = []
    for block, rows in form:
        if isinstance(block.atom, Constraint) and violation[rows].any():
            by_unit = np.linalg.norm(violation[rows].reshape(-1, block.atom.dim), axis=1)
            found += Violation.in_block("constraint", block, by_unit)
    return found
