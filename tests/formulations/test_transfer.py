import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from sklearn.svm import SVC, LinearSVC

import lupi_cvx as lc
from tests.samples import HAS_Z, TEACHER, dataset, views

X, Z, y, _ = views()


def test_the_dual_of_margin_transfer():
    data = dataset(weighted=True, has_Z=HAS_Z)
    result = lc.fit(lc.MarginTransfer(TEACHER, C=2, epsilon=0.3), data).result
    alpha, rho = result.multipliers["margin"], np.maximum(0.3, y * (Z @ TEACHER))
    assert (alpha <= 2 * data.weights).all() and abs(y @ alpha) < 1e-9
    dual = np.where(HAS_Z, rho, 1) @ alpha - norm(X.T @ (alpha * y)) ** 2 / 2
    assert dual == pytest.approx(result.value, rel=1e-8)


@pytest.mark.parametrize(("sign", "margin"), [(1, 1), (-1, 0.1)])
def test_equal_margins_give_a_rescaled_svm(sign, margin):
    data = lc.Data(X, y, y, unlabelled=X[:5])  # the teacher need not score unlabelled rows
    peer = SVC(C=1 / margin, kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(lc.fit(lc.MarginTransfer([sign]), data).coef, margin * peer.coef_[0], atol=1e-4)


def test_rank_transfer_with_equal_margins_is_an_svm_on_differences():
    differences = (X[y > 0, None] - X[y < 0]).reshape(-1, 4)
    flips = np.resize([1, -1], len(differences))
    peer = LinearSVC(C=0.01, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6)
    peer.fit(differences * flips[:, None], flips)
    fit = lc.fit(lc.RankTransfer([0.5], C=0.01), lc.Data(X, y, y))
    assert_allclose(fit.coef, *peer.coef_, atol=1e-5)
    scores = fit.decision_function(X)
    assert scores[y > 0].mean() == pytest.approx(-scores[y < 0].mean())


def test_the_dual_of_rank_transfer():
    formulation, data = lc.RankTransfer(TEACHER, max_pairs=200), dataset(weighted=True)
    result, (i, j) = lc.fit(formulation, data).result, formulation.pairs(data)
    alpha, rho = result.multipliers["margin"], np.maximum(0.1, (Z[i] - Z[j]) @ TEACHER)
    assert len(set(zip(i, j, strict=True))) == 200 and (y[i] > y[j]).all()
    assert rho @ alpha - norm((X[i] - X[j]).T @ alpha) ** 2 / 2 == pytest.approx(result.value)


def test_a_sample_of_pairs_is_seeded_and_estimates_the_whole():
    X, Z, y, _ = views(300)
    whole, first, again, other = (
        lc.fit(lc.RankTransfer(TEACHER, max_pairs=count, random_state=seed), lc.Data(X, y, Z))
        for count, seed in [(10**5, 0), (5000, 0), (5000, 0), (5000, 1)]
    )
    assert first.result.value == again.result.value != other.result.value
    assert first.result.value == pytest.approx(whole.result.value, rel=0.05)
