"""What every atom knows about itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np

from ..arrays import EPS, Array
from ..intervals import EVALUATION, TINY, Interval
from ..linalg.factor import Factor
from ..symbolic.conditions import Notation

Limits = tuple[Array | float, Array | float]
Binding = Callable[[Array, Array], Array]  # marks where a multiplier matters more than its slack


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

    Every bound rests on the methods that take an ``Interval``, on ``totals``, ``domain`` and
    ``recession``. A mistake in any other can only lose a bound.
    """

    smooth: ClassVar[bool] = False
    has_curved_dual: ClassVar[bool] = False  # the domain of ``f*`` is no polyhedron
    has_perspective: ClassVar[bool] = True  # `notation` takes a weight that may vary or vanish
    is_of_symmetric_part: ClassVar[bool] = False  # of a matrix, it sees nothing else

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
        """``f(t)`` for each unit. Whether ``t`` is in the domain is a separate question."""

    @abstractmethod
    def conjugate(self, u: Array) -> Array:
        """``f*(u)`` for each unit, with ``u`` in its domain."""

    @property
    def domain(self) -> Constraint | None:
        """The closure of a cost's domain, as a cone constraint on ``−t``; None if there is none."""
        return None

    @abstractmethod
    def value_above(self, t: Interval) -> Array:
        """For each unit of a cost, at least ``f`` on the whole box: +∞ if it leaves the domain."""

    @abstractmethod
    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        """Terms that add up to at most ``u't − f*(u)``, on a whole box that :meth:`admits`."""

    @abstractmethod
    def admits(self, u: Interval) -> bool:
        """Whether the whole box is in the domain of ``f*``, short of the :attr:`totals`."""

    @property
    def limits(self) -> Limits:
        """Limits on each multiplier, which need not be the whole domain of ``f*``."""
        return -np.inf, np.inf

    @property
    def totals(self) -> Array | None:
        """What each unit's multipliers must add up to, if anything."""
        return None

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
        """``lim f(τt)/τ`` for ``t`` in the :attr:`domain`, as an atom; None if it is zero.

        With :attr:`totals`, it applies once a number at that price is taken off each unit.
        """

    @abstractmethod
    def rescaled(self, unit: Array, cost: float) -> tuple[Self, Array]:
        """``t ↦ f(unit ∘ t) / cost`` up to a constant, and the nearest ``unit`` that it allows."""

    @abstractmethod
    def spell(self, t: cp.Expression) -> Spelling:
        """``f(t)`` in CVXPY."""

    @abstractmethod
    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        """A word for each unit in the KKT table. ``binding`` takes and gives one entry a row."""

    @staticmethod
    @abstractmethod
    def notation(*args: Any, **constants: Any) -> Notation:
        """``Σ s∘f(t)`` in symbols, given ``t``, ``u``, ``s`` and the rule's constants.

        ``s`` has an entry for each unit, and the rows of ``t`` are the units. It may be a
        multiplier itself. ``explain`` prints the result, and ``dual`` hands it to CVXPY.
        """

    def gradient(self, t: Array) -> Array:
        """``∇f(t)``, for a smooth atom."""
        raise NotImplementedError

    def hessian(self, t: Array) -> Factor:
        """A factor of ``∇²f(t)``, for an atom with no kinks in its gradient."""
        raise NotImplementedError

    def curvature(self, u: Array) -> Array:
        """A diagonal for ``∇²f`` where the gradient is ``u``. It is exact if units are rows."""
        raise NotImplementedError

    def bend(self, u: Array, curvature: Array, dt: Array) -> float:
        """``Δt'∇²f Δt`` there."""
        return float((curvature * dt) @ dt)

    def room(self, u: Array, mu: float, natural: Array) -> Array:
        """How far the checker should move each multiplier; ``natural`` where nothing limits it."""
        bend = self.dikin(u, mu).diagonal
        return np.minimum(self._to_limits(u), np.where(np.isinf(bend), natural, bend))

    def _to_limits(self, u: Array) -> Array:
        low, high = self.limits
        edge = np.minimum(u - low, high - u)
        return np.where(edge < 16 * EPS * np.abs(u), 0.0, edge)

    def _within_limits(self, u: Interval) -> bool:
        (low, high), (least, most) = u.ends, self.limits
        return bool(((least <= low) & (high <= most)).all())

    def doubt(self, x: Array) -> Array:
        """A margin from a curved boundary that is wide enough to show in floating point."""
        return 32 * EPS * np.abs(x)

    def magnitude(self, t: Array) -> Array:
        """For each unit, the size of the terms of ``f(t)`` before they cancel."""
        return np.abs(self.value(t))

    def typical(self, size: Array) -> Array:
        """A guess at :meth:`magnitude` at the optimum, from a generous guess at the argument."""
        return self.magnitude(size)

    def sensitivity(self, t: Array, size: Array) -> Array:
        """For each unit, about how far ``f`` moves with ``t``, per share of ``size``."""
        return self.magnitude(size)

    @property
    def own_size(self) -> float:
        """The size that the atom itself gives its argument; zero if only the data do."""
        return 0.0

    @property
    def rank(self) -> int:
        """The number of complementary pairs that a unit counts for."""
        return 1

    def resolution(self) -> float:
        """The value below which ``f`` cannot be told from an infimum that it never attains."""
        return 0.0

    def envelope(self, x: Array) -> Array:
        """For each entry of a multiplier or a slack, the size that its unit gives it."""
        return np.abs(x)

    def multiplier(self, u: Array) -> Array:
        """The multiplier of the term or constraint as it was written."""
        return u

    @property
    def multiplier_size(self) -> int:
        """The length of :meth:`multiplier`."""
        return self.size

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
class Rowwise(Atom):
    """A sum of functions of one row each, so that the limits are the whole domain of ``f*``."""

    def admits(self, u: Interval) -> bool:
        return self._within_limits(u)

    def lagrangian_below(self, u: Interval, t: Array) -> Array:
        return lowest_at_ends(u, t, self._conjugate_terms, self.smooth)

    @abstractmethod
    def _conjugate_terms(self, u: Array) -> tuple[Array, Array]:
        """``f*(u)``, and a size of which ``EVALUATION`` is the most that it can be too low."""


