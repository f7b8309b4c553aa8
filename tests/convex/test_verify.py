import pickle
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

from lupi_cvx.convex import compare, solve, verify
from lupi_cvx.convex.search import search
from problems.suites.hard_cases import OPTIMA, hard_cases, problem

CASES = hard_cases()
rng = np.random.default_rng(0)
X = rng.standard_normal((60, 3))
y = np.sign(X[:, 0] + 0.5 * rng.standard_normal(60))
LIBSVM = SVC(kernel="linear", C=2, tol=1e-10).fit(X, y)
ANSWER = {"w": LIBSVM.coef_, "b": LIBSVM.intercept_}
ALPHA = np.zeros(60)
ALPHA[LIBSVM.support_] = np.abs(LIBSVM.dual_coef_[0])


def svm():
    w, b, xi = cp.Variable(3, name="w"), cp.Variable(name="b"), cp.Variable(60, name="xi")
    margin = (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("margin")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(xi)), [margin, xi >= 0])


def faults(verdict):
    return {(v.kind, v.name): v.rows.tolist() for v in verdict.violations}


def test_libsvm_is_optimal_once_its_slacks_are_filled_in():
    task = svm()
    verdict = verify(task, ANSWER)
    assert (verdict.status, verdict.violations) == ("optimal", [])
    hinge = np.maximum(0, 1 - y * LIBSVM.decision_function(X))
    np.testing.assert_allclose(verdict.values["xi"], hinge, atol=1e-8)
    assert task.var_dict["w"].value is None
    assert pickle.loads(pickle.dumps(verdict)).excess == verdict.excess


def test_the_excess_is_bounded_on_both_sides():
    w, b = 1.1 * LIBSVM.coef_[0], 0.3
    verdict = verify(svm(), {"w": w.tolist(), "b": b})
    excess = w @ w / 2 + 2 * np.maximum(0, 1 - y * (X @ w + b)).sum() - solve(svm()).value
    assert verdict.status == "suboptimal"
    assert verdict.excess == pytest.approx((excess, excess), rel=1e-8)
    assert ("complementarity", "margin") in faults(verdict)


def test_maximising_keeps_the_excess_positive():
    x = cp.Variable(name="x")
    verdict = verify(cp.Problem(cp.Maximize(3 - cp.square(x - 1))), {x: 3})
    assert (verdict.status, verdict.value) == ("suboptimal", -1)
    assert verdict.excess == pytest.approx((4, 4))


def test_broken_rows_are_named():
    values = dict(solve(svm()).values)
    rows = np.flatnonzero(values["xi"] > 0.5)[:2]
    values["xi"][rows] -= 0.25
    values["xi"][np.argmax(y * LIBSVM.decision_function(X))] = -0.01
    verdict = verify(svm(), values)
    assert verdict.status == "infeasible"
    assert faults(verdict)["constraint", "margin"] == rows.tolist()
    assert len(faults(verdict)["constraint", 1]) == 1
    np.testing.assert_allclose(verdict.violations[0].amounts, 0.25)
    assert f"{rows[0]} (by 0.25)" in str(verdict)


def test_a_point_that_cannot_be_completed_is_infeasible():
    x, z = cp.Variable(2, name="x"), cp.Variable(name="z")
    task = cp.Problem(cp.Minimize(cp.sum_squares(x) + z), [x - z == 1, z >= -1])
    assert verify(task, {"x": [0, 1]}).status == "infeasible"
    assert verify(task, {"x": [-1, -1]}).status == "infeasible"
    assert verify(task, {"x": [1e-10, -1e-10]}).status == "optimal"
    assert verify(task, {"x": [1, 1]}).status == "suboptimal"


@pytest.mark.parametrize("spoil", [0, 1e-10])
def test_a_solvers_residue_is_forgiven(spoil):
    x = cp.Variable(3, name="x", nonneg=True)
    cost = cp.norm(x - np.array([2, 0.5, -1])) + cp.log_sum_exp(x) / 10
    task = cp.Problem(cp.Minimize(cost), [cp.norm1(x) <= 1, cp.norm(x) <= 2])
    task.solve("CLARABEL")
    x.save_value(x.value + spoil * np.array([5, 0, -50]))
    assert verify(task).status == "optimal"


def test_a_point_outside_the_domain_is_infeasible():
    x = cp.Variable(2, name="x")
    task = cp.Problem(cp.Minimize(cp.sum(cp.inv_pos(x)).set_label("load") + cp.sum(x)))
    verdict = verify(task, {"x": [1, -1]})
    assert (verdict.status, faults(verdict)) == ("infeasible", {("domain", "load"): [1]})


def test_a_wide_gap_alone_is_undecided():
    columns = np.column_stack([X, X[:, 0] + X[:, 1]])
    w = cp.Variable(4, name="w")
    task = cp.Problem(cp.Minimize(cp.sum_squares(columns @ w - y)))
    assert verify(task, {"w": np.linalg.lstsq(columns, y)[0]}).status == "undecided"
    assert verify(task, {"w": np.zeros(4)}).status == "suboptimal"


