"""What each section of a derivation says, before any symbol has a name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..symbolic.algebra import SCALAR, Call, Expr, Function, Scale, Symbol
from ..symbolic.conditions import Condition, distinct, equal
from ..symbolic.printing import factored, show, sized
from ..symbolic.spelling import symmetric_part, value_of_scale
from ..symbolic.typeset import formula, words
from .elimination import Dual
from .lagrangian import Lagrangian

_IS = Function(lambda a, b: formula("{} = {}", show(a), factored(b)), None)
_BY = Function(lambda a, b: formula("{}{}{}", sized(a), words(" by "), sized(b)), None)


class Statement(NamedTuple):
    """A sum or a condition, with a label or the variable that it comes from."""

    body: Expr | Condition
    note: str | Symbol | None = None


Section = dict[str, list[Statement]]


def sections(dual: Dual) -> dict[str, Section]:
    lagrangian, sign = dual.lagrangian, dual.lagrangian.sign
    equations = [Statement(condition, x) for x, condition in dual.equations.items()]
    return {
        "Primal": {
            _sense(sign): [Statement(sign * lagrangian.written(lagrangian.cost))],
            "subject to": _required(lagrangian, is_conic=False),
        },
        "Conic form": {
            "replace": [Statement(Call(_BY, pair)) for pair in lagrangian.epigraphs],
            "subject to": _required(lagrangian, is_conic=True),
        },
        "Lagrangian": {"" if sign > 0 else "of the negation": [Statement(_lagrangian(dual))]},
        "Dual": {
            _sense(-sign): [Statement(sign * dual.value)],
            "subject to": equations + _plain(dual.domain),
        },
        "KKT conditions": _kkt(dual),
    }


def _sense(sign: int) -> str:
    return "minimize" if sign > 0 else "maximize"


def _plain(conditions: Iterable[Condition]) -> list[Statement]:
    return [Statement(condition) for condition in distinct(list(conditions))]


def _required(lagrangian: Lagrangian, is_conic: bool) -> list[Statement]:
    return [
        Statement(condition, piece.label if piece.is_constraint else "domain")
        for piece in (*lagrangian.pieces, *lagrangian.redundant)
        if piece.is_conic == is_conic and not piece.signs
        for condition in lagrangian.notation(piece).requires
    ]


def _lagrangian(dual: Dual) -> Expr:
    """A term whose multiplier is eliminated stays as it is, and any other gives way to its pair."""
    lagrangian, total = dual.lagrangian, Expr(SCALAR)
    staying = [piece for piece in dual.solved if not piece.is_constraint]
    nodes = [node for piece in staying for node in piece.nodes]
    for piece, slope, t in sorted(lagrangian.pairs(), key=lambda pair: pair[0] is not None):
        total += 0 if piece in staying else slope.dot(lagrangian.written(t, nodes))
    for piece in lagrangian.pieces:
        total -= 0 if piece in staying else lagrangian.notation(piece).conjugate
    return total


def _kkt(dual: Dual) -> Section:
    lagrangian, solved = dual.lagrangian, dual.solved
    notations = {piece: lagrangian.notation(piece) for piece in lagrangian.pieces}
    # A smooth term on a bare variable is differentiated in place.
    inlined = {
        piece.multipliers[0]: notation.gradient.scaled(piece.u[0].terms[0].scale.power(-1))
        for piece, notation in notations.items()
        if notation.gradient is not None and lagrangian.variable_of(piece)
    }
    u = {piece: value.substituted(inlined.get) for piece, (_, value) in solved.items()}
    giving = {x: piece for piece, (x, _) in solved.items()}
    stationarity: list[Condition] = []
    multipliers: list[Condition] = []
    complementarity: list[Condition] = []
    for x, gradient in dual.gradients.items():
        if (piece := giving.get(x)) is None:
            gradient = symmetric_part(gradient) if x.symmetric else gradient
            stationarity.append(equal(gradient.substituted(inlined.get), 0))
        elif piece.multipliers[0] in inlined or piece.is_constraint:
            stationarity.append(_solved_for(piece.u[0].substituted(inlined.get), u[piece]))
    for piece, notation in notations.items():
        if notation.gradient is None:
            own = lagrangian.notation(piece, (u.get(piece, piece.u[0]), *piece.u[1:]))
            multipliers += [*own.domain, *piece.signs]
            complementarity += own.optimality
        elif piece not in solved:
            stationarity.append(_solved_for(piece.u[0], notation.gradient))
    required = (s.body for is_conic in (False, True) for s in _required(lagrangian, is_conic))
    return {
        "stationarity": _plain(stationarity),
        "feasibility": [Statement(condition) for condition in required],
        "multipliers": _plain(multipliers),
        "complementarity": _plain(complementarity),
    }


def _solved_for(left: Expr, right: Expr) -> Condition:
    """``left = right``, with no factor on the left."""
    common = left.factored()[0]
    undone = common.power(-1) if value_of_scale(common) else Scale()
    return Call(_IS, (left.scaled(undone), right.scaled(undone)))
