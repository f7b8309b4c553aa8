"""Co-regularization: one model for each view, trained together to agree."""

from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.diagnostics.separation import joint_separation
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.defaults import check_setting, radius, views_radius
from lupi_cvx.formulations.erm import ConstrainedERM, RegularizedERM, RiskMinimization
from lupi_cvx.formulations.terms import linear, problem, risk, symbols, variables
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import check_positive


@dataclass(frozen=True)
class CoRegularization(RiskMinimization):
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
        if self.privileged_gamma is not None:
            check_positive("privileged_gamma", self.privileged_gamma, zero=True)
        check_positive("nu", self.nu, zero=True)

    def build(self, data: TrainingData) -> cp.Problem:
        other = data.privileged_view()  # its X is the labelled rows of Z
        w, b = variables(data.X, "wb", self.intercept)
        v, c = variables(other.X, "vc", self.intercept)
        f, g = linear(w, b), linear(v, c)
        gap = cp.hstack([f(X) - g(Z) for X, Z in data.require_pairs()])
        gap /= np.sqrt(gap.size)
        gamma_v = self.gamma if self.privileged_gamma is None else self.privileged_gamma
        gamma, gamma_v, nu = symbols(gamma=self.gamma, gamma_v=gamma_v, nu=self.nu)
        return problem(
            {
                "loss": risk(self.loss, f(data.X), data, self.huber_delta),
                "privileged_loss": risk(self.loss, g(other.X), other, self.huber_delta),
                "ridge": gamma / 2 * cp.sum_squares(w),
                "privileged_ridge": gamma_v / 2 * cp.sum_squares(v),
                "agreement": nu / 2 * cp.sum_squares(gap),
            }
        )

    def model(self, data: TrainingData, result: Result) -> tuple[Model, Model | None]:
        return _both_predict_y(super().model(data, result))

    def baseline(self) -> Formulation:
        return RegularizedERM(self.gamma, **self._loss_options)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        free = tuple(label not in result.multipliers for label in ("ridge", "privileged_ridge"))
        if self.loss != "logistic" or not any(free):
            return []
        return joint_separation(data, free, self.nu, self.intercept)


@dataclass(frozen=True)
class HardCoRegularization(RiskMinimization):
    """``min Loss(f) + Loss(g)`` subject to ``‖w‖ ≤ B``, ``‖v‖ ≤ B_v``, ``mean (f − g)² ≤ S²``.

    Parameters
    ----------
    radius : float or "auto"
        B. "auto" follows the scale of each view: see `radius`.
    agreement_radius : float or "auto"
        S, the largest root-mean-square disagreement on the rows that have both views. "auto" is
        three quarters of the disagreement of two separate ridge fits.
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    privileged_radius : float or "auto", optional, keyword only
        B_v. The default is ``radius``.
    """

    radius: float | str = "auto"
    agreement_radius: float | str = "auto"
    loss: str = "squared"
    intercept: bool = True
    privileged_radius: float | str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting("radius", self.radius)
        check_setting("agreement_radius", self.agreement_radius)
        if self.privileged_radius is not None:
            check_setting("privileged_radius", self.privileged_radius)

    def build(self, data: TrainingData) -> cp.Problem:
        other = data.privileged_view()  # its X is the labelled rows of Z
        w, b = variables(data.X, "wb", self.intercept)
        v, c = variables(other.X, "vc", self.intercept)
        f, g = linear(w, b), linear(v, c)
        gap = cp.hstack([f(X) - g(Z) for X, Z in data.require_pairs()])
        gap /= np.sqrt(gap.size)
        B = radius(self.radius, self.loss, data, self.intercept)
        B_v = radius(self.privileged_radius or self.radius, self.loss, other, self.intercept)
        S = self.agreement_radius
        S = views_radius(self.loss, data, self.intercept) if S == "auto" else S
        B, B_v, S = symbols(B=B, B_v=B_v, S=S)
        return problem(
            {
                "loss": risk(self.loss, f(data.X), data, self.huber_delta),
                "privileged_loss": risk(self.loss, g(other.X), other, self.huber_delta),
            },
            {
                "ball": cp.norm(w) <= B,
                "privileged_ball": cp.norm(v) <= B_v,
                "agreement": cp.norm(gap) <= S,
            },
        )

    def model(self, data: TrainingData, result: Result) -> tuple[Model, Model | None]:
        return _both_predict_y(super().model(data, result))

    def baseline(self) -> Formulation:
        return ConstrainedERM(self.radius, **self._loss_options)


def _both_predict_y(models: Any) -> tuple[Model, Model | None]:
    f, g = models
    return f, g and replace(g, classes=f.classes, link=f.link)