def test_a_poor_bound_of_our_own_does_not_widen_the_tolerance(monkeypatch):
    def poor(*arguments):
        outcome = search(*arguments)
        return replace(outcome, bounds=replace(outcome.bounds, upper=1e9))

    monkeypatch.setattr(sys.modules[solve.__module__], "search", poor)
    x = cp.Variable(name="x")
    task = cp.Problem(cp.Minimize(cp.square(x) + 1))
    assert verify(task, {"x": 20}).status == "undecided"
    assert verify(task, {"x": 0}).status == "optimal"


def test_problems_with_no_optimum():
    x = cp.Variable(name="x")
    assert verify(cp.Problem(cp.Minimize(x), [x <= 1]), {"x": 0}).status == "suboptimal"
    nearly = cp.Problem(cp.Minimize(x), [x <= 1, x >= 1 + 1e-7])
    assert verify(nearly, {"x": 1}).status != "optimal"


def test_an_optimum_of_zero():
    w = cp.Variable(3, name="w")
    task = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - X.sum(axis=1))))
    assert verify(task, {"w": np.ones(3) + 1e-10}).status == "optimal"
    assert verify(task, {"w": np.ones(3) + 1e-4}).status == "suboptimal"


def test_right_multipliers_pass():
    assert verify(svm(), ANSWER, {"margin": ALPHA}).violations == []
    assert verify(svm(), ANSWER, {"margin": ALPHA, 1: 2 - ALPHA}).violations == []


def test_cvxpys_own_multipliers_pass():
    x, S = cp.Variable(3, name="x"), cp.Variable((2, 2), symmetric=True, name="S")
    cost = cp.sum_squares(x - [1, 2, 3]) + cp.sum_squares(S - np.array([[1, 3], [3, 1]]))
    task = cp.Problem(cp.Minimize(cost), [x[0] - x[1] == 1, 3 * cp.norm(x[1:]) <= 2, S >> 0])
    task.solve("CLARABEL")
    verdict = verify(task, multipliers=dict(enumerate(c.dual_value for c in task.constraints)))
    assert (verdict.status, verdict.violations) == ("optimal", [])


def test_wrong_multipliers_are_named():
    idle = np.flatnonzero(ALPHA == 0)
    alpha = ALPHA.copy()
    alpha[idle[:2]] = -0.5, 1.0
    verdict = verify(svm(), ANSWER, {"margin": alpha})
    assert verdict.status == "optimal"
    assert faults(verdict)["sign", "margin"] == [idle[0]]
    assert faults(verdict)["complementarity", "margin"] == [idle[1]]
    assert ("stationarity", "b") in faults(verdict)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no variable has a value"),
        ([{"weights": 1}], "values has 'weights', but .* 'w'"),
        ([{"w": [1, 2]}], r"values\['w'\] has shape \(2,\)"),
        ([{"b": np.nan}], "NaN"),
        ([ANSWER, {"alpha": ALPHA}], "multipliers has 'alpha'"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        verify(svm(), *arguments)


@pytest.mark.parametrize("name", [name for name in CASES if len(CASES[name]["y"]) <= 200])
def test_no_verdict_on_clarabel_is_false(name):
    optimum = OPTIMA[name]["objective"]
    verdict = compare(problem(CASES[name]), ["CLARABEL"])["CLARABEL"].verdict
    if verdict is not None:
        excess, slack = verdict.value - optimum, 1e-12 * optimum
        assert verdict.excess[0] - slack <= excess <= verdict.excess[1] + slack
        if verdict.status in ("optimal", "suboptimal"):
            assert (verdict.status == "optimal") == (abs(excess) <= 1e-6 * optimum)


def test_compare_tabulates_claims_and_leaves_the_problem_alone():
    task = problem(CASES["svm/wide_times_1e4/C=1"])
    table = compare(task)
    assert table["clarabel"].claimed == "optimal" != table["clarabel"].verified
    assert (table["SCIPY"].claimed, table["SCIPY"].verified) == ("unsupported", "")
    assert all(run.solver in str(table) for run in table)
    assert task.var_dict["w"].value is None


def test_compare_prints_nothing(capfd):
    x = cp.Variable(2)
    table = compare(cp.Problem(cp.Minimize(cp.sum_squares(x - 1) + 1), [x <= 5]), ["OSQP"])
    assert (table["OSQP"].verified, capfd.readouterr().out) == ("optimal", "")


def test_compare_checks_claims_of_infeasibility():
    x = cp.Variable()
    table = compare(cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]), ["CLARABEL", "SCS"])
    assert [(run.claimed, run.verified) for run in table] == [("infeasible", "confirmed")] * 2


def verdict_on(constraints, point, **options):
    x = cp.Variable(len(point), name="x")
    return verify(cp.Problem(cp.Minimize(0), constraints(x)), {"x": point}, **options)


