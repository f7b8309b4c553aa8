"""How `SVMPlusClassifier` chooses Δ."""

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack, solve_triangular
from sklearn.utils.extmath import row_norms

from lupi_cvx.convex import Result
from lupi_cvx.convex.threads import one_thread
from lupi_cvx.data import Data
from lupi_cvx.features.scaling import EPSILON
from lupi_cvx.features.stage import Fitted
from lupi_cvx.validation import dense

LEAST_DELTA, GREATEST_DELTA = 0.002, 1.0
Scaling = Fitted  # the name in pickles from 0.1.0


@one_thread()
def safe_delta(svm: Result, raw: Data, data: Data, C: float, gamma: float) -> float:
    """``Δ = min(R²/(1 − R²), (V₀/V − 1)/2)``, from the ordinary SVM, whose value is V.

    R² is the share of that SVM's slacks that Z predicts, and the first term is kept between
    `LEAST_DELTA` and `GREATEST_DELTA`. The second rules out collapse. V₀ is the SVM objective of
    the best constant, and that of the SVM+ student is at most ``(1 + Δ)V ≤ (V + V₀)/2``.
    ``data`` is ``raw`` as the SVM's ``build`` saw it.
    """
    share = _predicted_share(svm, raw, data, C, gamma)
    trust = np.clip(share / (1 - share), LEAST_DELTA, GREATEST_DELTA)
    constant = 2 * C * min(data.weights[data.y == sign].sum() for sign in (-1, 1))
    return float(np.clip((constant / svm.certificate.upper - 1) / 2, 0, trust))


def _predicted_share(svm: Result, raw: Data, data: Data, C: float, gamma: float) -> float:
    """How well a slack function, fitted by least squares, predicts the slack of a left-out row."""
    raw, data = raw.split()[0], data.split()[0]
    X, Z = raw.X, raw.require_Z("delta='auto'")
    # A row's copy would vouch for it, so copies become one row with their total cost.
    rng = np.random.default_rng(0)
    keys = [sparse.csr_array(rows) @ rng.standard_normal((rows.shape[1], 2)) for rows in (X, Z)]
    table = np.column_stack([*keys, data.y])
    _, first, copy_of = np.unique(table, axis=0, return_index=True, return_inverse=True)
    if len(first) < 3:
        return 0.0
    slack = np.maximum(0, 1 - data.y * (data.X @ svm.values["w"] + svm.values["b"]))
    rows = dense(data.require_Z("delta='auto'")[first], "Z")
    cost = np.bincount(copy_of.ravel(), C * data.weights)
    return leave_one_out_r2(rows, slack[first], cost, gamma)


def leave_one_out_r2(rows: np.ndarray, target: np.ndarray, cost: np.ndarray, ridge: float) -> float:
    """The leave-one-out R² of ``min Σ costᵢ(rowᵢ'v + c − targetᵢ)² + ridge·‖v‖²``."""
    root, share = np.sqrt(cost), cost / cost.sum()
    A, t = root[:, None] * (rows - share @ rows), root * (target - share @ target)
    is_wide = A.shape[1] > 0.8 * len(A)
    gram = A @ A.T if is_wide else A.T @ A
    ridge = max(ridge, 1e-10 * np.trace(gram))
    gram[np.diag_indices_from(gram)] += ridge
    R = cholesky(gram.T, overwrite_a=True, check_finite=False)
    if is_wide:  # the hat matrix is I − ridge·BB'
        B = lapack.dtrtri(R, overwrite_c=True)[0]
        residual, leverage = ridge * (B @ (t @ B)), 1 - ridge * row_norms(B, squared=True)
    else:  # it is BB'
        B = solve_triangular(R, A.T, "T", overwrite_b=True, check_finite=False).T
        residual, leverage = t - B @ (t @ B), row_norms(B, squared=True)
    left_out = residual / np.maximum(1 - share - leverage, EPSILON)
    floor = 1e-6 * cost.sum()  # slacks that are only solver residue leave nothing to predict
    return float(1 - (left_out @ left_out + floor) / (t @ t + floor))
