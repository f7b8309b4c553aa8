import pickle
from dataclasses import replace
from fractions import Fraction
from math import inf

import cvxpy as cp
import mpmath
import numpy as np
import pytest
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.convex import atoms
from lupi_cvx.convex.form import Block
from lupi_cvx.convex.proof import prove
from lupi_cvx.convex.proof.atoms import exact_atom
from problems.suites.hard_cases import OPTIMA, hard_cases, problem
from tests.samples import LOSSES, TEACHER, dataset, risk_formulations, svm_formulations, views

CASES = hard_cases()


def solved(cost, *constraints, solver="auto"):
    return lc.solve(cp.Problem(cp.Minimize(cost), list(constraints)), solver)


def rational(x):
    return Fraction(*x.as_integer_ratio())


def assert_tight_around(proof, optimum):
    assert isinstance(proof.lower, Fraction) and isinstance(proof.upper, Fraction)
    assert proof.lower <= optimum <= proof.upper
    assert proof.gap <= 1e-8 and not proof.reason


def assert_as_tight_as_the_certificate(result):
    proof, bounds = prove(result), result.certificate
    assert proof.lower <= proof.upper and proof.lower <= bounds.upper
    assert bounds.lower <= proof.upper
    assert proof.upper - proof.lower <= 2 * (bounds.upper - bounds.lower) < inf


def known_optima():
    x = cp.Variable(3, name="x")
    tenth = Fraction(0.1)
    with mpmath.workdps(80):
        root = rational(mpmath.sqrt(3))
        logistic = rational(2 * mpmath.log(3) + mpmath.log(3) - 2 * mpmath.log(2))
        entropy = rational(1.5 * mpmath.log(2))
    return {
        "equality": (cp.sum_squares(x), [cp.sum(x) == 1], Fraction(1, 3)),
        "repeated equality": (cp.sum_squares(x), [cp.sum(x) == 1, 2 * cp.sum(x) == 2], "1/3"),
        "no interior": (cp.sum_squares(x), [3 * x[0] >= 1, 3 * x[0] <= 1, x[1] >= 2], "37/9"),
        "one point": (cp.sum(x) + x[0], [3 * x >= 1, cp.sum(x) <= 1], "4/3"),
        "a float is not a decimal": (x[0] + cp.norm1(x), [0.1 * x[0] == 1], 2 / tenth),
        "ball": (cp.sum(x), [cp.norm(x) <= 1], -root),
        "cone": (cp.norm(x), [cp.sum(x) == 3], root),
        "semidefinite": (x[0], [cp.bmat([[x[0], 3], [3, x[1]]]) >> 0, 3 * x[1] <= 1], 27),
        "exponential cone": (-x[0], [cp.ExpCone(x[0], 1.5, x[1]), x[1] <= 3], -entropy),
        "power cone": (-x[2], [cp.PowCone3D(*x, 0.25), x[:2] <= [9, 1]], -root),
        "cubes": (cp.sum(x**3), [x[0] + x[1] == 1], "1/4"),
        "reciprocals": (cp.sum(cp.inv_pos(x)), [cp.sum(x) <= 7], "9/7"),
        "roots": (-cp.sum(cp.sqrt(x)), [cp.sum(x) <= 1], -root),
        "entropy": (-1.5 * cp.sum(cp.entr(x)), [x[0] + x[1] == 1, x[2] == 0], -entropy),
        "logarithm": (-1.5 * cp.sum(cp.log(x)), [x <= [2, 1, 1]], -entropy),
        "exponential": (cp.sum(cp.exp(x)), [cp.sum(x) == 0], 3),
        "divergence": (1.5 * cp.rel_entr(x[0], x[1]), [x[0] == 1, x[1] <= 0.5], entropy),
        "huber": (cp.sum(cp.huber(x, 0.1)), [x[0] >= 1], 2 * tenth - tenth**2),
        "logistic": (2 * cp.logistic(x[0]) + cp.logistic(-x[0]), [], logistic),
        "softmax": (cp.log_sum_exp(x) - np.array([0.5, 0.25, 0.25]) @ x, [], entropy),
    }


@pytest.mark.parametrize("case", known_optima())
@pytest.mark.parametrize("sign", [1, -1])
def test_closed_forms_are_enclosed_in_either_sign(case, sign):
    cost, constraints, optimum = known_optima()[case]
    objective = cp.Minimize(cost) if sign == 1 else cp.Maximize(-cost)
    proof = prove(lc.solve(cp.Problem(objective, constraints)))
    assert_tight_around(proof, sign * Fraction(optimum))


