"""Cross-entropy for any number of classes, against the labels or a teacher's soft labels."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.special import softmax

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.data import Data
from lupi_cvx.diagnostics.separation import absent_classes
from lupi_cvx.findings import Finding
from lupi_cvx.formulations.teachers import Taught
from lupi_cvx.formulations.terms import problem, symbols
from lupi_cvx.training import TrainingData
from lupi_cvx.validation import Matrix, check_choice, check_positive, stack


@dataclass(frozen=True)
class SoftmaxRegression(Formulation):
    """``min Σ sᵢ CE(yᵢ, softmax(xᵢ'W + b)) + γ‖W‖²/2``, multinomial logistic regression.

    The sᵢ are the row weights, scaled to sum to one. For two classes there is one score a row,
    and this is ``RegularizedERM(gamma, "logistic")``.

    Parameters
    ----------
    gamma : float
        γ > 0.
    intercept : bool
        Whether to fit b, which is never penalized. Its entries sum to zero.
    """

    task = "multiclass"
    link = "softmax"
    accepts_missing_Z = True
    gamma: float = 0.01
    intercept: bool = True

    def __post_init__(self) -> None:
        check_positive("gamma", self.gamma)
        check_choice("intercept", self.intercept, (True, False))

    def build(self, data: TrainingData) -> cp.Problem:
        s = data.weights / data.weights.sum()
        return _cross_entropy(data.X, s[:, None] * _one_hot(data), self.gamma, self.intercept)

    def baseline(self) -> Formulation:
        return self


@dataclass(frozen=True, eq=False)
class GeneralizedDistillation(Taught):
    """``min (1 − λ) Σ sᵢ CE(yᵢ, fᵢ) + λ Σ sᵢ CE(softmax(tᵢ/T), fᵢ) + γ‖W‖²/2``, ``f = XW + b``.

    This is the generalized distillation of Lopez-Paz et al. (2016), with the teacher's logits t.
    The first sum runs over the labelled rows, whose weights sᵢ sum to one. The second runs over
    every row that the teacher scored, and an unlabelled row has the mean weight. For two classes
    there is one score a row, the log-odds.

    Parameters
    ----------
    teacher, teacher_view
        As in `AnchoredERM`. For more than two classes the teacher gives one logit a class, in
        the order of the sorted labels, as `SoftmaxRegression` does.
    temperature : float
        T > 0. It softens the teacher only.
    imitation : float
        λ, from 0 (ignore the teacher) to 1 (ignore the labels).
    gamma, intercept
        As in `SoftmaxRegression`.
    """

    task = "multiclass"
    link = "softmax"
    temperature: float = 1.0
    imitation: float = 0.5
    gamma: float = 0.01
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("temperature", self.temperature)
        check_positive("imitation", self.imitation, zero=True)
        if self.imitation > 1:
            raise ValueError(f"imitation must be from 0 to 1, got {self.imitation!r}.")
        self.baseline()  # checks gamma and intercept

    def build(self, data: TrainingData) -> cp.Problem:
        return _cross_entropy(stack(data.X_blocks), self._targets(data), self.gamma, self.intercept)

    def _targets(self, data: TrainingData) -> np.ndarray:
        """The weight ``sᵢqᵢⱼ`` of class j in each labelled, then unlabelled, row."""
        scored, t = np.asarray(data.scored), np.asarray(data.teacher_scores)
        logits = t if t.ndim == 2 else np.column_stack([np.zeros(len(t)), t])
        n, extra = len(data.y), len(scored) - len(data.y)
        q = np.zeros((len(scored), logits.shape[1]))
        q[:n] = (1 - self.imitation) * _one_hot(data)
        q[scored] += self.imitation * softmax(logits / self.temperature, axis=1)
        s = np.r_[data.weights / data.weights.sum(), np.full(extra, 1 / n)]
        return s[:, None] * q

    def baseline(self) -> Formulation:
        return SoftmaxRegression(self.gamma, self.intercept)

    def diagnose(self, data: TrainingData, result: Result) -> list[Finding]:
        return (
            absent_classes(self._targets(data), np.asarray(data.classes)) if self.intercept else []
        )


def _one_hot(data: Data) -> np.ndarray:
    return 1.0 * (data.y[:, None] == np.unique(data.y))


def _cross_entropy(X: Matrix, targets: np.ndarray, gamma: float, intercept: bool) -> cp.Problem:
    """``min −Σ targetsᵢⱼ log softmax(xᵢ'W + b)ⱼ + γ‖W‖²/2``."""
    s, k = targets.sum(axis=1), targets.shape[1]
    outputs = () if k == 2 else (k,)
    w, b = cp.Variable((X.shape[1], *outputs), name="w"), cp.Variable(outputs, name="b")
    if k == 2:
        f = X @ w + b if intercept else X @ w
        normalizer, reward = cp.logistic(f), -(symbols(q=targets[:, 1]) @ f)
    else:
        f = X @ w + cp.outer(np.ones(len(s)), b) if intercept else X @ w
        normalizer, reward = cp.log_sum_exp(f, axis=1), -cp.sum(cp.multiply(symbols(Q=targets), f))
    ridge = symbols(gamma=gamma) / 2 * cp.sum_squares(w)
    return problem(
        {"normaliser": s @ normalizer, "targets": reward, "ridge": ridge},
        # A shift common to all intercepts changes no probability.
        {"centred": cp.sum(b) == 0 if intercept and k > 2 else None},
    )
