"""An estimator's training data, checked against what the estimator remembers of it."""

from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

from lupi_cvx.validation import (
    Matrix,
    as_labels,
    as_matrix,
    as_more_rows,
    as_weights,
    check_aligned,
    dense,
)

Statement: TypeAlias = tuple[cp.Problem, dict[str, np.ndarray]]


class Training:
    """The arguments of ``fit``, paired by position as scikit-learn pairs them."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.estimator, self.given_X, self._y = estimator, X, y
        if X is None or y is None:
            raise ValueError("X and y are needed to judge an estimator: verify(estimator, X, y).")
        self.y = self._labels() if hasattr(estimator, "classes_") else dense(as_matrix("y", y))
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(self.y), sample_weight)
        self.weights = as_weights("sample_weight", sample_weight, len(self.y))
        check_aligned({"y": (None, self.y), "sample_weight": (None, self.weights)})

    def rows(self) -> Matrix:
        """X as a matrix with the columns that the estimator was fitted on."""
        names = getattr(self.estimator, "feature_names_in_", None)
        width = self.estimator.n_features_in_
        X = as_more_rows("X", self.given_X, width, None if names is None else tuple(names))
        check_aligned({"X": (None, X), "y": (None, self.y)})
        return X

    def _labels(self) -> np.ndarray:
        """The position of each label in ``classes_``."""
        position = {label: k for k, label in enumerate(self.estimator.classes_.tolist())}
        labels = as_labels("y", self._y).tolist()
        if set(labels) != position.keys():
            raise ValueError(
                f"y has the labels {sorted(set(labels))[:10]}, but the estimator was fitted on "
                f"{list(position)[:10]}. Pass the y that it was fitted on."
            )
        return np.array([position[label] for label in labels])
