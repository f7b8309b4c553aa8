"""Multipliers near given ones that may be exactly dual feasible."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, quotient
from ..atoms import Cone, Norm, Rowwise, SecondOrderCone
from ..form import BlockForm
from ..linalg.plans import factorize_once
from ..linalg.systems import Weighted
from .faces import BUDGET, MOST_ENTRIES, Polyhedron, relative_interior

ROUNDS = 5
NUDGES = (1e-12, 1e-10, 1e-8, 1e-6)  # the share of the objective given up to gain room


def ways(form: BlockForm, theta: Array, u: Array, is_vertex: bool = False) -> list[Iterator[Array]]:
    """Ways to repair ``u``, each with its cheapest candidates first. θ prices the moves."""
    near = nudged(form, theta, u, NUDGES[:1], careful=False)
    far, faces = nudged(form, theta, u, NUDGES[1:]), _on_faces(form, theta, form.clip(u))
    if form.A.panels or curved(form).any():
        return [near, far, faces]
    return [faces, near, far] if is_vertex else [near, faces, far]


def multipliers(
    form: BlockForm, theta: Array, u: Array, is_vertex: bool = False
) -> Iterator[Array]:
    """The candidates of every way."""
    for way in ways(form, theta, u, is_vertex):
        yield from way


def nudged(
    form: BlockForm,
    theta: Array,
    u: Array,
    shares: tuple[float, ...] = NUDGES,
    careful: bool = True,
) -> Iterator[Array]:
    """``u`` moved inside its domain by more and more, and each time back onto ``A'u = 0``."""
    t, careful = form.nearest(form.arguments(theta)), careful and len(u) * len(theta) < 1e6
    depth = affordable(form, theta, t, u)
    for share in shares:
        yield from _walk(form, t, u, share * depth, careful)


def affordable(form: BlockForm, theta: Array, t: Array, u: Array) -> Array:
    """How far each multiplier can move for its equal share of the objective."""
    size = np.abs(t) + form.rounding(theta)
    size = np.where(form.mask(Norm | SecondOrderCone), form.pooled(size), size)  # they move as one
    cost = quotient((form.magnitude(t) or np.abs(u) @ size) / len(u), size, np.inf)
    return np.minimum(cost, form.levelled(u))


def lagrangian(form: BlockForm, t: Array, u: Array) -> float:
    """``u't − Σ f*(u)``, which is the dual objective if ``A'u = 0``."""
    return float(u @ t - sum(atom.conjugate(u[rows]).sum() for atom, rows in form.atoms))


def or_zero(form: BlockForm, t: Array, u: Array) -> Array:
    """Zero, if it bounds the optimum by zero and ``u`` promises no more. It needs no repair."""
    zero = np.zeros(len(u))
    if lagrangian(form, t, u) <= 0 and not form.clip(zero).any() and not lagrangian(form, t, zero):
        return zero
    return u


def implied(form: BlockForm, theta: Array, u: Array) -> Array:
    """``u`` with the gradient in place of each smooth atom's multiplier."""
    t, u = form.arguments(theta), u.copy()
    for atom, rows in form.costs:
        if atom.smooth:
            u[rows] = atom.gradient(t[rows])
    return u


def curved(form: BlockForm) -> Array:
    return form.where(lambda atom: atom.has_curved_dual)


def _inside(form: BlockForm, u: Array, depth: Array) -> Array:
    """``u`` about ``depth`` inside its domain, and far enough inside a curve for that to show."""
    depth = depth.copy()
    for atom, rows in form.atoms:
        if atom.has_curved_dual:
            depth[rows] += atom.doubt(u[rows])
    return form.clip(u, depth)


def _walk(form: BlockForm, t: Array, u: Array, depth: Array, careful: bool) -> Iterator[Array]:
    """Steps toward ``A'u = 0``, each the shortest in the metric of the room around ``u``."""
    if not np.isfinite(u).all():  # a face's point can overflow, and LAPACK fails on that
        return
    u, last, magnitude = _inside(form, u, depth), np.inf, form.magnitude(t)
    for _ in range(ROUNDS):
        mu = max(form.objective(t) - lagrangian(form, t, u), 1e-14 * magnitude, 1e-200)
        F = form.factor(lambda atom, rows, u=u, mu=mu: atom.dikin(u[rows], mu))  # type: ignore[misc]
        try:
            system = factorize_once(Weighted(form.A, F), careful)
        except np.linalg.LinAlgError:
            return
        y = system.refined(-form.A.rmatvec(u), steps=1)[1]
        length, moved = float(np.linalg.norm(y)), u + F.matvec(y)
        if not length <= 1e3 * last:
            return
        moved, last = _snapped(form, u, moved), max(length, 1.0)
        u = _inside(form, moved, depth * curved(form))
        if length < 1 or np.allclose(u, moved, 1e-9, 0):
            yield moved
        if length < 0.1:
            return


def _snapped(form: BlockForm, u: Array, moved: Array) -> Array:
    """A multiplier that the equations force to an edge gets there only up to rounding."""
    moved = np.where(np.abs(moved) < 1e-7 * np.abs(u), 0.0, moved)
    for atom, rows in form.atoms:
        if isinstance(atom, Rowwise):
            for edge in atom.limits:
                forced = np.abs(moved[rows] - edge) < 1e-7 * np.abs(u[rows] - edge)
                moved[rows] = np.where(forced, edge, moved[rows])
    return moved


def _on_faces(form: BlockForm, theta: Array, u: Array) -> Iterator[Array]:
    """Facial reduction of ``A'u = 0`` with the limits on each multiplier."""
    if form.A.widths.sum() > MOST_ENTRIES:
        return
    t, (low, high) = form.nearest(form.arguments(theta)), np.empty((2, len(u)))
    for atom, rows in form.atoms:
        low[rows], high[rows] = atom.limits
        if isinstance(atom, Cone):
            low[rows] = np.where(np.tile(atom.nonnegative, atom.count), 0.0, -np.inf)
    free, At = low < high, sp.csr_array(form.A.tocsr().T)
    below, above = np.isfinite(low[free]), np.isfinite(high[free])
    eye = sp.eye_array(len(below), format="csr")
    G = sp.vstack([At[:, free], -eye[below], eye[above]], format="csr")
    g = np.concatenate([At[:, ~free] @ low[~free], low[free][below], -high[free][above]])
    P = Polyhedron(G, g, np.arange(len(g)) < At.shape[0])
    prices = np.concatenate([np.zeros(At.shape[0]), t[free][below], t[free][above]])
    budget = BUDGET * abs(form.objective(t) or float(u @ t))
    for inside, _ in relative_interior(P, u[free], prices, budget):
        moved = u.copy()
        moved[free] = inside
        yield moved
        if curved(form).any() or len(form.totals):
            yield from _walk(form, t, moved, 0 * u, careful=True)
