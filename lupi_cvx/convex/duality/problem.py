"""The Lagrange dual as a CVXPY problem."""

from __future__ import annotations

from itertools import zip_longest

import cvxpy as cp

from ..symbolic.spelling import spell
from .elimination import Dual
from .lagrangian import Lagrangian


def dual(problem: cp.Problem) -> cp.Problem:
    """Return ``maximize Σ a_k'u_k − f_k*(u_k)`` subject to ``Σ A_k'u_k = 0``, the Lagrange dual.

    It is the dual that :func:`explain` prints. Its variables are the multipliers, named as the
    primal's constraints and terms are labelled (``"constraint 0"`` if not). Each stationarity
    equation is labelled with its primal variable. As in a textbook, a multiplier is eliminated
    where stationarity gives it: that of a term or a ball on a bare variable, or of an unlabelled
    ``x ≥ 0`` or ``X ⪰ 0``.

    Parameters
    ----------
    problem : cvxpy.Problem
        Anything that :func:`solve` accepts. Parameters are frozen at their present values.

    Returns
    -------
    cvxpy.Problem
        It maximizes if ``problem`` minimizes, and has the same optimal value whenever strong
        duality holds.
    """
    return spelled(Dual(Lagrangian(problem)))


def spelled(dual: Dual) -> cp.Problem:
    constraints: list[cp.Constraint] = []
    auxiliary: list[cp.Constraint] = []
    labels = (x.meaning for x in dual.equations)
    for label, condition in zip_longest(labels, [*dual.equations.values(), *dual.domain]):
        own = condition.function.spell(*(spell(x, auxiliary) for x in condition.args))
        constraints += [c.set_label(label) if label else c for c in own]
    sign = dual.lagrangian.sign
    value = cp.sum(spell(sign * dual.value, auxiliary))
    return cp.Problem((cp.Maximize if sign == 1 else cp.Minimize)(value), constraints + auxiliary)
