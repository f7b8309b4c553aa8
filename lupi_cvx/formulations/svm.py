"""Support vector machines whose slacks are free, given, or a function of Z."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.findings import Finding, constant_is_optimal
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.terms import LinearModel, minimize, quadratic
from lupi_cvx.validation import as_vector, check_positive

if TYPE_CHECKING:
    from lupi_cvx.convex import Result


@dataclass(frozen=True)
class SVM(Formulation):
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

    def build(self, data: Data) -> cp.Problem:
        f = LinearModel(data.X)
        hinge = self.C * data.weights @ cp.pos(1 - cp.multiply(data.y, f(data.X)))
        return minimize([*quadratic(1, f.weights, "ridge"), hinge.set_label("margin")], [])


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


@dataclass(frozen=True)
class SVMPlus(Formulation):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢξᵢ`` subject to ``y∘(Xw + b) ≥ 1 − ξ`` and ``ξ = Zv + c ≥ 0``.

    This is the SVM+ of Vapnik and Vashist (2009). The slack function ``Zv + c`` becomes
    ``Fit.privileged``. Where Z cannot tell hard rows from easy ones the optimum is often
    ``w = 0``, which ``fit`` reports as the finding "collapsed".

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    gamma : float
        γ, the ridge on the slack function.
    delta : float, optional
        Δ. Lets each slack exceed the slack function, ``ξ = Zv + c + ζ`` with ``ζ ≥ 0``, at the
        further cost ``Δ Σ Cᵢζᵢ``. Zero gives the SVM, and a large Δ the plain SVM+.
    """

    task = "binary"
    C: float = 1.0
    gamma: float = 1.0
    delta: float | None = None

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)
        if self.delta is not None:
            check_positive("delta", self.delta, zero=True)

    def build(self, data: Data) -> cp.Problem:
        Z, cost = data.require_Z("SVMPlus"), self.C * data.weights
        # Where ζ costs nothing extra it does the work of c, which could then drift without bound.
        f, g = LinearModel(data.X), LinearModel(Z, intercept=self.delta != 0, names="vc")
        slack = g(Z)
        terms = quadratic(1, f.weights, "ridge")
        terms += quadratic(self.gamma, g.weights, "privileged_ridge")
        constraints = []
        if self.delta is not None:
            zeta = cp.Variable(len(cost), name="zeta")
            slack = slack + zeta
            terms.append((self.delta * cost @ zeta).set_label("residual_cost"))
            constraints.append((zeta >= 0).set_label("residual"))
        margin = cp.multiply(data.y, f(data.X)) >= 1 - slack
        return minimize(
            [*terms, (cost @ slack).set_label("slack_cost")],
            [margin.set_label("margin"), (slack >= 0).set_label("slack"), *constraints],
        )

    def baseline(self) -> Formulation:
        return SVM(self.C)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        Z, cost = data.require_Z("SVMPlus"), self.C * data.weights
        # A constant student either leaves every slack at 1, or pays ζ = 2 for one whole class.
        values = {0.0: cost.sum()}
        if self.delta is not None:
            values |= {b: 2 * (1 + self.delta) * cost[data.y != b].sum() for b in (-1.0, 1.0)}
        b = min(values, key=values.__getitem__)
        bounds = result.certificate
        # The bounds can rule collapse out but never in: true optima come within 1e-15 of it.
        may_collapse = bounds.upper >= values[b] * (1 - 1e-9)
        if may_collapse and constant_is_optimal(data.X, Z, data.y, cost, self.delta, b):
            return [self._collapsed(data, Z.shape[1], b)]
        # The ridge gives ‖w − w*‖²/2 ≤ upper − lower. Large columns make a tiny w matter, though.
        w = result.values["w"]
        is_tiny = w @ w / 2 <= bounds.upper - bounds.lower and np.ptp(data.X @ w) < 1e-3
        if result.status == "optimal" and is_tiny:
            message = (
                "The student's weights are too small for the certificate to tell them from zero, "
                "so their direction may be noise. Standardise X and Z, or change C, gamma or delta."
            )
            return [Finding("negligible", message)]
        return []

    def _collapsed(self, data: Data, e: int, b: float) -> Finding:
        c = 1.0 if b == 0 and self.delta != 0 else 0.0
        point: dict[str, Any] = {"w": np.zeros(data.X.shape[1]), "b": b, "v": np.zeros(e)}
        if self.delta != 0:
            point["c"] = c
        if self.delta is not None:
            point["zeta"] = 1 - data.y * b - c
        remedy = "Set delta (try 0.1)" if self.delta is None else "Lower delta"
        if self.delta == 0:
            remedy = "The plain SVM does the same here: balance the classes with weights"
        message = (
            "SVM+ collapsed to w = 0, so it predicts one class for every row. "
            f"No C or gamma changes this. {remedy}, or use features=Kernel('rbf')."
        )
        return Finding("collapsed", message, point)
