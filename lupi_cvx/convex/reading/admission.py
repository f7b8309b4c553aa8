"""Refuse, by name, the problems that cannot be certified."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import cvxpy as cp

from . import internals as cv


def terms_of(problem: cp.Problem) -> list[cp.Expression]:
    """The addends of the objective."""
    expr = problem.objective.expr
    return list(expr.args) if isinstance(expr, cv.AddExpression) else [expr]


def admit(problem: cp.Problem) -> None:
    """Raise unless ``problem`` is a continuous, real DCP problem with distinct names."""
    if not isinstance(problem, cp.Problem):
        raise TypeError(
            f"problem must be a cvxpy.Problem, not {type(problem).__name__}. "
            "For a formulation, pass formulation.build(data) or call fit."
        )
    for variable in problem.variables():
        if variable.attributes["integer"] or variable.attributes["boolean"]:
            raise ValueError(
                f"problem has the integer variable {variable.name()!r}; duality certifies only "
                "continuous problems. Relax it to an interval with bounds=[low, high]."
            )
    for leaf in (*problem.variables(), *problem.parameters(), *problem.constants()):
        if leaf.is_complex():
            what = "constant" if isinstance(leaf, cp.Constant) else f"quantity {leaf.name()!r}"
            raise ValueError(
                f"problem has a complex {what}. Write its real and imaginary parts separately."
            )
    for parameter in problem.parameters():
        if parameter.value is None:
            raise ValueError(
                f"problem has the Parameter {parameter.name()!r} with no value. Set its .value."
            )
    held = _numbers(problem)
    for name, numbers in _approximations().items():
        if numbers <= held:
            raise ValueError(
                f"problem uses {name}, which CVXPY only approximates, so no bound on it could be "
                "trusted. Write that term with other atoms."
            )
    _distinct("variables", (variable.name() for variable in problem.variables()))
    _distinct("constraints", (c.label for c in {c.id: c for c in problem.constraints}.values()))
    _distinct("terms", (cv.label(term) for term in {id(t): t for t in terms_of(problem)}.values()))
    if not problem.is_dcp():
        raise NotConvexError(f"problem is not DCP: {_culprit(problem)}")


@cache
def _approximations() -> dict[str, set[bytes]]:
    """CVXPY builds these from other atoms, so only their fitted constants give them away."""
    pairs = (
        (f, [_numbers(f(cp.Variable(n))) for n in (1, 2)]) for f in (cp.log_normcdf, cp.loggamma)
    )
    return {f.__name__: one & two for f, (one, two) in pairs}


def _numbers(item: cp.Problem | cp.Expression) -> set[bytes]:
    return {cv.dense(c.value).tobytes() for c in item.constants() if c.size <= 64}


class NotConvexError(cp.DCPError, ValueError):
    """The problem does not follow the rules of disciplined convex programming."""


def _distinct(what: str, names: Iterable[str | None]) -> None:
    for name, count in Counter(names).items():
        if name is not None and count > 1:
            raise ValueError(
                f"problem has {count} {what} with the duplicate name {name!r}, so results could "
                "not be told apart. Give each its own name."
            )


def _culprit(problem: cp.Problem) -> str:
    minimising = isinstance(problem.objective, cp.Minimize)
    for k, term in enumerate(terms_of(problem)):
        if not (term.is_convex() if minimising else term.is_concave()):
            need = "convex to be minimised" if minimising else "concave to be maximised"
            return f"objective term {cv.label(term) or k!r} must be {need}, but {_fault(term)}"
    k, constraint = next((k, c) for k, c in enumerate(problem.constraints) if not c.is_dcp())
    rule = "affine == affine" if isinstance(constraint, cv.Equality) else "convex <= concave"
    faults = [_fault(arg) for arg in constraint.args if not arg.is_affine()]
    return f"constraint {constraint.label or k!r} must be {rule}, but {' and '.join(faults)}"


def _fault(expr: cp.Expression) -> str:
    """Describe the smallest part of ``expr`` that breaks the rules."""
    for arg in expr.args:
        if isinstance(arg, cp.Expression) and not arg.is_dcp():
            return _fault(arg)
    text = " ".join(expr.name().split())
    text = text if len(text) <= 120 else f"{text[:70]} … {text[-40:]}"
    if expr.is_dcp():
        return f"{text} is {'convex' if expr.is_convex() else 'concave'}."
    if isinstance(expr, cv.QuadForm):
        return (
            f"the matrix of {text} is not semidefinite, perhaps only through rounding. "
            "Factor it as F'F and write sum_squares(F @ x)."
        )
    return f"the curvature of {text} is unknown. Rewrite that part with CVXPY's atoms."
