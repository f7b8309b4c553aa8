"""Large forms are read whole, and checked with no factorization where none is needed."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import lupi_cvx as lc
from lupi_cvx.convex.certificates import equations
from lupi_cvx.convex.certificates.check import Checker
from lupi_cvx.convex.reading import read
from lupi_cvx.convex.reading.expressions import ExpressionReader
from lupi_cvx.convex.repair import dual, incumbent, primal
from lupi_cvx.convex.repair.incumbent import Incumbent
from lupi_cvx.convex.solvers import external
from lupi_cvx.convex.solvers.newton import separable

RNG = np.random.default_rng(0)
S = sp.csr_array(RNG.standard_normal((30, 20)) * (RNG.random((30, 20)) < 0.2))
D = RNG.standard_normal((12, 30))
SPELLINGS = {
    "rows": lambda w, W: cp.multiply(D[0], S @ w + w[0]),
    "twice": lambda w, W: S @ w - 3 * (S @ w[::-1]),
    "on the right": lambda w, W: (2 * w + 1) @ S.T,
    "columns": lambda w, W: S @ W,
    "summed": lambda w, W: D[0] @ (S @ w),
    "in a dense product": lambda w, W: D @ (S @ w + 1),
    "in a sparse product": lambda w, W: S.T @ (S @ w),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_sparse_matrix_read_whole_gives_the_same_form(spell, monkeypatch):
    expr = spell(cp.Variable(20), cp.Variable((20, 3)))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(expr)))
    by_entries = read(problem).form
    monkeypatch.setattr(ExpressionReader, "few", 0)
    whole = read(problem).checked_form()
    assert whole.A.sparse.has_canonical_format and len(whole.A.panels) == len(by_entries.A.panels)
    np.testing.assert_allclose(whole.A.toarray(), by_entries.A.toarray(), atol=1e-13)
    np.testing.assert_allclose(whole.a, by_entries.a, atol=1e-13)


def test_a_coefficient_that_a_sparse_product_swallows_is_noticed(monkeypatch):
    monkeypatch.setattr(ExpressionReader, "few", 0)
    w = cp.Variable(20)
    for small, is_lost in ((1e-20, True), (1.0, False)):
        problem = cp.Problem(cp.Minimize(cp.sum_squares(S @ w + small * cp.sum(w))))
        assert read(problem).absorbs == is_lost


@pytest.fixture
def unfactored(monkeypatch):
    for module, name in ((equations, "project"), (dual, "factorize_once")):
        monkeypatch.setattr(module, name, None)
    monkeypatch.setattr(primal, "factorize_once", None)


def point_of(form, **values):
    return form.assigned(values, np.zeros(form.A.shape[1]))


@pytest.mark.parametrize("error", [1e-6, 1e-3])
def test_a_ridge_absorbs_the_residual_of_an_iterative_solver(error, unfactored):
    n, rng = 2100, np.random.default_rng(1)
    X = sp.random_array((n, n), density=0.004, format="csr", rng=rng)
    y = np.sign(X @ rng.standard_normal(n) + 0.3)
    w, b = cp.Variable(n, name="w"), cp.Variable(name="b")
    loss = cp.sum(cp.logistic(-cp.multiply(y, X @ w + b)))
    form = read(cp.Problem(cp.Minimize(loss + cp.sum_squares(w) / 2))).form
    peer = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    best = point_of(form, w=peer.coef_[0], b=peer.intercept_)
    theta = best + error * rng.standard_normal(n + 1)
    optimum, value = (form.objective(form.arguments(x)) for x in (best, theta))

    found = Incumbent(form, aim=1e-8)
    found.offer(theta, dual.implied(form, theta, 0 * form.a), "newton")
    assert found.bounds.lower <= optimum <= value <= found.bounds.upper
    assert found.bounds.upper - found.bounds.lower < 3 * (value - optimum)


def test_a_softmax_is_checked_on_a_sample_of_its_rows():
    rng = np.random.default_rng(2)
    X, y = rng.standard_normal((1200, 4)), rng.integers(3, size=1200)
    W, b = cp.Variable((4, 3), name="W"), cp.Variable(3, name="b")
    f = X @ W + cp.outer(np.ones(len(y)), b)
    loss = cp.sum(cp.log_sum_exp(f, axis=1)) - cp.sum(cp.multiply(np.eye(3)[y], f))
    form = read(cp.Problem(cp.Minimize(loss + cp.sum_squares(W) / 2), [b[0] == 0])).form
    peer = LogisticRegression(solver="newton-cg", tol=1e-13).fit(X, y)
    theta = point_of(form, W=peer.coef_.T, b=peer.intercept_ - peer.intercept_[0])
    u = form.clip(dual.implied(form, theta, 0 * form.a))

    checker, scores = Checker(form), peer.decision_function(X)
    side = checker.lower(checker.point(theta, exact=False), u)
    optimum = np.sum(peer.coef_**2) / 2 - np.log(softmax(scores, 1)[np.arange(len(y)), y]).sum()
    assert optimum * (1 - 1e-10) < side.bound <= optimum
    assert np.count_nonzero(side.near.radius) < len(u) / 2


@pytest.mark.parametrize("other", ["off_binding_rows", "loosened"])
def test_each_cheap_way_repairs_a_point_just_outside(other, unfactored, monkeypatch):
    monkeypatch.setattr(incumbent, "LARGE", 0)
    monkeypatch.setattr(incumbent, other, lambda *arguments: iter(()))
    x, slack = cp.Variable(30, name="x"), cp.Variable(name="slack")
    M = np.eye(12, 30) + D / 50
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) / 2 + 5 * slack), [M @ x >= 1 - slack])
    # Every row binds: x = M'u, with MM'u + slack = 1 and Σu = 5.
    K = np.block([[M @ M.T, np.ones((12, 1))], [np.ones(12), 0]])
    *u, level = np.linalg.solve(K, np.append(np.ones(12), 5))
    form, optimum = read(problem).form, u @ M @ M.T @ u / 2 + 5 * level
    found, theta = Incumbent(form, aim=1e-8), point_of(form, x=u @ M, slack=level - 1e-10)
    found.offer(theta, np.concatenate([u @ M, [1], u]), "newton")
    assert found.is_tight and found.bounds.lower <= optimum <= found.bounds.upper


def test_problems_that_share_no_unknown_are_solved_apart():
    rng, parts = np.random.default_rng(0), []
    for k in range(3):
        X, w = rng.normal(size=(60, 200)), cp.Variable(200, name=f"w{k}")
        parts.append(cp.sum(cp.pos(1 - X @ w)) + (k + 1) * cp.sum_squares(w))
    problem = cp.Problem(cp.Minimize(sum(parts)))
    form, apart = read(problem).form, (lc.solve(cp.Problem(cp.Minimize(f))).value for f in parts)
    (answer,) = separable.answers(form)
    assert form.objective(form.arguments(answer.theta)) == pytest.approx(sum(apart), rel=1e-6)
    assert lc.solve(problem).status == "optimal"
    joined = cp.Problem(problem.objective, [sum(map(cp.sum, problem.variables())) <= 0])
    assert not list(separable.answers(read(joined).form))


def test_clarabel_is_not_given_a_cone_that_would_abort_it():
    t = cp.Variable(name="t")
    problem = cp.Problem(cp.Minimize(t), [t * np.eye(201) >> np.ones((201, 201))])
    assert external.solve_quietly(problem, "CLARABEL", {}) == "too large"
