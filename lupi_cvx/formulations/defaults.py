"""What "auto" stands for: numbers that follow the scale of the data, and a ridge where needed."""

import math
from functools import partial

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from lupi_cvx.formulations.terms import REGRESSION_LOSSES
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix, check_positive, stack

RIDGE = 0.01  # as in RegularizedERM, for standardized columns or a kernel with k(x, x) = 1
MARGIN_SCALE = 3.0  # margin losses want larger scores than least squares on ±1 gives
ROWS_PER_COLUMN = 5  # with this many, least squares is stable without a ridge
ROOM = 0.25  # the share of the scores' spread by which a student may leave the closest one
AGREEMENT = 0.75  # the share that remains of the disagreement of two separate models
FENCE = 2.0  # a target this many interdecile ranges beyond a decile is wild: 6.4 sd, if normal
QUARTILE = 0.6745  # the median size of normal noise, in standard deviations


def radius(
    given: float | str | None, loss: str, data: TrainingData, intercept: bool = True
) -> float:
    """``B`` for ``‖w‖ ≤ B``: the number given, infinity for None, or for "auto" a ridge fit's ‖w‖.

    The ridge fit is to standardized columns, so the ball holds a sound model in any units.

    Parameters
    ----------
    given : float, None or "auto"
    loss : str
    data : TrainingData
    intercept : bool
        Whether the student has one.
    """
    if not isinstance(given, str):
        return math.inf if given is None else given
    return float(np.linalg.norm(_reference(loss, data, intercept)[0])) or 1.0


def ridge(given: float | str, bound: float | None, data: TrainingData) -> float:
    """``γ`` for an anchored student: the number given, or for "auto" a ridge where needed.

    That ridge is 0.01 on standardized columns, and follows the units of others. It is needed where
    nothing else stops the student from interpolating: with no bound on ‖w‖, and a kernel or fewer
    than five rows, labelled or scored by the teacher, for each column.

    Parameters
    ----------
    given : float or "auto"
    bound : float or None
        The radius of the student's ball.
    data : TrainingData
    """
    if not isinstance(given, str):
        return given
    unlabelled = 0 if data.scored is None else data.scored[len(data.y) :].sum()
    is_tall = len(data.y) + unlabelled >= ROWS_PER_COLUMN * data.X.shape[1]
    if bound not in (None, math.inf) or (is_tall and not data.is_kernel):
        return 0.0
    # It charges the reference weights what 0.01 charges them in standardized units.
    w, _, scale = _ridge_fit(data.X, data.y, data.weights, data.is_kernel, True)
    return RIDGE * float(np.average(scale**2, weights=w**2 if (w**2).any() else None))


def cost_and_tube(C: float | str, epsilon: float | str, data: TrainingData) -> tuple[float, float]:
    """``C`` and ``ε`` of a support vector regression: as given, or ``sd(y)`` and the noise's size.

    Both are in the units of y, since ``‖w‖²`` grows as their square and the loss only as they do.
    The tube holds half the residuals of a ridge fit, as NuSVR's does by default: a narrower one
    fits the noise. It is never wider than if y were all normal noise. Wild targets are first
    pulled in, for both.
    """
    if not (isinstance(C, str) or isinstance(epsilon, str)):
        return C, epsilon
    quantile = partial(np.quantile, weights=data.weights, method="inverted_cdf")
    y, (low, high) = data.y, quantile(data.y, [0.1, 0.9])
    if low < high:  # the loss shrugs off a wild target, so its settings must too
        y = np.clip(y, low - FENCE * (high - low), high + FENCE * (high - low))
    spread = math.sqrt(np.cov(y, aweights=data.weights, ddof=0)) if np.ptp(y) else 1.0
    if isinstance(epsilon, str):
        r = y - data.X @ _ridge_fit(data.X, y, data.weights, data.is_kernel, True)[0]
        noise = float(quantile(np.abs(r - quantile(r, 0.5)), 0.5)) if np.ptp(y) else math.inf
        epsilon = min(noise, QUARTILE * spread)
    return spread if isinstance(C, str) else C, epsilon


def teacher_radius(data: TrainingData, bound: float, intercept: bool) -> float:
    """``√(r² + (sd(t)/4)²)``, where a ridge student within the ball disagrees with t by r."""
    X, t = stack(data.scored_blocks), np.asarray(data.teacher_scores)
    w = _ridge_fit(X, t, None, data.is_kernel, intercept)[0]
    residual = t - X @ w * min(1.0, bound / (np.linalg.norm(w) or 1.0))
    r = residual.std() if intercept else np.sqrt(np.mean(residual**2))
    return math.hypot(r, ROOM * (t.std() if np.ptp(t) else data.y.std())) or 1.0


def views_radius(loss: str, data: TrainingData, intercept: bool) -> float:
    """Three quarters of the disagreement of two separate ridge fits, and some room besides."""
    (w, b), (v, c) = (_reference(loss, view, intercept) for view in (data, data.privileged_view()))
    f, g = np.hstack([[X @ w + b, Z @ v + c] for X, Z in data.pairs])
    return max(AGREEMENT * np.sqrt(np.mean((f - g) ** 2)), ROOM * f.std()) or 1.0


def _reference(loss: str, data: TrainingData, intercept: bool) -> tuple[np.ndarray, float]:
    w, b, _ = _ridge_fit(data.X, data.y, data.weights, data.is_kernel, intercept)
    factor = 1.0 if loss in REGRESSION_LOSSES else MARGIN_SCALE
    return factor * w, factor * b


def _ridge_fit(
    X: Matrix, y: np.ndarray, weights: np.ndarray | None, is_kernel: bool, intercept: bool
) -> tuple[np.ndarray, float, np.ndarray]:
    """The weights on the columns as they are, the intercept, and each column's scale."""
    scaler = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
    # A kernel's coordinates are in one unit, and its least directions must stay small.
    scale = np.full(X.shape[1], np.sqrt(scaler.var_.sum()) or 1.0) if is_kernel else scaler.scale_
    alpha = RIDGE * (len(y) if weights is None else weights.sum())
    fit = Ridge(alpha, fit_intercept=intercept, tol=1e-10).fit(X * (1 / scale), y, weights)
    return fit.coef_ / scale, fit.intercept_, scale


def check_setting(name: str, value: object, **allowed: bool) -> None:
    """Check that a parameter is "auto" or a positive number."""
    if not (isinstance(value, str) and value == "auto"):
        check_positive(name, value, **allowed)
