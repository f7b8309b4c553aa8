"""What every feature stage shares: one fitted map for each view."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.data import Data, stack
from lupi_cvx.validation import Matrix, as_matrix, as_more_rows, column_names, dense

FeatureMap: TypeAlias = Callable[[Matrix], Matrix]


@dataclass(frozen=True, eq=False)
class AffineMap:
    """``x ↦ (x − mean) @ matrix``. A vector stands for a diagonal matrix."""

    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, rows: Matrix) -> np.ndarray:
        centred = dense(rows) - self.mean
        return centred @ self.matrix if self.matrix.ndim == 2 else centred * self.matrix

    def pull_back(self, w: np.ndarray, b: Any) -> tuple[np.ndarray, Any]:
        """Return the weights and intercept that give the same scores from the map's input."""
        coef = self.matrix @ w if self.matrix.ndim == 2 else (w.T * self.matrix).T
        return coef, b - self.mean @ coef


def identity(rows: Matrix) -> Matrix:
    """The map that leaves a view as it is."""
    return rows


class Stage(BaseEstimator, ABC):
    """A pair of feature maps, one for X and one for Z."""

    X_map_: FeatureMap
    Z_map_: FeatureMap | None

    @abstractmethod
    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        """Set ``X_map_`` and ``Z_map_``."""

    def _fit_to(self, data: Data) -> None:
        self.fit(stack(data.X_blocks), stack(data.Z_blocks) if data.Z_blocks else None)

    @filters_kept()
    def fit(self, X: Any, Z: Any = None) -> Self:
        """Fit the maps to rows of X and, optionally, rows of Z."""
        X_rows, Z_rows = as_matrix("X", X), None if Z is None else as_matrix("Z", Z)
        self._fit(X_rows, Z_rows)
        self._X_columns = X_rows.shape[1], column_names(X)
        self._Z_columns = None if Z_rows is None else (Z_rows.shape[1], column_names(Z))
        return self

    @filters_kept()
    def transform(self, X: Any) -> Matrix:
        """Return the features of rows of X."""
        check_is_fitted(self)
        return self.X_map_(as_more_rows("X", X, *self._X_columns))

    @filters_kept()
    def transform_privileged(self, Z: Any) -> Matrix:
        """Return the features of rows of Z."""
        check_is_fitted(self)
        if self.Z_map_ is None or self._Z_columns is None:
            raise ValueError(f"Z was missing when this {type(self).__name__} was fitted.")
        return self.Z_map_(as_more_rows("Z", Z, *self._Z_columns))

    def fit_data(self, data: Data) -> Data:
        """Fit the maps to ``data``, and return it with every block of rows transformed."""
        self._fit_to(data)
        X_map, Z_map = self.X_map_, self.Z_map_ or identity
        maps = dict(X=X_map, X_unlabelled=X_map, Z=Z_map, Z_unlabelled=Z_map, Z_only=Z_map)
        blocks = {name: getattr(data, name) for name in maps}
        features = {name: maps[name](rows) for name, rows in blocks.items() if rows is not None}
        return data.replace(
            **features, X_columns=None, Z_columns=None, correlations=None, same_units=""
        )
