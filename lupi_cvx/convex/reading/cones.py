"""Read CVXPY's cone constraints as atoms."""

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..atoms import (
    Constraint,
    ExponentialCone,
    Nonpositive,
    PowerCone,
    SecondOrderCone,
    SemidefiniteCone,
    Zero,
)
from . import internals as cv


def cone_of(constraint: cp.Constraint) -> tuple[Constraint, cp.Expression, Array] | None:
    """Return the atom, its argument and its multiplier's layout, or None for another cone."""
    if isinstance(constraint, cv.Inequality | cv.NonPos):
        return _laid_out(Nonpositive(constraint.size), constraint.expr, constraint.shape)
    if isinstance(constraint, cp.NonNeg):
        return _laid_out(Nonpositive(constraint.size), -constraint.expr, constraint.shape)
    if isinstance(constraint, cv.Equality | cp.Zero):
        return _laid_out(Zero(constraint.size), constraint.expr, constraint.shape)
    if isinstance(constraint, cp.PSD):
        S = constraint.args[0]
        i, j = np.tril_indices(S.shape[-1])
        entries = np.arange(S.size).reshape(S.shape)
        flat = cp.reshape(S, (S.size,), order="C")
        triangle = (flat[entries[..., i, j].ravel()] + flat[entries[..., j, i].ravel()]) / 2
        atom = SemidefiniteCone(triangle.size // len(i), S.shape[-1])
        return _laid_out(atom, -triangle, S.shape)
    if isinstance(constraint, cp.SOC):
        head, tail = constraint.args
        tail = tail.T if tail.ndim == 2 and constraint.axis == 0 else tail
        s = _side_by_side([head, tail], head.size)
        return _laid_out(SecondOrderCone(*s.shape), -s, s.shape[head.size == 1 :])
    if isinstance(constraint, cp.ExpCone | cp.PowCone3D):
        shape, count = constraint.args[0].shape, constraint.args[0].size
        s = _side_by_side(constraint.args, count)
        if isinstance(constraint, cp.ExpCone):
            return _laid_out(ExponentialCone(count), -s, (*shape, 3))
        alpha = np.resize(cv.dense(constraint.alpha.value), count)
        return _laid_out(PowerCone(count, alpha), -s, (*shape, 3))
    return None


def _side_by_side(parts: list[cp.Expression], count: int) -> cp.Expression:
    return cp.hstack([cp.reshape(p, (count, p.size // count), order="C") for p in parts])


def _laid_out(
    atom: Constraint, t: cp.Expression, shape: tuple[int, ...]
) -> tuple[Constraint, cp.Expression, Array]:
    return atom, t, np.arange(int(np.prod(shape)), dtype=np.int32).reshape(shape)
