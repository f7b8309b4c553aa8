"""The objective of ``SVC``, on a factor of its Gram matrix."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from lupi_cvx.features.gram import check_symmetric, spectrum
from lupi_cvx.scikit_learn.training import Statement, Training, hinge
from lupi_cvx.validation import Matrix, as_matrix, dense, stack

ROUNDING = 1e-12  # of the largest eigenvalue
MOST_ROWS = 10_000


def svc(estimator: Any, training: Training) -> Statement:
    """``‖w‖²/2 + C Σ s_i max(0, 1 − y_i f_i)``, with a free intercept."""
    if len(estimator.classes_) != 2:
        raise ValueError(
            f"estimator is an SVC on {len(estimator.classes_)} classes, which is one-vs-one: a "
            "separate problem for each pair. Fit and verify one pair of classes at a time."
        )
    if estimator.kernel == "linear":
        features, weights = training.rows(), dense(estimator.coef_).ravel()
    else:
        features, weights = _kernel_coordinates(estimator, training)
    w, b = cp.Variable(len(weights), name="w"), cp.Variable(name="b")
    costs = estimator.C * training.weights * estimator.class_weight_[training.y]
    loss = (costs @ hinge(2.0 * training.y - 1, features @ w + b)).set_label("loss")
    penalty = (cp.sum_squares(w) / 2).set_label("penalty")
    return cp.Problem(cp.Minimize(loss + penalty)), {"w": weights, "b": estimator.intercept_[0]}


def _kernel_coordinates(estimator: Any, training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Rows Φ with ``ΦΦ' = K``, and the estimator's function in those coordinates."""
    n, dual = len(training.y), dense(estimator.dual_coef_).ravel()
    if n > MOST_ROWS:
        raise ValueError(
            f"X has {n} rows, and a kernel SVC is checked on at most {MOST_ROWS}, since its whole "
            "Gram matrix is factored. Fit and verify it on fewer rows."
        )
    if estimator.kernel == "precomputed" or callable(estimator.kernel):
        gram, support = _given_gram(estimator, training), estimator.support_
    else:
        rows, support = _with_support_vectors(estimator, training.rows())
        gram = _named_gram(estimator, rows)
    factor = _factor(estimator, gram)
    return factor[:n], factor[support].T @ dual


def _with_support_vectors(estimator: Any, X: Matrix) -> tuple[Matrix, np.ndarray]:
    """X, followed by the support vectors unless it holds them, and their row numbers."""
    vectors, support = estimator.support_vectors_, estimator.support_
    if (support < X.shape[0]).all():
        difference = sparse.csr_array(X[support]) - sparse.csr_array(vectors)
        if not difference.count_nonzero():
            return X, support
    return stack([X, vectors]), X.shape[0] + np.arange(len(support))


def _named_gram(estimator: Any, rows: Matrix) -> np.ndarray:
    gamma = estimator._gamma  # what "scale" or "auto" came to when it was fitted
    if estimator.kernel == "rbf":
        if not isinstance(rows, np.ndarray):
            rows = rows[:, np.unique(rows.indices)].toarray()
        # Distances from inner products would cancel far from the origin.
        return np.exp(-gamma * squareform(pdist(rows, "sqeuclidean")))
    inner = gamma * dense(rows @ rows.T) + estimator.coef0
    return inner**estimator.degree if estimator.kernel == "poly" else np.tanh(inner)


def _given_gram(estimator: Any, training: Training) -> np.ndarray:
    X, n = training.given_X, estimator.shape_fit_[0]
    gram = dense(as_matrix("X", estimator.kernel(X, X) if callable(estimator.kernel) else X))
    if gram.shape != (n, n) or len(training.y) != n:
        raise ValueError(
            f"X gives a Gram matrix of shape {gram.shape} and y has {len(training.y)} rows, but "
            f"the estimator was fitted on {n} rows. Pass the X and y that it was fitted on."
        )
    if callable(estimator.kernel):
        terms = gram[:, estimator.support_] * dense(estimator.dual_coef_).ravel()
        error = terms.sum(axis=1) + estimator.intercept_ - estimator.decision_function(X)
        if np.abs(error).max() > 1e-9 * (np.abs(terms).sum(axis=1).max() + 1):
            raise ValueError(
                "X is not the data that this SVC was fitted on, and with a callable kernel no "
                "other can be judged. Pass the training rows, in their order."
            )
    return gram


def _factor(estimator: Any, gram: np.ndarray) -> np.ndarray:
    name = f"estimator's kernel={estimator.kernel!r}"
    values, vectors = spectrum(name, (gram + gram.T) / 2, ROUNDING)
    check_symmetric(name, gram, ROUNDING * values[-1])
    # The negative eigenvalues show how large the rounding error is.
    real = values > max(-values[0], 0.0)
    return vectors[:, real] * np.sqrt(values[real]) if real.any() else np.zeros((len(gram), 1))
