"""How far a bound must be loosened before a problem has a solution."""

from decimal import ROUND_CEILING, Context

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result, solve


def remedies(formulation: Formulation, problem: cp.Problem, result: Result) -> list[str]:
    """Say what would make an infeasible fit feasible, by the parameter's name where it is plain."""
    given = {name: x for name, x in vars(formulation).items() if np.isscalar(x)}
    given = {name: x for name, x in given.items() if x != getattr(type(formulation), name, None)}
    sentences = []
    for label, (bound, least) in least_bounds(problem, result).items():
        names = [name for name, x in given.items() if x == bound]
        what = names[0] if len(names) == 1 else "bound"
        sentences.append(f"For {label!r}, the least {what} that works is {least:g}.")
    return sentences or ["Loosen these constraints, with larger slacks or radii."]


def least_bounds(problem: cp.Problem, result: Result) -> dict[str, tuple[float, float]]:
    """For each conflicting constraint ``g(θ) ≤ bound``: its bound, and the least that works.

    The least is the minimum of g under the other constraints, rounded up to four digits.
    """
    found = {}
    for constraint in problem.constraints:
        if constraint.label not in result.conflicts or constraint.size > 1:
            continue
        if not (
            isinstance(constraint, cp.constraints.Inequality) and constraint.args[1].is_constant()
        ):
            continue
        g, bound = constraint.args
        # The Newton method takes a sum of squares, and not a norm.
        is_norm = isinstance(g, cp.atoms.Pnorm) and g.p == 2
        objective = cp.Minimize(cp.sum_squares(g.args[0]) if is_norm else g)
        loosened = solve(
            cp.Problem(objective, [c for c in problem.constraints if c is not constraint])
        )
        if loosened.status == "optimal":
            least = np.sqrt(loosened.certificate.upper) if is_norm else loosened.certificate.upper
            rounded = Context(4, ROUND_CEILING).create_decimal(least + 1e-6 * abs(least))
            found[constraint.label] = np.asarray(bound.value).item(), float(rounded)
    return found
