"""Relations between expressions, and the record in which an atom writes itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cvxpy as cp

from .algebra import SCALAR, Call, Expr, Function
from .printing import balanced, show
from .spelling import spell
from .typeset import Formula, formula

Condition = Call  # whose function gives a list of constraints in CVXPY


class Notation(NamedTuple):
    """The term ``Σ s∘f(t)`` in symbols, with a multiplier ``u``.

    Attributes
    ----------
    value : Expr or None
        ``f(t)``, for each unit or each entry. A constraint has none.
    conjugate : Expr
        The greatest ``⟨slope, t⟩ − Σ s∘f(t)``, where ``u`` meets the conditions in ``domain``.
    slope : Expr, a tuple of them for several arguments, or None for ``u``
    gradient : Expr or None
        For a smooth atom, the ``u`` at which ``t`` attains that greatest value.
    optimality : conditions
        For any other atom, what says so.
    requires, implies : conditions
        What the atom asks of ``t``: what must be printed, and what its formula shows.
    """

    value: Expr | None = None
    conjugate: Expr = Expr(SCALAR)
    domain: Sequence[Condition] = ()
    slope: Any = None
    gradient: Expr | None = None
    optimality: Sequence[Condition] = ()
    requires: Sequence[Condition] = ()
    implies: Sequence[Condition] = ()


def _relation(sense: str, spell: Callable[[Any], cp.Constraint]) -> Function:
    return Function(lambda x: balanced(x, sense), lambda x: [spell(x)])


def _squeezed(x: Any) -> Any:
    return cp.reshape(x, tuple(k for k in x.shape if k > 1), "F") if 1 in x.shape else x


_AT_MOST = _relation("≤", lambda x: _squeezed(x) <= 0)
_EQUAL = _relation("=", lambda x: _squeezed(x) == 0)
_SEMIDEFINITE = _relation("⪰", lambda x: x >> 0)
_UP_TO = Function(
    lambda x, top: formula("0 ≤ {} ≤ {}", show(x), show(top)),
    lambda x, top: [_squeezed(x) >= 0, _squeezed(x - top) <= 0],
)


def at_most(a: Expr, b: Expr | float) -> Condition:
    return Call(_AT_MOST, (a - b,))


def at_least(a: Expr, b: Expr | float) -> Condition:
    return at_most(-a, -b)


def equal(a: Expr, b: Expr | float) -> Condition:
    return Call(_EQUAL, (a - b,))


def semidefinite(x: Expr) -> Condition:
    return Call(_SEMIDEFINITE, (x,))


def up_to(x: Expr, top: Expr) -> Condition:
    """``0 ≤ x ≤ top``."""
    return Call(_UP_TO, (x, top.spread(x.shape)))


def member(cone: str, spell: Callable[..., Any], *parts: Expr) -> Condition:
    """Each triple of the first three ``parts`` lies in the cone that the template names."""

    def shown(*parts: Expr) -> Formula:
        return formula("({}, {}, {}) ∈ " + cone, *map(show, parts))

    return Call(Function(shown, lambda *x: [spell(*(cp.vec(v, "F") for v in x))]), parts)


def conic(t: Sequence[Expr], u: Sequence[Expr], primal: Condition, dual: Condition) -> Notation:
    """The constraint that ``t`` lies in a cone, for which ``u`` lies in the dual cone."""
    pairing = sum((a.dot(b) for a, b in zip(u, t, strict=True)), Expr(SCALAR))
    slope = tuple(-x for x in u)
    return Notation(domain=[dual], slope=slope, optimality=[equal(pairing, 0)], requires=[primal])


def dual_norms(t: Expr, u: Expr, s: Expr, norm: Expr, dual: Expr) -> Notation:
    """A ``norm`` of ``t``, whose conjugate only bounds the ``dual`` norm of ``u``."""
    return Notation(norm, domain=[at_most(dual, s)], optimality=[equal(u.dot(t), s.dot(norm))])


def distinct(conditions: Sequence[Condition]) -> list[Condition]:
    """The conditions without those that say nothing, or that another says already."""
    implied = {at_least(c.args[0], 0) for c in conditions if c.function is _UP_TO}
    return list(dict.fromkeys(c for c in conditions if c not in implied and not _is_plain(c)))


def _is_plain(condition: Condition) -> bool:
    """Whether it is a true statement about numbers alone."""
    function, args = condition
    if not function.spell or any(next(x.symbols(), None) for x in args):
        return False
    return all(c.value(0) for c in function.spell(*(spell(x, []) for x in args)))
