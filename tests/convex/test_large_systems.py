"""The ways in which a large kernel system is factored."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import lupi_cvx as lc
from lupi_cvx.convex import threads
from lupi_cvx.convex.linalg import cholesky, dual_space, kernels, normal
from lupi_cvx.convex.linalg.amended import Amended
from lupi_cvx.convex.linalg.gram import Gram
from lupi_cvx.convex.linalg.kernels import Kernels
from lupi_cvx.convex.linalg.maps import LinearMap
from lupi_cvx.convex.repair.incumbent import Incumbent
from lupi_cvx.convex.solvers import newton
from lupi_cvx.convex.solvers.newton import method, quick
from lupi_cvx.convex.solvers.newton.method import _Method


def views(n, d, e, seed=0):
    rng = np.random.default_rng(seed)
    X, Z = rng.standard_normal((n, d)), rng.standard_normal((n, e))
    target = X[:, 0] + 0.7 * rng.standard_normal(n)
    Z[:, 0] = np.maximum(0, 1 - np.sign(target) * X[:, 0]) + 0.1 * Z[:, 0]
    return X, target, Z


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(quick, "CHOICE", replace(quick.CHOICE, wide=50))  # small problems will do
    monkeypatch.setattr(newton, "answers", lambda *_: pytest.fail("the active-set method gave up"))


@pytest.mark.parametrize("rough", [False, True])
def test_a_tiled_factor_solves_the_system_alike_on_any_threads(monkeypatch, rough):
    monkeypatch.setattr(cholesky, "TILE", 16)
    rng = np.random.default_rng(0)
    M, p, keep = rng.standard_normal((150, 40)), rng.standard_normal(150), np.arange(150) % 70 > 0
    H, found = M @ M.T, []
    for limit in 1, 2:
        with threadpool_limits(limit), threads.one_thread():
            found.append(cholesky.Cholesky(np.triu(H), keep, 2.0, 9.0, rough).solve(p))
    expected = np.linalg.solve((2 * H + 9 * np.eye(150))[keep][:, keep], p[keep])
    assert_allclose(found[0][keep], expected, atol=1e-4 if rough else 1e-13)
    assert np.array_equal(*found)
    assert not found[0][~keep].any()
    with pytest.raises(np.linalg.LinAlgError):
        cholesky.Cholesky(H, plus=np.where(np.arange(150) < 140, 1.0, -5.0))


@pytest.mark.parametrize(
    "formulation", [lc.SVMPlus(), lc.SVMPlus(delta=0.1), lc.SVRPlus()], ids=str
)
def test_a_narrow_view_in_the_border_gives_the_optimum_of_clarabel(formulation, alone, monkeypatch):
    X, target, Z = views(90, 260, 3)
    data = lc.Data(X / 16, target if formulation.task == "regression" else np.sign(target), Z)
    lone, seen = dual_space._lone_rows, []
    monkeypatch.setattr(dual_space, "LARGE", 0)
    monkeypatch.setattr(dual_space, "_lone_rows", lambda *a: seen.append(lone(*a)) or seen[-1])
    result = lc.fit(formulation, data).result
    assert any(is_alone.any() for is_alone, _ in seen)
    reference = lc.fit(formulation, data, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)


@pytest.mark.parametrize("lacking", [0, 25])  # rows with no Z bring panels that share w
def test_the_zeros_between_two_slack_models_are_skipped(lacking, alone, monkeypatch):
    X, target, Z = views(70, 90, 80)
    data = lc.Data(X / 9, target, Z / 9, has_Z=np.arange(70) >= lacking)
    tops, seen = dual_space._tops, []
    monkeypatch.setattr(dual_space, "LARGE", 0)
    monkeypatch.setattr(cholesky, "TILE", 16)
    monkeypatch.setattr(dual_space, "_tops", lambda *a: seen.append(tops(*a)) or seen[-1])
    result = lc.fit(lc.SVRPlus(), data).result
    assert seen[-1].max() > 30
    reference = lc.fit(lc.SVRPlus(), data, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)


def test_a_factor_amended_again_and_again_solves_the_present_system():
    rng = np.random.default_rng(0)
    M, rows = rng.standard_normal((60, 25)), np.arange(30)
    H = M @ M.T
    K = cholesky.Cholesky(H[:30, :30], plus=1e-3)
    for leaving, joining in (3, 2), (0, 4), (5, 0), (0, 0), (2, 6):
        kept = rng.permutation(len(rows))[leaving:]
        new = rng.permutation(np.setdiff1d(np.arange(60), rows[kept]))[:joining]
        rows = np.r_[new, rows[kept]]
        K, p = Amended(K, kept, np.triu(H[new][:, rows]), np.full(joining, 1e-3)), np.cos(rows)
        expected = np.linalg.solve(H[rows][:, rows] + 1e-3 * np.eye(len(rows)), p)
        assert_allclose(K.half(K.half(p), transposed=True), expected, rtol=1e-7)


def test_amended_factors_take_the_same_steps_to_the_optimum_of_clarabel(alone, monkeypatch):
    X, target, Z = views(130, 6, 2)
    arguments = lc.SVMPlus(delta=0.1), lc.Data(X, np.sign(target), Z), lc.Kernel(privileged_gamma=3)
    seen, amended = [], Kernels.amended
    monkeypatch.setattr(dual_space, "LARGE", 0)
    monkeypatch.setattr(Kernels, "amended", lambda *a: seen.append(amended(*a)) or seen[-1])
    result, steps = lc.fit(*arguments).result, len(seen)
    assert sum(map(bool, seen)) >= 3
    monkeypatch.setattr(kernels, "CHANGES", -1)
    lc.fit(*arguments)
    assert steps <= len(seen) - steps + 1
    reference = lc.fit(*arguments, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)


@pytest.mark.parametrize("unit", [1, 1e3, 1e25])  # too ill-conditioned, and too large, for floats
def test_single_precision_is_kept_only_where_it_will_do(unit, monkeypatch):
    monkeypatch.setattr(normal, "LARGE", 0)
    X, p = views(200, 60, 1)[0], np.ones(60)
    X[:, :2] = X[:, :2] + (unit - 1) * X[:, [2]] if unit < 1e9 else unit * X[:, :2]
    factor = normal.Normal(LinearMap(sp.csr_array(X)), p > 0)
    with np.errstate(all="ignore"):
        found = factor(np.ones(200), None, gradual=True).solve(p)
    assert factor.is_rough == (unit == 1)
    assert_allclose(found, np.linalg.solve(X.T @ X, p), rtol=1e-3 if unit == 1 else 1e-7)


def test_correctors_save_steps_on_the_way_to_the_optimum_of_clarabel(monkeypatch):
    X, target, Z = views(400, 60, 4)
    arguments, steps, step = (
        (lc.SVMPlus(delta=0.5), lc.Data(X, np.sign(target), Z)),
        [],
        _Method.step,
    )
    monkeypatch.setattr(_Method, "step", lambda *a: steps.append(1) or step(*a))
    lc.fit(*arguments)
    plain = len(steps)
    monkeypatch.setattr(method, "SETTINGS", replace(method.SETTINGS, order=1))
    monkeypatch.setattr(normal, "LARGE", 0)
    result = lc.fit(*arguments).result
    assert len(steps) - plain < plain
    reference = lc.fit(*arguments, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_dependent_active_rows_do_not_cost_the_step_its_digits(alone, seed):
    X, target, Z = views(60, 300, 10, seed)
    result = lc.fit(lc.SVRPlus(C=0.8, epsilon=0.15), lc.Data(X, target, Z)).result
    assert result.certificate.gap < 1e-8


def test_a_ball_beside_many_hinges_needs_no_exact_sums(monkeypatch):
    seen, offer = [], Incumbent._offer_point

    def watched(self, theta, exact):
        return seen.append(exact) or offer(self, theta, exact)

    monkeypatch.setattr(Incumbent, "_offer_point", watched)
    for seed in range(4):
        X, target, _ = views(2600, 45, 1, seed)
        lc.fit(lc.ConstrainedERM(0.6, "hinge"), lc.Data(X, np.sign(target)))
    assert seen == [False] * 4


@pytest.mark.parametrize("formulation", [lc.SVM(), lc.SVMPlus(delta=0.5)], ids=str)
def test_light_rows_are_left_out_of_the_last_steps_at_no_cost(formulation, monkeypatch):
    X, target, Z = views(1700, 100, 4)
    X[:, -1] = np.arange(1700) == 7  # a column that one row alone can hold in place
    data, shares, gram = lc.Data(X, np.sign(target), Z), [], Gram.__call__
    monkeypatch.setattr(Gram, "__call__", lambda *a: shares.append(np.mean(a[1] > 0)) or gram(*a))
    result, steps = lc.fit(formulation, data).result, len(shares)
    assert min(shares) < 0.2
    monkeypatch.setattr(normal, "LIGHT", 0.0)
    lc.fit(formulation, data)
    assert steps <= len(shares) - steps + 1
    reference = lc.fit(formulation, data, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)


def test_hinges_in_a_ball_on_wide_data_keep_their_kernel(monkeypatch):
    X, target, _ = views(60, 300, 1)
    arguments, kept = (lc.ConstrainedERM(0.2, "hinge"), lc.Data(X, np.sign(target))), set()
    on_rows = Kernels.on_rows
    monkeypatch.setattr(Kernels, "on_rows", lambda *a: kept.add(a[1]) or on_rows(*a))
    result = lc.fit(*arguments).result
    assert len(kept) == 1
    reference = lc.fit(*arguments, solver="CLARABEL").result
    assert result.value == pytest.approx(reference.value, rel=1e-8)
