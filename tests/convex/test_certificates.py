"""The checker against wrong answers, degenerate problems and problems with no optimum."""

import dataclasses

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from lupi_cvx.convex import solve
from lupi_cvx.convex.certificates.bounds import Bounds
from lupi_cvx.convex.certificates.check import Checker
from lupi_cvx.convex.repair.incumbent import Incumbent
from lupi_cvx.convex.solvers import external
from lupi_cvx.convex.solvers.answer import Answer
from problems.suites.hard_cases import OPTIMA, hard_cases, problem

CASES = hard_cases()
EASY = [
    "svm_plus/base/C=1/gamma=1",
    "svm/duplicate_rows/C=10",
    "ball_logistic/wide/B=2",
    "ridge/mixed_scales/lam=1e-06",
]
rng = np.random.default_rng(0)
A, b, x0 = rng.standard_normal((30, 4)), rng.standard_normal(30), rng.standard_normal(4)
x = cp.Variable(4, name="x")


def minimise(cost, *constraints, solver="auto"):
    return solve(cp.Problem(cp.Minimize(cost), list(constraints)), solver)


def contains(result, optimum, rel=1e-13):
    slack = rel * abs(optimum)
    return result.certificate.lower - slack <= optimum <= result.certificate.upper + slack


@pytest.mark.parametrize("name", EASY)
@pytest.mark.parametrize("noise", [1e-8, 1e-4, 1e-2, 1.0])
def test_a_perturbed_answer_widens_the_bounds_and_never_breaks_them(name, noise):
    result, optimum = solve(problem(CASES[name])), OPTIMA[name]["objective"]
    theta, u = result.outcome.bounds.theta, result.outcome.bounds.u
    rng = np.random.default_rng(1)
    bad_theta, bad_u = (v * (1 + noise * rng.standard_normal(len(v))) for v in (theta, u))
    for point, multipliers in [(bad_theta, u), (theta, bad_u), (bad_theta, bad_u)]:
        repaired = Incumbent(result.form, aim=1e-8)
        repaired.offer(point, multipliers)
        assert repaired.bounds.lower <= optimum <= repaired.bounds.upper
        bounds = Bounds.at(Checker(result.form), point, multipliers, aim=0)
        assert bounds.lower <= optimum <= bounds.upper
        if noise >= 1e-2:  # the checker's own correction can undo some of the harm
            assert bounds.gap > (result.certificate.gap if point is theta else 1e-6)


def test_an_infeasible_point_has_no_upper_bound():
    result = minimise(cp.sum_squares(x), x >= 1).at({"x": np.full(4, 1 - 1e-9)})
    assert (result.status, result.certificate.upper) == ("uncertified", np.inf)


@pytest.mark.parametrize("claim", ["optimal", "infeasible", "unbounded"])
def test_the_solvers_word_is_not_the_status(monkeypatch, claim):
    def lie(form, solver):
        m, n = form.A.shape
        return Answer(np.full(n, 0.3) if claim == "optimal" else None, np.ones(m), claim)

    monkeypatch.setattr(external, "run", lie)
    result = minimise(cp.sum_squares(x - 3) + 1, x <= 2, solver="CLARABEL")
    assert result.status == "uncertified"
    assert contains(result, 5)


ZERO_OPTIMA = {
    "square": (cp.sum_squares(x),),
    "norm": (cp.norm(x),),
    "exact fit": (cp.sum_squares(A @ x - A @ x0),),
    "exact fit in norm": (cp.norm(A @ x - A @ x0),),
    "exact fit in L1": (cp.norm1(A @ x - A @ x0),),
    "underdetermined": (cp.sum_squares(A[:2] @ x - b[:2]),),
    "separable hinge": (cp.sum(cp.pos(1 - cp.multiply(np.sign(A @ x0), A @ x))),),
    "separable logistic": (cp.mean(cp.logistic(-cp.multiply(np.sign(A @ x0), A @ x))),),
    "largest error": (cp.norm_inf(x - x0),),
    "no variables": (0,),
    "on a bound": (cp.sum(x), x >= 0),
    "by cancellation": (cp.sum(x) - 4, x >= 1),
    "feasibility": (0, A @ x <= 1 + b**2, cp.sum(x) == 0.1),
}


