"""Canonical correlation analysis."""

from typing import Any, Self

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.data import Data
from lupi_cvx.features.scaling import principal_axes, standardizer
from lupi_cvx.features.stage import AffineMap, Stage
from lupi_cvx.validation import (
    Matrix,
    as_matrix,
    as_vector,
    check_aligned,
    check_choice,
    check_count,
    check_positive,
    dense,
    stack,
)


class CCA(Stage):
    """Coordinates XU and ZV with ``U'(Rx + εI)U = I``, ``V'(Rz + εI)V = I`` and ``U'RxzV = Λ``.

    The R are correlation matrices, so the result does not depend on the columns' units.
    ``fit`` uses every row that has both views, labelled or not. Without Z it only whitens X.

    Parameters
    ----------
    ridge : float or "auto"
        ε. Zero is the textbook method, which finds correlations of 1 in any wide data.
        "auto" is the Ledoit–Wolf estimate, held between 1/m and (d + e)/m for m rows.
    n_components : int, optional
        Keep at most this many leading coordinates of each view. The default keeps all,
        including those that are uncorrelated with the other view.

    Attributes
    ----------
    correlations_ : ndarray
        The diagonal of Λ, in decreasing order and within [0, 1]. Empty without Z.
    ridge_ : float
        The ε that was used.
    """

    def __init__(self, ridge: float | str = "auto", n_components: int | None = None) -> None:
        self.ridge = ridge
        self.n_components = n_components
        self._check_parameters()

    def _check_parameters(self) -> None:
        if not (isinstance(self.ridge, str) and self.ridge == "auto"):
            check_positive("ridge (unless 'auto')", self.ridge, zero=True)
        if self.n_components is not None:
            check_count("n_components", self.n_components)

    def fit(self, X: Any, Z: Any = None, *, same_units: str = "") -> Self:
        """Find the canonical coordinates of paired rows of X and Z.

        The views named in ``same_units`` ("X", "Z" or "XZ") are scaled as a whole and not column
        by column. This is done after a `Kernel`, whose least directions would otherwise weigh as
        much as its leading ones.
        """
        check_choice("same_units", same_units, ("", "X", "Z", "XZ"))
        if Z is not None:
            check_aligned({"X": (X, as_matrix("X", X)), "Z": (Z, as_matrix("Z", Z))})
        self._same_units = same_units
        return super().fit(X, Z)

    def _fit_to(self, data: Data, same_units: str) -> None:
        views = zip(*data.require_pairs("CCA"), strict=True) if data.Z_blocks else [data.X_blocks]
        self.fit(*(stack(list(blocks)) for blocks in views), same_units=same_units)

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        self._check_parameters()
        if X.shape[0] < 2:
            raise ValueError("X has 1 row, and CCA needs at least 2.")
        if (self.n_components or 0) > X.shape[1]:
            raise ValueError(f"n_components is {self.n_components}; X has {X.shape[1]} columns.")
        views = [(dense(X, "X"), "X" in self._same_units)]
        if Z is not None:
            views.append((dense(Z, "Z"), "Z" in self._same_units))
        self.ridge_ = _shrinkage(views) if isinstance(self.ridge, str) else float(self.ridge)
        keep = slice(self.n_components)

        X_whitener, X_white = _whiten(*views[0], self.ridge_)
        if Z is None:
            self.X_map_ = AffineMap(X_whitener.mean, X_whitener.matrix[:, keep])
            self.Z_map_, self.correlations_, self._transfer = None, np.empty(0), None
            return
        Z_whitener, Z_white = _whiten(*views[1], self.ridge_)
        U, correlations, Vt = np.linalg.svd(X_white.T @ Z_white)
        U, V = U[:, keep], Vt.T[:, keep]
        self.correlations_ = np.clip(correlations[keep], 0, 1)
        self.X_map_ = AffineMap(X_whitener.mean, X_whitener.matrix @ U)
        self.Z_map_ = AffineMap(Z_whitener.mean, Z_whitener.matrix @ V)
        covariance = (X_white @ U).T @ (dense(Z) - Z_whitener.mean) / np.sqrt(Z.shape[0])
        self._transfer = X_whitener.matrix @ U, covariance

    def transfer(self, v: Any) -> np.ndarray:
        """``T(v) = U(λ∘q)``: the weights on X whose scores are closest to the teacher's ``Zv``.

        Both ``v`` and the result are in the units of the raw columns. The scores are compared
        after centring, and ``q`` is ``v`` in canonical coordinates.
        """
        check_is_fitted(self)
        if self._transfer is None:
            raise ValueError("Z was missing when this CCA was fitted, so it cannot transfer.")
        U, covariance = self._transfer
        v = as_vector("v", v)
        if len(v) != covariance.shape[1]:
            raise ValueError(f"v has {len(v)} entries but Z has {covariance.shape[1]} columns.")
        return U @ (covariance @ v)


def _whiten(rows: Matrix, same_units: bool, ridge: float) -> tuple[AffineMap, np.ndarray]:
    """Return the whitening map, and the whitened rows divided by √m."""
    axes, P, sigma = principal_axes(rows, same_units)
    if not len(sigma):  # a constant view keeps one column, of zeros
        return AffineMap(axes.mean, np.zeros((rows.shape[1], 1))), np.zeros((rows.shape[0], 1))
    scale = 1 / np.sqrt(sigma**2 + ridge)
    return AffineMap(axes.mean, axes.matrix * scale), P * (sigma * scale)


def _shrinkage(views: list[tuple[Matrix, bool]]) -> float:
    """Return the ridge ``s/(1 − s)`` for the Ledoit–Wolf intensity s of the joint correlations."""
    columns = np.hstack([standardizer(rows, same_units)(rows) for rows, same_units in views])
    columns = columns[:, columns.any(axis=0)]
    m, width = columns.shape
    if width < 2:
        return 0.0
    # s nears 1 whenever most columns are uncorrelated, however many rows there are, and
    # would then erase the few real correlations. Sampling error is only of order width/m.
    s = np.clip(ledoit_wolf_shrinkage(columns), 1 / (m + 1), width / (m + width))
    return float(s / (1 - s))
