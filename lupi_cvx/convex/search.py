"""Run solvers on a block form until the checker is satisfied, or there is nothing left to try."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import cvxpy as cp
import numpy as np

from .arrays import Array
from .certificates.bounds import Bounds, certify
from .certificates.dual import DEPENDENT
from .form import BlockForm
from .solvers import external, newton
from .solvers.answer import Answer
from .solvers.rays import find_descent_ray, find_farkas_ray, find_feasible_point
from .solvers.scaling import rescale

AIM = 1e-8  # keep trying while the gap is above this, even if it is already within ``tol``
LARGE = 200_000  # dense entries


@dataclass(frozen=True, eq=False)
class Outcome:
    """Checked bounds, and the checked ``ray`` behind them if both are the same infinity.

    ``doubted`` says that the form may differ from the problem as written by too much to certify.
    """

    bounds: Bounds
    solver: str
    claim: str = ""
    ray: Array | None = None
    doubted: bool = False


@cache
def solver_names() -> tuple[str, ...]:
    """The names that ``solver=`` accepts."""
    return ("auto", "newton", *cp.installed_solvers())


def search(form: BlockForm, solver: str, tol: float) -> Outcome:
    """Bound the optimum of ``form`` as tightly as ``solver`` allows."""
    aim = min(tol, AIM)
    best = Outcome(Bounds.unknown(form), solver)
    rays_tried = False
    for name, answer in _attempts(form, solver, tol, lambda: best.bounds):  # noqa: B023
        bounds = best.bounds
        if answer.theta is not None:
            u = np.zeros(len(form.a)) if answer.u is None else answer.u
            bounds = bounds.best(certify(form, answer.theta, u, aim))
        if bounds.upper < best.bounds.upper or not best.bounds.upper < np.inf:
            best = Outcome(bounds, name, answer.claim)
        best = replace(best, bounds=bounds)
        if bounds.gap <= aim:
            return best
        if answer.theta is None and not rays_tried:
            rays_tried = True
            if (found := _with_ray(form, best)) is not None:
                return found
    return best if rays_tried else _with_ray(form, best) or best


def _attempts(
    form: BlockForm, solver: str, tol: float, known: Callable[[], Bounds]
) -> Iterator[tuple[str, Answer]]:
    obstacle = newton.unsupported(form)
    if solver == "newton" and obstacle:
        raise ValueError(f"solver='newton' does not handle {obstacle}. Use solver='auto'.")
    own = (("newton", answer) for answer in newton.answers(form))
    may_choose = solver == "auto" and not obstacle
    if solver == "newton" or (may_choose and newton.is_faster(form)):
        yield from own
    # A general solver would take hours on a large dense problem, and cannot cure dependence.
    is_large = sum(panel.matrix.size for panel in form.A.panels) > LARGE
    is_settled = known().gap <= tol or (known().reason == DEPENDENT and known().upper < np.inf)
    if solver != "newton" and not (is_large and is_settled):
        yield from _external_attempts(form, "CLARABEL" if solver == "auto" else solver, known)
    if may_choose and newton.is_affordable(form):
        yield from own


def _external_attempts(
    form: BlockForm, name: str, known: Callable[[], Bounds]
) -> Iterator[tuple[str, Answer]]:
    yield name, external.run(form, name)
    scaled = rescale(form)
    yield name, scaled.restored(external.run(scaled.form, name))
    for _ in range(2):
        bounds = known()
        if np.isnan(bounds.theta).any():
            return
        value = form.objective(form.arguments(bounds.theta))
        scaled = rescale(form, bounds.theta, bounds.lower if 0 < bounds.lower < value else value)
        yield name, scaled.restored(external.run(scaled.form, name))
        if known().upper >= bounds.upper and known().lower <= bounds.lower:
            return


def _with_ray(form: BlockForm, outcome: Outcome) -> Outcome | None:
    bounds, unknown = outcome.bounds, Bounds.unknown(form)
    if bounds.upper == np.inf and (ray := find_farkas_ray(form)) is not None:
        return replace(outcome, bounds=replace(unknown, u=ray, lower=np.inf), ray=ray)
    if bounds.lower == -np.inf and (ray := find_descent_ray(form)) is not None:
        theta = find_feasible_point(form)
        if theta is not None:
            return replace(outcome, bounds=replace(unknown, theta=theta, upper=-np.inf), ray=ray)
    return None
