"""Everyday CVXPY is read as CVXPY itself solves it, and the rest is refused by name."""

import dataclasses
import warnings

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex import load, solve
from lupi_cvx.convex.reading import reader

rng = np.random.default_rng(0)
A, b, c = rng.standard_normal((30, 4)), rng.standard_normal(30), rng.uniform(0.5, 2, 4)
M, G = rng.standard_normal((4, 3)), A.T @ A / 30

# Each is minimised together with the squared distance from x to c and from W to M.
TERMS = {
    "abs": lambda x, W: cp.sum(cp.abs(A @ x - b)),
    "weighted hinge": lambda x, W: np.maximum(b, 0) @ cp.pos(A @ x - b),
    "neg": lambda x, W: cp.sum_squares(cp.neg(A @ x)) + cp.sum(cp.neg(x - 1)),
    "scalene": lambda x, W: cp.sum(cp.scalene(A @ x - b, 0.3, 0.7)),
    "maximum": lambda x, W: cp.sum(cp.maximum(A @ x, b, -1)) - cp.sum(cp.minimum(x, 0.2)),
    "max": lambda x, W: cp.max(A @ x) - cp.sum(cp.min(W, axis=0)),
    "huber": lambda x, W: cp.sum(cp.huber(A @ x - b, 0.3)),
    "huber perspective": lambda x, W: cp.sum(cp.huber(W, 0.3, t=x[0])),
    "logistic of convex": lambda x, W: cp.sum(cp.logistic(cp.abs(x))),
    "softmax rows": lambda x, W: b**2 @ cp.log_sum_exp(A @ W, axis=1),
    "softmax wide": lambda x, W: cp.log_sum_exp(A @ W),
    "norms": lambda x, W: cp.norm(A @ x - b) + cp.norm(x, "inf") + cp.norm(x, 3) + cp.norm1(x) ** 2,
    "group norm": lambda x, W: 2 * cp.mixed_norm(W, 2, 1) + cp.sum(cp.norm(W, axis=0) ** 2),
    "matrix norms": lambda x, W: cp.norm(W, "nuc") + cp.norm(W, 2) + cp.norm(W, 1),
    "exp": lambda x, W: cp.sum(cp.exp(A @ x)) + cp.sum(cp.xexp(cp.abs(x))),
    "log": lambda x, W: -cp.sum(cp.log(x)) - cp.sum(cp.log1p(W)) - cp.sum(cp.entr(x)),
    "divergence": lambda x, W: cp.sum(cp.kl_div(x, W[:, 0])) + cp.sum(cp.rel_entr(x, c)),
    "powers": lambda x, W: cp.sum(x**1.5 + cp.inv_pos(x) - cp.sqrt(x)) + cp.sum(W**4),
    "power cones": lambda x, W: cp.sum(cp.power(x, 1.7, approx=False)),
    "means": lambda x, W: -cp.geo_mean(x) - cp.harmonic_mean(x) - cp.geo_mean(x, c, approx=False),
    "quad_form": lambda x, W: cp.quad_form(x, G) - cp.quad_form(W[:, 0], -G) + x @ G @ x,
    "singular quad_form": lambda x, W: cp.quad_form(x, cp.psd_wrap(M @ M.T)),
    "quad_over_lin": lambda x, W: cp.quad_over_lin(W, x[0]) + cp.quad_over_lin(x, 3),
    "squares by axis": lambda x, W: c @ cp.sum_squares(W, axis=1) + cp.var(x) + cp.std(x),
    "sorting": lambda x, W: cp.sum_largest(A @ x, 3) + cp.dotsort(x, c) + cp.ptp(x),
    "variation": lambda x, W: cp.tv(W) + cp.tv(x) + cp.sum(cp.cummax(x)),
    "cumsum": lambda x, W: cp.sum_squares(cp.cumsum(W, axis=1)) + cp.norm1(cp.diff(x, 2)),
    "kron": lambda x, W: cp.sum_squares(cp.kron(M, W) - 1) + cp.norm1(cp.convolve(b, x)),
    "einsum": lambda x, W: cp.sum_squares(cp.einsum("ij,jk->ik", A, W) - 1),
    "right product": lambda x, W: cp.sum_squares(W.T @ A.T - 1) + cp.norm1(x @ A.T - b),
    "composed product": lambda x, W: cp.sum_squares(A @ (2 * x - W[:, 1] + c) / (1 + b**2)),
    "product of products": lambda x, W: cp.sum_squares(A.T @ (A @ x - b)) / 100,
    "sparse data": lambda x, W: cp.norm1(sp.csr_array(A * (A > 0)) @ x - b),
    "stacks": lambda x, W: cp.norm1(cp.bmat([[W, M], [M, W[::-1]]]) - 1) + cp.trace(W[:3]),
    "triangle": lambda x, W: cp.sum_squares(cp.upper_tri(W[:3] + cp.diag(x[:3]) - 2)),
    "three axes": lambda x, W: cp.sum_squares(cp.sum(cp.reshape(W, (2, 2, 3), "F"), axis=(0, 2))),
    "eigenvalues": lambda x, W: cp.lambda_max(G + cp.diag(x)) - cp.lambda_min(G + cp.diag(x)),
    "largest eigenvalues": lambda x, W: cp.lambda_sum_largest(G + cp.diag(x), 2),
    "log_det": lambda x, W: -cp.log_det(G + cp.diag(x)) + cp.tr_inv(G + cp.diag(x)),
    "matrix_frac": lambda x, W: cp.matrix_frac(W[:, 0], G + cp.diag(x)),
    "entropy": lambda x, W: -cp.von_neumann_entr(G + cp.diag(x)),
    "indicator": lambda x, W: cp.transforms.indicator([x <= 1, cp.norm(W[0]) <= 0.1]),
    "zero weight": lambda x, W: 0 * cp.sum_squares(x) - 0 * cp.log(0.1 - x[0]),
}
CONSTRAINTS = {
    "equality": lambda x, W: [A[:2] @ x == b[:2], cp.sum(W, axis=0) == 1],
    "repeated equality": lambda x, W: [cp.sum(x) == 1, 2 * cp.sum(x) == 2],
    "no interior": lambda x, W: [x >= 1, x <= 1],
    "infinite bound": lambda x, W: [x <= np.array([0.1, np.inf, 0.2, np.inf])],
    "balls": lambda x, W: [2 * cp.norm(x - 1) <= 0.3, cp.sum_squares(W) / 4 <= 0.1],
    "ellipsoid": lambda x, W: [cp.quad_form(x, G) + 3 * cp.sum_squares(W) <= 1],
    "ball of radius zero": lambda x, W: [cp.norm(x - 1) <= 0],
    "quad_form below affine": lambda x, W: [
        cp.quad_form(x, G) <= W[0, 0],
        -(x @ G @ x) >= -W[1, 1],
    ],
    "row norms": lambda x, W: [cp.norm(W, axis=1) <= x / 4],
    "convex below concave": lambda x, W: [cp.sum_squares(W) <= cp.log(x[0])],
    "second order": lambda x, W: [cp.SOC(x[:3] / 9, W), cp.SOC(x / 5, W + 1, axis=1)],
    "exponential": lambda x, W: [cp.ExpCone(x, W[:, 0], W[:, 1])],
    "power": lambda x, W: [cp.PowCone3D(W[:, 0], W[:, 1], x, c / 3)],
    "power of many": lambda x, W: [cp.PowConeND(x, 4 + W[0, 0], c / c.sum())],
    "semidefinite": lambda x, W: [W[:3] >> np.eye(3), cp.diag(x) << G],
    "cones by name": lambda x, W: [cp.NonNeg(W), cp.Zero(x[0])],
}
ATTRIBUTES = [
    {"nonneg": True},
    {"nonpos": True},
    {"symmetric": True},
    {"diag": True},
    {"PSD": True},
    {"NSD": True},
    {"bounds": [-0.1, 0.2]},
    {"bounds": [np.where(np.eye(3), 0.5, -np.inf), None]},
    {"sparsity": ([0, 1, 2], [1, 1, 0])},
]


