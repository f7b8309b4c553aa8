"""Support vector regression, with free slacks or slacks that are functions of Z."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.collapse import diagnose_zero_weights
from lupi_cvx.formulations.svm import FreeSlacks
from lupi_cvx.formulations.svm_plus import Parts, SlackFunction
from lupi_cvx.formulations.terms import LinearModel, quadratic
from lupi_cvx.validation import check_positive

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


@dataclass(frozen=True)
class SVR(FreeSlacks):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, |yᵢ − xᵢ'w − b| − ε)``, support vector regression.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    epsilon : float
        ε ≥ 0, the half-width of the tube within which errors are free, in the units of y.
    """

    task = "regression"
    C: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("epsilon", self.epsilon, zero=True)

    def slack_costs(self, f: LinearModel, data: Data, suffix: str = "") -> list[cp.Expression]:
        cost, residual = self.C * data.weights, data.y - f(data.X)
        return [
            (cost @ cp.pos(residual - self.epsilon)).set_label("above" + suffix),
            (cost @ cp.pos(-residual - self.epsilon)).set_label("below" + suffix),
        ]

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        return _wide_tube(self.epsilon, data, result)


@dataclass(frozen=True)
class SVRPlus(SlackFunction):
    """``min ‖w‖²/2 + γ‖V‖²/2 + Σ Cᵢ(ξᵢ₁ + ξᵢ₂)`` subject to ``−ε − ξ₂ ≤ y − Xw − b ≤ ε + ξ₁``.

    This is the SVR+ of Vapnik and Vashist (2009). The two slack functions ``ξ = ZV + c ≥ 0``
    become the two columns of ``Fit.privileged``. The optimal intercepts often fill an interval,
    and ``fit`` takes the one whose mean residual is nearest zero.

    Parameters
    ----------
    C, gamma : float
        As in `SVMPlus`.
    epsilon : float
        As in `SVR`.
    """

    task = "regression"
    C: float = 1.0
    gamma: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        check_positive("gamma", self.gamma)
        self.baseline()  # checks C and epsilon

    def privileged_slacks(self, f: LinearModel, data: Data) -> Parts:
        Z, residual = data.require_Z("SVRPlus"), data.y - f(data.X)
        v, c = cp.Variable((Z.shape[1], 2), name="v"), cp.Variable(2, name="c")
        above, below = Z @ v[:, 0] + c[0], Z @ v[:, 1] + c[1]
        cost = self.C * data.weights @ (above + below)
        return (
            [*quadratic(self.gamma, v, "privileged_ridge"), cost.set_label("slack_cost")],
            [
                (residual <= self.epsilon + above).set_label("above"),
                (-residual <= self.epsilon + below).set_label("below"),
                (above >= 0).set_label("slack_above"),
                (below >= 0).set_label("slack_below"),
            ],
        )

    def baseline(self) -> SVR:
        return SVR(self.C, self.epsilon)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        remedy = "Raise gamma, so that the slack functions explain less of y, or use SVR."
        return _wide_tube(self.epsilon, data, result) or diagnose_zero_weights(
            self, data, result, remedy
        )

    def break_ties(self, data: Data, result: Result) -> dict[str, Any] | None:
        if data.lacks_some_Z:  # ordinary slacks already pin the intercept
            return None
        w, b, v, c = (result.values[name] for name in "wbvc")
        # Adding τ to b, −τ to c₁ and τ to c₂ costs nothing while both slacks stay non-negative.
        above, below = (data.Z @ v + c).min(axis=0)
        tau = np.clip(np.average(data.y - data.X @ w - b, weights=data.weights), -below, above)
        rounding = 16 * np.spacing(np.abs(np.r_[data.y, b, c]).max())
        return {"b": b + tau, "c": c + np.array([-tau, tau]) + rounding} if tau else None


def _wide_tube(epsilon: float, data: Data, result: Result) -> list[Finding]:
    if np.ptp(data.y) > 2 * epsilon:
        return []
    point = {name: np.zeros(np.shape(value)) for name, value in result.values.items()}
    message = (
        f"The targets span {np.ptp(data.y):g}, so they all fit within epsilon={epsilon:g} of one "
        "constant, and the optimum is w = 0. Lower epsilon, or rescale y."
    )
    return [Finding("collapsed", message, {**point, "b": (data.y.min() + data.y.max()) / 2})]
