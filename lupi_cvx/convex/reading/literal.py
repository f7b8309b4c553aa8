"""Read expressions without rounding a coefficient, at the price of more unknowns.

Folding ``w − sum(w)/3`` into one matrix rounds it, and a singular matrix becomes a regular one.
Here the quotient gets an unknown ``q`` of its own, tied to the rest by ``3q = sum(w)``.
"""

from __future__ import annotations

from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..intervals import leading_part
from . import internals as cv
from .affine import Affine
from .expressions import NODE, ExpressionReader, reduction_groups


class Tie(NamedTuple):
    """The unknowns that stand for an expression, and the function that is zero if they do."""

    expression: cp.Expression
    columns: Array
    difference: Affine


class LiteralReader(ExpressionReader):
    """``ties`` collects the equations that the caller must add."""

    few = np.inf  # a sparse product that is multiplied out at the end would round unseen

    def __init__(self, problem: cp.Problem) -> None:
        super().__init__()
        self.ties: list[Tie] = []
        self._own = {variable.id for variable in problem.variables()}
        self._stood_for: set[int] = set()
        self._known: dict[int, tuple[cp.Expression, Affine]] = {}

    def _read(self, expr: cp.Expression) -> Affine:
        if id(expr) not in self._known:
            self._known[id(expr)] = expr, self._without_rounding(expr).merged()
        return self._known[id(expr)][1]

    def _without_rounding(self, expr: cp.Expression) -> Affine:
        only_moves = isinstance(expr, (*cv.REARRANGING, cv.NegExpression))
        if only_moves or not isinstance(expr, cv.AffAtom) or expr.is_constant():
            return super()._read(expr)
        varying = [arg for arg in expr.args if not arg.is_constant()]
        parts = [self.read(arg) for arg in varying]
        is_plain = all(part.columns.max(initial=0) < NODE for part in parts)
        if is_plain and {v.id for v in expr.variables()} <= self._own and self._rounds(expr, parts):
            if isinstance(expr, cv.DivExpression):
                divisor = np.broadcast_to(cv.dense(expr.args[1].value), expr.shape).ravel()
                return self._tied(expr, self.read(varying[0], expr.shape), divisor)
            for arg, part in zip(varying, parts, strict=True):
                if not isinstance(arg, cp.Variable) and id(arg) not in self._stood_for:
                    self._known[id(arg)] = arg, self._tied(arg, part, np.ones(arg.size))
        return super()._read(expr)

    def _rounds(self, expr: cp.Expression, parts: list[Affine]) -> bool:
        """Whether this step may round a coefficient."""
        if isinstance(expr, cv.AddExpression):
            return _adding_rounds(Affine.sum([self.read(arg, expr.shape) for arg in expr.args]))
        x = Affine.stack(parts)
        if isinstance(expr, cv.Sum):
            return _adding_rounds(
                Affine(reduction_groups(expr)[x.rows], x.columns, x.values, x.offset)
            )
        if isinstance(expr, cv.multiply | cv.DivExpression):
            factor = cv.dense(next(arg for arg in expr.args if arg.is_constant()).value)
            may_scale = isinstance(expr, cv.multiply) and _are_powers_of_two(x.values)
            return not (may_scale or _are_powers_of_two(factor))
        return not _are_powers_of_two(x.values) or len(np.unique(x.columns)) < len(x.columns)

    def _tied(self, expr: cp.Expression, x: Affine, divisor: Array) -> Affine:
        columns = self.unknowns(expr.size)
        self._stood_for.add(id(expr))
        self.ties.append(Tie(expr, columns, Affine.select(columns).times(divisor) - x))
        return Affine.select(columns)


def _are_powers_of_two(x: Array) -> bool:
    return bool(np.isin(np.abs(np.frexp(x)[0]), (0, 0.5)).all())


def _adding_rounds(x: Affine) -> bool:
    """Whether the coefficients that share a row and a column may not add up exactly."""
    _, place, count = np.unique(
        [x.rows, x.columns], axis=1, return_inverse=True, return_counts=True
    )
    place = place.ravel()
    bound = np.bincount(place, np.abs(x.values))[place]
    is_trivial = (count[place] <= 2) & (count[place] * np.abs(x.values) == bound)  # as in S + S'
    return bool(((leading_part(x.values, bound) != x.values) & ~is_trivial).any())
