"""Smooth losses in balls, solved through the balls' multipliers."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression

import lupi_cvx as lc
from lupi_cvx.convex.reading import read
from lupi_cvx.convex.solvers import external
from lupi_cvx.convex.solvers.newton import ridges, working_set
from lupi_cvx.convex.solvers.workspace import Workspace


@pytest.fixture
def alone(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("the method on the multipliers gave up")

    monkeypatch.setattr(working_set, "iterate", refuse)
    monkeypatch.setattr(external, "run", refuse)


def sample(n, d):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    return X, X[:, 0] + rng.standard_normal(n)


@pytest.mark.parametrize("shape", [(200, 10), (60, 400), (500, 450)], ids=str)
def test_least_squares_in_a_ball_is_the_ridge_of_that_length(alone, shape):
    (X, y), w = sample(*shape), cp.Variable(shape[1], name="w")
    U, s, Vt = np.linalg.svd(X, full_matrices=False)

    def ridge(weight):
        return (s / (s**2 + weight) * (y @ U)) @ Vt

    weight = brentq(lambda weight: np.linalg.norm(ridge(weight)) - 0.3, 1e-9, 1e9)
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y)), [cp.norm(w) <= 0.3]))
    assert result.value == pytest.approx(np.sum((X @ ridge(weight) - y) ** 2), rel=1e-9)
    assert_allclose(result.values["w"], ridge(weight), atol=1e-6)


LOSSES = {
    "logistic": lambda f, y: cp.sum(cp.logistic(-cp.multiply(np.sign(y), f))),
    "huber": lambda f, y: cp.sum(cp.huber(f - y)),
    "softmax": lambda f, y: cp.log_sum_exp(f) - f[0] + cp.sum_squares(f - y) / 100,
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("radii", [(0.5, 9, 90), (0.7, 0.6, 9), (9, 0.8, 4), (9, 9, 90)], ids=str)
def test_three_balls_of_which_some_are_loose_match_clarabel(alone, loss, radii):
    (X, y), w, b = sample(80, 6), cp.Variable(6, name="w"), cp.Variable(name="b")
    inside = w, w - 0.4, X[:40] @ w + b
    balls = [cp.norm(t) <= radius for t, radius in zip(inside, radii, strict=True)]
    problem = cp.Problem(cp.Minimize(LOSSES[loss](X @ w + b, y)), balls)
    result = lc.solve(problem)
    assert result.certificate.gap < 1e-8
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-7)


def test_balls_that_do_not_meet_are_found_infeasible():
    (X, y), w = sample(40, 5), cp.Variable(5)
    balls = [cp.norm(w) <= 1, cp.norm(w - 2) <= 1]
    assert (
        lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y)), balls)).status == "infeasible"
    )


@pytest.mark.parametrize("loss", [cp.square, cp.huber])
def test_a_ball_with_room_to_interpolate_has_the_optimum_zero(alone, loss):
    (X, y), w = sample(60, 400), cp.Variable(400, name="w")
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum(loss(X @ w - y))), [cp.norm(w) <= 2]))
    assert result.status == "optimal"
    assert_allclose(result.values["w"], np.linalg.lstsq(X, y)[0], atol=1e-9)


def test_a_sparse_loss_in_a_ball_is_the_ridge_of_that_length(alone):
    X = sparse.random_array((600, 900), density=0.01, rng=0, format="csr")
    y, w = np.sign(np.cos(np.arange(600))), cp.Variable(900, name="w")
    peer = LogisticRegression(fit_intercept=False, tol=1e-12).fit(X, y).coef_[0]
    loss = cp.sum(cp.logistic(-cp.multiply(y, X @ w)))
    result = lc.solve(cp.Problem(cp.Minimize(loss), [cp.norm(w) <= np.linalg.norm(peer)]))
    assert_allclose(result.values["w"], peer, atol=1e-5)


def test_a_slope_with_no_curvature_is_not_taken_for_an_answer():
    (X, y), w, b = sample(40, 5), cp.Variable(5), cp.Variable()
    loss = cp.sum(cp.huber(X @ w + b - (y + 100)))  # at the start, every row is on a straight part
    problem = cp.Problem(cp.Minimize(loss), [cp.norm(w) <= 0.1])
    form, best = read(problem).form, problem.solve("CLARABEL")
    found = [form.objective(form.arguments(x.theta)) for x in ridges.iterate(form, Workspace())]
    assert found in ([], [pytest.approx(best)])
    assert lc.solve(problem).value == pytest.approx(best)
