"""Which atom a nonlinear node is. A rule looks at the node alone, and reads no data."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp

from .. import atoms
from . import internals as cv

Axis = int | tuple[int, ...] | None


class Match(NamedTuple):
    """Each entry of the node is ``factor`` times the family's function, with weight 1.

    The entries of the ``arguments`` along ``axis`` are summed, or form one unit. None stands for
    every axis and ``()`` for none. ``constants`` are numbers or the user's own expressions; a
    ``Quadratic`` that has one, P, is ``t'Pt/2``.
    """

    family: type[atoms.Atom]
    arguments: tuple[cp.Expression, ...]
    constants: tuple[Any, ...] = ()
    factor: float = 1.0
    axis: Axis = ()


def match(node: cp.Expression) -> Match | None:
    """The first rule's answer that applies, or None if the node has no atom."""
    kind: type = type(node)
    for rule in _rules_for(kind):
        if (found := rule(node)) is not None:
            return found
    return None


@cache
def _rules_for(kind: type) -> list[Callable[[Any], Match | None]]:
    return [rule for base, rule in RULES if issubclass(kind, base)]


def is_euclidean_norm(node: cp.Expression) -> bool:
    return isinstance(node, cv.Pnorm) and node.original_p == 2


def _hinge_argument(expr: cp.Expression) -> cp.Expression | None:
    """Return ``t`` if ``expr`` is ``±max(0, t)``."""
    if isinstance(expr, cv.NegExpression):
        return _hinge_argument(expr.args[0])
    if isinstance(expr, cp.maximum | cp.minimum) and len(expr.args) == 2:
        for zero, other in (expr.args, expr.args[::-1]):
            is_zero = (
                zero.is_constant() and zero.value is not None and not cv.dense(zero.value).any()
            )
            if is_zero and other.shape == expr.shape:
                return other if isinstance(expr, cp.maximum) else -other
    return None


def _hinge(node: cp.Expression) -> Match | None:
    t, sign = _hinge_argument(node), 1.0 if isinstance(node, cp.maximum) else -1.0
    return None if t is None else Match(atoms.Hinge, (t,), factor=sign)


def _absolute(expr: cp.Expression, axis: Axis) -> Match:
    if (t := _hinge_argument(expr)) is not None:
        return Match(atoms.Hinge, (t,), axis=axis)
    norms = _norm(expr) if isinstance(expr, cv.Pnorm) and axis is None else None
    if norms and norms.family is atoms.Norm:  # a mixed norm
        return norms
    return Match(atoms.Absolute, (expr,), axis=axis)


def _norm(node: cp.Expression) -> Match | None:
    (t,), p = node.args, math.inf if isinstance(node, cp.norm_inf) else node.original_p
    if not (p > 1 and t.size):
        return None
    if t.size == node.size:  # each group has one entry
        return _absolute(t, node.axis)
    return Match(atoms.Norm, (t,), (p,), axis=node.axis)


def _of_matrix(family: type[atoms.Atom], factor: float = 1.0) -> Callable[[Any], Match]:
    return lambda node: Match(family, (node.args[0],), (), factor, None)


def _squares(expr: cp.Expression, factor: float, axis: Axis) -> Match:
    """``factor · Σ expr²/2``."""
    if is_euclidean_norm(expr) and (axis == () or expr.ndim < 2 or axis is None):
        return _squares(expr.args[0], factor, expr.axis if axis == () else None)
    if isinstance(expr, cp.abs):
        return _squares(expr.args[0], factor, axis)
    if (t := _hinge_argument(expr)) is not None:
        return Match(atoms.SquaredHinge, (t,), (), factor, axis)
    return Match(atoms.Quadratic, (expr,), (), factor, axis)


def _sum_of_squares(node: cp.Expression) -> Match | None:
    t, divisor = node.args
    if not divisor.is_constant() or not (value := cv.dense(divisor.value).item()) > 0:
        return None
    return _squares(t, 2 / value, node.axis)


def _power(node: cp.Expression) -> Match | None:
    (t,), p = node.args, float(node.p.value)
    if p == 2:
        return _squares(t, 2.0, ())
    if node.is_atom_affine():  # CVXPY rounds the exponent, and then allows any argument
        return None
    if p > 1 and isinstance(t, cp.abs):
        return Match(atoms.AbsolutePower, (t.args[0],), (p,))
    if cv.is_even(node):
        return Match(atoms.AbsolutePower, (t,), (p,))
    if p > 1 and not (t.is_affine() or t.is_nonneg()):  # the domain t ≥ 0 need not be convex
        return None
    return Match(atoms.Power, (t,), (p,), -1.0 if 0 < p < 1 else 1.0)


def _quadratic_form(node: cp.Expression) -> Match | None:
    t, P = node.args
    return Match(atoms.Quadratic, (t,), (P,), 2.0, None) if P.is_constant() else None


RULES: list[tuple[Any, Callable[[Any], Match | None]]] = [
    (cp.quad_over_lin, _sum_of_squares),
    (cv.Power, _power),
    (cv.QuadForm, _quadratic_form),
    (cv.HuberAtom, lambda node: Match(atoms.Huber, (node.args[0],), (node.M,), 2.0)),
    (cp.logistic, lambda node: Match(atoms.Logistic, (node.args[0],))),
    (cp.log_sum_exp, lambda node: Match(atoms.LogSumExp, (node.args[0],), axis=node.axis)),
    (cp.exp, lambda node: Match(atoms.Exponential, (node.args[0],))),
    (cp.log1p, lambda node: Match(atoms.NegativeLog, (1 + node.args[0],), factor=-1.0)),
    (cp.log, lambda node: Match(atoms.NegativeLog, (node.args[0],), factor=-1.0)),
    (cp.entr, lambda node: Match(atoms.NegativeEntropy, (node.args[0],), factor=-1.0)),
    (cp.rel_entr, lambda node: Match(atoms.RelativeEntropy, tuple(node.args), (0.0,))),
    (cp.kl_div, lambda node: Match(atoms.RelativeEntropy, tuple(node.args), (1.0,))),
    (cp.abs, lambda node: _absolute(node.args[0], ())),
    (cp.norm1, lambda node: _absolute(node.args[0], node.axis)),
    (cp.maximum | cp.minimum, _hinge),
    (cv.Pnorm | cp.norm_inf, _norm),
    (cp.normNuc, _of_matrix(atoms.NuclearNorm)),
    (cp.sigma_max, _of_matrix(atoms.SpectralNorm)),
    (cp.log_det, _of_matrix(atoms.NegativeLogDet, -1.0)),
]
