"""Stand-ins for the inverse of a smooth problem's Hessian, from the cheapest to the exact one."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from ...arrays import Array, quotient
from ...atoms import Atom, Linear, LogSumExp, Quadratic, Zero
from ...form import BlockForm, Rows
from ...linalg.factor import Factor
from ...linalg.plans import Plan, plan
from ...linalg.systems import Weighted
from ..workspace import Workspace
from .scope import factor_time
from .settings import SMOOTH

Solve = Callable[[Array], Array]


class Rung(IntEnum):
    DIAGONAL = 0
    SAMPLE = 1  # of the rows
    UNCOUPLED = 2  # one Gram matrix for each class of a softmax
    EXACT = 3


class Preconditioners:
    """It moves to a better one once the steps taken with the last would have paid for that.

    So whatever the conditioning, the work is within a few times that of the best choice.
    """

    def __init__(self, form: BlockForm, workspace: Workspace) -> None:
        self.form, self.kernels, self.equations = form, workspace.kernels, form.mask(Zero)
        self.is_varying = not all(isinstance(f, Quadratic | Linear) for f, _ in form.costs)
        self.is_data = (form.A.widths > 1) & ~form.mask(Linear | Zero)
        self.draws = SMOOTH.rows_per_unknown * form.A.shape[1]
        self.costs = costs = self._costs()
        self.rungs = [rung for rung in Rung if rung in costs]
        # Start from the best that is cheap, or failing that from the best that is not dear.
        dear = SMOOTH.dear if self.is_varying else SMOOTH.dear_once
        cheap = [r for r in self.rungs[1:] if costs[r] <= SMOOTH.cheap]
        start = cheap[-1] if cheap else self.rungs[int(costs[self.rungs[1]] <= dear)]
        self.rungs = self.rungs[self.rungs.index(start) :]
        self.solve: Solve | None = None
        self.spent, self.age, self.total, self.distance = 0, 0, 0.0, np.inf
        self.plans: dict[bool, Plan] = {}

    @property
    def is_exact(self) -> bool:
        return self.rungs[0] is Rung.EXACT

    def at(self, t: Array, h: Array, distance: float) -> Solve | None:
        """One for a step from ``t``; None once an interior-point method would have been quicker.

        ``h`` is the curvature of each row, and ``distance`` the last step's relative gain.
        """
        self.spent, self.age = self.spent + 1, self.age + 1
        if (
            self.rungs[0] is Rung.DIAGONAL
            and self.spent == SMOOTH.survey
            and not self.form.A.panels
        ):
            # A band or a table of categories does not fill in, but it takes a while to find out.
            cost = factor_time(self.form) / self.step_time
            self.costs |= {rung: min(self.costs[rung], cost) for rung in self.rungs[1:]}
        if len(self.rungs) > 1 and self.spent > SMOOTH.patience + self.costs[self.rungs[1]]:
            self.rungs, self.solve, self.spent = self.rungs[1:], None, 0
        rung = self.rungs[0]
        if rung is Rung.EXACT:
            is_due = self.age > self.costs[rung] - SMOOTH.cheap
        else:  # one that was made near the optimum stays as good as it will get
            is_due = self.age > SMOOTH.reuse * self.costs[rung] and self.distance > SMOOTH.settled
        if self.solve is None or (self.is_varying and is_due):
            self.solve, self.age, self.distance = self._made(rung, t, h), 0, distance
            self.total += self.costs[rung]
        self.total += 1
        return self.solve if self.total < SMOOTH.budget * (self.costs[Rung.EXACT] + 3) else None

    def _made(self, rung: Rung, t: Array, h: Array) -> Solve:
        form, h = self.form, h if rung is not Rung.SAMPLE else self._sampled(h)
        if rung is Rung.DIAGONAL:
            inverse = quotient(1.0, form.A.entrywise(np.square).rmatvec(h))
            return lambda r: inverse * r

        def part(atom: Atom, rows: Rows) -> Factor:
            is_coupled = rung is Rung.EXACT and atom.dim > 1
            return atom.hessian(t[rows]) if is_coupled else Factor(np.sqrt(h[rows]))

        F = form.factor(part)
        if self.equations.any():  # they may be all that makes it definite
            F.diagonal[self.equations] = np.sqrt(h[self.is_data].sum()) / self._equation_sizes()
        if (key := bool(F.width)) not in self.plans:
            live = form.where(lambda f: not isinstance(f, Linear) and (f.dim == 1 or not key))
            self.plans[key] = plan(Weighted(form.A, F.pattern(live)), kernels=self.kernels)
        return self.plans[key].factor(Weighted(form.A, F)).step

    def _equation_sizes(self) -> Array:
        rows = self.form.A.take(np.flatnonzero(self.equations)).toarray()
        return np.linalg.norm(rows, axis=1) + 1e-100

    def _sampled(self, h: Array) -> Array:
        """Weights for an evenly spaced sample that favors the heavy rows."""
        reached = np.cumsum(h * self.is_data)
        weight = reached[-1] / self.draws
        draws = np.diff(np.floor(reached / weight), prepend=0.0)
        return np.where(self.is_data, weight * draws, h)

    def _costs(self) -> dict[Rung, float]:
        """For each rung that applies, about how many steps take as long as making it."""
        A, (m, n) = self.form.A, self.form.A.shape
        widths = A.widths[self.is_data].astype(float)
        classes = max((f.dim for f, _ in self.form.costs if isinstance(f, LogSumExp)), default=1)
        order, entries = min(len(widths), n), widths.sum()
        # In nanoseconds, for an entry of a step's two products and for one of a Gram matrix's.
        entry, flop = (0.6 / classes**0.5, 0.025) if A.panels or A.small is not None else (2.5, 4.0)
        self.step_time = step = 1e5 + 20 * m + entry * entries
        gram, cholesky = 1.5 * entries + flop * widths @ np.minimum(widths, order), order**3 / 100
        coupled = gram * classes**2 if order == n else gram + 4 * classes * order**2
        costs = {Rung.DIAGONAL: 1.0, Rung.EXACT: (coupled + cholesky) / step}
        if classes > 1:
            costs[Rung.UNCOUPLED] = (gram + cholesky) / step
        elif self.is_varying and len(widths) > 3 * self.draws:
            costs[Rung.SAMPLE] = 1 + costs[Rung.EXACT] * self.draws / len(widths)
        return costs
