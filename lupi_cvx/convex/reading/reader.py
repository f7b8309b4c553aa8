"""Turn a ``cp.Problem`` into a block form."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import Array, Name
from ..atoms import Atom, Ball, Linear, Nonpositive, Quadratic, Zero
from ..form import Block, BlockForm
from ..names import Names
from . import internals as cv
from .admission import admit, terms_of
from .affine import Affine
from .audit import BallCheck, Check, Epigraph, Reading, RowsCheck, TermCheck
from .cones import cone_of
from .expressions import NODE, ExpressionReader
from .literal import LiteralReader
from .losses import Loss, is_conic_too, layout, recognize
from .rules import is_euclidean_norm
from .squares import Factoring, as_squares


def read(problem: cp.Problem, literally: bool = False, conically: bool = False) -> Reading:
    """Read ``problem``, freezing its Parameters at their present values.

    ``literally`` adds unknowns wherever folding the expressions would round a coefficient.
    ``conically`` sends every cost through cones but the piecewise and the logistic ones.
    """
    if not (literally or conically):  # which is only ever a second reading
        admit(problem)
    with np.errstate(all="ignore"):  # data that is not finite is refused once, at the end
        return _Reader(problem, literally, conically).reading()


class _Reader:
    def __init__(self, problem: cp.Problem, literally: bool, conically: bool) -> None:
        self.problem, self.conically = problem, conically
        self.sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self.expressions = LiteralReader(problem) if literally else ExpressionReader()
        self.blocks: list[Block] = []
        self.arguments: list[Affine] = []
        self.domains: list[int] = []
        self.checks: list[Check] = []
        self.epigraphs: dict[int, Epigraph] = {}
        self.names: set[Name] = {c.label for c in problem.constraints}
        self.owner: Name = ""
        self.factorings: tuple[Factoring, ...] = ()

    def reading(self) -> Reading:
        variables = self.problem.variables()
        positions = {v.name(): self.expressions.place(v) for v in variables}
        self.expressions.new_variables.clear()
        owners: set[Name] = set()
        for k, term in enumerate(terms_of(self.problem)):
            label = label_of(term)
            self.owner = label if label and label not in owners else f"term {k}"
            owners.add(self.owner)
            self._add_term(term)
        seen = set()
        for k, constraint in enumerate(self.problem.constraints):
            if constraint.id not in seen:
                seen.add(constraint.id)
                self.owner = constraint.label or k
                self._add_constraint(constraint, self.owner)
        for variable in variables:
            self._add_attributes(variable)

        t = Affine.stack(self.arguments)
        self.arguments.clear()
        A = self.expressions.assemble(t)
        names = Names.of(self.problem)
        form = BlockForm(A, t.offset.copy(), tuple(self.blocks), positions, self.sign, names)
        _refuse_nonfinite(form)
        names.require_distinct(form.variables, form.named)
        return Reading(
            self.problem,
            form,
            self.checks,
            self.expressions.positions,
            self.epigraphs,
            self.factorings,
            self.expressions.absorbs,
            self.domains + [k for k, b in enumerate(self.blocks) if b.atom.domain is not None],
        )

    def _add(
        self, atom: Atom, t: Affine, name: Name | None = None, layout: Array | None = None
    ) -> int:
        t = self._resolved(t)
        while ties := getattr(self.expressions, "ties", None):
            expr, columns, difference = ties.pop()
            self.epigraphs[id(expr)] = Epigraph(expr, self.owner, columns)
            self.blocks.append(Block(Zero(len(columns)), self.owner))
            self.arguments.append(difference)
        self.blocks.append(Block(atom, self.owner, name, layout))
        self.arguments.append(t)
        return len(self.blocks) - 1

    def _fresh(self, name: Name) -> str:
        """``name``, numbered if it is taken."""
        fresh, count = str(name), 1
        while fresh in self.names:
            count += 1
            fresh = f"{name} ({count})"
        self.names.add(fresh)
        return fresh

    def _add_term(self, term: cp.Expression) -> None:
        t = self.expressions.read(term)
        t = t if self.sign == 1 else -t
        unread, blocks = np.ones(len(t.values), dtype=bool), []
        # The term's own name goes to a loss that has it whichever way the problem is read.
        losses = sorted(self._losses(t), key=lambda x: bool(x[2] and is_conic_too(x[2].atom)))
        for node, at, loss in losses:
            if loss is not None:
                unread[at] = False
                self.factorings += loss.factorings
                self.domains += [self._add(Nonpositive(x.size), -x) for x in loss.nonnegative]
                if loss.atom.size:
                    name = self._fresh(cv.label(term) or cv.label(node) or self.owner)
                    blocks.append(self._add(loss.atom, loss.argument, name, loss.layout))
        if unread.any() or t.offset.any() or not blocks:
            blocks.append(self._add(Linear(np.ones(1)), t.where(unread)))
        self.checks.append(TermCheck(self.owner, term, blocks))

    def _losses(self, t: Affine) -> list[tuple[cp.Expression, Array, Loss | None]]:
        """Each nonlinear node in the scalar ``t``, its coefficients, and its atom if it has one."""
        found = []
        for node, at, entries in self.expressions.nodes_in(t):
            s = np.bincount(entries, t.values[at], node.size)
            loss = recognize(node, s, self.expressions.read)
            is_declined = loss and self.conically and is_conic_too(loss.atom)
            found.append((node, at, None if is_declined else loss))
        return found

    def _add_constraint(
        self, constraint: cp.Constraint, name: Name | None, places: Array | None = None
    ) -> None:
        cone = cone_of(constraint)
        if cone is None:
            for k, simpler in enumerate(cv.simpler_cones(constraint)):
                self._add_constraint(simpler, None if k else name)
            return
        atom, expr, shaped = cone
        t, kept = self.expressions.read(expr), np.arange(atom.size)
        if isinstance(atom, Nonpositive):
            if name is not None and t.size == 1 and self._add_ball(t, expr, name):
                return
            if np.isneginf(t.offset).any():  # bounds of infinity
                kept = np.flatnonzero(~np.isneginf(t.offset))
                atom, t, shaped = Nonpositive(len(kept)), t.take(kept), layout(kept, expr.shape)
        if atom.size:
            block = self._add(atom, t, name, shaped if places is None else places)
            if name is not None:
                self.checks.append(RowsCheck(name, expr, [block], kept))

    def _add_ball(self, t: Affine, expr: cp.Expression, name: Name) -> bool:
        """Read ``‖x‖ ≤ r``, or a sum of squares below a constant, as a ball."""
        bound = -t.offset.item()
        if not len(t.columns) or (t.columns < NODE).any() or not 0 <= bound < np.inf:
            return False
        node = next(self.expressions.nodes_in(t))[0]
        if len(t.columns) == node.size == 1 and is_euclidean_norm(node) and t.values.item() > 0:
            x, scale, power = self.expressions.read(node.args[0]), t.values.item(), 1
        else:
            losses = [loss for _, _, loss in self._losses(t)]
            squares = [loss for loss in losses if loss and isinstance(loss.atom, Quadratic)]
            x = Affine.stack([loss.argument for loss in squares] or [t])
            if len(squares) < len(losses) or not x.size:
                return False
            self.factorings += tuple(cut for loss in squares for cut in loss.factorings)
            s = Quadratic.join([loss.atom for loss in squares]).weight  # type: ignore[misc]
            x, scale, power = x.times(np.sqrt(s / s.max())), s.max() / 2, 2
        radius = (bound / scale) ** (1 / power)
        if radius > 0:
            price = 1 / (scale * power * radius ** (power - 1))
            block = self._add(Ball(x.size, radius, price), x, name, np.zeros(expr.shape, np.int32))
        else:
            block = self._add(Zero(x.size), x, name, np.arange(x.size))
        self.checks.append(BallCheck(name, expr, [block], scale, power, bound))
        return True

    def _add_attributes(self, variable: cp.Variable) -> None:
        """Add the constraints implied by ``nonneg=True``, ``bounds=`` and the like."""
        domain = variable.domain
        for constraint in domain:
            side = next(arg for arg in constraint.args if not arg.is_constant())
            suffix = ".upper" if side is constraint.args[0] else ".lower"
            self.owner = self._fresh(variable.name() + (suffix if len(domain) > 1 else ""))
            places = None
            if isinstance(side, cv.special_index):  # some of the bounds are infinite
                entries = np.arange(variable.size).reshape(variable.shape)
                places = layout(entries[side.key], variable.shape)
            self._add_constraint(constraint, self.owner, places)

    def _resolved(self, t: Affine) -> Affine:
        """Replace each nonlinear node in ``t`` by its epigraph variable."""
        if t.columns.max(initial=0) < NODE:
            return t
        columns = t.columns.copy()
        for node, at, entries in self.expressions.nodes_in(t):
            columns[at] = self._epigraph(node)[entries]
        return replace(t, columns=columns)

    def _epigraph(self, node: cp.Expression) -> Array:
        """Add the conic form of ``node``, and return the unknowns that stand for its value."""
        if id(node) in self.epigraphs:
            return self.epigraphs[id(node)].columns
        args = [] if cv.is_opaque(node) else [self._affine_stand_in(arg) for arg in node.args]
        value, constraints = self._conic(node, args)
        reader = self.expressions
        is_new = (
            isinstance(value, cp.Variable) and value.id not in reader.positions | reader.aliases
        )
        if is_new and not any(value is arg for arg in args):
            columns = reader.place(value).ravel()
        else:
            columns = reader.unknowns(node.size)
            excess = reader.read(value) - Affine.select(columns)
            self._add(Nonpositive(node.size), excess if node.is_convex() else -excess)
        self.epigraphs[id(node)] = Epigraph(node, self.owner, columns)
        for k, constraint in enumerate(constraints):
            # A labelled pos(t) has a multiplier to show: that of its first row, t ≤ value.
            self._add_constraint(constraint, None)
            if k == 0 and isinstance(node, cp.maximum | cp.minimum) and node.label:
                self.blocks[-1] = replace(self.blocks[-1], name=self._fresh(node.label))
        while reader.new_variables:
            for constraint in reader.new_variables.pop().domain:
                self._add_constraint(constraint, None)
        return columns

    def _conic(self, node: cp.Expression, args: list[Any]) -> tuple[Any, list[cp.Constraint]]:
        if not isinstance(node, cv.QuadForm) or not args[1].is_constant():
            return cv.conic(node, args)
        # CVXPY's own factor of a nearly singular matrix can be wrong in the fifth digit.
        sign = 1 if node.is_convex() else -1
        weights, t, factorings = as_squares(args[0], sign * args[1].value)
        self.factorings += factorings
        squares = cp.sum_squares(cp.multiply(np.sqrt(weights), t))
        value, constraints = cv.conic(squares, squares.args)
        return value if sign == 1 else -value, constraints

    def _affine_stand_in(self, arg: cp.Expression) -> cp.Expression:
        if arg.is_constant():
            return cp.Constant(arg.value)
        if arg.is_affine():
            return arg
        stand_in = cp.Variable(arg.shape)
        self.expressions.aliases[stand_in.id] = self._resolved(self.expressions.read(arg))
        return stand_in


def label_of(term: cp.Expression) -> str | None:
    """The label of a term, looking through the sums and coefficients around it."""
    while cv.label(term) is None and isinstance(term, cv.AffAtom):
        varying = [arg for arg in term.args if not arg.is_constant()]
        if len(varying) != 1:
            return None
        term = varying[0]
    return cv.label(term)


def _refuse_nonfinite(form: BlockForm) -> None:
    probe = form.arguments(np.full(form.A.shape[1], 1e-30))
    for block, rows in form:
        numbers = [x for x in vars(block.atom).values() if isinstance(x, np.ndarray)]
        if not all(np.isfinite(x).all() for x in (probe[rows], *numbers)):
            raise ValueError(
                f"problem has NaN or infinity in the data of {block.owner!r}. "
                "Remove or impute those values."
            )
