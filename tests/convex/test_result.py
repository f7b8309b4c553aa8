import pickle

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

from lupi_cvx.convex import solve

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 3))
y = np.sign(X[:, 0] + 0.5 * rng.standard_normal(60))


def svm(X=X, slacks=False):
    w, b = cp.Variable(3, name="w"), cp.Variable(name="b")
    ridge, shortfall = (cp.sum_squares(w) / 2).set_label("ridge"), 1 - cp.multiply(y, X @ w + b)
    if not slacks:
        return cp.Problem(cp.Minimize(ridge + 2 * cp.sum(cp.pos(shortfall).set_label("margin"))))
    xi = cp.Variable(60, nonneg=True, name="xi")
    return cp.Problem(cp.Minimize(ridge + 2 * cp.sum(xi)), [(shortfall <= xi).set_label("margin")])


@pytest.mark.parametrize("slacks", [False, True])
def test_multipliers_are_those_of_libsvm(slacks):
    reference = SVC(kernel="linear", C=2, tol=1e-10).fit(X, y)
    alpha = np.zeros(60)
    alpha[reference.support_] = np.abs(reference.dual_coef_[0])
    result = solve(svm(slacks=slacks))
    np.testing.assert_allclose(result.multipliers["margin"], alpha, atol=1e-4)
    np.testing.assert_allclose(result.multipliers["ridge"], reference.coef_[0], atol=1e-5)
    if slacks:
        np.testing.assert_allclose(result.multipliers["xi"], 2 - alpha, atol=1e-4)
        assert result.active["margin"].tolist() == sorted(reference.support_)
        assert result.active["xi"].tolist() == np.flatnonzero(alpha < 2 - 1e-6).tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_multipliers_follow_cvxpy(sign):
    x, S = cp.Variable(3, name="x"), cp.Variable((2, 2), symmetric=True, name="S")
    cost = cp.sum_squares(x - [1, 2, 3]) + cp.sum_squares(S - np.array([[1, 3], [3, 1]]))
    constraints = [x[0] - x[1] == 1, 3 * cp.norm(x[1:]) <= 2, 2 * x[0] ** 2 <= 1, x <= 5, S >> 0]
    problem = cp.Problem(cp.Minimize(cost) if sign == 1 else cp.Maximize(-cost), constraints)
    result = solve(problem)
    written = [constraint.dual_value for constraint in constraints]
    assert problem.value == result.value
    assert result.certificate.lower <= result.value <= result.certificate.upper
    assert result.value == pytest.approx(problem.solve("CLARABEL"))
    for k, constraint in enumerate(constraints):
        np.testing.assert_allclose(result.multipliers[k], constraint.dual_value, 1e-3, 1e-4)
        np.testing.assert_array_equal(result.multipliers[k], written[k])
    assert [k for k, rows in result.active.items() if len(rows)] == [0, 1, 2, 4]


def test_bounds_have_a_multiplier_for_each_side():
    x = cp.Variable(3, name="x", bounds=[np.array([0, -np.inf, 0]), np.ones(3)])
    result = solve(cp.Problem(cp.Minimize(cp.sum_squares(x - [-1, 3, 0.5]))))
    np.testing.assert_allclose(result.multipliers["x.lower"], [2, 0, 0], atol=1e-8)
    np.testing.assert_allclose(result.multipliers["x.upper"], [0, 4, 0], atol=1e-8)


def test_terms_add_up_and_are_printed():
    result = solve(svm(slacks=True))
    assert result.terms["ridge"] == pytest.approx(np.sum(result.values["w"] ** 2) / 2)
    assert sum(result.terms.values()) == pytest.approx(result.value)
    assert f"margin ({len(result.active['margin'])} of 60)" in str(result)


def test_a_result_outlives_its_problem():
    data = X.copy()
    problem = svm(data)
    result = solve(problem)
    w = result.values["w"].copy()
    np.testing.assert_array_equal(problem.var_dict["w"].value, w)
    data[:] = 0
    problem.var_dict["w"].value[:] = 0
    restored = pickle.loads(pickle.dumps(result))
    assert restored.certificate == result.certificate
    np.testing.assert_array_equal(restored.values["w"], w)
    assert restored.at({"w": w}).status == "optimal"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"solver": "nonesuch"}, "solver='nonesuch' .* CLARABEL"), ({"tol": 0}, "tol=0")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        solve(svm(), **options)


def test_a_solver_without_the_cone_is_refused():
    with pytest.raises(ValueError, match="solver='OSQP' does not handle"):
        solve(cp.Problem(cp.Minimize(cp.exp(cp.Variable()))), "osqp")
