"""The objectives of ``Ridge``, ``ElasticNet``, ``LogisticRegression`` and ``LinearSVC``."""

from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from lupi_cvx.scikit_learn.training import Statement, Training
from lupi_cvx.validation import dense


def ridge(estimator: Any, training: Training) -> Statement:
    """``Σ s_i ‖y_i − f_i‖² + Σ_j α_j ‖w_j‖²``, with one α for all targets or one for each."""
    model = _Model(estimator, training, training.y.shape[1])
    alpha = np.broadcast_to(np.ravel(estimator.alpha).astype(float), model.w.shape)
    penalty = cp.sum(cp.multiply(alpha, cp.square(model.w))).set_label("penalty")
    return _least_squares(model, training.y, training.weights, [penalty])


def elastic_net(estimator: Any, training: Training) -> Statement:
    """``Σ s_i ‖y_i − f_i‖² / (2 Σ s_i) + α(1 − ρ)‖w‖²/2 + αρ‖w‖₁``; ``Lasso`` has ρ = 1."""
    model = _Model(estimator, training, training.y.shape[1])
    penalties = model.penalties(estimator.l1_ratio, with_intercept=False, share=estimator.alpha)
    weights = training.weights / (2 * training.weights.sum())
    return _least_squares(model, training.y, weights, penalties)


def _least_squares(
    model: "_Model", y: np.ndarray, weights: np.ndarray, penalties: list[cp.Expression]
) -> Statement:
    loss = cp.sum(weights @ cp.square(model.scores - model.by_output(y)))
    constraints = [(model.w >= 0).set_label("positive")] if model.estimator.positive else []
    return model.statement(loss, penalties, constraints)


def logistic_regression(estimator: Any, training: Training) -> Statement:
    """``C Σ s_i ℓ_i + (1 − ρ)‖w‖²/2 + ρ‖w‖₁``, or ``Σ s_i ℓ_i`` with no penalty."""
    y, classes = training.y, len(estimator.classes_)
    model = _Model(estimator, training, 1 if classes == 2 else classes)
    weights = training.weights * _class_weights(estimator, training)[y]
    if classes == 2:
        losses = cp.logistic(cp.multiply(1.0 - 2 * y, model.scores))
    else:
        # Margins keep a small loss from being the difference of two large sums.
        losses = cp.log_sum_exp(model.margins(y), axis=1)
    penalty = getattr(estimator, "penalty", "deprecated")
    if penalty is None or np.inf == estimator.C:
        return model.statement(weights @ losses, [])
    l1_ratio = {"l2": 0.0, "l1": 1.0}.get(penalty, estimator.l1_ratio or 0.0)
    penalties = model.penalties(l1_ratio, with_intercept=estimator.solver == "liblinear")
    return model.statement(estimator.C * weights @ losses, penalties)


def linear_svc(estimator: Any, training: Training) -> Statement:
    """``C Σ s_i ℓ_i`` plus ``‖w‖²/2`` or ``‖w‖₁``, summed over the one-vs-rest problems."""
    y, classes = training.y, len(estimator.classes_)
    model = _Model(estimator, training, 1 if classes == 2 else classes)
    cost, by_class = estimator.C * training.weights, _class_weights(estimator, training)
    if estimator.multi_class == "crammer_singer":
        return _crammer_singer(model, y, cost * by_class[y])
    if classes == 2:
        signs, costs = 2.0 * y - 1, cost * by_class[y]
    else:
        # A class's weight counts only in the problem where it is the positive class.
        is_own = y[:, None] == np.arange(classes)
        signs, costs = 2.0 * is_own - 1, cost[:, None] * np.where(is_own, by_class, 1.0)
    losses = _hinge(signs, model.scores)
    losses = cp.square(losses) if estimator.loss == "squared_hinge" else losses
    penalties = model.penalties(float(estimator.penalty == "l1"), with_intercept=True)
    return model.statement(cp.sum(cp.multiply(costs, losses)), penalties)


def _crammer_singer(model: "_Model", y: np.ndarray, costs: np.ndarray) -> Statement:
    if model.w.ndim == 1:
        # coef_ is the difference of two opposite weight vectors, which halves the penalty.
        loss = costs @ _hinge(2.0 * y - 1, model.scores)
        return model.statement(loss, model.penalties(0.0, with_intercept=True, share=0.5))
    is_other = y[:, None] != np.arange(model.w.shape[1])
    loss = costs @ cp.max(model.margins(y) + is_other.astype(float), axis=1)
    return model.statement(loss, model.penalties(0.0, with_intercept=True))


def _hinge(signs: np.ndarray, scores: cp.Expression) -> cp.Expression:
    return cp.pos(1 - cp.multiply(signs, scores))


def _class_weights(estimator: Any, training: Training) -> np.ndarray:
    classes = estimator.classes_
    return compute_class_weight(
        estimator.class_weight,
        classes=classes,
        y=classes[training.y],
        sample_weight=training.weights,
    )


class _Model:
    """The scores ``Xw + b`` as variables, and the estimator's values for them."""

    def __init__(self, estimator: Any, training: Training, outputs: int) -> None:
        X, coef = training.rows(), np.atleast_2d(dense(estimator.coef_))
        if len(coef) != outputs:
            raise ValueError(
                f"y calls for {outputs} rows of coefficients, but the estimator has {len(coef)}. "
                "Pass the y that it was fitted on, with a positive weight in every class."
            )
        intercept = np.broadcast_to(estimator.intercept_, outputs)
        self.estimator = estimator
        self.values = {"w": self.by_output(coef.T)}
        self.w, self.b = cp.Variable(self.values["w"].shape, name="w"), None
        self.scores = X @ self.w
        if estimator.fit_intercept:
            self.values["b"] = self.by_output(intercept)
            self.b = cp.Variable(self.values["b"].shape, name="b")
            self.scores += self.b if outputs == 1 else cp.outer(np.ones(X.shape[0]), self.b)
        elif intercept.any():
            raise ValueError("estimator has fit_intercept=False and an intercept. Fit it again.")

    @staticmethod
    def by_output(array: np.ndarray) -> np.ndarray:
        """Drop the last axis if there is only one output."""
        return array[..., 0] if array.shape[-1] == 1 else array

    def margins(self, y: np.ndarray) -> cp.Expression:
        """Each class's score less that of the row's own class."""
        rows = np.indices(self.scores.shape)[0]
        return self.scores - self.scores[rows, y[rows]]

    def penalties(
        self, l1_ratio: float, with_intercept: bool, share: float = 1.0
    ) -> list[cp.Expression]:
        """liblinear's intercept is the weight of a constant column, and is penalized as one."""
        weights = cp.vec(self.w, order="C")
        if with_intercept and self.b is not None:
            scaled = cp.vec(self.b, order="C") / self.estimator.intercept_scaling
            weights = cp.hstack([weights, scaled])
        l2 = (share * (1 - l1_ratio) / 2 * cp.sum_squares(weights)).set_label("penalty")
        l1 = (share * l1_ratio * cp.norm1(weights)).set_label("l1_penalty")
        return [term for term, used in ((l2, l1_ratio < 1), (l1, l1_ratio > 0)) if used]

    def statement(
        self,
        loss: cp.Expression,
        penalties: list[cp.Expression],
        constraints: list[cp.Constraint] | None = None,
    ) -> Statement:
        objective = cp.Minimize(sum(penalties, loss.set_label("loss")))
        return cp.Problem(objective, constraints), self.values
