"""The objectives of ``SVC`` and ``SVR``, which libsvm minimizes."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.scikit_learn.kernels import Machine, coordinates
from lupi_cvx.scikit_learn.training import Statement, Training
from lupi_cvx.validation import dense


def svc(estimator: Any, training: Training) -> Statement:
    """``‖w‖²/2 + C Σ s_i max(0, 1 − y_i f_i)``, summed over the one-vs-one problems."""
    y, pairs = training.y, list(combinations(range(len(estimator.classes_)), 2))
    if len(estimator.intercept_) != len(pairs):
        raise ValueError(
            "estimator was fitted with a class whose sample weights are all zero, which libsvm "
            "drops and classes_ keeps. Fit it again without the rows of that class."
        )
    dual, machines = dense(estimator.dual_coef_), []
    support = np.split(np.arange(dual.shape[1]), np.cumsum(estimator.n_support_))
    for i, j in pairs:
        # A support vector has one coefficient for each other class, in their order.
        coefficients = np.r_[dual[j - 1, support[i]], dual[i, support[j]]]
        rows, suffix = np.flatnonzero((y == i) | (y == j)), f"_{i}_{j}" * (len(pairs) > 1)
        machines.append(Machine(rows, np.r_[support[i], support[j]], coefficients, suffix))

    def errors(rows: np.ndarray, scores: cp.Expression) -> dict[str, cp.Expression]:
        # libsvm's positive class is the first; scikit-learn turns a lone pair round.
        positive = 1 if len(pairs) == 1 else y[rows].min()
        return {"margin": 1 - cp.multiply(np.where(y[rows] == positive, 1.0, -1.0), scores)}

    weights = training.weights * estimator.class_weight_[y]
    return _statement(estimator, training, machines, weights, errors)


def svr(estimator: Any, training: Training) -> Statement:
    """``‖w‖²/2 + C Σ s_i max(0, |y_i − f_i| − ε)``."""
    y, dual = training.y, dense(estimator.dual_coef_).ravel()
    if y.shape[1] != 1:
        raise ValueError(
            f"y has {y.shape[1]} columns, but an SVR has one target. Pass the y that it was "
            "fitted on."
        )

    def errors(rows: np.ndarray, scores: cp.Expression) -> dict[str, cp.Expression]:
        low, high = y[rows, 0] - estimator.epsilon, y[rows, 0] + estimator.epsilon
        return {"tube_low": low - scores, "tube_high": scores - high}

    machine = Machine(np.arange(len(y)), np.arange(len(dual)), dual, "")
    return _statement(estimator, training, [machine], training.weights, errors)


def _statement(
    estimator: Any,
    training: Training,
    machines: list[Machine],
    weights: np.ndarray,
    errors: Callable[[np.ndarray, cp.Expression], dict[str, cp.Expression]],
) -> Statement:
    """``‖w‖²/2 + C Σ s_i max(0, error_i)`` over the machines; ``error_i ≤ 0`` if ``Cs_i = ∞``."""
    costs = weights * np.where(weights > 0, estimator.C, 0.0)
    terms, constraints = [], []
    values: dict[str, np.ndarray] = {}
    for (rows, _, _, suffix), (features, coef), intercept in zip(
        machines, coordinates(estimator, training, machines), estimator.intercept_, strict=True
    ):
        w, b = cp.Variable(len(coef), name="w" + suffix), cp.Variable(name="b" + suffix)
        values |= {w.name(): coef, b.name(): intercept}
        by_name, is_hard = errors(rows, features @ w + b), np.isinf(costs[rows])
        if is_hard.any():
            constraints += [(e[is_hard] <= 0).set_label(k + suffix) for k, e in by_name.items()]
        if (finite := np.where(is_hard, 0.0, costs[rows])).any():
            loss = cp.sum([finite @ cp.pos(error) for error in by_name.values()])
            terms.append(loss.set_label("loss" + suffix))
        terms.append((cp.sum_squares(w) / 2).set_label("penalty" + suffix))
    return cp.Problem(cp.Minimize(sum(terms)), constraints), values