@pytest.mark.parametrize("case", known_optima())
def test_wrong_hints_never_give_false_bounds(case):
    cost, constraints, optimum = known_optima()[case]
    result, rng = solved(cost, *constraints), np.random.default_rng(0)
    bounds = result.outcome.bounds
    spoilers = [
        *(lambda x, s=s: x + s * rng.standard_normal(len(x)) for s in (1e-12, 1e-3, 1e6, 1e300)),
        *(lambda x, s=s: x * s for s in (0, -1, 1 + 1e-6, 1e-320, np.nan)),
        lambda x: np.full(len(x), inf),
        lambda x: x[1:],
    ]
    for spoil in spoilers:
        wrong = replace(bounds, theta=spoil(bounds.theta), u=spoil(bounds.u), lower=inf, upper=inf)
        # A ray is tried after the points, so this tries both.
        outcome = replace(result.outcome, bounds=wrong, ray=wrong.theta)
        proof = prove(replace(result, status="infeasible", outcome=outcome))
        assert proof.lower <= Fraction(optimum) <= proof.upper
        assert bool(proof.reason) == (proof.lower == -inf or proof.upper == inf)
        assert "optimum" in repr(proof)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("features", [None, lc.CCA(), lc.Kernel("rbf")], ids=["raw", "cca", "rbf"])
def test_every_formulation_is_proved(loss, features):
    formulations = risk_formulations(loss) + (svm_formulations() if loss == "hinge" else [])
    for formulation in formulations:
        if isinstance(features, lc.Kernel) and isinstance(formulation, lc.HardAnchoredERM):
            formulation = replace(formulation, radius=20.0)  # the two balls must meet
        fit = lc.fit(formulation, dataset(loss, weighted=True), features=features)
        assert_as_tight_as_the_certificate(fit.result)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_unpenalised_columns_may_be_exactly_dependent(loss, layout):
    X, Z, y, _ = views()
    X = np.column_stack([X, X[:, 0], np.eye(3)[np.arange(60) % 3], np.zeros(60)])
    tall_ball = lc.HardAnchoredERM(TEACHER, agreement_radius=1.1, radius=None, loss=loss)
    for formulation in (lc.RegularizedERM(gamma=0, loss=loss), tall_ball):
        assert_as_tight_as_the_certificate(lc.fit(formulation, lc.Data(layout(X), y, Z)).result)


def test_least_squares_encloses_the_rational_optimum():
    X, _, _, y = views(12)
    x, t = ([Fraction(entry) for entry in column] for column in (X[:, 0], y))
    x, t = np.array(x) - sum(x) / 12, np.array(t) - sum(t) / 12
    w, b = cp.Variable(1), cp.Variable()
    proof = prove(solved(cp.sum_squares(X[:, :1] @ w + b - y)))
    assert_tight_around(proof, t @ t - (x @ t) ** 2 / (x @ x))


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize(
    ("case", "solver"),
    [
        ("svm_plus/base/C=1e+06/gamma=1e-06", "CLARABEL"),
        ("svm_plus/wine_raw/C=1e+06/gamma=1e+06", "CLARABEL"),
        ("svm_plus/base/C=1/gamma=1", "OSQP"),
        ("svm/duplicate_rows/C=10", "OSQP"),
        ("svm/wide_times_1e4/C=1", "SCS"),
        ("ball_logistic/duplicate_constant_columns/B=100", "CLARABEL"),
        ("ridge/wide/lam=1e-06", "CLARABEL"),
    ],
)
def test_hard_cases(case, solver, explicit):
    proof = prove(lc.solve(problem(CASES[case], explicit), solver))
    optimum = OPTIMA[case]["objective"]
    assert proof.lower <= optimum * (1 + 1e-13) and optimum * (1 - 1e-13) <= proof.upper
    assert proof.gap <= 1e-6


def test_a_collapsed_svm_plus_is_proved_at_its_exact_point():
    X, _, y, _ = views()
    with pytest.warns(UserWarning, match="collapsed"):
        fit = lc.fit(lc.SVMPlus(C=0.5), lc.Data(X, y, np.ones((60, 1))))
    assert_tight_around(prove(fit), 30)
    assert prove(fit).upper == 30


