import math

import numpy as np
import pytest
from scipy import optimize

import lupi_cvx as lc
from lupi_cvx import datasets, theory

JOINT = {"R": 30**0.5, "B": 1.9**0.5, "S": 0.095**0.5, "correlation": 0.95, "best_risk": 0.14}


@pytest.mark.parametrize(
    "name, loss",
    [
        ("squared", lambda t: t**2 / 2),
        ("huber", lambda t: np.where(abs(t) < 1, t**2 / 2, abs(t) - 0.5)),
        ("squared_hinge", lambda t: np.maximum(t, 0) ** 2 / 2),
        ("logistic", lambda t: np.logaddexp(0, t)),
    ],
)
def test_smoothness_is_the_largest_second_derivative(name, loss):
    curvature = np.diff(loss(np.arange(-5, 5, 1e-3)), 2) / 1e-6
    assert theory.smoothness(name) == pytest.approx(curvature.max(), rel=1e-5)


@pytest.mark.parametrize("loss, k", [("squared", 8), ("logistic", 4)])
@pytest.mark.parametrize("best_risk", [0.01, 0.7])
def test_nu_minimises_the_bound_that_stability_gives(loss, k, best_risk):
    shared = {"R": 3.0, "loss": loss, "k": k}

    def excess(nu):  # the training loss is at most L* + νS²/2 on average
        return theory.stability_factor(50, nu=nu, **shared) * (best_risk + nu * 0.2) - best_risk

    prescribed = theory.anchored_erm(50, S=0.4**0.5, best_risk=best_risk, **shared)
    best = optimize.minimize_scalar(excess, bounds=(prescribed.nu / 1.9, 100))
    assert (prescribed.nu, prescribed.bound) == pytest.approx((best.x, best.fun), rel=1e-4)
    assert prescribed.gamma == 0


def test_values_worked_by_hand():
    noiseless = theory.regularized_erm(100, R=1, B=1, best_risk=0)
    assert (noiseless.gamma, noiseless.nu, noiseless.bound) == pytest.approx((0.16, 0, 0.16))
    noisy = theory.regularized_erm(8, R=1, B=2, best_risk=16)  # a = 1, so γ = 1 + √9
    assert (noisy.gamma, noisy.bound) == pytest.approx((4, 16))
    assert theory.regularized_sample_complexity(0.16, R=1, B=1, best_risk=0) == 100
    assert theory.stability_factor(16, nu=1, R=1) == 2
    assert theory.stability_factor(8, nu=1, R=1) == math.inf


def test_the_joint_prescription_gives_the_reference_bounds():
    prescribed = [theory.coregularization(n, **JOINT) for n in (20, 80, 320)]
    assert [float(f"{p.bound:.2g}") for p in prescribed] == [24, 6.1, 1.6]
    for p in prescribed:
        assert (p.gamma * 1.9, p.nu * 0.095) == pytest.approx((p.bound / 2, p.bound / 2))


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_the_effective_radius_comes_from_the_inverse_of_the_penalty(correlation):
    B, S = 1.5, 0.4
    inverse = np.linalg.inv(
        np.eye(2) / B**2 + np.array([[1, -correlation], [-correlation, 1]]) / S**2
    )
    radii = [
        theory.effective_radius(B=B, S=S, correlation=correlation, sharp=s) for s in (False, True)
    ]
    assert np.square(radii) == pytest.approx([inverse[0, 0], np.linalg.norm(inverse, 2)])


def test_perfectly_correlated_views_do_not_cancel():
    assert theory.effective_radius(B=1, S=1e-10, correlation=1) == pytest.approx(0.5**0.5)


def test_the_sharp_joint_bound_equals_the_ridge_bound_when_the_radii_are_tightest():
    # S² = (1 − λ₁)B², and two ridges each have half of B² and of L*.
    joint = theory.coregularization(80, **JOINT, sharp=True)
    ridge = theory.regularized_erm(80, R=30**0.5, B=0.95**0.5, best_risk=0.07, k=4)
    assert joint.bound == pytest.approx(2 * ridge.bound)


@pytest.mark.parametrize("excess", [1e-3, 0.0713, 5.0])
@pytest.mark.parametrize(
    "rows, prescribe, given",
    [
        (theory.regularized_sample_complexity, theory.regularized_erm, {"B": 2, "k": 4}),
        (theory.anchored_sample_complexity, theory.anchored_erm, {"S": 1.3, "loss": "logistic"}),
        (theory.coregularization_sample_complexity, theory.coregularization, JOINT),
        (
            theory.coregularization_sample_complexity,
            theory.coregularization,
            JOINT | {"sharp": True},
        ),
    ],
)
def test_a_sample_complexity_is_the_least_n_that_meets_the_bound(excess, rows, prescribe, given):
    given = {"R": 3.1, "best_risk": 0.21} | given
    n = rows(excess, **given)
    assert prescribe(n, **given).bound <= excess * (1 + 1e-14) < prescribe(n - 1, **given).bound


def test_the_distances_hold_for_squared_loss_and_are_attained():
    rng = np.random.default_rng(0)
    truth, best = np.array([2.0, 0]), np.array([1.0, 0])  # the best in the unit ball

    def risk(w):
        return 0.1 + np.sum((w - truth) ** 2) / 2

    def teacher_limit(v):
        return theory.teacher_distance(
            teacher_risk=risk(v), best_risk=risk(best), best_teacher_risk=risk(truth)
        )

    for v in 2 * rng.standard_normal((100, 2)):
        assert np.linalg.norm(v - best) <= teacher_limit(v)
        w = v / max(1, np.linalg.norm(v))
        limit = theory.anchor_distance(anchor_risk=risk(w), best_risk=risk(best))
        assert np.linalg.norm(w - best) <= limit
    assert teacher_limit(np.array([3.0, 0])) == pytest.approx(2)
    assert theory.anchor_distance(anchor_risk=risk(best), best_risk=0.1) == pytest.approx(1)


def test_the_transfer_residual_is_what_least_squares_leaves():
    rows = datasets.make_two_views(20_000, 2, correlation=0.5, random_state=0)
    scores = rows.Z @ [2.0, 0]
    student = lc.fit(lc.RegularizedERM(0), lc.Data(rows.X, scores))
    left = np.mean((student.predict(rows.X) - scores) ** 2)
    assert theory.transfer_residual(teacher_norm=2, correlation=0.5) == pytest.approx(
        left, rel=0.03
    )


@pytest.mark.parametrize(
    "name, value",
    [
        *[("n", 0), ("n", 2.5), ("R", -1), ("S", 0), ("S", math.nan), ("best_risk", -0.1)],
        *[("loss", "hinge"), ("loss", "absolute"), ("k", 2)],
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        theory.anchored_erm(**{"n": 10, "R": 1, "S": 1, "best_risk": 0.1, name: value})


def test_impossible_combinations_are_named():
    with pytest.raises(ValueError, match=r"^correlation"):
        theory.coregularization(10, **JOINT | {"correlation": 1.2})
    with pytest.raises(ValueError, match=r"^anchor_risk"):
        theory.anchor_distance(anchor_risk=0.1, best_risk=0.2)
    for excess in 0, 1e-300:
        with pytest.raises(ValueError, match=r"^excess"):
            theory.anchored_sample_complexity(excess, R=1, S=1, best_risk=0.1)
