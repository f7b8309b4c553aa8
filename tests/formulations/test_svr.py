import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.stats import median_abs_deviation
from sklearn import svm
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import lupi_cvx as lc
from tests.samples import HAS_Z, dataset, views

X, Z, signs, y = views()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_svr_is_libsvms(kernel, epsilon):
    weights = dataset(weighted=True).weights
    peer = svm.SVR(kernel=kernel, C=2, epsilon=epsilon, tol=1e-9).fit(X, y, weights)
    fit = lc.fit(lc.SVR(2, epsilon), lc.Data(X, y, weights=weights), lc.Kernel(kernel))
    new = views(seed=3)[0]
    assert_allclose(fit.predict(new), peer.predict(new), atol=1e-4)


def test_the_default_tube_is_the_median_error_of_a_ridge_fit():
    rows, raw = scale(X[:59]), 80 * y[:59] + 150
    epsilon = median_abs_deviation(raw - Ridge(0.59).fit(rows, raw).predict(rows))
    peer = svm.SVR(kernel="linear", C=raw.std(), epsilon=epsilon, tol=1e-9).fit(rows, raw)
    fit = lc.fit(lc.SVR(), lc.Data(rows, raw))
    assert_allclose(fit.predict(rows) / 80, peer.predict(rows) / 80, atol=1e-4)


def test_the_default_tube_is_not_widened_by_outliers():
    spoiled = y + 10 * y.std() * (np.arange(60) < 3)
    clean, fit = (lc.fit(lc.SVR(), lc.Data(X, targets)) for targets in (y, spoiled))
    assert fit.score(X, y) > clean.score(X, y) - 0.05


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_default_svr_plus_follows_the_units_of_y(unit):
    fits = [lc.fit(lc.SVRPlus(), lc.Data(X, k * y, Z, has_Z=HAS_Z)) for k in (1, unit)]
    assert_allclose(fits[1].predict(X) / unit, fits[0].predict(X), atol=1e-4)


@pytest.mark.parametrize("formulation", [lc.SVR(), lc.SVRPlus()], ids=str)
def test_the_defaults_fit_a_constant_target(formulation):
    with pytest.warns(lc.FitWarning, match="span 0"):
        assert_allclose(lc.fit(formulation, lc.Data(X, np.full(60, 0.3), Z)).predict(X), 0.3)


def test_the_dual_of_svr_plus():
    data = dataset("squared", weighted=True)
    fit = lc.fit(lc.SVRPlus(C=2, gamma=3, epsilon=0.2), data)
    found = fit.result.multipliers
    alpha = np.c_[found["above"], found["below"]]
    mu = alpha + np.c_[found["slack_above"], found["slack_below"]] - 2 * data.weights[:, None]
    kappa = alpha @ [1, -1]
    assert_allclose([kappa.sum(), *mu.sum(axis=0)], 0, atol=1e-9)
    dual = y @ kappa - 0.2 * alpha.sum() - norm(X.T @ kappa) ** 2 / 2 - norm(Z.T @ mu) ** 2 / 6
    assert dual == pytest.approx(fit.result.value, rel=1e-8)
    assert_allclose(fit.privileged.coef, Z.T @ mu / 3, atol=1e-4)
    slacks = fit.privileged.decision_function(Z)
    assert (slacks >= np.maximum(0, np.outer(y - fit.predict(X), [1, -1]) - 0.2) - 1e-9).all()
    assert 2 * data.weights @ slacks.sum(axis=1) == pytest.approx(fit.result.terms["slack_cost"])


def test_slack_functions_that_are_nearly_free_give_svr():
    fit = lc.fit(lc.SVRPlus(1, 1e-7, 0.1), lc.Data(X, y, np.eye(60)))
    assert_allclose(fit.coef, *svm.SVR(kernel="linear", tol=1e-9).fit(X, y).coef_, atol=1e-4)


@pytest.mark.parametrize("solver", ["newton", "CLARABEL"])
def test_of_the_optimal_intercepts_it_takes_the_unbiased_one(solver):
    fit = lc.fit(lc.SVRPlus(1, 1, 0.1), lc.Data(X, y, np.ones(60)), solver=solver)
    residual = y - fit.predict(X)
    assert residual.mean() == pytest.approx(0, abs=1e-9)
    # A constant Z charges every row for the widest residuals.
    value = norm(fit.coef) ** 2 / 2 + 60 * (np.ptp(residual) - 0.2)
    assert fit.result.status == "optimal" and fit.result.value == pytest.approx(value)


@pytest.mark.parametrize("formulation", [lc.SVR(epsilon=0.1), lc.SVRPlus(epsilon=0.1)], ids=str)
def test_a_tube_that_holds_every_target_is_reported(formulation):
    with pytest.warns(lc.FitWarning, match="Lower epsilon"):
        fit = lc.fit(formulation, lc.Data(X, y / 100, Z))
    assert not fit.coef.any() and fit.result.value == 0 and fit.result.status == "optimal"


@pytest.mark.parametrize("privileged", [np.ones(60), signs], ids=["constant", "the target"])
def test_svr_plus_collapses_on_overlapping_two_valued_targets(privileged):
    data = lc.Data(X, signs, privileged)
    with pytest.warns(lc.FitWarning, match="collapsed"):
        fit = lc.fit(lc.SVRPlus(), data)
    assert not fit.coef.any() and fit.result.status == "optimal"
    assert fit.result.value == pytest.approx(lc.SVRPlus().build(data).solve("CLARABEL"))