@dataclass(frozen=True, eq=False)
class Constraint(Atom):
    """The indicator of a closed convex set. Its value counts as zero; feasibility is separate."""

    count: int

    @property
    def units(self) -> int:
        return self.count

    def value(self, t: Array) -> Array:
        return np.zeros(self.units)

    def value_above(self, t: Interval) -> Array:
        return np.where(self.contains(t), 0.0, np.inf)

    @abstractmethod
    def contains(self, t: Interval) -> Array:
        """For each unit, whether the whole box is in the set."""

    def roles(self, t: Array, u: Array, binding: Binding) -> Array:
        is_active = binding(np.repeat(self.slack(t), self.dim), u)[:: self.dim]
        return np.where(is_active, "active", "inactive")

    def elastic(self, weights: Array) -> Atom:
        """A penalty on the violation, or the constraint itself if it has none."""
        return self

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


def highest_at_ends(f: Callable[[Array], Array], t: Interval, underflow: Array) -> Array:
    """At least a convex ``f`` on each row's interval, if nothing cancels in its formula.

    ``underflow`` is the most by which a product that underflows is then multiplied.
    """
    low, high = t.ends
    value = np.maximum(f(low), f(high))
    return value + EVALUATION * np.abs(value) + TINY * underflow


def lowest_at_ends(
    u: Interval,
    t: Array,
    conjugate: Callable[[Array], tuple[Any, Any]] = lambda u: (0.0, 0.0),
    is_curved: bool = False,
) -> Array:
    """At most the concave ``ut − f*(u)`` on each row's interval; by default ``f*`` is zero."""
    worst = np.full(len(t), np.inf)
    for end in u.ends:
        value, size = conjugate(end)
        worst = np.minimum(worst, end * t - value - EVALUATION * (np.abs(end * t) + size))
    return worst - TINY * (u.size > 0) * ((t != 0) | is_curved)


def through_copy(t: cp.Expression, spell: Callable[[cp.Variable], Any]) -> Spelling:
    """Spell an atom on a copy of ``t``; the constraint that ties them carries the multiplier."""
    copy = cp.Variable(t.shape)
    tie, spelled = t - copy == 0, spell(copy)
    if isinstance(spelled, list):
        return Spelling(0.0, [tie, *spelled], lambda: tie.dual_value)
    return Spelling(spelled, [tie], lambda: tie.dual_value)
