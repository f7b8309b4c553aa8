import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC, LinearSVC

import lupi_cvx as lc
from problems.benchmarks import sweep
from tests.samples import HAS_Z, TEACHER, dataset, views

X, Z, y, target = views()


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
    fit = lc.fit(lc.RankTransfer([0.5], C=0.01, threshold="midpoint"), lc.Data(X, y, y))
    assert_allclose(fit.coef, *peer.coef_, atol=1e-5)
    scores = fit.decision_function(X)
    assert scores[y > 0].mean() == pytest.approx(-scores[y < 0].mean())


class Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose one column is its score."""

    def fit(self, f, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, f):
        return f[:, 0]

    def predict(self, f):
        return f[:, 0] > 0


@pytest.mark.parametrize("labels", [target > 1.5, target > -1.5, X[:, 0] > 1], ids=range(3))
def test_the_threshold_is_where_platt_scaling_gives_one_half(labels):
    weights = dataset(weighted=True).weights
    data = lc.Data(X, labels, Z, weights=weights)
    fit, midway = (lc.fit(lc.RankTransfer(threshold=t), data) for t in ("calibrated", "midpoint"))
    peer = CalibratedClassifierCV(Scores(), ensemble=False, cv=2)
    peer.fit(fit.decision_function(X)[:, None], labels, sample_weight=weights)
    assert_allclose(peer.predict_proba(np.zeros((1, 1))), 0.5, atol=1e-4)
    assert fit.result.value == midway.result.value and (fit.coef == midway.coef).all()


def test_rank_transfer_keeps_up_with_an_svm_on_a_rare_class():
    data, X, _, y = sweep.bundled("digit 8", 0)
    peer = SVC(kernel="linear").fit(data.X, data.y)
    assert lc.fit(lc.RankTransfer(), data).score(X, y) > peer.score(X, y) - sweep.FAR


@pytest.mark.parametrize("larger", [True, False])
def test_with_nothing_to_rank_by_it_predicts_the_larger_class(larger):
    data = lc.Data(np.ones(60), (target < 1.5) == larger, Z)
    assert (lc.fit(lc.RankTransfer(), data).predict(np.ones(3)) == larger).all()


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


def test_the_threshold_is_the_same_for_weights_that_are_shares():
    fits = [
        lc.fit(lc.RankTransfer(np.ones(3), C=s**-2), lc.Data(X, y, Z, weights=np.full(60, s)))
        for s in (1.0, 1 / 60)
    ]
    assert fits[1].intercept == pytest.approx(fits[0].intercept, abs=1e-5)
