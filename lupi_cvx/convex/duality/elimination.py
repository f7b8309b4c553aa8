"""The dual of a Lagrangian, with the multipliers eliminated that a textbook would eliminate."""

from __future__ import annotations

from .. import atoms
from ..symbolic.algebra import SCALAR, Expr, Symbol
from ..symbolic.conditions import distinct, equal
from ..symbolic.spelling import symmetric_part
from .lagrangian import Lagrangian, Piece


class Dual:
    """The least of the Lagrangian over the variables, which is finite where its gradients vanish.

    Attributes
    ----------
    gradients : dict
        The Lagrangian's gradient in each variable.
    solved : dict
        For each piece whose multiplier is eliminated, the variable that gives it, and as what.
    value : Expr
        The function to maximize.
    equations : dict
        The stationarity equation of each variable that is left.
    domain : list of conditions
    """

    def __init__(self, lagrangian: Lagrangian) -> None:
        self.lagrangian = lagrangian
        self.gradients = {x: Expr(x.shape) for x in lagrangian.lifter.variables}
        for _, slope, t in lagrangian.pairs():
            for x in dict.fromkeys(term.leaf for term in t.terms):
                if isinstance(x, Symbol) and x in self.gradients:
                    self.gradients[x] += t.gradient(x, slope)
        self.solved: dict[Piece, tuple[Symbol, Expr]] = {}
        left = dict(self.gradients)
        for piece in sorted(lagrangian.pieces, key=self._lateness):
            x = lagrangian.variable_of(piece)
            if x in left and x is not None and (u := self._solve(piece, x)) is not None:
                self.solved[piece] = x, u
                del left[x]
        self.equations = {
            x: equal(symmetric_part(gradient) if x.symmetric else gradient, 0)
            for x, gradient in left.items()
            if gradient.terms
        }

        self.value, domain = Expr(SCALAR), []
        for _, slope, t in lagrangian.pairs(self.multipliers):
            for term in t.where(lambda term: term.is_constant).terms:
                self.value += Expr(t.shape, (term,)).dot(slope)
        for piece in lagrangian.pieces:
            notation = lagrangian.notation(piece, self.multipliers(piece))
            self.value -= notation.conjugate
            domain += [*notation.domain, *piece.signs]
        self.domain = distinct(domain)

    def multipliers(self, piece: Piece) -> tuple[Expr, ...]:
        """The piece's multipliers as the dual has them."""
        return (self.solved[piece][1], *piece.u[1:]) if piece in self.solved else piece.u

    def _lateness(self, piece: Piece) -> tuple[bool, bool, bool]:
        """Each variable gives one multiplier: best that of a smooth term on the bare variable."""
        has_offset = any(term.is_constant for term in piece.t[0].terms)
        is_cone = piece.is_constraint and piece.family is not atoms.Ball
        return has_offset, is_cone, self.lagrangian.notation(piece).gradient is None

    def _solve(self, piece: Piece, x: Symbol) -> Expr | None:
        """The piece's multiplier from the stationarity of ``x``, unless it is better kept."""
        u, (has_offset, is_cone, _) = piece.multipliers[0], self._lateness(piece)
        is_last = len(self.solved) + 1 == len(self.lagrangian.pieces)
        if is_cone and (piece.label or has_offset or is_last or piece.family is atoms.Zero):
            return None
        own = self.gradients[x].where(lambda term: term.leaf is u)
        if x.symmetric != u.symmetric or len(own.terms) != 1 or own.terms[0].maps:
            return None
        rest = (own - self.gradients[x]).scaled(own.terms[0].scale.power(-1))
        return (symmetric_part(rest) if x.symmetric else rest).scaled(piece.u[0].terms[0].scale)
