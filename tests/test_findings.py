import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from sklearn import datasets

import lupi_cvx as lc
from lupi_cvx.diagnostics import collapse
from lupi_cvx.diagnostics.collapse import constant_is_optimal
from tests.samples import views

pytestmark = pytest.mark.filterwarnings("error::lupi_cvx.FitWarning")

WINE, KIND = datasets.load_wine(return_X_y=True)
DIABETES, PROGRESS = datasets.load_diabetes(return_X_y=True, scaled=False)
X, Z, y, _ = views()
SEPARABLE = X[:, 0] > 0


def codes(fit):
    return [finding.code for finding in fit.findings]


@pytest.mark.parametrize("features", [None, lc.Standardize(), lc.CCA(), lc.Kernel("linear")])
@pytest.mark.parametrize(("C", "gamma", "scale"), [(1, 1, 1), (1e6, 1e-3, 1e4)])
def test_svm_plus_on_wine_collapses_to_exact_zeros(features, C, gamma, scale):
    data = lc.Data(scale * WINE[:, :6], KIND == 1, scale * WINE[:, 6:])
    with pytest.warns(lc.FitWarning, match="collapsed.*delta"):
        fit = lc.fit(lc.SVMPlus(C, gamma), data, features=features)
    assert codes(fit) == ["collapsed"] and "collapsed" in str(fit)
    assert not fit.coef.any() and not fit.decision_function(data.X).any()
    assert fit.result.status == "optimal"
    assert fit.result.value == pytest.approx(C * len(KIND), rel=1e-12)


def test_a_small_delta_cures_collapse_and_a_large_one_does_not():
    data = lc.Data(DIABETES[:, :4], np.median(PROGRESS) < PROGRESS, DIABETES[:, 4:])
    with pytest.warns(lc.FitWarning, match="Lower delta"):
        assert not lc.fit(lc.SVMPlus(delta=1), data, features=lc.Standardize()).coef.any()
    cured = lc.fit(lc.SVMPlus(delta=0.1), data, features=lc.Standardize())
    assert np.mean(cured.predict(data.X) == data.y) > 0.7


def test_an_rbf_kernel_cures_collapse():
    data = lc.Data(WINE[::2, :6], KIND[::2] == 1, np.ones(89))
    fit = lc.fit(lc.SVMPlus(), data, features=[lc.Standardize(), lc.Kernel("rbf")])
    assert np.mean(fit.predict(data.X) == data.y) > 0.9


@pytest.mark.parametrize("delta", [0, 0.1])
def test_collapse_onto_the_larger_class(delta):
    rng = np.random.default_rng(0)
    data = lc.Data(rng.standard_normal((100, 2)), np.arange(100) < 15, rng.standard_normal(100))
    with pytest.warns(lc.FitWarning, match="collapsed"):
        fit = lc.fit(lc.SVMPlus(delta=delta), data)
    assert not fit.coef.any() and fit.intercept == -1 and fit.result.status == "optimal"
    assert fit.result.value == pytest.approx(lc.SVMPlus(delta=delta).build(data).solve("CLARABEL"))


@pytest.mark.parametrize("delta", [None, 0.5])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_the_collapse_test_agrees_with_the_optimal_value(delta, convert):
    verdicts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, Z = rng.standard_normal((2, 30, 3))
        labels, weights = np.resize([1.0, -1.0], 30), rng.uniform(0.3, 2, 30)
        X[:, 0] += seed / 10 * labels
        value = lc.SVMPlus(1, 1, delta).build(lc.Data(X, labels, Z, weights=weights))
        verdicts.append(value.solve("CLARABEL") > weights.sum() * (1 - 1e-7))
        rescaled = convert(X * [1e-6, 1, 1e6]), convert(Z * [1e5, 1e-5, 1])
        guess = rng.standard_normal((2, 30))
        assert constant_is_optimal(*rescaled, labels, weights, delta, 0, guess) == verdicts[-1]
    assert len(set(verdicts)) == 2


