"""Support vector regression, with free slacks or slacks that are functions of Z."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.diagnostics.collapse import wide_tube, zero_weights
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.defaults import check_setting, cost_and_tube
from lupi_cvx.formulations.terms import problem, symbols, variables
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import check_positive


@dataclass(frozen=True)
class SVR(Formulation):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, |yᵢ − xᵢ'w − b| − ε)``, support vector regression.

    Parameters
    ----------
    C : float or "auto"
        Row i costs ``Cᵢ = C · weights[i]``. "auto" is the standard deviation of y.
    epsilon : float or "auto"
        ε ≥ 0, the half-width of the tube within which errors are free, in the units of y. "auto"
        is the median absolute deviation of a ridge fit's residuals.
    """

    task = "regression"
    accepts_missing_Z = True
    C: float | str = "auto"
    epsilon: float | str = "auto"

    def __post_init__(self) -> None:
        check_setting("C", self.C)
        check_setting("epsilon", self.epsilon, zero=True)

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), (C, epsilon) = variables(data.X), cost_and_tube(self.C, self.epsilon, data)
        (C, epsilon), error = symbols(C=C, epsilon=epsilon), data.y - (data.X @ w + b)
        return problem(
            {
                "ridge": cp.sum_squares(w) / 2,
                "above": C * (data.weights @ cp.pos(error - epsilon)),
                "below": C * (data.weights @ cp.pos(-error - epsilon)),
            }
        )

    def baseline(self) -> Formulation:
        return self

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        # The default tube holds every target only if they are all equal, as one of width 0 does.
        return wide_tube(0.0 if isinstance(self.epsilon, str) else self.epsilon, data, result)


@dataclass(frozen=True)
class SVRPlus(Formulation):
    """``min ‖w‖²/2 + γ‖V‖²/2 + Σ Cᵢ(ξᵢ₁ + ξᵢ₂)`` subject to ``−ε − ξ₂ ≤ y − Xw − b ≤ ε + ξ₁``.

    This is the SVR+ of Vapnik and Vashist (2009). The two slack functions ``ξ = ZV + c ≥ 0``
    become the two columns of ``Fit.privileged``. The optimal intercepts often fill an interval,
    and ``fit`` takes the one whose mean residual is nearest zero.

    Parameters
    ----------
    C, epsilon : float or "auto"
        As in `SVR`.
    gamma : float
        As in `SVMPlus`.
    """

    task = "regression"
    accepts_missing_Z = True
    C: float | str = "auto"
    gamma: float = 1.0
    epsilon: float | str = "auto"

    def __post_init__(self) -> None:
        check_positive("gamma", self.gamma)
        self.baseline()  # checks C and epsilon

    def build(self, data: TrainingData) -> cp.Problem:
        e, (w, b) = data.require_Z(type(self).__name__).shape[1], variables(data.X)
        C, epsilon = cost_and_tube(self.C, self.epsilon, data)
        if np.ptp(data.y) <= 2 * epsilon:  # every slack is zero, so there is nothing to learn
            return self.baseline().build(data)
        data, rest = data.split()
        C, gamma, epsilon = symbols(C=C, gamma=self.gamma, epsilon=epsilon)
        # In b and c the problem is flat along a diagonal, where the Newton method stalls on
        # kernels. In b and the tube's edges (b + c₁, b − c₂) it is flat along b alone.
        v, edges = cp.Variable((e, 2), name="v"), cp.Variable(2, name="edges")
        top, bottom = data.Z @ v[:, 0] + edges[0], edges[1] - data.Z @ v[:, 1]
        terms = {
            "ridge": cp.sum_squares(w) / 2,
            "privileged_ridge": gamma / 2 * cp.sum_squares(v),
            "slack_cost": C * (data.weights @ (top - bottom)),
        }
        if rest is not None:  # rows with no Z pay the ordinary loss
            error = rest.y - (rest.X @ w + b)
            terms["above_without_Z"] = C * (rest.weights @ cp.pos(error - epsilon))
            terms["below_without_Z"] = C * (rest.weights @ cp.pos(-error - epsilon))
        residual = data.y - data.X @ w
        tube = {"above": residual <= top + epsilon, "below": residual >= bottom - epsilon}
        return problem(terms, tube | {"slack_above": top >= b, "slack_below": bottom <= b})

    def model(self, data: TrainingData, result: Result) -> Model | tuple[Model, Model | None]:
        if "v" not in result.values:
            return super().model(data, result)
        w, b, v, edges = (result.values[name] for name in ("w", "b", "v", "edges"))
        highest, lowest = edges + np.array([(data.Z @ x).min() for x in v.T]) * [1, -1]
        # Any b between the two edges of the tube is optimal, unless ordinary slacks pin it.
        if lowest < highest and not data.lacks_some_Z:
            b = np.clip(np.average(data.y - data.X @ w, weights=data.weights), lowest, highest)
        return Model(w, b, data.classes), Model(v, (edges - b) * [1, -1])

    def baseline(self) -> SVR:
        return SVR(self.C, self.epsilon)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        remedy = "Raise gamma, so that the slack functions explain less of y, or use SVR."
        # The test builds again on other columns, where "auto" would be another tube.
        fixed = replace(self, epsilon=cost_and_tube(self.C, self.epsilon, data)[1])
        return self.baseline().diagnose(data, result) or zero_weights(fixed, data, result, remedy)
