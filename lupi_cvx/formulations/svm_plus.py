"""Support vector machines whose slacks are a function of Z."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features.scaling import EPSILON
from lupi_cvx.findings import Finding, constant_is_optimal
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.collapse import diagnose_zero_weights
from lupi_cvx.formulations.svm import SVM, FreeSlacks, SquaredSVM
from lupi_cvx.formulations.terms import LinearModel, minimize, quadratic
from lupi_cvx.validation import check_positive

if TYPE_CHECKING:
    from lupi_cvx.convex import Result
    from lupi_cvx.fitting import Fit

Parts = tuple[list[cp.Expression], list[cp.Constraint]]


class SlackFunction(Formulation):
    """A model whose slacks depend on Z. Rows with no Z keep the slacks of its baseline."""

    accepts_missing_Z = True

    @abstractmethod
    def privileged_slacks(self, f: LinearModel, data: Data) -> Parts:
        """Return the terms and constraints for rows that all have Z."""

    def build(self, data: Data) -> cp.Problem:
        if not data.lacks_some_Z:
            data.require_Z(type(self).__name__)
        f, (privileged, ordinary) = LinearModel(data.X), data.split()
        terms, constraints = (
            self.privileged_slacks(f, privileged) if len(privileged.y) else ([], [])
        )
        if len(ordinary.y):
            terms += self.baseline().slack_costs(f, ordinary, "_without_Z")
        return minimize([*quadratic(1, f.weights, "ridge"), *terms], constraints)

    @abstractmethod
    def baseline(self) -> FreeSlacks: ...


@dataclass(frozen=True)
class SVMPlus(SlackFunction):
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
    C: float = 1.0
    gamma: float = 1.0
    delta: float | None = None

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)
        if self.delta is not None:
            check_positive("delta", self.delta, zero=True)

    def privileged_slacks(self, f: LinearModel, data: Data) -> Parts:
        Z, cost = data.require_Z("SVMPlus"), self.C * data.weights
        # Where ζ costs nothing extra it does the work of c, which could then drift without bound.
        g = LinearModel(Z, intercept=self.delta != 0, names="vc")
        slack = g(Z)
        terms, constraints = quadratic(self.gamma, g.weights, "privileged_ridge"), []
        if self.delta is not None:
            zeta = cp.Variable(len(cost), name="zeta")
            slack = slack + zeta
            terms.append((self.delta * cost @ zeta).set_label("residual_cost"))
            constraints.append((zeta >= 0).set_label("residual"))
        margin = cp.multiply(data.y, f(data.X)) >= 1 - slack
        return (
            [*terms, (cost @ slack).set_label("slack_cost")],
            [margin.set_label("margin"), (slack >= 0).set_label("slack"), *constraints],
        )

    def baseline(self) -> SVM:
        return SVM(self.C)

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

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        exact = self._constant_slack(data, result) if data.has_Z.all() else []
        return exact or diagnose_zero_weights(self, data, result, self._remedy)

    def _constant_slack(self, data: Data, result: Result) -> list[Finding]:
        """The usual collapse, where v = 0 as well."""
        Z, cost = data.require_Z("SVMPlus"), self.C * data.weights
        # A constant student either leaves every slack at 1, or pays ζ = 2 for one whole class.
        values = {0.0: cost.sum()}
        if self.delta is not None:
            values |= {b: 2 * (1 + self.delta) * cost[data.y != b].sum() for b in (-1.0, 1.0)}
        b = min(values, key=values.__getitem__)
        # The bounds can rule collapse out but never in: true optima come within 1e-15 of it.
        may_collapse = result.certificate.upper >= values[b] * (1 - 1e-9)
        if may_collapse and constant_is_optimal(data.X, Z, data.y, cost, self.delta, b):
            return [self._collapsed(data, Z.shape[1], b)]
        return []

    @property
    def _remedy(self) -> str:
        remedy = "Set delta (try 0.1)" if self.delta is None else "Lower delta"
        if self.delta == 0:
            remedy = "The plain SVM does the same here: balance the classes with weights"
        return f"{remedy}, or use features=Kernel('rbf')."

    def _collapsed(self, data: Data, e: int, b: float) -> Finding:
        c = 1.0 if b == 0 and self.delta != 0 else 0.0
        point: dict[str, Any] = {"w": np.zeros(data.X.shape[1]), "b": b, "v": np.zeros(e)}
        if self.delta != 0:
            point["c"] = c
        if self.delta is not None:
            point["zeta"] = 1 - data.y * b - c
        message = (
            "SVM+ collapsed to w = 0, so it predicts one class for every row. "
            f"No C or gamma changes this. {self._remedy}"
        )
        return Finding("collapsed", message, point)


@dataclass(frozen=True)
class SquaredSVMPlus(SlackFunction):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢξᵢ²/2`` subject to ``y∘(Xw + b) ≥ 1 − ξ`` and ``ξ = Zv + c``.

    This is the SVM+ of Li et al. (2016), with free intercepts. A slack may be negative. It
    collapses to ``w = 0`` on the same data as `SVMPlus`.

    Parameters
    ----------
    C, gamma : float
        As in `SVMPlus`.
    """

    task = "binary"
    C: float = 1.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma", self.gamma)

    def privileged_slacks(self, f: LinearModel, data: Data) -> Parts:
        Z = data.require_Z("SquaredSVMPlus")
        g = LinearModel(Z, names="vc")
        cost = self.C / 2 * data.weights @ cp.square(g(Z))
        margin = cp.multiply(data.y, f(data.X)) >= 1 - g(Z)
        return (
            [*quadratic(self.gamma, g.weights, "privileged_ridge"), cost.set_label("slack_cost")],
            [margin.set_label("margin")],
        )

    def baseline(self) -> SquaredSVM:
        return SquaredSVM(self.C)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        remedy = "Use SVMPlus with a small delta, or features=Kernel('rbf')."
        return diagnose_zero_weights(self, data, result, remedy)
