"""Inputs on which CVXPY and its solvers go silently wrong, each with the right outcome."""

import pickle
from pathlib import Path

import cvxpy as cp
import mpmath
import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

import lupi_cvx as lc
from problems.suites.hard_cases import OPTIMA, hard_cases, problem

CASES = hard_cases()
rng = np.random.default_rng(0)
X = rng.standard_normal((80, 5))
target = X @ [2, -1, 0, 0, 0.5] + 0.3 * rng.standard_normal(80)
y = np.sign(target)


def contains(result, optimum, rel=1e-12):
    slack = rel * abs(optimum)
    return result.certificate.lower - slack <= optimum <= result.certificate.upper + slack


@pytest.mark.parametrize("name", ["svm_plus/wide_times_1e4/C=1/gamma=1", "svm/wide_times_1e4/C=1"])
def test_a_tiny_optimum_is_found_to_a_relative_gap(name):
    result = lc.solve(problem(CASES[name]))
    assert result.status == "optimal"
    assert result.value == pytest.approx(OPTIMA[name]["objective"], rel=1e-6, abs=0)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize(
    ("squares", "size"), [(cp.sum_squares, 1e8), (lambda r: cp.norm(r) ** 2, 1e5)]
)
def test_lasso_with_huge_targets_is_not_infeasible(solver, squares, size):
    w = cp.Variable(5, name="w")
    cost = squares(X @ w - size * target) / 160 + 0.1 * size * cp.norm1(w)
    result = lc.solve(cp.Problem(cp.Minimize(cost)), solver)
    assert result.status == "optimal"
    reference = Lasso(alpha=0.1, fit_intercept=False, tol=1e-14).fit(X, target).coef_
    np.testing.assert_allclose(result.values["w"] / size, reference, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "OSQP"])
@pytest.mark.parametrize("divisor", [1e6, 1e7])
def test_dividing_the_objective_keeps_the_minimiser(solver, divisor):
    w = cp.Variable(5, name="w")
    cost = (cp.sum_squares(X @ w) - 2 * target @ X @ w) / divisor
    result = lc.solve(cp.Problem(cp.Minimize(cost)), solver)
    assert result.status == "optimal"
    np.testing.assert_allclose(result.values["w"], np.linalg.lstsq(X, target)[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("through_kernel", [False, True])
def test_a_point_that_breaks_a_kernel_constraint_is_never_optimal(seed, through_kernel):
    rng = np.random.default_rng(seed)
    K, labels = rbf_kernel(rng.standard_normal((100, 2)), gamma=0.01), rng.choice([-1, 1], 100)
    a = cp.Variable(100, name="a")
    gain = labels @ K @ a if through_kernel else labels @ a
    result = lc.solve(cp.Problem(cp.Maximize(gain), [cp.quad_form(a, cp.psd_wrap(K)) <= 1]))
    assert result.status in ("optimal", "uncertified")
    if result.status == "optimal":
        assert a.value @ K @ a.value <= 1 + 1e-9
    if through_kernel:
        assert contains(result, np.sqrt(labels @ K @ labels), rel=1e-9)


@pytest.mark.parametrize("rows", [100 * X, X.astype(np.float32)], ids=["large", "float32"])
def test_our_kernel_models_need_no_quad_form(rows):
    fit = lc.fit(lc.SVM(C=1.0), lc.Data(rows, y), lc.Kernel("linear"))
    assert fit.result.status == "optimal"
    assert fit.result.value == pytest.approx(lc.fit(lc.SVM(C=1.0), lc.Data(rows, y)).result.value)


def test_separable_logistic_has_no_minimiser():
    with pytest.warns(lc.FitWarning):
        fit = lc.fit(lc.RegularizedERM(gamma=0, loss="logistic"), lc.Data(X, X[:, 0] > 0))
    assert [finding.code for finding in fit.findings] == ["no_minimiser"]


@pytest.mark.parametrize(("load", "split"), [(load_wine, 6), (load_diabetes, 4)])
def test_collapsed_svm_plus_is_exactly_zero(load, split):
    table, t = load(return_X_y=True)
    table, labels = scale(table), t == 1 if load is load_wine else t > np.median(t)
    with pytest.warns(lc.FitWarning, match="collapsed"):
        fit = lc.fit(lc.SVMPlus(), lc.Data(table[:, :split], labels, Z=table[:, split:]))
    assert (fit.result.status, fit.result.value) == ("optimal", len(t))
    assert not fit.coef.any()


@pytest.mark.parametrize("labels", [y[:, None], (y > 0).astype(int)], ids=["column", "zero-one"])
def test_labels_of_any_form_give_the_same_problem(labels):
    clean = lc.fit(lc.SVM(), lc.Data(X, y))
    np.testing.assert_array_equal(lc.fit(lc.SVM(), lc.Data(X, labels)).coef, clean.coef)


def test_an_equalitys_multiplier_belongs_to_lhs_minus_rhs():
    w, t = cp.Variable(5), cp.Variable(80)
    tie = (X @ w - target - t == 0).set_label("tie")
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(t) / 2), [tie]))
    residual = X @ np.linalg.lstsq(X, target)[0] - target
    np.testing.assert_allclose(result.multipliers["tie"], residual, atol=1e-8)


