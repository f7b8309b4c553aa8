"""The derived dual's variables are the multipliers. Its value is checked in test_explain.py."""

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.convex import dual, explain, solve
from tests.convex.duality_cases import X, Z, svm_plus, y


def test_the_dual_of_svm_plus_is_the_textbooks():
    problem = dual(svm_plus())
    assert {name: u.shape for name, u in problem.var_dict.items()} == {
        "margin": (60,),
        "slack": (60,),
    }
    alpha, beta = np.random.default_rng(0).random((2, 60))
    problem.var_dict["margin"].value, problem.var_dict["slack"].value = alpha, beta
    mu = alpha + beta - 3
    textbook = alpha.sum() - np.sum((X.T @ (alpha * y)) ** 2) / 2 - mu @ Z @ Z.T @ mu / 10
    assert problem.objective.value == pytest.approx(textbook)
    equations = {c.label: c.violation() for c in problem.constraints if c.label}
    assert equations == pytest.approx({"b": abs(y @ alpha), "c": abs(mu.sum())})


@pytest.mark.parametrize("explicit", [False, True])
def test_the_dual_of_the_svm_has_one_boxed_variable(explicit):
    w, b, xi = cp.Variable(4), cp.Variable(), cp.Variable(60, nonneg=True)
    shortfall = 1 - cp.multiply(y, X @ w + b)
    loss = cp.sum(xi) if explicit else cp.sum(cp.pos(shortfall).set_label("margin"))
    margin = [(shortfall <= xi).set_label("margin")] * explicit
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * loss), margin)
    problem = dual(primal)
    assert "α ≤ 2" in str(explain(primal))
    (alpha,) = problem.variables()
    assert solve(problem).status == "optimal"
    assert (alpha.name(), alpha.value.max()) == ("margin", pytest.approx(2))
    np.testing.assert_allclose(alpha.value, solve(primal).multipliers["margin"], atol=1e-6)


def test_infeasible_and_unbounded_trade_places():
    x = cp.Variable()
    assert solve(dual(cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]))).status == "unbounded"
    assert solve(dual(cp.Problem(cp.Minimize(x), [x <= 1]))).status == "infeasible"


def test_a_scaled_argument_keeps_the_multiplier_of_the_fit():
    data = lc.Data(X, X[:, 0] + Z[:, 0], Z)
    primal = lc.AnchoredERM(np.ones(3), nu=0.5).build(data)
    found, expected = solve(dual(primal)).values, solve(primal).multipliers
    for name in "loss", "anchor":
        np.testing.assert_allclose(found[name], expected[name], atol=1e-7)


def test_constraints_from_a_loop_keep_a_variable_each():
    x = cp.Variable(4)
    primal = cp.Problem(
        cp.Minimize(cp.sum_squares(x)), [y[i] * X[i] @ x <= -i / 9 for i in range(3)]
    )
    primal = cp.Problem(primal.objective, [*primal.constraints, *(X[i] @ x <= 9 for i in range(9))])
    found, expected = solve(dual(primal)).values, solve(primal).multipliers
    assert len(str(explain(primal)).splitlines()) < 22
    assert {f"constraint {k}": pytest.approx(expected[k], abs=1e-6) for k in range(12)} == found
