"""A fitted score function on the raw columns of one view."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.features.stage import AffineMap, FeatureMap, identity
from lupi_cvx.validation import Columns, as_groups, as_more_rows, check_aligned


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

    @filters_kept()
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores of raw rows. Positive means the larger of two sorted labels."""
        rows = as_more_rows(self._view, X, self.n_features_in_, self.columns)
        for feature_map in self._maps:
            rows = feature_map(rows)
        return rows @ self._weights + self.intercept

    def predict(self, X: Any) -> np.ndarray:
        """Return the labels of raw rows, as they were given in y, or else the scores."""
        return self._labels(self.decision_function(X))

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return scores
        return self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    def __repr__(self) -> str:
        kind = "kernel" if self._maps else "linear"
        return f"<{kind} model on {self.n_features_in_} columns of {self._view}>"


@dataclass(frozen=True, eq=False, repr=False)
class GroupedModel(Model):
    """``f(x) + g_r``: a shared model, plus a correction for the row's group r.

    Attributes
    ----------
    corrections : dict
        Each group's correction, a `Model` on the raw columns of X or of Z.
    """

    corrections: dict[Any, Model]

    @property
    def shared(self) -> Model:
        """The model f alone, for rows whose group is unknown or new."""
        return Model(*(getattr(self, field.name) for field in fields(Model)))

    def decision_function(self, X: Any, groups: Any = None, Z: Any = None) -> np.ndarray:
        """Return the scores of raw rows. Z is needed only if the corrections were fitted to it."""
        if groups is None:
            raise ValueError("groups is missing. Pass groups=, or use .shared to do without them.")
        scores, labels = super().decision_function(X), as_groups(groups)
        first = next(iter(self.corrections.values()))
        if first._view == "Z" and Z is None:
            raise ValueError(
                "Z is missing, and the corrections read it. Pass Z=, or fit with view='X'."
            )
        given = X if first._view == "X" else Z
        rows = as_more_rows(first._view, given, first.n_features_in_, first.columns)
        check_aligned({"X": (X, scores), "groups": (groups, labels), first._view: (given, rows)})
        for group in np.unique(labels).tolist():
            if group not in self.corrections:
                raise ValueError(
                    f"groups has {group!r}, which the training rows lack. Use .shared for its rows."
                )
            members = labels == group
            scores[members] += self.corrections[group].decision_function(rows[members])
        return scores

    def predict(self, X: Any, groups: Any = None, Z: Any = None) -> np.ndarray:
        """Return the labels of raw rows, given their groups."""
        return self._labels(self.decision_function(X, groups, Z))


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
