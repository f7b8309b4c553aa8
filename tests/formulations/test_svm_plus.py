"""Squared slacks, rows with no Z, and the equivalent weighted SVM."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.svm import SVC, LinearSVC

import lupi_cvx as lc
from tests.samples import HAS_Z, dataset, every_formulation, name, views

X, Z, y, _ = views()
HOLES = np.where(HAS_Z[:, None], Z, np.nan)
WINE, KIND = load_wine(return_X_y=True)


def test_the_dual_with_squared_slacks():
    data = dataset(weighted=True)
    fit = lc.fit(lc.SquaredSVMPlus(C=2, gamma=0.5), data)
    alpha, m = (fit.result.multipliers[key] for key in ("margin", "slack_cost"))
    C = 2 * data.weights
    assert alpha.min() >= 0 and abs(y @ alpha) < 1e-9 and abs(np.sum(alpha - m)) < 1e-9
    dual = alpha.sum() - norm(X.T @ (alpha * y)) ** 2 / 2 - np.sum(m**2 / C) / 2
    assert dual - norm(Z.T @ (alpha - m)) ** 2 == pytest.approx(fit.result.value, rel=1e-8)
    assert_allclose(m, C * fit.privileged.decision_function(Z), atol=1e-5)


def test_squared_slacks_that_are_nearly_free_give_liblinears_svm():
    peer = LinearSVC(C=1, intercept_scaling=1e3, dual=False, tol=1e-12).fit(X, y)
    for formulation in lc.SquaredSVM(C=2), lc.SquaredSVMPlus(C=2, gamma=1e-7):
        assert_allclose(lc.fit(formulation, lc.Data(X, y, np.eye(60))).coef, *peer.coef_, atol=1e-4)


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize(
    ("formulation", "has_Z", "value"),
    [(lc.SquaredSVMPlus(), None, 89), (lc.SVMPlus(), np.arange(178) % 20 > 0, 178)],
)
def test_collapse_is_found_and_made_exact(formulation, has_Z, value, scale):
    data = lc.Data(scale * WINE[:, :6], KIND == 1, WINE[:, 6:], has_Z=has_Z)
    with pytest.warns(lc.FitWarning, match="collapsed"):
        fit = lc.fit(formulation, data)
    assert not fit.coef.any() and fit.result.status == "optimal"
    assert fit.result.value == pytest.approx(value)


@pytest.mark.filterwarnings("ignore::lupi_cvx.FitWarning")
def test_collapse_with_missing_Z_is_reported_exactly_when_another_solver_finds_it():
    verdicts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, Z = rng.standard_normal((2, 30, 3))
        y = np.resize([1.0, -1.0], 30)
        data = lc.Data(X + seed / 20 * y[:, None], y, Z, has_Z=np.arange(30) % 5 > 0)
        problem = lc.SVMPlus().build(data)
        problem.solve("CLARABEL")
        verdicts.append(norm(problem.var_dict["w"].value) < 1e-5)
        codes = [finding.code for finding in lc.fit(lc.SVMPlus(), data).findings]
        assert codes == ["collapsed"] * int(verdicts[-1])
    assert len(set(verdicts)) == 2


def test_rows_with_no_Z_get_an_ordinary_slack():
    w, b, v, c, xi = (cp.Variable(shape) for shape in (4, (), 3, (), 60))
    constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0, xi[HAS_Z] == Z[HAS_Z] @ v + c]
    cost = cp.sum_squares(w) / 2 + 1.5 * cp.sum_squares(v) + 2 * cp.sum(xi)
    value = cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")
    for holes in HOLES, HOLES.tolist(), pd.DataFrame(HOLES).astype("Float64"), sparse.csr_array(Z):
        fit = lc.fit(lc.SVMPlus(2, 3), lc.Data(X, y, holes, has_Z=HAS_Z.tolist()))
        assert fit.result.value == pytest.approx(value)
        assert_allclose(fit.coef, w.value, atol=1e-4)


@pytest.mark.parametrize("formulation", [lc.SVMPlus(), lc.SquaredSVMPlus(), lc.SVRPlus()], ids=name)
def test_marking_every_row_gives_the_baseline_and_marking_none_changes_nothing(formulation):
    for mark, same in (False, formulation.baseline()), (True, formulation):
        fit = lc.fit(formulation, lc.Data(X, y, Z, has_Z=[mark] * 60), lc.Kernel())
        expected = lc.fit(same, lc.Data(X, y, Z), lc.Kernel())
        assert fit.result.value == pytest.approx(expected.result.value)


def test_features_of_Z_are_fitted_only_to_the_kept_rows_that_have_it():
    weights = np.arange(60) % 7
    data = lc.Data(X, y, np.nan_to_num(HOLES, nan=1e6), has_Z=HAS_Z, weights=weights)
    rows = HAS_Z & (weights > 0)
    (scaler,) = lc.fit(lc.SVMPlus(delta=0.1), data, lc.Standardize()).features
    assert_allclose(scaler.transform_privileged(Z[rows]).std(axis=0), 1)
    assert_allclose(scaler.transform(X[weights > 0]).std(axis=0), 1)
    (cca,) = lc.fit(lc.SVM(), data, lc.CCA()).features
    assert_allclose(cca.correlations_, lc.CCA().fit(X[rows], Z[rows]).correlations_)


@pytest.mark.parametrize(("formulation", "data"), every_formulation(has_Z=HAS_Z)[:-1], ids=name)
def test_other_formulations_take_marked_rows(formulation, data):
    assert lc.fit(formulation, data, lc.Standardize()).result.status == "optimal"


def test_a_teacher_is_fitted_to_and_imitated_on_the_rows_with_Z():
    teacher = lc.RegularizedERM(0.1)
    fit = lc.fit(lc.AnchoredERM(teacher, 2, intercept=False), lc.Data(X, y, HOLES, has_Z=HAS_Z))
    t = lc.fit(teacher, lc.Data(Z[HAS_Z], y[HAS_Z])).predict(Z[HAS_Z])
    A = X[HAS_Z]
    w = np.linalg.solve(X.T @ X / 60 + 2 * A.T @ A / 45, X.T @ y / 60 + 2 * A.T @ t / 45)
    assert_allclose(fit.coef, w, atol=1e-7)


def test_bad_marks_and_stray_nans_are_refused():
    class Own(lc.Formulation):
        task = "binary"

        def build(self, data):
            raise AssertionError("it should have been refused first")

    stray = HOLES.copy()
    stray[7, 1] = np.nan
    for call, message in [
        (lambda: lc.Data(X, y, HOLES), "Z contains NaN, first in row 0.*has_Z"),
        (lambda: lc.Data(X, y, stray, has_Z=HAS_Z), "Z contains NaN, first in row 7"),
        (lambda: lc.Data(X, y, Z, has_Z=np.arange(60)), "has_Z must hold True or False"),
        (lambda: lc.Data(X, y, Z, has_Z=HAS_Z[1:]), "has_Z has 59 rows"),
        (lambda: lc.Data(X, y, has_Z=HAS_Z), "Z is missing"),
        (lambda: lc.fit(Own(), dataset(has_Z=HAS_Z)), "has_Z.*Own"),
        (lambda: lc.fit(lc.SVMPlusMTL(), dataset(has_Z=HAS_Z)), "has_Z.*SVMPlusMTL"),
        (lambda: lc.fit(lc.MarginTransfer(), dataset(has_Z=y > 0)), "has_Z leaves no row"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("delta", [None, 0, 0.5])
@pytest.mark.parametrize("has_Z", [None, HAS_Z], ids=["all", "some"])
@pytest.mark.parametrize("features", [lc.Standardize(), lc.Kernel(gamma=0.2)], ids=repr)
def test_the_equivalent_weighted_svm_has_the_same_solution(delta, has_Z, features):
    formulation = lc.SVMPlus(2, 0.5, delta)
    data = lc.Data(X, y, Z, weights=np.arange(60) % 7 / 3, has_Z=has_Z)
    fit = lc.fit(formulation, data, features)
    weights = formulation.equivalent_weights(data, fit)
    svm = lc.fit(lc.SVM(2), lc.Data(X, y, weights=weights), features)
    assert_allclose(svm.result.values["w"], fit.result.values["w"], atol=1e-4)
    hinge = np.maximum(0, 1 - y * fit.decision_function(X))
    value = norm(fit.result.values["w"]) ** 2 / 2 + 2 * weights @ hinge
    assert value == pytest.approx(svm.result.value)


def test_the_equivalent_weights_work_in_libsvm_and_favour_hard_rows():
    data = lc.Data(X, y, Z)
    fit = lc.fit(lc.SVMPlus(), data)
    weights = lc.SVMPlus().equivalent_weights(data, fit)
    peer = SVC(kernel="linear", tol=1e-9).fit(X, y, sample_weight=weights)
    assert_allclose(fit.coef, *peer.coef_, atol=1e-4)
    hinge = np.maximum(0, 1 - y * fit.decision_function(X))
    assert np.average(hinge, weights=weights) >= hinge.mean()
    with pytest.raises(ValueError, match="not a fit of"):
        lc.SVMPlus(gamma=2).equivalent_weights(data, fit)
