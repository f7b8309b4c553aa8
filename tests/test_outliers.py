"""One wild value, or one kind of label, must not change what the rest of the data say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVR

import lupi_cvx as lc

rng = np.random.default_rng(0)
X, noise = rng.standard_normal((240, 3)), rng.standard_normal(240)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("every", [2, 20])
def test_an_rbf_kernel_is_exact_beside_a_column_of_timestamps(form, every):
    rows = np.c_[X[:80], 1.7e9 * (np.arange(80) % every == 0)]
    features = lc.Kernel(gamma=0.5).fit(form(rows)).transform(form(rows))
    assert_allclose(features @ features.T, np.exp(-(cdist(rows, rows) ** 2) / 2), atol=1e-10)


@pytest.mark.parametrize("landmarks", [None, 119])
def test_a_polynomial_kernel_keeps_its_rank_beside_an_outlier(landmarks):
    rows, y = X.copy(), X[:, 0] * X[:, 1] + X[:, 2] + noise / 10
    rows[0, 0] = 300
    kernel, data = lc.Kernel("poly", 0.3, landmarks=landmarks), lc.Data(rows[:120], y[:120])
    fit = lc.fit(lc.RegularizedERM(1e-3, intercept=False), data, kernel)
    peer = KernelRidge(0.12, kernel="poly", gamma=0.3).fit(rows[:120], y[:120])
    assert_allclose(fit.predict(rows[120:]), peer.predict(rows[120:]), atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_default_svr_shrugs_off_a_wild_target(kernel):
    y = X @ [1, 2, 1] + noise
    wild = np.r_[9999, y[1:120]]
    fit = lc.fit(lc.SVR(), lc.Data(X[:120], wild), lc.Kernel(kernel))
    peer = SVR(kernel=kernel).fit(X[:120], wild)
    assert fit.score(X[120:], y[120:]) > peer.score(X[120:], y[120:]) - 0.03


def test_a_teacher_of_one_class_against_the_rest_gets_signs_from_integer_labels():
    y, Z = X.argmax(axis=1), X + noise[:, None]
    student = lc.FormulationClassifier(lc.AnchoredERM(lc.RegularizedERM(), radius=9.0))
    scores = [student.fit(X, labels, Z=Z).decision_function(X) for labels in (y, y.astype(str))]
    assert_allclose(*scores, atol=1e-8)
