"""The Lagrange dual as a CVXPY problem."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..atoms import Linear, LogSumExp, SemidefiniteCone
from ..form import Block, BlockForm
from ..reading import read
from .elimination import eliminated


def dual(problem: cp.Problem) -> cp.Problem:
    """Return ``maximise Σ a_k'u_k − f_k*(u_k)`` subject to ``Σ A_k'u_k = 0``, the Lagrange dual.

    Its variables are the multipliers, named as the primal's constraints and terms are labelled
    (``"constraint 0"`` if not). Each stationarity equation is labelled with its primal variable.
    As in a textbook, the multipliers of ridge terms, balls and L1 penalties on a variable are
    eliminated, and so are those of an unlabelled ``x ≥ 0``.

    Parameters
    ----------
    problem : cvxpy.Problem
        Anything that :func:`solve` accepts. Parameters are frozen at their present values.

    Returns
    -------
    cvxpy.Problem
        It maximises if ``problem`` minimises, and has the same optimal value whenever strong
        duality holds.
    """
    form = read(problem).checked_form()
    A, solved = form.A.tocsr(), eliminated(form)
    u: dict[int, cp.Expression] = {}
    for k, block in enumerate(form.blocks):
        if isinstance(block.atom, Linear):
            u[k] = cp.Constant(block.atom.weight)
        elif k not in solved:
            u[k] = _multiplier(block, k)

    # The stationarity residual A'u, before the eliminated multipliers are counted.
    rows = np.concatenate([np.arange(0), *(np.r_[form.rows[k]] for k in u)])
    known = cp.hstack(list(u.values())) if u else None

    def residual(columns: Array) -> cp.Expression:
        return (
            cp.Constant(np.zeros(len(columns))) if known is None else A[rows][:, columns].T @ known
        )

    unclaimed = np.ones(A.shape[1], dtype=bool)
    for k, columns in solved.items():
        u[k] = cp.multiply(-1 / A[form.rows[k]].sum(axis=1), residual(columns))
        unclaimed[columns] = False
    constraints = [
        (residual(columns) == 0).set_label(name) for name, columns in _by_variable(form, unclaimed)
    ]

    terms = []
    for k, (block, rows_k) in enumerate(form):
        conjugate, domain = block.atom.spell_conjugate(u[k])
        terms += [form.a[rows_k] @ u[k]] if form.a[rows_k].any() else []
        terms += [] if conjugate is None else [-conjugate]
        constraints += domain
    value = sum(terms[1:], terms[0]) if terms else cp.Constant(0.0)
    return cp.Problem(cp.Maximize(value) if form.sign == 1 else cp.Minimize(-value), constraints)


def _multiplier(block: Block, k: int) -> cp.Expression:
    """The block's rows of ``u``, as a variable shaped like the constraint if it can be."""
    atom, layout = block.atom, block.layout
    name = f"constraint {block.name}" if isinstance(block.name, int) else block.name
    name = name or f"auxiliary {k}"
    if isinstance(atom, SemidefiniteCone) and atom.count == 1:
        U = cp.Variable((atom.order, atom.order), name=name, symmetric=True)
        i, j = np.tril_indices(atom.order)
        return cp.multiply(np.where(i == j, 1, 2), U[i, j])
    is_by_entry = atom.dim == 1 or isinstance(atom, LogSumExp)
    if not is_by_entry or layout is None or layout.size != atom.size or layout.ndim == 1:
        return cp.Variable(atom.size, name=name)
    flat = cp.reshape(cp.Variable(layout.shape, name=name), (atom.size,), order="C")
    return flat[np.argsort(layout.ravel())]


def _by_variable(form: BlockForm, columns: Array) -> list[tuple[str | None, Array]]:
    """The marked columns, grouped by the variable that they belong to."""
    groups: list[tuple[str | None, Array]] = []
    left = columns.copy()
    for name, positions in form.variables.items():
        own = np.unique(positions[positions >= 0])
        groups.append((name, own[left[own]]))
        left[own] = False
    groups.append((None, np.flatnonzero(left)))
    return [(name, own) for name, own in groups if len(own)]
