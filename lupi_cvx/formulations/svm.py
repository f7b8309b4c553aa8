"""Support vector machines whose slacks are free or given."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from lupi_cvx.contract import Formulation
from lupi_cvx.formulations.terms import problem, symbols, variables
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import as_vector, check_positive


@dataclass(frozen=True)
class SVM(Formulation):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, 1 − yᵢ(xᵢ'w + b))``, the soft-margin SVM.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    """

    task = "binary"
    accepts_missing_Z = True
    C: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), C = variables(data.X), symbols(C=self.C)
        xi = cp.pos(1 - cp.multiply(data.y, data.X @ w + b))
        return problem({"ridge": cp.sum_squares(w) / 2, "margin": C * (data.weights @ xi)})

    def baseline(self) -> Formulation:
        return self


@dataclass(frozen=True)
class SquaredSVM(Formulation):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, 1 − yᵢ(xᵢ'w + b))²/2``, the SVM with squared slacks.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    """

    task = "binary"
    accepts_missing_Z = True
    C: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), C = variables(data.X), symbols(C=self.C)
        xi = cp.pos(1 - cp.multiply(data.y, data.X @ w + b))
        return problem({"ridge": cp.sum_squares(w) / 2, "margin": C / 2 * (data.weights @ xi**2)})

    def baseline(self) -> Formulation:
        return self


@dataclass(frozen=True, eq=False)
class OracleSVM(Formulation):
    """``min ‖w‖²/2`` subject to ``y∘(Xw + b) ≥ 1 − ξ``, with the slacks ξ given.

    Slacks that are too small make it infeasible, and the result then names rows that conflict.

    Parameters
    ----------
    slacks : array of shape (n,)
        ξ ≥ 0, one for each labelled row, by position. All zeros give the hard-margin SVM.
    """

    task = "binary"
    accepts_missing_Z = True
    slacks: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "slacks", as_vector("slacks", self.slacks))
        if self.slacks.min() < 0:
            raise ValueError(f"slacks must be >= 0, but the least is {self.slacks.min():g}.")

    def build(self, data: TrainingData) -> cp.Problem:
        if len(self.slacks) != len(data.kept):
            raise ValueError(f"slacks has {len(self.slacks)} rows but X has {len(data.kept)}.")
        (w, b), xi = variables(data.X), symbols(xi=self.slacks[data.kept])
        margin = cp.multiply(data.y, data.X @ w + b) >= 1 - xi
        return problem({"ridge": cp.sum_squares(w) / 2}, {"margin": margin})

    def baseline(self) -> Formulation:
        return SVM()
