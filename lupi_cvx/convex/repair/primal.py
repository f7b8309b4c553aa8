"""Points near a given one that may meet the constraints exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Atom, Cone, Constraint, Hinge, LinearConstraint, Nonpositive, Zero
from ..form import BlockForm, Rows
from ..linalg.factor import Factor
from ..linalg.plans import factorize_once
from ..linalg.systems import Weighted
from .faces import BUDGET, MOST_ENTRIES, Polyhedron, relative_interior, settled, vertex

ROUNDS = 4
MANY = 500  # unknowns


def ways(form: BlockForm, theta: Array, u: Array, is_vertex: bool = False) -> list[Iterator[Array]]:
    """Ways to repair θ, each with its cheapest candidates first. ``u`` prices the moves."""
    form, u = with_domains(form, u)
    if not form.constraints:
        return []
    walk, faces = _walk(form, theta, u, form.mask(Zero)), _on_faces(form, theta, u, is_vertex)
    if is_vertex:
        return [faces, walk]
    # Where one step fails on linear constraints, they most likely have no interior.
    is_flat = not (form.A.panels or (form.mask(Constraint) & ~form.mask(LinearConstraint)).any())
    return [islice(walk, 1 if is_flat else None), faces, walk, sparser(form, theta)]


def with_domains(form: BlockForm, u: Array) -> tuple[BlockForm, Array]:
    """Each domain as a constraint, priced like the cost that it belongs to."""
    return form.with_domains(), np.concatenate([u, -u[form.has_domain]])


def points(form: BlockForm, theta: Array, u: Array) -> Iterator[Array]:
    """The candidates of every way."""
    return chain.from_iterable(ways(form, theta, u))


def _on_faces(form: BlockForm, theta: Array, u: Array, is_vertex: bool) -> Iterator[Array]:
    """Facial reduction of the linear constraints, and then a walk along that face into the rest."""
    linear, pinned = form.mask(LinearConstraint), form.mask(Zero)
    if (P := _polyhedron(form, linear)) is None:
        return
    if is_vertex and ((moved := vertex(P, theta)) != theta).any():
        yield (theta := moved)
    budget = BUDGET * abs(form.objective(form.arguments(theta)))
    for inside, face in relative_interior(P, theta, u[linear], budget):
        yield inside
        if (form.mask(Constraint) & ~linear).any():
            pinned[linear] = face
            yield from _walk(form, inside, u, pinned)


def _polyhedron(form: BlockForm, rows: Array) -> Polyhedron | None:
    """The marked linear constraints, unless there are none or they are too large to copy."""
    if not 0 < form.A.widths[rows].sum() <= MOST_ENTRIES:
        return None
    return Polyhedron(
        form.A.take(np.flatnonzero(rows)).tocsr(), form.a[rows], form.mask(Zero)[rows]
    )


def sparser(form: BlockForm, theta: Array) -> Iterator[Array]:
    """θ with its small entries set to zero, and the origin: no iteration arrives at exact zeros."""
    size = np.abs(theta) * np.where(form.column_norms > 0, form.column_norms, 1.0)
    last = theta
    for share in (1e-12, 1e-6, np.inf):
        rounded = np.where(size <= share * size.max(initial=0.0), 0.0, theta)
        if (rounded != last).any():
            yield (last := rounded)


def off_kinks(form: BlockForm, theta: Array, u: Array) -> Iterator[Array]:
    """Move the hinge rows that have small multipliers to the flat side of their kinks.

    Rounding at a kink costs the whole weight, while staying clear of it costs only the multiplier.
    """
    if not form.mask(Hinge).any():
        return
    form, u = with_domains(form, u)
    a, t, error = form.a.copy(), form.arguments(theta), form.rounding(theta)
    for atom, rows in form.costs:
        if isinstance(atom, Hinge):
            exempt = u[rows] > atom.weight / 100
            a[rows] -= exempt * (2 * np.abs(t[rows]) + error[rows] / EPS)
    blocks = [
        replace(b, atom=Nonpositive(b.atom.size)) if isinstance(b.atom, Hinge) else b
        for b in form.blocks
    ]
    yield from _walk(replace(form, a=a, blocks=tuple(blocks)), theta, u, form.mask(Zero))


def _walk(form: BlockForm, theta: Array, u: Array, pinned: Array) -> Iterator[Array]:
    """Steps to the inside of the constraints, each the shortest in their barrier's metric."""
    face = _polyhedron(form, pinned)
    for attempt in range(ROUNDS):
        try:
            moved = _step(form, theta, u, pinned, attempt)
        except np.linalg.LinAlgError:
            return
        if not np.isfinite(moved).all():
            return
        # An entry that the constraints force to zero gets there only up to rounding.
        theta = np.where(np.abs(moved) < 1e-6 * np.abs(theta), 0.0, moved)
        yield theta if face is None else settled(face, theta, pinned[pinned])


def _step(form: BlockForm, theta: Array, u: Array, pinned: Array, attempt: int) -> Array:
    """One least-squares step that puts the ``pinned`` rows on their boundary."""
    t, error, careful = form.arguments(theta), form.rounding(theta), attempt >= 2
    error = error * (12 if attempt or form.mask(Zero).any() else 0.5)
    violation, constrained = form.violation(t), form.mask(Constraint)
    # Aim inside by the size of the worst violation, but less where a multiplier makes it dear.
    depth = quotient(violation, form.row_norms).max() * form.row_norms
    cheap = quotient((np.abs(u) * violation).max(), np.abs(u), np.inf)
    margin = np.maximum(np.minimum(depth, cheap), violation) + error
    for atom, rows in form.constraints:
        if isinstance(atom, Cone):
            margin[rows] += atom.doubt(t[rows])
    scale = np.median(quotient(margin, form.row_norms)[constrained]) * form.row_norms
    margin = np.where(margin > 0, margin, scale + 1e-100)
    target = np.where(pinned, 0.0, form.inward(form.nearest(t), margin))
    mu = max(np.abs(u) @ (margin * constrained), EPS * form.magnitude(t), 1e-200)
    with_costs = careful or form.A.shape[1] <= MANY  # the constraints alone factor far faster
    F = metric(form, target, u, mu, 1e6 if careful or not form.A.panels else 1e3, with_costs)
    system = factorize_once(Weighted(form.A, F), careful)
    return theta + system.refined(np.zeros(len(theta)), F.rmatvec(t - target))[0]


def metric(
    form: BlockForm, t: Array, u: Array, mu: float, stiffness: float, with_costs: bool = True
) -> Factor:
    """Weights under which a step of length 1 from ``t`` reaches a boundary, or costs μ."""
    u = form.clip(u)

    def weight(atom: Atom, rows: Rows) -> Factor:
        if isinstance(atom, Constraint):
            F = atom.barrier(t[rows])
            on_boundary = np.isnan(F.diagonal).any() or not np.isfinite(F.values).all()
            return Factor(np.full(atom.size, np.inf)) if on_boundary else F
        return atom.dikin(u[rows], mu).times(1 / mu) if with_costs else Factor(np.zeros(atom.size))

    return form.factor(weight, stiffness=stiffness)
