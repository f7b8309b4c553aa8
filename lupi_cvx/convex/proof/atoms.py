"""Upper bounds on each atom and on its conjugate, in rational arithmetic.

Every method takes a vector of fractions and returns a fraction that is at least the true value.
Where that value is +∞ it raises :class:`OutsideError`; so it does for a point
too near a curved boundary to be told from one outside.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from typing import Any

import numpy as np

from .. import atoms
from ..arrays import Array
from ..form import Block
from .definiteness import MOST_ORDER, is_semidefinite
from .rationals import ONE, ZERO, exact, exp_above, log_above, sqrt_above, sum_above, sum_of_squares


class OutsideError(Exception):
    """A point lies outside the domain of a function."""


def require(holds: bool) -> None:
    if not holds:
        raise OutsideError


class ExactAtom(ABC):
    @abstractmethod
    def value(self, t: Array) -> Fraction:
        """At least ``f(t)``."""

    @abstractmethod
    def conjugate(self, u: Array) -> Fraction:
        """At least ``f*(u)``."""

    @abstractmethod
    def slope(self, d: Array) -> Fraction:
        """At least ``lim f(t + τd)/τ``, which is ``sup u'd`` over the domain of ``f*``."""


@dataclass(frozen=True)
class Piecewise(ExactAtom):
    """``Σ max {ut − κu²/2 : low ≤ u ≤ high}``, given as ``(low, high, κ)`` for each row."""

    rows: Sequence[tuple[Any, Any, Fraction]]  # an end is a fraction or an infinite float

    def value(self, t: Array) -> Fraction:
        return sum_above(_maximum(x, *row) for x, row in zip(t, self.rows, strict=True))

    def conjugate(self, u: Array) -> Fraction:
        pairs = list(zip(u, self.rows, strict=True))
        require(all(low <= x <= high for x, (low, high, _) in pairs))
        return sum_above(kappa * x**2 / 2 for x, (_, _, kappa) in pairs if kappa)

    def slope(self, d: Array) -> Fraction:
        return Piecewise([(low, high, ZERO) for low, high, _ in self.rows]).value(d)


def _maximum(t: Fraction, low: Any, high: Any, kappa: Fraction) -> Fraction:
    """``max {ut − κu²/2 : low ≤ u ≤ high}``."""
    if kappa:
        u = min(max(t / kappa, low), high)
        return u * t - kappa * u**2 / 2
    u = high if t > 0 else low if t < 0 else ZERO
    require(-inf < u < inf)
    return u * t


@dataclass(frozen=True)
class LogSumExp(ExactAtom):
    """``Σ s_i log Σ_j exp t_ij``, with conjugate ``Σ u_ij log(u_ij/s_i)`` on the simplices."""

    weight: Array
    classes: int

    def value(self, t: Array) -> Fraction:
        return sum_above(s * _log_sum_exp(row) for s, row in self._units(t))

    def conjugate(self, u: Array) -> Fraction:
        require(all(min(row) >= 0 and sum(row) == s for s, row in self._units(u)))
        return sum_above(x * log_above(x / s) for s, row in self._units(u) for x in row if x)

    def slope(self, d: Array) -> Fraction:
        return sum_above(s * max(row) for s, row in self._units(d))

    def _units(self, x: Array) -> Iterable[tuple[Fraction, Array]]:
        return zip(self.weight, x.reshape(-1, self.classes), strict=True)


def _log_sum_exp(t: Array) -> Fraction:
    top = max(t)
    return top + log_above(sum((exp_above(x - top) for x in t), ZERO))


@dataclass(frozen=True)
class Logistic(ExactAtom):
    """``Σ s_i log(1 + exp t_i)``, the log-sum-exp of the pairs ``(t_i, 0)``."""

    weight: Array

    def value(self, t: Array) -> Fraction:
        return LogSumExp(self.weight, 2).value(np.column_stack([t, 0 * t]))

    def conjugate(self, u: Array) -> Fraction:
        return LogSumExp(self.weight, 2).conjugate(np.column_stack([u, self.weight - u]))

    def slope(self, d: Array) -> Fraction:
        return LogSumExp(self.weight, 2).slope(np.column_stack([d, 0 * d]))


