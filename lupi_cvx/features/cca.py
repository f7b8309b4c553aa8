"""Canonical correlation analysis."""

from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.data import Data
from lupi_cvx.features.gram import directions
from lupi_cvx.features.orthogonal import (
    compressed,
    inverse,
    ridged,
    thin_qr,
    times_triangle,
    triangle_of,
)
from lupi_cvx.features.scaling import axes_of, noise_level, standardizer
from lupi_cvx.features.stage import AffineMap, Stage, paired_rows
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
        self._same_units: dict[str, int | None] = dict.fromkeys(same_units)
        return super().fit(X, Z)

    def _fit_to(self, data: Data, same_units: str) -> None:
        views = paired_rows(data, "CCA")
        # A kernel's columns outnumber its directions if it is nearly singular, and ε must not care.
        whole = {"X": data.X_blocks, "Z": data.Z_blocks}
        self._same_units = {v: directions(dense(stack(whole[v]))) for v in same_units if whole[v]}
        super().fit(*views)

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        self._check_parameters()
        if X.shape[0] < 2:
            raise ValueError("X has 1 row, and CCA needs at least 2.")
        if (self.n_components or 0) > X.shape[1]:
            raise ValueError(f"n_components is {self.n_components}; X has {X.shape[1]} columns.")
        views = {name: dense(rows, name) for name, rows in [("X", X), ("Z", Z)] if rows is not None}
        scalers = [standardizer(rows, name in self._same_units) for name, rows in views.items()]
        width = 0
        for name, scaler in zip(views, scalers, strict=True):
            count = self._same_units.get(name) or len(scaler.matrix)
            scaler.matrix[:] *= np.sqrt(count / len(scaler.matrix))
            width += min(count, int(np.count_nonzero(scaler.matrix)))
        scaled = np.hstack(list(views.values()))
        scaled -= np.hstack([scaler.mean for scaler in scalers])
        scaled *= (scale := np.hstack([scaler.matrix for scaler in scalers]))
        # Only the correlations matter, and R'R holds them all.
        m, d = X.shape
        R = compressed(scaled) / np.sqrt(m)
        is_auto = isinstance(self.ridge, str)
        self.ridge_ = _shrinkage(scaled, R, width) if is_auto else float(self.ridge)
        keep = slice(self.n_components)

        # Principal axes say which directions come first among those that have no partner.
        needs_axes = Z is None or (self.n_components or 0) > Z.shape[1]
        whiten = _whiten_along_axes if needs_axes else _whiten
        X_whitener, X_white = whiten(scalers[0], R[:, :d], m, self.ridge_)
        if Z is None:
            self.X_map_ = AffineMap(X_whitener.mean, X_whitener.matrix[:, keep])
            self.Z_map_, self.correlations_, self._transfer = None, np.empty(0), None
            return
        Z_whitener, Z_white = whiten(scalers[1], R[:, d:], m, self.ridge_)
        U, correlations, Vt = np.linalg.svd(X_white.T @ Z_white)
        U, V = U[:, keep], Vt.T[:, keep]
        self.correlations_ = np.clip(correlations[keep], 0, 1)
        self.X_map_ = X_map = AffineMap(X_whitener.mean, X_whitener.matrix @ U)
        self.Z_map_ = AffineMap(Z_whitener.mean, Z_whitener.matrix @ V)
        sd = np.divide(1, scale[d:], out=np.zeros(Z.shape[1]), where=scale[d:] > 0)
        self._transfer = X_map.matrix, U.T @ (X_white.T @ R[:, d:]) * sd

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


def _whiten(scaler: AffineMap, R: np.ndarray, m: int, ridge: float) -> tuple[AffineMap, np.ndarray]:
    """Return a whitening map, and R in its coordinates. Only a loss of rank calls for an SVD."""
    if not (varies := scaler.matrix > 0).any():
        return _whiten_along_axes(scaler, R, m, ridge)
    A, basis = R[:, varies], None
    if len(A) < A.shape[1]:  # keep to the span of the rows, where A is a triangle upside down
        Q, U = thin_qr(A.T)
        A, basis = U.T[:, ::-1], Q[:, ::-1]
    T = triangle_of(A if basis is None else A[::-1])
    # Frobenius norms bound the extreme singular values from outside.
    size, offset = np.linalg.norm(T), np.linalg.norm(scaler.mean * scaler.matrix)
    with np.errstate(over="ignore"):
        least = 1 / np.linalg.norm(W := inverse(T))
    if not least > noise_level(max(m, R.shape[1]), size, offset):
        return _whiten_along_axes(scaler, R, m, ridge)
    W = inverse(ridged(T, ridge)) if ridge else W
    matrix = np.zeros((R.shape[1], len(W)))
    matrix[varies] = W if basis is None else times_triangle(basis, W)
    return AffineMap(scaler.mean, scaler.matrix[:, None] * matrix), times_triangle(A, W)


def _whiten_along_axes(
    scaler: AffineMap, R: np.ndarray, m: int, ridge: float
) -> tuple[AffineMap, np.ndarray]:
    """The same in principal axes, the leading first, without those that are only rounding."""
    axes, P, sigma = axes_of(scaler, R, m)
    if not len(sigma):  # a constant view keeps one column, of zeros
        return AffineMap(axes.mean, np.zeros((R.shape[1], 1))), np.zeros((len(R), 1))
    scale = 1 / np.sqrt(sigma**2 + ridge)
    return AffineMap(axes.mean, axes.matrix * scale), P * (sigma * scale)


def _shrinkage(scaled: np.ndarray, R: np.ndarray, width: int) -> float:
    """Return the ridge ``s/(1 − s)`` for the Ledoit–Wolf intensity s of the joint correlations R'R.

    It is their sampling variance over their squared distance from a multiple of the identity.
    ``width`` counts the columns that vary, or a kernel's directions.
    """
    if width < 2:
        return 0.0
    m, squares = len(scaled), row_norms(scaled, squared=True)
    size = np.linalg.norm(R @ R.T) ** 2
    variance, distance = (np.mean(squares**2) - size) / m, size - squares.mean() ** 2 / width
    s = variance / distance if distance > 1e-14 * size else 0.0
    # s nears 1 whenever most columns are uncorrelated, however many rows there are, and
    # would then erase the few real correlations. Sampling error is only of order width/m.
    s = np.clip(s, 1 / (m + 1), width / (m + width))
    return float(s / (1 - s))
