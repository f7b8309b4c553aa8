"""Canonical shrinkage (Kakade and Foster, 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.data import Data
from lupi_cvx.diagnostics.separation import separation
from lupi_cvx.features import CCA, Stage
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.erm import RegularizedERM, RiskMinimization
from lupi_cvx.formulations.terms import problem, risk, variables
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData, training_data
from lupi_cvx.validation import check_choice

ROUNDING = 1e-10  # a correlation this close to 0 or 1 is taken to be 0 or 1


@dataclass(frozen=True)
class CanonicalShrinkage(RiskMinimization):
    """``min Loss(X̃w + b) + Σ ((1 − λᵢ)/λᵢ) wᵢ²/2``, in the canonical coordinates X̃ of X.

    The less a direction correlates with Z, the more it is shrunk: ``λᵢ = 0`` forces ``wᵢ = 0``
    and ``λᵢ = 1`` leaves it free. ``CCA()`` is applied unless the features already end in a CCA.

    Parameters
    ----------
    loss, intercept, huber_delta
        As in `ConstrainedERM`.
    closed_form : bool, keyword only
        Take ``X̃'X̃/n`` to be I in the squared loss, which gives ``w = λ∘(X̃'(y − ȳ)/n)``, ``b = ȳ``.
    """

    loss: str = "squared"
    intercept: bool = True
    closed_form: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("closed_form", self.closed_form, (True, False))
        if self.closed_form and self.loss != "squared":
            raise ValueError(f"closed_form needs loss='squared', got loss={self.loss!r}.")

    def _prepare(self, data: Data, stages: Sequence[Stage] = (), **options: Any) -> TrainingData:
        if not data.pairs:
            data.require_Z(type(self).__name__)
        data = training_data(data, self.task, stages)
        return data if data.correlations is not None else training_data(data, self.task, [CCA()])

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), lam = variables(data.X, "wb", self.intercept), _correlations(data)
        if self.closed_form:
            terms = {"loss": _white_risk(w, b, data)}
        else:
            terms = {"loss": risk(self.loss, data.X @ w + b, data, self.huber_delta)}
        shrunk, dropped = np.flatnonzero((lam > 0) & (lam < 1)), np.flatnonzero(lam == 0)
        if shrunk.size:
            scale = np.sqrt((1 - lam[shrunk]) / lam[shrunk])
            terms["shrinkage"] = cp.sum_squares(cp.multiply(scale, w[shrunk])) / 2
        return problem(terms, {"uncorrelated": w[dropped] == 0 if dropped.size else None})

    def model(self, data: TrainingData, result: Result) -> Model:
        # The closed form holds only sums over the rows, where the default finds no scores.
        return Model(result.values["w"], result.values.get("b", 0.0), data.classes)

    def baseline(self) -> Formulation:
        return RegularizedERM(**self._loss_options)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        free = _correlations(data) == 1
        if self.loss != "logistic" or not free.any():
            return []
        return separation(result, data.X[:, free], data.y, self.intercept)


def _correlations(data: TrainingData) -> np.ndarray:
    lam = np.asarray(data.correlations)
    return np.select([lam < ROUNDING, lam > 1 - ROUNDING], [0, 1], lam)


def _white_risk(w: cp.Variable, b: Any, data: Data) -> cp.Expression:
    """The squared loss as it would be on centred white rows, up to a constant."""
    s, has_b = data.weights / data.weights.sum(), isinstance(b, cp.Variable)
    mean = s @ data.y if has_b else 0.0
    error = w - data.X.T @ (s * (data.y - mean))
    return cp.sum_squares(cp.hstack([error, b - mean]) if has_b else error) / 2
