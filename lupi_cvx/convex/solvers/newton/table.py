"""The part that takes each atom. The method refuses an atom that is not here, or lifted."""

from collections.abc import Callable
from typing import Any

from ... import atoms
from ...arrays import Array
from .ball import Spherical
from .parts import Boxed, Equality, Part, Smooth
from .second_order import Euclidean, SecondOrder
from .semidefinite import Determinant, Semidefinite
from .steep import Chord

# By exact type. A part starts from its atom, the size of each argument, and that of each pair.
PARTS: dict[type[atoms.Atom], Callable[[Any, Array, float], Part]] = {
    atoms.Linear: Smooth,
    atoms.Quadratic: Smooth,
    atoms.Logistic: Smooth,
    atoms.LogSumExp: Smooth,
    atoms.Exponential: Chord,
    atoms.NegativeLog: Chord,
    atoms.NegativeEntropy: Chord,
    atoms.RelativeEntropy: Chord,
    atoms.Power: Chord,
    atoms.AbsolutePower: Chord,
    atoms.Hinge: Boxed,
    atoms.SquaredHinge: Boxed,
    atoms.Absolute: Boxed,
    atoms.Huber: Boxed,
    atoms.Nonpositive: Boxed,
    atoms.Zero: Equality,
    atoms.NegativeLogDet: Determinant,
    atoms.Ball: Spherical,
    atoms.Norm: Euclidean,
    atoms.SecondOrderCone: SecondOrder,
    atoms.SemidefiniteCone: Semidefinite,
}
