"""How each atom, its conjugate and its optimality conditions are written."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import atoms
from .algebra import Terms, factorable, scaled, show, upright
from .constants import Constants
from .model import Piece
from .typeset import Formula, formula, joined, number, times


class Notation(NamedTuple):
    """``primal`` is a cost or, if ``is_constraint``, a relation. ``conjugate`` may be absent.

    For the two entropic losses, ``conjugate`` holds its negative, the entropy.
    """

    primal: Formula
    is_constraint: bool
    conjugate: Formula | None
    domain: list[Formula]
    optimality: list[Formula]


def notation(piece: Piece, multipliers: list[Terms], constants: Constants) -> Notation:
    """The piece written with the given expressions for its multipliers."""
    if isinstance(piece.atom, atoms.Cone):
        return _cone(piece, [show(u) for u in multipliers])
    if isinstance(piece.atom, atoms.Constraint):
        return _constraint(piece.atom, piece.arguments[0], multipliers[0])
    return _loss(piece.atom, piece.arguments[0], multipliers[0], constants)


def relation(terms: Terms, sense: str) -> Formula:
    """``terms sense 0``, turned so that it does not open with a minus sign."""
    sign, terms = upright([factorable(term) for term in terms])
    sense = sense if sign > 0 else {"≤": "≥", "≥": "≤", "=": "="}[sense]
    right = [t for t in terms if not t.operators and (t.leaf is None or t.leaf.value is not None)]
    right = right if len(right) < len(terms) else []
    left = [term for term in terms if term not in right]
    return formula(f"{{}} {sense} {{}}", show(left), show(scaled(right, -1)))


def _constraint(atom: atoms.Constraint, argument: Terms, multiplier: Terms) -> Notation:
    t, u = show(upright(argument)[1]), show(upright(multiplier)[1])
    if isinstance(atom, atoms.Ball):
        r, length = number(atom.radius), formula("‖{}‖", u)
        aligned = formula(
            "{}ᵀ{} = {}", show(multiplier).tight, show(argument).tight, times(atom.radius, length)
        )
        return Notation(formula("‖{}‖ ≤ {}", t, r), True, times(atom.radius, length), [], [aligned])
    if isinstance(atom, atoms.Zero):
        return Notation(relation(argument, "="), True, None, [], [])
    product = formula("{}∘{} = 0" if atom.size > 1 else "{}·{} = 0", u.tight, t.tight)
    return Notation(relation(argument, "≤"), True, None, [relation(multiplier, "≥")], [product])


def _loss(atom: Any, argument: Terms, multiplier: Terms, constants: Constants) -> Notation:
    weight = constants.vector(atom.weight, "s")
    s, t, u = show([weight]), show(argument), show(multiplier)
    size, even_t, even_u = weight.scale, show(upright(argument)[1]), show(upright(multiplier)[1])

    def total(each: Formula, factor: float = 1.0) -> Formula:
        """The weighted sum of ``each`` over the rows."""
        if weight.leaf is not None:
            return times(factor * size, formula("{}ᵀ{}", weight.leaf.name, each))
        return times(factor * size, formula("Σ {}", each) if atom.units > 1 else each)

    def squared(x: Formula) -> Formula:
        if atom.size > 1 or "(" in x.text:
            return formula("‖{}‖²", x)
        return formula("{}²" if len(x.text) == 1 else "({})²", x)

    def weighted(each: Formula) -> Formula:
        return times(size, formula("{}∘{}", weight.leaf.name, each.tight) if weight.leaf else each)

    if weight.leaf is None:
        half_square = times(1 / (2 * size), squared(even_u))
        share = times(1 / size, u)
    else:
        half_square = formula("Σ {}²/({})", even_u.tight, show(scaled([weight], 2)))
        share = formula("{}/{}", u.tight, s if size == 1 else formula("({})", s))
    boxed = [formula("0 ≤ {} ≤ {}", u, s)]

    def smooth(
        primal: Formula, conjugate: Formula, domain: list[Formula], slope: Formula
    ) -> Notation:
        return Notation(primal, False, conjugate, domain, [formula("{} = {}", u, weighted(slope))])

    positive = formula("max(0, {})", t)
    if isinstance(atom, atoms.Quadratic):
        plain = times(size / 2, squared(even_t))
        return smooth(
            total(formula("{}²", even_t.tight), 0.5) if weight.leaf else plain, half_square, [], t
        )
    if isinstance(atom, atoms.SquaredHinge):
        return smooth(
            total(formula("{}²", positive), 0.5), half_square, [relation(multiplier, "≥")], positive
        )
    if isinstance(atom, atoms.Huber):
        delta = show([constants.vector(atom.delta, "delta")])
        limit = [
            formula("|{}| ≤ {}", even_u, show([constants.vector(atom.delta * atom.weight, "h")]))
        ]
        clipped = formula("clip({}, −{}, {})", t, delta, delta)
        return smooth(
            total(formula("huber({}, {})", even_t, delta), 0.5), half_square, limit, clipped
        )
    if isinstance(atom, atoms.Logistic):
        entropy = total(formula("entropy({})", share))
        return smooth(
            total(formula("log(1 + exp({}))", t)), entropy, boxed, formula("sigmoid({})", t)
        )
    if isinstance(atom, atoms.LogSumExp):
        entropy = total(formula("entropy({})", share))
        simplex = [relation(multiplier, "≥"), formula("rowsums({}) = {}", u, s)]
        return smooth(
            total(formula("logsumexp({})", t)), entropy, simplex, formula("softmax({})", t)
        )
    if isinstance(atom, atoms.Hinge):
        below, above = (
            formula("{}∘min(0, {}) = 0", u.tight, t),
            formula("({} − {})∘{} = 0", s, u.tight, positive),
        )
        return Notation(total(positive), False, None, boxed, [below, above])
    primal = (
        total(formula("|{}|", even_t)) if weight.leaf else times(size, formula("‖{}‖₁", even_t))
    )
    aligned = formula("{}∘{} = {}", u.tight, t.tight, weighted(formula("|{}|", even_t)))
    return Notation(primal, False, None, [formula("|{}| ≤ {}", even_u, s)], [aligned])


def _cone(piece: Piece, u: list[Formula]) -> Notation:
    atom, s = piece.atom, [show(scaled(argument, -1)) for argument in piece.arguments]
    pairing = joined(" + ", (formula("⟨{}, {}⟩", a, b) for a, b in zip(u, s, strict=True)))
    if isinstance(atom, atoms.SecondOrderCone):
        template = "‖{}‖ ≤ {}" if atom.count == 1 else "rownorms({}) ≤ {}"
        primal, domain = formula(template, s[1], s[0]), formula(template, u[1], u[0])
    elif isinstance(atom, atoms.SemidefiniteCone):
        primal, domain = formula("mat({}) ⪰ 0", s[0]), formula("mat*({}) ⪰ 0", u[0])
    else:
        name = "ExpCone" if isinstance(atom, atoms.ExponentialCone) else "PowCone"
        alpha = np.unique(getattr(atom, "alpha", []))
        cone = formula(f"{name}({{}})", number(alpha[0])) if len(alpha) == 1 else formula(name)
        primal, domain = (
            formula("({}, {}, {}) ∈ {}", *s, cone),
            formula("({}, {}, {}) ∈ {}*", *u, cone),
        )
    return Notation(primal, True, None, [domain], [formula("{} = 0", pairing)])
