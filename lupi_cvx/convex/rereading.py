"""Read a problem that is much like the last one.

Most parameters only weigh a term of the objective. So the problem is read with weights of ±1, and
the weights then go into the atoms. While nothing else changes, that one reading serves. The audit
is of the new problem's own expressions either way.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .form import BlockForm
from .linalg.maps import LinearMap, Panel
from .reading import Reading, read
from .reading import internals as cv
from .reading.admission import admit, terms_of
from .reading.audit import TermCheck
from .reading.cones import cone_of

KINDS = (cp.Variable, cp.Constant, cp.Parameter, cp.Constraint, cp.Expression)
EXTREME = 1e100  # a weight beyond this, or its inverse, is left for the reader to judge


class Rereader:
    """Reads problems in turn, into the very matrices of the last wherever they are equal."""

    def __init__(self) -> None:
        self._unit: Reading | None = None
        self._outline: list[Any] = []

    def __call__(self, problem: cp.Problem) -> Reading:
        if (last := self._unit) is None:
            admit(problem)  # so that a refusal quotes the user's own terms
        terms = terms_of(problem)
        weights, cores = zip(*map(_weight_and_core, terms), strict=True)
        heads = [(float(np.sign(s)), cv.label(t)) for s, t in zip(weights, terms, strict=True)]
        outline = _outline([type(problem.objective), heads, cores, problem.constraints], {})
        # An epigraph or a factor belongs to the very nodes that it was read from.
        if not last or last.epigraphs or last.factorings or not _is_equal(outline, self._outline):
            units = {
                id(term): (sign * core).set_label(label)
                for term, (sign, label), core in zip(terms, heads, cores, strict=True)
            }
            objective = type(problem.objective)(cv.AddExpression([units[id(t)] for t in terms]))
            unit = read(cp.Problem(objective, problem.constraints))
            last = replace(unit, form=_shared(unit.form, last.form)) if last else unit
            self._unit, self._outline = last, outline
        return _reweighted(last, problem, [abs(s) for s in weights])


def _weight_and_core(term: cp.Expression) -> tuple[float, cp.Expression]:
    """``s`` and ``f`` with ``term = s·f``."""
    weight, core = 1.0, term
    while isinstance(core, cv.multiply | cv.DivExpression) and (core is term or not cv.label(core)):
        divides = isinstance(core, cv.DivExpression)
        inner, constant = core.args if divides or core.args[1].is_constant() else core.args[::-1]
        if inner.is_constant() or not constant.is_constant() or constant.is_complex():
            break
        s = cv.dense(cv.constant_value(constant)).item()
        if not 1 / EXTREME < abs(weight * s) < EXTREME:
            break
        weight, core = weight * (1 / s if divides else s), inner
    return weight, core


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


def _reweighted(unit: Reading, problem: cp.Problem, weights: list[float]) -> Reading:
    """The reading of ``problem``, from one that differs only in having weights of ±1."""
    blocks, terms, checks = list(unit.form.blocks), zip(terms_of(problem), weights, strict=True), []
    constraints = {c.label or k: c for k, c in enumerate(problem.constraints)}
    for check in unit.checks:
        expression = check.expression
        if isinstance(check, TermCheck):
            expression, weight = next(terms)
            for k in check.blocks:
                atom: Any = blocks[k].atom
                blocks[k] = replace(blocks[k], atom=replace(atom, weight=atom.weight * weight))
        elif check.name in constraints and (cone := cone_of(constraints[check.name])):
            expression = cone[1]
        checks.append(replace(check, expression=expression))
    form = replace(unit.form, blocks=tuple(blocks))
    positions = unit.positions | {x.id: form.variables[x.name()] for x in problem.variables()}
    return replace(unit, problem=problem, form=form, checks=checks, positions=positions)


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
