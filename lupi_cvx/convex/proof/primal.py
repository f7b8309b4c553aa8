"""Propose rational points that meet every constraint, near a floating-point one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Nonpositive, Zero
from ..form import BlockForm
from ..linalg.factor import Factor
from ..linalg.plans import factorize
from ..linalg.systems import System, Weighted
from ..repair.primal import metric, points, with_domains
from .checker import ExactForm
from .elimination import ChainError, solve_exactly
from .rationals import exact
from .refinement import refine

ROUNDS = 6
MARGINS = (4.0, 1e3)  # how far inside to aim, in rounding errors


def primal_points(problem: ExactForm, theta: Array, u: Array) -> Iterator[Array]:
    """Candidates for the checker, the most promising first. ``u`` says which moves are dear."""
    form = problem.form
    yield exact(theta)
    starts = chain([theta], islice(points(form, theta, u), 2))
    if form.has_domain.any():
        form, u = with_domains(form, u)
        problem = ExactForm(form)
    try:
        for start in starts:
            yield from _on_faces(problem, start, u)
            for margin in MARGINS:
                yield from _on_faces(problem, _pushed_inside(form, start, u, margin), u)
    except ChainError:  # inside the inequalities, there may be enough free unknowns to cut it
        for start in islice(points(form, theta, u), 2):
            yield _on_face(problem, start, u, form.mask(Zero), is_cut=True)
        raise


def _on_faces(problem: ExactForm, theta: Array, u: Array) -> Iterator[Array]:
    """Meet the equalities exactly, and with them each inequality that is found broken."""
    form, point = problem.form, exact(theta)
    pinned, inequality = form.mask(Zero), form.mask(Nonpositive)
    for _ in range(ROUNDS):
        if pinned.any():
            point = _on_face(problem, theta, u, pinned)
        yield point
        broken = inequality & ~pinned & (problem.arguments(point) > 0)
        if not broken.any():
            return
        pinned = pinned | broken


def _on_face(
    problem: ExactForm, theta: Array, u: Array, pinned: Array, is_cut: bool = False
) -> Array:
    """θ moved so that the ``pinned`` rows of ``t`` vanish, with least harm to the others."""
    form, rows = problem.form, problem.A.without_rows(~pinned)
    t = np.where(pinned, 0.0, form.nearest(form.arguments(theta)))
    B = Weighted(form.A, _metric(form, t, u))

    def residual(point: Array) -> Array:
        r = rows.matvec(point)
        r[pinned] += problem.a[pinned]
        return r

    def correction(system: System, r: Array) -> tuple[Array, float]:
        g = B.F.rmatvec(r)
        return exact(system.refined(np.zeros(len(theta)), g)[0]), float(np.linalg.norm(g))

    near = refine(exact(theta), B, residual, correction)
    room = quotient(1.0, form.A.abs_rmatvec(B.F.row_norms()))
    return near + solve_exactly(rows, -residual(near), room, is_cut)


def _pushed_inside(form: BlockForm, theta: Array, u: Array, margin: float) -> Array:
    """θ moved away from the boundary, wherever the constraints leave an interior."""
    t = form.arguments(theta)
    aim = form.inward(form.nearest(t), margin * form.rounding(theta))
    F = _metric(form, aim, u)
    system = factorize(Weighted(form.A, F))
    return theta + system.refined(np.zeros(len(theta)), F.rmatvec(t - aim))[0]


def _metric(form: BlockForm, t: Array, u: Array) -> Factor:
    return metric(form, t, u, max(EPS * form.magnitude(t), 1e-200), stiffness=1e4)
