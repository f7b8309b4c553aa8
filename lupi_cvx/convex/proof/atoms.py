"""The exact counterpart of each atom. It takes an atom's numbers, and none of its formulas."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from .. import atoms
from ..arrays import Array
from ..form import Block
from .base import ExactAtom, OutsideError, require
from .cones import Ball, ExponentialCone, PowerCone, SecondOrderCone, SemidefiniteCone
from .definiteness import MOST_ORDER
from .losses import Logistic, LogSumExp, Piecewise
from .norms import MatrixNorm, NegativeLogDet, Norm
from .rationals import ONE, ZERO, exact
from .separable import (
    AbsolutePower,
    Exponential,
    NegativeEntropy,
    NegativeLog,
    Power,
    RelativeEntropy,
)


def _positive(x: Array | float, or_zero: bool = False) -> Array:
    """An atom's parameters, which must have this sign for the formulas above to hold."""
    x = np.atleast_1d(x)
    require(bool((np.isfinite(x) & (x >= 0 if or_zero else x > 0)).all()))
    return exact(x)


def _between(x: Array, low: float, high: float = inf) -> Array:
    require(bool(((low < x) & (x < high)).all()))
    return exact(x)


def _power(atom: atoms.Power, least: float) -> Power:
    require(not np.isin(atom.exponent, (0, 1)).any())
    return Power(_positive(atom.weight), _between(atom.exponent, least))


def _matrix_norm(atom: atoms.MatrixNorm, norm: Any, dual: Any) -> MatrixNorm:
    _order(min(shape := (atom.height, atom.width)))
    return MatrixNorm(_positive(atom.weight), shape, norm, dual)


def _order(order: int) -> int:
    if order > MOST_ORDER:
        raise ValueError(
            f"result has a matrix of order {order}, and prove takes at most {MOST_ORDER}. "
            "Use result.certificate."
        )
    return order


def _huber(atom: atoms.Huber) -> Piecewise:
    pairs = zip(_positive(atom.weight), _positive(atom.delta, or_zero=True), strict=True)
    return Piecewise([(-delta * s, delta * s, ONE / s) for s, delta in pairs])


# Looked up by exact type, because a subclass may be another function.
_EXACT: dict[type, Callable[[Any], ExactAtom]] = {
    atoms.Linear: lambda f: Piecewise([(s, s, ZERO) for s in exact(f.weight)]),
    atoms.Hinge: lambda f: Piecewise([(ZERO, s, ZERO) for s in _positive(f.weight)]),
    atoms.Absolute: lambda f: Piecewise([(-s, s, ZERO) for s in _positive(f.weight)]),
    atoms.Quadratic: lambda f: Piecewise([(-inf, inf, ONE / s) for s in _positive(f.weight)]),
    atoms.SquaredHinge: lambda f: Piecewise([(ZERO, inf, ONE / s) for s in _positive(f.weight)]),
    atoms.Huber: _huber,
    atoms.Nonpositive: lambda f: Piecewise([(ZERO, inf, ZERO)] * f.count),
    atoms.Zero: lambda f: Piecewise([(-inf, inf, ZERO)] * f.count),
    atoms.Logistic: lambda f: Logistic(_positive(f.weight)),
    atoms.LogSumExp: lambda f: LogSumExp(_positive(f.weight), f.classes),
    atoms.Exponential: lambda f: Exponential(_positive(f.weight)),
    atoms.NegativeLog: lambda f: NegativeLog(_positive(f.weight)),
    atoms.NegativeEntropy: lambda f: NegativeEntropy(_positive(f.weight)),
    atoms.RelativeEntropy: lambda f: RelativeEntropy(_positive(f.weight), _between(f.tilt, -inf)),
    atoms.Power: lambda f: _power(f, -inf),
    atoms.AbsolutePower: lambda f: AbsolutePower(_power(f, 1)),
    atoms.Norm: lambda f: Norm(_positive(f.weight), _between(f.exponent, 1)),
    atoms.NuclearNorm: lambda f: _matrix_norm(f, sum, max),
    atoms.SpectralNorm: lambda f: _matrix_norm(f, max, sum),
    atoms.NegativeLogDet: lambda f: NegativeLogDet(
        _positive(f.weight), SemidefiniteCone(_order(f.order))
    ),
    atoms.Ball: lambda f: Ball(*_positive(f.radius, or_zero=True)),
    atoms.SecondOrderCone: lambda f: SecondOrderCone(f.length),
    atoms.SemidefiniteCone: lambda f: SemidefiniteCone(_order(f.order)),
    atoms.ExponentialCone: lambda f: ExponentialCone(),
    atoms.PowerCone: lambda f: PowerCone(_between(f.alpha, 0, 1)),
}


def exact_atom(block: Block) -> ExactAtom:
    """The block's atom, with its floats taken as exact."""
    kind = type(block.atom)
    if kind not in _EXACT:
        raise ValueError(
            f"result has the atom {kind.__name__}, from {described(block)}, and prove has no exact "
            f"form of it. Use result.certificate, or write the problem with these atoms: "
            f"{', '.join(known.__name__ for known in _EXACT)}."
        )
    try:
        return _EXACT[kind](block.atom)
    except OutsideError:
        raise ValueError(
            f"result has a weight, radius or exponent that is out of range in the {kind.__name__} "
            f"of {described(block)}. Solve the problem again."
        ) from None


def described(block: Block) -> str:
    """The term or constraint that a block came from; only constraints are known by number."""
    return repr(block.owner) if isinstance(block.owner, str) else f"constraint {block.owner}"