@pytest.mark.parametrize("name", ZERO_OPTIMA)
def test_an_optimum_of_zero_is_certified(name):
    result = minimise(*ZERO_OPTIMA[name])
    assert result.status == "optimal", result.reason
    assert result.certificate.lower <= 1e-13
    assert abs(result.value) <= 1e-11


def test_a_tiny_optimum_is_not_taken_for_zero():
    name = "svm/wide_times_1e4/C=1"
    result = solve(problem(CASES[name]))
    assert result.certificate.floor < 1e-9 * OPTIMA[name]["objective"]
    assert result.at({"w": 1.01 * result.values["w"]}).status == "uncertified"


def test_the_rounding_of_a_heavy_loss_does_not_excuse_a_small_term():
    # The optimum is 1e-9 at x = 1, where an error of 1e-15 in the hinge is worth far more.
    result = minimise(1e-9 * cp.square(x[0]) + 1e9 * cp.pos(1 - x[0]))
    assert result.status == "optimal"
    assert not result.certificate.is_zero
    on_the_kink = result.at({"x": np.ones(4)}).certificate
    assert not dataclasses.replace(on_the_kink, lower=0.0).is_zero


def test_a_tiny_exponential_is_not_taken_for_zero():
    result = minimise(cp.exp(x[0]), x >= -30)
    assert contains(result, np.exp(-30))
    assert not result.certificate.is_zero


def test_exactly_dependent_columns_are_certified():
    groups = np.eye(3)[np.arange(30) % 3]
    X = np.column_stack([A, A[:, 0], np.full(30, 0.1), np.zeros(30), groups])
    w, offset = cp.Variable(10), cp.Variable()
    result = minimise(cp.sum_squares(X @ w + offset - b))
    assert result.status == "optimal"
    assert contains(result, np.linalg.lstsq(np.column_stack([A, groups]), b)[1].item())


def test_centred_wide_columns_are_certified():
    X = np.random.default_rng(1).standard_normal((15, 25))
    scores = (X - X.mean(axis=0)) @ cp.Variable(25) + cp.Variable()
    result = minimise(cp.sum_squares(scores - b[:15]) + cp.sum_squares(scores - b[15:]))
    assert result.status == "optimal"
    assert contains(result, np.sum((b[:15] - b[15:]) ** 2) / 2)


def test_nearly_dependent_columns_are_not():
    X, w = np.column_stack([A, A[:, 0] + A[:, 1]]), cp.Variable(5)
    result = minimise(cp.sum_squares(X @ w - b))
    assert result.status == "uncertified"
    assert "nearly but not exactly dependent" in result.reason


def test_a_free_shift_of_all_logits_is_certified():
    W, offsets, labels = cp.Variable((4, 3)), cp.Variable(3), np.eye(3)[np.arange(30) % 3]
    logits = A @ W + offsets
    cost = cp.sum(cp.log_sum_exp(logits, axis=1)) - cp.vdot(labels, logits)
    free, pinned = minimise(cost), minimise(cost, offsets[0] == 0, W[:, 0] == 0)
    assert free.status == pinned.status == "optimal"
    assert contains(free, pinned.value, rel=1e-9)


def test_a_dual_with_no_interior_is_certified():
    plus, minus, idle = cp.Variable(4), cp.Variable(4), cp.Variable()
    fits = A @ (plus - minus) <= 1 + b**2
    result = minimise(x0 @ (plus - minus), fits, plus >= 0, minus >= 0, idle >= cp.sum(plus))
    assert result.status == "optimal", result.reason
    assert contains(result, linprog(x0, A, 1 + b**2, bounds=(None, None)).fun)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("solver", ["auto", "SCS", "OSQP"])
