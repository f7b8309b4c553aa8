"""Deciding whether a student that looks like ``w = 0`` is exactly that."""

from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result, solve
from lupi_cvx.convex.reading.admission import terms_of
from lupi_cvx.diagnostics.spans import well_scaled, with_ones
from lupi_cvx.findings import Finding
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix

SAME_VALUE = 1e-9  # two optimal values that differ by less than this share are taken to be equal
# Neither C nor γ enters the test of a collapse, so a path of either needs it once.
_VERDICTS: WeakKeyDictionary[TrainingData, dict[Any, bool]] = WeakKeyDictionary()


def svm_plus_collapse(
    formulation: Formulation, data: TrainingData, result: Result, C: float, delta: float | None
) -> list[Finding]:
    """The findings of SVM+ with the parameters C and Δ."""
    remedy = "Set delta (try 0.1)" if delta is None else "Lower delta"
    if delta == 0:
        remedy = "The plain SVM does the same here: balance the classes with weights"
    remedy += ", or use features=Kernel('rbf')."
    if (point := _constant_slack(data, result, C * data.weights, delta)) is None:
        return zero_weights(formulation, data, result, remedy)
    message = (
        "SVM+ collapsed to w = 0, so it predicts the larger class for every row. "
        f"No C or gamma changes this. {remedy}"
    )
    return [Finding("collapsed", message, point)]


def _constant_slack(
    data: TrainingData, result: Result, cost: np.ndarray, delta: float | None
) -> dict[str, Any] | None:
    """Return the usual collapse, where v = 0 as well, if it is optimal."""
    if data.Z is None or data.lacks_some_Z:
        return None
    # A constant student either leaves every slack at 1, or pays ζ = 2 for one whole class.
    values = {0.0: cost.sum()}
    if delta is not None:
        values |= {b: 2 * (1 + delta) * cost[data.y != b].sum() for b in (-1.0, 1.0)}
    b, bounds = min(values, key=values.__getitem__), result.certificate
    # The bounds can rule collapse out but never in: true optima come within 1e-15 of it.
    if not bounds.lower * (1 - SAME_VALUE) <= values[b] <= bounds.upper * (1 + SAME_VALUE):
        return None
    if (delta, b) not in (verdicts := _VERDICTS.setdefault(data, {})):
        found = np.array([result.multipliers.get(name, cost) for name in ("margin", "slack")])
        verdicts[delta, b] = constant_is_optimal(data.X, data.Z, data.y, cost, delta, b, found)
    if not verdicts[delta, b]:
        return None
    c = 1.0 if b == 0 and delta != 0 else 0.0
    point = {"w": np.zeros(data.X.shape[1]), "b": b, "v": np.zeros(data.Z.shape[1]), "c": c}
    point["zeta"] = 1 - data.y * b - c
    return {name: value for name, value in point.items() if name in result.values}


def constant_is_optimal(
    X: Matrix,
    Z: Matrix,
    y: np.ndarray,
    cost: np.ndarray,
    delta: float | None,
    b: float,
    guess: np.ndarray,
) -> bool:
    """Decide whether SVM+ has the optimum ``w = 0``, ``v = 0`` with intercept b of 0 or ±1.

    The slacks there are ``1 − yb``. The point is optimal exactly when multipliers exist with
    ``[X 1]'(α∘y) = 0`` and ``[Z 1]'(α + β − C) = 0`` that are complementary to it. Only the
    column spaces matter, so the test does not depend on the scale of the data, of C or of γ.
    A ``guess`` of α and β changes only the time that it takes.
    """
    cost, (alpha, beta) = cost / cost.mean(), guess / cost.mean()
    cap = np.full(len(y), np.inf) if delta is None else (1 + delta) * cost
    least_alpha = np.where(y * b < 0, cap, 0)  # ζ > 0 puts α at its cap
    most_beta = np.where(y * b > 0, cap, 0)  # ξ > 0 needs β = 0
    alpha = np.clip(alpha, least_alpha, cap)
    beta = np.clip(beta, 0, np.minimum(most_beta, cap - alpha))
    student, slack = (with_ones(well_scaled(A)) for A in (X, Z))

    def can_mend(rows: np.ndarray) -> bool:
        """Whether there are multipliers that differ from the guess only on these rows."""
        held = np.bincount(rows, minlength=len(y)) == 0
        S, T = sparse.csr_array(student[rows]).T * y[rows], sparse.csr_array(slack[rows]).T
        return linprog(
            np.zeros(2 * len(rows)),
            A_ub=sparse.hstack([sparse.eye_array(len(rows))] * 2) if b else None,
            b_ub=cap[rows] if b else None,
            A_eq=sparse.block_array([[S, None], [T, T]]),
            b_eq=np.r_[-(held * alpha * y) @ student, (cost - held * (alpha + beta)) @ slack],
            bounds=np.c_[np.r_[least_alpha[rows], 0 * rows], np.r_[cap[rows], most_beta[rows]]],
        ).success

    # A good guess needs a few rows for each equation, among those with room to move.
    room = np.minimum(alpha - least_alpha, cap - alpha) + np.minimum(beta, most_beta - beta)
    order, few = np.argsort(-room), 4 * (student.shape[1] + slack.shape[1])
    return (2 * few < len(y) and can_mend(order[:few])) or can_mend(np.arange(len(y)))


def zero_weights(
    formulation: Formulation, data: TrainingData, result: Result, remedy: str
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
            "so their direction may be noise. Standardize X and Z, or change the parameters."
        )
        return [Finding("negligible", message)]
    return []


def _optimum_at_zero(formulation: Formulation, data: TrainingData) -> dict[str, Any] | None:
    """Return an optimal point with ``w = 0``, if there is one.

    The ridge is flat at zero, so zero is optimal exactly when it stays so without the ridge. That
    test does not depend on the scale of X, and a w that helps at all helps to first order.
    """
    constant = solve(formulation.build(data.replace(X=np.zeros((len(data.y), 1)))))
    if constant.status != "optimal":
        return None
    free, dropped = data.replace(X=well_scaled(data.X)), {"ridge"}
    # The ridge on a v that is all but zero would hide a gain in the same way.
    if (
        data.Z is not None
        and constant.terms.get("privileged_ridge", np.inf) < 1e-4 * constant.value
    ):
        free, dropped = free.replace(Z=well_scaled(data.Z)), {"ridge", "privileged_ridge"}
    problem = formulation.build(free)
    terms = [term for term in terms_of(problem) if term.label not in dropped]
    least = solve(cp.Problem(cp.Minimize(sum(terms)), problem.constraints)).certificate.lower
    is_optimal = least >= constant.certificate.upper * (1 - SAME_VALUE)
    return {**constant.values, "w": np.zeros(data.X.shape[1])} if is_optimal else None


def wide_tube(epsilon: float, data: TrainingData, result: Result) -> list[Finding]:
    """The findings of a regression whose errors within ε are free."""
    if np.ptp(data.y) > 2 * epsilon:
        return []
    point = {name: np.zeros(np.shape(value)) for name, value in result.values.items()}
    message = (
        f"The targets span {np.ptp(data.y):g}, so they all fit within epsilon={epsilon:g} of one "
        "constant, and the optimum is w = 0. Lower epsilon, or rescale y."
    )
    point["b"] += (data.y.min() + data.y.max()) / 2
    return [Finding("collapsed", message, point)]
