"""The atoms' names and parameters in a file.

Saved files depend on every string and every order here. Add entries, and never change one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import atoms
from ..arrays import Array
from .errors import require

MOST_CLASSES = 256


class Parameter(NamedTuple):
    """A number for each unit, and the range in which the atom is what its name says."""

    name: str
    range: str
    holds: Callable[[Array], Array]


class Entry(NamedTuple):
    """An atom's class, and ``build(units, dim, *parameters)`` with its inverse ``parts(atom)``.

    A check mixes each row of a unit with ``mixed(entries, columns)`` entries, or with none.
    """

    type: type[atoms.Atom]
    build: Callable[..., atoms.Atom]
    parameters: tuple[Parameter, ...] = ()
    parts: Callable[[Any], tuple[Any, ...]] = lambda atom: ()
    allows: Callable[[int, int], bool] = lambda units, dim: dim == 1
    mixed: Callable[[Array, int], Array] | None = lambda entries, columns: entries
    version: int = 1  # of the first file format that has it


SLOPE = Parameter("weight", "finite", lambda x: x == x)
WEIGHT = Parameter("weight", "positive", lambda x: x > 0)
DELTA = Parameter("delta", "non-negative", lambda x: x >= 0)
RADIUS = Parameter("radius", "positive", lambda x: x > 0)
PRICE = Parameter("price", "non-negative", lambda x: x >= 0)
ALPHA = Parameter("alpha", "between 0 and 1", lambda x: (x > 0) & (x < 1))
EXPONENT = Parameter("exponent", "other than 0 and 1", lambda x: (x != 0) & (x != 1))
DEGREE = Parameter("exponent", "above 1", lambda x: x > 1)
HEIGHT = Parameter("height", "a positive integer", lambda x: (x >= 1) & (x % 1 == 0))
TILT = Parameter("tilt", "0 or 1", lambda x: (x == 0) | (x == 1))


def _weighted(kind: Any, weight: Parameter = WEIGHT) -> Entry:
    return Entry(kind, lambda units, dim, s: kind(s), (weight,), lambda atom: (atom.weight,))


def _separable(kind: Any, *parameters: Parameter, rows: int = 1) -> Entry:
    """A cost of version 3 whose fields are its weight and these parameters."""
    return Entry(
        kind,
        lambda units, dim, *values: kind(*values),
        (WEIGHT, *parameters),
        lambda atom: tuple(getattr(atom, x.name) for x in (WEIGHT, *parameters)),
        lambda units, dim: dim == rows,
        version=3,
    )


def _matrix_norm(kind: Any) -> Entry:
    def build(units: int, dim: int, weight: Array, height: Array) -> atoms.Atom:
        rows = int(height[0])
        require((height == rows).all() and dim % rows == 0, "a matrix's height does not fit it")
        return kind(weight, rows, dim // rows)

    return Entry(
        kind,
        build,
        (WEIGHT, HEIGHT),
        lambda atom: (atom.weight, np.full(atom.units, float(atom.height))),
        lambda units, dim: units >= 1,
        mixed=None,
        version=3,
    )


def _are_triangles(units: int, dim: int) -> bool:
    return units >= 1 and math.comb(_order(dim) + 1, 2) == dim >= 1


def _order(dim: int) -> int:
    """The order of the matrix that has ``dim`` entries in a triangle."""
    return math.isqrt(2 * dim)


ATOMS: dict[str, Entry] = {
    "linear": _weighted(atoms.Linear, SLOPE),
    "quadratic": _weighted(atoms.Quadratic),
    "hinge": _weighted(atoms.Hinge),
    "squared_hinge": _weighted(atoms.SquaredHinge),
    "absolute": _weighted(atoms.Absolute),
    "logistic": _weighted(atoms.Logistic),
    "huber": Entry(
        atoms.Huber,
        lambda units, dim, weight, delta: atoms.Huber(weight, delta),
        (WEIGHT, DELTA),
        lambda atom: (atom.weight, atom.delta),
    ),
    "log_sum_exp": Entry(
        atoms.LogSumExp,
        lambda units, dim, weight: atoms.LogSumExp(weight, dim),
        (WEIGHT,),
        lambda atom: (atom.weight,),
        lambda units, dim: 2 <= dim <= MOST_CLASSES,
    ),
    "exponential": _separable(atoms.Exponential),
    "negative_log": _separable(atoms.NegativeLog),
    "negative_entropy": _separable(atoms.NegativeEntropy),
    "relative_entropy": _separable(atoms.RelativeEntropy, TILT, rows=2),
    "power": _separable(atoms.Power, EXPONENT),
    "absolute_power": _separable(atoms.AbsolutePower, DEGREE),
    "norm": Entry(
        atoms.Norm,
        lambda units, dim, weight, exponent: atoms.Norm(weight, exponent, dim),
        (WEIGHT, DEGREE),
        lambda atom: (atom.weight, atom.exponent),
        lambda units, dim: units >= 1,
        mixed=None,
        version=3,
    ),
    "nuclear_norm": _matrix_norm(atoms.NuclearNorm),
    "spectral_norm": _matrix_norm(atoms.SpectralNorm),
    "negative_log_det": Entry(
        atoms.NegativeLogDet,
        lambda units, dim, weight: atoms.NegativeLogDet(weight, _order(dim)),
        (WEIGHT,),
        lambda atom: (atom.weight,),
        _are_triangles,
        mixed=np.minimum,
        version=3,
    ),
    "zero": Entry(atoms.Zero, lambda units, dim: atoms.Zero(units)),
    "nonpositive": Entry(atoms.Nonpositive, lambda units, dim: atoms.Nonpositive(units)),
    "ball": Entry(
        atoms.Ball,
        lambda units, dim, radius, price: atoms.Ball(dim, radius.item(), price.item()),
        (RADIUS, PRICE),
        lambda atom: (atom.radius, atom.price),
        lambda units, dim: units == 1 and dim >= 1,
        mixed=None,
    ),
    "second_order_cone": Entry(
        atoms.SecondOrderCone,
        lambda units, dim: atoms.SecondOrderCone(units, dim),
        allows=lambda units, dim: units >= 1 and dim >= 1,
        mixed=None,
    ),
    "semidefinite_cone": Entry(
        atoms.SemidefiniteCone,
        lambda units, dim: atoms.SemidefiniteCone(units, _order(dim)),
        allows=_are_triangles,
        mixed=np.minimum,
    ),
    "exponential_cone": Entry(
        atoms.ExponentialCone,
        lambda units, dim: atoms.ExponentialCone(units),
        allows=lambda units, dim: units >= 1 and dim == 3,
    ),
    "power_cone": Entry(
        atoms.PowerCone,
        lambda units, dim, alpha: atoms.PowerCone(units, alpha),
        (ALPHA,),
        lambda atom: (atom.alpha,),
        lambda units, dim: units >= 1 and dim == 3,
    ),
}
NAMES = {entry.type: name for name, entry in ATOMS.items()}