def agrees_with_cvxpy(problem):
    result = solve(problem)
    assert result.status == "optimal", result.reason
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert problem.objective.value == pytest.approx(result.value, rel=1e-9)
        assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=2e-6)


def nearest(term=lambda x, W: 0, constraints=lambda x, W: []):
    x, W = cp.Variable(4, name="x"), cp.Variable((4, 3), name="W")
    distance = cp.sum_squares(x - c) + cp.sum_squares(W - M)
    return cp.Problem(cp.Minimize(distance + term(x, W)), constraints(x, W))


@pytest.mark.parametrize("name", TERMS)
def test_terms(name):
    agrees_with_cvxpy(nearest(term=TERMS[name]))


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraints(name):
    agrees_with_cvxpy(nearest(constraints=CONSTRAINTS[name]))


@pytest.mark.parametrize("attributes", ATTRIBUTES, ids=lambda kind: next(iter(kind)))
def test_variable_attributes(attributes):
    S = cp.Variable((3, 3), name="S", **attributes)
    agrees_with_cvxpy(cp.Problem(cp.Maximize(-cp.sum_squares(A[:, :3] @ S - A[:, :3] @ M[:3]))))


def test_transforms():
    x, y = cp.Variable(4, name="x"), cp.Variable(4, name="y")
    inner = cp.Problem(cp.Minimize(cp.norm1(x - y)), [y <= 0.5])
    distance = cp.transforms.partial_optimize.partial_optimize(inner, opt_vars=[y])
    result = solve(cp.Problem(cp.Minimize(distance + cp.sum_squares(x - 2))))
    assert (result.status, result.value) == ("optimal", pytest.approx(4 * 1.25))

    support = cp.suppfunc(y, [cp.norm(y) <= 1])(x)
    result = solve(cp.Problem(cp.Minimize(support), [x >= 1]))
    assert (result.status, result.value) == ("optimal", pytest.approx(2))

    s = cp.Variable(nonneg=True, name="s")
    result = solve(cp.Problem(cp.Minimize(cp.perspective(cp.sum_squares(x), s) + s), [x >= 1]))
    assert (result.status, result.value) == ("optimal", pytest.approx(4))


