"""A fitted score function on the raw columns of one view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lupi_cvx.features.stage import AffineMap, FeatureMap, identity
from lupi_cvx.validation import Columns, as_more_rows


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """``x ↦ φ(x)'w + intercept``, where φ is the part of the features that is not linear.

    Attributes
    ----------
    intercept : float or ndarray
        It includes any centring that the features did.
    classes : ndarray or None
        The sorted labels, or None if the model predicts numbers.
    n_features_in_ : int
        The number of raw columns.
    columns : tuple or None
        Their names, if the training rows were a DataFrame.
    """

    _view: str
    _maps: tuple[FeatureMap, ...]
    _weights: np.ndarray
    intercept: Any
    classes: np.ndarray | None
    n_features_in_: int
    columns: Columns

    @property
    def coef(self) -> np.ndarray:
        """The weights on the raw columns. A kernel model has none."""
        if self._maps:
            raise AttributeError("coef exists only for linear features. Use decision_function.")
        return self._weights

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores of raw rows. Positive means the larger of two sorted labels."""
        rows = as_more_rows(self._view, X, self.n_features_in_, self.columns)
        for feature_map in self._maps:
            rows = feature_map(rows)
        return rows @ self._weights + self.intercept

    def predict(self, X: Any) -> np.ndarray:
        """Return the labels of raw rows, as they were given in y, or else the scores."""
        scores = self.decision_function(X)
        if self.classes is None:
            return scores
        return self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    def __repr__(self) -> str:
        kind = "kernel" if self._maps else "linear"
        return f"<{kind} model on {self.n_features_in_} columns of {self._view}>"


def fold(
    maps: Sequence[FeatureMap | None], w: np.ndarray, b: Any
) -> tuple[tuple[FeatureMap, ...], np.ndarray, Any]:
    """Absorb the affine maps at the end of ``maps`` into w and b, and return all three."""
    left = [step for step in maps if step is not None and step is not identity]
    w, b = np.array(w), np.array(b).reshape(np.shape(w)[1:] if np.size(b) > 1 else ())
    while left and isinstance(last := left[-1], AffineMap):
        w, b = last.pull_back(w, b)
        left.pop()
    return tuple(left), w, float(b) if np.ndim(b) == 0 else b
