"""Which solver runs next, and on which rendering of the form."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..arrays import Array
from ..form import BlockForm
from ..repair.incumbent import Incumbent
from . import external, newton, simplex
from .answer import Answer
from .scaling import rescale
from .workspace import Workspace

FEW, MANY = 20_000, 200_000  # entries of a dense and of a sparse program that suit a simplex method


def attempts(
    form: BlockForm, solver: str, tol: float, best: Incumbent, workspace: Workspace
) -> Iterator[tuple[str, Answer]]:
    """Each answer, with its solver's name. Later ones build on the ``best`` so far."""

    def is_enough() -> bool:
        """Another solver would take far longer, to close a gap that already passes."""
        return best.is_large and best.bounds.certificate.closes(tol, best.atol)

    if solver in ("auto", "newton"):
        yield from (("newton", answer) for answer in newton.quick_answers(form, workspace))
        if not form.A.panels and is_enough():
            return
    leader = _leader(form) if solver == "auto" else solver
    if leader == "newton":
        yield from (("newton", answer) for answer in newton.answers(form, workspace))
    else:
        yield leader, external.run(form, leader)
    if solver == "newton" or is_enough():
        return
    name = "CLARABEL" if solver == "auto" else solver
    if name != leader:
        yield name, external.run(form, name)
    yield from ((name, answer) for answer in _second_attempts(form, name, best))
    if solver == "auto" and not newton.unsupported(form) and newton.is_affordable(form):
        theta = np.nan_to_num(best.bounds.theta) * (best.bounds.upper < np.inf)
        shifted = replace(form, a=best.checker.point(theta).t.mid)
        if leader != "newton" or theta.any():
            for step, u, claim in islice(newton.answers(shifted, Workspace()), 3):
                yield "newton", Answer(None if step is None else theta + step, u, claim)


def _leader(form: BlockForm) -> str:
    """The solver that suits the form's structure best."""
    entries = form.A.widths.sum() if simplex.is_polyhedral(form) else np.inf
    if entries > FEW and not newton.unsupported(form) and newton.is_faster(form):
        return "newton"
    return "HIGHS" if entries <= MANY else "CLARABEL"


def _second_attempts(form: BlockForm, solver: str, best: Incumbent) -> Iterator[Answer]:
    """Solve again in other units, and from the best point as the origin."""
    yield (answer := _run_scaled(form, solver))
    for _ in range(3):
        bounds = best.bounds
        theta = bounds.theta if bounds.upper < np.inf or answer.theta is None else answer.theta
        if np.isnan(theta).any():
            return
        value = form.objective(form.arguments(theta))
        value = bounds.lower if 0 < bounds.lower < value else value
        yield (answer := _run_scaled(form, solver, theta, value))
        for scaled in (False, True):
            yield _run_shifted(form, solver, best, theta, scaled)
        if best.bounds.upper >= bounds.upper and best.bounds.lower <= bounds.lower:
            return


def _run_scaled(
    form: BlockForm, solver: str, theta: Array | None = None, value: float | None = None
) -> Answer:
    scaled = rescale(form, theta, value)
    return scaled.restored(external.run(scaled.form, solver))


def _run_shifted(
    form: BlockForm, solver: str, best: Incumbent, theta: Array, scaled: bool
) -> Answer:
    """With exact residuals as the constants, the solver's digits all go into the step."""
    shifted = replace(form, a=best.checker.point(theta).t.mid)
    step, u, claim = _run_scaled(shifted, solver) if scaled else external.run(shifted, solver)
    return Answer(None if step is None else theta + step, u, claim)
