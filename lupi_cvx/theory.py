"""Prescribed penalties, risk bounds and sample complexities, after Wang (2019).

These are diagnostics. They need the unknown best risk and they over-regularize, so tune by
validation. All assume n independent, equally weighted rows, a convex, non-negative, β-smooth
loss, no intercept, and ``‖x‖ ≤ R`` in the coordinates that the penalty uses.

The functions share these arguments:

n : int
    The number of labelled rows.
R : float
    The largest norm of a row. White features in d dimensions force ``R² ≥ d``.
B, S : float
    Limits on the comparator w*: on its norm, and on its distance from the teacher or other view.
best_risk : float
    L*, the expected loss of w*.
loss : {"squared", "huber", "squared_hinge", "logistic"}
    It sets β. The hinge loss is not smooth, and is refused.
k : float
    The stability constant: 8 as published, or the sharper 4.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from lupi_cvx.validation import check_choice, check_count, check_positive

__all__ = [
    "Prescription",
    "anchor_distance",
    "anchored_erm",
    "anchored_sample_complexity",
    "coregularization",
    "coregularization_sample_complexity",
    "effective_radius",
    "regularized_erm",
    "regularized_sample_complexity",
    "smoothness",
    "stability_factor",
    "teacher_distance",
    "transfer_residual",
]

_SMOOTHNESS = {"squared": 1.0, "huber": 1.0, "squared_hinge": 1.0, "logistic": 0.25}


@dataclass(frozen=True)
class Prescription:
    """Penalties γ and ν under which ``E L(ŵ) − L* ≤ bound``. An absent penalty is zero."""

    gamma: float
    nu: float
    bound: float


def smoothness(loss: str) -> float:
    """``β = max ℓ''``: 1/4 for the logistic loss, and 1 for the other smooth losses."""
    if isinstance(loss, str) and loss == "hinge":
        raise ValueError("loss='hinge' is not smooth, so no bound here holds. Use 'squared_hinge'.")
    check_choice("loss", loss, _SMOOTHNESS)
    return _SMOOTHNESS[loss]


def stability_factor(n: int, *, nu: float, R: float, loss: str = "squared", k: float = 8) -> float:
    """``1/(1 − kβR²/νn)``, the most by which expected risk can exceed expected training loss.

    The penalty is ν-strongly convex. The factor is infinite where ``νn ≤ kβR²``.
    """
    check_count("n", n)
    check_positive("nu", nu, zero=True)
    a = _curvature(R, loss, k) / n
    return nu / (nu - a) if nu > a else math.inf


def regularized_erm(
    n: int, *, R: float, B: float, best_risk: float, loss: str = "squared", k: float = 8
) -> Prescription:
    """``γ = a + √(a² + 2aL*/B²)`` with ``a = kβR²/n``, and the bound ``γB²``, for ``‖w*‖ ≤ B``."""
    check_positive("B", B)
    anchored = anchored_erm(n, R=R, S=B, best_risk=best_risk, loss=loss, k=k)
    return Prescription(gamma=anchored.nu, nu=0.0, bound=anchored.bound)


def anchored_erm(
    n: int, *, R: float, S: float, best_risk: float, loss: str = "squared", k: float = 8
) -> Prescription:
    """``ν = a + √(a² + 2aL*/S²)`` with ``a = kβR²/n``, and the bound ``νS²``.

    Here ``‖w* − w₀‖ ≤ S``, for an anchor w₀ that is independent of the n rows, and w* lies in
    the student's ball. The bound is at most ``2aS² + √(2aS²L*)``.
    """
    check_count("n", n)
    check_positive("S", S)
    check_positive("best_risk", best_risk, zero=True)
    a = _curvature(R, loss, k) / n
    nu = a + math.hypot(a, math.sqrt(2 * a * best_risk) / S)
    return Prescription(gamma=0.0, nu=nu, bound=nu * S * S)


def effective_radius(*, B: float, S: float, correlation: float, sharp: bool = False) -> float:
    """D, where ``D² = B²S²(B² + S²)/((B² + S²)² − λ₁²B⁴)``: the size of two views that agree.

    Parameters
    ----------
    B : float
        ``B² = B_w² + B_v²``, from the radii of the two views.
    S : float
        The limit on their root-mean-square disagreement.
    correlation : float
        λ₁, the largest canonical correlation.
    sharp : bool
        Use ``D² = B²S²/(S² + (1 − λ₁)B²)``, which accounts for the smoothness of the summed loss.
    """
    check_positive("B", B)
    check_positive("S", S)
    _check_correlation(correlation)
    check_choice("sharp", sharp, (False, True))
    # The published denominator in factors, which do not cancel when λ₁ is near 1.
    ratio = (S / B) ** 2
    weakest, strongest = ratio + (1 - correlation), ratio + (1 + correlation)
    return S * math.sqrt((1 if sharp else (1 + ratio) / strongest) / weakest)


def coregularization(
    n: int,
    *,
    R: float,
    B: float,
    S: float,
    correlation: float,
    best_risk: float,
    loss: str = "squared",
    sharp: bool = False,
) -> Prescription:
    """``γ = τ/B²``, ``ν = τ/S²`` and the bound 2τ, for ``τ = h + √(h² + hL*)``, ``h = kβR²D²/n``.

    The views are white, their labelled rows are paired, and agreement is measured on the
    population. L* and the bound are sums over both views. D is the `effective_radius`, which
    explains the other arguments. k is 8, or 4 if ``sharp``.
    """
    check_count("n", n)
    check_positive("best_risk", best_risk, zero=True)
    h = _joint_curvature(R, B, S, correlation, loss, sharp) / n
    tau = h + math.hypot(h, math.sqrt(h * best_risk))
    return Prescription(gamma=tau / B / B, nu=tau / S / S, bound=2 * tau)


def regularized_sample_complexity(
    excess: float, *, R: float, B: float, best_risk: float, loss: str = "squared", k: float = 8
) -> int:
    """``⌈2kβR²B²(ε + L*)/ε²⌉``, the least n at which `regularized_erm` bounds the excess by ε."""
    check_positive("B", B)
    return anchored_sample_complexity(excess, R=R, S=B, best_risk=best_risk, loss=loss, k=k)


def anchored_sample_complexity(
    excess: float, *, R: float, S: float, best_risk: float, loss: str = "squared", k: float = 8
) -> int:
    """``⌈2kβR²S²(ε + L*)/ε²⌉``, the least n at which `anchored_erm` bounds the excess by ε."""
    check_positive("S", S)
    return _rows(2 * _curvature(R, loss, k) * S * S, excess, best_risk)


def coregularization_sample_complexity(
    excess: float,
    *,
    R: float,
    B: float,
    S: float,
    correlation: float,
    best_risk: float,
    loss: str = "squared",
    sharp: bool = False,
) -> int:
    """``⌈4kβR²D²(ε + L*)/ε²⌉``, the least n at which `coregularization` bounds the excess by ε."""
    return _rows(4 * _joint_curvature(R, B, S, correlation, loss, sharp), excess, best_risk)


def anchor_distance(*, anchor_risk: float, best_risk: float, sigma: float = 1.0) -> float:
    """``S = √(2(L(w₀) − L*)/σ)``, a limit on ``‖w* − w₀‖`` for w₀ inside the student's ball.

    The features are white, w* is the best in the ball, and the loss is σ-strongly convex in the
    score. The squared loss has σ = 1, and the other losses have no global σ > 0.
    """
    check_positive("sigma", sigma)
    return math.sqrt(2 * _excess("anchor_risk", anchor_risk, "best_risk", best_risk) / sigma)


def teacher_distance(
    *, teacher_risk: float, best_risk: float, best_teacher_risk: float, sigma: float = 1.0
) -> float:
    """``S = √(4(L* + L(v̂) − 2L_v*)/σ)``, a limit on ``‖w* − v̂‖`` for a teacher on the same view.

    The teacher v̂ comes from a ball that contains the student's, and whose best risk is L_v*.
    The assumptions are those of `anchor_distance`.
    """
    check_positive("sigma", sigma)
    student = _excess("best_risk", best_risk, "best_teacher_risk", best_teacher_risk)
    teacher = _excess("teacher_risk", teacher_risk, "best_teacher_risk", best_teacher_risk)
    return math.sqrt(4 * (student + teacher) / sigma)


def transfer_residual(*, teacher_norm: float, correlation: float) -> float:
    """``(1 − λ²)‖q‖²``, a limit on the mean squared part of a teacher that no student can imitate.

    ``teacher_norm`` is ‖q‖, the teacher's root-mean-square score on centred Z. λ is the least
    canonical correlation, which is zero if Z has a higher rank than X.
    """
    check_positive("teacher_norm", teacher_norm, zero=True)
    _check_correlation(correlation)
    return (1 - correlation**2) * teacher_norm**2


def _curvature(R: float, loss: str, k: float) -> float:
    """kβR²."""
    check_positive("R", R)
    check_positive("k", k)
    if k < 4:
        raise ValueError(f"k must be at least 4, the least for which the bounds hold; got {k!r}.")
    return k * smoothness(loss) * R * R


def _joint_curvature(
    R: float, B: float, S: float, correlation: float, loss: str, sharp: bool
) -> float:
    """kβR²D²."""
    D = effective_radius(B=B, S=S, correlation=correlation, sharp=sharp)
    return _curvature(R, loss, 4 if sharp else 8) * D * D


def _rows(scale: float, excess: float, best_risk: float) -> int:
    check_positive("excess", excess)
    check_positive("best_risk", best_risk, zero=True)
    rows = scale / excess * (1 + best_risk / excess)
    if math.isinf(rows):
        raise ValueError(f"excess={excess!r} needs more rows than a float can count. Raise it.")
    # Rounding must not add a row where the quotient is a whole number.
    return max(1, math.ceil(rows * (1 - 1e-15)))


def _excess(name: str, risk: float, least_name: str, least: float) -> float:
    check_positive(name, risk, zero=True)
    check_positive(least_name, least, zero=True)
    if risk < least:
        raise ValueError(f"{name} must be at least {least_name}, got {risk!r} < {least!r}.")
    return risk - least


def _check_correlation(correlation: float) -> None:
    check_positive("correlation", correlation, zero=True)
    if correlation > 1:
        raise ValueError(f"correlation must lie between 0 and 1, got {correlation!r}.")
