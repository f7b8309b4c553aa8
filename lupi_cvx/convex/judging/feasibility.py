"""How far someone else's point may break each row."""

from __future__ import annotations

import numpy as np

from ..arrays import EPS, Array, quotient
from ..atoms import Cone, Constraint, Linear
from ..certificates.check import Point
from ..form import BlockForm
from ..intervals import Interval
from ..reading import Reading
from ..reading.audit import SPECK
from .verdict import Violation

ROUNDING = 8 * EPS  # the share of a row's size by which a correct answer may miss it


def written_rows(form: BlockForm) -> Array:
    """Mark the rows of the user's own constraints, as against those of conic forms."""
    marks = [isinstance(b.atom, Constraint) and b.name is not None for b in form.blocks]
    return np.repeat(marks, [block.atom.size for block in form.blocks]).astype(bool)


def allowance(form: BlockForm, tol: float) -> Array:
    """``tol`` times each row's constant. Zero counts as one, unless every constant is smaller."""
    constant, width = np.abs(form.a), form.A.abs_matvec(np.ones(form.A.shape[1]))
    for atom, rows in form.constraints:
        if atom.own_size:
            constant[rows] = atom.own_size / np.sqrt(atom.size)
    largest = quotient(constant, width)[~form.mask(Linear)].max(initial=0.0)
    unit = np.minimum(width, 1)
    at_zero = tol * np.minimum(unit, width * (largest or 1.0)) + 2 * ROUNDING * unit
    return np.where(constant > ROUNDING * unit, tol * constant, at_zero)


def gross_violation(reading: Reading, point: Point, tol: float) -> Array:
    """The violation of each written row, where it is beyond both its allowance and rounding."""
    form, t = reading.form, point.t.mid
    violation, allowed = form.violation(t) * written_rows(form), allowance(form, tol)
    if not violation.any():
        return violation
    rounding = ROUNDING * point.size + _felt_through_atoms(reading, point.theta)
    passes = form.violation(form.inward(t, rounding + allowed)) == 0
    for atom, rows in form.constraints:
        if isinstance(atom, Cone):  # each entry is excused by its own constant, and no other's
            moved = t[rows] - np.tile(atom.centre, atom.count) * (
                allowed[rows] + atom.doubt(t[rows])
            )
            moved = atom.inward(moved, rounding[rows])
            passes[rows] = np.repeat(atom.contains(Interval.exact(moved)), atom.dim)
    return violation * form.pooled(~passes)


def _felt_through_atoms(reading: Reading, theta: Array) -> Array | float:
    """How far rounding in θ moves the rows that hold the value of a nonlinear atom."""
    if not reading.epigraphs:
        return 0.0
    signs = np.random.default_rng(0).choice([-1, 1], (8, len(theta)))
    moves = (reading.evaluated(theta * (1 + ROUNDING * sign))[0] - theta for sign in signs)
    return np.max([np.abs(reading.form.A.matvec(move)) for move in moves], axis=0)


def outside_domains(reading: Reading, point: Point) -> list[Violation]:
    """The entries at which a cost that was read as an atom has no value."""
    form, t, found = reading.form, point.t.mid, []
    violation = form.violation(t)
    violation *= violation > SPECK + ROUNDING * point.size
    for block, rows in ((form.blocks[k], form.rows[k]) for k in reading.domains):
        by = violation[rows].reshape(-1, block.atom.dim).max(axis=1)
        by[(by == 0) & (block.atom.value(t[rows]) == np.inf)] = np.inf
        found += Violation.in_block("domain", block, by)
    return found


def by_constraint(form: BlockForm, violation: Array) -> list[Violation]:
    found = []
    for block, rows in form:
        if violation[rows].any():
            by_unit = np.linalg.norm(violation[rows].reshape(-1, block.atom.dim), axis=1)
            found += Violation.in_block("constraint", block, by_unit)
    return found
