"""Each atom on a box of arguments, and on a box of multipliers, with rounding allowed for."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import xlogy

from .. import atoms
from ..arrays import EPS, Array
from .constants import EVALUATION, TINY
from .intervals import Interval, length, total, two_product


def value_above(atom: atoms.Atom, t: Interval) -> Array:
    """For each unit of a cost, at least ``f`` on the whole box. A convex ``f`` peaks at an end."""
    (low, high), weight = t.ends, np.abs(atom.weight)  # type: ignore[attr-defined]
    if isinstance(atom, atoms.LogSumExp):
        value = atom.value(high)
        size = np.abs(value) + weight * (1 + np.abs(_units(atom, high).max(axis=1)))
    else:
        size = np.abs(value := np.maximum(atom.value(low), atom.value(high)))
    may_underflow = isinstance(atom, atoms.Entropic) or t.size > 0
    return value + EVALUATION * size + TINY * (1 + weight) * may_underflow


def lagrangian_below(atom: atoms.Atom, u: Interval, t: Array) -> Array:
    """Terms that add up to at most ``u't − f*(u)``, on a whole box that is in the domain."""
    worst = np.full(len(t), np.inf)
    for end in u.ends:
        conjugate, size = _conjugate(atom, end)
        worst = np.minimum(worst, end * t - conjugate - EVALUATION * (np.abs(end * t) + size))
    worst -= TINY * (u.size > 0) * ((t != 0) | atom.smooth)
    if isinstance(atom, atoms.Ball) and u.size.any():
        return np.append(worst, -atom.radius * length(u.size) * (1 + EVALUATION) - TINY)
    return worst


def _conjugate(atom: atoms.Atom, u: Array) -> tuple[Array | float, Array | float]:
    """The part of ``f*`` that goes row by row, and the size of the sums in it."""
    if isinstance(atom, atoms.Constraint):
        return 0.0, 0.0
    if isinstance(atom, atoms.LogSumExp):
        own, weighted = xlogy(u, u), u * np.log(np.repeat(atom.weight, atom.dim))
        return own - weighted, np.abs(own) + np.abs(weighted)
    return (conjugate := atom.conjugate(u)), np.abs(conjugate)


def box(atom: atoms.Atom) -> tuple[Any, Any]:
    """Limits on each multiplier, which for a cone or a softmax are not the whole domain."""
    if isinstance(atom, atoms.Huber):  # δs may have been rounded up
        edge, lost = two_product(atom.delta, atom.weight)
        edge = np.where((lost >= 0) & (edge > TINY), edge, np.nextafter(edge, 0))
        return -edge, edge
    if isinstance(atom, atoms.Entropic):
        return 0.0, np.repeat(atom.weight, atom.dim)
    return atom.box if isinstance(atom, atoms.Piecewise) else (-np.inf, np.inf)


def meets(atom: atoms.Constraint, t: Interval) -> Array:
    """For each unit of a constraint, whether the whole box is in its set."""
    if isinstance(atom, atoms.Ball):
        pair = (np.append(*x)[None] for x in [(atom.radius, t.mid), (0.0, t.radius)])
        return _in_second_order_cone(atom, Interval(*pair))
    if isinstance(atom, atoms.Cone):
        return _CONES[type(atom)](atom, Interval(_units(atom, -t.mid), _units(atom, t.radius)))
    low, high = t.ends
    return (high <= 0) & (low >= 0 if isinstance(atom, atoms.Zero) else True)


def in_domain(atom: atoms.Atom, u: Interval) -> bool:
    """Whether the whole box is in the domain of ``f*``, short of a softmax's sum."""
    if not isinstance(atom, atoms.Cone):
        (low, high), (least, most) = u.ends, box(atom)
        return bool(((least <= low) & (high <= most)).all())
    mid, radius = _units(atom, u.mid), _units(atom, u.radius)
    if not isinstance(atom, atoms.SecondOrderCone):  # the dual cone is a linear image of the cone
        mid, radius = atom.to_primal(mid), np.abs(atom.to_primal(radius * _alternating(atom)))
        radius += EVALUATION * (np.abs(mid) + radius) + TINY * (np.abs(mid) + radius > 0)
    return bool(_CONES[type(atom)](atom, Interval(mid, radius)).all())


def _alternating(atom: atoms.Cone) -> Array:
    """Signs that turn the difference in the exponential cone's map into a sum."""
    return (-1.0) ** np.arange(atom.dim)


def _units(atom: atoms.Atom, x: Array) -> Array:
    return x.reshape(-1, atom.dim)


def _in_second_order_cone(atom: atoms.Atom, s: Interval) -> Array:
    head, tail = s.ends[0][:, 0], length(s.size[:, 1:])
    inside = tail * (1 + EVALUATION) + TINY * (tail > 0) <= head
    # On the boundary only exact numbers can be told to belong.
    for k in np.flatnonzero(~inside & ~s.radius.any(axis=1) & np.isclose(tail, head, atol=0)):
        if np.isfinite(s.mid[k]).all():
            first, *rest = (Fraction(x) ** 2 for x in s.mid[k].tolist())
            inside[k] = sum(rest) <= first
    return inside


def _in_semidefinite_cone(atom: atoms.SemidefiniteCone, s: Interval) -> Array:
    """``S ≻ 0`` if Cholesky's method ends on ``S − cI``, with ``c`` above its error (Rump)."""
    S, R, eye = s.mid[:, atom.layout], s.radius[:, atom.layout], np.eye(atom.order)
    S = S + eye * ~((S != 0) | (R != 0)).any(axis=2, keepdims=True)  # exact zeros are a face
    half = -(np.frexp(np.diagonal(S, axis1=1, axis2=2))[1] // 2)
    S, R = (np.ldexp(X, half[:, :, None] + half[:, None, :]) for X in (S, R))
    error = (atom.order + 2) * EPS * np.trace(np.abs(S), axis1=1, axis2=2)
    S -= eye * (2 * total(R) + error[:, None])[:, None, :]
    return np.array([np.isfinite(X).all() and not lapack.dpotrf(X)[1] for X in S])


def _in_exponential_cone(atom: atoms.Atom, s: Interval) -> Array:
    (_, y_low, z), (x, y_high, _) = (end.T for end in s.ends)
    inside = (y_low > 0) & (z > 0)
    for y in (y_low, y_high):  # y log(z/y) is concave in y
        logs = np.log(z), np.log(y)
        error = EVALUATION * (np.abs(logs[0]) + np.abs(logs[1]))
        inside &= x + TINY <= np.minimum(y * (logs[0] - logs[1] - error), np.finfo(float).max)
    return inside | ((x <= 0) & (y_low >= 0) & (y_high <= z))


def _in_power_cone(atom: atoms.PowerCone, s: Interval) -> Array:
    (x, y, _), z = s.ends[0].T, s.size[:, 2]
    logs = np.log([x, y, z])
    room = atom.alpha * logs[0] + (1 - atom.alpha) * logs[1] - logs[2]
    error = EVALUATION * (1 + np.abs(logs).sum(axis=0))
    return (room >= error) & np.isfinite(error) | (s.size[:, 2] == 0) & (x >= 0) & (y >= 0)


_CONES: dict[type, Callable[[Any, Interval], Array]] = {
    atoms.SecondOrderCone: _in_second_order_cone,
    atoms.SemidefiniteCone: _in_semidefinite_cone,
    atoms.ExponentialCone: _in_exponential_cone,
    atoms.PowerCone: _in_power_cone,
}