@pytest.mark.parametrize(("delta", "share"), [(None, 0.5), (2, 0.5), (0.1, 0.15)])
def test_a_collapse_is_confirmed_on_a_few_rows(delta, share, monkeypatch):
    sizes, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(collapse, "linprog", lambda c, **k: sizes.append(len(c)) or linprog(c, **k))
    A, B = rng.standard_normal((2, 1000, 3))
    with pytest.warns(lc.FitWarning, match="No C or gamma"):
        lc.fit(lc.SVMPlus(3, delta=delta), lc.Data(A, np.arange(1000) < 1000 * share, B))
    assert max(sizes) < 100


def test_no_guess_makes_a_collapse_of_rows_that_can_be_told_apart():
    rng = np.random.default_rng(0)
    (A, B), labels = rng.standard_normal((2, 200, 2)), np.resize([1.0, -1.0], 200)
    for guess in np.zeros((2, 200)), np.ones((2, 200)), rng.normal(1, 5, (2, 200)):
        assert constant_is_optimal(A, B, labels, np.ones(200), None, 0, guess)
        apart = np.c_[A, labels * rng.uniform(0.01, 1, 200)]
        assert not constant_is_optimal(apart, B, labels, np.ones(200), None, 0, guess)


def test_an_optimum_within_rounding_of_collapse_is_not_called_collapsed():
    table, labels = datasets.load_breast_cancer(return_X_y=True)
    with pytest.warns(lc.FitWarning, match="too small"):
        fit = lc.fit(lc.SVMPlus(C=1e-4, gamma=1e6), lc.Data(table[:, :10], labels, table[:, 10:]))
    assert codes(fit) == ["negligible"]
    assert fit.result.value == pytest.approx(569e-4, rel=1e-6)


def test_tiny_weights_on_large_columns_are_no_finding():
    fit = lc.fit(lc.SVMPlus(C=1e4), lc.Data(1e6 * X, y, Z))
    assert codes(fit) == [] and np.mean(fit.predict(1e6 * X) == y) > 0.7


UNPENALISED = [
    lc.RegularizedERM(gamma=0, loss="logistic"),
    lc.ConstrainedERM(radius=np.inf, loss="logistic"),
    lc.AnchoredERM([1, 0, 0, 0], nu=0, loss="logistic"),
    lc.CoRegularization(gamma=0, nu=0, loss="logistic"),
    lc.CoRegularization(gamma=0, nu=1, loss="logistic"),
    lc.CanonicalShrinkage(loss="logistic"),
]


@pytest.mark.parametrize("formulation", UNPENALISED, ids=str)
def test_logistic_loss_has_no_minimiser_only_on_separable_data(formulation):
    features = lc.CCA(ridge=0) if isinstance(formulation, lc.CanonicalShrinkage) else None
    with pytest.warns(lc.FitWarning) as caught:
        fit = lc.fit(formulation, lc.Data(X, SEPARABLE, 2 * X), features=features)
    assert codes(fit) == ["no_minimiser"] and any("no minimiser" in str(w.message) for w in caught)
    assert codes(lc.fit(formulation, lc.Data(X, y, 2 * X), features=features)) == []


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_one_separated_row_is_enough_for_no_minimiser(convert):
    rows = convert(np.c_[X, 1e-4 * (np.arange(60) == 0)])
    with pytest.warns(lc.FitWarning):
        assert codes(lc.fit(UNPENALISED[0], lc.Data(rows, y))) == ["no_minimiser"]


@pytest.mark.parametrize(
    "formulation",
    [
        lc.RegularizedERM(gamma=1e-3, loss="logistic"),
        lc.AnchoredERM([1, 0, 0], nu=0.01, loss="logistic"),
        lc.CoRegularization(gamma=0, nu=0.1, loss="logistic"),
    ],
    ids=str,
)
def test_any_penalty_on_the_separating_direction_restores_the_minimiser(formulation):
    fit = lc.fit(formulation, lc.Data(X, SEPARABLE, Z))
    assert codes(fit) == []
    assert_allclose(np.mean(fit.predict(X) == SEPARABLE), 1, atol=0.2)
