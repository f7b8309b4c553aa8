"""Margin and rank transfer (Sharmanska, Quadrianto and Lampert, 2013)."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from lupi_cvx.convex import Result
from lupi_cvx.data import Data
from lupi_cvx.formulations.svm import SVM
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import problem, symbols, variables
from lupi_cvx.model import Model
from lupi_cvx.training import TrainingData, training_data
from lupi_cvx.validation import Matrix, check_choice, check_count, check_positive


@dataclass(frozen=True, eq=False)
class MarginTransfer(Taught):
    """``min ‖w‖²/2 + Σ Cᵢ max(0, ρᵢ − yᵢ(xᵢ'w + b))``, with ``ρ = max(ε, y∘t)``.

    The teacher's scores are t, so rows that it finds hard ask little of the student. A row with
    no Z has ``ρ = 1``.

    Parameters
    ----------
    teacher, teacher_view
        As in `AnchoredERM`. The default is ``SVM(C=1)`` on Z.
    C : float
        Row i costs ``Cᵢ = C · weights[i]``.
    epsilon : float
        ε > 0, the margin asked of rows that the teacher gets wrong.
    """

    task = "binary"
    _scores_unlabelled = False  # a margin needs a label
    teacher: Any = field(default=SVM())
    C: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("C", self.C)
        check_positive("epsilon", self.epsilon)

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), rho = variables(data.X), _required(data.y * _scores(data), self.epsilon)
        C, rho = symbols(C=self.C, rho=rho)
        xi = cp.pos(rho - cp.multiply(data.y, data.X @ w + b))
        return problem({"ridge": cp.sum_squares(w) / 2, "margin": C * (data.weights @ xi)})

    def baseline(self) -> SVM:
        return SVM(self.C)


@dataclass(frozen=True, eq=False)
class RankTransfer(Taught):
    """``min ‖w‖²/2 + Σ Cᵢⱼ max(0, ρᵢⱼ − (xᵢ − xⱼ)'w)``, with ``ρᵢⱼ = max(ε, tᵢ − tⱼ)``.

    The sum runs over pairs of a positive row i and a negative row j. A ranking has no intercept,
    so the student's is set afterwards: see ``threshold``.

    Parameters
    ----------
    teacher, teacher_view, epsilon
        As in `MarginTransfer`.
    C : float
        A pair costs ``Cᵢⱼ = C · weights[i] · weights[j]``.
    max_pairs : int, keyword only
        Where there are more pairs, this many are drawn without replacement, and their costs are
        raised in proportion. The certificate is then for that sample.
    random_state : int, keyword only
        The seed of the draw.
    threshold : {"calibrated", "midpoint"}, keyword only
        Where the score is zero. "calibrated" is where a logistic fit to the training scores
        (Platt, 1999) finds both classes equally probable. "midpoint" is midway between the
        classes' mean scores, however rare one class is; it is the problem's variable b.
    """

    task = "binary"
    _scores_unlabelled = False  # a margin needs a label
    teacher: Any = field(default=SVM())
    C: float = 1.0
    epsilon: float = 0.1
    max_pairs: int = field(default=10_000, kw_only=True)
    random_state: int = field(default=0, kw_only=True)
    threshold: str = field(default="calibrated", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("C", self.C)
        check_positive("epsilon", self.epsilon)
        check_count("max_pairs", self.max_pairs)
        check_count("random_state", self.random_state, least=0)
        check_choice("threshold", self.threshold, ("calibrated", "midpoint"))

    def build(self, data: TrainingData) -> cp.Problem:
        (w, b), (i, j) = variables(data.X), self.pairs(data)
        t, s, positive = _scores(data), data.weights, data.y > 0
        sampled = len(i) / (positive.sum() * (~positive).sum())
        C, rho = symbols(C=self.C, rho=_required(t[i] - t[j], self.epsilon))
        xi = cp.pos(rho - _differences(data.X, w, i, j))
        midpoint = data.X.T @ (s / np.where(positive, s @ positive, s @ ~positive)) / 2
        terms = {"ridge": cp.sum_squares(w) / 2, "margin": C * (s[i] * s[j] / sampled @ xi)}
        return problem(terms, {"threshold": midpoint @ w + b == 0})

    def model(self, data: TrainingData, result: Result) -> Model:
        w, b = result.values["w"], float(result.values["b"])
        if self.threshold == "calibrated":
            b = -_even_odds(data.X @ w, data.y > 0, data.weights)
        return Model(w, b, data.classes)

    def baseline(self) -> SVM:
        return SVM(self.C)

    def pairs(self, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """Return the row numbers i and j of each pair, in the order of the multipliers."""
        y = training_data(data, self.task).y
        positive, negative = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
        count = len(positive) * len(negative)
        rng = np.random.default_rng(self.random_state)
        drawn = np.sort(rng.choice(count, min(count, self.max_pairs), replace=False))
        return positive[drawn // len(negative)], negative[drawn % len(negative)]


def _differences(X: Matrix, w: cp.Variable, i: np.ndarray, j: np.ndarray) -> cp.Expression:
    """``(xᵢ − xⱼ)'w`` for each pair, through the pairs or the rows, whichever are fewer."""
    if len(i) <= 2 * X.shape[0]:
        return symbols(D=X[i] - X[j]) @ w
    rows = sparse.eye_array(X.shape[0], format="csr")
    return symbols(D=rows[i] - rows[j]) @ (X @ w)


def _even_odds(f: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """The score at which Platt's logistic fit to the scores f gives a probability of one half."""
    weights = weights * max(1, len(f) / weights.sum())  # Platt counts rows, which shares are not
    high, low, s = weights @ positive, weights @ ~positive, weights / weights.sum()
    if np.ptp(f):
        # Targets short of 0 and 1 keep the slope finite where the scores part the classes.
        p = np.where(positive, (high + 1) / (high + 2), 1 / (low + 2))
        slope, intercept = _logistic_line((f - f.mean()) / f.std(), p, s)
        if slope > 0:
            return float(f.mean() - f.std() * intercept / slope)
    return float(f.min() - 1 if high > low else f.max() + 1)  # no ranking: the larger class


def _logistic_line(z: np.ndarray, p: np.ndarray, s: np.ndarray) -> np.ndarray:
    """``argmin Σ sᵢ CE(pᵢ, θ₁zᵢ + θ₂)``. A trust region keeps θ from where the loss is flat."""
    A = np.array([z, np.ones(len(z))])

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        t = theta @ A
        softplus = np.maximum(t, 0) + np.log1p(np.exp(-abs(t)))  # logaddexp is slower
        return s @ (softplus - p * t), A @ (s * (expit(t) - p))

    def hessian(theta: np.ndarray) -> np.ndarray:
        return s * (q := expit(theta @ A)) * (1 - q) * A @ A.T

    start, options = [0, logit(s @ p)], {"gtol": 1e-11, "initial_trust_radius": 3}
    return minimize(loss, start, method="trust-exact", jac=True, hess=hessian, options=options).x


def _scores(data: TrainingData) -> np.ndarray:
    """The teacher's score of each labelled row, or NaN where it has none."""
    scores = np.full(len(data.y), np.nan)
    scores[np.asarray(data.scored)[: len(data.y)]] = data.teacher_scores
    return scores


def _required(margins: np.ndarray, epsilon: float) -> np.ndarray:
    """ρ: the teacher's margins raised to ε, and the ordinary 1 where it has none."""
    return np.where(np.isnan(margins), 1.0, np.maximum(epsilon, margins))
