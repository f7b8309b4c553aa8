"""Problems and points on which a tolerance gives a false answer."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.convex.reading import read
from problems.suites import ill_posed
from tests import samples


def named(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case[0])


def minimize(cost, *constraints, **options):
    return lc.solve(cp.Problem(cp.Minimize(cost), list(constraints)), **options)


def holds(result, optimum):
    return result.certificate.lower <= optimum <= result.certificate.upper


@named(ill_posed.problems())
@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
def test_no_interval_misses(case, solver, tmp_path):
    _, problem, optimum = case
    result = lc.solve(problem, solver)
    result.save(tmp_path / "run.npz")
    assert holds(result, optimum) and holds(lc.load(tmp_path / "run.npz"), optimum)
    assert "ridge" not in result.reason  # which is advised only where there is a loss


@named(ill_posed.must_certify())
def test_their_neighbours_certify(case, tmp_path):
    _, problem, optimum = case
    result = lc.solve(problem)
    result.save(tmp_path / "run.npz")
    assert result.status == lc.load(tmp_path / "run.npz").status == "optimal"
    assert holds(result, optimum)
    assert result.value == pytest.approx(optimum, rel=1e-9, abs=1e-30)


@named(ill_posed.points())
def test_verdicts(case):
    _, problem, values, multipliers, allowed = case
    verdict = lc.verify(problem, values, multipliers)
    assert verdict.status in allowed
    broken = [v for v in verdict.violations if v.kind == "constraint"]
    assert bool(broken) == (verdict.status == "infeasible")
    assert verdict.status != "optimal" or not verdict.violations


x, y = cp.Variable(3, name="x"), cp.Variable(3, name="y")


@pytest.mark.parametrize("big", [1e12, 1e30, 1e300])
def test_a_huge_ball_stands_for_infinity(big):
    result = minimize(cp.norm1(x - [1, 2, 4]), cp.sum(x) == 1, cp.norm(x) <= big)
    assert result.status == "optimal" and holds(result, 6)


def test_a_huge_bound_that_binds_is_kept():
    result = minimize(-cp.sum(x), x <= 1e12, x[0] <= 1)
    assert result.status == "optimal" and holds(result, -2e12 - 1)


@pytest.mark.parametrize("distance", [cp.norm, cp.sum_squares])
@pytest.mark.parametrize(("centre", "gap"), [(0, 2.0**-27), (1e3, 2.0**-20)])
def test_shapes_that_nearly_touch(distance, centre, gap):
    far = centre + np.array([2 + gap, 0, 0])
    result = minimize(distance(x - y), cp.norm(x - centre) <= 1, cp.norm(y - far) <= 1)
    optimum = gap if distance is cp.norm else gap**2
    assert result.status == "optimal" and holds(result, optimum)
    assert result.certificate.gap < 1e-4


def test_a_conflict_of_rounding_size_keeps_its_point_and_says_why():
    result = minimize(cp.sum_squares(x - 1), x[:2] >= 0, x[0] + x[1] == -1e-17, solver="CLARABEL")
    assert result.status == "uncertified" and "only by rounding" in result.reason
    assert result.certificate.upper == np.inf and result.value == pytest.approx(2)


def test_raw_one_hot_columns_with_an_intercept():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(300)[rng.integers(0, 300, 3000)] for _ in range(3)])
    target = rng.standard_normal(3000)
    result = minimize(cp.sum_squares(X @ cp.Variable(900) + cp.Variable() - target))
    residual = X @ np.linalg.lstsq(X.T @ X, X.T @ target, rcond=1e-10)[0] - target
    assert result.status == "optimal" and result.value == pytest.approx(residual @ residual)


def test_a_conflict_names_only_the_constraints_that_it_needs():
    formulation = lc.HardAnchoredERM(samples.TEACHER, agreement_radius=0.01, radius=100)
    assert list(lc.solve(formulation.build(samples.dataset("squared"))).conflicts) == ["anchor"]
    limits = [cp.norm(x) <= 1, cp.norm(x - 3) <= 1, cp.norm(x - y) <= 50, cp.exp(x[0]) <= 99]
    assert list(minimize(0, *limits).conflicts) == [0, 1]


@pytest.mark.parametrize("function", [cp.log_normcdf, cp.loggamma])
@pytest.mark.parametrize("argument", [x, 2 * x[0] + 1, cp.reshape(x, (3, 1), order="C")])
def test_approximations_are_refused_by_name(function, argument):
    sign = 1 if function is cp.loggamma else -1
    with pytest.raises(ValueError, match=f"{function.__name__}, which CVXPY only approximates"):
        minimize(sign * cp.sum(function(argument)) + cp.sum_squares(x))
    with pytest.raises(ValueError, match=function.__name__):
        minimize(cp.sum_squares(x), sign * function(argument) <= 9)


@pytest.mark.parametrize("n", [3, 6, 7])
def test_folding_a_mean_into_a_matrix_does_not_change_the_problem(n):
    w = cp.Variable(n, name="w")
    level = minimize(cp.sum(w), w == cp.mean(w), w >= 1000)
    assert level.status == "optimal" and holds(level, 1000 * n)
    assert holds(minimize(-cp.sum(w), w == cp.mean(w), w >= 0, w <= 1), -n)
    assert holds(minimize(cp.sum(w), w == cp.mean(w), w >= -1), -n)
    task = cp.Problem(cp.Minimize(cp.sum(w)), [w == cp.mean(w), w >= 1000])
    assert lc.verify(task, {"w": np.full(n, 1000)}).status == "optimal"


def test_a_small_coefficient_is_not_lost_in_a_large_one():
    row = 1e9 * (x[0] - x[1]) + 1e-9 * x[0]
    assert holds(minimize(x[0], row >= 1, x[0] == x[1]), 1e9)
    assert holds(minimize(x[2], row + x[2] >= 1, x[0] == x[1], x >= 0, x <= 2e9), 0)


def test_a_symmetric_matrix_needs_no_more_unknowns_when_read_literally():
    F = np.random.default_rng(0).standard_normal((3, 4, 4))
    F = (F + F.transpose(0, 2, 1)).reshape(3, 16).T
    problem = cp.Problem(cp.Minimize(x[0]), [cp.reshape(F @ x, (4, 4), order="C") >> np.eye(4)])
    assert read(problem, literally=True).form.A.shape[1] == 3


@pytest.mark.parametrize(("rows", "unknowns"), [(10, 13), (600, 3)])
def test_a_literal_reading_is_used_unless_it_is_far_larger(rows, unknowns):
    A = np.random.default_rng(0).random((rows, 3))
    result = minimize(cp.sum(x), A @ x / 3 <= 1)
    assert result.status == "unbounded" and result.form.A.shape[1] == unknowns


def test_constants_that_cancel():
    result = minimize(-x[0], x[0] + 1.7e9 <= 1.7e9 + 5)
    assert result.status == "optimal" and holds(result, -5)


@pytest.mark.parametrize("excess", [1e-2, 1e-5, 1e-8, 1e-11])
def test_the_error_of_factoring_a_quad_form_is_allowed_for(excess):
    P = np.array([[400, 300], [300, 225 + excess]])
    optimum = -1 / (4 * (Fraction(P[1, 1]) - 225))
    assert holds(minimize(cp.quad_form(x[:2], P) + x[1]), optimum)


@pytest.mark.parametrize("n", [2, 5, 40])
def test_a_singular_quad_form_that_reaches_zero(n):
    z, D = cp.Variable(n), np.diff(np.eye(n), axis=0)
    result = minimize(cp.quad_form(z, cp.psd_wrap(D.T @ D)), cp.sum(z) == 1)
    assert result.status == "optimal" and holds(result, 0) and result.certificate.upper < 1e-14


def test_a_matrix_that_is_indefinite_beyond_rounding_is_refused():
    with pytest.raises(ValueError, match="indefinite"):
        minimize(cp.quad_form(x[:2], cp.psd_wrap(np.array([[1, 1], [1, 1 - 1e-12]]))) + 1)


def test_marginals_that_use_much_of_their_allowance():
    rng, plan = np.random.default_rng(0), cp.Variable((60, 67), nonneg=True)
    a, b = rng.dirichlet(np.ones(60)), rng.dirichlet(np.ones(67))
    cost = np.add.outer(np.arange(60), np.arange(67))  # every plan costs the same
    result = minimize(cp.vdot(cost, plan), plan.sum(1) == a, plan.sum(0) == b)
    assert result.status == "optimal"
    assert result.value == pytest.approx(a @ np.arange(60) + b @ np.arange(67), rel=1e-12)


def test_balance_equations_that_agree_only_to_rounding_say_what_to_do():
    P, p = np.array([[0.9, 0.1], [0.3, 0.7]]), cp.Variable(2, nonneg=True)
    assert "drop the redundant" in minimize(p[0], P.T @ p == p, cp.sum(p) == 1).reason
    assert minimize(p[0], P[:, 0] @ p == p[0], cp.sum(p) == 1).value == pytest.approx(0.75)