def test_hidden_constraints_have_multipliers():
    u, v = cp.Variable(name="u", nonneg=True), cp.Variable(name="v", bounds=[-np.inf, 1])
    z = cp.Variable(name="z")
    cost = cp.square(u + 1) + cp.square(v - 3) + cp.square(z - 2) + 9 * cp.pos(z).set_label("pos")
    multipliers = lc.solve(cp.Problem(cp.Minimize(cost))).multipliers
    assert [multipliers[key] for key in ("u", "v", "pos")] == pytest.approx([2, 4, 4])


def test_earlier_solver_options_do_not_linger():
    task = problem(CASES["svm/duplicate_rows/C=10"])
    with pytest.warns(UserWarning, match="inaccurate"):
        task.solve("CLARABEL", max_iter=2)
    assert lc.solve(task, "CLARABEL").certificate.gap < 1e-8
    assert lc.compare(task, ["CLARABEL"])["CLARABEL"].verified == "optimal"


@pytest.mark.parametrize("squares", [cp.sum_squares, lambda r: cp.norm(r) ** 2])
def test_the_spelling_does_not_pick_a_loose_solver(squares):
    w = cp.Variable(5)
    result = lc.solve(cp.Problem(cp.Minimize(squares(X @ w - target)), [w >= 0]))
    assert result.solver not in ("OSQP", "SCS")
    assert result.certificate.gap < 1e-9


def test_a_violation_at_rounding_level_is_charged():
    name = "svm_plus/wide_times_1e4/C=1/gamma=1"
    task, optimum = problem(CASES[name]), OPTIMA[name]["objective"]
    result = lc.solve(task)
    cheat = {**result.values, "c": result.values["c"] - 2e-13}
    assert result.at(cheat).value < optimum * (1 - 1e-3)
    assert result.at(cheat).certificate.upper >= optimum
    assert lc.verify(task, cheat).status == "infeasible"


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize(("degree", "width"), [(12, 1), (12, 10), (16, 1), (20, 1), (28, 3)])
def test_a_polynomial_basis_gets_true_bounds(solver, degree, width):
    V, w = np.vander(np.linspace(0, width, 80), degree + 1), cp.Variable(degree + 1)
    with mpmath.workdps(150):
        M, t = mpmath.matrix(V), mpmath.matrix(target)
        optimum = float(mpmath.norm(M * mpmath.lu_solve(M.T * M, M.T * t) - t) ** 2)
    result = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(V @ w - target))), solver)
    assert contains(result, optimum)
    assert result.status == "uncertified" or result.value == pytest.approx(optimum, rel=1e-6)


def test_an_exponent_near_one_is_not_rounded():
    x, p, slope = cp.Variable(), 1.0004, 1.001
    result = lc.solve(cp.Problem(cp.Minimize(cp.power(x, p) - slope * x), [x <= 100]))
    best = (slope / p) ** (1 / (p - 1))
    assert result.status == "optimal"
    assert contains(result, best**p - slope * best, rel=1e-10)


def test_inv_pos_of_a_negative_number_is_outside_the_domain():
    x = cp.Variable(name="x")
    assert lc.verify(cp.Problem(cp.Minimize(cp.inv_pos(x) + x)), {"x": -1}).status == "infeasible"


def test_results_and_fits_pickle():
    fit = lc.fit(lc.SVM(), lc.Data(X, y))
    assert pickle.loads(pickle.dumps(fit)).result.certificate == fit.result.certificate


def test_cvxpys_reductions_are_used_in_one_module():
    sources = Path(lc.__file__).parent.rglob("*.py")
    assert [p.name for p in sources if "from cvxpy." in p.read_text()] == ["internals.py"]
