"""Standardization and whitening of one view."""

from functools import partial

import numpy as np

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
    rows, average = dense(rows), partial(np.average, axis=0, weights=weights)
    mean = average(rows)
    mean += average(rows - mean)  # the first sum's rounding would look like a direction
    sd = np.sqrt(average((rows - mean) ** 2))
    varies = sd > 16 * EPSILON * np.abs(mean)
    if same_units:
        sd[:] = np.sqrt(np.mean(sd**2))
    return AffineMap(mean, np.divide(1, sd, out=np.zeros_like(sd), where=varies))


def principal_axes(
    rows: Matrix, same_units: bool = False
) -> tuple[AffineMap, np.ndarray, np.ndarray]:
    """Return the map onto the principal axes of the standardized rows, ``P`` and ``σ``.

    The mapped rows are ``√m · P · diag(σ)``, with orthonormal ``P``. Axes whose variance is
    only rounding error are left out.
    """
    scaler = standardizer(rows, same_units)
    P, sigma, Qt = np.linalg.svd(scaler(rows) / np.sqrt(rows.shape[0]), full_matrices=False)
    # A column far from the origin was rounded at the size of its mean, not of its spread.
    offset = 4 * np.abs(Qt) @ np.abs(scaler.mean * scaler.matrix)
    real = sigma > EPSILON * np.maximum(max(rows.shape) * sigma[0], offset)
    return AffineMap(scaler.mean, scaler.matrix[:, None] * Qt[real].T), P[:, real], sigma[real]
