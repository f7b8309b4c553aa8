"""Read a problem that is much like the last one.

Most parameters only weigh a term of the objective, or bound a norm. So the problem is read with
weights of ±1, and the weights and radii then go into the atoms. While nothing else changes, that
one reading serves. The audit is of the new problem's own expressions either way.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .arrays import Name
from .form import BlockForm
from .linalg.maps import LinearMap, Panel
from .reading import Reading, read
from .reading import internals as cv
from .reading.admission import admit, terms_of
from .reading.audit import BallCheck, TermCheck
from .reading.cones import cone_of

KINDS = (cp.Variable, cp.Constant, cp.Parameter, cp.Constraint, cp.Expression)
EXTREME = 1e30  # a number beyond this, or its inverse, is left for the reader to judge


class _Term(NamedTuple):
    """``expression = sign · weight · core``."""

    expression: cp.Expression
    sign: float
    weight: float
    core: cp.Expression


class Rereader:
    """Reads problems in turn, into the very matrices of the last wherever they are equal."""

    def __init__(self) -> None:
        self._unit: Reading | None = None
        self._outline: list[Any] = []
        self._balls: set[Name] = set()  # the constraints whose bound went into a ball and no more

    def __call__(self, problem: cp.Problem) -> Reading:
        if (unit := self._unit) is None:
            admit(problem)  # so that a refusal quotes the user's own terms
        terms = [_term(expression) for expression in terms_of(problem)]
        constraints = {c.label or k: c for k, c in enumerate(problem.constraints)}
        bounds = {name: bound for name, c in constraints.items() if (bound := _bound(c))}

        def outline() -> list[Any]:
            costs = [(t.sign, cv.label(t.expression), t.core) for t in terms]
            balls = self._balls & bounds.keys()
            limits = [(k, c.args[0] if k in balls else c) for k, c in constraints.items()]
            return _outline([type(problem.objective), costs, limits, len(problem.constraints)], {})

        # An epigraph or a factor belongs to the very nodes that it was read from.
        if not unit or unit.epigraphs or unit.factorings or not _is_equal(outline(), self._outline):
            units = {id(x): (sign * f).set_label(cv.label(x)) for x, sign, _, f in terms}
            objective = cv.AddExpression([units[id(t.expression)] for t in terms])
            new = read(cp.Problem(type(problem.objective)(objective), problem.constraints))
            self._unit = unit = replace(new, form=_shared(new.form, unit.form)) if unit else new
            balls = (check for check in unit.checks if isinstance(check, BallCheck))
            self._balls = {ball.name for ball in balls if ball.bound == bounds.get(ball.name)}
            self._outline = outline()

        blocks, checks, remaining = list(unit.form.blocks), [], iter(terms)
        for check in unit.checks:
            if isinstance(check, TermCheck):
                check = _reweighted(check, blocks, next(remaining))
            elif check.name in constraints and (cone := cone_of(constraints[check.name])):
                check = replace(check, expression=cone[1])
            if isinstance(check, BallCheck) and check.name in self._balls:
                check = _resized(check, blocks, bounds[check.name])
            checks.append(check)
        form = unit.form.reweighted(blocks)
        positions = unit.positions | {x.id: form.variables[x.name()] for x in problem.variables()}
        return replace(unit, problem=problem, form=form, checks=checks, positions=positions)


def _reweighted(check: TermCheck, blocks: list[Any], term: _Term) -> TermCheck:
    for k in check.blocks:
        atom = blocks[k].atom
        blocks[k] = replace(blocks[k], atom=replace(atom, weight=atom.weight * term.weight))
    return replace(check, expression=term.expression)


def _resized(check: BallCheck, blocks: list[Any], bound: float) -> BallCheck:
    (k,) = check.blocks
    ball, radius = blocks[k].atom, (bound / check.scale) ** (1 / check.power)
    price = ball.price * (ball.radius / radius) ** (check.power - 1)
    blocks[k] = replace(blocks[k], atom=replace(ball, radius=radius, price=price))
    return replace(check, bound=bound)


def _term(term: cp.Expression) -> _Term:
    weight, core = 1.0, term
    while isinstance(core, cv.multiply | cv.DivExpression) and (core is term or not cv.label(core)):
        divides = isinstance(core, cv.DivExpression)
        inner, factor = core.args if divides or core.args[1].is_constant() else core.args[::-1]
        if inner.is_constant() or not (s := _number(factor)):
            break
        weight, core = weight * (1 / s if divides else s), inner
    return _Term(term, float(np.sign(weight)), abs(weight), core)


def _bound(constraint: cp.Constraint) -> float:
    """The positive ``B`` of a constraint ``f ≤ B``, or else zero."""
    return max(_number(constraint.args[1]), 0.0) if isinstance(constraint, cv.Inequality) else 0.0


def _number(x: cp.Expression) -> float:
    """The value of one real constant of moderate size, or else zero."""
    if x.size != 1 or not x.is_constant() or x.is_complex():
        return 0.0
    value = cv.dense(cv.constant_value(x)).item()
    return value if 1 / EXTREME < abs(value) < EXTREME else 0.0


def _outline(item: Any, seen: dict[int, tuple[int, Any]]) -> Any:
    """All that the reader could find in ``item``, as nested lists of plain values and arrays."""
    if isinstance(item, list | tuple):
        return [_outline(x, seen) for x in item]
    if isinstance(item, slice):
        return _outline([slice, item.start, item.stop, item.step], seen)
    node_type: type = type(item)
    if (kind := _kind(node_type)) is None:
        return item
    if id(item) in seen:
        return [type(item), seen[id(item)][0]]
    seen[id(item)] = len(seen), item  # holding it keeps its id unique
    if kind is cp.Variable:
        own = [item.name(), item.shape, *(x for x in item.attributes.items() if x[1] is not False)]
    elif kind is cp.Constant or kind is cp.Parameter:
        own = [cv.constant_value(item)]
    else:  # a constraint's data end with its id
        own = [item.args, (item.get_data() or [])[: -1 if kind is cp.Constraint else None]]
    return [type(item), cv.label(item), _outline(own, seen)]


@cache
def _kind(node: type) -> Any:
    """The first of ``KINDS`` that it belongs to. The test is slow on abstract classes."""
    return next((kind for kind in KINDS if issubclass(node, kind)), None)


def _shared(new: BlockForm, old: BlockForm) -> BlockForm:
    """``new``, with the arrays of ``old`` in place of its own where they are equal."""

    def held(M: Any) -> Any:
        return next((known for known in _parts(old.A) if _is_equal(M, known)), M)

    panels = (Panel(held(p.left), held(p.matrix), held(p.columns)) for p in new.A.panels)
    A = LinearMap(held(new.A.sparse), tuple(panels))
    if list(map(id, _parts(A))) != list(map(id, _parts(old.A))):
        return replace(new, A=A)
    return replace(new, A=old.A, a=old.a if _is_equal(new.a, old.a) else new.a)


def _parts(A: LinearMap) -> list[Any]:
    return [A.sparse, *(part for p in A.panels for part in (p.left, p.matrix, p.columns))]


def _is_equal(x: Any, y: Any) -> bool:
    if x is y or type(x) is not type(y):
        return x is y
    if isinstance(x, list):
        return len(x) == len(y) and all(map(_is_equal, x, y))
    if isinstance(x, np.ndarray):
        return x.dtype == y.dtype and np.array_equal(x, y)
    if sp.issparse(x):
        x, y = x.tocsr(), y.tocsr()
        return _is_equal(*([M.shape, M.indptr, M.indices, M.data] for M in (x, y)))
    return bool(x == y)
