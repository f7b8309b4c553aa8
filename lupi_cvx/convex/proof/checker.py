"""Weak duality in exact arithmetic: the one place where a bound is established.

For every θ, and every u with ``A'u = 0``, the inequality ``f(t) ≥ u't − f*(u)`` gives

    a'u − Σ f_k*(u_k)  ≤  optimum  ≤  Σ f_k(A_k θ + a_k).

The points may come from anywhere. One that does not qualify raises ``OutsideError``.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ..arrays import Array
from ..atoms import Linear
from ..form import BlockForm
from .atoms import described, exact_atom
from .base import ExactAtom, OutsideError
from .matrix import ExactMatrix
from .rationals import ZERO, exact, sum_above


class ExactForm:
    """A block form, as a minimisation, with each of its floats taken as an exact rational."""

    def __init__(self, form: BlockForm) -> None:
        _require_well_formed(form)
        self.form = form
        self.atoms = [exact_atom(block) for block in form.blocks]
        self.A, self.a = ExactMatrix.of_map(form.A), exact(form.a)
        # The linear terms are summed apart, since their exact sum can be as long as all of θ.
        weights = np.zeros(len(form.a))
        for block, rows in form:
            if type(block.atom) is Linear:
                weights[rows] = block.atom.weight
        self.cost = self.A.without_rows(weights == 0).T.matvec(exact(weights))
        self.others = self.A.without_rows(weights != 0)

    def arguments(self, theta: Array) -> Array:
        """``t = Aθ + a``, but only ``a`` in the linear terms, whose rest is ``cost'θ``."""
        return self.others.matvec(theta) + self.a

    def upper_bound(self, theta: Array) -> Fraction:
        """At least the objective at θ, which must meet every constraint."""
        t = self.arguments(theta)
        terms = self._total(lambda f, rows: f.value(t[rows]), "the point breaks {}")
        return terms + sum_above(self.cost * theta)

    def lower_bound(self, u: Array) -> Fraction:
        """At most the dual objective at u, which must be dual feasible."""
        return self._dual_value(u, lambda f, rows: f.conjugate(u[rows]))

    def check_descent_ray(self, d: Array) -> None:
        """Require that from any feasible point the objective falls without end along ``d``."""
        along = self.A.matvec(d)
        if not self._total(lambda f, rows: f.slope(along[rows]), "{} stops the ray") < 0:
            raise OutsideError("the objective does not fall along the ray")

    def check_farkas_ray(self, u: Array) -> None:
        """Require that ``u`` rules out every point.

        Any point in all the domains has ``a'u = u't``, which is at most the sum of their supports.
        """
        if not self._dual_value(u, lambda f, rows: f.support(u[rows])) > 0:
            raise OutsideError("the ray shows no contradiction")

    def _dual_value(self, u: Array, term: Callable[[ExactAtom, slice], Fraction]) -> Fraction:
        terms = self._total(term, "the multipliers of {} are out of range")
        if self.A.T.matvec(u).any():
            raise OutsideError("the equations A'u = 0 do not hold exactly")
        return -sum_above(-self.a * u) - terms

    def _total(self, term: Callable[[ExactAtom, slice], Fraction], complaint: str) -> Fraction:
        total = ZERO
        for atom, (block, rows) in zip(self.atoms, self.form, strict=True):
            try:
                total += term(atom, rows)
            except (OutsideError, OverflowError):
                raise OutsideError(complaint.format(described(block))) from None
        return total


def _require_well_formed(form: BlockForm) -> None:
    if not sum(block.atom.size for block in form.blocks) == len(form.a) == form.A.shape[0]:
        raise ValueError("result has a form whose atoms do not cover its rows. Solve it again.")
    panels = (x for panel in form.A.panels for x in (panel.left.data, panel.matrix))
    if not all(np.isfinite(x).all() for x in (form.a, form.A.sparse.data, *panels)):
        raise ValueError("result has NaN or infinity in its form. Solve the problem again.")
