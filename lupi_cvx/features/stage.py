"""What every feature stage shares: one fitted map for each view."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.data import Data
from lupi_cvx.validation import Matrix, as_matrix, as_more_rows, column_names, dense, stack

FeatureMap: TypeAlias = Callable[[Matrix], Matrix]
D = TypeVar("D", bound=Data)


@dataclass(frozen=True, eq=False)
class AffineMap:
    """``x ↦ (x − mean) @ matrix``. A vector stands for a diagonal matrix."""

    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, rows: Matrix) -> Matrix:
        if sparse.issparse(rows) and self.matrix.ndim == 1 and not self.mean.any():
            return sparse.csr_array(rows * self.matrix)
        centred = dense(rows) - self.mean
        if self.matrix.ndim == 2:
            return centred @ self.matrix
        return np.multiply(centred, self.matrix, out=centred)

    def pull_back(self, w: np.ndarray, b: Any) -> tuple[np.ndarray, Any]:
        """Return the weights and intercept that give the same scores from the map's input."""
        coef = self.matrix @ w if self.matrix.ndim == 2 else (w.T * self.matrix).T
        return coef, b - self.mean @ coef


@dataclass(frozen=True, eq=False)
class ClipMap:
    """``x ↦ min(max(x, low), high)``, column by column."""

    low: np.ndarray
    high: np.ndarray

    def __call__(self, rows: Matrix) -> np.ndarray:
        return np.clip(dense(rows), self.low, self.high)


@dataclass(frozen=True, eq=False)
class JoinedMap:
    """The outputs of two chains of maps on the same rows, side by side."""

    chains: tuple[tuple[FeatureMap, ...], ...]

    def __call__(self, rows: Matrix) -> np.ndarray:
        outputs = (reduce(lambda part, step: step(part), chain, rows) for chain in self.chains)
        return np.hstack(list(map(dense, outputs)))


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

    def _fit_to(self, data: Data, same_units: str) -> None:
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

    @property
    def kernel_views(self) -> str:
        """The views, of "XZ", that this fitted stage turns into coordinates of a kernel."""
        return ""

    def fit_data(self, data: D, same_units: str = "") -> D:
        """Fit the maps to ``data``, and return it with every block of rows transformed.

        ``same_units`` are the `kernel_views` of the stage before.
        """
        self._fit_to(data, same_units)
        X_map, Z_map = self.X_map_, self.Z_map_ or identity
        maps = dict(X=X_map, X_unlabelled=X_map, Z=Z_map, Z_unlabelled=Z_map, Z_only=Z_map)
        blocks = {name: getattr(data, name) for name in maps}
        features = {name: maps[name](rows) for name, rows in blocks.items() if rows is not None}
        return data.replace(**features, X_columns=None, Z_columns=None)

    def of_Z(self) -> "Fitted":
        """Return the map of Z as a stage for a data set whose X is this one's Z."""
        return Fitted(self.Z_map_ or identity, None, "X" * ("Z" in self.kernel_views))


class Fitted(Stage):
    """Maps that were fitted beforehand, so that several problems share them."""

    kernels = ""  # for pickles from 0.1.0

    def __init__(self, X_map: FeatureMap, Z_map: FeatureMap | None, kernels: str = "") -> None:
        self.X_map = X_map
        self.Z_map = Z_map
        self.kernels = kernels

    def __sklearn_clone__(self) -> "Fitted":
        return Fitted(self.X_map, self.Z_map, self.kernels)

    @property
    def kernel_views(self) -> str:
        return self.kernels

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        self.X_map_, self.Z_map_ = self.X_map, self.Z_map


def paired_rows(data: Data, user: str) -> list[Matrix]:
    """X and Z of the rows that have both, or all of X if there is no Z."""
    views = zip(*data.require_pairs(user), strict=True) if data.Z_blocks else [data.X_blocks]
    return [stack(list(blocks)) for blocks in views]


def as_stages(features: Any) -> list[Stage]:
    """Return unfitted copies of what the user passed as ``features``."""
    stages = [] if features is None else features
    stages = stages if isinstance(stages, list | tuple) else [stages]
    if not all(isinstance(stage, Stage) for stage in stages):
        raise ValueError(
            f"features must be a stage such as Standardize(), CCA() or Kernel(), or a list of "
            f"them; got {features!r}."
        )
    return [clone(stage) for stage in stages]
