"""Deciding whether a student that looks like ``w = 0`` is exactly that."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.convex import Result, solve
from lupi_cvx.data import Data
from lupi_cvx.findings import Finding, well_scaled
from lupi_cvx.formulations.base import Formulation
from lupi_cvx.formulations.terms import minimize

SAME_VALUE = 1e-9  # two optimal values that differ by less than this share are taken to be equal


def diagnose_zero_weights(
    formulation: Formulation, data: Data, result: Result, remedy: str
) -> list[Finding]:
    """The findings of a formulation whose term "ridge" is ``‖w‖²/2``, if its w is near zero."""
    w, bounds = result.values["w"], result.certificate
    # The ridge gives ‖w − w*‖²/2 ≤ upper − lower, which usually rules out w* = 0.
    if w @ w / 2 > bounds.upper - bounds.lower:
        return []
    if (point := _optimum_at_zero(formulation, data)) is not None:
        message = (
            f"{type(formulation).__name__} collapsed to w = 0, so it makes one prediction for "
            f"every row. {remedy}"
        )
        return [Finding("collapsed", message, point)]
    # Large columns make a tiny w matter.
    if result.status == "optimal" and np.ptp(data.X @ w) < 1e-3 * np.ptp(data.y) / 2:
        message = (
            "The student's weights are too small for the certificate to tell them from zero, "
            "so their direction may be noise. Standardise X and Z, or change the parameters."
        )
        return [Finding("negligible", message)]
    return []


def _optimum_at_zero(formulation: Formulation, data: Data) -> dict[str, Any] | None:
    """Return an optimal point with ``w = 0``, if there is one.

    The ridge is flat at zero, so zero is optimal exactly when it stays so without the ridge. That
    test does not depend on the scale of X, and a w that helps at all helps to first order.
    """
    constant = solve(formulation.build(data.replace(X=np.zeros((len(data.y), 1)))))
    if constant.status != "optimal":
        return None
    free, dropped = data.replace(X=well_scaled(data.X)), {"ridge"}
    # The ridge on a v that is all but zero would hide a gain in the same way.
    if data.Z is not None and constant.terms["privileged_ridge"] < 1e-4 * constant.value:
        free, dropped = free.replace(Z=well_scaled(data.Z)), {"ridge", "privileged_ridge"}
    problem = formulation.build(free)
    terms = [term for term in _terms(problem.objective.expr) if term.label not in dropped]
    least = solve(minimize(terms, problem.constraints)).certificate.lower
    is_optimal = least >= constant.certificate.upper * (1 - SAME_VALUE)
    return {**constant.values, "w": np.zeros(data.X.shape[1])} if is_optimal else None


def _terms(total: cp.Expression) -> list[cp.Expression]:
    return [total] if total.label else [term for part in total.args for term in _terms(part)]
