"""The ridge models among which the estimators choose: their features, and the teacher's fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge

from lupi_cvx.features import Kernel
from lupi_cvx.features.stage import AffineMap, ClipMap, FeatureMap, identity

EXACT_ROWS, LANDMARKS = 2000, 1000


@dataclass(frozen=True, eq=False)
class Columns:
    """Standardized columns, each of which is then given a share of the variance.

    That share is proportional to ``prior`` times the power ``focus`` of the column's correlation
    with the targets, except that ``hedge`` of the variance follows the prior alone.
    """

    standardizer: AffineMap
    prior: np.ndarray
    focus: int = 0
    hedge: float = 0.0

    def shares(self, rows: np.ndarray, Y: np.ndarray) -> np.ndarray:
        relevance = np.linalg.norm(self.standardizer(rows).T @ (Y - Y.mean(axis=0)), axis=1)
        focused = normalized(self.prior * normalized(relevance) ** self.focus)
        return (1 - self.hedge) * focused + self.hedge * normalized(self.prior)

    def scaler(self, rows: np.ndarray, Y: np.ndarray) -> AffineMap:
        scale = self.standardizer.matrix * np.sqrt(self.shares(rows, Y))
        return AffineMap(self.standardizer.mean, scale)


@dataclass(frozen=True, eq=False)
class Teacher:
    """A ridge model on the view "X" or "XZ"."""

    view: str
    columns: Columns
    width: float | None
    ridge: float

    def fit(self, rows: np.ndarray, Y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from raw rows to a score for each column of Y."""
        clip, scale = limits(self.width, rows), self.columns.scaler(rows, Y)
        features = kernel(self.width, len(Y)).fit(scaled := scale(rows)).X_map_
        ridge = Ridge(self.ridge).fit(features(scaled), Y)
        return lambda new: ridge.predict(features(scale(clip(new)))).reshape(len(new), -1)


def expected_targets(scores: np.ndarray, slope: float) -> np.ndarray:
    """A number as it is, or for classes the mean of each ±1 target under the calibrated softmax."""
    return scores if scores.shape[1] == 1 else 2 * softmax(slope * scores, axis=1) - 1


def limits(width: float | None, rows: np.ndarray) -> FeatureMap:
    """Hold a linear model's input to three times the range of its rows. An RBF is bounded anyway.

    A column that is usually near zero, such as rainfall, would otherwise throw it far off.
    """
    low, high = rows.min(axis=0), rows.max(axis=0)
    return ClipMap(2 * low - high, 2 * high - low) if width is None else identity


def kernel(width: float | None, rows: int) -> Kernel:
    """The RBF kernel on X with this γ, or the linear one, for so many rows."""
    if width is None:
        return Kernel("linear")
    landmarks = None if rows <= EXACT_ROWS else LANDMARKS
    return Kernel("rbf", width, privileged_kernel="linear", landmarks=landmarks)


def normalized(weights: np.ndarray) -> np.ndarray:
    """Weights that sum to one, unless all are zero."""
    return weights / (weights.sum() or 1)
