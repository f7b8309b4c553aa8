"""The Lagrangian of a problem, in symbols.

A term ``Σ s∘f(t)`` is the greatest ``⟨u, t⟩ − Σ s∘f*(u/s)``, and a constraint is an atom like any
other. Where ``t`` holds further atoms, what ``u`` passes on to each is its weight. What is left is
linear in the variables.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from .. import atoms
from ..arrays import Name
from ..reading import internals as cv
from ..reading.admission import terms_of
from ..reading.reader import label_of, read
from ..reading.rules import Match, is_euclidean_norm, match
from ..symbolic.algebra import SCALAR, Expr, Scale, Symbol, identity
from ..symbolic.conditions import Condition, Notation, at_least, at_most
from ..symbolic.functions import is_invertible
from ..symbolic.spelling import is_positive, is_symmetric, symmetric_part, value_of_scale
from .constants import MULTIPLIER, as_matrix, prefer
from .constraints import Row, cones, rows_of
from .lifting import FEW, Lifter
from .variables import structure

LETTERS = "alpha beta lambda mu nu eta kappa rho sigma phi psi".split()  # noqa: SIM905
CAPITALS = "U V Lambda Gamma Theta Phi Psi Omega".split()  # noqa: SIM905
ONE = Expr.of(1.0)


@dataclass(eq=False)
class Piece:
    """An atom on the arguments ``t``, with the weight ``s`` and the multipliers ``u``.

    ``nodes`` are the unknowns that stand for its value, and ``label`` is the user's name for a
    constraint. ``signs`` are what arguments that are not affine ask of ``u``.
    """

    family: Any
    t: tuple[Expr, ...]
    s: Expr
    constants: tuple[Any, ...]
    u: tuple[Expr, ...] = ()
    nodes: tuple[Symbol, ...] = ()
    label: str | None = None
    is_conic: bool = False  # part of a node's conic form
    signs: list[Condition] = field(default_factory=list)

    @property
    def is_constraint(self) -> bool:
        return issubclass(self.family, atoms.Constraint)

    @property
    def multipliers(self) -> list[Any]:
        return [u.terms[0].leaf for u in self.u]


class Lagrangian:
    """``Σ ⟨u, t⟩ − conjugates``, for the problem as a minimization.

    Attributes
    ----------
    cost : Expr
        The objective. An unknown stands for each nonlinear node; `written` puts the node back.
    pieces, redundant : list of Piece
        A sign that a logarithm's domain implies is redundant, and gets no multiplier.
    epigraphs : list of pairs
        Each node that has no atom, and what stands for it in CVXPY's conic form.
    """

    def __init__(self, problem: cp.Problem) -> None:
        read(problem)  # for its refusals
        self.lifter = lifter = Lifter(problem)
        self.sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self.pieces: list[Piece] = []
        self.epigraphs: list[tuple[Expr, Expr]] = []
        self._passed: list[tuple[Expr, Expr]] = []  # weights, and what they weigh
        self._values: dict[Symbol, Expr] = {}
        self._names = {constraint.label for constraint in problem.constraints}
        self._notations: dict[object, Notation] = {}
        self._is_conic = False
        self.cost = Expr(SCALAR)
        for name, term in _named_terms(problem):
            self.cost += (x := self.sign * lifter.lift(term))
            self._weigh(ONE, x, name)
        for row in rows_of(problem):
            self._add_constraint(row)
        while lifter.implied:
            self._add_constraint(Row.of(lifter.implied.pop(), "domain"))
        self._passed.insert(0, (ONE, self.cost))
        self._join_quadratics()
        implied = {c for piece in self.pieces for c in self.notation(piece).implies}
        self.redundant = [
            piece
            for piece in self.pieces
            if piece.is_constraint and self.variable_of(piece) and not piece.label
            if set(self.notation(piece).requires) <= implied
        ]
        self.pieces = [piece for piece in self.pieces if piece not in self.redundant]

    def _fresh(self, name: Name) -> str:
        numbered = (f"{name} ({k})" if k > 1 else str(name) for k in range(1, len(self._names) + 2))
        self._names.add(fresh := next(name for name in numbered if name not in self._names))
        return fresh

    def _weigh(self, u: Expr, t: Expr, name: str = "auxiliary") -> None:
        """Take in the nodes of ``t``, each with the weight that ``⟨u, t⟩`` gives it."""
        for leaf in dict.fromkeys(term.leaf for term in t.terms):
            if isinstance(leaf, Symbol) and (node := self.lifter.nodes.get(leaf)) is not None:
                s, found = t.gradient(leaf, u), match(node)
                own = cv.label(node) or name if name.startswith(("term ", "aux")) else name
                if not (found and self._add_atom(leaf, node, found, s, own)):
                    self._add_conic(leaf, node, s)

    def _add_atom(self, leaf: Symbol, node: Any, found: Match, s: Expr, name: str) -> bool:
        """Take in a node that has an atom, unless that cannot be written with this weight."""
        lift, (family, args, constants, factor, axis) = self.lifter.lift, found
        axes = range(args[0].ndim) if axis is None else np.ravel(axis).tolist()
        is_whole = axis != () and len(axes) >= args[0].ndim
        constants = tuple(lift(c) if isinstance(c, cp.Expression) else c for c in constants)
        if isinstance(node, cv.QuadForm):
            sign = 1 if node.is_convex() else -1
            prefer(constants[0], "PQ")
            args, factor = (cp.vec(args[0], "F"),), sign * factor
            constants = (sign * symmetric_part(constants[0]),)
        elif is_whole and isinstance(args[0], cv.reshape) and args[0].ndim == 1:
            args = args[0].args  # as in Frobenius's norm, which is of the matrix
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
        is_by_axis = bool(axes) and not is_whole
        if is_by_axis and len(shape) > 2:
            return False
        # Units are rows and multipliers are columns, so some arguments are read transposed.
        is_turned = axes[0] % 2 == 0 if is_by_axis else as_matrix(shape)[0] == 1
        t = tuple(lift(arg, shape).T if is_turned else lift(arg, shape) for arg in args)
        units = SCALAR if is_whole else (t[0].shape[0], 1) if is_by_axis else t[0].shape
        s = factor * (s.spread(units) if s.shape == SCALAR else s.reshaped(units))
        if not (family.has_perspective or is_positive(s)):
            return False
        piece = Piece(family, t, s, constants, nodes=(leaf,))
        self._add(piece, [self._fresh(name)], shape, is_turned)
        for arg, slope in zip(args, self.slopes(piece), strict=True):
            if not arg.is_affine():  # the atom is monotone there, or the problem would not be DCP
                piece.signs.append((at_least if arg.is_convex() else at_most)(slope, 0))
        value: Any = self.notation(piece).value
        value = value.total() if leaf.shape == SCALAR else value.sums(units).reshaped(leaf.shape)
        self._values[leaf] = factor * value
        return True

    def _add(self, piece: Piece, names: Sequence[str], shape: Any, is_turned: bool) -> None:
        """Give the piece its multipliers, and take in the nodes of its arguments.

        ``shape`` is that of the user's expression, or None if the multiplier has no such shape.
        """
        if piece.family.is_of_symmetric_part:
            piece.t = (symmetric_part(piece.t[0]),)
        is_even = piece.family.is_of_symmetric_part or self._is_symmetric(piece)
        for k, t in enumerate(piece.t):
            own = [self._fresh(names[0].partition(" (")[0])] if k else names
            layout = (_squeezed(t), False) if shape is None else (shape, is_turned)
            source = _variable(own, layout[0], layout[1], is_even)
            # With √n inside a norm the letter is rescaled, so that n is seen only once.
            counts = self.lifter.constants.counts.values()
            roots = Scale(
                1.0, tuple((b, p) for b, p in t.factored()[0].powers if b in counts and p % 1)
            )
            source = value_of_scale(roots) * source if roots.powers else source
            wishes = tuple(CAPITALS if min(t.shape) > 1 else LETTERS)
            meaning = own[0] if len(own) == 1 else f"{own[0]} and {len(own) - 1} more like it"
            u = Symbol(t.shape, wishes, MULTIPLIER, meaning, source=source, symmetric=is_even)
            piece.u += (Expr.of(u).scaled(roots.power(-1)),)
        piece.is_conic = self._is_conic
        self.pieces.append(piece)
        for slope, t in zip(self.slopes(piece), piece.t, strict=True):
            self._weigh(slope, t)

    def _is_symmetric(self, piece: Piece) -> bool:
        """Whether transposing the multiplier changes nothing, so that it may be symmetric."""
        t, *others = piece.t
        if others or t.size == 1 or any(term.leaf in self.lifter.nodes for term in t.terms):
            return False
        return is_symmetric(t) and is_symmetric(piece.s)

    def _add_constraint(self, row: Row) -> None:
        for k, (family, args, constants) in enumerate(cones(row.constraint)):
            names = row.names if row.label and not k else list(map(self._fresh, row.names))
            lift = self.lifter.folded if row.is_folded else self.lifter.lift
            piece = Piece(family, tuple(map(lift, args)), ONE, tuple(map(lift, constants)))
            piece.label = row.label
            shape = row.shapes or (args[0].shape if len(args) == 1 else None)
            if family is atoms.Nonpositive and (ball := self._ball(piece.t[0])) is not None:
                piece.family, (piece.t, piece.constants, shape) = atoms.Ball, ball
            is_row = len(piece.t) == 1 and piece.t[0].shape[0] == 1 < piece.t[0].size
            piece.t = (piece.t[0].T,) if is_row else piece.t
            if piece.t[0].size and (piece.t[0].terms or len(args) > 1 or not self._is_conic):
                self._add(piece, names, shape, is_row and shape is not None)

    def _ball(self, t: Expr) -> tuple[tuple[Expr], tuple[Expr], None] | None:
        """The argument and the radius, if ``t`` is a Euclidean norm less a positive constant."""
        varying = t.where(lambda term: not term.is_constant)
        leaf: Any = varying.terms[0].leaf if len(varying.terms) == t.size == 1 else None
        node, weight = self.lifter.nodes.get(leaf), t.gradient(leaf, ONE) if leaf else t
        if node is None or node.size > 1 or not is_euclidean_norm(node):
            return None
        x, radius = node.args[0], (varying - t) / weight
        x = x.args[0] if isinstance(x, cv.reshape) else x
        is_ball = x.is_affine() and is_positive(weight) and is_positive(radius)
        return ((self.lifter.lift(x),), (radius,), None) if is_ball else None

    def _add_conic(self, leaf: Symbol, node: Any, s: Expr) -> None:
        """Put CVXPY's conic form in the place of a node."""
        lifter, was_conic, self._is_conic = self.lifter, self._is_conic, True
        constraints, args = [], []
        if cv.is_opaque(node):
            parts = (s for v in node.variables() for s, _ in lifter.variables.parts(v))
            shown = [Expr.of(symbol) for symbol in parts]
        else:
            shown = [self._shown(arg) for arg in node.args]
            for arg in node.args:
                args.append(arg if arg.is_affine() else cp.Variable(arg.shape))
                if not arg.is_affine():
                    constraints.append(arg <= args[-1] if arg.is_convex() else arg >= args[-1])
        self._values[leaf] = lifter.as_written(node, shown)
        value, more = cv.conic(node, args)
        x = lifter.lift(value)
        x = x.reshaped(leaf.shape) if value.size == node.size else lifter.lift(value, node.shape)
        self._passed.append((s, x))
        self._weigh(s, x)
        self.epigraphs.append((self._values[leaf], self.written(x)))
        constraints += more
        while constraints or lifter.variables.new:
            if constraints:
                self._add_constraint(Row.of(constraints.pop(0), "auxiliary"))
            else:
                variable = lifter.variables.new.pop()
                constraints += variable.domain + structure(variable)
        self._is_conic = was_conic

    def _shown(self, expr: cp.Expression) -> Expr:
        """``expr`` only to print: its nodes are under CVXPY's names, and get no multipliers."""

        def node(leaf: Any) -> Expr | None:
            if (own := self.lifter.nodes.get(leaf)) is None:
                return None
            args = [] if cv.is_opaque(own) else [self._shown(arg) for arg in own.args]
            return self.lifter.as_written(own, args)

        return self.lifter.lift(expr).substituted(node)

    def _join_quadratics(self) -> None:
        """Several quadratics of one variable are one, whose matrix is the sum of theirs."""
        groups = defaultdict(list)
        for piece in self.pieces:
            if piece.family is atoms.Quadratic and piece.s.uniform is not None:
                groups[piece.t[0] if self.variable_of(piece) else piece].append(piece)
        for first, *rest in (group for group in groups.values() if len(group) > 1):
            weights = [piece.s.uniform or ONE for piece in (first, *rest)]
            s, constants = sum(weights[1:], weights[0]), ()
            if any(piece.constants for piece in (first, *rest)):
                eye = (identity(first.t[0].size),)
                matrices = [(piece.constants or eye)[0] for piece in (first, *rest)]
                P = sum((w * M for w, M in zip(weights, matrices, strict=True)), 0 * eye[0])
                if first.t[0].shape[1] > 1 or not is_invertible(P):
                    continue
                s, constants = ONE, (P,)  # type: ignore[assignment]
            first.s, first.constants = s, constants
            first.nodes += tuple(node for piece in rest for node in piece.nodes)
            self.pieces = [piece for piece in self.pieces if piece not in rest]

    def written(self, x: Expr, only: Iterable[Symbol] | None = None) -> Expr:
        """``x`` with its nodes put back. With ``only``, any other node is left out."""
        if only is not None:
            kept = set(only)
            x = x.where(lambda term: term.leaf in kept or term.leaf not in self.lifter.nodes)
        return x.substituted(self._values.get)

    def notation(self, piece: Piece, u: Sequence[Expr] | None = None) -> Notation:
        """The piece with its own multipliers, or with these in their place."""
        u = tuple(u or piece.u)
        t = tuple(self.written(x) for x in piece.t)
        if (key := (piece, t, u, piece.s, piece.constants)) not in self._notations:
            args = (t[0], u[0]) if len(t) == 1 else (t, u)
            self._notations[key] = piece.family.notation(*args, piece.s, *piece.constants)
        return self._notations[key]

    def slopes(self, piece: Piece, u: Sequence[Expr] | None = None) -> Sequence[Expr]:
        """What multiplies each of the piece's arguments in the Lagrangian."""
        slope = self.notation(piece, u).slope
        return (u or piece.u) if slope is None else slope if len(piece.t) > 1 else (slope,)

    def pairs(
        self, u: Callable[[Piece], Sequence[Expr] | None] = lambda piece: None
    ) -> list[tuple[Piece | None, Expr, Expr]]:
        """Each ``⟨slope, t⟩`` with its piece, for which ``u`` may give other multipliers."""
        own = (
            (piece, slope, t)
            for piece in self.pieces
            for slope, t in zip(self.slopes(piece, u(piece)), piece.t, strict=True)
        )
        return [*own, *((None, s, x) for s, x in self._passed)]

    def variable_of(self, piece: Piece) -> Symbol | None:
        """The variable, if the piece's argument is a multiple of one, plus a constant."""
        varying = [term for t in piece.t for term in t.terms if not term.is_constant]
        if len(varying) != 1 or varying[0].maps or varying[0].leaf in self.lifter.nodes:
            return None
        leaf: Any = varying[0].leaf
        is_first = not piece.t[0].is_constant
        return leaf if is_first and value_of_scale(varying[0].scale) else None


