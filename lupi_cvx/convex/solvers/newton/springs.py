"""A piecewise linear-quadratic form as springs, and the Newton system on the active ones."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

from ...arrays import Array, quotient
from ...atoms import Nonpositive, Piecewise, SmoothLoss
from ...form import BlockForm
from ...linalg.dual_space import DualSpace, split_rows
from ...linalg.factor import Factor
from ...linalg.kernels import Kernels
from ...linalg.plans import Plan, plan
from ...linalg.systems import System, Weighted
from .settings import ACTIVE_SET as SETTINGS
from .settings import CHOICE


class Springs:
    """One spring for each row, with the stops ``low`` and ``high``.

    Beneath the form's rows, one more anchors each of the ``free`` unknowns, which have no ridge.
    """

    def __init__(self, form: BlockForm, kernels: Kernels) -> None:
        (m, n), self.kernels, self.ridge = form.A.shape, kernels, form.ridge
        self.free = np.flatnonzero(self.ridge == 0)
        count = len(self.free)
        anchors = sp.csr_array((np.ones(count), self.free, np.arange(count + 1)), shape=(count, n))
        self.A = form.A.stacked(anchors) if count else form.A
        self.low, self.high = np.full(m + count, -np.inf), np.full(m + count, np.inf)
        self.fixed = np.zeros(m + count)  # the weights of the smooth losses
        for atom, rows in form.atoms:
            assert isinstance(atom, Piecewise)
            self.low[rows], self.high[rows] = atom.box
            self.fixed[rows] = atom.weight if isinstance(atom, SmoothLoss) else 0.0
        self.is_kink = (self.fixed == 0) & (self.low < self.high)
        self.is_kink[m:] = False
        self.kinks, self.walls = (
            np.flatnonzero(self.is_kink),
            np.flatnonzero(form.mask(Nonpositive)),
        )

        # How far a unit of force moves its own row. A row with no ridge behind it takes the mean.
        squares = form.A.entrywise(np.square)
        give = squares.matvec(quotient(1.0, self.ridge))
        yielding = give[self.kinks][give[self.kinks] > 0]
        typical = yielding.mean() if len(yielding) else 1.0
        self.give = np.maximum(give, typical * np.where(give > 0, 1e-6, 1.0))
        hold = squares.rmatvec(self.is_kink[:m] / self.give)[self.free] if count else np.zeros(0)
        uses = np.maximum(np.bincount(form.A.sparse.indices, minlength=n)[self.free], 1)
        self.hold = np.where(hold > 0, hold / uses, 1 / typical)
        self.system: System | None = None

    def weights(self, stiffness: float) -> Array:
        """σ. As the springs stiffen, the anchors slacken."""
        sigma = self.fixed.copy()
        sigma[self.kinks] = stiffness / self.give[self.kinks]
        sigma[len(self.give) :] = self.hold / min(stiffness, SETTINGS.slackest)
        return sigma

    def by_factors(
        self, h: Array, u: Array, rest: Array, t: Array, rough: bool
    ) -> tuple[Array, Array]:
        """Newton's step in θ and in ``t``, for the weights ``h`` and the forces ``u``."""
        # A stiff spring's force goes in as a stretch, so that nothing large has to cancel.
        root, is_taut = np.sqrt(h), self.is_kink & (h > 0)
        if self.system is None or not np.array_equal(root, self.system.B.F.diagonal):
            self.system = None  # so that two factors are never held at once
            self.system = self._factored(Weighted(self.A, Factor(root), rough))
        q, g = -self.A.rmatvec(np.where(is_taut, rest, u)), is_taut * root * t
        dtheta = self.system.solve(q, g)[0]
        return dtheta, self.system.B.image(dtheta)

    @cached_property
    def _pattern(self) -> Weighted:
        return Weighted(self.A, Factor(1.0 * (self.low < self.high)))

    @cached_property
    def _plan(self) -> Plan:
        return plan(self._pattern, kernels=self.kernels)

    @cached_property
    def _split(self) -> tuple[Array, Array]:
        return split_rows(self._pattern)

    def _factored(self, B: Weighted) -> System:
        order = self._plan.order
        if order > CHOICE.wide and np.count_nonzero(B.F.diagonal[self._split[1]]) < 2 * order:
            return DualSpace(B, np.ones(B.shape[1], dtype=bool), *self._split, self.kernels)
        return self._plan.factor(B)

    def by_products(self, h: Array, u: Array) -> tuple[Array, Array]:
        """The same by conjugate gradients, for sparse data whose factors would be dense."""
        n, active = self.A.shape[1], np.flatnonzero(h)
        B = sp.diags_array(np.sqrt(h[active])) @ self.A.sparse[active]
        Bt, squares = B.T, np.bincount(B.indices, B.data**2, n)
        diagonal = np.where(self.ridge > 0, self.ridge + SETTINGS.jacobi * squares, squares)
        H, M = (
            LinearOperator((n, n), lambda x: Bt @ (B @ x), dtype=float),
            sp.diags_array(1 / diagonal),
        )
        dtheta, _ = cg(H, -self.A.rmatvec(u), rtol=SETTINGS.forcing, maxiter=SETTINGS.products, M=M)
        return dtheta, self.A.matvec(dtheta)
