import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import lupi_cvx as lc
from tests.samples import LOSSES, dataset, views


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_weights_match_scikit_learn(loss, intercept):
    data = dataset(loss, weighted=True)
    alpha = 0.1 * data.weights.sum()
    reference = Ridge(alpha) if loss == "squared" else LogisticRegression(C=1 / alpha, tol=1e-12)
    reference.set_params(fit_intercept=intercept).fit(data.X, data.y, sample_weight=data.weights)
    fit = lc.fit(lc.RegularizedERM(0.1, loss, intercept), data)
    assert_allclose(fit.coef, reference.coef_.ravel(), atol=1e-5)
    assert_allclose(fit.intercept, reference.intercept_, atol=1e-5)


def test_squared_hinge_matches_liblinear():
    data = dataset()
    reference = LinearSVC(C=1 / (2 * 0.1 * 60), fit_intercept=False, tol=1e-10).fit(data.X, data.y)
    fit = lc.fit(lc.RegularizedERM(0.1, "squared_hinge", intercept=False), data)
    assert_allclose(fit.coef, reference.coef_[0], atol=1e-5)


def test_huber_matches_scipy():
    X, _, _, target = views()
    options = {"loss": "huber", "f_scale": 0.4, "ftol": 1e-14, "xtol": 1e-14}
    reference = least_squares(lambda w: X @ w - target, np.zeros(4), **options)
    fit = lc.fit(lc.RegularizedERM(0, "huber", False, huber_delta=0.4), lc.Data(X, target))
    assert_allclose(fit.coef, reference.x, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_ball_through_the_ridge_solution_has_multiplier_gamma_times_radius(loss):
    ridge = lc.fit(lc.RegularizedERM(0.1, loss), dataset(loss))
    radius = np.linalg.norm(ridge.coef)
    ball = lc.fit(lc.ConstrainedERM(radius, loss), dataset(loss))
    assert_allclose(ball.coef, ridge.coef, atol=1e-4)
    if loss != "hinge":  # at a kink the multiplier is not unique
        assert_allclose(ball.result.multipliers["ball"], 0.1 * radius, rtol=1e-3)
