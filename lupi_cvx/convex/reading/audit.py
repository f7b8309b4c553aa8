"""Check the reader against the user's own expressions.

Bounds are computed for the block form. They hold for the user's problem only if the two agree, and
a misreading could otherwise raise the lower bound unseen.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, Name, quotient
from ..atoms import Constraint, Linear, Nonpositive
from ..certificates.bounds import Audit
from ..form import BlockForm, gather
from . import internals as cv
from .cones import cone_of
from .squares import Factoring, factoring_error

AGREEMENT = 1e-9  # relative to the size of the sums involved
FEASIBILITY = 1e-11
SPECK = (
    16 * EPS
)  # an argument this far below zero is zero to rounding, and in a domain such as x ≥ 0


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """An expression of the user's, and the blocks that it was read into."""

    name: Name
    expression: cp.Expression
    blocks: list[int]

    def written(self, value: Array) -> Array:
        return value.ravel()

    @abstractmethod
    def read(self, form: BlockForm, t: Array, size: Array) -> tuple[Array, Array]:
        """The expression's value according to the form, and the size of the sums behind it."""

    def excess(self, form: BlockForm, value: Array) -> Array:
        """How far the user's value breaks the constraint."""
        return np.zeros(1)

    def price(self, form: BlockForm, u: Array) -> Array:
        """What a unit change in the expression does to the optimum."""
        (k,) = self.blocks
        return np.abs(u[form.rows[k]])


class TermCheck(Check):
    def read(self, form: BlockForm, t: Array, size: Array) -> tuple[Array, Array]:
        value = magnitude = 0.0
        for k in self.blocks:
            atom, rows = form.blocks[k].atom, form.rows[k]
            value += atom.value(t[rows]).sum()
            magnitude += atom.sensitivity(t[rows], size[rows]).sum()
        return np.array([form.sign * value]), np.array([magnitude])

    def price(self, form: BlockForm, u: Array) -> Array:
        return np.ones(1)


@dataclass(frozen=True, eq=False)
class RowsCheck(Check):
    kept: Array

    def written(self, value: Array) -> Array:
        return value.ravel()[self.kept]

    def read(self, form: BlockForm, t: Array, size: Array) -> tuple[Array, Array]:
        (k,) = self.blocks
        return t[form.rows[k]], form.blocks[k].atom.pooled(size[form.rows[k]])

    def excess(self, form: BlockForm, value: Array) -> Array:
        atom: Any = form.blocks[self.blocks[0]].atom
        return np.abs(atom.nearest(value) - value)


@dataclass(frozen=True, eq=False)
class BallCheck(Check):
    """The expression is ``scale · ‖t‖^power − bound``."""

    scale: float
    power: int
    bound: float

    def read(self, form: BlockForm, t: Array, size: Array) -> tuple[Array, Array]:
        rows = form.rows[self.blocks[0]]
        value, magnitude = (self.scale * np.linalg.norm(x[rows]) ** self.power for x in (t, size))
        return np.array([value - self.bound]), np.array([magnitude + self.bound])

    def excess(self, form: BlockForm, value: Array) -> Array:
        # Measured against the bound alone, so that huge cancelling entries excuse nothing.
        return np.where(value > (AGREEMENT * self.bound or np.inf), np.inf, np.maximum(value, 0))

    def price(self, form: BlockForm, u: Array) -> Array:
        (k,) = self.blocks
        return np.array([np.linalg.norm(form.blocks[k].atom.multiplier(u[form.rows[k]]))])


class Epigraph(NamedTuple):
    """A node read through its conic form, and the unknowns that stand for its value."""

    node: cp.Expression
    owner: Name
    columns: Array


