"""Hard but ordinary inputs for four convex learning problems.

``hard_cases()`` returns ``{name: case}``. A case is a dict with ``kind``,
``X``, ``y``, ``params`` and, for SVM+, the privileged view ``Z``.

svm_plus       1/2|w|^2 + gamma/2|v|^2 + C sum(Zv+c)
               subject to y(Xw+b) >= 1-(Zv+c) and Zv+c >= 0
svm            1/2|w|^2 + C sum(xi) subject to y(Xw+b) >= 1-xi and xi >= 0
ball_logistic  mean(log(1+exp(-y Xw))) subject to |w| <= B (no intercept)
ridge          1/(2n)|Xw+b-y|^2 + lam/2|w-anchor|^2

The data are seeded draws or data sets bundled with scikit-learn. ``OPTIMA`` holds each case's
optimal value from a 320-bit solve, and ``problem`` types a case into CVXPY in one of two ways.
"""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
from sklearn import datasets

OPTIMA = json.loads(Path(__file__).with_suffix(".json").read_text())


def _standardize(A):
    sd = A.std(axis=0)
    return (A - A.mean(axis=0)) / np.where(sd > 0, sd, 1.0)


def _sign(mask):
    return np.where(mask, 1.0, -1.0)


def _synthetic(n, d, seed, noise=0.7, positives=None, margin=0.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    direction = rng.standard_normal(d)
    direction /= np.linalg.norm(direction)
    error = noise * rng.standard_normal(n)
    score = X @ direction + error
    cut = 0.0 if positives is None else np.sort(score)[-positives]
    y = _sign(score >= cut)
    X = X + margin * np.outer(y, direction)
    Z = np.column_stack([np.abs(score - cut), y * error, rng.standard_normal((n, 2))])
    return X, Z + 0.1 * rng.standard_normal(Z.shape), y


def _views():
    """Return ``{name: (X, Z, y)}`` with labels in {-1, +1}."""
    out = {}
    A, t = datasets.load_breast_cancer(return_X_y=True)
    out["cancer_raw"] = A[:, :10], A[:, 10:], _sign(t == 1)
    out["cancer_all_raw"] = A, A[:, 10:], _sign(t == 1)
    S = _standardize(A)
    out["cancer_std"] = S[:, :10], S[:, 10:], _sign(t == 1)
    A, t = datasets.load_diabetes(return_X_y=True, scaled=False)
    out["diabetes_raw"] = A[:, :4], A[:, 4:], _sign(t > np.median(t))
    A, t = datasets.load_wine(return_X_y=True)
    out["wine_raw"] = A[:, :6], A[:, 6:], _sign(t == 1)
    out["wine_all_raw"] = A, A[:, 6:], _sign(t == 1)
    A, t = datasets.load_digits(return_X_y=True)
    keep = (t == 5) | (t == 8)
    coarse = A[keep].reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
    out["digits_raw"] = coarse, A[keep], _sign(t[keep] == 5)
    out["digits_parity_raw"] = A[:500], A[:500, :8], _sign(t[:500] % 2 == 0)

    X, Z, y = out["base"] = _synthetic(200, 8, 0)
    out["times_1e4"] = X * 1e4, Z * 1e4, y
    out["times_1e-4"] = X * 1e-4, Z * 1e-4, y
    out["mixed_scales"] = X * np.logspace(-4, 4, 8), Z * np.logspace(4, -4, 4), y
    X0, Z0, y0 = out["cancer_raw"]
    out["cancer_times_1e4"] = X0 * 1e4, Z0 * 1e4, y0
    rows = np.tile(np.arange(60), 5)
    out["duplicate_rows"] = X[rows], Z[rows], y[rows]
    out["duplicate_constant_columns"] = (
        np.column_stack([X, X[:, :3], np.full(200, 5.0), np.zeros(200)]),
        np.column_stack([Z, Z[:, :2], np.ones(200)]),
        y,
    )
    out["wide"] = _synthetic(40, 100, 1)
    out["separable"] = _synthetic(200, 8, 2, noise=0.0, margin=0.5)
    out["imbalanced"] = _synthetic(505, 8, 3, positives=5)
    for label in ("wine_all_raw", "diabetes_raw", "wide", "separable"):
        X, Z, y = out[label]
        out[label.removesuffix("_raw") + "_times_1e4"] = X * 1e4, Z * 1e4, y
    return out


def hard_cases():
    """Build all 60 cases afresh; no two cases share an array."""
    views, cases = _views(), {}

    def add(kind, label, X, y, Z=None, **params):
        scalars = [f"{k}={v:g}" for k, v in params.items() if np.isscalar(v)]
        case = {"kind": kind, "X": np.array(X), "y": np.array(y), "params": params}
        if Z is not None:
            case["Z"] = np.array(Z)
        cases["/".join([kind, label, *scalars])] = case

    for label, C, gamma in [
        ("base", 1, 1), ("base", 1e-4, 1e-6), ("base", 1e-4, 1e6),
        ("base", 1e6, 1e-6), ("cancer_times_1e4", 1e6, 1),
        ("cancer_raw", 1, 1), ("wine_all_times_1e4", 1e3, 1), ("cancer_raw", 1e6, 1),
        ("cancer_raw", 1e-4, 1e6), ("cancer_std", 100, 0.01),
        ("cancer_times_1e4", 1, 1), ("diabetes_raw", 1, 1), ("diabetes_times_1e4", 1e6, 1),
        ("wine_raw", 1, 1), ("wine_raw", 1e6, 1e6),
        ("digits_raw", 1, 1), ("digits_raw", 1e4, 1e-4),
        ("times_1e4", 1, 1), ("separable_times_1e4", 1e6, 1), ("times_1e-4", 1, 1),
        ("wide_times_1e4", 1, 1), ("mixed_scales", 100, 1),
        ("duplicate_rows", 10, 1), ("duplicate_constant_columns", 10, 1e-6),
        ("wide", 1e4, 1), ("separable", 1e6, 1), ("imbalanced", 1, 1),
    ]:  # fmt: skip
        X, Z, y = views[label]
        add("svm_plus", label, X, y, Z, C=float(C), gamma=float(gamma))

    for label, C in [
        ("cancer_all_raw", 1), ("cancer_all_raw", 1e6), ("cancer_times_1e4", 1),
        ("diabetes_raw", 1e4), ("wine_all_raw", 1e3), ("digits_parity_raw", 1),
        ("times_1e4", 1e6), ("times_1e-4", 1e-4), ("mixed_scales", 100),
        ("duplicate_rows", 10), ("wide_times_1e4", 1), ("separable", 1e6), ("imbalanced", 1e-4),
    ]:  # fmt: skip
        X, _, y = views[label]
        add("svm", label, X, y, C=float(C))

    for label, B in [
        ("cancer_all_raw", 1), ("cancer_all_raw", 1e4), ("cancer_times_1e4", 1),
        ("mixed_scales", 1e4), ("digits_parity_raw", 1), ("times_1e4", 1),
        ("times_1e-4", 1e4), ("duplicate_constant_columns", 100),
        ("wide", 2), ("separable", 10), ("imbalanced", 10),
    ]:  # fmt: skip
        X, _, y = views[label]
        add("ball_logistic", label, X, y, B=float(B))

    A, t = datasets.load_diabetes(return_X_y=True, scaled=False)
    for label, X, y, lam in [
        ("diabetes_raw", A, t, 1e-6),
        ("diabetes_times_1e4", A * 1e4, t, 1.0),
        ("diabetes_times_1e-4", A * 1e-4, t, 1e-6),
        ("diabetes_target_times_1e4", A, t * 1e4, 1.0),
        ("cancer_all_raw", *views["cancer_all_raw"][::2], 1e-6),
        ("mixed_scales", *views["mixed_scales"][::2], 1e-6),
        ("duplicate_constant_columns", *views["duplicate_constant_columns"][::2], 1e-6),
        ("wide", *views["wide"][::2], 1e-6),
        ("digits_parity_raw", *views["digits_parity_raw"][::2], 1e6),
    ]:
        add("ridge", label, X, y, lam=lam, anchor=np.full(X.shape[1], 0.1))
    return cases


def problem(case, explicit=False):
    """The case in CVXPY; ``explicit`` spells it with slack variables, means and squared norms."""
    X, y, p = case["X"], case["y"], case["params"]
    n, d = X.shape
    w, b = cp.Variable(d, name="w"), cp.Variable(name="b")
    ridge = (cp.norm(w) ** 2 if explicit else cp.sum_squares(w)) / 2
    margin, xi = cp.multiply(y, X @ w + b), cp.Variable(n, name="xi")
    if case["kind"] == "svm_plus":
        v, c = cp.Variable(case["Z"].shape[1], name="v"), cp.Variable(name="c")
        slack = xi if explicit else case["Z"] @ v + c
        cost = ridge + p["gamma"] / 2 * cp.sum_squares(v) + p["C"] * cp.sum(slack)
        tie = [xi == case["Z"] @ v + c] if explicit else []
        return cp.Problem(cp.Minimize(cost), [margin >= 1 - slack, slack >= 0, *tie])
    if case["kind"] == "svm" and explicit:
        return cp.Problem(cp.Minimize(ridge + p["C"] * cp.sum(xi)), [margin >= 1 - xi, xi >= 0])
    if case["kind"] == "svm":
        return cp.Problem(cp.Minimize(ridge + p["C"] * cp.sum(cp.pos(1 - margin))))
    if case["kind"] == "ball_logistic":
        ball = cp.sum_squares(w) <= p["B"] ** 2 if explicit else cp.norm(w) <= p["B"]
        return cp.Problem(cp.Minimize(cp.mean(cp.logistic(-cp.multiply(y, X @ w)))), [ball])
    residual = X @ w + b - y
    loss = cp.mean(residual**2) if explicit else cp.sum_squares(residual) / n
    return cp.Problem(cp.Minimize(loss / 2 + p["lam"] / 2 * cp.sum_squares(w - p["anchor"])))
