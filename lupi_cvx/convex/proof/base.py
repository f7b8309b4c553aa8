"""What the proof needs of an atom.

Every method takes a vector of fractions and returns a fraction that is at least the true value.
Where that value is +∞ it raises :class:`OutsideError`; so it does for a point too near a curved
boundary to be told from one outside.
"""

from abc import ABC, abstractmethod
from fractions import Fraction

from ..arrays import Array
from .rationals import ZERO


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

    def support(self, u: Array) -> Fraction:
        """At least ``sup u't`` over the domain of ``f``, which by default is everything."""
        require(not u.any())
        return ZERO


class ExactConstraint(ExactAtom):
    """The indicator of a set."""

    def support(self, u: Array) -> Fraction:
        return self.conjugate(u)
