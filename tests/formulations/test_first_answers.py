"""An ordinary fit is certified from Newton's first answer, with no pass of exact sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lupi_cvx as lc
from lupi_cvx.convex.certificates.check import Checker


def views(n):
    rng = np.random.default_rng(1)
    X, noise = rng.standard_normal((n, 20)), rng.standard_normal(n)
    t = X[:, 0] + X[:, 1] + 0.7 * noise
    return X, t, np.column_stack([np.abs(noise), X[:, 0]]) + 0.2 * rng.standard_normal((n, 2))


@pytest.mark.parametrize(
    ("formulation", "labels", "features", "n"),
    [
        (lc.SoftmaxRegression(), lambda t: np.digitize(t, [-0.7, 0.7]), None, 200),
        (lc.CanonicalShrinkage(), np.asarray, lc.CCA(), 200),
        (lc.AnchoredERM(np.array([0.0, 1.0]), 0.1), np.asarray, None, 5000),
    ],
    ids=["softmax", "pinned weights", "long and smooth"],
)
def test_one_quick_check_certifies(formulation, labels, features, n, monkeypatch):
    X, t, Z = views(n)
    checks, point = [], Checker.point
    monkeypatch.setattr(Checker, "point", lambda *args: checks.append(args[2]) or point(*args))
    assert lc.fit(formulation, lc.Data(X, labels(t), Z), features).result.certificate.gap < 1e-8
    assert checks == [False]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_a_loss_and_an_anchor_on_the_same_rows_have_the_right_gram_matrix(intercept, is_weighted):
    X, t, Z = views(5000)
    formulation = lc.AnchoredERM(np.array([0.0, 1.0]), 0.1, intercept=intercept)
    A = lc.fit(formulation, lc.Data(X, t, Z)).result.form.A
    d = np.repeat([2.0, 3.0], len(X)) * (1 + is_weighted * np.cos(np.arange(2 * len(X))) / 2)
    B = d[:, None] * A.toarray()
    assert_allclose(A.gram(d), B.T @ B, rtol=1e-10, atol=1e-8)
