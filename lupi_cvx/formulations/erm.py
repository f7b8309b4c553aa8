"""Empirical risk minimisation on one view, with no teacher."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cvxpy as cp

from lupi_cvx.data import Data
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.terms import (
    LinearModel,
    RiskMinimization,
    ball,
    check_radius,
    is_unlimited,
    minimize,
    quadratic,
)
from lupi_cvx.validation import check_positive

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


@dataclass(frozen=True)
class ConstrainedERM(RiskMinimization):
    """``min Loss(Xw + b)`` subject to ``‖w‖ ≤ radius``.

    Parameters
    ----------
    radius : float or None
        None or infinity gives plain ERM.
    loss : {"squared", "huber", "logistic", "hinge", "squared_hinge"}
        The first two are for regression and the others for two classes. ``Loss`` is the
        weighted mean over the labelled rows.
    intercept : bool
        Whether to fit b, which is never penalised.
    huber_delta : float, keyword only
        The residual at which the Huber loss turns from quadratic to linear.
    """

    radius: float | None = 1.0
    loss: str = "squared"
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_radius("radius", self.radius)

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X, self.intercept)
        return minimize([self.risk(f(data.X), data)], ball(f.weights, self.radius, "ball"))

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        return (
            self.diagnose_unpenalised(result, data.X, data.y) if is_unlimited(self.radius) else []
        )


@dataclass(frozen=True)
class RegularizedERM(RiskMinimization):
    """``min Loss(Xw + b) + γ‖w‖²/2``.

    Parameters
    ----------
    gamma : float
        γ. Zero gives plain ERM.
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    """

    gamma: float = 0.01
    loss: str = "squared"
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("gamma", self.gamma, zero=True)

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X, self.intercept)
        return minimize(
            [self.risk(f(data.X), data), *quadratic(self.gamma, f.weights, "ridge")], []
        )

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        return [] if self.gamma else self.diagnose_unpenalised(result, data.X, data.y)