def test_parameters_are_frozen_at_the_call():
    x, level = cp.Variable(name="x"), cp.Parameter(nonneg=True, value=3.0)
    problem = cp.Problem(cp.Minimize(level * cp.square(x - level) + cp.exp(level)), [x <= 1])
    first = solve(problem)
    level.value = 2.0
    assert solve(problem).value == pytest.approx(2 + np.exp(2))
    assert first.value == pytest.approx(12 + np.exp(3))
    assert first.at({"x": 0.0}).value == pytest.approx(27 + np.exp(3))


x = cp.Variable(2, name="x")
REFUSED = {
    "integer variable 'k'": (cp.Variable(integer=True, name="k"), []),
    "complex quantity 'z'": (cp.abs(cp.Variable(complex=True, name="z")), []),
    "duplicate name 'x'": (cp.sum(x + cp.Variable(2, name="x")), []),
    "duplicate name 'limit'": (0, [(x >= 0).set_label("limit"), (x <= 1).set_label("limit")]),
    "Parameter 'rate' with no value": (cp.Parameter(name="rate") * cp.sum(x), []),
    "NaN or infinity in the data of 'fit'": (cp.norm1(x - [1, np.inf]).set_label("fit"), []),
    "term 'bonus' must be convex": (cp.norm1(x) + cp.sum(cp.sqrt(x)).set_label("bonus"), []),
    r"term 1 .* curvature of x\[0\] \* x\[1\] is unknown": (cp.norm1(x) + 2 * (x[0] * x[1]), []),
    "constraint 1 must be affine == affine": (0, [x >= 0, cp.norm(x) == 1]),
    "indefinite": (cp.quad_form(x, cp.psd_wrap(np.array([[1.0, 2], [2, 1]]))), []),
    "FiniteSet": (0, [cp.FiniteSet(x, [1, 2])]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    cost, constraints = REFUSED[message]
    with pytest.raises(ValueError, match=message):
        solve(cp.Problem(cp.Minimize(cost), constraints))


def test_a_misreading_that_agrees_at_the_answer_is_caught(monkeypatch, tmp_path):
    recognize = reader.recognize

    def too_steep(node, s, read):
        loss = recognize(node, s, read)
        return dataclasses.replace(loss, atom=type(loss.atom)(loss.atom.weight * 10))

    # 10|x| − 2x has its minimum 0 at 0, where it equals |x| − 2x, which is unbounded.
    monkeypatch.setattr(reader, "recognize", too_steep)
    result = solve(cp.Problem(cp.Minimize(cp.norm1(x).set_label("size") - 2 * cp.sum(x) + 1)))
    assert (result.status, result.certificate.lower) == ("uncertified", -np.inf)
    assert "'size'" in result.reason
    assert result.at({"x": [0, 0]}).status == "uncertified"
    result.save(tmp_path / "run.npz")
    assert load(tmp_path / "run.npz").at({"x": [0, 0]}).status == "uncertified"


def test_a_conic_form_that_is_too_high_away_from_the_answer_is_caught(monkeypatch):
    conic = reader.cv.conic

    def too_steep(node, args):
        return conic(node, [10 * args[0]])

    monkeypatch.setattr(reader.cv, "conic", too_steep)
    result = solve(cp.Problem(cp.Minimize(cp.norm_inf(x - 1) - 2 * cp.sum(x))))
    assert (result.status, result.certificate.lower) == ("uncertified", -np.inf)


def test_exponents_are_taken_as_typed():
    p, weights = 1.0014, np.array([1.0, 1.0004])
    result = solve(cp.Problem(cp.Minimize(cp.pnorm(x, p)), [cp.sum(x) == 2]))
    assert (result.status, result.value) == ("optimal", pytest.approx(2 ** (1 / p), rel=1e-8))
    result = solve(cp.Problem(cp.Maximize(cp.geo_mean(x, weights)), [x <= [1, 1000]]))
    assert result.value == pytest.approx(1000 ** (weights[1] / weights.sum()))
