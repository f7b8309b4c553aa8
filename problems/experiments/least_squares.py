"""Closed forms for the squared loss, which make cross-validation cheap.

They only choose the penalty. `confirmed` then holds each chosen model to the one from `lc.fit`.
"""

import numpy as np
from sklearn.model_selection import KFold

import lupi_cvx as lc

GRID = np.logspace(-3, 3, 13)


def into_ball(numerators, denominators, radius):
    """``numerators/(denominators + μ)``, with the least μ ≥ 0 that puts each row in the ball."""
    mu = np.zeros((*numerators.shape[:-1], 1))
    while radius is not None:
        w = numerators / (denominators + mu)
        norm = np.linalg.norm(w, axis=-1, keepdims=True)
        if np.all(norm <= radius * (1 + 1e-12)):
            break
        # Newton's method on 1/‖w‖, which is concave in μ, so it never overshoots.
        slope = np.sum(w**2 / (denominators + mu), axis=-1, keepdims=True)
        mu += np.maximum(0, norm / radius - 1) * norm**2 / slope
    return numerators / (denominators + mu)


def anchored_path(X, y, anchor, radius=None):
    """``argmin mean (Xw − y)²/2 + ν‖w − anchor‖²/2`` over the ball, a row for each ν in GRID."""
    spectrum, Q = np.linalg.eigh(X.T @ X / len(y))
    nu = GRID[:, None]
    return into_ball((X.T @ y / len(y) + nu * anchor) @ Q, spectrum + nu, radius) @ Q.T


def cross_validate(errors, n):
    """The candidate with the least sum of ``errors(train, test)`` over five folds of n rows."""
    return np.argmin(sum(errors(train, test) for train, test in KFold(5).split(np.arange(n))))


def squared_errors(weights, X, y):
    return np.sum((weights @ X.T - y) ** 2, axis=1)


def confirmed(fitted, closed_form):
    np.testing.assert_allclose(fitted, closed_form, atol=1e-4, rtol=0)
    return fitted


def fit_anchored(X, y, anchor, nu, radius=None):
    """The weights from `lc.AnchoredERM`, with the penalty ``ν‖w − anchor‖²/2``."""
    # The teacher scores only these d rows, whose second moment is that of the white population.
    white = np.sqrt(X.shape[1]) * np.eye(X.shape[1])
    formulation = lc.AnchoredERM(anchor, nu, radius, intercept=False, teacher_view="Z", gamma=0)
    return lc.fit(formulation, lc.Data(X, y, unlabelled=(white, white))).coef


def fit_ridge(X, y, gamma=0.0):
    return lc.fit(lc.RegularizedERM(gamma, intercept=False), lc.Data(X, y)).coef


def _tune(X, y, anchor, radius):
    def errors(train, test):
        return squared_errors(anchored_path(X[train], y[train], anchor, radius), X[test], y[test])

    best = cross_validate(errors, len(y))
    return GRID[best], anchored_path(X, y, anchor, radius)[best]


def tuned_anchored(X, y, anchor, radius=None):
    nu, w = _tune(X, y, anchor, radius)
    return confirmed(fit_anchored(X, y, anchor, nu, radius), w)


def tuned_ridge(X, y):
    gamma, w = _tune(X, y, np.zeros(X.shape[1]), None)
    return confirmed(fit_ridge(X, y, gamma), w)