@dataclass(frozen=True, eq=False)
class Reading:
    """A block form, tied to the problem that it was read from."""

    problem: cp.Problem
    form: BlockForm
    checks: list[Check]
    positions: dict[int, Array]
    epigraphs: dict[int, Epigraph]
    factorings: tuple[Factoring, ...]
    absorbs: bool
    domains: list[int]  # the blocks that hold the domain of a cost
    # The audit's own values of constant expressions, by id. The reader adds none.
    constants: dict[int, tuple[cp.Expression, Any]] = field(default_factory=dict, init=False)

    @np.errstate(all="ignore")
    def misread(self, theta: Array) -> Name | None:
        """Name a term or constraint on which the form disagrees at a random point near θ."""
        form = self.form
        spread = np.abs(theta) + quotient(form.reach or 1.0, form.column_norms, 1.0)
        # A point that far off is seldom in a domain, and outside it there is nothing to compare.
        for by in [spread, np.abs(theta) / 100] if form.has_domain.any() else [spread]:
            point = theta + by * np.random.default_rng(0).standard_normal(len(theta))
            for check, written, read, size, _ in self._compare(point, is_answer=False):
                if (np.abs(written - read) > AGREEMENT * size.max()).any():
                    return check.name
        return None

    @np.errstate(all="ignore")
    def audit(self, theta: Array) -> Audit:
        """Evaluate the user's own expressions at θ."""
        form, value, differences, factored = self.form, 0.0, [], set()
        raised = _Evaluator(self, theta.copy(), raised=True) if self.factorings else None
        for check, written, read, size, in_domain in self._compare(theta, is_answer=True):
            in_domain &= not np.isnan(written).any()
            if not (in_domain and (check.excess(form, written) <= FEASIBILITY * size).all()):
                return Audit(f"the answer breaks {check.name!r} as written")
            worst = check.written(cv.dense(raised.value(check.expression))) if raised else written
            differences.append((check, np.abs(written - read) + np.abs(worst - written)))
            if raised and _has_quad_form(check.expression):
                factored.add(check.name)
            if isinstance(check, TermCheck):
                value += form.sign * written.item()

        # A factor is multiplied into its argument's terms, which round before they can cancel.
        squares = [
            rows for b, rows in form if b.owner in factored and not isinstance(b.atom, Linear)
        ]
        rounding = form.rounding(theta) if squares else np.empty(0)

        def discrepancy(u: Array) -> float:
            seen = sum((check.price(form, u) * by).sum() for check, by in differences)
            return float(seen + sum(np.abs(u[rows]) @ rounding[rows] for rows in squares))

        return Audit("", value, discrepancy)

    def checked_form(self) -> BlockForm:
        """The form, for uses that have no status in which to report a misreading."""
        if (name := self.misread(np.zeros(self.form.A.shape[1]))) is not None:
            raise ValueError(
                f"problem's {name!r} could not be read faithfully. Write it another way."
            )
        return self.form

    @property
    def has_opaque_nodes(self) -> bool:
        """Whether some node's value can only be found by optimising."""
        return any(cv.is_opaque(epigraph.node) for epigraph in self.epigraphs.values())

    @np.errstate(all="ignore")
    def evaluated(self, theta: Array) -> tuple[Array, dict[Name, tuple[Array, Array]]]:
        """θ with each epigraph at its node's true value; and the entries outside a node's domain.

        Evaluating is no test of the domain: ``inv_pos(−1)`` comes out as −1.
        """
        evaluator, outside = _Evaluator(self, theta.copy()), {}
        for node, owner, _ in self.epigraphs.values():
            evaluator.in_domain = True
            evaluator.value(node)
            for constraint in cv.own_domain(node):
                atom, expr, _ = cone_of(constraint)  # type: ignore[misc]
                t = cv.dense(evaluator.value(expr)).ravel()
                by = np.abs(atom.nearest(t) - t)
                # An equality in a domain, such as symmetry, holds only to rounding.
                by *= by > (
                    SPECK if isinstance(atom, Nonpositive) else AGREEMENT * np.abs(theta).max()
                )
                if by.any():
                    outside[owner] = np.flatnonzero(by), by[by > 0]
            if not evaluator.in_domain:
                outside.setdefault(owner, (np.zeros(1, dtype=int), np.full(1, np.inf)))
        return evaluator.theta, outside

    @np.errstate(all="ignore")
    def conic_probe(self, theta: Array) -> tuple[BlockForm, float] | None:
        """A problem that evaluates the conic forms at a random point near θ, and a ceiling.

        An optimum above the ceiling shows a misreading. Returns None
        if there are no such forms, or the points tried leave their domains.
        """
        if not self.epigraphs or self.has_opaque_nodes:
            return None
        form, rng = self.form, np.random.default_rng(0)
        jitter = (np.abs(theta) + np.abs(theta).mean()) * rng.standard_normal(len(theta))
        for guess in (theta + jitter / 2, theta * rng.uniform(0.8, 1.25, len(theta)), 0.9 * theta):
            point, outside = self.evaluated(guess)
            if not outside:
                break
        else:
            return None
        free, slope = np.ones(len(theta), dtype=bool), np.zeros(len(theta))
        for positions in form.variables.values():
            free[positions[positions >= 0]] = False
        for node, _, columns in self.epigraphs.values():
            size = np.abs(point[columns]).max() or 1.0
            slope[columns] = (1 if node.is_convex() else -1) / size
        graphs = form.fixed(point, free).restricted(
            [
                b.atom if b.name is None and isinstance(b.atom, Constraint) else None
                for b in form.blocks
            ]
        )
        probe = graphs.extended(Linear(np.ones(1)), sp.csr_array(slope[None]), np.zeros(1))
        ceiling = float(slope @ point + 1e-6 * np.count_nonzero(slope))
        return (probe, ceiling) if np.isfinite(ceiling) else None

    def _compare(
        self, theta: Array, is_answer: bool
    ) -> list[tuple[Check, Array, Array, Array, bool]]:
        """Each check's value as written and as read, the size of its sums, and if it has one."""
        form, evaluator, written = self.form, _Evaluator(self, theta.copy()), []
        for check in self.checks:
            evaluator.in_domain = True
            value = cv.dense(evaluator.value(check.expression))
            written.append((check, check.written(value), evaluator.in_domain))
        for node, _, _ in self.epigraphs.values():
            if isinstance(node, cv.AffAtom):
                evaluator.value(node)
        t = form.arguments(evaluator.theta)
        # A part of each row's size costs no product. If it excuses a check, so would the whole.
        least, compared = np.abs(t - form.a) + np.abs(form.a), []
        sizes = cache(lambda: form.rounding(evaluator.theta) / EPS)
        for check, value, inside in written:
            read, size = check.read(form, t, least)
            miss = np.maximum(np.abs(value - read), check.excess(form, value) if is_answer else 0)
            if form.has_domain.any() or not (miss <= FEASIBILITY * size).all():
                read, size = check.read(form, t, sizes())
            if (np.abs(value - read) > FEASIBILITY * size).any():
                # Constants that cancel in the form still round as they are written.
                size = size + 8 * EPS / FEASIBILITY * evaluator.largest_addend(check.expression)
            compared.append((check, value, read, size, inside))
        return compared


