"""The derived lower bounds, against duals worked out by hand (docs/formulations.md)."""

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.linalg import block_diag
from scipy.special import xlogy

import lupi_cvx as lc
from tests.samples import LOSSES, TEACHER, dataset, name, risk_formulations, svm_formulations

TIGHT = 1e-8


def certified(formulation, data, features=None):
    result = lc.fit(formulation, data, features=features, tol=TIGHT).result
    assert result.status == "optimal" and result.certificate.gap <= TIGHT
    return result


def assert_is_lower_bound(dual_value, result):
    assert dual_value == pytest.approx(result.certificate.lower, rel=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("index", range(7), ids=[*map(name, risk_formulations("hinge"))])
def test_every_formulation_with_every_loss_certifies_a_tight_gap(index, loss, intercept):
    certified(risk_formulations(loss, intercept)[index], dataset(loss, weighted=intercept))


def loss_dual(loss, u, data):
    """Return J and κ for the loss's multiplier u, after checking its domain."""
    s, y = data.weights / data.weights.sum(), data.y
    low = {"squared": -np.inf, "huber": -s}.get(loss, 0)
    high = np.inf if loss in ("squared", "squared_hinge") else s
    assert (u >= low - 1e-14).all() and (u <= high + 1e-14).all()
    if loss in ("squared", "huber"):
        return -y @ u - np.sum(u**2 / s) / 2, -u
    if loss == "logistic":
        return -s @ (xlogy(u / s, u / s) + xlogy(1 - u / s, 1 - u / s)), y * u
    return u.sum() - (loss == "squared_hinge") * np.sum(u**2 / s) / 2, y * u


def with_ones(*blocks):
    rows = np.vstack(blocks)
    return np.c_[rows, np.ones(len(rows))]


@pytest.mark.parametrize("loss", LOSSES)
def test_constrained_and_regularized_erm(loss):
    data = dataset(loss, weighted=True)
    for formulation, conjugate in [
        (lc.ConstrainedERM(0.7, loss), lambda g: 0.7 * norm(g)),
        (lc.RegularizedERM(0.1, loss), lambda g: g @ g / 0.2),
    ]:
        result = certified(formulation, data)
        J, kappa = loss_dual(loss, result.multipliers["loss"], data)
        assert abs(kappa.sum()) < 1e-12
        assert_is_lower_bound(J - conjugate(data.X.T @ kappa), result)


def white_problem(loss):
    """Return white data, the transferred teacher w₀, and the r² that no student can imitate."""
    data = dataset(loss)
    X, Z = np.r_[data.X, data.X_unlabelled], np.r_[data.Z, data.Z_unlabelled]
    X = np.linalg.qr(X)[0] * np.sqrt(90)
    w0 = X.T @ Z @ TEACHER / 90
    white = lc.Data(X[:60], data.y, Z[:60], unlabelled=(X[60:], Z[60:]))
    return white, w0, np.mean((X @ w0 - Z @ TEACHER) ** 2)


@pytest.mark.parametrize("loss", LOSSES)
def test_anchored_erm(loss):
    (data, w0, r2), nu, B = white_problem(loss), 0.5, 0.9
    result = certified(lc.AnchoredERM(TEACHER, nu, B, loss, intercept=False), data)
    J, kappa = loss_dual(loss, result.multipliers["loss"], data)
    g = data.X.T @ kappa
    w = (w0 + g / nu) * min(1, B / norm(w0 + g / nu))
    assert_is_lower_bound(J - g @ w + nu * (norm(w - w0) ** 2 + r2) / 2, result)
    np.testing.assert_allclose(result.values["w"], w, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_reduced_search_space(loss):
    (data, w0, r2), S = white_problem(loss), 0.05
    result = certified(lc.HardAnchoredERM(TEACHER, np.sqrt(S**2 + r2), None, loss, False), data)
    J, kappa = loss_dual(loss, result.multipliers["loss"], data)
    g = data.X.T @ kappa
    assert_is_lower_bound(J - w0 @ g - S * norm(g), result)


def two_view_dual(loss, result, data):
    """Return J_x + J_z, the stacked gradient g and the agreement matrix G."""
    J_x, kappa_x = loss_dual(loss, result.multipliers["loss"], data)
    J_z, kappa_z = loss_dual(loss, result.multipliers["privileged_loss"], data)
    g = np.r_[with_ones(data.X).T @ kappa_x, with_ones(data.Z).T @ kappa_z]
    G = np.c_[with_ones(*data.X_blocks), -with_ones(*data.Z_blocks)] / np.sqrt(90)
    assert abs(kappa_x.sum() + kappa_z.sum()) < 1e-12
    return J_x + J_z, g, G


@pytest.mark.parametrize("loss", LOSSES)
def test_co_regularization(loss):
    data = dataset(loss, weighted=True)
    result = certified(lc.CoRegularization(0.1, 0.5, loss, privileged_gamma=0.3), data)
    J, g, G = two_view_dual(loss, result, data)
    M = block_diag(0.1 * np.eye(4), 0, 0.3 * np.eye(3), 0) + 0.5 * G.T @ G
    assert_is_lower_bound(J - g @ np.linalg.pinv(M, rcond=1e-12) @ g / 2, result)


@pytest.mark.parametrize("loss", LOSSES)
def test_hard_co_regularization(loss):
    data, S = dataset(loss), 0.2
    result = certified(lc.HardCoRegularization(50, S, loss, privileged_radius=60), data)
    J, g, G = two_view_dual(loss, result, data)
    h = np.linalg.lstsq(G.T, g, rcond=1e-12)[0]  # k = 0, since both norm balls are slack
    assert_is_lower_bound(J - S * norm(h), result)


@pytest.mark.parametrize("loss", LOSSES)
def test_canonical_shrinkage(loss):
    data = dataset(loss)
    fit = lc.fit(lc.CanonicalShrinkage(loss), data, tol=TIGHT)
    (cca,) = fit.features
    J, kappa = loss_dual(loss, fit.result.multipliers["loss"], data)
    g, lam = (cca.transform(data.X).T @ kappa)[:3], cca.correlations_
    assert_is_lower_bound(J - np.sum(lam / (1 - lam) * g**2) / 2, fit.result)


@pytest.mark.parametrize("formulation", svm_formulations(), ids=name)
def test_support_vector_machines(formulation):
    data = dataset(weighted=True)
    result = certified(formulation, data)
    alpha, C = result.multipliers["margin"], data.weights
    assert alpha.min() >= 0 and abs(data.y @ alpha) < 1e-10
    dual = alpha.sum() - norm(data.X.T @ (alpha * data.y)) ** 2 / 2
    if isinstance(formulation, lc.SVM):
        assert (alpha <= C + 1e-12).all()
    elif isinstance(formulation, lc.OracleSVM):
        dual -= alpha @ formulation.slacks
    else:
        beta = result.multipliers["slack"]
        assert beta.min() >= 0 and abs(np.sum(alpha + beta - C)) < 1e-10
        assert (alpha + beta <= (1 + (formulation.delta or np.inf)) * C + 1e-10).all()
        dual -= norm(data.Z.T @ (alpha + beta - C)) ** 2 / (2 * formulation.gamma)
    assert_is_lower_bound(dual, result)
