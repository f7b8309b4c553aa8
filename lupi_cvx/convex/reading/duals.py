"""Write multipliers back to CVXPY's constraints, in the shapes that CVXPY gives them."""

import cvxpy as cp
import numpy as np

from ..arrays import Array
from . import internals as cv
from .cones import cone_of
from .expressions import ExpressionReader


def record_dual(constraint: cp.Constraint, multiplier: Array | None) -> None:
    """Set ``constraint.dual_value``."""
    duals = constraint.dual_variables
    if multiplier is None or (len(duals) == 1 and multiplier.shape != constraint.shape):
        parts: list[Array | None] = [None] * len(duals)
    elif isinstance(constraint, cp.SOC):
        return constraint.save_dual_value(multiplier.copy())
    elif isinstance(constraint, cp.ExpCone | cp.PowCone3D):
        parts = list(np.moveaxis(multiplier, -1, 0))
    else:
        parts = [multiplier] if len(duals) == 1 else [*_by_argument(constraint, multiplier)]
    for dual, part in zip(duals, parts, strict=True):
        dual.save_value(None if part is None else np.array(part))


def _by_argument(constraint: cp.Constraint, multiplier: Array) -> list[Array]:
    """A cone that was rewritten as another gets its multipliers through the rewriting's adjoint."""
    reader, arguments = ExpressionReader(), [cp.Variable(arg.shape) for arg in constraint.args]
    places = [reader.place(argument) for argument in arguments]
    t = reader.read(cone_of(cv.simpler_cones(constraint.copy(arguments))[0])[1])  # type: ignore[index]
    pull = np.bincount(t.columns, -t.values * multiplier.ravel()[t.rows], reader.width)
    return [pull[at] for at in places]