def test_infeasible_rows_are_named_by_a_checked_ray(solver, scale):
    G, h = np.vstack([A, -A[3] - A[7]]), scale * np.append(np.full(30, 10.0), -20.5)
    result = minimise(cp.sum_squares(x), (G @ x <= h).set_label("limit"), solver=solver)
    assert (result.status, result.value) == ("infeasible", np.inf)
    assert {3, 7, 30} <= set(result.conflicts["limit"]) or len(result.conflicts["limit"]) <= 5
    ray = result.ray["limit"]
    assert ray.min() >= 0 > ray @ h
    np.testing.assert_allclose(ray @ G, 0, atol=1e-14)
    assert "constraint 'limit', rows" in result.reason
    assert x.value is None


INFEASIBLE = {
    "bounds": ([x >= 1, x[2] <= 0, x <= 9], {0: [2], 1: [0]}),
    "equalities": ([cp.sum(x) == 1, x[0] == 0, cp.sum(x) == 2], {0: [0], 2: [0]}),
    "balls": ([cp.norm(x) <= 1, cp.norm(x - 2) <= 1], {0: [0], 1: [0]}),
    "negative radius": ([cp.norm(x) <= -1, x <= 1], {0: [0]}),
    "exponential": ([cp.exp(x[0]) <= x[1], x[1] <= 1, x[0] >= 1], {0: [0], 1: [0], 2: [0]}),
    "semidefinite": ([cp.diag(x) >> np.ones((4, 4)), cp.sum(x) <= 1], {0: [0], 1: [0]}),
    "constants": ([x <= 1, cp.Constant(1) <= 0], {1: [0]}),
}


@pytest.mark.parametrize("name", INFEASIBLE)
def test_infeasible_problems(name):
    constraints, conflicts = INFEASIBLE[name]
    result = minimise(cp.sum(x), *constraints)
    assert result.status == "infeasible"
    assert {name: rows.tolist() for name, rows in result.conflicts.items()} == conflicts


def test_a_domain_can_be_what_conflicts():
    result = minimise((-cp.log(x[0])).set_label("barrier"), x <= -1)
    assert result.status == "infeasible"
    assert "the domain of 'barrier'" in result.reason


UNBOUNDED = {
    "free": (cp.sum(x),),
    "orthant": (cp.sum(x), x <= 1),
    "flat quadratic": (cp.sum_squares(A[:2] @ x - 1) + x0 @ x,),
    "weak penalty": (cp.norm1(x) - 2 * x[0], x[1] == x[2]),
    "cone": (-x[0] - x[1], cp.norm(x[1:]) <= x[0] + 1),
    "parabola": (-x[0], cp.sum_squares(x[1:]) <= x[0]),
    "softmax": (cp.log_sum_exp(x) - 2 * x[0],),
    "logistic": (cp.sum(cp.logistic(x)) - 2 * x[0],),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_unbounded_problems_give_a_ray_that_works(name):
    cost, *constraints = UNBOUNDED[name]
    result = minimise(cost, *constraints)
    assert (result.status, result.value) == ("unbounded", -np.inf)
    x.value = result.values["x"] + 1e6 * result.ray["x"]
    assert cost.value < -1e3
    assert all(np.abs(constraint.violation()).max() <= 1e-8 for constraint in constraints)
    assert "'x'" in result.reason


@pytest.mark.parametrize(
    ("cost", "constraints"),
    [
        (-cp.log(x[0]), []),
        (-x[0], [cp.square(x[0]) <= x[1]]),
        (-cp.sqrt(x[0]), []),
    ],
)
def test_unbounded_with_no_ray_has_no_lower_bound(cost, constraints):
    result = minimise(cost, *constraints)
    assert (result.status, result.certificate.lower) == ("uncertified", -np.inf)


def test_a_far_optimum_is_not_unbounded():
    result = minimise(1e-9 * x[1] - x[0], cp.square(x[0]) <= x[1])
    assert result.status != "unbounded"
    assert contains(result, -2.5e8)


def test_infeasible_beats_unbounded():
    assert minimise(x[0], x[1] >= 1, x[1] <= 0).status == "infeasible"
