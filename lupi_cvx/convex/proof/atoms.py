"""Upper bounds on each atom and on its conjugate, in rational arithmetic.

Every method takes a vector of fractions and returns a fraction that is at least the true value.
Where that value is +∞ it raises :class:`OutsideError`; membership is always decided exactly.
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


@dataclass(frozen=True)
class SecondOrderCone(ExactAtom):
    """The constraint ``−t ∈ K``, with ``u ∈ K``, for ``K = {s : ‖s[1:]‖ ≤ s[0]}``."""

    length: int

    def value(self, t: Array) -> Fraction:
        return self.conjugate(-t)

    def conjugate(self, u: Array) -> Fraction:
        cones = u.reshape(-1, self.length)
        require(all(s[0] >= 0 and sum_of_squares(s[1:]) <= s[0] ** 2 for s in cones))
        return ZERO

    def slope(self, d: Array) -> Fraction:
        return self.value(d)


def _positive(x: Array | float, or_zero: bool = False) -> Array:
    """An atom's parameters, which must have this sign for the formulas above to hold."""
    x = np.atleast_1d(x)
    require(bool((np.isfinite(x) & (x >= 0 if or_zero else x > 0)).all()))
    return exact(x)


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
