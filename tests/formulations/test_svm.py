import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.svm import SVC

import lupi_cvx as lc
from tests.samples import dataset, name, views

X, Z, y, _ = views()


def test_weighted_svm_matches_libsvm():
    data = dataset(weighted=True)
    reference = SVC(C=2, kernel="linear", tol=1e-9).fit(X, y, sample_weight=data.weights)
    fit = lc.fit(lc.SVM(C=2), data)
    assert_allclose(fit.coef, reference.coef_[0], atol=1e-4)
    assert_allclose(fit.intercept, reference.intercept_, atol=1e-4)


@pytest.mark.parametrize(
    "formulation", [lc.SVM(), lc.SVMPlus(), lc.SVMPlus(delta=0.5), lc.RegularizedERM()], ids=name
)
def test_a_weight_counts_copies_of_a_row_zero_included(formulation):
    counts = np.arange(60) % 3
    rows = np.repeat(np.arange(60), counts)
    weighted = lc.fit(formulation, lc.Data(X, y, Z, weights=counts))
    copied = lc.fit(formulation, lc.Data(X[rows], y[rows], Z[rows]))
    assert_allclose(weighted.coef, copied.coef, atol=1e-4)


def test_the_oracle_recovers_an_svm_from_its_slacks():
    svm = lc.fit(lc.SVM(), lc.Data(X, y))
    slacks = np.maximum(0, 1 - y * svm.decision_function(X))
    assert_allclose(lc.fit(lc.OracleSVM(slacks), lc.Data(X, y)).coef, svm.coef, atol=1e-4)


def test_an_infeasible_oracle_names_rows_that_conflict():
    with pytest.raises(lc.FitError, match=r"infeasible.*margin") as caught:
        lc.fit(lc.OracleSVM(np.zeros(60)), lc.Data(X, y))
    result = caught.value.result
    p, rows = result.multipliers["margin"], result.conflicts["margin"]
    signed = np.c_[X, np.ones(60)] * y[:, None]
    assert p.min() >= 0
    assert_allclose(signed.T @ p / p.sum(), 0, atol=1e-10)
    alone = linprog(np.zeros(5), -signed[rows], -np.ones(len(rows)), bounds=(None, None))
    assert alone.status == 2


def test_svm_plus_on_two_points_worked_by_hand():
    fit = lc.fit(lc.SVMPlus(C=0.25, gamma=1), lc.Data([1, -1], [1, -1], [0, 1]))
    assert fit.result.value == pytest.approx(3 / 8)
    assert_allclose([*fit.coef, fit.intercept], [0.5, 0], atol=1e-4)
    assert_allclose(fit.privileged.predict([0, 1]), [0.5, 0.5], atol=1e-4)
    assert_allclose(fit.result.multipliers["margin"], [0.25, 0.25], atol=1e-4)


def test_svm_plus_is_a_weighted_svm_with_costs_alpha_plus_beta():
    fit = lc.fit(lc.SVMPlus(), lc.Data(X, y, Z))
    costs = fit.result.multipliers["margin"] + fit.result.multipliers["slack"]
    reference = SVC(kernel="linear", tol=1e-9).fit(X, y, sample_weight=costs)
    assert_allclose(fit.coef, reference.coef_[0], atol=1e-3)


def test_delta_runs_from_the_svm_to_svm_plus():
    data = lc.Data(X, y, Z)
    for delta, limit in (0, lc.SVM()), (1000, lc.SVMPlus()):
        fit = lc.fit(lc.SVMPlus(delta=delta), data)
        assert fit.result.status == "optimal"
        assert_allclose(fit.coef, lc.fit(limit, data).coef, atol=1e-4)