class _Evaluator:
    """Evaluates expressions at θ without touching the user's variables.

    Each epigraph variable in θ is set to the true value of its node, so that the form can be
    compared with the expressions. Outside a node's domain the node takes the variable's value.
    ``raised`` moves each quadratic form by as much as factoring its matrix can.
    """

    def __init__(self, reading: Reading, theta: Array, raised: bool = False) -> None:
        self.reading, self.theta, self.in_domain, self.raised = reading, theta, True, raised
        self.known: dict[int, tuple[cp.Expression, Any]] = {}

    def value(self, expr: cp.Expression) -> Any:
        if id(expr) not in self.known:
            value = self._compute(expr)
            if self.raised and isinstance(expr, cv.QuadForm) and expr.args[1].is_constant():
                error = factoring_error(self.value(expr.args[0]), expr.args[1].value)
                value = value + (error if expr.is_convex() else -error)
            self.known[id(expr)] = expr, value  # holding it keeps its id unique
        return self.known[id(expr)][1]

    def largest_addend(self, expr: cp.Expression) -> float:
        """The largest number in the sums at the top of ``expr``."""
        if not isinstance(expr, cv.AddExpression | cv.NegExpression):
            return float(np.abs(cv.dense(self.value(expr))).max(initial=0.0))
        return max(map(self.largest_addend, expr.args))

    def _compute(self, expr: cp.Expression) -> Any:
        if id(expr) in (constants := self.reading.constants):
            return constants[id(expr)][1]
        if not expr.args and isinstance(expr, cp.Variable):
            return gather(self.theta, self.reading.positions[expr.id])
        if expr.is_constant():
            constants[id(expr)] = expr, cv.constant_value(expr)
            return constants[id(expr)][1]
        if id(expr) not in self.reading.epigraphs:
            args = [self.value(a) for a in expr.args]
            if not (self.reading.domains and _ends_at_zero(expr)):
                typed = cv.as_typed(expr) if isinstance(expr, cv.Pnorm) else expr
                return cv.dense(typed.numeric(args)).reshape(expr.shape)
            # The checker decides on the domain. Like the atom, take the nearest point of it.
            value = cv.dense(expr.numeric([np.maximum(cv.dense(x), 0) for x in args]))
            self.in_domain &= bool(np.isfinite(value).all())
            return np.reshape(value, expr.shape)
        columns = self.reading.epigraphs[id(expr)].columns
        if not cv.is_opaque(expr):
            args = [self.value(a) for a in expr.args]
            if isinstance(expr, cv.Power | cv.GeoMean | cp.entr | cp.rel_entr | cp.kl_div):
                args = [np.where((x >= -SPECK) & (x < 0), 0.0, x) for x in map(cv.dense, args)]
            true = cv.dense(cv.as_typed(expr).numeric(args)).ravel()
            inside = np.abs(true) < 1e300
            self.in_domain &= bool(inside.all())
            self.theta[columns] = np.where(inside, true, self.theta[columns])
        return self.theta[columns].reshape(expr.shape)


def _has_quad_form(expr: cp.Expression) -> bool:
    return isinstance(expr, cv.QuadForm) or any(map(_has_quad_form, expr.args))


def _ends_at_zero(node: cp.Expression) -> bool:
    """Whether the node has a value only where its arguments are not negative."""
    if isinstance(node, cv.Power):
        return node.p.value != 1 and not cv.is_even(node)
    return type(node) in (cp.log, cp.entr, cp.rel_entr, cp.kl_div)
