"""Say an expression in CVXPY, and so evaluate it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from .algebra import Call, Expr, Map, Scale, Shape, Symbol


def spell(
    x: Expr,
    constraints: list[cp.Constraint],
    unknown: Callable[[Symbol], cp.Expression] = lambda symbol: symbol.source,
    constant: Callable[[Symbol], Any] = lambda symbol: symbol.value,
) -> Any:
    """``x`` as a CVXPY matrix. Constraints on any variables that it adds go to ``constraints``."""

    def whole(x: Expr) -> Any:
        parts = [
            leaf(inner) if m is None else image(m, whole(inner), x.shape)
            for m, inner in x.grouped()
        ]
        total = sum(parts[1:], parts[0]) if parts else cp.Constant(np.zeros(x.shape))
        return cp.Constant(total.value) if x.is_constant and total.args else total

    def operand(x: Expr) -> Any:
        return whole(x) if (M := _sparse(x, constant)) is None else cp.Constant(M)

    def leaf(x: Expr) -> Any:
        (scale, _, own), factor = x.terms[0], value_of_scale(x.terms[0].scale)
        if isinstance(own, Call):
            spelled = own.function.spell(*map(operand, own.args))
            spelled, more = spelled if isinstance(spelled, tuple) else (spelled, [])
            constraints.extend(more)
            spelled = spelled if spelled.shape == x.shape else cp.reshape(spelled, x.shape, "F")
        elif own is None or own.value is not None:
            return cp.Constant(factor * (np.ones(x.shape) if own is None else dense(constant(own))))
        else:
            spelled = unknown(own)
        return spelled if scale == Scale() else factor * spelled

    def image(m: Map, x: Any, shape: Shape) -> Any:
        c = m.operand
        match m.kind:
            case "times" | "over" | "inner":
                y = x / whole(c) if m.kind == "over" else cp.multiply(whole(c), x)
                return cp.sum(y, keepdims=True) if m.kind == "inner" else y
            case "left" | "right":
                return operand(c) @ x if m.kind == "left" else x @ operand(c)
            case "spread":
                return cp.promote(cp.reshape(x, (), "F"), shape)
            case "transpose":
                return x.T
            case "slice":
                return x[(slice(None),) * c[0] + (slice(*c[1:]),)]
            case "embed":
                E = sp.eye_array(shape[c[0]], c[2] - c[1], k=-c[1], format="csr")
                return x @ E.T if c[0] else E @ x
        return cp.reshape(x if m.kind == "reshape" else cp.diag(x), shape, "F")

    return whole(x)


def _sparse(x: Expr, constant: Callable[[Symbol], Any]) -> Any:
    """``x`` as a sparse matrix, if it is a multiple of one, of its transpose or of the identity."""
    if len(x.terms) != 1 or not x.is_constant:
        return None
    (scale, maps, leaf), kinds = x.terms[0], [m.kind for m in x.terms[0].maps]
    if kinds == ["diag", "spread"] and leaf is None:
        return value_of_scale(scale) * sp.eye_array(x.shape[0], format="csr")
    M: Any = constant(leaf) if kinds in ([], ["transpose"]) and isinstance(leaf, Symbol) else None
    return value_of_scale(scale) * (M.T if maps else M) if sp.issparse(M) else None


def dense(value: Any) -> Array:
    return value.toarray() if sp.issparse(value) else value


def value_of(x: Expr, unknown: Callable[[Symbol], Any] = lambda symbol: None) -> Array:
    """The numbers in ``x``, given those of any unknowns."""
    return dense(spell(x, [], lambda symbol: cp.Constant(unknown(symbol))).value)


@np.errstate(all="ignore")
def value_of_scale(scale: Scale) -> float:
    factors = (
        np.float64((base.value if isinstance(base, Symbol) else value_of(base)).item()) ** float(p)
        for base, p in scale.powers
    )
    return float(scale.number * np.prod(list(factors)))


def is_positive(x: Expr) -> bool:
    """Whether ``x`` is a constant with no entry at or below zero."""
    return x.is_constant and bool((value_of(x.uniform or x) > 0).all())


def is_symmetric(x: Expr) -> bool:
    """Whether an affine ``x`` is symmetric, as seen at random values of unknowns and Parameters."""
    if x.shape[0] != x.shape[1] or set(x.terms) == set(x.T.terms):
        return x.shape[0] == x.shape[1]
    rng = np.random.default_rng(0x5E1F_AD70_1A7)  # a seed that no user's data came from

    @cache
    def sample(symbol: Symbol) -> Array:
        if symbol.value is not None and symbol.source is None:
            return symbol.value
        entries = rng.standard_normal(symbol.shape)
        return entries + entries.T if symbol.symmetric else entries

    # A large constant must not hide the unknowns, nor the reverse.
    parts = defaultdict(list)
    for term in x.terms:
        parts[None if term.is_constant else term.leaf].append(term)
    sums = (Expr(x.shape, tuple(terms)) for terms in parts.values())
    values = (dense(spell(y, [], lambda s: cp.Constant(sample(s)), sample).value) for y in sums)
    return all(np.abs(M - M.T).max() <= 1e-13 * np.abs(M).max() for M in values)


def symmetric_part(x: Expr) -> Expr:
    """``(x + xᵀ)/2``, leaving alone what is symmetric already."""
    if is_symmetric(x):
        return x
    odd = x.where(lambda term: not is_symmetric(Expr(x.shape, (term,))))
    return x + (odd.T - odd) / 2