@pytest.mark.parametrize("constant", [1e-9, 1, 1e9])
@pytest.mark.parametrize("tolerance", [1e-6, 1e-2])
def test_a_rows_allowance_follows_its_own_constant(constant, tolerance):
    def rows(x):
        return [x >= np.array([constant, 1e12])]

    for share, status in ((0.5, "optimal"), (2, "infeasible")):
        point = [constant * (1 - share * tolerance), 2e12]
        verdict = verdict_on(rows, point, feasibility_tol=tolerance)
        assert verdict.status == status
    assert faults(verdict) == {("constraint", 0): [0]}
    assert verdict.violations[0].amounts == pytest.approx(2 * tolerance * constant, rel=1e-6)


def test_a_loose_feasibility_tol_passes_what_it_buys():
    x = cp.Variable(name="x")
    task = cp.Problem(cp.Minimize(x), [x >= 1])
    assert verify(task, {"x": 0.999}, feasibility_tol=1e-2).status == "optimal"
    assert verify(task, {"x": 0.999}, tol=1e-2).status == "infeasible"


def test_one_entry_of_a_matrix_does_not_excuse_another():
    def rows(x):
        return [cp.diag(x) >> np.diag([1e9, 0])]

    assert verdict_on(rows, [2e9, -3]).status == "infeasible"
    assert verdict_on(rows, [1e9 - 1, 0]).status == "optimal"


@pytest.mark.parametrize(
    "rows",
    [
        lambda x: [x[0] - x[1] == 0.1],
        lambda x: [cp.norm1(x[:2] - np.array([1e9 + 0.2, 1e9])) <= 0.1 - 1e-8],
        lambda x: [cp.sqrt(x[2]) >= 0],
    ],
)
def test_a_point_that_is_right_to_rounding_passes(rows):
    def padded(x):
        return [*rows(x), x <= 2e9]

    assert not verdict_on(padded, [1e9 + 0.1, 1e9, -1e-17], feasibility_tol=0).violations


def test_a_power_cone_that_is_broken_is_named():
    def rows(x):
        return [cp.PowConeND(x[:3], x[3], np.ones(3) / 3).set_label("mean")]

    assert verdict_on(rows, [1, 2, 4, 2]).status == "optimal"
    verdict = verdict_on(rows, [1, 2, 4, 2.1])
    assert verdict.status == "infeasible" and ("constraint", "mean") in faults(verdict)


def test_a_wrong_multiplier_on_an_l1_ball_is_caught():
    w = cp.Variable(3, name="w")
    task = cp.Problem(cp.Minimize(cp.sum_squares(w - np.array([3, -1, 0.5]))), [cp.norm1(w) <= 1])
    assert ("stationarity", "w") in faults(verify(task, {"w": [1, 0, 0]}, {0: 3.0}))


def test_a_large_offset_does_not_excuse_a_poor_point():
    x = cp.Variable(name="x")
    assert (
        verify(cp.Problem(cp.Minimize(cp.square(x - 1.7e9))), {"x": 1.7e9 + 1}).status
        == "suboptimal"
    )


def test_a_constant_of_zero_is_no_looser_than_the_problems_own_scale():
    verdict = verdict_on(lambda x: [x >= 0, cp.sum(x) == 1e-8], [-5e-7, 5e-7, 1e-8])
    assert faults(verdict) == {("constraint", 0): [0]}


def test_a_huge_eigenvalue_does_not_hide_a_negative_one():
    assert verdict_on(lambda x: [cp.diag(x) >> 0], [1e15, -1]).status == "infeasible"


def test_a_huge_value_is_not_outside_the_domain():
    x = cp.Variable(name="x")
    assert verify(cp.Problem(cp.Minimize(cp.exp(x)), [x >= 0]), {"x": 300}).status == "suboptimal"


def test_a_penalty_cost_elsewhere_does_not_excuse_a_wrong_sign():
    x = cp.Variable(3, name="x")
    rules = {"demand": cp.sum(x) >= 10, "cap": x[0] <= 10, "floor": x >= 0}
    constraints = [rule.set_label(name) for name, rule in rules.items()]
    problem = cp.Problem(cp.Minimize(np.array([2, 3, 1e7]) @ x), constraints)

    def faults(price):  # stationary and complementary at any price, with right signs from 2 to 3
        given = {"demand": price, "cap": price - 2, "floor": [0, 3 - price, 1e7 - price]}
        return [(v.kind, v.name) for v in verify(problem, {"x": [10, 0, 0]}, given).violations]

    assert faults(2.5) == [] and faults(8) == [("sign", "floor")]


def test_an_unknown_with_no_cost_is_not_excused_by_the_cost_of_another():
    x, s = cp.Variable(name="x"), cp.Variable(name="s")
    rules = [(x + s >= 1).set_label("demand"), (s >= 0).set_label("floor")]
    problem = cp.Problem(cp.Minimize(1e7 * s), rules)

    def faults(price):  # x is free and costs nothing, so only zero is right
        given = {"demand": price, "floor": 1e7 - price}
        return [(v.kind, v.name) for v in verify(problem, {"x": 1, "s": 0}, given).violations]

    assert faults(0) == [] and faults(100) == [("stationarity", "x")]
