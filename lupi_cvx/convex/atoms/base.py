"""What every atom knows about itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..linalg.factor import Factor


class Spelling(NamedTuple):
    """An atom in CVXPY, and the way to read its multiplier after a solve."""

    cost: Any
    constraints: list[cp.Constraint]
    multiplier: Callable[[], Any]


@dataclass(frozen=True, eq=False)
class Atom(ABC):
    """A closed convex function ``f(t)``, with conjugate ``f*(u) = sup_t u't − f(t)``.

    An atom is a sum over *units* of ``dim`` consecutive rows. Its array fields hold one entry
    for each unit, so atoms of one kind can be joined end to end and evaluated together.
    """

    smooth: ClassVar[bool] = False

    @property
    def dim(self) -> int:
        return 1

    @property
    @abstractmethod
    def units(self) -> int: ...

    @property
    def size(self) -> int:
        return self.units * self.dim

    @abstractmethod
    def value(self, t: Array) -> Array:
        """``f(t)`` for each unit."""

    @abstractmethod
    def conjugate(self, u: Array) -> Array:
        """``f*(u)`` for each unit, with ``u`` in its domain."""

    @abstractmethod
    def clip(self, u: Array, depth: Array | float = 0.0) -> Array:
        """A point near ``u`` in the domain of ``f*``, about ``depth`` from its boundary."""

    @abstractmethod
    def dikin(self, u: Array, mu: float) -> Factor:
        """The room around ``u``, which is the metric in which it is repaired.

        For ``δ = Fe`` with ``‖e‖ ≤ 1``, both ``u ± δ`` lie in the domain of ``f*`` and
        ``f*(u + δ) + f*(u − δ) − 2f*(u) ≤ μ``. An infinite radius means no limit.
        """

    @abstractmethod
    def recession(self) -> Atom | None:
        """``lim f(τt)/τ`` as an atom, or None where there is none for it."""

    @abstractmethod
    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        """Return ``t ↦ f(unit ∘ t) / cost``, with ``unit`` changed to the nearest it allows."""

    @abstractmethod
    def spell(self, t: cp.Expression) -> Spelling:
        """``f(t)`` in CVXPY."""

    @abstractmethod
    def spell_conjugate(self, u: cp.Expression) -> tuple[Any, list[cp.Constraint]]:
        """``f*(u)`` in CVXPY (None if it is zero), and the constraints that give its domain."""

    def gradient(self, t: Array) -> Array:
        """``∇f(t)``, for a smooth atom."""
        raise NotImplementedError

    def hessian(self, t: Array) -> Factor:
        """A factor of ``∇²f(t)``, for an atom with no kinks in its gradient."""
        raise NotImplementedError

    def resolution(self) -> float:
        """The value below which ``f`` cannot be told from an infimum that it never attains."""
        return 0.0

    def envelope(self, x: Array) -> Array:
        """For each entry of a multiplier or a slack, the size that its unit gives it."""
        return np.abs(x)

    def multiplier(self, u: Array) -> Array:
        """The multiplier of the term or constraint as it was written."""
        return u

    def from_multiplier(self, written: Array, t: Array) -> Array:
        """The inverse of :meth:`multiplier`, at the argument ``t``."""
        return written

    def pooled(self, x: Array) -> Array:
        """The largest entry of each unit, repeated over its rows."""
        return np.repeat(x.reshape(-1, self.dim).max(axis=1), self.dim)

    @property
    def kind(self) -> Hashable:
        """Equal for atoms that :meth:`join` can put together."""
        return type(self), self.dim

    @classmethod
    def join(cls, atoms: Sequence[Self]) -> Self:
        first = atoms[0]
        if len(atoms) == 1:
            return first
        joined: dict[str, Any] = {}
        for field in fields(first):
            parts = [getattr(atom, field.name) for atom in atoms]
            if isinstance(parts[0], np.ndarray):
                joined[field.name] = np.concatenate(parts)
            elif field.name == "count":
                joined[field.name] = sum(parts)
        return replace(first, **joined)


@dataclass(frozen=True, eq=False)
class Constraint(Atom):
    """The indicator of a closed convex set. Its value counts as zero; feasibility is separate."""

    count: int

    @property
    def units(self) -> int:
        return self.count

    def value(self, t: Array) -> Array:
        return np.zeros(self.units)

    @abstractmethod
    def nearest(self, t: Array) -> Array:
        """A point of the set near ``t``; ``t`` itself if it belongs."""

    @abstractmethod
    def inward(self, t: Array, margin: Array) -> Array:
        """Move ``t`` inward, enough to undo an error of ``margin`` in each row.

        A negative margin moves it outward.
        """

    @abstractmethod
    def barrier(self, t: Array) -> Factor:
        """A factor of the Hessian of the set's barrier, at an interior point."""

    def slack(self, t: Array) -> Array:
        """The distance from each unit to the boundary, in the units of ``t``."""
        return np.zeros(self.units)


def through_copy(t: cp.Expression, spell: Callable[[cp.Variable], Any]) -> Spelling:
    """Spell an atom on a copy of ``t``; the constraint that ties them carries the multiplier."""
    copy = cp.Variable(t.shape)
    tie, spelled = t - copy == 0, spell(copy)
    if isinstance(spelled, list):
        return Spelling(0.0, [tie, *spelled], lambda: tie.dual_value)
    return Spelling(spelled, [tie], lambda: tie.dual_value)
