"""Which of the KKT conditions fail, by name and row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, Name, quotient
from ..atoms import Constraint, Linear, Quadratic
from ..form import BlockForm, gather, shaped
from ..repair.dual import implied
from ..reports.rows import fenchel_gap, named_block
from ..search import search
from .verdict import Kind, Violation

STIFFNESS = 100.0


def given_multipliers(form: BlockForm, t: Array, multipliers: Mapping[Name, Any]) -> Array:
    """The user's multipliers as rows of ``u``, with NaN for the rest."""
    u = np.full(len(t), np.nan)
    for name, given in multipliers.items():
        block, rows = named_block(form, name, "multipliers has")
        layout: Any = block.layout
        value = shaped(given, layout.shape, f"multipliers[{name!r}]")
        written = np.zeros(block.atom.multiplier_size)
        written[layout[layout >= 0]] = value[layout >= 0]
        u[rows] = block.atom.from_multiplier(written, t[rows])
    return u


def gaps(form: BlockForm, t: Array, u: Array, allowed: float) -> list[Violation]:
    """The rows that hold most of the gap ``f(t) + f*(u) − u't``, where it exceeds ``allowed``."""
    t, found = form.nearest(t), []
    for block, rows in form:
        atom = block.atom
        if block.name is not None and not np.isnan(u[rows]).all():
            gap = fenchel_gap(atom, t[rows], np.nan_to_num(u[rows]))
            kind: Kind = "stationarity" if atom.smooth else "complementarity"
            if gap.sum() > allowed:
                found += Violation.in_block(kind, block, gap * (gap > allowed / len(gap)))
    return found


def judge_multipliers(
    form: BlockForm, theta: Array, u: Array, optimum: Array, allowed: float, tol: float
) -> list[Violation]:
    """Check the user's multipliers (the entries of ``u`` that are not NaN) at their point."""
    known, found, reach = ~np.isnan(u), [], _reach(form, theta, optimum)
    whole, share = _with_best_others(form, theta, u, reach, tol), np.sqrt(tol) / 10
    balance = form.A.abs_rmatvec(whole)

    # A wrong sign must be small beside the largest multiplier, and in the sums that it enters.
    # On an unknown with no cost such a sum may be next to nothing, so it counts as the least cost.
    largest = np.abs(u * form.row_norms)[known].max(initial=0.0)
    costs = quotient(form.A.abs_rmatvec(whole * ~form.mask(Constraint)), form.column_norms)
    least = max(min(costs[costs > 0], default=0.0), np.sqrt(EPS) * costs.max(initial=0.0))
    sums = np.maximum(balance, least * form.column_norms)
    passes = np.minimum(
        quotient(tol * largest, form.row_norms, np.inf),
        quotient(share, form.A.abs_matvec(quotient(1.0, sums)), np.inf),
    )
    for block, rows in form:
        if known[rows].any():
            given = np.nan_to_num(u[rows])
            outside = np.abs(given - block.atom.clip(given))
            outside[outside <= passes[rows]] = 0
            by_unit = outside.reshape(-1, block.atom.dim).max(axis=1)
            found += Violation.in_block("sign", block, by_unit)
    found += gaps(form, form.arguments(theta), u, allowed)

    # The gap is quadratic in this residual, and a residual that cannot move it is harmless.
    residual = np.abs(form.A.rmatvec(whole))
    residual[(residual <= share * balance) | (residual * reach <= allowed)] = 0
    for name, positions in form.variables.items():
        found += Violation.among("stationarity", name, gather(residual, positions))
    return found


def _with_best_others(form: BlockForm, theta: Array, u: Array, reach: Array, tol: float) -> Array:
    """Fill in the multipliers that were not given, so as to come nearest to stationarity.

    They are those of the Lagrangian in the given ones, with θ held in place by a stiff spring.
    """
    known = ~np.isnan(u)
    is_smooth = form.where(lambda atom: atom.smooth and atom.domain is None) | form.mask(Linear)
    if (known | is_smooth).all():  # gradients leave no choice
        return np.where(known, u, implied(form, theta, form.clip(np.zeros(len(u)))))
    pull, force = form.A.rmatvec(np.nan_to_num(u)), form.A.abs_rmatvec(np.nan_to_num(u))
    lagrangian = form.with_rows(~known).extended(
        Linear(np.ones(1)), sp.csr_array([pull]), np.zeros(1)
    )
    work = max(float(force @ reach), form.magnitude(form.arguments(theta))) / len(theta)
    # The unknowns that only conic forms hold are left to find their own values.
    fixed = form.A.abs_rmatvec(known) > 0
    for positions in form.variables.values():
        fixed[positions[positions >= 0]] = True
    spring = Quadratic(STIFFNESS * quotient(work or 1.0, reach[fixed] ** 2, 1.0))
    held = lagrangian.extended(spring, sp.eye_array(len(theta), format="csr")[fixed], -theta[fixed])
    others = search(held, "auto", tol**2).bounds.u  # they err by about the root of the gap
    u = u.copy()
    u[~known] = np.nan_to_num(others[: np.count_nonzero(~known)])
    return u


def _reach(form: BlockForm, theta: Array, optimum: Array) -> Array:
    """A natural size for each unknown, from the rows that have no room to spare."""
    reach, t = np.fmax(np.abs(theta), np.abs(optimum)), form.arguments(theta)
    rows = ~form.mask(Linear) & (form.pooled_slack(t) <= form.pooled(form.A.abs_matvec(reach)))
    A = abs(form.A.tocsr()[rows])
    size = A @ reach + np.abs(form.a[rows])
    reach = np.maximum(reach, quotient(size @ A, A.power(2).sum(axis=0)))
    for positions in form.variables.values():
        at = positions[positions >= 0]
        reach[at] = np.maximum(reach[at], np.mean(reach[at]))
    return np.where(reach > 0, reach, 1.0)  # at the origin there may be nothing to go by
