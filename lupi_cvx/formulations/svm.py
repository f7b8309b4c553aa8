"""Support vector machines whose slacks are free or given."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from lupi_cvx.data import Data
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.terms import LinearModel, minimize, quadratic
from lupi_cvx.validation import as_vector, check_positive


class FreeSlacks(Formulation):
    """``min ‖w‖²/2`` plus the cost of slacks that each row chooses for itself."""

    accepts_missing_Z = True

    @abstractmethod
    def slack_costs(self, f: LinearModel, data: Data, suffix: str = "") -> list[cp.Expression]:
        """Return the loss of f, as terms whose labels end in ``suffix``."""

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X)
        return minimize([*quadratic(1, f.weights, "ridge"), *self.slack_costs(f, data)], [])


@dataclass(frozen=True)
class SVM(FreeSlacks):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, 1 − yᵢ(xᵢ'w + b))``, the soft-margin SVM.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    """

    task = "binary"
    C: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def slack_costs(self, f: LinearModel, data: Data, suffix: str = "") -> list[cp.Expression]:
        slack = cp.pos(1 - cp.multiply(data.y, f(data.X)))
        return [(self.C * data.weights @ slack).set_label("margin" + suffix)]


@dataclass(frozen=True)
class SquaredSVM(FreeSlacks):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, 1 − yᵢ(xᵢ'w + b))²/2``, the SVM with squared slacks.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    """

    task = "binary"
    C: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def slack_costs(self, f: LinearModel, data: Data, suffix: str = "") -> list[cp.Expression]:
        slack = cp.pos(1 - cp.multiply(data.y, f(data.X)))
        return [(self.C / 2 * data.weights @ cp.square(slack)).set_label("margin" + suffix)]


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

    def build(self, data: Data) -> cp.Problem:
        if len(self.slacks) != len(data.kept):
            raise ValueError(f"slacks has {len(self.slacks)} rows but X has {len(data.kept)}.")
        f = LinearModel(data.X)
        margin = cp.multiply(data.y, f(data.X)) >= 1 - self.slacks[data.kept]
        return minimize(quadratic(1, f.weights, "ridge"), [margin.set_label("margin")])

    def baseline(self) -> Formulation:
        return SVM()
