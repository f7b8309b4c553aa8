"""Propose rational multipliers with ``A'u = 0``, near floating-point ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from ..atoms import LogSumExp
from ..certificates.dependence import pivot_columns, product, random_prime, residues_of
from ..certificates.matrix import Matrix, Sparse
from ..form import BlockForm
from ..linalg.systems import System, Weighted
from ..repair.dual import affordable, multipliers, nudged
from . import losses
from .checker import ExactForm
from .elimination import ChainError, solve_exactly
from .matrix import ExactMatrix
from .rationals import ZERO, exact
from .refinement import refine

ROUNDS = 3
NUDGES = (1e-12, 1e-8)  # the share of the objective given up to gain room


def dual_points(problem: ExactForm, theta: Array, u: Array) -> Iterator[Array]:
    """Candidates for the checker, the most promising first. θ only sets the scale of the steps."""
    form = problem.form
    try:
        for start in _starts(form, theta, u):
            for _ in range(ROUNDS):
                yield (candidate := _balanced(problem, theta, start))
                # Multipliers that were pushed out of range now stay at its edge.
                start, last = form.clip(candidate.astype(float)), start
                if np.array_equal(start, last):
                    break
    except ChainError:  # inside their domains, there may be enough free multipliers to cut it
        for start in islice(nudged(form, theta, u, NUDGES), 2):
            yield _balanced(problem, theta, start, is_cut=True)
        raise


def idle_multipliers(problem: ExactForm) -> Array:
    """The multipliers nearest to zero, which alone prove an optimum of zero."""
    return _inside(problem, problem.form.clip(np.zeros(len(problem.a))))


def _starts(form: BlockForm, theta: Array, u: Array) -> Iterator[Array]:
    yield form.clip(u)
    yield (u := next(multipliers(form, theta, u), u))
    depth = affordable(form, theta, form.arguments(theta), u)
    for share in NUDGES:
        yield form.clip(u, share * depth)


def _balanced(problem: ExactForm, theta: Array, u: Array, is_cut: bool = False) -> Array:
    """``u`` moved onto ``A'u = 0`` by a short step in the metric of the room around it."""
    form, mu = problem.form, _gap(problem.form, theta, u)
    F = form.factor(lambda atom, rows: atom.dikin(u[rows], mu))
    moves, room = _moves(form, u, F.row_norms())
    exact_moves = ExactMatrix.of_floats(moves)

    def correction(system: System, r: Array) -> tuple[Array, float]:
        y = system.refined(-r, steps=1)[1]
        return exact_moves.matvec(exact(F.matvec(y))), float(np.linalg.norm(y))

    def basis() -> Array | None:
        p = random_prime(np.random.default_rng(0))
        mixer = Sparse.of(sp.csr_array(moves.T, dtype=np.int64)[room > 0])
        M = product(mixer, residues_of(Matrix.of(form.A), p), p)
        pivots = pivot_columns(M, p)
        return None if pivots is None else np.bincount(pivots, minlength=M.shape[1]) > 0

    At = problem.A.T
    near = refine(_inside(problem, u), Weighted(form.A, F), At.matvec, correction, basis)
    residual = At.matvec(near)
    if not residual.any():
        return near
    M = At @ exact_moves if form.mask(LogSumExp).any() else At
    return near + exact_moves.matvec(solve_exactly(M, -residual, room, is_cut))


def _gap(form: BlockForm, theta: Array, u: Array) -> float:
    """About what the pair loses already; a step may lose a small share of as much again."""
    t = form.nearest(form.arguments(theta))
    conjugates = sum(atom.conjugate(u[rows]).sum() for atom, rows in form.atoms)
    gap = form.objective(t) + conjugates - u @ t + np.abs(u) @ form.rounding(theta)
    return float(np.nan_to_num(max(1e-200, gap, 1e-14 * form.magnitude(t)), posinf=1.0))


def _moves(form: BlockForm, u: Array, room: Array) -> tuple[sp.csr_array, Array]:
    """One direction for each multiplier, as the columns of a matrix, and the room along it.

    A softmax row must keep its sum, so its largest entry pays for the moves of the others.
    """
    index, room = np.arange(len(u)), room.copy()
    moves = sp.eye_array(len(u), format="csr")
    for atom, rows in form.atoms:
        if isinstance(atom, LogSumExp):
            table = index[rows].reshape(-1, atom.dim)
            top = table[np.arange(len(table)), u[table].argmax(axis=1)]
            at = np.repeat(top, atom.dim), table.ravel()
            moves = moves - sp.csr_array((np.ones(table.size), at), shape=moves.shape)
            room[top] = 0
    return moves, room


def _inside(problem: ExactForm, u: Array) -> Array:
    """``u`` as fractions, in the domains that rounding may have left it just outside."""
    x = exact(u)
    for atom, rows in zip(problem.atoms, problem.form.rows, strict=True):
        if isinstance(atom, losses.Piecewise):
            boxes = zip(x[rows], atom.rows, strict=True)
            x[rows] = [min(max(entry, low), high) for entry, (low, high, _) in boxes]
        elif isinstance(atom, losses.LogSumExp):
            for s, unit in zip(atom.weight, x[rows].reshape(-1, atom.classes), strict=True):
                unit[unit.argmax()] += s - sum(unit, ZERO)
    return x