@dataclass(frozen=True)
class Ball(ExactAtom):
    """The constraint ``‖t‖ ≤ r``, with conjugate ``r‖u‖``."""

    radius: Fraction

    def value(self, t: Array) -> Fraction:
        require(sum_of_squares(t) <= self.radius**2)
        return ZERO

    def conjugate(self, u: Array) -> Fraction:
        return self.radius * sqrt_above(sum_above(u**2))

    def slope(self, d: Array) -> Fraction:
        return Ball(ZERO).value(d)


class Cone(ExactAtom):
    """The constraint ``−t ∈ K``, whose conjugate is the constraint ``u ∈ K*``."""

    @abstractmethod
    def contains(self, s: Array) -> bool:
        """True only if ``s ∈ K``."""

    def to_primal(self, u: Array) -> Array:
        """A linear map that takes ``K*`` onto ``K``."""
        return u

    def value(self, t: Array) -> Fraction:
        require(self.contains(-t))
        return ZERO

    def conjugate(self, u: Array) -> Fraction:
        return self.value(-self.to_primal(u))

    def slope(self, d: Array) -> Fraction:
        return self.value(d)


@dataclass(frozen=True)
class SecondOrderCone(Cone):
    """``‖s[1:]‖ ≤ s[0]``."""

    length: int

    def contains(self, s: Array) -> bool:
        cones = s.reshape(-1, self.length)
        return all(x[0] >= 0 and sum_of_squares(x[1:]) <= x[0] ** 2 for x in cones)


@dataclass(frozen=True)
class SemidefiniteCone(Cone):
    """``S ⪰ 0``, from its lower triangle by rows; ``u`` holds off-diagonal entries doubled."""

    order: int

    def matrices(self, s: Array) -> Array:
        i, j = np.tril_indices(self.order)
        S = np.empty((len(s) // len(i), self.order, self.order), dtype=object)
        S[:, i, j] = S[:, j, i] = s.reshape(-1, len(i))
        return S

    def contains(self, s: Array) -> bool:
        return all(map(is_semidefinite, self.matrices(s)))

    def to_primal(self, u: Array) -> Array:
        i, j = np.tril_indices(self.order)
        return (u.reshape(-1, len(i)) * np.where(i == j, ONE, ONE / 2)).ravel()


class ExponentialCone(Cone):
    """``x + y log(y/z) ≤ 0`` with ``y, z > 0``, and its closure."""

    def contains(self, s: Array) -> bool:
        return all(
            z > 0 and x + y * log_above(y / z) <= 0 if y > 0 else y == 0 and x <= 0 <= z
            for x, y, z in s.reshape(-1, 3)
        )

    def to_primal(self, u: Array) -> Array:
        return np.column_stack([u[::3] - u[1::3], -u[::3], u[2::3]]).ravel()


@dataclass(frozen=True)
class PowerCone(Cone):
    """``|z| ≤ x^α y^(1−α)`` with ``x, y ≥ 0``."""

    alpha: Array

    def contains(self, s: Array) -> bool:
        return all(
            min(x, y) > 0 and a * log_above(abs(z) / x) + (1 - a) * log_above(abs(z) / y) <= 0
            if z
            else min(x, y) >= 0
            for a, (x, y, z) in zip(self.alpha, s.reshape(-1, 3), strict=True)
        )

    def to_primal(self, u: Array) -> Array:
        return np.column_stack([u[::3] / self.alpha, u[1::3] / (1 - self.alpha), u[2::3]]).ravel()


def _positive(x: Array | float, or_zero: bool = False) -> Array:
    """An atom's parameters, which must have this sign for the formulas above to hold."""
    x = np.atleast_1d(x)
    require(bool((np.isfinite(x) & (x >= 0 if or_zero else x > 0)).all()))
    return exact(x)


def _share(x: Array) -> Array:
    require(bool((x < 1).all()))
    return _positive(x)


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
    atoms.Ball: lambda f: Ball(*_positive(f.radius, or_zero=True)),
    atoms.SecondOrderCone: lambda f: SecondOrderCone(f.length),
    atoms.SemidefiniteCone: lambda f: SemidefiniteCone(_order(f.order)),
    atoms.ExponentialCone: lambda f: ExponentialCone(),
    atoms.PowerCone: lambda f: PowerCone(_share(f.alpha)),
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
            f"result has a weight or radius that is not a positive number in the {kind.__name__} "
            f"of {described(block)}. Solve the problem again."
        ) from None


def described(block: Block) -> str:
    """The term or constraint that a block came from; only constraints are known by number."""
    return repr(block.owner) if isinstance(block.owner, str) else f"constraint {block.owner}"
