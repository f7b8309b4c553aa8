import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import lupi_cvx as lc
from tests.samples import GROUPS, dataset, views

X, Z, y, _ = views()


@pytest.mark.parametrize(("view", "rows"), [(None, Z), ("X", X)])
def test_the_dual_and_the_scores_that_it_implies(view, rows):
    data = dataset(weighted=True, groups=GROUPS)
    fit = lc.fit(lc.SVMPlusMTL(C=2, gamma=3, view=view), data)
    alpha, same = fit.result.multipliers["margin"], GROUPS[:, None] == GROUPS
    K, kappa = X @ X.T + same * (rows @ rows.T) / 3, alpha * y
    assert_allclose(same @ kappa, 0, atol=1e-9)
    assert alpha.sum() - kappa @ K @ kappa / 2 == pytest.approx(fit.result.value, rel=1e-8)
    offsets = fit.decision_function(X, GROUPS, Z) - K @ kappa
    assert max(np.ptp(offsets[members]) for members in same) < 1e-4


@pytest.mark.parametrize("features", [lc.Standardize(), lc.CCA(), lc.Kernel("rbf")], ids=repr)
def test_predictions_on_raw_rows_attain_the_certified_value(features):
    result = (fit := lc.fit(lc.SVMPlusMTL(), dataset(groups=GROUPS), features)).result
    hinge = np.maximum(0, 1 - y * fit.decision_function(X, groups=GROUPS, Z=Z)).sum()
    ridges = norm(result.values["w"]) ** 2 + norm(result.values["group_v"]) ** 2
    assert hinge + ridges / 2 == pytest.approx(result.value)


def test_one_group_is_an_svm_with_a_scaled_kernel():
    fit = lc.fit(lc.SVMPlusMTL(gamma=0.5), lc.Data(X, y, groups=[7] * 60))
    peer = SVC(C=3, kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(fit.decision_function(X, [7] * 60), peer.decision_function(X), atol=1e-4)


def test_groups_with_opposite_rules_are_learned_where_one_model_cannot():
    X, groups = views(400)[0], np.arange(400) % 2
    y = np.where((X[:, 0] > 0) == groups, "yes", "no")
    fit = lc.fit(lc.SVMPlusMTL(), lc.Data(X[:100], y[:100], groups=groups[:100]))
    assert np.mean(fit.predict(X[100:], groups=groups[100:]) == y[100:]) > 0.9
    assert np.mean(fit.shared.predict(X[100:]) == y[100:]) < 0.6


def test_missing_unknown_and_one_class_groups_are_refused():
    fit = lc.fit(lc.SVMPlusMTL(), dataset(groups=GROUPS))
    for call, message in [
        (lambda: lc.fit(lc.SVMPlusMTL(), dataset()), "groups is missing"),
        (lambda: lc.fit(lc.SVMPlusMTL(), dataset(groups=y)), "one class"),
        (lambda: dataset(groups=[None] * 60), "groups must hold"),
        (lambda: fit.predict(X), "groups is missing"),
        (lambda: fit.predict(X, GROUPS), "Z is missing"),
        (lambda: fit.predict(X, GROUPS[1:], Z), "groups has 59 rows"),
        (lambda: fit.predict(X, ["west"] * 60, Z), "groups has 'west'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
