"""How `SVMPlusClassifier` chooses Δ."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from lupi_cvx.data import Data
from lupi_cvx.features.scaling import EPSILON
from lupi_cvx.features.stage import Fitted
from lupi_cvx.fitting import Fit
from lupi_cvx.training import training_data
from lupi_cvx.validation import Matrix, dense

LEAST_DELTA, GREATEST_DELTA = 0.002, 1.0
Scaling = Fitted  # the name in pickles from 0.1.0


def safe_delta(svm: Fit, data: Data, C: float, gamma: float) -> float:
    """``Δ = min(R²/(1 − R²), (V₀/V − 1)/2)``, from the ordinary SVM, whose value is V.

    R² is the share of that SVM's slacks that Z predicts, and the first term is kept between
    `LEAST_DELTA` and `GREATEST_DELTA`. The second rules out collapse. V₀ is the SVM objective of
    the best constant, and that of the SVM+ student is at most ``(1 + Δ)V ≤ (V + V₀)/2``.
    """
    data = training_data(data, "binary")
    share = _predicted_share(svm, data, C, gamma)
    trust = np.clip(share / (1 - share), LEAST_DELTA, GREATEST_DELTA)
    constant = 2 * C * min(data.weights[data.y == sign].sum() for sign in (-1, 1))
    return float(np.clip((constant / svm.result.certificate.upper - 1) / 2, 0, trust))


def _predicted_share(svm: Fit, data: Data, C: float, gamma: float) -> float:
    """How well a slack function, fitted by least squares, predicts the slack of a left-out row."""
    data = data.split()[0]
    X, Z = data.X, data.require_Z("delta='auto'")
    # A row's copy would vouch for it, so copies become one row with their total cost.
    rng = np.random.default_rng(0)
    keys = [sparse.csr_array(rows) @ rng.standard_normal((rows.shape[1], 2)) for rows in (X, Z)]
    table = np.column_stack([*keys, data.y])
    _, first, copy_of = np.unique(table, axis=0, return_index=True, return_inverse=True)
    if len(first) < 3:
        return 0.0
    slack = np.maximum(0, 1 - data.y[first] * svm.decision_function(X[first]))
    features: Matrix = Z[first]
    for stage in svm.features:
        features = stage.transform_privileged(features)
    return leave_one_out_r2(
        dense(features, "Z"), slack, np.bincount(copy_of.ravel(), C * data.weights), gamma
    )


def leave_one_out_r2(rows: np.ndarray, target: np.ndarray, cost: np.ndarray, ridge: float) -> float:
    """The leave-one-out R² of ``min Σ costᵢ(rowᵢ'v + c − targetᵢ)² + ridge·‖v‖²``."""
    root, share = np.sqrt(cost), cost / cost.sum()
    A, t = root[:, None] * (rows - share @ rows), root * (target - share @ target)
    if A.shape[1] > len(A):
        A = np.linalg.qr(A.T).R.T  # only AA' matters
    gram = A.T @ A
    gram[np.diag_indices_from(gram)] += max(ridge, 1e-10 * np.trace(gram))
    solved = cho_solve(cho_factor(gram), A.T)
    leverage = share + np.einsum("ij,ji->i", A, solved)
    left_out = (t - A @ (solved @ t)) / np.maximum(1 - leverage, EPSILON)
    floor = 1e-6 * cost.sum()  # slacks that are only solver residue leave nothing to predict
    return float(1 - (left_out @ left_out + floor) / (t @ t + floor))
