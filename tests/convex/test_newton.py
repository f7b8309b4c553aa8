"""The Newton method against Clarabel: every atom with every constraint, in every space."""

import contextlib
import signal
import subprocess
import sys
import time

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from lupi_cvx.convex import solve
from lupi_cvx.convex.linalg import systems
from lupi_cvx.convex.linalg.dual_space import DualSpace
from lupi_cvx.convex.solvers import newton
from lupi_cvx.convex.solvers.newton import method


def sample(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, np.sign(X[:, 0] + 0.7 * rng.standard_normal(n))


def explicit_hinge(f, y):
    xi = cp.Variable(len(y), nonneg=True)
    return cp.sum(xi), [cp.multiply(y, f) >= 1 - xi]


def tied_residual(f, y):
    r = cp.Variable(len(y))
    return cp.norm1(r), [r == f - y]


LOSSES = {
    "squared": lambda f, y: (cp.sum_squares(f - y), []),
    "huber": lambda f, y: (cp.sum(cp.huber(f - y, 0.5)), []),
    "absolute": lambda f, y: (cp.norm1(f - y), []),
    "hinge": lambda f, y: (cp.sum(cp.pos(1 - cp.multiply(y, f))), []),
    "squared hinge": lambda f, y: (cp.sum_squares(cp.pos(1 - cp.multiply(y, f))), []),
    "logistic": lambda f, y: (cp.sum(cp.logistic(-cp.multiply(y, f))), []),
    "softmax": lambda f, y: (
        cp.sum(cp.log_sum_exp(cp.vstack([f, -f, f / 3]), axis=0)) - y @ f / 2,
        [],
    ),
    "slack variables": explicit_hinge,
    "equality variables": tied_residual,
    "largest error": lambda f, y: (9 * cp.norm_inf(f - y), []),
}
PRIORS = {
    "ridge": lambda w: (cp.sum_squares(w), []),
    "lasso": lambda w: (3 * cp.norm1(w), []),
    "ball": lambda w: (0, [cp.norm(w) <= 0.2]),
    "two balls": lambda w: (0, [cp.norm(w) <= 0.2, cp.sum_squares(w - 0.01) <= 0.04]),
    "box": lambda w: (0, [w >= -0.01, w <= 0.02]),
    "simplex": lambda w: (0, [w >= 0, cp.sum(w) == 0.5]),
}


def learning_problem(X, y, loss, prior):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    (risk, ties), (penalty, limits) = LOSSES[loss](X @ w + b, y), PRIORS[prior](w)
    return cp.Problem(cp.Minimize(risk + penalty), ties + limits)


@pytest.mark.parametrize("shape", [(50, 6), (400, 12), (25, 200)], ids=["small", "tall", "wide"])
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("loss", LOSSES)
def test_both_solvers_certify_the_same_optimum(loss, prior, shape):
    problem = learning_problem(*sample(*shape), loss, prior)
    ours, theirs = solve(problem, "newton"), solve(problem, "CLARABEL")
    assert (ours.solver, theirs.solver) == ("newton", "CLARABEL")
    assert (ours.status, theirs.status) == ("optimal", "optimal")
    assert ours.certificate.gap <= 1e-8
    assert ours.certificate.lower <= theirs.certificate.upper
    assert theirs.certificate.lower <= ours.certificate.upper


@pytest.fixture
def steps(monkeypatch):
    """For each step, the system that was factored."""
    seen, factorise = [], method._Method._factorise
    monkeypatch.setattr(
        method._Method, "_factorise", lambda s: seen.append(factorise(s)) or seen[-1]
    )
    return seen


def test_slack_variables_stay_out_of_the_dense_system(steps):
    X, y = sample(3000, 10)
    result = solve(learning_problem(X, y, "slack variables", "ridge"), "newton")
    assert {len(system.H.factor) for system in steps} == {11}
    reference = SVC(kernel="linear", C=0.5, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(result.values["w"], reference.coef_[0], atol=1e-4)


def test_a_kernel_is_solved_in_the_dual_space(steps, monkeypatch):
    monkeypatch.setattr(newton, "quick_answers", lambda *_: ())
    X, y = sample(600, 8)
    K = rbf_kernel(X)
    result = solve(learning_problem(np.linalg.cholesky(K), y, "hinge", "ridge"), "newton")
    assert {type(system) for system in steps} == {DualSpace}
    assert {system.K.factor.dtype.name for system in steps} == {"float32", "float64"}
    assert len(steps[-1].K.factor) < 600
    reference = SVC(kernel="precomputed", C=0.5, tol=1e-8).fit(K, y)
    alpha = np.abs(reference.dual_coef_[0])
    np.testing.assert_allclose(
        result.multipliers["term 0"][reference.support_], 2 * alpha, atol=1e-4
    )


def test_very_many_inequalities_go_through_a_working_set(steps):
    X, y = sample(8000, 5)
    problem = learning_problem(X, X[:, 0] + y * X[:, 1], "largest error", "ridge")
    result = solve(problem, "newton")
    assert max(system.B.shape[0] for system in steps) < 2000
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-7)


def test_auto_takes_dense_data_itself_and_gives_sparse_data_to_clarabel():
    X, y = sample(500, 400)
    sparse = sp.csr_array(X * (np.abs(X) > 2.5))
    assert solve(learning_problem(X, y, "hinge", "ridge")).solver == "newton"
    result = solve(learning_problem(sparse, y, "hinge", "ridge"))
    assert (result.solver, result.status) == ("CLARABEL", "optimal")


def test_a_large_sparse_problem_is_solved_without_a_dense_matrix(monkeypatch):
    used, original = [], systems.SparseSpace.solve
    monkeypatch.setattr(systems.SparseSpace, "solve", lambda *a: used.append(1) or original(*a))
    x, signal = cp.Variable(4000), np.repeat([0.0, 1.0], 2000)
    result = solve(cp.Problem(cp.Minimize(cp.norm1(x - signal) + 5 * cp.tv(x))), "newton")
    assert (result.status, result.value, bool(used)) == ("optimal", pytest.approx(5), True)


def test_a_cone_that_it_lacks_is_refused_by_name():
    x = cp.Variable(2)
    with pytest.raises(ValueError, match="ExponentialCone in 'growth'"):
        solve(cp.Problem(cp.Minimize(0), [(cp.exp(x) <= 2).set_label("growth")]), "newton")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("solver", ["newton", "CLARABEL", "SCS", "OSQP"])
def test_ctrl_c_reaches_the_caller(solver):
    script = f"""
import signal, cvxpy as cp, numpy as np, lupi_cvx as lc
signal.signal(signal.SIGINT, signal.default_int_handler)
X, w = np.random.default_rng(0).standard_normal((3000, 60)), cp.Variable(59)
problem = cp.Problem(cp.Minimize(cp.norm1(X[:, 1:] @ w - X[:, 0])))
print(flush=True)
for _ in range(1000):
    lc.solve(problem, "{solver}")
"""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script], stdout=pipe, stderr=pipe) as child:
        try:
            child.stdout.readline()
            time.sleep(0.6)
            for _ in range(10):  # SCS discards a press that comes while it is setting up
                child.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(timeout=4)
                    break
        finally:
            child.kill()
        assert b"KeyboardInterrupt" in child.stderr.read()


def test_an_interrupted_status_is_raised_and_not_retried(monkeypatch):
    monkeypatch.setattr(
        "scs.solve", lambda *a, **k: {"info": {"status": "interrupted", "status_val": -5}}
    )
    with pytest.raises(KeyboardInterrupt):
        solve(learning_problem(*sample(20, 2), "hinge", "ridge"), "SCS")
