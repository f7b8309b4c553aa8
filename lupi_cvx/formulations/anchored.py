"""Distillation: a student that stays close to a teacher's scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cvxpy as cp

from lupi_cvx.data import Data
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.erm import ConstrainedERM, RegularizedERM
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import (
    LinearModel,
    RiskMinimization,
    ball,
    check_radius,
    is_unlimited,
    joined,
    minimize,
    quadratic,
    root_mean,
)
from lupi_cvx.validation import check_positive

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


@dataclass(frozen=True, eq=False)
class Distillation(Taught, RiskMinimization):
    """A formulation that limits the mean squared disagreement with a teacher."""

    if TYPE_CHECKING:

        @property
        def radius(self) -> float | None: ...

    def __post_init__(self) -> None:
        RiskMinimization.__post_init__(self)
        Taught.__post_init__(self)

    def baseline(self) -> Formulation:
        # With no ball the teacher is the only regulariser, so a ridge has to take its place.
        if is_unlimited(self.radius):
            return RegularizedERM(**self.loss_options)
        return ConstrainedERM(self.radius, **self.loss_options)

    def disagreement(self, f: LinearModel, data: Data) -> cp.Expression:
        """``(f − t)/√m`` on the m rows that the teacher scored."""
        return root_mean(joined([f(X) for X in self.scored(data)]) - data.teacher_scores)


@dataclass(frozen=True, eq=False)
class AnchoredERM(Distillation):
    """``min Loss(f) + ν·mean (f − t)²/2`` subject to ``‖w‖ ≤ radius``, for ``f = Xw + b``.

    The teacher's scores are t, and the mean runs over the labelled and unlabelled rows. On white
    features the penalty is ``ν‖w − w₀‖²/2`` plus a constant, with w₀ the transferred teacher.

    Parameters
    ----------
    teacher : formulation, fitted model, function or weight vector
        A formulation is fitted to the labelled rows of its view, and becomes ``Fit.teacher``.
        A fitted model is a ``Fit`` or a scikit-learn estimator. A function takes an array of
        rows and gives one score each. Every kind reads the raw columns.
    nu : float
        ν. Zero ignores the teacher.
    radius : float, optional
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    teacher_view : {"X", "Z"}, optional, keyword only
        Which columns the teacher reads. The default is Z where there is one, and otherwise X.
    """

    nu: float = 1.0
    radius: float | None = None
    loss: str = "squared"
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("nu", self.nu, zero=True)
        check_radius("radius", self.radius)

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X, self.intercept)
        anchor = quadratic(self.nu, self.disagreement(f, data), "anchor")
        return minimize([self.risk(f(data.X), data), *anchor], ball(f.weights, self.radius, "ball"))

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        if not is_unlimited(self.radius):
            return []
        return self.diagnose_unpenalised(
            result, data.X, data.y, self.scored(data) if self.nu else []
        )


@dataclass(frozen=True, eq=False)
class HardAnchoredERM(Distillation):
    """``min Loss(f)`` subject to ``mean (f − t)² ≤ S²`` and ``‖w‖ ≤ radius``.

    This is the reduced search space: only students near the teacher are considered. It is
    infeasible if S is below the disagreement of the closest student.

    Parameters
    ----------
    teacher, teacher_view
        As in `AnchoredERM`.
    agreement_radius : float
        S, the largest root-mean-square disagreement with the teacher.
    radius : float, optional
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    """

    agreement_radius: float = 1.0
    radius: float | None = None
    loss: str = "squared"
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("agreement_radius", self.agreement_radius)
        check_radius("radius", self.radius)

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X, self.intercept)
        near_teacher = ball(self.disagreement(f, data), self.agreement_radius, "anchor")
        small = ball(f.weights, self.radius, "ball")
        return minimize([self.risk(f(data.X), data)], near_teacher + small)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        if not is_unlimited(self.radius):
            return []
        return self.diagnose_unpenalised(result, data.X, data.y, self.scored(data))
