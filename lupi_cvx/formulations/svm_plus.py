"""Support vector machines whose slacks are a function of Z."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.data import Data
from lupi_cvx.diagnostics.collapse import svm_plus_collapse, zero_weights
from lupi_cvx.features.scaling import EPSILON
from lupi_cvx.findings import Finding
from lupi_cvx.fitting import Fit
from lupi_cvx.formulations.svm import SVM, SquaredSVM
from lupi_cvx.formulations.terms import problem, symbols, variables
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import check_positive


@dataclass(frozen=True)
class SVMPlus(Formulation):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢξᵢ`` subject to ``y∘(Xw + b) ≥ 1 − ξ`` and ``ξ = Zv + c ≥ 0``.

    This is the SVM+ of Vapnik and Vashist (2009). The slack function ``Zv + c`` becomes
    ``Fit.privileged``. Where Z cannot tell hard rows from easy ones the optimum is often
    ``w = 0``, which ``fit`` reports as the finding "collapsed". A row that ``has_Z`` marks as
    having no Z gets an ordinary slack.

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
    accepts_missing_Z = True
    C: float = 1.0
    gamma: float = 1.0
    delta: float | None = None

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)
        if self.delta is not None:
            check_positive("delta", self.delta, zero=True)

    def build(self, data: TrainingData) -> cp.Problem:
        w, b = variables(data.X, "wb")
        v, c = variables(data.Z, "vc", intercept=self.delta != 0)  # a free ζ does the work of c
        data, rest = data.split()
        C, gamma, Delta = symbols(C=self.C, gamma=self.gamma, Delta=self.delta)
        xi, residual = data.Z @ v + c, None
        terms = {"ridge": cp.sum_squares(w) / 2, "privileged_ridge": gamma / 2 * cp.sum_squares(v)}
        if Delta is not None:
            zeta = cp.Variable(xi.shape, name="zeta")
            xi, residual = xi + zeta, zeta >= 0
            terms["residual_cost"] = Delta * C * (data.weights @ zeta)
        terms["slack_cost"] = C * (data.weights @ xi)
        if rest is not None:  # rows with no Z pay the ordinary hinge
            hinge = cp.pos(1 - cp.multiply(rest.y, rest.X @ w + b))
            terms["margin_without_Z"] = C * (rest.weights @ hinge)
        margin = cp.multiply(data.y, data.X @ w + b) >= 1 - xi
        return problem(terms, {"margin": margin, "slack": xi >= 0, "residual": residual})

    def baseline(self) -> SVM:
        return SVM(self.C)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        return svm_plus_collapse(self, data, result, self.C, self.delta)

    def equivalent_weights(self, data: Data, fit: Fit) -> np.ndarray:
        """``(α + β)/C``: the row weights with which ``SVM(C)`` has the same solution as ``fit``.

        This is the equivalence of Lapin, Hein and Schiele (2014). Use the same features. The SVM
        has the same w; its optimal intercepts may fill an interval, which holds that of ``fit``.

        Parameters
        ----------
        data : Data
        fit : Fit
            The result of ``lc.fit(self, data, ...)``.

        Returns
        -------
        ndarray
            One weight for each row passed to ``Data``. A row with no Z keeps its weight.
        """
        found = fit.result.multipliers
        costs = np.add(found["margin"], found["slack"]) if "slack" in found else np.empty(0)
        total = self.C * data.weights[data.has_Z].sum()
        is_same = fit.description.startswith(f"{self}\n") and len(costs) == data.has_Z.sum()
        if not is_same or (self.delta != 0 and not np.isclose(np.sum(costs), total, 1e-4, 0)):
            raise ValueError(f"fit is not a fit of {self} to this data. Pass the same two.")
        kept, weights = data.weights.copy(), np.zeros(len(data.kept))
        # A weight of exactly zero would drop its row, and so change the features.
        kept[data.has_Z] = np.maximum(np.divide(costs, self.C), EPSILON * kept[data.has_Z])
        weights[data.kept] = kept
        return weights


@dataclass(frozen=True)
class SquaredSVMPlus(Formulation):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢξᵢ²/2`` subject to ``y∘(Xw + b) ≥ 1 − ξ`` and ``ξ = Zv + c``.

    This is the SVM+ of Li et al. (2016), with free intercepts. A slack may be negative. It
    collapses to ``w = 0`` on the same data as `SVMPlus`.

    Parameters
    ----------
    C, gamma : float
        As in `SVMPlus`.
    """

    task = "binary"
    accepts_missing_Z = True
    C: float = 1.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), (v, c) = variables(data.X, "wb"), variables(data.Z, "vc")
        data, rest = data.split()
        (C, gamma), xi = symbols(C=self.C, gamma=self.gamma), data.Z @ v + c
        terms = {
            "ridge": cp.sum_squares(w) / 2,
            "privileged_ridge": gamma / 2 * cp.sum_squares(v),
            "slack_cost": C / 2 * (data.weights @ xi**2),
        }
        if rest is not None:  # rows with no Z pay the ordinary squared hinge
            hinge = cp.pos(1 - cp.multiply(rest.y, rest.X @ w + b))
            terms["margin_without_Z"] = C / 2 * (rest.weights @ hinge**2)
        return problem(terms, {"margin": cp.multiply(data.y, data.X @ w + b) >= 1 - xi})

    def baseline(self) -> SquaredSVM:
        return SquaredSVM(self.C)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        remedy = "Use SVMPlus with a small delta, or features=Kernel('rbf')."
        return zero_weights(self, data, result, remedy)
