"""The methods that go before the interior-point method, which these tests do not let run."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

import lupi_cvx as lc
from lupi_cvx.convex.repair.incumbent import Incumbent
from lupi_cvx.convex.solvers import external, newton
from lupi_cvx.convex.solvers.newton import method
from lupi_cvx.convex.solvers.newton.preconditioners import Preconditioners, Rung


@pytest.fixture
def alone(monkeypatch):
    def refuse(*_):
        raise AssertionError("the quick method gave up")

    monkeypatch.setattr(newton, "answers", refuse)
    monkeypatch.setattr(external, "run", refuse)


@pytest.fixture
def rungs(monkeypatch):
    seen, made = [], Preconditioners._made
    monkeypatch.setattr(Preconditioners, "_made", lambda *a: seen.append(a[1]) or made(*a))
    return seen


def views(n, d, e=3):
    rng = np.random.default_rng(0)
    X, Z = rng.standard_normal((n, d)), rng.standard_normal((n, e))
    y = np.sign(X[:, 0] + 0.7 * rng.standard_normal(n))
    Z[:, 0] = np.maximum(0, 1 - y * X[:, 0]) + 0.1 * Z[:, 0]
    return X, y, Z


def documents(n, d):
    rng = np.random.default_rng(1)
    X = sp.random_array((n, d), density=12 / d, rng=rng, format="csr")
    return X, np.sign(X @ rng.standard_normal(d) + 0.3 * rng.standard_normal(n))


def logistic(X, y):
    return lc.fit(lc.RegularizedERM(1 / len(y), "logistic"), lc.Data(X, y)).result


def test_sparse_logistic_regression_needs_no_factor(alone, rungs):
    X, y = documents(3000, 4000)
    result, reference = logistic(X, y), LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    assert set(rungs) == {Rung.DIAGONAL} and result.certificate.gap < 1e-9
    assert_allclose(result.values["w"], reference.coef_[0], atol=1e-5)


def test_a_column_that_a_sample_of_rows_misses_gets_its_weight(alone, rungs):
    X, y, _ = views(12_000, 60)
    X[:, 9] = 100 * (np.arange(len(y)) < 3)
    result = logistic(X, y)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert rungs[0] is Rung.SAMPLE and result.status == "optimal"
    assert_allclose(result.values["w"], reference.coef_[0], atol=1e-4)


def test_softmax_on_raw_units_matches_an_exact_newton_method(alone):
    X, y = (part[:400] for part in load_digits(return_X_y=True))
    result = lc.fit(lc.SoftmaxRegression(1 / 400), lc.Data(X[:, :24], y)).result
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X[:, :24], y)
    assert result.certificate.gap < 1e-8
    assert_allclose(result.values["w"].T, reference.coef_, atol=1e-4)


def test_equations_are_kept_and_priced(alone):
    X, y, _ = views(50, 4)
    w, E, e = cp.Variable(4, name="w"), np.array([[1.0, 2, 0, 1], [0, 1, -1, 3]]), np.array([1, -2])
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) / 2), [E @ w == e]))
    kkt = np.linalg.solve(np.block([[X.T @ X, E.T], [E, np.zeros((2, 2))]]), np.r_[X.T @ y, e])
    assert_allclose(np.r_[result.values["w"], result.multipliers[0]], kkt, rtol=1e-8)


@pytest.mark.parametrize("C", [0.1, 100])
def test_a_kernel_svm_has_the_multipliers_of_libsvm(alone, C):
    X, y, _ = views(250, 8)
    result = lc.fit(lc.SVM(C), lc.Data(X, y), lc.Kernel("rbf", gamma=0.2)).result
    reference = SVC(kernel="precomputed", C=C, tol=1e-10).fit(rbf_kernel(X, gamma=0.2), y)
    alpha = np.zeros(len(y))
    alpha[reference.support_] = np.abs(reference.dual_coef_[0])
    assert_allclose(result.multipliers["margin"], alpha, atol=1e-6 * C)  # its kernel is in floats


@pytest.mark.parametrize(
    "formulation", [lc.SVMPlus(), lc.SVMPlus(3, delta=1), lc.SVRPlus()], ids=str
)
def test_active_rows_give_the_optimum_of_the_interior_point_method(formulation, request):
    X, y, Z = views(160, 8, 6)
    arguments = formulation, lc.Data(X, y, Z=Z), lc.Kernel("rbf")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(newton, "quick_answers", lambda *_: ())
        reference = lc.fit(*arguments).result
    request.getfixturevalue("alone")
    result = lc.fit(*arguments).result
    assert result.certificate.gap < 1e-9
    assert result.value == pytest.approx(reference.value, rel=1e-9)


def test_a_large_sparse_svm_is_solved_by_products(alone):
    X, y = documents(2100, 2500)
    w = cp.Variable(2500, name="w")
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w)))
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinge)))
    reference = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6).fit(X, y)
    assert result.status == "optimal"
    assert_allclose(result.values["w"], reference.coef_[0], atol=1e-5)


def test_a_tall_path_starts_from_the_rows_that_held_the_last_answer(monkeypatch):
    X, y, Z = views(1500, 8)
    data, heights, start = lc.Data(X, y, Z=Z), [], method._Method.__init__
    monkeypatch.setattr(
        method._Method, "__init__", lambda *a: heights.append(len(a[1].a)) or start(*a)
    )
    fits = lc.path(lc.SVMPlus(), "C", [0.5, 0.7, 1.0], data=data)
    assert max(heights[-2:]) < 200 < heights[0]
    alone = lc.fit(lc.SVMPlus(1.0), data, solver="CLARABEL").result
    assert fits[-1].result.value == pytest.approx(alone.value, rel=1e-8)


def test_a_wide_ridge_regression_matches_its_formula(alone):
    X, y, _ = views(700, 500)
    w = cp.Variable(500, name="w")
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + cp.sum_squares(w))))
    assert_allclose(result.values["w"], np.linalg.solve(X.T @ X + np.eye(500), X.T @ y), atol=1e-9)


def test_a_band_is_factored_and_not_left_to_products(rungs):
    blur = sp.diags_array(list(np.hanning(11)[1:-1]), offsets=range(9), shape=(2492, 2500))
    w, y = cp.Variable(2500), np.random.default_rng(0).standard_normal(2492)
    cost = cp.sum_squares(blur @ w - y) + 1e-6 * cp.sum_squares(w)
    assert lc.solve(cp.Problem(cp.Minimize(cost))).status == "optimal"
    assert rungs[-1] is Rung.EXACT
    assert lc.solve(cp.Problem(cp.Minimize(cost + cp.norm1(w)))).solver == "CLARABEL"


def test_a_small_ridge_on_the_slacks_does_not_stiffen_the_springs_too_soon(alone):
    X, y, Z = views(150, 8, 12)
    fit = lc.fit(lc.SVMPlus(1, 1e-3), lc.Data(X, y, Z=Z), lc.Kernel("rbf"))
    assert fit.result.certificate.gap < 1e-8


def test_a_singular_first_hessian_is_not_taken_for_convergence(monkeypatch):
    offers, offer = [], Incumbent.offer
    monkeypatch.setattr(Incumbent, "offer", lambda *a: offers.append(1) or offer(*a))
    X, y, Z = views(200, 20, 5)  # at the start, every residual is on the edge of Huber's zone
    fit = lc.fit(lc.CoRegularization(0.01, 1.0, "huber"), lc.Data(X, y, Z=Z))
    assert (fit.result.status, len(offers)) == ("optimal", 1)


@pytest.mark.parametrize("seed", range(8))
def test_weights_do_not_drift_along_a_direction_that_nothing_determines(seed):
    rng = np.random.default_rng(seed)
    X, y, w = rng.standard_normal((80, 80)) ** 3, rng.standard_normal(80), cp.Variable(81, name="w")
    A = np.tile(np.c_[X, np.ones(80)], (2, 1))
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ w - np.r_[y, 1 + y]))), tol=1e-10)
    least = np.linalg.lstsq(A, np.r_[y, 1 + y])[0]
    assert np.linalg.norm(result.values["w"]) < 100 * np.linalg.norm(least)
