"""Everyday problems with exponentials, logarithms, entropies and powers."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.convex import atoms, solve
from lupi_cvx.convex.reading import reader
from tests.convex.storage.cases import steep

Min, Max = cp.Minimize, cp.Maximize
v, w, x, y = (
    cp.Variable(10, "v"),
    cp.Variable(10, "w"),
    cp.Variable(name="x"),
    cp.Variable(name="y"),
)
c = np.arange(1.0, 11)


def holds(result, optimum):
    slack = 4e-15 * abs(optimum)  # the rounding in our own formula for it
    return result.certificate.lower - slack <= optimum <= result.certificate.upper + slack


def with_total(S):
    """The objective, the constraints besides ``Σv = S``, and the optimum."""
    for p in (3, 4, 1.3, -1, -2.5):
        yield Min(cp.sum(v**p)), [], 10 * (S / 10) ** p
    yield Max(cp.sum(cp.sqrt(v))), [v[0] <= 0], 3 * S**0.5
    yield Max(c @ cp.log(v)), [], c @ np.log(c / 55 * S)
    yield Max(cp.sum(cp.entr(v))), [v[0] == 0, v[1] + v[2] <= 0], -S * np.log(S / 7)
    yield Min(cp.sum(cp.rel_entr(v, c * (c > 1)))), [], S * np.log(S / 54)
    yield Min(cp.sum(cp.rel_entr(c, v))), [], 55 * np.log(55 / S)
    yield Min(cp.sum(cp.kl_div(v, w))), [w <= S * c / 110], S * (np.log(2) - 0.5)
    yield Min(cp.sum(cp.exp(v / S))), [], 10 * np.exp(0.1)


@pytest.mark.parametrize("S", [1e-8, 1, 1e8])
def test_newton_takes_each_atom_at_any_scale(S):
    for objective, constraints, optimum in with_total(S):
        result = lc.solve(cp.Problem(objective, [cp.sum(v) == S, *constraints]), "newton")
        assert result.status == "optimal" and holds(result, optimum), objective


def test_an_outside_solver_takes_each_atom():
    for objective, constraints, optimum in with_total(2):
        result = lc.solve(cp.Problem(objective, [cp.sum(v) == 2, *constraints]), "CLARABEL")
        assert result.status == "optimal" and holds(result, optimum), objective


OPTIMA = {
    "a large exponential": (Min(cp.exp(x)), [x >= 50], np.exp(50)),
    "a small exponential": (Min(cp.exp(x)), [x >= -50], np.exp(-50)),
    "a large offset": (Min(cp.exp(x - 1000) + cp.exp(1000 - x)), [], 2),
    "a divergence of zero": (Min(cp.sum(cp.kl_div(v, c))), [], 0),
    "logarithms of zero": (Max(cp.log(x) + cp.log1p(1 - x)), [], 0),
    "an entropy of zero": (Max(cp.entr(x) + cp.entr(1 - x)), [x >= 1], 0),
    "a weight of zero": (Min(cp.sum_squares(v + 1) + 0 * cp.sum(v**4)), [v >= 0], 10),
    "a domain of weight zero": (Min(x - 0 * cp.entr(x)), [], 0),
    "a domain inside a weight of zero": (Min(x + 0 * cp.exp(-cp.sqrt(x))), [], 0),
    "the domain of an entry left out": (Max(cp.sqrt(v)[0]), [cp.sum(v) == 4], 2),
    "no columns": (Min(cp.square(x) + 1 + cp.sum(np.zeros((2, 0)) @ cp.Variable(0))), [], 1),
    "exp of a norm": (Min(cp.exp(cp.norm(v))), [cp.sum(v) == 1], np.exp(0.1**0.5)),
    "log of a root": (Max(cp.log(cp.sqrt(x)) - x), [], (np.log(0.5) - 1) / 2),
    "root of a minimum": (Max(cp.sqrt(cp.minimum(x, 2 - x))), [], 1),
    "cube of a hinge": (Min(cp.pos(1 - x) ** 3 + 3 * x), [], 1),
    "exponent as typed": (Min(x**2.0004), [x >= 1000], 1000**2.0004),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_an_optimum_is_enclosed(name):
    *problem, optimum = OPTIMA[name]
    result = lc.solve(cp.Problem(*problem))
    assert result.status == "optimal" and holds(result, optimum)


def test_one_hot_columns_with_an_intercept():
    rng = np.random.default_rng(0)
    level, targets = rng.integers(90, size=300), rng.standard_normal(300)
    H = sp.csr_array((np.ones(300), (np.arange(300), level)), shape=(300, 90))
    means = H @ (H.T @ targets / np.maximum(H.sum(0), 1))
    result = lc.solve(cp.Problem(Min(cp.sum_squares(H @ cp.Variable(90) + x - targets))))
    assert result.status == "optimal" and holds(result, np.sum((targets - means) ** 2))


def course():
    rng = np.random.default_rng(0)
    G, A, d = rng.standard_normal((6, 6)), rng.random((3, 6)), rng.random(6)
    z, X, Y, b = cp.Variable(6), cp.Variable((6, 6), symmetric=True), cp.Variable((3, 6)), A.mean(1)
    yield Min(d @ z), [A @ z == b, z >= 0]
    yield Min(cp.sum_squares(A @ z - b) / 2 + 0.3 * cp.norm1(z)), []
    yield Min(cp.norm(z, 3)), [A @ z == b]
    yield Min(cp.quad_form(z, G @ G.T) / 2 + d @ z), [A @ z <= b]
    yield Max(cp.sum(cp.entr(z))), [A @ z <= b, cp.sum(z) == 1]
    yield Max(cp.sum(cp.log(d + z))), [z >= 0, cp.sum(z) == 1]
    yield Min(cp.sum(cp.exp(A.T @ z[:3])) - d @ (A.T @ z[:3])), []
    yield Min(cp.trace((G + G.T) @ X)), [cp.diag(X) == 1, X >> 0]
    yield Min(cp.trace(G @ G.T @ X) - cp.log_det(X) + 0.3 * cp.sum(cp.abs(X))), []
    yield Min(cp.sum_squares(Y - A) / 2 + 0.3 * cp.normNuc(Y)), []


@pytest.mark.parametrize("parts", list(course()))
def test_the_problems_of_a_course_need_no_new_unknowns(parts):
    result, problem = lc.solve(cp.Problem(*parts)), cp.Problem(*parts)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-6)
    assert result.form.A.shape[1] == 1 + max(at.max() for at in result.form.variables.values())


@pytest.mark.filterwarnings("ignore:Power atom")
@pytest.mark.parametrize("approx", [True, False])
@pytest.mark.parametrize("p", [3, 4, 4.0, 5, 6, 8])
def test_a_power_has_the_domain_that_cvxpy_solves_on(p, approx):
    problem = cp.Problem(Min(cp.power(x, p, approx=approx) + x))
    assert lc.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), abs=1e-6)


@pytest.mark.parametrize(
    ("objective", "constraints", "status"),
    [
        (Max(cp.log(x)), [x <= -1], "infeasible"),
        (Min(x**3), [x <= -1], "infeasible"),
        (Min(cp.kl_div(x, y)), [x + y == -1], "infeasible"),
        (Max(cp.log(x) + x), [], "unbounded"),
        (Min(cp.exp(x) + x), [], "unbounded"),
        (Min(cp.rel_entr(x, y) - y), [], "unbounded"),
        # The closure of the domain has a point and a ray, but the domain has no point.
        (Max(cp.log(x) + y), [x <= 0], "uncertified"),
        (Max(cp.log(x)), [], "uncertified"),
        (Min(cp.exp(x)), [], "uncertified"),
    ],
)
def test_no_optimum(objective, constraints, status, tmp_path):
    result = lc.solve(cp.Problem(objective, constraints))
    result.save(tmp_path / "run.npz")
    assert result.status == lc.load(tmp_path / "run.npz").status == status
    assert ("the domain of 'term 0'" in result.reason) == (status == "infeasible")


def test_a_result_can_be_read_pickled_and_judged():
    problem = steep()
    result = lc.solve(problem)
    again = pickle.loads(pickle.dumps(result))
    assert again.certificate == result.certificate and again.terms == result.terms
    np.testing.assert_allclose(result.multipliers["term 0"], np.exp(result.values["x"]))
    assert all(set(result.kkt(name)["role"]) == {"smooth"} for name in result.terms)
    assert lc.verify(problem, result.values, result.multipliers).violations == []
    assert lc.verify(problem, {"x": [1, 0.2, 0.1]}).status == "suboptimal"
    assert [run.verified for run in lc.compare(problem, ["CLARABEL"], tol=1e-5).runs] == ["optimal"]


@pytest.mark.parametrize("cost", [-cp.log(v), cp.inv_pos(v), v**3, -cp.entr(v), cp.kl_div(1, v)])
def test_a_point_outside_a_domain_is_infeasible(cost):
    problem = cp.Problem(Min(cp.sum(cost)), [cp.sum(v) == 10])
    verdict = lc.verify(problem, {"v": [1, 3, -1, *[1] * 7]})
    (fault,) = verdict.violations
    assert (verdict.status, fault.kind, list(fault.rows)) == ("infeasible", "domain", [2])


def test_a_misread_logarithm_is_caught(monkeypatch):
    monkeypatch.setattr(atoms.NegativeLog, "value", lambda f, t: -2 * f.weight * np.log(abs(t)))
    assert reader.read(cp.Problem(Max(cp.sum(cp.log(v))))).misread(np.ones(10)) == "term 0"


def test_cones_are_tried_where_the_atoms_fail(monkeypatch):
    monkeypatch.setattr(atoms.NegativeLog, "admits", lambda f, u: False)
    result = solve(cp.Problem(Max(cp.log(x) - x)))
    assert result.status == "optimal" and holds(result, -1)


@pytest.mark.parametrize("f", [cp.norm, cp.log_sum_exp])
def test_verify_reads_multipliers_along_either_axis(f):
    T, X = np.random.default_rng(0).standard_normal((3, 4)), cp.Variable((3, 4))
    problem = cp.Problem(cp.Minimize(cp.sum(f(X, axis=0)) + cp.sum_squares(X - T)))
    result = lc.solve(problem)
    assert not lc.verify(problem, result.values, result.multipliers).violations


def test_a_hinge_keeps_its_terms_name_beside_an_exponential():
    x = cp.Variable(3)
    result = lc.solve(
        cp.Problem(cp.Minimize(cp.sum(cp.exp(x) + 2 * cp.pos(np.array([1, 2, 4]) - x))))
    )
    np.testing.assert_allclose(result.multipliers["term 0"], 2, atol=1e-6)


def test_a_large_norm_is_certified_by_the_first_solver():
    rng = np.random.default_rng(0)
    A, b = rng.standard_normal((1000, 250)), rng.standard_normal(1000)
    result = lc.solve(cp.Problem(cp.Minimize(cp.norm(A @ cp.Variable(250) - b))), solver="newton")
    assert result.status == "optimal"
    assert result.value == pytest.approx(np.linalg.lstsq(A, b)[1][0] ** 0.5, rel=1e-9)
