"""Run solvers on a block form until the checker is satisfied, or there is nothing left to try."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np

from . import clock
from .arrays import EPS, Array
from .certificates.bounds import Audit, Bounds, Outcome
from .certificates.check import DEPENDENT_COLUMNS, DEPENDENT_ROWS
from .form import BlockForm
from .repair.incumbent import Auditor, Incumbent
from .solvers import newton
from .solvers.answer import Answer
from .solvers.attempts import attempts
from .solvers.rays import find_descent_ray, find_farkas_ray, find_feasible_point
from .solvers.scaling import without_far_rows
from .solvers.workspace import Workspace

AIM = 1e-8  # keep trying while the gap is above this, even if it is already within ``tol``
ROUNDING = (
    "the constraints conflict, but only by rounding errors in their constants; clean those up"
)


@cache
def solver_names() -> tuple[str, ...]:
    """The names that ``solver=`` accepts."""
    return ("auto", "newton", *cp.installed_solvers())


@np.errstate(all="ignore")
def search(
    form: BlockForm,
    solver: str,
    tol: float,
    atol: float | None = None,
    auditor: Auditor = lambda theta: Audit(),
    workspace: Workspace | None = None,
) -> Outcome:
    """Bound the optimum of ``form`` as tightly as ``solver`` and the clock allow."""
    workspace = workspace or Workspace()
    if solver == "newton" and (obstacle := newton.unsupported(form)):
        raise ValueError(f"solver='newton' does not handle {obstacle}. Use solver='auto'.")
    best = Incumbent(form, min(tol, AIM) if tol > EPS else AIM, atol, auditor)
    if (kept := without_far_rows(form)).all():
        return _search(best, solver, tol, workspace)

    # Limits that stand for infinity spoil every solver, and an answer found without them will do.
    near = Incumbent(form.with_rows(kept), best.aim, atol)
    outcome, u = _search(near, solver, tol, workspace), np.zeros(len(kept))
    theta, u[kept] = outcome.bounds.theta, outcome.bounds.u
    if outcome.bounds.lower == np.inf:
        return replace(outcome, bounds=replace(outcome.bounds, u=u), ray=u)
    if np.isfinite(theta).all() and np.isfinite(u).all():
        best.offer(theta, u)
        if best.bounds.certificate.closes(tol, atol) or clock.expired():
            return replace(outcome, bounds=best.bounds)
    return _search(best, solver, tol, workspace)


def _search(best: Incumbent, solver: str, tol: float, workspace: Workspace) -> Outcome:
    form = best.form
    outcome, rays_tried, dependent = Outcome(best.bounds, solver), False, 0
    name, answer = solver, Answer(None, None, "")
    for tries, (name, answer) in enumerate(attempts(form, solver, tol, best, workspace), start=1):
        before, gap = best.bounds.upper, best.bounds.gap
        if answer.theta is not None:
            u = np.zeros(len(form.a)) if answer.u is None else answer.u
            best.offer(answer.theta, u, name)
        if best.bounds.upper < before or before == np.inf:
            outcome = Outcome(best.bounds, name, answer.claim)
        outcome = replace(outcome, bounds=best.bounds)
        shown = best.bounds.certificate.signed(form.sign)
        clock.show(f"{name}: optimum in [{shown.lower:.9g}, {shown.upper:.9g}]")
        # A large problem gets no further try once it passes and the last one has gained little.
        has_stalled = best.bounds.gap > gap / 2 and best.bounds.certificate.closes(tol, best.atol)
        if best.is_tight or (best.is_large and (best.is_closed or has_stalled)) or clock.expired():
            workspace.last = Answer(best.bounds.theta, best.bounds.u, answer.claim)
            return outcome
        is_stuck = tries > 2 and name != "newton" and best.bounds.upper == np.inf
        if not rays_tried and (answer.theta is None or is_stuck):
            rays_tried = True
            if (found := _with_ray(best, outcome, name, answer)) is not None:
                return found
        # No solver cures dependence, and on a large problem a second one would take hours to fail.
        dependent += best.bounds.reason in (DEPENDENT_COLUMNS, DEPENDENT_ROWS)
        if dependent >= (1 if best.is_large else 3):
            break
    return outcome if rays_tried else _with_ray(best, outcome, name, answer) or outcome


def _with_ray(best: Incumbent, outcome: Outcome, solver: str, last: Answer) -> Outcome | None:
    """Show that there is no optimum, starting from what the last solver said."""
    form, bounds, unknown = best.form, best.bounds, Bounds.unknown(best.form)
    hint = last.u if last.theta is None else None
    for infeasible in (False, True) if "unbounded" in last.claim else (True, False):
        if infeasible and bounds.upper == np.inf:
            if (ray := find_farkas_ray(form, hint, is_vertex=solver == "HIGHS")) is None:
                continue
            if _is_only_rounding(form, ray, bounds.theta):
                return replace(outcome, bounds=replace(bounds, reason=ROUNDING))
            return replace(outcome, bounds=replace(unknown, u=ray, lower=np.inf), ray=ray)
        elif not infeasible and bounds.lower == -np.inf:
            ray = find_descent_ray(form)
            theta = None if ray is None else find_feasible_point(form, best.auditor)
            if theta is not None:
                bounds = replace(unknown, theta=theta, upper=-np.inf)
                return replace(outcome, bounds=bounds, ray=ray)
    return None


def _is_only_rounding(form: BlockForm, ray: Array, theta: Array) -> bool:
    """Whether a solver's point misses by a conflict as small as ``x ≥ 1e-17`` with ``x ≤ 0``.

    Such a problem is infeasible, but its author means it not to be, and has use for the point.
    """
    scale = np.minimum(np.abs(theta).max(initial=0.0), 1.0)  # NaN if there is no point
    return bool(
        ray @ form.a <= 64 * EPS * np.abs(ray) @ form.A.abs_matvec(np.full(len(theta), scale))
    )
