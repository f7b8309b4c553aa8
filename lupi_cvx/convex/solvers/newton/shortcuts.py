"""Cheaper Hessians for tall problems that are smooth throughout."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...atoms import Entropic
from ...form import BlockForm
from ...linalg.plans import Plan
from ...linalg.systems import System, Weighted

ROWS_PER_UNKNOWN = 80  # in a sample
MOST_SAMPLED = 4


class Shortcuts:
    """Far from the optimum a sample of rows will do; near it, the last Hessian will.

    ``miss`` is about the share of the Newton decrement that the latest shortcut leaves behind.
    """

    def __init__(self, form: BlockForm, allowed: bool) -> None:
        self.curved = form.mask(Entropic)
        self.atoms = [(atom, rows) for atom, rows in form.atoms if isinstance(atom, Entropic)]
        self.stride = np.count_nonzero(self.curved) // (ROWS_PER_UNKNOWN * form.A.shape[1] + 1)
        self.allowed = allowed and self.curved.any() and form.A.small is None
        self.exact: tuple[System, Array] | None = None
        self.samples, self.reuses, self.miss = 0, 0, 0.0

    def factor(self, plan: Plan, B: Weighted, t: Array, closeness: float) -> System:
        """Factor the Hessian at ``t``, or something near enough to it."""
        self.miss = 0.0
        if not self.allowed:
            return plan.factor(B)
        if self.stride > 2 and not B.F.width and closeness > 2e-3 and self.samples < MOST_SAMPLED:
            self.samples += 1
            self.miss = 1 / ROWS_PER_UNKNOWN
            return plan.factor(replace(B, F=replace(B.F, diagonal=B.F.diagonal * self._sample(B))))
        if self.exact is not None and self.reuses < 3:
            # A logit that has moved by δ changes its curvature by a factor of at most exp δ.
            moved = np.concatenate([atom.shift(t[r] - self.exact[1][r]) for atom, r in self.atoms])
            if moved.max() < 0.5:
                self.reuses += 1
                self.miss = float(np.mean(moved**2))
                return self.exact[0]
        self.exact, self.reuses = (plan.factor(B), t), 0
        return self.exact[0]

    def _sample(self, B: Weighted) -> Array:
        """Row weights for a sample that favours the heavy rows, unbiased for the Hessian."""
        heft = self.curved * B.F.diagonal**2
        chance = np.minimum(heft / heft[self.curved].mean() / self.stride, 1)
        chosen = np.random.default_rng(self.samples).random(len(heft)) < chance
        return np.where(self.curved, chosen / np.sqrt(np.maximum(chance, 1e-300)), 1.0)
