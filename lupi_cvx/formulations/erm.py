"""Empirical risk minimization on one view, with no teacher."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import cvxpy as cp

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.diagnostics.separation import separation
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.defaults import (
    check_setting,
    radius,
)
from lupi_cvx.formulations.terms import LOSSES, REGRESSION_LOSSES, problem, risk, symbols, variables
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import check_choice, check_positive


@dataclass(frozen=True, eq=False)
class RiskMinimization(Formulation):
    """A formulation with the fields ``loss`` and ``intercept``. The loss decides the task."""

    accepts_missing_Z = True
    huber_delta: float = field(default=1.0, kw_only=True)

    if TYPE_CHECKING:  # subclasses declare these fields, so as to choose their position

        @property
        def loss(self) -> str: ...
        @property
        def intercept(self) -> bool: ...

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("intercept", self.intercept, (True, False))
        check_positive("huber_delta", self.huber_delta)

    @property
    def task(self) -> str:
        return "regression" if self.loss in REGRESSION_LOSSES else "binary"

    @property
    def link(self) -> str | None:
        return "logistic" if self.loss == "logistic" else None

    @property
    def _loss_options(self) -> dict[str, Any]:
        return {"loss": self.loss, "intercept": self.intercept, "huber_delta": self.huber_delta}


@dataclass(frozen=True)
class ConstrainedERM(RiskMinimization):
    """``min Loss(Xw + b)`` subject to ``‖w‖ ≤ radius``.

    Parameters
    ----------
    radius : float, None or "auto"
        None or infinity gives plain ERM. "auto" follows the scale of the data: see `radius`.
    loss : {"squared", "huber", "logistic", "hinge", "squared_hinge"}
        The first two are for regression and the others for two classes. ``Loss`` is the
        weighted mean over the labelled rows.
    intercept : bool
        Whether to fit b, which is never penalized.
    huber_delta : float, keyword only
        The residual at which the Huber loss turns from quadratic to linear.
    """

    radius: float | str | None = "auto"
    loss: str = "squared"
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            check_setting("radius", self.radius, infinite=True)

    def build(self, data: TrainingData) -> cp.Problem:
        w, b = variables(data.X, "wb", self.intercept)
        B = symbols(B=radius(self.radius, self.loss, data, self.intercept))
        loss = risk(self.loss, data.X @ w + b, data, self.huber_delta)
        return problem({"loss": loss}, {"ball": cp.norm(w) <= B})

    def baseline(self) -> Formulation:
        return self

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        is_free = self.loss == "logistic" and "ball" not in result.multipliers
        return separation(result, data.X, data.y, self.intercept) if is_free else []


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

    def build(self, data: TrainingData) -> cp.Problem:
        w, b = variables(data.X, "wb", self.intercept)
        gamma = symbols(gamma=self.gamma)
        loss = risk(self.loss, data.X @ w + b, data, self.huber_delta)
        return problem({"loss": loss, "ridge": gamma / 2 * cp.sum_squares(w)})

    def baseline(self) -> Formulation:
        return self

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        is_free = self.loss == "logistic" and not self.gamma
        return separation(result, data.X, data.y, self.intercept) if is_free else []
