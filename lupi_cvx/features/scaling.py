"""Standardization and whitening of one view."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from lupi_cvx.features.orthogonal import thin_svd
from lupi_cvx.features.stage import AffineMap, Stage
from lupi_cvx.validation import Matrix, dense

EPSILON = np.finfo(float).eps


class Standardize(Stage):
    """``x ↦ (x − mean) / sd`` for each column, with each view's own statistics.

    The statistics come from all rows of a view, labelled or not. A constant column becomes
    zero. Centring makes a sparse view dense.
    """

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        self.X_map_ = standardizer(dense(X, "X"))
        self.Z_map_ = None if Z is None else standardizer(dense(Z, "Z"))


def standardizer(
    rows: Matrix, same_units: bool = False, weights: np.ndarray | None = None
) -> AffineMap:
    """Return the map that gives each column mean 0 and variance 1, or 0 if it is constant.

    Columns in the same units keep their relative sizes, and get a mean variance of 1.
    """
    rows = dense(rows)
    share = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    centred = rows - (mean := share @ rows)
    mean += (error := share @ centred)  # the first sum's rounding would look like a direction
    sd = np.sqrt(np.maximum(share @ np.square(centred, out=centred) - error**2, 0))
    varies = _varies(mean, sd)
    if same_units:
        sd[:] = np.sqrt(np.mean(sd**2))
    return AffineMap(mean, np.divide(1, sd, out=np.zeros_like(sd), where=varies))


def sparse_scaler(rows: sparse.csr_array, weights: np.ndarray) -> AffineMap:
    """As `standardizer`, but with no centring, so that sparse rows stay sparse."""
    (rows := rows.copy()).sum_duplicates()
    mean, variance = mean_variance_axis(rows, axis=0, weights=np.array(weights))
    sd = np.sqrt(np.maximum(variance, 0))
    return AffineMap(np.zeros_like(mean), np.divide(1, sd, out=0 * sd, where=_varies(mean, sd)))


def _varies(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    return sd > 16 * EPSILON * np.abs(mean)


def principal_axes(rows: np.ndarray) -> tuple[AffineMap, np.ndarray, np.ndarray]:
    """Return the map onto the principal axes of the standardized rows, ``P`` and ``σ``.

    The mapped rows are ``√m · P · diag(σ)``, with orthonormal ``P``. Axes whose variance is
    only rounding error are left out.
    """
    scaler = standardizer(rows)
    return axes_of(scaler, dense(scaler(rows)) / np.sqrt(len(rows)), len(rows))


def axes_of(scaler: AffineMap, R: np.ndarray, m: int) -> tuple[AffineMap, np.ndarray, np.ndarray]:
    """As `principal_axes`, from any R for which R'R is the covariance of the m scaled rows."""
    P, sigma, Q = thin_svd(R)
    offsets = np.abs(scaler.mean * scaler.matrix) @ np.abs(Q)
    real = sigma > noise_level(max(m, len(Q)), sigma[0], offsets)
    return AffineMap(scaler.mean, scaler.matrix[:, None] * Q[:, real]), P[:, real], sigma[real]


def noise_level(size: int, largest: Any, offset: Any) -> Any:
    """The σ that rounding alone gives an axis along which the scaled mean is ``offset``."""
    # A column far from the origin was rounded at the size of its mean, not of its spread.
    return EPSILON * np.maximum(size * largest, 4 * offset)
