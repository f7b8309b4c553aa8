"""Look for the rays that show a problem to be infeasible or unbounded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import clock
from ..arrays import EPS, Array, quotient
from ..atoms import Linear, LinearConstraint, Nonpositive
from ..certificates.check import Checker
from ..certificates.rays import (
    farkas_ray,
    feasibility_form,
    finiteness_form,
    from_feasibility,
    is_descent_ray,
    recession_form,
    to_feasibility,
)
from ..form import BlockForm
from ..repair import dual, primal
from ..repair.incumbent import Auditor
from . import external
from .scaling import rescale, without_far_rows

MOST_TRIALS = 50  # constraints that are left out in turn, to see whether a conflict needs them


class _Guess(NamedTuple):
    """Multipliers. At a vertex, where a simplex method ends, every row that has one is needed."""

    u: Array
    is_vertex: bool


def find_farkas_ray(form: BlockForm, hint: Array | None, is_vertex: bool) -> Array | None:
    """A checked ray of multipliers, on constraints that are all needed."""
    if not len(form.limited):
        return None
    constraints, every = feasibility_form(form), np.ones(len(form.limited), dtype=bool)
    first = [] if hint is None else [_Guess(to_feasibility(form, hint), is_vertex)]
    if (found := _ray_among(constraints, every, first, thorough=True)) is None:
        return None
    numbers = {block.owner: k for k, block in enumerate(constraints.blocks)}
    owners = np.concatenate([np.full(b.atom.size, numbers[b.owner]) for b in constraints.blocks])
    weights = np.bincount(owners, np.abs(found.u) * (constraints.row_norms + EPS))
    for owner in np.argsort(np.where(weights > 0, weights, np.inf))[:MOST_TRIALS]:
        others = np.isin(owners, owners[found.u != 0]) & (owners != owner)
        if not found.is_vertex and found.u[owners == owner].any() and others.any():
            found = _ray_among(constraints, others, [], thorough=False) or found
    return from_feasibility(form, found.u)


def _ray_among(form: BlockForm, kept: Array, hints: list[_Guess], thorough: bool) -> _Guess | None:
    """A checked ray that is zero outside the ``kept`` rows."""
    part = form if kept.all() else form.with_rows(kept)
    ray, hints = np.zeros(len(kept)), [_Guess(u[kept], is_vertex) for u, is_vertex in hints]
    for guess, is_vertex in _guesses(part, hints, thorough):
        trimmed = [part.clip(u / np.abs(u).sum()) for u in _trimmed(part, guess)]
        trimmed = [u for u in trimmed if _is_promising(part, u)]
        for rows, u in _supports(part, trimmed):
            if (
                found := _repaired(part if rows.all() else part.with_rows(rows), u[rows], is_vertex)
            ) is not None:
                ray[np.flatnonzero(kept)[rows]] = found
                return _Guess(ray, is_vertex and not ray[kept][guess == 0].any())
    return None


def _supports(form: BlockForm, rays: list[Array]) -> Iterator[tuple[Array, Array]]:
    """The rows on which to repair each ray. A repair spreads over all of them, so few come first.

    They are its own, then the bounds on its unknowns as well, and then every row.
    """
    curved, is_bound = ~form.mask(LinearConstraint), form.A.widths == 1
    own = [curved | (u != 0) for u in rays]
    near = [x | (is_bound & (form.A.abs_matvec(form.A.abs_rmatvec(x)) > 0)) for x in own]
    last = [np.zeros(len(curved), dtype=bool) for _ in rays]
    for supports in (own, near, [np.ones(len(curved), dtype=bool)] * len(rays)):
        for rows, before, u in zip(supports, last, rays, strict=True):
            if (rows != before).any():
                yield rows, u
        last = supports


def _repaired(form: BlockForm, u: Array, is_vertex: bool) -> Array | None:
    checker = Checker(form)
    repairs = dual.multipliers(form, np.zeros(form.A.shape[1]), u, is_vertex)
    rays = (farkas_ray(checker, candidate) for candidate in chain([u], islice(repairs, 6)))
    return next((ray for ray in rays if ray is not None), None)


def _is_promising(form: BlockForm, u: Array) -> bool:
    """Whether ``u`` is nearly a ray, so that it is worth repairing."""
    imbalance = np.abs(quotient(form.A.rmatvec(u), form.column_norms)).max(initial=0.0)
    conjugates = sum(atom.conjugate(u[rows]).sum() for atom, rows in form.atoms)
    return bool(u @ form.a > conjugates and imbalance <= 1e-3 * np.abs(u) @ form.row_norms)


def _guesses(form: BlockForm, hints: list[_Guess], thorough: bool) -> Iterator[_Guess]:
    is_polyhedral = form.mask(LinearConstraint).all()
    yield from (hint for hint in hints if hint.is_vertex or not is_polyhedral)
    scaled = rescale(form)
    relaxed = _least_relaxation(scaled.form)
    trials = [(relaxed, "HIGHS")] if is_polyhedral else []
    trials += [(scaled.form, "CLARABEL"), (relaxed, "CLARABEL"), (form, "CLARABEL")]
    for trial, solver in trials if thorough else trials[:1]:
        if not clock.expired() and (u := external.run(trial, solver).u) is not None:
            yield _Guess(
                u[: len(form.a)] / (1 if trial is form else scaled.rows), solver == "HIGHS"
            )


def _trimmed(form: BlockForm, u: Array) -> Iterator[Array]:
    """``u`` without its small entries, and then with more and more of them."""
    size, last = form.pooled(np.abs(u) * (form.row_norms + (form.row_norms == 0))), 0
    for small in (1e-6, 1e-11, 0.0):
        if (kept := size > small * size.max()).sum() != last:
            last = kept.sum()
            yield np.where(kept, u, 0.0)


def _least_relaxation(form: BlockForm) -> BlockForm:
    """Minimise the τ ≥ −1 by which every inequality is relaxed; its multipliers are sparse."""
    relax = sp.csr_array(-1.0 * form.mask(Nonpositive)[:, None])
    form = replace(form, A=form.A.widened(relax))
    tau = sp.eye_array(1, form.A.shape[1], k=form.A.shape[1] - 1, format="csr")
    form = form.extended(Linear(np.ones(1)), tau, np.zeros(1))
    return form.extended(Nonpositive(1), -tau, -np.ones(1))


def find_feasible_point(form: BlockForm, auditor: Auditor) -> Array | None:
    """A point that the checker finds to meet the constraints, and to have a finite value."""
    if not len(form.limited):
        return np.zeros(form.A.shape[1])
    checker, form = Checker(finiteness_form(form)), feasibility_form(form)
    scaled = rescale(form.with_rows(without_far_rows(form)))
    theta = scaled.restored(external.run(scaled.form, "CLARABEL")).theta
    if theta is None:
        return None
    for point in chain([theta], primal.points(form, theta, np.zeros(len(form.a)))):
        if checker.upper(checker.point(point)).bound < np.inf and not auditor(point).objection:
            return point
    return None


def find_descent_ray(form: BlockForm) -> Array | None:
    """A checked direction along which the objective falls without end."""
    if not (recession := recession_form(form)).costs:
        return None
    checker, scaled, n = Checker(recession), rescale(recession), recession.A.shape[1]
    box = sp.vstack([sp.eye_array(n), -sp.eye_array(n)], format="csr")
    boxed = scaled.form.extended(Nonpositive(2 * n), box, -np.ones(2 * n))
    d = external.run(boxed, "CLARABEL").theta
    # A true ray runs out to the box, and what is small beside that is the solver's residue.
    if d is None or np.abs(d).max(initial=0.0) < 0.5:
        return None
    if not recession.objective(recession.arguments(d * scaled.columns)) < 0:
        return None
    for small in (1e-3, 1e-6):
        guess = np.where(np.abs(d) > small, d, 0.0) * scaled.columns
        guess = np.ldexp(guess, -np.frexp(np.abs(guess).max())[1])
        for ray in chain([guess], primal.points(recession, guess, np.zeros(len(recession.a)))):
            if is_descent_ray(checker, ray):
                return ray
    return None
