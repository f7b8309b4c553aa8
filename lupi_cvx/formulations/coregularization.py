"""Co-regularisation: one model for each view, trained together to agree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cvxpy as cp
import numpy as np
from scipy import sparse

from lupi_cvx.data import Data, stack
from lupi_cvx.findings import Finding, missing_minimiser, with_ones
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.erm import ConstrainedERM, RegularizedERM
from lupi_cvx.formulations.terms import (
    LinearModel,
    RiskMinimization,
    ball,
    joined,
    minimize,
    quadratic,
    root_mean,
)
from lupi_cvx.validation import Matrix, check_positive, dense

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


@dataclass(frozen=True, eq=False)
class TwoViews(RiskMinimization):
    """A formulation that fits ``f = Xw + b`` and ``g = Zv + c``, each to its own labelled rows."""

    privileged_predicts_labels = True

    def views(self, data: Data) -> tuple[LinearModel, LinearModel, list[cp.Expression]]:
        """Return f, g and their two losses."""
        name = type(self).__name__
        privileged = data.privileged_view(name)
        if not data.pairs:
            raise ValueError(
                f"{name} needs rows with both X and Z. Pass Z= or unlabelled=(X_u, Z_u)."
            )
        f = LinearModel(data.X, self.intercept, "wb")
        g = LinearModel(privileged.X, self.intercept, "vc")
        g_scores = joined([g(Z) for Z in (data.Z, data.Z_only) if Z is not None])
        return (
            f,
            g,
            [self.risk(f(data.X), data), self.risk(g_scores, privileged, "privileged_loss")],
        )

    @staticmethod
    def disagreement(f: LinearModel, g: LinearModel, data: Data) -> cp.Expression:
        """``(f − g)/√m`` on the m rows that have both views."""
        return root_mean(joined([f(X) - g(Z) for X, Z in data.pairs]))


@dataclass(frozen=True)
class CoRegularization(TwoViews):
    """``min Loss(f) + Loss(g) + γ‖w‖²/2 + γ_v‖v‖²/2 + ν·mean (f − g)²/2``.

    Here ``f = Xw + b`` and ``g = Zv + c``. The mean runs over all rows that have both views,
    labelled or not. The model g becomes ``Fit.privileged``.

    Parameters
    ----------
    gamma : float
        γ, the ridge on w.
    nu : float
        ν. Zero fits the two views separately.
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    privileged_gamma : float, optional, keyword only
        γ_v, the ridge on v. The default is ``gamma``.
    """

    gamma: float = 0.01
    nu: float = 1.0
    loss: str = "squared"
    intercept: bool = True
    privileged_gamma: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("gamma", self.gamma, zero=True)
        check_positive("privileged_gamma", self._gamma_v, zero=True)
        check_positive("nu", self.nu, zero=True)

    @property
    def _gamma_v(self) -> float:
        return self.gamma if self.privileged_gamma is None else self.privileged_gamma

    def build(self, data: Data) -> cp.Problem:
        f, g, losses = self.views(data)
        penalties = [
            *quadratic(self.gamma, f.weights, "ridge"),
            *quadratic(self._gamma_v, g.weights, "privileged_ridge"),
            *quadratic(self.nu, self.disagreement(f, g, data), "agreement"),
        ]
        return minimize(losses + penalties, [])

    def baseline(self) -> Formulation:
        return RegularizedERM(self.gamma, **self.loss_options)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        if self.loss != "logistic" or (self.gamma and self._gamma_v):
            return []

        def free(rows: Matrix, gamma: float) -> Matrix:
            return sparse.csr_array(with_ones(rows[:, :0] if gamma else rows, self.intercept))

        privileged = data.privileged_view(type(self).__name__)
        design = sparse.block_diag([free(data.X, self.gamma), free(privileged.X, self._gamma_v)])
        gaps = [
            sparse.hstack([free(X, self.gamma), -free(Z, self._gamma_v)]) for X, Z in data.pairs
        ]
        return missing_minimiser(
            dense(design) if isinstance(data.X, np.ndarray) else sparse.csr_array(design),
            np.r_[data.y, privileged.y],
            dense(stack(gaps)) if self.nu else None,
        )


@dataclass(frozen=True)
class HardCoRegularization(TwoViews):
    """``min Loss(f) + Loss(g)`` subject to ``‖w‖ ≤ B``, ``‖v‖ ≤ B_v``, ``mean (f − g)² ≤ S²``.

    Parameters
    ----------
    radius : float
        B.
    agreement_radius : float
        S, the largest root-mean-square disagreement on the rows that have both views.
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    privileged_radius : float, optional, keyword only
        B_v. The default is ``radius``.
    """

    radius: float = 1.0
    agreement_radius: float = 1.0
    loss: str = "squared"
    intercept: bool = True
    privileged_radius: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("radius", self.radius)
        check_positive("agreement_radius", self.agreement_radius)
        if self.privileged_radius is not None:
            check_positive("privileged_radius", self.privileged_radius)

    def build(self, data: Data) -> cp.Problem:
        f, g, losses = self.views(data)
        constraints = [
            *ball(f.weights, self.radius, "ball"),
            *ball(g.weights, self.privileged_radius or self.radius, "privileged_ball"),
            *ball(self.disagreement(f, g, data), self.agreement_radius, "agreement"),
        ]
        return minimize(losses, constraints)

    def baseline(self) -> Formulation:
        return ConstrainedERM(self.radius, **self.loss_options)
