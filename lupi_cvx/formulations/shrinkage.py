"""Canonical shrinkage (Kakade and Foster, 2007)."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cvxpy as cp
import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.features import CCA, Stage
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.erm import RegularizedERM
from lupi_cvx.formulations.terms import LinearModel, RiskMinimization, minimize, quadratic
from lupi_cvx.validation import check_choice

if TYPE_CHECKING:
    from lupi_cvx.convex import Result

ROUNDING = 1e-10  # a correlation this close to 0 or 1 is taken to be 0 or 1


@dataclass(frozen=True)
class CanonicalShrinkage(RiskMinimization):
    """``min Loss(X̃w + b) + Σ ((1 − λᵢ)/λᵢ) wᵢ²/2``, in the canonical coordinates X̃ of X.

    A direction is shrunk the more, the less it correlates with Z: ``λᵢ = 0`` forces ``wᵢ = 0``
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

    def prepare(self, data: Data) -> Data:
        if not data.pairs:
            data.require_Z("CanonicalShrinkage")
        return super().prepare(data)

    def stages(self, requested: list[Stage]) -> list[Stage]:
        return requested if requested and isinstance(requested[-1], CCA) else [*requested, CCA()]

    def build(self, data: Data) -> cp.Problem:
        if data.correlations is None:
            data = CCA().fit_data(data)
        lam = _correlations(data)
        f = LinearModel(data.X, self.intercept)
        loss = _white_risk(f, data) if self.closed_form else self.risk(f(data.X), data)

        shrunk, dropped = np.flatnonzero((lam > 0) & (lam < 1)), np.flatnonzero(lam == 0)
        terms, constraints = [loss], []
        if shrunk.size:
            scale = np.sqrt((1 - lam[shrunk]) / lam[shrunk])
            terms += quadratic(1, cp.multiply(scale, f.weights[shrunk]), "shrinkage")
        if dropped.size:
            constraints.append((f.weights[dropped] == 0).set_label("uncorrelated"))
        return minimize(terms, constraints)

    def baseline(self) -> Formulation:
        return RegularizedERM(**self.loss_options)

    def diagnose(self, data: Data, result: Result) -> list[Finding]:
        free = _correlations(data) == 1
        return self.diagnose_unpenalised(result, data.X[:, free], data.y) if free.any() else []


def _correlations(data: Data) -> np.ndarray:
    lam = np.asarray(data.correlations)
    return np.select([lam < ROUNDING, lam > 1 - ROUNDING], [0, 1], lam)


def _white_risk(f: LinearModel, data: Data) -> cp.Expression:
    """The squared loss as it would be on centred white rows, up to a constant."""
    s = data.weights / data.weights.sum()
    mean = 0.0 if f.intercept is None else s @ data.y
    error = f.weights - data.X.T @ (s * (data.y - mean))
    if f.intercept is not None:
        error = cp.hstack([error, f.intercept - mean])
    return (cp.sum_squares(error) / 2).set_label("loss")
