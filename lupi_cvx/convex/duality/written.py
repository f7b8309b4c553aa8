"""A problem's own expression trees in symbols, for when its conic form looks unlike them."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from ..reading import Reading
from ..reading import internals as cv
from .algebra import Term, show
from .model import Model
from .typeset import Formula, formula, joined, number, signed_sum, words

UNSEEN = ("Promote", "broadcast_to", "reshape")
NAMES = {"PnormApprox": "norm", "Pnorm": "norm", "GeoMeanApprox": "geo_mean", "HuberAtom": "huber"}


def written(reading: Reading, model: Model) -> list[Formula]:
    """The objective, and then each of the first few constraints."""
    problem = reading.problem

    def write(expr: cp.Expression) -> Formula:
        if isinstance(expr, cp.Variable):
            return model.variable_at(reading.positions[expr.id]).name
        if not isinstance(expr, cp.Expression) or (cv.is_opaque(expr) and not expr.is_constant()):
            return words(type(expr).__name__)
        if expr.is_constant():
            value = cv.dense(expr.value)
            if not value.any():
                return formula("0")
            if np.squeeze(value).ndim > 1 and np.ptp(value):
                return model.constants.matrix(value).name
            return (
                show([model.constants.vector(value.ravel())])
                if value.size > 1
                else show([Term(value.item())])
            )
        kind, args = type(expr).__name__, [write(arg) for arg in expr.args]
        if kind in UNSEEN:
            return args[0]
        if isinstance(expr, cv.AddExpression):
            negated = [isinstance(arg, cv.NegExpression) for arg in expr.args]
            pairs = zip(expr.args, args, negated, strict=True)
            return signed_sum((-1, write(a.args[0])) if minus else (1, f) for a, f, minus in pairs)
        if isinstance(expr, cv.NegExpression):
            return signed_sum([(-1, args[0])])
        if isinstance(expr, cv.MulExpression | cv.DivExpression):
            is_entrywise = (
                isinstance(expr, cv.multiply) and not args[0].text[0].isdigit() and expr.size > 1
            )
            sign = "/" if isinstance(expr, cv.DivExpression) else "∘" if is_entrywise else "·"
            is_inner = type(expr) is cv.MulExpression and expr.args[0].ndim == 1
            return formula("{}ᵀ{}" if is_inner else f"{{}}{sign}{{}}", args[0].tight, args[1].tight)
        if isinstance(expr, cv.Power | cv.Pnorm):
            p = float(expr.p.value if isinstance(expr, cv.Power) else expr.p)
            exponent = show([Term(p)]) if p else number(0)
            return formula(
                "power({}, {})" if isinstance(expr, cv.Power) else "norm({}, {})", args[0], exponent
            )
        name = NAMES.get(kind, kind if "_" in kind else kind.lower())
        return formula("{}({})", words(name), joined(", ", args))

    def relation(constraint: cp.Constraint) -> Formula:
        sides = [write(arg) for arg in constraint.args]
        if isinstance(constraint, cv.Inequality | cv.Equality):
            return formula(
                "{} ≤ {}" if isinstance(constraint, cv.Inequality) else "{} = {}", *sides
            )
        return formula("{}({})", words(type(constraint).__name__), joined(", ", sides))

    shown = [relation(constraint) for constraint in problem.constraints[:8]]
    rest = len(problem.constraints) - len(shown)
    return [write(problem.objective.expr), *shown, *([words(f"and {rest} more")] if rest else [])]
