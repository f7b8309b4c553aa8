"""A user's own formulation, through each kind of feature, against scikit-learn."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge

import lupi_cvx as lc
from tests.samples import views

X, Z, _, TARGET = views()
NEW = views(20, seed=5)[0]
LABELS = np.array(["mid", "high", "low"])[np.digitize(TARGET, [-0.5, 0.7])]


@dataclass(frozen=True)
class Softmax(lc.Formulation):
    task = "multiclass"
    C: float = 0.5

    def build(self, data):
        (n, d), k = data.X.shape, len(data.classes)
        w, b = cp.Variable((d, k), name="w"), cp.Variable(k, name="b")
        scores = data.X @ w + cp.outer(np.ones(n), b)
        loss = cp.sum(cp.log_sum_exp(scores, axis=1) - scores[np.arange(n), data.y])
        return cp.Problem(cp.Minimize(self.C * loss + cp.sum_squares(w) / 2))


@dataclass(frozen=True)
class LeastSquares(lc.Formulation):
    task = "regression"
    intercept: bool = True

    def build(self, data):
        w = cp.Variable(data.X.shape[1], name="w")
        scores = data.X @ w + (cp.Variable(name="b") if self.intercept else 0)
        return cp.Problem(cp.Minimize(cp.sum_squares(scores - data.y) + 2 * cp.sum_squares(w)))


def transformed(fit, rows):
    for stage in fit.features:
        rows = stage.transform(rows)
    return rows


FEATURES = [None, lc.Standardize(), lc.CCA(), [lc.Standardize(), lc.Kernel("rbf")]]


@pytest.mark.parametrize("features", FEATURES)
def test_multiclass(features):
    fit = lc.fit(Softmax(), lc.Data(X, LABELS, Z), features=features)
    reference = LogisticRegression(C=0.5, tol=1e-12).fit(transformed(fit, X), LABELS)
    scores, new = fit.decision_function(NEW), transformed(fit, NEW)
    assert fit.result.status == "optimal"
    np.testing.assert_allclose(
        scores - scores.mean(axis=1, keepdims=True), reference.decision_function(new), atol=1e-4
    )
    np.testing.assert_array_equal(fit.predict(NEW), reference.predict(new))


@pytest.mark.parametrize("features", FEATURES)
def test_regression(features):
    fit = lc.fit(LeastSquares(), lc.Data(X, TARGET, Z), features=features)
    expected = Ridge(2).fit(transformed(fit, X), TARGET).predict(transformed(fit, NEW))
    assert fit.result.status == "optimal"
    np.testing.assert_allclose(fit.predict(NEW), expected, atol=1e-7)


def test_kernel_regression():
    fit = lc.fit(LeastSquares(False), lc.Data(X, TARGET), features=lc.Kernel("rbf", gamma=0.2))
    expected = KernelRidge(2, kernel="rbf", gamma=0.2).fit(X, TARGET).predict(NEW)
    np.testing.assert_allclose(fit.predict(NEW), expected, atol=1e-7)