def test_a_softmax_with_intercepts_is_proved():
    X, _, _, target = views()
    labels = np.eye(3)[np.digitize(target, [-0.5, 0.5])]
    W = cp.Variable((4, 3))
    logits = X @ W + cp.Variable((1, 3))
    margins = logits - cp.sum(cp.multiply(labels, logits), axis=1, keepdims=True)
    loss = cp.mean(cp.log_sum_exp(margins, axis=1))
    assert_as_tight_as_the_certificate(solved(loss + cp.sum_squares(W) / 10))


def test_an_optimum_of_zero_has_an_exact_lower_bound():
    X, _, _, y = views(3)
    proof = prove(solved(cp.sum_squares(X @ cp.Variable(4) - y)))
    assert proof.lower == 0 and proof.upper < 1e-20


@pytest.mark.parametrize("sign", [1, -1])
def test_rays_are_proved(sign):
    X, _, y, _ = views()
    w, b = cp.Variable(4), cp.Variable()
    goal = cp.Minimize if sign == 1 else lambda cost: cp.Maximize(-cost)
    for constraints in ([cp.multiply(y, X @ w + b) >= 1], [cp.norm(w) <= 1, cp.sum(w) == 3]):
        proof = prove(lc.solve(cp.Problem(goal(cp.sum_squares(w)), constraints)))
        assert (proof.lower, proof.upper, proof.reason) == (sign * inf, sign * inf, "")
    for cost in (cp.sum_squares(X[:2] @ w) + b, cp.log_sum_exp(w) + cp.abs(b) / 2 + b):
        proof = prove(lc.solve(cp.Problem(goal(cost), [X[2] @ w == b + 1])))
        assert (proof.lower, proof.upper, proof.reason) == (-sign * inf, -sign * inf, "")


def test_rays_respect_domains():
    x = cp.Variable(2)
    assert prove(solved(-cp.sum(cp.log(x)), cp.sum(x) <= -1)).lower == inf
    assert prove(solved(cp.exp(-x[0]) - cp.sqrt(x[1]) - x[0], x[0] == 3 * x[1])).upper == -inf


def test_what_holds_only_to_rounding_is_not_proved():
    assert Fraction(0.1) + Fraction(0.2) != Fraction(0.3)
    x = cp.Variable(2)
    proof = prove(solved(cp.sum_squares(x), x == [0.1, 0.2], (cp.sum(x) == 0.3).set_label("sum")))
    assert proof.upper == inf and "no exactly feasible point" in proof.reason
    proof = prove(solved(cp.square(cp.sum(x)) + np.array([0.1 + 0.2, 0.3]) @ x))
    assert proof.lower == -inf


def test_folded_coefficients_are_proved_as_stored():
    x = cp.Variable()
    result = solved(0.1 * (3 * x), x >= 1).at({x.name(): 1.0})
    assert prove(result).upper == Fraction(0.1 * 3) != Fraction(0.1) * 3


def test_semidefinite_programs_are_proved():
    G = np.random.default_rng(0).standard_normal((8, 8))
    X, A, eye = cp.Variable((8, 8), symmetric=True), G - 4 * np.eye(8), np.eye(8)
    assert_as_tight_as_the_certificate(solved(cp.trace(G @ X), cp.diag(X) == 1, X >> 0))
    assert_as_tight_as_the_certificate(solved(cp.trace(X), A.T @ X + X @ A << -eye, X >> 0))
    assert prove(solved(0, A.T @ X + X @ A >> eye, X >> eye)).lower == inf
    assert prove(solved(-cp.trace(X), X >> 0)).upper == -inf


def test_what_cannot_be_proved_is_named():
    class Other(atoms.Hinge):
        pass

    with pytest.raises(ValueError, match="Other, from 'growth'"):
        exact_atom(Block(Other(np.ones(1)), "growth"))
    with pytest.raises(ValueError, match="order 301, and prove takes at most 300"):
        exact_atom(Block(atoms.SemidefiniteCone(1, 301), 0))
    with pytest.raises(TypeError, match="result is a Problem"):
        prove(cp.Problem(cp.Minimize(0)))


def test_a_proof_pickles_prints_outward_and_holds_its_point():
    x = cp.Variable(3)
    proof = prove(solved(cp.sum_squares(x).set_label("length"), cp.sum(x) == 1))
    assert pickle.loads(pickle.dumps(proof)) == proof
    assert "[0.333333333333333, 0.333333333333334]" in repr(proof)
    assert "Quadratic[3] from 'length' subject to Zero[1] from constraint 0" in proof.statement
    assert sum(proof.theta) == 1
