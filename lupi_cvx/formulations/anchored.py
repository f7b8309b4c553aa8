"""Distillation: a student that stays close to a teacher's scores."""

import math
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.diagnostics.separation import separation
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.defaults import RIDGE, check_setting, radius, ridge, teacher_radius
from lupi_cvx.formulations.erm import ConstrainedERM, RegularizedERM, RiskMinimization
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import linear, problem, risk, symbols, variables
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import check_positive


@dataclass(frozen=True, eq=False)
class AnchoredERM(Taught, RiskMinimization):
    """``min Loss(f) + ν·mean (f − t)²/2 + γ‖w‖²/2`` subject to ``‖w‖ ≤ radius``.

    Here ``f = Xw + b``, the teacher's scores are t, and the mean runs over the labelled and
    unlabelled rows. On white features the anchor is ``ν‖w − w₀‖²/2`` plus a constant, with w₀ the
    transferred teacher.

    Parameters
    ----------
    teacher : formulation, model, function or weight vector
        A formulation or an unfitted scikit-learn model is fitted to the labelled rows of its view,
        and becomes ``Fit.teacher``. A `Fit` or a fitted model is used as it is. A function takes an
        array of rows and gives one score each. All but a formulation read the raw columns.
    nu : float
        ν. Zero ignores the teacher.
    radius : float, optional
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    teacher_view : {"X", "Z", "XZ"}, optional, keyword only
        Which columns the teacher reads; "XZ" is those of X and then of Z. The default is Z where
        there is one, and otherwise X.
    gamma : float or "auto", keyword only
        γ. "auto" is 0 unless the student could otherwise interpolate: see `ridge`.
    """

    nu: float = 1.0
    radius: float | None = None
    loss: str = "squared"
    intercept: bool = True
    gamma: float | str = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        _check(self)
        check_positive("nu", self.nu, zero=True)

    def build(self, data: TrainingData) -> cp.Problem:
        w, b = variables(data.X, "wb", self.intercept)
        f, t = linear(w, b), data.teacher_scores
        gap = cp.hstack([f(X) for X in data.scored_blocks]) - t
        gap /= np.sqrt(gap.size)
        gamma, B = ridge(self.gamma, self.radius, data), radius(self.radius, self.loss, data)
        nu, gamma, B = symbols(nu=self.nu, gamma=gamma, B=B)
        return problem(
            {
                "loss": risk(self.loss, f(data.X), data, self.huber_delta),
                "anchor": nu / 2 * cp.sum_squares(gap),
                "ridge": gamma / 2 * cp.sum_squares(w),
            },
            {"ball": cp.norm(w) <= B},
        )

    def baseline(self) -> Formulation:
        return _baseline(self)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        return _separation(self, data, result)


@dataclass(frozen=True, eq=False)
class HardAnchoredERM(Taught, RiskMinimization):
    """``min Loss(f) + γ‖w‖²/2`` subject to ``mean (f − t)² ≤ S²`` and ``‖w‖ ≤ radius``.

    This is the reduced search space: only students near the teacher are considered. It is
    infeasible if S is below the disagreement of the closest student, which the error then gives.

    Parameters
    ----------
    teacher, teacher_view, gamma
        As in `AnchoredERM`.
    agreement_radius : float or "auto"
        S, the largest root-mean-square disagreement with the teacher. "auto" is always feasible:
        it is ``√(r² + (sd(t)/4)²)``, where a ridge fit to t disagrees with it by r.
    radius : float, optional
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    """

    agreement_radius: float | str = "auto"
    radius: float | None = None
    loss: str = "squared"
    intercept: bool = True
    gamma: float | str = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        _check(self)
        check_setting("agreement_radius", self.agreement_radius)

    def build(self, data: TrainingData) -> cp.Problem:
        w, b = variables(data.X, "wb", self.intercept)
        f, t = linear(w, b), data.teacher_scores
        gap = cp.hstack([f(X) for X in data.scored_blocks]) - t
        gap /= np.sqrt(gap.size)
        B, S = radius(self.radius, self.loss, data), self.agreement_radius
        S = teacher_radius(data, B, self.intercept) if S == "auto" else S
        gamma, B, S = symbols(gamma=ridge(self.gamma, B, data), B=B, S=S)
        return problem(
            {
                "loss": risk(self.loss, f(data.X), data, self.huber_delta),
                "ridge": gamma / 2 * cp.sum_squares(w),
            },
            {"anchor": cp.norm(gap) <= S, "ball": cp.norm(w) <= B},
        )

    def baseline(self) -> Formulation:
        return _baseline(self)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        return _separation(self, data, result)


Anchored = AnchoredERM | HardAnchoredERM


def _check(anchored: Anchored) -> None:
    RiskMinimization.__post_init__(anchored)
    Taught.__post_init__(anchored)
    check_setting("gamma", anchored.gamma, zero=True)
    if anchored.radius is not None:
        check_positive("radius", anchored.radius, infinite=True)


def _baseline(anchored: Anchored) -> Formulation:
    if anchored.radius not in (None, math.inf):
        return ConstrainedERM(anchored.radius, **anchored._loss_options)
    # With no ball and no ridge the teacher is the only regularizer, so a ridge takes its place.
    gamma = RIDGE if anchored.gamma in ("auto", 0) else float(anchored.gamma)
    return RegularizedERM(gamma, **anchored._loss_options)


def _separation(anchored: Anchored, data: TrainingData, result: Result) -> list[Finding]:
    if anchored.loss != "logistic" or {"ball", "ridge"} & result.multipliers.keys():
        return []
    if "anchor" not in result.multipliers:
        return separation(result, data.X, data.y, anchored.intercept)
    if np.all(data.scored):
        return []
    return separation(result, data.X, data.y, anchored.intercept, data.scored_blocks)
