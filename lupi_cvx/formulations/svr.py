"""Support vector regression, with free slacks or slacks that are functions of Z."""

from __future__ import annotations

from collections.abc import Mapping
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

    def build(self, data: Data) -> cp.Problem:
        # If the tube holds every target, all slacks are zero and there is no function to learn.
        if data.Z is not None and np.ptp(data.y) <= 2 * self.epsilon:
            return self.baseline().build(data)
        return super().build(data)

    def privileged_slacks(self, f: LinearModel, data: Data) -> Parts:
        Z, cost = data.require_Z("SVRPlus"), self.C * data.weights
        # With the tube's edges (b + c₁, b − c₂) as variables, the problem is flat
        # along b alone, and scaling can keep it from spoiling the others.
        v, edges = cp.Variable((Z.shape[1], 2), name="v"), cp.Variable(2, name="edges")
        top, bottom = Z @ v[:, 0] + edges[0], edges[1] - Z @ v[:, 1]
        residual, slacks = data.y - data.X @ f.weights, cost @ (top - bottom)
        return (
            [*quadratic(self.gamma, v, "privileged_ridge"), slacks.set_label("slack_cost")],
            [
                (residual <= top + self.epsilon).set_label("above"),
                (residual >= bottom - self.epsilon).set_label("below"),
                (top >= f.intercept).set_label("slack_above"),
                (bottom <= f.intercept).set_label("slack_below"),
            ],
        )

    def privileged_intercept(self, values: Mapping[str, Any]) -> Any:
        return (values["edges"] - values["b"]) * [1, -1]

    def baseline(self) -> SVR:
        return SVR(self.C, self.epsilon)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        remedy = "Raise gamma, so that the slack functions explain less of y, or use SVR."
        return _wide_tube(self.epsilon, data, result) or diagnose_zero_weights(
            self, data, result, remedy
        )

    def break_ties(self, data: Data, result: Result) -> dict[str, Any] | None:
        if data.lacks_some_Z or "v" not in result.values:  # ordinary slacks pin the intercept
            return None
        w, v, edges = (result.values[name] for name in ("w", "v", "edges"))
        # Any b between the two edges of the tube leaves both slacks non-negative.
        highest, lowest = edges + (data.Z @ v).min(axis=0) * [1, -1]
        rounding = 1e-12 * np.abs(np.r_[data.y, edges]).max()
        if highest - lowest <= 2 * rounding:
            return None
        unbiased = np.average(data.y - data.X @ w, weights=data.weights)
        return {"b": np.clip(unbiased, lowest + rounding, highest - rounding)}


def _wide_tube(epsilon: float, data: Data, result: Result) -> list[Finding]:
    if np.ptp(data.y) > 2 * epsilon:
        return []
    point = {name: np.zeros(np.shape(value)) for name, value in result.values.items()}
    message = (
        f"The targets span {np.ptp(data.y):g}, so they all fit within epsilon={epsilon:g} of one "
        "constant, and the optimum is w = 0. Lower epsilon, or rescale y."
    )
    point["b"] += (data.y.min() + data.y.max()) / 2
    return [Finding("collapsed", message, point)]