def _named_terms(problem: cp.Problem) -> list[tuple[str, cp.Expression]]:
    """The objective's terms under the reader's names; the many that a loop adds are one."""
    named = [(label_of(term), f"term {k}", term) for k, term in enumerate(terms_of(problem))]
    unlabelled = [(name, term) for label, name, term in named if not label]
    if len(unlabelled) <= 2 * FEW:
        return [(label or name, term) for label, name, term in named]
    whole = cv.AddExpression([term for _, term in unlabelled])
    return [*((label, term) for label, _, term in named if label), (unlabelled[0][0], whole)]


def _squeezed(t: Expr) -> tuple[int, ...]:
    return t.shape if t.shape[1] > 1 else t.shape[: t.size > 1]


def _variable(names: Sequence[str], shape: Any, is_turned: bool, symmetric: bool) -> cp.Expression:
    """The multiplier in CVXPY, shaped as the user's expression and then as a matrix.

    Constraints that were joined keep a variable each, and ``shape`` lists theirs.
    """
    if isinstance(shape, list):
        parts = [cp.vec(cp.Variable(own, name=n), "F") for own, n in zip(shape, names, strict=True)]
        return cp.hstack(parts)[:, None]
    u = cp.Variable(shape, name=names[0], symmetric=symmetric and len(shape) == 2)
    return (u.T if is_turned else u) if len(shape) == 2 else cp.reshape(u, as_matrix(shape), "F")
