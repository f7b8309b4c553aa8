import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from sklearn.linear_model import LogisticRegression

import lupi_cvx as lc
from tests.samples import dataset, views

X, Z, y, target = views()
X_u, Z_u, _, _ = views(30, seed=2)
_, Z_extra, _, target_extra = views(25, seed=3)


@pytest.mark.parametrize("paired", [True, False])
def test_labelled_sets_that_differ_match_the_normal_equations(paired):
    data = lc.Data(
        X, target, Z if paired else None, unlabelled=(X_u, Z_u), Z_only=(Z_extra, target_extra)
    )
    fit = lc.fit(lc.CoRegularization(gamma=0.1, nu=2, intercept=False), data)

    Z_l = np.r_[Z, Z_extra] if paired else Z_extra
    t_z = np.r_[target, target_extra] if paired else target_extra
    G = np.c_[np.r_[X, X_u], -np.r_[Z, Z_u]] if paired else np.c_[X_u, -Z_u]
    H = block_diag(X.T @ X / 60, Z_l.T @ Z_l / len(Z_l)) + 0.1 * np.eye(7) + 2 * G.T @ G / len(G)
    expected = np.linalg.solve(H, np.r_[X.T @ target / 60, Z_l.T @ t_z / len(Z_l)])
    assert_allclose(np.r_[fit.coef, fit.privileged.coef], expected, atol=1e-7)


def test_without_agreement_the_second_view_is_an_ordinary_classifier():
    labels = np.where(y > 0, "yes", "no")
    fit = lc.fit(lc.CoRegularization(0.1, 0, "logistic"), lc.Data(X, labels, Z))
    reference = LogisticRegression(C=1 / 6, tol=1e-12).fit(Z, labels)
    assert_allclose(fit.privileged.coef, reference.coef_[0], atol=1e-5)
    assert_array_equal(fit.privileged.predict(Z), reference.predict(Z))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_hard_form_matches_the_soft_one_at_the_same_norms(loss):
    soft = lc.fit(lc.CoRegularization(0.1, 0.5, loss), dataset(loss))
    f, g = soft.decision_function(np.r_[X, X_u]), soft.privileged.decision_function(np.r_[Z, Z_u])
    S, B_v = np.sqrt(np.mean((f - g) ** 2)), norm(soft.privileged.coef)
    hard = lc.HardCoRegularization(norm(soft.coef), S, loss, privileged_radius=B_v)
    assert_allclose(lc.fit(hard, dataset(loss)).coef, soft.coef, atol=1e-4)


def test_views_with_no_paired_row_are_refused():
    with pytest.raises(ValueError, match="needs rows with both X and Z"):
        lc.fit(lc.CoRegularization(), lc.Data(X, target, Z_only=(Z_extra, target_extra)))


def test_a_second_view_with_one_class_is_refused():
    data = lc.Data(X, y, unlabelled=(X_u, Z_u), Z_only=(Z[y > 0], y[y > 0]))
    with pytest.raises(ValueError, match="Z_only has only one class"):
        lc.fit(lc.CoRegularization(loss="logistic"), data)
