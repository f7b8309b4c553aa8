"""A problem's constraints, with those from a loop joined, and the cone that each one names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .. import atoms
from ..reading import internals as cv
from ..reading.expressions import ExpressionReader
from .lifting import FEW, nonlinear_nodes, stacked
from .variables import structure

MANY = 12  # labelled or vector constraints were typed one by one, unless more are alike


class Row(NamedTuple):
    """A constraint and the name of its multiplier; for a joined one, each part's name and shape."""

    constraint: cp.Constraint
    names: list[str]
    label: str | None = None
    shapes: list[tuple[int, ...]] | None = None
    is_folded: bool = False

    @classmethod
    def of(cls, constraint: cp.Constraint, name: str, label: str | None = None) -> Row:
        """The constraint without the rows that have a bound of infinity."""
        values = (c.value for c in (*constraint.constants(), *constraint.parameters()))
        is_finite = all(np.isfinite(x.data if sp.issparse(x) else x).all() for x in values)
        if isinstance(constraint, cv.Inequality) and not is_finite:
            with np.errstate(all="ignore"):
                kept = np.flatnonzero(np.isfinite(ExpressionReader().read(constraint.expr).offset))
            rest = cp.vec(constraint.expr, "C")[kept] if len(kept) else cp.Constant(np.zeros(0))
            return cls(cp.NonNeg(-rest), [name], label, is_folded=True)
        return cls(constraint, [name], label)


def rows_of(problem: cp.Problem) -> Iterator[Row]:
    """The constraints, and then those that the variables' attributes stand for."""
    groups: dict[object, list[tuple[int, Row]]] = defaultdict(list)
    for k, c in {c.id: (k, c) for k, c in reversed([*enumerate(problem.constraints)])}.values():
        row = Row.of(c, c.label or f"constraint {k}", c.label)
        is_joinable = isinstance(row.constraint, cv.Inequality | cv.Equality) and all(
            isinstance(node, cv.Elementwise) and node.size == 1 for node in nonlinear_nodes(c.expr)
        )
        kind = type(c), c.size == 1, not c.label, frozenset(v.id for v in c.variables())
        groups[kind if is_joinable and c.size else k].append((k, row))
    placed = (pair for group in groups.values() for pair in _joined(sorted(group)))
    yield from (row for _, row in sorted(placed))
    for variable in problem.variables():
        own = variable.domain + structure(variable)
        for k, constraint in enumerate(own):
            is_upper = not constraint.args[0].is_constant()
            side = f".{'upper' if is_upper else 'lower'}" if len(own) > 1 else ""
            name = variable.name() + (side if k < len(variable.domain) else ".pattern")
            yield Row.of(constraint, name)


def _joined(group: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    place, first = group[0]
    if len(group) <= (FEW if first.constraint.size == 1 and not first.label else MANY):
        return group
    parts, names = [row.constraint for _, row in group], [row.names[0] for _, row in group]
    sides = (stacked([_broadcast(c.args[k], c.shape) for c in parts]) for k in (0, 1))
    label = first.label and f"{names[0]} to {names[-1]}"
    return [(place, Row(type(parts[0])(*sides), names, label, [c.shape for c in parts]))]


def _broadcast(expr: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    return expr if expr.shape == shape else cp.broadcast_to(expr, shape)


def cones(c: cp.Constraint) -> Iterator[tuple[Any, list[cp.Expression], list[cp.Expression]]]:
    """The atom, the arguments and the constants of each cone that the constraint stands for."""
    if isinstance(c, cv.Inequality) and not c.args[1].is_constant():  # probably typed as ≥
        yield atoms.Nonpositive, [-(c.args[1] - c.args[0])], []
    elif isinstance(c, cv.Inequality | cv.NonPos | cp.NonNeg):
        yield atoms.Nonpositive, [-c.expr if isinstance(c, cp.NonNeg) else c.expr], []
    elif isinstance(c, cv.Equality | cp.Zero):
        yield atoms.Zero, [c.expr], []
    elif isinstance(c, cp.PSD):
        for at in np.ndindex(c.args[0].shape[:-2]):
            yield atoms.SemidefiniteCone, [c.args[0][at] if at else c.args[0]], []
    elif isinstance(c, cp.SOC):
        head, tail = c.args
        is_turned = tail.ndim == 2 and c.axis == 0 and head.size > 1
        yield atoms.SecondOrderCone, [cp.vec(head, "F"), tail.T if is_turned else tail], []
    elif isinstance(c, cp.ExpCone):
        yield atoms.ExponentialCone, list(c.args), []
    elif isinstance(c, cp.PowCone3D):
        alpha = np.resize(cv.dense(c.alpha.value), c.args[0].size).reshape(c.args[0].shape)
        yield atoms.PowerCone, list(c.args), [cp.Constant(alpha)]
    else:
        for simpler in cv.simpler_cones(c):
            yield from cones(simpler)
